//! Types. One of these yields the validator, the JSON Schema, the shape that a model is shown,
//! the decoding grammar and the generated client types.

use std::collections::{HashMap, HashSet};
use std::ops::{Index, IndexMut};

use halo_syntax::Span;
use smol_str::SmolStr;

use super::{Condition, Constraint, Expr, Format, SchemaId, SoftCheck, TypeId};

/// The field of a `Document` or a `Page` that holds the name of its type, so that a run knows one in a dynamic value.
pub const TYPE_FIELD: &str = "$type";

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
    /// A string such as `2025-01-31`.
    Date,
    /// A string such as `2025-01-31T09:30:00Z`, with its offset.
    DateTime,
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

impl Type {
    /// The format of a date's string.
    pub fn format(&self) -> Option<Format> {
        match self {
            Self::Date => Some(Format::Date),
            Self::DateTime => Some(Format::DateTime),
            _ => None,
        }
    }
}

/// What a type says besides its shape, where there is no field to say it: in a list, a parameter or a binding.
///
/// A refined type has an id of its own and the same [`Type`] as its [base](Types::base). It is never an `Optional`,
/// and only its branches carry the constraints of a `Union`.
#[derive(Clone, Debug, Default)]
pub struct Refinement {
    /// That of its alias.
    pub doc: Option<String>,
    pub constraints: Vec<Constraint>,
    /// Of the values of an enum that have one.
    pub descriptions: Vec<(SmolStr, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// Empty for the type of an object literal. Two files may declare the same name.
    pub name: String,
    /// `Message`, `Document` or `Page`, and not a program's own schema of that name.
    pub is_built_in: bool,
    pub doc: Option<String>,
    pub fields: Vec<Field>,
    pub extra: Extra,
    /// `@quoted` on the whole schema. Its fields carry that too, but those that `@extra(keep)` lets in cannot.
    pub quoting: Option<Quoting>,
    /// Rules across fields. They read the object as the flowing value and use no slots.
    pub expects: Vec<Condition>,
    /// They read the object as `expects` do.
    pub checks: Vec<SoftCheck>,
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
    /// A constant, which stands in when the field is left out.
    pub default: Option<Expr>,
}

impl Field {
    pub fn new(name: impl Into<SmolStr>, ty: TypeId) -> Self {
        Self { name: name.into(), doc: None, ty, constraints: Vec::new(), quoting: None, default: None }
    }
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

/// Interns types, so that equal types have equal ids.
#[derive(Clone, Debug)]
pub struct Types {
    types: Vec<Type>,
    ids: HashMap<Type, TypeId>,
    /// For each type, its base and its refinement if it has one.
    refined: Vec<Option<Box<(TypeId, Refinement)>>>,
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
    pub const DATE: Self = Self(7);
    pub const DATE_TIME: Self = Self(8);
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self { types: Vec::new(), ids: HashMap::new(), refined: Vec::new(), schemas: Vec::new() };
        use Type::*;
        for ty in [Any, Null, Boolean, Number, Integer, String, Error, Date, DateTime] {
            types.intern(ty);
        }
        types
    }
}

impl Types {
    pub(crate) fn intern(&mut self, ty: Type) -> TypeId {
        *self.ids.entry(ty).or_insert_with_key(|ty| {
            self.types.push(ty.clone());
            self.refined.push(None);
            TypeId(self.types.len() as u32 - 1)
        })
    }

    /// The type with more said about it. What it says already is kept.
    pub(crate) fn refine(&mut self, ty: TypeId, more: Refinement) -> TypeId {
        if more.doc.is_none() && more.constraints.is_empty() && more.descriptions.is_empty() || ty == TypeId::ERROR {
            return ty;
        }
        match self[ty].clone() {
            Type::Optional(present) => {
                let present = self.refine(present, more);
                return self.intern(Type::Optional(present));
            }
            Type::Union(branches) if !more.constraints.is_empty() => {
                let each = Refinement { constraints: more.constraints, ..Refinement::default() };
                let branches = branches.into_iter().map(|branch| self.refine(branch, each.clone())).collect();
                let union = self.intern(Type::Union(branches));
                return self.refine(union, Refinement { doc: more.doc, ..Refinement::default() });
            }
            _ => {}
        }
        let mut refinement = self.refinement(ty).cloned().unwrap_or_default();
        refinement.doc = more.doc.or(refinement.doc);
        refinement.constraints.extend(more.constraints);
        refinement.descriptions.extend(more.descriptions);
        self.refined.push(Some(Box::new((self.base(ty), refinement))));
        self.types.push(self[ty].clone());
        TypeId(self.types.len() as u32 - 1)
    }

