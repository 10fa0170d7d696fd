//! Pipelines and their stages.

use std::time::Duration;

use halo_syntax::Span;
use smol_str::SmolStr;

use super::{CallId, Condition, Expr, IndexUse, OneOf, PipelineId, SlotId, SoftCheck, ToolCall, TypeId};

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub name: String,
    pub doc: Option<String>,
    /// Parameter `n` lives in slot `n`.
    pub params: Vec<Param>,
    pub slot_count: usize,
    pub start: Expr,
    pub stages: Vec<Stage>,
    /// The result is validated against this.
    pub returns: Option<TypeId>,
    /// They read the validated result as the flowing value, and may read parameters.
    pub expects: Vec<Condition>,
    /// They read the same as `expects`.
    pub checks: Vec<SoftCheck>,
    pub timeout: Option<Duration>,
    pub checkpoint: bool,
    /// Every agent call written in this pipeline, with the validators and samplers of its rules.
    pub agent_calls: Vec<CallId>,
    pub index_uses: Vec<IndexUse>,
    /// The pipelines that it calls or offers to an agent.
    pub callees: Vec<PipelineId>,
    /// Of the name.
    pub span: Span,
    /// Of the return type, else of the name.
    pub return_span: Span,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: SmolStr,
    pub doc: Option<String>,
    pub ty: TypeId,
    /// May read earlier parameters. With none, an optional parameter that is left out is `null`.
    pub default: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub kind: StageKind,
    /// For the stage's result. A `Call` stage binds in its step instead; a `Yield` or `Listen`
    /// binds the answer.
    pub bind: Binding,
    pub span: Span,
}

impl Stage {
    /// The calls that it can make, those after `catch` included.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let (steps, arms): (&[Step], &[_]) = match &self.kind {
            StageKind::Call(step) | StageKind::Each(Each { step, .. }) => (std::slice::from_ref(step), &[]),
            StageKind::Parallel(steps) => (steps, &[]),
            StageKind::Branch(arms) => (&[], arms),
            StageKind::Gate(_) | StageKind::Loop(_) | StageKind::Yield(_) | StageKind::Listen(_) => (&[], &[]),
        };
        let steps = steps.iter().chain(arms.iter().map(|(_, step)| step));
        steps.flat_map(|step| std::iter::once(&step.call).chain(step.catch.iter().map(|catch| &catch.call)))
    }
}

#[derive(Clone, Debug)]
pub enum StageKind {
    Call(Step),
    Gate(Condition),
    /// The first arm that matches runs; `else` has no condition.
    Branch(Vec<(Option<Expr>, Step)>),
    /// What the branches bind is in scope afterwards.
    Parallel(Vec<Step>),
    Each(Each),
    Loop(Loop),
    Yield(Yield),
    /// Waits for `Source.Event`.
    Listen(String),
}

/// Where a result goes, besides flowing on.
#[derive(Clone, Debug, Default)]
pub struct Binding {
    /// `as name: T`. The validated value is what is bound and what flows on.
    pub validate: Option<(TypeId, Span)>,
    pub rules: ValueRules,
    /// They read the same as the `expects` of `rules`.
    pub checks: Vec<SoftCheck>,
    /// The `as` name, and the `context.data` spellings that something reads.
    pub slots: Vec<SlotId>,
}

/// Rules on a value that may read the names in scope.
#[derive(Clone, Debug, Default)]
pub struct ValueRules {
    pub one_of: Vec<OneOf>,
    /// They read the validated value as the flowing value.
    pub expects: Vec<Condition>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub call: Call,
    pub catch: Option<Catch>,
    pub bind: Binding,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Catch {
    /// Receives `{ type, message }`.
    pub error: SlotId,
    pub call: Call,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Call {
    Agent(CallId),
    Tool(Box<ToolCall>),
    /// One entry for each parameter; `None` takes its default. The callee validates them.
    Pipeline(PipelineId, Vec<Option<Expr>>),
    /// `Print` and `Log` show the expression and pass the flowing value on.
    Print(Expr),
    Log(Expr),
    Value(Expr),
    /// Keeps these paths of an object, or of each object in a list. An absent one stays absent.
    Pick(Expr, Vec<Vec<SmolStr>>),
    Sleep(Duration),
    /// Gives a `DateTime`.
    Now,
    Fail(Expr),
}

/// In `step`, the flowing value is the item.
#[derive(Clone, Debug)]
pub struct Each {
    pub items: Expr,
    pub item: SlotId,
    pub index: SlotId,
    /// An Integer.
    pub concurrency: Option<Expr>,
    /// An Integer: only this many items, from the start, are taken.
    pub limit: Option<Expr>,
    pub step: Step,
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// The earlier stage to go back to. Loops nest or are disjoint: they never overlap in part.
    pub target: usize,
    pub condition: Condition,
    pub kind: LoopKind,
}

/// The caps are Integer expressions.
#[derive(Clone, Debug)]
pub enum LoopKind {
    /// `loop`: goes back while the condition holds, at most `max` times.
    While { max: Expr },
    /// `until`: runs at most `max_cycles` cycles in all.
    Until { max_cycles: Expr, reason: Option<Expr> },
}

/// Its answer is `{ approved: Boolean, action: String, text: String }`.
#[derive(Clone, Debug)]
pub struct Yield {
    pub message: Expr,
    pub attachments: Vec<Expr>,
    /// Nothing reads the answer, so a refusal has to stop the run.
    pub halts_unless_approved: bool,
    /// Only its `text` is read, so a refusal that has none has to stop the run.
    pub halts_on_bare_refusal: bool,
}
