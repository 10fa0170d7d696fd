//! What is known in advance about the settings that an API or a model takes. `quirks` learns the rest from refusals.

use halo_check::ir::{Effort, Settings};
use halo_core::effect::{Model, ModelRequest};
use halo_core::{ErrorKind, Failure};

use super::quirks::{Quirk, Quirks};
use super::wire;
use crate::config::Api;

/// The most stop sequences that every API takes.
const STOP_SEQUENCES: usize = 4;

/// These reason unless `effort` is `none`, and take neither sampling settings while they do, nor ever `stop`.
const OPENAI_REASONERS: &[&str] = &["gpt-5.5", "gpt-5.6", "gpt-6"];
const CLAUDES_WITHOUT_SAMPLING: &[&str] = &[
    "claude-opus-4-7",
    "claude-opus-4-8",
    "claude-opus-5",
    "claude-sonnet-5",
    "claude-haiku-5",
    "claude-fable-5",
    "claude-mythos-5",
];
/// These accept sampling settings and then ignore them, so no refusal would tell.
const GEMINIS_WITHOUT_SAMPLING: &[&str] =
    &["gemini-3.5-flash", "gemini-3.6-flash", "gemini-3.7-flash", "gemini-3.8-flash", "gemini-4"];

/// Whether the model's name begins with one of these. A gateway may put the vendor's name before it.
pub(super) fn is_among(model: &Model, families: &[&str]) -> bool {
    let name = model.name.rsplit('/').next().unwrap_or_default();
    // OpenRouter writes `claude-opus-4.7` for `claude-opus-4-7`.
    let dashed = name.replace('.', "-");
    // Bedrock writes `us.anthropic.claude-opus-5`.
    let starts = || name.match_indices('.').map(|(dot, _)| &name[dot + 1..]).chain([name, &dashed]);
    families.iter().any(|family| starts().any(|start| start.starts_with(family)))
}

/// Fails if the API has no word for this level. Whether the model has the level is for its server to say.
pub(crate) fn check_effort(model: &Model, api: Api, effort: Effort) -> Result<(), Failure> {
    let nearest = match (api, effort) {
        (Api::Anthropic | Api::Converse | Api::Ollama, Effort::Minimal) => Effort::Low,
        (Api::Converse, Effort::None) if !is_among(model, &["claude"]) => Effort::Low,
        (Api::Gemini, Effort::Max) => Effort::XHigh,
        (Api::Ollama, Effort::XHigh) => Effort::High,
        _ => return Ok(()),
    };
    let message = format!("`{}` cannot honour `effort: {}`: its API has no such level", model.id, effort.name());
    Err(Failure::new(ErrorKind::ProviderError, message).with_help(format!("the nearest is `{}`", nearest.name())))
}

/// The settings to send. `left_out` is told the name of each that is known not to work, and why.
pub(super) fn to_send(
    request: &ModelRequest,
    api: Api,
    quirks: &Quirks,
    mut left_out: impl FnMut(&'static str, &str),
) -> Settings {
    let mut settings = quirks.settings(&request.settings);
    if !wire::has_seed(api) && settings.seed.take().is_some() {
        left_out("seed", "its API has no such setting");
    }
    if let Some(why) = why_no_sampling(&request.model, settings.effort) {
        for (name, value) in [("temperature", &mut settings.temperature), ("top_p", &mut settings.top_p)] {
            if value.take().is_some() {
                left_out(name, why);
            }
        }
    }
    // The machine cuts the answer in any case, so sending `stop` only saves tokens. With tools it is not sent, because
    // a server would also stop in the middle of a call's arguments. Anthropic refuses a sequence of only whitespace.
    let takes_stop =
        request.tools.is_empty() && !quirks.has(&Quirk::NoStop) && !is_among(&request.model, OPENAI_REASONERS);
    settings
        .stop
        .retain(|stop| takes_stop && (!matches!(api, Api::Anthropic | Api::Converse) || !stop.trim().is_empty()));
    settings.stop.truncate(STOP_SEQUENCES);
    settings
}

fn why_no_sampling(model: &Model, effort: Option<Effort>) -> Option<&'static str> {
    if is_among(model, OPENAI_REASONERS) && effort != Some(Effort::None) {
        Some("it takes sampling settings only with `effort: none`")
    } else if is_among(model, CLAUDES_WITHOUT_SAMPLING) || is_among(model, GEMINIS_WITHOUT_SAMPLING) {
        Some("its sampling is fixed")
    } else {
        None
    }
}
