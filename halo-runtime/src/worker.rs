//! The worker that runs the tasks in a store's queue.

use std::collections::{HashMap, HashSet};

use futures::FutureExt;
use halo_core::event::{Event, Record};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use crate::program::Program;
use crate::runtime::Runtime;
use crate::store::{Claimed, Error, POLL, Result, Store, file_of, now, rfc3339};

impl Store {
    /// Runs the queued and interrupted tasks of these programs' files, up to `at_once` at a time. Each task runs on its
    /// program's runtime.
    ///
    /// Once `drain` is cancelled, this takes no more tasks, and returns when the running ones have ended. Dropping the
    /// future leaves the running tasks resumable.
    pub async fn work(&self, programs: &[Program], at_once: usize, drain: CancellationToken) -> Result<()> {
        let runtimes: HashMap<_, _> =
            programs.iter().map(|program| (file_of(program.ir()), program.runtime())).collect();
        programs.iter().for_each(|program| self.remember(program.ir()));
        let presence = self.announce(serde_json::to_string(&runtimes.keys().collect::<Vec<_>>())?).await?;
        let mut queue = self.hub().queue.subscribe();
        let mut ticks = tokio::time::interval(2 * POLL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut running = JoinSet::new();
        // The tasks not to take: those that are running here, and those that this worker could not resume.
        let mut passed_over = HashSet::new();
        // Finding interrupted tasks means probing lock files, so it is done on a timer and not after every task.
        let mut statuses = ["running", "queued"].as_slice();
        while !(drain.is_cancelled() && running.is_empty()) {
            for status in statuses {
                let room = if drain.is_cancelled() { 0 } else { at_once.saturating_sub(running.len()) };
                let waiting = self.waiting(status, &presence.files, &passed_over, room)?;
                if room > waiting.len() {
                    statuses = &["queued"];
                }
                for (id, runtime) in waiting.into_iter().filter_map(|(id, file)| Some((id, *runtimes.get(&*file)?))) {
                    passed_over.insert(id.clone());
                    running.spawn(take(self.clone(), runtime.clone(), id.clone()).map(|result| (id, result)));
                }
            }
            let first = tokio::select! {
                Some(joined) = running.join_next() => Some(joined),
                _ = queue.changed() => None,
                _ = ticks.tick() => {
                    statuses = &["running", "queued"];
                    None
                }
                () = drain.cancelled(), if running.is_empty() => None,
            };
            // A task that panicked stays in `passed_over`, so that it is not taken again to panic repeatedly.
            for (id, result) in first.into_iter().chain(std::iter::from_fn(|| running.try_join_next())).flatten() {
                match result {
                    Ok(()) | Err(Error::NotFound(_)) => drop(passed_over.remove(&id)),
                    Err(error @ Error::Storage(_)) => return Err(error),
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }
}

/// Runs the task unless another worker claimed it first. If it cannot be run, the runtime's listener is told why.
async fn take(store: Store, runtime: Runtime, id: String) -> Result<()> {
    let run = async {
        match store.claim(&id, false).await? {
            Claimed::Mine(claim) => runtime.continue_task(&store, claim).await.map(drop),
            Claimed::Ended(_) | Claimed::Taken => Ok(()),
        }
    };
    run.await.inspect_err(|error| {
        if matches!(error, Error::Conflict(_) | Error::Invalid(_)) {
            let event = Event::Notice { message: error.to_string() };
            (runtime.listener)(&Record { event, run: id, seq: 0, time: rfc3339(now()) });
        }
    })
}
