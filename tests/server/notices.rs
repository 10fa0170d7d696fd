//! Every front end runs a program in the same way, so a notice about its models has one form everywhere.

use serde_json::{Value, json};

use super::harness::Running;
use super::mcp::Client;
use super::playground::Page;
use crate::support::{Reply, Sandbox, Server, json_lines};

const PROGRAM: &str = "agent A [openai/m] pipeline P(text: String = 'x') -> String: text |> A.greet()";
const NOTICE: &str =
    "`OPENAI_API_KEY` is not set, so `own/small` runs in place of `openai/m` (`fallback_model` in halo.toml)";

fn falling_back(server: &Server) -> Sandbox {
    let settings = format!("fallback_model = 'own/small'\n[providers.own]\nbase_url = '{}/v1'\n", server.url());
    Sandbox::with(PROGRAM).file("halo.toml", settings).file("rows.csv", "text\na\nb\n")
}

#[track_caller]
fn opens_with_the_notice(events: &[Value]) {
    let opening: Vec<_> = events[..2].iter().map(|event| json!([event["seq"], event["event"]])).collect();
    assert_eq!(opening, [json!([1, "notice"]), json!([2, "task_started"])]);
    assert_eq!(events[0]["message"], NOTICE);
    assert_eq!(events.iter().filter(|event| event["event"] == "notice").count(), 1);
    assert_eq!(events.last().unwrap()["event"], "task_completed");
}

#[test]
fn the_fallback_notice_opens_every_journal_and_is_said_once() {
    let server = Server::new(|_| Reply::text("Hi"));
    let sandbox = falling_back(&server);
    let said_once = |stderr: &str| assert_eq!(stderr.matches(NOTICE).count(), 1, "{stderr}");

    for flags in [&[][..], &["--no-record"]] {
        said_once(&sandbox.run(flags).exits(0).stderr);
        opens_with_the_notice(&json_lines(&sandbox.read("events.jsonl")));
    }
    said_once(&sandbox.halo(&["run", "main.halo", "--input", "rows.csv", "--output", "out.jsonl"]).exits(0).stderr);
    said_once(&sandbox.halo_with_stdin(&["repl", "main.halo"], "P('x')\n").exits(0).stderr);

    let created = sandbox.halo(&["task", "create", "main.halo"]).exits(0);
    let resumed = sandbox.halo(&["task", "resume", created.stdout.trim()]).exits(0);
    said_once(&created.stderr);
    said_once(&resumed.stderr);

    let serving = Running::serve(&sandbox, &[]);
    serving.post("/pipelines/P", &json!({})).is(200);
    said_once(&serving.log());
    assert_eq!(Client::start(&sandbox).call("P", "{}")["content"][0]["text"], "Hi");
    opens_with_the_notice(&json_lines(&Page::open(&sandbox, &[]).run(PROGRAM).body));

    let tasks = sandbox.halo(&["task", "list", "--json"]).json();
    assert_eq!(tasks.as_array().unwrap().len(), 7);
    for task in tasks.as_array().unwrap() {
        let id = task["run"].as_str().unwrap();
        opens_with_the_notice(&json_lines(&sandbox.halo(&["task", "trace", id, "--json"]).stdout));
        assert_eq!(sandbox.halo(&["task", "replay", id, "--json"]).output(), "Hi");
    }
}

#[test]
fn a_run_that_names_the_fallback_itself_does_not_inherit_the_notice() {
    let server = Server::new(|_| Reply::text("Hi"));
    let sandbox = falling_back(&server);
    sandbox.run(&[]).exits(0).says(NOTICE);
    let created = sandbox.halo(&["task", "create", "main.halo", "--model", "own/small"]).exits(0);
    assert_eq!(sandbox.halo(&["task", "resume", created.stdout.trim()]).exits(0).stderr, "");
}

#[test]
fn a_resumed_run_does_not_repeat_the_notice() {
    let server = Server::new(|_| Reply::text("Hi"));
    let sandbox = falling_back(&server).file("main.halo", format!("{PROGRAM} |! yield('Send?')"));
    let id = sandbox.run(&[]).exits(4).json()["run"].as_str().unwrap().to_owned();
    sandbox.halo(&["task", "resume", &id, "--answer", "true"]).exits(0);
    opens_with_the_notice(&json_lines(&sandbox.halo(&["task", "trace", &id, "--json"]).stdout));
}
