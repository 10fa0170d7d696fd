//! The same replies as each API words them. `peers` checks them against the vendors' own types.

use std::io::Write;

use serde_json::{Value, json};

use super::KEY;
use crate::support::{Outcome, Reply, Sandbox, Server};

/// More digits than a float holds.
pub const DIGITS: &str = "0.1234567890123456789012345";
/// Stands for [`DIGITS`] inside a `serde_json::Value`, which would round them.
const STAND_IN: u64 = 424_242;
const ARGUMENTS: [&str; 2] = ["{\"amo", "unt\":424242}"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

pub const APIS: [Api; 5] = [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini, Api::Ollama];

#[derive(Clone, Copy, PartialEq)]
pub enum Says<'a> {
    Text(&'a str),
    CutOff(&'a str),
    Refusal,
    /// Reasons under the signature `SIGNED`, and calls `Note`.
    ToolCall,
}

impl Says<'_> {
    fn text(&self) -> &str {
        if let Self::Text(text) | Self::CutOff(text) = self { text } else { "" }
    }

    fn pieces(&self) -> Vec<&str> {
        self.text().split_inclusive(' ').collect()
    }

    /// For text, a cut-off, a refusal and a tool call.
    fn pick<T>(self, [text, cut_off, refusal, tool_call]: [T; 4]) -> T {
        match self {
            Self::Text(_) => text,
            Self::CutOff(_) => cut_off,
            Self::Refusal => refusal,
            Self::ToolCall => tool_call,
        }
    }
}

impl Api {
    pub fn model(self) -> &'static str {
        ["openai/m", "responses/m", "anthropic/m", "gemini/m", "ollama/m"][self as usize]
    }

    /// Every provider is pointed at the server. A million tokens cost $2 in, $1 cached and $10 out.
    pub fn sandbox(self, source: &str, server: &Server) -> Sandbox {
        let url = server.url();
        let settings = format!(
            "[providers.responses]\napi = 'responses'\nbase_url = '{url}/v1'\napi_key_env = 'OPENAI_API_KEY'\n\
             [prices.'{}']\ninput = 2\ncached_input = 1\noutput = 10",
            self.model()
        );
        let sandbox = Sandbox::with(&source.replace("openai/m", self.model())).file("halo.toml", settings);
        let sandbox = sandbox.openai(server).env("ANTHROPIC_BASE_URL", &url).env("GOOGLE_GEMINI_BASE_URL", &url);
        let sandbox = sandbox.env("OLLAMA_HOST", url.trim_start_matches("http://"));
        sandbox.env("ANTHROPIC_API_KEY", KEY).env("GEMINI_API_KEY", KEY).env("OLLAMA_API_KEY", KEY)
    }

    pub fn run(self, source: &str, replies: impl IntoIterator<Item = Reply>) -> (Outcome, Server, Sandbox) {
        let server = Server::script(replies);
        let sandbox = self.sandbox(source, &server);
        (sandbox.run(&[]), server, sandbox)
    }

    pub fn streams(self, says: Says) -> Reply {
        let kind = if self == Self::Ollama { "application/x-ndjson" } else { "text/event-stream" };
        Reply::new(200, kind, self.stream_text(says))
    }

    pub fn answers(self, says: Says) -> Reply {
        Reply::new(200, "application/json", with_digits(format!("{:#}", self.whole(says))))
    }

    pub fn stream_text(self, says: Says) -> String {
        self.frame(&self.events(says)) + if self == Self::Chat { "data: [DONE]\n\n" } else { "" }
    }

    pub fn frame(self, events: &[Value]) -> String {
        let frame = |event: &Value| match self {
            Self::Chat => format!("data: {event}\n\n"),
            Self::Gemini => format!("data: {event}\r\n\r\n"),
            Self::Responses | Self::Anthropic => {
                format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
            }
            Self::Ollama => format!("{event}\n"),
        };
        with_digits(events.iter().map(frame).collect())
    }

    /// The events up to the first piece of text.
    pub fn opening(self) -> String {
        let events = self.events(Says::Text("Hello there friend"));
        let first = events.iter().position(|event| event.to_string().contains("Hello ")).unwrap();
        self.frame(&events[..=first])
    }

    /// 100 tokens in, 40 of them cached where the API has a cache, and 20 out.
    pub fn whole(self, says: Says) -> Value {
        match self {
            Self::Chat => {
                chat("chat.completion", json!([chat_choice("message", chat_message(says), Some(says))]), true)
            }
            Self::Responses => response(says),
            Self::Anthropic => anthropic(says),
            Self::Gemini => gemini(gemini_parts(says), Some(says)),
            Self::Ollama => ollama(ollama_message(says), Some(says)),
        }
    }

    pub fn events(self, says: Says) -> Vec<Value> {
        let pieces = says.pieces().into_iter();
        match self {
            Self::Chat => chat_events(says),
            Self::Responses => response_events(says),
            Self::Anthropic => anthropic_events(says),
            Self::Gemini => {
                let rest = if says.text().is_empty() { gemini_parts(says) } else { json!([{ "text": "" }]) };
                pieces.map(|text| gemini(json!([{ "text": text }]), None)).chain([gemini(rest, Some(says))]).collect()
            }
            Self::Ollama => {
                let calls = (says == Says::ToolCall).then(|| ollama_message(says));
                let messages = pieces.map(|text| ollama_message(Says::Text(text))).chain(calls);
                let last = ollama(ollama_message(Says::Text("")), Some(says));
                messages.map(|message| ollama(message, None)).chain([last]).collect()
            }
        }
    }
}

