//! Where a model's reasoning starts and ends. A draft inside it is never the answer.
//!
//! Each family of models spells its markers in its own way, so they are recognised by their form and their words.

pub(crate) mod arriving;

use super::markup::is_only_markup;

/// A marker opens reasoning if one of its words starts with one of these.
const STEMS: [&str; 7] = ["think", "thought", "reason", "reflect", "scratch", "monologue", "draft"];

/// A block with one of these names is reasoning if it opens the reply and more follows, even if it holds only a value.
const PRELUDES: [&str; 2] = ["analysis", "plan"];

/// Names of markers that wrap the answer or the model's whole turn.
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "answer", "final", "output", "result", "response", "solution", "json", "tool", "function", "assistant", "message",
    "im", "turn", "text", "sentence", "s", "inst",
];

/// Words that say which end of a block a marker is, and are no part of its name.
const OPENERS: [&str; 4] = ["begin", "start", "prefix", "of"];
const CLOSERS: [&str; 3] = ["end", "stop", "suffix"];

const FENCES: [&str; 3] = ["```think", "```thought", "```reasoning"];

/// The plain-text start and end markers left by Ollama's command line, and by a server that drops special tokens.
const PLAIN_MARKERS: [(&str, &str); 2] = [("Thinking...", "...done thinking."), ("analysis", "assistantfinal")];

const LONGEST_MARKER: usize = 64;

pub(super) enum Reasoning {
    /// A whole block of this length.
    Block(usize),
    /// A closing marker of this length. Its opening marker was in the prompt, so everything before it is reasoning.
    LoneEnd(usize),
    Unfinished,
}

/// A tag or a special token, such as `<think>`, `<|END_THINKING|>`, `<channel|>` or `[/THINK]`.
#[derive(Clone, Copy)]
struct Marker<'t> {
    /// What stands between its brackets, without attributes.
    label: &'t str,
    attributes: &'t str,
    length: usize,
    /// The text after it.
    rest: &'t str,
}

impl<'t> Marker<'t> {
    fn read(text: &'t str) -> Option<Self> {
        let mut characters = text.chars();
        let closer = match characters.next()? {
            '<' => '>',
            '[' => ']',
            '◁' => '▷',
            _ => return None,
        };
        let inside = characters.as_str();
        let inside = &inside[..inside.floor_char_boundary(LONGEST_MARKER)];
        if !inside.starts_with(|first: char| first.is_ascii_alphabetic() || matches!(first, '/' | '|' | '｜')) {
            return None;
        }
        let in_label =
            |next: char| next.is_ascii_alphanumeric() || "/|｜_▁:-".contains(next) || (next == ' ' && closer == ']');
        let (label, after) = inside.split_at(inside.find(|next| !in_label(next))?);
        let attributes = &after[..after.find(closer)?];
        let has_attributes = closer == '>' && attributes.starts_with(' ') && attributes.contains('=');
        if !attributes.is_empty() && !has_attributes {
            return None;
        }
        let rest = &characters.as_str()[label.len() + attributes.len() + closer.len_utf8()..];
        Some(Self { label, attributes, length: text.len() - rest.len(), rest })
    }

