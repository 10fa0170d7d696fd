//! The secrets that a provider's requests carry: its key or its identity on a cloud, and its headers.

use halo_check::model::PROVIDERS;
use halo_core::{Culprit, ErrorKind, Failure};
use reqwest::header::HeaderMap;

use super::Config;
use super::cloud::Cloud;
use super::endpoint::{Address, Api, built_in};
use super::file::ProviderTable;
use crate::credentials::{Identity, SECRET_VARIABLES};
use crate::http::secret_header;

/// A shorter key is taken to be a placeholder, such as `ollama` or `lm-studio`, for a server that needs no key.
const SHORTEST_KEY: usize = 16;
/// Masking a shorter value in a server's message would garble it, and hide nothing that is hard to guess.
const SHORTEST_SECRET: usize = 5;
const MASK: &str = "[key]";
const AUTHORIZATION: &str = "authorization";
/// Parts of the names of headers that carry a credential.
const SECRET_HEADERS: [&str; 5] = ["auth", "cookie", "key", "secret", "token"];
/// The headers that OpenAI's own SDK fills from these variables.
const OPENAI_HEADERS: [(&str, &str); 2] =
    [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];

/// Does not derive `Debug`, because it holds secrets.
pub(crate) struct Access {
    /// The key's header and the provider's own. The error says which value cannot be sent.
    pub headers: Result<HeaderMap, String>,
    /// Who signs in to a cloud for which there is no key.
    pub identity: Option<Identity>,
    /// The variable that the key was read from or, if there is no key, all the variables that were tried.
    key_variables: Vec<String>,
    has_key: bool,
    /// Whether halo.toml gives the provider `headers`.
    has_headers: bool,
    missing: Option<Missing>,
    secrets: Vec<String>,
}

/// Something without which no request is sent.
pub(super) struct Missing {
    what: String,
    /// Those of which one has to be set, formatted for an error message.
    variables: String,
    help: String,
}

impl Missing {
    pub fn new(what: String, variables: &[impl AsRef<str>], help: String) -> Self {
        Self { what, variables: either(variables), help }
    }
}

/// The variables that may hold the key of a provider that has this name.
fn usual_keys(provider: &str) -> &'static [&'static str] {
    let on_cloud = Cloud::of(provider, None).map(Cloud::key_variables);
    on_cloud.or_else(|| Some(built_in(provider)?.key_variables)).unwrap_or_default()
}

impl Config {
    pub(super) fn access(
        &self,
        provider: &str,
        table: &ProviderTable,
        address: &mut Address,
        mut missing: Option<Missing>,
    ) -> Access {
        let cloud = self.cloud(provider);
        let mut key_variables: Vec<String> = match &table.api_key_env {
            Some(name) => vec![name.0.clone()],
            // An ordinary server that only shares a cloud's name must not be sent that cloud's key.
            None if cloud != Cloud::of(provider, None) => Vec::new(),
            None => usual_keys(provider).iter().map(|name| (*name).into()).collect(),
        };
        let key = key_variables.iter().find_map(|name| Some((name.clone(), self.trimmed(name)?)));
        let key_header =
            key_header(table.api_for(provider), cloud, key.as_ref().map(|(variable, _)| variable.as_str()));
        let (mut headers, mut secrets) = (Vec::new(), Vec::new());
        if let Some((variable, key)) = &key {
            let value = if key_header == AUTHORIZATION { format!("Bearer {key}") } else { key.clone() };
            let unsendable = |_| format!("`{variable}` holds a control character, or one that is not ASCII");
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
        for (header, variable) in OPENAI_HEADERS.iter().filter(|_| provider == "openai") {
            self.trimmed(variable).into_iter().for_each(|value| add(header, value));
        }
        for (name, value) in &table.headers.0 {
            match value.fill(self) {
                Ok(value) => add(name, value),
                Err(unset) => missing = missing.or(Some(unset.missing("headers"))),
            }
        }
        secrets.extend(self.header_variables(table).chain(address.url.password().map(Into::into)));
        secrets.extend(table.extra_body.variables().into_iter().filter_map(|name| self.trimmed(name)));
        // Some gateways take their key in the query. Azure's errors are often about the version there.
        let query = address.url.query_pairs().filter(|(name, _)| name != "api-version");
        secrets.extend(query.map(|(_, value)| value.into_owned()));

        let has_own_key = [AUTHORIZATION, key_header].iter().any(|name| table.headers.0.contains_key(*name));
        let needs_key = key.is_none() && (table.api_key_env.is_some() || address.is_vendor && !has_own_key);
        let service = address.service.take().filter(|_| needs_key && table.api_key_env.is_none());
        if needs_key && service.is_none() {
            let help = "a `.env` file beside the program can hold the key".into();
            missing = missing.or(Some(Missing::new("a key".into(), &key_variables, help)));
        }
        let identity = service.map(|service| Identity::new(service, self.all_variables()));
        // A later header replaces an earlier one of its name.
        let headers = headers.into_iter().try_fold(HeaderMap::new(), |mut all, header| {
            header.map(|(name, value)| all.insert(name, value)).map(|_| all)
        });
        let has_headers = !table.headers.0.is_empty();
        Access { headers, identity, key_variables, has_key: key.is_some(), has_headers, missing, secrets }
    }

    /// The values of the variables that the provider's headers read.
    fn header_variables<'a>(&'a self, table: &'a ProviderTable) -> impl Iterator<Item = String> {
        table.headers.0.values().flat_map(|value| value.variables()).filter_map(|name| self.trimmed(name))
    }

