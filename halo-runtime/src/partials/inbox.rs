//! Carries the pieces of a run's replies to whoever watches it.
//!
//! A run never waits for its watcher. The pieces wait as text, and are parsed only when the watcher asks. So a slow
//! watcher gets fewer and larger deltas, and a run that nobody watches parses nothing.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use halo_check::ir::{CallId, Program};
use halo_core::effect::{Answer, Origin, Request, Response};
use halo_core::partial::PartialReader;
use tokio::sync::Notify;

use super::Delta;
use crate::mutex::lock;

/// When a watcher has left this much unread, a reply that would add to it is shown no further.
const MOST_UNREAD_BYTES: usize = 8 << 20;
/// About what a waiting reply takes besides its text.
const BYTES_PER_REPLY: usize = 512;

/// The inbox of each watched run, by its id.
#[derive(Clone, Default)]
pub(crate) struct Watchers(Arc<Mutex<HashMap<String, Arc<Inbox>>>>);

#[derive(Default)]
struct Inbox {
    /// The replies that have something unread, the one that has waited longest first.
    waiting: Mutex<VecDeque<Arc<Reply>>>,
    unread_bytes: AtomicUsize,
    arrived: Notify,
}

struct Reply {
    program: Arc<Program>,
    call: CallId,
    origin: Origin,
    /// `Some` while the reply is among those that wait.
    unread: Mutex<Option<Unread>>,
    reader: Mutex<PartialReader>,
}

#[derive(Default)]
struct Unread {
    reset: bool,
    text: String,
}

impl Watchers {
    /// It takes the place of any earlier watcher of the run.
    pub fn watch(&self, run: &str) -> Deltas {
        let inbox = Arc::<Inbox>::default();
        lock(&self.0).insert(run.into(), inbox.clone());
        Deltas { watchers: self.clone(), run: run.into(), inbox }
    }

    /// `None` unless the run is watched and this request's reply may be shown.
    pub fn feed(&self, run: &str, program: &Arc<Program>, request: &Request) -> Option<Arc<Feed>> {
        let (call, origin, screen) = match request {
            Request::Model(request) => (request.call, &request.origin, &request.screen),
            Request::Driver(request) => (request.call, &request.origin, &request.screen),
            _ => return None,
        };
        let inbox = lock(&self.0).get(run).filter(|_| screen.is_empty() && !origin.is_helper)?.clone();
        let reader = Mutex::new(PartialReader::of_call(&program[call]));
        let reply = Reply { program: program.clone(), call, origin: origin.clone(), unread: Mutex::default(), reader };
        let feed = Feed { inbox, reply: Arc::new(reply), is_claimed: false.into(), is_closed: false.into() };
        if origin.attempt > 1 {
            feed.reset();
        }
        Some(Arc::new(feed))
    }
}

/// Takes the pieces of one reply.
pub(crate) struct Feed {
    inbox: Arc<Inbox>,
    reply: Arc<Reply>,
    is_claimed: AtomicBool,
    is_closed: AtomicBool,
}

impl Feed {
    /// Says that a provider is about to send the pieces. A handler may ask a second one, whose reply must not be joined
    /// to the first.
    pub fn claim(&self) {
        if self.is_claimed.swap(true, Ordering::Relaxed) && !self.is_closed.swap(true, Ordering::Relaxed) {
            self.reset();
        }
    }

    pub fn push(&self, piece: &str) {
        let is_full = self.inbox.unread_bytes.load(Ordering::Relaxed) + piece.len() > MOST_UNREAD_BYTES;
        if !(self.is_closed.fetch_or(is_full, Ordering::Relaxed) || is_full) {
            self.inbox.unread_bytes.fetch_add(piece.len(), Ordering::Relaxed);
            self.update(|unread| unread.text.push_str(piece));
        }
    }

    /// A reply from a cache or a handler has come in no pieces, so it is shown all at once.
    pub fn finish(&self, response: &Response) {
        if let Ok(Answer::Model(reply)) = response
            && reply.turn.calls.is_empty()
            && !self.is_claimed.load(Ordering::Relaxed)
        {
            self.push(&reply.turn.text);
        }
    }

    fn reset(&self) {
        self.update(|unread| {
            let dropped = std::mem::replace(unread, Unread { reset: true, text: String::new() });
            self.inbox.unread_bytes.fetch_sub(dropped.text.len(), Ordering::Relaxed);
        });
    }

    fn update(&self, change: impl FnOnce(&mut Unread)) {
        change(lock(&self.reply.unread).get_or_insert_with(|| {
            self.inbox.unread_bytes.fetch_add(BYTES_PER_REPLY, Ordering::Relaxed);
            lock(&self.inbox.waiting).push_back(self.reply.clone());
            self.inbox.arrived.notify_one();
            Unread::default()
        }));
    }
}

/// The partial results of a run that something else drives. [`Runtime::watch`](crate::Runtime::watch) makes one.
pub struct Deltas {
    watchers: Watchers,
    run: String,
    inbox: Arc<Inbox>,
}

impl Deltas {
    /// Waits for the next delta, even after the run has ended. This is cancel-safe.
    pub async fn next_delta(&mut self) -> Delta {
        loop {
            if let Some(delta) = self.try_next() {
                return delta;
            }
            self.inbox.arrived.notified().await;
        }
    }

    /// The next delta, if one is ready.
    pub fn try_next(&mut self) -> Option<Delta> {
        loop {
            let reply = lock(&self.inbox.waiting).pop_front()?;
            let Unread { reset, text } = lock(&reply.unread).take().unwrap_or_default();
            self.inbox.unread_bytes.fetch_sub(BYTES_PER_REPLY + text.len(), Ordering::Relaxed);
            let growth = lock(&reply.reader).read(&reply.program.types, &text);
            let (reset, changes) = (reset || growth.reset, growth.changes);
            if reset || !changes.is_empty() {
                let Origin { call, item, attempt, .. } = reply.origin.clone();
                return Some(Delta {
                    call,
                    step: reply.program[reply.call].step.clone(),
                    item,
                    attempt,
                    reset,
                    changes,
                });
            }
        }
    }
}

impl Drop for Deltas {
    fn drop(&mut self) {
        let mut watchers = lock(&self.watchers.0);
        if watchers.get(&self.run).is_some_and(|inbox| Arc::ptr_eq(inbox, &self.inbox)) {
            watchers.remove(&self.run);
        }
    }
}
