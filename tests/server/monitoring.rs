//! `/metrics`, the daily cap, and the trace that a request names.

use serde_json::json;

use super::harness::{Gate, PROGRAM, Response, Running, bio, outside, parrot};
use crate::providers::telemetry::{PARENT, TRACE, collector, exporting, outline, traceparent};
use crate::support::{Sandbox, Server, eventually};

/// A call of 10 and 5 tokens costs a dollar.
const PRICES: &str = "[prices.\"openai/gpt-6-luna\"]\ninput = 50000\noutput = 100000\n";

fn priced(model: &Server) -> Sandbox {
    Sandbox::with(PROGRAM).openai(model).file("halo.toml", PRICES)
}

fn sample(server: &Running, series: &str) -> Option<f64> {
    server.get("/metrics").body.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

/// A server that has had a good run, a failed one and a request for nothing.
fn used(sandbox: &Sandbox) -> Running {
    let server = Running::serve(sandbox, &["--max-daily-spend", "10"]);
    server.post("/pipelines/Extract", &bio(36)).is(200);
    server.post("/pipelines/Extract", &bio(-1)).is(422);
    server.post("/pipelines/Unheard", &json!({})).is(404);
    eventually("the runs to be counted", || {
        sample(&server, r#"halo_run_duration_seconds_count{pipeline="Extract"}"#).filter(|count| *count == 2.0)
    });
    server
}

#[test]
fn metrics_count_runs_calls_and_cost_and_take_no_label_from_a_caller() {
    let model = parrot(&Gate::default());
    let sandbox = priced(&model);
    let server = used(&sandbox);
    for (series, value) in [
        (r#"halo_runs_total{pipeline="Extract",status="completed"}"#, 1.0),
        (r#"halo_runs_total{pipeline="Extract",status="failed"}"#, 1.0),
        (r#"halo_runs_total{pipeline="Echo",status="failed"}"#, 0.0),
        (r#"halo_run_errors_total{pipeline="Extract",type="SchemaValidationError"}"#, 1.0),
        (r#"halo_model_calls_total{model="openai/gpt-6-luna",outcome="ok"}"#, 2.0),
        (r#"halo_model_tokens_total{model="openai/gpt-6-luna",direction="input"}"#, 20.0),
        (r#"halo_model_cost_dollars_total{model="openai/gpt-6-luna"}"#, 2.0),
        (r#"halo_rejected_replies_total{model="openai/gpt-6-luna"}"#, 1.0),
        (r#"halo_http_responses_total{code="404"}"#, 1.0),
        ("halo_queued_tasks", 0.0),
        ("halo_daily_spend_dollars", 2.0),
        ("halo_daily_cap_dollars", 10.0),
    ] {
        assert_eq!(sample(&server, series), Some(value), "{series}");
    }
    assert!(!server.get("/metrics").body.contains("Unheard"));
}

#[test]
fn metrics_need_the_token() {
    let sandbox = Sandbox::with("pipeline One(): 1").env("HALO_SERVE_TOKEN", "open-sesame");
    let server = Running::serve(&sandbox, &[]);
    server.get("/metrics").refusal(401);
    let metrics = server.send("GET /metrics", &["Authorization: Bearer open-sesame"], "");
    assert!(metrics.body.contains(r#"halo_http_responses_total{code="401"} 1"#), "{metrics:?}");
}

#[test]
#[ignore = "needs Prometheus's Python client"]
fn the_official_parser_reads_the_metrics() {
    let model = parrot(&Gate::default());
    let sandbox = priced(&model);
    let text = used(&sandbox).get("/metrics").body;
    let script = "from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
print({family.name: family.type for family in parse(open('metrics').read())}['halo_run_duration_seconds'])";
    let sandbox = sandbox.file("metrics", &text);
    assert_eq!(outside(&sandbox, "python3", &["-c", script]).exits(0).stdout, "histogram\n");
    let sandbox = sandbox.file("metrics", text.replace("+Inf", "9999.0"));
    outside(&sandbox, "python3", &["-c", script]).exits(1);
}

#[test]
fn the_daily_cap_holds_under_concurrent_requests_and_across_a_restart() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = priced(&model);
    let server = Running::serve(&sandbox, &["--max-daily-spend", "5"]);
    let keyed = |server: &Running| {
        server.send("POST /pipelines/Extract", &["Idempotency-Key: a", "Prefer: respond-async"], bio(1).to_string())
    };
    let first = keyed(&server).run();
    let ids: Vec<_> = (0..20).map(|age| server.queue("Extract", &bio(age))).chain([first.clone()]).collect();
    gate.open();
    let tasks: Vec<_> = ids.iter().map(|id| server.settled(id)).collect();
    assert_eq!(tasks.iter().filter(|task| task["status"] == "completed").count(), 5);
    assert_eq!(tasks.iter().filter(|task| task["error"]["type"] == "PolicyViolation").count(), 16);

    drop(server);
    let server = Running::serve(&sandbox, &["--max-daily-spend", "5"]);
    let refused = server.post("/pipelines/Extract", &bio(1));
    assert!(refused.refusal(429).contains("daily cap of $5"));
    let wait = refused.head.lines().find_map(|line| line.strip_prefix("retry-after: ")?.parse::<i64>().ok()).unwrap();
    assert!((jiff::Timestamp::now().as_second() + wait + 60) % 86_400 < 120, "{wait}");
    assert_eq!(keyed(&server).run(), first);
    server.post("/pipelines/Positive", &json!({ "n": 1 })).is(200);
    sandbox.halo(&["task", "prune", "--older-than", "0s"]).exits(0);
    server.post("/pipelines/Extract", &bio(1)).refusal(429);
    assert_eq!(model.requests().len(), 5);

    let store = rusqlite::Connection::open(sandbox.path("data/halo.db")).unwrap();
    store.execute("UPDATE daily_spend SET day = day - 1", []).unwrap();
    server.post("/pipelines/Extract", &bio(1)).is(200);
}

#[test]
fn a_cancelled_call_counts_toward_the_daily_cap() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = priced(&model);
    let server = Running::serve(&sandbox, &["--max-daily-spend", "0.5"]);
    let id = server.queue("Extract", &bio(1));
    eventually("the call", || model.requests().pop());
    server.post(&format!("/tasks/{id}/cancel"), &json!({})).is(200);
    eventually("its cost", || sample(&server, "halo_daily_spend_dollars").filter(|spent| *spent > 0.5));
    server.post("/pipelines/Extract", &bio(1)).refusal(429);
    gate.open();
}

#[test]
fn the_daily_cap_counts_an_indexs_embeddings() {
    let encoder = Server::new(crate::search::embeddings);
    let source = r#"tool Help : Index("help.db", write: true, encoder: "openai/gpt-6-luna")
        pipeline Add(text: String): Help.add(key: text, text: text)"#;
    let sandbox = priced(&encoder).file("main.halo", source);
    let server = Running::serve(&sandbox, &["--max-daily-spend", "0.5"]);
    server.post("/pipelines/Add", &json!({ "text": "one" })).is(200);
    assert!(server.post("/pipelines/Add", &json!({ "text": "two" })).refusal(429).contains("daily cap"));
}

#[test]
fn the_daily_cap_refuses_a_model_with_no_price() {
    let model = parrot(&Gate::default());
    let sandbox = priced(&model);
    let flags = ["serve", "main.halo", "--port", "0", "--max-daily-spend", "5", "--model", "openai/unpriced"];
    sandbox.halo(&flags).exits(2).says("`openai/unpriced` has no known price");

    // A task that was queued elsewhere brings its own models.
    let create = ["task", "create", "main.halo", "-p", "Extract", "--arg", "bio=x", "--model", "openai/unpriced"];
    let id = sandbox.halo(&create).exits(0).stdout;
    let task = Running::serve(&sandbox, &["--max-daily-spend", "5"]).settled(id.trim());
    assert_eq!((task["error"]["type"].as_str(), model.requests().len()), (Some("PolicyViolation"), 0));
}

#[test]
fn a_task_joins_its_requests_trace_and_keeps_it_across_a_restart() {
    let (model, collector) = (parrot(&Gate::default()), collector());
    let source = format!("{PROGRAM}pipeline Twice(bio: String): Extract(bio) |! yield(\"Again?\") |> Extract(bio)");
    let sandbox = exporting(&source, &model, &collector).env("OTEL_BSP_SCHEDULE_DELAY", "10");
    let sandbox = sandbox.env("TRACEPARENT", format!("00-{}-{PARENT}-01", "9".repeat(32)));
    let server = Running::serve(&sandbox, &[]);
    let header = format!("traceparent: {}", traceparent("01"));
    let headers = [&header, "tracestate: a=1", "tracestate: b=2"];
    let id = Response::read(server.begin("POST /pipelines/Twice", &headers, bio(1).to_string())).run();
    let half = ["invoke_workflow Twice", "  step Extract", "    step Reader.prompt", "      chat gpt-6-luna"];
    eventually("the spans before the pause", || (outline(&collector, PARENT) == half).then_some(()));

    drop(server);
    let server = Running::serve(&sandbox, &[]);
    server.post(&format!("/tasks/{id}/answer"), &json!({ "approved": true }));
    assert_eq!(server.settled(&id)["status"], "completed");
    eventually("each step once", || (outline(&collector, PARENT) == [half, half].concat()).then_some(()));
    for request in model.requests() {
        assert!(request.headers["traceparent"].contains(TRACE));
        assert_eq!(request.headers["tracestate"], "a=1,b=2");
    }

    let own = server.post("/pipelines/Extract", &bio(1)).run().replace('-', "");
    assert!(model.requests()[2].headers["traceparent"].contains(&own));
}
