//! Reads an earlier output back, so that a batch can check that it wrote every row before it replaces the file.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use halo_core::digest::Digest;

use super::output::{edited, edited_workbook, unwritable};
use super::sheet::Seal;
use super::{Format, Input};
use crate::store::Result;

/// One row's text in an earlier output.
#[derive(Default)]
pub(crate) struct Written {
    pub row: u64,
    /// The line number at which the row starts.
    pub line: u64,
    /// The text, without the cells that are copied from the input.
    pub text: Vec<u8>,
    pub copied: Vec<u8>,
    /// Whether the copied cells are known to differ from the input's.
    pub is_altered: bool,
}

pub(crate) struct EarlierOutput<'a> {
    /// The format of the rows' text. A sheet has the columns of the version of the program that wrote it.
    pub format: Format,
    /// The rows to check. A workbook is known to be unedited, so one row is enough to show whose it is.
    pub rows: Box<dyn Iterator<Item = Result<Written>> + Send + 'a>,
    /// A workbook's number of rows, and its digest.
    pub sealed: Option<(u64, Digest)>,
}

impl<'a> EarlierOutput<'a> {
    /// `same_input` is the input, if it has not changed since the output was written.
    pub fn read(path: &'a Path, format: &'a Format, same_input: Option<&Input>) -> Result<Self> {
        let file = File::open(path).map_err(|error| unwritable(path, &error))?;
        match format {
            Format::JsonLines => {
                let mut input_rows = same_input.filter(|input| input.has_files()).map(Input::rows).transpose()?;
                let rows = lines(path, file, false).map(move |written| {
                    let mut written = written?;
                    written.copied = take_file_member(&mut written.text);
                    if let Some(row) = input_rows.as_mut().and_then(Iterator::next).transpose()? {
                        written.is_altered = !row.given.file_member().as_bytes().starts_with(&written.copied);
                    }
                    Ok(written)
                });
                Ok(Self { format: Format::JsonLines, rows: Box::new(rows), sealed: None })
            }
            Format::Workbook(_) => {
                let Seal { rows, digest, witness } = Seal::read(file).ok_or_else(|| edited_workbook(path))?;
                let witness = witness
                    .map(|(row, text)| Ok(Written { row, line: row + 1, text: text.into(), ..Written::default() }));
                Ok(Self {
                    format: Format::JsonLines,
                    rows: Box::new(witness.into_iter()),
                    sealed: Some((rows, digest)),
                })
            }
            Format::Delimited(sheet) => {
                let mut lines = lines(path, file, true);
                let header = lines.next().transpose()?.unwrap_or_default().text;
                let (earlier, copied_columns) = sheet.earlier(&header).ok_or_else(|| edited(path, 1))?;
                let mut input_rows = same_input.map(Input::rows).transpose()?;
                let rows = lines.map(move |written| {
                    let mut written = written?;
                    (written.row, written.copied) =
                        (written.row - 1, sheet.take_copied(&mut written.text, copied_columns));
                    if let Some(input_rows) = &mut input_rows {
                        let row = input_rows.next().transpose()?;
                        written.is_altered =
                            row.is_none_or(|row| !sheet.copied(&row.given).starts_with(&written.copied));
                    }
                    Ok(written)
                });
                Ok(Self { format: Format::Delimited(earlier), rows: Box::new(rows), sealed: None })
            }
        }
    }
}

/// Cuts the file's name out of a line of JSON, which a crash may have truncated anywhere.
fn take_file_member(line: &mut Vec<u8>) -> Vec<u8> {
    const KEY: &[u8] = br#","file":"#;
    let Some(start) = memchr::memchr(b',', line) else { return Vec::new() };
    let length = match line[start..].strip_prefix(KEY) {
        Some(rest) => {
            let mut names = serde_json::Deserializer::from_slice(rest).into_iter::<String>();
            match names.next() {
                Some(Ok(_)) => KEY.len() + names.byte_offset(),
                Some(Err(error)) if !error.is_eof() => 0,
                _ => KEY.len() + rest.len(),
            }
        }
        None if line.len() > start + 2 && KEY.starts_with(&line[start..]) => line.len() - start,
        None => 0,
    };
    line.drain(start..start + length).collect()
}

/// With `has_quoting`, a line break inside quotes does not end a row.
fn lines(path: &Path, file: File, has_quoting: bool) -> impl Iterator<Item = Result<Written>> {
    let (mut reader, mut rows, mut lines) = (BufReader::new(file), 0, 0);
    let mut read_row = move || {
        rows += 1;
        let (mut written, mut quotes) = (Written { row: rows, line: lines + 1, ..Written::default() }, 0);
        while let read @ 1.. = reader.read_until(b'\n', &mut written.text)? {
            lines += 1;
            quotes += memchr::memchr_iter(b'"', &written.text[written.text.len() - read..]).count();
            if !has_quoting || quotes % 2 == 0 {
                break;
            }
        }
        Ok((!written.text.is_empty()).then_some(written))
    };
    std::iter::from_fn(move || read_row().map_err(|error| unwritable(path, &error)).transpose())
}
