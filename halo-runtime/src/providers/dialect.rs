//! Rewrites a plain JSON Schema into the dialect that one kind of server accepts.
//!
//! For a server that enforces the schema, bounds are moved into the description, and Halo's validator enforces them
//! instead. If a dialect cannot express some part of a schema, the whole translation fails, because narrowing that part
//! (by closing a map, say) would rule out answers that the type allows.

use std::collections::{BTreeMap, BTreeSet};

use halo_core::schema::unbounded;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::optional_fields;

type Node = Map<String, Value>;

const FORMATS: &[&str] = &["date", "date-time", "email", "uuid"];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Dialect {
    /// OpenAI's strict mode.
    Strict,
    /// OpenAI's form without strict mode: the model is shown the schema but not held to it.
    Loose,
    Anthropic,
    Gemini,
    /// What llama.cpp and vLLM turn into a grammar.
    Grammar,
}

impl Dialect {
    fn keeps(self, keyword: &str, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default();
        match (self, keyword) {
            (_, "type" | "enum" | "description" | "required") => true,
            // Character classes, flags and escapes differ between regex engines, so such patterns are not sent.
            (Self::Loose, "pattern") => !text.contains('\\') && !text.contains("(?") && !text.contains("[:"),
            (Self::Loose, "format") => FORMATS.contains(&text),
            (Self::Loose, "minimum" | "maximum" | "minItems" | "maxItems" | "minLength" | "maxLength") => true,
            _ => false,
        }
    }

    /// Whether the dialect requires every value to have a type, and every object a fixed set of fields.
    fn is_closed(self) -> bool {
        matches!(self, Self::Strict | Self::Anthropic)
    }
}

pub(super) struct Translated {
    pub schema: Value,
    pub null_means_absent: bool,
}

/// The error says which part of the schema the dialect cannot express.
pub(super) fn translate(schema: &Value, dialect: Dialect) -> Result<Translated, String> {
    let mut translator =
        Translator { dialect, null_means_absent: false, within: "#".into(), references: BTreeMap::new() };
    let schema = match dialect {
        Dialect::Loose => schema.clone(),
        Dialect::Anthropic => unbounded(&optional_fields::fit(schema)),
        _ => unbounded(schema),
    };
    let schema = translator.node(&schema, "$")?;
    if dialect == Dialect::Anthropic && translator.is_recursive() {
        return Err("the type is recursive".into());
    }
    Ok(Translated { schema, null_means_absent: translator.null_means_absent })
}

pub(super) fn is_any(schema: &Value) -> bool {
    ["type", "anyOf", "$ref", "enum"].iter().all(|keyword| schema.get(keyword).is_none())
}

#[derive(Default)]
pub(super) struct Shapes {
    pub has_object: bool,
    pub has_other: bool,
}

/// Whether the schema's root value can be an object, and whether it can be something else.
pub(super) fn root_shapes(schema: &Value) -> Shapes {
    let (mut shapes, mut seen, mut waiting) = (Shapes::default(), BTreeSet::new(), vec![schema]);
    while let Some(node) = waiting.pop() {
        if let Some(reference) = node["$ref"].as_str() {
            waiting.extend(schema.pointer(reference.trim_start_matches('#')).filter(|_| seen.insert(reference)));
        } else if let Some(branches) = node["anyOf"].as_array() {
            waiting.extend(branches);
        } else {
            shapes.has_object |= is_any(node) || has_type(node, "object");
            shapes.has_other |= node["type"] != "object";
        }
    }
    shapes
}

fn has_type(node: &Value, name: &str) -> bool {
    node["type"] == name || node["type"].as_array().is_some_and(|names| names.iter().any(|each| each == name))
}

fn takes_null(node: &Value) -> bool {
    has_type(node, "null")
        || node["enum"].as_array().is_some_and(|values| values.contains(&Value::Null))
        || node["anyOf"].as_array().is_some_and(|branches| branches.iter().any(takes_null))
}

struct Translator {
    dialect: Dialect,
    null_means_absent: bool,
    /// The `$ref` of the definition that is being translated, or `#` for the root.
    within: String,
    /// What each definition refers to.
    references: BTreeMap<String, BTreeSet<String>>,
}

