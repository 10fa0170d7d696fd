//! The functions on objects.

use std::collections::HashMap;

use super::{Call, Outcome};
use crate::value::Value;

impl Call<'_> {
    pub(super) fn entries(&self) -> Outcome {
        let entries = self.object(0)?.entries().iter();
        self.collect(
            entries.map(|(key, value)| Value::object([("key", Value::String(key.clone())), ("value", value.clone())])),
        )
    }

    pub(super) fn get(&self) -> Outcome {
        let found = match &self.values[0] {
            Value::Null => None,
            Value::Object(object) => object
                .get(self.text(1).map_err(|_| self.wrong_item("a string as the key of an object", &self.values[1]))?),
            Value::Array(items) => {
                let position = self
                    .integer(1)
                    .map_err(|_| self.wrong_item("a whole number as the key of a list", &self.values[1]))?;
                let position = if position < 0 { position + items.len() as i64 } else { position };
                usize::try_from(position).ok().and_then(|position| items.get(position))
            }
            _ => return Err(self.wrong(0)),
        };
        Ok(found.filter(|value| !value.is_null()).unwrap_or(&self.values[2]).clone())
    }

    pub(super) fn merge(&self) -> Outcome {
        let (object, other) = (self.object(0)?.entries(), self.object(1)?.entries());
        let positions: HashMap<_, usize> = object.iter().map(|(key, _)| key).zip(0..).collect();
        let mut merged = object.to_vec();
        for (key, value) in other {
            match positions.get(key) {
                Some(&position) => merged[position] = (key.clone(), value.clone()),
                None => merged.push((key.clone(), value.clone())),
            }
        }
        self.scope.bounded(Value::Object(merged.into_iter().collect()))
    }
}
