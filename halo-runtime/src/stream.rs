//! Adds sequence numbers and timestamps to a run's events, and passes them to a listener.

use std::sync::{Arc, Mutex};

use halo_core::effect::Origin;
use halo_core::event::{Event, Record, Site};

use crate::mutex::lock;
use crate::partials::Feed;

pub(crate) type Listener = Arc<dyn Fn(&Record) + Send + Sync>;

/// A run's event stream. The listener receives the events in sequence order.
#[derive(Clone)]
pub(crate) struct Stream {
    run: Arc<str>,
    last_seq: Arc<Mutex<u64>>,
    listener: Listener,
}

impl Stream {
    /// `last_seq` is the last sequence number that a resumed run has used, or 0 for a new run.
    pub fn new(run: &str, last_seq: u64, listener: Listener) -> Self {
        Self { run: run.into(), last_seq: Arc::new(Mutex::new(last_seq)), listener }
    }

    pub fn run(&self) -> &str {
        &self.run
    }

    pub fn publish(&self, event: Event) {
        let mut seq = lock(&self.last_seq);
        *seq += u64::from(!event.is_transient());
        let time = format!("{:.3}", jiff::Timestamp::now());
        (self.listener)(&Record { event, run: self.run.to_string(), seq: *seq, time });
    }
}

/// Lets a model or a driver emit events while it performs an effect.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub(crate) stream: Stream,
    pub(crate) site: Site,
    pub(crate) origin: Origin,
    /// Set if someone watches for partial results.
    pub(crate) feed: Option<Arc<Feed>>,
    /// Under `Block` or `Redact` no text may be shown before the whole reply has been screened.
    pub(crate) screened: bool,
}

impl Reporter {
    /// For work that belongs to no call, such as learning.
    #[cfg(feature = "local")]
    pub fn outside_call(stream: Stream) -> Self {
        Self { stream, site: Site::default(), origin: Origin::default(), feed: None, screened: true }
    }

    pub fn event(&self, event: Event) {
        self.stream.publish(event);
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.event(Event::Notice { message: message.into() });
    }

    #[cfg(feature = "local")]
    pub fn progress(&self, what: &str, done: u64, total: u64) {
        self.event(Event::Progress { what: what.into(), done, total });
    }

    pub fn partial_text(&self, text: &str) {
        if !self.screened && !text.is_empty() {
            self.feed.iter().for_each(|feed| feed.push(text));
            self.event(Event::PartialText { site: self.site.clone(), origin: self.origin.clone(), text: text.into() });
        }
    }
}
