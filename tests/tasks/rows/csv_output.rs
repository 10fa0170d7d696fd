//! A batch's output as CSV.

use serde_json::json;

use super::*;

const BATCH: [&str; 6] = ["run", "main.halo", "--input", "rows.jsonl", "--output", "out.csv"];
const TABLE_BATCH: [&str; 6] = ["run", "main.halo", "--input", "rows.csv", "--output", "out.csv"];
const REMARKS: &str = "flags,error,reason,corrections,repairs,run";
const TICKET: &str = "schema Ticket { title: String, status: String?, cost: Number?, tags: Array<String>? }
                      pipeline Main(ticket: Ticket) -> Ticket: ticket |? (ticket.title != \"stop\")";

fn with_rows(sandbox: Sandbox, name: &str, values: &[Value]) -> Sandbox {
    sandbox.file("rows.jsonl", values.iter().map(|value| format!("{}\n", json!({ name: value }))).collect::<String>())
}

fn cells(sandbox: &Sandbox) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_path(sandbox.path("out.csv")).unwrap();
    reader.into_deserialize().map(Result::unwrap).collect()
}

#[test]
fn each_field_has_a_column() {
    let full = json!({ "title": "a, \"b\"\nc", "status": "open", "cost": -1.5, "tags": ["x"] });
    let sandbox = with_rows(Sandbox::with(TICKET), "ticket", &[full, json!({ "title": "stop" }), json!(7)]);
    sandbox.halo(&BATCH).exits(1);
    let [header, completed, halted, failed] = &cells(&sandbox)[..] else { panic!() };
    assert_eq!(header.join(","), format!("row,ticket,status,title,output.status,cost,tags,{REMARKS}"));
    assert_eq!(completed[2..9], ["completed", "a, \"b\"\nc", "open", "-1.5", "[\"x\"]", "", ""]);
    assert!(halted[1..3] == [r#"{"title":"stop"}"#, "halted"] && !halted[9].is_empty());
    assert!(failed[2] == "failed" && failed[8].starts_with("InputError: line 3") && failed[8].contains("$.ticket"));
}

#[test]
fn the_inputs_cells_are_copied_and_nested_fields_are_dotted() {
    let program = "schema Place { city: String, zip: String? }
                   schema Person { name: String, home: Place, parent: Person? }
                   pipeline Main(name: String) -> Person: { name: name, home: { city: \"\" } }";
    let sandbox = Sandbox::with(program).file("rows.csv", "row;name;;n;n\n007;Bö;=1;-2;1,5\n");
    sandbox.halo(&TABLE_BATCH).exits(0);
    let header = "\u{feff}row,input.row,input.name,column 3,n,input.n,status,name,home.city,home.zip,parent";
    let row = r#"1,007,Bö,'=1,-2,"1,5",completed,Bö,"",,,"#;
    assert!(sandbox.read("out.csv").starts_with(&format!("{header},{REMARKS}\n{row}")), "{}", sandbox.read("out.csv"));
}

#[test]
fn what_has_no_column_of_its_own_is_not_lost() {
    let programs = [
        ("pipeline Main(x: Object) -> Object: x", &["output"][..], &[r#"{"a":1}"#][..]),
        ("pipeline Main(x: Object) -> Object: { b: x.a }", &["b", "output"], &["1", ""]),
        (
            "@extra(keep) schema Open { b: Integer? }\nschema Outer { x: Open }\npipeline Main(x: Open) -> Outer: { x: x }",
            &["x.b", "output"],
            &["", r#"{"x":{"a":1}}"#],
        ),
    ];
    for (program, names, values) in programs {
        let sandbox = with_rows(Sandbox::with(program), "x", &[json!({ "a": 1 })]);
        sandbox.halo(&[&BATCH[..5], &["OUT.TSV", "--no-record"]].concat()).exits(0);
        let mut reader =
            csv::ReaderBuilder::new().delimiter(b'\t').has_headers(false).from_path(sandbox.path("OUT.TSV")).unwrap();
        let rows: Vec<Vec<String>> = reader.deserialize().map(Result::unwrap).collect();
        assert_eq!(rows[0][3..][..names.len()], *names);
        assert_eq!(rows[1][3..][..names.len()], *values);
        sandbox.halo(&[&BATCH[..5], &["out.ods"]].concat()).exits(2).says("cannot write a `.ods` file");
    }
}

#[test]
fn text_is_never_a_formula() {
    let formulas = ["=1+1", "+1", "-2", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "'=1"];
    let texts: Vec<_> = formulas.iter().chain(&["'tis a=b"]).map(|text| json!(text)).collect();
    let sandbox = with_rows(Sandbox::with("pipeline Main(text: String) -> String: text"), "text", &texts);
    sandbox.halo(&BATCH).exits(0);
    let written: Vec<_> = cells(&sandbox)[1..].iter().map(|row| row[3].clone()).collect();
    assert!(cells(&sandbox)[1..].iter().all(|row| row[1] == row[3]));
    assert_eq!(written[..formulas.len()], formulas.map(|text| format!("'{text}")));
    assert_eq!(written[formulas.len()], "'tis a=b");
}

#[test]
fn a_killed_batch_resumes_and_a_cut_sheet_comes_back() {
    let gate = Gate::default();
    let model = gate.server(|word| word == "c");
    let sandbox = with_rows(Sandbox::with(SHOUT).openai(&model), "word", &["a", "b", "c"].map(|word| json!(word)));
    let running = Running::start(&sandbox, &[&BATCH[..], &["--concurrency", "1"]].concat());
    until_asked(&model, 3);
    drop(running);
    gate.open();
    sandbox.halo(&BATCH).exits(0).says("2 kept");
    let expected = format!(
        "\u{feff}row,word,status,output,{REMARKS}\n1,a,completed,A,,,,,,\n2,b,completed,B,,,,,,\n3,c,completed,C,,,,,,\n"
    );
    let whole = sandbox.read("out.csv");
    assert_eq!(crate::support::without_runs(&whole), expected);
    for length in (0..whole.len()).step_by(7) {
        assert_eq!(sandbox.read("out.csv"), whole);
        std::fs::write(sandbox.path("out.csv"), &whole.as_bytes()[..length]).unwrap();
        sandbox.halo(&BATCH).exits(0);
    }
    assert_eq!(asked(&model), ["a", "b", "c", "c"]);
}

#[test]
fn a_sheet_follows_a_changed_program_and_is_left_alone_once_edited() {
    let sandbox = with_rows(Sandbox::with(TICKET), "ticket", &[json!({ "title": "a\n\"b\"" }), json!(7)]);
    sandbox.halo(&BATCH).exits(1);
    let whole = sandbox.read("out.csv");
    let edits = [
        ("a\n", "z\n", 2),
        ("failed,", "failed,by hand", 4),
        ("2,7,", "2,8,", 4),
        ("row,", "row,mine,", 1),
        ("run\n", "run,mine\n", 1),
    ];
    for (old, new, line) in edits {
        let edited = whole.replace(old, new);
        std::fs::write(sandbox.path("out.csv"), &edited).unwrap();
        sandbox.halo(&BATCH).exits(2).says(&format!("line {line} of `out.csv` is not what this batch wrote"));
        assert_eq!(sandbox.read("out.csv"), edited);
    }
    let sandbox = sandbox.file("out.csv", whole).file("main.halo", TICKET.replace("cost", "price"));
    sandbox.halo(&[&BATCH[..], &["--retry-failed"]].concat()).exits(1);
    assert_eq!([&cells(&sandbox)[0][5], &cells(&sandbox)[1][3]], ["price", "a\n\"b\""]);
}

#[test]
fn a_change_to_a_column_that_no_parameter_takes_reaches_the_sheet_and_runs_nothing() {
    let sandbox = Sandbox::with("pipeline Main(n: Integer): n").file("rows.csv", "n,note\n1,\"a,\nb\"\n");
    sandbox.halo(&TABLE_BATCH).exits(0);
    let sandbox = sandbox.file("rows.csv", "id,n,note\n9,1,c\n");
    sandbox.halo(&TABLE_BATCH).exits(0).says("1 kept");
    assert_eq!(cells(&sandbox)[1][..6], ["1", "9", "1", "c", "completed", "1"]);
}

#[test]
fn a_result_that_a_person_wrote_into_a_failed_line_is_left_alone() {
    let sandbox = with_rows(Sandbox::with(TICKET), "ticket", &[json!(7)]);
    let command = [&BATCH[..5], &["out.jsonl"]].concat();
    sandbox.halo(&command).exits(1);
    let edited = sandbox.read("out.jsonl").replace("\"error\":", "\"output\":\"by hand\",\"error\":");
    sandbox.file("out.jsonl", edited).halo(&command).exits(2).says("is not what this batch wrote");
}