    fn name(self) -> impl Iterator<Item = &'t str> {
        words(self.label).filter(|word| !is_in(&OPENERS, word) && !is_in(&CLOSERS, word))
    }

    fn is_named(self, names: &[&str]) -> bool {
        self.name().any(|word| is_in(names, word))
    }

    fn names_reasoning(self) -> bool {
        self.name().any(is_stem)
    }

    /// `<|channel>thought` or `<unused94>thought`: the token is followed by the name of what it opens.
    fn announces_reasoning(self) -> bool {
        let is_token = self.label.contains(|mark: char| mark == '|' || mark.is_ascii_digit());
        let is_channel = self.is_named(&["channel"]);
        (is_channel && !self.closes() && (is_stem(self.rest) || starts_with(self.rest, "analysis")))
            || (is_token && !self.closes() && self.rest.starts_with("thought\n"))
    }

    fn closes(self) -> bool {
        self.label.contains('/')
            || (self.label.ends_with('|') && !self.label.starts_with('|'))
            || words(self.label).any(|word| is_in(&CLOSERS, word))
    }

    /// The marker's length in bytes, if it ends reasoning.
    fn as_end(self) -> Option<usize> {
        if !self.is_named(&["channel"]) {
            return (self.closes() && self.names_reasoning()).then_some(self.length);
        }
        // OpenAI's open-weight models do not close a channel. Opening the `final` channel ends the reasoning.
        if self.closes() {
            Some(self.length)
        } else {
            self.rest.starts_with("final").then(|| self.length + "final".len())
        }
    }

    /// The length of the block that this marker opens. The block ends at the next marker with the same name but a
    /// different spelling, such as `</think>` for `<think>`.
    fn block_length(self, first_byte: u8) -> Option<usize> {
        memchr::memchr_iter(first_byte, self.rest.as_bytes())
            .find_map(|at| Some(self.length + at + self.ended_by(Self::read(&self.rest[at..])?)?))
    }

    /// The length of `other`, if it ends the block that this marker opens.
    fn ended_by(self, other: Self) -> Option<usize> {
        let lowercase = |marker: Self| marker.name().flat_map(str::bytes).map(|byte| byte.to_ascii_lowercase());
        let length = other.as_end().or((!other.label.eq_ignore_ascii_case(self.label)).then_some(other.length));
        length.filter(|_| lowercase(other).eq(lowercase(self)))
    }

    fn opens_reasoning(self, opens_reply: bool, first_byte: u8) -> bool {
        // Further on, `[draft]` or `[reason given]` is more likely a remark in a sentence.
        let may_be_remark = first_byte == b'[' && !opens_reply && !self.label.eq_ignore_ascii_case("think");
        (self.names_reasoning() && !may_be_remark) || self.announces_reasoning()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

fn is_in(list: &[&str], word: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn is_stem(word: &str) -> bool {
    STEMS.iter().any(|stem| starts_with(word, stem))
}

fn starts_with(text: &str, mark: &str) -> bool {
    text.as_bytes().get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes()))
}

/// The reasoning that starts, or ends, at this offset.
pub(super) fn at(reply: &str, offset: usize) -> Option<Reasoning> {
    let (before, text) = reply.split_at(offset);
    let block = |length: Option<usize>| Some(length.map_or(Reasoning::Unfinished, Reasoning::Block));
    if text.starts_with("```") {
        let fence = FENCES.iter().find(|fence| starts_with(text, fence))?;
        return block(text[fence.len()..].find("```").map(|end| fence.len() + end + "```".len()));
    }
    let marker = Marker::read(text)?;
    if let Some(length) = marker.as_end() {
        return Some(Reasoning::LoneEnd(length));
    }
    if marker.closes() {
        return None;
    }
    let (first_byte, opens_reply) = (text.as_bytes()[0], before.trim_end().is_empty());
    if marker.opens_reasoning(opens_reply, first_byte) {
        return block(marker.block_length(first_byte));
    }
    if !opens_reply || marker.is_named(WRAPPERS) {
        return None;
    }
    let length = marker.block_length(first_byte)?;
    is_prelude(marker, &text[length..]).then_some(Reasoning::Block(length))
}

/// Whether a block with an unknown name at the start of the reply only leads up to the answer. More must follow it. It
/// then qualifies by its name or attributes, or if it holds prose and no sibling block comes next.
fn is_prelude(marker: Marker, after: &str) -> bool {
    if is_only_markup(after) {
        return false;
    }
    let holds_prose = !marker.rest.trim_start().starts_with(['{', '[', '`', '<', '"'])
        && marker.rest.split(['<', '[', '◁']).next().is_some_and(|text| text.trim().contains(' '));
    let has_sibling = Marker::read(after.trim_start()).is_some_and(|next| !next.is_named(WRAPPERS));
    marker.is_named(&PRELUDES) || words(marker.attributes).any(is_stem) || (holds_prose && !has_sibling)
}

/// The length of the reasoning at the start of a reply, if it is delimited by `PLAIN_MARKERS`.
pub(super) fn in_plain_words(reply: &str) -> Option<usize> {
    let (_, end) = PLAIN_MARKERS.iter().find(|(start, _)| reply.starts_with(start))?;
    reply.find(end).map(|at| at + end.len())
}

/// The offset of the last end-of-reasoning marker next to a line break. Such a marker cannot be inside a JSON string,
/// which has no raw line breaks.
pub(super) fn last_end(text: &str) -> Option<usize> {
    memchr::memrchr_iter(b'<', text.as_bytes()).find(|at| {
        let (before, rest) = text.split_at(*at);
        let length = Marker::read(rest).and_then(Marker::as_end);
        length.is_some_and(|length| before.ends_with('\n') || rest[length..].starts_with(['\n', '\r']))
    })
}
