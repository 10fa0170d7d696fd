//! Turns Halo types into JSON Schema. Field order is kept, because models answer in that order.

mod unbounded;
mod upload;

use std::collections::{HashMap, HashSet};

use halo_check::ir::{
    Constraint, Extra, Field, Format, Param, Pipeline, Quoting, Schema, SchemaId, Type, TypeId, Types,
};
use serde_json::{Map, Value, json};

use crate::eval::default_of;
use crate::evidence::may_be_declined;
use crate::value::Number;
pub use unbounded::{each_node, unbounded};
pub use upload::uploads_schema;

/// JSON Schema 2020-12. The root is written out, not a `$ref`; named schemas inside it are in `$defs`.
pub fn json_schema(types: &Types, ty: TypeId) -> Value {
    SchemaWriter::new(types).whole(ty)
}

/// Repeats the `format` of a `Date` or a `DateTime` in [`grammar_schema`]. That format is the type's shape, whereas a
/// string's `@format` is a bound.
pub const SHAPE_FORMAT: &str = "x-format";

/// Like [`json_schema`], with each date marked by [`SHAPE_FORMAT`].
pub fn grammar_schema(types: &Types, ty: TypeId) -> Value {
    SchemaWriter { marks_dates: true, ..SchemaWriter::new(types) }.whole(ty)
}

/// The schema for a model's reply. It lets a required quoted field be `null`, which is how the model says that the
/// input does not contain the value.
pub(crate) fn reply_schema(types: &Types, ty: TypeId, quoting: Option<Quoting>) -> Value {
    let schema = SchemaWriter { is_for_reply: true, quoting, ..SchemaWriter::new(types) }.whole(ty);
    let is_scalar = matches!(types[ty], Type::Number | Type::Integer | Type::Date | Type::DateTime);
    if is_scalar && quoting == Some(Quoting::Quoted) { or_null(schema) } else { schema }
}

/// The object of a pipeline's arguments.
pub fn arguments_schema(types: &Types, pipeline: &Pipeline) -> Value {
    params_schema(types, &pipeline.params)
}

pub(crate) fn params_schema<'p>(types: &Types, params: impl IntoIterator<Item = &'p Param>) -> Value {
    let mut writer = SchemaWriter::new(types);
    let root = writer.params(params);
    writer.finish(root)
}

/// Writes any number of schemas that share one set of definitions.
pub struct SchemaWriter<'a> {
    types: &'a Types,
    /// The prefix of every `$ref`, such as `#/$defs/`.
    prefix: String,
    /// In the order of first use.
    referenced: Vec<Variant>,
    names: HashMap<Variant, String>,
    taken: HashSet<String>,
    is_for_reply: bool,
    marks_dates: bool,
    /// The quoting mode of the part of the reply whose schema is being written.
    quoting: Option<Quoting>,
    /// Whether a `Document` is described as a caller uploads one.
    is_upload: bool,
    /// Whether an upload may also be a file's path.
    takes_paths: bool,
}

/// A schema, with the writer's `quoting` and `is_upload` for it.
type Variant = (SchemaId, Option<Quoting>, bool);

impl<'a> SchemaWriter<'a> {
    pub fn new(types: &'a Types) -> Self {
        let (referenced, names, taken) = Default::default();
        Self {
            types,
            prefix: "#/$defs/".into(),
            referenced,
            names,
            taken,
            is_for_reply: false,
            marks_dates: false,
            quoting: None,
            is_upload: false,
            takes_paths: false,
        }
    }

    pub fn with_prefix(self, prefix: String) -> Self {
        Self { prefix, ..self }
    }

    pub fn arguments(&mut self, pipeline: &Pipeline) -> Value {
        self.params(&pipeline.params)
    }

