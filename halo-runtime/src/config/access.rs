//! The secrets that a provider's requests carry: its key and its headers.

use halo_check::model::PROVIDERS;
use halo_core::{ErrorKind, Failure};
use reqwest::header::HeaderMap;
use url::Url;

use super::Config;
use super::endpoint::{Api, built_in};
use super::file::ProviderTable;
use super::template::Unset;
use crate::http::secret_header;

/// A shorter key is taken to be a placeholder, such as `ollama` or `lm-studio`, for a server that needs no key.
const SHORTEST_KEY: usize = 16;
/// Masking a shorter value in a server's message would garble it, and hide nothing that is hard to guess.
const SHORTEST_SECRET: usize = 5;
const MASK: &str = "[key]";
const AUTHORIZATION: &str = "authorization";
/// The headers that OpenAI's own SDK fills from these variables.
const OPENAI_HEADERS: [(&str, &str); 2] =
    [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];

/// Does not derive `Debug`, because it holds secrets.
pub(crate) struct Access {
    /// The key's header and the provider's own. The error says which value cannot be sent.
    pub headers: Result<HeaderMap, String>,
    /// The variable that the key was read from or, if there is no key, all the variables that were tried.
    key_variables: Vec<String>,
    has_key: bool,
    /// Whether halo.toml gives the provider `headers`.
    has_headers: bool,
    /// Variables of which one has to be set before any request is sent.
    missing: Vec<String>,
    /// The longest is first, so that masking one leaves no rest of another.
    secrets: Vec<String>,
}

impl Config {
    /// `is_vendor` says that the server is known to want a key.
    pub(super) fn access(&self, table: &ProviderTable, usual: &[&str], url: &Url, api: Api, is_vendor: bool) -> Access {
        let mut key_variables: Vec<String> = match &table.api_key_env {
            Some(name) => vec![name.0.clone()],
            None => usual.iter().map(|name| (*name).into()).collect(),
        };
        let key = key_variables.iter().find_map(|name| Some((name.clone(), self.trimmed(name)?)));
        let key_header = key_header(api, key.as_ref().map(|(variable, _)| variable.as_str()));
        let (mut headers, mut secrets, mut missing) = (Vec::new(), Vec::new(), Vec::new());
        if let Some((variable, key)) = &key {
            let value = if key_header == AUTHORIZATION { format!("Bearer {key}") } else { key.clone() };
            let unsendable = |_| format!("`{variable}` holds a control character");
            headers.push(secret_header(key_header, &value).map_err(unsendable));
            secrets.push(key.clone());
            key_variables = vec![variable.clone()];
        }
        let mut add = |name: &str, value: String| {
            headers.push(secret_header(name, &value));
            // A server may quote a token without its scheme.
            secrets.extend(value.rsplit_once(' ').map(|(_, token)| token.to_owned()));
            secrets.push(value.trim().into());
        };
        for (header, variable) in OPENAI_HEADERS.iter().filter(|_| usual == ["OPENAI_API_KEY"]) {
            self.trimmed(variable).into_iter().for_each(|value| add(header, value));
        }
        for (name, value) in &table.headers.0 {
            match value.fill(self) {
                Ok(value) => add(name, value),
                Err(Unset(variable)) => missing = vec![variable],
            }
        }
        secrets.extend(self.header_variables(table).chain(url.password().map(Into::into)));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));

        let has_own_key = [AUTHORIZATION, key_header].iter().any(|name| table.headers.0.contains_key(*name));
        if key.is_none() && (table.api_key_env.is_some() || is_vendor && !has_own_key) {
            missing = key_variables.clone();
        }
        // A later header replaces an earlier one of its name.
        let headers = headers.into_iter().try_fold(HeaderMap::new(), |mut all, header| {
            header.map(|(name, value)| all.insert(name, value)).map(|_| all)
        });
        let has_headers = !table.headers.0.is_empty();
        Access { headers, key_variables, has_key: key.is_some(), has_headers, missing, secrets }
    }

    /// The values of the variables that the provider's headers read.
    fn header_variables<'a>(&'a self, table: &'a ProviderTable) -> impl Iterator<Item = String> {
        table.headers.0.values().flat_map(|value| value.variables()).filter_map(|name| self.trimmed(name))
    }

    /// The keys and header values of every provider, whether or not a program uses it.
    pub(crate) fn provider_keys(&self) -> impl Iterator<Item = String> {
        let tables = self.file.providers.values();
        let known = PROVIDERS.iter().filter_map(|provider| built_in(provider)).flat_map(|known| known.key_variables);
        let declared = tables.clone().filter_map(|table| Some(table.api_key_env.as_ref()?.0.as_str()));
        let keys = known.copied().chain(declared).filter_map(|name| self.env(name));
        let written = tables.clone().flat_map(|table| table.headers.0.values()).filter_map(|value| value.literal());
        let headers = tables.flat_map(|table| self.header_variables(table)).chain(written);
        keys.chain(headers).filter(|key| key.trim().len() >= SHORTEST_KEY)
    }
}

fn key_header(api: Api, variable: Option<&str>) -> &'static str {
    match (api, variable) {
        (_, Some("ANTHROPIC_AUTH_TOKEN")) => AUTHORIZATION,
        (Api::Anthropic, _) => "x-api-key",
        (Api::Gemini, _) => "x-goog-api-key",
        _ => AUTHORIZATION,
    }
}

fn either(variables: &[String]) -> String {
    variables.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" or ")
}

impl Access {
    /// The variables of which one has to be set, formatted for an error message. `None` if nothing is missing.
    pub fn missing(&self) -> Option<String> {
        (!self.missing.is_empty()).then(|| either(&self.missing))
    }

    /// Fails if the model with this id lacks its key.
    pub fn require(&self, id: &str) -> Result<(), Failure> {
        let Some(names) = self.missing() else { return Ok(()) };
        let message =
            format!("`{id}` needs a key: set {names}, or run the embedded model with `--model local/default`");
        Err(Failure::new(ErrorKind::ProviderError, message)
            .with_help("a `.env` file beside the program can hold the key"))
    }

    /// What to check when the server has refused the credentials. `table` says where the provider's settings are.
    pub fn advice(&self, table: &str) -> String {
        match (self.has_key, self.has_headers, either(&self.key_variables)) {
            (true, false, names) => format!("check the key in {names}"),
            (true, true, names) => format!("check the key in {names}, and `headers` {table}"),
            (false, true, _) => format!("check `headers` {table}"),
            (false, false, names) if names.is_empty() => format!("the server wants a key: set `api_key_env` {table}"),
            (false, false, names) => format!("the server wants a key: set {names}"),
        }
    }

    /// Hides the secrets in a server's message.
    pub fn mask(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| mask(&text, secret))
    }
}

/// A secret that is a short word is masked only where it stands alone.
fn mask(text: &str, secret: &str) -> String {
    let is_word = secret.len() < SHORTEST_KEY && secret.chars().all(char::is_alphabetic);
    if !is_word {
        return text.replace(secret, MASK);
    }
    let is_apart = |character: char| !character.is_alphabetic();
    let runs = text.split_inclusive(is_apart);
    runs.map(|run| if run.trim_end_matches(is_apart) == secret { run.replace(secret, MASK) } else { run.into() })
        .collect()
}
