//! The dates that a text mentions, and what each may mean.

use std::ops::Range;

use jiff::civil::Date;

/// Each month in English, German, French, Spanish, Italian, Portuguese and Dutch, with the usual short forms.
const MONTHS: [&str; 12] = [
    "january jan januar jänner janvier janv enero ene gennaio gen janeiro januari",
    "february feb februar février févr fevrier febrero febbraio fevereiro fev februari",
    "march mar märz mär mrz mars marzo março maart mrt",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio mag maio mei",
    "june jun juni juin junio giugno giu junho",
    "july jul juli juillet juil julio luglio lug julho",
    "august aug août aout agosto ago augustus",
    "september sep sept septembre septiembre settembre setembro",
    "october oct oktober okt octobre octubre ottobre ott outubro",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre déc decembre diciembre dic dicembre dezembro",
];
/// Words that may stand between the parts of a date, as in `the 31st day of March`.
const FILLERS: [&str; 11] = ["st", "nd", "rd", "th", "er", "º", "day", "of", "the", "de", "del"];
/// The characters that follow the year, the month and the day in Chinese, Japanese and Korean.
const UNITS: [[char; 2]; 3] = [['年', '년'], ['月', '월'], ['日', '일']];
/// In bytes, the most that stands between two parts of a date, and between a date and its time.
const PART_REACH: usize = 24;
const TIME_REACH: usize = 24;

/// One place where a text gives a date.
#[derive(Clone, Debug, PartialEq)]
pub struct DateMention {
    /// In bytes.
    pub range: Range<usize>,
    /// `03/04/2018` is the 3rd of April or else the 4th of March, and the year `18` is 2018 or else 1918.
    pub readings: Vec<Date>,
}

#[derive(Clone, Copy)]
enum Part {
    /// A number, and how many digits it is written with.
    Digits(i16, usize),
    Month(i16),
}

/// Each mention of a whole date, from left to right.
pub fn dates(text: &str) -> impl Iterator<Item = DateMention> {
    let mut window: Vec<(Part, Range<usize>)> = Vec::new();
    runs(text).filter_map(move |range| {
        let word = &text[range.clone()];
        let Some(part) = part(word) else {
            if !FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word)) {
                window.clear();
            }
            return None;
        };
        if window.last().is_some_and(|(_, last)| !is_gap(&text[last.end..range.start])) {
            window.clear();
        }
        window.drain(..window.len().saturating_sub(2));
        window.push((part, range));
        let mention = mention(text, <&[_; 3]>::try_from(&window[..]).ok()?)?;
        window.clear();
        Some(mention)
    })
}

/// The runs of digits and the runs of letters.
fn runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_letter = |next: char| next.is_alphabetic() && !UNITS.as_flattened().contains(&next);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(|next: char| next.is_ascii_digit() || is_letter(next))?;
        let is_number = text.as_bytes()[start].is_ascii_digit();
        let length = text[start..].find(|next: char| if is_number { !next.is_ascii_digit() } else { !is_letter(next) });
        end = length.map_or(text.len(), |length| start + length);
        Some(start..end)
    })
}

fn part(word: &str) -> Option<Part> {
    match word.len() {
        1..=4 if let Ok(number) = word.parse() => Some(Part::Digits(number, word.len())),
        3..=10 => {
            let word = word.to_lowercase();
            (1..)
                .zip(MONTHS)
                .find(|(_, names)| names.split(' ').any(|name| name == word))
                .map(|(month, _)| Part::Month(month))
        }
        _ => None,
    }
}

/// Any letters in a gap are fillers.
fn is_gap(gap: &str) -> bool {
    gap.len() <= PART_REACH
        && gap.chars().all(|next| next.is_whitespace() || next.is_alphabetic() || ",./-'’".contains(next))
}

