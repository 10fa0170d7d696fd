//! `--events FILE`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use halo_runtime::event::Record;

use crate::Stop;

const LINE_START: &[u8] = br#"{"event":"#;

pub struct EventFile {
    path: PathBuf,
    file: Mutex<File>,
    first_error: OnceLock<io::Error>,
}

impl EventFile {
    pub fn create(path: &Path) -> Result<Self, Stop> {
        if path == Path::new("-") {
            return Err(Stop::usage("--events takes a file: events hold unvalidated text, which never goes to stdout"));
        }
        let mut start = Vec::new();
        let is_read = path.is_file()
            && File::open(path).and_then(|file| file.take(LINE_START.len() as u64).read_to_end(&mut start)).is_ok();
        if is_read && !LINE_START.starts_with(&start) {
            return Err(Stop::usage(format!(
                "--events would overwrite `{}`, which holds something other than events",
                path.display()
            )));
        }
        let file =
            File::create(path).map_err(|error| Stop::usage(format!("cannot write `{}`: {error}", path.display())))?;
        Ok(Self { path: path.into(), file: Mutex::new(file), first_error: OnceLock::new() })
    }

    /// Writes the line at once, for whoever follows the file.
    pub fn write(&self, record: &Record) {
        if record.event.is_transient() {
            return;
        }
        let written = serde_json::to_vec(record).map_err(io::Error::other).and_then(|mut line| {
            line.push(b'\n');
            self.file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&line)
        });
        if let Err(error) = written {
            self.first_error.get_or_init(|| error);
        }
    }

    /// Fails if any event was lost.
    pub fn confirm(&self) -> Result<(), Stop> {
        self.first_error
            .get()
            .map_or(Ok(()), |error| Err(Stop::failed(format!("cannot write `{}`: {error}", self.path.display()))))
    }
}
