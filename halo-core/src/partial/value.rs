//! A value that is still arriving, and the changes by which it grows.

use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use crate::value::{Number, Value};

/// One step of a path into a value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Key {
    Field(SmolStr),
    Index(usize),
}

/// An empty path means the whole value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Change {
    /// Fills an empty place with a scalar, the start of a string, or an empty list or object.
    Set {
        path: Vec<Key>,
        #[serde(rename = "set")]
        value: Value,
    },
    /// Makes a string longer.
    Append {
        path: Vec<Key>,
        #[serde(rename = "append")]
        text: String,
    },
}

/// The start of a value, which nothing has validated. Any field may be missing, and a string or a list may grow.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum PartialValue {
    /// Nothing has arrived. Only a whole value is ever this, since a missing field is left out.
    #[default]
    Missing,
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<PartialValue>),
    Object(Vec<(SmolStr, PartialValue)>),
}

impl PartialValue {
    pub fn get(&self, field: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().find(|(name, _)| name == field).map(|(_, value)| value)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// Applies the next change of this value's own reply.
    pub fn apply(&mut self, change: &Change) {
        let (Change::Set { path, .. } | Change::Append { path, .. }) = change;
        match (path.iter().try_fold(self, Self::last_member), change) {
            (Some(place), Change::Set { value, .. }) => *place = Self::from(value),
            (Some(Self::String(start)), Change::Append { text, .. }) => start.push_str(text),
            _ => {}
        }
    }

    /// A reply only ever changes its last member, or adds one.
    fn last_member(&mut self, key: &Key) -> Option<&mut Self> {
        match (self, key) {
            (Self::Array(items), Key::Index(index)) => {
                items.extend((*index == items.len()).then_some(Self::Missing));
                items.last_mut()
            }
            (Self::Object(fields), Key::Field(name)) => {
                if fields.last().is_none_or(|(last, _)| last != name) {
                    fields.push((name.clone(), Self::Missing));
                }
                fields.last_mut().map(|(_, value)| value)
            }
            _ => None,
        }
    }
}

impl From<&Value> for PartialValue {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Number(number.clone()),
            Value::String(text) => Self::String(text.to_string()),
            Value::Array(items) => Self::Array(items.iter().map(Self::from).collect()),
            Value::Object(object) => {
                Self::Object(object.entries().iter().map(|(name, field)| (name.clone(), field.into())).collect())
            }
        }
    }
}

/// `Missing` is written as `null`.
impl Serialize for PartialValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Missing | Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => Value::Number(number.clone()).serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(fields) => serializer.collect_map(fields.iter().map(|(name, field)| (name, field))),
        }
    }
}
