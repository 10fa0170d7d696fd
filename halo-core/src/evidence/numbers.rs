//! The numbers that a text mentions, and what each may mean.

use std::collections::VecDeque;
use std::ops::Range;

use bigdecimal::BigDecimal;

use super::number_words;
use super::words::{ascii_digit, is_dash, is_digit, is_in_list, is_in_word};
use crate::value::Number;

const CURRENCIES: [char; 7] = ['$', '€', '£', '¥', '₹', '₩', '₽'];
const CURRENCY_CODES: [&str; 9] = ["USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "INR", "CNY"];
const FRACTIONS: [(char, &str); 3] = [('¼', ".25"), ('½', ".5"), ('¾', ".75")];
/// The most three-digit groups after the first group of a space-separated number such as `1 200 000`.
const MOST_GROUPS: usize = 6;
/// The most digits that a [`Number`] can hold.
const MOST_DIGITS: usize = 1000;

/// One place where a text gives a number.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// The byte range, including any minus sign and any scale word such as `million`.
    pub range: Range<usize>,
    /// The possible values, likeliest first: `1,200` is 1200 or else 1.2. Equal values are always spelled the same.
    pub readings: Vec<Number>,
}

/// Each mention of a number, in digits or in English words, from left to right.
///
/// Mentions overlap where the text can be cut in two ways: `2 100` is one number or two.
pub fn numbers(text: &str) -> impl Iterator<Item = Mention> {
    let mut scan = Scan { text, at: 0, found: VecDeque::new() };
    std::iter::from_fn(move || {
        while scan.found.is_empty() {
            scan.advance()?;
        }
        scan.found.pop_front()
    })
}

/// The one spelling that all equal numbers share.
pub(super) fn canonical(decimal: &BigDecimal) -> Option<Number> {
    Number::from_decimal(decimal).or_else(|_| Number::parse(&decimal.normalized().to_scientific_notation())).ok()
}

struct Scan<'t> {
    text: &'t str,
    at: usize,
    found: VecDeque<Mention>,
}

