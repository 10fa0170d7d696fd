//! Reports which steps and models need attention, based on the counts that the store keeps.

mod advice;
mod figures;
mod trend;

use std::collections::{BTreeMap, HashMap};

use rusqlite::Connection;
use serde::Serialize;

use crate::store::counters::measure;
use crate::store::{Result, Sql, Store, now};
pub use advice::Recommendation;
use figures::rate;
pub use figures::{Figures, Outcomes, Tally};
pub use trend::{Bucket, Rise, Rising, Trend};

/// The period and the filters of a health [`report`].
#[derive(Clone, Debug)]
pub struct Query {
    /// How many hours to look back. `None` covers everything that is stored.
    pub since_hours: Option<f64>,
    /// The maximum length of the lists of steps, models, transforms and recommendations.
    pub limit: usize,
    /// The number of time buckets in the trend, from 1 to [`Query::MOST_BUCKETS`].
    pub trend_buckets: usize,
    pub step: Option<String>,
    pub model: Option<String>,
}

impl Query {
    /// The maximum number of time buckets in a trend.
    pub const MOST_BUCKETS: usize = 1000;
}

impl Default for Query {
    fn default() -> Self {
        Self { since_hours: None, limit: 10, trend_buckets: 8, step: None, model: None }
    }
}

/// The health of the recorded runs in a period.
#[derive(Serialize)]
pub struct Report {
    pub totals: Totals,
    /// The steps, with those that had the most problems first.
    pub steps: Vec<Step>,
    pub models: Vec<Model>,
    pub transforms: Vec<Transform>,
    pub recommendations: Vec<Recommendation>,
    pub trend: Trend,
}

/// The totals for the period. A filter by step or model affects only `figures`, because the other fields count whole
/// runs.
#[derive(Default, Serialize)]
pub struct Totals {
    pub runs: u64,
    pub completed: u64,
    pub failed: u64,
    pub halted: u64,
    pub failure_rate: f64,
    /// Failed runs by the type of their error.
    pub errors: Tally,
    #[serde(flatten)]
    pub figures: Figures,
}

/// The figures of one step.
#[derive(Serialize)]
pub struct Step {
    pub step: String,
    pub file: String,
    #[serde(flatten)]
    pub figures: Figures,
}

/// The figures of one model.
#[derive(Serialize)]
pub struct Model {
    pub model: String,
    #[serde(flatten)]
    pub figures: Figures,
}

/// How often `Repair` applied one transform.
#[derive(Serialize)]
pub struct Transform {
    pub transform: String,
    pub count: u64,
    /// The count as a share of all replies, from 0 to 1.
    pub rate: f64,
}

/// One thing that is counted, and its counts in the period.
struct Series {
    file: String,
    step: String,
    model: String,
    measure: String,
    detail: String,
    total: u64,
    /// When it was last counted, in milliseconds since the Unix epoch.
    latest: i64,
    /// Kept only for the measures that the trend shows.
    buckets: Vec<u64>,
}

/// A range of whole seconds, divided into buckets of equal width.
#[derive(Clone, Copy)]
struct Period {
    first: i64,
    /// The first second after the period.
    end: i64,
    width: i64,
    buckets: usize,
}

impl Period {
    fn of(db: &Connection, query: &Query) -> Result<Self> {
        let sql = "SELECT (SELECT min(second) FROM counts), (SELECT max(second) FROM counts)";
        let stored: Option<(Option<i64>, Option<i64>)> = db.one(sql, [], |row| Ok(row.try_into()?))?;
        let (oldest, newest) = stored.unwrap_or_default();
        let present = now() / 1000;
        let (first, last) = match query.since_hours {
            Some(hours) => (present.saturating_sub((hours * 3600.0) as i64).saturating_add(1).max(0), present),
            None => (oldest.unwrap_or(present), newest.unwrap_or(present)),
        };
        let buckets = query.trend_buckets.clamp(1, Query::MOST_BUCKETS);
        let width = (last + 1 - first).max(1).unsigned_abs().div_ceil(buckets as u64) as i64;
        Ok(Self { first, end: last + 1, width, buckets })
    }

    /// The second at which a bucket starts. The last bucket ends with the period, so the first may start before it.
    fn start_of(self, bucket: usize) -> i64 {
        self.end - self.width * (self.buckets - bucket) as i64
    }
}

