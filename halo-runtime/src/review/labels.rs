//! The labelled file: JSON Lines that an evaluation reads as its rows.
//!
//! The file is the only record of a review. Each line has a row's arguments, its label, and under [`DIGEST`] the row
//! that it is for. Lines with no such key are someone else's, and are kept as they are.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use halo_core::value::Value;
use halo_core::{Failure, json};

use super::{input_error, unwritable};
use crate::files;

/// No parameter can have this name.
const DIGEST: &str = "$digest";

pub(super) struct LabelFile {
    pub path: PathBuf,
    pub column: String,
    /// The file's length and time of change when it was last read or written here.
    stamp: Option<(u64, SystemTime)>,
    /// By the digest of their rows.
    labels: HashMap<String, Value>,
    /// Whether the last line has no line end, as some editors leave it.
    is_line_open: bool,
}

impl LabelFile {
    pub fn open(path: PathBuf, column: String) -> Result<Self, Failure> {
        let mut file = Self { path, column, stamp: None, labels: HashMap::new(), is_line_open: false };
        file.refresh().map(|()| file)
    }

    pub fn get(&self, digest: &str) -> Option<&Value> {
        self.labels.get(digest)
    }

    pub fn refresh(&mut self) -> Result<(), Failure> {
        let stamp = self.stamp_on_disk();
        if stamp != self.stamp {
            let text = if stamp.is_some() { self.read()? } else { String::new() };
            self.labels = text.lines().filter_map(|line| self.parse(line)).collect();
            (self.stamp, self.is_line_open) = (stamp, !text.is_empty() && !text.ends_with('\n'));
        }
        Ok(())
    }

    /// Adds or replaces the line of one row, given its arguments and its label. `None` removes it.
    pub fn write(&mut self, digest: &str, row: Option<(&Value, &Value)>) -> Result<(), Failure> {
        let _turn = self.lock().map_err(|error| unwritable(&self.path, &error))?;
        self.refresh()?;
        let line = row.map(|(args, label)| {
            let args = args.as_object().map_or(&[][..], |args| args.entries());
            let args = args.iter().map(|(name, value)| (name.as_str(), value.clone()));
            format!("{}\n", Value::object(args.chain([(&*self.column, label.clone()), (DIGEST, digest.into())])))
        });
        let written = match line {
            line if self.labels.contains_key(digest) => {
                let text = self.read()?;
                let is_own =
                    |line: &str| line.contains(digest) && self.parse(line).is_some_and(|(own, _)| own == digest);
                let lines = text.split_inclusive('\n');
                let lines = lines.filter_map(|old| if is_own(old) { line.as_deref() } else { Some(old) });
                let text: String = lines.collect();
                self.is_line_open = !text.is_empty() && !text.ends_with('\n');
                files::replace(&self.path, &text)
            }
            Some(line) => self.append(&line),
            None => return Ok(()),
        };
        // After a failure, nothing is known about the file until it has been read again.
        self.stamp = if written.is_ok() { self.stamp_on_disk() } else { None };
        written.map_err(|error| unwritable(&self.path, &error))?;
        match row {
            Some((_, label)) => self.labels.insert(digest.into(), label.clone()),
            None => self.labels.remove(digest),
        };
        Ok(())
    }

    /// Keeps other playgrounds out. It is the folder that is locked, because the file gets replaced.
    fn lock(&self) -> io::Result<File> {
        let folder = File::open(self.path.with_file_name("."))?;
        folder.lock().map(|()| folder)
    }

    fn append(&mut self, line: &str) -> io::Result<()> {
        let mut file = OpenOptions::new().create(true).append(true).open(&self.path)?;
        let (length, start) = (file.metadata()?.len(), if self.is_line_open { "\n" } else { "" });
        // A full disk must not leave half a line.
        file.write_all([start, line].concat().as_bytes()).or_else(|error| file.set_len(length).and(Err(error)))?;
        self.is_line_open = false;
        file.sync_data()
    }

    fn stamp_on_disk(&self) -> Option<(u64, SystemTime)> {
        let metadata = self.path.metadata().ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    }

    fn read(&self) -> Result<String, Failure> {
        std::fs::read_to_string(&self.path)
            .map_err(|error| input_error(format!("cannot read `{}`: {error}", self.path.display())))
    }

    fn parse(&self, line: &str) -> Option<(String, Value)> {
        let row = json::read_any_length(line).ok()?;
        Some((row.get(DIGEST)?.as_str()?.into(), row.get(&self.column)?.clone()))
    }
}
