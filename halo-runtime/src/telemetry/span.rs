//! A span while it is open.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use halo_core::Failure;
use reqwest::header::HeaderMap;

use super::otlp::{Any, Field, Message, attribute};
use super::{Exporter, TraceContext};

const STATUS_ERROR: u8 = 2;
/// The `error.type` of a span that is dropped before it has an outcome.
const CANCELLED: &str = "cancelled";

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Internal = 1,
    Client = 3,
}

/// It is exported when it is dropped, so cancelled work has its span too.
pub(crate) struct Span {
    /// What its children have as their parent. Where no spans are exported, this is the caller's own context.
    pub context: Option<TraceContext>,
    recording: Option<Box<Recording>>,
}

pub(super) struct Recording {
    exporter: Arc<Exporter>,
    parent: Option<u64>,
    pub name: String,
    pub kind: Kind,
    started: u64,
    attributes: Vec<Message>,
    pub captures_content: bool,
    /// The error's type.
    error: Option<String>,
    message: Option<String>,
}

/// What a provider calls its response, and the model that wrote it.
pub(crate) struct ResponseIdentity {
    pub id: Option<String>,
    pub model: Option<String>,
}

/// The span of the call that a task is making.
struct Current {
    context: TraceContext,
    is_recorded: bool,
    response: OnceLock<ResponseIdentity>,
}

tokio::task_local! {
    static CURRENT: Arc<Current>;
}

/// The headers that put the receiver's spans under the current call's. There are none outside a trace.
pub(crate) fn trace_headers() -> HeaderMap {
    CURRENT.try_with(|current| current.context.headers()).unwrap_or_default()
}

/// Gives the current call's span its response's identity. `read` is called only while the span lacks one.
pub(crate) fn identify_response(read: impl FnOnce() -> Option<ResponseIdentity>) {
    let identify = |current: &Arc<Current>| {
        if current.is_recorded && current.response.get().is_none() {
            read().map(|identity| current.response.set(identity));
        }
    };
    CURRENT.try_with(identify).ok();
}

impl Span {
    pub(super) fn start(exporter: Option<&Arc<Exporter>>, parent: Option<&TraceContext>, run: &str) -> Self {
        let Some(exporter) = exporter else { return Self { context: parent.cloned(), recording: None } };
        // With no parent, the run's id is the trace's, so a resumed run continues the same trace.
        let own_trace = || uuid::Uuid::try_parse(run).map_or_else(|_| fastrand::u128(1..), |run| run.as_u128());
        let trace = parent.map_or_else(own_trace, |parent| parent.trace);
        let is_sampled = exporter.settings.sampler.keeps(trace, parent.map(|parent| parent.is_sampled));
        let recording = is_sampled.then(|| {
            Box::new(Recording {
                exporter: exporter.clone(),
                parent: parent.map(|parent| parent.span),
                name: String::new(),
                kind: Kind::Internal,
                started: now(),
                attributes: vec![attribute("halo.run.id", run)],
                captures_content: exporter.settings.captures_content,
                error: Some(CANCELLED.into()),
                message: None,
            })
        });
        let state = parent.and_then(|parent| parent.state.clone());
        Self { context: Some(TraceContext { trace, span: fastrand::u64(1..), is_sampled, state }), recording }
    }

    /// Calls `write` only if the span will be exported.
    pub(super) fn record(&mut self, write: impl FnOnce(&mut Recording)) {
        if let Some(recording) = &mut self.recording {
            write(recording);
        }
    }

    /// Runs `call` as this span's work, which [`trace_headers`] and [`identify_response`] then refer to.
    pub(super) async fn enter<T>(&mut self, call: impl Future<Output = T>) -> T {
        let Some(context) = self.context.clone() else { return call.await };
        let current = Arc::new(Current { context, is_recorded: self.recording.is_some(), response: OnceLock::new() });
        let result = CURRENT.scope(current.clone(), call).await;
        if let Some(ResponseIdentity { id, model }) = current.response.get() {
            self.record(|span| {
                span.set("gen_ai.response.id", id.as_deref());
                span.set("gen_ai.response.model", model.as_deref());
            });
        }
        result
    }

    /// Ends the span without exporting it.
    pub(super) fn discard(mut self) {
        self.recording = None;
    }
}

impl Recording {
    pub fn set(&mut self, key: &str, value: Option<impl Into<Any>>) {
        self.attributes.extend(value.map(|value| attribute(key, value)));
    }

    pub fn set_error(&mut self, error: Option<impl ToString>) {
        self.error = error.map(|error| error.to_string());
    }

    /// A failure's message can quote a prompt or a reply, so it counts as content.
    pub fn set_outcome(&mut self, failure: Option<&Failure>) {
        self.set_error(failure.map(|failure| failure.kind));
        self.message = failure.filter(|_| self.captures_content).map(|failure| failure.message.clone());
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let (Some(recording), Some(context)) = (self.recording.take(), &self.context) else { return };
        let Recording { exporter, parent, name, kind, started, mut attributes, error, message, .. } = *recording;
        attributes.extend(error.as_deref().map(|error| attribute("error.type", error)));
        let mut fields = vec![
            (1, "traceId", Field::Id(context.trace.to_be_bytes().into())),
            (2, "spanId", Field::Id(context.span.to_be_bytes().into())),
            (5, "name", Field::Text(name)),
            (6, "kind", Field::Enum(kind as u8)),
            (7, "startTimeUnixNano", Field::Nanoseconds(started)),
            (8, "endTimeUnixNano", Field::Nanoseconds(now())),
            (9, "attributes", Field::Many(attributes)),
        ];
        fields.extend(context.state.as_deref().map(|state| (3, "traceState", Field::Text(state.into()))));
        fields.extend(parent.map(|parent| (4, "parentSpanId", Field::Id(parent.to_be_bytes().into()))));
        if error.is_some() {
            let mut status = vec![(3, "code", Field::Enum(STATUS_ERROR))];
            status.extend(message.map(|message| (2, "message", Field::Text(message))));
            fields.push((15, "status", Field::One(Message(status))));
        }
        exporter.push(Message(fields));
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
}
