//! What an editor asks: what the name at a place means, where else it occurs, and what could be
//! typed there. The answers come from the checker itself, so they hold on unfinished files too.

use halo_syntax::ast::Module;
use halo_syntax::{FileId, Span};
use smol_str::SmolStr;

use crate::checker::{Outcome, run};
use crate::load::load;
use crate::{Checked, Sources};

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

/// Every name that the checker understood, in all files of a program.
#[derive(Clone, Debug, Default)]
pub struct Index {
    occurrences: Vec<(Span, Symbol)>,
}

impl Index {
    /// In source order, declarations included. The span of a quoted name includes its quotes.
    pub fn occurrences(&self) -> &[(Span, Symbol)] {
        &self.occurrences
    }

    /// The name under a cursor in the first file.
    pub fn at(&self, offset: u32) -> Option<&(Span, Symbol)> {
        let is_before = |span: &Span| span.file.0 == 0 && span.start <= offset;
        let count = self.occurrences.partition_point(|(span, _)| is_before(span));
        self.occurrences[..count].last().filter(|(span, _)| span.touches(offset))
    }

    /// Every occurrence of the name that is declared at `definition`, that one included.
    pub fn references(&self, definition: Span) -> impl Iterator<Item = Span> {
        let occurrences = self.occurrences.iter();
        occurrences.filter(move |(_, symbol)| symbol.definition == Some(definition)).map(|(span, _)| *span)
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

/// Answers for a file as it is edited. It keeps the last tree, and parses only around what changed.
#[derive(Default)]
pub struct Analyzer {
    text: String,
    module: Module,
}

impl Analyzer {
    /// As [`check`](crate::check).
    pub fn check(&mut self, path: &str, text: &str, sources: &dyn Sources) -> Checked {
        self.run(path, text, sources, Notes::default()).checked
    }

    /// The check, and the index of the names.
    pub fn analyze(&mut self, path: &str, text: &str, sources: &dyn Sources) -> (Checked, Index) {
        let Outcome { checked, notes, .. } = self.run(path, text, sources, Notes { indexes: true, ..Notes::default() });
        let mut occurrences = notes.occurrences;
        occurrences.sort_by_key(|(span, _)| *span);
        occurrences.dedup_by_key(|(span, _)| *span);
        (checked, Index { occurrences })
    }

    /// What could stand in place of the word at a byte offset, by name. It is not filtered by what
    /// has been typed of the word so far.
    pub fn complete(&mut self, path: &str, text: &str, offset: u32, sources: &dyn Sources) -> Vec<Symbol> {
        completions(text, offset, |text, notes| self.run(path, text, sources, notes))
    }

    fn run(&mut self, path: &str, text: &str, sources: &dyn Sources, notes: Notes) -> Outcome {
        let old = std::mem::take(self);
        let parsed = halo_syntax::reparse(FileId(0), text, &old.text, old.module);
        let mut outcome = run(load(path, text, parsed, sources), sources, notes, None);
        *self = Self { text: text.into(), module: outcome.modules.swap_remove(0) };
        outcome
    }
}

pub(crate) fn completions(text: &str, offset: u32, check: impl FnOnce(&str, Notes) -> Outcome) -> Vec<Symbol> {
    let (before, after) = text.split_at(text.floor_char_boundary(offset as usize));
    // One more letter makes a name where there was none, and keeps a keyword from being read.
    let text = format!("{before}_{after}");
    let notes = Notes { cursor: Some(before.len() as u32 + 1), ..Notes::default() };
    let mut completions = check(&text, notes).notes.completions;
    for symbol in &mut completions {
        let moved = symbol.definition.as_mut().filter(|span| span.file.0 == 0 && span.start as usize > before.len());
        if let Some(span) = moved {
            (span.start, span.end) = (span.start - 1, span.end - 1);
        }
    }
    completions.sort_by(|a, b| a.name.cmp(&b.name));
    completions.dedup_by(|a, b| a.name == b.name);
    completions
}
