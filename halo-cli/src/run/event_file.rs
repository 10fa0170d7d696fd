//! `--events FILE`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use halo_runtime::batch::resolve;
use halo_runtime::event::Record;

use crate::{CliError, console};

const LINE_START: &[u8] = br#"{"event":"#;

pub struct EventFile {
    path: PathBuf,
    file: Mutex<File>,
    first_error: OnceLock<io::Error>,
}

impl EventFile {
    /// A batch adds to the file, since running it again tells only of the rows that were left.
    pub fn create(path: &Path, batch_output: Option<&Path>) -> Result<Self, CliError> {
        if path == Path::new("-") {
            return Err(CliError::usage(
                "--events takes a file: events hold unvalidated text, which never goes to stdout",
            ));
        }
        let place = |path: &Path| resolve(path).ok();
        if batch_output.is_some_and(|output| place(output).is_some() && place(output) == place(path)) {
            return Err(CliError::usage("--events and --output name the same file"));
        }
        let mut start = Vec::new();
        let is_read = path.is_file()
            && File::open(path).and_then(|file| file.take(LINE_START.len() as u64).read_to_end(&mut start)).is_ok();
        if is_read && !LINE_START.starts_with(&start) {
            return Err(CliError::usage(format!(
                "--events would overwrite `{}`, which holds something other than events",
                path.display()
            )));
        }
        let adds = batch_output.is_some();
        let file = File::options().create(true).write(true).append(adds).truncate(!adds).open(path);
        let file = file.map_err(|error| CliError::usage(format!("cannot write `{}`: {error}", path.display())))?;
        Ok(Self { path: path.into(), file: Mutex::new(file), first_error: OnceLock::new() })
    }

    /// Writes the line at once, for whoever follows the file.
    pub fn write(&self, record: &Record) {
        if record.event.is_transient() {
            return;
        }
        let written = serde_json::to_string(record).map_err(io::Error::other).and_then(|line| {
            let line = format!("{}\n", console::printable_json(&line));
            self.file.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes())
        });
        if let Err(error) = written {
            self.first_error.get_or_init(|| error);
        }
    }

    /// Fails if any event was lost.
    pub fn confirm(&self) -> Result<(), CliError> {
        self.first_error
            .get()
            .map_or(Ok(()), |error| Err(CliError::failed(format!("cannot write `{}`: {error}", self.path.display()))))
    }
}
