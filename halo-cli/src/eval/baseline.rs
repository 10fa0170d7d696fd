//! A saved `--json` result, to compare with.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use halo_runtime::evaluation::report::{Comparison, PerRow, Report};
use halo_runtime::evaluation::{Candidate, Evaluation, compare_rows};
use serde::Deserialize;

use crate::{CliError, console};

#[derive(Deserialize)]
pub struct Baseline {
    #[serde(skip)]
    file: String,
    evals: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    model: String,
    per_row: PerRow,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, CliError> {
        let file = path.display().to_string();
        let opened = File::open(path).map_err(|error| CliError::usage(format!("cannot read `{file}`: {error}")))?;
        let baseline: Self = serde_json::from_reader(BufReader::new(opened))
            .map_err(|error| CliError::usage(format!("`{file}` is not a result of `halo eval --json`: {error}")))?;
        let is_damaged =
            |Entry { per_row, .. }: &Entry| per_row.rows.iter().any(|row| row.2.len() != per_row.scores.len());
        if baseline.evals.iter().any(is_damaged) {
            return Err(CliError::usage(format!("`{file}` is damaged: a row does not have one value for each score")));
        }
        Ok(Self { file, ..baseline })
    }

    /// The evaluation's entry for this model, or else its first.
    fn entry(&self, name: &str, model: &str) -> Option<&Entry> {
        let named = || self.evals.iter().filter(|entry| entry.name == name);
        named().find(|entry| entry.model == model).or_else(|| named().next())
    }

    /// Refuses a baseline against which nothing could regress. One that only lacks a new evaluation gets a note.
    pub fn check(&self, prepared: &[(Vec<Candidate>, Evaluation)]) -> Result<(), CliError> {
        let file = &self.file;
        let refuse = |message| Err(CliError::usage(message).with_help("save a new baseline with --json"));
        let is_known = |evaluation: &Evaluation| self.evals.iter().any(|entry| entry.name == evaluation.name);
        for (candidates, evaluation) in prepared {
            let name = &evaluation.name;
            if !is_known(evaluation) {
                let message = format!("`{file}` has no evaluation {name:?}");
                if !prepared.iter().any(|(_, other)| is_known(other)) {
                    return refuse(message);
                }
                console::labelled("note", &format!("{message}, so it is compared with nothing"));
            }
            for Entry { per_row, .. } in candidates.iter().filter_map(|it| self.entry(name, &it.model)) {
                let ids: HashSet<_> = per_row.rows.iter().map(|row| row.0.as_str()).collect();
                if !evaluation.row_ids().any(|id| ids.contains(id)) {
                    return refuse(format!("`{file}` has none of the rows of {name:?}"));
                } else if !evaluation.score_names().iter().any(|score| per_row.scores.contains(score)) {
                    return refuse(format!("`{file}` has none of the scores of {name:?}"));
                }
            }
        }
        Ok(())
    }

    pub fn compare(&self, report: &Report) -> Option<Comparison> {
        let entry = self.entry(&report.name, &report.model)?;
        Some(compare_rows(&format!("{} in {}", entry.model, self.file), &entry.per_row, &report.per_row))
    }
}
