//! A request that was turned away. Its body is that of a failed run, with no `run`.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use halo_runtime::{Ending, ErrorKind, Failure, store};

pub struct HttpError {
    status: StatusCode,
    pub failure: Box<Failure>,
    /// For a 429 or a 503.
    retry_seconds: u64,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let is_ours = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        Self::of(
            status,
            Failure::new(if is_ours { ErrorKind::EvaluationError } else { ErrorKind::InputError }, message),
        )
    }

    pub fn of(status: StatusCode, failure: Failure) -> Self {
        Self { status, failure: Box::new(failure), retry_seconds: 1 }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { failure: Box::new(self.failure.with_help(help)), ..self }
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_seconds: wait.as_secs() + 1, ..self }
    }
}

/// For a run that could not start.
impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        let is_callers = failure.kind == ErrorKind::InputError;
        Self::of(if is_callers { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR }, failure)
    }
}

impl From<store::Error> for HttpError {
    fn from(error: store::Error) -> Self {
        let status = match &error {
            store::Error::NotFound(_) => StatusCode::NOT_FOUND,
            store::Error::Conflict(_) => StatusCode::CONFLICT,
            store::Error::Invalid(_) => StatusCode::BAD_REQUEST,
            store::Error::Storage(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::of(status, error.into())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(Ending::Failed(*self.failure).summary(None))).into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                (header::RETRY_AFTER, self.retry_seconds.into())
            }
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => return response,
        };
        response.headers_mut().insert(name, value);
        response
    }
}
