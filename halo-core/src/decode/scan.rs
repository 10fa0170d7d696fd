//! Scans a reply in one forward pass, and separates its lists and objects from its prose.
//!
//! Nothing nested inside a malformed or truncated value is ever returned as a value.

use std::ops::Range;

use super::markup;
use super::reasoning::{self, Reasoning};
use crate::json::{
    Changes, MAX_ENCODINGS, Reader, SyntaxError, SyntaxErrorKind, Transform, is_blank, starts_with_key,
    starts_with_name, unfenced,
};
use crate::value::Value;

pub(super) struct Candidate {
    pub(super) value: Value,
    pub(super) changes: Changes,
    pub(super) span: Range<usize>,
    /// The value could equally be part of the prose, like the footnote `[1]`, or part of a malformed value.
    pub(super) doubtful: bool,
    /// It starts a line, or follows a colon, a tag or a fence.
    pub(super) set_apart: bool,
    /// How many brackets of the prose are open around it.
    pub(super) depth: usize,
}

pub(super) enum Found {
    Value(Candidate),
    /// A value that cannot be parsed, but whose end is clear. `is_data` is false if it may be prose.
    Broken {
        syntax_error: SyntaxError,
        span: Range<usize>,
        is_data: bool,
    },
    /// A value whose end is missing or unclear. It could be the answer, so no other value may be chosen.
    Unbounded(SyntaxError),
    /// A bracket of the prose has closed, and this many are still open.
    Closed(usize),
    /// A block of reasoning. `from_the_start` is true if everything before it was reasoning too.
    Reasoning {
        span: Range<usize>,
        from_the_start: bool,
    },
    UnfinishedReasoning,
}

pub(super) struct Scan<'t> {
    text: &'t str,
    tolerance: u8,
    reader: Reader<'t>,
    at: usize,
    /// How many brackets in the prose are open.
    depth: usize,
    /// The end of the last value, while only prose has followed it.
    last_end: Option<usize>,
    /// A value was followed by a comma and more data, as an item or a field would be.
    is_continued: bool,
}

impl Iterator for Scan<'_> {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        if self.at == 0
            && let Some(length) = reasoning::in_plain_words(self.text)
        {
            return Some(self.reasoning(0, Reasoning::Block(length)));
        }
        loop {
            let bytes = self.text.as_bytes();
            let start = self.at
                + bytes[self.at..]
                    .iter()
                    .position(|byte| matches!(byte, b'{' | b'[' | b'}' | b']' | b'<' | b'`' | 0xe2))?;
            self.at = start + 1;
            let found = match bytes[start] {
                _ if let Some(reasoning) = reasoning::at(self.text, start) => Some(self.reasoning(start, reasoning)),
                _ if is_mentioned(bytes, start) => None,
                b'<' if self.text[start..].starts_with(markup::CDATA) => {
                    self.at = start + markup::CDATA.len();
                    None
                }
                // The outer pair of `{{…}}` is a template's escape.
                b'{' if bytes.get(start + 1) == Some(&b'{') => None,
                b'{' | b'[' => Some(self.value(start)),
                b'}' | b']' => self.closer(start),
                _ => None,
            };
            if found.is_some() {
                return found;
            }
        }
    }
}

impl<'t> Scan<'t> {
    pub(super) fn new(text: &'t str, tolerance: u8) -> Self {
        let reader = Reader::new(text, Some(tolerance));
        Self { text, tolerance, reader, at: 0, depth: 0, last_end: None, is_continued: false }
    }

    fn reasoning(&mut self, start: usize, reasoning: Reasoning) -> Found {
        (self.depth, self.last_end, self.is_continued) = (0, None, false);
        let (length, from_the_start) = match reasoning {
            Reasoning::Block(length) => (length, false),
            Reasoning::LoneEnd(length) => (length, true),
            Reasoning::Unfinished => {
                self.at = self.text.len();
                return Found::UnfinishedReasoning;
            }
        };
        self.at = start + length;
        Found::Reasoning { span: start..self.at, from_the_start }
    }

