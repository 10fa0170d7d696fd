//! Describes the expected type for a prompt, in a JSON-like notation that models follow well.

use std::fmt::Write;

use halo_check::ir::{Constraint, Extra, Field, Format, SchemaId, Type, TypeId, Types};

use crate::value::Value;

pub(super) fn describe(types: &Types, ty: TypeId) -> String {
    let mut shape = Shape { types, named: Vec::new() };
    let root = match types[ty] {
        Type::Schema(schema) => shape.object(schema),
        _ => shape.inline(ty),
    };
    let mut text = format!("Reply with JSON of this shape, and nothing else:\n{root}");
    // Each schema is written out once, so a recursive or much shared one stays short.
    let mut written = 0;
    while let Some(schema) = shape.named.get(written).copied() {
        written += 1;
        let _ = write!(text, "\nwhere {} is {}", shape.name(schema), shape.object(schema));
    }
    text
}

struct Shape<'a> {
    types: &'a Types,
    /// The schemas that have been mentioned by name.
    named: Vec<SchemaId>,
}

impl Shape<'_> {
    fn inline(&mut self, ty: TypeId) -> String {
        let types = self.types;
        match &types[ty] {
            Type::Any | Type::Error => "any".into(),
            Type::Null => "null".into(),
            Type::Boolean => "boolean".into(),
            Type::Number => "number".into(),
            Type::Integer => "integer".into(),
            Type::String => "string".into(),
            Type::Enum(values) => values.iter().map(|value| quoted(value)).collect::<Vec<_>>().join(" | "),
            // If this is written as `[...]` or `any[]`, a small model more often lists things until it is cut off.
            Type::Array(TypeId::ANY) => "(string | any)[]".into(),
            Type::Array(item) => match self.inline(*item) {
                choice if choice.contains(" | ") => format!("({choice})[]"),
                item => format!("{item}[]"),
            },
            Type::Map(value) => format!("{{ <key>: {}, ... }}", self.inline(*value)),
            Type::Union(branches) => branches.iter().map(|branch| self.inline(*branch)).collect::<Vec<_>>().join(" | "),
            Type::Optional(present) => format!("{} | null", self.inline(*present)),
            Type::Schema(schema) => self.name(*schema),
        }
    }

    /// Returns the name to show for a schema. Two files may declare schemas of the same name, so later
    /// ones get a number.
    fn name(&mut self, schema: SchemaId) -> String {
        if !self.named.contains(&schema) {
            self.named.push(schema);
        }
        let name = &self.types[schema].name;
        let earlier = self.named.iter().take_while(|other| **other != schema);
        match earlier.filter(|other| self.types[**other].name == *name).count() {
            0 => name.clone(),
            twins => format!("{name}{}", twins + 1),
        }
    }

    fn object(&mut self, id: SchemaId) -> String {
        let schema = &self.types[id];
        let mut text = String::from("{\n");
        for line in schema.doc.iter().flat_map(|doc| doc.lines()) {
            let _ = writeln!(text, "  // {line}");
        }
        for (position, field) in (1..).zip(&schema.fields) {
            let comma = if position < schema.fields.len() { "," } else { "" };
            let _ = writeln!(text, "  {}: {}{comma}{}", quoted(&field.name), self.inline(field.ty), self.notes(field));
        }
        for expect in &schema.expects {
            let _ = writeln!(text, "  // must hold: {}", expect.text);
        }
        if schema.extra == Extra::Keep {
            text.push_str("  // further fields are allowed\n");
        }
        text + "}"
    }

    fn notes(&self, field: &Field) -> String {
        let doc = field.doc.iter().map(|doc| doc.split_whitespace().collect::<Vec<_>>().join(" "));
        let optional = self.types.is_optional(field.ty).then(|| "optional".to_owned());
        let notes: Vec<_> = doc.chain(optional).chain(field.constraints.iter().map(constraint)).collect();
        if notes.is_empty() { String::new() } else { format!(" // {}", notes.join("; ")) }
    }
}

fn constraint(constraint: &Constraint) -> String {
    match constraint {
        Constraint::Min(bound) => format!("at least {bound}"),
        Constraint::Max(bound) => format!("at most {bound}"),
        Constraint::MinLength(bound) => format!("length at least {bound}"),
        Constraint::MaxLength(bound) => format!("length at most {bound}"),
        Constraint::Pattern(pattern) => format!("matches /{pattern}/"),
        Constraint::Format(Format::Email) => "an email address".into(),
        Constraint::Format(Format::Date) => "a date, YYYY-MM-DD".into(),
        Constraint::Format(Format::DateTime) => "a date and time, YYYY-MM-DDThh:mm:ssZ".into(),
        Constraint::Format(Format::Url) => "a URL".into(),
        Constraint::Format(Format::Uuid) => "a UUID".into(),
    }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
