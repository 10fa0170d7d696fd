//! The Evaluate tab: runs a draft on a review's labels, and keeps those results and the saved ones that the page opens.

use std::sync::PoisonError;

use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use futures::StreamExt;
use halo_runtime::data::read_long_json;
use halo_runtime::evaluation::report::{PerRow, Report};
use halo_runtime::evaluation::{Evaluation, Options, Spending, Subject, compare_rows};
use halo_runtime::{CancellationToken, ErrorKind, Failure, Program, ReplyCache, Value, files};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use tokio::task::block_in_place;

use super::library::Draft;
use super::{Answer, Playground, Shared, json_lines, parse, reply};
use crate::arguments::from_text;
use crate::batch::DEFAULT_CONCURRENCY;
use crate::serve::body::{self, JsonBody, MAX_UPLOAD_BYTES};
use crate::serve::refusal::HttpError;

/// One evaluation on one model.
pub struct Kept {
    /// The saved file, or the rows that it was run on here.
    origin: String,
    entry: Entry,
    /// The entry as `halo eval --json` has it.
    whole: Value,
}

/// What the page shows of an entry of `halo eval --json`.
#[derive(Serialize, Deserialize)]
struct Entry {
    name: String,
    model: String,
    rows: u64,
    failed: u64,
    cost: Option<f64>,
    latency_ms: Option<Value>,
    overall: Option<Value>,
    fields: Option<Value>,
    exact: Option<Value>,
    scores: Value,
    #[serde(default)]
    answered_by: Vec<Value>,
    expectations: Vec<Value>,
    worst: Vec<WorstRow>,
    #[serde(skip_serializing)]
    per_row: PerRow,
}

#[derive(Serialize, Deserialize)]
struct WorstRow {
    line: u64,
    input: String,
    error: Option<String>,
    differences: Vec<Difference>,
}

#[derive(Serialize, Deserialize)]
struct Difference {
    field: String,
    #[serde(serialize_with = "as_text")]
    expected: Value,
    #[serde(serialize_with = "as_text")]
    given: Value,
}

/// JavaScript would round a long number.
fn as_text<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

impl Playground {
    /// Gives the index of the first of them.
    fn keep(&self, origin: &str, entries: &[Value]) -> serde_json::Result<usize> {
        let read = |whole: &Value| {
            Ok(Kept { origin: origin.into(), entry: serde_json::from_str(&whole.to_string())?, whole: whole.clone() })
        };
        let entries = entries.iter().map(read).collect::<serde_json::Result<Vec<_>>>()?;
        let mut kept = self.evaluations.lock().unwrap_or_else(PoisonError::into_inner);
        let first = kept.len();
        kept.extend(entries);
        Ok(first)
    }

    fn with_kept<T>(&self, look: impl FnOnce(&[Kept]) -> Option<T>) -> Result<T, HttpError> {
        let found = block_in_place(|| look(&self.evaluations.lock().unwrap_or_else(PoisonError::into_inner)));
        found.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "there is no such result"))
    }
}

pub async fn list(State(playground): Shared) -> Answer {
    #[derive(Serialize)]
    struct Listed<'a> {
        origin: &'a str,
        entry: &'a Entry,
    }
    playground.with_kept(|kept| {
        Some(reply(kept.iter().map(|Kept { origin, entry, .. }| Listed { origin, entry }).collect::<Vec<_>>()))
    })?
}

/// One result as a file that `--baseline` reads.
pub async fn export(State(playground): Shared, Path(index): Path<usize>) -> Answer {
    let whole = playground.with_kept(|kept| Some(kept.get(index)?.whole.clone()))?;
    reply(Value::object([("evals", Value::from_iter([whole]))]))
}

pub async fn compare(State(playground): Shared, Path((after, before)): Path<(usize, usize)>) -> Answer {
    reply(playground.with_kept(|kept| {
        let [before, after] = [kept.get(before)?, kept.get(after)?].map(|kept| &kept.entry);
        Some(compare_rows(&before.model, &before.per_row, &after.per_row))
    })?)
}

