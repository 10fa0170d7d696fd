//! A person's review of a stored batch: its rows, with those that need attention first, and the labels given to them.

mod inputs;
mod labels;
mod unread;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use halo_check::ir::{PipelineId, Program, Type, TypeId};
use halo_core::eval::validate::validate;
use halo_core::machine::check_args;
use halo_core::scoring::Labelling;
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};

use crate::store::{BatchRow, Concern, Store, StoredBatch};
use labels::LabelFile;

pub struct Review {
    pub batch: StoredBatch,
    /// By concern, and then in the order of the input.
    pub rows: Vec<Row>,
    /// The batch's present program, whose types the labels have to fit.
    pub program: Arc<Program>,
    pub pipeline: PipelineId,
    store: Store,
    labels: LabelFile,
    /// The index in `rows` of each position.
    indexes: HashMap<u64, usize>,
}

pub struct Row {
    /// Counted from 1, as in the batch's output.
    pub position: u64,
    pub concern: Concern,
    pub state: RowState,
}

pub enum RowState {
    /// Rows with the same input have the same `digest`, and share a label.
    Run { task: String, digest: String },
    /// Its input could not be read, so there is nothing to label.
    Unread(Failure),
}

impl From<BatchRow> for Row {
    fn from(BatchRow { position, digest, task, concern }: BatchRow) -> Self {
        let digest = format!("{:032x}", u128::from_be_bytes(digest));
        Self { position, concern, state: RowState::Run { task, digest } }
    }
}

impl Review {
    /// The labels of a batch that has no output file are kept in `folder`.
    pub fn open(store: &Store, batch: i64, folder: &Path) -> Result<Self, Failure> {
        let batch = store.batch(batch)?;
        let (program, pipeline) = store.program_of(&batch.latest_task)?;
        let mut rows: Vec<_> = store.batch_rows(batch.id)?.into_iter().map(Row::from).collect();
        rows.extend(unread::rows(&batch, &rows));
        rows.sort_by_key(|row| (row.concern, row.position));
        let indexes = rows.iter().enumerate().map(|(index, row)| (row.position, index)).collect();
        let labels = LabelFile::open(labels_path(&batch, folder), label_column(&program, pipeline))?;
        Ok(Self { batch, rows, program, pipeline, store: store.clone(), labels, indexes })
    }

    pub fn row(&self, position: u64) -> Option<&Row> {
        self.rows.get(*self.indexes.get(&position)?)
    }

    pub fn result_type(&self) -> TypeId {
        self.program[self.pipeline].returns.unwrap_or(TypeId::ANY)
    }

    /// The labelled file, which may not exist yet, and the column for `--label`.
    pub fn labelled_file(&self) -> (&Path, &str) {
        (&self.labels.path, &self.labels.column)
    }

    /// Takes in what something else has written to the labelled file.
    pub fn refresh_labels(&mut self) -> Result<(), Failure> {
        self.labels.refresh()
    }

    pub fn label_of(&self, row: &Row) -> Option<&Value> {
        let RowState::Run { digest, .. } = &row.state else { return None };
        self.labels.get(digest)
    }

    /// Gives a row its label, or with `None` takes it away. It is on disk when this returns. `digest` says which
    /// input the label is meant for, since a batch that runs again may move its rows.
    pub fn label(&mut self, position: u64, digest: &str, label: Option<&Value>) -> Result<(), Failure> {
        let task = match self.row(position).map(|row| &row.state) {
            Some(RowState::Run { task, digest: own }) if own == digest => task,
            _ => return Err(input_error(format!("row {position} has another input now, so nothing was saved"))),
        };
        let Some(label) = label else { return self.labels.write(digest, None) };
        let (types, ty) = (&self.program.types, self.result_type());
        let label = validate(types, ty, label).map_err(|issues| {
            input_error(format!("this is not a valid `{}`", types.display(ty))).with_issues(issues)
        })?;
        // One row that an evaluation refuses would make it refuse the whole file.
        Labelling::new(types, ty).read_label(types, &label)?;
        let args = self.store.arguments(task)?;
        check_args(&self.program, self.pipeline, &args)
            .map_err(|failure| failure.in_context("the stored input of this row cannot be run again"))?;
        let args = inputs::with_files(&args, &self.store, &self.labels.path)?;
        self.labels.write(digest, Some((&args, &label)))
    }
}

/// Beside the batch's output, unless a file there would become a row of the batch.
pub fn labels_path(batch: &StoredBatch, folder: &Path) -> PathBuf {
    let output = batch.output.clone().unwrap_or_else(|| folder.join(format!("batch-{}", batch.id)));
    let name = output.file_name().unwrap_or_default().to_string_lossy();
    let name = format!("{}.labelled.jsonl", name.strip_suffix(".jsonl").unwrap_or(&name));
    if output.starts_with(&batch.input) { Path::new(&batch.input) } else { &output }.with_file_name(name)
}

/// `--label` may not name a parameter, and takes the name of a field of the result for that field alone.
fn label_column(program: &Program, pipeline: PipelineId) -> String {
    let (types, pipeline) = (&program.types, &program[pipeline]);
    let fields = match pipeline.returns.map(|ty| &types[types.without_null(ty)]) {
        Some(Type::Schema(id)) => &types[*id].fields[..],
        _ => &[],
    };
    let names =
        || pipeline.params.iter().map(|param| param.name.as_str()).chain(fields.iter().map(|it| it.name.as_str()));
    let mut column = String::from("expected");
    while names().any(|name| name.eq_ignore_ascii_case(&column)) {
        column.push_str("_result");
    }
    column
}

fn input_error(message: String) -> Failure {
    Failure::new(ErrorKind::InputError, message)
}

fn unwritable(path: &Path, error: &std::io::Error) -> Failure {
    input_error(format!("cannot write `{}`: {error}", path.display()))
}
