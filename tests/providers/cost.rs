//! Where the cost of a call comes from.

use serde_json::{Value, json};

use super::{KEY, asking};
use crate::support::{Reply, Sandbox, Server};

/// The cost of a call with 100,000 tokens in and none out, and these further fields in its usage.
fn cost(model: &str, settings: &str, mut usage: Value) -> Value {
    usage["prompt_tokens"] = 100_000.into();
    let body = json!({ "choices": [{ "message": { "content": "Hi" }, "finish_reason": "stop" }], "usage": usage });
    let server = Server::script([Reply::json(200, &body)]);
    let url = server.url();
    let chat = |provider| format!("[providers.{provider}]\napi = 'chat'\nbase_url = '{url}'\n");
    let settings = ["anthropic", "google", "openrouter"].map(chat).concat() + settings;
    let sandbox = Sandbox::with(&asking("", "")).openai(&server).env("OPENROUTER_API_KEY", KEY);
    let sandbox = sandbox.file("halo.toml", settings);
    sandbox.run(&["--model", model]).exits(0);
    sandbox.events("model_replied")[0]["cost"].clone()
}

#[test]
fn openrouter_adds_the_vendors_charge_only_for_the_customers_own_key() {
    let with = |is_byok: bool, fee: f64, upstream: Option<f64>| {
        let usage = json!({ "is_byok": is_byok, "cost": fee, "cost_details": { "upstream_inference_cost": upstream } });
        cost("openrouter/openai/gpt-6-sol", "", usage)
    };
    assert_eq!(with(true, 0.125, Some(2.5)), 2.625);
    assert_eq!(with(true, 0.0, Some(2.5)), 2.5);
    assert_eq!(with(false, 2.5, Some(2.5)), 2.5);
    assert_eq!(with(true, 0.0, None), 0.2, "the list price stands in for a charge that is not reported");
}

#[test]
fn the_table_has_the_newest_models_and_snapshots_with_a_price_of_their_own() {
    let cases = [
        ("anthropic/claude-sonnet-5-6", 0.2),
        ("anthropic/claude-opus-5-6", 0.4),
        ("openai/gpt-6.3-astra", 0.8),
        ("openai/gpt-4o-2024-05-13", 0.5),
        ("openai/gpt-4o-2024-08-06", 0.25),
    ];
    for (model, dollars) in cases {
        assert_eq!(cost(model, "", json!({})), dollars, "{model}");
    }
}

#[test]
fn a_listed_price_changes_on_its_start_date() {
    let has_doubled = jiff::Timestamp::now() >= "2027-01-01T00:00Z".parse().unwrap();
    assert_eq!(cost("google/gemini-3.8-flash", "", json!({})), if has_doubled { 0.15 } else { 0.075 });
}

#[test]
fn the_latest_price_that_has_started_applies() {
    let price = |start: &str, input: u32| format!("[[prices.gpt-6-sol]]\n{start}\ninput = {input}\noutput = 0\n");
    let (undated, past, future) =
        (price("", 10), price("start_date = 2020-01-01", 20), price("start_date = '2999-01-01'", 30));
    assert_eq!(cost("gpt-6-sol", &format!("{past}{future}{undated}"), json!({})), 2.0);
    assert_eq!(cost("gpt-6-sol", &format!("{undated}{future}"), json!({})), 1.0);
    assert_eq!(cost("gpt-6-sol", &future, json!({})), 0.2);

    let server = Server::script([]);
    for (settings, cause) in [(undated.repeat(2), "of its own"), (price("start_date = 'soon'", 1), "takes a day")] {
        let sandbox = Sandbox::with(&asking("", "")).openai(&server).file("halo.toml", settings);
        sandbox.halo(&["run", "main.halo"]).exits(1).says("halo.toml").says(cause);
    }
}

#[cfg(unix)]
#[test]
fn the_sum_of_the_requests_of_codex_is_not_one_long_prompt() {
    use std::os::unix::fs::PermissionsExt;

    let lines = [
        json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "Hi" } }),
        json!({ "type": "turn.completed", "usage": { "input_tokens": 1_000_000, "output_tokens": 0 } }),
    ];
    let script = format!("#!/bin/sh\ncat > /dev/null\necho '{}'\necho '{}'\n", lines[0], lines[1]);
    let sandbox = Sandbox::with(&asking("", "")).file("codex", script);
    let program = sandbox.path("codex");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let sandbox = sandbox.env("HALO_CODEX_BIN", program);
    sandbox.run(&["--model", "codex/cli/gpt-6-sol"]).exits(0);
    assert_eq!(sandbox.events("model_replied")[0]["cost"], 2.0);
}
