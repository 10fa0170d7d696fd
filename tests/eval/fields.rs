//! Scoring against labels, with no code.

use serde_json::json;

use super::{assert_near, echo, labelled, program, rows, score};
use crate::support::{Sandbox, repo};

#[test]
fn each_field_gets_its_figures_and_a_failed_row_gives_nothing() {
    let report = score(
        "schema Result { city: String?, dish: String? }",
        &[
            (json!({ "city": "Leeds", "dish": "pie" }), json!({ "city": "Leeds", "dish": null })),
            (json!({ "city": "York", "dish": null }), json!({ "city": "Hull", "dish": "soup" })),
            (json!({ "city": "Leeds", "dish": null }), json!({ "city": "Leeds", "dish": null })),
            (json!({ "city": 7 }), json!({ "city": "Leeds", "dish": null })),
        ],
    );
    assert_eq!((&report["name"], &report["rows"], &report["failed"]), (&json!("Read"), &json!(4), &json!(1)));
    for (figure, expected) in [("precision", 0.5), ("recall", 0.4), ("f1", 4.0 / 9.0), ("nulls_filled", 1.0 / 3.0)] {
        assert_near(&report["overall"][figure], expected);
    }
    assert_near(&report["overall"]["accuracy"], 3.0 / 8.0);
    assert_near(&report["fields"]["city"]["precision"], 2.0 / 3.0);
    assert_near(&report["always_null"]["accuracy"], 3.0 / 8.0);
    assert_near(&report["commonest_label"]["precision"], 4.0 / 8.0);
    // Wilson's interval for two out of four.
    assert_near(&report["fields"]["city"]["intervals"]["recall"][0], 0.150);
    assert_near(&report["fields"]["city"]["intervals"]["recall"][1], 0.850);
    assert_eq!(report["worst"][0]["differences"][0], json!({ "field": "city", "expected": "Hull", "given": "York" }));
    assert!(report["worst"][1]["error"].as_str().unwrap().starts_with("SchemaValidationError"));
    assert_eq!(report["worst"].as_array().unwrap().len(), 3);
    assert!(report["cost"].as_f64().unwrap() > 0.0 && report["latency_ms"]["p95"].as_f64().unwrap() > 0.0);
}

#[test]
fn values_are_compared_by_their_type() {
    let cases = [
        ("String", json!("12 HIGH ST,\nLEEDS."), json!("12 High St, Leeds"), 1.0),
        ("String", json!("O’Hare – Café"), json!("o'hare - cafe\u{301}"), 1.0),
        ("String", json!("well-\nknown"), json!("well-known"), 1.0),
        ("String", json!("termi-\nnate"), json!("terminate"), 1.0),
        ("String", json!("re-sign"), json!("resign"), 0.0),
        ("String", json!("1 2"), json!("12"), 0.0),
        ("Number", json!(1200.0), json!(1200), 1.0),
        ("Number", json!(120), json!(1200), 0.0),
        ("DateTime", json!("2025-01-31T10:30:00+01:00"), json!("2025-01-31T09:30:00Z"), 1.0),
        ("\"a\" | \"A\"", json!("a"), json!("A"), 0.0),
        ("Array<String>", json!(["b", "a", "a"]), json!(["a", "b"]), 0.8),
        ("Map<String, Integer>", json!({ "a": 2, "b": 1, "c": 3 }), json!({ "a": 1, "b": 2, "c": 3 }), 1.0 / 3.0),
    ];
    for (ty, given, expected, f1) in cases {
        let pair = (json!({ "value": given }), json!({ "value": expected }));
        let report = score(&format!("schema Result {{ value: {ty} }}"), std::slice::from_ref(&pair));
        assert!((report["fields"]["value"]["f1"].as_f64().unwrap() - f1).abs() < 1e-9, "{pair:?}: {report}");
    }
}

#[test]
fn lists_get_the_best_pairing_and_not_the_greedy_one() {
    let line = |a: u8, b: u8, c: u8, d: u8, e: u8| json!({ "a": a, "b": b, "c": c, "d": d, "e": e });
    // Pairing the first items gets three values right and leaves none. Crossing them gets two and two.
    let label = json!({ "lines": [line(1, 1, 1, 1, 1), line(9, 9, 9, 2, 2)] });
    let result = json!({ "lines": [line(1, 1, 1, 2, 2), line(7, 7, 7, 1, 1), line(5, 5, 5, 5, 5)] });
    let types = "schema Line { a: Integer, b: Integer, c: Integer, d: Integer, e: Integer }\n\
                 schema Result { lines: Array<Line> }";
    let report = score(types, &[(result.clone(), label.clone())]);
    assert_near(&report["overall"]["recall"], 4.0 / 10.0);
    assert_near(&report["overall"]["precision"], 4.0 / 15.0);
    assert_near(&report["fields"]["lines.*.d"]["recall"], 1.0);
    assert_near(&score(types, &[(label, result)])["overall"]["precision"], 4.0 / 10.0);
}

#[test]
fn nested_fields_go_by_path_and_a_field_that_the_label_leaves_out_is_not_scored() {
    let report = score(
        "schema Place { city: String, within: Place? }\nschema Result { home: Place?, note: String }",
        &[
            (json!({ "home": { "city": "Leeds" }, "note": "x" }), json!({ "home": { "city": "Leeds" } })),
            (json!({ "home": { "city": "York" }, "note": "y" }), json!({ "home": null })),
        ],
    );
    assert_near(&report["fields"]["home.city"]["precision"], 0.5);
    assert_near(&report["fields"]["home.city"]["nulls_filled"], 1.0);
    assert!(report["fields"].get("note").is_none());
}

