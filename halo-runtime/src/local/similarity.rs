//! Compares a text with texts that recur, such as a call's examples or its options, which are embedded only once.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use halo_infer::{Encoder, Error};

use crate::mutex::lock;

/// Past this many, the vectors that the current call does not need are dropped. Computed lists could grow without end.
const MOST_KEPT: usize = 50_000;

pub(super) struct Comparer {
    encoder: Arc<Encoder>,
    known: Mutex<HashMap<String, Vec<f32>>>,
}

impl Comparer {
    pub(super) fn new(encoder: Arc<Encoder>) -> Self {
        Self { encoder, known: Mutex::default() }
    }

    /// The cosine between `text` and each of `recurring`. This blocks.
    pub(super) fn cosines(&self, text: &str, recurring: &[String]) -> Result<Vec<f32>, Error> {
        self.compare(text, recurring, |text, others| others.iter().map(|other| dot(text, other)).collect())
    }

    /// How far `text` lies towards each of `options`, from their mean. What all the options share does not count, so
    /// one with a vague name is not near to every text. This blocks.
    pub(super) fn contrasts(&self, text: &str, options: &[String]) -> Result<Vec<f32>, Error> {
        self.compare(text, options, |text, options| {
            let mean = |at: usize| options.iter().map(|option| option[at]).sum::<f32>() / options.len() as f32;
            let mean: Vec<_> = (0..text.len()).map(mean).collect();
            let centred = |vector: &[f32]| Vec::from_iter(vector.iter().zip(&mean).map(|(value, mean)| value - mean));
            let (text, options) = (centred(text), options.iter().map(|option| centred(option)));
            options.map(|option| dot(&text, &option) / dot(&option, &option).sqrt().max(f32::EPSILON)).collect()
        })
    }

    fn compare(
        &self,
        text: &str,
        recurring: &[String],
        score: fn(&[f32], &[&[f32]]) -> Vec<f32>,
    ) -> Result<Vec<f32>, Error> {
        let vector = self.encoder.embed(&[text])?.concat();
        // The lock is held while new texts are embedded, so the first rows of a batch do not all embed the same ones.
        let mut known = lock(&self.known);
        let new: Vec<_> = recurring.iter().map(String::as_str).filter(|text| !known.contains_key(*text)).collect();
        if !new.is_empty() && known.len() + new.len() > MOST_KEPT {
            let needed: HashSet<_> = recurring.iter().collect();
            known.retain(|text, _| needed.contains(text));
        }
        known.extend(new.iter().map(|&text| text.to_owned()).zip(self.encoder.embed(&new)?));
        Ok(score(&vector, &recurring.iter().map(|other| &known[other][..]).collect::<Vec<_>>()))
    }
}

fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// The indexes of the `count` highest cosines, highest first. Of equal ones, the earlier comes first.
pub(super) fn highest(cosines: &[f32], count: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..cosines.len());
    order.sort_by(|a, b| cosines[*b].total_cmp(&cosines[*a]));
    order.truncate(count);
    order
}
