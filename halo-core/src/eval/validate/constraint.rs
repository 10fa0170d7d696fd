//! Field constraints and formats.

use halo_check::ir::{Constraint, Format};

use crate::value::Value;

/// A constraint holds for any value of a kind that it does not apply to, such as a minimum for a string.
pub(super) fn holds(constraint: &Constraint, value: &Value) -> bool {
    match (constraint, value) {
        (Constraint::Min(least), Value::Number(number)) => number >= least,
        (Constraint::Max(most), Value::Number(number)) => number <= most,
        (Constraint::MinLength(least), _) => length(value).is_none_or(|length| length >= *least),
        (Constraint::MaxLength(most), _) => length(value).is_none_or(|length| length <= *most),
        (Constraint::Pattern(pattern), Value::String(text)) => pattern.is_match(text),
        (Constraint::Format(Format::Email), Value::String(text)) => is_email(text),
        (Constraint::Format(Format::Date), Value::String(text)) => is_date(text),
        (Constraint::Format(Format::DateTime), Value::String(text)) => is_datetime(text),
        (Constraint::Format(Format::Url), Value::String(text)) => is_url(text),
        (Constraint::Format(Format::Uuid), Value::String(text)) => {
            text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
        }
        _ => true,
    }
}

/// What a broken constraint expected, and what it found.
pub(super) fn words(constraint: &Constraint, value: &Value) -> (String, String) {
    let counted = |count: usize| {
        let unit = if value.as_str().is_some() { "character" } else { "item" };
        format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
    };
    let actual = || counted(length(value).unwrap_or_default());
    let expected = match constraint {
        Constraint::MinLength(least) => return (format!("at least {}", counted(*least)), actual()),
        Constraint::MaxLength(most) => return (format!("at most {}", counted(*most)), actual()),
        Constraint::Min(least) => format!("at least {least}"),
        Constraint::Max(most) => format!("at most {most}"),
        Constraint::Pattern(pattern) => format!("a string that matches the pattern `{pattern}`"),
        Constraint::Format(Format::Email) => "an email address".into(),
        Constraint::Format(Format::Date) => "a date such as 2025-01-31".into(),
        Constraint::Format(Format::DateTime) => "a date and time such as 2025-01-31T09:30:00Z".into(),
        Constraint::Format(Format::Url) => "a URL with a scheme and a host".into(),
        Constraint::Format(Format::Uuid) => "a UUID".into(),
    };
    (expected, value.describe())
}

fn length(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        _ => None,
    }
}

fn is_email(text: &str) -> bool {
    let Some((user, domain)) = text.split_once('@') else { return false };
    let made_of =
        |part: &str, marks: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || marks.contains(c));
    text.len() <= 254
        && user.split('.').all(|atom| made_of(atom, "!#$%&'*+-/=?^_`{|}~"))
        && domain.contains('.')
        && domain.split('.').all(|label| made_of(label, "-") && !label.starts_with('-') && !label.ends_with('-'))
}

/// In `shape`, `0` stands for any digit.
fn has_shape(text: &str, shape: &str) -> bool {
    text.len() == shape.len()
        && text
            .bytes()
            .zip(shape.bytes())
            .all(|(byte, mark)| if mark == b'0' { byte.is_ascii_digit() } else { byte == mark })
}

fn is_date(text: &str) -> bool {
    has_shape(text, "0000-00-00") && text.parse::<jiff::civil::Date>().is_ok()
}

/// RFC 3339.
fn is_datetime(text: &str) -> bool {
    let Some((date, rest)) = text.split_once(['T', 't']) else { return false };
    let Some((time, offset)) = rest.find(['Z', 'z', '+', '-']).map(|start| rest.split_at(start)) else { return false };
    let (clock, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let is_hour_and_minute = |text: &str| has_shape(text, "00:00") && &text[..2] <= "23" && &text[3..] <= "59";
    is_date(date)
        && has_shape(clock, "00:00:00")
        && is_hour_and_minute(&clock[..5])
        && &clock[6..] <= "60"
        && !fraction.is_empty()
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
        && (offset.eq_ignore_ascii_case("z") || offset.strip_prefix(['+', '-']).is_some_and(is_hour_and_minute))
}

/// The URL parser tolerates spaces and missing slashes. They are rejected here, because the value is passed on as it
/// was written and not in its normalized form.
fn is_url(text: &str) -> bool {
    !text.contains(|character: char| character.is_whitespace() || character.is_control() || character == '\\')
        && url::Url::parse(text).is_ok_and(|url| url.has_host() && text[url.scheme().len()..].starts_with("://"))
}
