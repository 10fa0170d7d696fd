//! Turns a value into a text that is the same for all values that count as equal.

use halo_check::ir::Type;

use crate::evidence::comparable_spellings;
use crate::value::Value;

#[derive(Clone, Debug)]
pub(super) struct Key {
    pub text: String,
    /// The other reading of a string with a hyphen at a line end, in which the hyphen is part of the word.
    hyphenated: Option<String>,
}

impl Key {
    pub fn of(ty: &Type, value: &Value) -> Self {
        let (text, hyphenated) = match (ty, value.as_str()) {
            (Type::Enum(_) | Type::Date, Some(text)) => (text.into(), None),
            (Type::DateTime, Some(text)) => {
                (text.parse::<jiff::Timestamp>().map_or_else(|_| text.into(), |instant| instant.to_string()), None)
            }
            (Type::String, Some(text)) => comparable_spellings(text),
            _ => (untyped(value), None),
        };
        Self { text, hyphenated }
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.spellings().any(|ours| other.spellings().any(|theirs| ours == theirs))
    }

    fn spellings(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.text).chain(&self.hyphenated)
    }
}

/// The key of a whole value. The order of items and fields makes no difference, and a `null` field is an absent one.
pub(super) fn untyped(value: &Value) -> String {
    let sorted = |mut parts: Vec<String>| {
        parts.sort_unstable();
        parts.join(",")
    };
    match value {
        Value::Null | Value::Bool(_) => value.to_string(),
        Value::Number(number) => {
            let (digits, scale) = number.to_decimal().normalized().into_bigint_and_exponent();
            format!("{digits}e{}", -scale)
        }
        Value::String(text) => format!("{:?}", comparable_spellings(text).0),
        Value::Array(items) => format!("[{}]", sorted(items.iter().map(untyped).collect())),
        Value::Object(object) => {
            let present = object.entries().iter().filter(|(_, field)| !field.is_null());
            format!("{{{}}}", sorted(present.map(|(name, field)| format!("{name:?}:{}", untyped(field))).collect()))
        }
    }
}

/// The comparable text of each string and number in a value.
pub(super) fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Bool(_) => Vec::new(),
        Value::Number(number) => vec![number.to_string()],
        Value::String(text) => vec![comparable_spellings(text).0],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(object) => object.entries().iter().flat_map(|(_, field)| texts(field)).collect(),
    }
}
