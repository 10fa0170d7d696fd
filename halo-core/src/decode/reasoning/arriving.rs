//! Recognises the markers of reasoning in a reply that is still arriving. None needs more than a short look ahead.

use super::{FENCES, LONGEST_MARKER, Marker, PLAIN_MARKERS, PRELUDES, is_stem, starts_with, words};

/// The longest word after a special token that says what it opens, such as `analysis`.
const LONGEST_ANNOUNCEMENT: usize = 10;

/// What the start of a text is.
pub(crate) enum Sighting {
    /// Only more text can tell.
    Undecided,
    Nothing,
    /// A marker of this length, which opens reasoning.
    Start(usize, Block),
    /// A marker of this length, which ends reasoning.
    End(usize),
}

/// Reasoning that has not ended yet.
pub(crate) enum Block {
    EndsWith(&'static str),
    OpenedBy(String),
}

impl Block {
    /// Looks for this block's end.
    pub fn sight(&self, text: &str) -> Sighting {
        let length = match self {
            Self::EndsWith(end) if may_become(text, end) => return Sighting::Undecided,
            Self::EndsWith(end) => text.starts_with(end).then_some(end.len()),
            Self::OpenedBy(_) if may_become_marker(text) => return Sighting::Undecided,
            Self::OpenedBy(opener) => Marker::read(text).and_then(|end| Marker::read(opener)?.ended_by(end)),
        };
        length.map_or(Sighting::Nothing, Sighting::End)
    }
}

/// Looks for a marker outside any block. `opens_reply` says that only spaces came before.
pub(crate) fn sight(text: &str, opens_reply: bool) -> Sighting {
    let plain = PLAIN_MARKERS.into_iter().filter(|_| opens_reply);
    for (start, end) in FENCES.into_iter().map(|fence| (fence, "```")).chain(plain) {
        if may_become(text, start) {
            return Sighting::Undecided;
        }
        if text.starts_with(start) || end == "```" && starts_with(text, start) {
            return Sighting::Start(start.len(), Block::EndsWith(end));
        }
    }
    if may_become_marker(text) {
        return Sighting::Undecided;
    }
    let Some(marker) = Marker::read(text) else { return Sighting::Nothing };
    if let Some(length) = marker.as_end() {
        return Sighting::End(length);
    }
    let is_prelude = opens_reply && (marker.is_named(&PRELUDES) || words(marker.attributes).any(is_stem));
    if !marker.closes() && (is_prelude || marker.opens_reasoning(opens_reply, text.as_bytes()[0])) {
        return Sighting::Start(marker.length, Block::OpenedBy(text[..marker.length].into()));
    }
    Sighting::Nothing
}

fn may_become(text: &str, mark: &str) -> bool {
    text.len() < mark.len() && starts_with(mark, text)
}

fn may_become_marker(text: &str) -> bool {
    let Some(inside) = text.strip_prefix(['<', '[', '◁']) else { return false };
    match Marker::read(text) {
        Some(marker) => {
            let may_announce = marker.is_named(&["channel"])
                || marker.label.contains(|mark: char| mark == '|' || mark.is_ascii_digit());
            may_announce && marker.rest.len() < LONGEST_ANNOUNCEMENT
        }
        None => {
            let may_start = |first: char| first.is_ascii_alphabetic() || matches!(first, '/' | '|' | '｜');
            inside.len() < LONGEST_MARKER && inside.chars().next().is_none_or(may_start)
        }
    }
}
