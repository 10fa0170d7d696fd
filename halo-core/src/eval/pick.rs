//! `System.Pick`: keeps some paths of a value, and the objects and lists around them.

use std::collections::HashMap;

use smol_str::SmolStr;

use super::{error, mismatch};
use crate::failure::Failure;
use crate::value::{Object, Value};

type Path<'a> = &'a [SmolStr];

pub(crate) fn pick(value: &Value, paths: &[Vec<SmolStr>]) -> Result<Value, Failure> {
    let items = value.as_array().unwrap_or(std::slice::from_ref(value));
    if let Some(other) = items.iter().find(|item| item.as_object().is_none()) {
        return Err(mismatch("`Pick` takes an object or a list of objects", other));
    }
    keep(value, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

fn keep(value: &Value, paths: &[Path]) -> Result<Value, Failure> {
    if paths.iter().any(|path| path.is_empty()) {
        return Ok(value.clone());
    }
    match value {
        Value::Null => Ok(Value::Null),
        Value::Object(object) => keep_fields(object, paths),
        Value::Array(items) => {
            // A number is allowed as a key of the items. As a list index it would silently keep
            // nothing, so that is an error.
            let is_index =
                |name: &SmolStr| name.parse::<usize>().is_ok() && items.iter().all(|item| item.get(name).is_none());
            if let Some(path) = paths.iter().find(|path| !items.is_empty() && is_index(&path[0])) {
                return Err(error(format!(
                    "`Pick` keeps fields of all the items of a list, and cannot take item {}",
                    path[0]
                )));
            }
            let paths: Vec<_> = paths.iter().map(|path| if path[0] == "*" { &path[1..] } else { *path }).collect();
            items.iter().map(|item| keep(item, &paths)).collect()
        }
        other => {
            let path = paths.first().map(|path| path.join(".")).unwrap_or_default();
            Err(mismatch(&format!("`Pick` looks for `{path}` in an object"), other))
        }
    }
}

fn keep_fields(object: &Object, paths: &[Path]) -> Result<Value, Failure> {
    // `fields` follows the order of the paths. The hash map is never iterated, so the result is deterministic.
    let mut fields: Vec<(&SmolStr, &Value, Vec<Path>)> = Vec::new();
    let mut positions = HashMap::new();
    let named = |name: &str| object.entries().iter().find(|(key, _)| key == name);
    for path in paths {
        // A field whose name is the whole dotted path takes precedence over nested fields.
        let (entries, rest) = match named(&path.join(".")) {
            Some(entry) => (std::slice::from_ref(entry), &[][..]),
            None if path[0] == "*" => (object.entries(), &path[1..]),
            None => (named(&path[0]).map_or(&[][..], std::slice::from_ref), &path[1..]),
        };
        for (key, value) in entries {
            let position = *positions.entry(key).or_insert(fields.len());
            match fields.get_mut(position) {
                Some((.., rests)) => rests.push(rest),
                None => fields.push((key, value, vec![rest])),
            }
        }
    }
    let kept = fields.into_iter().map(|(key, value, rests)| Ok((key.clone(), keep(value, &rests)?)));
    Ok(Value::Object(kept.collect::<Result<_, Failure>>()?))
}
