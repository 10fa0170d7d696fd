//! `halo eval`.

mod blocks;
mod comparison;
mod fields;
mod guards;
mod reports;

use serde_json::{Value, json};

use crate::support::shouter::marked;
use crate::support::{Outcome, Reply, Sandbox, Server};

/// A model that replies with the row's text, so that each row says what the result will be.
fn echo() -> Server {
    Server::new(|request| Reply::text(&marked(request)))
}

/// A pipeline that returns `Result`, which `types` declares.
fn program(types: &str) -> String {
    format!(
        "{types}\nagent Reader [openai/gpt-5.6-luna]\n\
         pipeline Read(text: String) -> Result:\n  text |> Reader.prompt(\"<<{{{{text}}}}>>\")\n"
    )
}

/// Each row is the reply of [`echo`], and the label.
fn rows(rows: &[(Value, Value)]) -> String {
    rows.iter().map(|(reply, label)| format!("{}\n", json!({ "text": reply.to_string(), "expected": label }))).collect()
}

fn labelled(sandbox: &Sandbox, args: &[&str]) -> Outcome {
    sandbox.halo(&[&["eval", "main.halo", "--rows", "rows.jsonl", "--label", "expected"], args].concat())
}

/// The one entry of the JSON for these rows.
fn score(types: &str, pairs: &[(Value, Value)]) -> Value {
    let server = echo();
    let sandbox = Sandbox::with(&program(types)).file("rows.jsonl", rows(pairs)).openai(&server);
    labelled(&sandbox, &["--json"]).exits(0).json()["evals"][0].take()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 0.001, "{found} is not {expected}");
}
