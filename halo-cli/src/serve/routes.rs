//! The HTTP API. Every request becomes a stored task first, so a crash loses none that was accepted.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use halo_check::ir::Program;
use halo_runtime::store::{Store, Task};
use halo_runtime::{Access, DailyCap, Ending, ErrorKind, Job, TraceContext, Value};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::body::{self, JsonBody};
use super::catalogue::Catalogue;
use super::metrics::{self, Metrics};
use super::refusal::HttpError;
use super::uploads::{self, Uploaded};
use super::view::{Outcome, TaskView};
use super::{daily_cap, multipart, openapi, partials};

pub const MAX_KEY_LENGTH: usize = 255;
/// How long a cancelling request waits for the task to stop.
const CANCEL_WAIT: Duration = Duration::from_secs(5);

pub struct Api {
    pub catalogue: Catalogue,
    pub store: Store,
    pub max_queue: usize,
    pub daily_cap: Option<DailyCap>,
    pub metrics: Arc<Metrics>,
    /// Event streams end once this is cancelled.
    pub closing: CancellationToken,
    /// Requests stop waiting for their tasks once this is cancelled.
    pub overdue: CancellationToken,
    programs: Vec<Arc<Program>>,
    /// Requests that have a place in the queue and are not yet stored.
    entering: AtomicUsize,
}

type Shared = State<Arc<Api>>;
type Name = Result<Path<String>, PathRejection>;
type Answer = Result<Response, HttpError>;

pub fn routes(api: Arc<Api>, has_token: bool) -> Router {
    let document = Arc::new(openapi::document(&api.catalogue, has_token));
    Router::new()
        .route("/pipelines/{name}", post(run))
        .route("/tasks/{id}", get(read))
        .route("/tasks/{id}/cancel", post(cancel))
        .route("/tasks/{id}/answer", post(answer))
        .route("/tasks/{id}/events", get(events))
        .route("/openapi.json", get(async move || Json(document.clone())))
        .route("/health", get(health))
        .route("/metrics", get(metrics::show))
        .with_state(api)
}

async fn run(State(api): Shared, name: Name, headers: HeaderMap, request: Request) -> Answer {
    let entry = match api.catalogue.find(&segment(name)?) {
        Ok(entry) => entry,
        Err(failure) => {
            body::leave_unread(request);
            return Err(HttpError::of(StatusCode::NOT_FOUND, failure));
        }
    };
    let (bytes, memory) = body::read(request, entry.request_limit()).await?;
    let key = idempotency_key(&headers)?;
    let args = match multipart::boundary(&headers)? {
        Some(boundary) => multipart::arguments(entry, boundary, bytes).await?,
        None => body::parse(bytes)?.unwrap_or_else(|| Value::object([])),
    };
    let (job, uploaded) = entry.job(args, Access::Uploads).await?;
    let job = (job.with_trace_parent(trace_parent(&headers)), uploaded);
    if partials::are_wanted(&headers) {
        let runtime = entry.program.runtime().clone();
        return partials::respond(api, runtime, job, key.map(Into::into), preferred_wait(&headers)).await;
    }
    let own_id = job.0.id().to_owned();
    let id = api.queue(job, key).await?;
    drop(memory);

    let task = api.wait(&id, preferred_wait(&headers)).await?;
    let location = [(header::LOCATION, format!("/tasks/{id}"))];
    let status = task.ending.as_ref().map_or(StatusCode::ACCEPTED, status_of);
    Ok((status, location, replay_header(id != own_id), Json(Outcome::of(&task))).into_response())
}

/// Tells a caller that its idempotency key found another request's task, which is not its own to cancel.
pub fn replay_header(is_replay: bool) -> Option<[(&'static str, &'static str); 1]> {
    is_replay.then_some([("idempotent-replayed", "true")])
}

/// Only a validated output is a 200.
fn status_of(ending: &Ending) -> StatusCode {
    match ending {
        Ending::Completed(_) => StatusCode::OK,
        Ending::Paused(_) => StatusCode::ACCEPTED,
        Ending::Halted(_) => StatusCode::UNPROCESSABLE_ENTITY,
        Ending::Failed(failure) => match failure.kind {
            ErrorKind::ProviderError | ErrorKind::DriverError | ErrorKind::ToolError => StatusCode::BAD_GATEWAY,
            ErrorKind::TimeoutError => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        },
    }
}

async fn read(State(api): Shared, id: Name, headers: HeaderMap) -> Answer {
    api.show(&api.own_task(id)?, preferred_wait(&headers).unwrap_or_default()).await
}

async fn cancel(State(api): Shared, id: Name) -> Answer {
    let id = api.own_task(id)?;
    api.store.cancel(&id).await?;
    api.show(&id, CANCEL_WAIT).await
}

/// A misspelt name must not pass for an answer that names no question.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Address {
    question: Option<String>,
}

async fn answer(
    State(api): Shared,
    id: Name,
    query: Result<Query<Address>, QueryRejection>,
    headers: HeaderMap,
    body: JsonBody,
) -> Answer {
    let id = api.own_task(id)?;
    let Query(Address { question }) = query.map_err(|error| HttpError::bad_request(error.body_text()))?;
    uploads::refuse_digests(body.required()?)?;
    api.store.answer(&id, question.as_deref(), body.required()?.clone()).await?;
    drop(body);
    api.show(&id, preferred_wait(&headers).unwrap_or_default()).await
}

