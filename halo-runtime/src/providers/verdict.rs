//! Turns the outcome of an exchange into a `Turn`, or into an `EffectError` that gives the cause but never the API key.

use halo_core::effect::{EffectError, Message, Model, RateLimit, Turn};
use halo_core::limits::VALUE_BYTES;
use halo_core::{Culprit, ErrorKind, Failure};
use url::{Position, Url};

use super::api_error::{ApiError, LONGEST_WAIT};
use super::cloud_advice;
use super::draft::Draft;
use super::exchange::{BLANK_PIECES, TransportError};
use super::finish::FinishReason;
use super::wire::{Call, MADE_UP_ID};
use crate::config::{Api, Endpoint};

const QUOTED_CHARACTERS: usize = 600;

/// Prepares a server's text for an error message: masks secrets, puts it on one line and limits its length.
pub(super) fn quote(endpoint: &Endpoint, text: &str) -> String {
    let text = endpoint.access.mask(text);
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let quoted: String = characters.by_ref().take(QUOTED_CHARACTERS).collect();
    if characters.next().is_some() { quoted + "…" } else { quoted }
}

/// The URL for display, without any password or query.
fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), url[Position::BeforeHost..Position::AfterPath].trim_end_matches('/'))
}

fn failed(model: &Model, what: String, help: Option<String>) -> EffectError {
    Failure::new(ErrorKind::ProviderError, format!("`{}` {what}", model.id)).with_optional_help(help).into()
}

fn due_to(mut fault: EffectError, culprit: Option<Culprit>) -> EffectError {
    fault.failure.culprit = culprit;
    fault
}

fn transient(fault: EffectError) -> EffectError {
    EffectError { transient: true, ..fault }
}

pub(super) fn turn(call: &Call, draft: Draft) -> Result<Turn, EffectError> {
    let quote = |text: &str| quote(call.endpoint, text);
    // llama-server's Responses API calls a reply complete even when the limit has cut it off.
    let limit_and_tokens = call.settings.max_tokens.zip(draft.tokens);
    let is_at_limit = limit_and_tokens.is_some_and(|(limit, tokens)| tokens.output >= u64::from(limit));
    let is_cut_off = is_at_limit && call.api == Api::Responses && !call.endpoint.is_vendor;
    // The answer ends at a stop sequence, so it is whole even if the model wrote on until the limit.
    let stop = draft.text.as_deref().and_then(|text| call.request.settings.stop_in(text));
    let has_stopped = stop.is_some() && draft.calls.is_empty();
    match if is_cut_off { FinishReason::Truncated } else { draft.stop.unwrap_or(FinishReason::Done) } {
        FinishReason::Done => {}
        FinishReason::Truncated if has_stopped => {}
        FinishReason::Truncated => {
            let limit = call.settings.max_tokens.map(|limit| format!(" (`max_tokens: {limit}`)")).unwrap_or_default();
            let what = format!("was cut off by the token limit{limit} before it finished its reply");
            let context = if call.api == Api::Ollama { " or `context_tokens` in halo.toml" } else { "" };
            return Err(failed(
                &call.request.model,
                what,
                Some(format!("raise `max_tokens`{context}, or ask for a shorter reply")),
            ));
        }
        FinishReason::Refused(reason) => {
            return Err(failed(&call.request.model, format!("refused to answer: {}", quote(&reason)), None));
        }
        FinishReason::Unusable(reason) => {
            return Err(failed(&call.request.model, format!("did not finish its reply: {}", quote(&reason)), None));
        }
        FinishReason::Interrupted(reason) => {
            return Err(transient(failed(
                &call.request.model,
                format!("broke off its reply: {}", quote(&reason)),
                None,
            )));
        }
    }

    // A model that has done its work with tools often has nothing to add.
    let follows_tools = matches!(call.request.messages.last(), Some(Message::ToolResults(_)));
    if draft.text.is_none() && draft.calls.is_empty() && !follows_tools {
        return Err(failed(&call.request.model, "sent an empty reply, with no content".into(), None));
    }
    let mut calls = draft.calls;
    for (index, tool_use) in calls.iter_mut().enumerate() {
        if tool_use.id.is_empty() {
            tool_use.id = format!("{MADE_UP_ID}{}_{index}", call.request.messages.len());
        }
        if tool_use.arguments.is_empty() {
            tool_use.arguments = "{}".into();
        }
    }
    let text = draft.text.unwrap_or_default();
    let text = call.format.and_then(|format| format.unwrapped(&text)).map(str::to_owned).unwrap_or(text);
    // The reasoning only has to be sent back to the provider when the turn has tool calls.
    Ok(Turn { text, echo: draft.echo.filter(|_| !calls.is_empty()), calls })
}

/// Whose request failed.
pub(super) struct Subject<'a> {
    pub model: &'a Model,
    pub endpoint: &'a Endpoint,
    /// `None` for a request for embeddings.
    pub call: Option<&'a Call<'a>>,
}

