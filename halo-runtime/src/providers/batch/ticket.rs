//! A call's way through a batch, which takes the place of its HTTP exchange.

use std::sync::Arc;

use halo_core::digest::{Digest, Hasher};
use halo_core::effect::{EffectError, EffectKey};
use halo_core::{ErrorKind, Failure};
use reqwest::header::HeaderMap;
use tokio::sync::oneshot;

use super::{Desk, Line, Outcome, Route, Seat, WaitingCall};
use crate::config::Api;
use crate::mutex::lock;
use crate::providers::api_error::ApiError;
use crate::providers::draft::Draft;
use crate::providers::estimate_input;
use crate::providers::exchange::{TransportError, read_whole};
use crate::providers::quirks::Quirks;
use crate::providers::wire::{self, Call};

/// Sends one try of a model call through a batch.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub seat: Arc<Seat>,
    names: Vec<Digest>,
    /// The end of the effect's key, which tells a retry from the try before it.
    attempt: String,
}

pub(in crate::providers) enum Exchanged {
    Done(Result<(), TransportError>),
    /// The request has to be built again, with these quirks.
    Again(Quirks),
}

/// Counts a request's size as waiting, until it is dropped.
struct Weight<'a>(&'a Desk, usize);

impl Drop for Weight<'_> {
    fn drop(&mut self) {
        self.0.waiting_bytes.send_modify(|bytes| *bytes -= self.1);
    }
}

impl Ticket {
    pub fn new(seat: Arc<Seat>, run: &str, key: &EffectKey) -> Self {
        let attempt = key.0.rsplit('/').next().unwrap_or_default().into();
        Self { seat, names: vec![Hasher::digest([run.as_bytes(), key.0.as_bytes()])], attempt }
    }

    /// Under the reply cache, one row asks for all that have the same request, and after a crash that may be another
    /// row. So the call is named by its request as well as by its run.
    pub fn share(&mut self, request: Digest) {
        self.names.push(Hasher::digest([&request[..], self.attempt.as_bytes()]));
    }

    pub(in crate::providers) async fn exchange(
        &self,
        call: &Call<'_>,
        draft: &mut Draft<'_>,
    ) -> Result<Exchanged, EffectError> {
        let (model, desk) = (&call.request.model, &*self.seat.desk);
        let failed = |what: &str| Failure::new(ErrorKind::ProviderError, format!("`{}` {what}", model.id));
        let unreadable = |error: serde_json::Error| failed(&format!("has an unreadable record of a request: {error}"));
        let wire::Outgoing { body, version, .. } = wire::outgoing(call);
        let (provider, is_responses) = (model.provider.clone(), call.api == Api::Responses);
        let route = Route { provider, model: model.name.clone(), is_responses, version };
        let (answer, outcome) = oneshot::channel();
        let waiting = WaitingCall {
            names: self.names.clone(),
            quirks: serde_json::to_string(call.quirks).map_err(unreadable)?,
            site: call.request.call,
            model: model.clone(),
            input_tokens: estimate_input(call),
            max_tokens: call.settings.max_tokens,
            answer,
        };
        desk.waiting_bytes.send_modify(|bytes| *bytes += body.len());
        let _weight = Weight(desk, body.len());
        desk.lines.send(Line { route, body, call: waiting }).ok();
        // With no outcome the batch is stopping. An answer now would be stored, and the row could not be resumed.
        let Ok(outcome) = self.seat.wait_for(outcome).await else { return std::future::pending().await };
        Ok(Exchanged::Done(match outcome {
            Outcome::Reply(body) => {
                let read = read_whole(call, body.as_bytes(), draft);
                let mut longest = lock(&desk.longest_replies);
                if let Some(tokens) = draft.tokens {
                    let longest = longest.entry(call.request.call).or_default();
                    *longest = tokens.output.max(*longest);
                }
                read
            }
            Outcome::Rejected { status: None, body } => Err(TransportError::reported(&body)),
            Outcome::Rejected { status: Some(status), body } => {
                let rejection = ApiError::from_response(status, &HeaderMap::new(), body.as_bytes());
                Err(TransportError::Rejected(Box::new(rejection)))
            }
            Outcome::Again(quirks) => return Ok(Exchanged::Again(serde_json::from_str(&quirks).map_err(unreadable)?)),
            Outcome::Expired => {
                return Err(EffectError {
                    transient: true,
                    ..failed("did not answer before its batch expired").into()
                });
            }
            Outcome::Cancelled => return Err(failed("did not answer, because its batch was cancelled").into()),
            Outcome::Missing => return Err(failed("has no result for this request in its batch").into()),
        }))
    }
}
