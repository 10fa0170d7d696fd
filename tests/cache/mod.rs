//! The reply cache, and what `--retry-failed` reuses.

mod folder;
mod keys;
mod retry;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::shouter::{SHOUT, marked, shout};
use crate::support::{Reply, Sandbox, Server, json_lines};

const AGENT: &str = "agent A [openai/test]\n";
const TWO_STEPS: &str = r#"
agent A [openai/test]
pipeline Main(word: String = "hi") -> String:
  word |> A.prompt("<<one>>") as first |> A.prompt("<<two>>") as second
"#;
/// A cent for each token of a reply, so five for a call.
const PRICES: &str = "[prices.\"openai/test\"]\ninput = 0\noutput = 10000\n";
const CACHED: [&str; 2] = ["--cache-dir", "replies"];
const OFFLINE: [&str; 3] = ["--cache-dir", "replies", "--offline"];

/// Never gives the same reply twice.
fn counting() -> Server {
    let count = AtomicUsize::new(0);
    Server::new(move |_| Reply::text(&format!("reply {}", count.fetch_add(1, Ordering::SeqCst))))
}

/// The marks of the requests after the first `skipped`.
fn asked(server: &Server, skipped: usize) -> Vec<String> {
    server.requests().iter().skip(skipped).map(marked).collect()
}

