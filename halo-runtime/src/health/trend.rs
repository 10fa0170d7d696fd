//! Coercions over time, and where they rise fastest.

use std::collections::BTreeMap;

use serde::Serialize;

use super::figures::{Tally, rate};
use super::{Period, Series, grouped};
use crate::store::counters::measure::{COERCION, REJECTION, REPAIRED_REJECTION, REPLY};
use crate::store::rfc3339;

pub(super) const MEASURES: [&str; 4] = [REPLY, COERCION, REJECTION, REPAIRED_REJECTION];

/// Replies, rejections and coercions over time.
#[derive(Serialize)]
pub struct Trend {
    pub bucket_seconds: i64,
    /// The time buckets, oldest first.
    pub buckets: Vec<Bucket>,
    pub rising: Rising,
}

/// The counts for one interval of a [`Trend`]. `start` and `end` are RFC 3339 timestamps.
#[derive(Default, Serialize)]
pub struct Bucket {
    pub start: String,
    pub end: String,
    pub replies: u64,
    pub rejections: u64,
    /// Replies that count both as coercions and as rejections.
    pub repaired_rejections: u64,
    pub coercions: u64,
    pub coercion_rate: f64,
    /// The coercions by repair stage. This map and the next two omit counts of zero.
    pub stages: Tally,
    pub step_stages: BTreeMap<String, Tally>,
    pub model_stages: BTreeMap<String, Tally>,
}

/// The step, model and repair stage whose coercion rate rose the most. Each is `None` if no rate of its kind rose.
#[derive(Serialize)]
pub struct Rising {
    pub step: Option<Rise>,
    pub model: Option<Rise>,
    pub stage: Option<Rise>,
}

/// Compares the coercions in the earlier and the later half of the buckets that have replies.
#[derive(Serialize)]
pub struct Rise {
    pub name: String,
    pub earlier: u64,
    pub later: u64,
    pub earlier_rate: f64,
    pub later_rate: f64,
}

impl Trend {
    pub(super) fn of(series: &[&Series], period: Period) -> Self {
        let buckets: Vec<_> = (0..period.buckets).map(|index| bucket(series, period, index)).collect();
        let active: Vec<_> = (0..buckets.len()).filter(|index| buckets[*index].replies > 0).collect();
        let middle = active.get(active.len() / 2).copied().unwrap_or(0);
        let own = |groups: BTreeMap<&String, Vec<&Series>>| {
            fastest(groups.iter().filter_map(|(name, own)| rise(name, own, own, middle)))
        };
        let stages = grouped(series, |series| &series.detail);
        let rising = Rising {
            step: own(grouped(series, |series| &series.step)),
            model: own(grouped(series, |series| &series.model)),
            stage: fastest(stages.iter().filter_map(|(name, own)| rise(name, own, series, middle))),
        };
        Self { bucket_seconds: period.width, buckets, rising }
    }
}

fn bucket(series: &[&Series], period: Period, index: usize) -> Bucket {
    let [start, end] = [index, index + 1].map(|index| rfc3339(period.start_of(index) * 1000));
    let mut bucket = Bucket { start, end, ..Bucket::default() };
    for (series, &count) in series.iter().filter_map(|series| Some((series, series.buckets.get(index)?))) {
        match series.measure.as_str() {
            REPLY => bucket.replies += count,
            REJECTION => bucket.rejections += count,
            REPAIRED_REJECTION => bucket.repaired_rejections += count,
            _ if count == 0 => {}
            _ => {
                bucket.coercions += count;
                let step = bucket.step_stages.entry(series.step.clone()).or_default();
                let model = bucket.model_stages.entry(series.model.clone()).or_default();
                for stages in [&mut bucket.stages, step, model] {
                    *stages.entry(series.detail.clone()).or_default() += count;
                }
            }
        }
    }
    Bucket { coercion_rate: rate(bucket.coercions, bucket.replies), ..bucket }
}

fn halves(series: &[&Series], measure: &str, middle: usize) -> [u64; 2] {
    let counted =
        series.iter().filter(|series| series.measure == measure).map(|series| series.buckets.split_at(middle));
    counted.fold([0, 0], |[earlier, later], (first, second)| {
        [earlier + first.iter().sum::<u64>(), later + second.iter().sum::<u64>()]
    })
}

/// `None` if there was no reply in the earlier half, and so no rate to rise from.
fn rise(name: &str, coerced: &[&Series], replied: &[&Series], middle: usize) -> Option<Rise> {
    let [earlier, later] = halves(coerced, COERCION, middle);
    let [earlier_replies, later_replies] = halves(replied, REPLY, middle);
    (earlier_replies > 0).then(|| Rise {
        name: name.into(),
        earlier,
        later,
        earlier_rate: rate(earlier, earlier_replies),
        later_rate: rate(later, later_replies),
    })
}

/// Picks the largest rise. It compares rates and not counts, because more traffic alone is not a problem.
fn fastest(rises: impl Iterator<Item = Rise>) -> Option<Rise> {
    let gain = |rise: &Rise| rise.later_rate - rise.earlier_rate;
    rises
        .filter(|rise| gain(rise) > 0.0)
        .max_by(|one, other| gain(one).total_cmp(&gain(other)).then(one.later.cmp(&other.later)))
}
