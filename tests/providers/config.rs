//! `halo.toml`, `.env`, keys, the fallback model and prices.

use serde_json::json;

use super::{KEY, asking, assert_mentions};
use crate::support::{Reply, Sandbox, Server};

fn own_provider(server: &Server) -> String {
    format!("[providers.own]\nbase_url = '{}/v1/'\n", server.url())
}

/// For a provider left at its default URL: the proxy keeps any request on this machine.
fn keyless(source: &str, proxy: &Server) -> Sandbox {
    Sandbox::with(source).env("HTTPS_PROXY", proxy.url())
}

#[test]
fn a_mistake_in_the_file_is_an_error_with_its_line() {
    let cases = [
        ("\nfalback_model = 'local/default'", "line 2: unknown setting `falback_model`", "write `fallback_model`"),
        ("[providers.own]\nbase_ulr = 'http://a'", "line 2: unknown setting `base_ulr`", "write `base_url`"),
        ("[providers.openai]\napi_key = 'sk-secret'", "line 2: unknown setting `api_key`", "`.env`"),
        ("[providers.openai]\napi_key_env = 'sk-secret'", "line 2", "name of a variable"),
        ("[providers.openai]\nfallback_model = 'a/b'", "line 2", "`stall_seconds`"),
        ("[providers.openai]\nconcurrency = 0", "line 2", "nonzero"),
        ("[providers.anthropic]\ngrammar = true", "line 1", "chat completions"),
        ("[providers.openai]\ncontext_tokens = 9", "line 1", "Ollama"),
        ("[providers.own]\nbase_url = 'localhost:80'", "line 2", "`http://`"),
        ("\n[providers.opnai]\nrpm = 5", "line 2", "needs a `base_url`"),
        ("[providers.local]\nbase_url = 'http://a'", "line 1", "another name"),
        ("fallback_model = 'olama/m'", "line 1", "`ollama`"),
        ("[prices.'openai/m']\ninput = 1", "line 1", "`output`"),
        ("[prices.'openai/m']\ninput = -1\noutput = 1", "line 1", "0 or more"),
        ("[args]\nx = nan", "line 2", "JSON has no"),
        ("[args]\nx = 'open", "line 2", "string"),
    ];
    let server = Server::script([]);
    for (settings, place, cause) in cases {
        let outcome =
            Sandbox::with(&asking("", "")).openai(&server).file("halo.toml", settings).halo(&["run", "main.halo"]);
        assert!(!outcome.stderr.contains("sk-secret"), "{}", outcome.stderr);
        outcome.exits(1).says("halo.toml").says(place).says(cause);
    }
}

#[test]
fn settings_are_found_above_the_program_as_windows_saves_them() {
    let server = Server::replies(&["one", "two"]);
    let settings = format!("\u{feff}{}api-key-env = 'OWN_KEY'\n", own_provider(&server)).replace('\n', "\r\n");
    let sandbox =
        Sandbox::new().file("a/b/main.halo", asking("", "").replace("openai/", "own/")).file("halo.toml", settings);
    let sandbox = sandbox.file(".env", "\u{feff}export OWN_KEY=\"from-file\"\r\n\r\n# note\r\nOTHER=1 ");
    sandbox.halo(&["run", "a/b/main.halo"]).exits(0);
    sandbox.env("OWN_KEY", " from-process\n").halo(&["run", "a/b/main.halo"]).exits(0);
    let seen: Vec<_> =
        server.requests().iter().map(|request| json!([request.path, request.headers["authorization"]])).collect();
    assert_eq!(seen, ["from-file", "from-process"].map(|key| json!(["/v1/chat/completions", format!("Bearer {key}")])));
}

#[test]
fn a_bad_line_in_dot_env_is_named_but_not_shown() {
    let server = Server::script([]);
    let sandbox =
        Sandbox::with(&asking("", "")).openai(&server).file("halo.toml", "").file(".env", "A=1\nKEY sk-secret\n");
    let outcome = sandbox.halo(&["run", "main.halo"]).exits(1).says(".env, line 2");
    assert!(!outcome.stderr.contains("sk-secret"));
}

#[test]
fn a_missing_key_names_its_variable_and_the_way_out() {
    let proxy = Server::script([]);
    let models =
        [("gpt-m", "OPENAI"), ("anthropic/m", "ANTHROPIC"), ("gemini/m", "GEMINI"), ("openrouter/v/m", "OPENROUTER")];
    for (model, vendor) in models {
        let variable = format!("{vendor}_API_KEY");
        let error = keyless(&asking("", "").replace("openai/m", model), &proxy)
            .env(&variable, "")
            .run(&[])
            .error("ProviderError");
        assert_mentions(&error["message"], &variable);
        assert_mentions(&error["message"], "--model local/default");
    }
    assert!(proxy.requests().is_empty());
}

