//! Parses any provider's error response, and decides whether a retry can help.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

/// If a server asks for a longer wait than this, the error is treated as permanent.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Codes for an account that is out of money or of its day's allowance.
const SPENT: &[&str] = &["insufficient_quota", "billing", "credit_balance", "spend_limit", "perday", "daily"];

/// Maps error codes to their usual HTTP status, for errors that are reported inside an HTTP 200 response.
const STATUSES: &[(&str, u16)] = &[
    ("rate_limit", 429),
    ("resource_exhausted", 429),
    ("authentication", 401),
    ("invalid_api_key", 401),
    ("permission", 403),
    ("not_found", 404),
    ("invalid", 400),
    ("policy", 400),
    ("overloaded", 503),
    ("unavailable", 503),
    ("server_error", 500),
    ("api_error", 500),
    ("internal", 500),
    ("timeout", 504),
];

/// How servers say that a prompt is too long for the model.
#[rustfmt::skip]
const TOO_LONG: &[&str] = &[
    "context length", "context size", "context window", "context limit", "prompt is too long", "input is too long",
    "input token count", "maximum prompt length", "maximum model length", "string too long",
];

/// How servers say that a model takes no images at all. A complaint about one image must not match.
#[rustfmt::skip]
const NO_IMAGES: &[&str] = &[
    "support image input", "not support vision", "not support multimodal", "not a multimodal model",
    "image_url is only supported", "unknown variant `image_url`", "image input is not supported",
    "image inputs are not supported", "missing data required for image input", "at most 0 image",
    "content must be a string", "support the image content block", "support the image field",
];

/// How servers say that moderation has refused a prompt, in a code or in the message.
#[rustfmt::skip]
const FLAGGED: &[&str] = &[
    "invalid_prompt", "content_filter", "content_policy", "moderation", "flagged", "usage policy", "content policy",
    "content management policy", "content filter", "guardrail", "data_inspection_failed",
];

/// How servers name structured output. `schema` alone may as well be a tool's.
#[rustfmt::skip]
const FORMAT: &[&str] = &[
    "response_format", "text.format", "output_config.format", "output_format", "response_schema", "response_json_schema",
    "json_schema", "json_object", "json mode", "textformat", "mime type", "grammar", "structured output",
];

const EFFORT: &[&str] = &["effort", "reasoning_effort", "reasoning", "thinking", "thinking_level", "think", "budget"];

/// The other parts of a request that an error may blame.
#[rustfmt::skip]
const OTHER_PARTS: &[&str] = &[
    "messages", "input_schema", "function_declarations", "function", "tools", "tool_use", "tool_result", "image",
    "signature", "thought_signature", "max_tokens", "max_completion_tokens", "max_output_tokens",
];

/// What stands before a wait that is named only in an error's message.
const BEFORE_WAIT: &[&str] = &["try again in ", "try again after ", "retry in ", "retry after "];

/// A longer run of base64's characters is no word.
const LONGEST_WORD: usize = 80;

pub(super) struct ApiError {
    /// The HTTP status. For an error inside a successful response, it is the equivalent status, if that is known.
    pub status: Option<u16>,
    pub in_band: bool,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// Whether the error has a field that names the parameter at fault.
    has_param: bool,
    /// The value of the `x-should-retry` header.
    advice: Option<bool>,
    /// The error's types and codes, in lower case.
    codes: String,
    /// The message and the parameter that it blames, in lower case.
    words: String,
}

