//! A call's sources as one text, with its words and their vectors.

use std::ops::Range;

use halo_check::ir::{AgentCall, ExprKind, Program, Segment};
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

    pub fn has_text(&self) -> bool {
        let is_unseen = |it: char| {
            it.is_whitespace() || it.is_control() || matches!(it, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
        };
        !self.passages.whole().chars().all(is_unseen)
    }

    /// The words that a range of bytes touches.
    pub fn words_in(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.words.partition_point(|word| word.end <= bytes.start);
        first..self.words.partition_point(|word| word.start < bytes.end).max(first)
    }

    pub(super) fn bytes_of(&self, words: &Range<usize>) -> Range<usize> {
        self.words[words.start].start..self.words[words.end - 1].end
    }

    /// `None` if these words are not one value of this kind.
    pub(super) fn read(&self, kind: Kind, words: &Range<usize>) -> Option<Reading> {
        let (passages, span) = (&self.passages, self.bytes_of(words));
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

/// The call's placeholders and inputs, in the order in which they make up its text. A lone one needs no name.
pub(crate) fn names(program: &Program, call: &AgentCall) -> Vec<String> {
    let templates =
        call.instructions.iter().filter_map(|it| if let ExprKind::Template(all) = &it.kind { Some(all) } else { None });
    let (mut pending, mut spans): (Vec<&Segment>, _) = (templates.flatten().collect(), Vec::new());
    while let Some(segment) = pending.pop() {
        match segment {
            Segment::Placeholder(expr) => spans.push(expr.span),
            Segment::If(arms) => pending.extend(arms.iter().flat_map(|(_, body)| body)),
            Segment::For(_, body) => pending.extend(body),
            Segment::Text(_) | Segment::DropLineEnd => {}
        }
    }
    spans.sort_by_key(|span| span.range().start);
    let written = spans.iter().filter_map(|span| program.files[span.file.0 as usize].text.get(span.range()));
    let placeholders = written.map(|text| format!("`{}`", text.replace(char::is_whitespace, "")));
    let inputs =
        call.inputs.iter().map(|it| it.label.as_ref().map_or("the flowing value".into(), |it| format!("`{it}`")));
    Some(placeholders.chain(inputs).collect::<Vec<_>>()).filter(|names| names.len() > 1).unwrap_or_default()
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
