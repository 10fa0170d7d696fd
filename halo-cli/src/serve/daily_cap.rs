//! `--max-daily-spend`: what the server refuses at its start, and to its callers.

use axum::http::StatusCode;
use halo_runtime::store::Store;
use halo_runtime::{DailyCap, Job};

use super::catalogue::Catalogue;
use super::refusal::HttpError;
use crate::CliError;

/// Puts every program's calls under the cap. Fails if a served pipeline can call a model with no price.
pub fn impose(catalogue: &mut Catalogue, store: &Store, dollars: f64) -> Result<DailyCap, CliError> {
    let mut jobs = catalogue.entries.iter().flat_map(|entry| &entry.template);
    jobs.try_for_each(DailyCap::check_prices).map_err(|failure| CliError { code: 2, ..failure.into() })?;
    let cap = DailyCap::new(store.clone(), dollars);
    catalogue.change_runtimes(|runtime| runtime.with_daily_cap(cap.clone()));
    Ok(cap)
}

/// The answer to a request for this job, if the cap leaves no room for it.
pub fn refusal(cap: Option<&DailyCap>, job: &Job) -> Result<Option<HttpError>, HttpError> {
    let failure = cap.map(|cap| cap.refusal(job)).transpose()?.flatten();
    let refuse = |failure| HttpError::of(StatusCode::TOO_MANY_REQUESTS, failure).retry_after(DailyCap::time_to_reset());
    Ok(failure.map(refuse))
}