async fn events(State(api): Shared, id: Name, headers: HeaderMap) -> Answer {
    let id = api.own_task(id)?;
    let after = headers.get("last-event-id").map_or(Some(0), |seq| seq.to_str().ok()?.parse::<u32>().ok());
    let after = after.ok_or_else(|| HttpError::bad_request("`Last-Event-ID` has to be an event's `seq`"))?;
    let batches = stream::unfold((api.store.clone(), id, u64::from(after)), |(store, id, after)| async move {
        // After a fault the client reconnects, and is then told of it.
        let events = store.next_events(&id, after).await.ok()?;
        let last = events.last()?.seq;
        Some((stream::iter(events), (store, id, last)))
    });
    let events = batches.flatten().take_until(api.closing.clone().cancelled_owned());
    let events =
        events.map(|event| Ok::<_, Infallible>(sse::Event::default().id(event.seq.to_string()).data(event.json)));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

async fn health(State(api): Shared) -> Answer {
    Ok(Json(json!({ "status": "ok", "queued": api.queue_len()? })).into_response())
}

impl Api {
    pub fn new(
        mut catalogue: Catalogue,
        store: Store,
        daily_cap: Option<DailyCap>,
        max_queue: usize,
        closing: CancellationToken,
    ) -> Self {
        let programs = catalogue.programs.iter().map(|program| program.ir().clone()).collect();
        let (overdue, entering) = Default::default();
        let metrics = Metrics::of(&mut catalogue, &store);
        Self { catalogue, store, max_queue, daily_cap, metrics, closing, overdue, programs, entering }
    }

    pub fn queue_len(&self) -> Result<usize, HttpError> {
        Ok(self.store.queue_len(&self.programs)?)
    }

    pub async fn queue(&self, (job, uploaded): (Job, Uploaded), key: Option<&str>) -> Result<String, HttpError> {
        struct QueueSlot<'a>(&'a AtomicUsize);
        impl Drop for QueueSlot<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::SeqCst);
            }
        }
        let ahead = self.entering.fetch_add(1, Ordering::SeqCst);
        let _place = QueueSlot(&self.entering);
        let full = (ahead + self.queue_len()? >= self.max_queue).then(|| {
            let message = format!("the queue is full, at its limit of {}", self.max_queue);
            HttpError::new(StatusCode::TOO_MANY_REQUESTS, message)
        });
        if let Some(refusal) = daily_cap::refusal(self.daily_cap.as_ref(), &job)?.or(full) {
            // A retry needs no room.
            let earlier = key.map(|key| self.store.queued_before(&job, key)).transpose()?.flatten();
            return earlier.ok_or(refusal);
        }
        uploaded.leave_to_task();
        Ok(self.store.queue(job, key).await?)
    }

    /// The task once it has ended or paused, or as it stands when the time is up.
    pub async fn wait(&self, id: &str, limit: Option<Duration>) -> Result<Task, HttpError> {
        let settled = tokio::time::timeout(limit.unwrap_or(Duration::MAX), self.store.settled(id));
        Ok(match self.overdue.run_until_cancelled(settled).await {
            Some(Ok(task)) => task?,
            _ => self.store.task(id)?,
        })
    }

    async fn show(&self, id: &str, limit: Duration) -> Answer {
        Ok(Json(TaskView::of(&self.wait(id, Some(limit)).await?)).into_response())
    }

    /// The store also holds the user's other runs, and finds a task by a part of its id. Neither is for callers.
    fn own_task(&self, id: Name) -> Result<String, HttpError> {
        let id = segment(id)?;
        let is_served = |task: &Task| {
            self.programs.iter().flat_map(|program| program.files.first()).any(|file| task.file == *file.path)
        };
        match self.store.task(&id) {
            Ok(task) if task.id == id && is_served(&task) => Ok(id),
            Err(error @ halo_runtime::store::Error::Storage(_)) => Err(error.into()),
            _ => Err(HttpError::new(StatusCode::NOT_FOUND, format!("there is no task `{id}`"))),
        }
    }
}

fn segment(name: Name) -> Result<String, HttpError> {
    name.map(|Path(name)| name).map_err(|_| HttpError::new(StatusCode::NOT_FOUND, "the path is not UTF-8 text"))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>, HttpError> {
    let Some(key) = headers.get("idempotency-key") else { return Ok(None) };
    match key.to_str() {
        Ok(key) if (1..=MAX_KEY_LENGTH).contains(&key.len()) => Ok(Some(key)),
        _ => Err(HttpError::bad_request(format!("`Idempotency-Key` takes 1 to {MAX_KEY_LENGTH} ASCII characters"))),
    }
}

/// `tracestate` may be spread over several lines. Several lines of `traceparent` are malformed together.
fn trace_parent(headers: &HeaderMap) -> Option<TraceContext> {
    let joined = |name| headers.get_all(name).iter().flat_map(|line| line.to_str()).collect::<Vec<_>>().join(",");
    TraceContext::parse(&joined("traceparent"), Some(&joined("tracestate")))
}

/// `Prefer: respond-async` and `Prefer: wait=SECONDS`. RFC 7240 has a server ignore what it does not understand.
fn preferred_wait(headers: &HeaderMap) -> Option<Duration> {
    let lines = headers.get_all("prefer").into_iter().filter_map(|line| line.to_str().ok());
    let waits = lines.flat_map(|line| line.split([',', ';'])).filter_map(|preference| {
        let (name, value) = preference.split_once('=').unwrap_or((preference, ""));
        match name.trim().to_ascii_lowercase().as_str() {
            "respond-async" => Some(0),
            "wait" => value.trim_matches([' ', '"']).parse().ok(),
            _ => None,
        }
    });
    waits.max().map(Duration::from_secs)
}
