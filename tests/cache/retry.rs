//! What `--retry-failed` pays for.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{AGENT, CACHED, OFFLINE, asked};
use crate::support::shouter::marked;
use crate::support::{Outcome, Reply, Sandbox, Server, json_lines};

/// Gives each mark its replies in turn, and then `1`. The reply `down` is an HTTP error.
fn scripted(script: &[(&str, &[&'static str])]) -> Server {
    let script = script.iter().map(|(mark, replies)| (mark.to_string(), Vec::from(*replies).into_iter()));
    let script = Mutex::new(script.collect::<HashMap<_, _>>());
    Server::new(move |request| match script.lock().unwrap().get_mut(&marked(request)).and_then(Iterator::next) {
        Some("down") => Reply::json(400, &json!({ "error": { "message": "down" } })),
        reply => Reply::text(reply.unwrap_or("1")),
    })
}

/// A batch of one row, whose `xs` are the numbers below `pages`.
fn project(source: &str, pages: u32, server: &Server) -> Sandbox {
    let row = json!({ "xs": (0..pages).collect::<Vec<_>>() });
    Sandbox::with(&format!("{AGENT}{source}")).file("in.jsonl", row.to_string()).openai(server)
}

fn batch(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    sandbox.halo(&[&["run", "main.halo", "--input", "in.jsonl", "--output", "out.jsonl"], flags].concat())
}

/// Retries the batch, and gives the marks that it paid for.
#[track_caller]
fn retry(sandbox: &Sandbox, server: &Server, code: i32) -> Vec<String> {
    let before = server.requests().len();
    batch(sandbox, &["--retry-failed"]).exits(code);
    asked(server, before)
}

fn output(sandbox: &Sandbox) -> Value {
    json_lines(&sandbox.read("out.jsonl"))[0]["output"].take()
}

const PAGES: &str = r#"pipeline Main(xs: Array<Integer>) -> Array<Integer>:
    xs |* each(x in xs, concurrency: 1) => A.prompt("<<{{x}}>>")"#;
const STEPS: &str = r#"pipeline Main(xs: Array<Integer>) -> Integer:
    xs |> A.prompt("<<one>>") as one: Integer |> A.prompt("<<two>>") as two: Integer"#;

#[test]
fn one_bad_page_in_120_pays_for_one() {
    let server = scripted(&[("119", &["many", "down", "many", "many"])]);
    let sandbox = project(PAGES, 120, &server);
    batch(&sandbox, &[]).exits(1);
    for _ in 0..3 {
        assert_eq!(retry(&sandbox, &server, 1), ["119"]);
    }
    batch(&sandbox, &["--retry-failed"]).exits(0).says("119 calls not made again");
    assert_eq!((output(&sandbox), server.requests().len()), (json!(vec![1; 120]), 124));
}

#[test]
fn a_reply_that_a_later_type_refused_is_asked_again_and_the_rest_outlive_a_short_try() {
    let source = r#"pipeline Main(xs: Array<Integer>) -> Array<Integer>:
        xs |* each(x in xs, concurrency: 1) => A.prompt("<<{{x}}>>") |> System.Log("read")"#;
    let server = scripted(&[("1", &["many", "down"])]);
    let sandbox = project(source, 4, &server);
    batch(&sandbox, &[]).exits(1);
    assert_eq!(server.requests().len(), 4);
    assert_eq!(retry(&sandbox, &server, 1), ["1"]);
    assert_eq!(retry(&sandbox, &server, 0), ["1"]);
}

#[test]
fn a_failure_that_blames_no_reply_asks_again_for_what_led_to_it() {
    let check = "pipeline Check(n: Integer) -> Integer: n |> System.Value(10 / n)\n";
    let server = scripted(&[("two", &["0"])]);
    let sandbox = project(&format!("{check}{STEPS} |> Check(two)"), 1, &server);
    batch(&sandbox, &[]).exits(1);
    assert_eq!(retry(&sandbox, &server, 0), ["one", "two"]);

    let page = r#"pipeline Page(x: Integer) -> Integer: x |> A.prompt("<<{{x}}>>") as n: Integer |> Check(n)
        pipeline Main(xs: Array<Integer>): xs |> A.prompt("<<one>>") |* each(x in xs, concurrency: 1) => Page(x)"#;
    let server = scripted(&[("2", &["0"])]);
    let sandbox = project(&format!("{check}{page}"), 3, &server);
    batch(&sandbox, &[]).exits(1);
    assert_eq!(retry(&sandbox, &server, 0), ["2"]);
}

#[test]
fn a_second_refusal_in_one_place_asks_again_for_earlier_steps_but_an_outage_never_does() {
    let server = scripted(&[("two", &["down", "down", "many", "many"])]);
    let sandbox = project(STEPS, 1, &server);
    batch(&sandbox, &[]).exits(1);
    for _ in 0..3 {
        assert_eq!(retry(&sandbox, &server, 1), ["two"]);
    }
    assert_eq!(retry(&sandbox, &server, 0), ["one", "two"]);
}

#[test]
fn an_edit_keeps_only_the_replies_whose_requests_are_the_same() {
    let edits: [(&str, &str, &[&str]); 3] = [
        ("as one", "as first", &[]),
        ("<<two>>", "<<two>> please", &["two"]),
        ("test]", "test, temp: 0]", &["one", "two"]),
    ];
    for (old, new, paid) in edits {
        let server = scripted(&[]);
        let sandbox = project(&format!("{STEPS} |> System.Fail(\"no\")"), 1, &server);
        batch(&sandbox, &[]).exits(1).says("1 failed");
        let sandbox = sandbox.file("main.halo", format!("{AGENT}{STEPS}").replace(old, new));
        assert_eq!(retry(&sandbox, &server, 0), paid, "{new}");
    }
}

#[test]
fn a_reply_that_was_masked_in_the_journal_is_paid_for_again() {
    let source = r#"policy Private: Redact(Email)
        pipeline Main(xs: Array<Integer>):
          xs |> A.prompt("<<open>>", input: null) as open: String
            |> A.prompt("<<plain>>", input: null)
            |> A.prompt("<<hidden>>", input: null) requires Private
            |> A.prompt("<<last>>", input: null)
            |> System.Value(open)"#;
    let mail = &["ada@example.org"; 2][..];
    let server = scripted(&[("open", mail), ("hidden", mail), ("last", &["down"])]);
    let sandbox = project(source, 1, &server);
    batch(&sandbox, &[]).exits(1);
    assert_eq!(retry(&sandbox, &server, 0), ["open", "last"]);
    assert_eq!(output(&sandbox), "ada@example.org");
}

#[test]
fn a_retry_replaces_a_refused_reply_in_the_cache() {
    for first_flags in [&CACHED[..], &[]] {
        let server = scripted(&[("two", &["many", "2"])]);
        let sandbox = project(STEPS, 1, &server);
        batch(&sandbox, first_flags).exits(1);
        batch(&sandbox, &[&CACHED[..], &["--retry-failed"]].concat()).exits(0);
        assert_eq!(asked(&server, 0), ["one", "two", "two"]);
        assert_eq!(sandbox.run(&[&OFFLINE[..], &["--arg", "xs=[0]"]].concat()).output(), 2);
    }
}
