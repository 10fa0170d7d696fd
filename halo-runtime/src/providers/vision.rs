//! Which models take pictures, how many each API takes, and where they go in a conversation.

use std::collections::HashMap;
use std::time::Duration;

use halo_core::Failure;
use halo_core::effect::{Attachment, Message, ModelRequest};
use reqwest::Client;
use serde::Deserialize;

use super::quirks::{Quirk, Quirks};
use super::wire;
use crate::config::{Api, Endpoint};
use crate::documents::Documents;
use crate::pictures::{Limits, Picture, Renderer};

const MEGABYTE: usize = 1_000_000;
const SHOW_TIMEOUT: Duration = Duration::from_secs(30);
/// Parts of the names of the Claude models whose context is 200,000 tokens.
const SHORT_CLAUDES: &[&str] = &["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"];

/// A request's pictures, by the index of their message and, in tool results, of their result.
#[derive(Default)]
pub(super) struct Pictures(HashMap<(usize, usize), Vec<Picture>>);

impl Pictures {
    pub async fn of(
        request: &ModelRequest,
        endpoint: &Endpoint,
        quirks: &Quirks,
        (documents, renderer): (&Documents, &Renderer),
    ) -> Result<Self, Failure> {
        let own = request.earlier.examples + request.earlier.history;
        let mut placed: Vec<_> = request.attachments.iter().map(|attachment| ((own, 0), attachment)).collect();
        for (index, message) in request.messages.iter().enumerate() {
            let Message::ToolResults(results) = message else { continue };
            for (number, result) in results.iter().enumerate() {
                placed.extend(result.attachments.iter().map(|attachment| ((index, number), attachment)));
            }
        }
        let (places, attachments): (Vec<_>, Vec<&Attachment>) = placed.into_iter().unzip();
        let limits = limits(request, endpoint, quirks);
        let all = renderer.pictures(documents, &attachments, limits, &request.model.id).await?;
        let mut pictures = Self::default();
        for (place, more) in places.into_iter().zip(all) {
            pictures.0.entry(place).or_default().extend(more);
        }
        Ok(pictures)
    }

    pub fn in_message(&self, message: usize) -> &[Picture] {
        self.in_result(message, 0)
    }

    pub fn in_result(&self, message: usize, result: usize) -> &[Picture] {
        self.0.get(&(message, result)).map_or(&[], Vec::as_slice)
    }

    /// Those of all the results in a message.
    pub fn in_results(&self, message: usize, results: usize) -> impl Iterator<Item = &Picture> {
        (0..results).flat_map(move |result| self.in_result(message, result))
    }

    pub fn all(&self) -> impl Iterator<Item = &Picture> {
        self.0.values().flatten()
    }
}

fn limits(request: &ModelRequest, endpoint: &Endpoint, quirks: &Quirks) -> Limits {
    let (megabytes, pages) = match endpoint.api_of(&request.model.name) {
        Api::Anthropic if SHORT_CLAUDES.iter().any(|part| request.model.name.contains(part)) => (32, 100),
        Api::Anthropic => (32, 600),
        Api::Converse => (20, 20),
        Api::Gemini => (50, 1_000),
        // Ollama states no limit, so it is given OpenAI's.
        Api::Chat | Api::Responses | Api::Ollama => (50, 1_500),
    };
    // The limit is on the whole body, of which the rest is about as long as the request in JSON.
    let rest = serde_json::to_vec(request).map_or(0, |json| json.len());
    let takes_pdf = endpoint.takes_pdf && !quirks.has(&Quirk::NoPdf);
    Limits { bytes: (megabytes * MEGABYTE).saturating_sub(rest), pages, takes_pdf }
}

/// Whether Ollama lists `vision` among the model's capabilities. It has to be asked, because some of its versions
/// drop an image without an error. `None` if it gives no answer.
pub(super) async fn ask_ollama(client: &Client, endpoint: &Endpoint, model: &str) -> Option<bool> {
    #[derive(Deserialize)]
    struct Shown {
        capabilities: Option<Vec<String>>,
    }
    let body = serde_json::json!({ "model": model }).to_string();
    let request = client.post(wire::url(endpoint, &["api", "show"])).timeout(SHOW_TIMEOUT).body(body);
    let response =
        endpoint.send(request.header("content-type", "application/json")).await.ok()?.error_for_status().ok()?;
    let shown: Shown = serde_json::from_slice(&response.bytes().await.ok()?).ok()?;
    Some(shown.capabilities.into_iter().flatten().any(|capability| capability == "vision"))
}
