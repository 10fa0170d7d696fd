//! One HTTP request, and its response read to the end within the limits of time and size.

use std::time::Duration;

use halo_core::effect::ModelRequest;
use halo_core::limits::VALUE_BYTES;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::api_error::ApiError;
use super::draft::Draft;
use super::frames::{Frames, Split};
use super::send::SendError;
use super::wire::{self, Call, Outgoing, Reader};
use crate::config::{Api, Endpoint};
use crate::credentials::SignInError;
use crate::http::root_cause;
use crate::telemetry::{identify_response, trace_headers};

/// The default limit on time without progress. It is long because a reasoning model may send nothing until it is done.
pub(super) const STALL: Duration = Duration::from_secs(300);
/// The default limit on a whole call, even one that is making progress. It allows 128,000 tokens at 36 per second.
const DEADLINE: Duration = Duration::from_secs(3600);
/// How long to wait for the token counts, which arrive after the finish reason.
const WAIT_AFTER_STOP: Duration = Duration::from_secs(3);
/// How long to wait for the end of the body after the last event. The connection cannot be reused without it.
const WAIT_AFTER_CLOSE: Duration = Duration::from_millis(200);
/// The limit on consecutive whitespace-only pieces. A model that is constrained to JSON but has nothing
/// to say would otherwise write whitespace up to its token limit.
pub(super) const BLANK_PIECES: usize = 1000;
/// Twice the limit on a value, because JSON escapes make a reply longer on the wire.
pub(super) const DOCUMENT_BYTES: usize = 2 * VALUE_BYTES;
const ERROR_BYTES: usize = 64 << 10;

pub(super) enum TransportError {
    UnsendableKey(String),
    NotSignedIn(SignInError),
    Unreachable(String),
    Rejected(Box<ApiError>),
    Redirected(Option<Url>),
    Dropped(String),
    Stalled(Duration),
    /// The call as a whole took longer than this.
    Overdue(Duration),
    Blank,
    TooLarge,
    Unreadable {
        reason: String,
        document: String,
    },
}

impl TransportError {
    /// For an error that is reported in the body of a successful HTTP response.
    pub fn reported(error: &str) -> Self {
        Self::Rejected(Box::new(ApiError::from_body(error)))
    }
}

impl From<SendError> for TransportError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::UnsendableKey(cause) => Self::UnsendableKey(cause),
            SendError::NotSignedIn(error) => Self::NotSignedIn(error),
            SendError::Unreachable(cause) => Self::Unreachable(cause),
            SendError::Dropped(cause) => Self::Dropped(cause),
        }
    }
}

/// How long one try of a call may take, from its first request to the end of its reply.
pub(super) fn time_limit(request: &ModelRequest, endpoint: &Endpoint) -> Duration {
    request.timeout.or(endpoint.deadline).unwrap_or_else(|| DEADLINE.max(endpoint.stall.unwrap_or_default()))
}

/// Sends the request and reads the response into `draft`. On `Ok`, the draft holds a complete reply.
pub(super) async fn exchange(client: &Client, call: &Call<'_>, draft: &mut Draft<'_>) -> Result<(), TransportError> {
    let mut reader = wire::reader(call.api);
    round_trip(client, call, wire::outgoing(call), &mut *reader, draft).await?;
    while let Some(token) = reader.continuation(draft) {
        round_trip(client, call, wire::continued(call, token), &mut *reader, draft).await?;
    }
    reader.finish(draft);
    Ok(())
}

async fn round_trip(
    client: &Client,
    call: &Call<'_>,
    outgoing: Outgoing,
    reader: &mut dyn Reader,
    draft: &mut Draft<'_>,
) -> Result<(), TransportError> {
    let stall = call.endpoint.stall.unwrap_or_else(|| STALL.max(call.request.timeout.unwrap_or_default()));
    let response = timeout(stall, send(client, call, outgoing)).await.map_err(|_| TransportError::Stalled(stall))??;
    let response = successful(response).await?;
    // OpenRouter does not say when a model begins to think. It only sends comments until there is something to show.
    draft.set_thinking(call.endpoint.provider == "openrouter");
    let frames: Box<dyn Split> = match response.headers().get(CONTENT_TYPE) {
        #[cfg(feature = "clouds")]
        Some(kind) if kind.as_bytes().starts_with(super::event_stream::MEDIA_TYPE.as_bytes()) => {
            Box::<super::event_stream::EventStream>::default()
        }
        _ => Box::new(Frames::new(call.api == Api::Ollama)),
    };
    read_reply(response, frames, stall, reader, draft).await
}

