//! What a run starts from, and how it ends.

pub mod question;

use std::collections::BTreeSet;

use halo_check::ir::{AgentCall, IndexUse, ModelId, PipelineId, Program};
use serde::{Deserialize, Serialize};

use self::question::OpenQuestion;
use crate::effect::{EffectKey, Model, Question};
use crate::evidence::Evidence;
use crate::exit_code;
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;

/// The inputs of a run. Together with the program's source, they determine the requests that the run makes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub pipeline: PipelineId,
    /// An object, which the machine validates.
    pub args: Value,
    /// Indexed by [`ModelId`].
    pub models: std::sync::Arc<[Model]>,
}

pub fn find_pipeline(program: &Program, name: &str) -> Result<PipelineId, Failure> {
    let found = program.named_pipelines.iter().find(|(known, _)| known == name);
    found.map(|(_, id)| *id).ok_or_else(|| {
        let names: Vec<_> = program.named_pipelines.iter().map(|(known, _)| known.as_str()).collect();
        let failure = Failure::new(ErrorKind::InputError, format!("there is no pipeline `{name}`"));
        match halo_check::nearest(name, &names) {
            Some(near) => failure.with_help(format!("did you mean `{near}`?")),
            None if names.is_empty() => failure,
            None => failure.with_help(format!("the program has {}", names.join(", "))),
        }
    })
}

/// The pipelines that a run of `entry` can reach, itself included.
pub fn reachable(program: &Program, entry: PipelineId) -> BTreeSet<PipelineId> {
    let mut reached = BTreeSet::from([entry]);
    let mut waiting = vec![entry];
    while let Some(pipeline) = waiting.pop() {
        waiting.extend(program[pipeline].callees.iter().filter(|callee| reached.insert(**callee)));
    }
    reached
}

/// The agent calls that a run of `entry` can make, each with its own model and then its cascade.
pub fn reachable_calls(program: &Program, entry: PipelineId) -> impl Iterator<Item = (&AgentCall, Vec<ModelId>)> {
    reachable(program, entry).into_iter().flat_map(|pipeline| &program[pipeline].agent_calls).map(|call| {
        let call = &program[*call];
        let own = program[call.agent].model;
        (call, std::iter::once(own).chain(call.directives.cascade.iter().copied()).collect())
    })
}

pub fn reachable_index_uses(program: &Program, entry: PipelineId) -> impl Iterator<Item = &IndexUse> {
    reachable(program, entry).into_iter().flat_map(|pipeline| &program[pipeline].index_uses)
}

/// The lowest `MaxSpend` of any call that a run of `entry` can make.
pub fn max_spend(program: &Program, entry: PipelineId) -> Option<f64> {
    let of_agents = reachable_calls(program, entry).filter_map(|(call, _)| call.rules.max_spend);
    of_agents.chain(reachable_index_uses(program, entry).filter_map(|it| it.max_spend)).reduce(f64::min)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredEnding", into = "StoredEnding")]
pub enum Ending {
    Completed(Completion),
    Failed(Failure),
    /// Stopped by a gate, a precheck, a loop's cycle limit or a refused `yield`, or cancelled (with the reason
    /// [`Ending::CANCELLED`]).
    Halted(String),
    /// Nothing else can go on until one of these is answered.
    Paused(Vec<(EffectKey, Question)>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub output: Value,
    /// Where the run's quoted values were found.
    pub evidence: Vec<Evidence>,
    pub remarks: Remarks,
}

/// How a result was reached, if that was not clean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remarks {
    /// Those of the `@check`s that do not hold, each once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// How many replies `@correct` sent back.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub corrections: u64,
    /// How many of the accepted replies `Repair` had changed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub repairs: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Remarks {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl From<Value> for Completion {
    fn from(output: Value) -> Self {
        Self { output, evidence: Vec::new(), remarks: Remarks::default() }
    }
}

/// The serialized form of [`Ending`]. `completed` holds the output directly, and that may be any JSON, so there is no
/// room for more in it. A run with evidence or remarks therefore uses a separate variant.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredEnding {
    Completed(Value),
    CompletedWithEvidence(Value, Vec<Evidence>),
    CompletedWithRemarks(Value, Vec<Evidence>, Remarks),
    Failed(Failure),
    Halted(String),
    Paused(Vec<(EffectKey, Question)>),
}

