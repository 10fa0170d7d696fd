//! Resolves a provider's base URL, API and key.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use halo_check::ir::Structured;
use halo_core::{ErrorKind, Failure};
use serde::Deserialize;
use url::Url;

use super::access::{Access, Missing};
use super::cloud::Cloud;
use super::file::{ProviderTable, Vision};
use super::{Config, invalid};
use crate::credentials::Service;
use crate::mutex::lock;

/// Stands for a URL that a missing variable leaves unknown. Nothing is sent while a variable is missing.
const UNKNOWN_URL: &str = "https://unset.invalid";
/// How the names of OpenAI's models that take no images begin.
const TEXT_ONLY: &[&str] = &["gpt-3.5", "gpt-4-0", "gpt-oss", "o1-mini", "o3-mini"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Api {
    #[serde(alias = "openai", alias = "chat_completions")]
    Chat,
    Responses,
    #[serde(alias = "messages")]
    Anthropic,
    #[serde(alias = "google")]
    Gemini,
    Ollama,
    /// Bedrock's. A provider gets it with `cloud = "bedrock"`.
    #[serde(skip)]
    Converse,
}

pub(super) struct BuiltIn {
    pub api: Api,
    url: &'static str,
    url_variable: &'static str,
    /// The variables that may hold the API key. The first one that is set wins.
    pub key_variables: &'static [&'static str],
}

pub(super) fn built_in(provider: &str) -> Option<BuiltIn> {
    let (api, url, url_variable, key_variables): (_, _, _, &[_]) = match provider {
        "openai" => (Api::Chat, "https://api.openai.com/v1", "OPENAI_BASE_URL", &["OPENAI_API_KEY"]),
        "openrouter" => (Api::Chat, "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", &["OPENROUTER_API_KEY"]),
        "ollama" => (Api::Ollama, "http://localhost:11434", "OLLAMA_HOST", &["OLLAMA_API_KEY"]),
        "anthropic" => (
            Api::Anthropic,
            "https://api.anthropic.com",
            "ANTHROPIC_BASE_URL",
            &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        ),
        "google" => (
            Api::Gemini,
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        ),
        _ => return None,
    };
    Some(BuiltIn { api, url, url_variable, key_variables })
}

/// Does not derive `Debug`, because it holds secrets.
pub(crate) struct Endpoint {
    pub provider: String,
    /// That of most models: see [`Self::api_of`].
    pub api: Api,
    pub url: Url,
    pub cloud: Option<Cloud>,
    /// On a cloud, the resource or region in words, with the setting that chose it.
    pub place: String,
    /// Whether this is the vendor's own service, rather than a compatible server.
    pub is_vendor: bool,
    pub access: Access,
    /// Fields to merge into the body of each call of a model.
    pub extra_body: serde_json::Map<String, serde_json::Value>,
    grammar: Option<bool>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub concurrency: Option<NonZeroU32>,
    /// The longest wait for the next piece of a reply.
    pub stall: Option<Duration>,
    /// The longest that a call with no `@timeout` may take.
    pub deadline: Option<Duration>,
    pub context_tokens: Option<NonZeroU32>,
    vision: Option<Vision>,
    /// Whether a scanned PDF may be sent as a file.
    pub takes_pdf: bool,
}

/// Where a provider's requests go.
pub(super) struct Address {
    pub url: Url,
    pub is_vendor: bool,
    /// What to sign in to if there is no key.
    pub service: Option<Service>,
    place: String,
}

impl Address {
    fn new(url: Url, is_vendor: bool) -> Self {
        Self { url, is_vendor, service: None, place: String::new() }
    }

    pub fn on_cloud(url: Url, service: Service, place: String) -> Self {
        Self { url, is_vendor: true, service: Some(service), place }
    }
}

/// Why a provider has no address.
pub(super) enum Gap {
    /// This stops only a run that calls the provider, as a missing key does.
    Missing(Missing),
    Invalid(Failure),
}

