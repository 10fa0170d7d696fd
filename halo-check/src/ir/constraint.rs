//! Constraints and formats, and which values they admit. The checker holds literals to them, and a run all values.

use regex::Regex;

use crate::Number;

/// As in JSON Schema, a constraint says nothing about a value of another kind, such as `null`.
#[derive(Clone, Debug)]
pub enum Constraint {
    Min(Number),
    Max(Number),
    /// Characters of a string, or items of a list.
    MinLength(usize),
    MaxLength(usize),
    Pattern(Regex),
    Format(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Email,
    Date,
    DateTime,
    Url,
    Uuid,
}

/// All of a value that a constraint can be about.
#[derive(Clone, Copy)]
pub enum Measured<'v> {
    Number(&'v Number),
    Text(&'v str),
    /// The length of a list.
    Items(usize),
}

impl Measured<'_> {
    pub fn length(self) -> Option<usize> {
        match self {
            Self::Number(_) => None,
            Self::Text(text) => Some(text.chars().count()),
            Self::Items(count) => Some(count),
        }
    }

    /// "3 characters" or "1 item".
    pub fn counted(self, count: usize) -> String {
        let unit = if matches!(self, Self::Text(_)) { "character" } else { "item" };
        format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
    }
}

impl Constraint {
    pub fn admits(&self, value: Measured) -> bool {
        match (self, value) {
            (Self::Min(least), Measured::Number(number)) => number >= least,
            (Self::Max(most), Measured::Number(number)) => number <= most,
            (Self::MinLength(least), _) => value.length().is_none_or(|length| length >= *least),
            (Self::MaxLength(most), _) => value.length().is_none_or(|length| length <= *most),
            (Self::Pattern(pattern), Measured::Text(text)) => pattern.is_match(text),
            (Self::Format(format), Measured::Text(text)) => format.admits(text),
            _ => true,
        }
    }

    /// What it asks of this value, for a message.
    pub fn expected(&self, value: Measured) -> String {
        match self {
            Self::MinLength(least) => format!("at least {}", value.counted(*least)),
            Self::MaxLength(most) => format!("at most {}", value.counted(*most)),
            Self::Min(least) => format!("at least {least}"),
            Self::Max(most) => format!("at most {most}"),
            Self::Pattern(pattern) => format!("a string that matches the pattern `{pattern}`"),
            Self::Format(format) => format.expected().into(),
        }
    }
}

impl Format {
    pub fn admits(self, text: &str) -> bool {
        match self {
            Self::Email => is_email(text),
            Self::Date => is_date(text),
            Self::DateTime => is_datetime(text),
            Self::Url => is_url(text),
            Self::Uuid => text.len() == 36 && uuid::Uuid::try_parse(text).is_ok(),
        }
    }

    pub fn expected(self) -> &'static str {
        match self {
            Self::Email => "an email address",
            Self::Date => "a date such as 2025-01-31",
            Self::DateTime => "a date and time such as 2025-01-31T09:30:00Z",
            Self::Url => "a URL with a scheme and a host",
            Self::Uuid => "a UUID",
        }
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
