//! Anthropic's Message Batches API.

use std::collections::HashMap;

use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;

use super::api::{BatchApi, Label, Remote, Result, Status, TRANSFER_TIMEOUT};
use super::{Outcome, Route};
use crate::providers::wire::ANTHROPIC_VERSION;

/// The most requests and bytes in a batch.
pub(super) const LIMITS: (usize, usize) = (100_000, 256_000_000);

#[derive(Deserialize)]
pub(super) struct Batch {
    id: String,
    #[serde(deserialize_with = "microseconds")]
    created_at: i64,
    processing_status: String,
    request_counts: HashMap<String, u32>,
}

fn microseconds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<i64, D::Error> {
    Ok(String::deserialize(deserializer)?.parse::<Timestamp>().map_err(D::Error::custom)?.as_microsecond())
}

pub(super) fn request(api: &BatchApi, method: Method, path: &[&str], route: Option<&Route>) -> RequestBuilder {
    let (name, value) = route.and_then(|route| route.version).unwrap_or(("anthropic-version", ANTHROPIC_VERSION));
    api.request(method, &[&["v1", "messages", "batches"], path].concat()).header(name, value)
}

pub(super) async fn create(
    api: &BatchApi,
    route: &Route,
    requests: impl Iterator<Item = (String, String)>,
) -> Result<String> {
    let mut batch = String::from(r#"{"requests":["#);
    for (position, (id, body)) in requests.enumerate() {
        batch += &format!(r#"{}{{"custom_id":"{id}","params":{body}}}"#, if position == 0 { "" } else { "," });
    }
    let request = request(api, Method::POST, &[], Some(route)).timeout(TRANSFER_TIMEOUT);
    Ok(api.json::<Batch>(request.header(CONTENT_TYPE, "application/json").body(batch + "]}")).await?.id)
}

pub(super) fn describe(batch: Batch) -> Remote {
    let status = if batch.processing_status == "ended" { Status::Ended(Outcome::Missing) } else { Status::Running };
    let label = Label::Size(batch.request_counts.values().map(|count| *count as usize).sum());
    Remote { id: batch.id, created: batch.created_at, status, label, outputs: Vec::new(), input: None }
}

/// Reads a line of a batch's results.
pub(super) fn outcome(line: &[u8]) -> serde_json::Result<(String, Outcome)> {
    #[derive(Deserialize)]
    struct ResultLine<'a> {
        custom_id: String,
        #[serde(borrow)]
        result: Ending<'a>,
    }
    #[derive(Deserialize)]
    struct Ending<'a> {
        r#type: &'a str,
        message: Option<&'a RawValue>,
        error: Option<&'a RawValue>,
    }
    let ResultLine { custom_id, result } = serde_json::from_slice(line)?;
    let outcome = match (result.r#type, result.message, result.error) {
        ("succeeded", Some(message), _) => Outcome::Reply(message.get().into()),
        ("errored", _, Some(error)) => Outcome::Rejected { status: None, body: error.get().into() },
        ("expired", ..) => Outcome::Expired,
        ("canceled", ..) => Outcome::Cancelled,
        _ => Outcome::Missing,
    };
    Ok((custom_id, outcome))
}
