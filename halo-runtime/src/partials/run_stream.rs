//! A run in progress, as its caller holds it.

use std::collections::HashMap;

use halo_core::partial::PartialValue;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Delta, Deltas, Partial};

/// Gives a run's partial results, and then its result. The run goes on whether or not this is read, and dropping this
/// cancels it.
pub struct RunStream<T> {
    deltas: Deltas,
    run: Run<T>,
    /// Keyed by call. Only [`RunStream::next`] fills it.
    partials: HashMap<String, Partial>,
    cancels: DropGuard,
}

enum Run<T> {
    Going(JoinHandle<T>),
    Ended(T),
}

impl<T: Send + 'static> RunStream<T> {
    /// The run is cancelled and not aborted, so that a store can record how it ended.
    pub(crate) fn spawn(
        deltas: Deltas,
        cancellation: CancellationToken,
        run: impl Future<Output = T> + Send + 'static,
    ) -> Self {
        Self {
            deltas,
            run: Run::Going(tokio::spawn(run)),
            partials: HashMap::new(),
            cancels: cancellation.drop_guard(),
        }
    }

    /// The value of the call that has changed next, or `None` once the run has ended. This is cancel-safe.
    pub async fn next(&mut self) -> Option<&Partial> {
        let delta = self.next_delta().await?;
        let earlier = self.partials.remove(&delta.call).filter(|_| !delta.reset);
        let mut value = earlier.map_or(PartialValue::Missing, |partial| partial.value);
        delta.changes.iter().for_each(|change| value.apply(change));
        Some(self.partials.entry(delta.call.clone()).or_insert(Partial { value, delta }))
    }

    /// Like [`Self::next`], for a caller that keeps the values itself. Use only one of the two on a stream.
    pub async fn next_delta(&mut self) -> Option<Delta> {
        if let Run::Going(run) = &mut self.run {
            tokio::select! {
                biased;
                delta = self.deltas.next_delta() => return Some(delta),
                joined = run => self.run = Run::Ended(output(joined)),
            }
        }
        self.deltas.try_next()
    }

    /// Waits for the run to end, and skips the partial results that are left.
    pub async fn result(self) -> T {
        let Self { deltas, run, partials, cancels: _cancels } = self;
        drop((deltas, partials));
        match run {
            Run::Going(run) => output(run.await),
            Run::Ended(output) => output,
        }
    }
}

/// A panic of the run goes on in its caller, as it would without a stream.
fn output<T>(joined: Result<T, JoinError>) -> T {
    joined.unwrap_or_else(|error| {
        std::panic::resume_unwind(error.try_into_panic().unwrap_or_else(|error| Box::new(error.to_string())))
    })
}
