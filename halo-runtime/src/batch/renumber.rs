//! Matches the stored rows of a batch with an input that has changed.

use rusqlite::{Connection, params};

use super::Row;
use crate::store::{Error, Result, Sql, signed};

/// Fills the temporary table `fresh`, which the functions below read.
pub(super) fn stage(db: &Connection, rows: impl Iterator<Item = Result<Row>>) -> Result<()> {
    db.execute_batch("CREATE TEMP TABLE fresh (position INTEGER PRIMARY KEY, digest BLOB)")?;
    for row in rows {
        // Any other error would leave the table behind.
        let row = row.map_err(|error| Error::Storage(error.to_string()))?;
        db.change("INSERT INTO fresh VALUES (?, ?)", params![signed(row.position), row.digest])?;
    }
    Ok(())
}

/// The batch has completed rows, and the input has no row that the batch has seen.
pub(super) fn is_another_input(db: &Connection, batch: i64) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM tasks WHERE batch = ?1 AND status = 'completed')
               AND NOT EXISTS (SELECT 1 FROM batch_rows WHERE batch = ?1 AND digest IN (SELECT digest FROM fresh))";
    Ok(db.one(sql, [batch], |row| Ok(row.get(0)?))?.unwrap_or(false))
}

/// Gives each stored row the place that its values have now. Of equal rows, the first goes to the
/// first. One that is gone waits at a negative place, in case it comes back.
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
