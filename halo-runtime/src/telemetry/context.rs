//! W3C Trace Context: which span of which trace something is a part of.

use std::sync::Arc;

use reqwest::header::{HeaderMap, HeaderValue};

/// The length that the W3C asks every system to pass on. A longer `tracestate` is left out.
const STATE_BYTES: usize = 512;

/// A span of the caller's, which a run's spans go under. See [`Job::with_trace_parent`](crate::Job::with_trace_parent).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceContext {
    pub(super) trace: u128,
    pub(super) span: u64,
    pub(super) is_sampled: bool,
    pub(super) state: Option<Arc<str>>,
}

impl TraceContext {
    /// Reads the values of the headers `traceparent` and `tracestate`. A malformed `traceparent` gives `None`, since
    /// the W3C has its receiver start a new trace.
    pub fn parse(traceparent: &str, tracestate: Option<&str>) -> Option<Self> {
        let mut fields = traceparent.trim().split('-');
        let mut hex = |digits: usize| {
            let is_hex = |field: &&str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(fields.next().filter(is_hex).filter(|field| field.len() == digits)?, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // Only a later version may have more fields.
        if version == 0xff || trace == 0 || span == 0 || version == 0 && fields.next().is_some() {
            return None;
        }
        let is_sendable = |state: &&str| {
            (1..=STATE_BYTES).contains(&state.len()) && state.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
        };
        let state = tracestate.map(str::trim).filter(is_sendable).map(Into::into);
        Some(Self { trace, span: span as u64, is_sampled: flags & 1 == 1, state })
    }

    /// The values of `traceparent` and `tracestate`.
    pub(crate) fn to_text(&self) -> (String, Option<String>) {
        let Self { trace, span, is_sampled, state } = self;
        (format!("00-{trace:032x}-{span:016x}-{:02x}", u8::from(*is_sampled)), state.as_deref().map(Into::into))
    }

    pub(super) fn headers(&self) -> HeaderMap {
        let (parent, state) = self.to_text();
        let mut headers = HeaderMap::new();
        for (name, value) in [("traceparent", Some(parent)), ("tracestate", state)] {
            if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
                headers.insert(name, value);
            }
        }
        headers
    }
}