impl Scan<'_> {
    /// Consumes one word, numeral or other character. Returns `None` at the end of the text.
    fn advance(&mut self) -> Option<()> {
        let (start, rest) = (self.at, &self.text[self.at..]);
        let first = rest.chars().next()?;
        self.at = if is_digit(first) {
            self.numeral(start)
        } else if let Some((length, readings)) = number_words::leading(rest) {
            self.found.push_back(Mention { range: start..start + length, readings });
            start + length
        } else if is_in_word(first) {
            start + length_of(rest, |character| is_in_word(character) && !is_digit(character))
        } else {
            let end = start + first.len_utf8();
            if let Some((_, fraction)) = FRACTIONS.iter().find(|(sign, _)| *sign == first) {
                self.mention(start..end, readings(&format!("0{fraction}")));
            }
            end
        };
        Some(())
    }

    /// Reads the digits and separators that begin at `start`, and gives the offset to go on from.
    fn numeral(&mut self, start: usize) -> usize {
        let text = self.text;
        let end = start + numeral_length(&text[start..]);
        let (before, mut written, after) = (&text[..start], plain(&text[start..end]), &text[end..]);
        let is_whole = written.bytes().all(|byte| byte.is_ascii_digit());

        if let Some((length, exponent)) = exponent(after).filter(|_| !before.ends_with(is_in_word))
            && written.len() < MOST_DIGITS
            && let Ok(decimal) = format!("{written}e{exponent}").parse()
        {
            self.mention(start..end + length, canonical(&decimal).into_iter().collect());
            return end + length;
        }
        if is_whole && before.strip_suffix('.').is_some_and(may_lead_a_point) {
            self.mention(start - 1..end, readings(&format!("0.{written}")));
            return end;
        }
        let unspaced = after.strip_prefix(' ').unwrap_or(after);
        if let Some((sign, fraction)) = FRACTIONS.iter().find(|(sign, _)| is_whole && unspaced.starts_with(*sign)) {
            let end = text.len() - unspaced.len() + sign.len_utf8();
            written.push_str(fraction);
            self.mention(start..end, readings(&written));
            return end;
        }
        if is_whole && let Some(grouped_end) = self.spaced_groups(start, end) {
            // A group such as `000` or `050` is never a separate number, so only the grouped reading applies.
            if after.starts_with(" 0") {
                return grouped_end;
            }
        }

        let mut whole = readings(&written);
        if before.ends_with(['$', '£']) && written.contains(',') {
            whole.truncate(1);
        }
        let is_one_number = !whole.is_empty();
        self.mention(start..end, whole);
        if !is_one_number || (written.contains(',') && is_in_list(text, start)) {
            self.parts(start..end);
        }
        end
    }

    /// Records a number whose digits are grouped by spaces, such as `1 200,5`, and returns its end offset.
    fn spaced_groups(&mut self, start: usize, mut end: usize) -> Option<usize> {
        let (text, first_end) = (self.text, end);
        for _ in 0..MOST_GROUPS {
            let Some(group) = text[end..].strip_prefix(' ') else { break };
            if group.chars().take(4).take_while(|character| is_digit(*character)).count() != 3 {
                break;
            }
            let length = numeral_length(group);
            end += 1 + length;
            if !group[..length].chars().all(is_digit) {
                break;
            }
        }
        let grouped = if end > first_end { readings(&plain(&text[start..end])) } else { Vec::new() };
        let is_number = !grouped.is_empty();
        self.mention(start..end, grouped);
        is_number.then_some(end)
    }

    /// Records each number in a list such as `3,25.50`, or in a date such as `31.03.2018`.
    fn parts(&mut self, range: Range<usize>) {
        let text = self.text;
        let range_of = |part: &str| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            start..start + part.len()
        };
        for part in text[range].split(',') {
            let found = readings(&plain(part));
            if found.is_empty() {
                let groups = part.split(|character| !is_digit(character));
                groups.for_each(|group| self.mention(range_of(group), readings(&plain(group))));
            }
            self.mention(range_of(part), found);
        }
    }

    /// Records a mention of digits, taking in the sign before them and the scale word after them.
    fn mention(&mut self, Range { mut start, end }: Range<usize>, mut readings: Vec<Number>) {
        if readings.is_empty() {
            return;
        }
        let (before, written, after) = (&self.text[..start], &self.text[start..end], &self.text[end..]);
        let (lead, is_money) = without_currency(before).map_or((before, false), |lead| (lead, true));
        let times = |readings: &[Number], factor: i64| -> Vec<Number> {
            readings.iter().filter_map(|reading| canonical(&(reading.to_decimal() * factor))).collect()
        };
        // Accounts write a debit as `(5.00)` or `5.00-`.
        let is_debit = (lead.ends_with('(') && after.starts_with(')'))
            || after.strip_prefix('-').is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        match minus(lead) {
            Some((at, Minus::Sure)) => (start, readings) = (at, times(&readings, -1)),
            Some((at, Minus::Perhaps)) => (start, readings) = (at, [times(&readings, -1), readings].concat()),
            None if is_debit && (is_money || !written.chars().all(is_digit)) => readings.extend(times(&readings, -1)),
            None => {}
        }
        readings.dedup();
        if let Some((length, scale)) = number_words::scale_after_digits(after, is_money) {
            let scaled = Some(times(&readings, scale)).filter(|scaled| !scaled.is_empty());
            self.found.extend(scaled.map(|readings| Mention { range: start..end + length, readings }));
        }
        self.found.push_back(Mention { range: start..end, readings });
    }
}

enum Minus {
    Sure,
    /// It may be the dash of a range, or of a sentence.
    Perhaps,
}

/// The minus sign at the end of the text, and its offset. The hyphens in `5-10` and `A-10` are not minus signs.
fn minus(text: &str) -> Option<(usize, Minus)> {
    let (at, dash) = text.char_indices().next_back().filter(|(_, last)| is_dash(*last))?;
    let before = &text[..at];
    let is_hyphen = before.ends_with(|last: char| is_in_word(last) || is_dash(last) || matches!(last, ')' | '%' | '.'));
    let may_be_range = before.strip_suffix(' ').is_some_and(|before| before.ends_with(is_digit))
        || before.ends_with(char::is_alphabetic);
    match dash {
        _ if is_hyphen => None,
        '\u{2212}' => Some((at, Minus::Sure)),
        '-' if !may_be_range => Some((at, Minus::Sure)),
        _ => Some((at, Minus::Perhaps)),
    }
}

