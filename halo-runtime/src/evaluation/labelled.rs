//! Reads labelled rows as an evaluation does, for a caller that runs none.

use std::path::Path;

use halo_core::Failure;
use halo_core::scoring::ExampleInputs;
use halo_core::value::Value;

use super::rows::CheckedRow;
use super::{Evaluation, Options, Scoring, Spending, Subject};
use crate::batch::{CellReader, InputOptions};
use crate::program::Program;

pub(crate) struct LabelledRow {
    pub line: u64,
    /// With those that all rows share.
    pub args: Value,
    pub label: Value,
}

/// The first `limit` rows, and notices about how they were read.
pub(crate) async fn read_labelled(
    program: &Program,
    subject: Subject<'_>,
    path: &Path,
    (reading, read_cell): (InputOptions, CellReader),
    limit: usize,
) -> Result<(Vec<LabelledRow>, Vec<String>), Failure> {
    let (limit, spending) = (Some(limit), Spending::default());
    let options =
        Options { reading, read_cell, limit, repeat: 1, concurrency: 1, allows_writes: false, cache: None, spending };
    let mut evaluation = Evaluation::new(program, subject, &options)?;
    evaluation.read_rows(path, &ExampleInputs::default()).await?;
    let labelled = |CheckedRow { line, cells, args, .. }| {
        let label = if let Scoring::Labels(labels) = &evaluation.scoring { labels.value(&cells) } else { Value::Null };
        LabelledRow { line, args: evaluation.all_arguments(&args), label }
    };
    let rows = evaluation.rows.read()?.map(|row| row.map(labelled)).collect::<Result<_, _>>()?;
    Ok((rows, evaluation.notices))
}
