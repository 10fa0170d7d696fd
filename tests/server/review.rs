//! The labelled file that a review writes. `browser/review.mjs` tests the page.

use serde_json::{Value, json};

use super::documents::INVOICE;
use super::harness::Response;
use super::playground::Page;
use crate::support::{Outcome, Reply, Sandbox, Server, json_lines};

const ECHO: &str = "schema Same { n: Integer @min(0), note: String? }
    pipeline P(n: Integer, note: String?) -> Same: { n: n, note: note }";
const LABELS: &str = "out.labelled.jsonl";

fn batch(sandbox: &Sandbox, input: &str, output: &str) -> Outcome {
    sandbox.halo(&["run", "main.halo", "--input", input, "--output", output])
}

fn get(page: &Page, path: &str) -> Value {
    page.send(&format!("GET /api/batches/1/{path}"), &json!({})).is(200)
}

/// Saves a row's result, with these texts typed into its first fields.
fn save(page: &Page, position: u64, typed: &[&str]) -> Response {
    let mut row = get(page, &format!("rows/{position}"));
    for (index, text) in typed.iter().enumerate() {
        row["result"]["fields"][index]["node"]["typed"] = json!(text);
    }
    let labelling = json!({ "digest": row["digest"], "label": row["result"] });
    page.send(&format!("POST /api/batches/1/rows/{position}"), &labelling)
}

fn evaluated(sandbox: &Sandbox, rows: &str, label: &str) -> Value {
    sandbox.halo(&["eval", "main.halo", "--rows", rows, "--label", label, "--json"]).exits(0).json()["evals"][0].take()
}

#[test]
fn a_label_is_validated_keeps_what_was_not_touched_and_replaces_only_its_own_line() {
    let rows = "{\"n\": 9007199254740993, \"note\": \"a\\r\\nb\"}\n{\"n\": 2, \"note\": \"\"}\n{\"n\": -1}\nnot JSON\n";
    let sandbox = Sandbox::with(ECHO).file("in.jsonl", rows);
    batch(&sandbox, "in.jsonl", "out.jsonl").exits(1);
    let page = Page::open(&sandbox, &[]);
    let listed = get(&page, "rows?at=0");
    let order: Vec<_> = listed["rows"].as_array().unwrap().iter().map(|row| &row["position"]).collect();
    assert_eq!(order, [3, 4, 1, 2]);
    assert!(get(&page, "rows/4")["unread"]["message"].as_str().unwrap().contains("line 4"));

    assert_eq!(save(&page, 2, &["-5"]).is(400)["error"]["issues"][0]["path"], "$.n");
    save(&page, 3, &[]).refusal(400);
    assert!(!sandbox.path(LABELS).exists());
    save(&page, 1, &[]).is(200);
    assert!(sandbox.read(LABELS).contains(r#""expected":{"n":9007199254740993,"note":"a\r\nb"}"#));

    let own = r#"{"n": 7, "expected": {"n": 7, "note": null}}"#;
    std::fs::write(sandbox.path(LABELS), format!("\u{feff}{}{own}", sandbox.read(LABELS))).unwrap();
    save(&page, 2, &["3"]).is(200);
    save(&page, 1, &["4", ""]).is(200);
    let labels: Vec<_> = json_lines(&sandbox.read(LABELS)).iter().map(|row| row["expected"].clone()).collect();
    assert_eq!(json!(labels), json!([{ "n": 4, "note": null }, { "n": 7, "note": null }, { "n": 3, "note": "" }]));
    assert_eq!(evaluated(&sandbox, LABELS, "expected")["rows"], 3);
}

#[test]
fn a_label_follows_its_row_when_the_batch_runs_again() {
    let sandbox = Sandbox::with(ECHO).file("in.csv", "n\n1\n2\n");
    batch(&sandbox, "in.csv", "out.jsonl").exits(0);
    let page = Page::open(&sandbox, &[]);
    save(&page, 2, &[]).is(200);
    let stale = get(&page, "rows/1");
    std::fs::write(sandbox.path("in.csv"), "n\n2\n1\n").unwrap();
    batch(&sandbox, "in.csv", "out.jsonl").exits(0);
    let rows = get(&page, "rows?at=0&afresh=true")["rows"].take();
    assert_eq!([&rows[0]["verdict"], &rows[1]["verdict"]], [&json!("accepted"), &Value::Null]);
    let labelling = json!({ "digest": stale["digest"], "label": stale["result"] });
    assert!(page.send("POST /api/batches/1/rows/1", &labelling).refusal(400).contains("another input"));
    assert_eq!(page.send("GET /api/runs?limit=9", &json!({})).is(200)["runs"], json!([]));
}

#[test]
fn a_labelled_document_is_kept_beside_the_labels_and_out_of_the_input() {
    let source =
        "schema Size { expected: Integer }\npipeline P(scan: Document) -> Size: { expected: size(scan.pages) }";
    let sandbox = Sandbox::with(source).file("inbox/march/a.pdf", INVOICE);
    batch(&sandbox, "inbox", "inbox/out.xlsx").exits(0);
    let page = Page::open(&sandbox, &[]);
    save(&page, 1, &[]).is(200);
    let listed = get(&page, "rows?at=0");
    assert_eq!([&listed["file"], &listed["column"]], ["out.xlsx.labelled.jsonl", "expected_result"]);
    std::fs::remove_dir_all(sandbox.path("inbox")).unwrap();
    assert_eq!(evaluated(&sandbox, "out.xlsx.labelled.jsonl", "expected_result")["overall"]["f1"], 1.0);
}

#[test]
fn what_a_policy_hides_stays_out_of_the_labels() {
    let model = Server::new(|_| Reply::text("1"));
    let source = "policy Private: Redact(Email)\nagent A [openai/gpt-6-luna] requires Private
        pipeline P(scan: Document) -> Integer: scan |> A.count()";
    let sandbox = Sandbox::with(source).openai(&model).file("inbox/a.txt", "Write to ada@example.org");
    batch(&sandbox, "inbox", "out.jsonl").exits(0);
    save(&Page::open(&sandbox, &[]), 1, &[]).is(200);
    assert!(!sandbox.read(LABELS).contains("ada@") && !sandbox.path("out.labelled.files").exists());
    assert_eq!(evaluated(&sandbox, LABELS, "expected")["overall"]["f1"], 1.0);
}

#[test]
fn an_evaluation_from_the_page_needs_the_flag_for_tools() {
    let sandbox = Sandbox::with(ECHO).file("in.csv", "n\n1\n");
    batch(&sandbox, "in.csv", "out.jsonl").exits(0);
    let page = Page::open(&sandbox, &[]);
    save(&page, 1, &[]).is(200);
    let run = |source: &str| {
        page.send("POST /api/evaluations", &json!({ "document": "Welcome", "source": source, "batch": 1 }))
    };
    run(&format!("tool Files : Workspace(\".\")\n{ECHO}")).refusal(403);
    assert!(run("pipeline Other(): 1").refusal(400).contains("`P`"));
    assert_eq!(json_lines(&run(ECHO).body).last().unwrap()["event"], "evaluated");
    std::fs::write(sandbox.path("saved.json"), page.send("GET /api/evaluations/0", &json!({})).body).unwrap();
    sandbox.halo(&["eval", "main.halo", "--rows", LABELS, "--label", "expected", "--baseline", "saved.json"]).exits(0);
}
