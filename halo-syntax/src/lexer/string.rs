//! Reads the inside of a string literal: indentation, escapes and placeholders. Every piece keeps
//! its offset in the literal, so spans inside strings are exact.

use std::ops::Range;

use super::is_line_end;
use super::placeholder::{self, Placeholder, Tag};

pub(crate) enum Piece<'a> {
    /// Text that stands for itself.
    Text(&'a str),
    /// What an escape or a line end stands for.
    Character(char),
    /// `\u` that names no character.
    InvalidEscape,
    Placeholder(Placeholder),
    Tag(Tag),
}

/// The part of a literal that lies between its quotes.
pub(crate) fn interior(literal: &str, closed: bool) -> Range<usize> {
    let quotes = if literal.starts_with("\"\"\"") { 3 } else { 1 };
    let end = literal.len().saturating_sub(if closed { quotes } else { 0 });
    quotes.min(end)..end
}

/// Hands each piece of `literal` to `visit`, with the bytes of the literal that it came from.
pub(crate) fn read<'a>(literal: &'a str, closed: bool, mut visit: impl FnMut(Piece<'a>, Range<usize>)) {
    let inside = interior(literal, closed);
    if !literal[inside.clone()].bytes().any(is_line_end) {
        return read_line(literal, inside, &mut visit);
    }
    let mut previous_end = None;
    for line in dedented_lines(literal, inside) {
        if let Some(end) = previous_end.replace(line.end) {
            visit(Piece::Character('\n'), end..line.start);
        }
        read_line(literal, line, &mut visit);
    }
}

/// The lines of a string that has several, less their common indent and the blank remainders of
/// the lines that hold the quotes.
fn dedented_lines(literal: &str, inside: Range<usize>) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = inside.start;
    while let Some(length) = literal[start..inside.end].bytes().position(is_line_end) {
        let end = start + length;
        lines.push(start..end);
        start = end + if literal[end..].starts_with("\r\n") { 2 } else { 1 };
    }
    lines.push(start..inside.end);

    let indent = |line: &Range<usize>| line.len() - literal[line.clone()].trim_start_matches([' ', '\t']).len();
    let is_blank = |line: &Range<usize>| indent(line) == line.len();
    let common = lines[1..].iter().filter(|line| !is_blank(line)).map(indent).min().unwrap_or(usize::MAX);
    lines.pop_if(|line| is_blank(line));
    for line in &mut lines[1..] {
        line.start += common.min(line.len());
    }
    if lines.first().is_some_and(is_blank) {
        lines.remove(0);
    }
    lines
}

fn read_line<'a>(literal: &'a str, line: Range<usize>, visit: &mut impl FnMut(Piece<'a>, Range<usize>)) {
    let text = &literal[..line.end];
    let (mut plain_from, mut at) = (line.start, line.start);
    while let Some(skipped) = text[at..].bytes().position(|byte| byte == b'\\' || byte == b'{') {
        at += skipped;
        let rest = &text[at..];
        // In `{{{name}}}` the outer braces are text.
        let special = if rest.starts_with("{{") && !rest.starts_with("{{{") {
            Some(placeholder::read(text, at))
        } else {
            rest.strip_prefix('\\').and_then(escape)
        };
        let Some((piece, length)) = special else {
            at += 1;
            continue;
        };
        if plain_from < at {
            visit(Piece::Text(&text[plain_from..at]), plain_from..at);
        }
        visit(piece, at..at + length);
        at += length;
        plain_from = at;
    }
    if plain_from < line.end {
        visit(Piece::Text(&text[plain_from..]), plain_from..line.end);
    }
}

/// Reads what follows a backslash; the length includes the backslash. Anything that is no escape
/// keeps its backslash, so that `"\d+"` is the pattern it looks like.
pub(super) fn escape(text: &str) -> Option<(Piece<'static>, usize)> {
    let character = match text.chars().next()? {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        itself @ ('\\' | '"' | '\'') => itself,
        '{' if text.starts_with("{{") => return Some((Piece::Text("{{"), 3)),
        'u' => return unicode_escape(&text[1..]),
        _ => return None,
    };
    Some((Piece::Character(character), 2))
}

/// `\u{1F600}`, or JSON's `\u00e9` and `\ud83d\ude00`.
fn unicode_escape(text: &str) -> Option<(Piece<'static>, usize)> {
    let piece = |character: Option<char>| character.map_or(Piece::InvalidEscape, Piece::Character);
    if let Some(braced) = text.strip_prefix('{') {
        let digits = braced.bytes().take_while(u8::is_ascii_hexdigit).count();
        let closed = braced[digits..].starts_with('}');
        let code = u32::from_str_radix(&braced[..digits], 16).ok().filter(|_| closed);
        return Some((piece(code.and_then(char::from_u32)), 3 + digits + usize::from(closed)));
    }
    let unit = |text: &str| {
        let digits = text.get(..4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        u16::from_str_radix(digits, 16).ok()
    };
    let first = unit(text)?;
    let second = text[4..].strip_prefix("\\u").and_then(unit);
    let character = char::decode_utf16([first].into_iter().chain(second)).next()?.ok();
    Some((piece(character), 6 * character.map_or(1, char::len_utf16)))
}

/// A literal's text, with the way back to where each byte was written.
pub(crate) struct Unquoted {
    pub text: String,
    /// Offsets in `text` and in the file, at each place where the two may fall out of step.
    pub origins: Vec<(u32, u32)>,
}

/// Placeholders stay as written. The literal starts at `offset` in its file.
pub(crate) fn unquote(literal: &str, closed: bool, offset: u32) -> Unquoted {
    let mut text = String::new();
    let mut origins = vec![(0, offset + interior(literal, closed).start as u32)];
    read(literal, closed, |piece, written| {
        origins.push((text.len() as u32, offset + written.start as u32));
        match piece {
            Piece::Text(plain) => text.push_str(plain),
            Piece::Character(character) => text.push(character),
            Piece::InvalidEscape | Piece::Placeholder(_) | Piece::Tag(_) => text.push_str(&literal[written.clone()]),
        }
        origins.push((text.len() as u32, offset + written.end as u32));
    });
    Unquoted { text, origins }
}
