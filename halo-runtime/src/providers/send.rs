//! The one way in which a request reaches a provider, so that each carries the same credentials.

use reqwest::{RequestBuilder, Response};

use crate::config::Endpoint;
use crate::http::root_cause;

/// Why a request got no response. No variant holds a secret or the URL.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error("has a key that cannot be sent: {0}")]
    UnsendableKey(String),
    #[error("is unreachable: {0}")]
    Unreachable(String),
    /// The request may have arrived.
    #[error("lost its connection: {0}")]
    Dropped(String),
}

impl From<reqwest::Error> for SendError {
    fn from(error: reqwest::Error) -> Self {
        let variant = if error.is_connect() { Self::Unreachable } else { Self::Dropped };
        variant(root_cause(&error.without_url()))
    }
}

impl Endpoint {
    /// Adds the key and the provider's `headers` to a request, and sends it. Build the request with a client from
    /// `HttpClients`, which follows no redirect, and pass any text of the response through `access.mask` before an
    /// error quotes it.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, SendError> {
        let headers = self.access.headers.clone().map_err(SendError::UnsendableKey)?;
        Ok(request.headers(headers).send().await?)
    }
}
