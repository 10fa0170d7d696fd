//! Finds a table's header row and separator, skipping any title rows above the header.

use super::columns::{Binder, Columns};
use super::input::listed;
use super::numbers::is_number;
use super::records::{Dialect, Record, Records};
use super::text::Text;
use crate::store::{Error, Result};

pub(super) const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows may stand above the header.
const TITLE_ROWS: usize = 30;

pub(super) struct Header {
    pub dialect: Dialect,
    pub line: u64,
    last_line: u64,
    /// The number of records above the header.
    pub titles: usize,
    pub names: Vec<String>,
    pub columns: Columns,
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

impl Header {
    /// Finds the row and the dialect that match the most parameter names.
    pub fn find(text: &Text, binder: &Binder, dialects: &[Dialect]) -> Result<Self> {
        let name = &text.name;
        let mut candidates = Vec::new();
        for &dialect in dialects {
            let mut records = dialect.records(text.lines()?);
            for titles in 0..=TITLE_ROWS {
                let Some(record) = records.next()? else { break };
                let (line, last_line, names) = (record.line, record.last_line(), record.cells.unwrap_or_default());
                let columns = binder.columns(&names.iter().map(String::as_str).collect::<Vec<_>>());
                let (columns, clash) =
                    columns.map_or_else(|clash| (Vec::new(), Some(clash)), |columns| (columns, None));
                let named = if clash.is_some() { 1 } else { columns.iter().flatten().count() };
                let rank = (std::cmp::Reverse(named), line, std::cmp::Reverse(names.len()));
                candidates.push((rank, clash, Self { dialect, line, last_line, titles, names, columns }));
            }
        }
        candidates.sort_by_key(|(rank, ..)| *rank);
        let most_named = candidates.first().map(|((named, ..), ..)| *named);
        candidates.retain(|((named, ..), ..)| Some(*named) == most_named);
        let headers: Vec<_> = candidates.iter().map(|(.., header)| header).collect();
        let chosen = skip_title(text, &headers)?;
        let help =
            "a header row names the columns after the parameters; `--arg NAME=VALUE` gives one value to all rows";
        let Some((_, clash, mut header)) = candidates.into_iter().nth(chosen) else {
            return Err(Error::invalid(format!("`{name}` has no header"), help));
        };
        if let Some(clash) = clash {
            return Err(Error::invalid(format!("in the header of `{name}`, {clash}"), "rename or remove one of them"));
        }
        let no_column = |columns: &Columns, line: u64, names: &[String]| {
            let mut missing = binder.missing(columns);
            if missing.is_empty() && columns.iter().all(Option::is_none) {
                missing = binder.params().iter().map(|param| param.name.as_str()).collect();
            }
            let (wanted, found) = (listed(missing.iter()), listed(names.iter()));
            (!missing.is_empty()).then(|| format!("`{name}` has no column for {wanted}: line {line} has {found}"))
        };
        if let Some((line, names, columns)) = header.rival_above(text, binder)? {
            let rivals = || format!("lines {line} and {} of `{name}` could each be the header", header.line);
            let help = format!(
                "line {} of `{name}` names a parameter, but looks like a row of data; \
                 rename the column in line {line} or, if that is a title, remove it",
                header.line
            );
            return Err(Error::invalid(no_column(&columns, line, &names).unwrap_or_else(rivals), help));
        }
        if let Some(message) = no_column(&header.columns, header.line, &header.names) {
            return Err(Error::invalid(message, help));
        }
        if header.names.len() == 1 {
            header.dialect.separator = None;
        }
        Ok(header)
    }

    /// The number of columns, not counting unnamed ones at the end.
    pub fn width(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn records_below(&self, text: &Text) -> Result<Records> {
        let mut lines = text.lines()?;
        for _ in 0..self.last_line {
            lines.next()?;
        }
        Ok(self.dialect.records(lines))
    }

    fn width_below(&self, text: &Text) -> Result<Option<usize>> {
        Ok(self.records_below(text)?.next()?.and_then(|record| Some(record.cells.ok()?.len())))
    }

    /// Looks for a row above this one that could be the real header. A data cell can happen to equal a parameter's
    /// name, and if the real header were then taken for a title, the rows between the two would be dropped.
    fn rival_above(&self, text: &Text, binder: &Binder) -> Result<Option<(u64, Vec<String>, Columns)>> {
        let named: Vec<_> = self.columns.iter().flatten().copied().collect();
        let Some(&column) = named.first().filter(|_| self.titles > 0) else { return Ok(None) };
        let mut records = self.dialect.records(text.lines()?);
        let mut above = Vec::new();
        while let Some(Record { line, cells, .. }) = records.next()?.filter(|record| record.line < self.line) {
            above.extend(cells.ok().filter(|cells| filled(cells) > 0 && !is_remark(cells)).map(|cells| (line, cells)));
        }
        let heads_rows = self.width_below(text)? == Some(self.names.len());
        let has_number = self.names.iter().any(|name| is_number(name));
        // The last row above is a title, and not a header, if an empty line follows it.
        let is_set_off = |line: u64| above.last().is_some_and(|(last, _)| *last == line && line + 1 < self.line);
        Ok(above.iter().find_map(|(line, names)| {
            let columns = binder.columns(&names.iter().map(String::as_str).collect::<Vec<_>>()).ok()?;
            let is_as_wide = filled(names) >= filled(&self.names) && !is_set_off(*line);
            let is_rival = if named.len() > 1 {
                is_as_wide && columns.iter().zip(&self.columns).any(|(theirs, ours)| ours.is_some() && theirs == ours)
            } else {
                let names_the_column = column > 0 && names.get(column).is_some_and(|name| !name.is_empty());
                is_as_wide || has_number && names_the_column || !heads_rows && self.names.len() != names.len()
            };
            is_rival.then(|| (*line, names.clone(), columns))
        }))
    }
}

/// Whether the row is a comment or metadata, such as `# Exported by Ada`, `Source: shop` or Excel's `sep=;`.
fn is_remark(cells: &[String]) -> bool {
    let Some(first) = cells.first() else { return true };
    first.starts_with("sep=") || filled(cells) == 1 && (first.starts_with("# ") || first.contains(": "))
}

/// Chooses among rows that name equally many parameters. The first wins, unless it is a lone
/// cell: that may be a title which happens to be a parameter's name.
fn skip_title(text: &Text, headers: &[&Header]) -> Result<usize> {
    let is_lone_name = |first: &&&Header| filled(&first.names) == 1 && first.columns.iter().any(Option::is_some);
    let Some(first) = headers.first().filter(is_lone_name) else { return Ok(0) };
    for (index, rival) in headers.iter().enumerate().filter(|(_, rival)| rival.line > first.line) {
        let is_data = rival.names.iter().any(|name| is_number(name));
        if filled(&rival.names) > 1 && !is_data && rival.width_below(text)? == Some(rival.names.len()) {
            return Ok(index);
        }
        if rival.titles == first.titles + 1 {
            let message =
                format!("lines {} and {} of `{}` could each be the header", first.line, rival.line, text.name);
            return Err(Error::invalid(message, "remove the title or, if the second is a row, move it down"));
        }
    }
    Ok(0)
}
