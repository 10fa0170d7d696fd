//! Writes a line for each row, in the order of the input, whatever order they end in.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Outcome;
use crate::plan::{Ending, Summary};
use crate::store::{Error, Result};

/// Of the lines that wait behind a slow row. Past it, no new row starts.
const WAITING_BYTES: usize = 4 << 20;

pub struct Output {
    name: String,
    writer: BufWriter<Box<dyn Write + Send>>,
    written: u64,
    waiting: BTreeMap<u64, Vec<u8>>,
    waiting_bytes: usize,
    replacement: Option<Replacement>,
    is_closed: bool,
}

/// An earlier output stays in place until the new one, written beside it, is at least as long.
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

/// It is the same for the same result, so only a paused row, which has none yet, names its task.
pub(crate) fn line(row: u64, outcome: &Outcome) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Line<'a> {
        row: u64,
        #[serde(flatten)]
        summary: Summary<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        run: Option<&'a str>,
    }
    let run = outcome.task.as_deref().filter(|_| matches!(outcome.ending, Ending::Paused(_)));
    let mut line = serde_json::to_vec(&Line { row, summary: outcome.ending.summary(None), run })?;
    line.push(b'\n');
    Ok(line)
}

/// Whether this is a row's failure or pause, or the start of one. A later result may have taken its place.
pub(crate) fn may_be_overtaken(row: u64, text: &[u8]) -> bool {
    let openings = ["failed", "paused"].map(|status| format!(r#"{{"row":{row},"status":"{status}""#));
    openings.iter().any(|opening| text.starts_with(opening.as_bytes()) || opening.as_bytes().starts_with(text))
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::Storage(format!("cannot write `{}`: {error}", path.display()))
}

pub(super) const OTHER_OUTPUT: &str = "choose another --output, or remove the file";

pub(crate) fn foreign(name: &str) -> Error {
    Error::invalid(format!("`{name}` already exists, and is not the output of this batch"), OTHER_OUTPUT)
}

pub(crate) fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0)
}

impl Output {
    pub fn to(name: &str, writer: Box<dyn Write + Send>) -> Self {
        let (writer, waiting) = (BufWriter::with_capacity(1 << 16, writer), BTreeMap::new());
        Self { name: name.into(), writer, written: 0, waiting, waiting_bytes: 0, replacement: None, is_closed: false }
    }

    /// Refuses a file that has anything in it.
    pub fn create(path: &Path) -> Result<Self> {
        if has_content(path) {
            return Err(foreign(&path.display().to_string()));
        }
        let file = OpenOptions::new().append(true).create(true).open(path).map_err(|error| unwritable(path, &error))?;
        Ok(Self::to(&path.display().to_string(), Box::new(file)))
    }

    /// Will take the place of the file at `path`, which has this many lines.
    pub(crate) fn replacing(path: &Path, lines: u64) -> Result<Self> {
        let draft = path.with_file_name(format!(".{}.draft", path.file_name().unwrap_or_default().display()));
        let file =
            File::create(&draft).and_then(|file| file.set_permissions(path.metadata()?.permissions()).map(|()| file));
        let file = file.map_err(|error| unwritable(&draft, &error))?;
        let replacement = Some(Replacement { draft, path: path.into(), lines });
        Ok(Self { replacement, ..Self::to(&path.display().to_string(), Box::new(file)) })
    }

    /// Rows are counted from 1, and each comes once.
    pub fn put(&mut self, row: u64, outcome: &Outcome) -> Result<()> {
        let line = line(row, outcome)?;
        self.waiting_bytes += line.capacity();
        self.waiting.insert(row, line);
        while let Some(line) = self.waiting.remove(&(self.written + 1)) {
            self.waiting_bytes -= line.capacity();
            self.written += 1;
            let written = self.writer.write_all(&line);
            self.check(written)?;
        }
        Ok(())
    }

    pub(super) fn has_room(&self, at_once: usize) -> bool {
        self.waiting_bytes < WAITING_BYTES || self.waiting.len() < at_once
    }

    /// Whoever read the pipe has gone away.
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn flush(&mut self) -> Result<()> {
        let flushed = self.writer.flush();
        self.check(flushed)?;
        match self.replacement.take_if(|replacement| self.written >= replacement.lines) {
            Some(replacement) => self.check(std::fs::rename(&replacement.draft, &replacement.path)),
            None => Ok(()),
        }
    }

    /// Call it once every row has been put: then even a shorter output replaces the earlier one.
    pub fn finish(&mut self) -> Result<()> {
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
