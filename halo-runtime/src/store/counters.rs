//! Counts events as they are stored, for the health report. There is one total per second and series.

use std::collections::HashMap;
use std::sync::Arc;

use halo_core::effect::Usage;
use halo_core::event::{Event, RepairStage, Site};
use rusqlite::{Connection, params};
use smol_str::SmolStr;

use super::{Result, Sql, signed};

/// Cost is counted in whole billionths of a dollar.
pub(crate) const COST_UNITS: f64 = 1e9;

/// The names of the measures. They are stored in the database, so they must not change. The comment on a measure says
/// what its `detail` column holds.
pub(crate) mod measure {
    pub const RUN: &str = "run";
    /// The status.
    pub const ENDING: &str = "ending";
    /// The error's type.
    pub const ERROR: &str = "error";
    /// The rules in force, one on each line.
    pub const CALL: &str = "call";
    pub const REPLY: &str = "reply";
    /// The error's type.
    pub const FAULT: &str = "fault";
    /// The `Repair` rule that would have recovered the reply, if any.
    pub const REJECTION: &str = "rejection";
    /// A rejection of a reply that also counts as a coercion.
    pub const REPAIRED_REJECTION: &str = "repaired_rejection";
    pub const CORRECTION: &str = "correction";
    pub const CASCADE: &str = "cascade";
    /// The repair stage.
    pub const COERCION: &str = "coercion";
    pub const COERCION_FAILURE: &str = "coercion_failure";
    /// The name of the transform.
    pub const TRANSFORM: &str = "transform";
    /// For this measure and the next three, the outcome.
    pub const STRUCTURED: &str = "structured";
    pub const GRAMMAR: &str = "grammar";
    pub const PRECHECK: &str = "precheck";
    pub const CONSENSUS: &str = "consensus";
    pub const INPUT_TOKENS: &str = "input_tokens";
    pub const OUTPUT_TOKENS: &str = "output_tokens";
    pub const COST: &str = "cost";
    /// A reply of a model that has no known price.
    pub const UNPRICED: &str = "unpriced";
}

pub(crate) const STAGES: [&str; 4] = ["extract", "tolerant", "repair", "semantic"];

#[derive(PartialEq, Eq, Hash)]
struct Series {
    file: Arc<str>,
    step: SmolStr,
    model: SmolStr,
    measure: &'static str,
    detail: SmolStr,
}

/// The increments that one transaction adds to the counts.
#[derive(Default)]
pub(crate) struct Counters {
    totals: HashMap<Series, i64>,
    /// Whether `Repair` changed the latest reply. A reply and the verdict on it are stored together.
    is_repaired: bool,
}

impl Counters {
    pub fn count(&mut self, file: &Arc<str>, event: &Event) {
        use measure::*;
        let whole_run = &Site::default();
        let mut add = |site: &Site, measure, detail: &str, amount: i64| {
            let (step, model) = (site.step.as_str().into(), site.model.as_str().into());
            *self
                .totals
                .entry(Series { file: file.clone(), step, model, measure, detail: detail.into() })
                .or_default() += amount;
        };
        if let Event::ModelReplied { site, usage, .. } | Event::ModelFailed { site, usage, .. } = event {
            let Usage { input_tokens, output_tokens, cost } = *usage;
            // A provider's figures are untrusted, so they are clamped to keep the sums from overflowing.
            add(site, INPUT_TOKENS, "", signed(input_tokens.min(u32::MAX.into())));
            add(site, OUTPUT_TOKENS, "", signed(output_tokens.min(u32::MAX.into())));
            cost.into_iter().for_each(|cost| add(site, COST, "", (cost.clamp(0.0, 1e4) * COST_UNITS).round() as i64));
        }
        let mut add = |site: &Site, measure, detail: &str| add(site, measure, detail, 1);
        match event {
            Event::TaskStarted { .. } => add(whole_run, RUN, ""),
            Event::TaskCompleted => add(whole_run, ENDING, "completed"),
            Event::TaskHalted { .. } => add(whole_run, ENDING, "halted"),
            Event::TaskFailed { error } => {
                add(whole_run, ENDING, "failed");
                add(whole_run, ERROR, &error.kind.to_string());
            }
            Event::DriverStarted { site, rules, .. } => add(site, CALL, &rules.join("\n")),
            // Embeddings have a cost, but nothing in them could be repaired or rejected, so they would dilute those rates.
            Event::ModelReplied { text, usage: Usage { input_tokens: 1.., output_tokens: 0, .. }, .. }
                if text.is_empty() => {}
            Event::ModelReplied { site, usage, .. } => {
                self.is_repaired = false;
                add(site, REPLY, "");
                if usage.cost.is_none() {
                    add(site, UNPRICED, "");
                }
            }
            Event::ModelFailed { site, error, .. } => add(site, FAULT, &error.kind.to_string()),
            Event::ReplyRejected { site, repair, .. } => {
                add(site, REJECTION, repair.as_deref().unwrap_or(""));
                if std::mem::take(&mut self.is_repaired) {
                    add(site, REPAIRED_REJECTION, "");
                }
            }
            Event::CallCorrected { site, .. } => add(site, CORRECTION, ""),
            Event::CallCascaded { site, .. } => add(site, CASCADE, ""),
            Event::CoercionSuccess { site, stage, transforms, .. } => {
                self.is_repaired = true;
                add(site, COERCION, stage_name(*stage));
                transforms.iter().for_each(|transform| add(site, TRANSFORM, transform));
            }
            Event::CoercionFail { site, .. } => add(site, COERCION_FAILURE, ""),
            Event::StructuredApplied { site, .. } => add(site, STRUCTURED, "applied"),
            Event::StructuredSkipped { site, .. } => add(site, STRUCTURED, "skipped"),
            Event::GrammarPass { site } => add(site, GRAMMAR, "pass"),
            Event::GrammarFail { site, .. } => add(site, GRAMMAR, "fail"),
            Event::GrammarSkipped { site, .. } => add(site, GRAMMAR, "skipped"),
            Event::PrecheckPass { site, .. } => add(site, PRECHECK, "pass"),
            Event::PrecheckFail { site, .. } => add(site, PRECHECK, "fail"),
            Event::ReasoningValidation { site, result, .. } => add(site, CONSENSUS, result),
            _ => {}
        }
    }

    pub fn write(self, db: &Connection, now: i64) -> Result<()> {
        for (Series { file, step, model, measure, detail }, amount) in self.totals {
            let series = params![file, step.as_str(), model.as_str(), measure, detail.as_str()];
            let sql = "SELECT id FROM series WHERE file = ? AND step = ? AND model = ? AND measure = ? AND detail = ?";
            let id: i64 = match db.one(sql, series, |row| Ok(row.get(0)?))? {
                Some(id) => id,
                None => db
                    .change("INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?)", series)
                    .map(|_| db.last_insert_rowid())?,
            };
            db.change(
                "INSERT INTO counts VALUES (?1 / 1000, ?2, ?3, ?1) ON CONFLICT DO UPDATE SET total = total + ?3, latest = ?1",
                [now, id, amount],
            )?;
        }
        Ok(())
    }
}

fn stage_name(stage: RepairStage) -> &'static str {
    STAGES[stage as usize]
}
