//! Entries from a pipe. A blank line ends one, and a command is a line of its own.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

use halo_syntax::{ErrorKind, FileId, MAX_SOURCE_BYTES, parse_entry};

use super::state::Context;
use super::{Entries, command};
use crate::CliError;

/// Finding where entries part costs the square of the lines looked at.
const MOST_LINES_TO_SEPARATE: usize = 200;

#[derive(Default)]
pub struct Piped {
    ready: VecDeque<String>,
}

impl Entries for Piped {
    fn next(&mut self, _context: Context) -> Result<Option<String>, CliError> {
        let mut block = String::new();
        while self.ready.is_empty() {
            let Some(line) = read_line(MAX_SOURCE_BYTES.saturating_sub(block.len()))? else {
                self.ready.extend(separate(&block));
                break;
            };
            let is_command = command::split(&line).is_some();
            if (is_command || line.trim().is_empty()) && !is_inside_text(&block) {
                self.ready.extend(separate(&std::mem::take(&mut block)));
                self.ready.extend(is_command.then_some(line));
            } else {
                block += &line;
            }
        }
        Ok(self.ready.pop_front())
    }
}

fn read_line(room: usize) -> Result<Option<String>, CliError> {
    let mut line = String::new();
    let read = std::io::stdin().lock().take(room as u64 + 1).read_line(&mut line);
    match read.map_err(|error| CliError::failed(format!("cannot read stdin: {error}")))? {
        0 => Ok(None),
        length if length > room => {
            Err(CliError::failed(format!("an entry is longer than the limit of {} MiB", MAX_SOURCE_BYTES >> 20)))
        }
        _ => Ok(Some(line.trim_start_matches('\u{feff}').into())),
    }
}

/// Whether the entry stops inside a long string or a comment, where a blank line is just text.
pub fn is_inside_text(entry: &str) -> bool {
    let parsed = parse_entry(FileId::default(), entry);
    parsed.unfinished && parsed.errors.iter().any(|error| error.kind == ErrorKind::Unterminated)
}

/// The block as one entry if it is one. Otherwise an entry ends where the next line cannot go on
/// from it, so that one-line entries need no blank lines between them.
fn separate(block: &str) -> Vec<String> {
    let parse = |text: &str| parse_entry(FileId::default(), text);
    if block.trim().is_empty() {
        return Vec::new();
    }
    if block.lines().count() > MOST_LINES_TO_SEPARATE || parse(block).errors.is_empty() {
        return vec![block.into()];
    }
    let mut entries: Vec<String> = Vec::new();
    for line in block.split_inclusive('\n') {
        let goes_on = |entry: &&mut String| {
            let joined = parse(&format!("{entry}{line}"));
            line.starts_with([' ', '\t', '|', '~', '}'])
                || joined.errors.is_empty()
                || joined.unfinished
                || parse(entry).unfinished
        };
        match entries.last_mut().filter(goes_on) {
            Some(entry) => entry.push_str(line),
            None => entries.push(line.into()),
        }
    }
    entries
}
