//! Finds spans of several kinds among a text's words, with a conditional random field.

use std::ops::Range;

use super::chain::{Chain, OUTSIDE, begins, continues, may_follow};
use super::linear::{Linear, normalize, schedule, softmax};
use crate::compute::{LANES, exp};

const STEPS: usize = 3_000;
const PASSES: std::ops::RangeInclusive<usize> = 3..=20;
const RATE: f32 = 0.7;
const TRANSITION_RATE: f32 = 0.15;
/// How much each neighbour counts beside the word itself.
const NEIGHBOUR: f32 = 0.5;
/// The size of a flag for a word's shape, beside a vector of length 1.
const FLAG: f32 = 0.5;
/// A long text is learned in pieces of about this many words, so that one step is never much larger than another.
const PIECE: usize = 40;
/// No tag gets less weight than this, so that no labelled text is impossible.
const LEAST_WEIGHT: f32 = 1e-12;
/// A span that is less likely than this is not reported.
const LEAST_PROBABILITY: f32 = 0.02;

/// A text's words, as the tagger sees them.
pub struct Words {
    /// A row for each word, with a row of zeros before the first and after the last.
    features: Vec<f32>,
    width: usize,
}

fn width(dimension: usize) -> usize {
    dimension.next_multiple_of(LANES) + LANES
}

impl Words {
    /// `words` and `tokens` are byte ranges of the text, from left to right. `vectors` has a row for each token.
    pub fn new(
        text: &str,
        words: &[Range<usize>],
        (tokens, vectors): (&[Range<usize>], &[f32]),
        dimension: usize,
    ) -> Self {
        let width = width(dimension);
        let mut features = vec![0.0; (words.len() + 2) * width];
        for (word, row) in words.iter().zip(features.chunks_exact_mut(width).skip(1)) {
            let (mean, flags) = row.split_at_mut(width - LANES);
            let first = tokens.partition_point(|token| token.end <= word.start);
            let inside = tokens[first..].iter().take_while(|token| token.start < word.end).count();
            for vector in vectors.chunks_exact(dimension).skip(first).take(inside) {
                mean.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
            }
            normalize(mean);
            flags.iter_mut().zip(shape(text, word)).for_each(|(flag, holds)| *flag = FLAG * f32::from(holds));
        }
        Self { features, width }
    }

    fn count(&self) -> usize {
        self.features.len() / self.width - 2
    }

    /// The word between its neighbours.
    fn window(&self, word: usize) -> &[f32] {
        &self.features[word * self.width..(word + 3) * self.width]
    }
}

/// What an encoder that ignores letter case and spacing cannot see. The first flag serves as the bias.
fn shape(text: &str, range: &Range<usize>) -> [bool; 8] {
    let (before, word) = (&text[..range.start], &text[range.clone()]);
    let is_capital = word.starts_with(char::is_uppercase);
    [
        true,
        is_capital && !before.is_empty(),
        is_capital && word.chars().nth(1).is_some() && !word.contains(char::is_lowercase),
        word.contains(char::is_numeric),
        word.chars().all(char::is_numeric),
        !word.contains(char::is_alphanumeric),
        before.ends_with(|last: char| !last.is_whitespace()),
        before.is_empty() || before.ends_with('\n'),
    ]
}

/// What is known about a word of an example.
#[derive(Clone, PartialEq)]
pub enum Tag {
    Begins(usize),
    Continues(usize),
    /// It is in no span, or perhaps in one of these kinds, for which the example's label does not tell.
    Outside {
        unless: Vec<usize>,
    },
}

impl Tag {
    fn allows(&self, tag: usize) -> bool {
        match self {
            Self::Begins(kind) => tag == begins(*kind),
            Self::Continues(kind) => tag == continues(*kind),
            Self::Outside { unless } => tag == OUTSIDE || unless.contains(&((tag - 1) / 2)),
        }
    }
}

pub struct Span {
    pub kind: usize,
    pub words: Range<usize>,
    /// That exactly these words are a span of this kind.
    pub probability: f32,
}

pub struct Tagger {
    tags: usize,
    layer: Linear,
    /// The score of each tag, in a row for each tag before it.
    transitions: Vec<f32>,
}

impl Tagger {
    /// Each example has a tag for each word, whose kinds are below `kinds`.
    pub fn fit(examples: &[(&Words, &[Tag])], dimension: usize, kinds: usize) -> Self {
        let (tags, inputs) = (begins(kinds), 3 * width(dimension));
        let mut tagger =
            Self { tags, layer: Linear::new(inputs, vec![0.0; inputs * tags]), transitions: vec![0.0; tags * tags] };
        let pieces = examples.iter().flat_map(|&(words, known)| pieces(known).map(move |piece| (words, known, piece)));
        let pieces: Vec<_> = pieces.collect();
        let passes = (STEPS / pieces.len().max(1)).clamp(*PASSES.start(), *PASSES.end());
        for (index, factor) in schedule(pieces.len(), passes) {
            let (words, known, piece) = &pieces[index];
            tagger.descend(words, known, piece.clone(), factor);
        }
        tagger
    }

