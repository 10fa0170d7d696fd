//! Files that can be read in more than one way. Each is read as it was meant, or refused before any row is run.

use serde_json::{Value, json};

use super::*;

const PAY: &str = "pipeline Main(name: String, amount: Number): [name, amount]";
const AMOUNT: &str = "pipeline Main(amount: Number): amount";
const REVIEW: &str = "pipeline Main(review: String): review";
const BILL: &str = r#"pipeline Main(name: String, currency: String = "USD", note: String?): [name, currency, note]"#;

fn run(program: &str, name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
    let command = ["run", "main.halo", "--no-record", "--input", name, "--output", "-"];
    Sandbox::with(program).file(name, content).halo(&[&command, flags].concat())
}

fn csv(program: &str, content: &str) -> Outcome {
    run(program, "rows.csv", content, &[])
}

#[track_caller]
fn outputs(outcome: Outcome) -> Value {
    json_lines(&outcome.exits(0).stdout).iter().map(|line| line["output"].clone()).collect()
}

#[track_caller]
fn refused(outcome: Outcome, cause: &str) -> Outcome {
    assert_eq!(outcome.stdout, "");
    outcome.exits(2).says(cause)
}

#[test]
fn stray_quotes_merge_no_rows() {
    let rows = "name\tamount\n\"Big Al\t10\nBob\t20\nScreen 27\"\t30\nCy\t40\n";
    for (name, content) in [("rows.tsv", rows.to_owned()), ("rows.csv", rows.replace('\t', ","))] {
        refused(run(PAY, name, &content, &[]), "a quote in line 2").says("closes in line 4").says("--quoting none");
        let expected = json!([["\"Big Al", 10], ["Bob", 20], ["Screen 27\"", 30], ["Cy", 40]]);
        assert_eq!(outputs(run(PAY, name, &content, &["--quoting", "none"])), expected);
        assert_eq!(outputs(run(PAY, name, &content, &["--quoting", "csv"]))[1], json!(["Cy", 40]));
    }
    refused(csv(REVIEW, "id,review\n1,\"Big\n2,fine, really\n3,ok\n4,27\"\n"), "a quote in line 2");
    refused(csv(REVIEW, "id,review\n1,\"Big\n2,fine, really\n3,27\"\n4,ok\n"), "a quote in line 2");
    refused(run(PAY, "rows.tsv", rows.replace("20", "20\t"), &[]), "a quote in line 2");
    refused(csv(REVIEW, "review,city\n\"Big,Leeds\n27\",Hull\n"), "a quote in line 2");
}

#[test]
fn a_cell_of_several_lines_is_one_cell() {
    for cell in ["Dear Bob\nThanks, Al", "a\nb,c", "one\n\ntwo"] {
        assert_eq!(outputs(csv(REVIEW, &format!("id,review\n1,\"{cell}\"\n2,ok\n"))), json!([cell, "ok"]));
    }
    assert_eq!(outputs(csv(REVIEW, "who,review\nAda,\"Dear Bob\nThanks, Al\"")), json!(["Dear Bob\nThanks, Al"]));
    assert_eq!(outputs(run(PAY, "rows.tsv", "name\tamount\n\"a\n\"\"b\"\"\"\t1", &[])), json!([["a\n\"b\"", 1]]));
}

#[test]
fn quotes_are_text_in_a_tsv_that_does_not_quote() {
    let rows = "name\tamount\n\"Best\" Ltd\t10\n";
    assert_eq!(outputs(run(PAY, "rows.tsv", rows, &[])), json!([["\"Best\" Ltd", 10]]));
    refused(run(PAY, "rows.tsv", format!("{rows}\"Bob\"\t2\n"), &[]), "enclose a cell in line 3").says("in line 2");
}

#[test]
fn a_columns_own_spelling_decides_its_numbers() {
    let columns = [
        ("1.234 12,5 2.500", json!([1234, 12.5, 2500])),
        ("1,5 2", json!([1.5, 2])),
        ("1,234 12.5 1,23,456", json!([1234, 12.5, 123_456])),
        ("1.234 0.125", json!([1.234, 0.125])),
        ("1.234 1.234.567", json!([1234, 1_234_567])),
        ("1\u{a0}234,5 −2,125 +1'000 1,5E+01", json!([1234.5, -2.125, 1000, 15.0])),
    ];
    for (cells, expected) in columns {
        let rows: String = cells.split(' ').map(|cell| format!("x;{cell}\n")).collect();
        assert_eq!(outputs(csv(AMOUNT, &format!("name;amount\n{rows}"))), expected);
    }
    assert_eq!(outputs(csv(AMOUNT, "amount\n1,5\n2,5\n")), json!([1.5, 2.5]));
    assert_eq!(outputs(csv(PAY, "name;amount\n1.234;1,5\n")), json!([["1.234", 1.5]]));
}

