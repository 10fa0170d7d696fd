//! Keeps a deep run from overflowing a small stack, such as the 2 MiB of a tokio worker.
//!
//! Pipeline calls and expressions have the largest frames, so each of them checks the stack. The walks over
//! values and types have small frames and a limited depth, so the margin covers them.

use futures::future::{BoxFuture, poll_fn};

/// Validating a value at the nesting limit takes about a third of this in a debug build.
const MARGIN: usize = 1 << 20;
const SEGMENT: usize = 4 << 20;

/// Calls `work` on a new stack segment if the current one has less than the margin left.
pub(crate) fn with_margin<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(MARGIN, SEGMENT, work)
}

/// The same for each poll of a future. Polling a run polls every pipeline call that is open, one inside the other.
pub(crate) fn poll_with_margin<'a, T>(future: impl Future<Output = T> + Send + 'a) -> BoxFuture<'a, T> {
    let mut future = Box::pin(future);
    Box::pin(poll_fn(move |context| with_margin(|| future.as_mut().poll(context))))
}
