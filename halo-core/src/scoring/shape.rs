//! Splits a result's type into the fields that are scored, and reads labels and results by them.

use halo_check::ir::{SchemaId, Type, TypeId, Types};
use smol_str::SmolStr;

use super::key::Key;
use super::pairing::MOST_ITEMS;
use crate::eval::validate::{MISSING_FIELD, validate};
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;

/// Once a type has given this many fields, each further object is compared as a whole.
const MOST_FIELDS: usize = 1000;

/// How the results of one type are compared with their labels.
pub struct Labelling {
    ty: TypeId,
    pub(super) shape: Shape,
    pub(super) fields: Vec<Field>,
}

pub(super) struct Field {
    /// Such as `city` or `lines.*.sku`.
    pub path: String,
    pub ty: Type,
}

pub(super) enum Shape {
    /// An index into the fields.
    Leaf(usize),
    Object(Vec<(SmolStr, Shape)>),
    List(Box<Shape>),
    Map(Box<Shape>),
}

/// A label or a result, ready to be compared.
#[derive(Default)]
pub struct Node(pub(super) Content);

#[derive(Default)]
pub(super) enum Content {
    #[default]
    Null,
    /// A field that its object leaves out.
    Absent,
    Leaf(Leaf),
    /// One node for each field of the shape.
    Object(Vec<Node>),
    /// The items of a list, which have empty keys, or the entries of a map.
    Items(Vec<(SmolStr, Node)>),
}

#[derive(Clone)]
pub(super) struct Leaf {
    pub value: Value,
    pub key: Key,
}

impl Labelling {
    pub fn new(types: &Types, ty: TypeId) -> Self {
        let mut builder = Builder { types, fields: Vec::new(), open: Vec::new() };
        Self { ty, shape: builder.shape(ty, ""), fields: builder.fields }
    }

    /// Checks a label against the result's type. It may leave fields out, and those are not scored.
    pub fn read_label(&self, types: &Types, label: &Value) -> Result<Node, Failure> {
        let mut issues = validate(types, self.ty, label).err().unwrap_or_default();
        issues.retain(|issue| issue.found != MISSING_FIELD);
        if !issues.is_empty() {
            let message = format!("the label does not fit `{}`", types.display(self.ty));
            return Err(Failure::new(ErrorKind::InputError, message).with_issues(issues));
        }
        if matches!(self.shape, Shape::Object(_)) && label.as_object().is_some_and(|label| label.entries().is_empty()) {
            return Err(Failure::new(ErrorKind::InputError, "the label has no fields, so nothing could be scored")
                .with_help("write `null` for each field whose right answer is nothing"));
        }
        let node = self.read(&self.shape, label);
        match node.longest_list() {
            ..=MOST_ITEMS => Ok(node),
            length => Err(Failure::new(
                ErrorKind::InputError,
                format!("the label has a list of {length} items, and the limit for pairing is {MOST_ITEMS}"),
            )),
        }
    }

    pub(super) fn read(&self, shape: &Shape, value: &Value) -> Node {
        Node(match (shape, value) {
            (_, Value::Null) => Content::Null,
            (Shape::Leaf(field), _) => {
                Content::Leaf(Leaf { value: value.clone(), key: Key::of(&self.fields[*field].ty, value) })
            }
            (Shape::Object(fields), _) => {
                let read = |(name, shape): &(SmolStr, Shape)| {
                    value.get(name).map_or(Node(Content::Absent), |field| self.read(shape, field))
                };
                Content::Object(fields.iter().map(read).collect())
            }
            (Shape::List(item), Value::Array(items)) => {
                Content::Items(items.iter().map(|value| (SmolStr::default(), self.read(item, value))).collect())
            }
            (Shape::Map(item), Value::Object(map)) => {
                Content::Items(map.entries().iter().map(|(key, value)| (key.clone(), self.read(item, value))).collect())
            }
            (Shape::List(_) | Shape::Map(_), _) => Content::Null,
        })
    }
}

impl Node {
    pub(super) fn leaf(&self) -> Option<&Leaf> {
        if let Content::Leaf(leaf) = &self.0 { Some(leaf) } else { None }
    }

    /// A field of an object. Each field of `null` is `null`.
    pub(super) fn field(&self, index: usize) -> &Self {
        if let Content::Object(fields) = &self.0 { &fields[index] } else { self }
    }

    pub(super) fn items(&self) -> &[(SmolStr, Self)] {
        if let Content::Items(items) = &self.0 { items } else { &[] }
    }

    /// Whether some field, at any depth, is left out.
    pub fn is_partial(&self) -> bool {
        match &self.0 {
            Content::Absent => true,
            Content::Null | Content::Leaf(_) => false,
            Content::Object(fields) => fields.iter().any(Self::is_partial),
            Content::Items(items) => items.iter().any(|(_, item)| item.is_partial()),
        }
    }

    fn longest_list(&self) -> usize {
        match &self.0 {
            Content::Absent | Content::Null | Content::Leaf(_) => 0,
            Content::Object(fields) => fields.iter().map(Self::longest_list).max().unwrap_or(0),
            Content::Items(items) => items.iter().map(|(_, item)| item.longest_list()).fold(items.len(), usize::max),
        }
    }
}

struct Builder<'a> {
    types: &'a Types,
    fields: Vec<Field>,
    /// The schemas being split. One that holds itself is compared as a whole the second time.
    open: Vec<SchemaId>,
}

impl Builder<'_> {
    fn shape(&mut self, ty: TypeId, path: &str) -> Shape {
        let types = self.types;
        let within = |step: &str| if path.is_empty() { step.to_owned() } else { format!("{path}.{step}") };
        match &types[types.without_null(ty)] {
            Type::Schema(id) if !self.open.contains(id) && self.fields.len() < MOST_FIELDS => {
                self.open.push(*id);
                let fields = types[*id].fields.iter();
                let fields = fields.map(|field| (field.name.clone(), self.shape(field.ty, &within(&field.name))));
                let shape = Shape::Object(fields.collect());
                self.open.pop();
                shape
            }
            Type::Array(item) => Shape::List(Box::new(self.shape(*item, &within("*")))),
            Type::Map(item) => Shape::Map(Box::new(self.shape(*item, &within("*")))),
            ty => {
                let path = match path.trim_end_matches(".*") {
                    "" | "*" => "output",
                    path => path,
                };
                self.fields.push(Field { path: path.into(), ty: ty.clone() });
                Shape::Leaf(self.fields.len() - 1)
            }
        }
    }
}
