//! What to change when a cloud refuses a request. Its own message seldom says which setting chose the region or the identity.

use halo_core::Culprit;

use super::api_error::ApiError;
use crate::config::{Cloud, Endpoint};

/// Bedrock answers a wrong model id with a 400.
const WRONG_NAME: &[&str] = &["model identifier is invalid", "on-demand throughput", "valid model", "unknown model"];

/// The setting that the refusal is due to, on a cloud or elsewhere.
pub(super) fn culprit(rejection: &ApiError) -> Option<Culprit> {
    match rejection.status {
        _ if rejection.is_about_key() => Some(Culprit::Key),
        _ if rejection.is_spent() => None,
        Some(403) => Some(Culprit::Key),
        Some(404) => Some(Culprit::Name),
        Some(400) if rejection.says(WRONG_NAME) => Some(Culprit::Name),
        _ => None,
    }
}

/// `table` says where the provider's settings are.
pub(super) fn advice(endpoint: &Endpoint, model: &str, rejection: &ApiError, table: &str) -> Option<String> {
    let place = &endpoint.place;
    Some(match (culprit(rejection)?, endpoint.cloud?) {
        (Culprit::Key, cloud) => {
            let right = match cloud {
                Cloud::Azure if endpoint.access.identity.is_none() => "access",
                Cloud::Azure => "the role Cognitive Services OpenAI User",
                Cloud::Bedrock => "the permission `bedrock:InvokeModelWithResponseStream`",
                Cloud::Vertex => "the role `roles/aiplatform.user`",
            };
            format!("{}; it needs {right} for {place}", endpoint.access.advice(table))
        }
        (Culprit::Name, Cloud::Azure) => {
            format!("check that {place} has a deployment named `{model}`; its name need not be the model's")
        }
        (Culprit::Name, Cloud::Bedrock) => format!(
            "check that {place} has `{model}`; most newer models need an inference profile's id, which starts with \
             `global.`, `us.` or `eu.`"
        ),
        (Culprit::Name, Cloud::Vertex) => format!("check that `{model}` is offered and enabled in {place}"),
    })
}
