//! Reads the rows of a JSON, CSV or XLSX file. An error in one row fails only that row. A problem that affects every row, or
//! makes the file ambiguous, rejects the whole file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use halo_check::ir::Param;
use halo_core::digest::{Digest, Hasher};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure, json};

use super::columns::{Binder, CellReader, Columns};
use super::copied::{Census, Copied, Given};
use super::files::Files;
use super::folder::{self, Folder};
use super::near_miss::NearMisses;
use super::records::Records;
use super::row::{Row, placed};
use super::table::Table;
use super::text::{Lines, Text, unreadable, within_limit};
use super::{DateOrder, Decimal, Encoding, Quoting, json_list, xlsx};
use crate::job::Job;
use crate::store::{Error, Result};

const UNUSED_SHOWN: usize = 10;

/// The user's options for reading an input file. An option that is `None` is inferred from the file, except that the
/// encoding defaults to UTF-8.
#[derive(Clone, Default)]
pub struct InputOptions {
    pub encoding: Option<Encoding>,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub quoting: Option<Quoting>,
    /// Whether to run rows that look like totals, instead of skipping them.
    pub keeps_totals: bool,
    /// The name of the sheet to read from a workbook.
    pub sheet: Option<String>,
    /// The files and folders that the batch writes, which are never among a folder's rows.
    pub written: Vec<PathBuf>,
}

/// A batch's input file, decoded and checked.
pub struct Input {
    /// The number of rows.
    pub len: u64,
    /// Notices for the user about how the file was read.
    pub notices: Vec<String>,
    /// The file's absolute path, or `-` for a pipe. For a workbook, `#` and the sheet's name follow.
    pub(super) path: String,
    pub(crate) digest: Digest,
    pub(super) copied: Copied,
    source: Arc<Source>,
    /// Present if a row can name a file.
    files: Option<Arc<Files>>,
    /// Present if the source is the listing of a folder.
    folder: Option<Arc<Folder>>,
}

struct Source {
    text: Text,
    binder: Binder,
    /// `None` for JSON Lines.
    table: Option<Table>,
    /// What messages call a line of `text`: "line", or "item" if the user's file was converted to JSON Lines.
    unit: &'static str,
}

impl Input {
    /// Reads the whole file once, to decide how to parse it and to count its rows. The path `-` means standard input.
    /// The job holds the arguments that all rows share.
    pub fn open(path: &Path, reading: InputOptions, job: &Job, read_cell: CellReader) -> Result<Self> {
        Self::with_columns(path, reading, job, None, read_cell)
    }

    /// If columns are `wanted`, each row's `args` hold its own values of those, which nothing has validated or opened.
    pub(crate) fn with_columns(
        path: &Path,
        reading: InputOptions,
        Job { program, plan, documents, .. }: &Job,
        wanted: Option<Vec<Param>>,
        read_cell: CellReader,
    ) -> Result<Self> {
        let (program, pipeline, shared) = (program.clone(), plan.pipeline, plan.args.clone());
        let binder = Binder { program, pipeline, shared, read_cell, wanted };
        binder.check_shared().map_err(|failure| Error::Invalid(Box::new(failure)))?;
        let folder = path.is_dir().then(|| Folder::new(&binder)).transpose()?.map(Arc::new);
        let start =
            if folder.is_some() { path } else { path.parent().filter(|_| path.is_file()).unwrap_or(Path::new("")) };
        let text_param = folder.as_ref().filter(|folder| folder.takes_text).map(|folder| folder.param.clone());
        let files = Files::new(&binder, documents, start, text_param).filter(|_| binder.wanted.is_none());
        let open = if folder.is_some() { Source::of_folder } else { Source::of_file };
        let (source, path, notices) = open(path, binder, &reading)?;
        let (digest, copied) = Default::default();
        let mut input = Self { len: 0, notices, path, digest, copied, source: source.into(), files, folder };
        input.survey()?;
        Ok(input)
    }

    pub(super) fn has_files(&self) -> bool {
        self.files.is_some()
    }

