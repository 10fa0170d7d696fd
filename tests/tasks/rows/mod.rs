//! Input files as people and spreadsheets save them.

mod ambiguous;
mod csv_output;
mod dates;
mod xlsx_input;
mod xlsx_output;

use serde_json::{Value, json};

use super::*;

const PERSON: &str = r#"
pipeline Main(first_name: String, age: Integer, member: Boolean = false):
  [first_name, age, member]
"#;

fn run(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
    let command = ["run", "main.halo", "--no-record", "--input", name, "--output", "-"];
    Sandbox::with(PERSON).file(name, content).halo(&[&command, flags].concat())
}

/// Each row's output, or its error's message.
fn results(outcome: &Outcome) -> Vec<Value> {
    let lines = json_lines(&outcome.stdout);
    assert!(lines.iter().zip(1..).all(|(line, row)| line["row"] == row));
    lines.iter().map(|line| line.get("output").unwrap_or(&line["error"]["message"]).clone()).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    let clean = "first_name,age,member\nAda,36,true\n\"Bö, \"\"B\"\"\",41,\n";
    let objects =
        "{\"first_name\": \"Ada\", \"age\": 36, \"member\": true}\n{\"age\": 41, \"first_name\": \"Bö, \\\"B\\\"\"}\n";
    let separated = |separator| clean.replace(", ", "#").replace(',', separator).replace('#', ", ");
    let files = [
        ("rows.csv", clean.to_owned()),
        ("ROWS.CSV", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("rows.csv", clean.replace('\n', "\r")),
        ("rows.csv", clean.trim_end().into()),
        ("rows.csv", separated(";")),
        ("rows.tsv", separated("\t")),
        ("rows.txt", separated(" , ")),
        ("rows.csv", format!("sep=;\n{}", separated(";"))),
        ("rows.csv", clean.replace("first_name,age,member", "\"First Name\",AGE ,Member")),
        ("rows.csv", clean.replace('\n', "\n,,\n  \n\n")),
        ("rows.csv", format!("Members by age,,\nExported today; 2 rows\n\n{clean}")),
        ("rows.csv", clean.replace('\n', ",\n")),
        ("rows.csv", "id,member,age,first_name\n1,TRUE,36,Ada\n2,FALSE,41,\"Bö, \"\"B\"\"\"".into()),
        ("rows.jsonl", objects.into()),
        ("rows", format!("\u{feff}\n{}", objects.replace('\n', "\r\n \r\n").replace("\"age", "\"id\": 1, \"Age"))),
    ];
    for (name, content) in files {
        let expected = [json!(["Ada", 36, true]), json!(["Bö, \"B\"", 41, false])];
        assert_eq!(results(&run(name, &content, &[]).exits(0)), expected, "{content:?}");
    }
}

#[test]
fn a_title_that_is_a_parameters_name_is_not_the_header() {
    let run = |content| run("rows.csv", content, &["--arg", "age=1"]);
    for content in ["First name\nid,first_name\n7,Ada\n", "First name;\nExported today;\n\nid;first_name\n7;Ada\n"] {
        assert_eq!(results(&run(content).exits(0)), [json!(["Ada", 1, false])]);
    }
    run("First name\nfirst_name\nAda\n").exits(2).says("lines 1 and 2 of `rows.csv` could each be the header");
    assert_eq!(results(&run("first_name\nAda\nfirst name\nBo\n").exits(0)).len(), 3);
}

#[test]
fn cells_keep_their_text_and_what_is_left_out_is_named() {
    let outcome =
        run("rows.csv", "Title\nfirst_name,age,city\n007,1,x\n\" two\r\n\nlines \",2,x\n,3,x\n5\" nail,4,x", &[]);
    let outcome = outcome.exits(0).says("header of `rows.csv` is on line 2").says("no parameter takes `city`");
    let names: Vec<_> = results(&outcome).iter().map(|row| row[0].clone()).collect();
    assert_eq!(names, ["007", " two\r\n\nlines ", "", "5\" nail"]);
}

#[test]
fn a_cell_that_is_a_parameters_name_is_not_the_header() {
    let outcome = run("rows.csv", "id,who\n1,Ada\n2,first name\n3,Bo\n", &["--arg", "age=1"]);
    outcome.exits(2).says("line 3 of `rows.csv` names a parameter, but looks like a row of data");
}

#[test]
fn a_default_never_stands_in_for_data_unannounced() {
    run("rows.csv", "first_name,age,member\nA,1,\nB,2,true\n", &[]).exits(0).says("its default in 1 of the 2 rows");
    let outcome = run("rows.jsonl", r#"{"who": "Ada"}"#, &["--arg", "first_name=B", "--arg", "age=1"]);
    outcome.exits(1).says("the row has `who`, and none of the parameters");
}

#[track_caller]
fn fails_alone(name: &str, [before, after]: [&str; 2], row: &[u8], cause: &str) {
    let outcome = run(name, [before.as_bytes(), row, after.as_bytes()].concat(), &[]).exits(1).says("1 InputError");
    let [first, failed, last] = &results(&outcome)[..] else { panic!("{outcome:?}") };
    assert_eq!([&first[0], &last[0]], ["A", "C"]);
    let message = failed.as_str().unwrap();
    assert!(message.starts_with("line 4: ") && message.contains(cause), "{message}");
}

#[test]
fn a_malformed_row_fails_alone_with_its_line_number() {
    for last in ["\nC,3\n", "\n\"C\",3\n"] {
        let around = ["first_name,age\nA,1\n\n", last];
        fails_alone("rows.csv", around, b"B", "only 1 of the header's 2");
        fails_alone("rows.csv", around, b"B, Jr.,2", "put quotes around");
        fails_alone("rows.csv", around, b"\"B,2", "never closed");
        fails_alone("rows.csv", around, b"\"B\" Jr.,2", "text follows a closing quote");
        fails_alone("rows.csv", around, b"B,n/a", "do not fit");
    }
    let around = ["{\"first_name\": \"A\", \"age\": 1}\n\n\n", "\n{\"first_name\": \"C\", \"age\": 3}"];
    fails_alone("rows.jsonl", around, br#"{"first_name": "B""#, "not JSON");
    fails_alone("rows.jsonl", around, b"[1]", "not an object");
    fails_alone("rows.jsonl", around, br#"{"first_name": "B", "age": "2"}"#, "do not fit");
    fails_alone("rows.jsonl", around, br#"{"first_name": "B", "age": 2, "age": 3}"#, "given twice");
}

#[test]
fn a_file_that_cannot_work_is_refused_with_its_cause() {
    run("rows.csv", "name,age\nA,1", &[]).exits(2).says("no column for `first_name`: line 1 has `name`, `age`");
    run("rows.csv", "first_name,Age,AGE\nA,1,2", &[]).exits(2).says("`Age` and `AGE` both name");
    run("rows.csv", "", &[]).exits(0).says("has no rows");
    Sandbox::with(PERSON).halo(&["run", "main.halo", "--input", "gone.csv", "--output", "-"]).exits(2).says("gone.csv");
}

#[test]
fn a_flag_gives_its_value_to_the_rows_that_have_none() {
    let outcome =
        run("rows.csv", "first_name,member\nA,\nB,false", &["--arg", "age=9", "--arg", "member=true"]).exits(0);
    assert_eq!(results(&outcome), [json!(["A", 9, true]), json!(["B", 9, false])]);
    run("rows.csv", "first_name\nA", &["--arg", "age=old"]).exits(2).says("$.age");
    run("rows.csv", "first_name,age\nA,1", &["--arg", "membr=true"]).exits(2).says("did you mean `member`");
}

#[test]
fn an_enum_is_read_in_any_letter_case_that_has_one_reading() {
    let source = "type Unit = \"kg\" | \"mW\" | \"MW\"\npipeline Main(unit: Unit?): System.Value(unit)";
    let sandbox = Sandbox::with(source).file("rows.csv", "unit\nKG\nMW\nmw\n");
    let found = results(&sandbox.halo(&["run", "main.halo", "--no-record", "--input", "rows.csv", "--output", "-"]));
    assert_eq!(found[..2], ["kg", "MW"]);
    assert!(found[2].as_str().unwrap().contains("fit"), "{found:?}");
}
