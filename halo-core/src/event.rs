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
    /// The model's id.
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
    /// The run of `pipeline` has started.
    TaskStarted { pipeline: String },
    /// The run has ended with a valid result.
    TaskCompleted,
    /// The run was stopped for this `reason`, such as a false gate.
    TaskHalted { reason: String },
    /// The run has ended with this `error`.
    TaskFailed { error: Failure },
    /// The run waits for a person or an event, and `reason` says what for.
    TaskPaused { reason: String },

    /// `System.Print` was given this `text`.
    Printed { text: String },
    /// `System.Log` was given this `text`.
    Logged { text: String },
    /// A `message` for the person who runs the program, such as that the fallback model is in use.
    Notice { message: String },
    /// The call at `step` broke a rule, as `message` says. It is reported only under the `LogViolation` rule.
    PolicyViolation { step: String, message: String },
    /// A stage failed with this `error`, and its `catch` runs in its place.
    StepCaught { error: Failure },
    /// The pipeline itself called a `method` of a `tool` at `step`. `is_error` is true if that failed.
    ToolCalled { step: String, tool: String, method: String, is_error: bool },
    /// A person's `answer`, or an awaited event, has arrived for the `question` with this id. Release 0.1.0 stored no
    /// id.
    Answered { #[serde(deserialize_with = "deserialize_buffered")] answer: Value, question: Option<String> },

    /// An `until` loop has started the `cycle` with this number, counted from 1.
    CycleStarted { cycle: u64 },
    /// The condition of an `until` loop did not hold after this `cycle`. The `decision` is `continue` or
    /// `max_cycles_reached`.
    LoopGuardDecision { cycle: u64, decision: GuardDecision },
    /// An `until` loop has ended after this `cycle`, for this `reason`.
    WorkflowTerminated { cycle: u64, reason: String },

    /// A call of `agent` has started on this `driver`. `rules` lists the adaptive rules and directives that are on, as
    /// they would be written.
    DriverStarted { #[serde(flatten)] site: Site, agent: String, driver: String, rules: Vec<String> },
    /// The agent asked for the tool `name` with these `args`. Its result has the same `call_id`.
    DriverToolUse { call_id: String, name: String, #[serde(deserialize_with = "deserialize_buffered")] args: Value },
    /// The tool call with this `call_id` has ended. `is_error` is true if it failed.
    DriverToolResult { call_id: String, is_error: bool },
    /// A call of an agent has ended. The `outcome` is `success`, `failed` or `cancelled`.
    DriverFinished { #[serde(flatten)] site: Site, outcome: DriverOutcome },

    /// The reply that follows cost nothing, because it came from this `source`: `cache` or `failed_task`. `saved` has
    /// the tokens and the cost that it took at first.
    ReplyReused { #[serde(flatten)] site: Site, source: ReplySource, saved: Usage },
    /// A model has replied. `text` is the raw reply, after `Redact`.
    ModelReplied { #[serde(flatten)] site: Site, text: String, #[serde(flatten)] usage: Usage },
    /// A request to a model failed with this `error`.
    ModelFailed { #[serde(flatten)] site: Site, error: Failure, #[serde(flatten)] usage: Usage },
    /// A reply broke a policy or its type, as `error` says. `repair` is the smallest setting that would have saved it,
    /// if there is one.
    ReplyRejected { #[serde(flatten)] site: Site, error: Failure, repair: Option<String> },
    /// `evidence` says where the quoted values of an accepted reply were found.
    Evidence { #[serde(flatten)] site: Site, evidence: Vec<Evidence> },
    /// The call at `step` failed with `message`, and is made again in `delay_ms` milliseconds. `attempt` counts its
    /// retries.
    CallRetried { step: String, attempt: u32, delay_ms: u64, message: String },
    /// `@correct` sent a rejected reply back to the model. `attempt` counts the call's corrections.
    CallCorrected { #[serde(flatten)] site: Site, attempt: u32 },
    /// `@cascade` gave the call to the `next` model.
    CallCascaded { #[serde(flatten)] site: Site, next: String },

    /// `Repair` changed a reply. `transforms` names what it did, and `stage` is the last stage that changed anything.
    /// Each of `changes` has a `stage`, a `transform` and a `path`. Past 100 changes only the first of each transform
    /// is listed, and `unlisted_changes` counts the rest.
    #[serde(rename = "output.coercion.success")]
    CoercionSuccess { #[serde(flatten)] site: Site, stage: RepairStage, transforms: Vec<String>, changes: Vec<Change>, #[serde(default)] unlisted_changes: usize },
    /// `Repair` could not save a reply, for this `reason`.
    #[serde(rename = "output.coercion.fail")]
    CoercionFail { #[serde(flatten)] site: Site, reason: String },
    /// `Structured` held the model to the type in this `mode`, such as `json_schema`.
    #[serde(rename = "structured.applied")]
    StructuredApplied { #[serde(flatten)] site: Site, mode: String },
    /// A mode of `Structured` was not used, for this `reason`.
    #[serde(rename = "structured.skipped")]
    StructuredSkipped { #[serde(flatten)] site: Site, reason: String },
    /// A reply met `EnforceGrammar`.
    #[serde(rename = "grammar.enforce.pass")]
    GrammarPass { #[serde(flatten)] site: Site },
    /// A reply broke `EnforceGrammar`, for this `reason`.
    #[serde(rename = "grammar.enforce.fail")]
    GrammarFail { #[serde(flatten)] site: Site, reason: String },
    /// `EnforceGrammar` did not apply, for this `reason`.
    #[serde(rename = "grammar.enforce.skipped")]
    GrammarSkipped { #[serde(flatten)] site: Site, reason: String },
    /// `Precheck` passed. `score` is the validator's, if one was called.
    #[serde(rename = "aros.reasoning.precheck.pass")]
    PrecheckPass { #[serde(flatten)] site: Site, score: Option<f64> },
    /// `Precheck` failed. `missing` lists the required names that were absent or empty. `score` and `feedback` are the
    /// validator's, if one was called.
    #[serde(rename = "aros.reasoning.precheck.fail")]
    PrecheckFail { #[serde(flatten)] site: Site, score: Option<f64>, missing: Vec<String>, feedback: Option<String> },
    /// `Consensus` compared its samples. `score` is how far they agree, and `result` is `pass` or `fail`.
    #[serde(rename = "reasoning.validation")]
    ReasoningValidation { #[serde(flatten)] site: Site, result: String, score: f64 },

    /// Transient: `text` is the next piece of a reply that nothing has validated yet.
    PartialText { #[serde(flatten)] site: Site, #[serde(flatten)] origin: Origin, text: String },
    /// Transient: `what` names long work, such as a download. It is over when `done` reaches `total`.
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
    /// Which event this is.
    #[serde(flatten)]
    pub event: Event,
    /// The run's id.
    pub run: String,
    /// The event's number in its run, counted from 1.
    pub seq: u64,
    /// When it happened, as RFC 3339 in UTC.
    pub time: String,
}
