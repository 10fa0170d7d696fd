//! Matches the stored rows of a batch with an input that has changed.

use halo_core::digest::Digest;
use rusqlite::{Connection, params};

use super::Row;
use super::files::NAMING_BYTES;
use crate::store::{Error, Result, Sql, signed};

/// Fills the temporary table `fresh`, which the functions below read.
pub(super) fn stage(db: &Connection, rows: impl Iterator<Item = Result<Row>>) -> Result<()> {
    db.execute_batch("CREATE TEMP TABLE fresh (position INTEGER PRIMARY KEY, digest BLOB)")?;
    for row in rows {
        // Only a storage error rolls back the transaction. Any other would leave the temporary table behind.
        let row = row.map_err(|error| Error::Storage(error.to_string()))?;
        db.change("INSERT INTO fresh VALUES (?, ?)", params![signed(row.position), row.digest])?;
    }
    Ok(())
}

/// Whether the input looks unrelated to the batch: the batch has completed rows, but shares no row with the input. A row
/// whose files have changed is still the same row.
pub(super) fn is_another_input(db: &Connection, batch: i64, has_files: bool) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM tasks WHERE batch = ?1 AND status = 'completed')
               AND NOT EXISTS (SELECT 1 FROM batch_rows WHERE batch = ?1
                               AND substr(digest, 1, ?2) IN (SELECT substr(digest, 1, ?2) FROM fresh))";
    let compared = if has_files { NAMING_BYTES } else { size_of::<Digest>() };
    Ok(db.one(sql, [batch, signed(compared)], |row| Ok(row.get(0)?))?.unwrap_or(false))
}

/// Moves each stored row to the position that its values have in the new input. Duplicate rows are matched in order. A
/// row that is no longer in the input is kept at a negative position, in case it comes back.
pub(super) fn renumber(db: &Connection, batch: i64) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "CREATE TEMP TABLE numbered AS
           SELECT position, digest, row_number() OVER (PARTITION BY digest ORDER BY position) AS nth FROM fresh;
         CREATE INDEX temp.numbered_by_values ON numbered (digest, nth);
         CREATE TEMP TABLE moved AS
           SELECT coalesce(numbered.position, -task) AS position, digest, task
           FROM (SELECT digest, task, row_number() OVER (PARTITION BY digest ORDER BY position < 0, position) AS nth
                 FROM batch_rows WHERE batch = {batch})
           LEFT JOIN numbered USING (digest, nth);
         DELETE FROM batch_rows WHERE batch = {batch};
         INSERT INTO batch_rows SELECT {batch}, position, digest, task FROM moved ORDER BY position;
         DROP TABLE fresh; DROP TABLE numbered; DROP TABLE moved;"
    ))?)
}
