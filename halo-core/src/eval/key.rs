//! A value in a form that is quick to order and to hash, and that is equal exactly when the values are.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use halo_check::ir::{Expr, ExprKind, Type, TypeId, Types};
use jiff::SignedDuration;
use smol_str::SmolStr;

use super::dates;
use crate::value::{Number, Value};

/// `Null` is last, so that it sorts after all else inside a list too.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    Bool(bool),
    Number(Exact),
    Text(SmolStr),
    Instant(SignedDuration),
    List(Box<[Key]>),
    /// Sorted by name, since the order of fields makes no difference.
    Object(Box<[(SmolStr, Key)]>),
    Null,
}

impl Key {
    /// The type decides whether a string is a `DateTime`, of which two spellings may be one moment.
    pub fn of(types: &Types, ty: TypeId, value: &Value) -> Self {
        let inner = &types[types.without_null(ty)];
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Number(Exact::of(number)),
            Value::String(text)
                if *inner == Type::DateTime
                    && let Some(instant) = dates::instant(text) =>
            {
                Self::Instant(instant)
            }
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(items) => {
                let item = types.item_of(ty);
                Self::List(items.iter().map(|value| Self::of(types, item, value)).collect())
            }
            Value::Object(object) => {
                let member = |name: &str| match inner {
                    Type::Map(member) => Some(*member),
                    Type::Schema(id) => types[*id].fields.iter().find(|field| field.name == name).map(|field| field.ty),
                    _ => None,
                };
                let entry = |(name, value): &(SmolStr, _)| {
                    (name.clone(), Self::of(types, member(name).unwrap_or(TypeId::ANY), value))
                };
                let mut entries: Box<[_]> = object.entries().iter().map(entry).collect();
                entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
                Self::Object(entries)
            }
        }
    }

    /// For the value of `expr`. Each item of a list literal keeps its own type, as in `[t.team, t.opened]`.
    pub fn of_result(types: &Types, expr: &Expr, value: &Value) -> Self {
        match (&expr.kind, value) {
            (ExprKind::List(exprs), Value::Array(items)) => Self::List(
                exprs.iter().zip(items.iter()).map(|(expr, item)| Self::of_result(types, expr, item)).collect(),
            ),
            _ => Self::of(types, expr.ty, value),
        }
    }

    /// Whether the two can be put in order. Inside a list, that is asked of the items at each position.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object(_), _) | (_, Self::Object(_)) => false,
            (Self::Null, _) | (_, Self::Null) => true,
            (Self::List(ours), Self::List(theirs)) => {
                ours.iter().zip(theirs).all(|(ours, theirs)| ours.is_like(theirs))
            }
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// A number. Its nearest float settles most comparisons, and its digits the rest.
pub(super) struct Exact {
    float: f64,
    /// With no exponent and no trailing zeros, so that equal numbers have the same.
    digits: SmolStr,
}

impl Exact {
    fn of(number: &Number) -> Self {
        let digits: SmolStr = match number.as_str() {
            text if text.contains(['e', 'E']) => number.to_decimal().normalized().to_plain_string().into(),
            text if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').into(),
            text => text.into(),
        };
        Self { float: number.to_f64(), digits: if digits == "-0" { "0".into() } else { digits } }
    }
}

impl Ord for Exact {
    fn cmp(&self, other: &Self) -> Ordering {
        match self.float.partial_cmp(&other.float) {
            Some(order) if order.is_ne() => order,
            _ if self == other => Ordering::Equal,
            _ => self.digits.parse::<bigdecimal::BigDecimal>().ok().cmp(&other.digits.parse().ok()),
        }
    }
}

impl PartialOrd for Exact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.digits == other.digits
    }
}

impl Eq for Exact {}

impl Hash for Exact {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digits.hash(state);
    }
}
