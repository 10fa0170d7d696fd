//! Parses `halo.toml`. An unknown setting is an error, reported with its line number.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use halo_check::ir::ModelKind;
use halo_check::{Number, model};
use halo_core::Failure;
use halo_core::value::Value;
use serde::Deserialize;
use toml::Spanned;

use super::cloud::Cloud;
use super::endpoint::{self, Api};
use super::extras::{ExtraBody, Headers};
use super::prices::Schedule;
use super::template::{Template, is_variable_name};
use super::{invalid, line_of};

#[derive(Default)]
pub(super) struct File {
    pub fallback_model: Option<Template>,
    /// The id that each alias stands for.
    pub models: BTreeMap<String, Template>,
    pub providers: BTreeMap<String, ProviderTable>,
    /// Keyed by `provider/name`, using the provider's canonical name rather than an alias.
    pub prices: BTreeMap<String, Schedule>,
    pub args: BTreeMap<String, Sample>,
    pub cache: CacheTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    /// The model that runs in place of one whose key is missing or whose CLI is not installed.
    #[serde(alias = "fallback-model", alias = "fallback")]
    fallback_model: Option<Spanned<Template>>,
    /// A table of aliases, such as `fast = "openai/gpt-6-luna"`. An alias can be written wherever a model id goes.
    #[serde(alias = "aliases")]
    models: BTreeMap<Spanned<String>, Template>,
    /// A table `[providers.NAME]` for each provider that you add or adjust.
    #[serde(alias = "provider")]
    providers: BTreeMap<Spanned<String>, ProviderTable>,
    /// A table `[prices."provider/model"]` for each model whose price you give. It wins over the built-in price.
    #[serde(alias = "price", alias = "pricing")]
    prices: BTreeMap<Spanned<String>, Schedule>,
    /// Sample arguments, for a run that is given none. `[args.PipelineName]` serves one pipeline, and wins over
    /// `[args]`.
    #[serde(alias = "arguments", alias = "samples", alias = "sample_args", alias = "sample_arguments")]
    args: BTreeMap<String, Sample>,
    /// The settings of the reply cache.
    cache: CacheTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as `[cache]`")]
pub(super) struct CacheTable {
    /// The size of the reply cache, in MiB; 512 by default.
    pub max_megabytes: Option<NonZeroU32>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as `[providers.name]`")]
pub(super) struct ProviderTable {
    /// The server's address, which a new provider needs. For an OpenAI-compatible server it usually ends in `/v1`.
    #[serde(alias = "base-url", alias = "url", alias = "api_base")]
    pub base_url: Option<BaseUrl>,
    /// The variable that holds the key, which then has to be set. By default a built-in provider reads its usual
    /// variable, and a new one sends no key.
    #[serde(alias = "api-key-env", alias = "key_env", alias = "env_key", alias = "api_key_var")]
    pub api_key_env: Option<VariableName>,
    /// The format that the server speaks: `"chat"`, `"responses"`, `"anthropic"`, `"gemini"` or `"ollama"`. By default
    /// it is the provider's own, or `"chat"` for a new provider. Azure takes only the first two.
    pub api: Option<Api>,
    /// Puts a provider with a name of your own on `"azure"`, `"bedrock"` or `"vertex"`. It signs in, unless
    /// `api_key_env` names its key; the usual key variables are not read.
    pub cloud: Option<Cloud>,
    /// The address of a provider on a cloud, such as a gateway's.
    pub endpoint: Option<BaseUrl>,
    /// Bedrock's region, or Vertex's location.
    #[serde(alias = "location")]
    pub region: Option<Template>,
    /// The id of Vertex's project.
    pub project: Option<Template>,
    /// Bedrock's AWS profile, which then wins over access keys in the environment.
    pub profile: Option<Template>,
    /// A table of headers to send with every request.
    #[serde(alias = "extra_headers", alias = "default_headers")]
    pub headers: Headers,
    /// A table of fields to merge into the body of every call of a model.
    #[serde(alias = "extra-body")]
    pub extra_body: ExtraBody,
    /// `true` if the server constrains decoding to a JSON Schema, as llama-server and vLLM do. That allows
    /// `Structured(grammar)`. It is for `"chat"` and `"ollama"` only, and is on by default only for Ollama's own
    /// models.
    pub grammar: Option<bool>,
    /// A cap on the rate of requests, which are spaced evenly: at 120, one starts every half second. There is none by
    /// default.
    #[serde(alias = "requests-per-minute", alias = "rpm", alias = "max_requests_per_minute")]
    pub requests_per_minute: Option<NonZeroU32>,
    /// A cap on the calls that are open at once. There is none by default.
    #[serde(alias = "max_concurrency", alias = "max-concurrency", alias = "max_concurrent")]
    pub concurrency: Option<NonZeroU32>,
    /// How long a reply may go without advancing. The default is 300, or the call's `@timeout` if that is longer.
    #[serde(alias = "stall-seconds")]
    pub stall_seconds: Option<NonZeroU32>,
    /// How long a call with no `@timeout` may take in all. The default is 3600, or `stall_seconds` if that is longer.
    #[serde(alias = "deadline-seconds")]
    pub deadline_seconds: Option<NonZeroU32>,
    /// The context that Ollama loads a model with (`num_ctx`), in place of its own default. It is for `"ollama"` only.
    #[serde(alias = "context-tokens", alias = "num_ctx")]
    pub context_tokens: Option<NonZeroU32>,
    /// Whether the models take images: `true`, `false`, or `{ "model-name" = false }` for some of them. By default Halo
    /// finds out for each model.
    pub vision: Option<Vision>,
    /// `true` sends a scanned PDF as a file, and not as images of its pages. It is on by default only for OpenAI's,
    /// Anthropic's and Google's own servers, and cannot be used with `"ollama"`.
    pub pdf: Option<bool>,
}

impl ProviderTable {
    /// The API of the provider that has this table.
    pub fn api_for(&self, provider: &str) -> Api {
        let usual = Cloud::of(provider, Some(self)).map(Cloud::api).or_else(|| Some(endpoint::built_in(provider)?.api));
        self.api.or(usual).unwrap_or(Api::Chat)
    }
}

/// Whether a provider's models take images.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "`vision` takes `true`, `false`, or a table such as `{ \"model-name\" = false }`")]
pub(super) enum Vision {
    All(bool),
    ByModel(BTreeMap<String, bool>),
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct BaseUrl(pub Template);

impl TryFrom<String> for BaseUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let template = Template::try_from(text)?;
        let url = template.literal().map(|text| endpoint::web_url(&text)).transpose();
        url.map(|_| Self(template)).map_err(|reason| format!("the address {reason}"))
    }
}

/// The name of an environment variable. It is validated because an API key pasted here by mistake would
/// otherwise show up in error messages.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct VariableName(pub String);

impl TryFrom<String> for VariableName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        is_variable_name(&name)
            .then_some(Self(name))
            .ok_or("`api_key_env` takes the name of a variable, such as `MY_API_KEY`")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Sample(pub Value);

impl TryFrom<toml::Value> for Sample {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        to_json(value).map(Self)
    }
}