#[test]
fn ones_own_server_needs_a_key_only_if_the_file_names_one() {
    let server = Server::replies(&["Hi", "Hi"]);
    let sandbox = Sandbox::with(&asking("", "")).env("OPENAI_BASE_URL", server.url());
    assert_eq!(sandbox.run(&[]).output(), "Hi");
    // OpenAI's key goes neither to another provider nor in place of the one that is named.
    let settings = own_provider(&server) + "[providers.openai]\napi_key_env = 'WORK_KEY'";
    let sandbox = sandbox.env("OPENAI_API_KEY", KEY).file("halo.toml", settings);
    assert_mentions(&sandbox.run(&[]).error("ProviderError")["message"], "WORK_KEY");
    assert_eq!(sandbox.run(&["--model", "own/m"]).output(), "Hi");
    assert!(server.requests().iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn the_fallback_stands_in_for_a_model_with_no_key_but_not_for_the_one_on_the_command_line() {
    let server = Server::replies(&["Hi"]);
    let settings = format!("fallback_model = 'own/small'\n{}", own_provider(&server));
    let sandbox = keyless(&asking("", ""), &server).file("halo.toml", settings);
    assert_eq!(sandbox.run(&[]).says("OPENAI_API_KEY").says("own/small").output(), "Hi");
    assert_eq!(server.requests()[0].json()["model"], "small");
    sandbox.run(&["--model", "openai/other"]).error("ProviderError");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn only_the_models_that_a_run_can_reach_need_keys() {
    let server = Server::replies(&["Hi"]);
    let source = asking("", "") + "\nagent B [anthropic/m]\npipeline Other(): 1 |> B.prompt()";
    assert_eq!(keyless(&source, &server).openai(&server).run(&["-p", "Main"]).output(), "Hi");
    let cascading = keyless(&asking("@cascade(anthropic/m)", ""), &server).openai(&server);
    assert_mentions(&cascading.run(&[]).error("ProviderError")["message"], "ANTHROPIC_API_KEY");
}

#[test]
fn a_model_on_the_command_line_is_checked_like_one_in_the_program() {
    let server = Server::script([]);
    let source = "policy Json: Structured(openai_json)\nagent A [openai/m] requires Json\npipeline Main() -> Object: 1 |> A.prompt()";
    let sandbox = Sandbox::with(source).openai(&server);
    sandbox.halo(&["run", "main.halo", "--model", "llama3"]).exits(2).says("names no provider");
    sandbox.halo(&["run", "main.halo", "--model", "opnai/m"]).exits(2).says("`openai`");
    let error = sandbox.env("PATH", "").run(&["--model", "claude/cli"]).error("PolicyViolation");
    assert_mentions(&error["message"], "does its own decoding");
}

#[test]
fn a_pipelines_own_sample_wins() {
    let settings =
        "[args]\na = 1\nb = { day = 2026-01-02, list = [0.1, true] }\nc = 1\n[args.Main]\na = 2\n[args.Other]\nb = 0";
    let sandbox =
        Sandbox::with("pipeline Main(a: Integer, b: Object, c: Integer): [a, b, c]").file("halo.toml", settings);
    assert_eq!(sandbox.run(&[]).output(), json!([2, { "day": "2026-01-02", "list": [0.1, true] }, 1]));
}

#[test]
fn prices_come_from_the_file_or_the_table() {
    let cases = [
        ("openai/gpt-6-sol", "", 100_000, json!(0.21)),
        ("openai/gpt-6-sol", "", 300_000, json!(1.215)),
        ("gpt-5.4-mini-2026-03-17", "", 100_000, json!(0.0795)),
        ("openai/gpt-6-sol", "[prices.gpt-6-sol]\ninput = 1\noutput = 0", 300_000, json!(0.3)),
        ("openai/gpt-6-sol-pro", "", 100_000, json!(null)),
    ];
    for (model, settings, input, cost) in cases {
        let usage = json!({ "prompt_tokens": input, "completion_tokens": 1000 });
        let server = Server::script([Reply::json(
            200,
            &json!({ "choices": [{ "message": { "content": "Hi" } }], "usage": usage }),
        )]);
        let sandbox = Sandbox::with(&asking("", "")).openai(&server).file("halo.toml", settings);
        sandbox.run(&["--model", model]).exits(0);
        assert_eq!(sandbox.events("model_replied")[0]["cost"], cost, "{model}");
    }
}

#[test]
fn max_spend_needs_a_price_and_holds_against_a_server_that_reports_no_usage() {
    let server = Server::new(|_| Reply::json(200, &json!({ "choices": [{ "message": { "content": "Hi" } }] })));
    let source =
        "policy Cap: MaxSpend(0.01)\nagent A [openai/m] requires Cap\npipeline Main(): 1 |> A.prompt() |> A.prompt()";
    let sandbox = Sandbox::with(source).openai(&server);
    assert_mentions(&sandbox.run(&[]).error("PolicyViolation")["help"], "[prices.\"openai/m\"]");
    assert!(server.requests().is_empty());

    sandbox.file("halo.toml", "[prices.'openai/m']\ninput = 1000\noutput = 1000").run(&[]).error("PolicyViolation");
    assert_eq!(server.requests().len(), 1);
}
