//! Evaluates the expressions of an `eval` block.

use halo_check::ir::{BinaryOp, Eval, Expr, ExprKind, PipelineId, Program};

use super::report::{Difference, Expectation, PerRow};
use crate::eval::Scope;
use crate::failure::{ErrorKind, Failure};
use crate::value::{Number, Value};

/// A row, and what the pipeline gave for it. Before the run, `output` is `null`.
pub struct RowScope<'a> {
    pub program: &'a Program,
    pub row: &'a Value,
    pub output: &'a Value,
}

impl RowScope<'_> {
    pub fn value(&self, expr: &Expr) -> Result<Value, Failure> {
        Scope { slots: std::slice::from_ref(self.row), ..Scope::of(&self.program.types, self.output) }.value(expr)
    }

    /// The arguments of the `run` line or of a judge, as an object.
    pub fn arguments(&self, pipeline: PipelineId, args: &[Option<Expr>]) -> Result<Value, Failure> {
        let given =
            self.program[pipeline].params.iter().zip(args).filter_map(|(param, arg)| Some((param, arg.as_ref()?)));
        let fields = given.map(|(param, arg)| Ok((param.name.clone(), self.value(arg)?)));
        Ok(Value::Object(fields.collect::<Result<_, Failure>>()?))
    }

    /// The sides of a score that is an equation. The side that reads the row is the expected one.
    pub fn difference(&self, name: &str, expr: &Expr) -> Option<Difference> {
        let ExprKind::Binary(BinaryOp::Equal, left, right) = &expr.kind else { return None };
        let is_of_row = matches!(&left.kind, ExprKind::Path(base, _) if matches!(base.kind, ExprKind::Slot(_)));
        let (expected, given) = if is_of_row { (left, right) } else { (right, left) };
        Some(Difference { field: name.into(), expected: self.value(expected).ok()?, given: self.value(given).ok()? })
    }
}

/// Far beyond any real score, and small enough that sums and squares stay finite.
const LARGEST_SCORE: f64 = 1e15;

/// A Boolean is 1 or 0.
pub fn as_score(value: &Value) -> Result<f64, Failure> {
    let score = value.as_bool().map(f64::from).or_else(|| value.as_number().map(Number::to_f64));
    score.filter(|score| score.abs() <= LARGEST_SCORE).ok_or_else(|| {
        Failure::new(
            ErrorKind::EvaluationError,
            format!("it is {}, and not a Boolean or a number within ±{LARGEST_SCORE:e}", value.describe()),
        )
    })
}

pub fn expectations(program: &Program, eval: &Eval, per_row: &PerRow) -> Vec<Expectation> {
    let list = |index: usize| {
        per_row.rows.iter().map(|row| Number::from_f64(row.2[index]).map_or(Value::Null, Value::Number)).collect()
    };
    let slots: Vec<Value> = (0..eval.scores.len()).map(list).collect();
    let scope = Scope { slots: &slots, ..Scope::of(&program.types, &Value::Null) };
    let judged = eval.expectations.iter().map(|condition| {
        let (holds, found) = match scope.truth(&condition.expr) {
            Ok(true) => (true, None),
            Ok(false) => (false, scope.sides(&condition.expr).map(|sides| format!("it has {sides}"))),
            Err(failure) => (false, Some(failure.message)),
        };
        Expectation { condition: condition.text.clone(), holds, found }
    });
    judged.collect()
}
