//! Sends a batch's model calls through providers' batch APIs.
//!
//! Rows run as they always do, but many thousands at once, since nearly all of them only wait. The `dispatcher` gathers
//! their requests, and each `submission` takes some of them to a provider and back. `records` keeps what has been sent.

mod dispatcher;
mod records;
mod submission;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use halo_core::{ErrorKind, Failure};

use self::dispatcher::Dispatcher;
pub(super) use self::records::Records;
use self::submission::Courier;
use super::ledger::Ledger;
use super::{Batch, Budget, Pump, Row, RowWork, Stopped, Summary};
use crate::job::Job;
use crate::providers::batch::{BatchApi, BatchError, Desk, Seat};
use crate::runtime::Runtime;
use crate::store::{Error, Result};

/// The most rows that are under way at once. More would take fewer rounds, but each holds about 35 KB.
const ROWS_AT_ONCE: usize = 20_000;
/// No row starts while requests of this size are waiting, because a row holds its prompt and pictures until it is answered.
const WAITING_BYTES: usize = 512_000_000;

/// The batch APIs of a job's providers, which answer within a day for half the price.
pub struct ProviderBatch {
    apis: BTreeMap<String, BatchApi>,
    poll: Duration,
}

impl ProviderBatch {
    /// Fails unless each model runs in this process, or has a batch API that answers. `poll` is the time between
    /// questions to a provider.
    pub async fn connect(runtime: &Runtime, job: &Job, poll: Duration) -> Result<Self, Failure> {
        let mut apis = BTreeMap::new();
        for model in job.models().filter(|model| !model.kind.is_in_process()) {
            apis.insert(model.provider.clone(), runtime.services.providers.batch_api(model)?);
        }
        if apis.is_empty() {
            let message = "--provider-batch has nothing to send: the pipeline calls no model of OpenAI or Anthropic";
            let notices = job.notices().cloned().reduce(|all, notice| format!("{all}; {notice}"));
            return Err(Failure::new(ErrorKind::InputError, message).with_optional_help(notices));
        }
        for (provider, api) in &apis {
            api.newest().await.map_err(|error| {
                let help =
                    matches!(error, BatchError::NotFound(_)).then(|| "its base URL may have no batch API".into());
                Failure::new(ErrorKind::ProviderError, submission::describe(provider, &error)).with_optional_help(help)
            })?;
        }
        Ok(Self { apis, poll })
    }

    /// Like [`Pump::run`], for a stored batch. The pump's `at_once` limits the rows that work, and not those that wait
    /// for a provider. `on_note` is told what is submitted and what comes back.
    ///
    /// Dropping the future leaves the providers' batches running, for the next run of this batch to collect.
    pub async fn run(
        &self,
        (batch, runtime): (&Batch, &Runtime),
        pump: &mut Pump,
        rows: impl Iterator<Item = Result<Row>>,
        on_progress: impl FnMut(&Summary),
        on_note: impl Fn(&str),
    ) -> Result<Stopped> {
        let unstored = || Error::invalid("a provider's batch needs a stored batch", "give the runtime a store");
        let ledger = batch.ledger.as_ref().ok_or_else(unstored)?;
        let courier = Courier { apis: &self.apis, records: ledger.submissions(), poll: self.poll, note: &on_note };
        let (desk, lines) = Desk::new(std::mem::replace(&mut pump.at_once, ROWS_AT_ONCE));
        let door = Door { desk, budget: pump.budget.take(), turn: Default::default(), is_shut: Cell::new(false) };
        let mut dispatcher = Dispatcher::new(&courier, &door, runtime.config())?;
        let stopped = tokio::select! {
            stopped = pump.run(rows, |row| door.work(ledger, row, runtime), on_progress) => stopped?,
            over_budget = dispatcher.run(lines) => over_budget.map(|()| Stopped::OverBudget)?,
        };
        let finished = match stopped {
            Stopped::AtTheEnd => courier.records.all()?,
            // Rows that have not started may still need the other submissions.
            Stopped::OverBudget | Stopped::OutputClosed => {
                pump.output.save()?;
                dispatcher.collected()?
            }
        };
        drop(dispatcher);
        courier.clean_up(finished).await?;
        Ok(stopped)
    }
}

/// Lets rows start, one by one and in order.
struct Door {
    desk: Arc<Desk>,
    budget: Option<Budget>,
    turn: tokio::sync::Mutex<()>,
    /// Set once a row has been kept out because the budget is spent.
    is_shut: Cell<bool>,
}

impl Door {
    fn work<'a>(&'a self, ledger: &'a Ledger, row: Row, runtime: &Runtime) -> Result<RowWork<'a>> {
        let (seat, mut runtime) = (Seat::new(self.desk.clone()), runtime.clone());
        Arc::make_mut(&mut runtime.layers).seat = Some(seat.clone());
        Ok(match ledger.work(row, runtime)? {
            RowWork::Run { work, earlier } => {
                let work = async move {
                    self.admit(&seat).await;
                    let outcome = work.await;
                    seat.leave();
                    outcome
                };
                RowWork::Run { work: work.boxed_local(), earlier }
            }
            settled => settled,
        })
    }

    async fn admit(&self, seat: &Seat) {
        let _turn = self.turn.lock().await;
        self.desk.waiting_bytes.subscribe().wait_for(|bytes| *bytes < WAITING_BYTES).await.ok();
        if self.budget.as_ref().is_some_and(|budget| (budget.spent)() >= budget.cap) {
            self.is_shut.set(true);
            std::future::pending::<()>().await;
        }
        seat.take().await;
    }
}