fn to_json(value: toml::Value) -> Result<Value, String> {
    let number = |text: String| Number::parse(&text).map(Value::Number).map_err(|_| format!("JSON has no `{text}`"));
    match value {
        toml::Value::String(text) => Ok(text.into()),
        toml::Value::Integer(integer) => number(integer.to_string()),
        toml::Value::Float(float) => number(format!("{float:?}")),
        toml::Value::Boolean(flag) => Ok(Value::Bool(flag)),
        toml::Value::Datetime(time) => Ok(time.to_string().into()),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => {
            let entries = table.into_iter().map(|(key, value)| Ok((key.into(), to_json(value)?)));
            entries.collect::<Result<_, _>>().map(Value::Object)
        }
    }
}

impl File {
    pub fn parse(text: &str, path: &Path) -> Result<Self, Failure> {
        let at =
            |offset, message: &str| invalid(format!("{}, line {}: {message}", path.display(), line_of(text, offset)));
        let written: Written = toml::from_str(text).map_err(|error| {
            let (message, help) = reword(error.message());
            let offset = error.span().map_or(0, |span| span.start);
            let line = text.lines().nth(line_of(text, offset) - 1).unwrap_or_default();
            at(offset, &message).with_optional_help(help.or_else(|| lookalike(line)))
        })?;

        let mut file = Self { args: written.args, cache: written.cache, ..Self::default() };
        for (name, table) in written.providers {
            file.add_provider(name.get_ref(), table).map_err(|message| at(name.span().start, &message))?;
        }
        file.models = written.models.iter().map(|(name, id)| (name.get_ref().clone(), id.clone())).collect();
        for (name, id) in &written.models {
            file.check_alias(name.get_ref(), id).map_err(|message| at(name.span().start, &message))?;
        }
        for (id, price) in written.prices {
            file.add_price(id.get_ref(), price).map_err(|message| at(id.span().start, &message))?;
        }
        if let Some(id) = written.fallback_model {
            if let Some(text) = id.get_ref().literal().filter(|text| !file.models.contains_key(text)) {
                file.split(&text).map_err(|message| at(id.span().start, &message))?;
            }
            file.fallback_model = Some(id.into_inner());
        }
        Ok(file)
    }

