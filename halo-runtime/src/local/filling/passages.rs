//! A call's sources as one text, in which to look up what the model starts to write.

use std::ops::Range;

use halo_core::effect::Source;
use halo_core::evidence::{Mention, is_quotable, is_word_boundary, numbers};
use halo_core::value::Number;
use memchr::memmem;

use super::calendar::{Calendar, DateOrder, zoned_time};

/// The separator between sources. No span can cross it, because [`fold`] replaces any NUL that the model writes.
const BETWEEN_SOURCES: &str = " \0 ";

pub(crate) struct Passages {
    text: String,
    /// Where each source stands in `text`.
    sources: Vec<Range<usize>>,
    /// `text` in lower case, with each run of whitespace collapsed to one space.
    folded: String,
    /// For each byte of `folded`, its offset in `text`. One extra entry at the end holds the length of `text`.
    origins: Vec<usize>,
    mentions: Vec<Mention>,
    has_decimal_comma: bool,
    calendar: Calendar,
}

pub(super) fn fold(text: &str) -> String {
    folded_characters(text).map(|(_, character)| if character == '\0' { '\u{fffd}' } else { character }).collect()
}

fn folded_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let kept = text
        .char_indices()
        .filter(|(at, character)| !(character.is_whitespace() && text[..*at].ends_with(char::is_whitespace)));
    kept.flat_map(|(at, character)| {
        let character = if character.is_whitespace() { ' ' } else { character };
        character.to_lowercase().map(move |lower| (at, lower))
    })
}

impl Passages {
    pub(crate) fn new(sources: &[Source]) -> Self {
        let text = sources.iter().map(|source| source.text.as_str()).collect::<Vec<_>>().join(BETWEEN_SOURCES);
        let (mut folded, mut origins) = (String::new(), Vec::new());
        for (at, character) in folded_characters(&text) {
            folded.push(character);
            origins.resize(folded.len(), at);
        }
        origins.push(text.len());
        let mentions: Vec<_> = numbers(&text).collect();
        let marks: Vec<_> = mentions.iter().filter_map(|mention| sure_decimal_mark(&text, mention)).collect();
        let has_decimal_comma = 2 * marks.iter().filter(|mark| **mark == ',').count() > marks.len();
        let calendar = Calendar::new(&text, None);
        let sources = sources.iter().scan(0, |next, source| {
            let start = std::mem::replace(next, *next + source.text.len() + BETWEEN_SOURCES.len());
            Some(start..start + source.text.len())
        });
        Self { text, sources: sources.collect(), folded, origins, mentions, has_decimal_comma, calendar }
    }

    /// Reads dates such as `03/04/2018` in this order, unless the text's other dates show one.
    pub(crate) fn assume(&mut self, order: DateOrder) {
        self.calendar = Calendar::new(&self.text, Some(order));
    }

    pub(crate) fn whole(&self) -> &str {
        &self.text
    }

    /// The index of the source that holds all of a span, and the span's range in that source.
    pub(crate) fn in_source(&self, span: &Range<usize>) -> Option<(usize, Range<usize>)> {
        let index = self.sources.partition_point(|source| source.end < span.end);
        let start = self.sources.get(index)?.start;
        Some((index, span.start.checked_sub(start)?..span.end - start))
    }

    pub(crate) fn text(&self, span: &Range<usize>) -> &str {
        &self.text[span.clone()]
    }

    /// Splits the text into overlapping windows of up to `size` bytes, cutting between paragraphs,
    /// lines or sentences where possible.
    pub(super) fn windows(&self, size: usize) -> Vec<Range<usize>> {
        let (mut windows, mut start) = (Vec::new(), 0);
        while self.text.len() - start > size {
            let end = self.cut(start + size / 2..start + size);
            windows.push(start..end);
            start = self.cut(end - size / 6..end - size / 24);
        }
        windows.push(start..self.text.len());
        windows
    }

