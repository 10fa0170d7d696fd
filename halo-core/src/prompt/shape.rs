//! Describes the expected type for a prompt, in a JSON-like notation that models follow well.

use std::fmt::Write;

use halo_check::ir::{Constraint, Extra, Field, Format, SchemaId, Type, TypeId, Types};

use crate::eval::default_of;
use crate::value::Value;

pub(super) fn describe(types: &Types, ty: TypeId) -> String {
    let mut shape = Shape::new(types);
    let root = match types[ty] {
        Type::Schema(schema) => {
            let object = shape.object(schema);
            shape.note(ty);
            object
        }
        _ => shape.inline(ty),
    };
    let root = root + &shape.comments(Vec::new(), "");
    let mut text = format!("Reply with JSON of this shape, and nothing else:\n{root}");
    // Each schema is written out once, so a recursive or much shared one stays short.
    let mut written = 0;
    while let Some(schema) = shape.named.get(written).copied() {
        written += 1;
        let _ = write!(text, "\nwhere {} is {}", shape.name(schema), shape.object(schema));
    }
    text
}

/// What the type of a reply in plain text says about it, if anything.
pub(super) fn describe_text(types: &Types, ty: TypeId) -> Option<String> {
    let mut shape = Shape::new(types);
    shape.inline(ty);
    (!shape.notes.is_empty()).then(|| format!("Your reply, in plain text: {}", shape.notes.join("; ")))
}

struct Shape<'a> {
    types: &'a Types,
    /// The schemas that have been mentioned by name.
    named: Vec<SchemaId>,
    /// What the types on the line at hand say besides their shape.
    notes: Vec<String>,
    /// The described values of the enums on that line.
    values: Vec<String>,
}

impl<'a> Shape<'a> {
    fn new(types: &'a Types) -> Self {
        Self { types, named: Vec::new(), notes: Vec::new(), values: Vec::new() }
    }

    fn note(&mut self, ty: TypeId) {
        self.notes.extend(self.types[ty].format().map(|format| constraint(&Constraint::Format(format))));
        let Some(refinement) = self.types.refinement(ty) else { return };
        self.notes.extend(
            refinement.doc.as_deref().map(one_line).into_iter().chain(refinement.constraints.iter().map(constraint)),
        );
        self.values.extend(
            refinement.descriptions.iter().map(|(value, text)| format!("{}: {}", quoted(value), one_line(text))),
        );
    }

    /// Ends a line with `own` and the notes of its types, and gives each described value a line of its own.
    fn comments(&mut self, mut own: Vec<String>, indent: &str) -> String {
        own.append(&mut self.notes);
        own.dedup();
        let notes = (!own.is_empty()).then(|| format!(" // {}", own.join("; ")));
        notes.into_iter().chain(self.values.drain(..).map(|value| format!("\n{indent}// {value}"))).collect()
    }

    /// The items of a list, or the values of a map.
    fn each(&mut self, ty: TypeId) -> String {
        let known = self.notes.len();
        let shape = self.inline(ty);
        self.notes.get_mut(known).into_iter().for_each(|first| first.insert_str(0, "each: "));
        shape
    }

    fn inline(&mut self, ty: TypeId) -> String {
        let types = self.types;
        self.note(ty);
        match &types[ty] {
            Type::Any | Type::Error => "any".into(),
            Type::Null => "null".into(),
            Type::Boolean => "boolean".into(),
            Type::Number => "number".into(),
            Type::Integer => "integer".into(),
            Type::String | Type::Date | Type::DateTime => "string".into(),
            Type::Enum(values) => values.iter().map(|value| quoted(value)).collect::<Vec<_>>().join(" | "),
            // If this is written as `[...]` or `any[]`, a small model more often lists things until it is cut off.
            Type::Array(TypeId::ANY) => "(string | any)[]".into(),
            Type::Array(item) => match self.each(*item) {
                choice if choice.contains(" | ") => format!("({choice})[]"),
                item => format!("{item}[]"),
            },
            Type::Map(value) => format!("{{ <key>: {}, ... }}", self.each(*value)),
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
            let (shape, notes) = (self.inline(field.ty), self.notes_of(field));
            let _ = writeln!(text, "  {}: {shape}{comma}{}", quoted(&field.name), self.comments(notes, "    "));
        }
        for expect in &schema.expects {
            let _ = writeln!(text, "  // must hold: {}", expect.text);
        }
        if schema.extra == Extra::Keep {
            text.push_str("  // further fields are allowed\n");
        }
        text + "}"
    }

    fn notes_of(&self, field: &Field) -> Vec<String> {
        let optional = match default_of(self.types, field) {
            Some(default) => Some(format!("optional, {default} if left out")),
            None => self.types.is_optional(field.ty).then(|| "optional".to_owned()),
        };
        field
            .doc
            .as_deref()
            .map(one_line)
            .into_iter()
            .chain(optional)
            .chain(field.constraints.iter().map(constraint))
            .collect()
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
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
