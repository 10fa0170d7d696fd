//! What a run pays for when its calls run side by side.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use serde_json::json;

use crate::support::{Reply, Request, Sandbox, Server, repo};

/// A cent for each token of a reply.
const PRICES: &str = "[prices.\"openai/test\"]\ninput = 0\noutput = 10000\n";

fn costing(cents: u32) -> Reply {
    let choice = json!({ "index": 0, "message": { "role": "assistant", "content": "ok" }, "finish_reason": "stop" });
    Reply::json(200, &json!({ "choices": [choice], "usage": { "prompt_tokens": 1, "completion_tokens": cents } }))
}

/// A call costs a cent if its prompt says so, and else a quarter.
fn priced(request: &Request) -> Reply {
    costing(if request.prompt().contains("cheap") { 1 } else { 25 })
}

fn program(rule: &str, signature: &str, stages: &str, server: &Server) -> Sandbox {
    let items = json!((0..120).collect::<Vec<_>>());
    let source = format!(
        "schema S {{ n: Integer }}
        policy Rules: {rule}
        agent A [openai/test] requires Rules
        pipeline Count(all: Array<S>): all.length
        pipeline Ask(x: Any): x |> A.a()
        pipeline Main(xs: Array<Integer> = {items}) {signature}: xs {stages}"
    );
    Sandbox::with(&source).file("halo.toml", PRICES).openai(server)
}

const MAIN: [&str; 2] = ["-p", "Main"];
const EACH: &str = "|* each(x in xs, concurrency: 32) => A.a()";

#[test]
fn calls_side_by_side_pass_max_spend_by_one_call() {
    let fan_out = format!("|* {{ {} }}", ["A.a()"; 12].join(", "));
    let cases = [
        (EACH.to_owned(), 2),
        (format!("{EACH} catch System.Value(0)"), 2),
        (EACH.replace("A.a()", "Ask()"), 2),
        (fan_out, 2),
        (format!("|> A.a('cheap') {EACH}"), 3),
    ];
    for (stages, calls) in cases {
        for flags in [&MAIN[..], &["-p", "Main", "--no-record"]] {
            let server = Server::new(priced);
            let error = program("MaxSpend(0.30)", "", &stages, &server).run(flags).error("PolicyViolation");
            assert!(error["message"].as_str().unwrap().contains("MaxSpend(0.3)"), "{error}");
            assert_eq!(server.requests().len(), calls, "{stages}");
        }
    }
}

#[test]
fn the_flag_caps_a_single_run_and_holds_when_it_is_resumed() {
    let server = Server::new(priced);
    let sandbox = program("MaxSpend(5)", "", &format!("|! yield('Go?') {EACH}"), &server);
    for (cap, calls_so_far) in [("0.3", 2), ("0.6", 5)] {
        let paused = sandbox.run(&["-p", "Main", "--max-spend", cap]).exits(4).json();
        let resume = ["task", "resume", paused["run"].as_str().unwrap(), "--answer", "true"];
        sandbox.halo(&resume).exits(1).says(&format!("--max-spend {cap}"));
        assert_eq!(server.requests().len(), calls_so_far);
    }
    sandbox.run(&["-p", "Main", "--max-spend", "1", "--model", "openai/unheard-of"]).exits(1).says("no known price");
}

#[test]
fn one_cheap_call_does_not_let_all_the_others_start() {
    let count = AtomicUsize::new(0);
    let server = Server::new(move |_| costing(if count.fetch_add(1, Ordering::SeqCst) == 0 { 1 } else { 25 }));
    let sandbox = program("MaxSpend(0.30)", "", EACH, &server);
    let run = sandbox.run(&MAIN).exits(1).json();
    assert_eq!(server.requests().len(), 3);
    sandbox.halo(&["task", "replay", run["run"].as_str().unwrap()]).exits(1).says("MaxSpend(0.3)");
}

