//! Anthropic's Messages API.

use std::collections::BTreeMap;

use halo_check::ir::Effort;
use halo_core::effect::{Message, Turn};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::caching::{Breakpoints, mark, mark_message};
use super::parts::ANTHROPIC;
use super::{Call, Outgoing, Reader, parse, refuse_error, unreadable};
use crate::config::{Cloud, Tokens};
use crate::providers::body::{Json, object};
use crate::providers::draft::Draft;
use crate::providers::exchange::TransportError;
use crate::providers::finish::FinishReason;
use crate::providers::settings::is_among;

pub(in crate::providers) const VERSION: &str = "2026-10-21";
/// The last version that takes `temperature` and `top_p`.
const SAMPLING_VERSION: &str = "2023-06-01";
const VERTEX_SAMPLING_VERSION: &str = "vertex-2023-10-16";
/// The default for `max_tokens`, which this API requires. It is generous because thinking counts against it.
const MAX_TOKENS: u32 = 32_000;

pub(super) fn outgoing(call: &Call) -> Outgoing {
    let Call { request, pictures, settings, .. } = call;
    let messages = request.messages.iter().enumerate().map(|(index, message)| match message {
        Message::User(text) => {
            Some(object! { "role": "user", "content": ANTHROPIC.content(pictures.in_message(index), text) })
        }
        Message::Assistant(turn) => {
            let blocks = Json::echoed(turn.echo.as_deref()).unwrap_or_else(|| blocks(turn));
            // Skip an empty assistant turn. The API rejects those, but accepts two user turns in a row.
            (!blocks.is_empty()).then(|| object! { "role": "assistant", "content": blocks })
        }
        Message::ToolResults(results) => {
            let results = results.iter().enumerate().map(|(number, result)| {
                object! {
                    "type": "tool_result",
                    "tool_use_id": &result.id,
                    "content": ANTHROPIC.content(pictures.in_result(index, number), &result.content),
                    "is_error": result.is_error,
                }
            });
            Some(object! { "role": "user", "content": Json::some(results) })
        }
    });
    let mut messages: Vec<_> = messages.collect();
    let mut tools = Json::some(request.tools.iter().map(|tool| {
        object! { "name": &tool.name, "description": &tool.description, "input_schema": call.parameters(tool) }
    }));
    let mut system = Json::from(request.system.as_ref());
    let plan = Breakpoints::of(call);
    if plan.preamble {
        mark(if request.system.is_some() { &mut system } else { &mut tools });
    }
    for index in plan.earlier.into_iter().chain(plan.last.then(|| request.messages.len() - 1)) {
        messages.get_mut(index).into_iter().flatten().for_each(mark_message);
    }
    let format = call.format.map(|format| object! { "type": "json_schema", "schema": &format.schema });
    let effort = call.effort().filter(|_| settings.effort != Some(Effort::None));
    let samples = settings.temperature.or(settings.top_p).is_some();
    // Vertex takes the model in the URL, and the version in the body.
    let is_vertex = call.endpoint.cloud == Some(Cloud::Vertex);
    let body = object! {
        "model": (!is_vertex).then_some(&request.model.name),
        "anthropic_version": is_vertex.then_some(if samples { VERTEX_SAMPLING_VERSION } else { VERSION }),
        "max_tokens": settings.max_tokens.unwrap_or(MAX_TOKENS),
        "system": system,
        "messages": Json::some(messages.into_iter().flatten()),
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "stop_sequences": call.stop(),
        "thinking": thinking(call),
        "tools": tools,
        "output_config": (format.is_some() || effort.is_some()).then(|| object! { "format": format, "effort": effort }),
        "stream": call.streams().then_some(true),
    };
    if is_vertex {
        let action =
            format!("{}:{}", request.model.name, if call.streams() { "streamRawPredict" } else { "rawPredict" });
        return Outgoing::new(call.url(&["publishers", "anthropic", "models", &action]), &body);
    }
    Outgoing {
        version: Some(("anthropic-version", if samples { SAMPLING_VERSION } else { VERSION })),
        ..Outgoing::new(call.url(&["v1", "messages"]), &body)
    }
}

/// How Claude is told whether to think, which goes with `effort`.
pub(super) fn thinking<'a>(call: &Call) -> Option<Json<'a>> {
    let kind = match call.settings.effort? {
        // This model refuses `disabled`. With `between_tools` it does not think before it answers.
        Effort::None if is_among(&call.request.model, &["claude-sonnet-5-5"]) => "between_tools",
        Effort::None => "disabled",
        _ => "adaptive",
    };
    Some(object! { "type": kind })
}

fn blocks(turn: &Turn) -> Vec<Json<'_>> {
    let calls = turn.calls.iter().map(|call| tool_use(&call.id, &call.name, &call.arguments));
    text_block(&turn.text).into_iter().chain(calls).collect()
}

/// Returns `None` for blank text, because the API rejects a blank text block.
fn text_block(text: &str) -> Option<Json<'_>> {
    (!text.trim().is_empty()).then(|| object! { "type": "text", "text": text })
}

fn tool_use<'a>(id: &'a str, name: &'a str, input: &'a str) -> Json<'a> {
    object! { "type": "tool_use", "id": id, "name": name, "input": Json::arguments(input) }
}

/// An event, or a whole message.
#[derive(Deserialize)]
struct Event<'a> {
    r#type: Option<&'a str>,
    #[serde(default)]
    index: u64,
    #[serde(borrow)]
    message: Option<Box<Event<'a>>>,
    content: Option<Vec<&'a RawValue>>,
    content_block: Option<&'a RawValue>,
    delta: Option<Piece<'a>>,
    stop_reason: Option<String>,
    stop_details: Option<StopDetails>,
    usage: Option<Usage>,
    error: Option<&'a RawValue>,
}

