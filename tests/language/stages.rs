use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use serde_json::json;

use super::with_agent;
use crate::support::{Reply, Request, Sandbox, Server, eventually};

/// The text between `<` and `>` in the prompt.
fn marked(request: &Request) -> String {
    request.prompt().split(['<', '>']).nth(1).unwrap().to_owned()
}

#[test]
fn fan_out_runs_at_once_and_keeps_its_order() {
    // Neither reply is given until both requests have arrived.
    let both = Barrier::new(2);
    let server = Server::new(move |request| {
        both.wait();
        Reply::text(&marked(request))
    });
    let source =
        "pipeline P(): 'x' |* { A.prompt('<one>') as a, A.prompt('<two>') as b } as both |> System.Value([both, b, a])";
    assert_eq!(with_agent(source, &server).run(&[]).output(), json!([["one", "two"], "two", "one"]));
}

#[test]
fn each_is_bounded_and_keeps_its_order() {
    let (running, most, three) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)), Barrier::new(3));
    let seen = most.clone();
    let server = Server::new(move |request| {
        most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        three.wait();
        running.fetch_sub(1, SeqCst);
        Reply::text(&marked(request))
    });
    let source = "pipeline P(xs: Array<String>) -> Array<String>: xs |* each(x in xs, concurrency: 3) => A.prompt('<{{index}}{{x}}>')";
    let output = with_agent(source, &server).run(&["--arg", r#"xs=["a","b","c","d","e","f"]"#]).output();
    assert_eq!((output, seen.load(SeqCst)), (json!(["0a", "1b", "2c", "3d", "4e", "5f"]), 3));
}

#[test]
fn the_first_failure_cancels_the_rest() {
    let (arrived, released) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let release = released.clone();
    let server = Server::new(move |request| {
        arrived.fetch_add(1, SeqCst);
        match marked(request).as_str() {
            "bad" => eventually("the other call", || (arrived.load(SeqCst) == 2).then_some(())),
            _ => eventually("the run to end", || (released.load(SeqCst) == 1).then_some(())),
        }
        Reply::text("no number")
    });
    let source = "pipeline Count(x: String) -> Integer: x |> A.prompt('<{{x}}>')
                  pipeline P(): ['slow', 'bad', 'never'] |* each(x in current, concurrency: 2) => Count(x)";
    let sandbox = with_agent(source, &server);
    sandbox.run(&[]).says("item 1").error("SchemaValidationError");
    release.store(1, SeqCst);
    assert_eq!(server.requests().len(), 2);
    assert_eq!(sandbox.events("driver_finished").last().unwrap()["outcome"], "cancelled");
}

#[test]
fn deep_brackets_are_refused() {
    let source = format!("pipeline P(): {}", "[".repeat(200_000));
    Sandbox::with(&source).run(&[]).exits(1).says("128");
}
