//! The Review tab: a stored batch's rows a window at a time, and the labels that a person gives them.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use halo_runtime::data::link_evidence;
use halo_runtime::review::{Review, Row, RowState, labels_path};
use halo_runtime::store::{Concern, StoredBatch, Task};
use halo_runtime::{Ending, files};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::fields::Node;
use super::runs::{bare, output_of};
use super::{Answer, Playground, Shared, parse, reply, sources};
use crate::serve::body::JsonBody;
use crate::serve::refusal::HttpError;

/// How many rows the page lists at once.
const WINDOW: usize = 50;

pub async fn batches(State(playground): Shared) -> Answer {
    let describe = |batch: &StoredBatch| {
        let labels = labels_path(batch, playground.library.folder());
        let name = batch.output.as_ref().map_or(batch.input.as_str().into(), |path| path.to_string_lossy());
        json!({
            "id": batch.id,
            "name": files::shown(&name),
            "pipeline": batch.pipeline,
            "updated": batch.updated,
            "labels": files::shown(&labels.to_string_lossy()),
            "has_labels": labels.metadata().is_ok_and(|file| file.len() > 0),
        })
    };
    reply(block_in_place(|| playground.store.batches())?.iter().map(describe).collect::<Vec<_>>())
}

#[derive(Deserialize)]
pub struct Window {
    /// Lists only the rows with this concern.
    only: Option<Concern>,
    /// The window is the one that has this index of the list.
    at: usize,
    /// Moves `at` on to the next row that has no label.
    #[serde(default)]
    to_unlabelled: bool,
    /// Reads the batch from the store again.
    #[serde(default)]
    afresh: bool,
}

pub async fn rows(State(playground): Shared, Path(batch): Path<i64>, Query(window): Query<Window>) -> Answer {
    playground.with_review(batch, window.afresh, |review| {
        let listed: Vec<_> =
            review.rows.iter().filter(|row| window.only.is_none_or(|only| row.concern == only)).collect();
        let mut at = window.at.min(listed.len().saturating_sub(1));
        if window.to_unlabelled {
            let waits = |row: &Row| matches!(row.state, RowState::Run { .. }) && review.label_of(row).is_none();
            at = (at..listed.len()).chain(0..at).find(|index| waits(listed[*index])).unwrap_or(at);
        }
        let start = at - at % WINDOW;
        let rows = listed.iter().skip(start).take(WINDOW).map(|row| playground.summary(review, row));
        let mut counts = BTreeMap::<_, usize>::new();
        review.rows.iter().for_each(|row| *counts.entry(row.concern).or_default() += 1);
        let (file, column) = review.labelled_file();
        reply(json!({
            "rows": rows.collect::<Result<Vec<_>, _>>()?,
            "start": start,
            "at": at,
            "listed": listed.len(),
            "counts": counts,
            "labelled": review.rows.iter().filter(|row| review.label_of(row).is_some()).count(),
            "is_finished": review.batch.is_finished,
            "file": files::shown(&file.to_string_lossy()),
            "column": column,
        }))
    })
}

pub async fn row(State(playground): Shared, Path((batch, position)): Path<(i64, u64)>) -> Answer {
    playground.with_review(batch, false, |review| {
        let row = review.row(position).ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "there is no such row"))?;
        let (task, digest) = match &row.state {
            RowState::Run { task, digest } => (playground.store.task(task)?, digest),
            RowState::Unread(error) => return reply(json!({ "unread": error })),
        };
        let evidence = task.ending.as_ref().map_or(&[][..], Ending::evidence);
        let fields = |value: Option<&_>| {
            let quotes = value.map(|value| link_evidence(value, evidence)).unwrap_or_default();
            Node::of(&review.program.types, review.result_type(), value, quotes)
        };
        reply(json!({
            "digest": digest,
            "task": bare(&task),
            "input": sources::describe(&playground.store.arguments(&task.id)?, evidence),
            "result": fields(task.ending.as_ref().and_then(output_of)),
            "label": review.label_of(row).map(|label| fields(Some(label))),
        }))
    })
}

#[derive(Deserialize)]
struct Labelling {
    digest: String,
    /// `None` takes the label away.
    label: Option<Node>,
}

pub async fn label(State(playground): Shared, Path((batch, position)): Path<(i64, u64)>, body: JsonBody) -> Answer {
    let Labelling { digest, label } = parse(&body)?;
    let label = label.as_ref().map(Node::to_value).transpose();
    let label = label.map_err(|error| HttpError::bad_request(error.to_string()))?;
    playground.with_review(batch, false, |review| reply(review.label(position, &digest, label.as_ref())?))
}

impl Playground {
    /// Only the batch that was asked for last stays open.
    pub(super) fn with_review<T>(
        &self,
        batch: i64,
        afresh: bool,
        act: impl FnOnce(&mut Review) -> Result<T, HttpError>,
    ) -> Result<T, HttpError> {
        block_in_place(|| {
            let mut open = self.review.lock().unwrap_or_else(PoisonError::into_inner);
            let review = match open.take().filter(|review| review.batch.id == batch && !afresh) {
                Some(review) => open.insert(review),
                None => open.insert(Review::open(&self.store, batch, self.library.folder())?),
            };
            review.refresh_labels()?;
            act(review)
        })
    }

    fn summary(&self, review: &Review, row: &Row) -> Result<Value, HttpError> {
        let (input, verdict) = match &row.state {
            RowState::Unread(error) => (error.message.clone(), None),
            RowState::Run { task, .. } => {
                let Task { ending, .. } = self.store.task(task)?;
                let is_result = |label| ending.as_ref().and_then(output_of) == Some(label);
                let verdict = review.label_of(row).map(|label| if is_result(label) { "accepted" } else { "changed" });
                (sources::preview(&self.store.arguments(task)?), verdict)
            }
        };
        Ok(json!({ "position": row.position, "concern": row.concern, "input": input, "verdict": verdict }))
    }
}
