//! What an editor asks: what the name at a place means, where else it occurs, and what could be
//! typed there. The answers come from the checker itself, so they hold on unfinished files too.

use halo_syntax::ast::Module;
use halo_syntax::{FileId, Span};

use crate::checker::{Outcome, run};
use crate::load::load;
use crate::symbol::Notes;
pub use crate::symbol::{Symbol, SymbolKind};
use crate::{Checked, Sources};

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
