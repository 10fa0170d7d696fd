//! Operators on values. Arithmetic is exact in decimal.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Zero};
use halo_check::ir::BinaryOp;

use super::{cost, error, mismatch};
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
        (BinaryOp::Add, Value::String(left), Value::String(right)) => Ok(format!("{left}{right}").into()),
        (BinaryOp::Add, Value::Array(left), Value::Array(right)) => {
            Ok(left.iter().chain(right.iter()).cloned().collect())
        }
        _ if op.orders() => {
            let wanted = "a dynamic value is ordered only if it is a number";
            Ok(compared(op, number(left, wanted)?.cmp(number(right, wanted)?)).unwrap_or_default())
        }
        (_, Value::Number(left), Value::Number(right)) if let Some(result) = small_arithmetic(op, left, right) => {
            Ok(Value::Number(result.into()))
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

/// The answer of a comparison, given how its operands are ordered. `None` for any other operator.
pub(super) fn compared(op: BinaryOp, order: Ordering) -> Option<Value> {
    Some(Value::Bool(match op {
        BinaryOp::Less => order.is_lt(),
        BinaryOp::LessOrEqual => order.is_le(),
        BinaryOp::Greater => order.is_gt(),
        BinaryOp::GreaterOrEqual => order.is_ge(),
        BinaryOp::Equal => order.is_eq(),
        BinaryOp::NotEqual => order.is_ne(),
        _ => return None,
    }))
}

/// The work of [`apply`], in the units of [`cost`].
pub(super) fn cost(op: BinaryOp, [left, right]: &[Value; 2]) -> u64 {
    match (op, left, right) {
        (BinaryOp::In, _, Value::Array(items)) => cost::deep(left).saturating_mul(items.len() as u64),
        (BinaryOp::In, ..) => cost::shallow(right),
        (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Divide, Value::Number(_), _) => {
            let digits = cost::shallow(left) + cost::shallow(right);
            (if op == BinaryOp::Divide { cost::DIVISION } else { cost::ARITHMETIC }) * (1 + digits / 32)
        }
        _ if std::mem::discriminant(left) == std::mem::discriminant(right) => cost::deep(left),
        _ => 1,
    }
}

/// Whole numbers that fit in 64 bits, which most are, need no decimal arithmetic.
fn small_arithmetic(op: BinaryOp, left: &Number, right: &Number) -> Option<i64> {
    let (left, right) = (left.as_str().parse::<i64>().ok()?, right.as_str().parse().ok()?);
    match op {
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Subtract => left.checked_sub(right),
        BinaryOp::Multiply => left.checked_mul(right),
        _ => None,
    }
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

fn number<'a>(value: &'a Value, wanted: &str) -> Result<&'a Number, Failure> {
    value.as_number().ok_or_else(|| mismatch(wanted, value))
}

/// Converts the result of arithmetic to a value. An integer result that exceeds 64 bits is an overflow, unless an
/// operand was written with a decimal point or an exponent. Then it stays exact, up to the range of a float.
pub(super) fn result<'a>(
    decimal: &BigDecimal,
    operands: impl IntoIterator<Item = &'a Value>,
) -> Result<Value, Failure> {
    let mut operands = operands.into_iter().filter_map(Value::as_number);
    let number = Number::from_decimal(decimal).or_else(|cause| {
        match operands.any(|number| number.as_str().contains(['.', 'e', 'E'])) {
            true => Number::parse(&decimal.normalized().to_scientific_notation()),
            false => Err(cause),
        }
    });
    number.map(Value::Number).map_err(|cause| error(format!("overflow: {cause}")))
}
