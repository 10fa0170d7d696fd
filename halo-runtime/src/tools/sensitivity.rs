//! Decides which of the environment variables that tools read are secrets, and which are ordinary settings.
//!
//! Masking a setting corrupts data, and not masking a secret leaks it. So a variable is classified first by where the
//! tool's declaration uses it, then by its name, and last by what its value looks like.

use std::collections::BTreeSet;

use halo_check::ir::{Program, Setting, SettingPart, ToolId, ToolProvider};
use percent_encoding::percent_decode_str;
use url::Url;

use super::secrets::Secret;
use crate::config::Config;

/// A name suggests a secret if any of its words is one of these.
const SECRET_WORDS: &str = "AUTH AUTHORIZATION BEARER CERT COOKIE CRED CREDENTIAL CREDENTIALS CREDS CVC CVV DSN HOOK \
    JWT KEY KEYS OTP PASS PAT PIN PRIVATE PW PWD SALT SESSION SIG SIGNATURE SK SSN TOTP";
/// These also count at the end of a longer word, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str = "APIKEY PASSCODE PASSPHRASE PASSWD PASSWORD SECRET SECRETS TOKEN WEBHOOK";
/// A name suggests an ordinary setting if its last word is one of these.
const SETTING_WORDS: &str = "BRANCH BUCKET CI COUNT COUNTRY CURRENCY DATE DEBUG DIR DIRECTORY DOMAIN ENV ENVIRONMENT \
    FILE FOLDER FORMAT HOME HOST HOSTNAME LANG LANGUAGE LEVEL LIMIT LOCALE LOG MODE MODEL NAME NAMESPACE PATH PORT \
    PROFILE PROJECT REGION RETRIES ROOT SIZE STAGE TABLE TARGET TIMEOUT TMPDIR TYPE TZ USER USERNAME VERSION YEAR ZONE";
const URL_WORDS: &str = "ENDPOINT URI URL";

/// A shorter value is never masked: it is trivial to guess, and occurs in nearly every text.
const SHORTEST_SECRET: usize = 3;
/// A shorter secret is masked only in the output of tools that could know it. Elsewhere a match is too
/// likely to be a row id or an ordinary word.
const SHORTEST_EVERYWHERE: usize = 4;

/// Where a tool's declaration reads a variable.
#[derive(Clone, Copy, PartialEq)]
enum SettingRole<'p> {
    Key,
    Path,
    Url,
    /// A path or a URL, as its value says.
    Location,
    Command,
    /// In `env:`, under this name.
    Environment(&'p str),
    /// In `headers:`, under this name.
    Header(&'p str),
}

struct Use<'p> {
    tool: ToolId,
    name: &'p str,
    place: SettingRole<'p>,
}

fn uses(program: &Program) -> Vec<Use<'_>> {
    let mut uses = Vec::new();
    for (tool, declared) in (0..).map(ToolId).zip(&program.tools) {
        for (place, setting) in settings(&declared.provider) {
            uses.extend(setting.0.iter().filter_map(|part| match part {
                SettingPart::Env { name, .. } => Some(Use { tool, name, place }),
                SettingPart::Text(_) => None,
            }));
        }
    }
    uses
}

fn settings(provider: &ToolProvider) -> Vec<(SettingRole<'_>, &Setting)> {
    fn environment(env: &[(String, Setting)]) -> impl Iterator<Item = (SettingRole<'_>, &Setting)> {
        env.iter().map(|(name, value)| (SettingRole::Environment(name), value))
    }
    match provider {
        ToolProvider::Signals(_) | ToolProvider::Host(_) => Vec::new(),
        ToolProvider::McpStdio { command, env } => environment(env).chain([(SettingRole::Command, command)]).collect(),
        ToolProvider::Bash { cwd, env } => {
            environment(env).chain(cwd.iter().map(|cwd| (SettingRole::Path, cwd))).collect()
        }
        ToolProvider::McpHttp { url, api_key, headers } | ToolProvider::Http { url, api_key, headers, .. } => {
            let headers = headers.iter().map(|(name, value)| (SettingRole::Header(name), value));
            api_key.iter().map(|key| (SettingRole::Key, key)).chain(headers).chain([(SettingRole::Url, url)]).collect()
        }
        ToolProvider::Workspace { dir: path, .. } | ToolProvider::Sqlite { path, .. } => {
            vec![(SettingRole::Path, path)]
        }
        ToolProvider::Postgres { url, .. } => vec![(SettingRole::Url, url)],
        ToolProvider::Index { location, table, .. } => {
            // A variable that is only a part of the location may be the password in a URL.
            let role = if location.0.len() == 1 { SettingRole::Location } else { SettingRole::Url };
            table.iter().map(|table| (SettingRole::Path, table)).chain([(role, location)]).collect()
        }
    }
}

