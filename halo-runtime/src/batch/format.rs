//! Formats each row's result for the output file, and reads an earlier output back.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use halo_core::plan::{Ending, Summary};
use serde::Serialize;

use super::Outcome;
use super::output::{edited, unwritable};
use super::sheet::Sheet;
use crate::job::Job;
use crate::store::{Error, Result};

/// The format of a batch's output.
#[derive(Clone)]
pub enum Format {
    /// One JSON object per row.
    JsonLines,
    /// CSV or TSV, with a column for each field of the result.
    Sheet(Sheet),
}

/// One row's text in an earlier output.
pub(crate) struct Written {
    /// The line number at which the row starts.
    pub line: u64,
    pub text: Vec<u8>,
}

impl Format {
    /// Chooses the format from the output's extension: `.csv`, `.tsv`, or else JSON Lines. Spreadsheet and Parquet
    /// extensions are refused.
    pub fn of(path: &Path, job: &Job) -> Result<Self> {
        let (program, pipeline) = (&*job.program, job.plan.pipeline);
        match path.extension().map(|extension| extension.to_ascii_lowercase()).as_ref().and_then(|it| it.to_str()) {
            Some("csv") => Ok(Self::Sheet(Sheet::new(b',', program, pipeline))),
            Some("tsv") => Ok(Self::Sheet(Sheet::new(b'\t', program, pipeline))),
            Some(other @ ("xlsx" | "xls" | "ods" | "parquet")) => Err(Error::invalid(
                format!("a batch cannot write a `.{other}` file"),
                "name the output `.csv`, `.tsv` or `.jsonl`",
            )),
            _ => Ok(Self::JsonLines),
        }
    }

    pub(super) fn header(&self) -> Result<Vec<u8>> {
        match self {
            Self::JsonLines => Ok(Vec::new()),
            Self::Sheet(sheet) => sheet.header(),
        }
    }

    /// Formats one row. The same result must always give the same text, so the task id is included only for a paused
    /// row, which has no result yet.
    pub(crate) fn line(&self, row: u64, outcome: &Outcome) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Line<'a> {
            row: u64,
            #[serde(flatten)]
            summary: Summary<'a>,
            #[serde(skip_serializing_if = "Option::is_none")]
            run: Option<&'a str>,
        }
        let run = outcome.task.as_deref().filter(|_| matches!(outcome.ending, Ending::Paused(_)));
        if let Self::Sheet(sheet) = self {
            return sheet.line(row, &outcome.ending, run);
        }
        let mut line = serde_json::to_vec(&Line { row, summary: outcome.ending.summary(None), run })?;
        line.push(b'\n');
        Ok(line)
    }

    /// Whether `text` records this row as failed or paused, or is a truncated start of such a line. The row may have a
    /// different result by now, so the text cannot be compared with the stored one.
    pub(crate) fn is_failed_or_paused_line(&self, row: u64, text: &[u8]) -> bool {
        // Each prefix extends past where a result would be, so a line in which a person has filled in a result does not
        // match and is not overwritten.
        let openings = [("failed", "error"), ("paused", "reason")].map(|(status, next)| match self {
            Self::JsonLines => format!(r#"{{"row":{row},"status":"{status}","{next}":"#),
            Self::Sheet(sheet) => sheet.opening_without_result(row, status),
        });
        openings.iter().any(|opening| text.starts_with(opening.as_bytes()) || opening.as_bytes().starts_with(text))
    }

    /// Reads the rows of an earlier output. Also returns its format, because a sheet has the columns of the version of
    /// the program that wrote it.
    pub(crate) fn read_back(&self, path: &Path) -> Result<(Self, impl Iterator<Item = Result<Written>>)> {
        let mut reader = BufReader::new(File::open(path).map_err(|error| unwritable(path, &error))?);
        let (has_quoting, mut lines) = (matches!(self, Self::Sheet(_)), 0);
        let mut read_row = move || {
            let (mut written, mut quotes) = (Written { line: lines + 1, text: Vec::new() }, 0);
            while let read @ 1.. = reader.read_until(b'\n', &mut written.text)? {
                lines += 1;
                quotes += memchr::memchr_iter(b'"', &written.text[written.text.len() - read..]).count();
                if !has_quoting || quotes % 2 == 0 {
                    break;
                }
            }
            Ok((!written.text.is_empty()).then_some(written))
        };
        let mut rows = std::iter::from_fn(move || read_row().map_err(|error| unwritable(path, &error)).transpose());
        let Self::Sheet(sheet) = self else { return Ok((Self::JsonLines, rows)) };
        let header = rows.next().transpose()?.map(|written| written.text).unwrap_or_default();
        Ok((Self::Sheet(sheet.with_header(&header).ok_or_else(|| edited(path, 1))?), rows))
    }
}
