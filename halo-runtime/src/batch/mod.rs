//! One run for each row of a file.
//!
//! [`Input`] reads rows, [`Output`] writes their lines in order, and [`Pump`] moves rows from one
//! to the other through a bounded window. None of them knows how a row is run: that is its [`RowWork`].
//! A [`Batch`] makes that work for rows that run in this process.

mod columns;
mod format;
mod header;
mod input;
mod json_list;
mod ledger;
mod local;
pub(crate) mod meaning;
mod near_miss;
mod numbers;
pub(crate) mod output;
mod pump;
mod quoting;
mod records;
mod renumber;
mod sheet;
mod table;
mod text;
mod totals;

pub use columns::CellReader;
pub use format::Format;
pub use input::{Input, Reading, Row, Rows};
pub use ledger::resolve;
pub use local::Batch;
pub use numbers::Decimal;
pub use output::Output;
pub use pump::{Budget, Outcome, Pump, RowWork, Stopped, Summary};
pub use quoting::Quoting;
pub use sheet::inert;
pub use text::Encoding;
