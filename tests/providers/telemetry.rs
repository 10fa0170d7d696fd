//! OpenTelemetry export, read here as JSON. `peers` reads the protobuf form with the official decoder.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{asking, assert_mentions};
use crate::support::{Reply, Sandbox, Server};

pub const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

pub fn collector() -> Server {
    Server::new(|_| Reply::json(200, &json!({})))
}

fn exporting(source: &str, model: &Server, collector: &Server) -> Sandbox {
    let sandbox = Sandbox::with(source).openai(model).env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
    sandbox.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
}

fn spans(collector: &Server) -> Vec<Value> {
    let batches = collector.requests().into_iter().map(|request| request.json());
    batches.flat_map(|batch| batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()).collect()
}

pub fn attributes(owner: &Value) -> BTreeMap<String, Value> {
    let pair = |pair: &Value| {
        let value = pair["value"].as_object().unwrap().values().next().unwrap();
        (pair["key"].as_str().unwrap().into(), value.clone())
    };
    owner["attributes"].as_array().unwrap().iter().map(pair).collect()
}

#[test]
fn each_try_is_a_span_in_its_runs_trace_with_no_content() {
    let model = Server::script([Reply::new(500, "text/plain", "private"), Reply::text("private")]);
    let collector = collector();
    let sandbox = exporting(&asking("@retry(1, 1ms)", ", temp: 0.5"), &model, &collector);
    let sandbox = sandbox.env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b").env("OTEL_SERVICE_NAME", "triage");
    let run = sandbox.run(&[]).exits(0).json()["run"].as_str().unwrap().replace('-', "");

    let (request, spans) = (&collector.requests()[0], spans(&collector));
    assert_eq!((request.path.as_str(), request.headers["x-team"].as_str()), ("/v1/traces", "a b"));
    assert_eq!(attributes(&request.json()["resourceSpans"][0]["resource"])["service.name"], "triage");
    assert_eq!(spans.iter().map(|span| &span["traceId"]).collect::<Vec<_>>(), [&run, &run]);
    assert_eq!(json!([spans[0]["status"]["code"], attributes(&spans[0])["error.type"]]), json!([2, "ProviderError"]));
    assert_eq!(json!([spans[1]["name"], spans[1]["kind"], spans[1]["status"]]), json!(["chat m", 3, null]));
    let found = attributes(&spans[1]);
    let keys = ["provider.name", "request.model", "request.temperature", "usage.input_tokens", "usage.output_tokens"];
    assert_eq!(json!(keys.map(|key| &found[&format!("gen_ai.{key}")])), json!(["openai", "m", 0.5, "10", "5"]));
    let all = json!(spans).to_string();
    assert!(!all.contains("private") && !all.contains("Hello"), "{all}");
}

#[test]
fn content_is_sent_when_asked_for_unless_a_policy_screens_it() {
    let (model, collector) = (Server::replies(&["Reply", "ada@example.com"]), collector());
    exporting(&asking("", ""), &model, &collector).env(CAPTURE, "true").run(&[]).exits(0);
    let screened = asking("policy P: Redact(Email)", "").replace("]\n", "] requires P\n");
    exporting(&screened, &model, &collector).env(CAPTURE, "true").run(&[]).exits(0);
    let spans = spans(&collector);
    assert_mentions(&attributes(&spans[0])["gen_ai.input.messages"], "Hello");
    assert_mentions(&attributes(&spans[0])["gen_ai.output.messages"], "Reply");
    assert!(!spans[1].to_string().contains("messages"));
}

#[test]
fn the_standard_switches_turn_export_off() {
    let (model, collector) = (Server::new(|_| Reply::text("Hi")), collector());
    for (name, value) in
        [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_SAMPLER", "always_off")]
    {
        exporting(&asking("", ""), &model, &collector).env(name, value).run(&[]).exits(0);
    }
    let sandbox = exporting(&asking("", ""), &model, &collector).env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    sandbox.run(&[]).exits(0).says("http/protobuf");
    assert!(collector.requests().is_empty());
}

#[test]
fn a_collector_that_refuses_costs_a_notice_and_not_the_run() {
    let (model, collector) = (Server::replies(&["Hi"]), Server::script([]));
    let sandbox = exporting(&asking("", ""), &model, &collector);
    let sandbox = sandbox.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/exact", collector.url()));
    assert_eq!(sandbox.run(&[]).says("not delivered").output(), "Hi");
    assert_eq!(collector.requests()[0].path, "/exact");
}

#[test]
fn a_call_to_the_embedded_model_has_a_span_too() {
    let (hub, collector) = (Server::script([]), collector());
    let sandbox = exporting(&asking("@retry(0, 1ms)", ""), &hub, &collector).env("HF_ENDPOINT", hub.url());
    sandbox.run(&["--model", "local/owner/absent"]).error("ProviderError");
    let span = &spans(&collector)[0];
    assert_eq!(json!([span["kind"], attributes(span)["gen_ai.provider.name"]]), json!([1, "local"]));
}
