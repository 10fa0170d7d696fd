//! Expressions. They are pure: evaluating one never waits.

use halo_syntax::Span;
use regex::Regex;
use smol_str::SmolStr;

use super::{SlotId, TypeId};
use crate::Number;
use crate::functions::Function;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: TypeId,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    /// A duration is its number of milliseconds.
    Number(Number),
    String(SmolStr),
    Template(Vec<Segment>),
    List(Vec<Expr>),
    Object(Vec<(SmolStr, Expr)>),
    /// A parameter or binding. One that was never set reads as `null`.
    Slot(SlotId),
    /// The flowing value.
    Current,
    Signal(Signal),
    Path(Box<Expr>, Vec<PathStep>),
    /// The parameter of a lambda or the item of a `#for`, counted from the innermost.
    Variable(usize),
    /// One entry for each of the function's parameters. That of a lambda is its body.
    Call(Function, Vec<Option<Expr>>),
    /// A string literal that is a regular expression.
    Pattern(Regex),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// Validates the operand against this expression's `ty`.
    Validate(Box<Expr>),
    /// A part of a tool's path, URL or command, which may not be `null`. The text is the part as written.
    NotNull(Box<Expr>, SmolStr),
}

#[derive(Clone, Debug)]
pub enum Segment {
    Text(SmolStr),
    /// `null` fills it with nothing.
    Placeholder(Expr),
    /// The first arm that matches is written; `#else` has no condition.
    If(Vec<(Option<Expr>, Vec<Segment>)>),
    /// In the body, the item is the innermost variable and its index is the next.
    For(Expr, Vec<Segment>),
    /// Takes back a line end that was just written.
    DropLineEnd,
}

/// A step that finds nothing gives `null`.
#[derive(Clone, Debug)]
pub enum PathStep {
    Field(SmolStr),
    Index(usize),
    /// The `text` of a document or a page. It is an error if a scan has left part of that unknown.
    DocumentText,
    /// Of a list or string. Of an object it is the field `length`, or else the number of fields.
    Length,
    /// `*`: the rest of the path, applied to each item. A second `*` flattens into the same list.
    Each,
    /// A step of a placeholder that no type vouches for: to find nothing in a value is an error.
    Required(Box<PathStep>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    /// Also joins two strings or two lists.
    Add,
    Subtract,
    Multiply,
    Divide,
    Coalesce,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// An item in a list, a key in an object, or text in a string.
    In,
    And,
    Or,
}

impl BinaryOp {
    pub fn orders(self) -> bool {
        matches!(self, Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual)
    }
}

/// What a guard can read about the latest agent call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    ToolsCalled,
    ToolErrorCount,
    NumToolCalls,
    AgentReportedError,
    /// Of the enclosing loop, counted from 1.
    Cycle,
}

/// A Boolean expression and its source text, for messages.
#[derive(Clone, Debug)]
pub struct Condition {
    pub expr: Expr,
    pub text: String,
}

/// `@check`. A value for which the condition does not hold is kept, and the run's result gets the flag.
#[derive(Clone, Debug)]
pub struct SoftCheck {
    pub flag: String,
    pub condition: Condition,
}
