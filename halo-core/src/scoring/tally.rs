//! Gathers the rows of one evaluation on one model. It keeps a few numbers for each row, and the worst rows whole.

use halo_check::ir::Screen;
use smol_str::SmolStr;

use super::answered::Answerers;
use super::key::untyped;
use super::report::{Difference, Estimate, Latency, Named, PerRow, Report, RowRecord, WorstRow};
use super::statistics::{Share, mean, mean_score};
use crate::document::Document;
use crate::screen;
use crate::value::Value;

const WORST_KEPT: usize = 10;
const DIFFERENCES_KEPT: usize = 20;
const INPUT_CHARACTERS: usize = 300;

/// One run of a row.
#[derive(Default)]
pub struct Attempt {
    /// `None` if the run failed.
    pub output: Option<Value>,
    /// Why the run failed, or why a score could not be worked out.
    pub error: Option<String>,
    /// Empty if the run failed. `None` for one that could not be worked out.
    pub scores: Vec<Option<f64>>,
    pub unscored: u64,
    pub differences: Vec<Difference>,
    /// Whether the result equals its label, if there are both.
    pub is_exact: Option<bool>,
    /// The models whose replies were accepted.
    pub answered_by: String,
    /// In US dollars.
    pub cost: f64,
    pub judges_cost: f64,
    pub cache_hits: u64,
    /// `None` if the cache had a part in the run.
    pub milliseconds: Option<f64>,
}

impl Attempt {
    fn score(&self, index: usize) -> Option<f64> {
        self.scores.get(index).copied().flatten()
    }
}

/// The runs of a row that have no value for a score.
struct Gap {
    row: usize,
    score: usize,
    share_of_runs: f64,
}

#[derive(Default)]
pub struct Tally {
    per_row: PerRow,
    /// For each score, what a failure gets: 0, or else the lowest that any run got, so that it never beats an answer.
    floors: Vec<f64>,
    gaps: Vec<Gap>,
    /// What the program's policies keep private, and so the report does too.
    private: Screen,
    repeat: u32,
    failed: u64,
    unscored: u64,
    cost: f64,
    cache_hits: u64,
    costs: Vec<f64>,
    latencies: Vec<f64>,
    steady: Share,
    answerers: Answerers,
    worst: Vec<WorstRow>,
}

impl Tally {
    pub fn new(scores: Vec<String>, repeat: u32, private: Screen) -> Self {
        let floors = vec![0.0; scores.len()];
        Self { per_row: PerRow { scores, rows: Vec::new() }, floors, private, repeat, ..Self::default() }
    }

    /// `id` is a digest of the row's content, and `input` its own arguments.
    pub fn add(&mut self, id: SmolStr, line: u64, input: &Value, attempts: Vec<Attempt>) {
        let runs = attempts.len() as f64;
        let mut scores = Vec::new();
        for (score, floor) in self.floors.iter_mut().enumerate() {
            let known: Vec<_> = attempts.iter().filter_map(|attempt| attempt.score(score)).collect();
            *floor = known.iter().copied().fold(*floor, f64::min);
            let (row, share_of_runs) = (self.per_row.rows.len(), 1.0 - known.len() as f64 / runs);
            self.gaps.extend((known.len() < attempts.len()).then_some(Gap { row, score, share_of_runs }));
            scores.push(known.iter().fold(0.0, |sum, value| sum + value) / runs);
        }
        for attempt in &attempts {
            self.failed += u64::from(attempt.output.is_none());
            self.unscored += attempt.unscored;
            self.answerers.add(attempt, 1.0 / runs);
            self.cost += attempt.cost + attempt.judges_cost;
            self.cache_hits += attempt.cache_hits;
        }
        let costs: Vec<_> =
            attempts.iter().filter_map(|attempt| attempt.milliseconds.and(Some(attempt.cost))).collect();
        self.costs.extend((!costs.is_empty()).then(|| mean(&costs).mean));
        let times: Vec<_> = attempts.iter().filter_map(|attempt| attempt.milliseconds).collect();
        self.latencies.extend((!times.is_empty()).then(|| mean(&times).mean));
        if attempts.len() > 1 {
            let keys: Vec<_> = attempts.iter().map(|attempt| attempt.output.as_ref().map(untyped)).collect();
            self.steady.add(f64::from(keys.iter().all(|key| key.is_some() && *key == keys[0])), 1.0);
        }
        self.rank(line, input, &scores, attempts);
        self.per_row.rows.push(RowRecord(id, line, scores.into()));
    }

