//! API agents that choose their own tool calls.

use serde_json::json;

use super::{CONVERGE, SECRET};
use crate::support::{Reply, Sandbox, Server};

fn converge(server: &Server) -> Sandbox {
    Sandbox::with(&CONVERGE.replace("claude/cli", "openai/test")).openai(server)
}

fn agent(declarations: &str, equips: &str, server: &Server) -> Sandbox {
    let source = format!(
        r#"{declarations}
        agent A [openai/test] equips {equips}
        pipeline Main(): "Go." |> A.work(tools: auto)"#
    );
    Sandbox::with(&source).openai(server)
}

/// What the model was told of each call that it made.
fn results(server: &Server) -> Vec<String> {
    let body = server.requests().pop().unwrap().json();
    let messages = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    messages.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

fn offered(server: &Server) -> Vec<String> {
    let body = server.requests()[0].json();
    body["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_loop_converges_on_the_call_and_not_on_the_words() {
    let claim = || Reply::text("I called mark_done.");
    converge(&Server::script([claim(), Reply::tool_call("mark_done", "{}"), claim()])).assert_converges_in(2);
    converge(&Server::new(move |_| claim())).assert_runs_to_its_cap();
}

#[test]
fn a_call_with_wrong_arguments_goes_back_to_the_model_and_does_not_converge() {
    let cycles = [r#"{"summary": 7}"#, r#"{"sumary": ""}"#, "[1"]
        .map(|args| [Reply::tool_call("mark_done", args), Reply::text("Done.")]);
    let server = Server::script(cycles.into_iter().flatten());
    converge(&server).assert_runs_to_its_cap();
    assert!(server.requests()[1].prompt().contains(r#"$.summary: value is not of type "string""#));
    assert!(server.requests()[3].prompt().contains("sumary"));
}

#[test]
fn an_agent_uses_each_kind_of_tool() {
    let api = Server::new(|request| Reply::json(200, &json!(request.path)));
    let declarations = format!(
        r#"tool Files : Workspace(".", write: true)
        tool Shell : Bash()
        tool Db : SQLite("app.db", write: true)
        tool Api : REST("{}")
        pipeline Twice(n: Integer) -> Integer: n |> System.Value(n * 2)"#,
        api.url()
    );
    let calls = [
        ("write", r#"{"path": "a.txt", "content": "hi"}"#, r#"{"path":"a.txt","bytes":2}"#),
        ("run", r#"{"command": "cat a.txt"}"#, r#"{"stdout":"hi","stderr":"","exitCode":0}"#),
        ("insert", r#"{"table": "t", "row": {"a": 1}}"#, r#"{"saved":1}"#),
        ("query", r#"{"sql": "SELECT a + ? AS b FROM t", "params": [1]}"#, r#"[{"b":2}]"#),
        ("get", r#"{"path": "users/1", "all": true}"#, "/users/1?all=true"),
        ("Twice", r#"{"n": 21}"#, "42"),
        ("Twice", r#"{"n": "21"}"#, "expected"),
        ("read", r#"{"path": "../../x"}"#, "outside the workspace"),
    ];
    let server =
        Server::script(calls.iter().map(|(name, args, _)| Reply::tool_call(name, args)).chain([Reply::text("Done.")]));
    agent(&declarations, "Files, Shell, Db, Api, Twice", &server).run(&["-p", "Main"]).exits(0);
    let results = results(&server);
    assert_eq!(results.len(), calls.len());
    for (result, (_, _, expected)) in results.iter().zip(calls) {
        assert!(result.contains(expected), "{result} lacks {expected}");
    }
}

#[test]
fn what_a_tool_or_policy_forbids_is_neither_offered_nor_done() {
    let declarations = r#"
        tool Files : Workspace(".", write: true)
        tool Db : SQLite(":memory:")
        policy Careful: DenyTools("Files.write")"#;
    let server = Server::script([Reply::tool_call("write", r#"{"path": "a", "content": ""}"#), Reply::text("No.")]);
    let sandbox = agent(declarations, "Files, Db requires Careful", &server);
    sandbox.run(&[]).exits(0);
    assert_eq!(offered(&server), ["read", "list", "query"]);
    assert_eq!(sandbox.events("driver_tool_result")[0]["is_error"], true);
    assert!(!sandbox.path("a").exists());
}

#[test]
fn no_env_value_reaches_a_prompt() {
    let server = Server::script([Reply::tool_call("run", r#"{"command": "echo $KEY"}"#), Reply::text("Done.")]);
    let sandbox = agent("tool Shell : Bash(env: { KEY: Env.KEY })", "Shell", &server).env("KEY", SECRET);
    sandbox.assert_keeps_secret(&sandbox.run(&[]).exits(0));
    assert_eq!(results(&server), [r#"{"stdout":"[masked]\n","stderr":"","exitCode":0}"#]);
}

#[test]
fn a_named_tool_is_called_first_and_its_result_is_an_input() {
    let source = r#"
        tool Files : Workspace(".")
        agent A [openai/test] equips Files
        pipeline Main(): 0 |> A.summarise(tool: Files, path: "notes.txt")"#;
    let server = Server::replies(&["Short."]);
    Sandbox::with(source).file("notes.txt", "the long version").openai(&server).run(&[]).exits(0);
    assert!(server.requests()[0].prompt().contains("the long version"));
}

#[test]
fn importing_a_tool_under_another_name_escapes_no_rule() {
    let server = Server::replies(&["done"]);
    let shared = r#"tool Db : Signals(read, wipe) policy Careful: DenyTools("Db.wipe")"#;
    let source = r#"use "./shared.halo" { Db as Store, Careful }
        agent A [openai/m] equips Store requires Careful
        pipeline P(): "x" |> A.work(tools: auto)"#;
    Sandbox::with(source).file("shared.halo", shared).openai(&server).run(&[]).exits(0);
    let offered = server.requests()[0].json()["tools"].take();
    assert_eq!((offered.as_array().unwrap().len(), offered[0]["function"]["name"].as_str()), (1, Some("read")));
}

#[test]
fn the_fallback_model_stands_in_for_a_cli_that_is_not_installed() {
    let server = Server::replies(&["done"]);
    let sandbox =
        Sandbox::with("agent A [claude/cli] pipeline P(): 'x' |> A.work()").openai(&server).env("PATH", "nowhere");
    sandbox.run(&[]).error("DriverError");
    let sandbox = sandbox.file("halo.toml", "fallback_model = \"openai/m\"");
    assert_eq!(sandbox.run(&[]).says("`claude` is not installed").output(), "done");
}

#[test]
fn a_setting_that_a_cli_chosen_by_flag_lacks_is_left_out_with_a_note() {
    let sandbox =
        Sandbox::with("agent A [openai/m, temp: 0] pipeline P(): 'x' |> A.work()").env("HALO_CLAUDE_BIN", "false");
    sandbox
        .run(&["--model", "claude/cli"])
        .says("`temperature` cannot be set on a CLI driver, so it is left out")
        .error("DriverError");
}

#[test]
fn an_agent_cannot_write_redaction_marks_over_the_data_that_they_hide() {
    let write = |path| json!({ "path": path, "content": "Ask [REDACTED:Email] today." }).to_string();
    let server = Server::script([
        Reply::tool_call("write", &write("contact.txt")),
        Reply::tool_call("write", &write("copy.txt")),
        Reply::text("Done."),
    ]);
    let declarations = "tool Files : Workspace(\".\", write: true)\npolicy Private: Redact(Email)";
    let sandbox = agent(declarations, "Files requires Private", &server).file("contact.txt", "Ask ada@example.org.");
    sandbox.run(&[]).exits(0);
    assert!(results(&server)[0].contains("holds data that `Redact` hides"));
    assert_eq!(sandbox.read("contact.txt"), "Ask ada@example.org.");
    assert_eq!(sandbox.read("copy.txt"), "Ask [REDACTED:Email] today.");
}
