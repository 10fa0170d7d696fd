//! Builds types and relates them. No type is deeper or larger than the limits here, so that
//! anything may walk one by recursion, as long as it stops at named schemas.

use std::ops::Index;

use halo_syntax::ast::Name;
use halo_syntax::{MAX_NESTING, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::ir::{Extra, Field, Refinement, Schema, SchemaId, Type, TypeId, Types};

/// How many parts a type may have once its aliases are written out.
pub(super) const MAX_TYPE_SIZE: usize = 20_000;
/// An inferred union with more branches than this is treated as dynamic.
const MAX_INFERRED_BRANCHES: usize = 16;
/// Two types that agree down to this depth are left to the run to compare.
const MAX_COMPARISON_DEPTH: usize = 32;

#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    size: usize,
}

#[derive(Default)]
pub(super) struct Typer {
    pub table: Types,
    /// Of every type that holds others.
    extents: FxHashMap<TypeId, Extent>,
    /// Each field's position, and its name's span if it was declared.
    fields: FxHashMap<(SchemaId, SmolStr), (usize, Option<Span>)>,
    records: FxHashMap<Vec<(SmolStr, TypeId)>, TypeId>,
    overlaps: FxHashMap<(TypeId, TypeId), bool>,
    /// Schemas that may have lost fields to a syntax error.
    pub incomplete: FxHashSet<SchemaId>,
}

impl Index<TypeId> for Typer {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.table[id]
    }
}

impl Typer {
    pub fn show(&self, ty: TypeId) -> String {
        const LONGEST: usize = 200;
        let text = self.table.display(ty);
        match text.floor_char_boundary(LONGEST) {
            end if end < text.len() => format!("{}…", &text[..end]),
            _ => text,
        }
    }

    /// The type, unless it is past the limits.
    pub fn build(&mut self, ty: Type) -> Option<TypeId> {
        let extent = match &ty {
            Type::Array(TypeId::ERROR) | Type::Map(TypeId::ERROR) => return Some(TypeId::ERROR),
            Type::Array(inner) | Type::Map(inner) | Type::Optional(inner) => self.around([*inner])?,
            Type::Union(branches) => self.around(branches.iter().copied())?,
            Type::Enum(values) if values.len() > MAX_TYPE_SIZE => return None,
            _ => return Some(self.table.intern(ty)),
        };
        let id = self.table.intern(ty);
        self.extents.insert(id, extent);
        Some(id)
    }

    fn around(&self, parts: impl IntoIterator<Item = TypeId>) -> Option<Extent> {
        let mut whole = Extent { depth: 1, size: 1 };
        for part in parts {
            let part = self.extents.get(&part).copied().unwrap_or_default();
            whole.depth = whole.depth.max(part.depth + 1);
            whole.size += part.size.max(1);
        }
        (whole.depth <= MAX_NESTING && whole.size <= MAX_TYPE_SIZE).then_some(whole)
    }

    pub fn list_of(&mut self, item: TypeId) -> TypeId {
        self.build(Type::Array(item)).unwrap_or(TypeId::ANY)
    }

    pub fn object(&mut self) -> TypeId {
        self.build(Type::Map(TypeId::ANY)).unwrap_or(TypeId::ANY)
    }

    pub fn or_null(&mut self, ty: TypeId) -> TypeId {
        self.join(ty, TypeId::NULL)
    }

    pub fn without_null(&self, ty: TypeId) -> TypeId {
        self.table.without_null(ty)
    }

    pub fn plain(&self, ty: TypeId) -> TypeId {
        self.table.plain(ty)
    }

    pub fn refine(&mut self, ty: TypeId, refinement: Refinement) -> TypeId {
        let refined = self.table.refine(ty, refinement);
        for (from, to) in [(ty, refined), (self.without_null(ty), self.without_null(refined))] {
            self.extents.extend(self.extents.get(&from).map(|extent| (to, *extent)));
        }
        refined
    }

    /// Nothing is known about such a value, or it was reported.
    pub fn is_dynamic(&self, ty: TypeId) -> bool {
        matches!(self.plain(ty), TypeId::ANY | TypeId::ERROR)
    }

    /// What a value of this type can be, other than `null`.
    pub fn branches(&self, ty: TypeId) -> Vec<TypeId> {
        let ty = self.without_null(ty);
        match &self[ty] {
            Type::Union(branches) => branches.clone(),
            Type::Null => Vec::new(),
            _ => vec![ty],
        }
    }

