//! The wire format of each API's requests and replies. Nothing outside this folder depends on these formats.
//!
//! Each reader accepts both stream events and a whole body, treats `null` as absent, and keeps a tool
//! call's arguments as the exact text that the server sent.

mod anthropic;
mod caching;
mod chat;
mod converse;
mod converse_reply;
mod gemini;
mod identity;
mod ollama;
mod parts;
mod responses;

use halo_check::ir::{Effort, Settings};
use halo_core::effect::{Message, ModelRequest, ToolResult, ToolSpec, Turn};
use halo_core::schema::unbounded;
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

pub(super) use self::anthropic::VERSION as ANTHROPIC_VERSION;
pub(super) use self::identity::identity;
use super::body::{Json, object};
use super::draft::Draft;
use super::exchange::TransportError;
use super::quirks::{Quirk, Quirks};
use super::structured::{Format, Kind};
use super::tool_schema;
use super::vision::Pictures;
use crate::config::{Api, Endpoint};
use crate::pictures::Picture;

/// The prefix of the ids that Halo generates for tool calls that came without one.
pub(super) const MADE_UP_ID: &str = "halo_call_";

/// A request as it is sent in one attempt, with the API, settings and output format that were chosen for it.
pub(super) struct Call<'a> {
    pub request: &'a ModelRequest,
    pub pictures: &'a Pictures,
    pub endpoint: &'a Endpoint,
    pub api: Api,
    pub quirks: &'a Quirks,
    /// The request's settings, less those that the model refuses.
    pub settings: &'a Settings,
    pub format: Option<&'a Format>,
}

impl<'a> Call<'a> {
    pub fn streams(&self) -> bool {
        !self.quirks.has(&Quirk::NoStream)
    }

    fn effort(&self) -> Option<&'static str> {
        self.settings.effort.map(Effort::name)
    }

    fn stop(&self) -> Json<'a> {
        Json::some(self.settings.stop.iter().map(Json::from))
    }

    fn parameters(&self, tool: &ToolSpec) -> Json<'static> {
        let mut schema = tool_schema::plain(&tool.parameters);
        if self.api == Api::Ollama {
            schema = tool_schema::without_references(&schema);
        }
        // A server with constrained decoding also compiles a tool's schema to a grammar, so leave out the bounds.
        Json::Owned(if self.endpoint.has_grammar(&self.request.model.name) { unbounded(&schema) } else { schema })
    }

    fn url(&self, path: &[&str]) -> Url {
        url(self.endpoint, path)
    }

    /// An extra message for JSON mode, if needed. OpenAI rejects that mode unless a message contains the word "JSON".
    fn json_reminder(&self) -> Option<Json<'a>> {
        let has_word =
            |message: &Message| matches!(message, Message::User(text) if text.to_lowercase().contains("json"));
        let is_needed = self.format?.kind == Kind::Json && !self.request.messages.iter().any(has_word);
        is_needed.then(|| object! { "role": "user", "content": "Answer in JSON." })
    }
}

/// Appends `path` to the base URL, without repeating its first segment if the base URL already ends with it.
pub(super) fn url(endpoint: &Endpoint, path: &[&str]) -> Url {
    let mut url = endpoint.url.clone();
    let last = url.path().trim_end_matches('/').rsplit('/').next();
    let repeated = usize::from(path.len() > 1 && last == path.first().copied());
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(&path[repeated..]);
    }
    url
}

pub(super) struct Outgoing {
    pub url: Url,
    pub body: String,
    pub version: Option<(&'static str, &'static str)>,
}

impl Outgoing {
    fn new(url: Url, body: &Json) -> Self {
        Self { url, body: body.to_text(), version: None }
    }
}

pub(super) trait Reader: Send {
    /// Takes one event, or a whole body.
    fn read(&mut self, document: &[u8], draft: &mut Draft) -> Result<(), TransportError>;

    /// Once a response has ended: if the server has only paused the reply, a token that has it go on.
    fn continuation(&mut self, _draft: &mut Draft) -> Option<String> {
        None
    }

    /// Adds whatever the reader has accumulated to the draft, once the response has ended.
    fn finish(self: Box<Self>, draft: &mut Draft);
}

