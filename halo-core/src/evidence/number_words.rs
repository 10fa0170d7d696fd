//! Numbers in English words: `twenty-five`, `a hundred and one`, `two and a half million`.

use bigdecimal::BigDecimal;

use super::numbers::{canonical, length_of};
use super::words::{is_dash, is_word_boundary};
use crate::value::Number;

/// The most words in one number. No real number needs more, and the limit keeps parsing linear.
const MOST_WORDS: usize = 32;
const LONGEST_WORD: usize = "seventeenth".len();

#[derive(Clone, Copy, PartialEq)]
enum Word {
    /// Below twenty.
    Small(i64),
    Tens(i64),
    Ordinal(i64),
    /// `hundred` and `dozen`.
    Times(i64),
    /// From `thousand` up.
    Scale(i64),
    A,
    And,
    Half,
    Point,
    Minus,
}

use Word::{A, And, Half, Minus, Ordinal, Point, Scale, Small, Tens, Times};

/// The length and the readings of the number that begins the text.
pub(super) fn leading(text: &str) -> Option<(usize, Vec<Number>)> {
    let (first, mut end) = word(text).filter(|(first, _)| !matches!(first, And | Point | Times(_) | Scale(_)))?;
    let (mut words, mut ends) = (vec![first], vec![end]);
    while words.len() < MOST_WORDS {
        let gap = text[end..].chars().take(3).take_while(|character| character.is_whitespace() || is_dash(*character));
        let start = end + gap.map(char::len_utf8).sum::<usize>();
        let Some((next, length)) = word(&text[start..]) else { break };
        end = start + length;
        words.push(next);
        ends.push(end);
    }
    let (value, rest) = match &words[..] {
        [Minus, unsigned @ ..] => number(unsigned).map(|(value, rest)| (-value, rest))?,
        unsigned => number(unsigned)?,
    };
    let used = &words[..words.len() - rest.len()];
    let mut readings: Vec<_> = canonical(&value).into_iter().collect();
    // `thirty-second` is 32 in "the thirty-second floor", but 30 in "a thirty-second break".
    if let [Tens(tens), Ordinal(2)] = used {
        readings.push((*tens).into());
    }
    Some((ends[used.len() - 1], readings))
}

/// The length and the factor of what follows the digits in `2 million`, `5k` or `$3m`.
pub(super) fn scale_after_digits(text: &str, is_money: bool) -> Option<(usize, i64)> {
    let rest = text.strip_prefix([' ', '\u{a0}']).unwrap_or(text);
    let gap = text.len() - rest.len();
    if let Some((Times(factor) | Scale(factor), length)) = word(rest) {
        return Some((gap + length, factor));
    }
    let letters = letters(rest)?;
    let factor = match letters {
        "k" | "K" if gap == 0 => 1_000,
        "M" if gap == 0 => 1_000_000,
        "m" | "M" | "MM" if is_money => 1_000_000,
        "mn" => 1_000_000,
        "b" | "B" if is_money => 1_000_000_000,
        "bn" => 1_000_000_000,
        _ => return None,
    };
    Some((gap + letters.len(), factor))
}

type Read<'w, T> = Option<(T, &'w [Word])>;

fn number(words: &[Word]) -> Read<'_, BigDecimal> {
    let half = || BigDecimal::new(5.into(), 1);
    let (value, rest) = match words {
        [Half, A, rest @ ..] if matches!(rest, [Times(_) | Scale(_), ..]) => (half(), rest),
        [Half, rest @ ..] => (half(), rest),
        _ => match cardinal(words)? {
            (whole, [And, A, Half, rest @ ..]) => (half() + whole, rest),
            (whole, [Point, rest @ ..]) if matches!(rest, [Small(0..=9), ..]) => {
                let digit = |word: &Word| if let Small(digit @ 0..=9) = word { Some(digit.to_string()) } else { None };
                let digits: String = rest.iter().map_while(digit).collect();
                (format!("{whole}.{digits}").parse().ok()?, &rest[digits.len()..])
            }
            (whole, rest) => return Some((whole.into(), rest)),
        },
    };
    Some(match rest {
        [Times(factor) | Scale(factor), rest @ ..] => (value * *factor, rest),
        _ => (value, rest),
    })
}

/// Parses a whole number. Scale words must decrease, so "two thousand and three thousand" is two numbers.
fn cardinal(words: &[Word]) -> Read<'_, i64> {
    let (mut total, mut rest, mut last_scale) = (None, words, i64::MAX);
    while let Some((value, after)) = group(rest.strip_prefix(&[And]).unwrap_or(rest)) {
        let so_far = total.unwrap_or(0);
        match after {
            [Scale(scale), after @ ..] if value * scale < last_scale => {
                (total, rest, last_scale) = (Some(so_far + value * scale), after, *scale);
            }
            [Scale(_), ..] => break,
            _ if value < last_scale => return Some((so_far + value, after)),
            _ => break,
        }
    }
    Some((total?, rest))
}

