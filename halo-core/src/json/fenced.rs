//! Reads a reply that is one JSON value, bare or in a Markdown fence.

use halo_check::NumberError;

use super::{ReadError, Reader, SyntaxErrorKind, read};
use crate::value::Value;

/// Explains why a text that is clearly meant as JSON cannot be parsed. Returns `None` for valid JSON and for prose.
pub fn why_not_json(text: &str) -> Option<String> {
    let error = read_reply(text).err()?;
    if let Some(inside) = unfenced(text).strip_prefix("```json") {
        return Some(read(inside).map_or_else(|error| error.to_string(), |_| "its fence is never closed".into()));
    }
    let meant_as_json = unfenced(text).starts_with(['{', '['])
        || matches!(error.cause, SyntaxErrorKind::Number(cause) if cause != NumberError::Malformed);
    meant_as_json.then(|| error.to_string())
}

/// Parses one JSON value, bare or in a single code fence. Error positions refer to the whole reply.
pub(crate) fn read_reply(reply: &str) -> Result<Value, ReadError> {
    let body = unfenced(reply);
    let start = body.as_ptr().addr() - reply.as_ptr().addr();
    Reader::new(body, None).of_reply().whole().map_err(|mut syntax_error| {
        syntax_error.at += start;
        syntax_error.locate(reply)
    })
}

/// The reply without the space around it, and without the Markdown fence if one encloses all of it.
pub(crate) fn unfenced(reply: &str) -> &str {
    let text = reply.trim_start_matches('\u{feff}').trim_ascii();
    let Some(mark) = text.chars().next().filter(|first| matches!(first, '`' | '~')) else { return text };
    let opened = text.trim_start_matches(mark);
    let inside = opened.trim_end_matches(mark);
    if text.len() - opened.len() < 3 || opened.len() - inside.len() < 3 {
        return text;
    }
    let labelled = inside.trim_start_matches([' ', '\t']);
    let after_label = labelled.trim_start_matches(|character: char| character.is_ascii_alphanumeric());
    // In a fence on one line, `42` or `true` is the content and not its label.
    let has_label = labelled.starts_with(char::is_alphabetic) && !after_label.trim_ascii().is_empty();
    if has_label { after_label.trim_ascii() } else { inside.trim_ascii() }
}
