//! Finds what stands between `{{` and `}}` in a string.
//!
//! A path is tried first, with rules of its own: `{{t.due-date}}` is a field, and not a subtraction. Anything else
//! is a tag, whose inside is left to the parser.

use std::ops::Range;

use super::string::{Piece, escape};
use super::{is_line_end, is_word_character};

/// How deeply strings with tags may nest inside tags. It also bounds how often one byte is scanned.
const MAX_TAG_NESTING: usize = 8;

/// A path, and any `?? default` after it.
pub(crate) struct Placeholder {
    /// What lies between the dots, quotes included. There is at least one, and any may be empty.
    pub segments: Vec<Range<usize>>,
    /// What follows each `??`.
    pub fallbacks: Vec<(Fallback, Range<usize>)>,
    /// Whether `}}` follows.
    pub closed: bool,
}

pub(crate) enum Fallback {
    /// Its segments, as for the placeholder's own path.
    Path(Vec<Range<usize>>),
    Text(String),
    Number,
    /// Nothing that can stand there.
    Missing,
}

/// An expression, or one end of a block such as `#if`.
pub(crate) struct Tag {
    /// Between the braces.
    pub inside: Range<usize>,
    /// Inside `"…"` it is a habit to escape quotes. These are the offsets of the `\"` that open and close its strings.
    pub escaped_quotes: Vec<usize>,
}

impl Tag {
    /// What is inside, with each escaped quote as a plain quote and a space, so that every offset stays.
    pub fn source(&self, text: &str) -> String {
        let mut source = text[self.inside.clone()].to_owned();
        for (number, at) in self.escaped_quotes.iter().enumerate() {
            let quote = &text[at + 1..at + 2];
            let plain = if number % 2 == 0 { [" ", quote] } else { [quote, " "] };
            let at = at - self.inside.start;
            source.replace_range(at..at + 2, &plain.concat());
        }
        source
    }
}

/// Splits a tag's inside into the word that marks a block, such as `#if`, and the rest. An expression has no such word.
pub(crate) fn split_keyword(inside: &str) -> (&str, &str) {
    let inside = inside.trim_start();
    let Some(word) = inside.strip_prefix(['#', '/']) else { return ("", inside) };
    inside.split_at(1 + word.find(|next| !is_word_character(next)).unwrap_or(word.len()))
}

/// Reads from the `{{` at `open`, and gives the length too. What is neither a path nor a tag is an unclosed path.
pub(crate) fn read(text: &str, open: usize) -> (Piece<'static>, usize) {
    read_nested(text, open, 0)
}

fn read_nested(text: &str, open: usize, depth: usize) -> (Piece<'static>, usize) {
    let (path, length) = path_placeholder(text, open);
    let is_number = text[path.segments[0].clone()].starts_with(|first: char| first.is_ascii_digit() || first == '-');
    match (!path.closed || is_number).then(|| tag(text, open, depth)).flatten() {
        Some(tag) => {
            let length = tag.inside.len() + 4;
            (Piece::Tag(tag), length)
        }
        None => (Piece::Placeholder(path), length),
    }
}

/// The length of the placeholder or tag that `text` starts with, in a string that `quote` ends. Quotes inside it do
/// not end that string.
pub(crate) fn length(text: &str, quote: char) -> Option<usize> {
    // `"{{" | "}}"` is two strings.
    let inside = text.strip_prefix("{{")?.trim_start_matches(' ');
    closed_length(text, 0).filter(|_| !inside.starts_with(quote))
}

fn closed_length(text: &str, depth: usize) -> Option<usize> {
    match (!text.starts_with("{{{")).then(|| read_nested(text, 0, depth))? {
        (Piece::Placeholder(Placeholder { closed: false, .. }), _) => None,
        (_, length) => Some(length),
    }
}

fn tag(text: &str, open: usize, depth: usize) -> Option<Tag> {
    let bytes = text.as_bytes();
    let (mut at, mut braces, mut escaped_quotes) = (open + 2, 0_usize, Vec::new());
    loop {
        match &bytes[at..] {
            [b'}', b'}', ..] if braces == 0 => return Some(Tag { inside: open + 2..at, escaped_quotes }),
            // Stopping at the next `{{` keeps a line full of unclosed tags linear.
            [] | [b'\n' | b'\r', ..] | [b'{', b'{', ..] => return None,
            [b'{', ..] => braces += 1,
            [b'}', ..] => braces = braces.checked_sub(1)?,
            // A quote right after a word is an apostrophe, or the end of the string around an unclosed tag.
            [b'"' | b'\'', ..] if text[..at].ends_with(is_word_character) => return None,
            [b'"' | b'\'', ..] => at = closing_quote(text, at + 1, &text[at..at + 1], depth)?,
            [b'\\', b'"' | b'\'', ..] => {
                let close = closing_quote(text, at + 2, &text[at..at + 2], depth)?;
                escaped_quotes.extend([at, close]);
                at = close + 1;
            }
            _ => {}
        }
        at += 1;
    }
}

