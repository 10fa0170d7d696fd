//! Keeps a workbook's rows in a temporary file, because a workbook cannot be appended to. Each save writes the whole
//! workbook beside the output and then renames it, so the output is never half written.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::render::Renderer;
use super::{Table, TableRow, Workbook};
use crate::batch::output::{draft_of, unwritable};
use crate::batch::resolve;
use crate::batch::sheet::Seal;
use crate::store::Result;

/// While a batch runs, it waits at least this long between saves, and at least this many times as long as a save takes.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);
const SAVE_SPACING: u32 = 20;
/// A save holds up the running rows, so a workbook that takes longer than this is saved only when the batch stops.
const QUICK_SAVE: Duration = Duration::from_secs(1);
/// From this size of the spool on, a sheet's XML could pass 4 GiB.
const LARGE_BYTES: u64 = 700 << 20;

pub(in crate::batch) struct Spool {
    path: PathBuf,
    tables: Vec<Table>,
    lines: File,
    seal: Seal,
    /// The fewest rows with which the file at `path` is worth replacing.
    least_rows: u64,
    saved_at: Instant,
    save_time: Duration,
    /// The saved file, locked. A lock that another part holds on the output would be lost with the file it replaces.
    _lock: Option<File>,
}

impl Spool {
    /// `earlier_rows` is the number of rows in the workbook at `path`, if there is one. Also returns the file that
    /// lines are to be written to.
    pub fn open(path: &Path, workbook: &Workbook, earlier_rows: Option<u64>) -> Result<(Self, File)> {
        let open = || {
            let lines = tempfile::tempfile()?;
            let mut spool = Self {
                path: resolve(path)?,
                tables: workbook.tables.clone(),
                lines: lines.try_clone()?,
                seal: Seal::default(),
                least_rows: earlier_rows.unwrap_or(0),
                saved_at: Instant::now(),
                save_time: Duration::ZERO,
                _lock: None,
            };
            // An empty file is not a valid workbook, so a new output starts as one with no rows.
            if earlier_rows.is_none() {
                spool.replace(0)?;
            }
            Ok((spool, lines))
        };
        open().map_err(|error| unwritable(path, &error))
    }

    /// Notes the record of a row whose result will not change.
    pub fn witness(&mut self, row: u64, record: &[u8]) {
        self.seal.witness(row, record);
    }

    /// Saves the rows so far, if it is time to. A failure is left for the last save to report, because its cause may be
    /// gone by then, as when the workbook is open in Excel.
    pub fn save_if_due(&mut self, rows: u64) {
        if self.save_time < QUICK_SAVE && self.saved_at.elapsed() > SAVE_INTERVAL.max(self.save_time * SAVE_SPACING) {
            self.save(rows).ok();
        }
    }

    /// Saves the rows so far, unless the output already has more.
    pub fn save(&mut self, rows: u64) -> io::Result<()> {
        if rows < self.least_rows { Ok(()) } else { self.replace(rows) }
    }

    /// Replaces the output with a workbook of the lines written so far, of which there are `rows`.
    pub fn replace(&mut self, rows: u64) -> io::Result<()> {
        let (began, draft) = (Instant::now(), draft_of(&self.path));
        let replaced = self.write(&draft, rows).and_then(|file| std::fs::rename(&draft, &self.path).map(|()| file));
        (self.saved_at, self.save_time) = (Instant::now(), began.elapsed());
        let file = replaced.inspect_err(|_| _ = std::fs::remove_file(&draft))?;
        (self._lock, self.least_rows) = (Some(file), rows + 1);
        Ok(())
    }

    fn write(&mut self, draft: &Path, rows: u64) -> io::Result<File> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(draft)?;
        if let Ok(earlier) = self.path.metadata() {
            file.set_permissions(earlier.permissions())?;
        }
        // The library panics if it cannot write its temporary files.
        let rendered = catch_unwind(AssertUnwindSafe(|| self.render(&file)));
        // The writer of the lines shares this file's position.
        self.lines.seek(io::SeekFrom::End(0))?;
        rendered.map_err(|_| io::Error::other("a temporary file could not be written; is the disk full?"))??;
        self.seal.apply(&file, rows)?;
        file.sync_all()?;
        // On Windows a lock would also keep readers out.
        if cfg!(unix) {
            file.try_lock().ok();
        }
        Ok(file)
    }

    fn render(&self, file: &File) -> io::Result<()> {
        let mut renderer = Renderer::new(&self.tables).map_err(io::Error::other)?;
        (&self.lines).rewind()?;
        for line in BufReader::new(&self.lines).lines() {
            for (table, cells) in serde_json::from_str::<Vec<TableRow>>(&line?)? {
                renderer.add(table, &cells).map_err(io::Error::other)?;
            }
        }
        renderer.save(file, self.lines.metadata()?.len() > LARGE_BYTES).map_err(io::Error::other)
    }
}
