//! The functions on numbers. They are exact in decimal.

use bigdecimal::{BigDecimal, RoundingMode, Signed, Zero};
use halo_check::functions::Function;
use halo_check::ir::BinaryOp;

use super::{Call, Outcome};
use crate::eval::{cost, error, operators};
use crate::value::Value;

/// More digits than any number has, before or after its point.
const MOST_DIGITS: i64 = 2000;

impl Call<'_> {
    pub(super) fn sum(&self) -> Outcome {
        let (mut total, mut fraction) = (BigDecimal::zero(), None);
        self.for_each(|scope, _, term| {
            scope.spend(|| cost::ARITHMETIC)?;
            let number = term.as_number().ok_or_else(|| self.wrong_item("a number", &term))?;
            total += number.to_decimal();
            if number.as_str().contains(['.', 'e', 'E']) {
                fraction = Some(term);
            }
            Ok(())
        })?;
        operators::result(&total, &fraction)
    }

    pub(super) fn mean(&self) -> Outcome {
        match self.list(0)?.len() {
            0 => Ok(Value::Null),
            count => operators::apply(BinaryOp::Divide, &self.sum()?, &count.into()),
        }
    }

    pub(super) fn arithmetic(&self) -> Outcome {
        let number = self.number(0)?.to_decimal();
        let result = match self.function {
            Function::Floor => number.with_scale_round(0, RoundingMode::Floor),
            Function::Ceil => number.with_scale_round(0, RoundingMode::Ceiling),
            Function::Round => {
                let digits = if self.is_given(1) { self.integer(1)? } else { 0 };
                let digits = digits.clamp(-MOST_DIGITS, number.fractional_digit_count().max(0));
                number.with_scale_round(digits, RoundingMode::HalfUp)
            }
            Function::Mod => remainder(number, self.number(1)?.to_decimal())?,
            _ => number.abs(),
        };
        operators::result(&result, &self.values)
    }
}

fn remainder(number: BigDecimal, divisor: BigDecimal) -> Outcome<BigDecimal> {
    if divisor.is_zero() {
        return Err(error("division by zero"));
    }
    let rest = number % &divisor;
    Ok(if !rest.is_zero() && rest.is_negative() != divisor.is_negative() { rest + divisor } else { rest })
}
