//! Syntax errors, as data.

use crate::Span;

/// One mistake in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: ErrorKind,
    /// Empty where something is missing.
    pub span: Span,
    /// A lowercase headline: "expected `:` after the pipeline's parameters".
    pub message: String,
    pub help: Option<String>,
    /// Text that mends the mistake when it is put in place of `span`.
    pub replacement: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// Something is missing or out of place.
    Unexpected,
    /// A word that is nearly a keyword: `shema`.
    MisspeltKeyword,
    /// A string or a block comment that never ends.
    Unterminated,
    /// A number, duration or escape that cannot be read: `5min`, `"\u{d800}"`.
    InvalidLiteral,
    /// `{{` that opens no placeholder or tag, or a block whose tags do not pair.
    InvalidPlaceholder,
    /// The text is longer than [`MAX_SOURCE_BYTES`](crate::MAX_SOURCE_BYTES), or nests deeper
    /// than [`MAX_NESTING`](crate::MAX_NESTING).
    Limit,
}

impl SyntaxError {
    pub(crate) fn new(kind: ErrorKind, span: Span, message: impl Into<String>) -> Self {
        Self { kind, span, message: message.into(), help: None, replacement: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn replacement(self, text: impl Into<String>) -> Self {
        Self { replacement: Some(text.into()), ..self }
    }
}
