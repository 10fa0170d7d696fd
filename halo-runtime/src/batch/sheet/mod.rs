//! Lays results out as a spreadsheet: the input's columns, the status, and a column for each field.
//!
//! A row's cells come from its record, which is the object that a JSON Lines output has on that row's line.

mod cell;
mod delimited;
mod fields;
mod seal;
mod workbook;

use std::collections::{BTreeMap, BTreeSet};

use halo_core::Failure;
use halo_core::plan::reachable_calls;
use halo_core::value::Value;

use super::copied::{Copied, Given};
use crate::job::Job;
use crate::store::Result;
use cell::Cell;
pub use cell::escape_formula;
pub use delimited::Delimited;
use fields::Fields;
pub(super) use seal::Seal;
pub(super) use workbook::Spool;
pub use workbook::Workbook;

const ROW: &str = "row";
const STATUS: &str = "status";
/// The record's key for the result, and the column for the part of a result that has no column of its own.
const OUTPUT: &str = "output";
/// This column is present only if the pipeline quotes evidence.
const EVIDENCE: &str = "evidence";
/// The last columns. Each shows the key of the same name in the row's record, and is empty if the record has none.
const REMARKS: [&str; 6] = ["flags", "error", "reason", "corrections", "repairs", "run"];
/// The prefix for an input column whose name is taken.
const INPUT_PREFIX: &str = "input.";

fn is_reserved(name: &str) -> bool {
    [ROW, STATUS, OUTPUT, EVIDENCE].iter().chain(&REMARKS).any(|reserved| reserved.eq_ignore_ascii_case(name))
}

/// A row's record, by key.
struct Record(BTreeMap<String, Value>);

impl Record {
    fn parse(json: &[u8]) -> Result<Self> {
        Ok(Self(serde_json::from_slice(json)?))
    }

    fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    fn cell(&self, key: &str) -> Result<Cell> {
        Ok(match (key, self.get(key)) {
            ("flags", Value::Array(flags)) => {
                Cell::Text(flags.iter().map(Value::to_text).collect::<Vec<_>>().join(", "))
            }
            ("error", error @ Value::Object(_)) => {
                Cell::Text(serde_json::from_str::<Failure>(&error.to_string())?.to_string().replace("\n  ", "; "))
            }
            (_, value) => Cell::of(value),
        })
    }
}

/// The columns of the sheet that has one row for each row of the input.
#[derive(Clone)]
struct Layout {
    copied: Copied,
    fields: Fields,
    has_evidence: bool,
}

impl Layout {
    /// With `splits_lists`, a list of objects is left to a sheet of its own.
    fn new(Job { program, plan, .. }: &Job, copied: Copied, splits_lists: bool) -> Self {
        let has_evidence = reachable_calls(program, plan.pipeline).any(|(call, _)| call.quotes)
            || plan.models.iter().any(|model| model.kind == halo_check::ir::ModelKind::Learned);
        Self { copied, fields: Fields::of_result(program, plan.pipeline, splits_lists), has_evidence }
    }

    fn after_fields(&self) -> impl Iterator<Item = &'static str> {
        self.has_evidence.then_some(EVIDENCE).into_iter().chain(REMARKS)
    }

    fn result_names(&self) -> Vec<String> {
        let fields = self.fields.names(is_reserved);
        [STATUS.into()].into_iter().chain(fields).chain(self.after_fields().map(String::from)).collect()
    }

    /// On a clash it is the input's column that is renamed, so that a result's columns are the same for every input.
    fn copied_names(&self) -> Vec<String> {
        let mut taken: BTreeSet<_> = self.result_names().iter().map(|name| name.to_lowercase()).collect();
        let mut clashes = BTreeMap::<_, usize>::new();
        let unique = |name: &str| {
            let mut unique = name.to_owned();
            while is_reserved(&unique) || !taken.insert(unique.to_lowercase()) {
                unique = match clashes.entry(name.to_lowercase()).and_modify(|count| *count += 1).or_insert(1) {
                    1 => format!("{INPUT_PREFIX}{name}"),
                    count => format!("{INPUT_PREFIX}{name} ({count})"),
                };
            }
            unique
        };
        self.copied.names().map(unique).collect()
    }

    fn header(&self) -> Vec<Cell> {
        [ROW.into()].into_iter().chain(self.copied_names()).chain(self.result_names()).map(Cell::Text).collect()
    }

    fn copied_cells(&self, given: &Given) -> Vec<Cell> {
        self.copied.values(given).map(|value| Cell::of(&value)).collect()
    }

    fn cells(&self, given: &Given, record: &Record) -> Result<Vec<Cell>> {
        let mut cells = vec![record.cell(ROW)?];
        cells.extend(self.copied_cells(given));
        cells.push(record.cell(STATUS)?);
        cells.extend(self.fields.cells(record.get(OUTPUT)));
        for key in self.after_fields() {
            cells.push(record.cell(key)?);
        }
        Ok(cells)
    }
}
