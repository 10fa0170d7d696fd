//! The life of one batch at a provider: it is recorded, created, waited for, read and deleted.
//!
//! The record comes first. If it has no id from the provider, then the provider may or may not have the batch, and
//! the account's batches are searched for it before its requests are sent again.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::records::{CallRecord, Records, Submission};
use crate::providers::batch::{BatchApi, BatchError, Outcome, Remote, Route, Status};
use crate::store::{Error, Result, now};

/// Anthropic keeps results for 29 days, and OpenAI for 30.
const KEPT_MILLISECONDS: i64 = 29 * 86_400_000;
/// How often a question is put to a provider that cannot answer it, before the command stops.
const TRIES: u32 = 120;

pub(super) struct Courier<'a> {
    pub apis: &'a BTreeMap<String, BatchApi>,
    pub records: Records,
    pub poll: Duration,
    pub note: &'a dyn Fn(&str),
}

pub(super) enum Ending {
    /// The submission's id, and an outcome for each request in order.
    Results(i64, Vec<Outcome>),
    /// The provider has run none of the requests, and the record is gone. The error is the reason, if it is known.
    NotRun(Option<BatchError>),
}

pub(super) fn describe(provider: &str, error: &BatchError) -> String {
    format!("the batch API of `{provider}` {error}")
}

pub(super) fn stop(provider: &str, error: &BatchError) -> Error {
    Error::Conflict(describe(provider, error))
}

