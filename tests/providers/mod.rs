//! Providers and their settings, against scripted servers on loopback.

mod aliases;
mod apis;
mod batches;
mod caching;
mod clouds;
mod config;
mod cost;
mod doctor;
mod endings;
mod faults;
mod gateway;
mod load;
pub mod peers;
mod pictures;
mod rate_limits;
mod reasoning;
mod script;
mod settings;
mod streams;
mod structured;
pub mod telemetry;
mod tool_schemas;
mod turns;

use crate::support::{Reply, Sandbox, Server};

const KEY: &str = "sk-test-key-0123456789";

/// One call that returns text. `head` stands before the agent, and `settings` after its model.
fn asking(head: &str, settings: &str) -> String {
    format!("{head} agent A [openai/m{settings}]\npipeline Main() -> String: \"Hello\" |> A.prompt(\"Answer.\")")
}

/// The same call, retried twice without a wait.
fn patient(server: &Server) -> Sandbox {
    Sandbox::with(&asking("@retry(2, 1ms)", "")).openai(server)
}

fn refusal(message: &str) -> Reply {
    Reply::json(400, &serde_json::json!({ "error": { "message": message, "type": "invalid_request_error" } }))
}

/// `model` is OpenRouter's name for it.
fn on_openrouter(source: &str, model: &str, server: &Server) -> Sandbox {
    let sandbox = Sandbox::with(&source.replace("openai/m", &format!("openrouter/{model}")));
    sandbox.env("OPENROUTER_BASE_URL", server.url()).env("OPENROUTER_API_KEY", KEY)
}

#[track_caller]
fn assert_mentions(text: &serde_json::Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{text} lacks {part:?}");
}
