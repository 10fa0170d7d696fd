//! Writes one line for each row, in input order, whatever order the rows finish in.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use halo_core::plan::Ending;

use super::sheet::Spool;
use super::{Format, Given, Outcome};
use crate::store::{Error, Result};

/// The limit on finished lines that are buffered behind a slow row. Beyond it, no new row starts.
const WAITING_BYTES: usize = 4 << 20;

/// A batch's output. It buffers the rows that finish early, so that lines are written in input order.
pub struct Output {
    name: String,
    format: Format,
    writer: BufWriter<Box<dyn Write + Send>>,
    written: u64,
    waiting: BTreeMap<u64, Vec<u8>>,
    waiting_bytes: usize,
    replacement: Option<Replacement>,
    /// For a workbook, `writer` writes to this spool, which makes the file from it.
    spool: Option<Spool>,
    is_closed: bool,
}

/// On a rerun, the output is written to a temporary file beside the earlier one, and replaces it only once it has at
/// least as many rows.
struct Replacement {
    draft: PathBuf,
    path: PathBuf,
    lines: u64,
}

impl Drop for Replacement {
    fn drop(&mut self) {
        std::fs::remove_file(&self.draft).ok();
    }
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::Storage(format!("cannot write `{}`: {error}", path.display()))
}

pub(super) const OTHER_OUTPUT: &str = "choose another --output, or remove the file";

const MOVE_AWAY: &str = "move the file away and run the same command: finished rows come back from the store";

pub(crate) fn foreign(name: &str) -> Error {
    Error::invalid(format!("`{name}` already exists, and is not the output of this batch"), OTHER_OUTPUT)
}

pub(super) fn edited(path: &Path, line: u64) -> Error {
    Error::invalid(
        format!("line {line} of `{}` is not what this batch wrote, so the file is left alone", path.display()),
        MOVE_AWAY,
    )
}

pub(super) fn edited_workbook(path: &Path) -> Error {
    Error::invalid(format!("`{}` is not as this batch saved it, so the file is left alone", path.display()), MOVE_AWAY)
}

/// The file that is written beside an output, to replace it later.
pub(super) fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.draft", path.file_name().unwrap_or_default().display()))
}

pub(crate) fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0)
}

impl Output {
    /// Writes to any stream. `name` is used in error messages. A workbook cannot be written to a stream.
    pub fn to(name: &str, format: Format, writer: Box<dyn Write + Send>) -> Result<Self> {
        if let Format::Workbook(_) = format {
            return Err(Error::invalid(
                format!("`{name}` is not a regular file, which a workbook needs"),
                "choose another --output",
            ));
        }
        Ok(Self::new(name, format, writer))
    }

    fn spooling(path: &Path, format: Format, (spool, lines): (Spool, File)) -> Self {
        Self { spool: Some(spool), ..Self::new(&path.display().to_string(), format, Box::new(lines)) }
    }

    fn new(name: &str, format: Format, writer: Box<dyn Write + Send>) -> Self {
        let (writer, waiting) = (BufWriter::with_capacity(1 << 16, writer), BTreeMap::new());
        Self {
            name: name.into(),
            format,
            writer,
            written: 0,
            waiting,
            waiting_bytes: 0,
            replacement: None,
            spool: None,
            is_closed: false,
        }
    }

    /// Writes to a new or empty file. Fails if the file already has content.
    pub fn create(path: &Path, format: Format) -> Result<Self> {
        if has_content(path) {
            return Err(foreign(&path.display().to_string()));
        }
        if let Format::Workbook(workbook) = &format
            && (path.is_file() || !path.exists())
        {
            return Spool::open(path, workbook, None).map(|spool| Self::spooling(path, format, spool));
        }
        let file = OpenOptions::new().append(true).create(true).open(path).map_err(|error| unwritable(path, &error))?;
        Self::to(&path.display().to_string(), format, Box::new(file))
    }

    /// Writes to a temporary file that will replace the file at `path`, which has `lines` rows.
    pub(crate) fn replacing(path: &Path, format: Format, lines: u64) -> Result<Self> {
        if let Format::Workbook(workbook) = &format {
            return Spool::open(path, workbook, Some(lines)).map(|spool| Self::spooling(path, format, spool));
        }
        let draft = draft_of(path);
        let file =
            File::create(&draft).and_then(|file| file.set_permissions(path.metadata()?.permissions()).map(|()| file));
        let file = file.map_err(|error| unwritable(&draft, &error))?;
        let replacement = Some(Replacement { draft, path: path.into(), lines });
        Ok(Self { replacement, ..Self::new(&path.display().to_string(), format, Box::new(file)) })
    }

    /// Adds a row's outcome, which is written once all earlier rows have been. Rows are numbered from 1, and each must
    /// be added only once.
    pub fn put(&mut self, row: u64, given: &Given, outcome: &Outcome) -> Result<()> {
        let record = Format::record(row, outcome)?;
        if let (Some(spool), Ending::Completed(_) | Ending::Halted(_)) = (&mut self.spool, &outcome.ending) {
            spool.witness(row, &record);
        }
        let line = self.format.lay_out(given, record)?;
        self.waiting_bytes += line.capacity();
        self.waiting.insert(row, line);
        while let Some(line) = self.waiting.remove(&(self.written + 1)) {
            self.waiting_bytes -= line.capacity();
            self.begin()?;
            self.written += 1;
            let written = self.writer.write_all(&line);
            self.check(written)?;
        }
        Ok(())
    }

    /// Writes the header. It is delayed until the first row, so that a file with no results stays empty.
    fn begin(&mut self) -> Result<()> {
        if self.written > 0 {
            return Ok(());
        }
        let written = self.writer.write_all(&self.format.header());
        self.check(written)
    }

    pub(super) fn has_room(&self, at_once: usize) -> bool {
        self.waiting_bytes < WAITING_BYTES || self.waiting.len() < at_once
    }

    /// Whether the output is a pipe whose reader has closed it.
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Flushes the lines written so far. On a rerun, this also replaces the earlier file once the new one has caught
    /// up. A workbook is saved only now and then.
    pub fn flush(&mut self) -> Result<()> {
        self.flush_lines()?;
        self.spool.iter_mut().for_each(|spool| spool.save_if_due(self.written));
        Ok(())
    }

    /// Brings the rows so far into the file, unless it has more from an earlier run. Call it when a batch stops early.
    pub fn save(&mut self) -> Result<()> {
        self.flush_lines()?;
        let saved = self.spool.as_mut().map_or(Ok(()), |spool| spool.save(self.written));
        self.check(saved)
    }

    fn flush_lines(&mut self) -> Result<()> {
        let flushed = self.writer.flush();
        self.check(flushed)?;
        match self.replacement.take_if(|replacement| self.written >= replacement.lines) {
            Some(replacement) => self.check(std::fs::rename(&replacement.draft, &replacement.path)),
            None => Ok(()),
        }
    }

    /// Completes the output. Call it once every row has been added. The new output then replaces the earlier one even
    /// if it is shorter.
    pub fn finish(&mut self) -> Result<()> {
        self.begin()?;
        self.replacement.iter_mut().for_each(|replacement| replacement.lines = 0);
        self.flush_lines()?;
        let saved = self.spool.as_mut().map_or(Ok(()), |spool| spool.replace(self.written));
        self.check(saved)
    }

    fn check(&mut self, result: io::Result<()>) -> Result<()> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            Err(error) => return Err(unwritable(Path::new(&self.name), &error)),
            Ok(()) => {}
        }
        Ok(())
    }
}
