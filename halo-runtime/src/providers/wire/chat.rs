//! OpenAI's chat completions, which OpenRouter and most other servers speak too.

use std::collections::HashMap;

use halo_check::ir::Effort;
use halo_core::effect::Turn;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::caching::{Breakpoints, mark_message};
use super::parts::CHAT;
use super::{Call, Outgoing, Reader, arguments_text, chat_messages, function, parse, refuse_error, unreadable};
use crate::config::{Cloud, Tokens};
use crate::providers::body::{Json, object};
use crate::providers::dialect::Dialect;
use crate::providers::draft::Draft;
use crate::providers::exchange::TransportError;
use crate::providers::finish::FinishReason;
use crate::providers::quirks::Quirk;
use crate::providers::settings::is_among;
use crate::providers::structured::{Format, Kind};

pub(super) fn outgoing(call: &Call) -> Outgoing {
    let Call { request, settings, quirks, .. } = call;
    let user = |pictures, text| vec![object! { "role": "user", "content": CHAT.parts(pictures, text) }];
    let mut messages = chat_messages(call, user, assistant, |result, content| {
        object! { "role": "tool", "tool_call_id": &result.id, "content": content }
    });
    // OpenRouter passes these marks on to Anthropic. The other vendors cache without being asked.
    if call.endpoint.provider == "openrouter" && is_among(&request.model, &["claude"]) {
        let (plan, first) = (Breakpoints::of(call), usize::from(request.system.is_some()));
        let last = messages.len() - 1;
        let places = plan.earlier.iter().map(|index| first + index).chain(plan.last.then_some(last));
        for place in places.chain((plan.preamble && first == 1).then_some(0)) {
            messages.get_mut(place).into_iter().for_each(mark_message);
        }
    }
    messages.extend(call.json_reminder());

    // OpenAI's newer models reject `max_tokens`, while many other servers ignore `max_completion_tokens`.
    let takes_new_name = (call.endpoint.provider == "openai" || call.endpoint.cloud == Some(Cloud::Azure))
        != quirks.has(&Quirk::OtherTokenLimit);
    let asks_for_usage = call.streams() && !quirks.has(&Quirk::NoStreamOptions);
    // Unless it is told otherwise, OpenRouter drops a parameter that the model lacks.
    let needs_reasoning =
        call.endpoint.provider == "openrouter" && settings.effort.is_some_and(|it| it != Effort::None);
    let body = object! {
        "model": &request.model.name,
        "messages": messages,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "seed": settings.seed,
        "stop": call.stop(),
        "reasoning_effort": call.effort(),
        "provider": needs_reasoning.then(|| object! { "require_parameters": true }),
        "max_completion_tokens": settings.max_tokens.filter(|_| takes_new_name),
        "max_tokens": settings.max_tokens.filter(|_| !takes_new_name),
        "tools": Json::some(request.tools.iter().map(|tool| function(call, tool))),
        "response_format": call.format.map(response_format),
        "stream": call.streams().then_some(true),
        "stream_options": asks_for_usage.then(|| object! { "include_usage": true }),
    };
    Outgoing::new(call.url(&["chat", "completions"]), &body)
}

/// The reasoning fields that DeepSeek, OpenRouter and Google require to be sent back with a turn that called tools.
#[derive(Default, Deserialize)]
struct Echo<'a> {
    #[serde(borrow)]
    reasoning_content: Option<&'a RawValue>,
    reasoning_details: Option<&'a RawValue>,
    /// The `extra_content` of each tool call, where Google puts its signature.
    #[serde(default)]
    call_extras: Vec<Option<&'a RawValue>>,
}

fn assistant(turn: &Turn) -> Json<'_> {
    let echo: Echo = turn.echo.as_deref().and_then(|echo| serde_json::from_str(echo).ok()).unwrap_or_default();
    let calls = turn.calls.iter().enumerate().map(|(place, call)| {
        let function = object! { "name": &call.name, "arguments": &call.arguments };
        let extra = echo.call_extras.get(place).copied().flatten();
        object! { "id": &call.id, "type": "function", "function": function, "extra_content": extra }
    });
    object! {
        "role": "assistant",
        "content": (!turn.text.is_empty() || turn.calls.is_empty()).then_some(&turn.text),
        "tool_calls": Json::some(calls),
        "reasoning_content": echo.reasoning_content,
        "reasoning_details": echo.reasoning_details,
    }
}

