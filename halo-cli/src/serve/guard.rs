//! Decides who may talk to a server.
//!
//! Any web page that the user has open can send requests to loopback. `Origin` gives away a foreign
//! page, and `Host` gives away a foreign name that was pointed at this machine.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::body;
use super::refusal::HttpError;

pub struct Guard {
    pub token: Option<String>,
    /// Whether a path is served without the token.
    pub is_public: fn(&str) -> bool,
    /// Bound beyond loopback, so `Host` may be any IP address.
    pub is_exposed: bool,
    /// What else `Host` may be.
    pub names: Vec<String>,
}

pub fn is_same_secret(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

impl Guard {
    /// Also gives unknown paths and methods a JSON body like any other refusal.
    pub fn protect(self, routes: Router) -> Router {
        routes
            .fallback(async || HttpError::new(StatusCode::NOT_FOUND, "there is nothing at this path"))
            .method_not_allowed_fallback(async || {
                HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method")
            })
            .layer(from_fn_with_state(Arc::new(self), screen))
    }

    fn admit(&self, headers: &HeaderMap, path: &str) -> Result<(), HttpError> {
        let text = |name: HeaderName| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !host.parse::<Authority>().is_ok_and(|authority| self.answers_to(authority.host())) {
            return Err(HttpError::new(
                StatusCode::FORBIDDEN,
                format!("this server does not answer to the host `{host}`"),
            )
            .with_help("use its address, or start `halo serve` with `--allow-host NAME`"));
        }
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host));
        if text(header::ORIGIN).is_some_and(|origin| !is_own(origin)) {
            return Err(HttpError::new(StatusCode::FORBIDDEN, "a page from another origin may not call this server")
                .with_help("call it from your backend"));
        }
        if let Some(token) = self.token.as_deref().filter(|_| !(self.is_public)(path)) {
            let (scheme, given) = text(header::AUTHORIZATION).and_then(|it| it.split_once(' ')).unwrap_or_default();
            if !(scheme.eq_ignore_ascii_case("bearer") && is_same_secret(given.trim(), token)) {
                return Err(HttpError::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong")
                    .with_help("send `Authorization: Bearer TOKEN`"));
            }
        }
        Ok(())
    }

    fn answers_to(&self, host: &str) -> bool {
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if self.is_exposed || address.is_loopback() => true,
            _ => self.names.iter().map(String::as_str).chain(["localhost"]).any(|name| name.eq_ignore_ascii_case(host)),
        }
    }
}

async fn screen(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.admit(request.headers(), request.uri().path()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => {
            body::leave_unread(request);
            refusal.into_response()
        }
    };
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
