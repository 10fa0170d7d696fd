//! What OpenAI's and Anthropic's batch APIs have in common, and the HTTP that both use.

use std::sync::Arc;
use std::time::Duration;

use halo_core::effect::Model;
use halo_core::{ErrorKind, Failure};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;

use super::{Outcome, Route, anthropic, openai};
use crate::config::Api;
use crate::providers::exchange::{DOCUMENT_BYTES, read_rejection};
use crate::providers::send::SendError;
use crate::providers::{Providers, Server, verdict, wire};

const TIMEOUT: Duration = Duration::from_secs(120);
/// For a request that carries a whole batch or its results.
pub(super) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(3600);
/// More than the id and the other fields around a request's body.
const FRAMING_BYTES: usize = 200;

/// A provider's batch API.
pub(crate) struct BatchApi {
    server: Arc<Server>,
    client: Client,
}

/// A batch as its provider describes it.
pub(crate) struct Remote {
    pub id: String,
    /// In microseconds, by the provider's clock.
    pub created: i64,
    pub status: Status,
    pub(super) label: Label,
    /// The files that hold its results.
    pub(super) outputs: Vec<String>,
    pub(super) input: Option<String>,
}

/// What shows whose a batch is.
pub(super) enum Label {
    Token(Option<String>),
    /// Anthropic keeps no label. Its results have the token, once it has ended.
    Size(usize),
}