#[test]
fn a_column_that_does_not_decide_is_refused_until_a_flag_does() {
    let rows = "name;amount\nAda;7\nBob;1.234\n";
    refused(csv(AMOUNT, rows), "`1.234` in line 3").says("--decimal comma");
    refused(csv(AMOUNT, "name,amount\nAda,\"1,234\"\n"), "`1,234` in line 2");
    assert_eq!(outputs(run(AMOUNT, "rows.csv", rows, &["--decimal", "comma"])), json!([7, 1234]));
    assert_eq!(outputs(run(AMOUNT, "rows.csv", rows, &["--decimal", "point"])), json!([7, 1.234]));

    let mixed = "name;amount\nAda;1.5\nBob;2,5\n";
    refused(csv(AMOUNT, mixed), "`1.5` in line 2 and `2,5` in line 3");
    run(AMOUNT, "rows.csv", mixed, &["--decimal", "comma"]).exits(1).says("1 completed, 1 failed");
    refused(run(AMOUNT, "rows.jsonl", r#"{"amount": 1}"#, &["--decimal", "comma"]), "are for tables");
}

#[test]
fn an_empty_cell_in_quotes_is_a_row() {
    assert_eq!(outputs(csv(REVIEW, "review\ngood\n\"\"\nbad\n")), json!(["good", "", "bad"]));
}

#[test]
fn a_cell_of_data_never_becomes_the_header() {
    let files = [
        "Feedback\nThe kettle leaks\nToo loud\nReview\nGreat lid\n",
        "Feedback\nReview\nGreat lid\n",
        "Feedback\n\nleaks\n\nreview\n\nGreat lid\n",
        "Feedback\nleaks\nNice; review\nGreat lid\n",
        "id,comment\n1,leaks\n2,\n3,review\n4,great\n",
        "id,comment\n1,review\n2,great\n",
        ",comment\n0,review\n1,great\n",
        "Survey\n\nwho,comment\nAda,leaks\n\nBob,review\nCy,great\n",
    ];
    for content in files {
        refused(csv(REVIEW, content), "no column for `review`");
    }
    refused(csv(PAY, "name,sum\nAda,1\nname,amount\nBob,2\n"), "no column for `amount`");
    for titles in [
        "Survey\n\nreview\n",
        "Survey\n\"\"\nreview\n",
        "# Shop\nExported: today\nreview\n",
        "Survey,\nMay,\nid,review\n1,",
    ] {
        assert_eq!(outputs(csv(REVIEW, &format!("{titles}good\n"))), json!(["good"]));
    }
}

#[test]
fn a_header_that_comes_again_is_not_a_row() {
    let outcome = csv(REVIEW, "id,review\n1,good\n\u{feff}id,review\n2,bad\n").says("line 3 of `rows.csv`: not run");
    assert_eq!(outputs(outcome), json!(["good", "bad"]));
}

#[test]
fn a_row_of_units_is_not_run() {
    assert_eq!(outputs(csv(REVIEW, "review,paid\n,$\ngood,1\n").says("as a row of units")), json!(["good"]));
    assert_eq!(outputs(csv(REVIEW, "review,paid\n,2\ngood,1\n")), json!(["", "good"]));
}

#[test]
fn a_row_of_totals_is_not_run() {
    let files = [
        "name,amount\nAda,10\nBob,20.5\nTotal,30.5\n",
        "name,amount\nAda,10\nSubtotal,10\nBob,20.5\nSub-total:,20.5\nGRAND TOTAL (EUR),30.50\n",
        "name;amount\nAda;10\nBob;20,5\nSumme;30,5\n",
        "amount,name\n10,Ada\n20.5,Bob\n30.499999999999996,Total\n",
        "area,name,amount,share\nEast,Ada,10,1\nEast Total,,10,1\nWest,Bob,20.5,3\nWest,Total,20.5,\n,Total,30.5,2\n",
    ];
    for content in files {
        assert_eq!(outputs(csv(PAY, content).says("not run, as a row of totals")), json!([["Ada", 10], ["Bob", 20.5]]));
    }
    assert_eq!(outputs(csv(REVIEW, "review,paid\na,$1\nb,$2\nTotal,$3\n")), json!(["a", "b"]));
    let kept = run(AMOUNT, "rows.csv", files[0], &["--keep-totals"]);
    assert_eq!(outputs(kept), json!([10, 20.5, 30.5]));
}

#[test]
fn data_that_is_like_a_total_is_not_dropped() {
    let unequal = csv(AMOUNT, "name,amount\nShell,10\nTotal,7\nTotal Recall,3\n").says("not the sum of the rows above");
    assert_eq!(outputs(unequal), json!([10, 7, 3]));
    assert_eq!(outputs(csv(REVIEW, "id,review\n1,a\n2,b\n3,Total\n")), json!(["a", "b", "Total"]));
    refused(csv(PAY, "name,amount\nAlien,1\nHeat,2\nTotal Recall,3\n"), "line 4").says("--keep-totals");
    refused(csv(PAY, "name,qty,amount\nShell,1,10\nTotal,1,500\n"), "line 3");
}

#[test]
fn a_near_miss_does_not_leave_a_parameter_to_its_default() {
    for column in ["Currency Code", "currencyCode", "curency", "Curr.", "Invoice currency"] {
        refused(csv(BILL, &format!("name,{column}\nAda,EUR\n")), column).says("`currency` would take its default");
    }
    refused(csv(BILL, "name,Notes\nAda,urgent\n"), "`note` would be null");
    let objects = "{\"name\": \"A\", \"currency\": \"GBP\"}\n{\"name\": \"B\", \"currency_code\": \"EUR\"}";
    refused(run(BILL, "rows.jsonl", objects, &[]), "line 2 of `rows.jsonl` has `currency_code`");

    let flags = ["--arg", "currency=GBP", "--args", r#"{"note": null}"#];
    let chosen = run(BILL, "rows.csv", "name,Currency Code,Notes\nAda,EUR,x\n", &flags);
    assert_eq!(outputs(chosen), json!([["Ada", "GBP", null]]));
    assert_eq!(outputs(csv(BILL, "name,date,vote\nAda,1,2\n")), json!([["Ada", "USD", null]]));
    let both = "{\"name\": \"A\", \"note_id\": 1}\n{\"name\": \"B\", \"note_id\": 2, \"note\": \"x\"}";
    assert_eq!(outputs(run(BILL, "rows.jsonl", both, &[])), json!([["A", "USD", null], ["B", "USD", "x"]]));
}

#[test]
fn one_column_has_no_separator() {
    let rows = "review\nThe kettle leaks\nBoils fast, looks good\n\"a, \"\"b\"\"\"\n";
    assert_eq!(outputs(csv(REVIEW, rows)), json!(["The kettle leaks", "Boils fast, looks good", "a, \"b\""]));
    assert_eq!(outputs(csv(REVIEW, "review\n\"Best\" ever, truly\n")), json!(["\"Best\" ever, truly"]));
    let cut = "review\n1,leaks\n2,great\n";
    refused(csv(REVIEW, cut), "names one column, but ',' cuts every row");
    assert_eq!(outputs(run(REVIEW, "rows.csv", cut, &["--quoting", "none"])), json!(["1,leaks", "2,great"]));
}

#[test]
fn json_is_read_as_a_list_or_over_several_lines() {
    let items = ["{\n \"name\": \"A\",\n \"amount\": 1\n}", "{\"name\": \"B\\n\", \"amount\": 2}"];
    for content in [format!("[{}]", items.join(",")), format!("\n[\n{}\n]\n", items.join(",\n")), items.join("\n")] {
        assert_eq!(outputs(run(PAY, "rows.json", content, &[])), json!([["A", 1], ["B\n", 2]]));
    }
    let exact = run(AMOUNT, "rows.json", r#"[{"amount": 1.123456789012345678901}, 7]"#, &[]);
    assert!(exact.exits(1).says("item 2: the row is the number 7").stdout.contains("1.123456789012345678901"));
    refused(run(PAY, "rows.json", format!("[{},\n", items[1]), &[]), "line 2");
}

#[test]
fn a_byte_order_mark_or_a_flag_gives_the_encoding() {
    // Long enough that characters lie across the ends of buffers.
    let name = "René 🙂".repeat(20_000);
    let text = format!("\u{feff}name\tamount\r\n{name}\t1\r\n");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<_> = text.encode_utf16().flat_map(order).collect();
        assert_eq!(outputs(run(PAY, "rows.txt", &bytes, &[])), json!([[name, 1]]));
        refused(run(PAY, "rows.txt", &bytes[2..40], &[]), "--encoding");
    }
    let western = b"name,amount\nBob,2\nRen\xe9 \x80,1\n";
    refused(run(PAY, "rows.csv", western, &[]), "line 3 of `rows.csv` is not UTF-8").says("--encoding");
    assert_eq!(outputs(run(PAY, "rows.csv", western, &["--encoding", "cp1252"])), json!([["Bob", 2], ["René €", 1]]));
    refused(run(PAY, "rows.csv", western, &["--encoding", "martian"]), "windows-1252");
}

#[test]
fn a_change_to_the_input_does_not_reach_a_running_batch() {
    let gate = Gate::default();
    let model = gate.server(|_| true);
    // The last row lies past what a reader holds in its buffer.
    let rows = |last: &str| format!("word\na\n{}{last}\n", "\n".repeat(200_000));
    let sandbox = Sandbox::with(SHOUT).openai(&model).file("rows.csv", rows("b"));
    let command = ["run", "main.halo", "--input", "rows.csv", "--output", "-", "--concurrency", "1"];
    let running = Running::start(&sandbox, &command);
    until_asked(&model, 1);
    std::fs::write(sandbox.path("rows.csv"), "").unwrap();
    gate.open();
    assert_eq!(outputs(running.wait()), json!(["A", "B"]));
}
