//! Recommends which rule to add to which step. A step is judged by the rules in force at its latest call, so a rule
//! that was added after the problems occurred is not recommended.

use halo_check::ir::{Coercion, ModelKind, Repair};
use serde::Serialize;

use super::figures::{Figures, rate};
use super::{Series, grouped, tally};
use crate::store::counters::measure;

/// A rule that would have avoided some of a step's problems.
#[derive(Serialize)]
pub struct Recommendation {
    pub file: String,
    pub step: String,
    /// The model with the most problems on this step.
    pub model: String,
    /// The policy rule or agent directive to add, as it is written in source code.
    pub rule: String,
    pub reason: String,
    /// The number of replies or requests affected. `rate` is their share of the total, from 0 to 1.
    pub count: u64,
    pub rate: f64,
}

/// Returns the recommendations, with the highest count first. The rules in force are read from `all`, so that a filter
/// by model does not hide a step's latest call.
pub(super) fn recommend(chosen: &[&Series], all: &[Series]) -> Vec<Recommendation> {
    let calls: Vec<_> = all.iter().filter(|series| series.measure == measure::CALL).collect();
    let calls = grouped(&calls, |series| (&series.file, &series.step));
    let mut recommendations = Vec::new();
    for ((file, step), series) in grouped(chosen, |series| (&series.file, &series.step)) {
        let latest = calls.get(&(file, step)).and_then(|calls| calls.iter().max_by_key(|call| call.latest));
        let models = grouped(&series, |series| &series.model);
        let worst = models.iter().max_by_key(|(_, own)| Figures::of(own).trouble()).map(|(model, _)| *model);
        let (Some(latest), Some(model)) = (latest, worst) else { continue };
        recommendations.extend(advise(&series, latest).into_iter().map(|Advice { rule, count, of, what }| {
            let reason = format!("{count} of {of} {what}");
            let (file, step, model) = (file.clone(), step.clone(), model.clone());
            Recommendation { file, step, model, rule, reason, count, rate: rate(count, of) }
        }));
    }
    recommendations.sort_by_key(|recommendation| std::cmp::Reverse(recommendation.count));
    recommendations
}

struct Advice {
    rule: String,
    count: u64,
    of: u64,
    what: &'static str,
}

fn advise(series: &[&Series], latest_call: &Series) -> Vec<Advice> {
    let figures = Figures::of(series);
    let in_force = |name: &str| latest_call.detail.lines().find(|rule| rule.starts_with(name));
    let mut advice = Vec::new();
    let mut suggest = |rule: &str, count, of, what| {
        let name = rule.split('(').next().unwrap_or(rule);
        if count > 0 && (name == "Repair" || in_force(name).is_none()) {
            advice.push(Advice { rule: rule.into(), count, of, what });
        }
    };
    let replies = figures.replies;

    let rejections = tally(series.iter().copied(), measure::REJECTION);
    let current = in_force("Repair").and_then(read_repair);
    let wanted = rejections.iter().filter_map(|(rule, count)| Some((read_repair(rule)?, *count)));
    let (mut repair, mut recoverable) = (current.clone(), 0);
    for (wanted, count) in wanted.filter(|(wanted, _)| Some(widen(current.as_ref(), wanted)) != current) {
        (repair, recoverable) = (Some(widen(repair.as_ref(), &wanted)), recoverable + count);
    }
    if let Some(repair) = repair {
        suggest(&repair.to_string(), recoverable, replies, "replies were rejected that this rule would have recovered");
    }

    let beyond_repair = rejections.get("").copied().unwrap_or(0);
    suggest("@correct(2)", beyond_repair, replies, "replies were rejected for faults that only the model can mend");

    // This applies only to API models: the embedded model is constrained by default, and a CLI takes no schema.
    let kind = halo_check::model::split(&latest_call.model).map(|(_, _, kind)| kind);
    if kind == Ok(ModelKind::Api) {
        let misshapen = (figures.coercions + figures.coercion_failures.max(figures.grammar.count("fail"))).min(replies);
        suggest("Structured(auto)", misshapen, replies, "replies were misshapen, which the provider can prevent");
    }

    let faults = tally(series.iter().copied(), measure::FAULT);
    let timeouts = faults.get("TimeoutError").copied().unwrap_or(0);
    if kind != Ok(ModelKind::Cli) {
        suggest(
            "@retry(2)",
            timeouts,
            replies + figures.faults,
            "requests timed out, and only this rule tries those again",
        );
    }
    advice
}

/// Reads what [`Repair`]'s `Display` wrote.
fn read_repair(rule: &str) -> Option<Repair> {
    let settings = rule.strip_prefix("Repair(")?;
    let tolerance = settings.split_once("tolerance: ").and_then(|(_, rest)| rest.get(..1)?.parse().ok()).unwrap_or(0);
    let is_allowed = |coercion: &Coercion| match settings.split_once("allow: ") {
        Some((_, list)) => list.contains(&format!("{coercion:?}")),
        None => settings.starts_with("full"),
    };
    Some(Repair { tolerance, allow: Coercion::ALL.into_iter().filter(is_allowed).collect() })
}

/// Returns the narrowest `Repair` setting that allows everything that either setting allows.
fn widen(current: Option<&Repair>, wanted: &Repair) -> Repair {
    let current = current.unwrap_or(wanted);
    let is_allowed = |coercion: &Coercion| current.allow.contains(coercion) || wanted.allow.contains(coercion);
    Repair {
        tolerance: current.tolerance.max(wanted.tolerance),
        allow: Coercion::ALL.into_iter().filter(is_allowed).collect(),
    }
}
