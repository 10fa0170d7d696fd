//! One run for each row of a file.
//!
//! [`Input`] reads rows, [`Output`] writes their lines in order, and [`Pump`] moves rows from one
//! to the other through a bounded window. None of them knows how a row is run: that is a [`Job`].
//! The [`Ledger`] makes the jobs of a batch that is stored, and so can be resumed.

mod columns;
mod format;
mod header;
mod input;
mod json_list;
mod ledger;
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
pub use ledger::{Ledger, resolve};
pub use numbers::Decimal;
pub use output::Output;
pub use pump::{Budget, Job, Outcome, Pump, Stopped, Summary};
pub use quoting::Quoting;
pub use sheet::inert;
pub use text::Encoding;
