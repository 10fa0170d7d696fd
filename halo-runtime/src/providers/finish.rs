//! Classifies finish reasons. A reply is used only if its reason is listed as a success.
//!
//! All APIs share the same lists, because gateways pass one vendor's reasons through another vendor's format.

/// Why the model stopped.
pub(super) enum FinishReason {
    Done,
    /// The reply was cut off by a token limit.
    Truncated,
    Refused(String),
    /// The server says that the reply is not to be used, or says something that Halo does not know.
    Unusable(String),
    /// The server aborted the reply for a reason of its own, or could not read what the model wrote, so a retry may succeed.
    Interrupted(String),
}

#[rustfmt::skip]
const DONE: &[&str] = &[
    "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete",
    "tool_calls", "tool_call", "tool_use", "function_call",
];

const TRUNCATED: &[&str] =
    &["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"];

#[rustfmt::skip]
const REFUSED: &[&str] = &[
    "content_filter", "content_filtered", "refusal", "safety", "sensitive", "guardrail_intervened", "error_toxic",
    "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor", "escalation",
    "pup_limited_disabled",
];

#[rustfmt::skip]
const INTERRUPTED: &[&str] = &[
    "error", "abort", "network_error", "server_timeout", "insufficient_system_resource",
    "malformed_function_call", "malformed_response", "malformed_tool_use", "malformed_model_output",
];

#[rustfmt::skip]
const UNUSABLE: &[&str] = &[
    "repetition", "pause_turn", "continuation", "schema_enforcement_failed",
    "unexpected_tool_call", "too_many_tool_calls", "missing_thought_signature",
];

impl FinishReason {
    /// `detail` is the server's own explanation.
    pub fn new(reason: &str, detail: Option<&str>) -> Self {
        Self::known(reason, detail).unwrap_or_else(|| Self::Unusable(describe(reason, detail)))
    }

    /// `None` for a reason that is on no list.
    pub fn known(reason: &str, detail: Option<&str>) -> Option<Self> {
        let is_in = |list: &[&str]| list.iter().any(|listed| listed.eq_ignore_ascii_case(reason));
        Some(match () {
            () if is_in(DONE) => Self::Done,
            () if is_in(TRUNCATED) => Self::Truncated,
            () if is_in(REFUSED) => Self::Refused(describe(reason, detail)),
            () if is_in(INTERRUPTED) => Self::Interrupted(describe(reason, detail)),
            () if is_in(UNUSABLE) => Self::Unusable(describe(reason, detail)),
            () => return None,
        })
    }
}

fn describe(reason: &str, detail: Option<&str>) -> String {
    match detail {
        Some(detail) => format!("finish reason `{reason}`: {detail}"),
        None => format!("finish reason `{reason}`"),
    }
}
