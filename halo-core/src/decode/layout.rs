//! Says where the answer stands in a reply, and each of its parts and repairs, for a front end that marks them.
//!
//! It reads with the scanner and the reader that decoding uses, so the two agree on which value is the answer.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use halo_check::ir::TypeId;

use super::Decoder;
use super::choose::{Choice, Search};
use super::lines::Lines;
use super::markup::without_blockquote;
use super::scan::Scan;
use super::strict::admits_list;
use crate::eval::validate::Validator;
use crate::json::{Change, Reader, RepairStage, path};

/// All ranges are in bytes.
#[derive(Default)]
pub struct Layout {
    /// `None` unless the answer is a list or an object.
    pub answer: Option<Range<usize>>,
    /// By path. Of a list or an object, it has only the opening bracket.
    parts: HashMap<String, Range<usize>>,
    /// By transform and path, in the order of the text.
    changes: HashMap<(String, String), VecDeque<Range<usize>>>,
}

impl Decoder<'_> {
    pub fn layout(&self, reply: &str) -> Layout {
        let Some(repair) = &self.rules.repair else { return self.layout_within(reply, 0) };
        match without_blockquote(reply) {
            Some(text) => self.layout_within(&text, repair.tolerance).in_blockquote(&text, reply),
            None => self.layout_within(reply, repair.tolerance),
        }
    }

    fn layout_within(&self, text: &str, tolerance: u8) -> Layout {
        if self.expects_text() {
            return Layout::default();
        }
        let ty = self.expected.filter(|ty| self.types.base(*ty) != TypeId::ANY);
        let validator = Validator { repair: self.rules.repair.as_ref(), ..self.validator() };
        let (mut choice, mut lines, search) = (Choice::default(), Lines::default(), Search::new(text, validator, ty));
        for found in Scan::new(text, tolerance) {
            lines.consider(&found, text);
            choice.consider(found, &search);
        }
        let Some((span, fits)) = choice.subject() else { return Layout::default() };
        let mut layout = Layout::default();
        match lines.as_list(text).filter(|_| !fits && ty.is_some_and(|ty| admits_list(self.types, ty))) {
            Some((_, all)) => {
                layout.answer = Some(all);
                for (index, record) in lines.spans.iter().enumerate() {
                    layout.add(text, record.start, tolerance, &format!("$[{index}]"));
                }
            }
            None => {
                layout.add(text, span.start, tolerance, "$");
                layout.answer = Some(span);
            }
        }
        layout
    }
}

impl Layout {
    /// Of a text that is one JSON value and nothing else.
    pub fn of_json(text: &str) -> Self {
        let mut layout = Self::default();
        layout.add(text, 0, 0, "$");
        layout
    }

    /// Takes in the value at `start`, whose own path is `root`.
    fn add(&mut self, text: &str, start: usize, tolerance: u8, root: &str) {
        let trace = Reader::new(text, Some(tolerance)).trace_at(start);
        for (path, mut range) in trace.parts {
            if text[range.clone()].starts_with(['{', '[', '(']) {
                range.end = range.start + 1;
            }
            self.parts.insert(path.replacen('$', root, 1), range);
        }
        for (transform, path, range) in trace.changes {
            self.changes.entry((transform.into(), path.replacen('$', root, 1))).or_default().push_back(range);
        }
    }

    /// Moves each range from `text` to `reply`, which has the same lines, some with `>` before them.
    fn in_blockquote(mut self, text: &str, reply: &str) -> Self {
        let (mut shifts, mut start, mut shift) = (Vec::new(), 0, 0);
        for (bare, quoted) in text.split('\n').zip(reply.split('\n')) {
            shift += quoted.len() - bare.len();
            shifts.push((start, shift));
            start += bare.len() + 1;
        }
        let moved = |at: usize| at + shifts[shifts.partition_point(|(start, _)| *start <= at) - 1].1;
        for range in self.answer.iter_mut().chain(self.parts.values_mut()).chain(self.changes.values_mut().flatten()) {
            *range = moved(range.start)..moved(range.end);
        }
        self
    }

    /// Where this part stands. For one that the text lacks, it is the nearest part around it. The whole has no place.
    pub fn place_of(&self, wanted: &str) -> Option<Range<usize>> {
        let (mut end, mut place) = (1, self.parts.get("$").filter(|_| wanted != "$"));
        while end < wanted.len() {
            end += path::first_step(wanted.get(end..)?);
            place = self.parts.get(&wanted[..end]).or(place);
        }
        place.cloned()
    }

    /// Where this change was made. Equal changes get their places in turn.
    pub fn take_place_of(&mut self, Change { stage, transform, path }: &Change) -> Option<Range<usize>> {
        match stage {
            RepairStage::Semantic => self.place_of(path),
            _ => self.changes.get_mut(&(transform.to_string(), path.clone()))?.pop_front(),
        }
    }
}
