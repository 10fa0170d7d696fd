//! `@check`: the rules that flag a value and never refuse it.

use halo_check::ir::{SoftCheck, Type, TypeId, Types};

use super::Scope;
use super::validate::Validator;
use crate::value::Value;

impl Scope<'_> {
    /// Adds the flag of each check that does not hold of the flowing value. One that cannot be worked out does not hold.
    pub fn flag(&self, checks: &[SoftCheck], flags: &mut Vec<String>) {
        for check in checks {
            if !flags.contains(&check.flag) && !self.truth(&check.condition.expr).unwrap_or(false) {
                flags.push(check.flag.clone());
            }
        }
    }
}

/// Adds the flags of every object inside a valid value.
pub(crate) fn flags(types: &Types, ty: TypeId, value: &Value, found: &mut Vec<String>) {
    match (&types[ty], value) {
        (Type::Optional(present), _) => flags(types, *present, value, found),
        (Type::Union(branches), Value::Array(_) | Value::Object(_)) => {
            let fits = |branch: &&TypeId| Validator::new(types).fit(**branch, value, None).is_some();
            branches.iter().find(fits).into_iter().for_each(|branch| flags(types, *branch, value, found));
        }
        (Type::Array(item), Value::Array(items)) => items.iter().for_each(|value| flags(types, *item, value, found)),
        (Type::Map(member), Value::Object(object)) => {
            object.entries().iter().for_each(|(_, value)| flags(types, *member, value, found));
        }
        (Type::Schema(id), Value::Object(object)) => {
            // Validation has put the declared fields first, in their order.
            let mut fields = types[*id].fields.iter();
            for (key, member) in object.entries() {
                fields
                    .find(|field| field.name == *key)
                    .into_iter()
                    .for_each(|field| flags(types, field.ty, member, found));
            }
            Scope::of(types, value).flag(&types[*id].checks, found);
        }
        _ => {}
    }
}
