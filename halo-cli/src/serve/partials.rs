//! Answers `POST /pipelines/NAME` with server-sent events: the run's partial results, and then its result.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, stream};
use halo_runtime::store::{Store, Task};
use halo_runtime::{Deltas, Ending, Job, Runtime};
use tokio::runtime::Handle;

use super::refusal::HttpError;
use super::routes::{Api, replay_header};
use super::uploads::Uploaded;
use super::view::Outcome;

pub const MEDIA_TYPE: &str = "text/event-stream";

/// A client that takes JSON just as gladly gets JSON, because one that is generated from OpenAPI lists both.
pub fn are_wanted(headers: &HeaderMap) -> bool {
    let quality = |wanted: &str| {
        let lines = headers.get_all(header::ACCEPT).into_iter().filter_map(|line| line.to_str().ok());
        let quality = lines.flat_map(|line| line.split(',')).find_map(|range| {
            let mut parts = range.split(';').map(str::trim);
            parts.next().filter(|name| name.eq_ignore_ascii_case(wanted))?;
            Some(parts.find_map(|part| part.strip_prefix("q=")?.parse::<f32>().ok()).unwrap_or(1.0))
        });
        quality.unwrap_or(0.0)
    };
    quality(MEDIA_TYPE) > quality("application/json")
}

/// `runtime` is the one that will run the job. `limit` is how long the caller waits.
pub async fn respond(
    api: Arc<Api>,
    runtime: Runtime,
    job: (Job, Uploaded),
    key: Option<String>,
    limit: Option<Duration>,
) -> Result<Response, HttpError> {
    // On a task of its own, so that a caller who leaves while the job is being stored still cancels it.
    let queued = tokio::spawn(async move {
        let (own_id, deltas) = (job.0.id().to_owned(), runtime.watch(job.0.id()));
        let id = api.queue(job, key.as_deref()).await?;
        let is_starter = id == own_id;
        let deltas = if is_starter { deltas } else { runtime.watch(&id) };
        let caller =
            Caller { store: api.store.clone(), id: id.clone(), tokio: Handle::current(), is_starter, is_waiting: true };
        Ok::<_, HttpError>((caller, deltas, async move { api.wait(&id, limit).await }.boxed()))
    });
    let queued = queued.await.map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    let (caller, deltas, settled) = queued??;
    // The second keeps nginx from holding the events back.
    let headers = [("location", format!("/tasks/{}", caller.id)), ("x-accel-buffering", "no".into())];
    let replayed = replay_header(!caller.is_starter);
    Ok((headers, replayed, Sse::new(events(caller, deltas, settled)).keep_alive(KeepAlive::default())).into_response())
}

/// The next event is made only when the connection has room for it, so a slow reader gets fewer and larger ones.
fn events(
    caller: Caller,
    deltas: Deltas,
    settled: BoxFuture<'static, Result<Task, HttpError>>,
) -> impl Stream<Item = Result<Event, axum::Error>> {
    let partial = |delta| Event::default().event("partial").json_data(delta);
    let batches = stream::unfold(Some((caller, deltas, settled)), move |state| async move {
        let (mut caller, mut deltas, mut settled) = state?;
        let task = tokio::select! {
            biased;
            task = &mut settled => task,
            delta = deltas.next_delta() => return Some((vec![partial(delta)], Some((caller, deltas, settled)))),
        };
        caller.is_waiting = false;
        let result = Event::default().event("result");
        let result = match task {
            Ok(task) => result.json_data(Outcome::of(&task)),
            Err(error) => result.json_data(Ending::Failed(*error.failure).summary(Some(&caller.id))),
        };
        Some((std::iter::from_fn(|| deltas.try_next()).map(partial).chain([result]).collect(), None))
    });
    batches.flat_map(stream::iter)
}

/// Cancels the task that it started if it is dropped while it still waits, which means that the connection has closed.
struct Caller {
    store: Store,
    id: String,
    tokio: Handle,
    is_starter: bool,
    is_waiting: bool,
}

impl Drop for Caller {
    fn drop(&mut self) {
        if self.is_starter && self.is_waiting {
            let (store, id) = (self.store.clone(), std::mem::take(&mut self.id));
            // This fails if the task has ended meanwhile, and nobody is left to tell.
            self.tokio.spawn(async move { store.cancel(&id).await.ok() });
        }
    }
}
