//! The workflow that holds one part of a blob. Temporal removes a workflow some time after it has closed, so this one
//! stays open until its run has ended, however long that run is paused.

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use super::Client;
use super::wire::{self, PART_RUN};

pub const PART_WORKFLOW: &str = "halo-part";
/// Most runs have ended by then. A client stores its blobs before it starts the run, and has long since done so.
pub const FIRST_CHECK: Duration = Duration::from_secs(3600);
const LONGEST_BETWEEN_CHECKS: Duration = Duration::from_secs(24 * 3600);
const CHECK_TIMEOUT: Duration = Duration::from_secs(60);

#[workflow]
#[derive(Default)]
pub struct Keeper;

#[workflow_methods]
impl Keeper {
    #[run(name = "halo-part")]
    pub async fn run(context: &mut WorkflowContext<Self>, part: RawValue) -> WorkflowResult<()> {
        let owner = part.payloads.into_iter().find_map(|part| wire::metadata(&part, PART_RUN).map(String::from));
        // Retries add nothing to a history, as a loop of timers would.
        let retries = RetryPolicy::builder().initial_interval(FIRST_CHECK).maximum_interval(LONGEST_BETWEEN_CHECKS);
        let options = ActivityOptions::with_start_to_close_timeout(CHECK_TIMEOUT).retry_policy(retries.build()).build();
        context.execute_activity(Runs::require_ended, owner.unwrap_or_default(), options).await?;
        Ok(())
    }
}

pub struct Runs(pub Client);

#[activities]
impl Runs {
    #[activity(name = "require-ended")]
    pub async fn require_ended(self: Arc<Self>, _context: ActivityContext, run: String) -> Result<(), ActivityError> {
        if self.0.is_open(&run).await? {
            return Err(wire::refusal(format!("run {run} still needs this part")).into());
        }
        Ok(())
    }
}
