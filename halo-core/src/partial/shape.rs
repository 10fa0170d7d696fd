//! What may be shown at one place of an unfinished value.

use halo_check::ir::{Extra, Type, TypeId, Types};

use crate::eval::validate::validate;
use crate::value::Value;

/// The types that a value may turn out to have, with no unions or constraints. With none, it is not shown.
#[derive(Clone, Default)]
pub(super) struct Shape(Vec<TypeId>);

impl Shape {
    pub fn of(types: &Types, candidates: impl IntoIterator<Item = TypeId>) -> Self {
        let mut all = Vec::new();
        for ty in candidates {
            all.extend(types.is_optional(ty).then_some(TypeId::NULL));
            match &types[types.plain(ty)] {
                Type::Union(branches) => all.extend(branches.iter().map(|branch| types.base(*branch))),
                _ => all.push(types.plain(ty)),
            }
        }
        all.sort_unstable();
        all.dedup();
        Self(all)
    }

    pub fn is_hidden(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a string here can be shown before it is whole, which it cannot if it may be an enum's value or a date.
    pub fn grows(&self, types: &Types) -> bool {
        let kinds = || self.0.iter().map(|ty| &types[*ty]);
        kinds().any(|kind| matches!(kind, Type::String | Type::Any))
            && !kinds().any(|kind| matches!(kind, Type::Enum(_) | Type::Date | Type::DateTime))
    }

    pub fn fit(&self, types: &Types, scalar: &Value) -> Option<Value> {
        self.0.iter().find_map(|ty| validate(types, *ty, scalar).ok())
    }

    /// The candidates that are lists, or those that are objects.
    pub fn containers(&self, types: &Types, is_list: bool) -> Self {
        let fitting = self.0.iter().copied().filter(|ty| match types[*ty] {
            Type::Array(_) => is_list,
            Type::Map(_) | Type::Schema(_) => !is_list,
            _ => *ty == TypeId::ANY,
        });
        Self(fitting.collect())
    }

    pub fn item(&self, types: &Types) -> Self {
        Self::of(types, self.0.iter().map(|ty| types.item_of(*ty)))
    }

    /// Also rules out the candidates that refuse this field, unless all do.
    pub fn field(&mut self, types: &Types, name: &str) -> Self {
        let (mut left, mut members, mut is_dropped, mut is_declared) = (Vec::new(), Vec::new(), false, false);
        for ty in &self.0 {
            match types[*ty] {
                Type::Map(value) => members.push(value),
                Type::Schema(id) => match (types[id].fields.iter().find(|field| field.name == name), types[id].extra) {
                    (Some(field), _) => {
                        members.push(field.ty);
                        is_declared = true;
                    }
                    (None, Extra::Keep) => members.push(TypeId::ANY),
                    (None, Extra::Drop) => is_dropped = true,
                    (None, Extra::Refuse) => continue,
                },
                _ => members.push(TypeId::ANY),
            }
            left.push(*ty);
        }
        if !left.is_empty() {
            self.0 = left;
        }
        let mut shape = if is_dropped { Self::default() } else { Self::of(types, members) };
        // Some providers write `null` for a field that they leave out, which may then get a default.
        shape.0.retain(|ty| !is_declared || *ty != TypeId::NULL);
        shape
    }
}
