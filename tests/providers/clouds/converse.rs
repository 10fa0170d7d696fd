//! Scripted replies of Bedrock. `peers` has botocore read them.

use serde_json::{Value, json};

use crate::providers::script::DIGITS;
use crate::support::{Reply, Sandbox, Server};

pub const CLAUDE: &str = "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0";
pub const KEY_ID: &str = "AKIDHALOTEST";
pub const SECRET_KEY: &str = "halo/test+secret/0123456789";

pub type Event = (&'static str, Value);

/// With no credentials.
pub fn in_region(source: &str, server: &Server) -> Sandbox {
    let sandbox = Sandbox::with(&source.replace("openai/m", CLAUDE));
    sandbox.env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", server.url()).env("AWS_REGION", "eu-west-1")
}

pub fn on_bedrock(source: &str, server: &Server) -> Sandbox {
    in_region(source, server).env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
}

fn delta(index: usize, delta: Value) -> Event {
    ("contentBlockDelta", json!({ "contentBlockIndex": index, "delta": delta }))
}

fn reply(blocks: impl IntoIterator<Item = Event>, stop_reason: &str) -> Vec<Event> {
    let usage = json!({
        "inputTokens": 1000, "outputTokens": 100, "totalTokens": 15_100, "cacheReadInputTokens": 10_000,
        "cacheWriteInputTokens": 4000,
    });
    let end = [
        ("contentBlockStop", json!({ "contentBlockIndex": 0 })),
        ("messageStop", json!({ "stopReason": stop_reason })),
        ("metadata", json!({ "usage": usage, "metrics": { "latencyMs": 5 } })),
    ];
    [("messageStart", json!({ "role": "assistant" }))].into_iter().chain(blocks).chain(end).collect()
}

pub fn text(text: &str, stop_reason: &str) -> Vec<Event> {
    reply(text.split_inclusive(' ').map(|piece| delta(0, json!({ "text": piece }))), stop_reason)
}

/// Reasons under the signature `SIGNED`, and calls `Note`.
pub fn tool_call() -> Vec<Event> {
    let start = json!({ "contentBlockIndex": 2, "start": { "toolUse": { "toolUseId": "tooluse_1", "name": "Note" } } });
    let blocks = [
        delta(0, json!({ "reasoningContent": { "text": "Let me see." } })),
        delta(0, json!({ "reasoningContent": { "signature": "SIGNED" } })),
        delta(1, json!({ "reasoningContent": { "redactedContent": "YQ==" } })),
        delta(1, json!({ "reasoningContent": { "redactedContent": "Yg==" } })),
        ("contentBlockStart", start),
        delta(2, json!({ "toolUse": { "input": "{\"amo" } })),
        delta(2, json!({ "toolUse": { "input": format!("unt\":{DIGITS}}}") } })),
    ];
    reply(blocks, "tool_use")
}

pub fn whole() -> Value {
    json!({
        "output": { "message": { "role": "assistant", "content": [{ "text": "Hi there" }] } }, "stopReason": "end_turn",
        "usage": { "inputTokens": 3, "outputTokens": 2, "totalTokens": 5 }, "metrics": { "latencyMs": 5 },
    })
}

pub fn encode(events: &[Event]) -> Vec<u8> {
    let with_checksum = |mut bytes: Vec<u8>| {
        let mut crc = flate2::Crc::new();
        crc.update(&bytes);
        bytes.extend(crc.sum().to_be_bytes());
        bytes
    };
    let frame = |(name, payload): &Event| {
        let kind = if name.ends_with("Exception") { "exception" } else { "event" };
        let fields = [(":message-type", kind), (&format!(":{kind}-type"), name), (":content-type", "application/json")];
        let field = |(name, value): (&str, &str)| {
            [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat()
        };
        let (headers, payload) = (fields.map(field).concat(), payload.to_string().into_bytes());
        let lengths = [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes());
        with_checksum([with_checksum(lengths.concat()), headers, payload].concat())
    };
    events.iter().flat_map(frame).collect()
}

pub fn bytes(bytes: impl Into<Vec<u8>>) -> Reply {
    Reply::new(200, "application/vnd.amazon.eventstream", bytes)
}

pub fn stream(events: &[Event]) -> Reply {
    bytes(encode(events))
}

pub fn says(words: &str) -> Reply {
    stream(&text(words, "end_turn"))
}