    /// Moves probability from all ways to tag the piece to those that agree with what is known.
    fn descend(&mut self, words: &Words, known: &[Tag], piece: Range<usize>, factor: f32) {
        let (tags, transitions, emissions) =
            (self.tags, self.transition_weights(), self.emissions(words, piece.clone()));
        let mut agreeing = emissions.clone();
        for (row, known) in agreeing.chunks_exact_mut(tags).zip(&known[piece.clone()]) {
            row.iter_mut().enumerate().for_each(|(tag, weight)| *weight *= f32::from(known.allows(tag)));
        }
        let [all, agreeing] = [emissions, agreeing].map(|emissions| Chain::new(tags, &transitions, emissions));
        let (mut gradient, mut input) = (vec![0.0; tags], vec![0.0; 3 * words.width]);
        for (index, word) in piece.enumerate() {
            (0..tags).for_each(|tag| gradient[tag] = all.marginal(index, tag) - agreeing.marginal(index, tag));
            input.copy_from_slice(words.window(word));
            // A smaller step for an input is the same as a smaller input.
            for neighbour in input.chunks_exact_mut(words.width).step_by(2) {
                neighbour.iter_mut().for_each(|value| *value *= NEIGHBOUR * NEIGHBOUR);
            }
            self.layer.descend(&input, &gradient, RATE * factor);
        }
        all.count_transitions(&mut self.transitions, -TRANSITION_RATE * factor);
        agreeing.count_transitions(&mut self.transitions, TRANSITION_RATE * factor);
    }

    fn transition_weights(&self) -> Vec<f32> {
        let mut weights: Vec<_> = self.transitions.iter().map(|score| exp(*score)).collect();
        for (previous, row) in weights.chunks_exact_mut(self.tags).enumerate() {
            row.iter_mut().enumerate().for_each(|(tag, weight)| *weight *= f32::from(may_follow(previous, tag)));
        }
        weights
    }

    fn emissions(&self, words: &Words, range: Range<usize>) -> Vec<f32> {
        let mut emissions = vec![0.0; range.len() * self.tags];
        for (word, row) in range.zip(emissions.chunks_exact_mut(self.tags)) {
            self.layer.scores(words.window(word), row);
            softmax(row);
            row.iter_mut().for_each(|weight| *weight = weight.max(LEAST_WEIGHT));
        }
        emissions
    }

    /// Every span that is at all likely, from left to right. They may overlap.
    pub fn spans(&self, words: &Words) -> Vec<Span> {
        let transitions = self.transition_weights();
        let chain = Chain::new(self.tags, &transitions, self.emissions(words, 0..words.count()));
        let mut spans = Vec::new();
        for start in 0..chain.words() {
            for kind in 0..self.tags / 2 {
                // The probability that a span starts here and has not ended before `end`.
                let (mut reached, mut tag, mut end) = (chain.marginal(start, begins(kind)), begins(kind), start + 1);
                while reached >= LEAST_PROBABILITY {
                    let onward = if end < chain.words() { chain.step(end, tag, continues(kind)) } else { 0.0 };
                    let probability = reached * (1.0 - onward);
                    spans.extend((probability >= LEAST_PROBABILITY).then_some(Span {
                        kind,
                        words: start..end,
                        probability,
                    }));
                    (reached, tag, end) = (reached * onward, continues(kind), end + 1);
                }
            }
        }
        spans
    }

    /// All that it has learned. Files hold these, so their order may not change.
    pub fn parameters(&self) -> Vec<f32> {
        [&self.transitions[..], &self.layer.weights].concat()
    }

    /// `None` if there are not as many parameters as a tagger of this shape has.
    pub fn from_parameters(parameters: &[f32], dimension: usize, kinds: usize) -> Option<Self> {
        let (tags, inputs) = (begins(kinds), 3 * width(dimension));
        let (transitions, weights) = parameters.split_at_checked(tags * tags)?;
        let layer = Linear::new(inputs, weights.into());
        (Some(weights.len()) == inputs.checked_mul(tags)).then(|| Self { tags, layer, transitions: transitions.into() })
    }
}

/// Cuts an example only before a word that is surely outside every span.
fn pieces(known: &[Tag]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = (start + PIECE..known.len()).find(|word| matches!(known[*word], Tag::Outside { .. }));
        let piece = start..end.unwrap_or(known.len());
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
