//! Operators on values. Arithmetic is exact in decimal.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Zero};
use halo_check::ir::BinaryOp;

use super::{bounded, error, mismatch};
use crate::failure::Failure;
use crate::value::{Number, Value};

/// The significant digits kept of a non-terminating quotient, as in IEEE decimal128.
const QUOTIENT_DIGITS: u64 = 34;

/// Applies a binary operator that does not short-circuit.
pub(super) fn apply(op: BinaryOp, left: &Value, right: &Value) -> Result<Value, Failure> {
    match (op, left, right) {
        (BinaryOp::Equal, ..) => Ok(Value::Bool(left == right)),
        (BinaryOp::NotEqual, ..) => Ok(Value::Bool(left != right)),
        (BinaryOp::In, ..) => contains(right, left).map(Value::Bool),
        (BinaryOp::Add, Value::String(left), Value::String(right)) => bounded(format!("{left}{right}").into()),
        (BinaryOp::Add, Value::Array(left), Value::Array(right)) => {
            bounded(left.iter().chain(right.iter()).cloned().collect())
        }
        _ if orders(op) => {
            let wanted = "only numbers can be ordered";
            Ok(ordered(op, number(left, wanted)?.cmp(number(right, wanted)?)))
        }
        _ => {
            let wanted = "arithmetic takes numbers";
            result(
                &arithmetic(op, number(left, wanted)?.to_decimal(), number(right, wanted)?.to_decimal())?,
                [left, right],
            )
        }
    }
}

pub(super) fn orders(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Less | BinaryOp::LessOrEqual | BinaryOp::Greater | BinaryOp::GreaterOrEqual)
}

pub(super) fn ordered(op: BinaryOp, order: Ordering) -> Value {
    Value::Bool(match op {
        BinaryOp::Less => order.is_lt(),
        BinaryOp::LessOrEqual => order.is_le(),
        BinaryOp::Greater => order.is_gt(),
        _ => order.is_ge(),
    })
}

fn arithmetic(op: BinaryOp, left: BigDecimal, right: BigDecimal) -> Result<BigDecimal, Failure> {
    Ok(match op {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        _ if right.is_zero() => return Err(error("division by zero")),
        _ => match &left / &right {
            exact if &exact * &right == left => exact,
            endless => endless.with_prec(QUOTIENT_DIGITS),
        },
    })
}

fn contains(whole: &Value, part: &Value) -> Result<bool, Failure> {
    match whole {
        Value::Array(items) => Ok(items.contains(part)),
        Value::Object(object) => Ok(part.as_str().is_some_and(|key| object.get(key).is_some())),
        Value::String(text) => Ok(part.as_str().is_some_and(|part| text.contains(part))),
        _ => Err(mismatch("`in` looks into a list, an object or a string", whole)),
    }
}

pub(super) fn size(value: &Value) -> Result<Value, Failure> {
    match value {
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(object) => Ok(object.entries().len().into()),
        Value::String(text) => Ok(text.chars().count().into()),
        _ => Err(mismatch("`size` takes a list, an object or a string", value)),
    }
}

pub(super) fn sum(value: &Value) -> Result<Value, Failure> {
    let items = value.as_array().ok_or_else(|| mismatch("`sum` takes a list", value))?;
    let terms = items.iter().map(|item| Ok(number(item, "`sum` adds numbers")?.to_decimal()));
    result(&terms.sum::<Result<BigDecimal, Failure>>()?, items)
}

fn number<'a>(value: &'a Value, wanted: &str) -> Result<&'a Number, Failure> {
    value.as_number().ok_or_else(|| mismatch(wanted, value))
}

/// Converts the result of arithmetic to a value. An integer result that exceeds 64 bits is an overflow, unless an
/// operand was written with a decimal point or an exponent. Then it stays exact, up to the range of a float.
fn result<'a>(decimal: &BigDecimal, operands: impl IntoIterator<Item = &'a Value>) -> Result<Value, Failure> {
    let mut operands = operands.into_iter().filter_map(Value::as_number);
    let number = Number::from_decimal(decimal).or_else(|cause| {
        match operands.any(|number| number.as_str().contains(['.', 'e', 'E'])) {
            true => Number::parse(&decimal.normalized().to_scientific_notation()),
            false => Err(cause),
        }
    });
    number.map(Value::Number).map_err(|cause| error(format!("overflow: {cause}")))
}
