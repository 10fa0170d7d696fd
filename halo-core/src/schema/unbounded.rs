//! Removes the bounds from a JSON Schema before it is used for constrained decoding, by a grammar or a strict server.
//!
//! A model that wants to write `250` under `maximum: 100` is stopped after `25`, and the result is
//! valid and wrong. So each bound becomes words in the description, and validation refuses the
//! value that the model really wrote.

use serde_json::{Map, Value};

const BOUNDS: [&str; 17] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "contains",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
];

pub fn unbounded(schema: &Value) -> Value {
    let mut schema = schema.clone();
    each_node(&mut schema, &mut describe_bounds);
    schema
}

/// Visits a schema, and then every schema inside it.
pub fn each_node(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(node) = schema.as_object_mut() else { return };
    visit(node);
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|inner| each_node(inner, visit));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|inner| each_node(inner, visit));
            }
            ("items" | "additionalProperties", inner) => each_node(inner, visit),
            _ => {}
        }
    }
}

fn describe_bounds(node: &mut Map<String, Value>) {
    let mut notes = Vec::new();
    // Relax `integer` to `number`, because a model that may not write a decimal point writes 12.75 as `12750`.
    let kinds = match node.get_mut("type") {
        Some(Value::Array(kinds)) => kinds.iter_mut().collect(),
        kind => Vec::from_iter(kind),
    };
    if !kinds.iter().any(|kind| **kind == "number")
        && let Some(kind) = kinds.into_iter().find(|kind| **kind == "integer")
    {
        *kind = "number".into();
        notes.push("a whole number".to_owned());
    }
    notes.extend(BOUNDS.iter().filter_map(|bound| Some(format!("{bound}: {}", node.shift_remove(*bound)?))));
    if !notes.is_empty() {
        let said = node.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{said} ({})", notes.join(", "));
        node.insert("description".into(), description.trim_start().into());
    }
}
