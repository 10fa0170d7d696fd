//! Google's Gemini API.

use halo_check::ir::Effort;
use halo_core::effect::{Message, ToolResult, Turn};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::parts::{FROM_TOOLS, GEMINI, inline_data, text_before_pictures};
use super::{Call, MADE_UP_ID, Outgoing, Reader, arguments_text, parse, refuse_error, unreadable};
use crate::config::{Cloud, Tokens};
use crate::pictures::Picture;
use crate::providers::body::{Json, object};
use crate::providers::draft::Draft;
use crate::providers::exchange::TransportError;
use crate::providers::finish::FinishReason;
use crate::providers::structured::Kind;

/// Gemini 3 refuses a function call without its signature. This is Google's stand-in for one that is lost:
/// `skip_thought_signature_validator` in base64.
const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

pub(super) fn outgoing(call: &Call) -> Outgoing {
    let Call { request, pictures, settings, .. } = call;
    let model = request.model.name.strip_prefix("models/").unwrap_or(&request.model.name);
    let is_before_3 = model.starts_with("gemini-1") || model.starts_with("gemini-2");
    // Before Gemini 3 a function's response cannot hold a picture, so it follows in a turn of its own.
    let nests = !is_before_3;
    let mut turns = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            Message::User(text) => turns.push(match pictures.in_message(index) {
                [] => ("user", vec![object! { "text": text }]),
                own => ("user", GEMINI.parts(own, text)),
            }),
            Message::Assistant(turn) => {
                turns.push(("model", Json::echoed(turn.echo.as_deref()).unwrap_or_else(|| parts(turn, !is_before_3))));
            }
            Message::ToolResults(results) => {
                let nested = |number| if nests { pictures.in_result(index, number) } else { &[] };
                let responses = results.iter().enumerate().map(|(number, it)| function_response(it, nested(number)));
                turns.push(("user", responses.collect()));
                if !nests && pictures.in_results(index, results.len()).next().is_some() {
                    turns.push(("user", GEMINI.parts(pictures.in_results(index, results.len()), FROM_TOOLS)));
                }
            }
        }
    }
    turns.retain(|(_, parts)| !parts.is_empty());
    let contents = turns.into_iter().map(|(role, parts)| object! { "role": role, "parts": parts });
    let functions = request.tools.iter().map(|tool| {
        object! { "name": &tool.name, "description": &tool.description, "parametersJsonSchema": call.parameters(tool) }
    });
    let body = object! {
        "systemInstruction": request.system.as_ref().map(|system| object! { "parts": vec![object! { "text": system }] }),
        "contents": Json::some(contents),
        "tools": (!request.tools.is_empty()).then(|| vec![object! { "functionDeclarations": Json::some(functions) }]),
        "generationConfig": object! {
            "temperature": settings.temperature,
            "topP": settings.top_p,
            "seed": settings.seed,
            "stopSequences": call.stop(),
            "thinkingConfig": settings.effort.map(|effort| match effort {
                Effort::None => object! { "thinkingBudget": 0_u32 },
                level => object! { "thinkingLevel": level.name().to_uppercase() },
            }),
            "maxOutputTokens": settings.max_tokens,
            "responseMimeType": call.format.map(|_| "application/json"),
            "responseJsonSchema": call.format.filter(|format| format.kind != Kind::Json).map(|format| &format.schema),
        },
    };

    let method = if call.streams() { "streamGenerateContent" } else { "generateContent" };
    let action = format!("{model}:{method}");
    let mut url = match call.endpoint.cloud {
        Some(Cloud::Vertex) => call.url(&["publishers", "google", "models", &action]),
        _ => call.url(&["v1beta", "models", &action]),
    };
    if call.streams() {
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    Outgoing::new(url, &body)
}

/// Returns `None` for an id that Halo made up, so that Gemini is sent only the ids that it issued.
fn own_id(id: &str) -> Option<&str> {
    (!id.starts_with(MADE_UP_ID)).then_some(id)
}

fn parts(turn: &Turn, needs_signature: bool) -> Vec<Json<'_>> {
    let calls = turn.calls.iter().enumerate().map(|(place, call)| {
        let call = object! { "id": own_id(&call.id), "name": &call.name, "args": Json::arguments(&call.arguments) };
        object! { "functionCall": call, "thoughtSignature": (needs_signature && place == 0).then_some(NO_SIGNATURE) }
    });
    (!turn.text.is_empty()).then(|| object! { "text": &turn.text }).into_iter().chain(calls).collect()
}

