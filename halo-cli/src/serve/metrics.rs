//! `GET /metrics`, for Prometheus. A label's values come from the served programs and never from a caller or a reply,
//! so the number of series is bounded.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use halo_runtime::event::{Event, Record};
use halo_runtime::store::Store;
use jiff::Timestamp;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::catalogue::Catalogue;
use super::refusal::HttpError;
use super::routes::Api;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const SECONDS: [f64; 12] = [0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 90.0, 300.0, 1800.0];

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;

pub struct Metrics {
    registry: Registry,
    responses: Counters,
    runs: Counters,
    run_errors: Counters,
    run_seconds: Family<Labels, Histogram, fn() -> Histogram>,
    model_calls: Counters,
    tokens: Counters,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
    rejections: Counters,
    corrections: Counters,
    tool_calls: Counters,
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}

fn outcome(is_error: bool) -> (&'static str, &'static str) {
    ("outcome", if is_error { "error" } else { "ok" })
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    /// Counts the runs of the catalogue's programs from now on.
    pub fn of(catalogue: &mut Catalogue, store: &Store) -> Arc<Self> {
        let metrics = Arc::new(Self::new());
        // A series that appears with its first count shows no increase, so these start at 0.
        for entry in &catalogue.entries {
            for status in ["completed", "failed"] {
                drop(metrics.runs.get_or_create(&labels([("pipeline", &entry.pipeline().name), ("status", status)])));
            }
        }
        catalogue.change_runtimes(|runtime| {
            let (metrics, store) = (metrics.clone(), store.clone());
            runtime.also_on_event(move |event| metrics.count(event.record(), &store))
        });
        metrics
    }

    fn new() -> Self {
        let mut registry = Registry::with_prefix("halo");
        let durations = Family::new_with_constructor((|| Histogram::new(SECONDS)) as fn() -> Histogram);
        let run_seconds =
            add(&mut registry, "run_duration_seconds", "Time from a task's creation to its end", durations);
        let cost =
            add(&mut registry, "model_cost_dollars", "The cost of model calls, in US dollars", Family::default());
        let mut counters = |name, help| add(&mut registry, name, help, Counters::default());
        Self {
            responses: counters("http_responses", "Responses of this server"),
            runs: counters("runs", "Runs that have ended or paused"),
            run_errors: counters("run_errors", "Failed runs, by the type of their error"),
            model_calls: counters("model_calls", "Tries of model calls"),
            tokens: counters("model_tokens", "Tokens that models have read and written"),
            rejections: counters("rejected_replies", "Replies that broke their type or a policy"),
            corrections: counters("corrections", "Replies that were sent back to be corrected"),
            tool_calls: counters("tool_calls", "Pipelines' own calls of tools"),
            run_seconds,
            cost,
            registry,
        }
    }

    fn count(&self, Record { event, run, .. }: &Record, store: &Store) {
        match event {
            Event::TaskCompleted | Event::TaskFailed { .. } | Event::TaskHalted { .. } | Event::TaskPaused { .. } => {
                self.count_ending(event, run, store);
            }
            Event::ModelReplied { site, usage, .. } | Event::ModelFailed { site, usage, .. } => {
                let (model, is_error) = (("model", site.model.as_str()), matches!(event, Event::ModelFailed { .. }));
                self.model_calls.get_or_create(&labels([model, outcome(is_error)])).inc();
                for (direction, tokens) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
                    self.tokens.get_or_create(&labels([model, ("direction", direction)])).inc_by(tokens);
                }
                usage.cost.map(|cost| self.cost.get_or_create(&labels([model])).inc_by(cost));
            }
            Event::ReplyRejected { site, .. } => {
                self.rejections.get_or_create(&labels([("model", &site.model)])).inc();
            }
            Event::CallCorrected { site, .. } => {
                self.corrections.get_or_create(&labels([("model", &site.model)])).inc();
            }
            Event::ToolCalled { tool, is_error, .. } => {
                self.tool_calls.get_or_create(&labels([("tool", tool), outcome(*is_error)])).inc();
            }
            _ => {}
        }
    }

    /// The store is asked for the pipeline and the start, because another process may have begun the run.
    fn count_ending(&self, event: &Event, run: &str, store: &Store) {
        let Ok(task) = store.task(run) else { return };
        let pipeline = ("pipeline", task.pipeline.as_str());
        let is_pause = matches!(event, Event::TaskPaused { .. });
        // An answer may have queued a paused task again already.
        let status = if is_pause { "paused" } else { task.status.name() };
        self.runs.get_or_create(&labels([pipeline, ("status", status)])).inc();
        if let Event::TaskFailed { error } = event {
            self.run_errors.get_or_create(&labels([pipeline, ("type", &error.kind.to_string())])).inc();
        }
        if let (false, Ok(created)) = (is_pause, task.created.parse::<Timestamp>()) {
            let seconds = Timestamp::now().duration_since(created).as_secs_f64().max(0.0);
            self.run_seconds.get_or_create(&labels([pipeline])).observe(seconds);
        }
    }

    /// Goes around the guard, so that its refusals count too.
    pub fn count_responses(self: Arc<Self>, routes: Router) -> Router {
        routes.layer(map_response(move |response: Response| {
            self.responses.get_or_create(&labels([("code", response.status().as_str())])).inc();
            std::future::ready(response)
        }))
    }
}

pub async fn show(State(api): State<Arc<Api>>) -> Result<Response, HttpError> {
    let mut levels = Registry::with_prefix("halo");
    let mut gauge = |name, help, value| add(&mut levels, name, help, Gauge::<f64, AtomicU64>::default()).set(value);
    gauge("queued_tasks", "Tasks that wait for a worker", api.queue_len()? as f64);
    if let Some(cap) = &api.daily_cap {
        gauge("daily_spend_dollars", "What has been spent since midnight UTC", cap.spent_today()?);
        gauge("daily_cap_dollars", "The value of --max-daily-spend", cap.dollars());
    }
    let mut text = String::new();
    encode_registry(&mut text, &levels)
        .and_then(|()| encode(&mut text, &api.metrics.registry))
        .map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], text).into_response())
}