    /// Iterates over the rows from the start. All iterators share one file position, so use only one at a time.
    pub fn rows(&self) -> Result<Rows> {
        let Source { text, table, .. } = &*self.source;
        let reader = match table {
            Some(table) => Reader::Table(table.header.records_below(text)?),
            None => Reader::Json(text.lines()?),
        };
        let (source, files, folder) = (self.source.clone(), self.files.clone(), self.folder.clone());
        Ok(Rows { source, files, folder, reader, position: 0, names: Names::default() })
    }

    /// A digest of all that a sheet copies from this input, including the columns that no parameter takes.
    pub(super) fn digest_with_copied(&self) -> Result<Digest> {
        let mut hasher = Hasher::default();
        hasher.add(&self.digest);
        hasher.add(&Hasher::digest(self.copied.names().map(str::as_bytes)));
        for row in self.rows()? {
            hasher.add(self.copied.values(&row?.given).collect::<Value>().to_string().as_bytes());
        }
        Ok(hasher.finish())
    }

    fn survey(&mut self) -> Result<()> {
        let Source { text: Text { name, .. }, binder, table, unit } = &*self.source;
        let (mut rows, mut hasher, mut defaulted) = (self.rows()?, Hasher::default(), BTreeMap::<_, u64>::new());
        let mut census = Census::default();
        for row in &mut rows {
            let row = row?;
            hasher.add(&row.digest);
            census.see(&row.given);
            for param in binder.params().iter().filter(|param| param.default.is_some()) {
                if row.args.as_ref().is_ok_and(|args| args.get(&param.name).is_none()) {
                    *defaulted.entry(&param.name).or_default() += 1;
                }
            }
        }
        (self.len, self.digest, self.copied) = (rows.position, hasher.finish(), census.finish(table.as_ref()));
        if let Some(table @ Table { header, .. }) = table {
            let names: Vec<_> = header.names.iter().map(String::as_str).collect();
            rows.names.see(binder, header.line, &names, &header.columns);
            self.notices.extend(table.notices(name));
        }
        rows.names.near_misses.check(binder, |line| format!("{unit} {line} of `{name}`"))?;
        if !rows.names.unused.is_empty() {
            self.notices.push(format!("no parameter takes {} in `{name}`", listed(rows.names.unused.iter())));
        }
        for (param, count) in defaulted {
            self.notices.push(format!("`{param}` takes its default in {count} of the {} rows of `{name}`", self.len));
        }
        if self.len == 0 {
            self.notices.push(format!("`{name}` has no rows"));
        }
        Ok(())
    }
}

/// Opens the file, and also returns its absolute path, or `-` for a pipe.
fn open_bytes(path: &Path) -> io::Result<(impl BufRead + use<>, String)> {
    let bytes: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let absolute = if path.is_file() { path.canonicalize()?.display().to_string() } else { "-".into() };
    Ok((BufReader::with_capacity(1 << 16, bytes), absolute))
}

/// The file's extension in lower case.
pub(super) fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

/// Refuses a file whose name or flags do not fit its content.
fn check_kind(path: &Path, is_workbook: bool, reading: &InputOptions) -> Result<()> {
    let (problem, help) = match (is_workbook, extension(path).as_deref()) {
        (true, Some("csv" | "tsv" | "json" | "jsonl" | "ndjson")) => {
            ("is a workbook or an archive, and not text", "if it is an XLSX workbook, name it `.xlsx`")
        }
        (_, Some("pdf" | "docx" | "pptx" | "eml" | "png" | "jpg" | "jpeg" | "webp")) => (
            "is a document, and not a file of rows",
            "pass one document as `--arg NAME=@FILE`, or their folder as --input",
        ),
        (true, _) if reading.encoding.is_some() || reading.quoting.is_some() => {
            ("is a workbook, and --encoding and --quoting are for text", "leave them out")
        }
        (false, Some("xlsx" | "xlsm")) => ("is not an XLSX workbook", "if it is text, name it `.csv` or `.jsonl`"),
        (false, _) if reading.sheet.is_some() => ("is not a workbook, so it has no sheets", "leave out --sheet"),
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("`{}` {problem}", path.display()), help))
}

