//! Halo's source text: tokens, a syntax tree with spans, and the formatter. It does no I/O.
//!
//! It serves `halo-runtime` and the `halo` binary, and may change in any release.
//!
//! ```
//! use halo_syntax::{FileId, parse};
//!
//! let parsed = parse(FileId(0), "schema User { name String }");
//! assert_eq!(parsed.errors[0].message, "expected `:` after the field's name");
//! assert_eq!(parsed.module.declarations[0].name().unwrap().text, "User");
//! ```

#![forbid(unsafe_code)]

pub mod ast;
mod error;
mod format;
mod highlight;
mod lexer;
mod meaning;
mod parser;
mod shift;
mod span;

pub use error::{ErrorKind, SyntaxError};
pub use format::format;
pub use highlight::{Highlight, highlight};
pub use meaning::meaning;
pub use parser::{Parsed, ParsedEntry, ParsedExpression, parse, parse_entry, parse_expression, reparse};
pub use span::{FileId, Span};

/// The longest source text.
pub const MAX_SOURCE_BYTES: usize = 16 * 1024 * 1024;
/// The deepest that an expression or a type may nest.
pub const MAX_NESTING: usize = 128;
