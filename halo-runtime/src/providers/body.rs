//! Builds request bodies. Unlike `serde_json::Value`, it borrows the prompt, leaves out absent fields,
//! and can embed raw JSON text, so that numbers are sent back to a model exactly as it wrote them.

use std::collections::BTreeMap;

use serde::ser::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

pub(super) enum Json<'a> {
    Absent,
    Text(&'a str),
    Raw(&'a RawValue),
    Borrowed(&'a Value),
    Owned(Value),
    List(Vec<Json<'a>>),
    Object(Vec<(&'static str, Json<'a>)>),
}

/// `object! { "name": value }`, where a `None` value leaves the field out.
macro_rules! object {
    ($($name:literal: $value:expr),* $(,)?) => {
        $crate::providers::body::Json::Object(vec![$(($name, $crate::providers::body::Json::from($value))),*])
    };
}
pub(super) use object;

impl<'a> Json<'a> {
    /// A list that is left out when empty, because servers reject an empty list where they accept a missing field.
    pub fn some(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        if items.is_empty() { Self::Absent } else { Self::List(items) }
    }

    /// A tool call's arguments, for APIs that accept only an object. Anything else is replaced by `{}`.
    pub fn arguments(text: &'a str) -> Self {
        let raw = serde_json::from_str::<&RawValue>(text).ok().filter(|raw| raw.get().starts_with('{'));
        raw.map_or(Self::Object(Vec::new()), Self::Raw)
    }

    /// Parses a turn's `echo`, the provider data that is sent back verbatim, if it is a JSON list.
    pub fn echoed(echo: Option<&'a str>) -> Option<Vec<Self>> {
        let items: Vec<&RawValue> = serde_json::from_str(echo?).ok()?;
        Some(items.into_iter().map(Self::Raw).collect())
    }

    pub fn to_text(&self) -> String {
        // Writing to a string cannot fail, and every key is a string.
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => serializer.serialize_none(),
            Self::Text(text) => text.serialize(serializer),
            Self::Raw(raw) => raw.serialize(serializer),
            Self::Borrowed(value) => value.serialize(serializer),
            Self::Owned(value) => value.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Object(fields) => {
                let present = fields.iter().filter(|(_, value)| !matches!(value, Self::Absent));
                serializer.collect_map(present.map(|(name, value)| (name, value)))
            }
        }
    }
}

/// Merges `extra` into a body. Objects are merged field by field, and any other value replaces the body's.
pub(super) fn extended(body: String, extra: &Map<String, Value>) -> String {
    if extra.is_empty() {
        return body;
    }
    merged(&body, extra).map_or(body, |merged| merged.get().into())
}

/// `None` if `object` is not one. What `extra` does not touch stays as raw text, with its order and its digits.
fn merged(object: &str, extra: &Map<String, Value>) -> Option<Box<RawValue>> {
    let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(object).ok()?;
    for (name, value) in extra {
        let both = fields.get(name).zip(value.as_object()).and_then(|(own, extra)| merged(own.get(), extra));
        fields.insert(name.clone(), both.or_else(|| to_raw_value(value).ok())?);
    }
    to_raw_value(&fields).ok()
}

macro_rules! conversions {
    ($($from:ty => $convert:expr),* $(,)?) => {$(
        impl<'a> From<$from> for Json<'a> {
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    &'a str => Self::Text,
    &'a String => |text: &'a String| Self::Text(text),
    &'a RawValue => Self::Raw,
    &'a Value => Self::Borrowed,
    Vec<Json<'a>> => Self::List,
    String => owned,
    bool => owned,
    f64 => owned,
    u32 => owned,
    u64 => owned,
}

fn owned<'a>(value: impl Into<Value>) -> Json<'a> {
    Json::Owned(value.into())
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}
