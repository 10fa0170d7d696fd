//! A task's events as a timeline for people.

use halo_runtime::event::{DriverOutcome, Event, GuardDecision, ReplySource, Site};
use halo_runtime::store::StoredEvent;
use halo_runtime::{Evidence, Failure};
use jiff::Timestamp;

use crate::console;
use crate::display::format::{clipped, usage};

/// Of a prompt, a reply or a value, unless whole texts are asked for.
const SHOWN: usize = 100;
const EVIDENCE_SHOWN: usize = 10;
const TIME_WIDTH: usize = 10;
const LABEL_WIDTH: usize = 10;

pub struct Timeline {
    is_full: bool,
    start: Option<Timestamp>,
}

impl Timeline {
    pub fn new(is_full: bool) -> Self {
        Self { is_full, start: None }
    }

    /// Empty for an event that adds nothing for a reader.
    pub fn event(&mut self, stored: &StoredEvent) -> String {
        let Some(record) = stored.record() else { return self.line("", "event", &self.text(&stored.json)) };
        let time = record.time.parse::<Timestamp>().unwrap_or_default();
        let offset = time.duration_since(*self.start.get_or_insert(time)).as_secs_f64();
        self.describe(&record.event)
            .map_or_else(String::new, |(label, what)| self.line(&format!("{offset:.3}s"), label, &what))
    }

    pub fn prompt(&self, prompt: &str) -> String {
        self.line("", "  prompt", &self.text(prompt))
    }

    fn line(&self, time: &str, label: &str, what: &str) -> String {
        let what = console::printable(what).replace('\n', &format!("\n{:1$}", "", TIME_WIDTH + LABEL_WIDTH + 3));
        format!("{}\n", format!("{time:>TIME_WIDTH$}  {label:LABEL_WIDTH$} {what}").trim_end())
    }

    fn text(&self, text: &str) -> String {
        if self.is_full { text.into() } else { clipped(text, SHOWN) }
    }

    fn failure(&self, failure: &Failure) -> String {
        let issues = failure.issues.iter().take(if self.is_full { usize::MAX } else { 3 });
        let issues: String = issues.map(|issue| format!("\n{issue}")).collect();
        format!("{}: {}{issues}", failure.kind, failure.message)
    }

