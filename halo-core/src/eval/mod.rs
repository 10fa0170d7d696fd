//! Evaluates expressions, and validates values against types. Both are synchronous, and neither
//! converts a value silently.
//!
//! They share a module because each calls the other: a schema's `@expect` is an expression, and an
//! expression that gives a dynamic value a type has to validate it.

mod cost;
mod dates;
mod flags;
mod functions;
mod key;
mod operators;
mod path;
mod pick;
mod signals;
mod template;
pub mod validate;
mod variables;

use halo_check::ir::{BinaryOp, Condition, Expr, ExprKind, Field, Signal, Type, TypeId, Types};

pub(crate) use self::cost::bounded;
pub(crate) use self::flags::flags;
pub(crate) use self::functions::chunks::split_text;
use self::key::Key;
pub(crate) use self::pick::pick;
pub(crate) use self::signals::Signals;
use self::validate::validate;
use self::variables::Variable;
use crate::failure::{ErrorKind, Failure, Issue};
use crate::stack;
use crate::value::Value;

/// What an expression can read.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub types: &'a Types,
    pub slots: &'a [Value],
    pub current: &'a Value,
    pub signals: Option<&'a Signals>,
    pub cycle: u64,
    /// The innermost lambda's parameter or `#for` item, if any is open.
    pub variable: Option<&'a Variable<'a>>,
}

/// Evaluates a rule that reads only the flowing value.
pub(crate) fn holds(types: &Types, condition: &Condition, current: &Value) -> Result<bool, Failure> {
    Scope::of(types, current).truth(&condition.expr)
}

/// A field's default as it is written, if it has one that can be worked out.
pub fn default_of(types: &Types, field: &Field) -> Option<Value> {
    Scope::of(types, &Value::Null).value(field.default.as_ref()?).ok()
}

impl<'a> Scope<'a> {
    pub fn of(types: &'a Types, current: &'a Value) -> Self {
        Self { types, slots: &[], current, signals: None, cycle: 0, variable: None }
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
        if !op.orders() && !matches!(op, BinaryOp::Equal | BinaryOp::NotEqual) {
            return None;
        }
        let (left, right) = (self.value(left).ok()?, self.value(right).ok()?);
        Some(format!("{} on its left and {} on its right", left.describe(), right.describe()))
    }

    /// Holds the flowing value to some `@expect`s. `what` names it in the error.
    pub fn expect(&self, conditions: &[Condition], what: &str) -> Result<(), Failure> {
        for condition in conditions {
            if !self.truth(&condition.expr)? {
                let found = self.sides(&condition.expr).unwrap_or_else(|| self.current.describe());
                let message = format!("{what} breaks `@expect({:?})`", condition.text);
                let issue = Issue { path: "$".into(), expected: condition.text.clone(), found };
                return Err(Failure::new(ErrorKind::SchemaValidationError, message)
                    .with_issues(vec![issue])
                    .at(condition.expr.span));
            }
        }
        Ok(())
    }

    /// Evaluates a setting such as `max:`, which has to be a whole number of at least `least`.
    pub fn count(&self, expr: &Expr, name: &str, least: u64) -> Result<u64, Failure> {
        let value = self.value(expr)?;
        let count = value.as_number().and_then(|number| u64::try_from(number.to_integer()?).ok());
        let wanted = || format!("`{name}` is a whole number from {least} up");
        count.filter(|count| *count >= least).ok_or_else(|| mismatch(&wanted(), &value).at(expr.span))
    }

