//! Lays out one evaluation as tables, with its models side by side.

use std::time::Duration;

use halo_runtime::evaluation::report::{Answered, Comparison, Estimate, Figures, Labelled, Report, Verdict};

use crate::console::count;
use crate::display::format::{clipped, dollars, duration};

const FIGURES: [&str; 5] = ["precision", "recall", "F1", "nulls filled", "accuracy"];
const LINES_SHOWN: usize = 12;
const VALUE_CHARACTERS: usize = 80;

pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

/// Each line is free of control characters.
#[derive(Default)]
pub struct Cell {
    pub lines: Vec<String>,
    /// What a chart can show of it.
    pub estimate: Option<Estimate>,
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { lines: vec![clipped(text.as_ref(), 300)], estimate: None }
    }
}

fn figure(estimate: Option<Estimate>) -> Cell {
    estimate.map_or("-".into(), |it| Cell { estimate, ..with_interval(it, |value| format!("{value:.2}")).into() })
}

pub fn with_interval(Estimate { mean, low, high }: Estimate, show: impl Fn(f64) -> String) -> String {
    if high.is_finite() { format!("{} [{}, {}]", show(mean), show(low), show(high)) } else { show(mean) }
}

fn table<'a>(title: &str, header: impl IntoIterator<Item = &'a str>, rows: Vec<Vec<Cell>>) -> Table {
    Table { title: clipped(title, 300), header: header.into_iter().map(|name| clipped(name, 80)).collect(), rows }
}

/// The heading and the tables of one evaluation, which has a report for each model.
pub fn lay_out(reports: &[Report]) -> (String, Vec<Table>) {
    let Some(first) = reports.first() else { return Default::default() };
    let repeats = if first.repeat > 1 { format!(", each run {} times", first.repeat) } else { String::new() };
    let heading = format!("{}: {}{repeats}", clipped(&first.name, 200), count(first.rows, "row"));
    let mut tables = vec![summary(first, reports)];
    for report in reports {
        let on = if reports.len() > 1 { format!(" on {}", report.model) } else { String::new() };
        tables.extend(is_shared(report).then(|| answered_by(report, &on)));
        tables.extend(report.labelled.iter().flat_map(|labelled| [fields(labelled, &on), confusions(labelled, &on)]));
        tables.push(worst(report, &on));
    }
    for report in reports {
        tables.extend(report.against_first_model.iter().chain(&report.baseline).map(|it| comparison(report, it)));
    }
    tables.retain(|table| !table.rows.is_empty());
    (heading, tables)
}

fn summary(first: &Report, reports: &[Report]) -> Table {
    let mut rows = Vec::new();
    let mut add = |name: &str, cell: &dyn Fn(&Report) -> Cell| {
        rows.push(std::iter::once(name.into()).chain(reports.iter().map(cell)).collect());
    };
    if first.labelled.is_some() {
        for (index, name) in FIGURES.into_iter().enumerate() {
            add(name, &|report| figure(report.labelled.as_ref().and_then(|it| it.overall.0[index])));
        }
        add("rows all right", &|report| figure(report.labelled.as_ref().and_then(|it| it.exact)));
        add("strings not in the input", &|it| it.labelled.as_ref().map_or(0, |it| it.not_in_input).to_string().into());
    } else {
        for (index, (name, _)) in first.scores.0.iter().enumerate() {
            add(name, &|report| figure(Some(report.scores.0[index].1)));
        }
    }
    if first.steadiness.is_some() {
        add("same result each time", &|report| figure(report.steadiness));
    }
    add("failed runs", &|report| report.failed.to_string().into());
    if reports.iter().any(|report| report.unscored > 0) {
        add("failed scores", &|report| report.unscored.to_string().into());
    }
    add("cost", &|report| report.cost.map_or("no known price".into(), dollars).into());
    add("cost a run", &|report| report.cost_per_row.map_or("-".into(), |it| with_interval(it, dollars)).into());
    let time = |milliseconds: f64| duration(Duration::from_secs_f64(milliseconds / 1000.0));
    add("latency", &|report| report.latency_ms.as_ref().map_or("-".into(), |it| with_interval(it.mean, time)).into());
    add("latency, median and p95", &|report| {
        report.latency_ms.as_ref().map_or("-".into(), |it| format!("{}, {}", time(it.median), time(it.p95))).into()
    });
    add("cache hits", &|report| report.cache_hits.to_string().into());
    for (index, expectation) in first.expectations.iter().enumerate() {
        let name = format!("expect {}", expectation.condition);
        add(&name, &|report| if report.expectations[index].holds { "holds" } else { "FAILS" }.into());
    }
    table("Summary, with 95% intervals", std::iter::once("").chain(reports.iter().map(|it| it.model.as_str())), rows)
}

