//! Parses dates as spreadsheets write them. `03/04/2018` is ambiguous, so the rest of its column decides whether the day
//! or the month comes first.

use std::str::FromStr;

use halo_core::evidence::dates;
use halo_core::value::Value;
use jiff::civil::Date;

use super::input::listed;
use crate::store::{Error, Result};

/// The order of the parts of a date that is written in digits, with its year last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err("write `dmy` for 31/03/2018 or `mdy` for 03/31/2018"),
        }
    }
}

impl DateOrder {
    /// Returns `None` if the cell is not a date in any order, so that validation rejects it.
    pub(super) fn read_cell(self, cell: &str) -> Result<Option<Value>, String> {
        let [day_first, month_first] = readings(cell);
        let (own, other, first) = match self {
            Self::DayFirst => (day_first, month_first, "day"),
            Self::MonthFirst => (month_first, day_first, "month"),
        };
        match own[..] {
            [date] => Ok(Some(date.to_string().into())),
            [] if other.is_empty() => Ok(None),
            [] => Err(format!("`{cell}` is not a date with the {first} first")),
            _ => Err(format!("`{cell}` does not give its century; save the column with four-digit years")),
        }
    }
}

/// What the cell may mean with the day first, and with the month first. A two-digit year has a date for each century.
fn readings(cell: &str) -> [Vec<Date>; 2] {
    // A sheet's date cell has this time if its format shows one.
    let text = cell.trim().trim_end_matches("T00:00:00");
    let whole = dates(text).next().filter(|mention| mention.range == (0..text.len()));
    let all = whole.map(|mention| mention.readings).unwrap_or_default();
    let opening = text.split(|next: char| !next.is_ascii_digit()).next().and_then(|digits| digits.parse::<i8>().ok());
    match opening.filter(|_| !text.contains(char::is_alphabetic)) {
        Some(opening) => {
            [Date::day, Date::month].map(|part| all.iter().copied().filter(|date| part(*date) == opening).collect())
        }
        None => [all.clone(), all],
    }
}

/// Evidence of a column's order. It holds the line and text of the first cell that is a date only with the day first,
/// the first that is one only with the month first, and the first that is a different date in each order.
#[derive(Default)]
pub(super) struct DateSpelling {
    day_first: Option<(u64, String)>,
    month_first: Option<(u64, String)>,
    either: Option<(u64, String)>,
}

impl DateSpelling {
    pub fn see(&mut self, line: u64, cell: &str) {
        let first = match readings(cell) {
            [one, other] if one == other => return,
            [_, other] if other.is_empty() => &mut self.day_first,
            [one, _] if one.is_empty() => &mut self.month_first,
            _ => &mut self.either,
        };
        first.get_or_insert_with(|| (line, listed([cell].iter())));
    }

    pub fn decide(self, file: &str, column: &str) -> Result<DateOrder> {
        let cause = match (self.day_first, self.month_first, self.either) {
            (Some(_), None, _) | (None, None, None) => return Ok(DateOrder::DayFirst),
            (None, Some(_), _) => return Ok(DateOrder::MonthFirst),
            (Some((line, one)), Some((other_line, other)), _) => {
                format!("spells dates in two ways: {one} in line {line} and {other} in line {other_line}")
            }
            (None, None, Some((line, cell))) => {
                format!("does not show whether {cell} in line {line} has the day or the month first")
            }
        };
        Err(Error::invalid(
            format!("the column `{column}` of `{file}` {cause}"),
            "pass `--date-order dmy` if dates are written like 31/03/2018, or `--date-order mdy` if like 03/31/2018",
        ))
    }
}
