//! Makes sure that text removed from a row is also gone from the store's files.
//!
//! SQLite keeps old bytes in three places. The first is freed space, which `secure_delete` zeroes. The second is the
//! write-ahead log, which a checkpoint truncates. The third is the copy that a row leaves behind when it moves between
//! pages. Nothing clears that copy, so private text is [`padded`] to push it out of the part of the row that moves.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::{Result, database};

pub(super) const PAGE_BYTES: usize = 4096;
/// The interval between erasures. Truncating the log costs two fsyncs, so the rows of a batch share one erasure.
const PERIOD: Duration = Duration::from_secs(1);

/// Puts a page of white space before a JSON text, so that all of the text lies on overflow pages.
pub(super) fn padded(json: &str) -> String {
    if json.is_empty() { String::new() } else { " ".repeat(PAGE_BYTES) + json }
}

pub(super) fn is_padded(json: &str) -> bool {
    json.starts_with(' ')
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Erasure {
    Log,
    /// Rebuilds the whole file. This is needed for text that was stored without these precautions, as Halo 0.1.0 did.
    WholeFile,
}

impl Erasure {
    /// The path of a marker file that tells the next process to do this erasure if this process is killed first.
    fn reminder(self, folder: &Path) -> PathBuf {
        folder.join(if self == Self::Log { "erase-log" } else { "erase-file" })
    }
}

pub(super) struct Eraser {
    folder: PathBuf,
    owed: Option<Erasure>,
    due: Instant,
}

impl Eraser {
    pub fn new(folder: &Path) -> Self {
        let owed = [Erasure::WholeFile, Erasure::Log].into_iter().find(|erasure| erasure.reminder(folder).exists());
        Self { folder: folder.into(), owed, due: Instant::now() + PERIOD }
    }

    pub fn is_owing(&self) -> bool {
        self.owed.is_some()
    }

    pub fn owe(&mut self, erasure: Erasure, at_once: bool) -> Result<()> {
        if self.owed < Some(erasure) {
            File::create(erasure.reminder(&self.folder)).map_err(database::io_error)?;
            self.owed = Some(erasure);
        }
        if at_once {
            self.due = Instant::now();
        }
        Ok(())
    }

    /// Must be called between transactions.
    pub fn erase_if_due(&mut self, connection: &Connection) {
        if self.due <= Instant::now() {
            self.erase(connection);
        }
    }

    /// Does the pending erasure. If a long-running reader or a full disk prevents it, it stays pending.
    pub fn erase(&mut self, connection: &Connection) {
        let Some(erasure) = self.owed else { return };
        if erasure == Erasure::WholeFile && connection.execute_batch("VACUUM").is_ok() {
            std::fs::rename(erasure.reminder(&self.folder), Erasure::Log.reminder(&self.folder)).ok();
            self.owed = Some(Erasure::Log);
        }
        if database::empty_log(connection, PERIOD) == Ok(true) && self.owed == Some(Erasure::Log) {
            std::fs::remove_file(Erasure::Log.reminder(&self.folder)).ok();
            self.owed = None;
        }
        self.due = Instant::now() + PERIOD;
    }
}
