//! Which parts of a type are copied from the sources, which are chosen, and which are written freely.

use std::collections::HashSet;

use halo_check::ir::{Field, Quoting, SchemaId, Type, TypeId, Types};
use serde_json::Value;

/// Schemas that are reused can expand to more fields than fit in a prompt. Fields past this limit are
/// still filled in, but are not listed in the prompt.
const MAX_ENTRIES: usize = 200;
/// From this many options on, their `meaning` helps to choose.
const MANY: usize = 8;
/// The label of the root value, which has no field name.
pub(super) const WHOLE: &str = "answer";

/// The properties that everything inside a field inherits from it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    quoting: Option<Quoting>,
    may_be_null: bool,
}

impl Scope {
    pub(super) fn of(self, field: &Field) -> Self {
        Self { quoting: self.quoting.max(field.quoting), may_be_null: self.may_be_null || field.default.is_some() }
    }

    pub(super) fn optional(self) -> Self {
        Self { may_be_null: true, ..self }
    }

    fn copies(self) -> bool {
        self.quoting.map_or(self.may_be_null, |quoting| quoting == Quoting::Quoted)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Number,
    Date,
    DateTime,
}

pub(super) enum Role {
    /// Looked up in the sources before the reply is written, so that all such fields compete for each span.
    Copied {
        kind: Kind,
        is_required: bool,
    },
    /// A field that is copied only when the walk reaches it, as in a list, or is not copied at all. It
    /// is listed so that the model can still assign a span to it rather than to another field.
    Rival,
    List,
    /// An object, listed for its doc comment.
    Group,
    Chosen {
        options: Vec<Value>,
        /// Each option that has a description, with it.
        descriptions: Vec<(Value, String)>,
    },
}

/// A field, as a prompt lists it.
pub(super) struct Entry {
    /// The dotted path of the field, such as `address.city`.
    pub(super) label: String,
    pub(super) doc: String,
    pub(super) role: Role,
}

impl Entry {
    pub(super) fn has_many_options(&self) -> bool {
        matches!(&self.role, Role::Chosen { options, .. } if options.iter().filter(|it| it.is_string()).count() >= MANY)
    }
}

pub(in crate::local) struct Layout<'t> {
    pub(super) types: &'t Types,
    pub(super) root: TypeId,
    pub(super) entries: Vec<Entry>,
}

/// The state of the traversal at one position in the type.
#[derive(Clone, Default)]
struct TypeCursor {
    path: String,
    doc: String,
    scope: Scope,
    is_optional: bool,
    /// Whether this is inside a list, a map or a union, so that it may occur any number of times in the reply.
    repeats: bool,
    open: Vec<SchemaId>,
}

pub(super) fn joined(path: &str, field: &Field) -> String {
    if path.is_empty() { field.name.to_string() } else { format!("{path}.{}", field.name) }
}

pub(super) fn label(path: &str) -> &str {
    if path.is_empty() { WHOLE } else { path }
}