    #[inline]
    pub fn refinement(&self, ty: TypeId) -> Option<&Refinement> {
        self.refined[ty.index()].as_ref().map(|refined| &refined.1)
    }

    #[inline]
    pub fn constraints(&self, ty: TypeId) -> &[Constraint] {
        self.refinement(ty).map_or(&[], |refinement| &refinement.constraints)
    }

    /// The type without its refinement.
    pub fn base(&self, ty: TypeId) -> TypeId {
        self.refined[ty.index()].as_ref().map_or(ty, |refined| refined.0)
    }

    pub fn without_null(&self, ty: TypeId) -> TypeId {
        if let Type::Optional(present) = self[ty] { present } else { ty }
    }

    /// The type without `null` and without its refinement. This is what to compare with an id such as `STRING`.
    pub fn plain(&self, ty: TypeId) -> TypeId {
        self.base(self.without_null(ty))
    }

    /// The type of a list's items, with or without `?` on the list. `Any` for all else.
    pub fn item_of(&self, list: TypeId) -> TypeId {
        if let Type::Array(item) = self[self.without_null(list)] { item } else { TypeId::ANY }
    }

    fn is_built_in(&self, ty: TypeId, name: &str) -> bool {
        matches!(self[self.without_null(ty)], Type::Schema(id) if self[id].is_built_in && self[id].name == name)
    }

    /// Whether it is the built-in `Document`, with or without `?`.
    pub fn is_document(&self, ty: TypeId) -> bool {
        self.is_built_in(ty, "Document")
    }

    /// Whether it is a `Document` or a `Page`.
    pub fn is_readable(&self, ty: TypeId) -> bool {
        self.is_document(ty) || self.is_built_in(ty, "Page")
    }

    /// Whether a value of this type can have a `Document` or a `Page` anywhere in it.
    pub fn holds_document(&self, ty: TypeId) -> bool {
        self.holds(ty, |part| self.is_readable(part))
    }

    /// Whether `test` holds for the type, or for any type inside it.
    pub fn holds(&self, ty: TypeId, test: impl Fn(TypeId) -> bool) -> bool {
        let (mut pending, mut seen) = (vec![ty], HashSet::new());
        while let Some(ty) = pending.pop() {
            match &self[ty] {
                _ if test(ty) => return true,
                _ if !seen.insert(ty) => {}
                Type::Array(inner) | Type::Map(inner) | Type::Optional(inner) => pending.push(*inner),
                Type::Union(branches) => pending.extend(branches),
                Type::Schema(id) => pending.extend(self[*id].fields.iter().map(|field| field.ty)),
                _ => {}
            }
        }
        false
    }

    /// Whether an object has to be given this field.
    pub fn is_required(&self, field: &Field) -> bool {
        field.default.is_none() && !self.is_optional(field.ty)
    }

    /// Whether `test` holds for any schema of the program.
    pub fn any_schema(&self, test: impl Fn(&Schema) -> bool) -> bool {
        self.schemas.iter().any(test)
    }

    pub(crate) fn add_schema(&mut self, schema: Schema) -> SchemaId {
        self.schemas.push(schema);
        SchemaId(self.schemas.len() as u32 - 1)
    }

    pub fn is_optional(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Optional(_))
    }

    /// Whether a value of this type, in a place where `outer` holds, can have a quoted string, number or date in it.
    pub fn quotes(&self, ty: TypeId, outer: Option<Quoting>) -> bool {
        let (mut pending, mut seen) = (vec![(ty, outer)], HashSet::new());
        while let Some((ty, quoting)) = pending.pop() {
            match &self[ty] {
                _ if quoting == Some(Quoting::Derived) || !seen.insert((ty, quoting)) => {}
                Type::Null | Type::Boolean | Type::Enum(_) => {}
                Type::Any | Type::Error | Type::Number | Type::Integer | Type::String | Type::Date | Type::DateTime => {
                    if quoting.is_some() {
                        return true;
                    }
                }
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
            Type::Date => "Date".into(),
            Type::DateTime => "DateTime".into(),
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
