//! The one way in which a request reaches a provider, so that each carries the same credentials.

use reqwest::{RequestBuilder, Response};

use crate::config::Endpoint;
use crate::credentials::{Identity, SignInError};
use crate::http::root_cause;

/// Why a request got no response. No variant holds a secret or the URL.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error("has a key that cannot be sent: {0}")]
    UnsendableKey(String),
    #[error("cannot sign in: {0}")]
    NotSignedIn(#[from] SignInError),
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
    /// Adds the key, token or signature and the provider's `headers` to a request, and sends it.
    ///
    /// Build the request with a client from
    /// `HttpClients`, which follows no redirect, and pass any text of the response through `access.mask` before an
    /// error quotes it.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, SendError> {
        let headers = self.access.headers.clone().map_err(SendError::UnsendableKey)?;
        let request = request.headers(headers);
        match &self.access.identity {
            Some(identity) => Box::pin(send_as(identity, request)).await,
            None => Ok(request.send().await?),
        }
    }
}

/// A request that is refused is sent once more, if signing in again gives other credentials.
async fn send_as(identity: &Identity, request: RequestBuilder) -> Result<Response, SendError> {
    let (client, request) = request.build_split();
    let mut request = request?;
    let (grant, spare) = (identity.grant().await?, request.try_clone());
    identity.sign(&grant, &mut request).await?;
    let response = client.execute(request).await?;
    if matches!(response.status().as_u16(), 401 | 403)
        && let Some(mut request) = spare
        && let Some(grant) = identity.replacement(&grant).await
    {
        identity.sign(&grant, &mut request).await?;
        return Ok(client.execute(request).await?);
    }
    Ok(response)
}
