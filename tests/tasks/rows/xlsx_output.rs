//! A batch's output as an XLSX workbook.

use calamine::{Data, Reader, Xlsx};

use super::*;

const BATCH: [&str; 6] = ["run", "main.halo", "--input", "rows.csv", "--output", "out.xlsx"];
const ONE_AT_A_TIME: [&str; 2] = ["--concurrency", "1"];

fn open(sandbox: &Sandbox) -> Xlsx<impl std::io::Read + std::io::Seek + use<>> {
    calamine::open_workbook::<Xlsx<_>, _>(sandbox.path("out.xlsx")).unwrap()
}

/// A sheet's rows, without the empty cells at their ends.
fn sheet(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let cell = |cell: &Data| match cell {
        Data::Empty => Value::Null,
        Data::Float(number) => number.to_string().parse().unwrap(),
        Data::Bool(flag) => json!(flag),
        Data::String(text) => json!(text),
        other => panic!("{other:?}"),
    };
    let filled = |row: &[Data]| row.iter().rposition(|cell| *cell != Data::Empty).map_or(0, |last| last + 1);
    open(sandbox)
        .worksheet_range(name)
        .unwrap()
        .rows()
        .map(|row| row[..filled(row)].iter().map(cell).collect())
        .collect()
}

fn column(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let rows = sheet(sandbox, "results");
    let index = rows[0].as_array().unwrap().iter().position(|header| header == name).unwrap();
    rows[1..].iter().map(|row| row[index].clone()).collect()
}

fn bytes(sandbox: &Sandbox) -> Vec<u8> {
    std::fs::read(sandbox.path("out.xlsx")).unwrap()
}

/// Runs a program whose parameter is `x` on these JSON values.
fn written(program: &str, values: &[&str]) -> Sandbox {
    let rows: String = values.iter().map(|value| format!("{{\"x\": {value}}}\n")).collect();
    let sandbox = Sandbox::with(program).file("rows.jsonl", rows);
    sandbox.halo(&["run", "main.halo", "--input", "rows.jsonl", "--output", "out.xlsx"]).exits(0);
    sandbox
}

