//! `@quoted`, `@derived` and evidence.

mod calls;
mod matching;
mod outputs;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, Server};

const INVOICE: &str = r#"
@quoted
schema Invoice {
  vendor: String
  total: Number
  note: String?
  kind: "goods" | "services"
  summary: String @derived
}
"#;

const SCAN: &str = "Café Zoë Ltd\nSubtotal 1,200.50\nTOTAL $1,200.50";

fn invoice(vendor: Value, total: Value) -> String {
    json!({"vendor": vendor, "total": total, "note": null, "kind": "goods", "summary": "A bill."}).to_string()
}

fn good_invoice() -> String {
    invoice(json!("Café Zoë"), json!(1200.5))
}

fn invoice_evidence() -> Value {
    json!([
        {"step": "invoice", "path": "$.vendor", "source": "scan", "start": 0, "end": 8, "text": "Café Zoë"},
        {"step": "invoice", "path": "$.total", "source": "scan", "start": 38, "end": 46, "text": "1,200.50", "matches": 2},
    ])
}

/// `agent` declares `Reader`.
fn reading(agent: &str, server: &Server) -> Sandbox {
    let pipeline = "pipeline Main(scan: String) -> Invoice: scan |> Reader.extract() as invoice";
    Sandbox::with(&format!("{INVOICE}\n{agent}\n{pipeline}")).openai(server)
}

fn run_on_scan(sandbox: &Sandbox) -> Outcome {
    sandbox.run(&["--arg", &format!("scan={SCAN}")])
}

/// Each entry as `path source[start..end] text`.
#[track_caller]
fn places(outcome: Outcome) -> Vec<String> {
    let result = outcome.exits(0).json();
    let show = |entry: &Value| {
        let text = |key: &str| entry[key].as_str().unwrap_or("(withheld)");
        format!("{} {}[{}..{}] {}", text("path"), text("source"), entry["start"], entry["end"], text("text"))
    };
    result["evidence"].as_array().into_iter().flatten().map(show).collect()
}
