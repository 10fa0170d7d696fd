//! What the checker records about names, for an editor.

use halo_syntax::Span;
use smol_str::SmolStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Schema,
    /// An alias or a built-in type.
    Type,
    Policy,
    Agent,
    Tool,
    Pipeline,
    Field,
    Parameter,
    /// A binding, or a name that the language provides.
    Variable,
    Method,
    Function,
    /// A policy's rule, or a kind of tool.
    Rule,
    /// A directive or a constraint.
    Directive,
    /// The name of a built-in argument or setting.
    Argument,
    /// One of a fixed set of words.
    Constant,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    pub name: SmolStr,
    pub kind: SymbolKind,
    /// The name where it is declared; for an import under another name, that name. `None` for
    /// what is built in.
    pub definition: Option<Span>,
    /// Halo text: a declaration, or `name: Type`.
    pub detail: SmolStr,
    pub doc: Option<SmolStr>,
}

impl Symbol {
    pub(crate) fn built_in(name: &str, kind: SymbolKind, doc: &str) -> Self {
        Self {
            name: name.into(),
            kind,
            definition: None,
            detail: name.into(),
            doc: (!doc.is_empty()).then(|| doc.into()),
        }
    }
}

/// What the checker notes for an editor as it goes. By default, nothing.
#[derive(Default)]
pub(crate) struct Notes {
    pub indexes: bool,
    pub occurrences: Vec<(Span, Symbol)>,
    /// An offset in the first file.
    pub cursor: Option<u32>,
    pub completions: Vec<Symbol>,
}

impl Notes {
    pub fn completes(&self, span: Span) -> bool {
        span.file.0 == 0 && self.cursor.is_some_and(|cursor| span.touches(cursor))
    }
}
