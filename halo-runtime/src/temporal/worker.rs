//! Takes workflows and activities from a task queue.

use std::time::Duration;

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio_util::sync::CancellationToken;

use super::Client;
use super::activity::{Effects, HEARTBEAT};
use super::keeper::{Keeper, Runs};
use super::workflow::HaloRun;
use crate::store::{Error, Result};

/// How long a run waits for the worker that has it in memory, before another replays it.
const STICKY: Duration = Duration::from_secs(3);
const WORKFLOW_TASKS: usize = 100;

/// Runs a Temporal worker on the client's task queue, with up to `calls_at_once` concurrent model and tool calls.
///
/// When `stop` is cancelled, the worker finishes the calls that it has started, and then returns.
pub async fn work(
    client: Client,
    halo: crate::runtime::Runtime,
    calls_at_once: usize,
    stop: CancellationToken,
) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| Error::Storage(format!("the worker cannot go on: {error}"));
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| failed(&error))?;
    let slots = TunerHolder::builder()
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_TASKS))
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(calls_at_once))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    let for_runs = client.clone();
    let options = WorkerOptions::new(client.queue.clone())
        .deployment_options(WorkerDeploymentOptions::from_build_id(format!("halo-{}", env!("CARGO_PKG_VERSION"))))
        .tuner(slots.build())
        .sticky_queue_schedule_to_start_timeout(STICKY)
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .register_activities(Effects { runtime: halo, client: client.clone(), downloads: Default::default() })
        .register_activities(Runs(client.clone()))
        .register_workflow::<Keeper>()
        .map_err(|error| failed(&error))?
        .register_workflow_with_factory(move || HaloRun::new(for_runs.clone()))
        .map_err(|error| failed(&error))?;
    let mut worker = Worker::new(&runtime, client.temporal, options.build()).map_err(|error| failed(&error))?;
    let shut_down = worker.shutdown_handle();
    let watch = async {
        stop.cancelled().await;
        shut_down();
        std::future::pending::<()>().await;
    };
    tokio::select! {
        worked = worker.run() => worked.map_err(|error| failed(&error)),
        () = watch => Ok(()),
    }
}