    fn value_without_span(&self, expr: &Expr) -> Result<Value, Failure> {
        self.spend(|| cost::STEP)?;
        match &expr.kind {
            ExprKind::Null => Ok(Value::Null),
            ExprKind::Bool(flag) => Ok(Value::Bool(*flag)),
            ExprKind::Number(number) => Ok(Value::Number(number.clone())),
            ExprKind::String(text) => Ok(Value::String(text.clone())),
            ExprKind::Template(segments) => self.render_plainly(segments).map(Value::from),
            ExprKind::List(items) => self.bounded(items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?),
            ExprKind::Object(fields) => {
                let fields = fields.iter().map(|(key, field)| Ok((key.clone(), self.value(field)?)));
                self.bounded(Value::Object(fields.collect::<Result<_, Failure>>()?))
            }
            ExprKind::Slot(slot) => Ok(self.slots.get(slot.index()).cloned().unwrap_or_default()),
            ExprKind::Current => Ok(self.current.clone()),
            ExprKind::Signal(signal) => Ok(self.signal(*signal)),
            ExprKind::Variable(depth) => {
                Ok(self.variable(*depth).map(|variable| variable.value.clone()).unwrap_or_default())
            }
            ExprKind::Path(base, steps) => self.follow(&self.value(base)?, steps),
            ExprKind::Call(function, arguments) => self.call(*function, arguments),
            ExprKind::Pattern(pattern) => Ok(pattern.as_str().into()),
            ExprKind::Not(operand) => Ok(Value::Bool(!self.truth(operand)?)),
            ExprKind::Negate(operand) => operators::apply(BinaryOp::Subtract, &0.into(), &self.value(operand)?),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::NotNull(operand, path) => match self.value(operand)? {
                Value::Null => Err(error(format!("`{path}` is null, so it cannot fill a tool's path, URL or command"))
                    .with_help(format!("give it a default, as in `{path} ?? 'text'`, or test it first"))),
                value => Ok(value),
            },
            ExprKind::Validate(operand) => {
                let value = self.value(operand)?;
                self.spend(|| cost::deep(&value))?;
                validate(self.types, expr.ty, &value).map_err(|issues| {
                    let message = format!("this value is not a valid `{}`", self.types.display(expr.ty));
                    Failure::new(ErrorKind::SchemaValidationError, message).with_issues(issues)
                })
            }
        }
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
                let values = [self.value(left)?, self.value(right)?];
                self.spend(|| operators::cost(op, &values))?;
                let kinds = [left, right].map(|operand| self.types.plain(operand.ty));
                match &values {
                    [Value::String(left), Value::String(right)]
                        if kinds.contains(&TypeId::DATE_TIME)
                            && let (Some(left), Some(right)) = (dates::instant(left), dates::instant(right))
                            && let Some(answer) = operators::compared(op, left.cmp(&right)) =>
                    {
                        Ok(answer)
                    }
                    // Strings are ordered only if the program says that they are strings. Two dynamic ones are most
                    // often numbers that a model put in quotes, which would be compared wrongly as text.
                    [Value::String(left), Value::String(right)]
                        if matches!(kinds[0], TypeId::STRING | TypeId::DATE)
                            && let Some(answer) = operators::compared(op, left.cmp(right)) =>
                    {
                        Ok(answer)
                    }
                    [one, other @ (Value::Array(_) | Value::Object(_))]
                        if matches!(op, BinaryOp::Equal | BinaryOp::NotEqual)
                            && let Some(ty) = self.with_moments([left.ty, right.ty]) =>
                    {
                        let is_same = Key::of(self.types, ty, one) == Key::of(self.types, ty, other);
                        Ok(Value::Bool(is_same == (op == BinaryOp::Equal)))
                    }
                    [sought, Value::Array(items)]
                        if op == BinaryOp::In
                            && let Some(ty) = self.with_moments([left.ty, self.types.item_of(right.ty)]) =>
                    {
                        let sought = Key::of(self.types, ty, sought);
                        Ok(Value::Bool(items.iter().any(|item| Key::of(self.types, ty, item) == sought)))
                    }
                    [Value::String(_) | Value::Array(_), _] if op == BinaryOp::Add => {
                        self.bounded(operators::apply(op, &values[0], &values[1])?)
                    }
                    [left, right] => operators::apply(op, left, right),
                }
            }
        }
    }

    /// The first of the types that has a `DateTime` in it, of which two spellings may be one moment.
    fn with_moments(&self, types: [TypeId; 2]) -> Option<TypeId> {
        types.into_iter().find(|ty| self.types.holds(*ty, |part| self.types[part] == Type::DateTime))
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
