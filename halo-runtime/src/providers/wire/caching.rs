//! Asks Claude to cache the parts of a prompt that will be sent again.
//!
//! Writing to the cache costs a quarter more than plain input. So the input of a call without tools, which is sent
//! once, is left unmarked.

use halo_core::effect::Message;

use super::Call;
use crate::providers::body::{Json, object};
use crate::providers::quirks::Quirk;

/// No model caches fewer than 512 tokens, so a mark after fewer bytes than this would do nothing.
const SHORTEST_PREFIX: usize = 1024;

/// Where a cached prefix ends. There are at most four, which is Anthropic's limit.
#[derive(Default)]
pub(super) struct Breakpoints {
    /// After the tools and the system text, which all rows of a batch share.
    pub preamble: bool,
    /// After these messages: the last example, and the last of the history.
    pub earlier: Vec<usize>,
    /// After the last message, from which the next turn of a tool loop goes on.
    pub last: bool,
}

impl Breakpoints {
    pub fn of(call: &Call) -> Self {
        let request = call.request;
        if call.quirks.has(&Quirk::NoCacheControl) {
            return Self::default();
        }
        let tools = request.tools.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len());
        let preamble = tools.sum::<usize>() + request.system.as_ref().map_or(0, String::len);
        let is_long =
            |count: usize| preamble + request.messages.iter().take(count).map(size).sum::<usize>() >= SHORTEST_PREFIX;
        let mut counts = vec![request.earlier.examples, request.earlier.examples + request.earlier.history];
        counts.dedup();
        let has_pictures = call.pictures.all().next().is_some();
        Self {
            preamble: is_long(0),
            earlier: counts.into_iter().filter(|count| is_long(*count)).filter_map(|it| it.checked_sub(1)).collect(),
            last: !request.tools.is_empty() && (has_pictures || is_long(request.messages.len())),
        }
    }
}

fn size(message: &Message) -> usize {
    match message {
        Message::User(text) => text.len(),
        Message::Assistant(turn) => turn.text.len() + turn.calls.iter().map(|call| call.arguments.len()).sum::<usize>(),
        Message::ToolResults(results) => results.iter().map(|result| result.content.len()).sum(),
    }
}

pub(super) fn mark_message(message: &mut Json) {
    if let Json::Object(fields) = message {
        fields.iter_mut().filter(|(name, _)| *name == "content").for_each(|(_, content)| mark(content));
    }
}

/// Marks the last of a list of blocks or tools. A plain text first becomes a block, unless it is blank, as no block may be.
pub(super) fn mark(content: &mut Json) {
    if let Json::Text(text) = *content
        && !text.trim().is_empty()
    {
        *content = Json::List(vec![object! { "type": "text", "text": text }]);
    }
    if let Json::List(blocks) = content
        && let Some(Json::Object(fields)) = blocks.last_mut()
    {
        fields.push(("cache_control", object! { "type": "ephemeral" }));
    }
}
