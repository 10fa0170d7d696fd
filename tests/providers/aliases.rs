//! `[models]` in `halo.toml`.

use serde_json::json;

use super::assert_mentions;
use crate::support::{Reply, Sandbox, Server};

const MODELS: &str = r#"
    [models]
    fast = "openai/small"
    smart-2 = "openai/${SMART}"
    keyless = "anthropic/m"
    coder = "claude/cli"
"#;

fn with_models(source: &str) -> Sandbox {
    Sandbox::with(&format!("{source}\npipeline Main() -> Integer: 1 |> A.count()")).file("halo.toml", MODELS)
}

/// Only `large` gives an integer.
fn server() -> Server {
    Server::new(|request| Reply::text(if request.json()["model"] == "large" { "7" } else { "no" }))
}

#[test]
fn an_alias_stands_wherever_a_model_does() {
    let fallback = format!("fallback_model = 'smart-2'\n{MODELS}");
    for (source, flags, settings, called) in [
        ("@cascade(smart-2) agent A [fast]", &[][..], MODELS, json!(["openai/small", "openai/large"])),
        ("agent A [fast]", &["--model", "smart-2"], MODELS, json!(["openai/large"])),
        ("agent A [keyless]", &[], &fallback, json!(["openai/large"])),
    ] {
        let server = server();
        let sandbox = with_models(source).file("halo.toml", settings).openai(&server).env("SMART", "large");
        assert_eq!(sandbox.run(flags).output(), 7);
        let models: Vec<_> = sandbox.events("model_replied").iter().map(|event| event["model"].clone()).collect();
        assert_eq!(json!(models), called);
    }
}

#[test]
fn a_task_keeps_the_model_that_its_alias_stood_for() {
    let server = server();
    let sandbox = with_models("agent A [smart-2]").openai(&server).env("SMART", "large");
    let id = sandbox.halo(&["task", "create", "main.halo"]).exits(0).stdout;
    assert_eq!(sandbox.file("halo.toml", "").halo(&["task", "resume", id.trim(), "--json"]).output(), 7);
}

#[test]
fn the_checker_knows_the_aliases() {
    let check = |source| with_models(source).halo(&["check", "main.halo"]);
    check("agent A [smart-2]").exits(0);
    for (source, message) in [("agent A [fasst]", "`fast`"), ("agent A [coder, temp: 0]", "runs on `claude/cli`")] {
        let outcome = check(source).exits(1);
        assert!(format!("{}{}", outcome.stdout, outcome.stderr).contains(message), "{outcome:?}");
    }
}

#[test]
fn a_wrong_alias_is_named() {
    let message = |flags| with_models("agent A [smart-2]").run(flags).exits(2).json()["error"]["message"].take();
    assert_mentions(&message(&[]), "`SMART` is not set, and `smart-2` under `[models]`");
    assert_mentions(&message(&["--model", "fsat"]), "did you mean the alias `fast`?");
    for (line, message) in [
        ("z = 'fast'", "`fast` is an alias"),
        ("z = 'opnai/m'", "did you mean `openai`?"),
        ("gpt-4o = 'openai/m'", "cannot be an alias"),
        ("'a b' = 'openai/m'", "cannot be an alias"),
    ] {
        let sandbox = with_models("agent A [fast]").file("halo.toml", format!("{MODELS}{line}"));
        sandbox.halo(&["run", "main.halo"]).exits(1).says("line 7").says(message);
    }
}
