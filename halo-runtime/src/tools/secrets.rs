//! Masks the values of `Env.NAME` in what a tool gives back.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use halo_check::ir::{Program, Setting, SettingPart, ToolProvider};
use percent_encoding::percent_decode_str;
use regex::{Regex, RegexBuilder};

use crate::effect::ToolSpec;
use crate::value::Value;

const MASK: &str = "[masked]";
/// A shorter value, such as `.` or `1`, is no secret, and masking it would ruin every result.
const MIN_LENGTH: usize = 4;
/// Of a long message, this many characters are kept at each end.
const MESSAGE_END: usize = 1500;

/// The variables that the program's tools read.
pub(crate) fn secret_names(program: &Program) -> BTreeSet<String> {
    let parts = program.tools.iter().flat_map(|tool| settings(&tool.provider)).flat_map(|setting| &setting.0);
    parts.filter_map(|part| if let SettingPart::Env { name, .. } = part { Some(name.clone()) } else { None }).collect()
}

fn settings(provider: &ToolProvider) -> Vec<&Setting> {
    match provider {
        ToolProvider::Signals(_) => Vec::new(),
        ToolProvider::McpStdio { command, env } => env.iter().map(|(_, value)| value).chain([command]).collect(),
        ToolProvider::Bash { cwd, env } => env.iter().map(|(_, value)| value).chain(cwd).collect(),
        ToolProvider::McpHttp { url, api_key } | ToolProvider::Http { url, api_key, .. } => {
            api_key.iter().chain([url]).collect()
        }
        ToolProvider::Workspace { dir: only, .. }
        | ToolProvider::Sqlite { path: only, .. }
        | ToolProvider::Postgres { url: only, .. } => vec![only],
    }
}

pub(crate) struct Secrets {
    /// `None` with nothing to mask. After an error nothing may be shown at all.
    pattern: Result<Option<Regex>, regex::Error>,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut secrets = Vec::new();
        for value in values {
            // A server knows a URL's password by itself, and may quote it so.
            let url = url::Url::parse(&value).ok();
            let password = url.as_ref().and_then(url::Url::password);
            secrets.extend(password.map(|password| percent_decode_str(password).decode_utf8_lossy().into_owned()));
            secrets.push(value.trim().to_owned());
        }
        secrets.retain(|secret| secret.chars().count() >= MIN_LENGTH);
        // The first alternative wins, and one secret may start with another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let alternatives: Vec<String> = secrets.iter().map(|secret| secret.chars().map(spellings).collect()).collect();
        let build = || RegexBuilder::new(&alternatives.join("|")).size_limit(1 << 28).build();
        Self { pattern: (!alternatives.is_empty()).then(build).transpose() }
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.pattern {
            Ok(None) => text.into(),
            Ok(Some(pattern)) => pattern.replace_all(text, MASK),
            Err(_) => MASK.into(),
        }
    }

    /// Masked first and shortened second, so that no cut leaves half of a secret.
    pub fn message(&self, text: &str) -> String {
        let text = self.mask(text.trim());
        match (text.char_indices().nth(MESSAGE_END), text.char_indices().nth_back(MESSAGE_END)) {
            (Some((head, _)), Some((tail, _))) if head < tail => format!("{} […] {}", &text[..head], &text[tail..]),
            _ => text.into_owned(),
        }
    }

    pub fn mask_value(&self, value: Value) -> Result<Value, String> {
        match &self.pattern {
            Ok(None) => Ok(value),
            Ok(Some(_)) => self.masked_copy(&value),
            Err(_) => Err("an `Env` value is too long to be masked".into()),
        }
    }

    fn masked_copy(&self, value: &Value) -> Result<Value, String> {
        let replaced = |text| if let Cow::Owned(masked) = self.mask(text) { masked.into() } else { value.clone() };
        Ok(match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::Number(number) => replaced(number.as_str()),
            Value::String(text) => replaced(text),
            Value::Array(items) => items.iter().map(|item| self.masked_copy(item)).collect::<Result<_, _>>()?,
            Value::Object(object) => {
                let mut keys = HashSet::new();
                let fields = object.entries().iter().map(|(key, field)| {
                    let key = self.mask(key);
                    if !keys.insert(key.clone()) {
                        return Err(format!("two fields are both named `{key}` once `Env` values are masked"));
                    }
                    Ok((key.as_ref().into(), self.masked_copy(field)?))
                });
                Value::Object(fields.collect::<Result<_, String>>()?)
            }
        })
    }

    pub(super) fn mask_method(&self, method: ToolSpec) -> Result<ToolSpec, String> {
        let parameters = self.mask_value(Value::from_serialize(&method.parameters)?)?;
        let parameters = serde_json::to_value(parameters).map_err(|error| error.to_string())?;
        Ok(ToolSpec { description: self.mask(&method.description).into_owned(), parameters, name: method.name })
    }
}

/// A pattern for the character as it is, URL-encoded or JSON-escaped. Encoders differ in which
/// characters they leave alone, so each character is matched by itself.
fn spellings(character: char) -> String {
    let plain = character.to_string();
    if character.is_ascii_alphanumeric() {
        return plain;
    }
    let percent: String = plain.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let unicode: String = plain.encode_utf16().map(|unit| format!(r"\\u{unit:04x}")).collect();
    let short = match character {
        ' ' => r"|\+",
        '/' => r"|\\/",
        '"' => r#"|\\""#,
        '\\' => r"|\\\\",
        '\n' => r"|\\n",
        '\r' => r"|\\r",
        '\t' => r"|\\t",
        _ => "",
    };
    format!("(?:(?i:{percent}|{unicode}){short}|{})", regex::escape(&plain))
}
