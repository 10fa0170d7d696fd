//! Providers and their settings, against scripted servers on loopback.

mod aliases;
mod apis;
mod batches;
mod config;
mod cost;
mod endings;
mod faults;
mod gateway;
mod load;
mod peers;
mod pictures;
mod script;
mod structured;
pub mod telemetry;
mod turns;

use crate::support::{Sandbox, Server};

const KEY: &str = "sk-test-key-0123456789";

/// One call that returns text. `head` stands before the agent, and `settings` after its model.
fn asking(head: &str, settings: &str) -> String {
    format!("{head} agent A [openai/m{settings}]\npipeline Main() -> String: \"Hello\" |> A.prompt(\"Answer.\")")
}

/// The same call, retried twice without a wait.
fn patient(server: &Server) -> Sandbox {
    Sandbox::with(&asking("@retry(2, 1ms)", "")).openai(server)
}

#[track_caller]
fn assert_mentions(text: &serde_json::Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{text} lacks {part:?}");
}