    /// What happens inside a call has an indented label.
    fn describe(&self, event: &Event) -> Option<(&'static str, String)> {
        let about = |Site { step, .. }: &Site, what: &str| format!("{step}: {what}");
        let score = |score: &Option<f64>| score.map(|score| format!(" with {score:.2}")).unwrap_or_default();
        let outcome = |is_error: &bool| if *is_error { "failed" } else { "succeeded" };
        Some(match event {
            Event::TaskStarted { pipeline } => ("started", pipeline.clone()),
            Event::TaskCompleted => ("completed", String::new()),
            Event::TaskHalted { reason } => ("halted", reason.clone()),
            Event::TaskFailed { error } => ("failed", self.failure(error)),
            Event::TaskPaused { reason } => ("paused", self.text(reason)),
            Event::Printed { text } => ("print", self.text(text)),
            Event::Logged { text } => ("log", self.text(text)),
            Event::Notice { message } => ("note", message.clone()),
            Event::PolicyViolation { step, message } => ("violation", format!("{step}: {message}")),
            Event::StepCaught { error } => ("caught", self.failure(error)),
            Event::ToolCalled { tool, method, is_error, .. } => {
                ("tool", format!("{tool}.{method} {}", outcome(is_error)))
            }
            Event::Answered { answer, .. } => ("answered", self.text(&answer.to_string())),
            Event::CycleStarted { cycle } => ("cycle", cycle.to_string()),
            Event::LoopGuardDecision { decision: GuardDecision::Continue, .. } => ("loop", "goes on".into()),
            Event::LoopGuardDecision { cycle, .. } => ("loop", format!("reached its cap in cycle {cycle}")),
            Event::WorkflowTerminated { cycle, reason } => ("loop", format!("ended in cycle {cycle}: {reason}")),
            Event::DriverStarted { site, rules, .. } => {
                let rules = if rules.is_empty() { String::new() } else { format!(" with {}", rules.join(", ")) };
                ("call", format!("{} on {}{rules}", site.step, site.model))
            }
            Event::DriverToolUse { name, args, .. } => ("  tool", format!("{name} {}", self.text(&args.to_string()))),
            Event::DriverToolResult { is_error, .. } => ("  tool", outcome(is_error).into()),
            Event::DriverFinished { outcome: DriverOutcome::Success, .. } => return None,
            Event::DriverFinished { site, outcome: DriverOutcome::Failed } => ("  ended", about(site, "badly")),
            Event::DriverFinished { site, .. } => ("  ended", about(site, "cancelled")),
            Event::ReplyReused { site, source: ReplySource::Cache, .. } => ("  reused", about(site, "from the cache")),
            Event::ReplyReused { site, .. } => ("  reused", about(site, "from the row's failed task")),
            Event::ModelReplied { site, text, usage: used } => {
                ("  reply", format!("{}\n{}", about(site, &usage(*used)), self.text(text)).trim_end().into())
            }
            Event::ModelFailed { site, error, .. } => ("  fault", about(site, &self.failure(error))),
            Event::ReplyRejected { site, error, repair } => {
                let hint =
                    repair.as_ref().map(|rule| format!("\n`{rule}` would have recovered it")).unwrap_or_default();
                ("  rejected", about(site, &(self.failure(error) + &hint)))
            }
            Event::Evidence { site, evidence } => {
                let shown = evidence.iter().take(if self.is_full { usize::MAX } else { EVIDENCE_SHOWN });
                let lines = shown.map(|Evidence { path, source, start, end, text, .. }| {
                    let text = text.as_ref().map_or("(withheld)".into(), |text| self.text(&format!("{text:?}")));
                    format!("\n{path} at {source} {start}..{end}: {text}")
                });
                ("  evidence", about(site, &format!("{} found{}", evidence.len(), lines.collect::<String>())))
            }
            Event::CallRetried { step, attempt, delay_ms, .. } => {
                ("  retry", format!("{step}: number {attempt}, after {delay_ms}ms"))
            }
            Event::CallCorrected { site, attempt } => ("  correct", about(site, &format!("number {attempt}"))),
            Event::CallCascaded { site, next } => ("  cascade", about(site, &format!("from {} to {next}", site.model))),
            Event::CoercionSuccess { site, changes, .. } => {
                let changes: Vec<_> =
                    changes.iter().map(|change| format!("{} at {}", change.transform, change.path)).collect();
                ("  repair", about(site, &self.text(&changes.join(", "))))
            }
            Event::CoercionFail { site, reason } => ("  repair", about(site, &format!("failed: {reason}"))),
            Event::StructuredApplied { site, mode } => ("  schema", about(site, &format!("enforced by {mode}"))),
            Event::StructuredSkipped { site, reason } => ("  schema", about(site, &format!("skipped: {reason}"))),
            Event::GrammarPass { site } => ("  grammar", about(site, "passed")),
            Event::GrammarFail { site, reason } => ("  grammar", about(site, &format!("failed: {reason}"))),
            Event::GrammarSkipped { site, reason } => ("  grammar", about(site, &format!("skipped: {reason}"))),
            Event::PrecheckPass { site, score: got } => ("precheck", about(site, &format!("passed{}", score(got)))),
            Event::PrecheckFail { site, score: got, missing, feedback } => {
                let causes = missing.iter().map(|name| format!("`{name}` is missing")).chain(feedback.clone());
                let causes: String = causes.map(|cause| format!("\n{}", self.text(&cause))).collect();
                ("precheck", about(site, &format!("failed{}{causes}", score(got))))
            }
            Event::ReasoningValidation { site, result, score } => {
                ("consensus", about(site, &format!("{result} with {score:.2}")))
            }
            Event::PartialText { .. } | Event::Progress { .. } => return None,
        })
    }
}