/// Builds a health report from the counts in the store.
pub fn report(store: &Store, query: &Query) -> Result<Report> {
    let (period, all) = store.read(|db| Period::of(db, query).and_then(|period| Ok((period, load(db, period)?))))?;
    let is_wanted = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
    let chosen: Vec<_> = all
        .iter()
        .filter(|series| !series.step.is_empty())
        .filter(|series| is_wanted(&query.step, &series.step) && is_wanted(&query.model, &series.model))
        .collect();

    let figures = Figures::of(&chosen);
    let mut transforms: Vec<_> = tally(chosen.iter().copied(), measure::TRANSFORM).into_iter().collect();
    transforms.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let transform = |(transform, count)| Transform { transform, count, rate: rate(count, figures.replies) };
    Ok(Report {
        steps: top(&chosen, |series| (&series.step, &series.file), query.limit)
            .map(|((step, file), figures)| Step { step: step.clone(), file: file.clone(), figures })
            .collect(),
        models: top(&chosen, |series| &series.model, query.limit)
            .map(|(model, figures)| Model { model: model.clone(), figures })
            .collect(),
        transforms: transforms.into_iter().take(query.limit).map(transform).collect(),
        recommendations: advice::recommend(&chosen, &all).into_iter().take(query.limit).collect(),
        trend: Trend::of(&chosen, period),
        totals: totals(&all, figures),
    })
}

/// Loads the series that have a count in the period.
fn load(db: &Connection, period: Period) -> Result<Vec<Series>> {
    let named = db.all("SELECT id, file, step, model, measure, detail FROM series", [], |row| {
        let (id, file, step, model, measure, detail): (i64, _, _, _, String, _) = row.try_into()?;
        let buckets = if trend::MEASURES.contains(&measure.as_str()) { vec![0; period.buckets] } else { Vec::new() };
        Ok((id, Series { file, step, model, measure, detail, total: 0, latest: 0, buckets }))
    })?;
    let mut all: HashMap<_, _> = named.into_iter().collect();
    let sql = "SELECT second, series, total, latest FROM counts WHERE second >= ? AND second < ?";
    db.all(sql, [period.first, period.end], |row| {
        let (second, id, total, latest): (i64, i64, i64, i64) = row.try_into()?;
        if let Some(series) = all.get_mut(&id) {
            series.total += total.unsigned_abs();
            series.latest = latest;
            if let Some(bucket) = series.buckets.get_mut(((second - period.start_of(0)) / period.width) as usize) {
                *bucket += total.unsigned_abs();
            }
        }
        Ok(())
    })?;
    Ok(all.into_values().filter(|series| series.latest > 0).collect())
}

/// One measure's counts, by detail.
fn tally<'a>(series: impl IntoIterator<Item = &'a Series>, measure: &str) -> Tally {
    let mut tally = Tally::new();
    for series in series.into_iter().filter(|series| series.measure == measure) {
        *tally.entry(series.detail.clone()).or_default() += series.total;
    }
    tally
}

fn grouped<'a, K: Ord>(series: &[&'a Series], key: impl Fn(&'a Series) -> K) -> BTreeMap<K, Vec<&'a Series>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    series.iter().for_each(|series| groups.entry(key(series)).or_default().push(*series));
    groups
}

fn top<'a, K: Ord>(
    series: &[&'a Series],
    name: fn(&'a Series) -> K,
    limit: usize,
) -> impl Iterator<Item = (K, Figures)> {
    let mut all: Vec<_> = grouped(series, name).into_iter().map(|(name, own)| (name, Figures::of(&own))).collect();
    all.sort_by_key(|(_, figures)| std::cmp::Reverse((figures.trouble(), figures.calls)));
    all.into_iter().take(limit)
}

fn totals(all: &[Series], figures: Figures) -> Totals {
    let endings = tally(all, measure::ENDING);
    let [completed, failed, halted] =
        ["completed", "failed", "halted"].map(|status| endings.get(status).copied().unwrap_or(0));
    let runs = tally(all, measure::RUN).values().sum();
    let failure_rate = rate(failed, completed + failed + halted);
    Totals { runs, completed, failed, halted, failure_rate, errors: tally(all, measure::ERROR), figures }
}
