//! Reads a path such as `t.items.*.price`.

use halo_check::ir::PathStep;

use super::{mismatch, operators};
use crate::failure::Failure;
use crate::value::Value;

pub(super) fn follow(start: &Value, steps: &[PathStep]) -> Result<Value, Failure> {
    let mut value = start.clone();
    for (position, step) in steps.iter().enumerate() {
        value = match step {
            PathStep::Field(name) => value.get(name).cloned().unwrap_or_default(),
            PathStep::Index(index) => value.as_array().and_then(|items| items.get(*index)).cloned().unwrap_or_default(),
            PathStep::Length => {
                value.get("length").cloned().or_else(|| operators::size(&value).ok()).unwrap_or_default()
            }
            PathStep::Each => return each(&value, &steps[position + 1..]),
        };
    }
    Ok(value)
}

fn each(value: &Value, rest: &[PathStep]) -> Result<Value, Failure> {
    let found: Vec<Value> = match value {
        Value::Array(items) => items.iter().map(|item| follow(item, rest)).collect::<Result<_, _>>()?,
        Value::Object(object) => {
            object.entries().iter().map(|(_, item)| follow(item, rest)).collect::<Result<_, _>>()?
        }
        Value::Null => return Ok(Value::Null),
        _ => return Err(mismatch("`*` goes through a list or an object", value)),
    };
    if rest.iter().any(|step| matches!(step, PathStep::Each)) {
        return Ok(found.iter().filter_map(Value::as_array).flatten().cloned().collect());
    }
    Ok(Value::Array(found.into()))
}
