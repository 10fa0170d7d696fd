//! A batch whose rows run in this process.

use std::path::Path;
use std::sync::{Arc, Mutex};

use halo_core::document::digests;
use halo_core::effect::Answer;
use halo_core::value::Value;

use super::ledger::Ledger;
use super::{Input, Outcome, Output, Row, RowWork};
use crate::job::Job;
use crate::mutex::lock;
use crate::runtime::Runtime;
use crate::store::Result;

/// A batch whose rows run in this process. It creates each row's work for a [`Pump`](super::Pump). If the runtime has a
/// store, the batch can be resumed.
pub struct Batch {
    template: Job,
    pub(super) ledger: Option<Ledger>,
}

impl Batch {
    /// `job` holds the arguments that all rows share. If the runtime has a store, this resumes the batch that wrote
    /// `path` or starts a new one, and opens that file. Otherwise the caller opens the output.
    pub async fn open(
        runtime: &Runtime,
        job: Job,
        input: &Input,
        path: Option<&Path>,
        retries_failed: bool,
    ) -> Result<(Self, Option<Output>)> {
        let Some(store) = &runtime.store else { return Ok((Self { template: job, ledger: None }, None)) };
        let (ledger, output) = Ledger::open(store, &job, input, path, retries_failed).await?;
        Ok((Self { template: job, ledger: Some(ledger) }, output))
    }

    /// Notices for the user about how the batch is being resumed.
    pub fn notices(&self) -> &[String] {
        self.ledger.as_ref().map_or(&[], |ledger| &ledger.notices)
    }

    /// The cost of earlier runs of the batch, in US dollars.
    pub fn spent_before(&self) -> f64 {
        self.ledger.as_ref().map_or(0.0, |ledger| ledger.spent)
    }

    /// Whether an earlier run has left calls with a provider's batch API. To run the rows in another way than by a
    /// [`ProviderBatch`](super::ProviderBatch) would pay for those calls twice.
    pub fn has_submitted_calls(&self) -> Result<bool> {
        self.ledger.as_ref().map_or(Ok(false), |ledger| ledger.submissions().has_calls())
    }

    /// Returns the work for one row. `runtime` must be the one that the batch was opened with, or a clone of it with
    /// another listener.
    pub fn work<'a>(&'a self, row: Row, runtime: &'a Runtime) -> Result<RowWork<'a>> {
        let Some(ledger) = &self.ledger else {
            return Ok(RowWork::new(row, |args| self.run_unrecorded(args, runtime)));
        };
        ledger.work(row, runtime.clone())
    }

    async fn run_unrecorded(&self, args: Value, runtime: &Runtime) -> Result<Outcome> {
        let mut runtime = runtime.clone();
        if !self.template.program.tools.is_empty() {
            // The bytes of the documents that the row's tools return go with this clone of the runtime.
            let lease = Arc::new(Mutex::new(runtime.services.documents.staging.adopt(Vec::new())));
            runtime = runtime.with_cache(move |request, next| {
                let lease = lease.clone();
                async move {
                    let response = next.run(request).await;
                    if let Ok(Answer::Value(value) | Answer::Masked(value)) = &response {
                        lock(&lease).digests.extend(digests(value));
                    }
                    response
                }
            });
        }
        Ok(Outcome { ending: runtime.run(self.template.with_args(args)).await?, task: None })
    }

    /// Records that every row has its result, so that `halo task prune` may remove the batch.
    pub async fn finish(&self) -> Result<()> {
        match &self.ledger {
            Some(ledger) => ledger.finish().await,
            None => Ok(()),
        }
    }
}
