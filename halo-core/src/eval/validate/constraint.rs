//! Holds a value to a constraint.

use halo_check::ir::{Constraint, Measured};

use crate::value::Value;

pub(super) fn holds(constraint: &Constraint, value: &Value) -> bool {
    measured(value).is_none_or(|value| constraint.admits(value))
}

/// What a broken constraint expected, and what it found.
pub(super) fn words(constraint: &Constraint, value: &Value) -> (String, String) {
    let subject = measured(value).unwrap_or(Measured::Items(0));
    let is_about_length = matches!(constraint, Constraint::MinLength(_) | Constraint::MaxLength(_));
    let length = subject.length().filter(|_| is_about_length);
    (constraint.expected(subject), length.map_or_else(|| value.describe(), |length| subject.counted(length)))
}

fn measured(value: &Value) -> Option<Measured<'_>> {
    match value {
        Value::Number(number) => Some(Measured::Number(number)),
        Value::String(text) => Some(Measured::Text(text)),
        Value::Array(items) => Some(Measured::Items(items.len())),
        _ => None,
    }
}
