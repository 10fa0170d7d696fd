//! Paces the calls to one provider: its caps from `halo.toml`, and the pause that a 429 asks for.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use crate::config::Endpoint;
use crate::mutex::lock;

pub(super) struct Gate {
    slots: Option<Semaphore>,
    /// The minimum time between requests. They are spread evenly, because providers also enforce a
    /// per-minute limit over shorter intervals.
    spacing: Duration,
    /// The earliest time for the next request. Callers queue for this lock in order, and one that is
    /// cancelled while it waits does not use up a turn.
    next_turn: tokio::sync::Mutex<Instant>,
    paused_until: Mutex<Instant>,
}

impl Gate {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self {
            slots: endpoint.concurrency.map(|slots| Semaphore::new(slots.get() as usize)),
            spacing: endpoint.requests_per_minute.map_or(Duration::ZERO, |rate| Duration::from_secs(60) / rate.get()),
            next_turn: Instant::now().into(),
            paused_until: Instant::now().into(),
        }
    }

    /// Waits for a concurrency slot and then for the rate limit. The caller must hold the permit for the whole call.
    pub async fn enter(&self) -> Option<SemaphorePermit<'_>> {
        let slot = match &self.slots {
            Some(slots) => slots.acquire().await.ok(),
            None => None,
        };
        self.turn().await;
        slot
    }

    /// Waits until one more request may be sent.
    pub async fn turn(&self) {
        let mut next_turn = self.next_turn.lock().await;
        // Another 429 may lengthen the pause meanwhile.
        loop {
            let open = (*next_turn).max(*lock(&self.paused_until));
            if open <= Instant::now() {
                break;
            }
            sleep_until(open).await;
        }
        *next_turn = Instant::now() + self.spacing;
    }

    pub fn pause(&self, wait: Duration) {
        let mut paused_until = lock(&self.paused_until);
        *paused_until = (*paused_until).max(Instant::now() + wait);
    }
}