#[test]
fn the_inputs_columns_stand_beside_the_results() {
    let program = "schema Place { city: String }
                   schema Person { name: String, adult: Boolean, home: Place }
                   pipeline Main(name: String, age: Integer) -> Person:
                     { name: name, adult: age >= 18, home: { city: \"Köln\" } }";
    let sandbox = Sandbox::with(program).file("rows.csv", "id,name,age,Status\n007,Ada,36,new\n8,Bo,old,\n");
    sandbox.halo(&BATCH).exits(1);
    let rows = sheet(&sandbox, "results");
    let header =
        "row,id,input.name,age,input.Status,status,name,adult,home.city,flags,error,reason,corrections,repairs,run";
    assert_eq!(rows[0], header.split(',').collect::<Value>());
    assert_eq!(
        json!(rows[1].as_array().unwrap()[..9]),
        json!([1, "007", "Ada", 36, "new", "completed", "Ada", true, "Köln"])
    );
    assert_eq!(json!(rows[2].as_array().unwrap()[..7]), json!([2, 8, "Bo", "old", null, "failed", null]));
    assert!(column(&sandbox, "error")[1].as_str().unwrap().starts_with("InputError: line 3"));
}

#[test]
fn each_list_of_objects_has_a_sheet() {
    let types = "schema Tax { rate: Number }
                 schema Line { item: String, taxes: Array<Tax> }
                 schema Invoice { lines: Array<Line>?, history: Array<Tax>?, tags: Array<String>?,
                                  a_name_that_is_longer_than_a_sheets_may_be: Array<Tax>?,
                                  a_name_that_is_longer_than_a_sheets_too: Array<Tax>? }";
    let lines = r#"[{"item": "a", "taxes": []}, {"item": "b", "taxes": [{"rate": 7}, {"rate": 19}]}]"#;
    let full = format!(r#"{{"lines": {lines}, "history": [{{"rate": 1}}], "tags": ["t"]}}"#);
    let sandbox =
        written(&format!("{types}\npipeline Main(x: Invoice) -> Invoice: x"), &["{}", &full, r#"{"lines": []}"#]);
    let long = ["a_name_that_is_longer_than_a_sh", "a_name_that_is_longer_than_ (2)"];
    assert_eq!(open(&sandbox).sheet_names(), ["results", "lines", "lines.taxes", "history (2)", long[0], long[1]]);
    assert_eq!(column(&sandbox, "lines"), [json!(null), json!(2), json!(0)]);
    assert_eq!(column(&sandbox, "tags")[1], r#"["t"]"#);
    let items = json!([["row", "item", "output.item", "taxes"], [2, 1, "a", 0], [2, 2, "b", 2]]);
    assert_eq!(json!(sheet(&sandbox, "lines")), items);
    let taxes = json!([["row", "lines item", "item", "rate"], [2, 2, 1, 7], [2, 2, 2, 19]]);
    assert_eq!(json!(sheet(&sandbox, "lines.taxes")), taxes);
    assert_eq!(sheet(&sandbox, "history (2)")[1], json!([2, 1, 1]));

    let sandbox = written(&format!("{types}\npipeline Main(x: Array<Tax>) -> Array<Tax>: x"), &[r#"[{"rate": 5}]"#]);
    assert_eq!((column(&sandbox, "output"), &sheet(&sandbox, "output")[1]), (vec![json!(1)], &json!([1, 1, 5])));
}

#[test]
fn a_number_that_excel_would_round_is_text() {
    let numbers = ["-12.50", "123456789012345", "1234567890123456", "0.1234567890123456789"];
    let sandbox = written("pipeline Main(x: Number) -> Number: x", &numbers);
    assert_eq!(
        column(&sandbox, "output"),
        [json!(-12.5), json!(123456789012345_u64), json!(numbers[2]), json!(numbers[3])]
    );
    let styles = open(&sandbox).worksheet_cells_reader("results").unwrap().styles().to_vec();
    assert!(styles.iter().filter_map(|style| style.number_format.as_ref()).any(|format| format.format_code == "0.00"));
}

#[test]
fn text_stays_as_it_is() {
    let texts = ["=1+1", "+1", "-2", "@SUM(A1)", "007", " a\r\n\u{1}_x000D_<&> ", "TRUE"];
    let values = texts.map(|text| json!(text).to_string());
    let sandbox = written("pipeline Main(x: String) -> String: x", &values.each_ref().map(String::as_str));
    assert_eq!([column(&sandbox, "x"), column(&sandbox, "output")], [texts, texts]);
    assert!(open(&sandbox).worksheet_formula("results").unwrap().is_empty());
}

#[test]
fn a_text_that_is_too_long_for_a_cell_goes_whole_to_another_sheet() {
    let (fitting, long) = ("a".repeat(32_767), "😀 ".repeat(25_000));
    let sandbox =
        written("pipeline Main(x: String) -> String: x", &[&json!(fitting).to_string(), &json!(long).to_string()]);
    let cells = column(&sandbox, "output");
    assert!(cells[0] == fitting && cells[1].as_str().unwrap().starts_with("[too long for a cell"));
    let parts = sheet(&sandbox, "long texts");
    let parts = parts.iter().filter(|part| part[0] == "results" && part[1] == "D3");
    assert!(parts.map(|part| part[3].as_str().unwrap()).collect::<String>() == long);
}

#[test]
fn a_batch_resumes_after_ctrl_c_and_after_a_kill() {
    let gate = Gate::default();
    let model = gate.server(|word| word == "c");
    let sandbox = Sandbox::with(SHOUT).openai(&model).file("rows.csv", "word\na\nb\nc\n");
    let command = [&BATCH[..], &ONE_AT_A_TIME].concat();
    let running = Running::start(&sandbox, &command);
    until_asked(&model, 3);
    drop(running);
    assert_eq!(sheet(&sandbox, "results")[0][1], "word");

    let running = Running::start(&sandbox, &command);
    until_asked(&model, 4);
    running.signal(libc::SIGINT).wait().exits(130);
    assert_eq!(column(&sandbox, "output"), ["A", "B"]);

    gate.open();
    sandbox.halo(&BATCH).exits(0).says("2 kept");
    assert_eq!(column(&sandbox, "output"), ["A", "B", "C"]);
    assert_eq!(asked(&model), ["a", "b", "c", "c", "c"]);
}

#[test]
fn a_fuller_workbook_stays_until_the_new_one_has_caught_up() {
    let gate = Gate::default();
    let model = gate.server(|word| word == "new");
    let sandbox = Sandbox::with(SHOUT).openai(&model).file("rows.csv", "word\na\nb\n");
    sandbox.halo(&BATCH).exits(0);
    let (whole, sandbox) = (bytes(&sandbox), sandbox.file("rows.csv", "word\nb\nnew\na\n"));
    let running = Running::start(&sandbox, &[&BATCH[..], &ONE_AT_A_TIME].concat());
    until_asked(&model, 3);
    running.signal(libc::SIGINT).wait().exits(130);
    assert!(bytes(&sandbox) == whole);
    gate.open();
    sandbox.halo(&BATCH).exits(0).says("2 kept");
    assert_eq!(column(&sandbox, "output"), ["B", "NEW", "A"]);
}

#[test]
fn failed_rows_are_retried_into_the_same_workbook() {
    let sandbox = Sandbox::with("pipeline Main(n: Integer) -> Number: 6 / n").file("rows.csv", "n\n0\n2\n");
    sandbox.halo(&BATCH).exits(1);
    let sandbox = sandbox.file("main.halo", "pipeline Main(n: Integer) -> Number: 6 / (n + 1)");
    sandbox.halo(&BATCH).exits(2).says("--retry-failed");
    for _ in 0..2 {
        sandbox.halo(&[&BATCH[..], &["--retry-failed"]].concat()).exits(0);
        assert_eq!(column(&sandbox, "output"), [6, 3]);
    }
}

#[test]
fn a_workbook_that_this_batch_did_not_save_is_left_alone() {
    let [ours, theirs] =
        ["n\n1\n", "n\n2\n"].map(|rows| Sandbox::with("pipeline Main(n: Integer): n").file("rows.csv", rows));
    [&ours, &theirs].iter().for_each(|sandbox| drop(sandbox.halo(&BATCH).exits(0)));
    let mut edited = zip::ZipWriter::new_append(std::io::Cursor::new(bytes(&ours))).unwrap();
    edited.start_file("xl/comments1.xml", zip::write::SimpleFileOptions::default()).unwrap();
    let edited = edited.finish().unwrap().into_inner();
    for (content, cause) in
        [(edited, "is not as this batch saved it"), (bytes(&theirs), "is not what this batch wrote")]
    {
        std::fs::write(ours.path("out.xlsx"), &content).unwrap();
        ours.halo(&BATCH).exits(2).says(cause);
        assert!(bytes(&ours) == content);
    }
    std::fs::remove_file(ours.path("out.xlsx")).unwrap();
    ours.halo(&BATCH).exits(0).says("1 kept");
}