impl ApiError {
    pub fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let asked = header("retry-after-ms").and_then(|wait| Some(seconds(wait)? / 1000));
        let asked = asked.or_else(|| header("retry-after").and_then(|wait| seconds(wait).or_else(|| until(wait))));
        let rejection = Self::from_body(&String::from_utf8_lossy(body));
        Self {
            status: Some(status),
            in_band: false,
            retry_after: asked.or(rejection.retry_after),
            advice: header("x-should-retry").and_then(|advice| advice.parse().ok()),
            ..rejection
        }
    }

    /// Parses a body or an event that contains an error, or just the error object.
    pub fn from_body(text: &str) -> Self {
        let body: Value = serde_json::from_str(text).unwrap_or_default();
        let body = body.get(0).unwrap_or(&body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let places = [&error["message"], &body["message"], error, &error["detail"]];
        let mut message = places.into_iter().find_map(Value::as_str).unwrap_or(text).trim().to_owned();
        // OpenRouter's own message says only that the provider behind it failed.
        if let Some(cause) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {}", cause.trim());
        }

        let details = || error["details"].as_array().into_iter().flatten();
        let quotas = details().filter_map(|detail| detail["violations"].as_array()).flatten();
        let codes = [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]];
        let codes = codes.into_iter().chain(quotas.map(|quota| &quota["quotaId"])).filter_map(Value::as_str);
        let codes = codes.collect::<Vec<_>>().join(" ").to_lowercase();
        let numbered = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let named = || STATUSES.iter().find(|(code, _)| codes.contains(code)).map(|(_, status)| *status);
        let delay = details().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?));
        let param = error["param"].as_str().unwrap_or_default();
        let words = format!("{message} {param}").to_lowercase();

        Self {
            status: numbered.filter(|status| (400..600).contains(status)).or_else(named),
            in_band: true,
            retry_after: delay.or_else(|| wait_named_in(&words)),
            has_param: !param.is_empty(),
            advice: None,
            words,
            message,
            codes,
        }
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// Whether the error mentions one of these parameters as a whole word, so `upstream` does not match `stream`.
    pub fn names(&self, parameters: &[&str]) -> bool {
        self.words.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| parameters.contains(&word))
    }

    pub fn is_spent(&self) -> bool {
        self.status == Some(402)
            || SPENT.iter().any(|code| self.codes.contains(code))
            || self.says(&["credit balance", "usage limits"])
            || self.words.split("limit: 0").skip(1).any(|rest| !rest.starts_with('.') || rest.starts_with(". "))
    }

    pub fn is_about_key(&self) -> bool {
        // Gemini answers a wrong key with a 400.
        self.status == Some(401) || self.status == Some(400) && self.says(&["api key not valid", "api key expired"])
    }

    pub fn is_about_length(&self) -> bool {
        self.status != Some(429) && (self.codes.contains("context") || self.says(TOO_LONG))
    }

    pub fn refuses_images(&self) -> bool {
        self.says(NO_IMAGES)
    }

    /// Some servers quote the request that they refuse, with the bytes of its pictures.
    pub fn remove_base64(&mut self) {
        let runs = self.message.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && !"+/=\\".contains(c));
        self.message = runs.map(|run| if run.len() > LONGEST_WORD { "[base64] " } else { run }).collect();
    }

    /// Whether the server rejected the request as invalid, so that a modified request may succeed.
    pub fn blames_request(&self) -> bool {
        let is_flagged = self.says(FLAGGED) || FLAGGED.iter().any(|code| self.codes.contains(code));
        matches!(self.status, Some(400 | 422))
            && !(is_flagged || self.is_spent() || self.is_about_key() || self.is_about_length())
    }

    pub fn is_about_effort(&self) -> bool {
        self.names(EFFORT) || self.says(&["the requested parameters"])
    }

    /// Whether the request may succeed without its structured output. Servers word that in many ways, some not at all
    /// and some as a server error, so an invalid request counts unless the error blames something else.
    pub fn may_blame_format(&self) -> bool {
        let blames_other = self.has_param
            || self.is_about_effort()
            || self.names(OTHER_PARTS)
            || self.says(&["valid model", "model identifier", "on-demand throughput", "unknown model", "model name"]);
        let is_named = self.says(FORMAT) || self.says(&["schema"]) && !blames_other;
        match self.status {
            Some(404 | 500 | 501) => is_named,
            _ => self.blames_request() && (is_named || !blames_other),
        }
    }

    pub fn asks_too_long_a_wait(&self) -> bool {
        self.retry_after.is_some_and(|wait| wait > LONGEST_WAIT)
    }

    /// Whether a retry may succeed. An error with no known status is retried only if the reply had already begun.
    pub fn is_transient(&self, had_begun: bool) -> bool {
        let by_status = self.status.map_or(had_begun, |status| matches!(status, 408 | 409 | 429 | 500 | 502..));
        !(self.is_spent() || self.is_about_length() || self.asks_too_long_a_wait()) && self.advice.unwrap_or(by_status)
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// Reads a wait such as `11.054s`, `1m30s`, `20ms` or `20 seconds`.
fn wait_named_in(message: &str) -> Option<Duration> {
    let (_, rest) = BEFORE_WAIT.iter().find_map(|phrase| message.split_once(phrase))?;
    let words: Vec<_> = rest.split_whitespace().take(2).collect();
    (1..=words.len()).rev().find_map(|count| {
        let text = words[..count].join(" ");
        text.trim_end_matches(|c: char| !c.is_alphabetic()).parse::<jiff::SignedDuration>().ok()?.try_into().ok()
    })
}

fn until(date: &str) -> Option<Duration> {
    Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
}
