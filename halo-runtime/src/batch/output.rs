//! Writes one line for each row, in input order, whatever order the rows finish in.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{Format, Outcome};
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

pub(crate) fn foreign(name: &str) -> Error {
    Error::invalid(format!("`{name}` already exists, and is not the output of this batch"), OTHER_OUTPUT)
}

pub(super) fn edited(path: &Path, line: u64) -> Error {
    Error::invalid(
        format!("line {line} of `{}` is not what this batch wrote, so the file is left alone", path.display()),
        "move the file away and run the same command: finished rows come back from the store",
    )
}

pub(crate) fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0)
}

impl Output {
    /// Writes to any stream. `name` is used in error messages.
    pub fn to(name: &str, format: Format, writer: Box<dyn Write + Send>) -> Self {
        let (writer, waiting) = (BufWriter::with_capacity(1 << 16, writer), BTreeMap::new());
        Self {
            name: name.into(),
            format,
            writer,
            written: 0,
            waiting,
            waiting_bytes: 0,
            replacement: None,
            is_closed: false,
        }
    }

    /// Writes to a new or empty file. Fails if the file already has content.
    pub fn create(path: &Path, format: Format) -> Result<Self> {
        if has_content(path) {
            return Err(foreign(&path.display().to_string()));
        }
        let file = OpenOptions::new().append(true).create(true).open(path).map_err(|error| unwritable(path, &error))?;
        Ok(Self::to(&path.display().to_string(), format, Box::new(file)))
    }

    /// Writes to a temporary file that will replace the file at `path`, which has `lines` rows.
    pub(crate) fn replacing(path: &Path, format: Format, lines: u64) -> Result<Self> {
        let draft = path.with_file_name(format!(".{}.draft", path.file_name().unwrap_or_default().display()));
        let file =
            File::create(&draft).and_then(|file| file.set_permissions(path.metadata()?.permissions()).map(|()| file));
        let file = file.map_err(|error| unwritable(&draft, &error))?;
        let replacement = Some(Replacement { draft, path: path.into(), lines });
        Ok(Self { replacement, ..Self::to(&path.display().to_string(), format, Box::new(file)) })
    }

    /// Adds a row's outcome, which is written once all earlier rows have been. Rows are numbered from 1, and each must
    /// be added only once.
    pub fn put(&mut self, row: u64, outcome: &Outcome) -> Result<()> {
        let line = self.format.line(row, outcome)?;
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
        let written = self.writer.write_all(&self.format.header()?);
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
    /// up.
    pub fn flush(&mut self) -> Result<()> {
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
        self.flush()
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
