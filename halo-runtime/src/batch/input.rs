//! Reads the rows of a JSON Lines or CSV file. A fault in one row belongs to that row; only what
//! would spoil them all refuses the file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use halo_check::ir::Program;

use super::columns::{Binder, CellReader, Columns};
use super::header::Header;
use super::table::{self, Record};
use super::text::{Lines, decode};
use crate::failure::{ErrorKind, Failure};
use crate::json;
use crate::plan::Plan;
use crate::store::{Digest, Error, Hasher, Result};
use crate::value::Value;

const UNUSED_SHOWN: usize = 10;
const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub struct Row {
    /// Counted from 1. Titles, the header and empty rows are not rows.
    pub position: u64,
    pub args: Result<Value, Failure>,
    /// Of the row's own values, so it is the same however the file was saved.
    pub(super) digest: Digest,
}

pub struct Input {
    pub len: u64,
    /// What a person should know about how the file was read.
    pub notices: Vec<String>,
    /// Absolute, or `-` for a pipe.
    pub(super) path: String,
    pub(crate) digest: Digest,
    source: Arc<Source>,
}

pub(super) struct Source {
    pub name: String,
    file: File,
    pub binder: Binder,
    /// `None` for JSON Lines.
    header: Option<Header>,
}

pub(super) fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::Invalid(Box::new(Failure::new(ErrorKind::InputError, format!("cannot read `{name}`: {error}"))))
}

impl Input {
    /// Reads the whole file once, to count its rows. `plan.args` holds what all rows share.
    pub fn open(path: &Path, program: &Arc<Program>, plan: &Plan, read_cell: CellReader) -> Result<Self> {
        let binder = Binder { program: program.clone(), pipeline: plan.pipeline, shared: plan.args.clone(), read_cell };
        binder.check_shared().map_err(|failure| Error::Invalid(Box::new(failure)))?;
        let name = path.display().to_string();
        let (file, absolute) = open_twice_readable(path).map_err(|error| unreadable(&name, &error))?;
        let mut source = Source { name, file, binder, header: None };
        if source.is_table(path)? {
            source.header = Some(source.find_header()?);
        }
        let mut input =
            Self { len: 0, notices: Vec::new(), path: absolute, digest: Digest::default(), source: source.into() };
        input.survey()?;
        Ok(input)
    }

    /// From the start. They share the file's position, so use one at a time.
    pub fn rows(&self) -> Result<Rows> {
        let source = &self.source;
        let lines = source.header.as_ref().map_or_else(|| source.lines(), |header| source.lines_below(header))?;
        let (unused, defaulted) = Default::default();
        Ok(Rows { source: self.source.clone(), lines, position: 0, unused, defaulted, total_line: None })
    }

    fn survey(&mut self) -> Result<()> {
        let (mut rows, mut hasher) = (self.rows()?, Hasher::new());
        for row in &mut rows {
            hasher.add(&row?.digest);
        }
        (self.len, self.digest) = (rows.position, hasher.finish());
        let name = &self.source.name;
        if let Some(header) = &self.source.header {
            rows.note_unused(header.names.iter().map(String::as_str), &header.columns);
            if header.titles > 0 {
                self.notices.push(format!(
                    "the header of `{name}` is on line {}; what stands above it is skipped",
                    header.line
                ));
            }
        }
        if !rows.unused.is_empty() {
            self.notices.push(format!("no parameter takes {} in `{name}`", listed(rows.unused.iter())));
        }
        for (param, count) in &rows.defaulted {
            let (param, all) = (&self.source.binder.params()[*param].name, self.len);
            self.notices.push(format!("`{param}` takes its default in {count} of the {all} rows of `{name}`"));
        }
        if let Some(line) = rows.total_line {
            self.notices.push(format!("line {line} of `{name}` looks like a row of totals, and is run like any other"));
        }
        if self.len == 0 {
            self.notices.push(format!("`{name}` has no rows"));
        }
        Ok(())
    }
}

/// A pipe is copied to a temporary file.
fn open_twice_readable(path: &Path) -> io::Result<(File, String)> {
    if path.is_file() {
        return Ok((File::open(path)?, path.canonicalize()?.display().to_string()));
    }
    let mut pipe: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut copy)?;
    Ok((copy, "-".into()))
}

pub(super) fn listed(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    let shown = |name: &str| format!("`{}`", &name[..name.floor_char_boundary(40)]);
    names.take(UNUSED_SHOWN).map(|name| shown(name.as_ref())).collect::<Vec<_>>().join(", ")
}

impl Source {
    pub(super) fn lines(&self) -> Result<Lines<BufReader<File>>> {
        let file = self.file.try_clone().and_then(|mut file| file.rewind().map(|()| file));
        Ok(Lines::new(BufReader::with_capacity(1 << 16, file.map_err(|error| unreadable(&self.name, &error))?)))
    }

