//! Why a document cannot be read.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, ReadError>;

/// The message is written to follow `cannot read NAME: `.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ReadError {
    pub kind: ErrorKind,
    pub message: String,
    pub help: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    Unsupported,
    /// The content is not what the name says.
    Mislabelled,
    Encrypted,
    /// Cut short, corrupt, or in the wrong encoding.
    Damaged,
    /// Past one of the [limits](crate::limits).
    TooLarge,
    /// `tesseract` is installed, but failed or took too long.
    Ocr,
    NoSuchPage,
}

impl ReadError {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), help: None }
    }

    pub(crate) fn damaged(cause: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, format!("it is damaged: {cause}"))
    }

    pub(crate) fn truncated() -> Self {
        Self::new(ErrorKind::Damaged, "it is truncated: its end is missing").with_help("copy or download it again")
    }

    pub(crate) fn encrypted() -> Self {
        Self::new(ErrorKind::Encrypted, "it is encrypted").with_help("save a copy that opens without a password or key")
    }

    /// `limit` is a number with its unit, such as `10000 pages`.
    pub(crate) fn past_limit(limit: impl Display) -> Self {
        Self::new(ErrorKind::TooLarge, format!("it is past the limit of {limit}"))
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Says which page or attachment the error is about.
    pub(crate) fn within(self, part: impl Display) -> Self {
        Self { message: format!("{part}: {}", self.message), ..self }
    }
}
