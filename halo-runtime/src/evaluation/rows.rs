//! Reads and checks every row before any is run, and keeps them in a temporary file, so that a document is read only
//! once however many models are tried.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use halo_check::ir::{Param, Pipeline, Type};
use halo_core::digest::Hasher;
use halo_core::eval::validate::validate;
use halo_core::scoring::ExampleInputs;
use halo_core::scoring::block::RowScope;
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure, json};
use smol_str::{SmolStr, format_smolstr};

use super::labels::column;
use super::{Evaluation, Scoring};
use crate::batch::{Input, Row};
use crate::documents::Access;

const FAULTS_SHOWN: usize = 10;

pub(super) struct Spool {
    /// A line of JSON for each row.
    file: File,
    /// Each row's id and line.
    places: Vec<(SmolStr, u64)>,
}

pub(super) struct CheckedRow {
    pub id: SmolStr,
    pub line: u64,
    /// An object of the columns that are used.
    pub cells: Value,
    /// The arguments that are not shared.
    pub args: Value,
}

fn lost(cause: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorKind::InputError, format!("cannot keep the rows in a temporary file: {cause}"))
}

impl Spool {
    pub fn new() -> Result<Self, Failure> {
        Ok(Self { file: tempfile::tempfile().map_err(lost)?, places: Vec::new() })
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.places.iter().map(|(id, _)| id.as_str())
    }

    /// All iterators share one file position, so use only one at a time.
    pub fn read(&self) -> Result<impl Iterator<Item = Result<CheckedRow, Failure>>, Failure> {
        (&self.file).rewind().map_err(lost)?;
        let mut lines = BufReader::new(&self.file).lines();
        let mut next = move || json::read(&lines.next().transpose().map_err(lost)?.unwrap_or_default()).map_err(lost);
        Ok(self
            .places
            .iter()
            .map(move |(id, line)| Ok(CheckedRow { id: id.clone(), line: *line, cells: next()?, args: next()? })))
    }
}

