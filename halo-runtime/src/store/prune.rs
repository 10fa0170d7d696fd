//! Removes old tasks and reclaims their disk space.

use std::time::Duration;

use rusqlite::{Connection, params};

use super::erasure::Erasure;
use super::owner::Owners;
use super::{Result, Sql, Store, signed};

/// Deletes the rows that only removed tasks and batches referred to.
const ORPHANS: &str = "
    DELETE FROM journal WHERE task NOT IN (SELECT number FROM tasks);
    DELETE FROM task_documents WHERE task NOT IN (SELECT number FROM tasks);
    DELETE FROM documents WHERE digest NOT IN (SELECT digest FROM task_documents);
    DELETE FROM batch_rows WHERE batch NOT IN (SELECT id FROM batches);
    DELETE FROM submissions WHERE batch NOT IN (SELECT id FROM batches);
    DELETE FROM submitted_calls WHERE batch NOT IN (SELECT id FROM batches);
    DELETE FROM requests WHERE task NOT IN (SELECT id FROM tasks);
    DELETE FROM setups WHERE id NOT IN (SELECT setup FROM tasks);
    DELETE FROM sources WHERE digest NOT IN (SELECT sources FROM setups);
    DELETE FROM series WHERE id NOT IN (SELECT series FROM counts);";

impl Store {
    /// Removes the tasks that ended at least `age` ago, and returns how many were removed.
    ///
    /// The rows of a batch are removed only together with the batch. Tasks and batches that could still be resumed are
    /// removed only if `unfinished` is set, and running ones are never removed.
    pub async fn prune(&self, age: Duration, unfinished: bool) -> Result<usize> {
        let write = self.hub().write(move |transaction| {
            let (db, cutoff) = (transaction.db, transaction.now.saturating_sub(signed(age.as_millis())));
            let alive = living_owners(db, &transaction.hub.owners)?;
            db.change(
                "DELETE FROM batches WHERE updated <= ?1 AND (finished OR ?2)
                 AND coalesce(owner, '') NOT IN (SELECT value FROM json_each(?3))
                 AND id NOT IN (SELECT batch FROM tasks WHERE batch IS NOT NULL AND owner IN (SELECT value FROM json_each(?3)))",
                params![cutoff, unfinished, alive],
            )?;
            let removed = db.change(
                "DELETE FROM tasks WHERE updated <= ?1 AND (ending IS NOT NULL OR ?2)
                 AND coalesce(owner, '') NOT IN (SELECT value FROM json_each(?3))
                 AND coalesce(batch, 0) NOT IN (SELECT id FROM batches)",
                params![cutoff, unfinished, alive],
            )?;
            db.change("DELETE FROM workers WHERE owner NOT IN (SELECT value FROM json_each(?))", [alive])?;
            db.change("DELETE FROM counts WHERE latest <= ?", [cutoff])?;
            db.execute_batch(ORPHANS)?;
            Ok(removed)
        });
        let removed = write.await?;
        self.hub().owners.sweep();
        if removed > 0 {
            // Until the file is rebuilt, what was deleted can still be read in it.
            self.read(|db| Ok(db.execute_batch("VACUUM")?))?;
            self.hub().write(|transaction| transaction.eraser.owe(Erasure::Log, true)).await?;
        }
        Ok(removed)
    }
}

/// Returns the names of the owners whose processes are alive, as a JSON list.
fn living_owners(db: &Connection, owners: &Owners) -> Result<String> {
    let sql = "SELECT owner FROM tasks UNION SELECT owner FROM batches UNION SELECT owner FROM workers";
    let mut named = db.all(sql, [], |row| Ok(row.get::<_, Option<String>>(0)?))?;
    named.retain(|owner| owners.is_alive(owner.as_deref()));
    Ok(serde_json::to_string(&named)?)
}
