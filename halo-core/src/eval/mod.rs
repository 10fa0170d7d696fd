//! Evaluates expressions, and validates values against types. Both are synchronous, and neither
//! converts a value silently.
//!
//! They share a module because each calls the other: a schema's `@expect` is an expression, and an
//! expression that gives a dynamic value a type has to validate it.

mod operators;
mod path;
mod pick;
mod signals;
pub mod validate;

use halo_check::ir::{BinaryOp, Condition, Expr, ExprKind, Segment, Signal, TypeId, Types};

pub(crate) use self::pick::pick;
pub(crate) use self::signals::Signals;
use self::validate::validate;
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;
use crate::{limits, stack};

/// What an expression can read.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub types: &'a Types,
    pub slots: &'a [Value],
    pub current: &'a Value,
    pub signals: Option<&'a Signals>,
    pub cycle: u64,
}

/// Evaluates a rule that reads only the flowing value.
pub(crate) fn holds(types: &Types, condition: &Condition, current: &Value) -> Result<bool, Failure> {
    Scope::of(types, current).truth(&condition.expr)
}

impl<'a> Scope<'a> {
    pub fn of(types: &'a Types, current: &'a Value) -> Self {
        Self { types, slots: &[], current, signals: None, cycle: 0 }
    }

    pub fn value(&self, expr: &Expr) -> Result<Value, Failure> {
        stack::with_margin(|| self.value_without_span(expr)).map_err(|failure| failure.at(expr.span))
    }

    pub fn text(&self, expr: &Expr) -> Result<String, Failure> {
        Ok(self.value(expr)?.to_text())
    }

    pub fn truth(&self, expr: &Expr) -> Result<bool, Failure> {
        let value = self.value(expr)?;
        value.as_bool().ok_or_else(|| mismatch("a condition is a Boolean", &value).at(expr.span))
    }

    /// Describes both operands of a comparison, for the error message when it is false.
    pub fn sides(&self, expr: &Expr) -> Option<String> {
        let ExprKind::Binary(op, left, right) = &expr.kind else { return None };
        if !operators::orders(*op) && !matches!(op, BinaryOp::Equal | BinaryOp::NotEqual) {
            return None;
        }
        let (left, right) = (self.value(left).ok()?, self.value(right).ok()?);
        Some(format!("{} on its left and {} on its right", left.describe(), right.describe()))
    }

    /// Evaluates a setting such as `max:`, which has to be a whole number of at least `least`.
    pub fn count(&self, expr: &Expr, name: &str, least: u64) -> Result<u64, Failure> {
        let value = self.value(expr)?;
        let count = value.as_number().and_then(|number| u64::try_from(number.to_integer()?).ok());
        let wanted = || format!("`{name}` is a whole number from {least} up");
        count.filter(|count| *count >= least).ok_or_else(|| mismatch(&wanted(), &value).at(expr.span))
    }

    fn value_without_span(&self, expr: &Expr) -> Result<Value, Failure> {
        match &expr.kind {
            ExprKind::Null => Ok(Value::Null),
            ExprKind::Bool(flag) => Ok(Value::Bool(*flag)),
            ExprKind::Number(number) => Ok(Value::Number(number.clone())),
            ExprKind::String(text) => Ok(Value::String(text.clone())),
            ExprKind::Template(segments) => self.template(segments),
            ExprKind::List(items) => bounded(items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?),
            ExprKind::Object(fields) => {
                let fields = fields.iter().map(|(key, field)| Ok((key.clone(), self.value(field)?)));
                bounded(Value::Object(fields.collect::<Result<_, Failure>>()?))
            }
            ExprKind::Slot(slot) => Ok(self.slots.get(slot.index()).cloned().unwrap_or_default()),
            ExprKind::Current => Ok(self.current.clone()),
            ExprKind::Signal(signal) => Ok(self.signal(*signal)),
            ExprKind::Path(base, steps) => path::follow(&self.value(base)?, steps),
            ExprKind::Size(operand) => operators::size(&self.value(operand)?),
            ExprKind::Sum(operand) => operators::sum(&self.value(operand)?),
            ExprKind::Not(operand) => Ok(Value::Bool(!self.truth(operand)?)),
            ExprKind::Negate(operand) => operators::apply(BinaryOp::Subtract, &0.into(), &self.value(operand)?),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::NotNull(operand, path) => match self.value(operand)? {
                Value::Null => Err(error(format!("`{path}` is null, so it cannot fill a tool's path, URL or command"))
                    .with_help(format!("give it a default, as in `{path} ?? 'text'`, or test it first"))),
                value => Ok(value),
            },
            ExprKind::Validate(operand) => validate(self.types, expr.ty, &self.value(operand)?).map_err(|issues| {
                let message = format!("this value is not a valid `{}`", self.types.display(expr.ty));
                Failure::new(ErrorKind::SchemaValidationError, message).with_issues(issues)
            }),
        }
    }