/// Parses the part before a scale word, such as `two hundred and five` before `thousand`.
fn group(words: &[Word]) -> Read<'_, i64> {
    let (count, rest) = match words {
        [A, rest @ ..] if matches!(rest, [Times(_) | Scale(_), ..]) => (1, rest),
        [Ordinal(value), rest @ ..] => return Some((*value, rest)),
        _ => below_hundred(words)?,
    };
    let [Times(factor), rest @ ..] = rest else { return Some((count, rest)) };
    Some(match below_hundred(rest.strip_prefix(&[And]).unwrap_or(rest)) {
        Some((more, after)) if *factor == 100 && !matches!(after, [Times(_), ..]) => (count * factor + more, after),
        _ => (count * factor, rest),
    })
}

fn below_hundred(words: &[Word]) -> Read<'_, i64> {
    match words {
        [Tens(tens), Small(units @ 1..=9) | Ordinal(units @ 1..=9), rest @ ..] => Some((tens + units, rest)),
        [Small(value) | Tens(value) | Ordinal(value), rest @ ..] => Some((*value, rest)),
        _ => None,
    }
}

/// The short, whole word of ASCII letters that begins the text.
fn letters(text: &str) -> Option<&str> {
    let near = &text[..text.floor_char_boundary(LONGEST_WORD)];
    let length = length_of(near, |character| character.is_ascii_alphabetic());
    (length > 0 && is_word_boundary(text, length)).then(|| &text[..length])
}

#[rustfmt::skip] // The words read as a table.
fn word(text: &str) -> Option<(Word, usize)> {
    let letters = letters(text)?;
    let mut buffer = [0; LONGEST_WORD];
    let lower = &mut buffer[..letters.len()];
    lower.copy_from_slice(letters.as_bytes());
    lower.make_ascii_lowercase();
    let word = match &*lower {
        b"zero" => Small(0), b"one" => Small(1), b"two" => Small(2), b"three" => Small(3), b"four" => Small(4),
        b"five" => Small(5), b"six" => Small(6), b"seven" => Small(7), b"eight" => Small(8), b"nine" => Small(9),
        b"ten" => Small(10), b"eleven" => Small(11), b"twelve" => Small(12), b"thirteen" => Small(13),
        b"fourteen" => Small(14), b"fifteen" => Small(15), b"sixteen" => Small(16), b"seventeen" => Small(17),
        b"eighteen" => Small(18), b"nineteen" => Small(19),
        b"twenty" => Tens(20), b"thirty" => Tens(30), b"forty" => Tens(40), b"fifty" => Tens(50),
        b"sixty" => Tens(60), b"seventy" => Tens(70), b"eighty" => Tens(80), b"ninety" => Tens(90),
        b"first" => Ordinal(1), b"second" => Ordinal(2), b"third" => Ordinal(3), b"fourth" => Ordinal(4),
        b"fifth" => Ordinal(5), b"sixth" => Ordinal(6), b"seventh" => Ordinal(7), b"eighth" => Ordinal(8),
        b"ninth" => Ordinal(9), b"tenth" => Ordinal(10), b"eleventh" => Ordinal(11), b"twelfth" => Ordinal(12),
        b"thirteenth" => Ordinal(13), b"fourteenth" => Ordinal(14), b"fifteenth" => Ordinal(15),
        b"sixteenth" => Ordinal(16), b"seventeenth" => Ordinal(17), b"eighteenth" => Ordinal(18),
        b"nineteenth" => Ordinal(19), b"twentieth" => Ordinal(20), b"thirtieth" => Ordinal(30),
        b"fortieth" => Ordinal(40), b"fiftieth" => Ordinal(50), b"sixtieth" => Ordinal(60),
        b"seventieth" => Ordinal(70), b"eightieth" => Ordinal(80), b"ninetieth" => Ordinal(90),
        b"dozen" => Times(12), b"hundred" => Times(100),
        b"thousand" => Scale(1_000), b"lakh" => Scale(100_000), b"million" => Scale(1_000_000),
        b"crore" => Scale(10_000_000), b"billion" => Scale(1_000_000_000), b"trillion" => Scale(1_000_000_000_000),
        b"a" => A, b"and" => And, b"half" => Half, b"point" => Point, b"minus" | b"negative" => Minus,
        _ => return None,
    };
    Some((word, letters.len()))
}
