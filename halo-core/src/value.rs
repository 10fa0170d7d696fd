//! The JSON value that flows through a pipeline. Numbers keep their digits, objects keep their
//! order, and a clone is cheap.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

pub use halo_check::Number;
use serde::ser::{self, Serialize, Serializer};
use serde_json::value::RawValue;
use smol_str::SmolStr;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(SmolStr),
    Array(Arc<[Value]>),
    Object(Object),
}

/// An object's entries, in order. The code that builds one has to make sure that its keys are unique.
#[derive(Clone, Debug, Default)]
pub struct Object(Arc<[(SmolStr, Value)]>);

impl Value {
    pub fn object<'k>(fields: impl IntoIterator<Item = (&'k str, Value)>) -> Self {
        Self::Object(fields.into_iter().map(|(key, value)| (SmolStr::new(key), value)).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(key)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// A string as it is, and anything else as compact JSON.
    pub fn to_text(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), str::to_owned)
    }

    /// A string as it is, and anything else as indented JSON.
    pub fn to_pretty_text(&self) -> String {
        self.as_str().map_or_else(|| format!("{self:#}"), str::to_owned)
    }

    /// A few words for a message, such as `the string "30"`.
    pub fn describe(&self) -> String {
        const SHOWN: usize = 60;
        match self {
            Self::Null | Self::Bool(_) => self.to_string(),
            Self::Number(number) => format!("the number {number}"),
            Self::String(text) => match text.char_indices().nth(SHOWN) {
                Some((cut, _)) => format!("the string {}…", Self::from(&text[..cut])),
                None => format!("the string {self}"),
            },
            Self::Array(items) if items.len() == 1 => "a list of 1 item".into(),
            Self::Array(items) => format!("a list of {} items", items.len()),
            Self::Object(_) => "an object".into(),
        }
    }
}

impl Object {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn entries(&self) -> &[(SmolStr, Value)] {
        &self.0
    }
}

/// The order of keys makes no difference.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        if self.0.len() != other.0.len() {
            return false;
        }
        if self.0.iter().zip(other.0.iter()).all(|(ours, theirs)| ours.0 == theirs.0) {
            return self.0 == other.0;
        }
        let theirs: HashMap<_, _> = other.0.iter().map(|(key, value)| (key, value)).collect();
        self.0.iter().all(|(key, value)| theirs.get(key) == Some(&value))
    }
}

impl FromIterator<(SmolStr, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (SmolStr, Value)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::Array(items.into_iter().collect())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count.into())
    }
}

/// JSON: compact, or indented under `{:#}`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = if f.alternate() { serde_json::to_string_pretty(self) } else { serde_json::to_string(self) };
        f.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

/// Meant for `serde_json`'s text serializers, which write a number's original digits unchanged.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => {
                let digits: &RawValue = serde_json::from_str(number.as_str()).map_err(ser::Error::custom)?;
                digits.serialize(serializer)
            }
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items.iter()),
            Self::Object(object) => serializer.collect_map(object.0.iter().map(|(key, value)| (key, value))),
        }
    }
}