/// Writes the head of a stream, whose end is the end of the connection, and then calls `body`.
pub fn raw_stream(body: impl FnOnce(&mut std::net::TcpStream) -> std::io::Result<()> + Send + 'static) -> Reply {
    Reply::Raw(Box::new(|stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
        body(stream)
    }))
}

pub fn sse(text: impl Into<Vec<u8>>) -> Reply {
    Reply::new(200, "text/event-stream", text)
}

fn with_digits(text: String) -> String {
    text.replace(&STAND_IN.to_string(), DIGITS)
}

fn chat(object: &str, choices: Value, has_usage: bool) -> Value {
    let usage = json!({
        "prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120, "prompt_tokens_details": { "cached_tokens": 40 }
    });
    json!({ "id": "c", "object": object, "created": 0, "model": "m", "choices": choices, "usage": has_usage.then_some(usage) })
}

fn chat_choice(field: &str, content: Value, ending: Option<Says>) -> Value {
    let reason = ending.map(|says| says.pick(["stop", "length", "stop", "tool_calls"]));
    json!({ "index": 0, field: content, "finish_reason": reason })
}

fn chat_message(says: Says) -> Value {
    let call =
        json!({ "id": "id_1", "type": "function", "function": { "name": "Note", "arguments": ARGUMENTS.concat() } });
    match says {
        Says::Refusal => json!({ "role": "assistant", "content": null, "refusal": "Not that." }),
        Says::ToolCall => {
            json!({ "role": "assistant", "content": null, "reasoning_content": "SIGNED", "tool_calls": [call] })
        }
        _ => json!({ "role": "assistant", "content": says.text() }),
    }
}

fn chat_events(says: Says) -> Vec<Value> {
    let opening =
        json!({ "index": 0, "id": "id_1", "type": "function", "function": { "name": "Note", "arguments": "" } });
    let fragments =
        ARGUMENTS.map(|piece| json!({ "tool_calls": [{ "index": 0, "function": { "arguments": piece } }] }));
    let deltas = match says {
        Says::Refusal => vec![json!({ "refusal": "Not " }), json!({ "refusal": "that." })],
        Says::ToolCall => {
            [[json!({ "reasoning_content": "SIGNED" }), json!({ "tool_calls": [opening] })], fragments].concat()
        }
        _ => says.pieces().iter().map(|piece| json!({ "content": piece })).collect(),
    };
    let deltas = [json!({ "role": "assistant", "content": "" })].into_iter().chain(deltas);
    let choices =
        deltas.map(|delta| chat_choice("delta", delta, None)).chain([chat_choice("delta", json!({}), Some(says))]);
    let chunks = choices.map(|choice| chat("chat.completion.chunk", json!([choice]), false));
    chunks.chain([chat("chat.completion.chunk", json!([]), true)]).collect()
}

fn response(says: Says) -> Value {
    let message =
        |part| json!([{ "type": "message", "id": "i", "role": "assistant", "status": "completed", "content": [part] }]);
    let output = match says {
        Says::Refusal => message(json!({ "type": "refusal", "refusal": "Not that." })),
        Says::ToolCall => json!([
            { "type": "reasoning", "id": "r", "summary": [], "encrypted_content": "SIGNED" },
            { "type": "function_call", "id": "f", "call_id": "id_1", "name": "Note", "arguments": ARGUMENTS.concat() },
        ]),
        _ => message(json!({ "type": "output_text", "text": says.text(), "annotations": [] })),
    };
    let is_cut_off = matches!(says, Says::CutOff(_));
    json!({
        "id": "r", "object": "response", "created_at": 0, "model": "m", "output": output, "error": null,
        "status": if is_cut_off { "incomplete" } else { "completed" },
        "incomplete_details": is_cut_off.then(|| json!({ "reason": "max_output_tokens" })),
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "usage": {
            "input_tokens": 100, "input_tokens_details": { "cached_tokens": 40, "cache_write_tokens": 0 },
            "output_tokens": 20, "output_tokens_details": { "reasoning_tokens": 5 }, "total_tokens": 120,
        },
    })
}

