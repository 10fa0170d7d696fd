//! Finds the spans of the sources that the model would write as the value of a field, using beam search.
//!
//! A span's score is the log-probability of its tokens and both quotes, over the whole vocabulary. It
//! is neither renormalised nor divided by its length, so a model that would rather write `null`, or
//! something that is not in the sources, gives every span a low score.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use halo_infer::{Context, Error, Logits, Scored, log_sum};

use super::passages::{Passages, fold};
use super::session::PromptSession;

/// A prefix with a lower log-probability than this, about 1 in 90, is dropped from the search.
const FLOOR: f32 = -4.5;
/// How far below `FLOOR` a closing token may score and still be counted. Several different tokens can
/// close a string, and their sum may reach the floor even though none does alone.
const CLOSING_SLACK: f32 = 1.5;
/// The beam width: how many prefixes are kept for each field.
const BEAM: usize = 3;

/// The score of each span, keyed by its text as normalised by [`fold`].
pub(super) type Spans = BTreeMap<String, f32>;

struct Start {
    lead: usize,
    written: Vec<u8>,
    score: f32,
}

enum Progress {
    Open(String),
    Closed(String),
}

/// For each of `leads`, finds the spans in the window that could follow it. A lead ends where a value starts.
pub(super) async fn search(
    session: &mut PromptSession<'_>,
    passages: &Passages,
    window: &Range<usize>,
    leads: &[&str],
) -> Result<Vec<Spans>, Error> {
    let model = session.model;
    let trie = model.tokenizer.trie();
    // Remove the last token, which contains the opening quote, so that the score includes the model's
    // choice to start a string.
    let mut replies: Vec<_> = leads.iter().map(|lead| model.tokenizer.plain(&format!("{lead}\""))).collect();
    let openings: Vec<_> =
        replies.iter_mut().map(|reply| reply.pop().map_or(&[][..], |last| trie.token(last))).collect();

    let mut found = vec![Spans::new(); leads.len()];
    let mut reads = session.after(&replies).await?;
    let mut starts = Vec::from_iter((0..leads.len()).map(|lead| Start { lead, written: Vec::new(), score: 0.0 }));
    while !starts.is_empty() {
        let mut longer = Vec::new();
        for (&Start { lead, ref written, score }, Scored { context, next }) in starts.iter().zip(&reads) {
            let likely = (0..).zip(next).filter(|(_, step)| score + **step > FLOOR - CLOSING_SLACK);
            for (token, step) in likely.filter(|(token, _)| !trie.token(*token).is_empty()) {
                let (written, score) = ([written, trie.token(token)].concat(), score + step);
                match progress(&written, openings[lead]) {
                    Some(Progress::Closed(span)) if span.trim() == span && span.contains(char::is_alphanumeric) => {
                        let total = found[lead].entry(span).or_insert(f32::NEG_INFINITY);
                        *total = log_sum([*total, score].into_iter());
                    }
                    Some(Progress::Open(text)) if score > FLOOR && may_lead_on(passages, window, &text) => {
                        let mut context = context.clone();
                        context.tokens.push(token);
                        longer.push((Start { lead, written, score }, context));
                    }
                    _ => {}
                }
            }
        }
        let contexts;
        (starts, contexts) = best_of_each_lead(longer).into_iter().unzip();
        reads = model.score(contexts, 0, Logits::Wanted).await?;
    }
    found.iter_mut().for_each(|spans| spans.retain(|_, score| *score > FLOOR));
    Ok(found)
}

fn may_lead_on(passages: &Passages, window: &Range<usize>, text: &str) -> bool {
    text.is_empty() || passages.places(text, window).any(|place| passages.may_start(place.start))
}

/// Keeps the best `BEAM` prefixes for each lead. Prefixes that differ only in letter case are merged,
/// keeping the tokens of the likelier one.
fn best_of_each_lead(mut starts: Vec<(Start, Context)>) -> Vec<(Start, Context)> {
    let order = |a: &Start, b: &Start| -> Ordering { a.lead.cmp(&b.lead).then(b.score.total_cmp(&a.score)) };
    starts.sort_by(|(a, _), (b, _)| order(a, b));
    let mut kept: Vec<(Start, Context)> = Vec::new();
    for (start, context) in starts {
        let first = kept.partition_point(|(other, _)| other.lead < start.lead);
        let is_full = kept.len() - first >= BEAM;
        match kept[first..].iter_mut().find(|(other, _)| other.written.eq_ignore_ascii_case(&start.written)) {
            Some((twin, _)) => twin.score = log_sum([twin.score, start.score].into_iter()),
            None if is_full => {}
            None => kept.push((start, context)),
        }
    }
    kept
}

/// Parses `written` as a possibly unfinished JSON string. Returns `None` if it cannot be the start of one.
fn progress(written: &[u8], opening: &[u8]) -> Option<Progress> {
    if opening.starts_with(written) {
        return Some(Progress::Open(String::new()));
    }
    let mut bytes = written.strip_prefix(opening)?.iter();
    let mut text = Vec::new();
    while let Some(&byte) = bytes.next() {
        match byte {
            b'"' => return Some(Progress::Closed(fold(std::str::from_utf8(&text).ok()?))),
            b'\\' => match bytes.next() {
                Some(b'n' | b'r' | b't') => text.push(b' '),
                Some(escaped @ (b'"' | b'\\' | b'/')) => text.push(*escaped),
                Some(_) => return None,
                None => {}
            },
            byte => text.push(byte),
        }
    }
    // A token may end inside a character.
    let whole = match std::str::from_utf8(&text) {
        Err(error) if error.error_len().is_none() => std::str::from_utf8(&text[..error.valid_up_to()]),
        whole => whole,
    };
    Some(Progress::Open(fold(whole.ok()?)))
}
