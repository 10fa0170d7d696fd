//! One run for each row of a file.
//!
//! [`Input`] reads rows, [`Output`] writes their lines in order, and [`Pump`] moves rows from one
//! to the other through a bounded window. None of them knows how a row is run: that is a [`Job`].
//! The [`Ledger`] makes the jobs of a batch that is stored, and so can be resumed.

mod columns;
mod header;
mod input;
mod ledger;
pub(crate) mod output;
mod pump;
mod renumber;
mod table;
mod text;

pub use columns::CellReader;
pub use input::{Input, Row, Rows};
pub use ledger::{Ledger, resolve};
pub use output::Output;
pub use pump::{Budget, Job, Outcome, Pump, Stopped, Summary};
