//! Dates and times. As values they are the strings that JSON has for them.

use halo_check::ir::Format;
use jiff::civil::Date;
use jiff::{Span, Timestamp};

use super::{error, mismatch};
use crate::failure::Failure;
use crate::value::Value;

/// The length of `YYYY-MM-DD`.
const DAY_LENGTH: usize = 10;

pub(super) fn instant(text: &str) -> Option<Timestamp> {
    Format::DateTime.admits(text).then(|| text.parse().ok()).flatten()
}

/// The calendar day of a date or of a time, and all that is written after it.
pub(super) fn day<'v>(value: &'v Value, function: &str) -> Result<(Date, &'v str), Failure> {
    let text = value.as_str().filter(|text| Format::Date.admits(text) || Format::DateTime.admits(text));
    let day = text.and_then(|text| Some((text[..DAY_LENGTH].parse().ok()?, &text[DAY_LENGTH..])));
    day.ok_or_else(|| mismatch(&format!("`{function}` takes {}", Format::Date.expected()), value))
}

pub(super) fn add_days(date: &Value, days: i64) -> Result<Value, Failure> {
    let (day, time) = day(date, "add_days")?;
    let later =
        Span::new().try_days(days).and_then(|span| day.checked_add(span)).ok().filter(|later| later.year() >= 0);
    Ok(format!("{}{time}", later.ok_or_else(|| error("the date would be outside the years 0000 to 9999"))?).into())
}

pub(super) fn days_between(from: &Value, to: &Value) -> Result<Value, Failure> {
    let ((from, _), (to, _)) = (day(from, "days_between")?, day(to, "days_between")?);
    Ok(Value::Number((to - from).get_days().into()))
}