    fn params<'p>(&mut self, params: impl IntoIterator<Item = &'p Param>) -> Value {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for param in params {
            properties.insert(param.name.to_string(), described(self.of(param.ty), param.doc.clone()));
            if param.default.is_none() && !self.types.is_optional(param.ty) {
                required.push(param.name.as_str());
            }
        }
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }

    /// Every named schema that has been referred to.
    pub fn definitions(mut self) -> Map<String, Value> {
        let mut definitions = Map::new();
        while let Some(&(id, quoting, is_upload)) = self.referenced.get(definitions.len()) {
            (self.quoting, self.is_upload) = (quoting, is_upload);
            let definition = self.object(&self.types[id]);
            definitions.insert(self.name(id), definition);
        }
        definitions
    }

    fn whole(mut self, ty: TypeId) -> Value {
        let types = self.types;
        let root = match types[ty] {
            Type::Schema(id) => self.object(&types[id]),
            _ => self.of(ty),
        };
        self.finish(root)
    }

    fn finish(self, mut root: Value) -> Value {
        let definitions = self.definitions();
        if !definitions.is_empty() {
            root["$defs"] = definitions.into();
        }
        root
    }

    /// Returns a unique name for a schema. If two files each declare an `Item`, the second becomes `Item2`. A schema
    /// that is quoted in only some places also gets a second name and definition.
    fn name(&mut self, id: SchemaId) -> String {
        let schema = &self.types[id];
        let holds_document = || schema.fields.iter().any(|field| self.types.holds_document(field.ty));
        let variant @ (.., is_upload) = (id, self.quoting, self.is_upload && holds_document());
        let name = self.names.entry(variant).or_insert_with(|| {
            // No declared name has a dot.
            let declared = if is_upload { format!("{}.upload", schema.name) } else { schema.name.clone() };
            let mut name = declared.clone();
            let mut number = 1;
            while !self.taken.insert(name.clone()) {
                number += 1;
                name = format!("{declared}{number}");
            }
            self.referenced.push(variant);
            name
        });
        name.clone()
    }

    pub fn of(&mut self, ty: TypeId) -> Value {
        let mut schema = self.unrefined(ty);
        if self.marks_dates && self.types[ty].format().is_some() {
            schema[SHAPE_FORMAT] = schema["format"].clone();
        }
        let Some(refinement) = self.types.refinement(ty) else { return schema };
        refinement.constraints.iter().for_each(|constraint| constrain(&mut schema, constraint));
        // JSON Schema's `enum` has no place for descriptions, and not every provider takes a `oneOf` of constants.
        let values = refinement.descriptions.iter().map(|(value, text)| format!("{}: {text}", json!(value)));
        described(schema, refinement.doc.clone().into_iter().chain(values).reduce(|above, line| above + "\n" + &line))
    }

    fn unrefined(&mut self, ty: TypeId) -> Value {
        let types = self.types;
        match &types[ty] {
            Type::Any | Type::Error => json!({}),
            Type::Null => json!({"type": "null"}),
            Type::Boolean => json!({"type": "boolean"}),
            Type::Number => json!({"type": "number"}),
            Type::Integer => json!({"type": "integer"}),
            Type::String => json!({"type": "string"}),
            Type::Date => json!({"type": "string", "format": "date"}),
            Type::DateTime => json!({"type": "string", "format": "date-time"}),
            Type::Enum(members) => json!({"type": "string", "enum": members}),
            Type::Array(TypeId::ANY) => json!({"type": "array"}),
            Type::Array(item) => json!({"type": "array", "items": self.of(*item)}),
            Type::Map(TypeId::ANY) => json!({"type": "object"}),
            Type::Map(member) => json!({"type": "object", "additionalProperties": self.of(*member)}),
            Type::Optional(TypeId::ANY) => json!({}),
            Type::Union(_) | Type::Optional(_) => {
                json!({"anyOf": branches(types, ty).into_iter().map(|branch| self.of(branch)).collect::<Vec<_>>()})
            }
            Type::Schema(_) if self.is_upload && types.is_document(ty) => upload::document(self.takes_paths),
            Type::Schema(id) if types[*id].name.is_empty() => self.object(&types[*id]),
            Type::Schema(id) => {
                let name = self.name(*id);
                json!({"$ref": format!("{}{name}", self.prefix)})
            }
        }
    }

    fn object(&mut self, schema: &Schema) -> Value {
        let properties: Map<_, _> =
            schema.fields.iter().map(|field| (field.name.to_string(), self.field(field))).collect();
        let required = schema.fields.iter().filter(|field| self.types.is_required(field)).map(|field| &field.name);
        let mut object = json!({"type": "object", "properties": properties, "required": required.collect::<Vec<_>>()});
        if schema.extra == Extra::Refuse {
            object["additionalProperties"] = false.into();
        }
        // JSON Schema has no keyword for a rule across fields, but a model can read it.
        let rules = schema.expects.iter().map(|condition| format!("Must hold: {}", condition.text));
        described(object, schema.doc.clone().into_iter().chain(rules).reduce(|above, line| above + "\n" + &line))
    }

    fn field(&mut self, field: &Field) -> Value {
        let (outer, quoting) = (self.quoting, self.quoting.max(field.quoting).filter(|_| self.is_for_reply));
        self.quoting = quoting;
        let mut schema = self.of(field.ty);
        self.quoting = outer;
        if may_be_declined(self.types, field, quoting) {
            schema = or_null(schema);
        }
        for constraint in &field.constraints {
            // Providers look for a constraint beside the `type` that it is about.
            match schema.get_mut("anyOf").and_then(Value::as_array_mut) {
                Some(branches) => branches.iter_mut().for_each(|branch| constrain(branch, constraint)),
                None => constrain(&mut schema, constraint),
            }
        }
        if let Some(default) = default_of(self.types, field).and_then(|default| serde_json::to_value(default).ok()) {
            schema["default"] = default;
        }
        described(schema, field.doc.clone())
    }
}

