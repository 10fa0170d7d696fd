//! Splits an evaluation's runs by the model that answered them, which is what a `@cascade` is judged by.

use std::collections::BTreeMap;

use super::report::{Answered, Named};
use super::statistics::Share;

#[derive(Default)]
struct Group {
    runs: u64,
    exact: Share,
    scores: Vec<f64>,
    cost: f64,
}

#[derive(Default)]
pub(super) struct Answerers(BTreeMap<Option<String>, Group>);

impl Answerers {
    /// `weight` is the run's share of its row.
    pub fn add(&mut self, attempt: &super::Attempt, weight: f64) {
        let group = self.0.entry(attempt.output.as_ref().map(|_| attempt.answered_by.clone())).or_default();
        group.runs += 1;
        group.cost += attempt.cost;
        if let Some(is_exact) = attempt.is_exact {
            group.exact.add(weight * f64::from(is_exact), weight);
        }
        group.scores.resize(attempt.scores.len().max(group.scores.len()), 0.0);
        group.scores.iter_mut().zip(&attempt.scores).for_each(|(sum, score)| *sum += score.unwrap_or(0.0));
    }

    pub fn finish(self, names: &[String], is_priced: bool) -> Vec<Answered> {
        let all: u64 = self.0.values().map(|group| group.runs).sum();
        let answered = self.0.into_iter().map(|(model, Group { runs, exact, scores, cost })| Answered {
            model,
            runs,
            share: runs as f64 / all as f64,
            accuracy: exact.estimate(),
            scores: Named(names.iter().cloned().zip(scores.iter().map(|sum| sum / runs as f64)).collect()),
            cost: is_priced.then_some(cost),
        });
        let mut answered: Vec<_> = answered.collect();
        answered.sort_by_key(|group| (group.model.is_none(), std::cmp::Reverse(group.runs)));
        answered
    }
}
