//! How far the samples of `Consensus` agree.

use std::collections::{BTreeMap, BTreeSet};

use crate::value::Value;

/// The mean similarity of all pairs of samples, from 0 to 1. JSON is compared field by field, and text by word overlap.
pub fn agreement(samples: &[Value]) -> f64 {
    let later = |(index, first)| samples[index + 1..].iter().map(move |second| similarity(first, second));
    mean(samples.iter().enumerate().flat_map(later))
}

/// Returns 1 if there are no scores, since nothing then disagrees.
fn mean(scores: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = scores.fold((0.0, 0.0), |(sum, count), score| (sum + score, count + 1.0));
    if count == 0.0 { 1.0 } else { sum / count }
}

fn similarity(first: &Value, second: &Value) -> f64 {
    match (first, second) {
        (Value::String(first), Value::String(second)) if first != second => overlap(first, second),
        (Value::Array(first), Value::Array(second)) => {
            let pair = |index| first.get(index).zip(second.get(index));
            let places = 0..first.len().max(second.len());
            mean(places.map(|index| pair(index).map_or(0.0, |(first, second)| similarity(first, second))))
        }
        (Value::Object(first), Value::Object(second)) => {
            // An absent field is treated as null.
            let mut pairs: BTreeMap<&str, [&Value; 2]> = BTreeMap::new();
            for (side, object) in [first, second].into_iter().enumerate() {
                for (key, value) in object.entries() {
                    pairs.entry(key).or_insert([&Value::Null; 2])[side] = value;
                }
            }
            mean(pairs.values().map(|[first, second]| similarity(first, second)))
        }
        _ => f64::from(u8::from(first == second)),
    }
}

/// The words that both texts have, as a share of the words that either has.
fn overlap(first: &str, second: &str) -> f64 {
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let (first, second) = (words(first), words(second));
    first.intersection(&second).count() as f64 / first.union(&second).count().max(1) as f64
}
