//! Runs a pipeline once for each row of a file, or each file of a folder.
//!
//! [`Input`] reads rows, [`Output`] writes their results in input order, and [`Pump`] moves rows from one to the other,
//! running a bounded number at a time. None of them knows how a row is run, which is left to the row's [`RowWork`]. A
//! [`Batch`] creates that work for rows that run in this process.

mod columns;
mod copied;
mod dates;
pub(crate) mod earlier;
mod files;
mod folder;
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
mod provider;
mod pump;
mod quoting;
mod records;
mod renumber;
mod retry;
mod row;
mod sheet;
mod table;
mod text;
mod totals;
mod xlsx;

pub use columns::CellReader;
pub use copied::Given;
pub use dates::DateOrder;
pub use format::Format;
pub use input::{Input, InputOptions, Rows};
pub use ledger::resolve;
pub use local::Batch;
pub use numbers::Decimal;
pub use output::Output;
pub use provider::ProviderBatch;
pub use pump::{Budget, Outcome, Pump, RowWork, Stopped, Summary};
pub use quoting::Quoting;
pub use row::Row;
pub use sheet::escape_formula;
pub use text::Encoding;
