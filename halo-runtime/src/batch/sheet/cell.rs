//! The value of one cell of output, in any format.

use std::borrow::Cow;

use halo_core::value::Value;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Cell {
    Null,
    Bool(bool),
    /// A number's digits, as JSON has them.
    Number(String),
    Text(String),
}

impl Cell {
    /// A list or an object becomes JSON text.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Number(number.as_str().into()),
            Value::String(text) => Self::Text(text.to_string()),
            Value::Array(_) | Value::Object(_) => Self::Text(value.to_string()),
        }
    }

    pub fn count(count: usize) -> Self {
        Self::Number(count.to_string())
    }
}

/// Escapes text so that a spreadsheet does not run it as a formula, by putting an apostrophe in front.
///
/// Formula-like text that already starts with apostrophes gets one more, so that the escaping can always be undone.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    let start = text.trim_start_matches('\'');
    let is_formula = start.starts_with(['\t', '\r', '\n'])
        || start.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}
