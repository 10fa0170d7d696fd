//! OpenTelemetry export, read here as JSON. `peers` reads the protobuf form with the official decoder.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::script::{APIS, Api, Says};
use super::{asking, assert_mentions};
use crate::support::{Reply, Sandbox, Server};

pub const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

pub const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
pub const PARENT: &str = "00f067aa0ba902b7";

pub fn traceparent(flags: &str) -> String {
    format!("00-{TRACE}-{PARENT}-{flags}")
}

pub fn collector() -> Server {
    Server::new(|_| Reply::json(200, &json!({})))
}

pub fn exporting(source: &str, model: &Server, collector: &Server) -> Sandbox {
    let sandbox = Sandbox::with(source).openai(model).env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
    sandbox.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
}

fn spans(collector: &Server) -> Vec<Value> {
    let batches = collector.requests().into_iter().map(|request| request.json());
    batches.flat_map(|batch| batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()).collect()
}

fn calls(collector: &Server) -> Vec<Value> {
    spans(collector).into_iter().filter(|span| span["name"].as_str().unwrap().starts_with("chat")).collect()
}

/// The spans below this one, indented by their depth, each with its error's type.
pub fn outline(collector: &Server, parent: &str) -> Vec<String> {
    let mut children: Vec<_> = spans(collector).into_iter().filter(|span| span["parentSpanId"] == parent).collect();
    children.sort_by_key(|span| span["startTimeUnixNano"].to_string());
    let lines = |span: &Value| {
        let error = attributes(span).remove("error.type").map(|error| format!(" {error}")).unwrap_or_default();
        let below = outline(collector, span["spanId"].as_str().unwrap()).into_iter().map(|line| format!("  {line}"));
        std::iter::once(span["name"].as_str().unwrap().to_owned() + &error).chain(below)
    };
    children.iter().flat_map(lines).collect()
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

    let (request, spans) = (&collector.requests()[0], calls(&collector));
    assert_eq!((request.path.as_str(), request.headers["x-team"].as_str()), ("/v1/traces", "a b"));
    assert_eq!(attributes(&request.json()["resourceSpans"][0]["resource"])["service.name"], "triage");
    assert_eq!(spans.iter().map(|span| &span["traceId"]).collect::<Vec<_>>(), [&run, &run]);
    assert_eq!(json!([spans[0]["status"]["code"], attributes(&spans[0])["error.type"]]), json!([2, "ProviderError"]));
    assert_eq!(json!([spans[1]["name"], spans[1]["kind"], spans[1]["status"]]), json!(["chat m", 3, null]));
    let found = attributes(&spans[1]);
    let keys = ["provider.name", "request.model", "request.temperature", "usage.input_tokens", "usage.output_tokens"];
    assert_eq!(json!(keys.map(|key| &found[&format!("gen_ai.{key}")])), json!(["openai", "m", 0.5, "10", "5"]));
    assert_eq!(json!([found["gen_ai.response.id"], found["gen_ai.response.model"]]), json!(["c", "m"]));
    let all = request.json().to_string();
    assert!(!all.contains("private") && !all.contains("Hello"), "{all}");
}

#[test]
fn content_is_sent_when_asked_for_unless_a_policy_screens_it() {
    let (model, collector) = (Server::replies(&["Reply", "ada@example.com"]), collector());
    exporting(&asking("", ""), &model, &collector).env(CAPTURE, "true").run(&[]).exits(0);
    let screened = asking("policy P: Redact(Email)", "").replace("]\n", "] requires P\n");
    exporting(&screened, &model, &collector).env(CAPTURE, "true").run(&[]).exits(0);
    let spans = calls(&collector);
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
    let span = &calls(&collector)[0];
    assert_eq!(json!([span["kind"], attributes(span)["gen_ai.provider.name"]]), json!([1, "local"]));
}

