//! A call, for a person and as data.

use halo_runtime::effect::Message;
use halo_runtime::preview::Call;
use serde_json::{Value, json};

pub fn text(call: &Call) -> String {
    let mut text = format!("=== {} on {}\n", call.step, call.model.id);
    let mut section = |heading: &str, body: &str| text += &format!("--- {heading}\n{body}\n");
    call.system.iter().for_each(|system| section("system", system));
    for message in &call.messages {
        match message {
            Message::User(said) => section("user", said),
            Message::Assistant(turn) => {
                if turn.calls.is_empty() || !turn.text.is_empty() {
                    section("assistant", &turn.text);
                }
                turn.calls.iter().for_each(|it| section(&format!("assistant calls {}", it.name), &it.arguments));
            }
            Message::ToolResults(results) => results.iter().for_each(|it| {
                section(&format!("{} of {}", if it.is_error { "error" } else { "result" }, it.name), &it.content);
            }),
        }
    }
    for tool in &call.tools {
        section(&format!("tool {}", tool.name), format!("{}\n{}", tool.description, tool.parameters).trim_start());
    }
    call.output.iter().for_each(|output| section("schema", &format!("{:#}", output.schema)));
    text
}

pub fn data(call: &Call) -> Value {
    let messages = call.messages.iter().flat_map(|message| match message {
        Message::User(said) => vec![json!({ "role": "user", "content": said })],
        Message::Assistant(turn) if turn.calls.is_empty() => vec![json!({ "role": "assistant", "content": turn.text })],
        Message::Assistant(turn) => vec![json!({ "role": "assistant", "content": turn.text, "calls": turn.calls })],
        Message::ToolResults(results) => Vec::from_iter(results.iter().map(
            |it| json!({ "role": "tool", "id": it.id, "name": it.name, "content": it.content, "is_error": it.is_error }),
        )),
    });
    json!({
        "step": call.step,
        "model": call.model.id,
        "system": call.system,
        "messages": messages.collect::<Vec<_>>(),
        "tools": call.tools,
        "schema": call.output.as_ref().map(|output| &output.schema),
    })
}
