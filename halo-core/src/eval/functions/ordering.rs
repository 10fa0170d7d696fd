//! The functions that compare the items of a list by a key.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use halo_check::functions::Function;
use halo_check::ir::TypeId;

use super::{Call, Outcome};
use crate::eval::key::Key;
use crate::eval::{Scope, cost, error};
use crate::value::Value;

type Keyed<'v> = Vec<(Key, &'v Value)>;

impl Call<'_> {
    /// `bytes` counts the keys that a lambda has made. They are all held at once, and so have the limit of a value.
    fn key(&self, scope: &Scope, value: &Value, bytes: &mut usize) -> Outcome<Key> {
        let types = scope.types;
        scope.spend(|| 8 * cost::ITEM + cost::deep(value))?;
        let Some(body) = &self.written[1] else {
            let item = self.written[0].as_ref().map_or(TypeId::ANY, |list| types.item_of(list.ty));
            return Ok(Key::of(types, item, value));
        };
        scope.add_size(value, 1, bytes)?;
        Ok(Key::of_result(types, body, value))
    }

    /// The items that have a key, each with it, and then those whose key is `null`.
    fn ordered_keys(&self) -> Outcome<(Keyed<'_>, Vec<&Value>)> {
        let (mut keyed, mut keyless) = (Keyed::with_capacity(self.list(0)?.len()), Vec::new());
        let (mut first, mut bytes) = (None, 0);
        self.for_each(|scope, item, value| {
            let key = self.key(scope, &value, &mut bytes)?;
            if key == Key::Null {
                keyless.push(item);
                return Ok(());
            }
            if !key.is_like(&key) {
                return Err(self.wrong_item("a number, a string, a date or a list of these to order by", &value));
            }
            if [keyed.first(), keyed.last()].into_iter().flatten().any(|(other, _)| !key.is_like(other)) {
                let first = first.as_ref().map_or_else(String::new, Value::describe);
                return Err(error(format!("{} cannot be put in order with {first}", value.describe())));
            }
            first.get_or_insert(value);
            keyed.push((key, item));
            Ok(())
        })?;
        Ok((keyed, keyless))
    }

    pub(super) fn sort(&self) -> Outcome {
        let is_descending = self.is_given(2) && self.values[2].as_bool().ok_or_else(|| self.wrong(2))?;
        let (mut keyed, keyless) = self.ordered_keys()?;
        self.scope.spend(|| cost::ITEM * keyed.len() as u64 * u64::from(keyed.len().checked_ilog2().unwrap_or(0)))?;
        keyed.sort_by(|(one, _), (other, _)| if is_descending { other.cmp(one) } else { one.cmp(other) });
        Ok(keyed.into_iter().map(|(_, item)| item).chain(keyless).cloned().collect())
    }

    pub(super) fn extreme(&self) -> Outcome {
        let (keyed, _) = self.ordered_keys()?;
        let is_max = self.function == Function::Max;
        let best =
            keyed.into_iter().min_by(|(one, _), (other, _)| if is_max { other.cmp(one) } else { one.cmp(other) });
        Ok(best.map(|(_, item)| item.clone()).unwrap_or_default())
    }

    pub(super) fn unique(&self) -> Outcome {
        let (mut seen, mut kept, mut bytes) = (HashSet::new(), Vec::new(), 0);
        self.for_each(|scope, item, value| {
            kept.extend(seen.insert(self.key(scope, &value, &mut bytes)?).then(|| item.clone()));
            Ok(())
        })?;
        Ok(Value::Array(kept.into()))
    }

    pub(super) fn group(&self) -> Outcome {
        let (mut positions, mut groups, mut bytes) = (HashMap::<_, usize>::new(), Vec::<(Value, Vec<Value>)>::new(), 0);
        self.for_each(|scope, item, value| {
            match positions.entry(self.key(scope, &value, &mut bytes)?) {
                Entry::Occupied(known) => groups[*known.get()].1.push(item.clone()),
                Entry::Vacant(new) => {
                    new.insert(groups.len());
                    groups.push((value, vec![item.clone()]));
                }
            }
            Ok(())
        })?;
        let group =
            |(key, items): (Value, Vec<_>)| Value::object([("key", key), ("items", Value::Array(items.into()))]);
        self.collect(groups.into_iter().map(group))
    }
}
