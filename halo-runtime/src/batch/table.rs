//! Decides how to parse a table by scanning all of its rows, before any of them is run.

use std::collections::BTreeSet;

use halo_check::ir::TypeId;
use halo_core::value::Value;

use super::InputOptions;
use super::columns::{Binder, Notation, letters};
use super::dates::DateSpelling;
use super::header::{Header, SEPARATORS};
use super::numbers::{Spelling, is_number, takes_numbers};
use super::quoting::{self, Quoting};
use super::records::{Dialect, Record};
use super::text::Text;
use super::totals::{Totals, Verdict};
use super::xlsx::{Native, address};
use crate::store::{Error, Result};

const LINES_SHOWN: usize = 5;

/// A parameter's column and what its cells have shown, if it takes that kind of value.
type Surveyed<Evidence> = Option<(usize, Evidence)>;

pub(super) struct Table {
    pub header: Header,
    /// One for each parameter.
    pub notations: Vec<Notation>,
    totals: BTreeSet<u64>,
    /// Lines that are labelled as totals but do not equal the sum of the rows above.
    unequal: BTreeSet<u64>,
    repeated_headers: BTreeSet<u64>,
    units: BTreeSet<u64>,
}

impl Table {
    /// `sheet_width` is given if the text is the copy of a workbook's sheet.
    pub fn survey(text: &Text, sheet_width: Option<usize>, binder: &Binder, reading: &InputOptions) -> Result<Self> {
        let has_quoting = reading.quoting != Some(Quoting::None);
        let dialects = match sheet_width {
            Some(_) => vec![Dialect { separator: None, has_quoting, sheet_width }],
            None => SEPARATORS.map(|separator| Dialect { separator: Some(separator), has_quoting, sheet_width }).into(),
        };
        let mut header = Header::find(text, binder, &dialects)?;
        let number_columns: Vec<_> = (binder.params().iter().zip(&header.columns))
            .map(|(param, column)| column.filter(|_| takes_numbers(&binder.program.types, param.ty)))
            .collect();
        if sheet_width.is_none() {
            if header.dialect.separator.is_none() && reading.quoting.is_none() {
                check_one_column(text, &header, number_columns.iter().any(Option::is_some))?;
            }
            header.dialect.has_quoting =
                reading.quoting.map_or_else(|| quoting::decide(text, &header), Ok)? == Quoting::Csv;
        }

        let mut spellings: Vec<_> =
            number_columns.iter().map(|column| column.map(|column| (column, Spelling::default()))).collect();
        let mut date_spellings: Vec<_> = (binder.params().iter().zip(&header.columns))
            .map(|(param, column)| column.filter(|_| binder.program.types.plain(param.ty) == TypeId::DATE))
            .map(|column| column.map(|column| (column, DateSpelling::default())))
            .collect();
        let mut judge = Totals::new(&header, number_columns.into_iter().flatten().collect());
        let [mut totals, mut unequal, mut repeated_headers]: [BTreeSet<u64>; 3] = Default::default();
        let mut records = header.records_below(text)?;
        while let Some(Record { line, cells, natives, .. }) = records.next()? {
            let Ok(cells) = cells else { continue };
            if repeats(&header, &cells) {
                repeated_headers.insert(line);
                continue;
            }
            for (column, spelling) in spellings.iter_mut().flatten().filter(|(column, _)| !natives.contains_key(column))
            {
                cells.get(*column).into_iter().for_each(|cell| spelling.see(line, cell));
            }
            for (column, spelling) in date_spellings.iter_mut().flatten() {
                cells.get(*column).into_iter().for_each(|cell| spelling.see(line, cell));
            }
            match if reading.keeps_totals { Verdict::Data } else { judge.judge(&cells) } {
                Verdict::Data => {}
                Verdict::Total => totals.extend([line]),
                Verdict::Unequal => unequal.extend([line]),
                Verdict::Doubtful => {
                    return Err(Error::invalid(
                        format!("line {line} of `{}` adds up the rows above it, and may be a row of totals", text.name),
                        "remove it or, if it is data, pass `--keep-totals`",
                    ));
                }
            }
        }
        let decide = |spellings: (Surveyed<Spelling>, Surveyed<DateSpelling>)| match spellings {
            (Some((column, numbers)), _) => reading
                .decimal
                .map_or_else(|| numbers.decide(&text.name, &header.names[column]), Ok)
                .map(Notation::Number),
            (_, Some((column, dates))) => reading
                .date_order
                .map_or_else(|| dates.decide(&text.name, &header.names[column]), Ok)
                .map(Notation::Date),
            _ => Ok(Notation::Plain),
        };
        let notations = spellings.into_iter().zip(date_spellings).map(decide).collect::<Result<_>>()?;
        let units = units_line(text, &header)?.into_iter().collect();
        Ok(Self { header, notations, totals, unequal, repeated_headers, units })
    }

    pub fn is_row(&self, record: &Record) -> bool {
        ![&self.totals, &self.repeated_headers, &self.units].iter().any(|lines| lines.contains(&record.line))
    }

