//! What models put around an answer: reasoning blocks, fences, tags and special tokens.

use super::strict::unfenced;
use crate::json::{Changes, Transform, is_blank};

const REASONING: [(&str, &str); 13] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<thoughts>", "</thoughts>"),
    ("<reasoning>", "</reasoning>"),
    ("<reflection>", "</reflection>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<inner_monologue>", "</inner_monologue>"),
    ("<seed:think>", "</seed:think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis", "<|channel|>final"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
];

const LONGEST_TAG: usize = 64;

pub(super) enum Reasoning {
    /// A whole block of this length.
    Block(usize),
    /// An end whose start was in the prompt, so that all before it is reasoning.
    LoneEnd(usize),
    Unfinished,
}

fn starts_with(text: &[u8], mark: &str) -> bool {
    text.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes()))
}

/// The reasoning that starts, or ends, at the start of the text.
pub(super) fn reasoning(text: &str) -> Option<Reasoning> {
    let bytes = text.as_bytes();
    if !matches!(bytes, [b'<', b'/' | b'|' | b'A'..=b'z', ..] | [b'[', b'/' | b't' | b'T', ..] | [0xe2, 0x97, ..]) {
        return None;
    }
    REASONING.iter().find_map(|(start, end)| {
        if starts_with(bytes, end) {
            return Some(Reasoning::LoneEnd(end.len()));
        }
        starts_with(bytes, start).then(|| {
            let found = memchr::memchr_iter(end.as_bytes()[0], bytes).find(|at| starts_with(&bytes[*at..], end));
            found.map_or(Reasoning::Unfinished, |at| Reasoning::Block(at + end.len()))
        })
    })
}

/// The offset of the last end of reasoning that touches a line end, which no JSON string can hold.
pub(super) fn last_reasoning_end(text: &str) -> Option<usize> {
    memchr::memrchr_iter(b'<', text.as_bytes()).find(|at| {
        let (before, rest) = text.split_at(*at);
        let end = REASONING.iter().find(|(_, end)| starts_with(rest.as_bytes(), end));
        end.is_some_and(|(_, end)| before.ends_with('\n') || rest[end.len()..].starts_with(['\n', '\r']))
    })
}

/// Notes what the text beside a value consists of.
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

/// `<answer>`, `</answer>`, `<|im_end|>` or `[/INST]`.
fn tag_length(text: &str) -> Option<usize> {
    let inside = text.bytes().skip(1).take(LONGEST_TAG);
    let (length, closer) = match text.bytes().next()? {
        b'<' => (inside.take_while(|byte| byte.is_ascii_alphanumeric() || b"/|_-:".contains(byte)).count(), b'>'),
        b'[' => (inside.take_while(|byte| byte.is_ascii_uppercase() || b"/_".contains(byte)).count(), b']'),
        _ => return None,
    };
    (length > 0 && text.as_bytes().get(length + 1) == Some(&closer)).then_some(length + 2)
}

/// An answer that has no brackets to find it by: the content of the only fence, or all that is
/// left between tags.
pub(super) fn peel<'t>(text: &'t str, changes: &mut Changes) -> &'t str {
    let mut fences = text.match_indices("```").map(|(at, _)| at);
    let (start, end) = if let (Some(start), Some(end), None) = (fences.next(), fences.next(), fences.next()) {
        (start, end + "```".len())
    } else {
        let inside = after_markup(text, changes);
        let start = text.len() - inside.len();
        let closing =
            inside.find(['<', '[']).filter(|at| after_markup(&inside[*at..], &mut Changes::default()).is_empty());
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
