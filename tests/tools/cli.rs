//! The CLI drivers, against scripts that print what the real programs print.

use serde_json::{Value, json};

use super::{CONVERGE, SECRET};
use crate::support::Sandbox;

const CALL: &str = r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t1","name":"mcp__orch__mark_done","input":{"summary":"ada@example.com"}}]}}"#;
const GOOD: &str =
    r#"{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"ok"}]}}"#;
const BAD: &str = r#"{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"no","is_error":true}]}}"#;
pub(super) const DONE: &str = r#"{"type":"result","subtype":"success","is_error":false,"result":"I called mark_done.","total_cost_usd":0.25,"usage":{"input_tokens":3,"cache_read_input_tokens":4,"output_tokens":5}}"#;
const API_ERROR: &str = r#"{"type":"result","subtype":"success","is_error":true,"result":"API Error: 500"}"#;
const TURNS: &str = r#"{"type":"result","subtype":"error_max_turns","is_error":true}"#;

fn printing(source: &str, lines: &[&str]) -> Sandbox {
    let script = r#"printf '%s\n' "$@" > args; cat > input; env > environment; cat lines"#;
    Sandbox::with(source).file("lines", lines.join("\n") + "\n").with_stand_in(script)
}

/// One call, with no loop around it.
fn once(agent: &str) -> String {
    format!("tool Api : REST(\"127.0.0.1\", apiKey: Env.KEY)\n{agent}\npipeline Main(): \"-a goal\" |> A.work()")
}

