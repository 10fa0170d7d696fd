//! `eval` blocks.

use halo_syntax::Span;

use super::{Condition, Expr, Mock, PipelineId, TypeId};

#[derive(Clone, Debug)]
pub struct Eval {
    pub name: String,
    /// The path as written. It starts from the folder of the program's file.
    pub rows: String,
    /// A schema. The arguments and the scores read the row in slot 0.
    pub row_type: TypeId,
    pub mocks: Vec<Mock>,
    pub pipeline: PipelineId,
    /// One entry for each parameter; `None` takes its default.
    pub args: Vec<Option<Expr>>,
    pub scores: Vec<Score>,
    /// In these, slot `n` holds the list of all rows' values of score `n`.
    pub expectations: Vec<Condition>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Score {
    pub name: String,
    pub scorer: Scorer,
}

/// Gives a Boolean or a number. Its expressions read `output` as the flowing value.
#[derive(Clone, Debug)]
pub enum Scorer {
    Value(Expr),
    /// One entry for each parameter; `None` takes its default.
    Judge(PipelineId, Vec<Option<Expr>>),
}

impl Eval {
    pub fn judges(&self) -> impl Iterator<Item = PipelineId> {
        self.scores.iter().filter_map(|score| match score.scorer {
            Scorer::Judge(judge, _) => Some(judge),
            Scorer::Value(_) => None,
        })
    }
}
