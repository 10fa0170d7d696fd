//! The rows of a batch whose input could not be read. They have no task, so the store knows nothing of them.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};

use halo_core::Failure;
use serde::Deserialize;

use super::{Row, RowState, input_error};
use crate::store::{Concern, StoredBatch};

#[derive(Deserialize)]
struct FailedLine {
    row: u64,
    error: Failure,
}

/// An output in JSON Lines has each with its cause. Otherwise they show only as gaps among the `stored` rows.
pub(super) fn rows(batch: &StoredBatch, stored: &[Row]) -> Vec<Row> {
    let positions: HashSet<_> = stored.iter().map(|row| row.position).collect();
    // In a batch that is still running, a gap may be a row that is about to start.
    let last = stored.last().filter(|_| batch.is_finished).map_or(0, |row| row.position);
    let unknown = input_error("this row's input could not be read; the batch's output says why".into());
    let gaps = (1..last).filter(|position| !positions.contains(position));
    let mut unread: BTreeMap<_, _> = gaps.map(|position| (position, unknown.clone())).collect();

    let output = batch.output.as_ref().and_then(|path| File::open(path).ok());
    let lines = output.into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let failed = lines.filter(|line| line.contains(r#""status":"failed""#));
    let failed = failed.filter_map(|line| serde_json::from_str::<FailedLine>(&line).ok());
    unread.extend(failed.filter(|line| !positions.contains(&line.row)).map(|line| (line.row, line.error)));
    let row = |(position, failure)| Row { position, concern: Concern::Failed, state: RowState::Unread(failure) };
    unread.into_iter().map(row).collect()
}
