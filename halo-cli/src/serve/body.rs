//! Reads a request's body, within limits on its size and on the memory of all bodies together.

use std::error::Error;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use futures::StreamExt;
use halo_runtime::Value;
use halo_runtime::data::read_long_json;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::connections::Stalled;
use super::refusal::HttpError;

pub const MAX_BYTES: usize = 16 << 20;
/// For a request that may bring documents.
pub const MAX_UPLOAD_BYTES: usize = 128 << 20;
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

/// One permit for each byte of the bodies that are held now.
static MEMORY: Semaphore = Semaphore::const_new(16 * MAX_BYTES);

pub struct JsonBody {
    /// `None` for an empty body.
    pub value: Option<Value>,
    _memory: Memory,
}

/// Counts a body against the memory of all bodies until it is dropped.
pub type Memory = Option<SemaphorePermit<'static>>;

fn too_large(limit: usize) -> HttpError {
    HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than the limit of {} MiB", limit >> 20))
}

fn unreadable(error: &(dyn Error + 'static)) -> HttpError {
    if std::iter::successors(Some(error), |error| (*error).source()).any(|cause| cause.is::<Stalled>()) {
        return HttpError::new(StatusCode::REQUEST_TIMEOUT, Stalled.to_string());
    }
    HttpError::bad_request(format!("cannot read the body: {error}"))
}

/// Many clients read no response until they have sent everything, and would see only a broken pipe.
fn discard(body: Body) {
    let rest = body.into_data_stream().all(|chunk| std::future::ready(chunk.is_ok()));
    tokio::spawn(tokio::time::timeout(LINGER, rest));
}

/// For a request that is refused before its body is read.
pub fn leave_unread(request: Request) {
    // To read from a client that sent `Expect` would ask it for the body.
    if !request.headers().contains_key(header::EXPECT) {
        discard(request.into_body());
    }
}

pub async fn read(request: Request, limit: usize) -> Result<(Vec<u8>, Memory), HttpError> {
    let length = request.headers().get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
    if length.is_some_and(|length| length > limit as u64) {
        leave_unread(request);
        return Err(too_large(limit));
    }
    let mut chunks = request.into_body().into_data_stream();
    let (mut bytes, mut memory) = (Vec::new(), None::<SemaphorePermit>);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| unreadable(&error))?;
        let permit = if bytes.len() + chunk.len() > limit {
            Err(too_large(limit))
        } else {
            let busy = |_| HttpError::new(StatusCode::TOO_MANY_REQUESTS, "too many large requests are in progress");
            MEMORY.try_acquire_many(chunk.len() as u32).map_err(busy)
        };
        match (permit, &mut memory) {
            (Ok(permit), Some(held)) => held.merge(permit),
            (Ok(permit), None) => memory = Some(permit),
            (Err(refusal), _) => {
                discard(Body::from_stream(chunks));
                return Err(refusal);
            }
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes, memory))
}

/// `None` for an empty body.
pub fn parse(bytes: Vec<u8>) -> Result<Option<Value>, HttpError> {
    let text = String::from_utf8(bytes).map_err(|_| HttpError::bad_request("the body is not UTF-8 text"))?;
    let value = (!text.is_empty()).then(|| read_long_json(&text)).transpose();
    value.map_err(|error| HttpError::bad_request(format!("the body is not JSON: {error}")))
}

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> Result<Self, HttpError> {
        Self::within(request, MAX_BYTES).await
    }
}

impl JsonBody {
    pub async fn within(request: Request, limit: usize) -> Result<Self, HttpError> {
        let (bytes, _memory) = read(request, limit).await?;
        Ok(Self { value: parse(bytes)?, _memory })
    }

    pub fn required(&self) -> Result<&Value, HttpError> {
        self.value.as_ref().ok_or_else(|| HttpError::bad_request("the body is empty, and has to be JSON"))
    }
}