    fn cut(&self, within: Range<usize>) -> usize {
        let (start, end) = (self.text.ceil_char_boundary(within.start), self.text.floor_char_boundary(within.end));
        let after = |mark: &&str| self.text[start..end].rfind(mark).map(|at| start + at + mark.len());
        [BETWEEN_SOURCES, "\n\n", "\n", ". ", "。", " "].iter().find_map(after).unwrap_or(end)
    }

    /// A span with up to `reach` bytes of whole words on each side.
    pub(super) fn around(&self, span: &Range<usize>, reach: usize) -> String {
        let is_boundary = |offset: &usize| is_word_boundary(&self.text, *offset);
        let start = (span.start.saturating_sub(reach)..span.start).find(is_boundary).unwrap_or(span.start);
        let end = (span.end..=self.text.len().min(span.end + reach)).rfind(is_boundary).unwrap_or(span.end);
        self.text[start..end].trim().replace(BETWEEN_SOURCES, "\n")
    }

    /// Every occurrence of this folded text within the window, as a range of the original text.
    pub(super) fn places<'a>(
        &'a self,
        folded: &'a str,
        window: &Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let [from, to] = [window.start, window.end].map(|offset| self.origins.partition_point(|at| *at < offset));
        let starts = memmem::find_iter(&self.folded.as_bytes()[from..to], folded.as_bytes());
        starts.map(move |start| self.origins[from + start]..self.origins[from + start + folded.len()])
    }

    /// Whether a word or a number starts here.
    pub(super) fn may_start(&self, offset: usize) -> bool {
        is_word_boundary(&self.text, offset) || self.mentions.iter().any(|mention| mention.range.start == offset)
    }

    pub(crate) fn is_quotable(&self, span: &Range<usize>) -> bool {
        is_quotable(&self.text, span)
    }

    /// The value and range of the number in a span such as `$1,200.50` or `25kg`. `None` unless there is exactly one.
    pub(crate) fn number_in(&self, span: &Range<usize>) -> Option<(Number, Range<usize>)> {
        let has_digit = |range: Range<usize>| self.text.get(range).is_some_and(|text| text.contains(char::is_numeric));
        // The model may leave out a sign or a word such as `million`, which still count. It may not leave out digits.
        let inside = self.mentions.iter().filter(|Mention { range, .. }| {
            overlaps(range, span) && !has_digit(range.start..span.start) && !has_digit(span.end..range.end)
        });
        let widest = inside.clone().max_by_key(|mention| mention.range.len())?;
        let is_alone = inside.clone().all(|other| overlaps(&other.range, &widest.range));
        is_alone.then(|| self.reading(widest)).flatten().map(|number| (number.clone(), widest.range.clone()))
    }

    /// The range of the one date in a span, and its ISO form unless it has several readings.
    pub(crate) fn date_in(&self, span: &Range<usize>, has_time: bool) -> Option<(Range<usize>, Option<String>)> {
        let (place, date) = self.calendar.date_in(span)?;
        let (time, length) = if has_time { zoned_time(&self.text[place.end..])? } else { Default::default() };
        Some((place.start..place.end + length, date.map(|date| format!("{date}{time}"))))
    }

    /// Resolves an ambiguous number: `1.234` is read as 1234 if the text's other numbers mostly use a decimal comma.
    fn reading<'m>(&self, mention: &'m Mention) -> Option<&'m Number> {
        match &mention.readings[..] {
            [with_point, with_comma, ..] if self.has_decimal_comma && digits(with_point) != digits(with_comma) => {
                Some(with_comma)
            }
            readings => readings.first(),
        }
    }
}

pub(super) fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn digits(number: &Number) -> &str {
    number.as_str().trim_start_matches('-')
}

/// The decimal mark of a number, if it is unambiguous, as in `12,50`.
fn sure_decimal_mark(text: &str, mention: &Mention) -> Option<char> {
    let written = &text[mention.range.clone()];
    let at = written.rfind(['.', ','])?;
    let decimals = written[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
    written[at..].chars().next().filter(|_| decimals != 3)
}
