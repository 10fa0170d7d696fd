//! Reads one sheet of an XLSX workbook into a temporary copy, from which it is read as any other table is.
//!
//! The copy has one line for each row of the sheet, so that a line number is the number that the sheet shows. A line is
//! a JSON list of the row's filled cells.

mod archive;
mod cells;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use serde::{Deserialize, Serialize};

use super::input::listed;
use super::records::Record;
use super::text::{Line, Text, too_long};
use crate::store::{Error, Result};
pub(super) use archive::is_workbook;
use archive::{UNPACKED_BYTES, damaged};
pub(super) use cells::{Native, address};

/// The size of a sheet in Excel.
pub(super) const ROWS: u32 = 1 << 20;
pub(super) const COLUMNS: u32 = 1 << 14;
/// The most cells, empty ones included, in the rows and columns that hold values.
const AREA: u64 = 100_000_000;

type Workbook = Xlsx<BufReader<File>>;

pub(super) struct Worksheet {
    pub name: String,
    pub text: Text,
    /// The number of columns up to the last one that holds a value.
    pub width: usize,
    pub notices: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Filled(u32, String, Option<Native>);

/// Copies the sheet called `wanted`, or else the only visible sheet that holds values.
pub(super) fn read(name: &str, bytes: impl Read, wanted: Option<&str>) -> Result<Worksheet> {
    let file = archive::checked_copy(name, bytes)?;
    let read = catch_unwind(AssertUnwindSafe(|| {
        let mut workbook = Xlsx::new(BufReader::new(file)).map_err(|error| archive::unopened(name, &error))?;
        let (sheet, notices) = choose(name, &mut workbook, wanted)?;
        let (text, width) = copy(name, &mut workbook, &sheet)?;
        Ok(Worksheet { name: sheet, text, width, notices })
    }));
    read.unwrap_or_else(|_| Err(damaged(name, "its content is malformed")))
}

/// Reads a line of the copy back. Returns `None` for an empty row.
pub(super) fn record(line: &Line, width: usize) -> Option<Record> {
    if line.bytes.trim_ascii().is_empty() {
        return None;
    }
    let mut natives = BTreeMap::new();
    // Only a line that was cut at the size limit can fail to parse.
    let cells = serde_json::from_slice::<Vec<Filled>>(&line.bytes).map_err(|_| too_long()).map(|filled| {
        let mut cells = vec![String::new(); width];
        for Filled(column, text, native) in filled {
            cells[column as usize] = text;
            natives.extend(native.map(|native| (column as usize, native)));
        }
        cells
    });
    Some(Record { line: line.number, cells, natives, is_quoted: false, spanned: Vec::new() })
}

fn choose(name: &str, workbook: &mut Workbook, wanted: Option<&str>) -> Result<(String, Vec<String>)> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let all = listed(sheets.iter().map(|sheet| &sheet.name));
    if let Some(wanted) = wanted {
        // Excel allows no two names that differ only in letter case.
        let found = sheets.into_iter().find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        let missing = || Error::invalid(format!("`{name}` has no sheet `{wanted}`"), format!("its sheets are {all}"));
        return Ok((found.ok_or_else(missing)?.name, Vec::new()));
    }
    let (mut visible, mut hidden) = (Vec::new(), Vec::new());
    for sheet in &sheets {
        if has_values(workbook, &sheet.name).map_err(|error| damaged(name, error))? {
            if sheet.visible == SheetVisible::Visible { &mut visible } else { &mut hidden }.push(sheet.name.clone());
        }
    }
    let help = "name the one to read with `--sheet NAME`";
    match (&visible[..], &hidden[..]) {
        ([only], []) => Ok((only.clone(), Vec::new())),
        ([only], _) => Ok((
            only.clone(),
            vec![format!("`{name}` has hidden sheets, which are not read: {}", listed(hidden.iter()))],
        )),
        ([], []) => Ok((sheets.first().ok_or_else(|| damaged(name, "it has no sheet"))?.name.clone(), Vec::new())),
        ([], _) => {
            Err(Error::invalid(format!("`{name}` has values only in hidden sheets: {}", listed(hidden.iter())), help))
        }
        _ => Err(Error::invalid(
            format!("`{name}` has {} sheets with values: {}", visible.len(), listed(visible.iter())),
            help,
        )),
    }
}

