//! The result of one evaluation on one model. Its JSON is an entry of `halo eval --json`, which `--baseline` reads back.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::value::Value;

#[derive(Serialize)]
pub struct Report {
    pub name: String,
    pub model: String,
    pub rows: usize,
    /// How many times each row was run.
    pub repeat: u32,
    /// How many runs gave no result.
    pub failed: u64,
    /// How many scores of completed runs could not be worked out, and so are 0.
    pub unscored: u64,
    /// In US dollars, with the judges. `None` if a model has no known price.
    pub cost: Option<f64>,
    /// Of one run, without the judges.
    pub cost_per_row: Option<Estimate>,
    /// Of the runs that the cache had no part in.
    pub latency_ms: Option<Latency>,
    pub cache_hits: u64,
    #[serde(flatten)]
    pub labelled: Option<Labelled>,
    pub scores: Named<Estimate>,
    /// With the most runs first.
    pub answered_by: Vec<Answered>,
    /// The share of rows whose runs all gave the same result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steadiness: Option<Estimate>,
    pub expectations: Vec<Expectation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against_first_model: Option<Comparison>,
    pub worst: Vec<WorstRow>,
    pub per_row: PerRow,
}

impl Report {
    /// Why the evaluation fails, if it does.
    pub fn faults(&self) -> Vec<String> {
        let unmet = self.expectations.iter().filter_map(Expectation::fault);
        let regressions = self.baseline.iter().flat_map(|baseline| &baseline.scores).filter_map(Change::regression);
        unmet.chain(regressions).chain(self.total_failure()).collect()
    }

    /// Figures from no result at all say nothing about the model.
    pub fn total_failure(&self) -> Option<String> {
        (self.failed == self.rows as u64 * u64::from(self.repeat)).then(|| "every row failed".into())
    }
}

/// A figure and its 95% interval. An endless bound is `null` in JSON.
#[derive(Clone, Copy, Serialize)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

/// The runs whose results came from one model.
#[derive(Serialize)]
pub struct Answered {
    /// Several are joined by ` + `. `None` for the runs that gave no result.
    pub model: Option<String>,
    pub runs: u64,
    pub share: f64,
    /// The share of these runs with no difference from their label, if rows have labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Estimate>,
    pub scores: Named<f64>,
    /// In US dollars, with what was paid to the models that were tried before it.
    pub cost: Option<f64>,
}

#[derive(Serialize)]
pub struct Latency {
    #[serde(flatten)]
    pub mean: Estimate,
    pub median: f64,
    pub p95: f64,
}

/// An object in JSON, in this order.
pub struct Named<T>(pub Vec<(String, T)>);

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// What only an evaluation against labels has.
#[derive(Serialize)]
pub struct Labelled {
    pub overall: Figures,
    pub fields: Named<Figures>,
    /// The share of rows with no difference from their label.
    pub exact: Option<Estimate>,
    /// How many strings of the results stand nowhere in their row's input.
    pub not_in_input: u64,
    pub always_null: Figures,
    pub commonest_label: Figures,
    pub confusions: Vec<Confusion>,
}

/// In the order of [`Figures::NAMES`]. A share of nothing is `None`, and in JSON it is 0 with the interval 0 to 1.
pub struct Figures(pub [Option<Estimate>; 5]);

impl Figures {
    pub const NAMES: [&str; 5] = ["precision", "recall", "f1", "nulls_filled", "accuracy"];
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, mut intervals) = (serializer.serialize_map(None)?, Named(Vec::new()));
        for (name, figure) in Self::NAMES.into_iter().zip(self.0) {
            let Estimate { mean, low, high } = figure.unwrap_or(Estimate { mean: 0.0, low: 0.0, high: 1.0 });
            map.serialize_entry(name, &mean)?;
            intervals.0.push((name.into(), [low, high]));
        }
        map.serialize_entry("intervals", &intervals)?;
        map.end()
    }
}

#[derive(Serialize)]
pub struct Confusion {
    pub field: String,
    pub expected: String,
    pub given: String,
    pub count: u64,
}

#[derive(Serialize)]
pub struct Expectation {
    pub condition: String,
    pub holds: bool,
    /// What a condition that does not hold had on its sides, or why it could not be evaluated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
}

impl Expectation {
    pub fn fault(&self) -> Option<String> {
        let found = self.found.as_ref().map(|found| format!(": {found}")).unwrap_or_default();
        (!self.holds).then(|| format!("`{}` does not hold{found}", self.condition))
    }
}

#[derive(Serialize)]
pub struct WorstRow {
    pub line: u64,
    /// The start of the row's own arguments.
    pub input: String,
    pub scores: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub differences: Vec<Difference>,
}

/// A field that differs from its label, or a score that is an equation and does not hold.
#[derive(Clone, Serialize)]
pub struct Difference {
    pub field: String,
    pub expected: Value,
    pub given: Value,
}

#[derive(Default, Serialize, Deserialize)]
pub struct PerRow {
    pub scores: Vec<String>,
    pub rows: Vec<RowRecord>,
}

/// A digest of the row's content, its line, and its value of each score.
#[derive(Serialize, Deserialize)]
pub struct RowRecord(pub smol_str::SmolStr, pub u64, pub Box<[f64]>);

#[derive(Serialize)]
pub struct Comparison {
    pub against: String,
    /// How many rows both results have. Only those are compared.
    pub matched: usize,
    pub added: usize,
    pub removed: usize,
    pub scores: Vec<Change>,
}

#[derive(Serialize)]
pub struct Change {
    pub score: String,
    pub before: f64,
    pub after: f64,
    pub difference: Estimate,
    pub p_value: f64,
    pub verdict: Verdict,
    /// The lines of the rows that score higher now.
    pub fixed: Vec<u64>,
    pub broken: Vec<u64>,
}

impl Change {
    pub fn regression(&self) -> Option<String> {
        let Self { score, before, after, .. } = self;
        (self.verdict == Verdict::Worse)
            .then(|| format!("`{score}` fell from {before:.3} to {after:.3}, which is more than noise"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Noise,
    Worse,
}
