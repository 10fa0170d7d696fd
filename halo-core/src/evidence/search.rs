//! Looks for all values at once, in one pass over each source.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError};

use super::dates::{dates, with_time};
use super::fold::Folded;
use super::leaves::Leaf;
use super::numbers::{canonical, numbers};
use super::words::{is_digit, is_quotable};
use crate::effect::Source;

/// The most matches stored for one value. Further matches are only counted.
const MOST_KEPT: usize = 10_000;

#[derive(Clone)]
pub(super) struct Match {
    pub source: usize,
    /// In bytes.
    pub range: Range<usize>,
    /// The source has the string exactly as the value spells it, or has the number in digits whose
    /// likeliest reading is the value.
    pub is_plain: bool,
}

/// Where one value stands, source by source and from left to right.
#[derive(Clone, Default)]
pub(super) struct Matches {
    pub kept: Vec<Match>,
    pub count: usize,
}

impl Matches {
    fn add(&mut self, source: usize, range: Range<usize>, is_plain: bool) {
        self.count += 1;
        if self.kept.len() < MOST_KEPT {
            self.kept.push(Match { source, range, is_plain });
        }
    }
}

/// The matches of each value. It fails only if the values are too many to index.
pub(super) fn search(leaves: &[&Leaf], sources: &[Source]) -> Result<Vec<Matches>, BuildError> {
    let mut found = vec![Matches::default(); leaves.len()];
    find_numbers(leaves, sources, &mut found);
    let strings = (0..).zip(leaves).filter_map(|(id, leaf)| Some((id, leaf.value.as_str()?.trim())));
    let (days, mut strings): (Vec<_>, Vec<_>) = strings.partition(|(id, _)| leaves[*id].is_date);
    find_dates(&days, sources, &mut found);
    find_folded(&strings, sources, &mut found)?;
    strings.retain(|(id, text)| found[*id].count == 0 && !text.is_empty());
    find_exact(&strings, sources, &mut found)?;
    found.iter_mut().for_each(|matches| matches.kept.sort_by_key(|kept| (kept.source, kept.range.start)));
    Ok(found)
}

fn find_dates(days: &[(usize, &str)], sources: &[Source], found: &mut [Matches]) {
    let mut wanted: HashMap<&str, Vec<(usize, Option<&str>)>> = HashMap::new();
    for (id, text) in days {
        let (day, time) = text.split_once(['T', 't']).map_or((*text, None), |(day, time)| (day, Some(time)));
        wanted.entry(day).or_default().push((*id, time));
    }
    for (index, Source { text, .. }) in sources.iter().enumerate().filter(|_| !wanted.is_empty()) {
        for mention in dates(text) {
            for (rank, reading) in mention.readings.iter().enumerate() {
                for (id, time) in wanted.get(&*reading.to_string()).into_iter().flatten() {
                    let range = time.map_or(Some(mention.range.clone()), |time| with_time(text, &mention.range, time));
                    range.into_iter().for_each(|range| found[*id].add(index, range, rank == 0));
                }
            }
        }
    }
}

fn find_numbers(leaves: &[&Leaf], sources: &[Source], found: &mut [Matches]) {
    let mut wanted: HashMap<String, Vec<usize>> = HashMap::new();
    for (id, leaf) in leaves.iter().enumerate() {
        if let Some(number) = leaf.value.as_number().and_then(|number| canonical(&number.to_decimal())) {
            wanted.entry(number.as_str().into()).or_default().push(id);
        }
    }
    if wanted.is_empty() {
        return;
    }
    for (index, source) in sources.iter().enumerate() {
        for mention in numbers(&source.text) {
            for (rank, reading) in mention.readings.iter().enumerate() {
                for id in wanted.get(reading.as_str()).into_iter().flatten() {
                    let is_plain = rank == 0 && source.text[mention.range.clone()].contains(is_digit);
                    found[*id].add(index, mention.range.clone(), is_plain);
                }
            }
        }
    }
}

fn find_folded(strings: &[(usize, &str)], sources: &[Source], found: &mut [Matches]) -> Result<(), BuildError> {
    let folded = strings.iter().map(|(id, text)| (*id, *text, Folded::new(text)));
    let wanted: Vec<_> = folded.filter(|(.., folded)| !folded.text.is_empty()).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let searcher = AhoCorasick::new(wanted.iter().map(|(.., folded)| &folded.text))?;
    for (index, Source { text, .. }) in sources.iter().enumerate() {
        let folded = Folded::new(text);
        for hit in searcher.find_overlapping_iter(&folded.text) {
            let (id, written, value) = &wanted[hit.pattern().as_usize()];
            if let Some(range) = folded.original(hit.range()).map(|range| trimmed(text, range))
                && is_quotable(text, &range)
                && folded.has_hyphens_of(value, hit.start())
            {
                found[*id].add(index, range.clone(), text[range] == **written);
            }
        }
    }
    Ok(())
}

/// Searches without folding. How a dash folds depends on its neighbours, so the folded search misses a value that ends
/// in one, such as `pre-` in `pre-tax`.
fn find_exact(strings: &[(usize, &str)], sources: &[Source], found: &mut [Matches]) -> Result<(), BuildError> {
    if strings.is_empty() {
        return Ok(());
    }
    let searcher = AhoCorasick::new(strings.iter().map(|(_, text)| text))?;
    for (index, Source { text, .. }) in sources.iter().enumerate() {
        for hit in searcher.find_overlapping_iter(text).filter(|hit| is_quotable(text, &hit.range())) {
            found[strings[hit.pattern().as_usize()].0].add(index, hit.range(), true);
        }
    }
    Ok(())
}

/// Trims white space from a match, since a folded dash maps back to the spaces around it too.
fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let start = range.end - text[range.clone()].trim_start().len();
    start..start + text[range].trim().len()
}
