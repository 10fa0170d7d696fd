//! Finds a category in a text, also where JSON escapes or invisible characters hide it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use halo_check::ir::Category;

use super::patterns;
use crate::json::{self, is_blank};

/// How many bytes after a match are searched for the closing quote of a key.
const KEY_REACH: usize = 120;

pub(super) fn first_found(categories: &[Category], text: &str) -> Option<Category> {
    if categories.is_empty() {
        return None;
    }
    let view = View::new(text);
    categories.iter().copied().find(|category| view.matches(*category).next().is_some())
}

/// `None` when nothing is found.
pub(super) fn redact(categories: &[Category], text: &str) -> Option<String> {
    let marks = marks(categories, text);
    if marks.is_empty() {
        return None;
    }
    let (mut redacted, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, mark) in marks {
        redacted.extend([&text[copied..range.start], &mark]);
        copied = range.end;
    }
    Some(redacted + &text[copied..])
}

/// The ranges to redact, from left to right, each with its replacement.
pub(super) fn marks(categories: &[Category], text: &str) -> Vec<(Range<usize>, String)> {
    if categories.is_empty() {
        return Vec::new();
    }
    let view = View::new(text);
    let of = |category: &Category| {
        let category = *category;
        view.matches(category).map(move |range| (range, category))
    };
    let mut found: Vec<_> = categories.iter().flat_map(of).collect();
    found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let (mut marks, mut keys) = (Vec::<(Range<usize>, String)>::new(), HashMap::new());
    for (range, category) in found {
        if let Some((earlier, _)) = marks.last_mut().filter(|(earlier, _)| range.start < earlier.end) {
            earlier.end = earlier.end.max(range.end);
        } else {
            let quote = if is_json_number(text, &range) { "\"" } else { "" };
            // Marks in keys are numbered, because two keys with the same mark would collide.
            let next = keys.len() + 1;
            let nth = if ends_key(&text[range.end..]) { *keys.entry(&text[range.clone()]).or_insert(next) } else { 1 };
            let number = if nth > 1 { format!(" {nth}") } else { String::new() };
            marks.push((range, [quote, "[REDACTED:", patterns::names(category).0, &number, "]", quote].concat()));
        }
    }
    marks
}

/// The stretches that a policy could find, and would miss if they were cut in two. They may overlap.
pub(crate) fn indivisible(text: &str) -> Vec<Range<usize>> {
    let view = View::new(text);
    let found =
        patterns::CATEGORIES.into_iter().flat_map(|category| patterns::find_with_context(category, &view.plain));
    found.map(|range| view.original(range.start)..view.original(range.end)).collect()
}

/// Whether the next quote, if it is near, closes a key.
fn ends_key(rest: &str) -> bool {
    let near = &rest[..rest.floor_char_boundary(KEY_REACH)];
    near.split_once(['"', '\'']).is_some_and(|(_, after)| after.trim_start().starts_with(':'))
}

/// In `{"card": 4111…}` the mark needs quotes, or the reply would stop being JSON.
fn is_json_number(text: &str, range: &Range<usize>) -> bool {
    let before = text[..range.start].trim_end().strip_suffix(':').and_then(|before| before.strip_suffix('"'));
    before.is_some_and(|before| !before.ends_with('\\')) && json::read(&text[range.clone()]).is_ok()
}

/// The text with JSON escapes decoded and invisible characters removed.
struct View<'t> {
    plain: Cow<'t, str>,
    /// After each piece that was replaced: the offset in `plain`, and in the original.
    shifts: Vec<(usize, usize)>,
}

impl<'t> View<'t> {
    fn new(text: &'t str) -> Self {
        let hides = |character: char| character == '\\' || (!character.is_ascii() && is_blank(character));
        let (mut plain, mut shifts, mut at) = (String::new(), Vec::new(), 0);
        while let Some(offset) = text[at..].find(hides) {
            plain.push_str(&text[at..at + offset]);
            let (character, length) = unescape(&text[at + offset..]);
            match character {
                _ if character.is_ascii() || !is_blank(character) => plain.push(character),
                _ if character.is_whitespace() => plain.push(' '),
                _ => {}
            }
            at += offset + length;
            shifts.push((plain.len(), at));
        }
        Self { plain: if at == 0 { text.into() } else { (plain + &text[at..]).into() }, shifts }
    }

    /// The category's matches, as ranges of the original text.
    fn matches(&self, category: Category) -> impl Iterator<Item = Range<usize>> {
        patterns::find(category, &self.plain).map(|range| self.original(range.start)..self.original(range.end))
    }

    fn original(&self, offset: usize) -> usize {
        let passed = self.shifts.partition_point(|(plain, _)| *plain <= offset);
        self.shifts[..passed].last().map_or(offset, |(plain, original)| original + (offset - plain))
    }
}

/// Decodes the first character, and returns it with its length in bytes. A run of backslashes counts as one, because
/// JSON nested in a string doubles them.
fn unescape(text: &str) -> (char, usize) {
    let after = text.trim_start_matches('\\');
    let run = text.len() - after.len();
    let code = || u32::from_str_radix(after.get(1..5)?, 16).ok().and_then(char::from_u32);
    match after.chars().next() {
        Some(character) if run == 0 => (character, character.len_utf8()),
        Some('n' | 'r') => ('\n', run + 1),
        Some('t' | 'b' | 'f') => (' ', run + 1),
        Some(character @ ('/' | '"')) => (character, run + 1),
        Some('u') if let Some(character) = code() => (character, run + 5),
        _ => ('\\', run),
    }
}