/// The variables that the program's tools read.
pub(crate) fn variable_names(program: &Program) -> BTreeSet<&str> {
    uses(program).iter().map(|it| it.name).collect()
}

/// The kind of output that is being masked.
#[derive(Clone, Copy)]
pub(crate) enum Output<'a> {
    /// The string is the command for a `Bash` tool, and is empty for other tools.
    ToolResult(ToolId, &'a str),
    ToolError(ToolId),
    /// What a CLI agent says.
    Agent,
}

/// The secrets to mask in this output. They include the model providers' keys, since a tool can print `.env`.
pub(crate) fn secrets_in(output: Output, program: &Program, config: &Config) -> Vec<Secret> {
    let uses = uses(program);
    let mut secrets: Vec<_> = config.provider_keys().map(|key| Secret::new(&key)).collect();
    for name in variable_names(program) {
        let Some(value) = config.env(name) else { continue };
        let variable = Variable { value: value.trim(), uses: uses.iter().filter(|it| it.name == name).collect() };
        secrets.extend(variable.secrets_in(output, program));
    }
    secrets
}

enum Sensitivity {
    Setting,
    /// These parts of the value are secret.
    Secret(Vec<String>),
    /// A plain word or number, in a variable whose name suggests neither a secret nor a setting.
    Unknown,
}

struct Variable<'a> {
    value: &'a str,
    uses: Vec<&'a Use<'a>>,
}

