//! Parses numbers as spreadsheets write them. `1.234` is ambiguous, so the rest of its column decides whether the dot
//! is a decimal mark or a thousands separator.

use std::str::FromStr;

use halo_check::ir::{Type, TypeId, Types};
use halo_core::value::{Number, Value};

use super::input::listed;
use crate::store::{Error, Result};

/// Thousands separators that are accepted with either decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

impl FromStr for Decimal {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("write `point` for 1,234.5 or `comma` for 1.234,5"),
        }
    }
}

impl Decimal {
    fn read(self, text: &str) -> Option<Number> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let text = text.trim();
        let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
        let text = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let (whole, rest) = text.split_at(text.find([mark, 'e', 'E']).unwrap_or(text.len()));
        let digits = match whole.chars().find(|character| !character.is_ascii_digit()) {
            None => whole.into(),
            Some(between) if between == other || GROUP_MARKS.contains(&between) => ungroup(whole, between)?,
            Some(_) => return None,
        };
        Number::parse(&format!("{sign}{digits}{}", rest.replacen(mark, ".", 1))).ok()
    }

    /// Returns `None` if the cell is not a number. A number written with the other decimal mark is returned as text, so
    /// that validation rejects it.
    pub(super) fn read_cell(self, cell: &str) -> Option<Value> {
        self.read(cell).map(Value::Number).or_else(|| is_number(cell).then(|| cell.into()))
    }
}

/// Removes the thousands separators, if the grouping is valid. Groups have three digits, except that Indian grouping
/// has two in each group before the last.
fn ungroup(whole: &str, between: char) -> Option<String> {
    let groups: Vec<_> = whole.split(between).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let has_size = |size: usize| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    let digits = groups.concat();
    let is_grouped = last.len() == 3 && (has_size(3) || has_size(2)) && !first.starts_with('0');
    (is_grouped && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

/// Parses the text twice: with a decimal point, and with a decimal comma.
pub(super) fn readings(text: &str) -> [Option<Number>; 2] {
    [Decimal::Point, Decimal::Comma].map(|decimal| decimal.read(text))
}

pub(super) fn is_number(text: &str) -> bool {
    readings(text).iter().any(Option::is_some)
}

/// Whether the type accepts numbers but not arbitrary strings, so that `1,5` cannot be meant as text.
pub(super) fn takes_numbers(types: &Types, ty: TypeId) -> bool {
    match &types[ty] {
        Type::Number | Type::Integer => true,
        Type::Optional(present) => takes_numbers(types, *present),
        Type::Union(branches) => {
            branches.iter().all(|branch| types.plain(*branch) != TypeId::STRING)
                && branches.iter().any(|branch| takes_numbers(types, *branch))
        }
        _ => false,
    }
}

/// Evidence of a column's decimal mark. It holds the line and text of the first cell that parses only with a point, the
/// first that parses only with a comma, and the first that has a different value with each.
#[derive(Default)]
pub(super) struct Spelling {
    point: Option<(u64, String)>,
    comma: Option<(u64, String)>,
    either: Option<(u64, String)>,
}

impl Spelling {
    pub fn see(&mut self, line: u64, cell: &str) {
        let first = match readings(cell) {
            [Some(_), None] => &mut self.point,
            [None, Some(_)] => &mut self.comma,
            [Some(one), Some(other)] if one != other => &mut self.either,
            _ => return,
        };
        first.get_or_insert_with(|| (line, listed([cell].iter())));
    }

    pub fn decide(self, file: &str, column: &str) -> Result<Decimal> {
        let cause = match (self.point, self.comma, self.either) {
            (Some(_), None, _) | (None, None, None) => return Ok(Decimal::Point),
            (None, Some(_), _) => return Ok(Decimal::Comma),
            (Some((line, point)), Some((other_line, comma)), _) => {
                format!("spells numbers in two ways: {point} in line {line} and {comma} in line {other_line}")
            }
            (None, None, Some((line, cell))) => {
                format!("does not show whether {cell} in line {line} has a decimal mark or a mark between thousands")
            }
        };
        Err(Error::invalid(
            format!("the column `{column}` of `{file}` {cause}"),
            "pass `--decimal point` if numbers are written like 1,234.5, or `--decimal comma` if like 1.234,5",
        ))
    }
}
