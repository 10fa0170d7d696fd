//! Masks secrets in what a tool or a CLI agent gives back.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use halo_core::effect::ToolSpec;
use halo_core::tool::MASK;
use halo_core::value::Value;
use regex::{Regex, RegexBuilder};

/// A shorter secret could occur inside a word or a number by chance, so it is masked only where it stands alone.
const UNMISTAKABLE_LENGTH: usize = 8;
/// Of a long message, this many characters are kept at each end.
const MESSAGE_END: usize = 1500;

/// A secret value, and the contexts in which it is masked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Secret {
    Anywhere(String),
    /// Masked unless it is part of a longer word or number.
    Word(String),
    /// Masked only in `NAME=value`, which is how `env` and a `.env` file show it.
    Assigned {
        name: String,
        value: String,
    },
}

impl Secret {
    pub fn new(value: &str) -> Self {
        let value = value.trim();
        if value.chars().count() < UNMISTAKABLE_LENGTH {
            Self::Word(value.into())
        } else {
            Self::Anywhere(value.into())
        }
    }
}

struct Pattern {
    /// The only capture group is the secret value.
    regex: Regex,
    is_word: bool,
}

impl Pattern {
    fn new(secret: &Secret) -> Result<Self, regex::Error> {
        let (before, value) = match secret {
            Secret::Anywhere(value) | Secret::Word(value) => (String::new(), value),
            Secret::Assigned { name, value } => (format!(r#"(?-u:\b){}=["']?"#, regex::escape(name)), value),
        };
        let value: String = value.chars().map(spellings).collect();
        let regex = RegexBuilder::new(&format!("{before}({value})")).size_limit(1 << 28).build()?;
        Ok(Self { regex, is_word: !matches!(secret, Secret::Anywhere(_)) })
    }

    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let found = self.regex.captures_iter(text).filter_map(|groups| Some(groups.get(1)?.range()));
        found.filter(|range| !self.is_word || stands_alone(text, range))
    }
}

/// Whether the match is not part of a longer word or number. A change between letters and digits is a
/// boundary, so the secret `123` is found in `pin123` but not in `41235`.
fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let joins = |a: Option<char>, b: Option<char>| {
        a.zip(b).is_some_and(|(a, b)| a.is_numeric() && b.is_numeric() || is_cased(a) && is_cased(b))
    };
    let (before, found, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
    let is_escape = matches!(
        before.as_bytes(),
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'\\', b'u', _, _, _, _] | [.., b'%', b'0'..=b'7', _]
    );
    (is_escape || !joins(before.chars().next_back(), found.chars().next()))
        && !joins(found.chars().next_back(), after.chars().next())
}

/// Only cased letters join into words, because scripts without letter case are often written without spaces.
fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

pub(crate) struct Secrets {
    /// If a pattern failed to compile, nothing can be masked reliably, so all output is withheld.
    patterns: Result<Vec<Pattern>, regex::Error>,
}

impl Secrets {
    pub fn new(secrets: &[Secret]) -> Self {
        Self { patterns: secrets.iter().map(Pattern::new).collect() }
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Ok(patterns) = &self.patterns else { return MASK.into() };
        let mut found: Vec<_> = patterns.iter().flat_map(|pattern| pattern.find(text)).collect();
        if found.is_empty() {
            return text.into();
        }
        found.sort_by_key(|range| range.start);
        let (mut masked, mut end) = (String::new(), 0);
        for range in found {
            // Secrets that overlap share one mask.
            if range.start >= end {
                masked.extend([&text[end..range.start], MASK]);
            }
            end = end.max(range.end);
        }
        (masked + &text[end..]).into()
    }

    /// Masks an error message and then shortens it. In the other order, a cut could leave half of a secret unmasked.
    pub fn message(&self, text: &str) -> String {
        let text = self.mask(text.trim());
        match (text.char_indices().nth(MESSAGE_END), text.char_indices().nth_back(MESSAGE_END)) {
            (Some((head, _)), Some((tail, _))) if head < tail => format!("{} […] {}", &text[..head], &text[tail..]),
            _ => text.into_owned(),
        }
    }

    pub fn mask_value(&self, value: Value) -> Result<Value, String> {
        match self.patterns.as_deref() {
            Ok([]) => Ok(value),
            Ok(_) => self.masked_copy(&value),
            Err(_) => Err("an `Env` value is too long to be masked".into()),
        }
    }

    /// Masks a result object that Halo built itself. Its field names and numeric fields come from Halo,
    /// so they are left alone, and the numbers stay numbers.
    pub(super) fn mask_texts(&self, value: Value) -> Result<Value, String> {
        let Value::Object(object) = &value else { return self.mask_value(value) };
        let fields = object.entries().iter().cloned().map(|(key, field)| match field {
            Value::Number(_) => Ok((key, field)),
            _ => Ok((key, self.mask_value(field)?)),
        });
        Ok(Value::Object(fields.collect::<Result<_, String>>()?))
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
        let parameters = self.mask_value(halo_core::json::from_serialize(&method.parameters)?)?;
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
