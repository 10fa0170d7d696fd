//! The real `claude` and `codex`, talking to scripted models. Each is the suite's own copy, with a
//! cleared environment, an empty home and a dummy key, on a network that has only loopback.

use serde_json::{Value, json};

use super::{CONVERGE, from_suite};
use crate::support::{Reply, Request, Sandbox, Server, repo};

const CLAIM: &str = "I called mark_done.";

fn isolated(source: &str) -> Sandbox {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "the network has more than loopback; run .ci/suites/tools.sh");
    Sandbox::with(source)
        .env("HALO_CLAUDE_BIN", from_suite("HALO_TEST_CLAUDE"))
        .env("HALO_CODEX_BIN", from_suite("HALO_TEST_CODEX"))
}

fn stream(events: &[Value]) -> Reply {
    let event = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    Reply::new(200, "text/event-stream", events.iter().map(event).collect::<String>())
}

fn mentions(request: &Request, text: &str) -> bool {
    String::from_utf8_lossy(&request.body).contains(text)
}

fn claude(source: &str, server: &Server) -> Sandbox {
    isolated(source)
        .env("ANTHROPIC_BASE_URL", server.url())
        .env("ANTHROPIC_API_KEY", "dummy-key")
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .env("CLAUDE_CODE_MAX_RETRIES", "0")
}

