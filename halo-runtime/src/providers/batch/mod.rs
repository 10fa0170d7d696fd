//! Providers' batch APIs, which answer within a day for half the price.
//!
//! A call that has a [`Ticket`] becomes a [`Line`], and waits for its [`Outcome`]. What gathers the lines and submits
//! them is `crate::batch::provider`. The bodies of requests and replies are those of `wire`.

mod anthropic;
mod api;
mod openai;
mod seat;
mod ticket;

use halo_check::ir::CallId;
use halo_core::digest::Digest;
use halo_core::effect::Model;
use tokio::sync::oneshot;

pub(crate) use self::api::{BatchApi, BatchError, Remote, Status};
pub(crate) use self::seat::{Desk, Seat};
pub(super) use self::ticket::Exchanged;
pub(crate) use self::ticket::Ticket;

/// What a call costs in a batch, as a part of its usual price.
pub(crate) const PRICE_FACTOR: f64 = 0.5;

/// What the requests of one submission have to have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub provider: String,
    pub model: String,
    is_responses: bool,
    version: Option<(&'static str, &'static str)>,
}

/// A request on its way into a batch.
pub(crate) struct Line {
    pub route: Route,
    pub body: String,
    pub call: WaitingCall,
}

/// What is kept of a line once its body has been sent.
pub(crate) struct WaitingCall {
    /// When the call is made again after a crash, it has one of these names again.
    pub names: Vec<Digest>,
    /// How the request was adapted to its model, as JSON.
    pub quirks: String,
    pub site: CallId,
    pub model: Model,
    /// An estimate.
    pub input_tokens: u64,
    pub max_tokens: Option<u32>,
    pub answer: oneshot::Sender<Outcome>,
}

#[derive(Clone)]
pub(crate) enum Outcome {
    /// The body that the ordinary API would have answered with.
    Reply(String),
    Rejected {
        status: Option<u16>,
        body: String,
    },
    Expired,
    Cancelled,
    /// The batch has ended, and the provider has no result for the request.
    Missing,
    /// The line has to be built and sent again, with these quirks.
    Again(String),
}