/// Whether some runs were not answered by all of the pipeline's models.
fn is_shared(report: &Report) -> bool {
    let is_partial = |it: &Answered| it.model.as_ref().is_some_and(|model| *model != report.model || it.share < 1.0);
    report.answered_by.iter().any(is_partial)
}

fn answered_by(report: &Report, on: &str) -> Table {
    let has_labels = report.labelled.is_some();
    let rows = report.answered_by.iter().map(|it| {
        let mut row: Vec<Cell> = vec![
            it.model.as_deref().unwrap_or("(no result)").into(),
            it.runs.to_string().into(),
            format!("{:.2}", it.share).into(),
        ];
        row.extend(has_labels.then(|| figure(it.accuracy)));
        let score = |index| it.scores.0.get(index).filter(|_| it.model.is_some()).map(|(_, mean)| format!("{mean:.2}"));
        row.extend((0..report.per_row.scores.len()).map(|index| score(index).unwrap_or("-".into()).into()));
        row.push(it.cost.map_or("-".into(), dollars).into());
        row
    });
    let scores = report.per_row.scores.iter().map(String::as_str);
    let header = ["model", "runs", "share"].into_iter().chain(has_labels.then_some("all right")).chain(scores);
    table(&format!("Answered by{}", on.replacen(" on", ", on", 1)), header.chain(["cost"]), rows.collect())
}

pub fn fields(labelled: &Labelled, on: &str) -> Table {
    let row = |name: &str, figures: &Figures| std::iter::once(name.into()).chain(figures.0.map(figure)).collect();
    let mut rows: Vec<_> = labelled.fields.0.iter().map(|(path, figures)| row(path, figures)).collect();
    rows.push(row("(all fields)", &labelled.overall));
    rows.push(row("(always null)", &labelled.always_null));
    rows.push(row("(commonest label)", &labelled.commonest_label));
    table(&format!("Fields{on}"), std::iter::once("field").chain(FIGURES), rows)
}

pub fn confusions(labelled: &Labelled, on: &str) -> Table {
    let rows = labelled.confusions.iter();
    let rows = rows.map(|it| [&it.field, &it.expected, &it.given, &it.count.to_string()].map(Cell::from).into());
    table(&format!("Commonest confusions{on}"), ["field", "expected", "given", "times"], rows.collect())
}

fn worst(report: &Report, on: &str) -> Table {
    let rows = report.worst.iter().map(|row| {
        let short = |text: String| clipped(&text, VALUE_CHARACTERS);
        let mut lines = vec![format!("input: {}", clipped(&row.input, 200))];
        lines.extend(row.error.iter().map(|error| clipped(error, 300)));
        lines.extend(row.differences.iter().map(|it| {
            let [field, expected, given] = [it.field.clone(), it.expected.to_string(), it.given.to_string()].map(short);
            format!("{field}: expected {expected}, given {given}")
        }));
        let scores = row.scores.iter().map(|score| format!("{score:.2}").into());
        std::iter::once(row.line.to_string().into()).chain(scores).chain([Cell { lines, estimate: None }]).collect()
    });
    let scores = report.per_row.scores.iter().map(String::as_str);
    table(&format!("Worst rows{on}"), std::iter::once("line").chain(scores).chain(["differences"]), rows.collect())
}

fn comparison(report: &Report, Comparison { against, matched, added, removed, scores }: &Comparison) -> Table {
    let rows = scores.iter().map(|change| {
        let verdict = match change.verdict {
            Verdict::Better => "better",
            Verdict::Noise => "within noise",
            Verdict::Worse => "WORSE",
        };
        let p_value = if change.p_value < 0.001 { "<0.001".into() } else { format!("{:.3}", change.p_value) };
        let texts = [
            change.score.clone(),
            format!("{:.2}", change.before),
            format!("{:.2}", change.after),
            with_interval(change.difference, |value| format!("{value:+.2}")),
            p_value,
            verdict.into(),
        ];
        let lines = vec![
            format!("{} fixed{}", change.fixed.len(), listed(&change.fixed)),
            format!("{} broken{}", change.broken.len(), listed(&change.broken)),
        ];
        texts.map(Cell::from).into_iter().chain([Cell { lines, estimate: None }]).collect()
    });
    let unmatched =
        if added + removed > 0 { format!(" ({added} new and {removed} gone are left out)") } else { String::new() };
    let title = format!("{} against {against}, on {}{unmatched}", report.model, count(*matched, "row"));
    table(&title, ["score", "before", "after", "difference", "p", "verdict", "rows"], rows.collect())
}

fn listed(lines: &[u64]) -> String {
    let shown = lines.iter().take(LINES_SHOWN).map(u64::to_string).collect::<Vec<_>>().join(", ");
    match lines.len() {
        0 => String::new(),
        1 => format!(": line {shown}"),
        2..=LINES_SHOWN => format!(": lines {shown}"),
        _ => format!(": lines {shown}, …"),
    }
}