/// The options of a field that may be left out.
pub(super) fn with_null(mut options: Vec<Value>) -> Vec<Value> {
    options.extend((!options.contains(&Value::Null)).then_some(Value::Null));
    options
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl<'t> Layout<'t> {
    /// `None` if the model can simply write the whole reply.
    pub(in crate::local) fn of(types: &'t Types, root: TypeId) -> Option<Self> {
        let mut layout = Self { types, root, entries: Vec::new() };
        if layout.is_free(root, Scope::default()) && !layout.needs_wrapper() {
            return None;
        }
        layout.list(root, TypeCursor::default());
        Some(layout)
    }

    /// Whether the value must be wrapped in an object, as a list or a number must. A small model expects to start its
    /// reply with `{`, and if the grammar forbids that, it writes nonsense such as `[]` or `-1000000000`.
    pub(super) fn needs_wrapper(&self) -> bool {
        !self.may_be_object(self.root)
    }

    fn may_be_object(&self, ty: TypeId) -> bool {
        match &self.types[ty] {
            Type::Schema(_) | Type::Map(_) | Type::Any => true,
            Type::Optional(present) => self.may_be_object(*present),
            Type::Union(branches) => branches.iter().any(|branch| self.may_be_object(*branch)),
            _ => false,
        }
    }

    pub(in crate::local) fn has_many_options(&self) -> bool {
        self.entries.iter().any(Entry::has_many_options)
    }

    pub(super) fn entry(&self, path: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.label == label(path))
    }

    fn list(&mut self, ty: TypeId, mut cursor: TypeCursor) {
        if self.entries.len() >= MAX_ENTRIES {
            return;
        }
        let types = self.types;
        let alias_doc = types.refinement(types.without_null(ty)).and_then(|refinement| refinement.doc.as_deref());
        if let Some(doc) = alias_doc.map(one_line).filter(|doc| !cursor.doc.contains(doc)) {
            cursor.doc = one_line(&format!("{} {doc}", cursor.doc));
        }
        if let Some(options) = self.options(ty) {
            let options = if cursor.is_optional { with_null(options) } else { options };
            if options.len() > 1 && !cursor.repeats {
                self.add(&cursor, Role::Chosen { options, descriptions: self.descriptions(ty) });
            }
        } else if let Some(kind) = self.kind(ty) {
            if cursor.scope.copies() && !cursor.repeats {
                self.add(&cursor, Role::Copied { kind, is_required: !cursor.is_optional });
            } else if cursor.scope.quoting != Some(Quoting::Derived) {
                self.add(&cursor, Role::Rival);
            }
        } else if !self.is_free(ty, cursor.scope) {
            match &types[ty] {
                Type::Optional(present) => {
                    self.list(*present, TypeCursor { scope: cursor.scope.optional(), is_optional: true, ..cursor });
                }
                Type::Array(item) | Type::Map(item) => {
                    if matches!(types[ty], Type::Array(_)) {
                        self.add(&cursor, Role::List);
                    }
                    self.list(*item, TypeCursor { repeats: true, ..cursor });
                }
                Type::Union(branches) => {
                    branches
                        .iter()
                        .for_each(|branch| self.list(*branch, TypeCursor { repeats: true, ..cursor.clone() }));
                }
                Type::Schema(id) if !cursor.open.contains(id) => {
                    if !cursor.path.is_empty() && !cursor.doc.is_empty() {
                        self.add(&cursor, Role::Group);
                    }
                    cursor.open.push(*id);
                    for field in &types[*id].fields {
                        let doc = one_line(field.doc.as_deref().unwrap_or_default());
                        let is_optional = field.default.is_some();
                        let (path, scope) = (joined(&cursor.path, field), cursor.scope.of(field));
                        self.list(field.ty, TypeCursor { path, doc, scope, is_optional, ..cursor.clone() });
                    }
                }
                _ => {}
            }
        }
    }

    /// Adds an entry unless its path already has one. So a list of strings gets a single entry, and so
    /// does a field that several branches of a union share.
    fn add(&mut self, cursor: &TypeCursor, role: Role) {
        if self.entry(&cursor.path).is_none() {
            self.entries.push(Entry { label: label(&cursor.path).into(), doc: cursor.doc.clone(), role });
        }
    }

    /// The kind of a non-optional string, number or date type, or `None` for any other type.
    pub(super) fn kind(&self, ty: TypeId) -> Option<Kind> {
        match &self.types[ty] {
            Type::String => Some(Kind::Text),
            Type::Number | Type::Integer => Some(Kind::Number),
            Type::Date => Some(Kind::Date),
            Type::DateTime => Some(Kind::DateTime),
            Type::Union(branches) => {
                let kinds = branches.iter().map(|branch| self.kind(*branch)).collect::<Option<Vec<_>>>()?;
                let shared = kinds.first().copied().filter(|first| kinds.iter().all(|kind| kind == first));
                if kinds.contains(&Kind::Text) { Some(Kind::Text) } else { shared }
            }
            _ => None,
        }
    }

    /// Every value of an enum or a Boolean.
    pub(super) fn options(&self, ty: TypeId) -> Option<Vec<Value>> {
        Some(match &self.types[ty] {
            Type::Boolean => vec![true.into(), false.into()],
            Type::Enum(members) => members.iter().map(|member| member.as_str().into()).collect(),
            Type::Optional(present) => [self.options(*present)?, vec![Value::Null]].concat(),
            Type::Union(branches) => {
                branches.iter().map(|branch| self.options(*branch)).collect::<Option<Vec<_>>>()?.concat()
            }
            _ => return None,
        })
    }

    fn descriptions(&self, ty: TypeId) -> Vec<(Value, String)> {
        let own = self.types.refinement(ty).into_iter().flat_map(|refinement| &refinement.descriptions);
        let own = own.map(|(name, text)| (Value::from(name.as_str()), one_line(text)));
        let inner = match &self.types[ty] {
            Type::Optional(present) => std::slice::from_ref(present),
            Type::Union(branches) => branches,
            _ => &[],
        };
        own.chain(inner.iter().flat_map(|ty| self.descriptions(*ty))).collect()
    }

    /// Whether nothing in it is copied, and nothing is chosen outside a list or an optional object.
    pub(super) fn is_free(&self, ty: TypeId, scope: Scope) -> bool {
        !self.has_copy(ty, scope) && !self.has_choice(ty, &mut HashSet::new())
    }

    fn has_choice(&self, ty: TypeId, seen: &mut HashSet<SchemaId>) -> bool {
        match &self.types[ty] {
            Type::Schema(id) => {
                seen.insert(*id) && self.types[*id].fields.iter().any(|field| self.has_choice(field.ty, seen))
            }
            _ => self.options(ty).is_some_and(|options| options.len() > 1),
        }
    }

    pub(super) fn has_copy(&self, ty: TypeId, scope: Scope) -> bool {
        self.reaches(ty, scope, &mut HashSet::new(), &Scope::copies)
    }

    /// Whether it has a string or a number that is written freely.
    pub(super) fn has_prose(&self, ty: TypeId, scope: Scope) -> bool {
        self.reaches(ty, scope, &mut HashSet::new(), &|scope| !scope.copies())
    }

    /// Whether it has a string or a number whose scope passes `test`.
    fn reaches(
        &self,
        ty: TypeId,
        scope: Scope,
        seen: &mut HashSet<(TypeId, Scope)>,
        test: &impl Fn(Scope) -> bool,
    ) -> bool {
        seen.insert((ty, scope))
            && match &self.types[ty] {
                Type::String | Type::Number | Type::Integer | Type::Date | Type::DateTime => test(scope),
                Type::Optional(present) => self.reaches(*present, scope.optional(), seen, test),
                Type::Array(item) | Type::Map(item) => self.reaches(*item, scope, seen, test),
                Type::Union(branches) => branches.iter().any(|branch| self.reaches(*branch, scope, seen, test)),
                Type::Schema(id) => {
                    self.types[*id].fields.iter().any(|field| self.reaches(field.ty, scope.of(field), seen, test))
                }
                _ => false,
            }
    }

    /// Whether the type is a required copied value, or an object with such a value as a direct field.
    pub(super) fn needs_copy(&self, ty: TypeId, scope: Scope) -> bool {
        match &self.types[ty] {
            Type::Schema(id) => {
                let mut required = self.types[*id].fields.iter().filter(|field| field.default.is_none());
                required.any(|field| self.kind(field.ty).is_some() && scope.of(field).copies())
            }
            _ => self.kind(ty).is_some() && scope.copies(),
        }
    }
}
