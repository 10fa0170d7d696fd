//! Normalises text for matching, and maps offsets in the result back to the original.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::words::{ascii_digit, is_dash, is_digit, is_grapheme_extender, is_hyphen, is_in_word, is_joiner};

/// Text in lower case and Unicode NFKD, with all quotes and all dashes unified. White space is kept only where it
/// separates two words.
#[derive(Default)]
pub(super) struct Folded {
    pub text: String,
    /// The ranges whose offsets do not map one to one to the original, from left to right.
    changes: Vec<Change>,
    /// Hyphens between two letters. They are left out of `text`, because one at a line end may only be a word break.
    hyphens: Vec<Hyphen>,
}

struct Change {
    folded: Range<usize>,
    original: Range<usize>,
}

struct Hyphen {
    at: usize,
    ends_line: bool,
}

impl Folded {
    pub fn new(original: &str) -> Self {
        let mut folded = Self { text: String::with_capacity(original.len()), ..Self::default() };
        let (mut gap_start, mut previous) = (0, None);
        let mut characters = original.char_indices().peekable();
        while let Some((start, first)) = characters.next() {
            if is_gap(first) {
                continue;
            }
            if gap_start < start {
                folded.gap(original, gap_start..start, previous, Some(first));
            }
            let mut end = start + first.len_utf8();
            while let Some((_, mark)) = characters.next_if(|(_, next)| is_grapheme_extender(*next) && !is_joiner(*next))
            {
                end += mark.len_utf8();
            }
            folded.letter(first, &original[start..end], start);
            (gap_start, previous) = (end, Some(first));
        }
        if gap_start < original.len() {
            folded.gap(original, gap_start..original.len(), previous, None);
        }
        folded
    }

    /// Appends the folded form of `cluster`, which is the character `first` and its combining marks.
    fn letter(&mut self, first: char, cluster: &str, start: usize) {
        let at = self.text.len();
        if is_quote(first) {
            self.text.push('\'');
        } else if cluster.len() == 1 {
            self.text.push(first.to_ascii_lowercase());
        } else if let Some(digit) = ascii_digit(first) {
            self.text.push(digit);
        } else if first.is_numeric() && !first.is_alphabetic() {
            // Not decomposed, because that would turn `10²` into `102`.
            self.text.push_str(cluster);
        } else {
            // Going through upper case makes `ß` match `ss`, and `ς` match `σ`.
            let upper = cluster.nfkd().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
            for character in upper.flat_map(char::to_lowercase) {
                // Drop the combining dot, so that Turkish `İ` folds to `i`.
                if character != '\u{307}' || !self.text.ends_with('i') {
                    self.text.push(character);
                }
            }
        }
        self.note(at, start..start + cluster.len());
    }

    /// Folds a run of spaces, dashes and invisible characters between `left` and `right`.
    fn gap(&mut self, original: &str, range: Range<usize>, left: Option<char>, right: Option<char>) {
        let (gap, at) = (&original[range.clone()], self.text.len());
        let both = |is: fn(char) -> bool| left.is_some_and(is) && right.is_some_and(is);
        let after_hyphen = gap.strip_prefix(is_hyphen);
        let ends_line = after_hyphen.is_some_and(|rest| rest.contains(['\n', '\r']) && !rest.contains(is_dash));
        let has_dash = gap.contains(is_dash);
        // Keep the space in `2019. 5`, so that it does not match `2019.5`.
        let ends_sentence = || self.text.strip_suffix('.').is_some_and(|before| before.ends_with(is_digit));
        if (has_dash || ends_line) && both(|letter| is_in_word(letter) && !is_digit(letter)) {
            self.hyphens.push(Hyphen { at, ends_line });
        } else if has_dash {
            self.text.push('-');
        } else if gap.contains(char::is_whitespace)
            && (both(is_in_word) || (right.is_some_and(is_digit) && ends_sentence()))
        {
            self.text.push(' ');
        }
        self.note(at, range);
    }

    fn note(&mut self, at: usize, original: Range<usize>) {
        let made = &self.text[at..];
        if made.len() != original.len() || (made.len() > 1 && made.chars().nth(1).is_some()) {
            self.changes.push(Change { folded: at..self.text.len(), original });
        }
    }

    /// Maps a folded range to the original. Returns `None` if it splits the expansion of a single character.
    pub fn original(&self, range: Range<usize>) -> Option<Range<usize>> {
        let offset = |at: usize, passed: usize| match self.changes[..passed].last() {
            None => Some(at),
            Some(change) if at >= change.folded.end => Some(change.original.end + (at - change.folded.end)),
            Some(change) => (at == change.folded.start).then_some(change.original.start),
        };
        let start = offset(range.start, self.changes.partition_point(|change| change.folded.start <= range.start))?;
        Some(start..offset(range.end, self.changes.partition_point(|change| change.folded.start < range.end))?)
    }

    /// Whether `value`, matched at `start`, has the same hyphens as this text, ignoring hyphens at line ends.
    pub fn has_hyphens_of(&self, value: &Self, start: usize) -> bool {
        let from = self.hyphens.partition_point(|hyphen| hyphen.at <= start);
        let count = self.hyphens[from..].partition_point(|hyphen| hyphen.at < start + value.text.len());
        let (here, there) = (&self.hyphens[from..from + count], &value.hyphens);
        let has = |hyphens: &[Hyphen], at: usize| hyphens.binary_search_by_key(&at, |hyphen| hyphen.at).is_ok();
        here.iter().all(|hyphen| hyphen.ends_line || has(there, hyphen.at - start))
            && there.iter().all(|hyphen| hyphen.ends_line || has(here, hyphen.at + start))
    }
}

/// The form in which two whole strings are compared: folded, with no punctuation at its ends, and with spaces only
/// between digits. If a hyphen ends a line, the second form is the one in which that hyphen belongs to its word.
pub(crate) fn comparable_spellings(original: &str) -> (String, Option<String>) {
    let Folded { text, hyphens, .. } = Folded::new(original);
    let spell = |keeps_line_ends: bool| {
        let mut kept = hyphens.iter().filter(|hyphen| keeps_line_ends || !hyphen.ends_line).peekable();
        let mut spelled = String::with_capacity(text.len());
        for (at, character) in text.char_indices() {
            spelled.extend(kept.next_if(|hyphen| hyphen.at == at).map(|_| '-'));
            if character != ' ' || text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit) {
                spelled.push(character);
            }
        }
        // A leading point belongs to `.5` and `.NET`, and `?` is not `!`.
        let trimmed =
            spelled.trim_end_matches(['.', ',', ';', ':', '!', '?']).trim_start_matches([',', ';', ':', '!', '?']);
        if trimmed.is_empty() { spelled } else { trimmed.to_owned() }
    };
    (spell(false), hyphens.iter().any(|hyphen| hyphen.ends_line).then(|| spell(true)))
}

fn is_gap(character: char) -> bool {
    let is_invisible = || is_joiner(character) || matches!(character, '\u{200b}'..='\u{200f}' | '\u{feff}');
    !character.is_ascii_alphanumeric() && (character.is_whitespace() || is_dash(character) || is_invisible())
}

fn is_quote(character: char) -> bool {
    matches!(character, '\'' | '"' | '`' | '´' | 'ʼ' | '«' | '»' | '‹' | '›' | '′' | '″' | '＂' | '＇')
        || matches!(character, '\u{2018}'..='\u{201f}' | '「'..='』')
}
