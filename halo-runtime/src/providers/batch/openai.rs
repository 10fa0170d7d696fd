//! OpenAI's Batch API, whose requests and results are files of JSON Lines.

use std::collections::HashMap;

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::api::{BatchApi, BatchError, Label, Page, Remote, Result, Status, TRANSFER_TIMEOUT};
use super::{Outcome, Route};

/// The most requests and bytes in a batch.
pub(super) const LIMITS: (usize, usize) = (50_000, 200_000_000);
/// The key of a batch's metadata that holds its token.
const TOKEN_KEY: &str = "halo_submission";

#[derive(Deserialize)]
pub(super) struct Batch {
    id: String,
    created_at: i64,
    status: String,
    metadata: Option<HashMap<String, String>>,
    input_file_id: Option<String>,
    output_file_id: Option<String>,
    error_file_id: Option<String>,
    errors: Option<Errors>,
}

#[derive(Deserialize)]
struct Errors {
    data: Option<Vec<Problem>>,
}

#[derive(Default, Deserialize)]
struct Problem {
    code: Option<String>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct File {
    id: String,
    filename: Option<String>,
}

fn file_name(token: &str) -> String {
    format!("halo-{token}.jsonl")
}

pub(super) async fn create(
    api: &BatchApi,
    route: &Route,
    token: &str,
    requests: impl Iterator<Item = (String, String)>,
) -> Result<String> {
    let endpoint = if route.is_responses { "/v1/responses" } else { "/v1/chat/completions" };
    // No line of JSON starts with `--`, so none can be taken for the boundary.
    let part = format!("--{token}\r\nContent-Disposition: form-data; name=");
    let mut form = format!("{part}\"purpose\"\r\n\r\nbatch\r\n{part}\"file\"; filename=\"{}\"\r\n", file_name(token));
    form += "Content-Type: application/jsonl\r\n\r\n";
    for (id, body) in requests {
        // JSON that a model wrote, and that is sent back as it came, may have line breaks between its tokens.
        let body = body.replace(['\n', '\r'], " ");
        form += &format!("{{\"custom_id\":\"{id}\",\"method\":\"POST\",\"url\":\"{endpoint}\",\"body\":{body}}}\n");
    }
    form += &format!("\r\n--{token}--\r\n");
    let upload = api.request(Method::POST, &["files"]).timeout(TRANSFER_TIMEOUT).body(form);
    let file: File = api.json(upload.header(CONTENT_TYPE, format!("multipart/form-data; boundary={token}"))).await?;
    let batch = json!({
        "input_file_id": file.id, "endpoint": endpoint, "completion_window": "24h", "metadata": { TOKEN_KEY: token },
    });
    Ok(api.json::<Batch>(api.batches(Method::POST, &[]).json(&batch)).await?.id)
}

pub(super) async fn delete_upload(api: &BatchApi, token: &str) -> Result<()> {
    // One page holds the newest 10,000.
    let files: Page<File> = api.json(api.request(Method::GET, &["files"]).query(&[("purpose", "batch")])).await?;
    for file in files.data.iter().filter(|file| file.filename == Some(file_name(token))) {
        api.remove(api.request(Method::DELETE, &["files", &file.id])).await?;
    }
    Ok(())
}

pub(super) fn describe(api: &BatchApi, batch: Batch) -> Remote {
    let outputs: Vec<_> = batch.output_file_id.into_iter().chain(batch.error_file_id).collect();
    let status = match batch.status.as_str() {
        "failed" if outputs.is_empty() => {
            let Problem { code, message } = batch.errors.and_then(|it| it.data?.into_iter().next()).unwrap_or_default();
            let is_full = code.as_deref() == Some("token_limit_exceeded");
            let variant = if is_full { BatchError::QueueFull } else { BatchError::Refused };
            Status::Failed(variant(format!("refused a batch: {}", api.quote(&message.or(code).unwrap_or_default()))))
        }
        "completed" | "failed" => Status::Ended(Outcome::Missing),
        "expired" => Status::Ended(Outcome::Expired),
        "cancelled" => Status::Ended(Outcome::Cancelled),
        _ => Status::Running,
    };
    let label = Label::Token(batch.metadata.and_then(|mut metadata| metadata.remove(TOKEN_KEY)));
    let created = batch.created_at.saturating_mul(1_000_000);
    Remote { id: batch.id, created, status, label, outputs, input: batch.input_file_id }
}

/// Reads a line of an output file or an error file.
pub(super) fn outcome(line: &[u8]) -> serde_json::Result<(String, Outcome)> {
    #[derive(Deserialize)]
    struct ResultLine<'a> {
        custom_id: String,
        #[serde(borrow)]
        response: Option<Response<'a>>,
        error: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Response<'a> {
        status_code: u16,
        #[serde(borrow)]
        body: &'a RawValue,
    }
    let ResultLine { custom_id, response, error } = serde_json::from_slice(line)?;
    let outcome = match (error, response) {
        (Some(error), _) => match serde_json::from_str::<Problem>(error.get()).unwrap_or_default().code.as_deref() {
            Some("batch_expired") => Outcome::Expired,
            Some("batch_cancelled") => Outcome::Cancelled,
            _ => Outcome::Rejected { status: None, body: error.get().into() },
        },
        (None, Some(Response { status_code: 200, body })) => Outcome::Reply(body.get().into()),
        (None, Some(Response { status_code, body })) => {
            Outcome::Rejected { status: Some(status_code), body: body.get().into() }
        }
        (None, None) => Outcome::Missing,
    };
    Ok((custom_id, outcome))
}