pub(super) fn outgoing(call: &Call) -> Outgoing {
    let outgoing = match call.api {
        Api::Chat => chat::outgoing(call),
        Api::Responses => responses::outgoing(call),
        Api::Anthropic => anthropic::outgoing(call),
        Api::Gemini => gemini::outgoing(call),
        Api::Ollama => ollama::outgoing(call),
        Api::Converse => converse::outgoing(call),
    };
    Outgoing { body: super::body::extended(outgoing.body, &call.endpoint.extra_body), ..outgoing }
}

/// The same request again, to have Gemini go on with a reply that it has paused.
pub(super) fn continued(call: &Call, token: String) -> Outgoing {
    let (outgoing, token) = (outgoing(call), [("continuationToken".into(), token.into())].into_iter().collect());
    Outgoing { body: super::body::extended(outgoing.body, &token), ..outgoing }
}

pub(super) fn reader(api: Api) -> Box<dyn Reader> {
    match api {
        Api::Chat => Box::<chat::Chunks>::default(),
        Api::Responses => Box::<responses::Events>::default(),
        Api::Anthropic => Box::<anthropic::Blocks>::default(),
        Api::Gemini => Box::<gemini::Parts>::default(),
        Api::Ollama => Box::<ollama::Lines>::default(),
        Api::Converse => Box::<converse_reply::Blocks>::default(),
    }
}

pub(super) fn has_seed(api: Api) -> bool {
    !matches!(api, Api::Anthropic | Api::Converse | Api::Responses)
}

fn parse<'a, T: Deserialize<'a>>(document: &'a [u8]) -> Result<T, TransportError> {
    serde_json::from_slice(document).map_err(|error| unreadable(error.to_string(), document))
}

pub(super) fn unreadable(reason: impl Into<String>, document: &[u8]) -> TransportError {
    TransportError::Unreadable { reason: reason.into(), document: String::from_utf8_lossy(document).into() }
}

/// Fails if the document has an `error`.
fn refuse_error(error: Option<&RawValue>) -> Result<(), TransportError> {
    error.map_or(Ok(()), |error| Err(TransportError::reported(error.get())))
}

/// Arguments come as a string that holds JSON, or as the JSON itself.
fn arguments_text(arguments: Option<&RawValue>) -> Result<String, TransportError> {
    match arguments.map(RawValue::get) {
        Some(text) if text.starts_with('"') => parse(text.as_bytes()),
        other => Ok(other.unwrap_or_default().into()),
    }
}

/// A tool as chat completions and Ollama declare it.
fn function<'a>(call: &Call, tool: &'a ToolSpec) -> Json<'a> {
    let parameters = call.parameters(tool);
    let function = object! { "name": &tool.name, "description": &tool.description, "parameters": parameters };
    object! { "type": "function", "function": function }
}

/// A conversation as chat completions and Ollama list it, with a message for each tool result. Only a user's message
/// can hold pictures, so those of tool results follow in one.
fn chat_messages<'a>(
    call: &Call<'a>,
    user: impl Fn(Vec<&'a Picture>, &'a str) -> Vec<Json<'a>>,
    assistant: impl Fn(&'a Turn) -> Json<'a>,
    tool: impl Fn(&'a ToolResult, &'a str) -> Json<'a>,
) -> Vec<Json<'a>> {
    let Call { request, pictures, .. } = *call;
    let system = request.system.as_ref().map(|system| object! { "role": "system", "content": system });
    let mut messages = Vec::from_iter(system);
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            Message::User(text) => match pictures.in_message(index) {
                [] => messages.push(object! { "role": "user", "content": text }),
                own => messages.extend(user(own.iter().collect(), text)),
            },
            Message::Assistant(turn) => messages.push(assistant(turn)),
            Message::ToolResults(results) => {
                messages.extend(results.iter().map(|result| tool(result, parts::text_before_pictures(result))));
                let shown: Vec<_> = pictures.in_results(index, results.len()).collect();
                if !shown.is_empty() {
                    messages.extend(user(shown, parts::FROM_TOOLS));
                }
            }
        }
    }
    messages
}
