//! The events that a run reports. They are all variants of one enum, and go to one stream.

use serde::{Deserialize, Serialize};

pub use crate::effect::ReplySource;
use crate::effect::{Origin, Usage};
use crate::evidence::Evidence;
use crate::failure::Failure;
use crate::json::deserialize_buffered;
pub use crate::json::{Change, RepairStage};
use crate::value::Value;

/// Which call an event is about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Site {
    /// The name of the step's binding, or `Agent.method` if it has none.
    pub step: String,
    pub model: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriverOutcome {
    Success,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardDecision {
    Continue,
    MaxCyclesReached,
}

#[rustfmt::skip] // One line for each event reads as a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    TaskStarted { pipeline: String },
    TaskCompleted,
    TaskHalted { reason: String },
    TaskFailed { error: Failure },
    TaskPaused { reason: String },

    /// `System.Print`.
    Printed { text: String },
    /// `System.Log`.
    Logged { text: String },
    /// Something that the person running the program should know.
    Notice { message: String },
    /// Emitted only if a policy has the `LogViolation` rule.
    PolicyViolation { step: String, message: String },
    StepCaught { error: Failure },
    /// A pipeline's own call of a tool.
    ToolCalled { step: String, tool: String, method: String, is_error: bool },
    /// A person's answer, or an awaited event, has arrived. Release 0.1.0 stored no `question`.
    Answered { #[serde(deserialize_with = "deserialize_buffered")] answer: Value, question: Option<String> },

    CycleStarted { cycle: u64 },
    LoopGuardDecision { cycle: u64, decision: GuardDecision },
    WorkflowTerminated { cycle: u64, reason: String },

    /// `rules` lists the adaptive rules and directives that are on, as they would be written.
    DriverStarted { #[serde(flatten)] site: Site, agent: String, driver: String, rules: Vec<String> },
    DriverToolUse { call_id: String, name: String, #[serde(deserialize_with = "deserialize_buffered")] args: Value },
    DriverToolResult { call_id: String, is_error: bool },
    DriverFinished { #[serde(flatten)] site: Site, outcome: DriverOutcome },

    /// The next `ModelReplied` cost nothing. `saved` is what that reply cost at first.
    ReplyReused { #[serde(flatten)] site: Site, source: ReplySource, saved: Usage },
    /// `text` is the raw reply, after `Redact`.
    ModelReplied { #[serde(flatten)] site: Site, text: String, #[serde(flatten)] usage: Usage },
    ModelFailed { #[serde(flatten)] site: Site, error: Failure, #[serde(flatten)] usage: Usage },
    /// A reply broke a policy or its type. `repair` is the smallest setting that would have saved it.
    ReplyRejected { #[serde(flatten)] site: Site, error: Failure, repair: Option<String> },
    /// Where the quoted values of an accepted reply were found.
    Evidence { #[serde(flatten)] site: Site, evidence: Vec<Evidence> },
    CallRetried { step: String, attempt: u32, delay_ms: u64, message: String },
    CallCorrected { #[serde(flatten)] site: Site, attempt: u32 },
    CallCascaded { #[serde(flatten)] site: Site, next: String },

    /// `stage` is the last repair stage that changed anything.
    #[serde(rename = "output.coercion.success")]
    CoercionSuccess { #[serde(flatten)] site: Site, stage: RepairStage, transforms: Vec<String>, changes: Vec<Change>, #[serde(default)] unlisted_changes: usize },
    #[serde(rename = "output.coercion.fail")]
    CoercionFail { #[serde(flatten)] site: Site, reason: String },
    #[serde(rename = "structured.applied")]
    StructuredApplied { #[serde(flatten)] site: Site, mode: String },
    #[serde(rename = "structured.skipped")]
    StructuredSkipped { #[serde(flatten)] site: Site, reason: String },
    #[serde(rename = "grammar.enforce.pass")]
    GrammarPass { #[serde(flatten)] site: Site },
    #[serde(rename = "grammar.enforce.fail")]
    GrammarFail { #[serde(flatten)] site: Site, reason: String },
    #[serde(rename = "grammar.enforce.skipped")]
    GrammarSkipped { #[serde(flatten)] site: Site, reason: String },
    #[serde(rename = "aros.reasoning.precheck.pass")]
    PrecheckPass { #[serde(flatten)] site: Site, score: Option<f64> },
    #[serde(rename = "aros.reasoning.precheck.fail")]
    PrecheckFail { #[serde(flatten)] site: Site, score: Option<f64>, missing: Vec<String>, feedback: Option<String> },
    /// `Consensus`. `result` is `pass` or `fail`.
    #[serde(rename = "reasoning.validation")]
    ReasoningValidation { #[serde(flatten)] site: Site, result: String, score: f64 },

    /// Transient: the next piece of a reply that nothing has validated yet.
    PartialText { #[serde(flatten)] site: Site, #[serde(flatten)] origin: Origin, text: String },
    /// Transient: long work such as a download. It is over when `done` reaches `total`.
    Progress { what: String, done: u64, total: u64 },
}

impl Event {
    /// A transient event is only for live display. It is not stored, and has no sequence number.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::PartialText { .. } | Self::Progress { .. })
    }
}

/// An event with its run id, sequence number and time. It is one line of `--events`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    pub run: String,
    /// Counted from 1.
    pub seq: u64,
    /// RFC 3339, in UTC.
    pub time: String,
}
