//! A batch's output as CSV.

use serde_json::json;

use super::*;

const BATCH: [&str; 6] = ["run", "main.halo", "--input", "rows.jsonl", "--output", "out.csv"];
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
    assert_eq!(header, &["row", "status", "title", "output.status", "cost", "tags", "error", "reason", "run"]);
    assert_eq!(completed, &["1", "completed", "a, \"b\"\nc", "open", "-1.5", "[\"x\"]", "", "", ""]);
    assert!(halted[1] == "halted" && !halted[7].is_empty());
    assert!(failed[1] == "failed" && failed[6].starts_with("InputError: line 3") && failed[6].contains("$.ticket"));
}

#[test]
fn what_has_no_column_of_its_own_is_not_lost() {
    let programs = [
        ("pipeline Main(x: Object) -> Object: x", "output\terror\treason\trun\n1\tcompleted\t\"{\"\"a\"\":1}\""),
        ("pipeline Main(x: Object) -> Object: { b: x.a }", "b\toutput\terror\treason\trun\n1\tcompleted\t1\t"),
    ];
    for (program, expected) in programs {
        let sandbox = with_rows(Sandbox::with(program), "x", &[json!({ "a": 1 })]);
        sandbox.halo(&[&BATCH[..5], &["OUT.TSV", "--no-record"]].concat()).exits(0);
        assert_eq!(sandbox.read("OUT.TSV"), format!("row\tstatus\t{expected}\t\t\t\n"));
        sandbox.halo(&[&BATCH[..5], &["out.xlsx"]].concat()).exits(2).says("cannot write a `.xlsx` file");
    }
}

#[test]
fn text_is_never_a_formula() {
    let formulas = ["=1+1", "+1", "-2", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "'=1"];
    let texts: Vec<_> = formulas.iter().chain(&["'tis a=b"]).map(|text| json!(text)).collect();
    let sandbox = with_rows(Sandbox::with("pipeline Main(text: String) -> String: text"), "text", &texts);
    sandbox.halo(&BATCH).exits(0);
    let written: Vec<_> = cells(&sandbox)[1..].iter().map(|row| row[2].clone()).collect();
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
    let whole = "row,status,output,error,reason,run\n1,completed,A,,,\n2,completed,B,,,\n3,completed,C,,,\n";
    for length in (0..whole.len()).step_by(7) {
        assert_eq!(sandbox.read("out.csv"), whole);
        std::fs::write(sandbox.path("out.csv"), &whole[..length]).unwrap();
        sandbox.halo(&BATCH).exits(0);
    }
    assert_eq!(asked(&model), ["a", "b", "c", "c"]);
}

#[test]
fn a_sheet_follows_a_changed_program_and_is_left_alone_once_edited() {
    let sandbox = with_rows(Sandbox::with(TICKET), "ticket", &[json!({ "title": "a\n\"b\"" }), json!(7)]);
    sandbox.halo(&BATCH).exits(1);
    let whole = sandbox.read("out.csv");
    let edits = [("a\n", "z\n", 2), ("2,failed,", "2,failed,by hand", 4), ("run\n", "run,mine\n", 1)];
    for (old, new, line) in edits {
        let edited = whole.replace(old, new);
        std::fs::write(sandbox.path("out.csv"), &edited).unwrap();
        sandbox.halo(&BATCH).exits(2).says(&format!("line {line} of `out.csv` is not what this batch wrote"));
        assert_eq!(sandbox.read("out.csv"), edited);
    }
    let sandbox = sandbox.file("out.csv", whole).file("main.halo", TICKET.replace("cost", "price"));
    sandbox.halo(&[&BATCH[..], &["--retry-failed"]].concat()).exits(1);
    assert_eq!([&cells(&sandbox)[0][4], &cells(&sandbox)[1][2]], ["price", "a\n\"b\""]);
}

#[test]
fn a_result_that_a_person_wrote_into_a_failed_line_is_left_alone() {
    let sandbox = with_rows(Sandbox::with(TICKET), "ticket", &[json!(7)]);
    let command = [&BATCH[..5], &["out.jsonl"]].concat();
    sandbox.halo(&command).exits(1);
    let edited = sandbox.read("out.jsonl").replace("\"error\":", "\"output\":\"by hand\",\"error\":");
    sandbox.file("out.jsonl", edited).halo(&command).exits(2).says("is not what this batch wrote");
}
