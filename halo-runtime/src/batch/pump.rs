//! Runs the rows of the input and writes their results, within a concurrency limit and a budget.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use halo_core::ErrorKind;
use halo_core::plan::{Completion, Ending};

use super::{Output, Row};
use crate::store::Result;

/// The result of one row.
pub struct Outcome {
    pub ending: Ending,
    /// The id of the task that ran the row, if it was recorded.
    pub task: Option<String>,
}

/// What is to be done about one row.
pub enum RowWork<'a> {
    /// The row ended in an earlier run of the batch, and its result is kept.
    Kept(Outcome),
    /// The row is invalid and cannot be run.
    Refused(Outcome),
    /// The row has to be run. `work` must do nothing until it is polled. If the budget is used up, the row is not run,
    /// and its `earlier` outcome is kept if it has one.
    Run { work: LocalBoxFuture<'a, Result<Outcome>>, earlier: Option<Outcome> },
}

impl<'a> RowWork<'a> {
    /// Creates the work for a row that has never run. A row with invalid arguments is refused. `run` gets the
    /// arguments with their documents opened, as in [`Row::run`].
    pub fn new<F>(row: Row, run: impl FnOnce(halo_core::value::Value) -> F + 'a) -> Self
    where
        F: Future<Output = Result<Outcome>> + 'a,
    {
        match row.args {
            Ok(_) => Self::Run { work: row.run(run).boxed_local(), earlier: None },
            Err(failure) => Self::Refused(Outcome { ending: Ending::Failed(failure), task: None }),
        }
    }
}

/// A spending cap for a batch, in US dollars.
pub struct Budget {
    pub cap: f64,
    /// Returns what the whole batch has spent so far, including its earlier runs.
    pub spent: Arc<dyn Fn() -> f64>,
}

/// The counts of a batch's rows, by how they ended.
#[derive(Default)]
pub struct Summary {
    pub completed: u64,
    pub failed: u64,
    pub halted: u64,
    pub paused: u64,
    /// How many of the completed rows broke a `@check`.
    pub flagged: u64,
    /// How many of the completed rows had a reply sent back by `@correct`.
    pub corrected: u64,
    /// How many of the completed rows had a reply changed by `Repair`.
    pub repaired: u64,
    /// How many of the rows counted above ended in an earlier run.
    pub kept: u64,
    /// For each kind of error: the number of rows that had it, and the row number and outcome of the first one.
    pub errors: BTreeMap<ErrorKind, (u64, u64, Outcome)>,
    /// The row number and outcome of the first paused row.
    pub first_paused: Option<(u64, Outcome)>,
}

impl Summary {
    /// The number of rows that have ended or paused.
    pub fn rows(&self) -> u64 {
        self.completed + self.failed + self.halted + self.paused
    }

    fn add(&mut self, row: u64, outcome: Outcome) {
        match &outcome.ending {
            Ending::Completed(Completion { remarks, .. }) => {
                self.completed += 1;
                self.flagged += u64::from(!remarks.flags.is_empty());
                self.corrected += u64::from(remarks.corrections > 0);
                self.repaired += u64::from(remarks.repairs > 0);
            }
            Ending::Halted(_) => self.halted += 1,
            Ending::Paused(_) => {
                self.paused += 1;
                self.first_paused = self.first_paused.take().filter(|(first, _)| *first < row).or(Some((row, outcome)));
            }
            Ending::Failed(failure) => {
                self.failed += 1;
                let kind = failure.kind;
                let entry = match self.errors.remove(&kind) {
                    Some((count, first, example)) if first < row => (count + 1, first, example),
                    other => (other.map_or(1, |(count, ..)| count + 1), row, outcome),
                };
                self.errors.insert(kind, entry);
            }
        }
    }
}

/// The reason that [`Pump::run`] returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    /// Every row has its outcome.
    AtTheEnd,
    /// The budget ran out before every row could be run or retried.
    OverBudget,
    /// The output is a pipe, and its reader closed it.
    OutputClosed,
}

/// Runs rows concurrently and writes their outcomes to the output.
pub struct Pump {
    pub output: Output,
    /// The maximum number of rows that run at the same time.
    pub at_once: usize,
    pub budget: Option<Budget>,
    pub summary: Summary,
}

impl Pump {
    /// Runs the rows. `work_for` creates the work for each row, and `on_progress` is called whenever a row ends.
    ///
    /// Dropping the future stops the running rows. The summary keeps the rows counted so far, and [`Output::save`]
    /// brings them into the file.
    pub async fn run<'a>(
        &mut self,
        mut rows: impl Iterator<Item = Result<Row>>,
        mut work_for: impl FnMut(Row) -> Result<RowWork<'a>>,
        mut on_progress: impl FnMut(&Summary),
    ) -> Result<Stopped> {
        let mut running = FuturesUnordered::new();
        let (spent_before, mut ran) = (self.spent(), 0_u64);
        let (mut stopped, mut ended_over_budget) = (None, false);
        loop {
            let row_cost = (ran > 0).then(|| (self.spent() - spent_before) / ran as f64);
            let (position, given, outcome) = if stopped.is_none() && self.has_room(running.len(), row_cost) {
                let Some(mut row) = rows.next().transpose()? else {
                    stopped = Some(Stopped::AtTheEnd);
                    continue;
                };
                let (position, given) = (row.position, std::mem::take(&mut row.given));
                // Stored rows are ready immediately, so yield now and then to avoid starving the running rows and
                // signal handling.
                tokio::task::coop::consume_budget().await;
                match work_for(row)? {
                    RowWork::Refused(outcome) => (position, given, outcome),
                    RowWork::Kept(outcome) => {
                        self.summary.kept += 1;
                        (position, given, outcome)
                    }
                    RowWork::Run { work, .. } if !self.is_over_budget() => {
                        running.push(work.map(move |outcome| (position, given, outcome)));
                        continue;
                    }
                    RowWork::Run { earlier: Some(outcome), .. } => {
                        (ended_over_budget, self.summary.kept) = (true, self.summary.kept + 1);
                        (position, given, outcome)
                    }
                    RowWork::Run { earlier: None, .. } => {
                        stopped = Some(Stopped::OverBudget);
                        continue;
                    }
                }
            } else {
                let next = match running.next().now_or_never() {
                    Some(next) => next,
                    None => {
                        self.output.flush()?;
                        running.next().await
                    }
                };
                let Some((position, given, outcome)) = next else { break };
                ran += 1;
                (position, given, outcome?)
            };
            self.output.put(position, &given, &outcome)?;
            self.summary.add(position, outcome);
            on_progress(&self.summary);
            if self.output.is_closed() {
                return Ok(Stopped::OutputClosed);
            }
        }
        if stopped == Some(Stopped::AtTheEnd) {
            self.output.finish()?
        } else {
            self.output.save()?
        }
        Ok(stopped.filter(|_| !ended_over_budget).unwrap_or(Stopped::OverBudget))
    }

    fn spent(&self) -> f64 {
        self.budget.as_ref().map_or(0.0, |budget| (budget.spent)())
    }

    fn is_over_budget(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| (budget.spent)() >= budget.cap)
    }

    /// Whether another row may start. Under a budget, each running row is assumed to cost the average so far, and rows
    /// run one at a time until there is an average.
    fn has_room(&self, running: usize, row_cost: Option<f64>) -> bool {
        let is_affordable =
            |budget: &Budget| row_cost.is_some_and(|cost| self.spent() + cost * (running as f64) < budget.cap);
        running == 0
            || running < self.at_once
                && self.output.has_room(self.at_once)
                && self.budget.as_ref().is_none_or(is_affordable)
    }
}
