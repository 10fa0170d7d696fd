//! The few OTLP messages that Halo sends, as protobuf or as JSON. The official crates would add a
//! code generator and an SDK to every build.

use std::collections::BTreeMap;

use serde_json::Value;

/// A message as a list of fields, each with its protobuf field number and its JSON name.
pub(super) struct Message(pub Vec<(u8, &'static str, Field)>);

pub(super) enum Field {
    Text(String),
    Id(Vec<u8>),
    Enum(u8),
    Integer(u64),
    Nanoseconds(u64),
    Double(f64),
    One(Message),
    Many(Vec<Message>),
}

/// An `AnyValue`.
pub(super) struct Any(Message);

impl From<&str> for Any {
    fn from(text: &str) -> Self {
        Self(Message(vec![(1, "stringValue", Field::Text(text.into()))]))
    }
}

impl From<u64> for Any {
    fn from(integer: u64) -> Self {
        Self(Message(vec![(3, "intValue", Field::Integer(integer.min(i64::MAX.unsigned_abs())))]))
    }
}

impl From<f64> for Any {
    fn from(double: f64) -> Self {
        Self(Message(vec![(4, "doubleValue", Field::Double(double))]))
    }
}

impl<T: Into<Any>> From<[T; 1]> for Any {
    fn from([only]: [T; 1]) -> Self {
        let values = Message(vec![(1, "values", Field::Many(vec![only.into().0]))]);
        Self(Message(vec![(5, "arrayValue", Field::One(values))]))
    }
}

pub(super) fn attribute(key: &str, value: impl Into<Any>) -> Message {
    Message(vec![(1, "key", Field::Text(key.into())), (2, "value", Field::One(value.into().0))])
}

/// An `ExportTraceServiceRequest`.
pub(super) fn export_request(resource: &BTreeMap<String, String>, spans: Vec<Message>) -> Message {
    let attributes = resource.iter().map(|(key, value)| attribute(key, value.as_str())).collect();
    let resource = Message(vec![(1, "attributes", Field::Many(attributes))]);
    let version = Field::Text(env!("CARGO_PKG_VERSION").into());
    let scope = Message(vec![(1, "name", Field::Text("halo".into())), (2, "version", version)]);
    let scope_spans = Message(vec![(1, "scope", Field::One(scope)), (2, "spans", Field::Many(spans))]);
    let resource_spans =
        Message(vec![(1, "resource", Field::One(resource)), (2, "scopeSpans", Field::Many(vec![scope_spans]))]);
    Message(vec![(1, "resourceSpans", Field::Many(vec![resource_spans]))])
}

impl Message {
    pub fn to_json(&self) -> Value {
        let value = |field: &Field| match field {
            Field::Text(text) => Value::from(text.as_str()),
            Field::Id(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
            Field::Enum(number) => (*number).into(),
            Field::Integer(number) | Field::Nanoseconds(number) => number.to_string().into(),
            Field::Double(number) => (*number).into(),
            Field::One(message) => message.to_json(),
            Field::Many(messages) => messages.iter().map(Self::to_json).collect(),
        };
        self.0.iter().map(|(_, name, field)| (*name, value(field))).collect()
    }

    pub fn to_protobuf(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (number, _, field) in &self.0 {
            let tag = u64::from(*number) << 3;
            match field {
                Field::Text(text) => put_sized(&mut out, tag, text.as_bytes()),
                Field::Id(bytes) => put_sized(&mut out, tag, bytes),
                Field::Enum(number) => put_varints(&mut out, &[tag, u64::from(*number)]),
                Field::Integer(number) => put_varints(&mut out, &[tag, *number]),
                Field::Nanoseconds(number) => put_fixed(&mut out, tag, *number),
                Field::Double(number) => put_fixed(&mut out, tag, number.to_bits()),
                Field::One(message) => put_sized(&mut out, tag, &message.to_protobuf()),
                Field::Many(messages) => messages.iter().for_each(|each| put_sized(&mut out, tag, &each.to_protobuf())),
            }
        }
        out
    }
}

fn put_varints(out: &mut Vec<u8>, numbers: &[u64]) {
    for mut number in numbers.iter().copied() {
        while number >= 0x80 {
            out.push(number as u8 | 0x80);
            number >>= 7;
        }
        out.push(number as u8);
    }
}

fn put_fixed(out: &mut Vec<u8>, tag: u64, bits: u64) {
    put_varints(out, &[tag | 1]);
    out.extend(bits.to_le_bytes());
}

fn put_sized(out: &mut Vec<u8>, tag: u64, bytes: &[u8]) {
    put_varints(out, &[tag | 2, bytes.len() as u64]);
    out.extend_from_slice(bytes);
}
