//! Finds a response's id and model, in a whole body or an event of any API.

use serde::Deserialize;

use crate::telemetry::ResponseIdentity;

#[derive(Deserialize)]
struct Names {
    #[serde(alias = "responseId")]
    id: Option<String>,
    #[serde(alias = "modelVersion")]
    model: Option<String>,
    /// Where the first event of Anthropic's stream, or of the Responses API's, has them.
    #[serde(alias = "response")]
    message: Option<Box<Names>>,
}

pub(in crate::providers) fn identity(document: &[u8]) -> Option<ResponseIdentity> {
    let outer: Names = serde_json::from_slice(document).ok()?;
    let Names { id, model, .. } = if outer.model.is_some() { outer } else { *outer.message? };
    // Azure opens a stream with an event in which both are empty.
    let [id, model] = [id, model].map(|name| name.filter(|name| !name.is_empty()));
    (id.is_some() || model.is_some()).then_some(ResponseIdentity { id, model })
}
