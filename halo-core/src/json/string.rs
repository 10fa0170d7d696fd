//! Strings, in any kind of quotes.

use smol_str::SmolStr;

use super::escape::{self, Escape};
use super::quotes::{Container, InnerQuotes, Role, can_pair};
use super::reader::{Aborted, Position, Reader};
use super::{SyntaxErrorKind, Transform};

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn double_quoted(&mut self) -> Result<SmolStr, Aborted> {
        self.plain(b'"').map_or_else(|| self.piecewise('"'), Ok)
    }

    pub(super) fn quoted(&mut self, quote: char) -> Result<SmolStr, Aborted> {
        let plain = if quote == '\'' { self.plain(b'\'') } else { None };
        plain.map_or_else(|| self.piecewise(quote), Ok)
    }

    /// Most strings need no unescaping and no guess, and are copied in one piece.
    #[inline(always)]
    fn plain(&mut self, quote: u8) -> Option<SmolStr> {
        self.met_data = true;
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let end = start + plain_length(&bytes[start..], quote);
        if bytes.get(end) != Some(&quote) {
            return None;
        }
        if let Some(within) = self.guessing()
            && !within.surely_ends_before(bytes.get(end + 1))
        {
            return None;
        }
        self.at = end + 1;
        Some(SmolStr::new(&self.text[start..end]))
    }

    /// The enclosing container, if unescaped inner quotes are tolerated here. Only inside a list or object does the
    /// text after a quote show whether the string ends there.
    #[inline(always)]
    fn guessing(&self) -> Option<Container> {
        match self.places.last() {
            _ if !self.tolerates(Transform::InnerQuotes) => None,
            Some(Position::Item(_)) => Some(Container::List),
            Some(Position::Field(_)) => Some(Container::Object),
            _ => None,
        }
    }

    /// Python's `"""text"""`, unless a backslash or the marks beside its quotes allow another reading.
    fn triple_quoted(&mut self) -> Option<SmolStr> {
        const MARK: &str = "\"\"\"";
        self.guessing()?;
        let (text, after) = self.rest().strip_prefix(MARK)?.split_once(MARK)?;
        let is_plain = !text.trim_start().starts_with([',', '}', ']', '"'])
            && !text.contains('\\')
            && after.trim_start().starts_with([',', '}', ']']);
        (is_plain && self.accept(Transform::TripleQuotes)).then(|| {
            self.at += text.len() + 2 * MARK.len();
            text.into()
        })
    }

    /// Reads a JavaScript template literal, unless it interpolates, or has an escape that would mean
    /// something else in a raw string.
    pub(super) fn backticked(&mut self) -> Option<SmolStr> {
        self.guessing()?;
        let (text, after) = self.rest().strip_prefix('`')?.split_once('`')?;
        let is_text = |(at, _)| matches!(escape::read(&text[at..]), Ok((Escape::Unknown, _)));
        let is_plain = after.trim_start_matches([' ', '\t']).starts_with([',', '}', ']', '\n', '\r'])
            && !text.contains("${")
            && text.match_indices('\\').all(is_text);
        (is_plain && self.accept(Transform::Backticks)).then(|| {
            self.at += text.len() + "``".len();
            text.into()
        })
    }

    #[inline(never)]
    fn piecewise(&mut self, quote: char) -> Result<SmolStr, Aborted> {
        self.met_data = true;
        if let Some(text) = self.triple_quoted() {
            return Ok(text);
        }
        let opening = self.at;
        self.at += quote.len_utf8();
        let start = self.at;
        let mut guesses = self.guessing().map(InnerQuotes::new);
        let mut changes = Vec::new();
        let mut note = |transform| {
            if !changes.contains(&transform) {
                changes.push(transform);
            }
        };
        // Where the last backslash before a line end stands, which JSON5 drops together with the line end.
        let mut continuation = None;
        self.scratch.clear();
        let end = loop {
            let rest = self.rest();
            let length = if quote.is_ascii() {
                plain_length(rest.as_bytes(), quote as u8)
            } else {
                rest.find(|next| next < ' ' || next == '\\' || can_pair(quote, next)).unwrap_or(rest.len())
            };
            self.scratch.push_str(&rest[..length]);
            self.at += length;
            let Some(next) = rest[length..].chars().next() else {
                return self.stop(SyntaxErrorKind::CutOff("a string"));
            };
            let (character, length) = match next {
                '\\' => match escape::read(self.rest()) {
                    Ok((Escape::Json('\0'..' '), 2))
                        if self.is_reply && escape::starts_word(&self.scratch, self.rest()) =>
                    {
                        return self.stop(SyntaxErrorKind::LostBackslash);
                    }
                    Ok((Escape::Json(character), length)) => (Some(character), length),
                    Ok((Escape::Json5(character), length)) if self.tolerates(Transform::Json5Escape) => {
                        note(Transform::Json5Escape);
                        if character.is_none() {
                            // With spaces on both sides it may be a shell's line continuation inside the text, since
                            // joining the lines would double the space.
                            if self.scratch.ends_with(' ') && self.rest()[length..].starts_with([' ', '\t']) {
                                return self.stop(SyntaxErrorKind::AmbiguousBackslash);
                            }
                            continuation = Some(self.at);
                        }
                        (character, length)
                    }
                    Ok((Escape::Unknown, length)) if self.tolerates(Transform::UnknownEscape) => {
                        note(Transform::UnknownEscape);
                        (Some('\\'), length)
                    }
                    Ok(_) => return self.stop(SyntaxErrorKind::UnknownEscape),
                    Err(cause) => return self.stop(cause),
                },
                '\0'..' ' if self.tolerates(Transform::RawControl) => {
                    note(Transform::RawControl);
                    (Some(next), 1)
                }
                '\0'..' ' => return self.stop(SyntaxErrorKind::ControlCharacter),
                _ => match guesses.as_mut().map(|guesses| guesses.role(&self.scratch, &rest[length..])) {
                    None | Some(Role::End) => break self.at + next.len_utf8(),
                    // `\\"` is ambiguous: a backslash and an unescaped quote, or a quote that was escaped twice.
                    Some(Role::Text) if next == quote && self.scratch.ends_with('\\') => {
                        self.at -= 1;
                        return self.stop(SyntaxErrorKind::AmbiguousBackslash);
                    }
                    Some(Role::Text) => {
                        if next == quote && quote.is_ascii() {
                            note(Transform::InnerQuotes);
                        }
                        (Some(next), next.len_utf8())
                    }
                    Some(Role::Unclear) => {
                        self.at = opening;
                        return self.stop(SyntaxErrorKind::AmbiguousQuote);
                    }
                },
            };
            self.scratch.extend(character);
            self.at += length;
        };
        // If the string has other unescaped line breaks or backslashes, the line continuation may be literal text too.
        if let Some(at) = continuation
            && (changes.contains(&Transform::RawControl) || changes.contains(&Transform::UnknownEscape))
        {
            self.at = at;
            return self.stop(SyntaxErrorKind::AmbiguousBackslash);
        }
        let unusual_escapes = changes.contains(&Transform::UnknownEscape) || changes.contains(&Transform::Json5Escape);
        if unusual_escapes && let Some(offset) = escape::ambiguous(&self.text[start..self.at]) {
            self.at = start + offset;
            return self.stop(SyntaxErrorKind::AmbiguousBackslash);
        }
        for transform in changes {
            self.accept(transform);
        }
        self.at = end;
        Ok(SmolStr::new(&self.scratch))
    }
}

/// How many bytes come before a quote, a backslash or a control character. Looks at eight at once.
#[inline(always)]
fn plain_length(bytes: &[u8], quote: u8) -> usize {
    const EACH: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(EACH * u64::from(limit)) & !word;
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (EACH * u64::from(byte)), 1);
        let found = (below(word, b' ') | equal(quote) | equal(b'\\')) & (EACH << 7);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| **byte >= b' ' && **byte != quote && **byte != b'\\').count()
}