#[test]
fn columns_of_a_table_label_the_fields_of_their_names_and_enums_get_confusions() {
    let server = echo();
    let reply = |team: &str| format!("\"{{\"\"team\"\": \"\"{team}\"\", \"\"total\"\": 1.5}}\"");
    let table =
        format!("Text;Team;Total\n{0};sales;1,50\n{0};sales;2,25\n{1};sales;1,5\n", reply("tech"), reply("sales"));
    let types = "schema Result { team: \"sales\" | \"tech\", total: Number }";
    let sandbox = Sandbox::with(&program(types)).file("rows.csv", table).openai(&server);
    let args = ["eval", "main.halo", "--rows", "rows.csv", "--label", "team", "--label", "total", "--json"];
    let report = sandbox.halo(&[&args[..], &["--decimal", "comma"]].concat()).exits(0).json()["evals"][0].take();
    assert_near(&report["fields"]["total"]["f1"], 2.0 / 3.0);
    assert_eq!(report["confusions"], json!([{ "field": "team", "expected": "sales", "given": "tech", "count": 2 }]));
    assert_eq!(sandbox.halo(&[&args[..], &["--limit", "2"]].concat()).json()["evals"][0]["rows"], 2);
}

#[test]
fn a_label_that_does_not_fit_is_reported_with_its_line_before_anything_is_paid() {
    let server = echo();
    let labels = [json!({ "age": 3 }), json!({ "age": "old" }), json!({ "aeg": 3 }), json!({ "tags": vec!["a"; 501] })];
    let sandbox = Sandbox::with(&program("schema Result { age: Integer, tags: Array<String>? }"))
        .file("rows.jsonl", rows(&labels.map(|label| (json!({ "age": 3 }), label))))
        .openai(&server);
    let refusal = labelled(&sandbox, &[]).exits(2).says("3 rows of `rows.jsonl` cannot be used");
    refusal
        .says("line 2: the label does not fit `Result`")
        .says("$.aeg")
        .says("line 4")
        .says("limit for pairing is 500");
    let label = |name| sandbox.halo(&["eval", "main.halo", "--rows", "rows.jsonl", "--label", name]).exits(2);
    label("tags").says("no row of `rows.jsonl` has a value for the label `tags`");
    label("text").says("would be given its own label");
    assert!(server.requests().is_empty());
}

#[test]
fn a_document_is_opened_from_the_folder_of_the_rows() {
    let source = "pipeline Count(scan: Document, extra: Integer) -> Integer:\n  size(lines(trim(scan.text))) + extra";
    let sandbox = Sandbox::with(source).file("set/a.txt", "one\ntwo\n").file("set/rows.csv", "scan,count\na.txt,3\n");
    let args = ["eval", "main.halo", "--rows", "set/rows.csv", "--label", "count", "--arg", "extra=1", "--json"];
    assert_near(&sandbox.halo(&args).exits(0).json()["evals"][0]["fields"]["output"]["f1"], 1.0);
    sandbox.file("set/rows.csv", "scan,count\na.txt,3\nb.txt,1\n").halo(&args).exits(2).says("line 3").says("b.txt");
}

#[test]
fn the_example_runs_both_ways() {
    let server = crate::support::Server::new(|request| {
        let is_judged = request.prompt().contains("Does the summary");
        let ticket = r#"{"team": "billing", "urgent": false, "summary": "Money"}"#;
        crate::support::Reply::text(if is_judged { "true" } else { ticket })
    });
    let (file, rows) = (repo("examples/80-evaluation.halo"), repo("examples/80-tickets.csv"));
    let (sandbox, file, rows) = (Sandbox::new().openai(&server), file.to_str().unwrap(), rows.to_str().unwrap());
    let report = sandbox.halo(&["eval", file, "--json"]).exits(1).json();
    assert_near(&report["evals"][0]["scores"]["faithful"]["mean"], 1.0);
    let report = sandbox.halo(&["eval", file, "--rows", rows, "--label", "team", "--json"]).exits(0).json();
    assert_near(&report["evals"][0]["overall"]["f1"], 3.0 / 8.0);
}

#[test]
fn labels_come_from_a_workbook_and_a_dates_column_is_read_as_in_a_batch() {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet().set_name("dev").unwrap();
    sheet.write_row(0, 0, ["day", "next"]).unwrap();
    sheet.write_row(1, 0, ["2025-03-01", "02/03/2025"]).unwrap();
    let sandbox = Sandbox::with("pipeline Next(day: Date) -> Date: add_days(day, 1)")
        .file("rows.xlsx", workbook.save_to_buffer().unwrap());
    for (order, f1) in [("dmy", 1.0), ("mdy", 0.0)] {
        let args = ["eval", "main.halo", "--rows", "rows.xlsx", "--label", "next", "--json", "--sheet", "dev"];
        let report = sandbox.halo(&[&args[..], &["--date-order", order]].concat()).exits(0).json();
        assert_near(&report["evals"][0]["overall"]["f1"], f1);
    }
}

#[test]
fn punctuation_that_is_part_of_a_value_counts() {
    let pairs = [(".5", "5"), (".NET", "net"), ("?", "!"), ("Leeds.", "leeds")];
    let pairs = pairs.map(|(given, label)| (json!({ "name": given }), json!({ "name": label })));
    assert_near(&score("schema Result { name: String }", &pairs)["overall"]["f1"], 0.25);
}

#[test]
fn a_difference_in_a_map_names_its_key() {
    let pair = (json!({ "counts": { "a": 1, "b": 2 } }), json!({ "counts": { "a": 1 } }));
    let report = score("schema Result { counts: Map<String, Integer> }", &[pair]);
    assert_eq!(report["worst"][0]["differences"][0]["field"], r#"counts under "b""#);
}
