//! Ollama's native chat API. The OpenAI-compatible one is not used because it cannot be told not to
//! truncate the prompt.

use halo_check::ir::Effort;
use halo_core::effect::Turn;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Call, Outgoing, Reader, arguments_text, chat_messages, function, parse, refuse_error, unreadable};
use crate::config::Tokens;
use crate::pictures::Picture;
use crate::providers::body::{Json, object};
use crate::providers::draft::Draft;
use crate::providers::exchange::TransportError;
use crate::providers::finish::FinishReason;
use crate::providers::structured::Kind;

pub(super) fn outgoing(call: &Call) -> Outgoing {
    let Call { request, settings, .. } = call;
    let messages = chat_messages(call, user, assistant, |result, content| {
        object! { "role": "tool", "tool_name": &result.name, "content": content }
    });
    let format = call.format.map(|format| match format.kind {
        Kind::Schema(_) => Json::Borrowed(&format.schema),
        Kind::Json => Json::Text("json"),
    });
    let body = object! {
        "model": &request.model.name,
        "messages": messages,
        "tools": Json::some(request.tools.iter().map(|tool| function(call, tool))),
        "format": format,
        "think": if settings.effort == Some(Effort::None) { Json::from(false) } else { call.effort().into() },
        "options": object! {
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "seed": settings.seed,
            "stop": call.stop(),
            "num_predict": settings.max_tokens,
            "num_ctx": call.endpoint.context_tokens.map(u32::from),
        },
        "stream": call.streams(),
        // Without these two, Ollama silently drops the start of a conversation that overflows its
        // context, either before or during the reply.
        "truncate": false,
        "shift": false,
    };
    Outgoing::new(call.url(&["api", "chat"]), &body)
}

/// A message has one text, so each image gets a message of its own, with its label.
fn user<'a>(pictures: Vec<&'a Picture>, text: &'a str) -> Vec<Json<'a>> {
    let image =
        |it: &'a Picture| object! { "role": "user", "content": &it.label, "images": vec![Json::Text(&it.base64)] };
    let said = (!text.trim().is_empty()).then(|| object! { "role": "user", "content": text });
    pictures.into_iter().map(image).chain(said).collect()
}

fn assistant(turn: &Turn) -> Json<'_> {
    let calls = turn.calls.iter().map(|call| {
        object! { "function": object! { "name": &call.name, "arguments": Json::arguments(&call.arguments) } }
    });
    let thinking = turn.echo.as_deref().and_then(|echo| serde_json::from_str::<String>(echo).ok());
    object! { "role": "assistant", "content": &turn.text, "thinking": thinking, "tool_calls": Json::some(calls) }
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    message: Option<ChatMessage<'a>>,
    done: Option<bool>,
    done_reason: Option<&'a str>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ChatMessage<'a> {
    content: Option<String>,
    thinking: Option<String>,
    #[serde(borrow)]
    tool_calls: Option<Vec<ToolCall<'a>>>,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    id: Option<String>,
    #[serde(borrow)]
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Default)]
pub(super) struct Lines {
    thinking: String,
}

impl Reader for Lines {
    fn read(&mut self, document: &[u8], draft: &mut Draft) -> Result<(), TransportError> {
        let line: Line = parse(document)?;
        refuse_error(line.error)?;
        if line.message.is_none() && line.done.is_none() {
            return Err(unreadable("it has no `message`", document));
        }
        if let Some(said) = line.message {
            draft.push_text(&said.content.unwrap_or_default());
            draft.gather(&mut self.thinking, said.thinking.as_deref());
            for call in said.tool_calls.into_iter().flatten() {
                let arguments = arguments_text(call.function.arguments)?;
                draft.count_output(&arguments);
                draft.call(call.id, call.function.name, arguments);
            }
        }
        if line.done == Some(true) {
            let (input, output) = (line.prompt_eval_count.unwrap_or_default(), line.eval_count.unwrap_or_default());
            draft.tokens = Some(Tokens { input, output, ..Tokens::default() });
            draft.end(line.done_reason.map_or(FinishReason::Done, |reason| FinishReason::new(reason, None)));
            draft.is_closed = true;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) {
        if !self.thinking.is_empty() {
            draft.echo = Some(Json::Text(&self.thinking).to_text());
        }
    }
}
