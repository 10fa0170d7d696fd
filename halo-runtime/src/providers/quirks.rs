//! What a model's server has refused, so that later calls do not ask for it again.

use std::collections::HashMap;
use std::sync::Mutex;

use halo_check::ir::{Effort, Settings};
use halo_core::effect::ModelRequest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api_error::ApiError;
use super::structured::{Format, Kind};
use super::wire::Call;
use crate::config::Api;
use crate::mutex::lock;
use crate::pictures::Picture;

const UNKNOWN: &[&str] = &["support", "unknown", "unrecognized", "unexpected", "not permitted", "not allowed", "extra"];

/// A sampling setting with its value, since a model may refuse one value and take another.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Setting {
    Temperature(f64),
    TopP(f64),
    Seed(u64),
}

impl Setting {
    fn all(settings: &Settings) -> impl Iterator<Item = Self> {
        let Settings { temperature, top_p, seed, .. } = *settings;
        // `top_p` comes first so that it is the one dropped when a model accepts it or `temperature`, but not both.
        [top_p.map(Self::TopP), temperature.map(Self::Temperature), seed.map(Self::Seed)].into_iter().flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Temperature(_) => "temperature",
            Self::TopP(_) => "top_p",
            Self::Seed(_) => "seed",
        }
    }

    fn is_named_by(self, rejection: &ApiError) -> bool {
        rejection.names(&[self.name()]) || matches!(self, Self::TopP(_)) && rejection.names(&["topp"])
    }
}

/// Stored with each request of a provider's batch, so its JSON has to stay compatible.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Quirk {
    NeedsResponses,
    NoStream,
    NoStreamOptions,
    NoEncryptedReasoning,
    NoImages,
    /// It is sent the images of a PDF's pages instead.
    NoPdf,
    /// It wants `max_tokens` where `max_completion_tokens` was sent, or the reverse.
    OtherTokenLimit,
    NoStop,
    NoCacheControl,
    /// A model may take a sampling setting at one level of effort and refuse it at another.
    Refuses(Setting, Option<Effort>),
    /// Some servers take a schema or tools but not both.
    RefusesFormat {
        kind: Kind,
        schema: Value,
        with_tools: bool,
    },
}

/// Each quirk, with the server's error message that revealed it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Quirks(pub Vec<(Quirk, String)>);

impl Quirks {
    pub fn has(&self, quirk: &Quirk) -> bool {
        self.0.iter().any(|(known, _)| known == quirk)
    }

    pub fn settings(&self, settings: &Settings) -> Settings {
        let takes = |setting| !self.has(&Quirk::Refuses(setting, settings.effort));
        Settings {
            temperature: settings.temperature.filter(|value| takes(Setting::Temperature(*value))),
            top_p: settings.top_p.filter(|value| takes(Setting::TopP(*value))),
            seed: settings.seed.filter(|value| takes(Setting::Seed(*value))),
            ..settings.clone()
        }
    }

    /// The server's error message, if it has rejected this format before.
    pub fn refusal_of(&self, format: &Format, request: &ModelRequest) -> Option<&str> {
        let is_same = |quirk: &Quirk| {
            matches!(quirk, Quirk::RefusesFormat { kind, schema, with_tools }
                if *kind == format.kind && *schema == format.schema && *with_tools != request.tools.is_empty())
        };
        self.0.iter().find(|(quirk, _)| is_same(quirk)).map(|(_, words)| words.as_str())
    }
}

/// For each model and name of a schema, whether its server has ever taken the schema.
#[derive(Default)]
pub(super) struct SchemaRecord(Mutex<HashMap<(String, String), bool>>);

impl SchemaRecord {
    pub fn accept(&self, call: &Call) {
        lock(&self.0).extend(call.format.map(|format| ((call.request.model.name.clone(), format.name.clone()), true)));
    }

    /// Notes a server error. One may be chance, but a second, for a schema that has never worked, is put down to it.
    fn is_to_blame(&self, model: &str, format: &Format) -> bool {
        let (mut record, key) = (lock(&self.0), (model.to_owned(), format.name.clone()));
        let has_only_failed = record.get(&key) == Some(&false);
        record.entry(key).or_insert(false);
        has_only_failed
    }
}

/// Picks one change to the request that may get it past this error. Each change removes something from
/// the request, so resending cannot go on forever.
pub(super) fn remedy(call: &Call, rejection: &ApiError, schemas: &SchemaRecord) -> Option<Quirk> {
    let is_chat = call.api == Api::Chat;
    if is_chat
        && matches!(rejection.status, Some(400 | 404))
        && rejection.says(&["v1/responses", "responses api", "not a chat model"])
    {
        return Some(Quirk::NeedsResponses);
    }
    // Bedrock may refuse a cache point with a 403.
    if call.api == Api::Converse && rejection.says(&["prompt caching", "cachepoint"]) {
        return Some(Quirk::NoCacheControl).filter(|quirk| !call.quirks.has(quirk));
    }
    // What halo.toml says about a model is not overruled.
    let is_open = call.endpoint.has_vision(&call.request.model.name).is_none();
    if call.pictures.all().next().is_some() && rejection.refuses_images() {
        return is_open.then_some(Quirk::NoImages);
    }
    if rejection.blames_request() {
        if call.pictures.all().any(Picture::is_pdf) && rejection.names(&["pdf", "file", "input_file", "document"]) {
            return Some(Quirk::NoPdf);
        }
        let setting = Setting::all(call.settings).find(|setting| setting.is_named_by(rejection));
        let has_limit = is_chat && call.settings.max_tokens.is_some() && rejection.says(UNKNOWN);
        let blamed = [
            (Quirk::OtherTokenLimit, has_limit && rejection.names(&["max_tokens", "max_completion_tokens"])),
            (
                Quirk::NoStreamOptions,
                is_chat && call.streams() && rejection.names(&["stream_options", "include_usage"]),
            ),
            (Quirk::NoEncryptedReasoning, call.api == Api::Responses && rejection.names(&["include"])),
            (
                Quirk::NoStop,
                !call.settings.stop.is_empty() && rejection.names(&["stop", "stop_sequences", "stopsequences"]),
            ),
            (Quirk::NoCacheControl, rejection.names(&["cache_control"])),
            (Quirk::NoStream, rejection.names(&["stream", "streaming"])),
        ];
        let mut blamed = blamed.into_iter().filter(|(quirk, is_blamed)| *is_blamed && !call.quirks.has(quirk));
        let refused = setting.map(|setting| Quirk::Refuses(setting, call.settings.effort));
        if let Some(quirk) = refused.or_else(|| Some(blamed.next()?.0)) {
            return Some(quirk);
        }
    }
    let format = call.format.filter(|format| format.may_step_down)?;
    let has_crashed = rejection.status == Some(500) && rejection.is_transient(false);
    if !(rejection.may_blame_format() || has_crashed && schemas.is_to_blame(&call.request.model.name, format)) {
        return None;
    }
    let with_tools = !call.request.tools.is_empty();
    Some(Quirk::RefusesFormat { kind: format.kind, schema: format.schema.clone(), with_tools })
}
