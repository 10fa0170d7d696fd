//! Reads a request's JSON, within limits on its size and on the memory of all bodies together.

use std::error::Error;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use futures::StreamExt;
use halo_runtime::Value;
use halo_runtime::data::read_json;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::connections::Stalled;
use super::refusal::HttpError;

pub const MAX_BYTES: usize = 16 << 20;
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

/// One permit for each byte of the bodies that are held now.
static MEMORY: Semaphore = Semaphore::const_new(16 * MAX_BYTES);

pub struct JsonBody {
    /// `None` for an empty body.
    pub value: Option<Value>,
    _memory: Option<SemaphorePermit<'static>>,
}

pub fn too_large() -> HttpError {
    HttpError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than the limit of {} MiB", MAX_BYTES >> 20),
    )
}

fn unreadable(error: &(dyn Error + 'static)) -> HttpError {
    if std::iter::successors(Some(error), |error| (*error).source()).any(|cause| cause.is::<Stalled>()) {
        return HttpError::new(StatusCode::REQUEST_TIMEOUT, Stalled.to_string());
    }
    HttpError::bad_request(format!("cannot read the body: {error}"))
}

/// Many clients read no response until they have sent everything, and would see only a broken pipe.
pub fn discard(body: Body) {
    let rest = body.into_data_stream().all(|chunk| std::future::ready(chunk.is_ok()));
    tokio::spawn(tokio::time::timeout(LINGER, rest));
}

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> Result<Self, HttpError> {
        let mut chunks = request.into_body().into_data_stream();
        let (mut bytes, mut memory) = (Vec::new(), None::<SemaphorePermit>);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| unreadable(&error))?;
            let permit = if bytes.len() + chunk.len() > MAX_BYTES {
                Err(too_large())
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
        let text = String::from_utf8(bytes).map_err(|_| HttpError::bad_request("the body is not UTF-8 text"))?;
        let value = (!text.is_empty()).then(|| read_json(&text)).transpose();
        let value = value.map_err(|error| HttpError::bad_request(format!("the body is not JSON: {error}")))?;
        Ok(Self { value, _memory: memory })
    }
}

impl JsonBody {
    pub fn required(&self) -> Result<&Value, HttpError> {
        self.value.as_ref().ok_or_else(|| HttpError::bad_request("the body is empty, and has to be JSON"))
    }
}
