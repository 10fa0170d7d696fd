//! Formats each row's result for the output file.

use std::path::Path;

use halo_core::plan::Summary;
use serde::Serialize;

use super::input::extension;
use super::sheet::{Delimited, Workbook};
use super::{Given, Input, Outcome};
use crate::job::Job;
use crate::store::{Error, Result};

/// The format of a batch's output.
#[derive(Clone)]
pub enum Format {
    /// One JSON object per row.
    JsonLines,
    /// CSV or TSV, with the input's columns and a column for each field of the result.
    Delimited(Delimited),
    /// XLSX, with the same columns, and a sheet for each list of objects.
    Workbook(Workbook),
}

impl Format {
    /// Chooses the format from the output's extension: `.csv`, `.tsv`, `.xlsx`, or else JSON Lines. The extensions of
    /// other spreadsheets and of Parquet are refused.
    pub fn of(path: &Path, job: &Job, input: &Input) -> Result<Self> {
        match extension(path).as_deref() {
            Some("csv") => Ok(Self::Delimited(Delimited::new(b',', job, input.copied.clone()))),
            Some("tsv") => Ok(Self::Delimited(Delimited::new(b'\t', job, input.copied.clone()))),
            Some("xlsx") => Workbook::new(job, input.copied.clone()).map(Self::Workbook),
            Some(other @ ("xls" | "xlsm" | "xlsb" | "ods" | "parquet")) => Err(Error::invalid(
                format!("a batch cannot write a `.{other}` file"),
                "name the output `.xlsx`, `.csv`, `.tsv` or `.jsonl`",
            )),
            _ => Ok(Self::JsonLines),
        }
    }

    pub(super) fn header(&self) -> Vec<u8> {
        if let Self::Delimited(sheet) = self { sheet.header() } else { Vec::new() }
    }

    /// Formats one row from its record, which is its line in JSON Lines.
    pub(super) fn lay_out(&self, given: &Given, mut record: Vec<u8>) -> Result<Vec<u8>> {
        match self {
            Self::JsonLines => {
                if given.file.is_some() {
                    let after_row = memchr::memchr(b',', &record).unwrap_or_default();
                    record.splice(after_row..after_row, given.file_member().into_bytes());
                }
                Ok(record)
            }
            Self::Delimited(sheet) => sheet.line(given, &record),
            Self::Workbook(workbook) => workbook.line(given, &record),
        }
    }

    /// Whether `text` is this outcome's row without the input's cells, or a truncated start of it.
    pub(crate) fn is_line_of(&self, row: u64, outcome: Outcome, text: &[u8]) -> Result<bool> {
        let starts = |outcome: &Outcome| -> Result<bool> {
            Ok(self.lay_out(&Given::default(), Self::record(row, outcome)?)?.starts_with(text))
        };
        // Halo 0.1.0 wrote no task id in a row that had ended.
        Ok(starts(&outcome)? || starts(&Outcome { task: None, ..outcome })?)
    }

    /// The row's record, which every format is made from. The same outcome must always give the same text.
    pub(super) fn record(row: u64, outcome: &Outcome) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Line<'a> {
            row: u64,
            #[serde(flatten)]
            summary: Summary<'a>,
            #[serde(skip_serializing_if = "Option::is_none")]
            run: Option<&'a str>,
        }
        let run = outcome.task.as_deref();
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
            Self::JsonLines | Self::Workbook(_) => format!(r#"{{"row":{row},"status":"{status}","{next}":"#),
            Self::Delimited(sheet) => sheet.opening_without_result(row, status),
        });
        openings.iter().any(|opening| text.starts_with(opening.as_bytes()) || opening.as_bytes().starts_with(text))
    }
}