fn files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = sandbox.path("replies/replies-1").read_dir().into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn stored(sandbox: &Sandbox) -> String {
    files(sandbox).iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn a_hit_is_shown_and_costs_nothing() {
    let server = counting();
    let sandbox = Sandbox::with(TWO_STEPS).file("halo.toml", PRICES).openai(&server);
    let first = sandbox.run(&["--cache"]).says("the cache answered 0 of 2 calls").output();
    let again = sandbox.run(&["--cache", "--max-spend", "0.01"]).says("the cache answered 2 of 2 calls");
    let id = again.json()["run"].as_str().unwrap().to_owned();
    assert_eq!((again.output(), server.requests().len()), (first.clone(), 2));
    let (hit, reply) = (&sandbox.events("reply_reused")[1], &sandbox.events("model_replied")[1]);
    assert_eq!(
        (&hit["step"], &hit["source"], &hit["saved"]["cost"]),
        (&json!("second"), &json!("cache"), &json!(0.05))
    );
    assert_eq!((&reply["output_tokens"], &reply["cost"]), (&json!(0), &json!(0.0)));
    assert!(sandbox.halo(&["task", "trace", &id]).stdout.contains("from the cache"));
    assert_eq!(sandbox.halo(&["task", "replay", &id, "--json"]).output(), first);

    assert_ne!(sandbox.run(&[]).output(), first);
    sandbox.halo(&["cache", "clear"]).exits(0).says("removed 2 cached replies");
    sandbox.run(&["--offline"]).error("ProviderError");
}

#[test]
fn a_batch_uses_the_cache() {
    let server = Server::new(shout);
    let sandbox = Sandbox::with(SHOUT).file("in.csv", "word\na\nb\nc\n").openai(&server);
    let batch = |output, flag| sandbox.halo(&["run", "main.halo", "--input", "in.csv", "--output", output, flag]);
    batch("first.jsonl", "--cache").exits(0);
    batch("second.jsonl", "--offline").exits(0).says("the cache answered 3 of 3 calls");
    assert_eq!(json_lines(&sandbox.read("second.jsonl"))[2]["output"], "C");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_saved_cache_runs_elsewhere_with_no_key() {
    let server = counting();
    let settings = format!(
        "fallback_model = \"local/./none\"\n[providers.openai]\nbase_url = \"{}\"\napi_key_env = \"LAB_KEY\"\n",
        server.url()
    );
    let project = || Sandbox::with(TWO_STEPS).file("halo.toml", &settings);
    let here = project().env("LAB_KEY", "a-key-0123456789abcdef");
    let output = here.run(&CACHED).output();
    let there = project();
    std::fs::rename(here.path("replies"), there.path("replies")).unwrap();
    assert_eq!(there.run(&OFFLINE).output(), output);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn nothing_handles_an_offline_miss() {
    let server = counting();
    let source = r#"@retry(3) @cascade(openai/other)
        agent A [openai/test]
        pipeline Main() -> String: "x" |> A.greet() catch System.Value("caught")"#;
    let sandbox = Sandbox::with(source).openai(&server);
    let error = sandbox.run(&OFFLINE).error("ProviderError");
    assert!(error["message"].as_str().unwrap().contains("`A.greet` cannot run offline"), "{error}");
    assert!(sandbox.events("call_retried").is_empty() && sandbox.events("call_cascaded").is_empty());
    assert!(server.requests().is_empty() && !sandbox.path("replies").exists());
}

#[test]
fn it_is_refused_on_temporal() {
    let server = counting();
    let flags = ["--offline", "--temporal", &server.url()];
    Sandbox::with(TWO_STEPS).run(&flags).exits(2).says("the reply cache cannot be used with --temporal");
}

#[test]
fn a_cli_agent_is_not_started_offline() {
    let sandbox = Sandbox::with("agent A [claude/cli]\npipeline Main(): \"x\" |> A.greet()").env("PATH", "");
    sandbox.run(&OFFLINE).exits(1).says("CLI agent");
}

#[test]
fn it_holds_no_prompt_no_failure_and_nothing_redacted() {
    let server = Server::script([Reply::json(400, &json!({})), Reply::text("write to ada@example.org")]);
    let source = r#"policy Private: Redact(Email)
        agent A [openai/test] requires Private
        pipeline Main() -> String: "the password is swordfish" |> A.greet()"#;
    let sandbox = Sandbox::with(source).openai(&server);
    sandbox.run(&CACHED).error("ProviderError");
    assert!(files(&sandbox).is_empty());
    assert_eq!(sandbox.run(&CACHED).output(), "write to [REDACTED:Email]");
    let stored = stored(&sandbox);
    assert!(stored.contains("write to") && !stored.contains("ada@") && !stored.contains("swordfish"), "{stored}");
}

#[test]
fn a_tool_runs_on_a_hit_too() {
    let server = counting();
    let source = format!(
        r#"{AGENT}tool T : Bash()
        pipeline Main(): "x" |> A.greet() as said: String |> T.run(command: "echo {{{{said}}}} >> log")"#
    );
    let sandbox = Sandbox::with(&source).openai(&server);
    sandbox.run(&CACHED).exits(0);
    sandbox.run(&OFFLINE).exits(0);
    assert_eq!((sandbox.read("log").as_str(), files(&sandbox).len()), ("reply 0\nreply 0\n", 1));
}

#[test]
fn hits_do_not_let_paid_calls_pass_the_cap() {
    let server = counting();
    let source = format!("{AGENT}pipeline Main(xs: Array<Integer>): xs |* each(x in xs, concurrency: 32) => A.a()");
    let sandbox = Sandbox::with(&source).file("halo.toml", PRICES).openai(&server);
    let items = |count| json!({ "xs": (0..count).collect::<Vec<u32>>() }).to_string();
    sandbox.run(&["--cache", "--args", &items(20)]).exits(0);
    sandbox.run(&["--cache", "--args", &items(60), "--max-spend", "0.08"]).error("PolicyViolation");
    assert_eq!(server.requests().len(), 22);
}

#[test]
fn equal_rows_that_run_at_once_are_paid_for_once() {
    let server = counting();
    let sandbox = Sandbox::with(SHOUT).file("rows.jsonl", "{\"word\": \"a\"}\n".repeat(8)).openai(&server);
    sandbox.halo(&["run", "main.halo", "--input", "rows.jsonl", "--output", "out.jsonl", "--cache"]).exits(0);
    assert_eq!(server.requests().len(), 1);
}
