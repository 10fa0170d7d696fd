//! OpenAI's Responses API, used without stored state: each request carries the whole conversation.

use halo_core::effect::{Message, Turn};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::chat::Usage;
use super::parts::RESPONSES;
use super::{Call, Outgoing, Reader, parse, refuse_error, unreadable};
use crate::providers::body::{Json, object};
use crate::providers::dialect::Dialect;
use crate::providers::draft::Draft;
use crate::providers::exchange::{DOCUMENT_BYTES, TransportError};
use crate::providers::finish::FinishReason;
use crate::providers::quirks::Quirk;
use crate::providers::structured::{Format, Kind};

pub(super) fn outgoing(call: &Call) -> Outgoing {
    let Call { request, pictures, settings, .. } = call;
    let mut input = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            Message::User(text) => {
                input.push(object! { "role": "user", "content": RESPONSES.content(pictures.in_message(index), text) });
            }
            Message::Assistant(turn) => input.extend(Json::echoed(turn.echo.as_deref()).unwrap_or_else(|| items(turn))),
            Message::ToolResults(results) => input.extend(results.iter().enumerate().map(|(number, result)| {
                let output = RESPONSES.content(pictures.in_result(index, number), &result.content);
                object! { "type": "function_call_output", "call_id": &result.id, "output": output }
            })),
        }
    }
    input.extend(call.json_reminder());

    let tools = request.tools.iter().map(|tool| {
        object! {
            "type": "function",
            "name": &tool.name,
            "description": &tool.description,
            "parameters": call.parameters(tool),
            "strict": false,
        }
    });
    let keeps_reasoning = !request.tools.is_empty() && !call.quirks.has(&Quirk::NoEncryptedReasoning);
    let body = object! {
        "model": &request.model.name,
        "instructions": request.system.as_ref(),
        "input": input,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "reasoning": call.effort().map(|effort| object! { "effort": effort }),
        "max_output_tokens": settings.max_tokens,
        "tools": Json::some(tools),
        "text": call.format.map(|format| object! { "format": text_format(format) }),
        "store": false,
        "include": keeps_reasoning.then(|| vec![Json::Text("reasoning.encrypted_content")]),
        "stream": call.streams().then_some(true),
    };
    Outgoing::new(call.url(&["responses"]), &body)
}

fn items(turn: &Turn) -> Vec<Json<'_>> {
    let said = (!turn.text.is_empty()).then(|| object! { "role": "assistant", "content": &turn.text });
    let calls = turn.calls.iter().map(|call| {
        object! { "type": "function_call", "call_id": &call.id, "name": &call.name, "arguments": &call.arguments }
    });
    said.into_iter().chain(calls).collect()
}

fn text_format(format: &Format) -> Json<'_> {
    let Kind::Schema(dialect) = format.kind else { return object! { "type": "json_object" } };
    object! { "type": "json_schema", "name": &format.name, "schema": &format.schema, "strict": dialect != Dialect::Loose }
}

#[derive(Deserialize)]
struct Event<'a> {
    /// Absent in a non-streamed response.
    r#type: Option<&'a str>,
    delta: Option<String>,
    item: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Response<'a> {
    status: Option<&'a str>,
    output: Option<Vec<Box<RawValue>>>,
    incomplete_details: Option<Incomplete>,
    usage: Option<Usage>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Item<'a> {
    r#type: &'a str,
    phase: Option<&'a str>,
    status: Option<&'a str>,
    content: Option<Vec<Content>>,
    call_id: Option<String>,
    name: Option<String>,
    arguments: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    text: Option<String>,
    refusal: Option<String>,
}

/// Deltas are used only for live display. The reply itself is read from the finished items.
#[derive(Default)]
pub(super) struct Events {
    items: Vec<Box<RawValue>>,
    item_bytes: usize,
    has_reasoning: bool,
}

impl Reader for Events {
    fn read(&mut self, document: &[u8], draft: &mut Draft) -> Result<(), TransportError> {
        let event: Event = parse(document)?;
        let delta = event.delta.unwrap_or_default();
        match (event.r#type, event.response) {
            (None, _) => return self.close(document, None, draft),
            (Some(kind @ ("response.completed" | "response.incomplete" | "response.failed")), Some(response)) => {
                return self.close(response.get().as_bytes(), kind.strip_prefix("response."), draft);
            }
            (Some("error"), _) => return Err(TransportError::reported(&String::from_utf8_lossy(document))),
            (Some("response.output_text.delta"), _) => draft.push_text(&delta),
            (Some("response.output_item.added"), _) => {
                let item = event.item.map(|item| parse::<Item>(item.get().as_bytes())).transpose()?;
                draft.set_thinking(item.is_some_and(|item| item.r#type == "reasoning"));
            }
            (Some("response.output_item.done"), _) => {
                draft.set_thinking(false);
                draft.progress += 1;
                self.item_bytes += document.len();
                if self.item_bytes > DOCUMENT_BYTES {
                    return Err(TransportError::TooLarge);
                }
                self.items.extend(event.item.map(RawValue::to_owned));
            }
            _ => draft.count_output(&delta),
        }
        refuse_error(event.error)
    }

    fn finish(self: Box<Self>, draft: &mut Draft) {
        if draft.stop.is_none() {
            draft.stop = Some(FinishReason::Interrupted("the stream closed before the response was complete".into()));
        }
        if self.has_reasoning {
            draft.echo = serde_json::to_string(&self.items).ok();
        }
    }
}

impl Events {
    /// Reads the final response. `announced` is the status implied by the event's type, as in `response.failed`.
    fn close(&mut self, document: &[u8], announced: Option<&str>, draft: &mut Draft) -> Result<(), TransportError> {
        let response: Response = parse(document)?;
        if let Some(usage) = response.usage {
            usage.record(draft);
        }
        refuse_error(response.error)?;
        if response.status.or(announced).is_none() && response.output.is_none() {
            return Err(unreadable("it has no `output`", document));
        }
        let reason = response.incomplete_details.and_then(|details| details.reason).filter(|reason| !reason.is_empty());
        draft.end(reason.map_or(FinishReason::Done, |reason| FinishReason::new(&reason, None)));
        if let Some(status) = [response.status, announced].into_iter().flatten().find(|status| *status != "completed") {
            draft.end(FinishReason::Unusable(format!("its status is `{status}`")));
        }
        draft.is_closed = true;
        if let Some(output) = response.output.filter(|output| !output.is_empty()) {
            self.items = output;
        }

        let mut answer: Option<String> = None;
        for item in &self.items {
            let item: Item = parse(item.get().as_bytes())?;
            self.has_reasoning |= item.r#type == "reasoning" || item.phase.is_some();
            // Servers do not keep the status of other items, such as reasoning, up to date.
            let is_used = matches!(item.r#type, "message" | "function_call");
            if let Some(status) =
                item.status.filter(|status| *status == "incomplete" || (is_used && *status != "completed"))
            {
                draft.end(FinishReason::Unusable(format!("its `{}` item has the status `{status}`", item.r#type)));
            }
            if item.r#type == "function_call" {
                draft.call(item.call_id, item.name.unwrap_or_default(), item.arguments.unwrap_or_default());
            } else if item.r#type == "message" && item.phase != Some("commentary") {
                for content in item.content.into_iter().flatten() {
                    answer.get_or_insert_default().extend(content.text);
                    draft.stop = content.refusal.map(FinishReason::Refused).or(draft.stop.take());
                }
            }
        }
        draft.size = draft.size.max(answer.as_ref().map_or(0, String::len));
        if !self.items.is_empty() {
            draft.text = answer;
        }
        Ok(())
    }
}
