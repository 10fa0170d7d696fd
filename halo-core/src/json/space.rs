//! What lies between tokens: white space and comments.

use super::placeholder::is_omission;
use super::reader::{Aborted, Position, Reader};
use super::{SyntaxErrorKind, Transform};

/// Whether the character is white space or invisible.
pub(crate) fn is_blank(character: char) -> bool {
    character.is_whitespace()
        || matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

impl Reader<'_> {
    /// Moves to the next token and gives its first byte.
    #[inline(always)]
    pub(super) fn next_token(&mut self) -> Result<Option<u8>, Aborted> {
        loop {
            match self.peek() {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                Some(byte @ (b'/' | b'#' | 0x0b | 0x0c | 0x80..)) => {
                    if !self.pass_unusual_space()? {
                        return Ok(Some(byte));
                    }
                }
                other => return Ok(other),
            }
        }
    }

    #[inline(never)]
    fn pass_unusual_space(&mut self) -> Result<bool, Aborted> {
        let rest = self.rest();
        let blank = rest.len() - rest.trim_start_matches(is_blank).len();
        if blank > 0 {
            let accepted = self.accept_at(Transform::UnusualSpace, self.at..self.at + blank);
            self.at += if accepted { blank } else { 0 };
            return Ok(accepted);
        }
        if !self.tolerates(Transform::Comment) {
            return Ok(false);
        }
        let line_end = || memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let length = match rest.as_bytes() {
            [b'/', b'/', ..] => line_end(),
            [b'/', b'*', body @ ..] => match memchr::memmem::find(body, b"*/") {
                Some(end) => end + 4,
                None => return self.cut_off(),
            },
            [b'#', b' ' | b'\t' | b'#', ..] if !self.places.is_empty() => line_end(),
            // `#` with no space starts a comment only between fields, since elsewhere `#fff` could be a value.
            [b'#', ..] if matches!(self.places.last(), Some(Position::BetweenFields)) => line_end(),
            _ => return Ok(false),
        };
        if !self.places.is_empty() && is_omission(rest[..length].trim_start_matches(['/', '*', '#', ' '])) {
            return self.stop(SyntaxErrorKind::Placeholder);
        }
        self.accept_at(Transform::Comment, self.at..self.at + length);
        self.at += length;
        Ok(true)
    }
}