    fn template(&self, segments: &[Segment]) -> Result<Value, Failure> {
        let mut text = String::new();
        for segment in segments {
            match segment {
                Segment::Text(part) => text.push_str(part),
                Segment::Placeholder(expr) => match self.value(expr)? {
                    Value::Null => {}
                    value => text.push_str(&value.to_text()),
                },
            }
            if text.len() > limits::VALUE_BYTES {
                return Err(too_large());
            }
        }
        Ok(text.into())
    }

    fn binary(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Result<Value, Failure> {
        match op {
            BinaryOp::And => Ok(Value::Bool(self.truth(left)? && self.truth(right)?)),
            BinaryOp::Or => Ok(Value::Bool(self.truth(left)? || self.truth(right)?)),
            BinaryOp::Coalesce => match self.value(left)? {
                Value::Null => self.value(right),
                present => Ok(present),
            },
            _ => {
                let dynamic = left.ty == TypeId::ANY || right.ty == TypeId::ANY;
                match (self.value(left)?, self.value(right)?) {
                    // Strings can be ordered only if both are statically typed. Dynamically typed ones are most often
                    // numbers that a model put in quotes, which would be compared wrongly as text.
                    (Value::String(left), Value::String(right)) if !dynamic && operators::orders(op) => {
                        Ok(operators::ordered(op, left.cmp(&right)))
                    }
                    (left, right) => operators::apply(op, &left, &right),
                }
            }
        }
    }

    fn signal(&self, signal: Signal) -> Value {
        let none = Signals::default();
        let signals = self.signals.unwrap_or(&none);
        match signal {
            Signal::ToolsCalled => signals.tools_called.iter().map(|name| Value::from(name.as_str())).collect(),
            Signal::ToolErrorCount => signals.tool_error_count.into(),
            Signal::NumToolCalls => signals.num_tool_calls.into(),
            Signal::AgentReportedError => Value::Bool(signals.agent_reported_error),
            Signal::Cycle => Value::Number(self.cycle.into()),
        }
    }
}

pub(crate) fn error(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::EvaluationError, message)
}

pub(crate) fn mismatch(wanted: &str, found: &Value) -> Failure {
    error(format!("{wanted}, but this is {}", found.describe()))
}

fn too_large() -> Failure {
    error(format!("this value is larger than the limit of {} MiB", limits::VALUE_BYTES >> 20))
}

/// Enforces the size and nesting limits on a value that the program has built. Values share their parts, so a loop
/// could otherwise double a value's size, or deepen it, at almost no cost per cycle.
pub(crate) fn bounded(value: Value) -> Result<Value, Failure> {
    fn measure(value: &Value, depth: usize, bytes: &mut usize) -> Result<(), Failure> {
        *bytes += 2 + value.as_str().map_or(0, str::len);
        if *bytes > limits::VALUE_BYTES {
            return Err(too_large());
        }
        match value {
            Value::Array(_) | Value::Object(_) if depth == limits::NESTING => {
                Err(error(format!("this value nests deeper than the limit of {}", limits::NESTING)))
            }
            Value::Array(items) => items.iter().try_for_each(|item| measure(item, depth + 1, bytes)),
            Value::Object(object) => object.entries().iter().try_for_each(|(key, field)| {
                *bytes += key.len();
                measure(field, depth + 1, bytes)
            }),
            _ => Ok(()),
        }
    }
    measure(&value, 0, &mut 0).map(|()| value)
}
