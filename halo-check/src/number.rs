//! A JSON number that keeps the digits it was written with, so that nothing is ever rounded.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use bigdecimal::{BigDecimal, ToPrimitive};
use smol_str::{SmolStr, ToSmolStr};

/// Bounds the cost of exact arithmetic.
const MAX_LENGTH: usize = 1000;

/// Holds a valid JSON number literal within the range of a 64-bit float.
#[derive(Clone, Debug)]
pub struct Number(SmolStr);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberError {
    Malformed,
    IntegerTooLong,
    OutOfRange,
    TooManyDigits,
}

impl fmt::Display for NumberError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed => f.write_str("not a number"),
            Self::IntegerTooLong => f.write_str("the integer does not fit in 64 bits"),
            Self::OutOfRange => f.write_str("the number is out of range"),
            Self::TooManyDigits => write!(f, "the number is longer than the limit of {MAX_LENGTH} digits"),
        }
    }
}

impl std::error::Error for NumberError {}

impl Number {
    /// Reads a number in JSON's spelling.
    pub fn parse(text: &str) -> Result<Self, NumberError> {
        let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let (whole, mut rest) = digits(unsigned)?;
        if whole.len() > 1 && whole[0] == b'0' {
            return Err(NumberError::Malformed);
        }
        let plain_integer = rest.is_empty();
        if let [b'.', fraction @ ..] = rest {
            rest = digits(fraction)?.1;
        }
        let mut exponent: &[u8] = &[];
        if let [b'e' | b'E', b'+' | b'-', tail @ ..] | [b'e' | b'E', tail @ ..] = rest {
            (exponent, rest) = digits(tail)?;
        }
        if !rest.is_empty() {
            return Err(NumberError::Malformed);
        }
        if plain_integer && whole.len() > 18 && text.parse::<i64>().is_err() && text.parse::<u64>().is_err() {
            return Err(NumberError::IntegerTooLong);
        }
        if text.len() > MAX_LENGTH {
            return Err(NumberError::TooManyDigits);
        }
        if !exponent.is_empty() || whole.len() > 300 {
            let magnitude = exponent.iter().skip_while(|digit| **digit == b'0').count();
            if magnitude > 3 || !text.parse::<f64>().is_ok_and(f64::is_finite) {
                return Err(NumberError::OutOfRange);
            }
        }
        Ok(Self(SmolStr::new(text)))
    }

    /// The result of arithmetic, written without an exponent or trailing zeros.
    pub fn from_decimal(decimal: &BigDecimal) -> Result<Self, NumberError> {
        Self::parse(&decimal.normalized().to_plain_string())
    }

    pub fn from_f64(float: f64) -> Result<Self, NumberError> {
        Self::parse(&format!("{float:?}")).map_err(|_| NumberError::OutOfRange)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_decimal(&self) -> BigDecimal {
        BigDecimal::from_str(&self.0).unwrap_or_default()
    }

    pub fn to_f64(&self) -> f64 {
        self.0.parse().unwrap_or_default()
    }

    /// The value, if it is whole and fits in 64 bits, signed or not: `3.0` and `1e2` do.
    pub fn to_integer(&self) -> Option<i128> {
        let integer = match self.0.parse::<i128>() {
            Ok(integer) => integer,
            Err(_) => Some(self.to_decimal()).filter(BigDecimal::is_integer)?.to_i128()?,
        };
        (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&integer).then_some(integer)
    }

    /// The same value spelled as an integer, if it is one.
    pub fn as_integer(&self) -> Option<Self> {
        if self.0.bytes().all(|byte| byte.is_ascii_digit()) {
            return Some(self.clone());
        }
        self.to_integer().map(|integer| Self(integer.to_smolstr()))
    }
}

fn digits(bytes: &[u8]) -> Result<(&[u8], &[u8]), NumberError> {
    match bytes.iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err(NumberError::Malformed),
        count => Ok(bytes.split_at(count)),
    }
}

macro_rules! from_integer {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number {
            fn from(integer: $integer) -> Self {
                Self(integer.to_smolstr())
            }
        }
    )*};
}
from_integer!(i32, u32, i64, u64, usize);

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        // Rounding to a float keeps order, so only a tie needs the exact digits.
        match self.to_f64().partial_cmp(&other.to_f64()) {
            Some(order) if order.is_ne() => order,
            _ if self.0 == other.0 => Ordering::Equal,
            _ => self.to_decimal().cmp(&other.to_decimal()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