    /// One of these types: flattened, with its strings in one enum and `null` on the outside.
    pub fn union(&mut self, parts: &[TypeId]) -> Option<TypeId> {
        let mut branches = Vec::new();
        let mut enums = Vec::new();
        let mut enum_position = None;
        let mut seen = FxHashSet::default();
        for branch in parts.iter().flat_map(|part| self.branches(*part)) {
            match &self[branch] {
                _ if !seen.insert(branch) => {}
                Type::Error => return Some(TypeId::ERROR),
                Type::Enum(_) if self.table.constraints(branch).is_empty() => {
                    enum_position.get_or_insert(branches.len());
                    enums.push(branch);
                }
                _ => branches.push(branch),
            }
        }
        if let Some(position) = enum_position {
            branches.insert(position, self.merge_enums(&enums)?);
        }
        let present = match branches[..] {
            [] => return Some(TypeId::NULL),
            [only] => only,
            _ if branches.contains(&TypeId::ANY) => TypeId::ANY,
            _ => self.build(Type::Union(branches))?,
        };
        let allows_null = |part: &TypeId| matches!(self[*part], Type::Null | Type::Optional(_));
        match parts.iter().any(allows_null) {
            true => self.build(Type::Optional(present)),
            false => Some(present),
        }
    }

    /// One enum with the values of all, each with the first description that it is given.
    fn merge_enums(&mut self, enums: &[TypeId]) -> Option<TypeId> {
        if let [only] = enums {
            return Some(*only);
        }
        let (mut values, mut descriptions) = (Vec::new(), Vec::new());
        for ty in enums {
            if let Type::Enum(more) = &self[*ty] {
                values.extend(more.iter().cloned());
            }
            descriptions.extend(self.table.refinement(*ty).into_iter().flat_map(|more| more.descriptions.clone()));
        }
        let (mut listed, mut described) = (FxHashSet::default(), FxHashSet::default());
        values.retain(|value| listed.insert(value.clone()));
        descriptions.retain(|(value, _)| described.insert(value.clone()));
        let merged = self.build(Type::Enum(values))?;
        Some(self.refine(merged, Refinement { descriptions, ..Refinement::default() }))
    }

    /// The type of a value that is one or the other.
    pub fn join(&mut self, a: TypeId, b: TypeId) -> TypeId {
        if a == TypeId::ERROR || b == TypeId::ERROR {
            return TypeId::ERROR;
        }
        if self.is_dynamic(a) || self.is_dynamic(b) {
            return TypeId::ANY;
        }
        if self.always_fits(a, b) {
            return b;
        }
        if self.always_fits(b, a) {
            return a;
        }
        if self.plain(a) == self.plain(b) {
            let plain = self.plain(a);
            return if [a, b].iter().any(|ty| self.table.is_optional(*ty)) { self.or_null(plain) } else { plain };
        }
        let is_small = |this: &Self, ty| this.branches(ty).len() <= MAX_INFERRED_BRANCHES;
        self.union(&[a, b]).filter(|ty| is_small(self, *ty)).unwrap_or(TypeId::ANY)
    }

    pub fn declare_schema(&mut self, name: &Name) {
        let schema = Schema { name: name.text.to_string(), span: name.span, ..Schema::default() };
        self.table.add_schema(schema);
    }

    pub fn of_schema(&mut self, id: SchemaId) -> TypeId {
        self.table.intern(Type::Schema(id))
    }

    pub fn add_field(&mut self, id: SchemaId, field: Field, span: Option<Span>) {
        let fields = &mut self.table[id].fields;
        self.fields.insert((id, field.name.clone()), (fields.len(), span));
        fields.push(field);
    }

    pub fn position(&self, id: SchemaId, name: &str) -> Option<usize> {
        Some(self.fields.get(&(id, name.into()))?.0)
    }

    pub fn field(&self, id: SchemaId, name: &str) -> Option<(&Field, Option<Span>)> {
        let (position, span) = self.fields.get(&(id, name.into()))?;
        Some((&self.table[id].fields[*position], *span))
    }

    /// The type of an object with exactly these fields, whose names differ.
    pub fn record(&mut self, fields: Vec<(SmolStr, TypeId)>) -> TypeId {
        if let Some(known) = self.records.get(&fields) {
            return *known;
        }
        let Some(extent) = self.around(fields.iter().map(|(_, ty)| *ty)) else {
            return TypeId::ANY;
        };
        let id = self.table.add_schema(Schema::default());
        for (name, ty) in fields.iter().cloned() {
            self.add_field(id, Field::new(name, ty), None);
        }
        let ty = self.of_schema(id);
        self.extents.insert(ty, extent);
        self.records.insert(fields, ty);
        ty
    }

    pub fn record_of(&mut self, fields: &[(&str, TypeId)]) -> TypeId {
        self.record(fields.iter().map(|(name, ty)| ((*name).into(), *ty)).collect())
    }