#[test]
fn a_run_its_steps_and_their_calls_go_under_the_callers_span() {
    let model = Server::script([Reply::tool_call("get", "{}"), Reply::text("Fine"), Reply::json(400, &json!({}))]);
    let (desk, collector) = (Server::new(|_| Reply::json(200, &json!("open"))), collector());
    let source = format!(
        r#"tool Desk : REST("{}")
        agent A [openai/m] equips Desk
        pipeline Inner(text: String) -> String: text |> A.prompt("Judge.", tools: auto) as verdict
        pipeline Nothing(): "none"
        pipeline Main() -> String: "a" |> Desk.get() as ticket |> Inner("b") |> A.prompt("Again.") catch Nothing()"#,
        desk.url()
    );
    let sandbox = exporting(&source, &model, &collector).env("TRACEPARENT", traceparent("01"));
    assert_eq!(sandbox.env("TRACESTATE", "vendor=1").run(&[]).output(), "none");
    let expected = [
        "invoke_workflow Main",
        "  step ticket",
        "    execute_tool Desk.get",
        "  step Inner",
        "    step verdict",
        "      chat m",
        "      execute_tool Desk.get",
        "      chat m",
        r#"  step A.prompt "ProviderError""#,
        r#"    chat m "ProviderError""#,
        "  step Nothing",
    ];
    assert_eq!(outline(&collector, PARENT), expected);
    for (server, name) in [(&model, "chat m"), (&desk, "execute_tool Desk.get")] {
        let own = spans(&collector).into_iter().filter(|span| span["name"] == name);
        let own: Vec<_> = own.map(|span| format!("00-{TRACE}-{}-01", span["spanId"].as_str().unwrap())).collect();
        assert_eq!(server.requests().iter().map(|sent| &*sent.headers["traceparent"]).collect::<Vec<_>>(), own);
        assert_eq!(server.requests()[0].headers["tracestate"], "vendor=1");
    }
}

#[test]
fn a_parent_is_passed_on_even_where_nothing_is_exported() {
    let (model, collector) = (Server::new(|_| Reply::text("Hi")), collector());
    let sent = |sandbox: Sandbox, parent: &str| {
        sandbox.env("TRACEPARENT", parent).run(&[]).exits(0);
        model.requests().pop().unwrap().headers.remove("traceparent")
    };
    let unsampled = sent(exporting(&asking("", ""), &model, &collector), &traceparent("00")).unwrap();
    assert!(unsampled.contains(TRACE) && unsampled.ends_with("-00") && collector.requests().is_empty());

    let plain = || Sandbox::with(&asking("", "")).openai(&model);
    assert_eq!(sent(plain(), &traceparent("01")), Some(traceparent("01")));
    assert_eq!(sent(plain(), &format!("cc-{TRACE}-{PARENT}-01-later")), Some(traceparent("01")));
    let (zeros, capitals) = (traceparent("01").replace(PARENT, &"0".repeat(16)), traceparent("01").to_uppercase());
    for malformed in ["", "nonsense", &traceparent("1"), &traceparent("+1"), &traceparent("01-x"), &zeros, &capitals] {
        assert_eq!(sent(plain(), malformed), None, "{malformed}");
    }
}

#[test]
fn an_export_is_tried_again_after_a_transient_refusal() {
    let busy = |status| Reply::json(status, &json!({}));
    let collector = Server::script([busy(503), busy(429).header("retry-after", "0"), Reply::json(200, &json!({}))]);
    let outcome = exporting(&asking("", ""), &Server::replies(&["Hi"]), &collector).run(&[]).exits(0);
    assert!(!outcome.stderr.contains("not delivered"), "{outcome:?}");
    let bodies: Vec<_> = collector.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, vec![bodies[0].clone(); 3]);
}

#[test]
fn each_apis_stream_names_the_model_that_answered() {
    for api in APIS {
        let (model, collector) = (Server::script([api.streams(Says::Text("Hi"))]), collector());
        let sandbox = api.sandbox(&asking("", ""), &model).env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
        sandbox.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json").run(&[]).exits(0);
        let found = attributes(&spans(&collector)[0]);
        assert_eq!(found["gen_ai.response.model"], "m", "{api:?}");
        assert_eq!(found.contains_key("gen_ai.response.id"), api != Api::Ollama, "{api:?}");
    }
}