/// Where `quote` ends the string inside a tag whose text starts at `at`.
fn closing_quote(text: &str, mut at: usize, quote: &str, depth: usize) -> Option<usize> {
    loop {
        at += match &text.as_bytes()[at..] {
            rest if rest.starts_with(quote.as_bytes()) => return Some(at),
            [] | [b'\n' | b'\r', ..] => return None,
            [b'\\', b'{', b'{', ..] => 3,
            [b'\\', next, ..] if !is_line_end(*next) => 2,
            [b'{', b'{', b'{', ..] => 1,
            [b'{', b'{', ..] if depth == MAX_TAG_NESTING => return None,
            [b'{', b'{', ..] => closed_length(&text[at..], depth + 1)?,
            _ => 1,
        };
    }
}

fn path_placeholder(text: &str, open: usize) -> (Placeholder, usize) {
    let skip_spaces = |at: usize| text.len() - text[at..].trim_start_matches(' ').len();
    let (segments, mut at) = path(text, skip_spaces(open + 2));
    let mut fallbacks = Vec::new();
    while text[skip_spaces(at)..].starts_with("??") {
        let start = skip_spaces(skip_spaces(at) + 2);
        let (fallback, end) = fallback(text, start).unwrap_or((Fallback::Missing, start));
        fallbacks.push((fallback, start..end));
        at = end;
    }
    let closed = text[skip_spaces(at)..].starts_with("}}");
    let end = if closed { skip_spaces(at) + 2 } else { at };
    (Placeholder { segments, fallbacks, closed }, end - open)
}

/// The segments of the path that starts at `at`, and where it ends.
fn path(text: &str, mut at: usize) -> (Vec<Range<usize>>, usize) {
    let mut segments = Vec::new();
    loop {
        let rest = &text[at..];
        let length = match rest.chars().next() {
            Some('*') if !segments.is_empty() => 1,
            Some(quote @ ('"' | '\'')) if !segments.is_empty() => {
                let end = (1..rest.len()).find(|at| rest.as_bytes()[*at] == quote as u8 || ends_search(rest, *at));
                end.filter(|end| !ends_search(rest, *end)).map_or(0, |end| end + 1)
            }
            // There is no subtraction here, so `{{ticket.due-date}}` needs no quotes.
            _ => rest.find(|next| !is_word_character(next) && next != '-').unwrap_or(rest.len()),
        };
        segments.push(at..at + length);
        at += length;
        if !text[at..].starts_with('.') {
            return (segments, at);
        }
        at += 1;
    }
}

/// A quote is looked for only up to the end of the line or the next `{{`, which keeps a line full of them linear.
fn ends_search(text: &str, at: usize) -> bool {
    matches!(text.as_bytes()[at..], [b'\n' | b'\r', ..] | [b'{', b'{', ..])
}

/// Reads what follows `??`, and says where it ends.
fn fallback(text: &str, start: usize) -> Option<(Fallback, usize)> {
    let rest = &text[start..];
    // Inside `"…"` it is a habit to escape quotes, so `\"` opens and closes a text too.
    if let Some(quote) = ["\"", "'", "\\\"", "\\'"].into_iter().find(|quote| rest.starts_with(quote)) {
        let (value, length) = text_until(&rest[quote.len()..], quote)?;
        return Some((Fallback::Text(value), start + length + 2 * quote.len()));
    }
    if rest.strip_prefix('-').unwrap_or(rest).starts_with(|first: char| first.is_ascii_digit()) {
        let length = rest.find(|next| !matches!(next, '0'..='9' | '.' | '-' | '+' | 'e' | 'E')).unwrap_or(rest.len());
        return Some((Fallback::Number, start + length));
    }
    let (segments, end) = path(text, start);
    (end > start).then_some((Fallback::Path(segments), end))
}

/// The text before `quote` with its escapes read, and its length as written. It may hold no placeholder.
fn text_until(text: &str, quote: &str) -> Option<(String, usize)> {
    let (mut value, mut rest) = (String::new(), text);
    while !rest.starts_with(quote) {
        let next = rest.chars().next().filter(|_| !ends_search(rest, 0))?;
        let (piece, length) =
            rest.strip_prefix('\\').and_then(escape).unwrap_or((Piece::Character(next), next.len_utf8()));
        match piece {
            Piece::Text(plain) => value.push_str(plain),
            Piece::Character(character) => value.push(character),
            Piece::InvalidEscape | Piece::Placeholder(_) | Piece::Tag(_) => return None,
        }
        rest = &rest[length..];
    }
    Some((value, text.len() - rest.len()))
}
