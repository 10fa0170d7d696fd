//! The input's own columns, which a sheet of results repeats beside each result.

use std::collections::BTreeMap;

use halo_core::value::{Number, Value};

use super::columns::Notation;
use super::numbers::{Decimal, readings};
use super::records::Record;
use super::table::Table;
use super::xlsx::Native;

/// JSON rows with more different keys than this are not a table, so each goes whole into one column.
const KEYS: usize = 1000;

/// A row as the input file has it, including the values that no parameter takes.
#[derive(Default)]
pub struct Given {
    content: Content,
    /// The path of the row's file, if it has exactly one.
    pub(super) file: Option<String>,
}

#[derive(Default)]
enum Content {
    #[default]
    Malformed,
    Cells(Vec<String>, BTreeMap<usize, Native>),
    Object(Value),
}

impl Given {
    pub(super) fn record(record: Record) -> Self {
        let content = record.cells.map_or(Content::Malformed, |cells| Content::Cells(cells, record.natives));
        Self { content, file: None }
    }

    pub(super) fn object(object: Value) -> Self {
        Self { content: Content::Object(object), file: None }
    }

    /// What a line of JSON has after the row's number.
    pub(super) fn file_member(&self) -> String {
        self.file.as_deref().map(|file| format!(r#","file":{}"#, Value::from(file))).unwrap_or_default()
    }
}

/// Which of a table's cells are copied as numbers.
#[derive(Clone, Copy)]
enum Numbers {
    /// Only those that a sheet stores as numbers.
    Native,
    /// Also plain ones with a decimal point.
    WithPoint,
    /// Also plain ones that mean the same with either decimal mark.
    Unambiguous,
}

#[derive(Clone)]
enum Origin {
    Column(usize, Numbers),
    Key,
    WholeRow,
}

/// The names of the copied columns, and where each gets its values.
#[derive(Clone, Default)]
pub(super) struct Copied(Vec<(String, Origin)>);

/// Collects the keys, or the columns with values, from all rows of an input.
#[derive(Default)]
pub(super) struct Census {
    /// Each key, and its rank by first appearance.
    keys: BTreeMap<String, usize>,
    is_filled: Vec<bool>,
}

impl Census {
    pub fn see(&mut self, Given { content, .. }: &Given) {
        match content {
            Content::Malformed => {}
            Content::Cells(cells, _) => {
                self.is_filled.resize(self.is_filled.len().max(cells.len()), false);
                self.is_filled.iter_mut().zip(cells).for_each(|(is_filled, cell)| *is_filled |= !cell.is_empty());
            }
            Content::Object(object) => {
                for (key, _) in object.as_object().into_iter().flat_map(|object| object.entries()) {
                    if self.keys.len() <= KEYS && !self.keys.contains_key(key.as_str()) {
                        self.keys.insert(key.to_string(), self.keys.len());
                    }
                }
            }
        }
    }

    pub fn finish(self, table: Option<&Table>) -> Copied {
        let Some(table @ Table { header, .. }) = table else {
            if self.keys.len() > KEYS {
                return Copied(vec![("input".into(), Origin::WholeRow)]);
            }
            let mut keys: Vec<_> = self.keys.into_iter().collect();
            keys.sort_by_key(|(_, rank)| *rank);
            return Copied(keys.into_iter().map(|(key, _)| (key, Origin::Key)).collect());
        };
        let columns = header.names.iter().enumerate().filter_map(|(column, name)| {
            let numbers = match header.columns.iter().position(|bound| *bound == Some(column)) {
                _ if header.dialect.sheet_width.is_some() => Numbers::Native,
                Some(param) if matches!(table.notations[param], Notation::Number(Decimal::Point)) => Numbers::WithPoint,
                Some(param) if !matches!(table.notations[param], Notation::Number(_)) => Numbers::Native,
                _ => Numbers::Unambiguous,
            };
            let is_kept = !name.is_empty() || self.is_filled.get(column) == Some(&true);
            let name = if name.is_empty() { format!("column {}", column + 1) } else { name.clone() };
            is_kept.then_some((name, Origin::Column(column, numbers)))
        });
        Copied(columns.collect())
    }
}

impl Copied {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// One value for each column. An empty cell or an absent key is `null`.
    pub fn values<'a>(&'a self, Given { content, .. }: &'a Given) -> impl Iterator<Item = Value> + 'a {
        self.0.iter().map(move |(name, origin)| match (origin, content) {
            (Origin::Key, Content::Object(object)) => object.get(name).cloned().unwrap_or_default(),
            (Origin::WholeRow, Content::Object(object)) => object.clone(),
            (Origin::Column(column, numbers), Content::Cells(cells, natives)) => {
                let cell = cells.get(*column).filter(|cell| !cell.is_empty());
                cell.map_or(Value::Null, |cell| value(cell, *numbers, natives.get(column)))
            }
            _ => Value::Null,
        })
    }
}

/// A cell is a number only if it is written back with the same characters, so `007` and `1,5` stay text.
fn value(cell: &str, numbers: Numbers, native: Option<&Native>) -> Value {
    let number = match (numbers, native) {
        (_, Some(Native::Number(digits))) => Number::parse(digits).ok(),
        (Numbers::Native, _) => None,
        (Numbers::WithPoint, _) => Number::parse(cell).ok(),
        (Numbers::Unambiguous, _) => {
            let [point, comma] = readings(cell);
            point.filter(|point| !cell.contains(['e', 'E']) && comma.is_none_or(|comma| comma == *point))
        }
    };
    number.filter(|number| number.as_str() == cell).map_or_else(|| cell.into(), Value::Number)
}
