//! Fits a schema into Anthropic's limits on optional fields and unions, of which a `T?` counts as both.

use halo_core::schema::each_node;
use serde_json::{Map, Value, json};

const MOST_OPTIONAL: usize = 24;
const MOST_UNIONS: usize = 16;

/// Gives each `T?` only one way to say that there is no value. As many as may be become required and stay nullable, and
/// the others stay optional and lose `null`. A schema that fits already, or would not even so, is left as it is.
pub(super) fn fit(schema: &Value) -> Value {
    let mut changed = schema.clone();
    let (optional, unions) = count(&mut changed);
    if optional <= MOST_OPTIONAL && unions <= MOST_UNIONS {
        return changed;
    }
    let mut free = 0;
    each_node(&mut changed, &mut |node| free += free_fields(node).len());
    let mut may_stay_nullable = MOST_UNIONS.saturating_sub(unions - free);
    each_node(&mut changed, &mut |node| {
        for name in free_fields(node) {
            if may_stay_nullable == 0 {
                remove_null(&mut node["properties"][&name]);
            } else if let Value::Array(required) = node.entry("required").or_insert(json!([])) {
                required.push(name.into());
                may_stay_nullable -= 1;
            }
        }
    });
    let (optional, unions) = count(&mut changed);
    if optional <= MOST_OPTIONAL && unions <= MOST_UNIONS { changed } else { schema.clone() }
}

fn count(schema: &mut Value) -> (usize, usize) {
    let (mut optional, mut unions) = (0, 0);
    each_node(schema, &mut |node| {
        optional += optional_fields(node).count();
        unions += usize::from(node.contains_key("anyOf"));
    });
    (optional, unions)
}

fn optional_fields(node: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    let required = node.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let fields = node.get("properties").and_then(Value::as_object).into_iter().flatten();
    fields.filter(move |(name, _)| !required.iter().any(|listed| listed == *name))
}

/// The fields that are one type or `null`, and for which `null` says the same as leaving them out.
fn free_fields(node: &Map<String, Value>) -> Vec<String> {
    let is_free = |field: &Value| {
        field.get("default").is_none() && field["anyOf"][1]["type"] == "null" && field["anyOf"].get(2).is_none()
    };
    optional_fields(node).filter(|(_, field)| is_free(field)).map(|(name, _)| name.clone()).collect()
}

fn remove_null(field: &mut Value) {
    let mut present = field["anyOf"][0].take();
    let said: Vec<_> = [&*field, &present].iter().filter_map(|node| node["description"].as_str()).collect();
    if !said.is_empty() {
        present["description"] = said.join(" ").into();
    }
    *field = present;
}
