//! Compiles JSON Schemas to grammars for constrained decoding.
//!
//! A grammar enforces only the shape of a value. Bounds, patterns and lengths are left to validation,
//! which reports a bad value, whereas a grammar would silently distort the value to make it fit.

use std::fmt::Write;

use halo_core::schema::{SHAPE_FORMAT, each_node, unbounded};
use halo_infer::{Error, Grammar, Model};
use serde_json::{Map, Value, json};

/// What may follow a value inside a list or an object. The grammar has to allow it, because one token
/// often covers both the end of a value and this punctuation.
const AFTER_PART: &str = r"/[,}\]][,}\]\s]*/";

/// One form that a reply may take: fixed text around a JSON value.
pub(super) struct Form<'a> {
    pub(super) before: String,
    /// If `None`, the reply stops where the value would start.
    pub(super) schema: Option<&'a Value>,
    pub(super) after: &'static str,
}

pub(super) fn reply(model: &Model, forms: &[Form]) -> Result<Grammar, Error> {
    let mut alternatives = Vec::new();
    let mut values = String::new();
    for (index, form) in forms.iter().enumerate() {
        let Some(schema) = form.schema else {
            alternatives.push(literal(&form.before));
            continue;
        };
        alternatives.push(format!("{} value{index} {}", literal(&form.before), literal(form.after)));
        let _ = writeln!(values, "value{index}: {}", json_rule(schema));
    }
    model.grammar(format!("start: {}\n{values}", alternatives.join(" | ")))
}

/// The grammar for one value inside a reply, followed by the punctuation that shows that it has ended.
pub(super) fn part(model: &Model, before: &str, schema: &Value) -> Result<Grammar, Error> {
    model.grammar(format!("start: {} value {AFTER_PART}\nvalue: {}\n", literal(before), json_rule(schema)))
}

fn literal(text: &str) -> String {
    if text.is_empty() { String::new() } else { Value::from(text).to_string() }
}

fn json_rule(schema: &Value) -> String {
    let mut schema = if schema.is_object() { unbounded(schema) } else { json!({}) };
    // Without its format, a small model writes a `Date` as `March 3rd`.
    each_node(&mut schema, &mut |node| {
        if let Some(format) = node.shift_remove(SHAPE_FORMAT) {
            node.insert("format".into(), format);
        }
    });
    each_node(&mut schema, &mut close);
    // Fixed separators leave no room to run on in whitespace, and make more tokens forced.
    schema["x-guidance"] = json!({
        "item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false,
        "coerce_one_of": true, "lenient": true,
    });
    format!("%json {schema}")
}

/// Forbids undeclared keys, because a small model that is allowed to invent keys never stops.
fn close(node: &mut Map<String, Value>) {
    // Each part of an `allOf` has to allow the keys of the others.
    for part in node.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(part) = part.as_object_mut() {
            part.entry("additionalProperties").or_insert(true.into());
        }
    }
    let is_whole = !["allOf", "anyOf", "oneOf", "$ref", "patternProperties"].iter().any(|key| node.contains_key(*key));
    if is_whole && node.contains_key("properties") {
        node.entry("additionalProperties").or_insert(false.into());
    }
}
