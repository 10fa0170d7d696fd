//! Runs all rows of an evaluation on one candidate.

use std::collections::BTreeSet;
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use halo_check::ir::{Eval, Expr, PipelineId, Scorer, Screen};
use halo_core::Failure;
use halo_core::plan::reachable_calls;
use halo_core::scoring::block::{self, RowScope, as_score};
use halo_core::scoring::report::Report;
use halo_core::scoring::{Attempt, FieldTally, Tally};
use halo_core::value::Value;
use tokio::sync::Semaphore;

use super::attempt::Metered;
use super::rows::CheckedRow;
use super::{Candidate, Evaluation, NO_MODEL, Scoring, model_names};
use crate::documents::Access;

/// Rows are counted in order, so that the figures never depend on timing. For each row that may run at once, this many
/// may wait behind a slow one.
const WAITING: usize = 16;

impl Evaluation<'_> {
    /// `on_row` is called after each row, with whether a run of it failed.
    pub async fn run(&self, candidate: &Candidate, mut on_row: impl FnMut(bool)) -> Result<Report, Failure> {
        let (ir, options) = (self.program.ir(), self.options);
        let at_once = options.concurrency.min(self.row_ids().len());
        let turns = Semaphore::new(at_once);
        let work = async |row: Result<CheckedRow, Failure>| {
            let (row, _turn, mut attempts) = (row?, turns.acquire().await, Vec::new());
            for sample in 0..options.repeat {
                attempts.push(self.attempt(candidate, &row, sample).await?);
            }
            Ok::<_, Failure>((row, attempts))
        };
        let mut finished = stream::iter(self.rows.read()?).map(&work).buffered(at_once * WAITING);

        let labels = if let Scoring::Labels(labels) = &self.scoring { Some(labels) } else { None };
        let commonest = labels.map(|labels| labels.commonest.answer(&labels.labelling)).unwrap_or_default();
        let mut fields = labels.map(|labels| FieldTally::new(&labels.labelling, &commonest));
        let mut tally = Tally::new(self.score_names(), options.repeat, self.private());
        while let Some((row, mut attempts)) = finished.try_next().await? {
            if let (Some(labels), Some(fields)) = (labels, &mut fields) {
                let outputs: Vec<_> = attempts.iter().map(|attempt| attempt.output.as_ref()).collect();
                let scored = fields.add(&self.all_arguments(&row.args), &labels.read(&ir.types, &row.cells)?, &outputs);
                for (attempt, (f1, differences)) in attempts.iter_mut().zip(scored) {
                    attempt.is_exact = attempt.output.as_ref().map(|_| differences.is_empty());
                    (attempt.scores, attempt.differences) = (vec![Some(f1)], differences);
                }
            }
            on_row(attempts.iter().any(|attempt| attempt.output.is_none()));
            tally.add(row.id, row.line, &row.args, attempts);
        }
        let jobs = std::iter::once(&candidate.job).chain(&candidate.judges);
        let is_priced = jobs.flat_map(|job| job.models_and_encoders()).all(|model| model.priced);
        let mut report = tally.finish(self.name.clone(), candidate.model.clone(), is_priced);
        report.labelled = fields.map(FieldTally::finish);
        report.expectations =
            self.block().map(|eval| block::expectations(ir, eval, &report.per_row)).unwrap_or_default();
        Ok(report)
    }

    /// Redacts all that any call of the pipeline blocks or redacts, since reports are kept and shared.
    fn private(&self) -> Screen {
        let screens = reachable_calls(self.program.ir(), self.pipeline).map(|(call, _)| &call.rules.screen);
        let categories: BTreeSet<_> =
            screens.flat_map(|screen| screen.block.iter().chain(&screen.redact)).copied().collect();
        Screen { block: Vec::new(), redact: categories.into_iter().collect() }
    }

    async fn attempt(&self, candidate: &Candidate, row: &CheckedRow, sample: u32) -> Result<Attempt, Failure> {
        let job = candidate.job.with_args(self.all_arguments(&row.args));
        let Metered { output, cost, cache_hits, milliseconds, answered_by } = self.run_once(job, sample).await?;
        let milliseconds = (cache_hits == 0).then_some(milliseconds);
        let answered_by = model_names(answered_by).unwrap_or_else(|| NO_MODEL.into());
        let mut attempt = Attempt { cost, cache_hits, milliseconds, answered_by, ..Attempt::default() };
        match output {
            Ok(output) => {
                if let Some(eval) = self.block() {
                    let scope = RowScope { program: self.program.ir(), row: &row.cells, output: &output };
                    self.score(eval, candidate, &scope, &mut attempt).await?;
                }
                attempt.output = Some(output);
            }
            Err(error) => attempt.error = Some(error),
        }
        Ok(attempt)
    }

    async fn score(
        &self,
        eval: &Eval,
        candidate: &Candidate,
        scope: &RowScope<'_>,
        attempt: &mut Attempt,
    ) -> Result<(), Failure> {
        let mut judges = candidate.judges.iter();
        for score in &eval.scores {
            let value = match &score.scorer {
                Scorer::Value(expr) => {
                    let value = scope.value(expr).map_err(|failure| failure.message);
                    if value == Ok(Value::Bool(false)) {
                        attempt.differences.extend(scope.difference(&score.name, expr));
                    }
                    value
                }
                Scorer::Judge(judge, args) => match (judges.next(), self.block_arguments(scope, *judge, args).await) {
                    // Always the first sample, so that under `--repeat` the same result gets the same verdict.
                    (Some(job), Ok(args)) => {
                        let Metered { output, cost, cache_hits, .. } = self.run_once(job.with_args(args), 0).await?;
                        attempt.judges_cost += cost;
                        attempt.cache_hits += cache_hits;
                        output
                    }
                    (_, args) => Err(args.err().map(|failure| failure.message).unwrap_or_default()),
                },
            };
            let value = value.and_then(|value| as_score(&value).map_err(|failure| failure.message));
            attempt.scores.push(value.map(Some).unwrap_or_else(|cause| {
                attempt.unscored += 1;
                attempt.error.get_or_insert(format!("the score `{}` failed: {cause}", score.name));
                None
            }));
        }
        Ok(())
    }

    /// As in a test, a path that is written in the block starts from the folder of the program's file.
    pub(super) async fn block_arguments(
        &self,
        scope: &RowScope<'_>,
        pipeline: PipelineId,
        args: &[Option<Expr>],
    ) -> Result<Value, Failure> {
        let file = Path::new(&scope.program.files[0].path);
        let access = Access::Files(file.parent().unwrap_or(file));
        self.program.open_documents(pipeline, &scope.arguments(pipeline, args)?, access).await
    }
}