fn branches(types: &Types, ty: TypeId) -> Vec<TypeId> {
    match &types[ty] {
        Type::Union(branches) => branches.clone(),
        Type::Optional(present) => [branches(types, *present), vec![TypeId::NULL]].concat(),
        _ => vec![ty],
    }
}

fn or_null(mut schema: Value) -> Value {
    let null = json!({"type": "null"});
    match schema.get_mut("anyOf").and_then(Value::as_array_mut) {
        Some(branches) => branches.push(null),
        None => schema = json!({"anyOf": [schema, null]}),
    }
    schema
}

fn described(mut schema: Value, doc: Option<String>) -> Value {
    if let Some(doc) = doc {
        let own = schema["description"].as_str().map(|own| format!("\n{own}"));
        schema["description"] = (doc + &own.unwrap_or_default()).into();
    }
    schema
}

fn constrain(schema: &mut Value, constraint: &Constraint) {
    const NUMBERS: &[&str] = &["number", "integer"];
    let mut set = |kinds: &[&str], keyword: &str, value: Value| {
        let applies = match schema["type"].as_str() {
            Some(kind) => kinds.contains(&kind),
            None => schema.get("$ref").is_none(),
        };
        match schema.get(keyword) {
            _ if !applies => {}
            None => schema[keyword] = value,
            // A second `@pattern` must not replace the first.
            Some(_) => match schema["allOf"].as_array_mut() {
                Some(others) => others.push(json!({keyword: value})),
                None => schema["allOf"] = json!([{keyword: value}]),
            },
        }
    };
    match constraint {
        Constraint::Min(least) => set(NUMBERS, "minimum", number(least)),
        Constraint::Max(most) => set(NUMBERS, "maximum", number(most)),
        Constraint::MinLength(least) => {
            set(&["string"], "minLength", json!(least));
            set(&["array"], "minItems", json!(least));
        }
        Constraint::MaxLength(most) => {
            set(&["string"], "maxLength", json!(most));
            set(&["array"], "maxItems", json!(most));
        }
        Constraint::Pattern(pattern) => set(&["string"], "pattern", pattern.as_str().into()),
        Constraint::Format(format) => {
            let name = match format {
                Format::Email => "email",
                Format::Date => "date",
                Format::DateTime => "date-time",
                Format::Url => "uri",
                Format::Uuid => "uuid",
            };
            set(&["string"], "format", name.into());
        }
    }
}

fn number(number: &Number) -> Value {
    number.as_str().parse().unwrap_or_else(|_| number.to_f64().into())
}