fn has_values(workbook: &mut Workbook, sheet: &str) -> Result<bool, XlsxError> {
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = reader.next_cell_with_formula_metadata()? {
        if cell.formula.is_some() || cells::read(&cell.value, "General").is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Finds the formulas that have no stored result, as in a file that a script wrote. They would read as empty cells.
fn uncalculated(workbook: &mut Workbook, sheet: &str) -> Result<Vec<(u32, u32)>, XlsxError> {
    let (mut reader, mut found) = (workbook.worksheet_cells_reader(sheet)?, Vec::new());
    while let Some(cell) = reader.next_cell_with_formula_metadata()? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            found.push(cell.pos);
        }
    }
    Ok(found)
}

fn copy(name: &str, workbook: &mut Workbook, sheet: &str) -> Result<(Text, usize)> {
    let broken = |error| damaged(name, error);
    let mut uncalculated = uncalculated(workbook, sheet).map_err(broken)?.into_iter().peekable();
    let merges = Merges::new(workbook.merge_cells_by_sheet_name(sheet).map_err(broken)?);
    let mut copy =
        Copy { text: Text::empty(name)?, merges, pending: String::new(), lines: 0, rows: 0, width: 0, bytes: 0 };
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(broken)?;
    let (mut current, mut filled) = (0, BTreeMap::new());
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(broken)? {
        let (row, column) = cell.get_position();
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let read = match uncalculated.next_if_eq(&(row, column)) {
            Some(_) => Some(cells::uncalculated()),
            None => cells::read(cell.get_value(), format.map_or("General", |format| &format.format_code)),
        };
        let Some((text, native)) = read else { continue };
        if row > current {
            copy.add(current, std::mem::take(&mut filled))?;
            current = row;
        }
        let is_in_place = row == current && row < ROWS && column < COLUMNS;
        if !is_in_place || filled.insert(column, Filled(column, text, native)).is_some() {
            return Err(damaged(name, "its cells are out of order, or outside the sheet"));
        }
    }
    copy.add(current, filled)?;
    copy.text.append(&copy.pending)?;
    Ok((copy.text, copy.width as usize))
}

/// The copy of a sheet while it is being written.
struct Copy {
    text: Text,
    merges: Merges,
    pending: String,
    lines: u32,
    /// The number of rows that hold values.
    rows: u64,
    width: u32,
    bytes: u64,
}

impl Copy {
    fn add(&mut self, row: u32, mut filled: BTreeMap<u32, Filled>) -> Result<()> {
        let Some(last) = filled.keys().next_back() else { return Ok(()) };
        self.width = self.width.max(last + 1);
        self.merges.fill(row, &mut filled);
        let line = serde_json::to_string(&filled.values().collect::<Vec<_>>())?;
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + line.len() as u64);
        if self.bytes > UNPACKED_BYTES || self.rows * u64::from(self.width) > AREA {
            let (name, gibibytes, millions) = (&self.text.name, UNPACKED_BYTES >> 30, AREA / 1_000_000);
            return Err(Error::invalid(
                format!(
                    "the sheet in `{name}` is over the limit of {gibibytes} GiB of text or {millions} million cells"
                ),
                "remove stray cells far to the right of the table, or save it as CSV",
            ));
        }
        self.pending.extend((self.lines..row).map(|_| '\n'));
        self.pending.extend([&line, "\n"]);
        self.lines = row + 1;
        if self.pending.len() > 1 << 16 {
            self.text.append(&std::mem::take(&mut self.pending))?;
        }
        Ok(())
    }
}

/// Cells that are merged over several rows. The file has the value only in the first, but the sheet shows it for all.
struct Merges {
    /// The ranges that have not begun, the next one last.
    ahead: Vec<Dimensions>,
    /// For each column with a range that has begun: its last row, and its value.
    open: BTreeMap<u32, (u32, Filled)>,
}

impl Merges {
    fn new(mut ahead: Vec<Dimensions>) -> Self {
        ahead.sort_by_key(|range| std::cmp::Reverse(range.start));
        Self { ahead, open: BTreeMap::new() }
    }

    fn fill(&mut self, row: u32, filled: &mut BTreeMap<u32, Filled>) {
        self.open.retain(|_, (last, _)| row <= *last);
        for (column, (_, cell)) in &self.open {
            filled.entry(*column).or_insert_with(|| cell.clone());
        }
        while let Some(Dimensions { start: (first, column), end }) = self.ahead.pop_if(|range| range.start.0 <= row) {
            let cell = filled.get(&column).filter(|_| first == row);
            self.open.extend(cell.map(|cell| (column, (end.0, cell.clone()))));
        }
    }
}
