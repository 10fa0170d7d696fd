//! One model call as a span in the GenAI semantic conventions.

use std::mem::take;
use std::time::SystemTime;

use halo_core::effect::{self, EffectError, ModelReply, ModelRequest, Turn};
use serde_json::{Value, json};

use super::Exporter;
use super::otlp::{Any, Field, Message, attribute};
use crate::config::{Api, Endpoint};

const KIND_INTERNAL: u8 = 1;
const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

/// It is exported when it is dropped, so a cancelled call has its span too.
pub(crate) struct Span<'a> {
    exporter: &'a Exporter,
    trace: u128,
    name: String,
    kind: u8,
    started: u64,
    attributes: Vec<Message>,
    captures_content: bool,
    /// The error's type.
    error: Option<String>,
    message: String,
}

impl<'a> Span<'a> {
    pub(super) fn start(
        exporter: &'a Exporter,
        request: &ModelRequest,
        endpoint: Option<&Endpoint>,
        run: &str,
    ) -> Option<Self> {
        // The run's id is used as the trace id, so a resumed run continues the same trace.
        let trace = uuid::Uuid::try_parse(run).map_or_else(|_| fastrand::u128(1..), |run| run.as_u128());
        if f64::from(trace as u32) >= exporter.settings.sampled * 2_f64.powi(32) {
            return None;
        }
        let is_gemini = endpoint.is_some_and(|endpoint| endpoint.api == Api::Gemini);
        let operation = if is_gemini { "generate_content" } else { "chat" };
        let ModelRequest { model, settings, .. } = request;
        let mut span = Self {
            exporter,
            trace,
            name: format!("{operation} {}", model.name),
            kind: if endpoint.is_some() { KIND_CLIENT } else { KIND_INTERNAL },
            started: now(),
            attributes: Vec::new(),
            // Never capture content under `Block` or `Redact`, because a span ends before its reply is screened.
            captures_content: exporter.settings.captures_content && request.screen.is_empty(),
            error: Some("cancelled".into()),
            message: String::new(),
        };
        let provider = if model.provider == "google" { "gcp.gemini" } else { &model.provider };
        span.set("gen_ai.operation.name", Some(operation));
        span.set("gen_ai.provider.name", Some(provider));
        span.set("gen_ai.request.model", Some(model.name.as_str()));
        span.set("gen_ai.request.temperature", settings.temperature);
        span.set("gen_ai.request.top_p", settings.top_p);
        span.set("gen_ai.request.max_tokens", settings.max_tokens.map(u64::from));
        span.set("gen_ai.request.seed", settings.seed);
        span.set("gen_ai.output.type", request.output.as_ref().map(|_| "json"));
        span.set("server.address", endpoint.and_then(|endpoint| endpoint.url.host_str()));
        span.set("server.port", endpoint.and_then(|endpoint| endpoint.url.port_or_known_default()).map(u64::from));
        span.set("halo.run.id", Some(run));
        span.set("halo.step", Some(request.step.as_str()));
        span.capture("gen_ai.system_instructions", || Some(json!([text_part(request.system.as_ref()?)])));
        span.capture("gen_ai.input.messages", || Some(request.messages.iter().map(message).collect()));
        Some(span)
    }

    pub fn end(mut self, result: &Result<ModelReply, EffectError>) {
        let usage = result.as_ref().map_or_else(|fault| fault.usage, |reply| reply.usage);
        self.set("gen_ai.usage.input_tokens", Some(usage.input_tokens).filter(|count| *count > 0));
        self.set("gen_ai.usage.output_tokens", Some(usage.output_tokens).filter(|count| *count > 0));
        self.set("halo.usage.cost", usage.cost);
        self.error = result.as_ref().err().map(|fault| fault.failure.kind.to_string());
        match result {
            Ok(ModelReply { turn, .. }) => {
                let reason = if turn.calls.is_empty() { "stop" } else { "tool_call" };
                self.set("gen_ai.response.finish_reasons", Some([reason]));
                let said = || Some(json!([{ "role": "assistant", "parts": parts(turn), "finish_reason": reason }]));
                self.capture("gen_ai.output.messages", said);
            }
            // A provider's message can quote the prompt or the reply.
            Err(fault) if self.captures_content => self.message = fault.failure.message.clone(),
            Err(_) => {}
        }
    }

    fn set(&mut self, key: &str, value: Option<impl Into<Any>>) {
        self.attributes.extend(value.map(|value| attribute(key, value)));
    }

    fn capture(&mut self, key: &str, content: impl FnOnce() -> Option<Value>) {
        let content = self.captures_content.then(content).flatten().map(|content| content.to_string());
        self.set(key, content.as_deref());
    }
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        let error = self.error.take();
        self.set("error.type", error.as_deref());
        let mut fields = vec![
            (1, "traceId", Field::Id(self.trace.to_be_bytes().into())),
            (2, "spanId", Field::Id(fastrand::u64(1..).to_be_bytes().into())),
            (5, "name", Field::Text(take(&mut self.name))),
            (6, "kind", Field::Enum(self.kind)),
            (7, "startTimeUnixNano", Field::Nanoseconds(self.started)),
            (8, "endTimeUnixNano", Field::Nanoseconds(now())),
            (9, "attributes", Field::Many(take(&mut self.attributes))),
        ];
        if error.is_some() {
            let message = Field::Text(take(&mut self.message));
            let status = Message(vec![(2, "message", message), (3, "code", Field::Enum(STATUS_ERROR))]);
            fields.push((15, "status", Field::One(status)));
        }
        self.exporter.push(Message(fields));
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
}

fn message(message: &effect::Message) -> Value {
    match message {
        effect::Message::User(text) => json!({ "role": "user", "parts": [text_part(text)] }),
        effect::Message::Assistant(turn) => json!({ "role": "assistant", "parts": parts(turn) }),
        effect::Message::ToolResults(results) => {
            let part = |result: &effect::ToolResult| json!({ "type": "tool_call_response", "id": result.id, "response": result.content });
            json!({ "role": "tool", "parts": results.iter().map(part).collect::<Value>() })
        }
    }
}

fn parts(turn: &Turn) -> Value {
    let calls = turn.calls.iter();
    let calls =
        calls.map(|call| json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments }));
    (!turn.text.is_empty()).then(|| text_part(&turn.text)).into_iter().chain(calls).collect()
}

fn text_part(text: &str) -> Value {
    json!({ "type": "text", "content": text })
}
