//! Finds a table's header and separator, below whatever titles stand above it.

use std::fs::File;
use std::io::BufReader;

use super::columns::Columns;
use super::input::{Source, listed, unreadable};
use super::table::{self, Record};
use super::text::Lines;
use crate::store::{Error, Result};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows may stand above the header.
const TITLE_ROWS: usize = 30;

pub(super) struct Header {
    pub separator: u8,
    pub line: u64,
    /// How many records stand above it.
    pub titles: usize,
    pub names: Vec<String>,
    pub columns: Columns,
}

impl Header {
    fn filled(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    fn names_a_parameter(&self) -> bool {
        self.columns.iter().any(Option::is_some)
    }
}

impl Source {
    /// The row, and the separator, that name the most parameters.
    pub(super) fn find_header(&self) -> Result<Header> {
        let name = &self.name;
        let mut candidates = Vec::new();
        for separator in SEPARATORS {
            let mut lines = self.lines()?;
            for titles in 0..=TITLE_ROWS {
                let record = table::next(&mut lines, separator).map_err(|error| unreadable(name, &error))?;
                let Some(Record { line, cells }) = record else { break };
                let names = cells.unwrap_or_default();
                let columns = self.binder.columns(&names.iter().map(String::as_str).collect::<Vec<_>>());
                let (columns, clash) =
                    columns.map_or_else(|clash| (Vec::new(), Some(clash)), |columns| (columns, None));
                let named = if clash.is_some() { 1 } else { columns.iter().flatten().count() };
                let rank = (std::cmp::Reverse(named), line, std::cmp::Reverse(names.len()));
                candidates.push((rank, clash, Header { separator, line, titles, names, columns }));
            }
        }
        candidates.sort_by_key(|(rank, ..)| *rank);
        let most_named = candidates.first().map(|((named, ..), ..)| *named);
        candidates.retain(|((named, ..), ..)| Some(*named) == most_named);
        let headers: Vec<_> = candidates.iter().map(|(.., header)| header).collect();
        let chosen = self.skip_title(&headers)?;
        let best = candidates.into_iter().nth(chosen);
        let help =
            "a header row names the columns after the parameters; `--arg NAME=VALUE` gives one value to all rows";
        let Some((_, clash, header)) = best else {
            return Err(Error::invalid(format!("`{name}` has no header"), help));
        };
        if let Some(clash) = clash {
            return Err(Error::invalid(format!("in the header of `{name}`, {clash}"), "rename or remove one of them"));
        }
        let mut missing = self.binder.missing(&header.columns);
        if missing.is_empty() && header.columns.iter().all(Option::is_none) {
            missing = self.binder.params().iter().map(|param| param.name.as_str()).collect();
        }
        if missing.is_empty() && self.is_inside_a_table(&header)? {
            let message = format!("line {} of `{name}` names a parameter, but looks like a row of data", header.line);
            return Err(Error::invalid(message, "rename the column in the real header, or remove the rows above it"));
        }
        if missing.is_empty() {
            return Ok(header);
        }
        let (wanted, found) = (listed(missing.iter()), listed(header.names.iter()));
        Err(Error::invalid(format!("`{name}` has no column for {wanted}: line {} has {found}", header.line), help))
    }

    /// Chooses among rows that name equally many parameters. The first wins, unless it is a lone
    /// cell: that may be a title which happens to be a parameter's name.
    fn skip_title(&self, headers: &[&Header]) -> Result<usize> {
        let Some(first) = headers.first().filter(|first| first.filled() == 1 && first.names_a_parameter()) else {
            return Ok(0);
        };
        for (index, rival) in headers.iter().enumerate().filter(|(_, rival)| rival.line > first.line) {
            if rival.filled() > 1 && self.width_below(rival)? == Some(rival.names.len()) {
                return Ok(index);
            }
            if rival.titles == first.titles + 1 {
                let message =
                    format!("lines {} and {} of `{}` could each be the header", first.line, rival.line, self.name);
                return Err(Error::invalid(message, "remove the title or, if the second is a row, move it down"));
            }
        }
        Ok(0)
    }

    /// One cell of data can happen to be a parameter's name. Titles do not fill row after row, as data does.
    fn is_inside_a_table(&self, header: &Header) -> Result<bool> {
        if header.titles < 2 || header.filled() < 2 || header.columns.iter().flatten().count() > 1 {
            return Ok(false);
        }
        let mut lines = self.lines()?;
        let mut last_line = 0;
        for _ in 0..header.titles {
            match table::next(&mut lines, header.separator).map_err(|error| unreadable(&self.name, &error))? {
                Some(Record { line, cells: Ok(cells) })
                    if cells.len() == header.names.len() && !cells.iter().any(String::is_empty) =>
                {
                    last_line = line;
                }
                _ => return Ok(false),
            }
        }
        Ok(last_line + 1 == header.line)
    }

    fn width_below(&self, header: &Header) -> Result<Option<usize>> {
        let record = table::next(&mut self.lines_below(header)?, header.separator);
        Ok(record.map_err(|error| unreadable(&self.name, &error))?.and_then(|record| Some(record.cells.ok()?.len())))
    }

    pub(super) fn lines_below(&self, header: &Header) -> Result<Lines<BufReader<File>>> {
        let mut lines = self.lines()?;
        for _ in 0..=header.titles {
            table::next(&mut lines, header.separator).map_err(|error| unreadable(&self.name, &error))?;
        }
        Ok(lines)
    }
}