impl From<Failure> for Gap {
    fn from(failure: Failure) -> Self {
        Self::Invalid(failure)
    }
}

impl From<Missing> for Gap {
    fn from(missing: Missing) -> Self {
        Self::Missing(missing)
    }
}

impl Config {
    /// Resolves a provider's settings. It starts nothing, and fails only for a setting that is wrong: what is missing
    /// is left for [`Access::require`].
    pub(crate) fn endpoint(&self, provider: &str) -> Result<Arc<Endpoint>, Failure> {
        if let Some(known) = lock(&self.endpoints).get(provider) {
            return Ok(known.clone());
        }
        let endpoint = Arc::new(self.resolve_endpoint(provider)?);
        // An embedding application may yet set the variable that is missing.
        if endpoint.access.missing().is_none() {
            lock(&self.endpoints).insert(provider.into(), endpoint.clone());
        }
        Ok(endpoint)
    }

    fn resolve_endpoint(&self, provider: &str) -> Result<Endpoint, Failure> {
        let blank = ProviderTable::default();
        let table = self.file.providers.get(provider).unwrap_or(&blank);
        let cloud = self.cloud(provider);
        let api = table.api_for(provider);
        let address = match cloud {
            Some(cloud) => self.cloud_address(cloud, provider, table),
            None => self.server_address(provider, table),
        };
        let (mut address, missing) = match address {
            Ok(address) => (address, None),
            Err(Gap::Missing(missing)) => (Address::new(web_url(UNKNOWN_URL).map_err(invalid)?, false), Some(missing)),
            Err(Gap::Invalid(failure)) => return Err(failure),
        };
        let (extra_body, missing) = match table.extra_body.fill(self) {
            Ok(extra_body) => (extra_body, missing),
            Err(unset) => (serde_json::Map::new(), missing.or(Some(unset.missing("extra_body")))),
        };
        let access = self.access(provider, table, &mut address, missing);
        let Address { url, is_vendor, place, .. } = address;
        // Compatible servers, Bedrock, and OpenRouter for many models, read only a PDF's text, of which a scan has none.
        let reads_scans =
            is_vendor && api != Api::Ollama && provider != "openrouter" && cloud.is_none_or(|it| it == Cloud::Vertex);
        Ok(Endpoint {
            provider: provider.into(),
            api,
            url,
            cloud,
            place,
            is_vendor,
            access,
            extra_body,
            grammar: table.grammar,
            requests_per_minute: table.requests_per_minute,
            concurrency: table.concurrency,
            stall: table.stall_seconds.map(|seconds| Duration::from_secs(seconds.get().into())),
            deadline: table.deadline_seconds.map(|seconds| Duration::from_secs(seconds.get().into())),
            context_tokens: table.context_tokens,
            vision: table.vision.clone(),
            takes_pdf: table.pdf.unwrap_or(reads_scans),
        })
    }

    pub(super) fn cloud(&self, provider: &str) -> Option<Cloud> {
        Cloud::of(provider, self.file.providers.get(provider))
    }

    /// An environment variable overrides `halo.toml`, which overrides the default.
    fn server_address(&self, provider: &str, table: &ProviderTable) -> Result<Address, Gap> {
        let known = built_in(provider);
        let default = known.as_ref().and_then(|known| Url::parse(known.url).ok());
        let from_variable = known.as_ref().map(|known| self.url_variable(known)).transpose()?.flatten();
        let url = match (from_variable, &table.base_url) {
            (Some(url), _) => url,
            (None, Some(written)) => {
                let text = written.0.fill(self).map_err(|unset| unset.missing("base_url"))?;
                web_url(&text).map_err(|reason| {
                    let help = format!("check `{}`", written.0.variables().collect::<Vec<_>>().join("` and `"));
                    invalid(format!("{} in halo.toml {reason}", setting("base_url", provider))).with_help(help)
                })?
            }
            (None, None) => {
                default.clone().ok_or_else(|| invalid(format!("halo.toml declares no provider `{provider}`")))?
            }
        };
        let is_vendor = match provider {
            "ollama" => url.host_str() == Some("ollama.com"),
            _ => default.is_some_and(|default| default.host() == url.host()),
        };
        Ok(Address::new(url, is_vendor))
    }

