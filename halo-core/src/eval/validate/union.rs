//! Validates unions. The first branch that matches is chosen. If none does, the closest branch's issues are reported.
//!
//! Different branches check the same parts of a value repeatedly, so the choices for nested unions are memoized. That
//! keeps a recursive union from taking exponential time.

use std::collections::HashMap;

use halo_check::ir::{Type, TypeId};

use super::object::Lookup;
use super::walk::{Checked, Path, Walk};
use crate::value::Value;

#[derive(Clone)]
struct Choice {
    branch: TypeId,
    converted: bool,
    changed: Option<Value>,
}

#[derive(Default)]
pub(super) struct Choices {
    /// Keyed by the address of a list or object, the union type, and whether strings may be converted. Each entry holds
    /// on to its value, so that the address cannot be reused by another.
    made: HashMap<(usize, TypeId, bool), (Value, Option<Choice>)>,
    trying: bool,
}

impl Walk<'_, '_> {
    pub(super) fn union(
        &mut self,
        ty: TypeId,
        branches: &[TypeId],
        written: TypeId,
        value: &Value,
        path: &Path,
    ) -> Checked {
        let branch = match self.choose(ty, branches, value, path) {
            // Check the chosen branch again, this time recording its conversions.
            Some(choice) if choice.converted && self.changes.is_some() => Some(choice.branch),
            Some(choice) => return Ok(choice.changed),
            None if self.issues.is_some() => self.trying(|walk| walk.closest(branches, value, path)),
            None => None,
        };
        match branch {
            Some(branch) => self.check(branch, value, path),
            None => Err(self.mismatch(written, value, path)),
        }
    }

    /// Runs a part of the walk speculatively, without recording issues or changes.
    fn trying<T>(&mut self, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (self.issues.take(), self.changes.take(), std::mem::replace(&mut self.choices.trying, true));
        let result = attempt(self);
        (self.issues, self.changes, self.choices.trying) = saved;
        result
    }

    fn choose(&mut self, ty: TypeId, branches: &[TypeId], value: &Value, path: &Path) -> Option<Choice> {
        let key = address(value).map(|address| (address, ty, self.converts));
        if let Some((_, choice)) = key.and_then(|key| self.choices.made.get(&key)) {
            return choice.clone();
        }
        let converts = self.converts;
        let choice = self.trying(|walk| {
            let as_it_is = walk.first_fit(branches, value, path, false);
            as_it_is.or_else(|| if converts { walk.first_fit(branches, value, path, true) } else { None })
        });
        self.converts = converts;
        if let Some(key) = key.filter(|_| self.choices.trying) {
            self.choices.made.insert(key, (value.clone(), choice.clone()));
        }
        choice
    }

    fn first_fit(&mut self, branches: &[TypeId], value: &Value, path: &Path, converted: bool) -> Option<Choice> {
        self.converts = converted;
        branches
            .iter()
            .find_map(|&branch| Some(Choice { branch, converted, changed: self.check(branch, value, path).ok()? }))
    }

    fn closest(&mut self, branches: &[TypeId], value: &Value, path: &Path) -> Option<TypeId> {
        let distances = branches.iter().filter_map(|&branch| Some((self.distance(branch, value, path)?, branch)));
        distances.min_by_key(|(distance, _)| *distance).map(|(_, branch)| branch)
    }

    /// How far the value is from matching a branch: the number of wrong tag fields (enums with one member), then the
    /// number of other wrong parts. Returns `None` if it is a different kind of value altogether.
    fn distance(&mut self, branch: TypeId, value: &Value, path: &Path) -> Option<(usize, usize)> {
        let types = self.types;
        let mut misfits = |ty: TypeId, part: &Value| self.check(ty, part, path).is_err();
        match (&types[branch], value) {
            (Type::Array(ty), Value::Array(items)) => Some((0, items.iter().filter(|item| misfits(*ty, item)).count())),
            (Type::Map(ty), Value::Object(object)) => {
                Some((0, object.entries().iter().filter(|(_, member)| misfits(*ty, member)).count()))
            }
            (Type::Schema(schema), Value::Object(object)) => {
                let (schema, entries) = (&types[*schema], object.entries());
                let mut lookup = Lookup::new(entries);
                let (mut tags, mut wrong, mut unknown) = (0, 0, entries.len());
                for field in &schema.fields {
                    let Some(position) = lookup.find(&field.name) else {
                        wrong += usize::from(types.is_required(field));
                        continue;
                    };
                    unknown -= 1;
                    if misfits(field.ty, &entries[position].1) {
                        let is_tag = matches!(&types[field.ty], Type::Enum(members) if members.len() == 1);
                        *(if is_tag { &mut tags } else { &mut wrong }) += 1;
                    }
                }
                Some((tags, wrong + unknown))
            }
            // The value is of this branch's kind, so it is a constraint that it breaks.
            _ if types.base(branch) != branch && !misfits(types.base(branch), value) => Some((0, 0)),
            _ => None,
        }
    }
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) if !items.is_empty() => Some(items.as_ptr().addr()),
        Value::Object(object) if !object.entries().is_empty() => Some(object.entries().as_ptr().addr()),
        _ => None,
    }
}