pub(crate) enum Status {
    Running,
    /// With the outcome of each request that its results do not mention.
    Ended(Outcome),
    /// It was refused whole, and nothing was charged.
    Failed(BatchError),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BatchError {
    /// The request had no effect, and may work later.
    #[error("{0}")]
    Busy(String),
    /// The request may have had its effect, and may work later.
    #[error("{0}")]
    Uncertain(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    TooLarge(String),
    /// The account may not have so many tokens waiting.
    #[error("{0}")]
    QueueFull(String),
    #[error("{0}")]
    Refused(String),
}

pub(super) type Result<T> = std::result::Result<T, BatchError>;

impl From<SendError> for BatchError {
    fn from(error: SendError) -> Self {
        let variant = match error {
            SendError::Unreachable(_) => Self::Busy,
            SendError::Dropped(_) => Self::Uncertain,
            _ => Self::Refused,
        };
        variant(error.to_string())
    }
}

impl From<reqwest::Error> for BatchError {
    fn from(error: reqwest::Error) -> Self {
        SendError::from(error).into()
    }
}

impl Providers {
    /// Fails unless the model's provider is one of the two. Nothing is sent yet.
    pub fn batch_api(&self, model: &Model) -> std::result::Result<BatchApi, Failure> {
        let server = matches!(model.provider.as_str(), "openai" | "anthropic").then(|| self.server(model));
        let speaks_one =
            |server: &Arc<Server>| matches!(server.endpoint.api, Api::Chat | Api::Responses | Api::Anthropic);
        let Some(server) = server.transpose()?.filter(speaks_one) else {
            let message = format!("Halo cannot send the calls of `{}` to a batch API", model.id);
            return Err(Failure::new(ErrorKind::InputError, message).with_help(
                "use `openai/…` and `anthropic/…` models, or leave out --provider-batch to pay the full price",
            ));
        };
        let client = self.clients.for_url(&server.endpoint.url);
        Ok(BatchApi { client: client.map_err(|why| Failure::new(ErrorKind::ProviderError, why))?.clone(), server })
    }
}

impl BatchApi {
    fn is_anthropic(&self) -> bool {
        self.server.endpoint.api == Api::Anthropic
    }

    /// How many of the first of these bodies one batch can hold.
    pub fn capacity<'a>(&self, bodies: impl Iterator<Item = &'a str>) -> usize {
        let (count, mut bytes) = if self.is_anthropic() { anthropic::LIMITS } else { openai::LIMITS };
        let fits = |body: &&str| bytes.checked_sub(body.len() + FRAMING_BYTES).map(|left| bytes = left).is_some();
        bodies.take(count).take_while(fits).count()
    }

    /// Submits the bodies as a batch, and gives its id.
    pub async fn create(&self, route: &Route, token: &str, bodies: Vec<String>) -> Result<String> {
        let requests = bodies.into_iter().enumerate().map(|(position, body)| (format!("{token}-{position}"), body));
        match self.is_anthropic() {
            true => anthropic::create(self, route, requests).await,
            false => openai::create(self, route, token, requests).await,
        }
    }

    /// When the account's newest batch was created, or 0 if it has none.
    pub async fn newest(&self) -> Result<i64> {
        Ok(self.page(1, None).await?.0.first().map_or(0, |batch| batch.created))
    }

    /// The account's batches that were created at or after this time.
    pub async fn since(&self, time: i64) -> Result<Vec<Remote>> {
        let mut found: Vec<Remote> = Vec::new();
        loop {
            let (page, has_more) = self.page(100, found.last().map(|last| last.id.as_str())).await?;
            let is_last = !has_more || page.last().is_none_or(|oldest| oldest.created < time);
            found.extend(page.into_iter().filter(|batch| batch.created >= time));
            if is_last {
                return Ok(found);
            }
        }
    }

    /// Some batches, newest first, and whether there are older ones.
    async fn page(&self, limit: u8, after: Option<&str>) -> Result<(Vec<Remote>, bool)> {
        let cursor = if self.is_anthropic() { "after_id" } else { "after" };
        let request = self.batches(Method::GET, &[]).query(&[("limit", limit)]).query(&[(cursor, after)]);
        match self.is_anthropic() {
            true => Ok(self.json::<Page<anthropic::Batch>>(request).await?.read(anthropic::describe)),
            false => Ok(self.json::<Page<_>>(request).await?.read(|batch| openai::describe(self, batch))),
        }
    }

    pub async fn get(&self, id: &str) -> Result<Remote> {
        let request = self.batches(Method::GET, &[id]);
        match self.is_anthropic() {
            true => Ok(anthropic::describe(self.json(request).await?)),
            false => Ok(openai::describe(self, self.json(request).await?)),
        }
    }

    /// Whether the batch was submitted with this token, after the batch that was created at `previous`. `None` if that
    /// cannot be known until it has ended.
    pub async fn is_own(&self, batch: &Remote, token: &str, size: usize, previous: i64) -> Result<Option<bool>> {
        Ok(match (&batch.label, &batch.status) {
            (Label::Token(label), _) => Some(label.as_deref() == Some(token)),
            (Label::Size(count), _) if *count != size || batch.created <= previous => Some(false),
            (Label::Size(_), Status::Running) => None,
            (Label::Size(_), _) => Some(self.results(batch, token, size).await?.iter().any(Option::is_some)),
        })
    }

    /// The outcomes of an ended batch, in the order of its requests.
    pub async fn results(&self, batch: &Remote, token: &str, size: usize) -> Result<Vec<Option<Outcome>>> {
        let mut outcomes = vec![None; size];
        let mut keep = |(id, outcome): (String, Outcome)| {
            let position = id.strip_prefix(token).and_then(|rest| rest.strip_prefix('-')?.parse::<usize>().ok());
            position.and_then(|position| outcomes.get_mut(position)).map(|slot| slot.get_or_insert(outcome));
        };
        if self.is_anthropic() {
            let request = self.batches(Method::GET, &[&batch.id, "results"]);
            self.each_line(request, |line| anthropic::outcome(line).map(&mut keep)).await?;
        }
        for file in &batch.outputs {
            let request = self.request(Method::GET, &["files", file, "content"]);
            self.each_line(request, |line| openai::outcome(line).map(&mut keep)).await?;
        }
        Ok(outcomes)
    }

    pub async fn cancel(&self, id: &str) -> Result<()> {
        self.send(self.batches(Method::POST, &[id, "cancel"])).await.map(drop)
    }

    /// Deletes the requests and the results of an ended batch.
    pub async fn delete(&self, batch: &Remote) -> Result<()> {
        if self.is_anthropic() {
            self.remove(self.batches(Method::DELETE, &[&batch.id])).await?;
        }
        for file in batch.input.iter().chain(&batch.outputs) {
            self.remove(self.request(Method::DELETE, &["files", file])).await?;
        }
        Ok(())
    }

    /// Deletes what was uploaded for a batch that was never created.
    pub async fn delete_upload(&self, token: &str) -> Result<()> {
        if self.is_anthropic() { Ok(()) } else { openai::delete_upload(self, token).await }
    }

    pub(super) fn batches(&self, method: Method, path: &[&str]) -> RequestBuilder {
        match self.is_anthropic() {
            true => anthropic::request(self, method, path, None),
            false => self.request(method, &[&["batches"], path].concat()),
        }
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.client.request(method, wire::url(&self.server.endpoint, path)).timeout(TIMEOUT)
    }

    pub(super) fn quote(&self, text: &str) -> String {
        verdict::quote(&self.server.endpoint, text)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = self.server.endpoint.send(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let rejection = read_rejection(response).await;
        let variant = match status.as_u16() {
            408 | 500.. => BatchError::Uncertain,
            404 => BatchError::NotFound,
            413 => BatchError::TooLarge,
            429 if !rejection.is_spent() => BatchError::Busy,
            _ => BatchError::Refused,
        };
        Err(variant(format!("answered with HTTP {}: {}", status.as_u16(), self.quote(&rejection.message))))
    }

    /// What is gone already counts as deleted.
    pub(super) async fn remove(&self, request: RequestBuilder) -> Result<()> {
        match self.send(request).await {
            Ok(_) | Err(BatchError::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        serde_json::from_slice(&self.send(request).await?.bytes().await?).map_err(|error| self.unreadable(&error))
    }

    async fn each_line(
        &self,
        request: RequestBuilder,
        mut read: impl FnMut(&[u8]) -> serde_json::Result<()>,
    ) -> Result<()> {
        let mut response = self.send(request.timeout(TRANSFER_TIMEOUT)).await?;
        let mut read = |line: &[u8]| match line.trim_ascii() {
            [] => Ok(()),
            line => read(line).map_err(|error| self.unreadable(&error)),
        };
        let mut line = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") || line.len() > DOCUMENT_BYTES {
                    read(&std::mem::take(&mut line))?;
                }
            }
        }
        read(&line)
    }

    fn unreadable(&self, error: &serde_json::Error) -> BatchError {
        BatchError::Uncertain(format!(
            "sent a response that is not in its API's form: {}",
            self.quote(&error.to_string())
        ))
    }
}

#[derive(serde::Deserialize)]
pub(super) struct Page<T> {
    pub data: Vec<T>,
    has_more: Option<bool>,
}

impl<T> Page<T> {
    fn read(self, describe: impl Fn(T) -> Remote) -> (Vec<Remote>, bool) {
        (self.data.into_iter().map(describe).collect(), self.has_more == Some(true))
    }
}
