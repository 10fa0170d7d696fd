//! Converts a request to chat turns, and parses a reply as text or a tool call.
//!
//! The chat templates of small models do not support tools. So tools are described in the system turn,
//! and the grammar restricts each reply to either one tool call with valid arguments, or the answer.

use std::fmt::Write;
use std::sync::LazyLock;

use halo_core::effect::{self, Message, ModelRequest, ToolUse};
use halo_infer::Turn;
use serde_json::{Value, json};

use super::grammar::Form;

pub(super) const ANSWER: &str = r#"{"answer": "#;
const CLOSE: &str = "}";

static TEXT: LazyLock<Value> = LazyLock::new(|| json!({"type": "string"}));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Calls {
    Allowed,
    Withheld,
}

fn call_opening(tool: &str) -> String {
    format!(r#"{{"tool": {}, "arguments": "#, Value::from(tool))
}

pub(super) fn turns(request: &ModelRequest) -> Vec<Turn> {
    let system: Vec<_> = request.system.clone().into_iter().chain(tool_guide(request)).collect();
    let mut turns = Vec::new();
    if !system.is_empty() {
        turns.push(Turn { role: "system", content: system.join("\n\n") });
    }
    for message in &request.messages {
        let (role, content) = match message {
            Message::User(text) => ("user", text.clone()),
            Message::Assistant(turn) if turn.calls.is_empty() => ("assistant", turn.text.clone()),
            Message::Assistant(turn) => {
                let calls = turn.calls.iter().map(|call| call_opening(&call.name) + &call.arguments + CLOSE);
                ("assistant", calls.collect::<Vec<_>>().join("\n"))
            }
            Message::ToolResults(results) => {
                let mut content = String::new();
                for result in results {
                    let verb = if result.is_error { "failed" } else { "returned" };
                    let _ = writeln!(content, "The tool {} {verb}: {}", result.name, result.content);
                }
                ("user", format!("{content}If that is all you need, reply {ANSWER}...{CLOSE}"))
            }
        };
        // Merge consecutive turns with the same role, because many chat templates require roles to alternate.
        match turns.last_mut() {
            Some(last) if last.role == role => last.content = format!("{}\n\n{content}", last.content),
            _ => turns.push(Turn { role, content }),
        }
    }
    turns
}

fn tool_guide(request: &ModelRequest) -> Option<String> {
    if request.tools.is_empty() {
        return None;
    }
    let mut guide = String::from("You have these tools:\n");
    for tool in &request.tools {
        let _ = writeln!(guide, "- {}: {} Arguments: {}", tool.name, tool.description, tool.parameters);
    }
    let _ = write!(guide, "\nTo call a tool, reply {}{{...}}{CLOSE}\n", call_opening("name"));
    let _ = write!(guide, "When you need no more tools, reply {ANSWER}...{CLOSE}");
    Some(guide)
}

/// Whether `reply` just repeats the previous tool call, even though that call succeeded.
pub(super) fn repeats_call(request: &ModelRequest, reply: &effect::Turn) -> bool {
    let [.., Message::Assistant(previous), Message::ToolResults(results)] = &request.messages[..] else { return false };
    let ([call], [earlier], [result]) = (&reply.calls[..], &previous.calls[..], &results[..]) else { return false };
    !result.is_error && call.name == earlier.name && call.arguments == earlier.arguments
}

/// The forms that the reply may take, or none if it is free text. With `answer_follows`, a reply that is not a tool
/// call stops where the answer would start, so that `filling` can produce the answer afterwards.
pub(super) fn forms(request: &ModelRequest, calls: Calls, answer_follows: bool) -> Vec<Form<'_>> {
    let expected = request.output.as_ref().map(|output| &output.schema);
    if request.tools.is_empty() {
        return Vec::from_iter(expected.map(|schema| Form { before: String::new(), schema: Some(schema), after: "" }));
    }
    let tools = request.tools.iter().filter(|_| calls == Calls::Allowed);
    let calls =
        tools.map(|tool| Form { before: call_opening(&tool.name), schema: Some(&tool.parameters), after: CLOSE });
    let schema = (!answer_follows).then(|| expected.unwrap_or(&TEXT));
    calls.chain([Form { before: ANSWER.into(), schema, after: CLOSE }]).collect()
}

/// Parses a reply that has one of the request's [`forms`].
pub(super) fn read_reply(request: &ModelRequest, reply: String) -> effect::Turn {
    let inside = |opening: &str| reply.strip_prefix(opening)?.strip_suffix(CLOSE);
    for tool in &request.tools {
        if let Some(arguments) = inside(&call_opening(&tool.name)) {
            let id = format!("call_{}", request.messages.len());
            let call = ToolUse { id, name: tool.name.clone(), arguments: arguments.into() };
            return effect::Turn { calls: vec![call], ..Default::default() };
        }
    }
    let text = match inside(ANSWER).filter(|_| !request.tools.is_empty()) {
        Some(answer) if request.output.is_some() => answer.into(),
        Some(answer) => serde_json::from_str(answer).unwrap_or_else(|_| answer.into()),
        None => reply,
    };
    effect::Turn { text, ..Default::default() }
}
