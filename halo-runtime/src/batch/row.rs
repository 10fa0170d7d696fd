//! One row of a batch's input.

use halo_core::Failure;
use halo_core::digest::Digest;
use halo_core::plan::Ending;
use halo_core::value::Value;

use super::files::Unopened;
use super::{Given, Outcome};
use crate::store::Result;

/// One row of a batch's input.
pub struct Row {
    /// The row's number, starting at 1. Titles, the header, totals and empty rows are not counted.
    pub position: u64,
    /// The row's arguments merged with the shared ones, or the reason that the row cannot be run. Its documents are
    /// still paths: [`Row::run`] opens them.
    pub args: Result<Value, Failure>,
    /// The row as the file has it, for an output that repeats the input's columns.
    pub given: Given,
    /// A digest of the row's own parsed values and of its files' content. It does not depend on how the input was saved.
    pub(super) digest: Digest,
    /// With what a message calls the row's place, such as "line 3".
    pub(super) unopened: Option<(Unopened, Option<String>)>,
}

impl Row {
    /// Reads the row's files, and calls `run` with its validated arguments. The runtime of the input's job has the
    /// documents' bytes until `run` ends. A row that cannot be read fails, and `run` is not called.
    pub async fn run<F>(self, run: impl FnOnce(Value) -> F) -> Result<Outcome>
    where
        F: Future<Output = Result<Outcome>>,
    {
        let opened = match self.unopened {
            Some((unopened, place)) => unopened.open().await.map_err(|failure| placed(failure, place.as_deref())),
            None => self.args.map(|args| (args, None)),
        };
        match opened {
            Ok((args, _lease)) => run(args).await,
            Err(failure) => Ok(Outcome { ending: Ending::Failed(failure), task: None }),
        }
    }
}

pub(super) fn placed(failure: Failure, place: Option<&str>) -> Failure {
    match place {
        Some(place) => failure.in_context(format_args!("{place}")),
        None => failure,
    }
}
