//! Sees to it that text which has been removed from a row is gone from the store's files as well.
//!
//! SQLite keeps old bytes in three places. `secure_delete` zeroes what it frees. A checkpoint
//! empties its log. Nothing clears the copy that a row leaves behind when it moves between pages,
//! so private text is [`padded`] out of the part of a row that moves.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::{Result, database};

const PAGE_BYTES: usize = 4096;
/// Emptying the log costs two fsyncs, which the rows of a batch share.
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
    /// For text that was stored without these precautions, as Halo 0.1.0 did.
    WholeFile,
}

impl Erasure {
    /// A file that tells the next process what is owed, should this one be killed.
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

    /// Call it between transactions.
    pub fn erase_if_due(&mut self, connection: &Connection) {
        if self.due <= Instant::now() {
            self.erase(connection);
        }
    }

    /// What a long reader or a full disk prevents stays owed.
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