    /// Whether validation is plainly needless. It may say no when the answer is yes.
    pub fn always_fits(&self, from: TypeId, to: TypeId) -> bool {
        match (&self[from], &self[to]) {
            _ if from == to || self.table.base(from) == to => true,
            _ if self.table.refinement(to).is_some() => false,
            (_, Type::Any) | (Type::Integer, Type::Number) => true,
            (Type::Enum(_) | Type::Date | Type::DateTime, Type::String) => true,
            (Type::Null, Type::Optional(_)) => true,
            (_, Type::Optional(to)) => self.always_fits(self.without_null(from), *to),
            _ => false,
        }
    }

    /// Whether some value of one type fits the other. An empty list or map does not count, and
    /// neither does `null` between two optional types: such a match is an accident.
    pub fn may_fit(&mut self, from: TypeId, to: TypeId) -> bool {
        self.overlap(from, to, MAX_COMPARISON_DEPTH)
    }

    fn overlap(&mut self, a: TypeId, b: TypeId, depth: usize) -> bool {
        if a == TypeId::NULL || b == TypeId::NULL {
            let allows_null = |ty| matches!(self[ty], Type::Null | Type::Optional(_) | Type::Any | Type::Error);
            return allows_null(a) && allows_null(b);
        }
        let (a, b) = (self.plain(a), self.plain(b));
        if a == b || depth == 0 || self.is_dynamic(a) || self.is_dynamic(b) {
            return true;
        }
        if let Some(known) = self.overlaps.get(&(a, b)) {
            return *known;
        }
        // A recursive schema meets the same pair again, which then settles nothing.
        self.overlaps.insert((a, b), true);
        let depth = depth - 1;
        let answer = match (self[a].clone(), self[b].clone()) {
            (Type::Union(branches), _) => branches.iter().any(|a| self.overlap(*a, b, depth)),
            (_, Type::Union(branches)) => branches.iter().any(|b| self.overlap(a, *b, depth)),
            (Type::Number | Type::Integer, Type::Number | Type::Integer) => true,
            (Type::Enum(a), Type::Enum(b)) => {
                let a: FxHashSet<_> = a.iter().collect();
                b.iter().any(|value| a.contains(value))
            }
            (Type::String | Type::Enum(_), Type::String | Type::Enum(_)) => true,
            (Type::String, Type::Date | Type::DateTime) | (Type::Date | Type::DateTime, Type::String) => true,
            (Type::Array(a), Type::Array(b)) | (Type::Map(a), Type::Map(b)) => self.overlap(a, b, depth),
            (Type::Schema(schema), Type::Map(value)) | (Type::Map(value), Type::Schema(schema)) => self
                .field_types(schema)
                .iter()
                .all(|(_, ty, is_required)| !is_required || self.overlap(*ty, value, depth)),
            (Type::Schema(a), Type::Schema(b)) => self.obstacle_within(a, b, depth).is_none(),
            _ => false,
        };
        self.overlaps.insert((a, b), answer);
        answer
    }

    /// Each field's name and type, and whether it has to be given.
    fn field_types(&self, id: SchemaId) -> Vec<(SmolStr, TypeId, bool)> {
        let fields = self.table[id].fields.iter();
        fields.map(|field| (field.name.clone(), field.ty, self.is_required(field))).collect()
    }

    fn is_required(&self, field: &Field) -> bool {
        self.table.is_required(field) && field.ty != TypeId::ERROR
    }

    /// Why no value of one schema fits the other.
    pub fn obstacle(&mut self, from: SchemaId, to: SchemaId) -> Option<String> {
        self.obstacle_within(from, to, MAX_COMPARISON_DEPTH)
    }

    fn obstacle_within(&mut self, from: SchemaId, to: SchemaId, depth: usize) -> Option<String> {
        if self.incomplete.contains(&from) || self.incomplete.contains(&to) {
            return None;
        }
        for (name, wanted, is_required) in self.field_types(to) {
            match self.field(from, &name).map(|(field, _)| field.ty) {
                None if is_required && self.table[from].extra != Extra::Keep => {
                    return Some(format!("the field `{name}` is missing"));
                }
                Some(found) if !self.overlap(found, wanted, depth) => {
                    let (found, wanted) = (self.show(found), self.show(wanted));
                    return Some(format!("the field `{name}` is `{found}`, not `{wanted}`"));
                }
                _ => {}
            }
        }
        let is_refused = |field: &&Field| self.is_required(field) && self.field(to, &field.name).is_none();
        let refused = self.table[from].fields.iter().find(is_refused)?;
        (self.table[to].extra == Extra::Refuse).then(|| {
            format!("the field `{}` would be refused: use `System.Pick`, or `@extra(drop)` on the schema", refused.name)
        })
    }
}