fn response_format(format: &Format) -> Json<'_> {
    let Kind::Schema(dialect) = format.kind else { return object! { "type": "json_object" } };
    let schema = object! { "name": &format.name, "schema": &format.schema, "strict": dialect != Dialect::Loose };
    object! { "type": "json_schema", "json_schema": schema }
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Usage>,
    error: Option<&'a RawValue>,
    object: Option<&'a str>,
    /// Set on a gateway's own events, such as pings.
    r#type: Option<&'a str>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    message: Option<Delta<'a>>,
    finish_reason: Option<String>,
    native_finish_reason: Option<String>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    content: Option<Content>,
    refusal: Option<String>,
    reasoning: Option<&'a RawValue>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<ToolCall<'a>>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`content` is neither a string nor a list of parts")]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
struct Part {
    r#type: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    index: Option<u64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<Function<'a>>,
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct Function<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

/// The Responses API reports the same counts under other names.
#[derive(Deserialize)]
pub(super) struct Usage {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheUsage>,
    input_tokens_details: Option<CacheUsage>,
    /// The cost in US dollars, which OpenRouter reports.
    cost: Option<Value>,
    /// The call used the customer's own key with the vendor, so `cost` is only OpenRouter's fee.
    is_byok: Option<bool>,
    cost_details: Option<Value>,
}

#[derive(Default, Deserialize)]
struct CacheUsage {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl Usage {
    pub fn record(self, draft: &mut Draft) {
        let cache = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        draft.tokens = Some(Tokens {
            input: self.prompt_tokens.or(self.input_tokens).unwrap_or_default(),
            cached: cache.cached_tokens.unwrap_or_default(),
            cache_written: cache.cache_write_tokens.unwrap_or_default(),
            output: self.completion_tokens.or(self.output_tokens).unwrap_or_default(),
        });
        let dollars = |figure: Option<&Value>| figure?.as_f64().filter(|cost| *cost >= 0.0);
        let charged = dollars(self.cost.as_ref());
        let upstream = dollars(self.cost_details.as_ref().and_then(|details| details.get("upstream_inference_cost")));
        // Without BYOK the upstream cost is reported too, but `cost` already includes it.
        draft.cost = match self.is_byok {
            Some(true) => upstream.map(|upstream| upstream + charged.unwrap_or_default()),
            _ => charged,
        };
    }
}

#[derive(Default)]
pub(super) struct Chunks {
    has_begun: bool,
    refusal: String,
    reasoning: String,
    reasoning_details: Vec<Value>,
    /// Keyed by position in `draft.calls`.
    call_extras: HashMap<usize, Value>,
    /// Maps the `index` of a streamed tool call fragment to its position in `draft.calls`.
    places: HashMap<Option<u64>, usize>,
}

impl Reader for Chunks {
    fn read(&mut self, document: &[u8], draft: &mut Draft) -> Result<(), TransportError> {
        let chunk: Chunk = parse(document)?;
        let is_known = self.has_begun || chunk.choices.is_some() || chunk.object.or(chunk.r#type).is_some();
        if let Some(usage) = chunk.usage {
            usage.record(draft);
        }
        refuse_error(chunk.error)?;
        if chunk.object == Some("error") {
            return Err(TransportError::reported(&String::from_utf8_lossy(document)));
        }
        if !is_known {
            return Err(unreadable("it has no `choices`", document));
        }
        self.has_begun = true;
        draft.is_closed = chunk.object == Some("chat.completion") && chunk.choices.as_ref().is_none_or(Vec::is_empty);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        refuse_error(choice.error)?;

        if let Some(delta) = choice.delta {
            self.add(delta, false, draft)?;
        } else if let Some(message) = choice.message {
            draft.text = message.content.as_ref().map(|_| String::new());
            self.add(message, true, draft)?;
            draft.is_closed = true;
        }
        if draft.text.is_some() || !draft.calls.is_empty() {
            draft.set_thinking(false);
        }
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            draft.end(FinishReason::new(&reason, None));
            // OpenRouter reports some failures as `stop`, so check the vendor's own reason too. An
            // unknown one is ignored, because vendors have many words for success.
            if let Some(native) = choice.native_finish_reason.and_then(|reason| FinishReason::known(&reason, None)) {
                draft.end(native);
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) {
        if !self.refusal.is_empty() {
            draft.stop = Some(FinishReason::Refused(self.refusal));
        }
        if !self.reasoning.is_empty() || !self.reasoning_details.is_empty() || !self.call_extras.is_empty() {
            let extras = (0..draft.calls.len()).map(|place| Json::from(self.call_extras.get(&place)));
            let echo = object! {
                "reasoning_content": Some(&self.reasoning).filter(|reasoning| !reasoning.is_empty()),
                "reasoning_details": Json::some(self.reasoning_details.iter().map(Json::from)),
                "call_extras": (!self.call_extras.is_empty()).then(|| Json::some(extras)),
            };
            draft.echo = Some(echo.to_text());
        }
    }
}

impl Chunks {
    fn add(&mut self, delta: Delta, is_whole: bool, draft: &mut Draft) -> Result<(), TransportError> {
        match delta.content {
            Some(Content::Text(text)) => draft.push_text(&text),
            Some(Content::Parts(parts)) => {
                let answer = parts.into_iter().filter(|part| part.r#type.as_deref().is_none_or(|kind| kind == "text"));
                answer.filter_map(|part| part.text).for_each(|text| draft.push_text(&text));
            }
            None => {}
        }
        draft.gather(&mut self.refusal, delta.refusal.as_deref());
        draft.gather(&mut self.reasoning, delta.reasoning_content.as_deref());
        draft.count_output(delta.reasoning.map_or("", |reasoning| reasoning.get().trim_matches('"')));
        for detail in delta.reasoning_details.into_iter().flatten() {
            draft.count_output(&detail.to_string());
            if is_whole || !self.reasoning_details.last_mut().is_some_and(|last| join_reasoning(last, &detail)) {
                self.reasoning_details.push(detail);
            }
        }
        delta.tool_calls.into_iter().flatten().try_for_each(|fragment| self.add_call(fragment, is_whole, draft))
    }

    fn add_call(&mut self, fragment: ToolCall, is_whole: bool, draft: &mut Draft) -> Result<(), TransportError> {
        let (name, arguments) = fragment.function.map_or((None, None), |function| (function.name, function.arguments));
        let (name, arguments) = (name.unwrap_or_default(), arguments_text(arguments)?);
        let id = fragment.id.filter(|id| !id.is_empty());
        draft.count_output(&arguments);
        // Some servers give every call the same index, or none; a new id then tells them apart.
        let open = self.places.get(&fragment.index).and_then(|place| draft.calls.get_mut(*place));
        match open.filter(|call| !is_whole && id.as_ref().is_none_or(|id| *id == call.id || name.is_empty())) {
            Some(call) => {
                call.arguments.push_str(&arguments);
                if call.name.is_empty() {
                    call.name = name;
                }
            }
            None => {
                draft.count_output(&name);
                self.places.insert(fragment.index, draft.calls.len());
                draft.call(id, name, arguments);
            }
        }
        if let Some((place, extra)) = self.places.get(&fragment.index).zip(fragment.extra_content) {
            self.call_extras.insert(*place, extra);
        }
        Ok(())
    }
}

/// Adds a fragment of OpenRouter's reasoning to `block`, if it belongs there. Claude signs a block's whole text, so it
/// refuses the fragments if they come back apart.
fn join_reasoning(block: &mut Value, fragment: &Value) -> bool {
    let field = match fragment["type"].as_str() {
        Some("reasoning.text") => "text",
        Some("reasoning.summary") => "summary",
        _ => return false,
    };
    // A signature ends its block, even where the next one has the same index.
    let is_signed = block["signature"].as_str().is_some_and(|signature| !signature.is_empty());
    if is_signed || block["type"] != fragment["type"] || block["index"] != fragment["index"] {
        return false;
    }
    for (name, value) in fragment.as_object().into_iter().flatten() {
        match (&mut block[name], value) {
            (Value::String(text), Value::String(more)) if name == field => text.push_str(more),
            (_, Value::Null) => {}
            (old, new) => old.clone_from(new),
        }
    }
    true
}
