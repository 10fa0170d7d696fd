//! A provider's embeddings: OpenAI's format, which compatible servers share, Gemini's and Ollama's.

use halo_core::effect::{EffectError, Model, Usage};
use halo_core::search::unit;
use halo_core::{ErrorKind, Failure};
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;
use url::Url;

use super::exchange::{DOCUMENT_BYTES, STALL, TransportError, successful};
use super::send::SendError;
use super::verdict::{self, Subject};
use super::{BYTES_PER_TOKEN, Providers, wire};
use crate::config::{Api, Endpoint, Tokens};
use crate::telemetry::trace_headers;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Document,
    Query,
}

/// The fields of all three formats, whose names do not clash.
#[derive(Deserialize)]
struct Reply {
    #[serde(alias = "data")]
    embeddings: Vec<Embedding>,
    #[serde(alias = "usageMetadata")]
    usage: Option<Counts>,
    prompt_eval_count: Option<u64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of numbers")]
enum Embedding {
    Bare(Vec<f32>),
    Wrapped {
        #[serde(alias = "embedding")]
        values: Vec<f32>,
        index: Option<usize>,
    },
}

#[derive(Deserialize)]
struct Counts {
    #[serde(alias = "promptTokenCount")]
    prompt_tokens: Option<u64>,
    /// OpenRouter's.
    cost: Option<f64>,
}

impl Providers {
    /// One request, which gives a unit vector for each text.
    pub async fn embed(
        &self,
        model: &Model,
        texts: &[&str],
        purpose: Purpose,
    ) -> Result<(Vec<Vec<f32>>, Usage), EffectError> {
        let server = self.server(model)?;
        let endpoint = &server.endpoint;
        let (url, body) = request(endpoint, model, texts, purpose)?;
        let client = self.clients.for_url(&url).map_err(|why| EffectError::new(ErrorKind::ProviderError, why))?;
        let request = client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string());

        let _slot = server.gate.enter().await;
        let stall = endpoint.stall.unwrap_or(STALL);
        let (limit, expired) = match endpoint.deadline.filter(|deadline| *deadline < stall) {
            Some(deadline) => (deadline, TransportError::Overdue(deadline)),
            None => (stall, TransportError::Stalled(stall)),
        };
        let fault = |error| {
            if let TransportError::Rejected(rejection) = &error {
                server.slow_down(rejection);
            }
            verdict::fault(&Subject { model, endpoint, call: None }, error, false)
        };
        let reply = timeout(limit, exchange(endpoint, request)).await.unwrap_or(Err(expired)).map_err(fault)?;

        // With no count, the cost is estimated, so that it still counts towards `MaxSpend`.
        let counts = reply.usage.as_ref();
        let counted = counts.and_then(|it| it.prompt_tokens).or(reply.prompt_eval_count).filter(|count| *count > 0);
        let bytes = texts.iter().map(|text| text.len() as u64).sum::<u64>();
        let input = counted.unwrap_or(bytes.div_ceil(BYTES_PER_TOKEN));
        let cost = counts.and_then(|it| it.cost).filter(|cost| *cost >= 0.0);
        let cost = cost.or_else(|| self.config.cost(model, Tokens { input, ..Tokens::default() }));
        let usage = Usage { input_tokens: input, cost, ..Usage::default() };
        match in_order(reply.embeddings, texts.len()) {
            Ok(vectors) => Ok((vectors, usage)),
            Err(what) => {
                let message = format!("`{}` answered with {what}", model.id);
                Err(EffectError { usage, ..EffectError::new(ErrorKind::ProviderError, message) })
            }
        }
    }
}

fn request(endpoint: &Endpoint, model: &Model, texts: &[&str], purpose: Purpose) -> Result<(Url, Value), Failure> {
    Ok(match endpoint.api {
        Api::Chat | Api::Responses => (
            wire::url(endpoint, &["embeddings"]),
            json!({ "model": model.name, "input": texts, "encoding_format": "float" }),
        ),
        // Vertex has a format of its own for embeddings.
        Api::Gemini if endpoint.cloud.is_none() => {
            let name = model.name.strip_prefix("models/").unwrap_or(&model.name);
            let task = if purpose == Purpose::Query { "RETRIEVAL_QUERY" } else { "RETRIEVAL_DOCUMENT" };
            let one = |text| json!({ "model": format!("models/{name}"), "content": { "parts": [{ "text": text }] }, "taskType": task });
            let url = wire::url(endpoint, &["v1beta", "models", &format!("{name}:batchEmbedContents")]);
            (url, json!({ "requests": texts.iter().map(one).collect::<Vec<_>>() }))
        }
        // By default Ollama drops the end of a text that is too long for the model, which could then never be found.
        Api::Ollama => {
            let body = json!({ "model": model.name, "input": texts, "truncate": purpose == Purpose::Query });
            (wire::url(endpoint, &["api", "embed"]), body)
        }
        _ => {
            let message = format!("`{}` cannot be an encoder, because Halo has no embeddings for its API", model.id);
            return Err(Failure::new(ErrorKind::ProviderError, message));
        }
    })
}

async fn exchange(endpoint: &Endpoint, request: reqwest::RequestBuilder) -> Result<Reply, TransportError> {
    let mut response = successful(endpoint.send(request.headers(trace_headers())).await?).await?;
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(SendError::from)? {
        body.extend_from_slice(&piece);
        if body.len() > DOCUMENT_BYTES {
            return Err(TransportError::TooLarge);
        }
    }
    serde_json::from_slice(&body).map_err(|error| {
        let document = String::from_utf8_lossy(&body).into_owned();
        match serde_json::from_str::<Value>(&document).is_ok_and(|json| !json["error"].is_null()) {
            true => TransportError::reported(&document),
            false => TransportError::Unreadable { reason: error.to_string(), document },
        }
    })
}

/// The vectors at unit length and in the order of the texts, or what is wrong with them.
fn in_order(embeddings: Vec<Embedding>, count: usize) -> Result<Vec<Vec<f32>>, String> {
    if embeddings.len() != count {
        return Err(format!("{} embeddings for {count} texts", embeddings.len()));
    }
    let numbered = embeddings.into_iter().enumerate().map(|(position, embedding)| match embedding {
        Embedding::Bare(values) => (position, values),
        Embedding::Wrapped { values, index } => (index.unwrap_or(position), values),
    });
    let mut numbered: Vec<_> = numbered.collect();
    numbered.sort_by_key(|(index, _)| *index);
    if !numbered.iter().map(|(index, _)| *index).eq(0..count) {
        return Err("embeddings whose `index` does not say which text each is for".into());
    }
    if numbered.windows(2).any(|pair| pair[0].1.len() != pair[1].1.len()) {
        return Err("embeddings of different lengths".into());
    }
    let vectors = numbered.iter().map(|(_, values)| unit(values)).collect::<Option<_>>();
    vectors.ok_or_else(|| "an embedding that is empty, all zeros or not finite".into())
}