#[test]
fn a_call_that_succeeds_converges_in_the_first_cycle() {
    let sandbox = printing(CONVERGE, &["Update available!", "", r#"{"type":"system"}"#, CALL, GOOD, DONE]);
    sandbox.assert_converges_in(1);
    let wanted = [
        "cycle_started",
        "driver_started",
        "driver_tool_use",
        "driver_tool_result",
        "driver_finished",
        "workflow_terminated",
        "task_completed",
    ];
    let events = crate::support::json_lines(&sandbox.read("events.jsonl"));
    let names = events.iter().map(|event| event["event"].as_str().unwrap()).filter(|name| wanted.contains(name));
    assert_eq!(names.collect::<Vec<_>>(), wanted);
    assert_eq!(sandbox.events("driver_tool_use")[0]["name"], "mcp__orch__mark_done");
    let reply = &sandbox.events("model_replied")[0];
    assert_eq!((&reply["input_tokens"], &reply["cost"]), (&json!(7), &json!(0.25)));
}

#[test]
fn nothing_less_converges() {
    let streams: [&[&str]; 5] =
        [&[DONE], &[CALL, BAD, DONE], &[CALL, DONE], &[CALL, GOOD, API_ERROR], &[CALL, GOOD, TURNS]];
    for lines in streams {
        printing(CONVERGE, lines).assert_runs_to_its_cap();
    }
    printing(CONVERGE, &[CALL, GOOD]).run(&[]).fails_with("DriverError", "ended with no result");
}

#[test]
fn a_failed_terminal_fails_the_run_outside_a_loop_or_when_no_retry_could_help() {
    printing(&once("agent A [claude/cli]"), &[API_ERROR]).run(&[]).fails_with("DriverError", "API Error: 500");
    let logged_out = API_ERROR.replace("API Error: 500", "Not logged in · Please run /login");
    let sandbox = printing(CONVERGE, &[&logged_out]);
    sandbox.run(&[]).fails_with("DriverError", "Not logged in");
    assert_eq!(sandbox.events("cycle_started").len(), 1);
}

#[test]
fn a_cli_that_crashes_or_babbles_is_an_error_with_its_stderr() {
    let cases = [
        ("echo out of memory >&2; exit 7", "(exit status: 7)\nits stderr: out of memory"),
        ("echo last words >&2; kill -9 $$", "last words"),
        ("echo '<html>'; echo confused >&2", "it printed: <html>\nits stderr: confused"),
        (r"printf '\377\n'; echo confused >&2", "confused"),
        ("yes noise | head -c 3000000 >&2; echo the end >&2", "the end"),
        ("head -c 34000000 /dev/zero", "limit of 32 MiB"),
        ("sleep 300 & echo orphan >&2", "orphan"),
    ];
    for model in ["claude/cli", "codex/cli"] {
        for (script, reason) in cases {
            Sandbox::with(&once(&format!("agent A [{model}]")))
                .with_stand_in(script)
                .run(&[])
                .fails_with("DriverError", reason);
        }
    }
    let missing = Sandbox::with(CONVERGE).env("HALO_CLAUDE_BIN", "./missing").run(&[]).error("DriverError");
    assert!(missing["help"].as_str().unwrap().contains("HALO_CLAUDE_BIN"));
}

#[test]
fn a_silent_cli_times_out_with_its_stderr_and_leaves_nothing_behind() {
    let script = "echo waiting >&2; sleep 300 & echo $$ $! > pids; wait";
    let sandbox = Sandbox::with(&once("@timeout(3s) agent A [claude/cli]")).with_stand_in(script);
    sandbox.run(&[]).fails_with("TimeoutError", "its stderr: waiting");
    sandbox.assert_no_process_is_left();

    for signal in [libc::SIGINT, libc::SIGKILL] {
        let sandbox = Sandbox::with(CONVERGE).with_stand_in(script);
        // After `kill -9` nothing removes the CLI's settings file, so it goes in the sandbox.
        let folder = sandbox.path("");
        let sandbox = sandbox.env("TMPDIR", folder);
        sandbox.interrupt_run(signal);
        sandbox.assert_no_process_is_left();
    }
}

#[test]
fn a_cli_that_stays_after_its_result_is_not_waited_for() {
    let sandbox = Sandbox::with(&once("agent A [claude/cli]"))
        .with_stand_in(&format!("echo $$ > pids; echo '{DONE}'; sleep 300"));
    assert_eq!(sandbox.run(&[]).output(), "I called mark_done.");
    sandbox.assert_no_process_is_left();
}

#[test]
fn settings_become_flags_and_the_prompt_goes_to_stdin() {
    let agent = r#"policy Cheap: MaxSpend(2)
        agent A [claude/cli/opus, max_steps: 4, max_tokens: 900, builtin_tools: ["Read", "Bash(git diff:*)"]]
          system "Be brief." requires Cheap"#;
    let sandbox = printing(&once(agent), &[DONE]);
    sandbox.run(&[]).exits(0);
    let args = sandbox.read("args").replace('\n', " ");
    let flags = [
        "--model opus",
        "--max-turns 4",
        "--max-budget-usd 2",
        "--system-prompt Be brief.",
        "--tools Read,Bash ",
        "--allowedTools Read,Bash(git diff:*)",
    ];
    assert!(flags.iter().all(|flag| args.contains(flag)) && !args.contains("goal"), "{args}");
    assert!(sandbox.read("environment").contains("CLAUDE_CODE_MAX_OUTPUT_TOKENS=900"));
    let input: Value = serde_json::from_str(&sandbox.read("input")).unwrap();
    assert!(input["message"]["content"].as_str().unwrap().contains("-a goal"));

    let sandbox = printing(CONVERGE, &[CALL, GOOD, DONE]);
    sandbox.run(&[]).exits(0);
    assert!(sandbox.read("args").contains("--tools\n\n--permission-mode\ndontAsk"));
}

#[test]
fn env_values_and_keys_are_kept_from_the_cli_and_from_errors() {
    let sandbox = Sandbox::with(&once("agent A [claude/cli]"))
        .with_stand_in("env > environment; cat copy >&2; echo $ANTHROPIC_API_KEY >&2")
        .file("copy", SECRET)
        .file("halo.toml", "")
        .file(".env", "ANTHROPIC_API_KEY=zebra-key")
        .env("KEY", SECRET);
    sandbox.assert_keeps_secret(&sandbox.run(&[]).exits(1));
    let environment = sandbox.read("environment");
    assert!(environment.contains("ANTHROPIC_API_KEY=zebra-key") && !environment.contains("s3cr3t"));
}

#[test]
fn a_cli_is_not_given_the_keys_of_other_providers() {
    let sandbox = printing(&once("agent A [claude/cli]"), &[DONE])
        .env("OPENAI_API_KEY", "sk-other-0123456789abcdef")
        .env("ANTHROPIC_API_KEY", "sk-own-0123456789abcdef");
    sandbox.run(&[]).exits(0);
    let environment = sandbox.read("environment");
    assert!(environment.contains("sk-own") && !environment.contains("sk-other"), "{environment}");
}

#[test]
fn codex_is_told_to_keep_long_results_whole() {
    let sandbox = printing(&CONVERGE.replace("claude/cli", "codex/cli"), &[r#"{"type":"turn.completed"}"#]);
    sandbox.assert_runs_to_its_cap();
    let args = sandbox.read("args");
    assert!(args.contains("--config\ntool_output_token_limit=1000000\n"), "{args}");
    assert!(args.contains(r#"omit_tools_from = ["code_mode", "deferred"]"#), "{args}");
}

#[test]
fn events_are_screened_before_they_are_shown() {
    for rule in ["Redact", "Block"] {
        let source = CONVERGE.replace("equips Orch", &format!("equips Orch requires P\npolicy P: {rule}(Email)"));
        let sandbox = printing(&source, &[CALL, GOOD, DONE]);
        let outcome = sandbox.run(&[]);
        assert_eq!(sandbox.events("driver_tool_use").len(), 1);
        assert!(!(sandbox.read("events.jsonl") + &outcome.stderr).contains("ada@example.com"));
    }
}

#[test]
fn codex_lines_give_the_same_signals() {
    let source = CONVERGE.replace("claude/cli", "codex/cli");
    let call = |id: &str, status: &str| {
        let item =
            json!({ "id": id, "type": "mcp_tool_call", "server": "orch", "tool": "mark_done", "status": status });
        json!({ "type": "item.completed", "item": item }).to_string()
    };
    let (retry, done) = (r#"{"type":"error","message":"Reconnecting... 1/5"}"#, r#"{"type":"turn.completed"}"#);
    let failed = |message| json!({ "type": "turn.failed", "error": { "message": message } }).to_string();
    let good = call("a", "completed");
    printing(&source, &[retry, &good, done]).assert_converges_in(1);
    printing(&source, &[&call("a", "failed"), done]).assert_runs_to_its_cap();
    printing(&source, &[&good, &failed("overloaded")]).assert_runs_to_its_cap();
    printing(&source, &[&failed("unexpected status 401")]).run(&[]).fails_with("DriverError", "401");
    let limited = source.replace("codex/cli", "codex/cli, max_steps: 1");
    printing(&limited, &[&good, &call("b", "completed"), done]).assert_runs_to_its_cap();
}

#[test]
fn the_transcript_tells_examples_from_history_and_from_the_request() {
    let source = r#"agent A [claude/cli]
        pipeline Main(): "Go on" |> A.prompt(
          examples([{ input: "Ping", output: "Pong" }]),
          history([{ role: "user", content: "I am Ada" }, { role: "assistant", content: "Hello" }]),
        )"#;
    let sandbox = printing(source, &[DONE]);
    sandbox.run(&[]).exits(0);
    let transcript = "An example of a request:\nPing\n\nThe right reply to it:\nPong\n\n\
        The user said:\nI am Ada\n\nYou replied:\nHello\n\nThe user now says:\nGo on";
    let input = sandbox.read("input").replace("\\n", "\n");
    assert!(input.contains(transcript), "{input}");
}