    /// The keys and header values of every provider, whether or not a program uses it.
    pub(crate) fn provider_keys(&self) -> impl Iterator<Item = String> {
        let tables = self.file.providers.values();
        let known = PROVIDERS.iter().flat_map(|provider| usual_keys(provider)).chain(SECRET_VARIABLES);
        let declared = tables.clone().filter_map(|table| Some(table.api_key_env.as_ref()?.0.as_str()));
        let keys = known.copied().chain(declared).filter_map(|name| self.env(name));
        let written = tables.clone().flat_map(|table| &table.headers.0);
        // A tool's data is masked with these, and may well hold a value such as `application/json`.
        let written = written.filter(|(name, _)| SECRET_HEADERS.iter().any(|word| name.contains(word)));
        let written = written.filter_map(|(_, value)| value.literal());
        let headers = tables.flat_map(|table| self.header_variables(table)).chain(written);
        keys.chain(headers).filter(|key| key.trim().len() >= SHORTEST_KEY)
    }
}

fn key_header(api: Api, cloud: Option<Cloud>, variable: Option<&str>) -> &'static str {
    match (api, variable) {
        (_, Some("ANTHROPIC_AUTH_TOKEN" | "AZURE_OPENAI_AD_TOKEN" | "CLOUDSDK_AUTH_ACCESS_TOKEN")) => AUTHORIZATION,
        _ if cloud == Some(Cloud::Azure) => "api-key",
        (Api::Anthropic, _) => "x-api-key",
        (Api::Gemini, _) => "x-goog-api-key",
        _ => AUTHORIZATION,
    }
}

fn either(variables: &[impl AsRef<str>]) -> String {
    variables.iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(" or ")
}

impl Access {
    /// The variables of which one has to be set, formatted for an error message. `None` if nothing is missing.
    pub fn missing(&self) -> Option<String> {
        self.missing.as_ref().map(|missing| missing.variables.clone())
    }

    /// Fails if the model with this id lacks its key, or another variable.
    pub fn require(&self, id: &str) -> Result<(), Failure> {
        let Some(Missing { what, variables, help }) = &self.missing else { return Ok(()) };
        let message =
            format!("`{id}` needs {what}: set {variables}, or run the embedded model with `--model local/default`");
        Err(Failure::new(ErrorKind::ProviderError, message).with_help(help).due_to(Some(Culprit::Key)))
    }

    /// What to check when the server has refused the credentials. `table` says where the provider's settings are.
    pub fn advice(&self, table: &str) -> String {
        if let Some(source) = self.identity.as_ref().and_then(Identity::source) {
            return format!("check {source}, with which Halo signed in");
        }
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
        let granted = self.identity.as_ref().map(Identity::secrets).unwrap_or_default();
        let mut secrets: Vec<_> =
            self.secrets.iter().chain(&granted).filter(|it| it.len() >= SHORTEST_SECRET).collect();
        // The longest goes first, so that masking one leaves no rest of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.to_owned(), |text, secret| mask(&text, secret))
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