#[derive(Deserialize)]
pub struct Saved {
    name: String,
}

/// The body is a file that `halo eval --json` wrote.
pub async fn open(State(playground): Shared, Query(Saved { name }): Query<Saved>, request: Request) -> Answer {
    let refuse = |cause: &dyn std::fmt::Display| {
        HttpError::bad_request(format!("`{name}` is not a result of `halo eval --json`: {cause}"))
    };
    let (bytes, _memory) = body::read(request, MAX_UPLOAD_BYTES).await?;
    let saved = read_long_json(&String::from_utf8_lossy(&bytes)).map_err(|error| refuse(&error))?;
    let entries = saved.get("evals").and_then(Value::as_array).filter(|entries| !entries.is_empty());
    let entries = entries.ok_or_else(|| refuse(&"it has no `evals`"))?;
    reply(block_in_place(|| playground.keep(&name, entries)).map_err(|error| refuse(&error))?)
}

#[derive(Deserialize)]
struct Launch {
    #[serde(flatten)]
    draft: Draft,
    batch: i64,
    model: Option<String>,
}

/// Answers with a `progress` event for each row, and then `evaluated`. It stops when the page stops listening.
pub async fn run(State(playground): Shared, body: JsonBody) -> Answer {
    let Launch { draft, batch, model } = parse(&body)?;
    let (name, rows, column) = playground.with_review(batch, false, |review| {
        let (rows, column) = review.labelled_file();
        Ok((review.batch.pipeline.clone(), rows.to_owned(), column.to_owned()))
    })?;
    let program = playground.compile(&draft)?;
    let pipeline = program.pipeline(&name).map_err(|_| {
        HttpError::bad_request(format!(
            "these labels are for the pipeline `{name}`, which the program in the editor lacks"
        ))
        .with_help("open that program in the Run tab, or start `halo playground` with its file")
    })?;
    let chosen = model.iter().fold(program.clone(), Program::with_model);
    playground.require_allowed(&chosen, &chosen.job_for(pipeline, Value::Null)?)?;
    let options = Options {
        reading: Default::default(),
        read_cell: from_text,
        limit: None,
        repeat: 1,
        concurrency: DEFAULT_CONCURRENCY,
        allows_writes: false,
        cache: Some(ReplyCache::open(None)?),
        spending: Spending::new(None),
    };

    let ((sender, lines), stop) = (futures::channel::mpsc::unbounded(), CancellationToken::new());
    let (stopped, guard) = (stop.clone(), stop.drop_guard());
    let send = move |line: serde_json::Value| drop(sender.unbounded_send(serde_json::to_string(&line)));
    // An evaluation's future is not `Send`, so it gets a thread of its own.
    tokio::task::spawn_blocking(move || {
        let work = async {
            let subject = Subject::Labelled { pipeline, shared: Value::object([]), columns: &[column] };
            let evaluation = Evaluation::prepare(&program, subject, &rows, &options).await?;
            let (mut done, total) = (0, evaluation.row_ids().len());
            let on_row = |_| {
                done += 1;
                send(json!({ "event": "progress", "done": done, "total": total }));
            };
            evaluation.run(&evaluation.candidate(model.as_deref())?, on_row).await
        };
        let keep = |report: Report| {
            let whole = serde_json::to_string(&report).and_then(|text| serde_json::from_str(&text));
            let kept = whole.and_then(|whole| playground.keep(&files::shown(&rows.to_string_lossy()), &[whole]));
            kept.map_err(|error| Failure::new(ErrorKind::EvaluationError, error.to_string()))
        };
        match tokio::runtime::Handle::current().block_on(stopped.run_until_cancelled(work)).map(|it| it.and_then(keep))
        {
            Some(Ok(index)) => send(json!({ "event": "evaluated", "index": index })),
            Some(Err(failure)) => send(json!(failure)),
            None => {}
        }
    });
    // The body owns the guard, so the evaluation stops when the connection closes.
    Ok(json_lines(lines.inspect(move |_| {
        let _ = &guard;
    })))
}