/// A block, or a delta to a block or to the message.
#[derive(Deserialize)]
struct Piece<'a> {
    r#type: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
    stop_details: Option<StopDetails>,
}

#[derive(Deserialize)]
struct StopDetails {
    explanation: Option<String>,
    category: Option<String>,
}

#[derive(Default, Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Default)]
struct Block {
    kind: String,
    /// The block's JSON when it started. For a kind of block that has no deltas, this is the whole block.
    opening: Option<Box<RawValue>>,
    id: String,
    name: String,
    /// A tool's input in a non-streamed message. When streaming, the input accumulates in `content` instead.
    input: String,
    /// Text, thinking or a tool's input.
    content: String,
    signature: String,
}

impl Block {
    fn add(&mut self, piece: &Piece, draft: &mut Draft) {
        let text = piece.text.as_deref().unwrap_or_default();
        draft.push_text(text);
        self.content.push_str(text);
        draft.gather(&mut self.content, piece.thinking.as_deref().or(piece.partial_json.as_deref()));
        draft.gather(&mut self.signature, piece.signature.as_deref());
    }

    fn arguments(&self) -> &str {
        if self.content.is_empty() { &self.input } else { &self.content }
    }

    fn echo(&self) -> Option<Json<'_>> {
        match self.kind.as_str() {
            "text" => text_block(&self.content),
            "tool_use" => Some(tool_use(&self.id, &self.name, self.arguments())),
            "thinking" => Some(object! { "type": "thinking", "thinking": &self.content, "signature": &self.signature }),
            _ => self.opening.as_deref().map(Json::Raw),
        }
    }
}

#[derive(Default)]
pub(super) struct Blocks {
    blocks: BTreeMap<u64, Block>,
    usage: Usage,
}

impl Reader for Blocks {
    fn read(&mut self, document: &[u8], draft: &mut Draft) -> Result<(), TransportError> {
        let event: Event = parse(document)?;
        refuse_error(event.error)?;
        self.count(event.usage.or(event.message.and_then(|message| message.usage)), draft);
        if let Some(content) = event.content {
            (0..).zip(content).try_for_each(|(index, block)| self.open(index, block, draft))?;
            draft.end(event.stop_reason.map_or(FinishReason::Done, |reason| stop(&reason, event.stop_details)));
            draft.is_closed = true;
            return Ok(());
        }
        match (event.r#type, event.content_block, event.delta) {
            (Some("content_block_start"), Some(block), _) => self.open(event.index, block, draft)?,
            (Some("content_block_delta"), _, Some(delta)) => {
                self.blocks.entry(event.index).or_default().add(&delta, draft)
            }
            (Some("message_delta"), _, Some(Piece { stop_reason: Some(reason), stop_details, .. })) => {
                draft.end(stop(&reason, stop_details));
            }
            (Some("content_block_stop"), ..) => draft.set_thinking(false),
            (Some("message_stop"), ..) => draft.is_closed = true,
            (Some(_), ..) => {}
            (None, ..) => return Err(unreadable("it has no `type`", document)),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) {
        for block in self.blocks.values().filter(|block| block.kind == "tool_use") {
            draft.call(Some(block.id.clone()), block.name.clone(), block.arguments().into());
        }
        if self.blocks.values().any(|block| block.kind.ends_with("thinking")) {
            draft.echo = Some(Json::some(self.blocks.values().filter_map(Block::echo)).to_text());
        }
    }
}

impl Blocks {
    fn open(&mut self, index: u64, opening: &RawValue, draft: &mut Draft) -> Result<(), TransportError> {
        let piece: Piece = parse(opening.get().as_bytes())?;
        let mut block = Block { opening: Some(opening.to_owned()), ..Block::default() };
        block.add(&piece, draft);
        draft.gather(&mut block.input, piece.input.map(RawValue::get));
        block.kind = piece.r#type.unwrap_or_default();
        draft.set_thinking(block.kind == "thinking");
        block.id = piece.id.unwrap_or_default();
        block.name = piece.name.unwrap_or_default();
        self.blocks.insert(index, block);
        Ok(())
    }

    /// Counts are running totals, and a later event gives only those that have changed.
    fn count(&mut self, usage: Option<Usage>, draft: &mut Draft) {
        let (Some(new), old) = (usage, &self.usage) else { return };
        self.usage = Usage {
            input_tokens: new.input_tokens.or(old.input_tokens),
            cache_creation_input_tokens: new.cache_creation_input_tokens.or(old.cache_creation_input_tokens),
            cache_read_input_tokens: new.cache_read_input_tokens.or(old.cache_read_input_tokens),
            output_tokens: new.output_tokens.or(old.output_tokens),
        };
        let cached = self.usage.cache_read_input_tokens.unwrap_or_default();
        let cache_written = self.usage.cache_creation_input_tokens.unwrap_or_default();
        let input = self.usage.input_tokens.unwrap_or_default().saturating_add(cached).saturating_add(cache_written);
        draft.tokens =
            Some(Tokens { input, cached, cache_written, output: self.usage.output_tokens.unwrap_or_default() });
    }
}

fn stop(reason: &str, details: Option<StopDetails>) -> FinishReason {
    FinishReason::new(reason, details.and_then(|details| details.explanation.or(details.category)).as_deref())
}
