//! Writes tables as XLSX. What is past one of Excel's limits goes on in another place, and is never cut.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufWriter;

use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::{Cell, Table};
use crate::batch::sheet::escape_formula;
use crate::batch::xlsx::{ROWS, address};

/// Excel counts the length of a cell and of a sheet's name in UTF-16 code units.
const CELL_UNITS: usize = 32_767;
const NAME_UNITS: usize = 31;
/// Excel keeps this many significant digits, and a number format can show this many decimal places.
const DIGITS: usize = 15;
const PLACES: usize = 30;
const COLUMN_WIDTHS: (usize, usize) = (8, 50);

const LONG_TEXTS: &str = "long texts";
const LONG_TEXTS_HEADER: [&str; 4] = ["sheet", "cell", "part", "text"];
/// How much of a text that is too long for its cell stays there.
const PREVIEW_UNITS: usize = 1000;

/// The sheet that a table's next row goes to.
struct Page {
    index: usize,
    name: String,
    rows: u32,
    widths: Vec<usize>,
}

pub(super) struct Renderer {
    workbook: Workbook,
    /// The last table holds the long texts. It gets its page when the first one turns up.
    tables: Vec<(Table, Option<Page>)>,
    /// The names of the sheets so far, in lower case.
    names: BTreeSet<String>,
}

impl Renderer {
    pub fn new(tables: &[Table]) -> Result<Self, XlsxError> {
        let header = LONG_TEXTS_HEADER.map(|name| Cell::Text(name.into())).into();
        let all = tables.iter().cloned().chain([Table { name: LONG_TEXTS.into(), header }]);
        let mut renderer = Self {
            workbook: Workbook::new(),
            tables: all.map(|table| (table, None)).collect(),
            names: BTreeSet::new(),
        };
        for table in 0..tables.len() {
            renderer.tables[table].1 = Some(renderer.page_with_room(table)?);
        }
        Ok(renderer)
    }

    pub fn add(&mut self, table: usize, cells: &[Cell]) -> Result<(), XlsxError> {
        let mut page = self.page_with_room(table)?;
        self.write_row(&mut page, cells, None)?;
        self.tables[table].1 = Some(page);
        Ok(())
    }

    /// `is_large` allows a sheet of more than 4 GiB, in a form of zip that not every reader knows.
    pub fn save(mut self, file: &File, is_large: bool) -> Result<(), XlsxError> {
        let mut writer = BufWriter::new(file);
        self.workbook.use_zip_large_file(is_large).save_to_writer(&mut writer)?;
        Ok(std::io::Write::flush(&mut writer)?)
    }

    /// Takes the table's page, or starts a new one if it has none or that one is full.
    fn page_with_room(&mut self, table: usize) -> Result<Page, XlsxError> {
        if let Some(page) = self.tables[table].1.take().filter(|page| page.rows < ROWS) {
            return Ok(page);
        }
        let Table { name, header } = self.tables[table].0.clone();
        let (index, name) = (self.names.len(), self.unused_name(&name));
        self.workbook.add_worksheet_with_constant_memory()?.set_name(&name)?.set_freeze_panes(1, 0)?;
        let mut page = Page { index, name, rows: 0, widths: vec![0; header.len()] };
        self.write_row(&mut page, &header, Some(&Format::new().set_bold()))?;
        Ok(page)
    }

    fn unused_name(&mut self, wanted: &str) -> String {
        let wanted = wanted.replace(|character: char| character.is_control() || r"*?:[]\/'".contains(character), "_");
        let (mut name, mut count) = (start(&wanted, NAME_UNITS).to_owned(), 1);
        // Excel keeps the name "History" for itself.
        while name.is_empty() || name.eq_ignore_ascii_case("history") || !self.names.insert(name.to_lowercase()) {
            count += 1;
            let suffix = format!(" ({count})");
            name = format!("{}{suffix}", start(&wanted, NAME_UNITS - suffix.len()));
        }
        name
    }

