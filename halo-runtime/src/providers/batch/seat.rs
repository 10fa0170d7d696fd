//! Limits how many rows work at once, while any number of them wait for a provider's batch.
//!
//! A row works only while it has a seat. It gives the seat up when all that it does is wait. So when every seat is
//! free, no row can add a request, and it is time to submit.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use halo_check::ir::CallId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::Line;
use crate::mutex::lock;

/// What the rows of a batch share.
pub(crate) struct Desk {
    seats: Arc<Semaphore>,
    seat_count: usize,
    pub(super) lines: mpsc::UnboundedSender<Line>,
    /// The size of the requests that are waiting for their outcomes.
    pub waiting_bytes: watch::Sender<usize>,
    /// For each agent call in the program, the most tokens that a reply has had.
    pub longest_replies: Mutex<HashMap<CallId, u64>>,
}

impl Desk {
    pub fn new(seat_count: usize) -> (Arc<Self>, mpsc::UnboundedReceiver<Line>) {
        let seat_count = seat_count.min(Semaphore::MAX_PERMITS);
        let (seats, (lines, receiver)) = (Arc::new(Semaphore::new(seat_count)), mpsc::unbounded_channel());
        let (waiting_bytes, longest_replies) = Default::default();
        (Arc::new(Self { seats, seat_count, lines, waiting_bytes, longest_replies }), receiver)
    }

    pub fn is_idle(&self) -> bool {
        self.seats.available_permits() == self.seat_count
    }
}

/// One row's claim on a seat.
pub(crate) struct Seat {
    pub(super) desk: Arc<Desk>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    permit: Option<OwnedSemaphorePermit>,
    /// How many effects the row is blocked on, or `None` while its machine runs.
    blocked_on: Option<usize>,
    /// How many of those only wait.
    waiting: usize,
}

impl Seat {
    pub fn new(desk: Arc<Desk>) -> Arc<Self> {
        Arc::new(Self { desk, state: Mutex::default() })
    }

    pub async fn take(&self) {
        if lock(&self.state).permit.is_none() {
            let permit = self.desk.seats.clone().acquire_owned().await.ok();
            lock(&self.state).permit = permit;
        }
    }

    pub fn leave(&self) {
        lock(&self.state).permit = None;
    }

    /// The row's host calls this with the number of its running effects before it waits, and with `None` after.
    pub fn set_blocked_on(&self, effects: Option<usize>) {
        self.change(|state| state.blocked_on = effects);
    }

    /// Waits for something that takes no work, and then for a seat.
    pub async fn wait_for<T>(&self, awaited: impl Future<Output = T>) -> T {
        struct Waiting<'a>(&'a Seat);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.change(|state| state.waiting -= 1);
            }
        }
        let mut awaited = pin!(awaited);
        if let Some(output) = awaited.as_mut().now_or_never() {
            return output;
        }
        self.change(|state| state.waiting += 1);
        let _waiting = Waiting(self);
        let output = awaited.await;
        self.take().await;
        output
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        if state.blocked_on == Some(state.waiting) {
            state.permit = None;
        }
    }
}
