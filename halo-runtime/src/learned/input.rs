//! A call's sources as one text, with its words and their vectors.

use std::ops::Range;

use halo_core::effect::Source;
use halo_core::evidence::is_word_boundary;
use halo_core::value::Value;
use halo_infer::heads::Words;
use halo_infer::{Encoded, Encoder};

use super::fields::Kind;
use crate::local::Passages;

pub(crate) struct Input {
    pub passages: Passages,
    /// In bytes. Each mark of punctuation is a word.
    pub words: Vec<Range<usize>>,
}

pub(crate) struct Features {
    pub sentence: Vec<f32>,
    /// Only a tagger needs these.
    pub words: Option<Words>,
}

pub(super) enum Reading {
    /// With the bytes that give it.
    Value(Value, Range<usize>),
    /// A date that may be one of two days.
    Ambiguous,
}

impl Input {
    pub fn new(sources: &[Source]) -> Self {
        let passages = Passages::new(sources);
        let text = passages.whole();
        let cuts = text.char_indices().map(|(at, _)| at).filter(|at| is_word_boundary(text, *at)).chain([text.len()]);
        let cuts: Vec<_> = cuts.collect();
        let words = cuts.windows(2).map(|cuts| cuts[0]..cuts[1]).filter(|word| !text[word.clone()].trim().is_empty());
        Self { words: words.collect(), passages }
    }

    /// The words that a range of bytes touches.
    pub fn words_in(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.words.partition_point(|word| word.end <= bytes.start);
        first..self.words.partition_point(|word| word.start < bytes.end).max(first)
    }

    /// `None` if these words are not one value of this kind.
    pub(super) fn read(&self, kind: Kind, words: &Range<usize>) -> Option<Reading> {
        let (passages, span) = (&self.passages, self.words[words.start].start..self.words[words.end - 1].end);
        Some(match kind {
            Kind::Text => Reading::Value(passages.is_quotable(&span).then(|| passages.text(&span))?.into(), span),
            Kind::Number | Kind::Integer => {
                let (number, place) = passages.number_in(&span)?;
                Reading::Value(Value::Number(if kind == Kind::Integer { number.as_integer()? } else { number }), place)
            }
            Kind::Date | Kind::DateTime => match passages.date_in(&span, kind == Kind::DateTime)? {
                (place, Some(date)) => Reading::Value(date.into(), place),
                (_, None) => Reading::Ambiguous,
            },
        })
    }
}

/// Blocks while the encoder works.
pub(crate) fn features(
    encoder: &Encoder,
    inputs: &[&Input],
    with_words: bool,
) -> Result<Vec<Features>, halo_infer::Error> {
    let texts: Vec<_> = inputs.iter().map(|input| input.passages.whole()).collect();
    if !with_words {
        return Ok(encoder.embed(&texts)?.into_iter().map(|sentence| Features { sentence, words: None }).collect());
    }
    let encoded = encoder.encode(&texts)?.into_iter().zip(inputs);
    let features = encoded.map(|(Encoded { sentence, spans, vectors }, input)| {
        let words = Words::new(input.passages.whole(), &input.words, (&spans, &vectors), encoder.dimension());
        Features { sentence, words: Some(words) }
    });
    Ok(features.collect())
}
