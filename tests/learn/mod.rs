//! `halo learn` and `learned/` models, on a tiny encoder with random weights.

mod files;
mod precision;
mod refusals;
mod types;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

const ORDER: &str = r#"schema Result { wish: "buy" | "return", city: String?, count: Integer? }"#;
const CITIES: [&str; 7] = ["Leeds", "Oslo", "Porto", "Turin", "Ghent", "Malmo", "Bern"];

fn program(types: &str, agent: &str) -> String {
    format!("{types}\n{agent}\npipeline Read(text: String) -> Result:\n  text |> Reader.prompt(\"Read this.\")\n")
}

fn lines(rows: impl IntoIterator<Item = (String, Value)>) -> String {
    rows.into_iter().map(|(text, label)| format!("{}\n", json!({ "text": text, "expected": label }))).collect()
}

/// Its class shows in its letters and its values in their shapes, so that even a random encoder can learn them.
fn order(number: usize) -> (String, Value) {
    let (wish, words) =
        if number.is_multiple_of(2) { ("buy", "buy buy buy buy") } else { ("return", "take it all off me") };
    let city = (!number.is_multiple_of(3)).then_some(CITIES[number % CITIES.len()]);
    let place = city.map(|city| format!(" in {city}")).unwrap_or_default();
    (format!("{words} {} mugs{place}", number + 2), json!({ "wish": wish, "city": city, "count": number + 2 }))
}

fn project(types: &str, rows: impl IntoIterator<Item = (String, Value)>) -> Sandbox {
    Sandbox::with(&program(types, r#"agent Reader ["learned/./m.model"]"#))
        .file("rows.jsonl", lines(rows))
        .tiny_encoder()
}

fn learn(sandbox: &Sandbox, args: &[&str]) -> Outcome {
    let command = ["learn", "main.halo", "--rows", "rows.jsonl", "--label", "expected", "--output", "m.model"];
    sandbox.halo(&[&command, args].concat())
}

fn learned(types: &str, rows: impl IntoIterator<Item = (String, Value)>) -> Sandbox {
    let sandbox = project(types, rows);
    learn(&sandbox, &[]).exits(0);
    sandbox
}

fn read(sandbox: &Sandbox, text: &str) -> Outcome {
    sandbox.run(&["--arg", &format!("text={text}")])
}
