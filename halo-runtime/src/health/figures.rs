//! Counts and rates for a set of calls: all calls, or those of one step or one model.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Series, tally};
use crate::store::counters::{COST_UNITS, STAGES, measure};

/// Counts by name.
pub type Tally = BTreeMap<String, u64>;

/// Returns `part / whole`, from 0 to 1 and rounded to four decimal places. It is 0 if `whole` is 0.
pub(super) fn rate(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 1e4).round().min(1e4) / 1e4 }
}

/// Counts and rates for a set of agent calls. Each rate is from 0 to 1.
#[derive(Default, Serialize)]
pub struct Figures {
    pub calls: u64,
    pub replies: u64,
    /// Replies that `Repair` changed.
    pub coercions: u64,
    pub coercion_rate: f64,
    /// The coercions, counted by the last repair stage that changed the reply.
    pub stages: Tally,
    /// Replies that `Repair` could not recover.
    pub coercion_failures: u64,
    /// Replies that violated a policy or did not match their type.
    pub rejections: u64,
    pub rejection_rate: f64,
    /// Requests that gave no usable reply.
    pub faults: u64,
    pub fault_rate: f64,
    /// The faults, counted by the type of their error.
    pub fault_errors: Tally,
    pub corrections: u64,
    pub cascades: u64,
    pub structured: Outcomes,
    pub grammar: Outcomes,
    pub precheck: Outcomes,
    pub consensus: Outcomes,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The cost in US dollars, counting only models with a known price.
    pub cost: Option<f64>,
    /// Replies that `cost` leaves out, because their model has no known price.
    pub unpriced: u64,
}

/// How often each outcome of a check occurred, such as `pass`, `fail` or `skipped`.
#[derive(Default, Serialize)]
pub struct Outcomes {
    #[serde(flatten)]
    pub counts: Tally,
    /// The share of the outcomes that were `applied` or `pass`, from 0 to 1.
    pub rate: f64,
}

impl Outcomes {
    /// `names` lists the possible outcomes. The first is the good one, whose share becomes the rate.
    fn of(counts: Tally, names: &[&str]) -> Self {
        let counts = with_zeros(counts, names);
        let good = names.first().and_then(|name| counts.get(*name)).copied().unwrap_or(0);
        Self { rate: rate(good, counts.values().sum()), counts }
    }

    /// How often this outcome occurred.
    pub fn count(&self, outcome: &str) -> u64 {
        self.counts.get(outcome).copied().unwrap_or(0)
    }

    /// The sum of the counts of all outcomes.
    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }
}

fn with_zeros(counts: Tally, names: &[&str]) -> Tally {
    names.iter().map(|name| (name.to_string(), 0)).chain(counts).collect()
}

impl Figures {
    pub(super) fn of(series: &[&Series]) -> Self {
        let by_detail = |measure| tally(series.iter().copied(), measure);
        let sum = |measure| by_detail(measure).values().sum::<u64>();
        let [replies, coercions, rejections, faults] =
            [measure::REPLY, measure::COERCION, measure::REJECTION, measure::FAULT].map(sum);
        Self {
            calls: sum(measure::CALL),
            replies,
            coercions,
            coercion_rate: rate(coercions, replies),
            stages: with_zeros(by_detail(measure::COERCION), &STAGES),
            coercion_failures: sum(measure::COERCION_FAILURE),
            rejections,
            rejection_rate: rate(rejections, replies),
            faults,
            fault_rate: rate(faults, replies + faults),
            fault_errors: by_detail(measure::FAULT),
            corrections: sum(measure::CORRECTION),
            cascades: sum(measure::CASCADE),
            structured: Outcomes::of(by_detail(measure::STRUCTURED), &["applied", "skipped"]),
            grammar: Outcomes::of(by_detail(measure::GRAMMAR), &["pass", "fail", "skipped"]),
            precheck: Outcomes::of(by_detail(measure::PRECHECK), &["pass", "fail"]),
            consensus: Outcomes::of(by_detail(measure::CONSENSUS), &["pass", "fail"]),
            input_tokens: sum(measure::INPUT_TOKENS),
            output_tokens: sum(measure::OUTPUT_TOKENS),
            cost: by_detail(measure::COST).into_values().next().map(|units| units as f64 / COST_UNITS),
            unpriced: sum(measure::UNPRICED),
        }
    }

    pub(super) fn trouble(&self) -> u64 {
        self.coercions + self.rejections + self.faults + self.precheck.count("fail") + self.consensus.count("fail")
    }
}