    /// Converts a row's cells to its own arguments, without the shared ones.
    pub fn read(&self, binder: &Binder, Record { line, cells, natives, .. }: &Record) -> Result<Value, String> {
        let (header, width, cells) = (&self.header, self.header.width(), cells.as_ref()?);
        for column in header.columns.iter().flatten() {
            if let Some(Native::Fault(cause)) = natives.get(column) {
                return Err(format!("cell {} {cause}", address(*line, *column)));
            }
        }
        match cells.len() {
            // A sheet's cells cannot have shifted, so one beside the table is only a note.
            _ if header.dialect.sheet_width.is_some() => {
                binder.read_cells(&header.columns, &self.notations, cells, natives)
            }
            found if found < width => Err(format!("the row has only {found} of the header's {width} cells")),
            // An unquoted separator shifts the later cells, so an extra cell is an error even if it is empty.
            found if found > header.names.len() || cells[width..].iter().any(|cell| !cell.is_empty()) => Err(format!(
                "the row has {found} cells and the header names {width}; put quotes around a cell that holds {:?}",
                header.dialect.separator.map_or(',', char::from)
            )),
            _ => binder.read_cells(&header.columns, &self.notations, cells, natives),
        }
    }

    pub fn notices(&self, name: &str) -> Vec<String> {
        let titles = (self.header.titles > 0).then(|| {
            format!("the header of `{name}` is on line {}; what stands above it is skipped", self.header.line)
        });
        let rows = [
            (&self.totals, "not run, as a row of totals"),
            (&self.repeated_headers, "not run, as a repeat of the header"),
            (&self.units, "not run, as a row of units"),
            (&self.unequal, "labelled as a total, but not the sum of the rows above, and so run like any other row"),
        ];
        let rows = rows.into_iter().filter(|(lines, _)| !lines.is_empty());
        titles.into_iter().chain(rows.map(|(lines, fate)| format!("{} of `{name}`: {fate}", shown(lines)))).collect()
    }
}

fn shown(lines: &BTreeSet<u64>) -> String {
    let first = lines.iter().take(LINES_SHOWN).map(u64::to_string).collect::<Vec<_>>().join(", ");
    match lines.len() {
        1 => format!("line {first}"),
        ..=LINES_SHOWN => format!("lines {first}"),
        all => format!("lines {first} and {} more", all - LINES_SHOWN),
    }
}

/// Whether the row repeats the header, as happens when files are concatenated. With only one column it could be a real
/// value, so it does not count.
fn repeats(header: &Header, cells: &[String]) -> bool {
    header.width() > 1
        && cells.len() == header.names.len()
        && cells.iter().zip(&header.names).all(|(cell, name)| letters(cell).eq(letters(name)))
}

/// Finds a row of units, such as `,kg,$`, directly below the header. Such a row gives no parameter a value, and each of
/// its non-empty cells is text above a number.
fn units_line(text: &Text, header: &Header) -> Result<Option<u64>> {
    let mut records = header.records_below(text)?;
    let (Some(Record { line, cells: Ok(first), .. }), Some(Record { cells: Ok(below), .. })) =
        (records.next()?, records.next()?)
    else {
        return Ok(None);
    };
    let mut filled = first.iter().enumerate().filter(|(_, cell)| !cell.is_empty()).peekable();
    let is_unit = |(column, cell): (usize, &String)| {
        !header.columns.contains(&Some(column)) && !is_number(cell) && below.get(column).is_some_and(|it| is_number(it))
    };
    Ok((filled.peek().is_some() && filled.all(is_unit)).then_some(line))
}

/// Checks that a table whose header has one name really has one column. It is rejected if a separator splits every line
/// into the same number of cells, which suggests rows rather than prose.
fn check_one_column(text: &Text, header: &Header, takes_numbers: bool) -> Result<()> {
    let mut records = header.records_below(text)?;
    let (mut cuts, mut rows): (Vec<(char, usize)>, u64) = (Vec::new(), 0);
    while let Some(record) = records.next()? {
        let cell = match &record.cells {
            Ok(cells) if !record.is_quoted => cells.concat(),
            _ => return Ok(()),
        };
        let count = |separator: char| cell.split(separator).skip(1).filter(|rest| !rest.starts_with(' ')).count();
        if rows == 0 {
            cuts = SEPARATORS.map(char::from).map(|separator| (separator, count(separator))).into();
        }
        rows += 1;
        cuts.retain(|(separator, first)| *first > 0 && *first == count(*separator));
        if cuts.is_empty() || takes_numbers && is_number(&cell) {
            return Ok(());
        }
    }
    let Some((separator, count)) = cuts.first().filter(|_| rows > 1) else { return Ok(()) };
    Err(Error::invalid(
        format!(
            "line {} of `{}` names one column, but {separator:?} cuts every row below it into {}",
            header.line,
            text.name,
            count + 1
        ),
        "name every column in the header or, if each line is one value, pass `--quoting none`",
    ))
}