    fn closer(&mut self, at: usize) -> Option<Found> {
        if self.depth > 0 {
            self.depth -= 1;
            return Some(Found::Closed(self.depth));
        }
        // In `[1, 2], 3]` the first `]` came too soon.
        if std::mem::take(&mut self.is_continued) {
            return Some(self.unbounded(at, SyntaxError { at, cause: SyntaxErrorKind::ClosedEarly }));
        }
        // In `{"a": "x"}, y"}` the first `}` was inside the string.
        let between = &self.text[self.last_end?..at];
        self.last_end = Some(at);
        let quoted = between.contains('"') || between.trim_end().ends_with(['\'', '”']);
        quoted.then(|| self.unbounded(at, SyntaxError { at, cause: SyntaxErrorKind::ClosedEarly }))
    }

    fn value(&mut self, start: usize) -> Found {
        if is_encoded(&self.text[start..]) {
            return self.encoded(start);
        }
        let syntax_error = match self.reader.value_at(start) {
            Ok((value, end)) => {
                let changes = self.reader.take_changes();
                return self.candidate(value, changes, start..end);
            }
            Err(syntax_error) => syntax_error,
        };
        if matches!(
            syntax_error.cause,
            SyntaxErrorKind::CutOff(_)
                | SyntaxErrorKind::AmbiguousQuote
                | SyntaxErrorKind::AmbiguousBackslash
                | SyntaxErrorKind::TooDeep
        ) {
            return self.unbounded(start, syntax_error);
        }
        let is_data = self.reader.met_data();
        if is_data {
            match balanced_length(&self.text[start..]).map(|length| start + length) {
                Some(end) if end > syntax_error.at => self.at = end,
                _ => return self.unbounded(start, syntax_error),
            }
            self.last_end = None;
        } else {
            self.depth += self.reader.depth();
            self.at = syntax_error.at;
        }
        Found::Broken { syntax_error, span: start..self.at, is_data }
    }

    /// Skips the rest of the reply, since any of it may be inside the unterminated value. If an end-of-reasoning marker
    /// follows, the value was only a draft, and the scan resumes there.
    fn unbounded(&mut self, start: usize, syntax_error: SyntaxError) -> Found {
        self.at = reasoning::last_end(&self.text[start..]).map_or(self.text.len(), |end| start + end);
        Found::Unbounded(syntax_error)
    }

    /// Reads JSON whose quotes are escaped, with or without the quotes of the enclosing string.
    fn encoded(&mut self, start: usize) -> Found {
        let before = &self.text[..start];
        let quotes = &before[before.trim_end_matches(['"', '\\']).len()..];
        let (start, string) = if quotes.starts_with('"') {
            (start - quotes.len(), self.reader.value_at(start - quotes.len()))
        } else {
            let end = self.text.rfind(['}', ']']).map_or(start, |last| start.max(last + 1));
            let quoted = format!("\"{}\"", &self.text[start..end]);
            (start, Reader::new(&quoted, Some(self.tolerance)).whole().map(|string| (string, end)))
        };
        let unwrapped = string.and_then(|(mut value, end)| {
            let mut changes = Changes::default();
            for _ in 0..MAX_ENCODINGS {
                let Value::String(text) = &value.clone() else { break };
                let mut reader = Reader::new(unfenced(text), Some(self.tolerance));
                (value, changes) = (reader.whole()?, reader.take_changes());
            }
            changes.note_once(Transform::StringEncoding);
            Ok((value, changes, end))
        });
        match unwrapped {
            Ok((value, changes, end)) if value.as_str().is_none() => self.candidate(value, changes, start..end),
            Ok(_) => self
                .unbounded(start, SyntaxError { at: start, cause: SyntaxErrorKind::Expected("a list or an object") }),
            Err(syntax_error) => self.unbounded(start, SyntaxError { at: start, ..syntax_error }),
        }
    }

