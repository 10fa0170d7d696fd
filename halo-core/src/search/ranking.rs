//! Scores chunks by meaning and by keyword together.

use std::collections::{BTreeMap, HashMap};

use super::{Chunk, keywords};
use crate::value::{Number, Value};

/// A word that is in more chunks than this does not count. It says little, and listing its chunks would take long.
pub const MOST_MATCHES: usize = 2000;
/// The keywords' share of a score. The cosine has the rest.
const KEYWORD_SHARE: f64 = 0.4;
/// BM25's usual constants: how soon a repeated word stops adding, and how much a chunk's length counts against it.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;

pub struct Candidate {
    pub key: String,
    pub chunk: Chunk,
    /// The cosine of its vector and the query's.
    pub similarity: f32,
}

/// Which chunks have the words of a query.
pub struct KeywordMatches {
    chunk_count: usize,
    /// Each word's inverse document frequency.
    weights: BTreeMap<String, f64>,
    /// By a chunk's id, the sum of the weights of the words that it has.
    sums: HashMap<i64, f64>,
}

impl KeywordMatches {
    pub fn new(chunk_count: usize) -> Self {
        Self { chunk_count, weights: BTreeMap::new(), sums: HashMap::new() }
    }

    /// `chunks` are the ids of those that have the word. The list may end once it is longer than [`MOST_MATCHES`].
    pub fn add(&mut self, word: &str, chunks: &[i64]) {
        if chunks.len() <= MOST_MATCHES {
            let without = self.chunk_count.saturating_sub(chunks.len());
            let weight = ((without as f64 + 0.5) / (chunks.len() as f64 + 0.5)).ln_1p();
            self.weights.insert(word.into(), weight);
            chunks.iter().for_each(|id| *self.sums.entry(*id).or_default() += weight);
        }
    }

    /// The ids of the chunks that have the most of the rarest words.
    pub fn best(&self, count: usize) -> Vec<i64> {
        let mut sums: Vec<_> = self.sums.iter().collect();
        sums.sort_unstable_by(|one, other| other.1.total_cmp(one.1).then(one.0.cmp(other.0)));
        sums.into_iter().take(count).map(|(id, _)| *id).collect()
    }

    /// BM25, scaled so that a chunk of average length that has each word once gets 1, which is also the most.
    fn score(&self, words: &[String], average_length: f64) -> f64 {
        let mut counts = BTreeMap::<_, f64>::new();
        words
            .iter()
            .filter(|word| self.weights.contains_key(*word))
            .for_each(|word| *counts.entry(word).or_default() += 1.0);
        if counts.is_empty() {
            return 0.0;
        }
        let damping = SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * words.len() as f64 / average_length);
        let scores =
            counts.iter().map(|(word, count)| self.weights[*word] * count * (SATURATION + 1.0) / (count + damping));
        (scores.sum::<f64>() / self.weights.values().sum::<f64>()).min(1.0)
    }
}

/// The best candidates, as the list that `search` gives.
pub fn rank(candidates: Vec<Candidate>, matches: &KeywordMatches, limit: usize, has_places: bool) -> Value {
    let words: Vec<_> = candidates.iter().map(|candidate| keywords(&candidate.chunk.text)).collect();
    let average_length = words.iter().map(Vec::len).sum::<usize>() as f64 / words.len() as f64;
    let score = |(candidate, words): (Candidate, Vec<String>)| {
        let meaning = f64::from(candidate.similarity).clamp(0.0, 1.0);
        ((1.0 - KEYWORD_SHARE) * meaning + KEYWORD_SHARE * matches.score(&words, average_length), candidate)
    };
    let mut scored: Vec<_> = candidates.into_iter().zip(words).map(score).collect();
    scored.sort_by(|(ours, one), (theirs, other)| {
        theirs
            .total_cmp(ours)
            .then_with(|| (&one.key, one.chunk.place.start).cmp(&(&other.key, other.chunk.place.start)))
    });
    scored.into_iter().take(limit).map(|(score, candidate)| hit(score, candidate, has_places)).collect()
}

fn hit(score: f64, Candidate { key, chunk: Chunk { text, place }, .. }: Candidate, has_place: bool) -> Value {
    // More digits would be noise, and `Redact` could take them for a card or a phone number.
    let score = Number::from_f64((score * 1e4).round() / 1e4).unwrap_or_else(|_| 0.into());
    let place = [("page", place.page), ("start", place.start)].into_iter().filter(|_| has_place);
    let place = place.filter_map(|(name, number)| Some((name, Value::Number(number?.into()))));
    Value::object(
        [("key", key.into()), ("text", text.into()), ("score", Value::Number(score))].into_iter().chain(place),
    )
}
