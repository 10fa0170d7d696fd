//! What models put around an answer: reasoning blocks, fences, tags and special tokens.

use super::strict::unfenced;
use crate::json::{Changes, Transform, is_blank};

/// A tag whose name has one of these in it holds reasoning.
const STEMS: [&str; 7] = ["think", "thought", "reason", "reflect", "scratch", "monologue", "draft"];

/// These hold reasoning if they open a reply that goes on after them, and may otherwise hold the answer.
const PRELUDES: [&str; 2] = ["analysis", "plan"];

/// Blocks that are not written as XML.
const BLOCKS: [(&str, &str); 5] = [
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|start_thinking|>", "<|end_thinking|>"),
    ("<|channel|>analysis", "<|channel|>final"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
];

const FENCES: [&str; 3] = ["```think", "```thought", "```reasoning"];

pub(super) const CDATA: &str = "<![CDATA[";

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

/// The length of the text up to and with the first `end` that comes at or after `from`.
fn length_through(text: &str, from: usize, end: &str) -> Option<usize> {
    let bytes = &text.as_bytes()[from..];
    let found = memchr::memchr_iter(end.as_bytes()[0], bytes).find(|at| starts_with(&bytes[*at..], end));
    found.map(|at| from + at + end.len())
}

/// The reasoning that starts, or ends, at this offset.
pub(super) fn reasoning(reply: &str, at: usize) -> Option<Reasoning> {
    let (before, text) = reply.split_at(at);
    let bytes = text.as_bytes();
    let block = |from, end| length_through(text, from, end).map_or(Reasoning::Unfinished, Reasoning::Block);
    match bytes {
        [b'`', b'`', ..] => {
            FENCES.iter().find(|fence| starts_with(bytes, fence)).map(|fence| block(fence.len(), "```"))
        }
        [b'<', b'|', ..] | [b'[', b'/' | b't' | b'T', ..] | [0xe2, 0x97, ..] => {
            BLOCKS.iter().find_map(|(start, end)| {
                let lone_end = starts_with(bytes, end).then_some(Reasoning::LoneEnd(end.len()));
                lone_end.or_else(|| starts_with(bytes, start).then(|| block(start.len(), end)))
            })
        }
        [b'<', b'/', ..] => reasoning_end(text).map(Reasoning::LoneEnd),
        [b'<', ..] => {
            let name = tag_name(&text[1..]);
            let after = &bytes[1 + name.len()..];
            let has_attribute = after.starts_with(b" ")
                && after.iter().take(LONGEST_TAG).take_while(|byte| **byte != b'>').any(|byte| *byte == b'=');
            if !after.starts_with(b">") && !has_attribute {
                return None;
            }
            let length = || length_through(text, 1, &format!("</{name}>"));
            if names_reasoning(name) {
                return Some(length().map_or(Reasoning::Unfinished, Reasoning::Block));
            }
            let is_prelude =
                PRELUDES.iter().any(|prelude| prelude.eq_ignore_ascii_case(name)) && before.trim_end().is_empty();
            let is_followed = |length: &usize| !after_markup(&text[*length..], &mut Changes::default()).is_empty();
            is_prelude.then(length)?.filter(is_followed).map(Reasoning::Block)
        }
        _ => None,
    }
}

fn tag_name(text: &str) -> &str {
    &text[..text
        .bytes()
        .take(LONGEST_TAG)
        .take_while(|byte| byte.is_ascii_alphabetic() || b"_:-".contains(byte))
        .count()]
}

fn names_reasoning(name: &str) -> bool {
    let words = || name.split(['_', ':', '-']);
    STEMS.iter().any(|stem| words().any(|word| starts_with(word.as_bytes(), stem)))
}

/// The length of the closing tag of reasoning that the text starts with.
fn reasoning_end(text: &str) -> Option<usize> {
    let name = tag_name(text.strip_prefix("</")?);
    let length = "</>".len() + name.len();
    (text.as_bytes().get(length - 1) == Some(&b'>') && names_reasoning(name)).then_some(length)
}

/// The offset of the last end of reasoning that touches a line end, which no JSON string can hold.
pub(super) fn last_reasoning_end(text: &str) -> Option<usize> {
    memchr::memrchr_iter(b'<', text.as_bytes()).find(|at| {
        let (before, rest) = text.split_at(*at);
        reasoning_end(rest).is_some_and(|length| before.ends_with('\n') || rest[length..].starts_with(['\n', '\r']))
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

/// The reply without the `>` marks of a fence in a blockquote. After a bracket or a quote, such a
/// fence may be the text of a string, and is left alone.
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