pub(super) fn fault(subject: &Subject, error: TransportError, had_begun: bool) -> EffectError {
    let Subject { model, endpoint, call } = *subject;
    let url = shown(&endpoint.url);
    let check_url = || Some(format!("check that {url} is the base URL of this provider's API"));
    match error {
        TransportError::Rejected(rejection) => rejected(subject, &rejection, had_begun),
        TransportError::UnsendableKey(cause) => {
            due_to(failed(model, format!("has a key that cannot be sent: {cause}"), None), Some(Culprit::Key))
        }
        TransportError::NotSignedIn(error) => {
            let fault = failed(model, format!("cannot sign in: {}", quote(endpoint, &error.message)), error.help);
            EffectError { transient: error.is_transient, ..due_to(fault, Some(Culprit::Key)) }
        }
        TransportError::Unreachable(cause) => {
            let check_place = format!("check {}, and the network connection", endpoint.place);
            let is_untrusted = cause.contains("certificate");
            let help = match endpoint.api {
                _ if is_untrusted => "add the server's issuer to the system's roots, or name it in `SSL_CERT_FILE`",
                _ if endpoint.cloud.is_some() => &check_place,
                _ if endpoint.is_vendor => "check the network connection, and `HTTPS_PROXY` if you use a proxy",
                Api::Ollama => "start it with `ollama serve`, or set `OLLAMA_HOST`",
                _ => "check that the server is running, and that its base URL is right",
            };
            let fault = failed(model, format!("is unreachable: cannot connect to {url}: {cause}"), Some(help.into()));
            EffectError { transient: !is_untrusted, ..fault }
        }
        TransportError::Redirected(target) => {
            let target = target.map_or_else(|| "another address".into(), |target| quote(endpoint, &shown(&target)));
            failed(
                model,
                format!("answered with a redirect to {target}, where Halo will not send a request"),
                check_url(),
            )
        }
        TransportError::Dropped(cause) => {
            transient(failed(model, format!("lost its connection before the reply was complete: {cause}"), None))
        }
        TransportError::Stalled(wait) => {
            let help = format!("if it is only slow, raise `stall_seconds` under `[providers.{}]`", endpoint.provider);
            let mut fault = failed(model, format!("stalled: its reply did not advance for {wait:?}"), Some(help));
            fault.failure.kind = ErrorKind::TimeoutError;
            transient(fault)
        }
        TransportError::Overdue(limit) => {
            let help = call.is_none_or(|call| call.request.timeout.is_none()).then(|| {
                let table = format!("[providers.{}]", endpoint.provider);
                format!("if it needs longer, give the agent a `@timeout`, or raise `deadline_seconds` under `{table}`")
            });
            let mut fault = failed(model, format!("did not answer within {limit:?}"), help);
            fault.failure.kind = ErrorKind::TimeoutError;
            fault
        }
        TransportError::Blank => {
            failed(model, format!("wrote nothing but whitespace for {BLANK_PIECES} pieces in a row"), None)
        }
        TransportError::TooLarge => {
            failed(model, format!("sent a reply past the limit of {} MiB", VALUE_BYTES >> 20), None)
        }
        TransportError::Unreadable { reason, document } => {
            let (reason, document) = (quote(endpoint, &reason), quote(endpoint, &document));
            let help = check_url().filter(|_| !had_begun);
            failed(model, format!("sent a response that is not in its API's form ({reason}): {document}"), help)
        }
    }
}

fn rejected(subject: &Subject, rejection: &ApiError, had_begun: bool) -> EffectError {
    let Subject { model, endpoint, .. } = *subject;
    let mut what = match rejection.status.filter(|_| !rejection.in_band) {
        Some(status) => format!("answered with HTTP {status}"),
        None => "reported an error".into(),
    };
    if !rejection.message.is_empty() {
        what = format!("{what}: {}", quote(endpoint, &rejection.message));
    }
    let fault = due_to(failed(model, what, advice(subject, rejection)), cloud_advice::culprit(rejection));
    let rate_limit = (rejection.status == Some(429)).then(|| RateLimit { jitter: fastrand::u8(..) });
    EffectError {
        transient: rejection.is_transient(had_begun),
        retry_after: rejection.retry_after,
        rate_limit,
        ..fault
    }
}

fn advice(subject: &Subject, rejection: &ApiError) -> Option<String> {
    let Subject { model, endpoint, call } = *subject;
    let table = format!("under `[providers.{}]` in halo.toml", endpoint.provider);
    if let Some(advice) = cloud_advice::advice(endpoint, &model.name, rejection, &table) {
        return Some(advice);
    }
    Some(match rejection.status {
        _ if rejection.is_about_key() => endpoint.access.advice(&table),
        _ if rejection.is_spent() => "the account's quota or credit is spent, so trying again now cannot help".into(),
        _ if rejection.asks_too_long_a_wait() => format!(
            "the server asks for a wait of {}s, and Halo waits at most {LONGEST_WAIT:?}",
            rejection.retry_after?.as_secs()
        ),
        _ if rejection.is_about_length() && endpoint.api == Api::Ollama => {
            format!("shorten the prompt, split a long text with `chunks`, or raise `context_tokens` {table}")
        }
        _ if rejection.is_about_length() => {
            "shorten the prompt, split a long text with `chunks`, or choose a model with a longer context".into()
        }
        Some(413) => {
            "the request is too large for the server: send fewer pages, or split a long text with `chunks`".into()
        }
        _ if rejection.refuses_images() => {
            format!("to send only the text that OCR has read, set `vision = false` {table}")
        }
        Some(404) if endpoint.api == Api::Ollama => format!("fetch the model with `ollama pull {}`", model.name),
        Some(404) => format!("check the model's name, and the base URL {}", shown(&endpoint.url)),
        Some(429) => format!("to stay under the limit, set `requests_per_minute` or `concurrency` {table}"),
        _ if call?.settings.effort.is_some() && rejection.is_about_effort() => {
            "choose an `effort` that this model has, or remove the setting".into()
        }
        _ if call?.format.is_some() && rejection.may_blame_format() => format!(
            "`{}` fails where a server refuses its schema; `Structured(auto)` steps down instead",
            call?.request.output.as_ref()?.mode
        ),
        _ => return None,
    })
}
