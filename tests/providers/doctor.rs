//! `halo doctor`.

use serde_json::{Value, json};

use super::KEY;
use crate::local::tiny::Tiny;
use crate::support::{Reply, Sandbox, Server};

const PLAIN: &str = "agent A [openai/m]\npipeline Main(): 1 |> A.go()";
const DEMANDING: &str = "policy P: Structured(openai_json)
    pipeline Note(n: Integer): n
    agent A [openai/m] requires P equips Note
    pipeline Main() -> Integer: 1 |> A.go(tools: auto)";

/// The model's name says what is wrong with it.
fn server() -> Server {
    Server::new(|request| {
        let (body, prompt) = (request.json(), request.prompt());
        let refusal = |status, message: &str| Reply::json(status, &json!({ "error": { "message": message } }));
        match body["model"].as_str().unwrap() {
            "locked" => refusal(401, &format!("Incorrect API key: {KEY}")),
            "absent" => refusal(404, "The model does not exist"),
            "down" => refusal(503, "Overloaded"),
            "basic" if body.get("response_format").is_some() => refusal(400, "response_format is not supported"),
            name if name != "basic" && body.get("tools").is_some() && !prompt.contains("4127") => {
                Reply::tool_call("DoorCode", r#"{"room": "kitchen"}"#)
            }
            _ if prompt.contains("Ada") => Reply::text(r#"{"name": "Ada", "age": 34}"#),
            _ => Reply::text("4127"),
        }
    })
}

/// The exit code, and a line for each model.
fn doctor(sandbox: &Sandbox, args: &[&str]) -> (i32, Vec<String>) {
    let outcome = sandbox.halo(&[&["doctor", "--json"], args].concat());
    let line = |model: &Value| {
        let checks = model["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "skipped");
        let checks: String = checks.map(|check| format!(" {}={}", check["check"], check["status"])).collect();
        format!("{}{checks}", model["model"]).replace('"', "")
    };
    assert_eq!(outcome.json()["ok"], outcome.code == Some(0));
    (outcome.code.unwrap(), outcome.json()["models"].as_array().unwrap().iter().map(line).collect())
}

#[test]
fn each_model_is_checked_once_and_told_what_to_change() {
    let server = server();
    let source = "@cascade(openai/locked, openai/absent, good, openai/down, anthropic/m) agent A [openai/gpt-6-luna]
        agent Idle [openai/unused]
        pipeline Main(): 1 |> A.go() |> A.again()";
    let sandbox = Sandbox::with(source).file("halo.toml", "[models]\ngood = 'openai/gpt-6-luna'").openai(&server);
    let outcome = sandbox.halo(&["doctor", "main.halo"]).exits(1).says("paid for");
    insta::assert_snapshot!(outcome.stdout.replace(&server.url(), "URL"));
    assert_eq!(server.requests().len(), 7);
    assert!(!sandbox.path("data").exists());
}

#[test]
fn only_what_the_program_needs_can_fail_it() {
    let server = server();
    for (source, model, code, checks) in [
        (DEMANDING, "openai/m", 0, "structured_output=ok tools=ok"),
        (DEMANDING, "openai/basic", 1, "structured_output=failed tools=failed"),
        (PLAIN, "openai/basic", 0, "structured_output=warning tools=warning"),
    ] {
        let found = doctor(&Sandbox::with(source).openai(&server), &["main.halo", "--model", model]);
        assert_eq!(found, (code, vec![format!("{model} key=ok name=ok {checks}")]));
    }
    let sandbox = Sandbox::new().openai(&server);
    assert_eq!(
        doctor(&sandbox, &["--model", "openai/m", "--model", "openai/absent"]).1[1],
        "openai/absent name=failed"
    );
    sandbox.halo(&["doctor"]).exits(2);
    sandbox.halo(&["doctor", "--model", "learned/./m"]).exits(2).says("only with a program");
    sandbox.halo(&["doctor", "--model", "opnai/m"]).exits(2).says("did you mean `openai`?");
}

#[test]
fn the_fallback_and_what_would_refuse_a_run_are_reported() {
    let server = server();
    let sandbox = Sandbox::with(&PLAIN.replace("openai", "anthropic")).file("halo.toml", "fallback_model = 'openai/m'");
    let (code, lines) = doctor(&sandbox.openai(&server), &["main.halo"]);
    assert_eq!((code, &*lines[0], lines.len()), (0, "anthropic/m key=warning", 2));

    let capped = format!("policy P: MaxSpend(1)\n{}", PLAIN.replace("m]", "m] requires P"));
    let outcome = Sandbox::with(&capped).openai(&server).halo(&["doctor", "main.halo"]).exits(1);
    assert!(outcome.stdout.contains("A run would be refused: `MaxSpend` cannot be enforced"), "{outcome:?}");
}

#[test]
fn clis_and_local_and_learned_models_are_checked_in_their_own_way() {
    let result =
        json!({ "type": "result", "subtype": "success", "is_error": false, "result": r#"{"name":"Ada","age":34}"# });
    let cli = Sandbox::with(PLAIN).with_stand_in(&format!("cat > /dev/null; echo '{result}'"));
    let on_cli = ["main.halo", "--model", "claude/cli"];
    assert_eq!(doctor(&cli, &on_cli), (0, vec!["claude/cli key=ok name=ok structured_output=ok".into()]));
    assert_eq!(doctor(&cli.env("HALO_CLAUDE_BIN", "./absent"), &on_cli), (1, vec!["claude/cli call=failed".into()]));

    let source = r#"@cascade("local/./model", "local/./absent") agent A ["learned/./absent.model"]
        pipeline Main() -> Boolean: "x" |> A.go()"#;
    let (code, lines) = doctor(&Tiny::saying("true").beside(source), &["main.halo"]);
    assert_eq!((code, &*lines[0], &*lines[2]), (1, "learned/./absent.model file=failed", "local/./absent call=failed"));
    assert!(lines[1].starts_with("local/./model key=ok name=ok"), "{lines:?}");
}
