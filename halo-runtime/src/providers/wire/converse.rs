//! Requests of Amazon Bedrock's Converse API. `converse_reply` reads its replies.

use halo_check::ir::Effort;
use halo_core::effect::{Message, ToolResult, Turn};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::caching::Breakpoints;
use super::parts::CONVERSE;
use super::{Call, Outgoing, anthropic};
use crate::pictures::Picture;
use crate::providers::body::{Json, object};
use crate::providers::settings::is_among;

/// What AWS's SDKs escape in a model's id, which may be an ARN.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The API refuses a tool's result that has no content.
const NO_OUTPUT: &str = "(empty)";

pub(super) fn outgoing(call: &Call) -> Outgoing {
    let Call { request, settings, .. } = call;
    let is_claude = is_among(&request.model, &["claude"]);
    // Other models refuse a request that has a cache point, or a status in a tool's result.
    let is_claude_or_nova = is_claude || is_among(&request.model, &["nova"]);
    let breakpoints = if is_claude_or_nova { Breakpoints::of(call) } else { Breakpoints::default() };

    let system = request.system.as_deref().and_then(text);
    let system_point = (breakpoints.preamble && system.is_some()).then(cache_point);
    let tools = request.tools.iter().map(|tool| {
        let description = Some(&tool.description).filter(|description| !description.is_empty());
        let schema = object! { "json": call.parameters(tool) };
        object! { "toolSpec": object! { "name": &tool.name, "description": description, "inputSchema": schema } }
    });
    let tools_point = (breakpoints.preamble && system.is_none() && is_claude).then(cache_point);
    let format = call.format.map(|format| {
        let schema = object! { "name": &format.name, "schema": format.schema.to_string() };
        object! { "type": "json_schema", "structure": object! { "jsonSchema": schema } }
    });
    let effort = call.effort().filter(|_| settings.effort != Some(Effort::None));
    let thinking = anthropic::thinking(call).filter(|_| is_claude);
    let body = object! {
        "system": Json::some(system.into_iter().chain(system_point)),
        "messages": messages(call, &breakpoints, is_claude_or_nova),
        "inferenceConfig": object! {
            "maxTokens": settings.max_tokens,
            "temperature": settings.temperature,
            "topP": settings.top_p,
            "stopSequences": call.stop(),
        },
        "toolConfig": (!request.tools.is_empty()).then(|| object! { "tools": Json::some(tools.chain(tools_point)) }),
        "outputConfig": (format.is_some() || effort.is_some()).then(|| object! { "textFormat": format, "effort": effort }),
        "additionalModelRequestFields": thinking.map(|thinking| object! { "thinking": thinking }),
    };

    let mut url = call.endpoint.url.clone();
    let model = utf8_percent_encode(&request.model.name, ESCAPED);
    let action = if call.streams() { "converse-stream" } else { "converse" };
    url.set_path(&format!("{}/model/{model}/{action}", url.path().trim_end_matches('/')));
    Outgoing::new(url, &body)
}

/// The roles have to alternate, so neighbours of one role become one message.
fn messages<'a>(call: &Call<'a>, breakpoints: &Breakpoints, takes_status: bool) -> Json<'a> {
    let Call { request, pictures, .. } = *call;
    let mut turns: Vec<(&str, Vec<Json>)> = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        let (role, mut content) = match message {
            Message::User(text) => ("user", CONVERSE.parts(pictures.in_message(index), text)),
            Message::Assistant(turn) => {
                ("assistant", Json::echoed(turn.echo.as_deref()).unwrap_or_else(|| blocks(turn)))
            }
            Message::ToolResults(results) => {
                let block = |(number, result)| tool_result(result, pictures.in_result(index, number), takes_status);
                ("user", results.iter().enumerate().map(block).collect())
            }
        };
        if content.is_empty() {
            continue;
        }
        if breakpoints.earlier.contains(&index) || breakpoints.last && index + 1 == request.messages.len() {
            content.push(cache_point());
        }
        match turns.last_mut().filter(|(last, _)| *last == role) {
            Some((_, earlier)) => earlier.append(&mut content),
            None => turns.push((role, content)),
        }
    }
    Json::some(turns.into_iter().map(|(role, content)| object! { "role": role, "content": content }))
}

fn blocks(turn: &Turn) -> Vec<Json<'_>> {
    let calls = turn.calls.iter().map(|call| tool_use(&call.id, &call.name, &call.arguments));
    text(&turn.text).into_iter().chain(calls).collect()
}

/// `None` for blank text, which the API refuses.
pub(super) fn text(text: &str) -> Option<Json<'_>> {
    (!text.trim().is_empty()).then(|| object! { "text": text })
}

pub(super) fn tool_use<'a>(id: &'a str, name: &'a str, input: &'a str) -> Json<'a> {
    object! { "toolUse": object! { "toolUseId": id, "name": name, "input": Json::arguments(input) } }
}

fn tool_result<'a>(result: &'a ToolResult, pictures: &'a [Picture], takes_status: bool) -> Json<'a> {
    let mut content = CONVERSE.parts(pictures, &result.content);
    if content.is_empty() {
        content.extend(text(NO_OUTPUT));
    }
    let status = (result.is_error && takes_status).then_some("error");
    object! { "toolResult": object! { "toolUseId": &result.id, "content": content, "status": status } }
}

fn cache_point<'a>() -> Json<'a> {
    object! { "cachePoint": object! { "type": "default" } }
}
