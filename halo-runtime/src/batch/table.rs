//! Cuts CSV into cells. The `csv` crate accepts any quoting, so one stray quote there merges the
//! rows after it into a cell, unnoticed. Here that row fails, and reading goes on with its next line.

use std::io::{self, BufRead};

use super::text::{Line, Lines, decode, too_long};
use crate::limits;

pub(super) struct Record {
    /// Where it starts.
    pub line: u64,
    pub cells: Result<Vec<String>, String>,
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

/// The next record that has anything in it.
pub(super) fn next(lines: &mut Lines<impl BufRead>, separator: u8) -> io::Result<Option<Record>> {
    while let Some(first) = lines.next()? {
        let mut cutter = Cutter { separator, state: State::Before, cell: Vec::new(), cells: Vec::new(), bytes: 0 };
        let mut further: Vec<Line> = Vec::new();
        let mut fed = cutter.feed(&first.bytes);
        while fed.is_ok() && cutter.state == State::Quoted {
            let line = lines.next()?;
            let unclosed = || "a quote opens a cell and is never closed".to_owned();
            fed = line.as_ref().and_then(|line| cutter.feed(&line.bytes).ok()).ok_or_else(unclosed);
            further.extend(line);
        }
        if fed.is_err() {
            lines.put_back(further);
        }
        let cells = fed.and_then(|()| cutter.finish());
        if !cells.as_ref().is_ok_and(|cells| cells.iter().all(String::is_empty)) {
            return Ok(Some(Record { line: first.number, cells }));
        }
    }
    Ok(None)
}

struct Cutter {
    separator: u8,
    state: State,
    cell: Vec<u8>,
    cells: Vec<Vec<u8>>,
    bytes: usize,
}

impl Cutter {
    fn feed(&mut self, line: &[u8]) -> Result<(), String> {
        self.bytes += line.len();
        if self.bytes > limits::VALUE_BYTES {
            return Err(too_long());
        }
        for &byte in line {
            self.state = match (self.state, byte) {
                (State::Quoted, b'"') => State::Quote,
                (State::Quoted, _) | (State::Quote, b'"') => self.keep(byte, State::Quoted),
                _ if byte == self.separator => self.end_cell(),
                (State::Before, b'"') => State::Quoted,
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

    /// Only quotes keep the spaces around a value.
    fn end_cell(&mut self) -> State {
        if self.state == State::Bare {
            self.cell.truncate(self.cell.trim_ascii_end().len());
        }
        self.cells.push(std::mem::take(&mut self.cell));
        State::Before
    }

    fn finish(mut self) -> Result<Vec<String>, String> {
        self.end_cell();
        self.cells.into_iter().map(decode).collect()
    }
}
