//! Why a run failed, as data.

use std::fmt;

pub use halo_check::ir::ErrorKind;
use halo_syntax::Span;
use serde::{Deserialize, Serialize};

use crate::blame::Blame;

/// The `error` of a failed run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The kind of error.
    #[serde(rename = "type")]
    pub kind: ErrorKind,
    /// What went wrong.
    pub message: String,
    /// Each place where a value did not match its type. It is left out if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub issues: Vec<Issue>,
    /// Advice on how to fix the problem. It is left out if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// Where in the program it happened.
    #[serde(skip)]
    pub span: Option<Span>,
    /// Set on the failure that ends a run.
    #[serde(skip)]
    pub blame: Option<Box<Blame>>,
    /// Set where a provider's answer shows which setting is wrong.
    #[serde(skip)]
    pub culprit: Option<Culprit>,
}

/// The part of a model's set-up that a failure is due to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// Its key, or other credentials.
    Key,
    Name,
}

/// One mismatch between a value and its type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Issue {
    /// The place in the value, such as `$.items[2].price`.
    pub path: String,
    /// What the type asks for there.
    pub expected: String,
    /// What was there.
    pub found: String,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), issues: Vec::new(), help: None, span: None, blame: None, culprit: None }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn with_optional_help(self, help: Option<String>) -> Self {
        Self { help, ..self }
    }

    pub fn due_to(self, culprit: Option<Culprit>) -> Self {
        Self { culprit, ..self }
    }

    pub fn with_issues(self, issues: Vec<Issue>) -> Self {
        Self { issues, ..self }
    }

    /// Puts `context: ` before the message, to say which row or item failed.
    pub fn in_context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Keeps a span that is already set, because the innermost one is the most exact.
    pub fn at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: expected {}, found {}", self.path, self.expected, self.found)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)?;
        self.issues.iter().try_for_each(|issue| write!(f, "\n  {issue}"))
    }
}

impl std::error::Error for Failure {}

impl miette::Diagnostic for Failure {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }
}
