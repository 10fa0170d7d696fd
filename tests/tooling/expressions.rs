//! The tools on functions, lambdas, tags, rules and files of examples.

use serde_json::{Value, json};

use super::client::{Client, at, range, uri};
use crate::support::Sandbox;

const PROGRAM: &str = r#"schema Line { amount: Number }
agent A [local/default]
pipeline P(lines: Array<Line>, limit: Number) -> Line:
  filter(lines, line => line.amount > abs(limit))
    |> System.Value("{{#for item in current}}{{round(item.amount)}}{{/for}}")
    |> A.pick(examples("./shots.jsonl")) as best: Line @expect("best.amount <= limit")
"#;
const SHOT: &str = "{\"input\": \"a\", \"output\": {\"amount\": 1}}\n";

fn open(sandbox: &Sandbox) -> (Client, String) {
    let root = sandbox.path("").canonicalize().unwrap();
    let (mut client, main) = (Client::start(sandbox.command(&["lsp"]), &root), uri(&root.join("main.halo")));
    assert_eq!(json!(client.open(&main, PROGRAM)), json!([]));
    (client, main)
}

/// The line and column at which the text starts.
fn place(text: &str) -> (u32, u32) {
    (0..).zip(PROGRAM.lines()).find_map(|(row, line)| Some((row, line.find(text)? as u32))).unwrap()
}

#[test]
fn a_function_has_its_signature_and_example_wherever_it_can_stand() {
    let sandbox = Sandbox::with(PROGRAM).file("shots.jsonl", SHOT);
    let (mut client, main) = open(&sandbox);
    let round = halo_check::functions::find("round").unwrap();
    let (line, column) = place("round");
    let hover = client.request("textDocument/hover", at(&main, line, column)).unwrap()["contents"]["value"].take();
    assert_eq!(hover, format!("```halo\n{}\n```\n\n{}", round.signature(), round.help()));
    for (line, column) in ["abs(", "round(", "System"].map(place) {
        let items = client.request("textDocument/completion", at(&main, line, column + 1)).unwrap();
        let item = items.as_array().unwrap().iter().find(|item| item["label"] == "round");
        let shown = item.map(|item| json!([item["detail"], item["documentation"]["value"]]));
        assert_eq!(shown, Some(json!([round.signature(), round.help()])), "line {line}");
    }
}

#[test]
fn names_in_lambdas_tags_and_rules_are_found_and_renamed() {
    let sandbox = Sandbox::with(PROGRAM).file("shots.jsonl", SHOT);
    let (mut client, main) = open(&sandbox);
    for (name, places) in [
        ("line", &["line =>", "line.amount"][..]),
        ("item", &["item in", "item.amount"]),
        ("best", &["best:", "best.amount"]),
        ("limit", &["limit:", "limit))", "limit\")"]),
    ] {
        let spans = places.iter().map(|text| place(text));
        let spans: Vec<_> = spans.map(|(line, column)| range(line, column, column + name.len() as u32)).collect();
        let (line, column) = place(places[places.len() - 1]);
        let mut params = at(&main, line, column);
        assert_eq!(client.request("textDocument/definition", params.clone()).unwrap()["range"], spans[0], "{name}");
        params["newName"] = json!("other");
        let edits = client.request("textDocument/rename", params).unwrap()["changes"][&main].take();
        let edited: Vec<Value> = edits.as_array().unwrap().iter().map(|edit| edit["range"].clone()).collect();
        assert_eq!(edited, spans, "{name}");
    }
}

#[test]
fn a_mistake_in_a_file_of_examples_is_shown_in_that_file() {
    let sandbox = Sandbox::with(PROGRAM).file("shots.jsonl", SHOT);
    let (mut client, main) = open(&sandbox);
    let shots = main.replace("main.halo", "shots.jsonl");
    let sandbox = sandbox.file("shots.jsonl", format!("{SHOT}{}", SHOT.replace('1', "true")));
    client.notify("workspace/didChangeWatchedFiles", json!({ "changes": [{ "uri": shots, "type": 2 }] }));
    assert_eq!(client.diagnostics_where(&shots, |_| true)[0]["range"]["start"]["line"], 1);

    sandbox.halo(&["check", "main.halo"]).exits(1).says("shots.jsonl:2:");
    for format in ["json", "github", "sarif"] {
        let report = sandbox.halo(&["check", "main.halo", "--format", format]).exits(1).stdout;
        assert!(report.contains("shots.jsonl"), "{report}");
    }
}
