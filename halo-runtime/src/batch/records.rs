//! Splits CSV into records and cells. The `csv` crate is not used because it accepts any quoting, so one stray quote
//! silently merges the following rows into a cell. Here that row fails, and reading continues on the next line.

use std::collections::BTreeMap;

use halo_core::limits;

use super::text::{Line, Lines, too_long, within_limit};
use super::xlsx::{self, Native};
use crate::store::Result;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// `None` for a table with one column.
    pub separator: Option<u8>,
    /// If not, a quote is a character like any other.
    pub has_quoting: bool,
    /// The number of columns, if the text is the copy of a workbook's sheet. Its cells are already split.
    pub sheet_width: Option<usize>,
}

pub(super) struct Record {
    /// The line number at which the record starts.
    pub line: u64,
    pub cells: Result<Vec<String>, String>,
    /// The cells of a workbook that are more than text, by column.
    pub natives: BTreeMap<usize, Native>,
    /// Whether any cell starts with a quote.
    pub is_quoted: bool,
    /// The record's lines if it spans several, and otherwise empty.
    pub spanned: Vec<Line>,
}

impl Record {
    pub fn last_line(&self) -> u64 {
        self.spanned.last().map_or(self.line, |line| line.number)
    }
}

pub(super) struct Records {
    lines: Lines,
    dialect: Dialect,
    /// A quoted cell that is still open at the end of a line before this one is known never to close. Remembering that
    /// avoids scanning the same lines again.
    unclosed_before: u64,
}

impl Dialect {
    pub fn records(self, lines: Lines) -> Records {
        Records { lines, dialect: self, unclosed_before: 0 }
    }

    /// Splits one line into cells, treating quotes as ordinary text.
    pub fn split(self, line: &[u8]) -> Vec<String> {
        let mut cutter = Cutter::new(Self { has_quoting: false, ..self });
        cutter.feed(line).and_then(|()| cutter.finish()).unwrap_or_default()
    }
}

impl Records {
    /// Returns the next non-empty record. `""` counts as non-empty, because that is how CSV writers encode a row whose
    /// only value is empty.
    pub fn next(&mut self) -> Result<Option<Record>> {
        while let Some(first) = self.lines.next()? {
            if let Some(width) = self.dialect.sheet_width {
                let Some(record) = xlsx::record(&first, width) else { continue };
                return Ok(Some(record));
            }
            let record = self.cut(first)?;
            if record.is_quoted || !record.cells.as_ref().is_ok_and(|cells| cells.iter().all(String::is_empty)) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn cut(&mut self, first: Line) -> Result<Record> {
        let (mut cutter, mut spanned, line) = (Cutter::new(self.dialect), Vec::new(), first.number);
        let mut fed = cutter.feed(&first.bytes);
        while fed.is_ok() && cutter.state == State::Quoted {
            let next = if line < self.unclosed_before { None } else { self.lines.next()? };
            let unclosed = || "a quote opens a cell and is never closed".to_owned();
            fed = next.as_ref().and_then(|next| cutter.feed(&next.bytes).ok()).ok_or_else(unclosed);
            spanned.extend(next);
        }
        match spanned.last() {
            Some(last) if fed.is_err() => {
                self.unclosed_before = last.number;
                self.lines.put_back(std::mem::take(&mut spanned));
            }
            Some(_) => spanned.insert(0, first),
            None => {}
        }
        Ok(Record {
            line,
            is_quoted: cutter.is_quoted,
            cells: fed.and_then(|()| cutter.finish()),
            natives: BTreeMap::new(),
            spanned,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Before,
    Bare,
    Quoted,
    /// Just after a quote in a quoted cell: it is doubled, or it closes the cell.
    Quote,
    After,
}

struct Cutter {
    dialect: Dialect,
    state: State,
    cell: Vec<u8>,
    cells: Vec<Vec<u8>>,
    bytes: usize,
    is_quoted: bool,
}

impl Cutter {
    fn new(dialect: Dialect) -> Self {
        Self { dialect, state: State::Before, cell: Vec::new(), cells: Vec::new(), bytes: 0, is_quoted: false }
    }

    fn feed(&mut self, line: &[u8]) -> Result<(), String> {
        self.bytes += line.len();
        if self.bytes > limits::VALUE_BYTES {
            return Err(too_long());
        }
        for &byte in line {
            self.state = match (self.state, byte) {
                (State::Quoted, b'"') => State::Quote,
                (State::Quoted, _) | (State::Quote, b'"') => self.keep(byte, State::Quoted),
                _ if Some(byte) == self.dialect.separator => self.end_cell(),
                (State::Before, b'"') if self.dialect.has_quoting => {
                    self.is_quoted = true;
                    State::Quoted
                }
                (State::Before, _) if byte.is_ascii_whitespace() => State::Before,
                (State::Before | State::Bare, _) => self.keep(byte, State::Bare),
                (State::Quote | State::After, _) if byte.is_ascii_whitespace() => State::After,
                (State::Quote | State::After, _) => {
                    return Err("text follows a closing quote; write a quote inside a quoted cell twice".into());
                }
            };
        }
        Ok(())
    }

    fn keep(&mut self, byte: u8, next: State) -> State {
        self.cell.push(byte);
        next
    }

    /// Ends the current cell. Whitespace around a value is kept only inside quotes.
    fn end_cell(&mut self) -> State {
        if self.state == State::Bare {
            self.cell.truncate(self.cell.trim_ascii_end().len());
        }
        self.cells.push(std::mem::take(&mut self.cell));
        State::Before
    }

    fn finish(mut self) -> Result<Vec<String>, String> {
        self.end_cell();
        self.cells.into_iter().map(within_limit).collect()
    }
}
