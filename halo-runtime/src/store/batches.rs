//! Reads back the rows of a batch that has finished.

use std::path::Path;

use halo_core::plan::{Ending, reachable_calls};
use halo_core::value::Value;

use super::replay::Past;
use super::{Error, Result, Sql, Store, TaskRow, signed};

pub(crate) struct FinishedBatch {
    /// Each row's number, arguments and ending.
    pub rows: Vec<(u64, Value, Option<Ending>)>,
    /// The ids of the models that its rows could call.
    pub models: Vec<String>,
}

impl Store {
    /// The first `limit` rows of the batch that wrote `output`.
    pub(crate) fn finished_batch(&self, output: &Path, limit: usize) -> Result<FinishedBatch> {
        let (name, key) = (output.display(), crate::files::absolute(output));
        let tasks = self.read(|db| {
            let sql = "SELECT id, finished FROM batches WHERE output = ?";
            let batch = match db.one(sql, [key], |row| Ok(<(i64, bool)>::try_from(row)?))? {
                Some((batch, true)) => batch,
                Some((_, false)) => {
                    return Err(Error::invalid(
                        format!("the batch that writes `{name}` has not finished"),
                        "run it again",
                    ));
                }
                None => {
                    let help = "give the --output of a recorded `halo run --input`, where that command wrote it";
                    return Err(Error::invalid(format!("no stored batch wrote `{name}`"), help));
                }
            };
            // Rows that have left the input are kept at positions below 1.
            let sql =
                "SELECT position, task FROM batch_rows WHERE batch = ? AND position > 0 ORDER BY position LIMIT ?";
            db.all(sql, [batch, signed(limit)], |row| {
                let (position, number): (i64, i64) = row.try_into()?;
                let Some(task) = TaskRow::with_number(db, &self.hub().owners, number)? else { return Ok(None) };
                Ok(Some((position.unsigned_abs(), Past::load(db, &task.id, number)?.args, task)))
            })
        })?;
        let (mut rows, mut models) = (Vec::new(), std::collections::BTreeSet::new());
        for (position, args, task) in tasks.into_iter().flatten() {
            let setup = self.setup(&task.id)?;
            let ids = reachable_calls(&setup.program, setup.pipeline).flat_map(|(_, ids)| ids);
            models.extend(ids.map(|id| setup.models[id.index()].id.clone()));
            rows.push((position, args, task.ending));
        }
        Ok(FinishedBatch { rows, models: models.into_iter().collect() })
    }
}