impl Translator {
    fn node(&mut self, schema: &Value, path: &str) -> Result<Value, String> {
        if self.dialect.is_closed() {
            refuse_open(schema, path)?;
        }
        let (mut node, mut unsaid) = (Node::new(), Vec::new());
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match self.keyword(keyword, value, path)? {
                Some(value) => node.extend([(keyword.clone(), value)]),
                None => unsaid.push(format!("{keyword}: {value}")),
            }
        }
        if !unsaid.is_empty() {
            let said = node.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{said} ({})", unsaid.join(", "));
            node.insert("description".into(), description.trim_start().into());
        }
        self.adjust(schema, &mut node);
        Ok(node.into())
    }

    /// `None` if the dialect has no such keyword.
    fn keyword(&mut self, keyword: &str, value: &Value, path: &str) -> Result<Option<Value>, String> {
        Ok(Some(match (keyword, value) {
            ("properties", Value::Object(fields)) => {
                let fields =
                    fields.iter().map(|(name, field)| Ok((name, self.node(field, &format!("{path}.{name}"))?)));
                fields.collect::<Result<_, String>>()?
            }
            ("$defs", Value::Object(definitions)) => {
                let definitions = definitions.iter().map(|(name, definition)| {
                    self.within = format!("#/$defs/{name}");
                    Ok((name, self.node(definition, name)?))
                });
                let definitions = definitions.collect::<Result<_, String>>()?;
                self.within = "#".into();
                definitions
            }
            ("anyOf", Value::Array(branches)) => {
                branches.iter().map(|branch| self.node(branch, path)).collect::<Result<_, _>>()?
            }
            ("items", _) => self.node(value, &format!("{path}[]"))?,
            ("additionalProperties", Value::Object(_)) => self.node(value, &format!("{path}.*"))?,
            ("additionalProperties", _) => value.clone(),
            ("$ref", Value::String(target)) => {
                self.references.entry(self.within.clone()).or_default().insert(target.clone());
                value.clone()
            }
            _ if self.dialect.keeps(keyword, value) => value.clone(),
            _ => return Ok(None),
        }))
    }

    fn adjust(&mut self, plain: &Value, node: &mut Node) {
        if node.contains_key("$ref") && self.dialect != Dialect::Anthropic {
            node.retain(|keyword, _| keyword.starts_with('$'));
        }
        match self.dialect {
            Dialect::Grammar | Dialect::Loose if is_any(plain) => {
                node.insert("anyOf".into(), every_kind(self.dialect));
            }
            Dialect::Strict if has_type(plain, "object") => self.require_all(node),
            Dialect::Loose if has_type(plain, "array") => {
                node.entry("items").or_insert_with(|| json!({ "anyOf": every_kind(Dialect::Loose) }));
            }
            Dialect::Gemini if has_type(plain, "array") => {
                node.entry("items").or_insert(json!({}));
            }
            // llama.cpp treats an object with `properties` as closed unless the schema says otherwise.
            Dialect::Grammar if node.contains_key("properties") => {
                node.entry("additionalProperties").or_insert(true.into());
            }
            _ => {}
        }
    }

    /// Strict mode has no optional fields, so each becomes one that may be `null`.
    fn require_all(&mut self, node: &mut Node) {
        let required = node.shift_remove("required").unwrap_or_default();
        let required: BTreeSet<_> = required.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let mut names = Vec::new();
        for (name, field) in node.entry("properties").or_insert(json!({})).as_object_mut().into_iter().flatten() {
            if !required.contains(name.as_str()) {
                self.null_means_absent = true;
                if !takes_null(field) {
                    *field = json!({ "anyOf": [field.take(), { "type": "null" }] });
                }
            }
            names.push(name.clone());
        }
        node.insert("required".into(), names.into());
    }

    /// Detects a cycle by repeatedly removing the definitions that refer to no remaining one, and
    /// seeing if any are left.
    fn is_recursive(&self) -> bool {
        let mut left: BTreeSet<_> = self.references.keys().collect();
        loop {
            let leads_on = |name: &&String| self.references[*name].iter().any(|target| left.contains(target));
            let next: BTreeSet<_> = left.iter().copied().filter(leads_on).collect();
            if next.len() == left.len() {
                return !left.is_empty();
            }
            left = next;
        }
    }
}

/// "Any value" spelled out, because llama.cpp reads an empty schema as "any object". OpenAI wants
/// `items` on every list, even outside strict mode.
fn every_kind(dialect: Dialect) -> Value {
    let list =
        if dialect == Dialect::Loose { json!({ "type": "array", "items": {} }) } else { json!({ "type": "array" }) };
    ["string", "number", "boolean", "null", "object"].iter().map(|kind| json!({ "type": kind })).chain([list]).collect()
}

fn refuse_open(schema: &Value, path: &str) -> Result<(), String> {
    let what = if is_any(schema) {
        "can be any value"
    } else if has_type(schema, "array") && is_any(&schema["items"]) {
        "is a list with no item type"
    } else if has_type(schema, "object") && schema["additionalProperties"] != false {
        "is an object with no fixed set of fields"
    } else {
        return Ok(());
    };
    Err(format!("`{path}` {what}"))
}