    /// By its extension, and with an unknown one by its first character.
    fn is_table(&self, path: &Path) -> Result<bool> {
        let name = &self.name;
        let mut lines = self.lines()?;
        let mut filled = std::iter::from_fn(|| lines.next().ok()?).filter(|line| !line.bytes.trim_ascii().is_empty());
        let Some(first) = filled.next() else { return Ok(false) };
        let first = first.bytes.trim_ascii();
        let extension = path.extension().map(|extension| extension.to_ascii_lowercase());
        match (first, extension.as_ref().and_then(|extension| extension.to_str())) {
            ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => {
                Err(Error::invalid(format!("`{name}` is UTF-16 text"), "save it as UTF-8"))
            }
            ([b'P', b'K', 3, 4, ..], _) => {
                Err(Error::invalid(format!("`{name}` is a workbook or an archive"), "save it as CSV"))
            }
            (_, Some("csv" | "tsv")) => Ok(true),
            ([b'[', ..], _)
                if serde_json::from_slice::<serde::de::IgnoredAny>(first).is_err() || filled.next().is_none() =>
            {
                let help = "put one object on each line, as `jq -c '.[]'` does";
                Err(Error::invalid(format!("`{name}` is one JSON list, not JSON Lines"), help))
            }
            (_, Some("jsonl" | "ndjson" | "json")) | ([b'{', ..], _) => Ok(false),
            _ => Ok(true),
        }
    }
}

pub struct Rows {
    source: Arc<Source>,
    lines: Lines<BufReader<File>>,
    position: u64,
    unused: BTreeSet<String>,
    /// By the index of a parameter, how many rows leave it to its default.
    defaulted: BTreeMap<usize, u64>,
    /// Of the latest row, if it opens like a spreadsheet's row of totals.
    total_line: Option<u64>,
}

/// A line's number, and the row's own arguments or what is wrong with it.
type Parsed = (u64, Result<Value, String>);

impl Rows {
    fn next_record(&mut self, header: &Header) -> io::Result<Option<Parsed>> {
        let Some(Record { line, cells }) = table::next(&mut self.lines, header.separator)? else { return Ok(None) };
        let label = cells.iter().flatten().find(|cell| !cell.is_empty()).map_or("", |cell| cell.trim_end_matches(':'));
        self.total_line = TOTAL_LABELS.iter().any(|total| label.eq_ignore_ascii_case(total)).then_some(line);
        let width = header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let own = cells.and_then(|cells| match cells.len() {
            found if found < width => Err(format!("the row has only {found} of the header's {width} cells")),
            // An unquoted separator shifts the cells after it, even where the last of them is empty.
            found if found > header.names.len() || cells[width..].iter().any(|cell| !cell.is_empty()) => Err(format!(
                "the row has {found} cells and the header names {width}; put quotes around a cell that holds {:?}",
                char::from(header.separator)
            )),
            _ => Ok(self.source.binder.read_cells(&header.columns, &cells)),
        });
        Ok(Some((line, own)))
    }

    fn next_object(&mut self) -> io::Result<Option<Parsed>> {
        while let Some(line) = self.lines.next()? {
            if !line.bytes.trim_ascii().is_empty() {
                return Ok(Some((line.number, decode(line.bytes).and_then(|text| self.read_object(text.trim_end())))));
            }
        }
        Ok(None)
    }

    fn read_object(&mut self, text: &str) -> Result<Value, String> {
        // The reader sees one line, so its own line number would mislead.
        let value =
            json::read(text).map_err(|error| format!("the row is not JSON: {error}").replace("(line 1, ", "("))?;
        let object = value.as_object().ok_or_else(|| format!("the row is {}, not an object", value.describe()))?;
        let names: Vec<_> = object.entries().iter().map(|(name, _)| name.as_str()).collect();
        let columns = self.source.binder.columns(&names)?;
        if !names.is_empty() && !columns.is_empty() && columns.iter().all(Option::is_none) {
            let wanted = listed(self.source.binder.params().iter().map(|param| &param.name));
            return Err(format!("the row has {}, and none of the parameters {wanted}", listed(names.iter())));
        }
        self.note_unused(names.into_iter(), &columns);
        Ok(self.source.binder.read_entries(&columns, object.entries()))
    }

    fn note_unused<'a>(&mut self, names: impl Iterator<Item = &'a str>, columns: &Columns) {
        for (index, name) in names.enumerate() {
            if self.unused.len() < UNUSED_SHOWN && !name.is_empty() && !columns.contains(&Some(index)) {
                self.unused.insert(name.into());
            }
        }
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let source = self.source.clone();
        let parsed = match &source.header {
            Some(header) => self.next_record(header),
            None => self.next_object(),
        };
        let (line, own) = match parsed {
            Ok(parsed) => parsed?,
            Err(error) => return Some(Err(unreadable(&source.name, &error))),
        };
        self.position += 1;
        let digest = Hasher::digest([own.as_ref().map_or_else(String::clone, Value::to_string).as_bytes()]);
        let own = own.map_err(|message| Failure::new(ErrorKind::InputError, message));
        let args = own.and_then(|own| source.binder.complete(&own));
        for (index, param) in source.binder.params().iter().enumerate() {
            if param.default.is_some() && args.as_ref().is_ok_and(|args| args.get(&param.name).is_none()) {
                *self.defaulted.entry(index).or_default() += 1;
            }
        }
        let args = args.map_err(|failure| Failure { message: format!("line {line}: {}", failure.message), ..failure });
        Some(Ok(Row { position: self.position, args, digest }))
    }
}