fn function_response<'a>(result: &'a ToolResult, pictures: &'a [Picture]) -> Json<'a> {
    // Its parts cannot be text, so the labels are listed beside the output.
    let labels = Json::some(pictures.iter().map(|picture| Json::Text(picture.label.trim_end_matches(':'))));
    let output = (if result.is_error { "error" } else { "output" }, Json::Text(text_before_pictures(result)));
    let response = object! {
        "id": own_id(&result.id),
        "name": &result.name,
        "response": Json::Object(vec![output, ("pictures", labels)]),
        "parts": Json::some(pictures.iter().map(inline_data)),
    };
    object! { "functionResponse": response }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    #[serde(borrow)]
    candidates: Option<Vec<Candidate<'a>>>,
    prompt_feedback: Option<Feedback>,
    usage_metadata: Option<Usage>,
    model_version: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Option<String>,
    finish_message: Option<String>,
    continuation_token: Option<String>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    text: Option<String>,
    thought: Option<bool>,
    thought_signature: Option<&'a RawValue>,
    #[serde(borrow)]
    function_call: Option<FunctionCall<'a>>,
}

#[derive(Deserialize)]
struct FunctionCall<'a> {
    id: Option<String>,
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    prompt_token_count: Option<u64>,
    tool_use_prompt_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

#[derive(Default)]
pub(super) struct Parts {
    parts: Vec<Box<RawValue>>,
    is_signed: bool,
    /// The latest continuation token, and the one that this response was asked for with.
    token: Option<String>,
    used_token: Option<String>,
    is_paused: bool,
    /// The counts of the earlier responses of a reply that was continued. Each is billed by itself.
    earlier: Tokens,
}

impl Reader for Parts {
    fn read(&mut self, document: &[u8], draft: &mut Draft) -> Result<(), TransportError> {
        // If a proxy drops `alt=sse`, the whole stream arrives as one JSON array.
        let responses = if document.starts_with(b"[") { parse(document)? } else { vec![parse::<Response>(document)?] };
        for response in responses {
            refuse_error(response.error)?;
            let Response { candidates, prompt_feedback, usage_metadata, model_version, .. } = response;
            if candidates.is_none() && prompt_feedback.is_none() && usage_metadata.is_none() && model_version.is_none()
            {
                return Err(unreadable("it has no `candidates`", document));
            }
            draft.tokens = usage_metadata.map(|usage| tokens(usage, self.earlier)).or(draft.tokens);
            if let Some(reason) = prompt_feedback.and_then(|feedback| feedback.block_reason) {
                draft.end(FinishReason::Refused(format!("the prompt was blocked for `{reason}`")));
            }
            let Some(candidate) = candidates.into_iter().flatten().next() else { continue };
            let parts = candidate.content.and_then(|content| content.parts);
            parts.into_iter().flatten().try_for_each(|part| self.add(part, draft))?;
            self.token = candidate.continuation_token.or(self.token.take());
            if let Some(reason) = candidate.finish_reason.filter(|reason| reason != "FINISH_REASON_UNSPECIFIED") {
                self.is_paused = reason == "CONTINUATION" && draft.stop.is_none();
                draft.end(FinishReason::new(&reason, candidate.finish_message.as_deref()));
            }
        }
        Ok(())
    }

    fn continuation(&mut self, draft: &mut Draft) -> Option<String> {
        // The same token would only repeat the same response.
        if !std::mem::take(&mut self.is_paused) || self.token == self.used_token {
            return None;
        }
        (self.used_token, self.earlier) = (self.token.clone(), draft.tokens.unwrap_or_default());
        (draft.stop, draft.is_closed) = (None, false);
        self.token.clone()
    }

    fn finish(self: Box<Self>, draft: &mut Draft) {
        if self.is_signed {
            draft.echo = serde_json::to_string(&self.parts).ok();
        }
    }
}

impl Parts {
    fn add(&mut self, raw: &RawValue, draft: &mut Draft) -> Result<(), TransportError> {
        let part: Part = parse(raw.get().as_bytes())?;
        // A stream often ends with an empty text part, which the API would reject if it were sent back.
        if part.text.as_deref() != Some("") || part.thought_signature.is_some() {
            self.parts.push(raw.to_owned());
        }
        self.is_signed |= part.thought_signature.is_some();
        let text = part.text.unwrap_or_default();
        if part.thought == Some(true) {
            draft.count_output(&text);
        } else {
            draft.push_text(&text);
        }
        if let Some(call) = part.function_call {
            draft.count_output(raw.get());
            draft.call(call.id, call.name, arguments_text(call.args)?);
        }
        Ok(())
    }
}

fn tokens(usage: Usage, earlier: Tokens) -> Tokens {
    let sum = |earlier, counts: [Option<u64>; 2]| counts.into_iter().flatten().fold(earlier, u64::saturating_add);
    Tokens {
        input: sum(earlier.input, [usage.prompt_token_count, usage.tool_use_prompt_token_count]),
        cached: earlier.cached.saturating_add(usage.cached_content_token_count.unwrap_or_default()),
        cache_written: 0,
        output: sum(earlier.output, [usage.candidates_token_count, usage.thoughts_token_count]),
    }
}
