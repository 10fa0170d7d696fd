//! Reads a path such as `t.items.*.price`.

use halo_check::ir::PathStep;

use super::{Scope, cost, error, mismatch, operators};
use crate::document::Document;
use crate::failure::Failure;
use crate::value::{Object, Value};

impl Scope<'_> {
    pub fn follow(&self, start: &Value, steps: &[PathStep]) -> Result<Value, Failure> {
        let mut value = start.clone();
        for (position, step) in steps.iter().enumerate() {
            if let PathStep::Each = step {
                self.spend(|| cost::shallow(&value))?;
                return self.each(&value, &steps[position + 1..]);
            }
            self.spend(|| cost::lookup(&value))?;
            if let PathStep::DocumentText = step {
                self.spend(|| value.get("pages").map_or(0, cost::shallow) * cost::ITEM)?;
                Document::of(&value).as_ref().map_or(Ok(()), Document::require_text)?;
            }
            value = match (find(&value, step), step) {
                (None, PathStep::Required(step)) if !value.is_null() => return Err(lacks(&value, step)),
                (found, _) => found.unwrap_or_default(),
            };
        }
        Ok(value)
    }

    fn each(&self, value: &Value, rest: &[PathStep]) -> Result<Value, Failure> {
        let found: Vec<Value> = match value {
            Value::Array(items) => items.iter().map(|item| self.follow(item, rest)).collect::<Result<_, _>>()?,
            Value::Object(object) => {
                object.entries().iter().map(|(_, item)| self.follow(item, rest)).collect::<Result<_, _>>()?
            }
            Value::Null => return Ok(Value::Null),
            _ => return Err(mismatch("`*` goes through a list or an object", value)),
        };
        if rest.iter().any(|step| matches!(step, PathStep::Each)) {
            return Ok(found.iter().filter_map(Value::as_array).flatten().cloned().collect());
        }
        Ok(Value::Array(found.into()))
    }
}

fn find(value: &Value, step: &PathStep) -> Option<Value> {
    match step {
        PathStep::Field(name) => value.get(name).cloned(),
        PathStep::DocumentText => value.get("text").cloned(),
        PathStep::Index(index) => value.as_array()?.get(*index).cloned(),
        PathStep::Length => value.get("length").cloned().or_else(|| operators::size(value).ok()),
        PathStep::Required(step) => find(value, step),
        PathStep::Each => None,
    }
}

fn lacks(value: &Value, step: &PathStep) -> Failure {
    let (what, name) = match step {
        PathStep::Index(index) => (format!("item {index}"), ""),
        PathStep::Field(name) => (format!("the field `{name}`"), name.as_str()),
        _ => ("the field `length`".into(), "length"),
    };
    let keys = value.as_object().into_iter().flat_map(Object::entries).map(|(key, _)| key);
    let help = match halo_check::nearest(name, keys) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "if it may be absent, give it a default, as in `{{reply.note ?? ''}}`".into(),
    };
    error(format!("this placeholder reads {what}, which {} lacks", value.describe())).with_help(help)
}