fn response_events(says: Says) -> Vec<Value> {
    let delta = |piece| {
        json!({
            "type": "response.output_text.delta", "delta": piece,
            "item_id": "i", "output_index": 0, "content_index": 0, "logprobs": [], "sequence_number": 0,
        })
    };
    let response = response(says);
    let kind = format!("response.{}", response["status"].as_str().unwrap());
    says.pieces()
        .into_iter()
        .map(delta)
        .chain([json!({ "type": kind, "response": response, "sequence_number": 1 })])
        .collect()
}

fn anthropic(says: Says) -> Value {
    let content = match says {
        Says::Refusal => json!([]),
        Says::ToolCall => json!([
            { "type": "thinking", "thinking": "Hm.", "signature": "SIGNED" },
            { "type": "redacted_thinking", "data": "HIDDEN" },
            { "type": "tool_use", "id": "id_1", "name": "Note", "input": { "amount": STAND_IN } },
        ]),
        _ => json!([{ "type": "text", "text": says.text() }]),
    };
    json!({
        "id": "m", "type": "message", "role": "assistant", "model": "m", "content": content,
        "stop_reason": says.pick(["end_turn", "max_tokens", "refusal", "tool_use"]),
        "stop_details": (says == Says::Refusal).then(|| json!({ "type": "refusal", "explanation": "Not that." })),
        "usage": { "input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20 },
    })
}

fn anthropic_events(says: Says) -> Vec<Value> {
    let blocks = match says {
        Says::Refusal => vec![],
        Says::ToolCall => vec![
            (
                json!({ "type": "thinking", "thinking": "", "signature": "" }),
                vec![
                    json!({ "type": "thinking_delta", "thinking": "Hm." }),
                    json!({ "type": "signature_delta", "signature": "SIGNED" }),
                ],
            ),
            (json!({ "type": "redacted_thinking", "data": "HIDDEN" }), vec![]),
            (
                json!({ "type": "tool_use", "id": "id_1", "name": "Note", "input": {} }),
                ARGUMENTS.map(|piece| json!({ "type": "input_json_delta", "partial_json": piece })).into(),
            ),
        ],
        _ => vec![(
            json!({ "type": "text", "text": "" }),
            says.pieces().iter().map(|piece| json!({ "type": "text_delta", "text": piece })).collect(),
        )],
    };
    let mut message = anthropic(says);
    let ending =
        json!({ "stop_reason": message["stop_reason"].take(), "stop_details": message["stop_details"].take() });
    (message["content"], message["usage"]["output_tokens"]) = (json!([]), json!(1));
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.push(json!({ "type": "message_delta", "delta": ending, "usage": { "output_tokens": 20 } }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn gemini_parts(says: Says) -> Value {
    let call =
        json!({ "functionCall": { "name": "Note", "args": { "amount": STAND_IN } }, "thoughtSignature": "SIGNED00" });
    let thought = json!({ "text": "Hm.", "thought": true });
    if says == Says::ToolCall { json!([thought, call]) } else { json!([thought, { "text": says.text() }]) }
}

fn gemini(parts: Value, ending: Option<Says>) -> Value {
    let reason = ending.map(|says| says.pick(["STOP", "MAX_TOKENS", "SAFETY", "STOP"]));
    let message = (ending == Some(Says::Refusal)).then_some("Not that.");
    json!({
        "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": reason, "finishMessage": message }],
        "responseId": "r", "modelVersion": "m",
        "usageMetadata": {
            "promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 15, "thoughtsTokenCount": 5,
        },
    })
}

fn ollama_message(says: Says) -> Value {
    let calls = json!([{ "function": { "name": "Note", "arguments": { "amount": STAND_IN } } }]);
    match says {
        Says::ToolCall => json!({ "role": "assistant", "content": "", "thinking": "SIGNED", "tool_calls": calls }),
        _ => json!({ "role": "assistant", "content": says.text() }),
    }
}

fn ollama(message: Value, ending: Option<Says>) -> Value {
    json!({
        "model": "m", "message": message, "done": ending.is_some(),
        "done_reason": ending.map(|says| says.pick(["stop", "length", "stop", "stop"])),
        "prompt_eval_count": ending.map(|_| 100), "eval_count": ending.map(|_| 20),
    })
}