pub(super) fn listed(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    let shown = |name: &str| format!("`{}`", &name[..name.floor_char_boundary(40)]);
    names.take(UNUSED_SHOWN).map(|name| shown(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// A source, its absolute path, and notices about it.
type Opened = (Source, String, Vec<String>);

impl Source {
    fn of_file(path: &Path, binder: Binder, reading: &InputOptions) -> Result<Opened> {
        let name = path.display().to_string();
        let (mut bytes, absolute) = open_bytes(path).map_err(|error| unreadable(&name, &error))?;
        let is_workbook = xlsx::is_workbook(bytes.fill_buf().map_err(|error| unreadable(&name, &error))?);
        check_kind(path, is_workbook, reading)?;
        if !is_workbook {
            let source = Self::new(Text::decode(&name, bytes, reading.encoding)?, path, binder, reading)?;
            return Ok((source, absolute, Vec::new()));
        }
        let sheet = xlsx::read(&name, bytes, reading.sheet.as_deref())?;
        let source = match sheet.width {
            0 => Self { text: sheet.text, binder, table: None, unit: "line" },
            width => Self::table(sheet.text, Some(width), binder, reading)?,
        };
        Ok((source, format!("{absolute}#{}", sheet.name), sheet.notices))
    }

    fn of_folder(path: &Path, binder: Binder, reading: &InputOptions) -> Result<Opened> {
        let InputOptions {
            encoding: None,
            decimal: None,
            date_order: None,
            quoting: None,
            keeps_totals: false,
            sheet: None,
            written,
        } = reading
        else {
            let flags = "--sheet, --encoding, --decimal, --date-order, --quoting and --keep-totals";
            let message = format!("`{}` is a folder, and {flags} are for a file of rows", path.display());
            return Err(Error::invalid(message, "leave them out"));
        };
        let source = Self { text: folder::listing(path, written)?, binder, table: None, unit: "file" };
        Ok((source, crate::files::absolute(path), Vec::new()))
    }

    /// Detects the format from the extension or, if the extension is unknown, from the first character.
    fn new(text: Text, path: &Path, binder: Binder, reading: &InputOptions) -> Result<Self> {
        let name = &text.name;
        let first = text.lines()?.next_filled()?.map(|line| line.bytes).unwrap_or_default();
        if first.contains(&0) && first.len() < 8 * first.iter().filter(|byte| **byte == 0).count() {
            return Err(Error::invalid(
                format!("`{name}` starts with NUL characters, so it is not text in this encoding"),
                "name the file's encoding, as in `--encoding utf-16le`, or save it as UTF-8",
            ));
        }
        let (text, unit) = match (first.trim_ascii(), extension(path).as_deref()) {
            ([], _) => return Ok(Self { text, binder, table: None, unit: "line" }),
            (_, Some("csv" | "tsv")) => return Self::table(text, None, binder, reading),
            ([b'[', ..], _) => (json_list::from_list(&text)?, "item"),
            ([b'{'], _) => (json_list::from_sequence(&text)?, "item"),
            (_, Some("jsonl" | "ndjson" | "json")) | ([b'{', ..], _) => (text, "line"),
            _ => return Self::table(text, None, binder, reading),
        };
        if reading.decimal.is_some()
            || reading.date_order.is_some()
            || reading.quoting.is_some()
            || reading.keeps_totals
        {
            let message = format!(
                "`{}` is JSON, and --decimal, --date-order, --quoting and --keep-totals are for tables",
                text.name
            );
            return Err(Error::invalid(message, "leave them out"));
        }
        Ok(Self { text, binder, table: None, unit })
    }

    fn table(text: Text, sheet_width: Option<usize>, binder: Binder, reading: &InputOptions) -> Result<Self> {
        Ok(Self { table: Some(Table::survey(&text, sheet_width, &binder, reading)?), text, binder, unit: "line" })
    }
}

/// Tracks the columns or keys seen so far that no parameter takes.
#[derive(Default)]
struct Names {
    unused: BTreeSet<String>,
    near_misses: NearMisses,
    /// The keys of the previous row. Most rows have the same keys, and need not be checked again.
    latest: Vec<String>,
}

impl Names {
    fn see(&mut self, binder: &Binder, line: u64, names: &[&str], columns: &Columns) {
        if self.latest == names {
            return;
        }
        self.latest = names.iter().map(|name| (*name).into()).collect();
        self.near_misses.see(binder, line, names, columns);
        for (index, name) in names.iter().enumerate() {
            if self.unused.len() < UNUSED_SHOWN && !name.is_empty() && !columns.contains(&Some(index)) {
                self.unused.insert((*name).into());
            }
        }
    }

    fn read_object(&mut self, binder: &Binder, line: u64, value: &Value) -> Result<Value, String> {
        let object = value.as_object().ok_or_else(|| format!("the row is {}, not an object", value.describe()))?;
        let names: Vec<_> = object.entries().iter().map(|(name, _)| name.as_str()).collect();
        let columns = binder.columns(&names)?;
        if !names.is_empty() && !columns.is_empty() && columns.iter().all(Option::is_none) {
            let wanted = listed(binder.params().iter().map(|param| &param.name));
            return Err(format!("the row has {}, and none of the parameters {wanted}", listed(names.iter())));
        }
        self.see(binder, line, &names, &columns);
        Ok(binder.read_entries(&columns, object.entries()))
    }
}

fn parse_json(line: Vec<u8>) -> Result<Value, String> {
    // The JSON parser sees only this one line, so its line number would be misleading and is removed.
    json::read(within_limit(line)?.trim_end())
        .map_err(|error| format!("the row is not JSON: {error}").replace("(line 1, ", "("))
}

enum Reader {
    Table(Records),
    Json(Lines),
}

type Parsed = (u64, Result<Value, String>, Given);

/// An iterator over the rows of an [`Input`].
pub struct Rows {
    source: Arc<Source>,
    files: Option<Arc<Files>>,
    folder: Option<Arc<Folder>>,
    reader: Reader,
    position: u64,
    names: Names,
}

impl Rows {
    /// Returns the next row's line number, its own arguments or an error message, and its content.
    fn parse_next(&mut self) -> Result<Option<Parsed>> {
        let Source { binder, table, .. } = &*self.source;
        match &mut self.reader {
            Reader::Table(records) => {
                while let (Some(record), Some(table)) = (records.next()?, table) {
                    if table.is_row(&record) {
                        return Ok(Some((record.line, table.read(binder, &record), Given::record(record))));
                    }
                }
                Ok(None)
            }
            Reader::Json(lines) => Ok(lines.next_filled()?.map(|line| {
                let value = parse_json(line.bytes);
                if let (Some(folder), Ok(entry)) = (&self.folder, &value) {
                    let (own, given) = folder.read(entry);
                    return (line.number, own, given);
                }
                let own = value.clone().and_then(|value| self.names.read_object(binder, line.number, &value));
                (line.number, own, value.map(Given::object).unwrap_or_default())
            })),
        }
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.parse_next().transpose()?.map(|(line, own, mut given)| {
            let Source { binder, unit, .. } = &*self.source;
            self.position += 1;
            let mut digest = Hasher::digest([own.as_ref().map_or_else(String::clone, Value::to_string).as_bytes()]);
            let own = own.map_err(|message| Failure::new(ErrorKind::InputError, message));
            // The name of a folder's file says more than its number.
            let place = || self.folder.is_none().then(|| format!("{unit} {line}"));
            let mut unopened = None;
            let args = own.and_then(|own| {
                let Some(files) = &self.files else { return binder.complete(&own) };
                let (args, paths) = (binder.merge(&own), files.paths(&own));
                if let [only] = &paths[..] {
                    given.file = Some(only.clone());
                }
                unopened = Some((files.survey(own, paths, &mut digest)?, place()));
                Ok(args)
            });
            let args = args.map_err(|failure| placed(failure, place().as_deref()));
            Row { position: self.position, line, args, given, digest, unopened }
        }))
    }
}
