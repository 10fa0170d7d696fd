//! Agents, and each place where one is called.

use std::time::Duration;

use halo_syntax::Span;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    AgentId, Condition, Expr, ModelId, Param, PipelineId, Quoting, Rules, ToolCall, ToolId, TypeId, ValueRules,
};

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub model: ModelId,
    pub system: Option<String>,
    pub span: Span,
}

/// One call site, with the agent's, the pipeline's and the step's settings already merged.
#[derive(Clone, Debug)]
pub struct AgentCall {
    pub agent: AgentId,
    /// The method's name; `None` for `prompt`.
    pub task: Option<String>,
    /// Names the call in events: the binding, else `Agent.method`.
    pub step: String,
    pub instructions: Vec<Expr>,
    /// Ends with the flowing value, unless it is read elsewhere in the call or withheld.
    pub inputs: Vec<Input>,
    pub examples: Option<Examples>,
    /// A list of `Message`s.
    pub history: Option<Expr>,
    /// `tool: T`: called first, and its result is one more input.
    pub first_tool: Option<FirstTool>,
    /// What the agent may choose to call.
    pub offered: Vec<Offer>,
    /// The type that flowed back to this call. Never `Any`.
    pub expected: Option<TypeId>,
    /// `@correct`, `@cascade` or `catch` has to see a mismatch here, not at the boundary.
    pub validates: bool,
    /// Those of the binding or the result that the reply becomes, so that a miss can be sent back.
    pub value_rules: ValueRules,
    /// Those `@expect`s of `value_rules` that read only the reply, as a schema's do.
    pub consistency: Vec<Condition>,
    /// What holds for the whole reply, because it is put into a field that says so.
    pub quoting: Option<Quoting>,
    /// Some part of the reply has to be found in the call's sources. Such a call validates.
    pub quotes: bool,
    pub settings: Settings,
    pub max_steps: Option<u32>,
    /// A learned model declines the inputs on which it would be right less often than this.
    pub precision: Option<f64>,
    pub builtin_tools: Vec<String>,
    pub directives: Directives,
    pub rules: Rules,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Input {
    /// The argument's name, or the path as written. The flowing value has none.
    pub label: Option<String>,
    /// Names it as a source: the label, else what the pipeline calls the value.
    pub name: String,
    pub value: Expr,
}

impl AgentCall {
    /// Whether its examples may differ from one input to the next, because it shows only the nearest.
    pub fn picks_examples(&self) -> bool {
        self.examples.as_ref().is_some_and(|examples| examples.nearest.is_some())
    }
}

#[derive(Clone, Debug)]
pub struct Examples {
    /// A list of `{ input, output }`.
    pub list: Expr,
    /// The type of the call's input or, if it has several, of an object that holds each under its name.
    pub input: TypeId,
    /// Only this many are shown: those whose inputs are nearest in meaning to the call's.
    pub nearest: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum FirstTool {
    Tool(Box<ToolCall>),
    Pipeline(PipelineId, Vec<Option<Expr>>),
}

#[derive(Clone, Debug)]
pub struct Offer {
    /// As the agent's `equips` spells it.
    pub name: String,
    pub target: Equipment,
    /// The arguments that the call gives, and that the model neither sees nor chooses.
    pub bound: Vec<(SmolStr, Expr)>,
}

impl Offer {
    /// The parameters that are left for the model to give.
    pub fn unbound<'p>(&self, params: &'p [Param]) -> impl Iterator<Item = &'p Param> {
        params.iter().filter(|param| self.bound.iter().all(|(name, _)| *name != param.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Equipment {
    Tool(ToolId),
    Pipeline(PipelineId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
    pub seed: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// The answer ends before the first of these. None is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
}

impl Settings {
    /// Where a model that wrote this text would have stopped: before the stop sequence that is complete first.
    pub fn stop_in(&self, text: &str) -> Option<usize> {
        let found = self.stop.iter().filter_map(|stop| text.find(stop).map(|start| (start + stop.len(), start)));
        found.min().map(|(_, start)| start)
    }
}

/// How much a model reasons before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl Effort {
    pub const ALL: [Self; 7] = [Self::None, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    /// As a program and the APIs spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

/// An agent's own directive wins over the same one on the pipeline that calls it.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub retry: Option<Retry>,
    /// The agent's alone: on a pipeline `@timeout` bounds the whole run.
    pub timeout: Option<Duration>,
    pub correct: u32,
    pub cascade: Vec<ModelId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub times: u32,
    /// A fixed wait. With none, the default backoff.
    pub delay: Option<Duration>,
}

/// What runs a model id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelKind {
    Api,
    Local,
    /// A file that `halo learn` wrote.
    Learned,
    Cli,
}

impl ModelKind {
    /// Whether Halo runs it itself, so that it is free and can be given a call's sources.
    pub fn is_in_process(self) -> bool {
        matches!(self, Self::Local | Self::Learned)
    }
}
