//! What models put around an answer: fences, tags, special tokens, emphasis and labels.

use crate::json::{Changes, Transform, is_blank, unfenced};

pub(super) const CDATA: &str = "<![CDATA[";

const LONGEST_TAG: usize = 64;

/// The most words in a label. Anything longer is taken for a sentence.
const LONGEST_LABEL_WORDS: usize = 4;

pub(super) fn is_only_markup(text: &str) -> bool {
    after_markup(text, &mut Changes::default()).is_empty()
}

/// Records which kinds of markup and prose the text beside a value contains.
pub(super) fn note_surroundings(text: &str, changes: &mut Changes) {
    let prose = after_markup(text, changes);
    if !prose.is_empty() {
        changes.note_once(Transform::Prose);
        if prose.contains("```") || prose.contains("~~~") {
            changes.note_once(Transform::CodeFence);
        }
    }
}

fn after_markup<'t>(mut text: &'t str, changes: &mut Changes) -> &'t str {
    loop {
        text = text.trim_ascii_start();
        let (transform, rest) = if text.starts_with(is_blank) {
            (Transform::InvisibleCharacters, text.trim_start_matches(is_blank))
        } else if text.starts_with("```") || text.starts_with("~~~") {
            let label = text.trim_start_matches(['`', '~']);
            (Transform::CodeFence, label.trim_start_matches(|character: char| character.is_ascii_alphabetic()))
        } else if let Some(length) = tag_length(text) {
            (Transform::Tags, &text[length..])
        } else {
            return text;
        };
        changes.note_once(transform);
        text = rest;
    }
}

/// The length of a leading tag such as `<answer>`, `</answer>`, `<|im_end|>` or `[/INST]`.
fn tag_length(text: &str) -> Option<usize> {
    let inside = text.bytes().skip(1).take(LONGEST_TAG);
    let (length, closer) = match text.bytes().next()? {
        b'<' => (inside.take_while(|byte| byte.is_ascii_alphanumeric() || b"/|_-:".contains(byte)).count(), b'>'),
        b'[' => (inside.take_while(|byte| byte.is_ascii_uppercase() || b"/_".contains(byte)).count(), b']'),
        _ => return None,
    };
    (length > 0 && text.as_bytes().get(length + 1) == Some(&closer)).then_some(length + 2)
}

/// Extracts an answer that has no brackets to locate it by: the content of the only code fence, or else what remains
/// after stripping the surrounding tags.
pub(super) fn strip_wrappers<'t>(text: &'t str, changes: &mut Changes) -> &'t str {
    let mut fences = text.match_indices("```").map(|(at, _)| at);
    let (start, end) = if let (Some(start), Some(end), None) = (fences.next(), fences.next(), fences.next()) {
        (start, end + "```".len())
    } else {
        let inside = after_markup(text, changes);
        let start = text.len() - inside.len();
        let closing = inside.find(['<', '[']).filter(|at| is_only_markup(&inside[*at..]));
        (start, start + inside[..closing.unwrap_or(inside.len())].trim_end_matches(is_blank).len())
    };
    note_surroundings(&text[..start], changes);
    note_surroundings(&text[end..], changes);
    let answer = unfenced(&text[start..end]);
    if answer.len() < end - start {
        changes.note_once(Transform::CodeFence);
    }
    answer
}

/// A word or number without one layer of emphasis, or without its full stop.
pub(super) fn undecorated(text: &str) -> Option<&str> {
    let pairs = [("**", "**"), ("__", "__"), ("*", "*"), ("_", "_"), ("`", "`"), ("$", "$"), ("\\boxed{", "}")];
    let inside = pairs.iter().find_map(|(start, end)| text.strip_prefix(start)?.strip_suffix(end));
    // An ellipsis is not stripped, because it signals hesitation or a truncated reply.
    inside.or_else(|| text.strip_suffix(['.', '!', '。']).filter(|rest| !rest.ends_with('.'))).map(str::trim)
}

/// The two parts of `Verdict: decline` or `**Verdict:** decline`.
pub(super) fn split_label(text: &str) -> Option<(&str, &str)> {
    let (label, rest) = text.split_once([':', '：'])?;
    let name = label.trim_start_matches(['#', ' ']).trim_start_matches('*');
    let rest = if label.contains("**") && !name.ends_with('*') { rest.strip_prefix("**")? } else { rest };
    let name = name.trim_end_matches('*');
    let is_label = name.chars().all(|next| next.is_alphabetic() || matches!(next, ' ' | '_' | '-'))
        && (1..=LONGEST_LABEL_WORDS).contains(&name.split_whitespace().count());
    is_label.then(|| (name, rest.trim()))
}

/// Strips the `>` marks from a code fence inside a blockquote. A fence that comes after an opening bracket or a double
/// quote may be inside a string, and is left alone.
pub(super) fn without_blockquote(reply: &str) -> Option<String> {
    let lead = &reply[..reply.find(['{', '[', '"']).unwrap_or(reply.len())];
    let (before, quoted) = reply.split_at(lead.find("> ```")?);
    if !before.is_empty() && !before.ends_with('\n') {
        return None;
    }
    let (mut text, mut end) = (before.to_owned(), 0);
    for line in quoted.split_inclusive('\n') {
        let Some(inside) = line.strip_prefix("> ").or_else(|| line.strip_prefix('>')) else { break };
        text.push_str(inside);
        end += line.len();
    }
    Some(text + &quoted[end..])
}
