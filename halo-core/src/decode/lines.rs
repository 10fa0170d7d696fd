//! JSON Lines: records that follow one another with no list around them.

use std::ops::Range;

use super::scan::Found;
use crate::json::is_blank;

/// Collects the values of a reply for as long as they are consecutive.
#[derive(Default)]
pub(super) struct Lines {
    pub(super) spans: Vec<Range<usize>>,
    /// Some data lies outside the consecutive values, so turning them into a list would lose it.
    is_broken: bool,
}

impl Lines {
    pub(super) fn consider(&mut self, found: &Found, text: &str) {
        match found {
            Found::Reasoning { from_the_start: true, .. } => *self = Self::default(),
            _ if self.is_broken => {}
            Found::Value(candidate) if !candidate.doubtful => {
                let gap = self.spans.last().and_then(|last| text.get(last.end..candidate.span.start));
                self.is_broken =
                    candidate.depth > 0 || gap.is_some_and(|gap| !matches!(gap.trim_matches(is_blank), "" | ","));
                self.spans.push(candidate.span.clone());
            }
            Found::Value(candidate) => self.is_broken = candidate.value.as_object().is_some(),
            Found::Broken { is_data, .. } => self.is_broken = *is_data,
            _ => {}
        }
    }

    /// The records joined into a JSON list, and their span. A single record is not a list, even if it is repeated.
    pub(super) fn as_list(&self, text: &str) -> Option<(String, Range<usize>)> {
        let span = self.spans.first()?.start..self.spans.last()?.end;
        let records: Vec<_> = self.spans.iter().map(|span| &text[span.clone()]).collect();
        // A trailing comma or opening bracket means that the reply was cut off before another record.
        let is_cut_off = text[span.end..].trim_start().starts_with([',', '{', '[']);
        let is_list = !self.is_broken && !is_cut_off && records.iter().any(|record| *record != records[0]);
        is_list.then(|| (format!("[{}]", records.join(",")), span))
    }
}
