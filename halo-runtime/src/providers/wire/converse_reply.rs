//! Replies of Amazon Bedrock's Converse API: the documents that `event_stream` makes, or a whole body.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::converse::{text, tool_use};
use super::{Reader, arguments_text, parse, unreadable};
use crate::config::Tokens;
use crate::providers::api_error::ApiError;
use crate::providers::body::{Json, object};
use crate::providers::draft::Draft;
use crate::providers::exchange::TransportError;
use crate::providers::finish::FinishReason;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    #[serde(borrow, alias = "contentBlockStart")]
    content_block_delta: Option<BlockEvent<'a>>,
    message_stop: Option<Ending>,
    metadata: Option<Ending>,
    exception: Option<Exception>,
    /// This and the fields below it are those of a whole body.
    output: Option<Output<'a>>,
    stop_reason: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BlockEvent<'a> {
    #[serde(default)]
    content_block_index: u64,
    #[serde(borrow, alias = "start")]
    delta: Option<Piece<'a>>,
}

/// A block, its start, or a delta to it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Piece<'a> {
    text: Option<String>,
    #[serde(borrow)]
    tool_use: Option<ToolUse<'a>>,
    reasoning_content: Option<Reasoning>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolUse<'a> {
    tool_use_id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reasoning {
    text: Option<String>,
    signature: Option<String>,
    /// In base64.
    redacted_content: Option<String>,
    /// A whole body has the text and the signature in here.
    reasoning_text: Option<Box<Reasoning>>,
}

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    message: Content<'a>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    content: Vec<Piece<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ending {
    stop_reason: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Exception {
    r#type: String,
    body: String,
}

#[derive(Default)]
struct Block {
    text: String,
    /// The id and the name of a tool's call.
    call: Option<(String, String)>,
    input: String,
    reasoning: String,
    signature: String,
    redacted: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Blocks(BTreeMap<u64, Block>);

impl Reader for Blocks {
    fn read(&mut self, bytes: &[u8], draft: &mut Draft) -> Result<(), TransportError> {
        let document: Document = parse(bytes)?;
        if let Some(exception) = document.exception {
            return Err(exception.into());
        }
        if let Some(BlockEvent { content_block_index, delta: Some(piece) }) = document.content_block_delta {
            self.0.entry(content_block_index).or_default().add(piece, draft)?;
        }
        for (index, piece) in (0..).zip(document.output.into_iter().flat_map(|output| output.message.content)) {
            self.0.entry(index).or_default().add(piece, draft)?;
        }
        if let Some(reason) = document.message_stop.and_then(|stop| stop.stop_reason).or(document.stop_reason) {
            draft.end(FinishReason::new(&reason, None));
        }
        if let Some(usage) = document.metadata.and_then(|metadata| metadata.usage).or(document.usage) {
            draft.tokens = Some(usage.into());
            // The counts come last, but only a stop reason shows that the reply is whole.
            draft.is_closed = draft.stop.is_some();
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) {
        for block in self.0.values() {
            if let Some((id, name)) = &block.call {
                draft.call(Some(id.clone()), name.clone(), block.input.clone());
            }
        }
        if self.0.values().any(|block| block.signed_reasoning().is_some()) {
            draft.echo = Some(Json::some(self.0.values().flat_map(Block::echo)).to_text());
        }
    }
}

impl Block {
    fn add(&mut self, piece: Piece, draft: &mut Draft) -> Result<(), TransportError> {
        if let Some(text) = piece.text {
            draft.push_text(&text);
            self.text.push_str(&text);
        }
        if let Some(ToolUse { tool_use_id, name, input }) = piece.tool_use {
            let call = self.call.get_or_insert_default();
            draft.gather(&mut call.0, tool_use_id.as_deref());
            draft.gather(&mut call.1, name.as_deref());
            draft.gather(&mut self.input, Some(&arguments_text(input)?));
        }
        if let Some(mut reasoning) = piece.reasoning_content {
            let reasoning = reasoning.reasoning_text.take().map_or(reasoning, |inner| *inner);
            draft.gather(&mut self.reasoning, reasoning.text.as_deref());
            draft.gather(&mut self.signature, reasoning.signature.as_deref());
            let redacted = reasoning.redacted_content.unwrap_or_default();
            draft.count_output(&redacted);
            let decoded = BASE64_STANDARD.decode_vec(&redacted, &mut self.redacted);
            decoded.map_err(|error| unreadable(error.to_string(), redacted.as_bytes()))?;
        }
        Ok(())
    }

    /// Claude needs its reasoning back. Models that do not sign theirs refuse it.
    fn signed_reasoning(&self) -> Option<Json<'_>> {
        let content = match (self.redacted.is_empty(), self.signature.is_empty()) {
            (false, _) => object! { "redactedContent": BASE64_STANDARD.encode(&self.redacted) },
            (_, false) => {
                object! { "reasoningText": object! { "text": &self.reasoning, "signature": &self.signature } }
            }
            _ => return None,
        };
        Some(object! { "reasoningContent": content })
    }

    fn echo(&self) -> impl Iterator<Item = Json<'_>> {
        let call = self.call.as_ref().map(|(id, name)| tool_use(id, name, &self.input));
        [self.signed_reasoning(), text(&self.text), call].into_iter().flatten()
    }
}

impl From<Usage> for Tokens {
    /// `inputTokens` leaves out what was read from the cache or written to it.
    fn from(usage: Usage) -> Self {
        let cached = usage.cache_read_input_tokens.unwrap_or_default();
        let cache_written = usage.cache_write_input_tokens.unwrap_or_default();
        let input = usage.input_tokens.unwrap_or_default().saturating_add(cached).saturating_add(cache_written);
        Self { input, cached, cache_written, output: usage.output_tokens.unwrap_or_default() }
    }
}

impl From<Exception> for TransportError {
    fn from(exception: Exception) -> Self {
        let mut error = ApiError::from_body(&exception.body);
        error.status = match exception.r#type.as_str() {
            "validationException" => Some(400),
            "throttlingException" => Some(429),
            "internalServerException" | "modelStreamErrorException" => Some(500),
            "serviceUnavailableException" => Some(503),
            _ => None,
        };
        Self::Rejected(Box::new(error))
    }
}