    /// Like [`model::split`], but also requires the provider to be built in or declared in this file.
    pub fn split<'a>(&self, id: &'a str) -> Result<(&'a str, &'a str, ModelKind), String> {
        let parts @ (provider, ..) = model::split(id).map_err(|message| {
            match halo_check::nearest(id, self.models.keys().map(String::as_str)) {
                _ if self.models.contains_key(id) => {
                    format!("`{id}` is an alias, and the model's own id is needed here")
                }
                Some(near) => format!("there is no model `{id}`; did you mean the alias `{near}`?"),
                None => message,
            }
        })?;
        let known = || model::PROVIDERS.iter().copied().chain(self.providers.keys().map(String::as_str));
        if known().any(|name| name == provider) {
            return Ok(parts);
        }
        Err(match halo_check::nearest(provider, known()) {
            Some(near) => format!("`{id}` names the unknown provider `{provider}`; did you mean `{near}`?"),
            None => format!("`{id}` names an unknown provider; declare `[providers.{provider}]` in halo.toml"),
        })
    }

    fn add_provider(&mut self, name: &str, table: ProviderTable) -> Result<(), String> {
        let name = if name == "gemini" { "google" } else { name };
        let built_in = endpoint::built_in(name);
        if name.is_empty() || name.contains('/') {
            return Err(format!("`{name}` cannot name a provider, which is the part of a model id before `/`"));
        }
        if built_in.is_none() && Cloud::of(name, None).is_none() && model::PROVIDERS.contains(&name) {
            return Err(format!("`{name}/…` models use no server; give this provider another name"));
        }
        if table.cloud.is_some() && table.cloud != Cloud::of(name, None) && model::PROVIDERS.contains(&name) {
            return Err(format!("`{name}` is a built-in provider; give this one another name"));
        }
        let cloud = Cloud::of(name, Some(&table));
        Cloud::check(cloud, name, &table)?;
        if built_in.is_none() && cloud.is_none() && table.base_url.is_none() {
            return Err(format!("`[providers.{name}]` needs a `base_url`"));
        }
        let api = table.api_for(name);
        // On its other APIs, llama-server accepts a schema but silently ignores it.
        if table.grammar == Some(true) && !matches!(api, Api::Chat | Api::Ollama) {
            return Err(format!(
                "`grammar = true` needs chat completions or Ollama's API, which `{name}` does not use"
            ));
        }
        if table.context_tokens.is_some() && api != Api::Ollama {
            return Err(format!("`context_tokens` is a setting of Ollama's API, which `{name}` does not use"));
        }
        if table.pdf == Some(true) && api == Api::Ollama {
            return Err(format!("`pdf = true` cannot work for `{name}`, because Ollama's API takes no PDF"));
        }
        match self.providers.insert(name.into(), table) {
            Some(_) => Err("`gemini` and `google` are one provider; keep one table".into()),
            None => Ok(()),
        }
    }

    fn check_alias(&self, name: &str, id: &Template) -> Result<(), String> {
        let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        if model::split(name).is_ok() {
            return Err(format!("`{name}` is a model's id, so it cannot be an alias"));
        }
        if !is_word {
            return Err(format!(
                "`{name}` cannot be an alias: use a letter, and then letters, digits, `_`, `-` and `.`"
            ));
        }
        if let Some(id) = id.literal() {
            self.split(&id)?;
        }
        Ok(())
    }

    fn add_price(&mut self, id: &str, price: Schedule) -> Result<(), String> {
        let (provider, name, kind) = self.split(id)?;
        if kind.is_in_process() || provider == "claude" {
            return Err(format!("`{id}` reports its own cost, so it takes no price"));
        }
        match self.prices.insert(format!("{provider}/{name}"), price) {
            Some(_) => Err(format!("`{provider}/{name}` has two prices")),
            None => Ok(()),
        }
    }
}

/// Returns a hint if the line has a lookalike character, as text pasted from a web page or a word
/// processor often does. The TOML parser's own message does not point this out.
fn lookalike(line: &str) -> Option<String> {
    line.chars().find_map(|character| match character {
        '\u{a0}' | '\u{202f}' => Some("the line has a no-break space, which TOML does not take for a space".into()),
        '“' | '”' | '„' => Some("the line has a typographic quote, which TOML does not take for a quote".into()),
        _ => None,
    })
}

/// Rewrites serde's "unknown field" error as a message and a help text. serde lists every alias of
/// every field, which is less useful than suggesting the closest one.
fn reword(message: &str) -> (String, Option<String>) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(key) = quoted.next().filter(|_| message.starts_with("unknown field")) else {
        return (message.trim_end().into(), None);
    };
    let help = match (key, halo_check::nearest(key, quoted)) {
        ("api_key" | "key", _) => "put the key in `.env`, and give its variable's name as `api_key_env`".into(),
        (_, Some(near)) => format!("write `{near}`"),
        (_, None) => format!("the settings here are {}", settings_like(message)),
    };
    (format!("unknown setting `{key}`"), Some(help))
}

/// The canonical setting names of the table that serde's error is about, recognised by the fields that it lists.
fn settings_like(listed: &str) -> &'static str {
    if listed.contains("`api_key_env`") && listed.contains("`grammar`") {
        "`base_url`, `api_key_env`, `api`, `headers`, `extra_body`, `grammar`, `requests_per_minute`, `concurrency`, \
         `stall_seconds`, `deadline_seconds`, `context_tokens`, `vision`, `pdf`, `cloud`, `endpoint`, `region`, \
         `project` and `profile`"
    } else if listed.contains("`cached_input`") && listed.contains("`output`") {
        "`input`, `output`, `cached_input` and `start_date`; a model id needs quotes, as in \
         `[prices.\"openai/gpt-6-luna\"]`"
    } else if listed.ends_with("`max_megabytes`") {
        "only `max_megabytes`"
    } else {
        "`fallback_model`, `[models]`, `[cache]`, `[providers.NAME]`, `[prices.\"provider/model\"]` and `[args]`"
    }
}
