//! Lists the stored batches, and says which of their rows need a person's attention.

use std::path::PathBuf;

use halo_core::digest::Digest;
use halo_core::plan::Remarks;
use serde::{Deserialize, Serialize};

use super::{Error, Result, Sql, Store, rfc3339};

/// A batch that has at least one stored row.
#[derive(Clone)]
pub struct StoredBatch {
    pub id: i64,
    /// An absolute path, or `-` for a pipe.
    pub input: String,
    /// `None` if it wrote to a pipe, or a later batch has taken over its file.
    pub output: Option<PathBuf>,
    /// An RFC 3339 timestamp in UTC.
    pub updated: String,
    pub is_finished: bool,
    pub pipeline: String,
    /// The task that started last. Its program is the batch's present one.
    pub latest_task: String,
}

/// How a row ended, with what most needs looking at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    Failed,
    /// A `@check` does not hold.
    Flagged,
    /// `@correct` sent a reply back.
    Corrected,
    /// It halted, is paused, or has not ended.
    Unfinished,
    Repaired,
    Clean,
}

pub struct BatchRow {
    /// Counted from 1.
    pub position: u64,
    /// Of the row's own values and files, so it stays the same when the row moves or runs again.
    pub digest: Digest,
    pub task: String,
    pub concern: Concern,
}

impl Store {
    /// Returns the batches, the one that ran last first.
    pub fn batches(&self) -> Result<Vec<StoredBatch>> {
        let sql = "SELECT batches.id, input, output, batches.updated, finished, pipeline, tasks.id FROM batches
                   CROSS JOIN tasks ON number = (SELECT max(task) FROM batch_rows WHERE batch = batches.id)
                   CROSS JOIN setups ON setups.id = setup ORDER BY batches.updated DESC";
        self.read(|db| {
            db.all(sql, [], |row| {
                let (id, input, output, updated, is_finished, pipeline, latest_task): (
                    _,
                    _,
                    Option<String>,
                    _,
                    _,
                    _,
                    _,
                ) = row.try_into()?;
                let (output, updated) = (output.map(PathBuf::from), rfc3339(updated));
                Ok(StoredBatch { id, input, output, updated, is_finished, pipeline, latest_task })
            })
        })
    }

    pub fn batch(&self, id: i64) -> Result<StoredBatch> {
        let found = self.batches()?.into_iter().find(|batch| batch.id == id);
        found.ok_or_else(|| Error::NotFound("this batch is no longer stored".into()))
    }

    /// Returns the rows of a batch that have a task, in the order of its input.
    pub fn batch_rows(&self, batch: i64) -> Result<Vec<BatchRow>> {
        // Only an ending that has remarks is parsed, and only they are taken out of it.
        let sql = r#"SELECT position, digest, id, status,
                     iif(ending GLOB '{"completed_with_remarks":*', ending -> '$.completed_with_remarks[2]', '{}')
                     FROM batch_rows CROSS JOIN tasks ON number = task
                     WHERE batch_rows.batch = ? AND position > 0 ORDER BY position"#;
        self.read(|db| {
            db.all(sql, [batch], |row| {
                let (position, digest, task, status, remarks): (i64, _, _, String, String) = row.try_into()?;
                let remarks: Remarks = serde_json::from_str(&remarks)?;
                let concern = match status.as_str() {
                    "failed" => Concern::Failed,
                    "completed" if !remarks.flags.is_empty() => Concern::Flagged,
                    "completed" if remarks.corrections > 0 => Concern::Corrected,
                    "completed" if remarks.repairs > 0 => Concern::Repaired,
                    "completed" => Concern::Clean,
                    _ => Concern::Unfinished,
                };
                Ok(BatchRow { position: position.unsigned_abs(), digest, task, concern })
            })
        })
    }
}
