//! Signs requests in to a cloud, and renews the credentials before they expire. Nothing happens until the first request.
#![cfg_attr(not(feature = "clouds"), allow(dead_code))]

#[cfg_attr(not(feature = "clouds"), path = "absent.rs")]
mod sources;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use reqwest::Request;

pub(crate) use self::sources::{aws_region, google_project};
use crate::http::secret_header;
use crate::mutex::lock;

/// Credentials are renewed this long before they expire, or halfway through a shorter life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// After a renewal that failed or did not help, the next one waits this long.
const RENEWAL_PAUSE: Duration = Duration::from_secs(30);

/// The variables that hold a cloud's long-lived secrets.
pub(crate) const SECRET_VARIABLES: &[&str] = &["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET"];

/// The environment and `.env` together, without empty values.
pub(crate) type Variables = HashMap<String, String>;

pub(crate) enum Service {
    /// `resource` is the audience of the token.
    Azure {
        resource: String,
    },
    Bedrock {
        region: String,
        profile: Option<String>,
    },
    Vertex,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SignInError {
    pub message: String,
    pub help: Option<String>,
    pub is_transient: bool,
}

impl SignInError {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, is_transient: false }
    }
}

#[derive(PartialEq)]
enum Secret {
    Token { token: String, quota_project: Option<String> },
    AwsKeys { id: String, key: String, session: Option<String> },
}

/// What one sign-in gave. It does not derive `Debug`, because it holds secrets.
pub(crate) struct Grant {
    /// Where it came from, in words.
    source: String,
    secret: Secret,
    expires: Option<SystemTime>,
}

/// The times are the wall clock's, which unlike `Instant` goes on while a laptop sleeps.
#[derive(Default)]
struct State {
    current: Option<Arc<Grant>>,
    /// Requests that carry it may still be under way, so it is still masked.
    previous: Option<Arc<Grant>>,
    renew_at: Option<SystemTime>,
    /// When a server's refusal last caused a renewal.
    refused_at: Option<SystemTime>,
    failure: Option<(SystemTime, SignInError)>,
}

pub(crate) struct Identity {
    service: Service,
    variables: Variables,
    state: Mutex<State>,
    /// Held during a sign-in, so that the calls that wait for it share its outcome.
    signing_in: tokio::sync::Mutex<()>,
}

impl Identity {
    pub fn new(service: Service, variables: Variables) -> Self {
        Self { service, variables, state: Mutex::default(), signing_in: tokio::sync::Mutex::default() }
    }

    /// The credentials for a request that is about to be sent.
    pub async fn grant(&self) -> Result<Arc<Grant>, SignInError> {
        let asked = SystemTime::now();
        if let Some(grant) = lock(&self.state).fresh() {
            return Ok(grant);
        }
        let _turn = self.signing_in.lock().await;
        if let Some(outcome) = lock(&self.state).outcome_since(asked) {
            return outcome;
        }
        let outcome = Box::pin(sources::sign_in(&self.service, &self.variables)).await;
        lock(&self.state).record(outcome)
    }

    /// Other credentials than those that a server has refused, if there are any. A token can be revoked, and another
    /// program can rewrite a profile's keys.
    pub async fn replacement(&self, refused: &Arc<Grant>) -> Option<Arc<Grant>> {
        {
            let (mut state, now) = (lock(&self.state), SystemTime::now());
            let is_current = state.current.as_ref().is_some_and(|current| Arc::ptr_eq(current, refused));
            if is_current && state.refused_at.is_none_or(|last| last + RENEWAL_PAUSE < now) {
                (state.renew_at, state.refused_at) = (Some(now), Some(now));
            }
        }
        self.grant().await.ok().filter(|grant| grant.secret != refused.secret)
    }

    /// Adds the token or the signature. The request's body and URL may not change afterwards.
    pub async fn sign(&self, grant: &Grant, request: &mut Request) -> Result<(), SignInError> {
        let Secret::Token { token, quota_project } = &grant.secret else {
            return sources::sign_for_aws(&self.service, &grant.secret, request).await;
        };
        let project = quota_project.as_ref().map(|project| secret_header("x-goog-user-project", project));
        for header in project.into_iter().chain([secret_header("authorization", &format!("Bearer {token}"))]) {
            let (name, value) = header.map_err(SignInError::new)?;
            request.headers_mut().entry(name).or_insert(value);
        }
        Ok(())
    }

    /// Where the credentials in use came from.
    pub fn source(&self) -> Option<String> {
        lock(&self.state).current.as_ref().map(|grant| grant.source.clone())
    }

    /// What an error message must not show.
    pub fn secrets(&self) -> Vec<String> {
        let state = lock(&self.state);
        let granted = state.current.iter().chain(&state.previous).flat_map(|grant| match &grant.secret {
            Secret::Token { token, .. } => vec![token],
            Secret::AwsKeys { id, key, session } => session.iter().chain([key, id]).collect(),
        });
        granted.chain(SECRET_VARIABLES.iter().filter_map(|name| self.variables.get(*name))).cloned().collect()
    }
}

impl State {
    fn fresh(&self) -> Option<Arc<Grant>> {
        self.current.clone().filter(|_| self.renew_at.is_none_or(|time| SystemTime::now() < time))
    }

    fn outcome_since(&self, asked: SystemTime) -> Option<Result<Arc<Grant>, SignInError>> {
        let failure = self.failure.as_ref().filter(|(time, _)| *time >= asked);
        self.fresh().map(Ok).or_else(|| Some(Err(failure?.1.clone())))
    }

    /// If a renewal has failed, the old credentials serve for as long as they last.
    fn record(&mut self, outcome: Result<Grant, SignInError>) -> Result<Arc<Grant>, SignInError> {
        let now = SystemTime::now();
        let life = |grant: &Grant| grant.expires.map(|time| time.duration_since(now).unwrap_or_default());
        match outcome {
            Ok(grant) => {
                self.renew_at = life(&grant).map(|life| now + life - RENEWAL_MARGIN.min(life / 2));
                let grant = Arc::new(grant);
                self.previous = self.current.replace(grant.clone());
                Ok(grant)
            }
            Err(error) => match self.current.clone().filter(|old| life(old).is_none_or(|life| life > RENEWAL_PAUSE)) {
                Some(old) => {
                    self.renew_at = Some(now + RENEWAL_PAUSE);
                    Ok(old)
                }
                None => Err(self.failure.insert((now, error)).1.clone()),
            },
        }
    }
}