#[test]
fn far_from_the_cap_calls_run_side_by_side() {
    let (count, together) = (AtomicUsize::new(0), Arc::new(Barrier::new(32)));
    let server = Server::new(move |request| {
        if (40..72).contains(&count.fetch_add(1, Ordering::SeqCst)) {
            together.wait();
        }
        priced(request)
    });
    let sandbox = program("MaxSpend(100)", "", EACH, &server);
    assert_eq!(sandbox.run(&MAIN).output().as_array().unwrap().len(), 120);
}

fn first_reply_invalid() -> Server {
    let count = AtomicUsize::new(0);
    Server::new(move |_| Reply::text(if count.fetch_add(1, Ordering::SeqCst) == 0 { "{}" } else { r#"{"n": 1}"# }))
}

#[test]
fn each_stops_at_the_first_reply_that_dooms_its_list() {
    let cases = [("", "as all: S"), ("", "as all: Array<S>"), ("-> Array<S>", ""), ("", "|> Count()")];
    for ((signature, rest), call) in cases.into_iter().flat_map(|case| [(case, "A.a()"), (case, "Ask()")]) {
        let server = first_reply_invalid();
        let stages = format!("|* each(x in xs, concurrency: 1) => {call} {rest}");
        let sandbox = program("MaxWords(9)", signature, &stages, &server);
        let error = sandbox.run(&MAIN).error("SchemaValidationError");
        assert_eq!(error["message"], "item 0: this value is not a valid `S`", "{stages}");
        assert_eq!((server.requests().len(), sandbox.events("reply_rejected").len()), (1, 1), "{stages}");
    }
}

#[test]
fn each_stops_too_if_its_list_is_a_field_of_the_result() {
    let server = first_reply_invalid();
    let stages = "|* each(x in xs, concurrency: 1) => A.a() as all |> System.Value({ all: all })";
    program("MaxWords(9)", "-> Map<String, Array<S>>", stages, &server).run(&MAIN).error("SchemaValidationError");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_reply_in_a_list_that_is_validated_later_is_still_reported() {
    let each = "|* each(x in xs, limit: 3) => A.a() as all";
    for stages in [&format!("{each} |? (all.length > 1)"), "|* { A.a(), A.b() }"] {
        let server = first_reply_invalid();
        let sandbox = program("MaxWords(9)", "-> Array<S>", stages, &server);
        sandbox.run(&MAIN).error("SchemaValidationError");
        assert_eq!(sandbox.events("reply_rejected").len(), 1, "{stages}");
    }
    let server = first_reply_invalid();
    let sandbox = program("MaxWords(9)", "-> Array<S>", &format!("{each} |? (all.length > 3)"), &server);
    sandbox.run(&MAIN).exits(3);
    assert_eq!(sandbox.events("reply_rejected").len(), 0);
}

#[test]
fn tasks_that_went_on_past_a_wrong_reply_or_their_cap_still_replay_and_resume() {
    let sandbox = Sandbox::new().file("data/halo.db", "");
    let database = rusqlite::Connection::open(sandbox.path("data/halo.db")).unwrap();
    for file in ["halo-runtime/src/store/format-1.sql", "tests/policies/each-0.1.0.sql"] {
        database.execute_batch(&std::fs::read_to_string(repo(file)).unwrap()).unwrap();
    }
    let tasks = sandbox.halo(&["task", "list", "--json"]).json();
    let [capped, caught, failed] = [0, 1, 2].map(|index| tasks[index]["run"].as_str().unwrap());
    sandbox.halo(&["task", "replay", failed, "--json"]).error("SchemaValidationError");
    for (task, output) in [(caught, json!("caught")), (capped, json!([{ "n": 1 }, { "n": 1 }, { "n": 1 }]))] {
        sandbox.halo(&["task", "replay", task]).exits(4);
        assert_eq!(sandbox.halo(&["task", "resume", task, "--json", "--answer", "true"]).output(), output);
        assert_eq!(sandbox.halo(&["task", "replay", task, "--json"]).output(), output);
    }
}
