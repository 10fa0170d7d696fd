//! Mistakes and warnings, as data. The terminal, the editor and CI all show the same one.

pub(crate) mod codes;
mod render;

use halo_syntax::{ErrorKind, Span, SyntaxError};

pub use codes::{EXPLANATIONS, Explanation, explain};
pub use render::render_all;

use crate::ir::SourceFile;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Such as `H0204`; see [`explain`].
    pub code: &'static str,
    pub severity: Severity,
    /// A lowercase headline.
    pub message: String,
    pub span: Span,
    /// Other places that bear on it.
    pub labels: Vec<Label>,
    pub help: Option<String>,
    /// Each mends the mistake by itself.
    pub fixes: Vec<Fix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

/// Text to put in place of a span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub span: Span,
    pub replacement: String,
}

impl Diagnostic {
    pub(crate) fn new(kind: &Explanation, span: Span, message: impl Into<String>) -> Self {
        Self {
            code: kind.code,
            severity: kind.severity,
            message: message.into(),
            span,
            labels: Vec::new(),
            help: None,
            fixes: Vec::new(),
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The report with its source lines. For many of them, [`render_all`] is faster.
    pub fn render(&self, files: &[SourceFile], color: bool) -> String {
        render_all(std::slice::from_ref(self), files, color)
    }

    pub(crate) fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn label(&mut self, span: Span, message: impl Into<String>) -> &mut Self {
        let message = message.into();
        self.labels.push(Label { span, message });
        self
    }

    /// Offers text to write in place of the span, if there is any. It replaces earlier help.
    pub(crate) fn suggest(&mut self, replacement: Option<String>) -> &mut Self {
        if let Some(replacement) = replacement {
            self.help(format!("did you mean `{replacement}`?"));
            let span = self.span;
            self.fixes.push(Fix { span, replacement });
        }
        self
    }
}

impl From<SyntaxError> for Diagnostic {
    fn from(error: SyntaxError) -> Self {
        let kind = match error.kind {
            ErrorKind::Unexpected => codes::UNEXPECTED,
            ErrorKind::MisspeltKeyword => codes::MISSPELT_KEYWORD,
            ErrorKind::Unterminated => codes::UNTERMINATED,
            ErrorKind::InvalidLiteral => codes::INVALID_LITERAL,
            ErrorKind::InvalidPlaceholder => codes::INVALID_PLACEHOLDER,
            ErrorKind::Limit => codes::LIMIT,
        };
        let span = error.span;
        let fix = error.replacement.map(|replacement| Fix { span, replacement });
        Self { help: error.help, fixes: fix.into_iter().collect(), ..Self::new(kind, span, error.message) }
    }
}