    fn url_variable(&self, known: &BuiltIn) -> Result<Option<Url>, Failure> {
        let Some(text) = self.env(known.url_variable) else { return Ok(None) };
        let text = text.trim();
        let url = if known.api == Api::Ollama && !text.contains("://") { ollama_host(text) } else { web_url(text) };
        url.map(Some).map_err(|reason| invalid(format!("`{}` {reason}", known.url_variable)))
    }
}

/// Names a setting in an error message.
pub(super) fn setting(name: &str, provider: &str) -> String {
    format!("`{name}` under `[providers.{provider}]`")
}

/// Parses an HTTP or HTTPS URL. The error is worded to follow the setting's name, and does not quote
/// `text`, which may contain a password.
pub(crate) fn web_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err("must start with `http://` or `https://`".into()),
        Err(error) => Err(format!("is not a URL: {error}")),
    }
}

/// Parses an `OLLAMA_HOST` with no scheme. Like Ollama itself, it accepts `host`, `host:port` and `:port`.
fn ollama_host(text: &str) -> Result<Url, String> {
    let (authority, path) = text.split_once('/').unwrap_or((text, ""));
    let host = if authority.starts_with(':') { "127.0.0.1" } else { "" };
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    web_url(&format!("http://{host}{authority}{}/{path}", if has_port { "" } else { ":11434" }))
}

impl Endpoint {
    /// Vertex serves Claude through Anthropic's API.
    pub fn api_of(&self, model: &str) -> Api {
        if self.cloud == Some(Cloud::Vertex) && model.starts_with("claude") { Api::Anthropic } else { self.api }
    }

    /// Whether the model runs on a self-hosted Ollama server. Ollama forwards a model tagged `cloud` to
    /// its paid service, which does not accept a schema.
    pub fn is_own_ollama(&self, model: &str) -> bool {
        self.api == Api::Ollama && !self.is_vendor && !model.ends_with(":cloud") && !model.ends_with("-cloud")
    }

    /// Whether the server supports constrained decoding: it compiles a schema to a grammar, and samples
    /// only the tokens that the grammar allows.
    pub fn has_grammar(&self, model: &str) -> bool {
        self.grammar.unwrap_or_else(|| self.is_own_ollama(model))
    }

    /// Whether the model takes images. `None` if only its server can tell.
    pub fn has_vision(&self, model: &str) -> Option<bool> {
        let set = match &self.vision {
            Some(Vision::All(all)) => Some(*all),
            Some(Vision::ByModel(models)) => models.get(model).copied(),
            None => None,
        };
        let is_text_only = model == "gpt-4" || TEXT_ONLY.iter().any(|start| model.starts_with(start));
        set.or((self.provider == "openai" && is_text_only).then_some(false))
    }

    /// Fails if `mode` needs constrained decoding and this server is not known to support it.
    pub fn offers(&self, mode: Structured, id: &str, model: &str) -> Result<(), Failure> {
        if mode != Structured::Grammar || self.has_grammar(model) {
            return Ok(());
        }
        let message = format!("`{mode}` needs a server that constrains decoding, and `{id}` is not known to have one");
        let provider = if self.api == Api::Chat { &self.provider } else { "NAME" };
        Err(Failure::new(ErrorKind::ProviderError, message).with_help(format!(
            "write `Structured(auto)`; or, for llama-server or vLLM, set `grammar = true` under \
             `[providers.{provider}]` in halo.toml"
        )))
    }
}
