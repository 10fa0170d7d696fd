//! Runs a pipeline on rows whose right answers are known, and reports how it did.
//!
//! [`Evaluation::prepare`] and [`Evaluation::candidate`] refuse all that can be refused before a model is called.
//! [`Evaluation::run`] then gives one candidate's [`Report`](report::Report).

mod attempt;
#[cfg(feature = "local")]
mod labelled;
mod labels;
mod rows;
mod run;

use std::collections::BTreeSet;
use std::path::Path;

use halo_check::ir::{Eval, Mock, MockTarget, PipelineId};
use halo_core::Failure;
use halo_core::plan::reachable_calls;
use halo_core::scoring::{ExampleInputs, effects};
pub use halo_core::scoring::{compare_rows, report};
use halo_core::testing::mocked_models;
use halo_core::value::Value;

use crate::batch::{CellReader, InputOptions};
use crate::cache::ReplyCache;
use crate::job::Job;
use crate::program::Program;
pub use attempt::Spending;
#[cfg(feature = "local")]
pub(crate) use labelled::{LabelledRow, read_labelled};
use labels::Labels;
use rows::Spool;

const NO_MODEL: &str = "no model";

fn model_names(ids: BTreeSet<String>) -> Option<String> {
    ids.into_iter().reduce(|names, id| format!("{names} + {id}"))
}

/// What is run, and how it is scored.
pub enum Subject<'a> {
    /// Each field of the result against the label in these columns. `shared` holds the arguments that all rows share.
    Labelled {
        pipeline: PipelineId,
        shared: Value,
        columns: &'a [String],
    },
    Block(&'a Eval),
}

pub struct Options {
    pub reading: InputOptions,
    pub read_cell: CellReader,
    /// Only this many rows, from the start, are read.
    pub limit: Option<usize>,
    /// How many times each row is run.
    pub repeat: u32,
    /// How many rows run at once.
    pub concurrency: usize,
    pub allows_writes: bool,
    pub cache: Option<ReplyCache>,
    pub spending: Spending,
}

enum Scoring<'a> {
    Labels(Box<Labels>),
    Block(&'a Eval),
}

/// An evaluation whose rows have all been read and checked.
pub struct Evaluation<'a> {
    /// That of the block, or else of the pipeline.
    pub name: String,
    /// Notices for the user about how the rows were read.
    pub notices: Vec<String>,
    program: &'a Program,
    options: &'a Options,
    pipeline: PipelineId,
    shared: Value,
    scoring: Scoring<'a>,
    rows: Spool,
}

/// The pipeline on one choice of models, with its judges.
pub struct Candidate {
    /// The ids of the models that the pipeline calls.
    pub model: String,
    job: Job,
    judges: Vec<Job>,
}

impl<'a> Evaluation<'a> {
    pub async fn prepare(
        program: &'a Program,
        subject: Subject<'a>,
        rows: &Path,
        options: &'a Options,
    ) -> Result<Self, Failure> {
        let (ir, mut evaluation) = (program.ir(), Self::new(program, subject, options)?);
        for pipeline in std::iter::once(evaluation.pipeline).chain(evaluation.judges()) {
            effects::check(ir, pipeline, evaluation.mocks(), options.allows_writes)?;
        }
        let examples = ExampleInputs::of(ir, evaluation.pipeline, &evaluation.shared);
        let (partial, name) = (evaluation.read_rows(rows, &examples).await?, rows.display());
        evaluation.notices.extend((partial > 0).then(|| {
            format!("{partial} of the labels in `{name}` leave out fields, which are not scored; write `null` to expect no value")
        }));
        Ok(evaluation)
    }

    fn new(program: &'a Program, subject: Subject<'a>, options: &'a Options) -> Result<Self, Failure> {
        let ir = program.ir();
        let (name, pipeline, shared, scoring) = match subject {
            Subject::Block(eval) => (&eval.name, eval.pipeline, Value::object([]), Scoring::Block(eval)),
            Subject::Labelled { pipeline, shared, columns } => {
                (&ir[pipeline].name, pipeline, shared, Scoring::Labels(Labels::new(ir, pipeline, columns)?.into()))
            }
        };
        let (name, notices) = (name.clone(), Vec::new());
        Ok(Self { name, notices, program, options, pipeline, shared, scoring, rows: Spool::new()? })
    }

    /// A digest of each row's content, as a report has them.
    pub fn row_ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.rows.ids()
    }

    pub fn score_names(&self) -> Vec<String> {
        match &self.scoring {
            Scoring::Labels(_) => vec![halo_core::scoring::FieldTally::SCORE.into()],
            Scoring::Block(eval) => eval.scores.iter().map(|score| score.name.clone()).collect(),
        }
    }

    /// With `model`, every agent of the pipeline runs on it. Judges keep their own models, so that all candidates are
    /// measured alike.
    pub fn candidate(&self, model: Option<&str>) -> Result<Candidate, Failure> {
        let job = self.job(self.pipeline, model)?;
        let ids = job.models().map(|model| model.id.clone()).collect();
        let model = model_names(ids).unwrap_or_else(|| model.unwrap_or(NO_MODEL).into());
        let judges = self.judges().map(|judge| self.job(judge, None)).collect::<Result<_, _>>()?;
        Ok(Candidate { model, job, judges })
    }

    fn job(&self, pipeline: PipelineId, model: Option<&str>) -> Result<Job, Failure> {
        let (ir, mut runtime) = (self.program.ir(), self.program.runtime().clone());
        let is_mocked = |agent| self.mocks().iter().any(|mock| mock.target == MockTarget::Agent(agent));
        let is_offline = self.options.cache.as_ref().is_some_and(|cache| cache.is_offline);
        if is_offline || reachable_calls(ir, pipeline).all(|(call, _)| is_mocked(call.agent)) {
            runtime = runtime.without_key_check();
        }
        let program = model.into_iter().fold(self.program.clone().with_runtime(runtime), Program::with_model);
        let mut job = program.job_with_mocks(pipeline, Value::Null, self.mocks())?;
        job.plan.models = mocked_models(ir, self.mocks(), &job.plan.models);
        match self.options.spending.cap {
            Some(_) => job.check_prices().map(|()| job),
            None => Ok(job),
        }
    }

    fn block(&self) -> Option<&'a Eval> {
        if let Scoring::Block(eval) = self.scoring { Some(eval) } else { None }
    }

    fn judges(&self) -> impl Iterator<Item = PipelineId> + use<'a> {
        self.block().into_iter().flat_map(Eval::judges)
    }

    fn mocks(&self) -> &'a [Mock] {
        self.block().map_or(&[], |eval| &eval.mocks)
    }
}