impl From<Ending> for StoredEnding {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Completed(Completion { output, evidence, remarks }) => {
                match (evidence.is_empty(), remarks.is_empty()) {
                    (true, true) => Self::Completed(output),
                    (false, true) => Self::CompletedWithEvidence(output, evidence),
                    (_, false) => Self::CompletedWithRemarks(output, evidence, remarks),
                }
            }
            Ending::Failed(failure) => Self::Failed(failure),
            Ending::Halted(reason) => Self::Halted(reason),
            Ending::Paused(questions) => Self::Paused(questions),
        }
    }
}

impl From<StoredEnding> for Ending {
    fn from(stored: StoredEnding) -> Self {
        match stored {
            StoredEnding::Completed(output) => Self::Completed(output.into()),
            StoredEnding::CompletedWithEvidence(output, evidence) => {
                Self::Completed(Completion { evidence, ..output.into() })
            }
            StoredEnding::CompletedWithRemarks(output, evidence, remarks) => {
                Self::Completed(Completion { output, evidence, remarks })
            }
            StoredEnding::Failed(failure) => Self::Failed(failure),
            StoredEnding::Halted(reason) => Self::Halted(reason),
            StoredEnding::Paused(questions) => Self::Paused(questions),
        }
    }
}

impl Ending {
    pub const CANCELLED: &str = "cancelled";

    pub fn status(&self) -> &'static str {
        match self {
            Self::Completed(_) => "completed",
            Self::Failed(_) => "failed",
            Self::Halted(_) => "halted",
            Self::Paused(_) => "paused",
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Completed(_) => exit_code::SUCCESS,
            Self::Failed(_) => exit_code::FAILED,
            Self::Halted(_) => exit_code::HALTED,
            Self::Paused(_) => exit_code::PAUSED,
        }
    }

    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Completed(_) | Self::Failed(_) => None,
            Self::Halted(reason) => Some(reason.clone()),
            Self::Paused(questions) => {
                Some(questions.iter().map(|(_, question)| question.to_string()).collect::<Vec<_>>().join("; "))
            }
        }
    }

    pub fn evidence(&self) -> &[Evidence] {
        if let Self::Completed(completion) = self { &completion.evidence } else { &[] }
    }

    /// `None` unless the run completed and was not clean.
    pub fn remarks(&self) -> Option<&Remarks> {
        if let Self::Completed(completion) = self {
            Some(&completion.remarks).filter(|remarks| !remarks.is_empty())
        } else {
            None
        }
    }

    /// What a paused run waits for, the oldest question first.
    pub fn questions(&self) -> Vec<OpenQuestion> {
        if let Self::Paused(open) = self { open.iter().map(OpenQuestion::of).collect() } else { Vec::new() }
    }

    /// The object that `--json` prints.
    pub fn summary<'a>(&'a self, run: Option<&'a str>) -> Summary<'a> {
        Summary { run, status: self.status(), details: self.details(), questions: self.questions() }
    }

    pub fn details(&self) -> Details<'_> {
        let output = if let Self::Completed(completion) = self { Some(&completion.output) } else { None };
        let error = if let Self::Failed(error) = self { Some(error) } else { None };
        Details { output, evidence: self.evidence(), remarks: self.remarks(), reason: self.reason(), error }
    }
}

#[derive(Serialize)]
pub struct Summary<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<&'a str>,
    status: &'static str,
    #[serde(flatten)]
    details: Details<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<OpenQuestion>,
}

/// The fields that say how a run ended, in every JSON object that shows one.
#[derive(Serialize)]
pub struct Details<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a Value>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    evidence: &'a [Evidence],
    #[serde(flatten)]
    remarks: Option<&'a Remarks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Failure>,
}

impl std::fmt::Display for Question {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Yield { message, .. } => f.write_str(message),
            Self::Approval { agent, tool, args } => write!(f, "may `{agent}` call `{tool}` with {args}?"),
            Self::Listen { event } => write!(f, "waiting for `{event}`"),
            Self::OutcomeUnknown { action } => {
                write!(f, "outcome unknown: {action} was cut short; retry it or fail it?")
            }
        }
    }
}