    fn candidate(&mut self, value: Value, changes: Changes, span: Range<usize>) -> Found {
        let (before, after) = (&self.text[..span.start], &self.text[span.end..]);
        let after_comma = after.trim_start().strip_prefix(',').map(str::trim_start);
        let more_fields = after_comma.is_some_and(starts_with_key);
        let more_text = after.starts_with('"') && !before.ends_with('"');
        if (more_fields || more_text) && self.depth == 0 {
            return self.unbounded(span.start, SyntaxError { at: span.end - 1, cause: SyntaxErrorKind::ClosedEarly });
        }
        (self.at, self.last_end) = (span.end, Some(span.end));
        self.is_continued |= self.depth == 0 && after_comma.is_some_and(starts_with_entry);

        let lead = before.trim_end_matches(is_blank);
        let starts_line = lead.is_empty() || before[lead.len()..].contains('\n');
        let set_apart = starts_line || lead.ends_with([':', '：', '=', '>', '`']) || lead.ends_with("```json");
        let rest = after.trim_start_matches(is_blank);
        let ends_line =
            rest.is_empty() || after[..after.len() - rest.len()].contains('\n') || rest.starts_with(['<', '`']);
        // A remark may follow `[]`, while what follows `[1]` at the start of a line is the text of a footnote.
        let has_remark = ["//", "/*", "#"].iter().any(|comment| rest.starts_with(comment))
            || (span.len() == 2 && !rest.starts_with(char::is_alphanumeric));
        let apart = set_apart && (ends_line || has_remark || !starts_line);
        let is_unquoted = changes.has(Transform::BareWord) || changes.has(Transform::Backticks);
        let like_prose = match &value {
            Value::Array(items) if is_unquoted && items[0].as_str().is_some() => {
                (items.len() == 1 && (changes.has(Transform::BareWord) || !ends_line)) || !apart
            }
            // `[ ]` may be a Markdown check box.
            Value::Array(_) if &self.text[span.clone()] == "[ ]" => !(starts_line && (ends_line || has_remark)),
            Value::Array(items) if items.len() <= 1 && items.iter().all(|item| item.as_number().is_some()) => !apart,
            // A list directly after a word is an index, as in `rows["id"]`.
            Value::Array(_) => !set_apart && before.ends_with(|last: char| last.is_ascii_alphanumeric()),
            Value::Object(object) => object.entries().is_empty() && !apart,
            _ => false,
        };
        let is_part = (self.depth > 0 && (more_fields || lead.ends_with(','))) || ends_with_key(lead);
        Found::Value(Candidate { value, changes, span, doubtful: like_prose || is_part, set_apart, depth: self.depth })
    }
}

/// Whether the bracket is only quoted in a sentence, as in `it starts with "{".`
fn is_mentioned(text: &[u8], at: usize) -> bool {
    match text.get(at.wrapping_sub(1)..).unwrap_or_default() {
        [quote @ (b'"' | b'\'' | b'`'), _, again, after @ ..] if quote == again => {
            *quote == b'`' || after.first().is_none_or(|next| b" \n.,;:)".contains(next))
        }
        _ => false,
    }
}

/// Whether the text starts with a list item or an object field.
fn starts_with_entry(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || "{[\"'-".contains(first))
        || ["true", "false", "null"].iter().any(|word| text.starts_with(word))
        || starts_with_name(text)
}

fn is_encoded(text: &str) -> bool {
    let brackets = text.bytes().take(8).take_while(|byte| matches!(byte, b'{' | b'[' | b' ')).count();
    matches!(&text.as_bytes()[brackets..], [b'\\', b'"' | b'\\', ..] | [b'\\', b'n', b' ' | b'\\', ..])
        && text.bytes().take(80).any(|byte| byte == b'"')
}

/// Whether the text ends with a key such as `, "address":`. The value after it is then a field of an
/// object whose start is missing.
fn ends_with_key(lead: &str) -> bool {
    let Some(key) = lead.strip_suffix("\":") else { return false };
    let Some(opening) = key.rfind('"') else { return false };
    let before = key[..opening].trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with([',', '{', '\n'])
}

/// The length of a value that cannot be read, going by its brackets and quotes alone.
fn balanced_length(text: &str) -> Option<usize> {
    let (mut depth, mut last) = (0_usize, 0);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            b'"' | b'\'' if byte == b'"' || b"{[,:".contains(&last) => loop {
                match bytes.next()?.1 {
                    b'\\' => drop(bytes.next()),
                    inner if inner == byte => break,
                    _ => {}
                }
            },
            _ if byte.is_ascii_whitespace() => continue,
            _ => {}
        }
        last = byte;
    }
    None
}
