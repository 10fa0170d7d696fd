//! `test` blocks. Their expressions use no slots.

use halo_syntax::Span;

use super::{AgentId, Condition, ErrorKind, Expr, PipelineId, ToolId};

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub mocks: Vec<Mock>,
    pub pipeline: PipelineId,
    /// One entry for each parameter; `None` takes its default.
    pub args: Vec<Option<Expr>>,
    /// With none, the run only has to complete.
    pub expectations: Vec<(Expectation, Span)>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Mock {
    pub target: MockTarget,
    pub answer: MockAnswer,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MockTarget {
    Agent(AgentId),
    /// `Db.query`, or every method of `Db`.
    Tool(ToolId, Option<String>),
    /// Also answers `ApproveTools`.
    Yield,
    /// `mock listen` for any event, or `mock Source.Event`.
    Listen(Option<String>),
    /// `mock System.Now`.
    Clock,
}

#[derive(Clone, Debug)]
pub enum MockAnswer {
    /// An agent replies with a string as it is, and with any other value as JSON.
    Value {
        value: Expr,
        calls: Vec<MockCall>,
    },
    Error(ErrorKind),
}

/// `mark_done`, `Orch.mark_done` or `Db.query(sql: "…")` in a `calls` list.
#[derive(Clone, Debug)]
pub struct MockCall {
    pub tool: Option<String>,
    pub name: String,
    /// An object.
    pub args: Expr,
}

#[derive(Clone, Debug)]
pub enum Expectation {
    /// Reads `output` as the flowing value.
    Holds(Condition),
    Error(ErrorKind),
    Halted,
}