impl Variable<'_> {
    /// Its own name, and those that a child process knows it by.
    fn names(&self) -> BTreeSet<&str> {
        let aliases = self.uses.iter().filter_map(|it| match it.place {
            SettingRole::Environment(alias) => Some(alias),
            _ => None,
        });
        self.uses.iter().map(|it| it.name).chain(aliases).collect()
    }

    fn sensitivity(&self) -> Sensitivity {
        let (value, names) = (self.value, self.names());
        let stands_at = |place| self.uses.iter().any(|it| it.place == place);
        let ends_in = |list| names.iter().any(|name| words(name).last().is_some_and(|word| is_listed(word, list)));
        let whole = || Sensitivity::Secret([value.to_owned()].into_iter().chain(url_password(value)).collect());
        if stands_at(SettingRole::Key) {
            return whole();
        }
        let headers = self.uses.iter().filter_map(|it| match it.place {
            SettingRole::Header(header) => Some(header),
            _ => None,
        });
        if headers.clone().next().is_some() {
            // A plain word, such as a tenant's name, is likely to be in the data too, which masking would alter.
            let is_word = is_plain(value) && !headers.chain(names.iter().copied()).any(names_a_secret);
            return if is_word { Sensitivity::Unknown } else { whole() };
        }
        let is_path = stands_at(SettingRole::Path) || stands_at(SettingRole::Location) && !value.contains("://");
        if is_path || names.contains("PWD") || matches!(value, "true" | "false") {
            return Sensitivity::Setting;
        }
        let (sounds_secret, sounds_plain) = (names.iter().any(|name| names_a_secret(name)), ends_in(SETTING_WORDS));
        let url = if value.contains("://") {
            Url::parse(value).ok()
        } else {
            // A variable used in a URL could be a token rather than a host, so that alone does not make it a URL.
            let is_url = ends_in(URL_WORDS) || stands_at(SettingRole::Url) && value.contains('/');
            Url::parse(&format!("https://{value}")).ok().filter(|_| is_url)
        };
        match (url, sounds_secret, sounds_plain) {
            (_, true, false) => whole(),
            (Some(url), ..) if holds_a_credential(&url) => whole(),
            (Some(_), ..) | (None, false, true) => Sensitivity::Setting,
            (None, ..) if is_plain(value) => Sensitivity::Unknown,
            (None, ..) => whole(),
        }
    }

    fn secrets_in(&self, output: Output, program: &Program) -> Vec<Secret> {
        let tool = match output {
            Output::ToolResult(tool, _) | Output::ToolError(tool) => Some(tool),
            Output::Agent => None,
        };
        let is_given = self.uses.iter().any(|it| Some(it.tool) == tool);
        // A child process can read `.env`, so it may know variables that were not passed to it.
        let runs_programs = tool.is_some_and(|tool| {
            matches!(program[tool].provider, ToolProvider::Bash { .. } | ToolProvider::McpStdio { .. })
        });
        let is_asked_for = match output {
            Output::ToolResult(_, command) => {
                let names = self.names();
                command.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').any(|word| names.contains(word))
            }
            // An error is not data, so nothing is lost by masking it.
            Output::ToolError(_) => true,
            Output::Agent => false,
        };
        let shortest = if is_given || runs_programs { SHORTEST_SECRET } else { SHORTEST_EVERYWHERE };
        let is_long_enough = |value: &str| value.chars().count() >= shortest;
        match self.sensitivity() {
            Sensitivity::Secret(parts) => {
                parts.iter().filter(|part| is_long_enough(part)).map(|part| Secret::new(part)).collect()
            }
            Sensitivity::Setting => Vec::new(),
            Sensitivity::Unknown if !is_long_enough(self.value) => Vec::new(),
            Sensitivity::Unknown if is_given && is_asked_for => vec![Secret::Word(self.value.into())],
            Sensitivity::Unknown if runs_programs => {
                let assigned = |name: &str| Secret::Assigned { name: name.into(), value: self.value.into() };
                self.names().into_iter().map(assigned).collect()
            }
            Sensitivity::Unknown => Vec::new(),
        }
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|it: char| !it.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

fn names_a_secret(name: &str) -> bool {
    words(&name.to_ascii_uppercase())
        .any(|word| is_listed(word, SECRET_WORDS) || SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending)))
}

/// Extracts a URL's password, which needs masking separately because a server may quote it without the URL.
fn url_password(value: &str) -> Option<String> {
    let url = Url::parse(value).ok()?;
    let in_query = || Some(url.query_pairs().find(|(name, _)| names_a_secret(name))?.1.into_owned());
    url.password().map(|password| percent_decode_str(password).decode_utf8_lossy().into_owned()).or_else(in_query)
}

/// Whether the URL seems to contain a credential. The path is checked too, because that is where a
/// webhook's token goes.
fn holds_a_credential(url: &Url) -> bool {
    url.password().is_some()
        || url.query_pairs().any(|(name, value)| names_a_secret(&name) || !is_plain(&value))
        || !url.path().split('/').chain([url.username()]).all(is_plain)
}

/// A few words and small numbers, such as `prod`, `eu-west-1` or `v2.14`, and nothing that looks generated.
fn is_plain(value: &str) -> bool {
    let is_plain_run = |run: &str| {
        let is_word = run.chars().all(char::is_alphabetic)
            && (!run.chars().skip(1).any(char::is_uppercase) || !run.chars().any(char::is_lowercase));
        match run.chars().count() {
            0..=4 => run.chars().all(char::is_alphanumeric),
            5 => is_word || run.chars().all(|it| it.is_ascii_digit()),
            6..=14 => is_word,
            _ => false,
        }
    };
    value.chars().count() <= 24
        && value.chars().filter(char::is_ascii_digit).count() <= 8
        && value.split([' ', '-', '_', '.', '/', ':', ',']).all(is_plain_run)
}
