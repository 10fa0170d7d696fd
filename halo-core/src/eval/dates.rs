//! Dates and times. As values they are the strings that JSON has for them.

use halo_check::ir::Format;
use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Span};

use super::{error, mismatch};
use crate::failure::Failure;
use crate::value::Value;

const DAY_LENGTH: usize = "YYYY-MM-DD".len();
const NANOSECOND_LENGTH: usize = "YYYY-MM-DDThh:mm:ss.123456789".len();

/// The moment of a `DateTime`, as the time since 1970. A `Timestamp` would end before the last day of 9999, which is
/// a common way to write "never".
pub(super) fn instant(text: &str) -> Option<SignedDuration> {
    let offset_at = text.rfind(['Z', 'z', '+', '-']).filter(|_| Format::DateTime.admits(text))?;
    let (local, offset) = text.split_at(offset_at);
    let local: DateTime = local[..local.len().min(NANOSECOND_LENGTH)].parse().ok()?;
    let minutes = |range| offset.get(range).and_then(|digits: &str| digits.parse::<i64>().ok()).unwrap_or(0);
    let ahead = SignedDuration::from_mins(60 * minutes(1..3) + minutes(4..6));
    Some(
        local.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0))
            - if offset.starts_with('-') { -ahead } else { ahead },
    )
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