impl Courier<'_> {
    pub fn api(&self, provider: &str) -> Result<&BatchApi> {
        let unused = || format!("an earlier run left a batch with `{provider}`, which the program no longer uses");
        self.apis.get(provider).ok_or_else(|| Error::Conflict(unused()))
    }

    /// Asks until the provider is able to answer.
    async fn ask<T>(&self, provider: &str, ask: impl AsyncFn() -> Result<T, BatchError>) -> Result<T, BatchError> {
        for tries in 1..TRIES {
            match ask().await {
                Err(error @ (BatchError::Busy(_) | BatchError::Uncertain(_))) if tries == 1 => {
                    (self.note)(&format!("{}; trying again", describe(provider, &error)));
                }
                Err(BatchError::Busy(_) | BatchError::Uncertain(_)) => {}
                answer => return answer,
            }
            tokio::time::sleep(self.poll).await;
        }
        ask().await
    }

    pub async fn submit(&self, route: Route, calls: Vec<CallRecord>, bodies: Vec<String>) -> Result<Ending> {
        let (provider, api) = (&route.provider, self.api(&route.provider)?);
        let previous = self.ask(provider, async || api.newest().await).await.map_err(|error| stop(provider, &error))?;
        let mut submission = self.records.add(provider.clone(), previous, calls).await?;
        match api.create(&route, &submission.token, bodies).await {
            Ok(remote) => {
                self.records.set_remote(submission.id, remote.clone()).await?;
                (self.note)(&format!("{remote} has been submitted to `{provider}`, with {}", requests(&submission)));
                submission.remote = Some(remote);
            }
            Err(error @ BatchError::Uncertain(_)) => (self.note)(&describe(provider, &error)),
            Err(error) => return self.withdraw(submission, Some(error)).await,
        }
        self.collect(submission).await
    }

    /// Goes on with what an earlier run has submitted, or was about to.
    pub async fn resume(&self, submission: Submission) -> Result<Ending> {
        let Submission { provider, remote, .. } = &submission;
        let batch = remote.as_deref().unwrap_or("a batch");
        (self.note)(&format!(
            "looking at `{provider}` for {batch} from an earlier run, with {}",
            requests(&submission)
        ));
        self.collect(submission).await
    }

    async fn collect(&self, mut submission: Submission) -> Result<Ending> {
        let Some(remote) = self.locate(&mut submission).await? else { return self.withdraw(submission, None).await };
        let Submission { id, provider, token, size, created, .. } = &submission;
        let api = self.api(provider)?;
        let failed = |error| match error {
            BatchError::NotFound(_) if now() - created > KEPT_MILLISECONDS => {
                Ok(Ending::Results(*id, vec![Outcome::Missing; *size]))
            }
            BatchError::NotFound(_) => Err(Error::Conflict(format!(
                "`{provider}` cannot find {remote} or its results. Use the key and the base URL that submitted it; \
                 if it has been deleted, start again with another --output"
            ))),
            error => Err(stop(provider, &error)),
        };
        let batch = match self.wait(provider, api, &remote).await {
            Ok(Remote { status: Status::Failed(error), .. }) => return self.withdraw(submission, Some(error)).await,
            Ok(batch) => batch,
            Err(error) => return failed(error),
        };
        let outcomes = match self.ask(provider, async || api.results(&batch, token, *size).await).await {
            Ok(outcomes) => outcomes,
            Err(error) => return failed(error),
        };
        let answered = outcomes.iter().filter(|outcome| matches!(outcome, Some(Outcome::Reply(_)))).count();
        (self.note)(&format!("{remote} has ended, with replies to {answered} of its {}", requests(&submission)));
        let unmentioned = if let Status::Ended(outcome) = batch.status { outcome } else { Outcome::Missing };
        let outcomes = outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|| unmentioned.clone()));
        Ok(Ending::Results(*id, outcomes.collect()))
    }

    async fn wait(&self, provider: &str, api: &BatchApi, remote: &str) -> Result<Remote, BatchError> {
        loop {
            match self.ask(provider, async || api.get(remote).await).await? {
                Remote { status: Status::Running, .. } => tokio::time::sleep(self.poll).await,
                batch => return Ok(batch),
            }
        }
    }

    /// The provider's id for the submission, or `None` if the provider never accepted it.
    async fn locate(&self, submission: &mut Submission) -> Result<Option<String>> {
        if submission.remote.is_none() {
            let found = self.search(self.api(&submission.provider)?, submission).await;
            submission.remote = found.map_err(|error| stop(&submission.provider, &error))?;
            if let Some(remote) = &submission.remote {
                self.records.set_remote(submission.id, remote.clone()).await?;
            }
        }
        Ok(submission.remote.clone())
    }

    async fn search(&self, api: &BatchApi, submission: &Submission) -> Result<Option<String>, BatchError> {
        let Submission { provider, token, size, previous, .. } = submission;
        let (mut of_others, mut looks) = (HashSet::new(), 0);
        loop {
            let mut is_undecided = false;
            for batch in self.ask(provider, async || api.since(*previous).await).await? {
                if of_others.contains(&batch.id) {
                    continue;
                }
                match self.ask(provider, async || api.is_own(&batch, token, *size, *previous).await).await {
                    Ok(Some(true)) => return Ok(Some(batch.id)),
                    Ok(None) => is_undecided = true,
                    Ok(Some(false)) | Err(BatchError::NotFound(_)) => drop(of_others.insert(batch.id)),
                    Err(error) => return Err(error),
                }
            }
            looks += 1;
            // The provider may still be at work on the request that creates the batch, so one look is not enough.
            if looks >= 3 && !is_undecided {
                return Ok(None);
            }
            tokio::time::sleep(self.poll).await;
        }
    }

    /// Forgets a submission of which nothing has been run.
    async fn withdraw(&self, submission: Submission, reason: Option<BatchError>) -> Result<Ending> {
        let api = self.api(&submission.provider)?;
        self.records.release(std::slice::from_ref(&submission)).await?;
        // If this fails, the record stays, and the deletion is tried again when the batch ends.
        if api.delete_upload(&submission.token).await.is_ok() {
            self.records.remove(submission.id).await?;
        }
        if let Some(error @ BatchError::Busy(_)) = &reason {
            (self.note)(&format!("{}; trying again", describe(&submission.provider, error)));
            tokio::time::sleep(self.poll).await;
        }
        Ok(Ending::NotRun(reason))
    }

    /// Deletes the providers' copies of submissions that no row needs any more. One that still runs is cancelled first.
    pub async fn clean_up(&self, submissions: Vec<Submission>) -> Result<()> {
        self.records.release(&submissions).await?;
        for mut submission in submissions {
            match self.delete(&mut submission).await {
                Ok(()) => self.records.remove(submission.id).await?,
                Err(error) => {
                    let batch = submission.remote.as_deref().unwrap_or("an upload");
                    (self.note)(&format!("{batch} has not been deleted, and the same command tries again: {error}"));
                }
            }
        }
        Ok(())
    }

    async fn delete(&self, submission: &mut Submission) -> Result<()> {
        let remote = self.locate(submission).await?;
        let (provider, api) = (&submission.provider, self.api(&submission.provider)?);
        let deleted = async {
            let Some(remote) = &remote else { return api.delete_upload(&submission.token).await };
            let mut batch = self.ask(provider, async || api.get(remote).await).await?;
            if matches!(batch.status, Status::Running) {
                (self.note)(&format!("cancelling {remote}, which no row needs any more"));
                // A provider refuses this for a batch that is ending anyway.
                api.cancel(remote).await.ok();
                batch = self.wait(provider, api, remote).await?;
            }
            self.ask(provider, async || api.delete(&batch).await).await
        };
        match deleted.await {
            Ok(()) | Err(BatchError::NotFound(_)) => Ok(()),
            Err(error) => Err(stop(provider, &error)),
        }
    }
}

fn requests(submission: &Submission) -> String {
    format!("{} request{}", submission.size, if submission.size == 1 { "" } else { "s" })
}