/// Makes the call, if one is given, and then says that it has.
fn messages(call: Option<(&'static str, Value)>) -> Server {
    Server::new(move |request| message(0, call.as_ref().filter(|_| !mentions(request, "\"tool_result\""))))
}

fn message(turn: usize, call: Option<&(&str, Value)>) -> Reply {
    let (block, delta, stop) = match call {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": format!("toolu_{turn}"), "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        None => (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": CLAIM }), "end_turn"),
    };
    let usage = json!({ "input_tokens": 10, "output_tokens": 5 });
    let message = json!({ "id": format!("msg_{turn}"), "type": "message", "role": "assistant", "model": "test", "content": [], "usage": usage });
    stream(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ])
}

fn first_turn(server: &Server) -> Request {
    server.requests().into_iter().find(|request| request.method == "POST").unwrap()
}

/// Apart from a placeholder that the CLI always sends.
fn offered_by_claude(server: &Server) -> Vec<String> {
    let body = first_turn(server).json();
    let names = body["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned());
    names.filter(|name| name != "DeferredToolPlaceholder").collect()
}

#[test]
#[ignore = "needs the claude CLI"]
fn claude_converges_when_it_calls_mark_done() {
    let server = messages(Some(("mcp__orch__mark_done", json!({ "summary": "tidied" }))));
    let sandbox = claude(CONVERGE, &server);
    sandbox.assert_converges_in(1);
    assert_eq!(sandbox.events("driver_tool_use")[0]["args"]["summary"], "tidied");
    assert_eq!(offered_by_claude(&server), ["mcp__orch__mark_done"]);
}

#[test]
#[ignore = "needs the claude CLI"]
fn claude_runs_to_the_cap_when_it_only_says_so_or_the_call_fails() {
    claude(CONVERGE, &messages(None)).assert_runs_to_its_cap();
    let server = messages(Some(("mcp__orch__mark_done", json!({ "summary": [] }))));
    claude(CONVERGE, &server).assert_runs_to_its_cap();
}

#[test]
#[ignore = "needs the claude CLI"]
fn claude_honours_the_agent_s_settings() {
    let source = r#"
        agent A [claude/cli/claude-test, max_steps: 1, max_tokens: 4321, builtin_tools: ["Read"]] system "-Be brief."
        pipeline Main(): "Read it." |> A.prompt()"#;
    let server = messages(Some(("Read", json!({ "file_path": "main.halo" }))));
    claude(source, &server).run(&[]).fails_with("DriverError", "error_max_turns");
    let (request, body) = (first_turn(&server), first_turn(&server).json());
    assert_eq!([&body["model"], &body["max_tokens"]], [&json!("claude-test"), &json!(4321)]);
    assert_eq!(offered_by_claude(&server), ["Read"]);
    assert!(mentions(&request, "-Be brief."));
}

#[test]
#[ignore = "needs both CLIs"]
fn effort_reaches_each_cli_s_model_and_stop_cuts_its_answer() {
    let source = "agent A [claude/cli, effort: xhigh, stop: ' mark']\npipeline Main(): 'Go' |> A.prompt()";
    let server = messages(None);
    assert_eq!(claude(source, &server).env("CLAUDE_CODE_EFFORT_LEVEL", "low").run(&[]).output(), "I called");
    assert_eq!(first_turn(&server).json()["output_config"]["effort"], "xhigh");

    let server = responses(None);
    assert_eq!(codex(source, &server).run(&[]).output(), "I called");
    assert_eq!(first_turn(&server).json()["reasoning"]["effort"], "xhigh");
}

#[test]
#[ignore = "needs the claude CLI"]
fn claude_takes_a_prompt_as_text() {
    let source = "agent A [claude/cli]\npipeline Main(x: String): x |> A.prompt()";
    for prompt in ["/cost", "Look at @private.txt"] {
        let server = messages(None);
        assert_eq!(claude(source, &server).file("private.txt", "zebra").run_on(json!(prompt)).output(), CLAIM);
        assert!(mentions(&first_turn(&server), prompt) && !mentions(&first_turn(&server), "zebra"));
    }
}

#[test]
#[ignore = "needs the claude CLI"]
fn claude_without_a_login_fails_at_once() {
    let refusal =
        json!({ "type": "error", "error": { "type": "authentication_error", "message": "invalid x-api-key" } });
    let server = Server::new(move |_| Reply::json(401, &refusal));
    for key in ["dummy-key", ""] {
        let sandbox = claude(CONVERGE, &server).env("ANTHROPIC_API_KEY", key);
        sandbox.run(&[]).error("DriverError");
        assert_eq!(sandbox.events("cycle_started").len(), 1);
    }
}

#[test]
#[ignore = "needs the claude CLI"]
fn claude_solves_the_coding_example() {
    let source = std::fs::read_to_string(repo("examples/52-coding-loop.halo")).unwrap();
    // The first cycle's script joins its arguments, and only the tests' output in the prompt brings a better one.
    let server = Server::new(|request| {
        let content = if mentions(request, "test 23 = 5") { "echo $(($1 + $2))" } else { "echo $1$2" };
        let calls = [
            ("mcp__files__write", json!({ "path": "add.sh", "content": content })),
            ("mcp__orch__mark_done", json!({})),
        ];
        let made = String::from_utf8_lossy(&request.body).matches("\"tool_result\"").count();
        message(made, calls.get(made))
    });
    let sandbox = claude(&source, &server);
    assert_eq!(sandbox.run(&[]).output(), "echo $(($1 + $2))");
    assert_eq!(sandbox.events("workflow_terminated")[0]["cycle"], 2);
}

const READER: &str = r#"
tool Files : Workspace(".")
agent A [claude/cli] equips Files
pipeline Main(): "Read long.txt." |> A.work(tools: auto)
"#;

/// Each line differs, so that a missing middle shows.
fn numbered_lines(bytes: usize) -> String {
    (0..bytes / 10).map(|number| format!("L{number:08}\n")).collect()
}

#[track_caller]
fn assert_long_results_arrive_whole(server: impl Fn() -> Server, cli: fn(&str, &Server) -> Sandbox) {
    for bytes in [65_000, 500_000] {
        let (server, text) = (server(), numbered_lines(bytes));
        cli(READER, &server).file("long.txt", &text).run(&[]).exits(0);
        let lines_in = |request: &Request| String::from_utf8_lossy(&request.body).matches("L000").count();
        assert_eq!(server.requests().iter().map(lines_in).max(), Some(text.lines().count()));
    }
    let server = server();
    let sandbox = cli(READER, &server).file("long.txt", numbered_lines(500_010));
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.events("driver_tool_result")[0]["is_error"], true);
}

#[test]
#[ignore = "needs the claude CLI"]
fn claude_is_given_a_long_result_whole() {
    assert_long_results_arrive_whole(|| messages(Some(("mcp__files__read", json!({ "path": "long.txt" })))), claude);
}

fn codex(source: &str, server: &Server) -> Sandbox {
    let sandbox = isolated(&source.replace("claude/cli", "codex/cli/test"));
    sandbox.env("OPENAI_BASE_URL", format!("{}/v1", server.url())).env("CODEX_API_KEY", "dummy-key")
}

/// Calls `mark_done` with these arguments, if any, and then says that it has.
fn responses(arguments: Option<&'static str>) -> Server {
    responses_calling("mcp__orch", "mark_done", arguments)
}

fn responses_calling(namespace: &'static str, name: &'static str, arguments: Option<&'static str>) -> Server {
    Server::new(move |request| {
        let item = match arguments.filter(|_| !mentions(request, "\"function_call_output\"")) {
            Some(arguments) => {
                json!({ "type": "function_call", "call_id": "c1", "namespace": namespace, "name": name, "arguments": arguments })
            }
            None => {
                json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": CLAIM }] })
            }
        };
        let usage = json!({ "input_tokens": 10, "output_tokens": 5, "total_tokens": 15 });
        stream(&[
            json!({ "type": "response.created", "response": { "id": "r" } }),
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": { "id": "r", "usage": usage } }),
        ])
    })
}

#[test]
#[ignore = "needs the codex CLI"]
fn codex_converges_when_it_calls_mark_done() {
    let server = responses(Some("{}"));
    let sandbox =
        codex(&CONVERGE.replace("equips Orch", r#"equips Orch system "Be \"brief\".\nIt's 'fine'.""#), &server);
    sandbox.assert_converges_in(1);
    assert_eq!(sandbox.events("model_replied")[0]["input_tokens"], 20);
    let request = first_turn(&server);
    let tools = request.json()["tools"].to_string();
    assert!(tools.contains("mark_done") && !tools.contains("exec_command") && !tools.contains("web_search"), "{tools}");
    assert!(mentions(&request, r#"Be \"brief\".\nIt's 'fine'."#));
}

#[test]
#[ignore = "needs the codex CLI"]
fn codex_runs_to_the_cap_when_it_only_says_so_or_the_call_fails() {
    codex(CONVERGE, &responses(None)).assert_runs_to_its_cap();
    codex(CONVERGE, &responses(Some(r#"{"summary":[]}"#))).assert_runs_to_its_cap();
}

#[test]
#[ignore = "needs the codex CLI"]
fn codex_with_a_wrong_key_fails_at_once() {
    let server = Server::new(|_| Reply::json(401, &json!({ "error": { "message": "wrong key" } })));
    codex(CONVERGE, &server).run(&[]).fails_with("DriverError", "wrong key");
}

#[test]
#[ignore = "needs the codex CLI"]
fn codex_is_given_a_long_result_whole() {
    let server = || responses_calling("mcp__files", "read", Some(r#"{"path":"long.txt"}"#));
    assert_long_results_arrive_whole(server, codex);

    // Left to itself, the default model would call its tools from a script, whose output is cut.
    let by_default = |source: &str, server: &Server| codex(&source.replace("claude/cli", "codex/cli"), server);
    assert_long_results_arrive_whole(server, by_default);
    let server = server();
    by_default(READER, &server).file("long.txt", "").run(&[]).exits(0);
    assert!(mentions(&first_turn(&server), r#""type":"namespace","name":"mcp__files""#));
}
