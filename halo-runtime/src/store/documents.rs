//! The bytes of the documents that tasks name, stored once by digest.
//!
//! Bytes are stored in the transaction that stores their first mention, and removed in the one that removes their last,
//! so neither a crash nor another process can part a task from its documents.

use std::path::Path;

use halo_core::Failure;
use rusqlite::{Connection, params};

use super::erasure::PAGE_BYTES;
use super::{Result, Sql, database, signed};
use crate::documents::Lease;

/// Records that the task names the lease's documents, and stores the bytes that are new.
pub(super) fn store(db: &Connection, task: i64, lease: &Lease) -> Result<()> {
    for digest in &lease.digests {
        db.change("INSERT OR IGNORE INTO task_documents VALUES (?, ?)", params![task, digest])?;
        if db.one("SELECT 1 FROM documents WHERE digest = ?", [digest], |_| Ok(()))?.is_none()
            && let Some(bytes) = lease.staging().bytes(digest).map_err(database::io_error)?
        {
            db.change("INSERT INTO documents VALUES (?, zeroblob(?), ?)", params![digest, signed(PAGE_BYTES), bytes])?;
        }
    }
    Ok(())
}

/// Removes the task's documents, except those that another task names. Returns whether any bytes were removed.
pub(super) fn forget(db: &Connection, task: i64) -> Result<bool> {
    let sql = "DELETE FROM documents WHERE digest IN (SELECT digest FROM task_documents WHERE task = ?1)
               AND NOT EXISTS (SELECT 1 FROM task_documents WHERE digest = documents.digest AND task != ?1)";
    let removed = db.change(sql, [task])?;
    db.change("DELETE FROM task_documents WHERE task = ?", [task])?;
    Ok(removed > 0)
}

/// It has a connection of its own, so that a large document holds up no other reader.
pub(super) fn find(folder: &Path, digest: &str) -> Result<Option<Vec<u8>>, Failure> {
    let read = |db: Connection| db.one("SELECT bytes FROM documents WHERE digest = ?", [digest], |row| Ok(row.get(0)?));
    Ok(database::connect(folder).and_then(read).map_err(|error| database::locate(folder, error))?)
}