pub(super) fn ends_in_minus(text: &str) -> bool {
    matches!(minus(without_currency(text).unwrap_or(text)), Some((_, Minus::Sure)))
}

fn without_currency(text: &str) -> Option<&str> {
    let unspaced = text.strip_suffix(' ').unwrap_or(text);
    text.strip_suffix(CURRENCIES).or_else(|| CURRENCY_CODES.iter().find_map(|code| unspaced.strip_suffix(code)))
}

/// Whether a `.` after this text can start a decimal fraction: `$.50` is 0.5, but `No.50` is 50.
pub(super) fn may_lead_a_point(before: &str) -> bool {
    let last = before.chars().next_back();
    last.is_none_or(|last| last.is_whitespace() || CURRENCIES.contains(&last) || "(-−+=<>:,".contains(last))
}

/// The length of an exponent such as `e-5` at the start of a text, and what follows its `e`.
fn exponent(text: &str) -> Option<(usize, &str)> {
    let signed = text.strip_prefix(['e', 'E'])?;
    let digits = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let count = digits.bytes().take(4).take_while(u8::is_ascii_digit).count();
    let length = text.len() - digits.len() + count;
    ((1..=3).contains(&count) && !text[length..].starts_with(is_in_word)).then(|| (length, &text[1..length]))
}

pub(super) fn length_of(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|character| !belongs(character)).unwrap_or(text.len())
}

/// Normalises a separator in a numeral to `.`, to `,`, or to `_` for one that can only group digits.
fn separator(character: char) -> Option<char> {
    match character {
        '.' | '．' | '٫' => Some('.'),
        ',' => Some(','),
        '\'' | '’' | '٬' | '，' | '\u{a0}' | '\u{2009}' | '\u{202f}' => Some('_'),
        _ => None,
    }
}

fn numeral_length(text: &str) -> usize {
    let mut length = length_of(text, is_digit);
    while let Some(rest) = text[length..].strip_prefix(|character| separator(character).is_some())
        && rest.starts_with(is_digit)
    {
        length = text.len() - rest.len() + length_of(rest, is_digit);
    }
    length
}

/// Rewrites a numeral with ASCII digits and separators.
fn plain(numeral: &str) -> String {
    numeral.chars().map(|character| ascii_digit(character).or(separator(character)).unwrap_or('_')).collect()
}

/// The numeral's possible values: first with `.` as the decimal separator, then with `,`.
fn readings(plain: &str) -> Vec<Number> {
    let mut readings: Vec<_> = ['.', ','].into_iter().filter_map(|point| reading(plain, point)).collect();
    readings.dedup();
    readings
}

fn reading(plain: &str, point: char) -> Option<Number> {
    let (whole, fraction) = plain.split_once(point).unwrap_or((plain, ""));
    if plain.len() > MOST_DIGITS || !fraction.bytes().all(|byte| byte.is_ascii_digit()) || !is_well_grouped(whole) {
        return None;
    }
    let mut digits: String = whole.chars().filter(char::is_ascii_digit).skip_while(|digit| *digit == '0').collect();
    if digits.is_empty() {
        digits.push('0');
    }
    match fraction.trim_end_matches('0') {
        "" => {}
        fraction => digits.extend([".", fraction]),
    }
    Number::parse(&digits).ok().or_else(|| canonical(&digits.parse().ok()?))
}

/// Whether the digits are ungrouped, grouped in threes, or grouped in the Indian style (`12,34,567`).
fn is_well_grouped(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|character| !character.is_ascii_digit()) else { return true };
    let groups: Vec<_> = whole.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let fits = |size: usize| first.len() <= size && middle.iter().all(|group| group.len() == size);
    groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && !first.starts_with('0')
        && last.len() == 3
        && (fits(3) || (mark == ',' && fits(2)))
}