    fn rank(&mut self, line: u64, input: &Value, scores: &[f64], attempts: Vec<Attempt>) {
        let place = self.worst.partition_point(|row| total(&row.scores) <= total(scores));
        let known = |attempt: &Attempt| attempt.scores.iter().flatten().fold(0.0, |sum, score| sum + score);
        let worst = attempts.into_iter().min_by(|one, other| known(one).total_cmp(&known(other)));
        let Some(Attempt { error, mut differences, .. }) = worst.filter(|_| place < WORST_KEPT) else { return };
        differences.truncate(DIFFERENCES_KEPT);
        for Difference { field, expected, given } in &mut differences {
            *field = screen::redacted(&self.private, std::mem::take(field));
            for value in [expected, given] {
                *value = screen::value(&self.private, "a label", std::mem::take(value)).unwrap_or_default();
            }
        }
        let input = excerpt(input, &self.private);
        self.worst.insert(place, WorstRow { line, input, scores: scores.into(), error, differences });
        self.worst.truncate(WORST_KEPT);
    }

    fn fill_gaps(&mut self) {
        for Gap { row, score, share_of_runs } in self.gaps.drain(..) {
            let RowRecord(_, line, scores) = &mut self.per_row.rows[row];
            scores[score] += share_of_runs * self.floors[score];
            self.worst.iter_mut().filter(|row| row.line == *line).for_each(|row| row.scores[score] = scores[score]);
        }
        self.worst.sort_by(|one, other| total(&one.scores).total_cmp(&total(&other.scores)));
    }

    /// The report, without what only labels, expectations and comparisons give.
    pub fn finish(mut self, name: String, model: String, is_priced: bool) -> Report {
        self.fill_gaps();
        let (mut scores, mut best) = (Vec::new(), Vec::new());
        for (index, name) in self.per_row.scores.iter().enumerate() {
            let values: Vec<_> = self.per_row.rows.iter().map(|row| row.2[index]).collect();
            scores.push((name.clone(), mean_score(&values)));
            best.push(values.into_iter().fold(1.0, f64::max));
        }
        self.worst.retain(|row| row.error.is_some() || row.scores.iter().zip(&best).any(|(own, best)| own < best));
        let positive = |estimate: Estimate| Estimate { low: estimate.low.max(0.0), ..estimate };
        self.latencies.sort_by(f64::total_cmp);
        let percentile = |share: f64| self.latencies[(share * self.latencies.len() as f64).ceil() as usize - 1];
        let latency =
            || Latency { mean: positive(mean(&self.latencies)), median: percentile(0.5), p95: percentile(0.95) };
        Report {
            name,
            model,
            rows: self.per_row.rows.len(),
            repeat: self.repeat,
            failed: self.failed,
            unscored: self.unscored,
            cost: is_priced.then_some(self.cost),
            cost_per_row: (is_priced && !self.costs.is_empty()).then(|| positive(mean(&self.costs))),
            latency_ms: (!self.latencies.is_empty()).then(latency),
            cache_hits: self.cache_hits,
            labelled: None,
            scores: Named(scores),
            answered_by: self.answerers.finish(&self.per_row.scores, is_priced),
            steadiness: self.steady.estimate(),
            expectations: Vec::new(),
            baseline: None,
            against_first_model: None,
            worst: self.worst,
            per_row: self.per_row,
        }
    }
}

fn total(scores: &[f64]) -> f64 {
    scores.iter().sum()
}

/// A sole argument stands without its name, and a sole document is shown by its file's name.
fn excerpt(input: &Value, private: &Screen) -> String {
    let input = screen::value(private, "a row", input.clone()).unwrap_or_default();
    let text = match input.as_object().map(|object| object.entries()) {
        Some([(_, only)]) => Document::of(only).map_or_else(|| only.to_text(), |document| document.name.into()),
        _ => input.to_string(),
    };
    match text.char_indices().nth(INPUT_CHARACTERS) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text,
    }
}
