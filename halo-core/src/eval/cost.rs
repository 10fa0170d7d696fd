//! Keeps expressions within their limits: the size of what they build, and the work that they repeat.
//!
//! Outside a lambda or a `#for`, an expression runs each of its parts once, on values of a bounded size. So only the
//! work inside one is counted. A unit is a few nanoseconds.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use regex::Regex;

use super::{Scope, error};
use crate::failure::Failure;
use crate::limits;
use crate::value::Value;

/// Evaluating one node of an expression.
pub(super) const STEP: u64 = 4;
/// Making or moving one item of a list.
pub(super) const ITEM: u64 = 4;
/// An operation on decimals, and one that divides.
pub(super) const ARITHMETIC: u64 = 60;
pub(super) const DIVISION: u64 = 1000;

/// What all the lambdas and blocks of one expression share. Nothing here is contended; it only has to be `Sync`.
#[derive(Default)]
pub(crate) struct Work {
    spent: AtomicU64,
    /// The latest regular expression that was compiled in the run, since a lambda mostly uses the same one again.
    pub(super) pattern: Mutex<Option<Regex>>,
}

impl Scope<'_> {
    #[inline]
    pub(super) fn spend(&self, units: impl FnOnce() -> u64) -> Result<(), Failure> {
        let Some(variable) = self.variable else { return Ok(()) };
        let spent = variable.work.spent.load(Ordering::Relaxed).saturating_add(units());
        variable.work.spent.store(spent, Ordering::Relaxed);
        if spent > limits::WORK { Err(too_much_work()) } else { Ok(()) }
    }

    pub(super) fn bounded(&self, value: Value) -> Result<Value, Failure> {
        self.add_size(&value, 0, &mut 0).map(|()| value)
    }

    /// Adds to `bytes` the size of a value that will stand `depth` levels down in one that is being built.
    pub(super) fn add_size(&self, value: &Value, depth: usize, bytes: &mut usize) -> Result<(), Failure> {
        measure(value, depth, bytes)?;
        self.spend(|| deep(value))
    }
}

#[cold]
fn too_much_work() -> Failure {
    error("this expression repeats more work than its limit allows")
        .with_help("a lambda that goes through a list does so for every item: use `group`, or work it out once in an earlier stage")
}

pub(super) fn too_large() -> Failure {
    error(format!("this value is larger than the limit of {} MiB", limits::VALUE_BYTES >> 20))
}

/// Refuses a value of this many bytes before it is built.
pub(super) fn reserve(bytes: usize) -> Result<(), Failure> {
    if bytes > limits::VALUE_BYTES { Err(too_large()) } else { Ok(()) }
}

/// Enforces the size and nesting limits on a value that the program has built. Values share their parts, so a loop
/// could otherwise double a value's size, or deepen it, at almost no cost per cycle.
pub(crate) fn bounded(value: Value) -> Result<Value, Failure> {
    measure(&value, 0, &mut 0).map(|()| value)
}

/// It never counts more than the value's JSON has.
fn measure(value: &Value, depth: usize, bytes: &mut usize) -> Result<(), Failure> {
    *bytes += match value {
        Value::Number(number) => 1 + number.as_str().len(),
        _ => 2 + value.as_str().map_or(0, str::len),
    };
    reserve(*bytes)?;
    match value {
        Value::Array(_) | Value::Object(_) if depth >= limits::NESTING => {
            Err(error(format!("this value nests deeper than the limit of {}", limits::NESTING)))
        }
        Value::Array(items) => items.iter().try_for_each(|item| measure(item, depth + 1, bytes)),
        Value::Object(object) => object.entries().iter().try_for_each(|(key, field)| {
            *bytes += key.len();
            measure(field, depth + 1, bytes)
        }),
        _ => Ok(()),
    }
}

/// Going once through a text, or the items of a list or an object.
pub(super) fn shallow(value: &Value) -> u64 {
    match value {
        Value::Null | Value::Bool(_) => 1,
        Value::Number(number) => number.as_str().len() as u64,
        Value::String(text) => 1 + text.len() as u64 / 2,
        Value::Array(items) => ITEM * items.len() as u64,
        Value::Object(object) => ITEM * object.entries().len() as u64,
    }
}

/// Going through all of a value.
pub(super) fn deep(value: &Value) -> u64 {
    shallow(value)
        + match value {
            Value::Array(items) => items.iter().map(deep).sum(),
            Value::Object(object) => object.entries().iter().map(|(_, field)| deep(field)).sum(),
            _ => 0,
        }
}

/// Finding one field, item or length. Only a list's are at hand.
pub(super) fn lookup(value: &Value) -> u64 {
    if matches!(value, Value::Array(_)) { 1 } else { shallow(value) / 8 }
}