    fn write_row(&mut self, page: &mut Page, cells: &[Cell], style: Option<&Format>) -> Result<(), XlsxError> {
        let row = page.rows;
        page.rows += 1;
        for (column, cell) in (0..).zip(cells) {
            let shown = match cell {
                Cell::Null => continue,
                Cell::Bool(flag) => {
                    self.workbook.worksheet_from_index(page.index)?.write_boolean(row, column, *flag)?;
                    "false"
                }
                // Most numbers need no format, and looking one up takes longer than writing the cell.
                Cell::Number(digits) if let Ok(whole) = digits.parse::<i32>() => {
                    self.workbook.worksheet_from_index(page.index)?.write_number(row, column, whole)?;
                    digits
                }
                Cell::Number(digits) if let Some((number, format)) = exactly(digits) => {
                    let sheet = self.workbook.worksheet_from_index(page.index)?;
                    sheet.write_number_with_format(row, column, number, &Format::new().set_num_format(format))?;
                    digits
                }
                Cell::Number(text) | Cell::Text(text) => {
                    self.write_text(page, (row, column), text, style)?;
                    text
                }
            };
            // A number that is wider than its column would show as `####`.
            let width = (shown.len() + 2).clamp(COLUMN_WIDTHS.0, COLUMN_WIDTHS.1);
            if width > page.widths[usize::from(column)] {
                page.widths[usize::from(column)] = width;
                self.workbook.worksheet_from_index(page.index)?.set_column_width(column, width as f64)?;
            }
        }
        Ok(())
    }

    fn write_text(
        &mut self,
        page: &Page,
        (row, column): (u32, u16),
        text: &str,
        style: Option<&Format>,
    ) -> Result<(), XlsxError> {
        if start(text, CELL_UNITS).len() < text.len() {
            let preview = self.spill(&page.name, &address(u64::from(row) + 1, column.into()), text)?;
            return self.write_text(page, (row, column), &preview, style);
        }
        let sheet = self.workbook.worksheet_from_index(page.index)?;
        // A text cell is never run. The quote prefix keeps it text even after a person edits it.
        match style {
            None if escape_formula(text) == text => sheet.write_string(row, column, text),
            None => sheet.write_string_with_format(row, column, text, &Format::new().set_quote_prefix()),
            Some(style) => sheet.write_string_with_format(row, column, text, style),
        }
        .map(drop)
    }

    /// Writes a text that is too long for a cell to the sheet of long texts, in parts. Returns what its own cell says.
    fn spill(&mut self, sheet: &str, cell: &str, text: &str) -> Result<String, XlsxError> {
        let (table, mut rest, mut parts) = (self.tables.len() - 1, text, 0);
        let mut first_page = None;
        while !rest.is_empty() {
            let part = start(rest, CELL_UNITS);
            (rest, parts) = (&rest[part.len()..], parts + 1);
            let [sheet, cell, part] = [sheet, cell, part].map(|text| Cell::Text(text.into()));
            self.add(table, &[sheet, cell, Cell::count(parts), part])?;
            first_page = first_page.or_else(|| self.tables[table].1.as_ref().map(|page| page.name.clone()));
        }
        let (preview, page) = (start(text, PREVIEW_UNITS), first_page.unwrap_or_default());
        Ok(format!("[too long for a cell: the whole text is in the sheet \"{page}\", in {parts} parts] {preview}…"))
    }
}

/// The longest start of the text that has at most this many UTF-16 code units.
fn start(text: &str, units: usize) -> &str {
    let mut count = 0;
    let end = text.find(|character: char| {
        count += character.len_utf16();
        count > units
    });
    &text[..end.unwrap_or(text.len())]
}

/// The number and the format that shows these very digits, or `None` if Excel would change them.
fn exactly(digits: &str) -> Option<(f64, String)> {
    let (mantissa, exponent) = digits.split_once(['e', 'E']).map_or((digits, ""), |(mantissa, _)| (mantissa, "E+0"));
    let significant = mantissa.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let places = match exponent {
        "" => mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len()),
        _ => significant.saturating_sub(1),
    };
    let number: f64 = digits.parse().ok()?;
    let is_in_range = significant == 0 || (1e-307..1e308).contains(&number.abs());
    let format = format!("0{}{}{exponent}", if places > 0 { "." } else { "" }, "0".repeat(places.min(PLACES)));
    (significant <= DIGITS && places <= PLACES && is_in_range).then_some((number, format))
}