pub(super) async fn successful(response: Response) -> Result<Response, TransportError> {
    let status = response.status();
    if status.is_redirection() {
        let target = response.headers().get("location").and_then(|target| target.to_str().ok());
        return Err(TransportError::Redirected(target.and_then(|target| response.url().join(target).ok())));
    }
    if !status.is_success() {
        return Err(TransportError::Rejected(Box::new(read_rejection(response).await)));
    }
    Ok(response)
}

async fn send(client: &Client, call: &Call<'_>, outgoing: Outgoing) -> Result<Response, TransportError> {
    let mut request = client.post(outgoing.url).header(CONTENT_TYPE, "application/json").body(outgoing.body);
    if let Some((name, value)) = outgoing.version {
        request = request.header(name, value);
    }
    Ok(call.endpoint.send(request.headers(trace_headers())).await?)
}

/// Reads a whole reply that has come by another way than its own response.
pub(super) fn read_whole(call: &Call, body: &[u8], draft: &mut Draft<'_>) -> Result<(), TransportError> {
    let mut reader = wire::reader(call.api);
    take(body, &mut *reader, draft)?;
    if !draft.is_closed && draft.stop.is_none() {
        return Err(wire::unreadable("it is not a whole reply", body));
    }
    reader.finish(draft);
    Ok(())
}

pub(super) async fn read_rejection(mut response: Response) -> ApiError {
    let deadline = Instant::now() + WAIT_AFTER_STOP;
    let mut body = Vec::new();
    while body.len() < ERROR_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    ApiError::from_response(response.status().as_u16(), response.headers(), &body)
}

async fn read_reply(
    mut response: Response,
    mut frames: Box<dyn Split>,
    stall: Duration,
    reader: &mut dyn Reader,
    draft: &mut Draft<'_>,
) -> Result<(), TransportError> {
    if response.content_length().is_some_and(|length| length > DOCUMENT_BYTES as u64) {
        return Err(TransportError::TooLarge);
    }
    // Pings, comments and whitespace do not count as progress, so they reset neither the stall timer
    // nor the byte count. While the model is thinking, they are all that it sends, so they do reset the timer.
    let (mut last_progress, mut bytes_since) = (Instant::now(), 0);
    let ending = loop {
        let wait = match (draft.is_closed, &draft.stop) {
            (true, _) => WAIT_AFTER_CLOSE,
            (false, Some(_)) => WAIT_AFTER_STOP,
            (false, None) => stall,
        };
        // `timeout` never fires if the server always has another chunk ready, so the first arm checks the time too.
        let chunk = match timeout(wait.saturating_sub(last_progress.elapsed()), response.chunk()).await {
            Ok(Ok(Some(chunk))) if last_progress.elapsed() < wait.saturating_mul(2) => chunk,
            Ok(Ok(None)) => break TransportError::Dropped("the response ended early".into()),
            Ok(Err(error)) => break TransportError::Dropped(root_cause(&error.without_url())),
            Ok(Ok(Some(_))) | Err(_) => break TransportError::Stalled(stall),
        };
        let state = |draft: &Draft| (draft.progress, draft.stop.is_some(), draft.is_closed);
        let before = state(draft);
        frames.split(&chunk)?.iter().try_for_each(|document| take(document, reader, draft))?;
        bytes_since += chunk.len();
        if state(draft) != before {
            (last_progress, bytes_since) = (Instant::now(), 0);
        } else if bytes_since > DOCUMENT_BYTES {
            return Err(TransportError::TooLarge);
        } else if draft.thinking_since.is_some() && !draft.is_closed && draft.stop.is_none() {
            last_progress = Instant::now();
        }
    };
    for document in frames.rest() {
        match take(&document, reader, draft) {
            Err(TransportError::Unreadable { .. }) if is_cut_short(&document) => break,
            other => other?,
        }
    }
    if draft.is_closed || draft.stop.is_some() { Ok(()) } else { Err(ending) }
}

fn take(document: &[u8], reader: &mut dyn Reader, draft: &mut Draft<'_>) -> Result<(), TransportError> {
    if draft.is_closed {
        return Ok(());
    }
    if document == b"[DONE]" {
        draft.is_closed = true;
        return Ok(());
    }
    identify_response(|| wire::identity(document));
    reader.read(document, draft)?;
    if draft.size > VALUE_BYTES {
        return Err(TransportError::TooLarge);
    }
    if draft.blanks > BLANK_PIECES { Err(TransportError::Blank) } else { Ok(()) }
}

/// Whether this is a truncated JSON document, or a truncated `data:`, `event:` or `[DONE]` line.
fn is_cut_short(document: &[u8]) -> bool {
    [&b"data:"[..], b"event:", b"[DONE]"].iter().any(|start| start.starts_with(document))
        || serde_json::from_slice::<serde::de::IgnoredAny>(document).is_err_and(|error| error.is_eof())
}