fn mention(text: &str, [(a, first), (b, second), (c, third)]: &[(Part, Range<usize>); 3]) -> Option<DateMention> {
    use Part::{Digits, Month};
    let (before, gap, next_gap, after) =
        (&text[..first.start], &text[first.end..second.start], &text[second.end..third.start], &text[third.end..]);
    let has_units = gap.trim().starts_with(UNITS[0]) && next_gap.trim().starts_with(UNITS[1]);
    let is_numeric = gap == next_gap && matches!(gap.trim(), "/" | "." | "-");
    // In `1.2.18.4` and `31 Mar 18:00`, the last number is no year.
    let goes_on =
        |mark: &str| after.strip_prefix(mark).is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
    let follows = before.strip_suffix(gap).is_some_and(|rest| rest.ends_with(|last: char| last.is_ascii_digit()));
    if before.ends_with(|last: char| last.is_ascii_alphanumeric())
        || is_numeric && gap.trim() == "." && (follows || goes_on(gap))
    {
        return None;
    }
    let is_short_year = ![":", ".", ","].into_iter().any(goes_on);
    let orders = match (*a, *b, *c) {
        (Digits(year, 4), Digits(month, ..=2), Digits(day, ..=2)) if is_numeric || has_units => {
            vec![(year, 4, month, day)]
        }
        (Digits(year, 4), Month(month), Digits(day, ..=2)) => vec![(year, 4, month, day)],
        (Digits(one, ..=2), Digits(other, ..=2), Digits(year, digits @ (2 | 4))) if is_numeric => {
            vec![(year, digits, other, one), (year, digits, one, other)]
        }
        (Digits(day, ..=2), Month(month), Digits(year, 4)) | (Month(month), Digits(day, ..=2), Digits(year, 4)) => {
            vec![(year, 4, month, day)]
        }
        (Digits(day, ..=2), Month(month), Digits(year, 2)) if is_short_year => vec![(year, 2, month, day)],
        (Month(month), Digits(day, ..=2), Digits(year, 2)) if is_numeric || next_gap.ends_with(['\'', '’']) => {
            vec![(year, 2, month, day)]
        }
        _ => return None,
    };
    let mut readings = Vec::new();
    for century in [2000, 1900] {
        for (year, digits, month, day) in &orders {
            let date = Date::new(if *digits == 2 { century + year } else { *year }, *month as i8, *day as i8);
            readings.extend(date.ok().filter(|date| !readings.contains(date)));
        }
    }
    let unit = after.chars().next().filter(|unit| has_units && UNITS[2].contains(unit));
    (!readings.is_empty())
        .then(|| DateMention { range: first.start..third.end + unit.map_or(0, char::len_utf8), readings })
}

/// The date's range widened to a time of day just beside it, if that is `time`, which starts with `hh:mm:ss`.
pub(super) fn with_time(text: &str, date: &Range<usize>, time: &str) -> Option<Range<usize>> {
    let number = |at: usize| time.get(at..at + 2)?.parse::<u8>().ok();
    let (hour, minute, second) = (number(0)?, number(3)?, number(6)?);
    let start = text.floor_char_boundary(date.start.saturating_sub(TIME_REACH));
    let near = &text[start..text.ceil_char_boundary(date.end + TIME_REACH)];
    let mut numbers = runs(near).map(|run| start + run.start).filter(|at| !date.contains(at));
    numbers.find_map(|at| {
        let (clock, length) =
            clock(&text[at..]).filter(|_| !text[..at].ends_with(|last: char| last == ':' || last.is_ascii_digit()))?;
        (clock == [hour, minute, second]).then(|| date.start.min(at)..date.end.max(at + length))
    })
}

/// The time that `text` starts with, such as `14:30`, `2:30:05 pm` or `9am`, and its length.
fn clock(text: &str) -> Option<([u8; 3], usize)> {
    let digits = text[..text.find(|next: char| !next.is_ascii_digit() && next != ':').unwrap_or(text.len())]
        .trim_end_matches(':');
    let mut clock = [0; 3];
    for (part, written) in clock.iter_mut().zip(digits.split(':')) {
        *part = written.parse().ok()?;
    }
    let rest = text[digits.len()..].trim_start_matches([' ', '\u{a0}', '\u{202f}']);
    let is_next = |word: &str| {
        rest.get(..word.len())
            .is_some_and(|next| next.eq_ignore_ascii_case(word) && !rest[word.len()..].starts_with(char::is_alphabetic))
    };
    match [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)].into_iter().find(|(word, _)| is_next(word)) {
        Some((word, hours)) => {
            Some(([clock[0] % 12 + hours, clock[1], clock[2]], text.len() - rest.len() + word.len()))
        }
        None => digits.contains(':').then_some((clock, digits.len())),
    }
}
