//! JSON Schemas as grammars that the model decodes under.
//!
//! The grammar adds no length limit of its own. Closing a string for the model would pass a clipped
//! value off as whole, so even a declared `maxLength` is left to validation, which refuses it openly.

use super::problem::Problem;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Map, Value, json};
use std::fmt::Write;

pub(super) struct Grammars(ParserFactory);

/// One form that a reply may take: fixed text around a JSON value.
pub(super) struct Form<'a> {
    pub(super) before: String,
    pub(super) schema: &'a Value,
    pub(super) after: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patterns {
    Enforced,
    /// For a `pattern` that a grammar cannot express, such as one with `\b`.
    LeftToValidation,
}

impl Grammars {
    pub(super) fn new(tokenizer: &TokEnv) -> Result<Self, Problem> {
        let mut factory = ParserFactory::new_simple(tokenizer).map_err(Problem::grammar)?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    pub(super) fn compile(&self, forms: &[Form], patterns: Patterns) -> Result<Matcher, Problem> {
        let literal = |text: &str| if text.is_empty() { String::new() } else { Value::from(text).to_string() };
        let mut alternatives = Vec::new();
        let mut values = String::new();
        for (index, form) in forms.iter().enumerate() {
            alternatives.push(format!("{} value{index} {}", literal(&form.before), literal(form.after)));
            let mut schema = form.schema.as_object().cloned().unwrap_or_default();
            adapt(&mut schema, patterns);
            // Fixed separators leave no room to run on in whitespace, and make more tokens forced.
            let options = json!({
                "item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false,
                "coerce_one_of": true, "lenient": true,
            });
            schema.insert("x-guidance".into(), options);
            let _ = writeln!(values, "value{index}: %json {}", Value::Object(schema));
        }
        let grammar = TopLevelGrammar::from_lark(format!("start: {}\n{values}", alternatives.join(" | ")));
        let parser = self.0.create_parser(grammar).map_err(Problem::grammar)?;
        Ok(Matcher::new(Ok(parser)))
    }
}

fn adapt(schema: &mut Map<String, Value>, patterns: Patterns) {
    schema.shift_remove("maxLength");
    if patterns == Patterns::LeftToValidation {
        schema.shift_remove("pattern");
    }
    // A small model that may make up keys goes on making them up.
    let is_whole =
        !["allOf", "anyOf", "oneOf", "$ref", "patternProperties"].iter().any(|key| schema.contains_key(*key));
    if is_whole && schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, value) in schema {
        let inner: Vec<_> = match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().collect(),
            ("items" | "additionalProperties", value) => vec![value],
            _ => continue,
        };
        inner.into_iter().filter_map(Value::as_object_mut).for_each(|inner| adapt(inner, patterns));
    }
}
