//! A call, for a person and as data.

use halo_runtime::effect::{Attachment, Message};
use halo_runtime::preview::Call;
use serde_json::{Value, json};

const PICTURES: &str = "pictures, if the model takes images";

fn own(call: &Call, message: usize) -> &[Attachment] {
    if message == call.own_message { &call.attachments } else { &[] }
}

fn pages(Attachment { name, pages, .. }: &Attachment) -> String {
    let numbers: Vec<_> = pages.iter().map(usize::to_string).collect();
    format!("{} {} of {name}", if pages.len() == 1 { "page" } else { "pages" }, numbers.join(", "))
}

fn with_attachments(mut message: Value, attachments: &[Attachment]) -> Value {
    if !attachments.is_empty() {
        let data = |it: &Attachment| json!({ "name": it.name, "media_type": it.media_type, "pages": it.pages });
        message["attachments"] = attachments.iter().map(data).collect();
    }
    message
}

pub fn text(call: &Call) -> String {
    let mut text = format!("=== {} on {}\n", call.step, call.model.id);
    let mut section = |heading: &str, body: &str| text += &format!("--- {heading}\n{body}\n");
    call.system.iter().for_each(|system| section("system", system));
    for (index, message) in call.messages.iter().enumerate() {
        match message {
            Message::User(said) => {
                section("user", said);
                own(call, index).iter().for_each(|attachment| section(PICTURES, &pages(attachment)));
            }
            Message::Assistant(turn) => {
                if turn.calls.is_empty() || !turn.text.is_empty() {
                    section("assistant", &turn.text);
                }
                turn.calls.iter().for_each(|it| section(&format!("assistant calls {}", it.name), &it.arguments));
            }
            Message::ToolResults(results) => results.iter().for_each(|it| {
                section(&format!("{} of {}", if it.is_error { "error" } else { "result" }, it.name), &it.content);
                it.attachments.iter().for_each(|attachment| section(PICTURES, &pages(attachment)));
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
    let messages = call.messages.iter().enumerate().flat_map(|(index, message)| match message {
        Message::User(said) => vec![with_attachments(json!({ "role": "user", "content": said }), own(call, index))],
        Message::Assistant(turn) if turn.calls.is_empty() => vec![json!({ "role": "assistant", "content": turn.text })],
        Message::Assistant(turn) => vec![json!({ "role": "assistant", "content": turn.text, "calls": turn.calls })],
        Message::ToolResults(results) => Vec::from_iter(results.iter().map(|it| {
            let result =
                json!({ "role": "tool", "id": it.id, "name": it.name, "content": it.content, "is_error": it.is_error });
            with_attachments(result, &it.attachments)
        })),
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
