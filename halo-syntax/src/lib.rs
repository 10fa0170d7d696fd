//! Halo's source text: tokens, a syntax tree with spans, and the formatter. It does no I/O.

pub mod ast;
mod error;
mod span;

pub use error::{ErrorKind, SyntaxError};
pub use span::{FileId, Span};

/// The longest source text.
pub const MAX_SOURCE_BYTES: usize = 16 * 1024 * 1024;
/// The deepest that an expression or a type may nest.
pub const MAX_NESTING: usize = 128;

/// A file's tree, and its mistakes in source order.
#[derive(Clone, Debug)]
pub struct Parsed {
    pub module: ast::Module,
    pub errors: Vec<SyntaxError>,
}

#[derive(Clone, Debug)]
pub struct ParsedExpression {
    pub expr: ast::Expr,
    pub errors: Vec<SyntaxError>,
}

#[derive(Clone, Debug)]
pub struct ParsedEntry {
    pub entry: ast::Entry,
    pub errors: Vec<SyntaxError>,
    /// The first mistake is only that the text stops early, so more lines could mend it.
    pub unfinished: bool,
}

/// Parses a file.
pub fn parse(_file: FileId, _text: &str) -> Parsed {
    todo!()
}

/// Parses the condition quoted in a string literal, as in `@expect("total > 0")`.
/// `text` is the whole file and `literal` is the [`ast::Str::span`]; spans point into the file.
pub fn parse_expression(_text: &str, _literal: Span) -> ParsedExpression {
    todo!()
}

/// Parses one entry of the REPL.
pub fn parse_entry(_file: FileId, _text: &str) -> ParsedEntry {
    todo!()
}

/// How a run of text is coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Highlight {
    Keyword,
    /// A capitalised name: a type, agent, policy, rule, tool or pipeline.
    Type,
    /// A lowercase name that is called.
    Function,
    /// A field, or an argument's name.
    Property,
    Variable,
    /// `@name`
    Directive,
    /// Strings and model ids.
    String,
    /// `{{path}}` inside a string.
    Placeholder,
    /// Numbers and durations.
    Number,
    Operator,
    Punctuation,
    Comment,
    DocComment,
}

/// Classifies any text, comments included, as byte ranges that are in order and do not overlap.
pub fn highlight(_text: &str) -> Vec<(std::ops::Range<usize>, Highlight)> {
    todo!()
}