impl Evaluation<'_> {
    /// Gives the number of labels that leave out fields.
    pub(super) async fn read_rows(&mut self, path: &Path, examples: &ExampleInputs) -> Result<usize, Failure> {
        if path.is_dir() {
            let message = format!("`{}` is a folder, which has no labels", path.display());
            return Err(Failure::new(ErrorKind::InputError, message)
                .with_help("list its files in a column of a table, beside their labels"));
        }
        let (ir, options, columns) = (self.program.ir(), self.options, self.columns());
        // This job is never run, so it needs no key.
        let keyless = self.program.clone().with_runtime(self.program.runtime().clone().without_key_check());
        let job = keyless.job_with_mocks(self.pipeline, self.shared.clone(), self.mocks())?;
        let input = Input::with_columns(path, options.reading.clone(), &job, Some(columns.clone()), options.read_cell)?;
        // Documents are opened wherever a parameter takes one.
        let reader = Pipeline { params: columns.clone(), ..ir[self.pipeline].clone() };
        let (name, folder) = (path.display(), path.parent().filter(|_| path.is_file()).unwrap_or(Path::new("")));
        let mut file = BufWriter::new(self.rows.file.try_clone().map_err(lost)?);
        let (mut faults, mut fault_count, mut help) = (String::new(), 0, None);
        let (mut partial, mut labelled) = (0, vec![false; columns.len()]);
        for row in input.rows()?.take(options.limit.unwrap_or(usize::MAX)) {
            let row = row?;
            let line = row.line;
            let checked = self.check_row(row, &reader, folder, examples).await;
            match checked.and_then(|row| Ok((self.count_label(&row)?, row))) {
                Ok((is_partial, CheckedRow { id, cells, args, .. })) => {
                    partial += usize::from(is_partial);
                    labelled.iter_mut().zip(&columns).for_each(|(seen, it)| *seen |= cells.get(&it.name).is_some());
                    writeln!(file, "{cells}\n{args}").map_err(lost)?;
                    self.rows.places.push((id, line));
                }
                Err(failure) => {
                    fault_count += 1;
                    if fault_count <= FAULTS_SHOWN {
                        faults += &format!("\n  {}", failure.message);
                        faults.extend(failure.issues.iter().take(3).map(|issue| format!("\n    {issue}")));
                        help = help.or(failure.help);
                    }
                }
            }
        }
        file.flush().map_err(lost)?;
        let refuse = |message| Failure::new(ErrorKind::InputError, message);
        if fault_count > 0 {
            let rows = if fault_count == 1 { "1 row".into() } else { format!("{fault_count} rows") };
            let message = format!("{rows} of `{name}` cannot be used, so nothing was run{faults}");
            return Err(refuse(message).with_optional_help(help));
        } else if self.rows.places.is_empty() {
            return Err(refuse(format!("`{name}` has no rows")));
        }
        let first_label = if self.block().is_some() { columns.len() } else { ir[self.pipeline].params.len() };
        if let Some((label, _)) = columns.iter().zip(labelled).skip(first_label).find(|(_, seen)| !seen) {
            return Err(refuse(format!("no row of `{name}` has a value for the label `{}`", label.name)));
        }
        self.notices = input.notices;
        Ok(partial)
    }

    /// What is read from the file, each as a parameter would be.
    fn columns(&self) -> Vec<Param> {
        let ir = self.program.ir();
        match &self.scoring {
            Scoring::Labels(labels) => [&ir[self.pipeline].params[..], &labels.columns].concat(),
            Scoring::Block(eval) => {
                let Type::Schema(id) = ir.types[eval.row_type] else { return Vec::new() };
                let fields = ir.types[id].fields.iter();
                fields.map(|field| Param { default: field.default.clone(), ..column(&field.name, field.ty) }).collect()
            }
        }
    }

    async fn check_row(
        &self,
        Row { line, args: cells, .. }: Row,
        reader: &Pipeline,
        folder: &Path,
        examples: &ExampleInputs,
    ) -> Result<CheckedRow, Failure> {
        let (program, cells) = (self.program, cells?);
        let ir = program.ir();
        let checked = async {
            let documents = &program.runtime().services.documents;
            let cells = documents.open_arguments((&ir.types, reader), &cells, Access::Files(folder)).await?;
            let id = content_id(&cells);
            let (cells, args) = match self.block() {
                Some(eval) => {
                    let row = validate(&ir.types, eval.row_type, &cells).map_err(|issues| {
                        let message = format!("the row does not fit `{}`", ir.types.display(eval.row_type));
                        Failure::new(ErrorKind::InputError, message).with_issues(issues)
                    })?;
                    let scope = RowScope { program: ir, row: &row, output: &Value::Null };
                    let args = self.block_arguments(&scope, eval.pipeline, &eval.args).await?;
                    (row, args)
                }
                None => {
                    let names = ir[self.pipeline].params.iter().map(|param| param.name.as_str());
                    let args = Value::object(names.filter_map(|name| Some((name, cells.get(name)?.clone()))));
                    (cells, args)
                }
            };
            program.check_args(self.pipeline, &self.all_arguments(&args))?;
            if let Some(call) = examples.call_showing(&args) {
                return Err(Failure::new(ErrorKind::InputError, format!("the row is also an example of `{call}`"))
                    .with_help("a model that is shown the answer proves nothing: keep examples and rows apart"));
            }
            Ok(CheckedRow { id, line, cells, args })
        };
        checked.await.map_err(|failure| failure.in_context(format_args!("line {line}")))
    }

    /// Checks a row's label, if rows have them, and says whether it leaves out fields.
    fn count_label(&mut self, row: &CheckedRow) -> Result<bool, Failure> {
        let Scoring::Labels(labels) = &mut self.scoring else { return Ok(false) };
        let label = labels.read(&self.program.ir().types, &row.cells);
        let label = label.map_err(|failure| failure.in_context(format_args!("line {}", row.line)))?;
        labels.commonest.see(&labels.labelling, &label);
        Ok(labels.is_whole && label.is_partial())
    }

    /// A row's own value for a parameter takes precedence, as in a batch.
    pub(super) fn all_arguments(&self, own: &Value) -> Value {
        let shared = entries(&self.shared).iter().filter(|(name, _)| own.get(name).is_none());
        Value::Object(entries(own).iter().chain(shared).cloned().collect())
    }
}

fn entries(object: &Value) -> &[(SmolStr, Value)] {
    object.as_object().map_or(&[], |object| object.entries())
}

/// Saved results hold these, so it may not change. It depends on neither the row's place nor the order of its keys.
fn content_id(cells: &Value) -> SmolStr {
    fn sorted(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(sorted).collect(),
            Value::Object(_) => {
                let mut fields: Vec<_> = entries(value).iter().filter(|(_, field)| !field.is_null()).collect();
                fields.sort_by_key(|(name, _)| name);
                Value::object(fields.into_iter().map(|(name, field)| (name.as_str(), sorted(field))))
            }
            _ => value.clone(),
        }
    }
    let digest = Hasher::digest([sorted(cells).to_string().as_bytes()]);
    format_smolstr!("{:016x}", u128::from_be_bytes(digest) >> 64)
}
