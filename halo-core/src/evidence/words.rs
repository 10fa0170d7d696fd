//! Where words begin and end.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::numbers::{ends_in_minus, may_lead_a_point};

const SOFT_HYPHEN: char = '\u{ad}';

/// How many characters on each side of a comma are inspected. The limit keeps the search linear.
const NUMERAL_REACH: usize = 40;
/// How many spaces after a hyphen at a line end are inspected, limited for the same reason.
const INDENT_REACH: usize = 80;

/// The zero of each script's digits, which Unicode keeps in runs of ten.
const ZEROS: [u32; 18] = [
    0x660, 0x6F0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xB66, 0xBE6, 0xC66, 0xCE6, 0xD66, 0xE50, 0xED0, 0xF20, 0x1040, 0x17E0,
    0x1810, 0xFF10,
];

/// Whether the byte range may be quoted as a string. It must be whole words, and must not drop a number's minus sign or
/// part of an email address.
pub fn is_quotable(text: &str, range: &Range<usize>) -> bool {
    if !is_word_boundary(text, range.start) || !is_word_boundary(text, range.end) {
        return false;
    }
    let (before, quoted, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
    let loses_sign = || quoted.starts_with(is_digit) && !quoted.contains(char::is_alphabetic) && ends_in_minus(before);
    let cuts_address = || {
        before.strip_suffix(['.', '_', '+', '-']).is_some_and(|before| before.ends_with(is_in_word))
            || after.strip_prefix(['.', '-']).is_some_and(|after| after.starts_with(char::is_lowercase))
    };
    !(loses_sign() || cuts_address() && quoted.contains('@') && !quoted.contains(' '))
}

/// Whether a quotation may begin or end at this byte offset.
///
/// It may not inside a word, inside a number such as `1,200.50`, or between a letter and its accent.
/// In a script that is written without spaces, it may at every character.
pub fn is_word_boundary(text: &str, offset: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(offset) else { return false };
    let (Some(left), Some(right)) = (before.chars().rfind(|other| !is_grapheme_extender(*other)), after.chars().next())
    else {
        return true;
    };
    if is_grapheme_extender(right) {
        return left.is_whitespace();
    }
    let last = before[..offset - space_length(before.chars().rev())].char_indices().next_back();
    if last.is_some_and(|(at, mark)| is_hyphen(mark) && joins(text, at, mark)) {
        return false;
    }
    match (is_in_word(left), is_in_word(right)) {
        (true, true) => false,
        (true, false) => !joins(text, offset, right),
        (false, true) => !(before.ends_with(left) && joins(text, offset - left.len_utf8(), left)),
        (false, false) => true,
    }
}

/// Whether the punctuation at `at` is a part of the word around it.
fn joins(text: &str, at: usize, mark: char) -> bool {
    let (before, after) = (&text[..at], &text[at + mark.len_utf8()..]);
    let is_between_digits = || before.ends_with(is_digit) && after.starts_with(is_digit);
    match mark {
        '.' => is_between_digits() || (after.starts_with(is_digit) && may_lead_a_point(before)),
        ',' => is_between_digits() && !after.chars().chain([' ']).take(4).all(is_digit) && !is_in_list(text, at),
        // `Ada` may be quoted from `Ada's`, but `can` may not be quoted from `can't`.
        '\'' | '’' => {
            let rest = after.strip_prefix(['t', 'T']);
            before.ends_with(['n', 'N']) && rest.is_some_and(|rest| !rest.starts_with(is_in_word))
        }
        // `refundable` may not be quoted from `non-refundable`.
        _ if is_hyphen(mark) && after.starts_with(char::is_alphabetic) && ends_in_non(before) => true,
        // `agree` may not be quoted from `dis-⏎agree`, which is one word broken across lines.
        _ if is_hyphen(mark) => {
            let (space, next) = after.split_at(space_length(after.chars()));
            space.contains(['\n', '\r'])
                && before.ends_with(char::is_alphabetic)
                && next.starts_with(char::is_lowercase)
        }
        _ => false,
    }
}

fn ends_in_non(text: &str) -> bool {
    let parts = text.split_at_checked(text.len().saturating_sub("non".len()));
    parts.is_some_and(|(before, word)| word.eq_ignore_ascii_case("non") && !before.ends_with(is_in_word))
}

/// The length in bytes of the leading white space.
fn space_length(characters: impl Iterator<Item = char>) -> usize {
    characters.take(INDENT_REACH).take_while(|character| character.is_whitespace()).map(char::len_utf8).sum()
}

/// Whether the digits around `at` stand in a CSV row or a JSON list, where a comma may part two numbers.
pub(super) fn is_in_list(text: &str, at: usize) -> bool {
    let is_numeral = |character: &char| is_digit(*character) || matches!(character, '.' | ',' | '-');
    let around = |side: &mut dyn Iterator<Item = char>| {
        let mut nearer = None;
        for character in side.take(NUMERAL_REACH) {
            if !is_numeral(&character) {
                let is_cell = nearer == Some(',') && !character.is_whitespace();
                return is_cell || matches!(character, '[' | ']');
            }
            nearer = Some(character);
        }
        false
    };
    let is_too_long_for_one = || {
        let (before, after) = (text[..at].chars().rev(), text[at..].chars());
        let near = before.take(NUMERAL_REACH).take_while(is_numeral).count();
        near + after.take(NUMERAL_REACH).take_while(is_numeral).count() >= NUMERAL_REACH
    };
    around(&mut text[..at].chars().rev()) || around(&mut text[at..].chars()) || is_too_long_for_one()
}

/// A letter or digit of a script that puts spaces between its words.
pub(super) fn is_in_word(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_alphanumeric();
    }
    is_digit(character) || (character.is_alphabetic() && !is_unspaced(character))
}

/// Whether the character's script has no spaces between words. Korean is included, because it has
/// none between a noun and its particles.
pub(crate) fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{fff}' // Thai, Lao, Tibetan
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7ff}' // Hangul
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{2e80}'..='\u{a4cf}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // Han, kana, Yi
        | '\u{ff66}'..='\u{ffdc}' // half-width kana and Hangul
    )
}

/// Whether the character attaches to the one before it, as a combining accent does.
pub(super) fn is_grapheme_extender(character: char) -> bool {
    !character.is_ascii()
        && (is_combining_mark(character)
            || is_joiner(character)
            // The later parts of a Hangul syllable, and the voicing marks of half-width kana.
            || matches!(character, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}'))
}

/// Whether this is an invisible character that can occur inside a word.
pub(super) fn is_joiner(character: char) -> bool {
    matches!(character, SOFT_HYPHEN | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}')
}

/// What may break a word at the end of a line.
pub(super) fn is_hyphen(character: char) -> bool {
    matches!(character, '-' | '\u{2010}' | '\u{2011}' | SOFT_HYPHEN)
}

pub(super) fn is_dash(character: char) -> bool {
    matches!(character, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe58}' | '\u{fe63}' | '\u{ff0d}')
}

pub(super) fn is_digit(character: char) -> bool {
    ascii_digit(character).is_some()
}

/// A decimal digit of any script, as the ASCII one.
pub(super) fn ascii_digit(character: char) -> Option<char> {
    if character.is_ascii() {
        return character.is_ascii_digit().then_some(character);
    }
    let zero = ZEROS.iter().rfind(|zero| **zero <= u32::from(character))?;
    char::from_digit(u32::from(character) - zero, 10)
}
