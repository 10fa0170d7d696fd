//! Why a text is not JSON, and where.

use std::fmt;

use halo_check::NumberError;

use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SyntaxErrorKind {
    Empty,
    /// Names what is still open.
    CutOff(&'static str),
    Expected(&'static str),
    Number(NumberError),
    NonFinite,
    /// Holds the key's path.
    ConflictingKey(Box<str>),
    ControlCharacter,
    UnknownEscape,
    LoneSurrogate,
    AmbiguousBackslash,
    /// A valid JSON escape that is more likely a literal backslash before a word, as in `\frac`.
    LostBackslash,
    AmbiguousQuote,
    /// `...`, or a type's name, where data should be.
    Placeholder,
    /// More of a value follows the bracket that closes it.
    ClosedEarly,
    TooDeep,
    TooLong,
}

/// Holds only a byte offset, because scanning prose produces many of these. `locate` computes the line and column.
#[derive(Clone, Debug)]
pub(crate) struct SyntaxError {
    pub(crate) at: usize,
    pub(crate) cause: SyntaxErrorKind,
}

impl SyntaxError {
    pub(crate) fn locate(self, text: &str) -> ReadError {
        let (before, after) = text.split_at(text.floor_char_boundary(self.at));
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        ReadError {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: before[line_start..].chars().count() + 1,
            found: after.chars().next(),
            cause: self.cause,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ReadError {
    pub(crate) cause: SyntaxErrorKind,
    line: usize,
    column: usize,
    found: Option<char>,
}

impl ReadError {
    pub(crate) fn place(&self) -> String {
        format!("line {}, column {}", self.line, self.column)
    }

    /// The text is the beginning of a value, and more text could complete it.
    pub fn is_cut_off(&self) -> bool {
        matches!(self.cause, SyntaxErrorKind::CutOff(_))
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            SyntaxErrorKind::Empty => return f.write_str("the text is empty"),
            SyntaxErrorKind::TooLong => {
                return write!(f, "the text is longer than the limit of {} MiB", limits::VALUE_BYTES >> 20);
            }
            SyntaxErrorKind::CutOff(open) => write!(f, "the text is cut off inside {open}"),
            SyntaxErrorKind::Expected(what) => match self.found {
                Some('`') => write!(f, "a backtick stands where {what} should be"),
                Some(found @ ('"' | '\'' | '\\')) => write!(f, "`{found}` stands where {what} should be"),
                Some(found) => write!(f, "`{}` stands where {what} should be", found.escape_debug()),
                None => write!(f, "{what} is missing"),
            },
            SyntaxErrorKind::Number(NumberError::Malformed) => f.write_str("a number is not spelled as in JSON"),
            SyntaxErrorKind::Number(error) => write!(f, "{error}"),
            SyntaxErrorKind::NonFinite => f.write_str("JSON has no NaN or Infinity"),
            SyntaxErrorKind::ConflictingKey(path) => write!(f, "the key {path} is given twice with different values"),
            SyntaxErrorKind::ControlCharacter => f.write_str("a string holds a raw line end or control character"),
            SyntaxErrorKind::UnknownEscape => f.write_str("a string holds an escape that JSON does not have"),
            SyntaxErrorKind::LoneSurrogate => f.write_str("a `\\u` escape is half of a surrogate pair"),
            SyntaxErrorKind::AmbiguousBackslash => f.write_str("a backslash may be an escape or part of the text"),
            SyntaxErrorKind::LostBackslash => {
                f.write_str("a backslash before a word would become a control character; as text it is written `\\\\`")
            }
            SyntaxErrorKind::AmbiguousQuote => f.write_str("unescaped quotes leave it unclear where a string ends"),
            SyntaxErrorKind::Placeholder => f.write_str("a placeholder stands where data should be"),
            SyntaxErrorKind::ClosedEarly => f.write_str("a value goes on past its closing bracket"),
            SyntaxErrorKind::TooDeep => {
                write!(f, "lists and objects nest deeper than the limit of {}", limits::NESTING)
            }
        }?;
        write!(f, " ({})", self.place())
    }
}

impl std::error::Error for ReadError {}
