//! A value as a tree of fields, which the page shows and a reviewer edits.
//!
//! The page sends the same tree back. A part that was not touched keeps its JSON, so no digit or line end changes.

use std::collections::HashMap;

use halo_check::ir::{SchemaId, TYPE_FIELD, Type, TypeId, Types};
use halo_runtime::Value;
use halo_runtime::data::{ReadError, field_path, read_json, validate};
use serde::{Deserialize, Serialize};

use super::analysis::choices;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Node {
    Leaf(Leaf),
    Object {
        fields: Vec<Field>,
    },
    /// `blank` is what a new item starts as.
    List {
        items: Vec<Node>,
        blank: Box<Node>,
    },
    /// An object or a list that may be `null`. It is a list of at most one item.
    Optional {
        items: Vec<Node>,
        blank: Box<Node>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Field {
    name: String,
    /// What the field adds to a path, such as `.total`.
    step: String,
    doc: Option<String>,
    node: Node,
}

#[derive(Serialize, Deserialize)]
pub struct Leaf {
    json: String,
    /// As a person reads it. It is empty for `null`.
    text: String,
    /// What the reviewer has typed in its place.
    typed: Option<String>,
    r#type: String,
    choices: Vec<String>,
    /// Whether what is typed is a string as it stands, and not JSON.
    is_text: bool,
    is_optional: bool,
    /// An index into the run's quotes.
    quote: Option<usize>,
}

struct Builder<'a> {
    types: &'a Types,
    /// By path.
    quotes: HashMap<String, usize>,
    /// The schemas that blanks are being made for. One that holds itself is typed as JSON the second time.
    open: Vec<SchemaId>,
}

impl Node {
    /// With no value, every field is blank.
    pub fn of(types: &Types, ty: TypeId, value: Option<&Value>, quotes: HashMap<String, usize>) -> Self {
        Builder { types, quotes, open: Vec::new() }.node(ty, value, "$")
    }

    /// It goes through the JSON reader, which refuses a key that is given twice.
    pub fn to_value(&self) -> Result<Value, ReadError> {
        read_json(&self.unchecked().to_string())
    }

    fn unchecked(&self) -> Value {
        match self {
            Self::Leaf(leaf) => leaf.to_value(),
            Self::Object { fields } => Value::object(fields.iter().map(|it| (it.name.as_str(), it.node.unchecked()))),
            Self::List { items, .. } => items.iter().map(Self::unchecked).collect(),
            Self::Optional { items, .. } => items.first().map(Self::unchecked).unwrap_or_default(),
        }
    }
}

impl Leaf {
    /// What is not JSON becomes a string, so that validation can say what was expected in its place.
    fn to_value(&self) -> Value {
        let as_json = |text: &str| read_json(text).unwrap_or_else(|_| text.into());
        match self.typed.as_deref() {
            None => as_json(&self.json),
            Some("") if self.is_optional || !self.is_text => Value::Null,
            Some(text) if self.is_text => text.into(),
            Some(text) => as_json(text),
        }
    }
}

impl Builder<'_> {
    fn node(&mut self, ty: TypeId, value: Option<&Value>, path: &str) -> Node {
        let types = self.types;
        match (&types[ty], value) {
            (&Type::Optional(present), _) if matches!(types[present], Type::Schema(_) | Type::Array(_)) => {
                let items = value.filter(|value| !value.is_null()).map(|value| self.node(present, Some(value), path));
                Node::Optional { items: items.into_iter().collect(), blank: self.node(present, None, "").into() }
            }
            (&Type::Schema(id), None) if !self.open.contains(&id) => {
                self.open.push(id);
                let fields = types[id].fields.iter().map(|it| self.field(&it.name, it.doc.clone(), it.ty, None, ""));
                let fields = fields.collect();
                self.open.pop();
                Node::Object { fields }
            }
            (&Type::Schema(id), Some(value @ Value::Object(object))) => {
                let declared = &types[id].fields;
                let own = |name: &str| value.get(name).cloned().unwrap_or_default();
                let fields =
                    declared.iter().map(|it| self.field(&it.name, it.doc.clone(), it.ty, Some(&own(&it.name)), path));
                let mut fields: Vec<_> = fields.collect();
                let extra = object.entries().iter().filter(|(name, _)| declared.iter().all(|it| it.name != *name));
                let extra = extra.filter(|(name, _)| name != TYPE_FIELD);
                fields.extend(extra.map(|(name, value)| self.field(name, None, TypeId::ANY, Some(value), path)));
                Node::Object { fields }
            }
            (&Type::Array(item), None | Some(Value::Array(_))) => self.list(item, value, path),
            (Type::Any, Some(Value::Array(_))) => self.list(TypeId::ANY, value, path),
            (Type::Any, Some(Value::Object(object))) if !object.entries().is_empty() => {
                let fields =
                    object.entries().iter().map(|(name, it)| self.field(name, None, TypeId::ANY, Some(it), path));
                Node::Object { fields: fields.collect() }
            }
            // The keys of a map and the branch of a union may be what is wrong, so each is edited whole.
            _ => self.leaf(ty, value.unwrap_or(&Value::Null), path),
        }
    }

    fn field(&mut self, name: &str, doc: Option<String>, ty: TypeId, value: Option<&Value>, parent: &str) -> Field {
        let step = field_path(name).split_off(1);
        Field { name: name.into(), doc, node: self.node(ty, value, &format!("{parent}{step}")), step }
    }

    fn list(&mut self, item: TypeId, value: Option<&Value>, path: &str) -> Node {
        let items = value.and_then(Value::as_array).unwrap_or_default().iter().enumerate();
        let items = items.map(|(index, value)| self.node(item, Some(value), &format!("{path}[{index}]"))).collect();
        Node::List { items, blank: self.node(item, None, "").into() }
    }

    fn leaf(&self, ty: TypeId, value: &Value, path: &str) -> Node {
        let types = self.types;
        let is_text =
            matches!(types[types.without_null(ty)], Type::String | Type::Enum(_) | Type::Date | Type::DateTime);
        let text = match value {
            Value::Null => String::new(),
            // Where any JSON may be typed, the string "5" needs its quotes to stay a string.
            Value::String(text) if !is_text && read_json(text).is_ok() => value.to_string(),
            _ => value.to_pretty_text(),
        };
        Node::Leaf(Leaf {
            json: value.to_string(),
            text,
            typed: None,
            r#type: types.display(ty),
            choices: choices(types, ty).into_iter().map(String::from).collect(),
            is_text,
            is_optional: validate(types, ty, &Value::Null).is_ok(),
            quote: self.quotes.get(path).copied(),
        })
    }
}
