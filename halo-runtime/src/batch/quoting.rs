//! Tells quotes that enclose a cell from quotes that are part of the text, as in `Screen 27"`.

use std::str::FromStr;

use super::header::Header;
use super::numbers::is_number;
use super::records::Record;
use super::text::Text;
use crate::store::{Error, Result};

const HELP: &str = "pass `--quoting none` if quotes are part of the text, or `--quoting csv` if they enclose cells";

/// How quotes in a table are interpreted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// Quotes enclose a cell, and one inside it is doubled.
    Csv,
    /// A quote is a character like any other.
    None,
}

impl FromStr for Quoting {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "csv" => Ok(Self::Csv),
            "none" => Ok(Self::None),
            _ => Err("write `csv` if quotes enclose cells, or `none` if they are part of the text"),
        }
    }
}

/// Decides whether the file uses CSV quoting. CSV has a standard for quotes, so a row that breaks it fails on its own.
/// TSV files and one-column lists are written both with and without quoting, so their content decides.
pub(super) fn decide(text: &Text, header: &Header) -> Result<Quoting> {
    let name = &text.name;
    let mut records = header.records_below(text)?;
    let (mut enclosing, mut stray, mut merging) = (None, None, None);
    while let Some(record) = records.next()? {
        if may_merge_rows(header, &record) {
            merging.get_or_insert((record.line, record.last_line()));
        } else if record.is_quoted {
            let first = if record.cells.is_ok() { &mut enclosing } else { &mut stray };
            first.get_or_insert(record.line);
        }
    }
    let stray = stray.filter(|_| matches!(header.dialect.separator, None | Some(b'\t')));
    let cause = match (stray, enclosing, merging) {
        (None, _, None) => return Ok(Quoting::Csv),
        (Some(_), None, _) => return Ok(Quoting::None),
        (Some(stray), Some(enclosing), _) => {
            format!("quotes enclose a cell in line {enclosing} of `{name}`, but are part of the text in line {stray}")
        }
        (None, _, Some((first, last))) => {
            format!(
                "a quote in line {first} of `{name}` closes in line {last}, but each of these lines looks like a row"
            )
        }
    };
    Err(Error::invalid(cause, HELP))
}

/// Whether a multi-line record may really be several rows. Two stray quotes merge the rows between them into one cell,
/// and the result is still valid CSV.
fn may_merge_rows(header: &Header, record: &Record) -> bool {
    let (Some(separator), Ok(merged), [_, ..]) = (header.dialect.separator, &record.cells, &record.spanned[..]) else {
        return false;
    };
    let lines = record.spanned.iter().filter(|line| !line.bytes.trim_ascii().is_empty());
    let rows: Vec<_> = lines.map(|line| header.dialect.split(&line.bytes)).collect();
    let fits = |cells: &Vec<String>| (header.width()..=header.names.len()).contains(&cells.len());
    // Allow for a few malformed rows among them.
    let ends_fit = rows.first().is_some_and(fits) && rows.last().is_some_and(fits);
    if rows.iter().filter(|row| !fits(row)).count() > (rows.len() / 4).max(usize::from(ends_fit)) {
        return false;
    }
    if separator == b'\t' || !fits(merged) {
        return true;
    }
    // A letter or an address can also have a comma in every line, but real rows have their numbers in the same columns.
    let (mut has_numbers, mut has_mixed) = (false, false);
    for column in 0..header.width() {
        let cells = || rows.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.is_empty());
        has_numbers |= cells().count() > 1 && cells().all(|cell| is_number(cell.trim_matches('"')));
        has_mixed |= cells().any(|cell| is_number(cell)) && !cells().all(|cell| is_number(cell));
    }
    let spaced = format!("{} ", char::from(separator));
    has_numbers || !has_mixed && !merged.iter().any(|cell| cell.contains(&spaced))
}
