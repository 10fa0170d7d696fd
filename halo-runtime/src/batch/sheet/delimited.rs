//! Writes results as CSV or TSV, and makes sense of such a file from an earlier run.

use super::{Cell, EVIDENCE, Fields, INPUT_PREFIX, Layout, REMARKS, ROW, Record, STATUS, escape_formula};
use crate::batch::columns::letters;
use crate::batch::copied::{Copied, Given};
use crate::job::Job;
use crate::store::Result;

/// Without a byte order mark, Excel reads the file in a legacy code page.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The columns and the separator of a CSV or TSV output.
#[derive(Clone)]
pub struct Delimited {
    separator: u8,
    layout: Layout,
}

impl Delimited {
    pub(in crate::batch) fn new(separator: u8, job: &Job, copied: Copied) -> Self {
        Self { separator, layout: Layout::new(job, copied, false) }
    }

    pub(in crate::batch) fn header(&self) -> Vec<u8> {
        [BYTE_ORDER_MARK, &self.join(&self.layout.header(), b'\n')].concat()
    }

    pub(in crate::batch) fn line(&self, given: &Given, record: &[u8]) -> Result<Vec<u8>> {
        Ok(self.join(&self.layout.cells(given, &Record::parse(record)?)?, b'\n'))
    }

    /// The part of a line that is copied from the input.
    pub(in crate::batch) fn copied(&self, given: &Given) -> Vec<u8> {
        self.join(&self.layout.copied_cells(given), self.separator)
    }

    /// Takes the `count` copied cells out of a line, which may be truncated, and returns them.
    pub(in crate::batch) fn take_copied(&self, line: &mut Vec<u8>, count: usize) -> Vec<u8> {
        let mut is_quoted = false;
        let mut starts = (1..).zip(line.iter()).filter_map(|(next, byte)| {
            is_quoted ^= *byte == b'"';
            (!is_quoted && *byte == self.separator).then_some(next)
        });
        let (Some(start), Some(last)) = (starts.next(), count.checked_sub(1)) else { return Vec::new() };
        let end = starts.nth(last).unwrap_or(line.len());
        line.drain(start..end).collect()
    }

    /// Reconstructs the result columns of the sheet that wrote this header, and counts its copied columns. A header
    /// truncated by a crash is accepted if it is a prefix of this sheet's.
    ///
    /// Returns `None` if a batch did not write the header, or if it has a column that is not in today's input. A person
    /// may have added that column, and its values would be lost.
    pub(in crate::batch) fn earlier(&self, header: &[u8]) -> Option<(Self, usize)> {
        let bare = |fields, has_evidence| Self {
            separator: self.separator,
            layout: Layout { copied: Copied::default(), fields, has_evidence },
        };
        if self.header().starts_with(header) {
            return Some((
                bare(self.layout.fields.clone(), self.layout.has_evidence),
                self.layout.copied.names().count(),
            ));
        }
        let header = header.strip_prefix(BYTE_ORDER_MARK)?;
        let mut reader = csv::ReaderBuilder::new().delimiter(self.separator).from_reader(header);
        let names: Vec<_> = reader.headers().ok()?.iter().collect();
        let names = names.strip_prefix(&[ROW])?.strip_suffix(&REMARKS)?;
        let (copied, results) = names.split_at(names.iter().position(|name| *name == STATUS)?);
        let has_evidence = results.last() == Some(&EVIDENCE);
        let fields = Fields::named(&results[1..results.len() - usize::from(has_evidence)]);
        let plain = |name: &str| letters(name.trim_start_matches('\'').trim_start_matches(INPUT_PREFIX)).collect();
        let today: Vec<String> = self.layout.copied_names().iter().map(|name| plain(name)).collect();
        copied.iter().all(|name| today.contains(&plain(name))).then(|| (bare(fields, has_evidence), copied.len()))
    }

    /// How the line of a row with no result starts, once its copied cells are taken out.
    pub(in crate::batch) fn opening_without_result(&self, row: u64, status: &str) -> String {
        let separator = char::from(self.separator).to_string();
        let columns = self.layout.fields.len() + usize::from(self.layout.has_evidence);
        format!("{row}{separator}{status}{}", separator.repeat(1 + columns))
    }

    /// The `csv` crate cannot quote one empty cell and not another, which is what tells `""` from `null`.
    fn join(&self, cells: &[Cell], end: u8) -> Vec<u8> {
        let mut line = Vec::new();
        for (count, cell) in (1..).zip(cells) {
            match cell {
                Cell::Null => {}
                Cell::Bool(flag) => line.extend(flag.to_string().bytes()),
                Cell::Number(digits) => line.extend(digits.bytes()),
                Cell::Text(text) => {
                    let text = escape_formula(text);
                    // Every separator is quoted, because Excel picks one by its locale and not by the file.
                    if text.is_empty() || text.contains(['"', '\n', '\r', ',', ';', '\t']) || text.trim() != text {
                        line.extend(format!("\"{}\"", text.replace('"', "\"\"")).bytes());
                    } else {
                        line.extend(text.bytes());
                    }
                }
            }
            line.push(if count == cells.len() { end } else { self.separator });
        }
        line
    }
}
