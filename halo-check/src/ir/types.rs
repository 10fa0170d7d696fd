//! Types. One of these yields the validator, the JSON Schema, the shape that a model is shown,
//! the decoding grammar and the generated client types.

use std::collections::{HashMap, HashSet};
use std::ops::{Index, IndexMut};

use halo_syntax::Span;
use regex::Regex;
use smol_str::SmolStr;

use super::{Condition, SchemaId, TypeId};
use crate::Number;

/// Aliases are resolved away, so a cycle always passes through a [`Schema`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Also the type of a dynamic value.
    Any,
    Null,
    Boolean,
    Number,
    Integer,
    String,
    /// One of these strings.
    Enum(Vec<SmolStr>),
    Array(TypeId),
    /// `Object` is a map of `Any`.
    Map(TypeId),
    /// The first branch that fits wins. No branch is a `Union` or an `Optional`.
    Union(Vec<TypeId>),
    /// The type or `null`; as a field's type, also an absent field.
    Optional(TypeId),
    Schema(SchemaId),
    /// Stands for a mistake that was already reported. A finished program holds none.
    Error,
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// Empty for the type of an object literal. Two files may declare the same name.
    pub name: String,
    pub doc: Option<String>,
    pub fields: Vec<Field>,
    pub extra: Extra,
    /// `@quoted` on the whole schema. Its fields carry that too, but those that `@extra(keep)` lets in cannot.
    pub quoting: Option<Quoting>,
    /// Rules across fields. They read the object as the flowing value and use no slots.
    pub expects: Vec<Condition>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: SmolStr,
    pub doc: Option<String>,
    pub ty: TypeId,
    pub constraints: Vec<Constraint>,
    /// The field's own annotation, else its schema's.
    pub quoting: Option<Quoting>,
}

/// Where the strings and numbers inside a field may come from.
///
/// One is quoted if it is inside something `Quoted` and inside nothing `Derived`. So on the way down
/// a type, what holds for a field is `outer.max(field.quoting)`, starting from `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quoting {
    /// Each has to be found in the sources of the call that gives it.
    Quoted,
    /// The model works them out.
    Derived,
}

impl std::fmt::Display for Quoting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Quoted { "@quoted" } else { "@derived" })
    }
}

/// What happens to a field that the schema does not declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extra {
    #[default]
    Refuse,
    Drop,
    Keep,
}

/// As in JSON Schema, a constraint says nothing about a value of another kind, such as `null`.
#[derive(Clone, Debug)]
pub enum Constraint {
    Min(Number),
    Max(Number),
    /// Characters of a string, or items of a list.
    MinLength(usize),
    MaxLength(usize),
    Pattern(Regex),
    Format(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Email,
    Date,
    DateTime,
    Url,
    Uuid,
}

/// Interns types, so that equal types have equal ids.
#[derive(Clone, Debug)]
pub struct Types {
    types: Vec<Type>,
    ids: HashMap<Type, TypeId>,
    schemas: Vec<Schema>,
}

impl TypeId {
    pub const ANY: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const NUMBER: Self = Self(3);
    pub const INTEGER: Self = Self(4);
    pub const STRING: Self = Self(5);
    pub const ERROR: Self = Self(6);
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self { types: Vec::new(), ids: HashMap::new(), schemas: Vec::new() };
        for ty in [Type::Any, Type::Null, Type::Boolean, Type::Number, Type::Integer, Type::String, Type::Error] {
            types.intern(ty);
        }
        types
    }
}

impl Types {
    pub(crate) fn intern(&mut self, ty: Type) -> TypeId {
        *self.ids.entry(ty).or_insert_with_key(|ty| {
            self.types.push(ty.clone());
            TypeId(self.types.len() as u32 - 1)
        })
    }

    pub(crate) fn add_schema(&mut self, schema: Schema) -> SchemaId {
        self.schemas.push(schema);
        SchemaId(self.schemas.len() as u32 - 1)
    }

    pub fn is_optional(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Optional(_))
    }

    /// Whether a value of this type, in a place where `outer` holds, can have a quoted string or number in it.
    pub fn quotes(&self, ty: TypeId, outer: Option<Quoting>) -> bool {
        let (mut pending, mut seen) = (vec![(ty, outer)], HashSet::new());
        while let Some((ty, quoting)) = pending.pop() {
            match &self[ty] {
                _ if quoting == Some(Quoting::Derived) || !seen.insert((ty, quoting)) => {}
                Type::Null | Type::Boolean | Type::Enum(_) => {}
                Type::Any | Type::Error | Type::Number | Type::Integer | Type::String if quoting.is_some() => {
                    return true;
                }
                Type::Any | Type::Error | Type::Number | Type::Integer | Type::String => {}
                Type::Array(inner) | Type::Map(inner) | Type::Optional(inner) => pending.push((*inner, quoting)),
                Type::Union(branches) => pending.extend(branches.iter().map(|branch| (*branch, quoting))),
                Type::Schema(id) => {
                    let schema = &self[*id];
                    pending.extend((schema.extra == Extra::Keep).then_some((TypeId::ANY, quoting.max(schema.quoting))));
                    // The last is looked at first, and most schemas begin with a plain field.
                    pending.extend(schema.fields.iter().rev().map(|field| (field.ty, quoting.max(field.quoting))));
                }
            }
        }
        false
    }

    /// The type as a person would write it, with `…` for what lies very deep.
    pub fn display(&self, ty: TypeId) -> String {
        self.display_within(ty, 6)
    }

    fn display_within(&self, ty: TypeId, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return "…".into();
        };
        let inner = |ty: &TypeId| self.display_within(*ty, depth);
        match &self[ty] {
            Type::Any | Type::Error => "Any".into(),
            Type::Null => "null".into(),
            Type::Boolean => "Boolean".into(),
            Type::Number => "Number".into(),
            Type::Integer => "Integer".into(),
            Type::String => "String".into(),
            Type::Enum(values) => values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(" | "),
            Type::Array(TypeId::ANY) => "Array".into(),
            Type::Array(item) => format!("Array<{}>", inner(item)),
            Type::Map(TypeId::ANY) => "Object".into(),
            Type::Map(value) => format!("Map<String, {}>", inner(value)),
            Type::Union(branches) => branches.iter().map(inner).collect::<Vec<_>>().join(" | "),
            Type::Optional(present) => match &self[*present] {
                Type::Union(_) => format!("({})?", inner(present)),
                Type::Enum(values) if values.len() > 1 => format!("({})?", inner(present)),
                _ => format!("{}?", inner(present)),
            },
            Type::Schema(id) if self[*id].name.is_empty() => {
                let fields = self[*id].fields.iter().map(|field| format!("{}: {}", field.name, inner(&field.ty)));
                format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
            }
            Type::Schema(id) => self[*id].name.clone(),
        }
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.index()]
    }
}

impl Index<SchemaId> for Types {
    type Output = Schema;

    fn index(&self, id: SchemaId) -> &Schema {
        &self.schemas[id.index()]
    }
}

impl IndexMut<SchemaId> for Types {
    fn index_mut(&mut self, id: SchemaId) -> &mut Schema {
        &mut self.schemas[id.index()]
    }
}
