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
fn a_gate_halts_the_whole_run_even_under_catch() {
    let source = "pipeline Inner(n: Integer): n |? (n > 1)
                  pipeline Outer(n: Integer): n |> Inner(n) catch System.Value(0) |> System.Value('after')";
    let halted = Sandbox::with(source).run(&["--arg", "n=1"]).exits(3).json();
    assert_eq!((&halted["status"], halted.get("output")), (&json!("halted"), None));
    assert!(halted["reason"].as_str().unwrap().contains("n > 1"));
    assert_eq!(Sandbox::with(source).run(&["--arg", "n=2"]).output(), "after");
}

#[test]
fn a_branch_takes_the_first_arm_that_matches_or_passes_the_value_on() {
    let sandbox = Sandbox::with(
        "pipeline P(n: Integer): n |? { (n > 10) => System.Value('big'), (n > 5) => System.Value('medium') }",
    );
    let outputs = ["n=11", "n=6", "n=1"].map(|arg| sandbox.run(&["--arg", arg]).output());
    assert_eq!(outputs, [json!("big"), json!("medium"), json!(1)]);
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
fn a_limit_takes_the_first_items_and_says_so() {
    let sandbox = Sandbox::with("pipeline P(): [1, 2, 3] |* each(x in current, limit: 2) => System.Value(x * 2)");
    assert_eq!(sandbox.run(&[]).says("2 of 3").output(), json!([2, 4]));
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
fn a_loop_goes_back_with_the_current_value_until_its_cap() {
    let sandbox =
        Sandbox::with("pipeline P(max: Integer): 0 |> System.Value(current + 1) as n |<> loop(n, 'n < 4', max: max)");
    assert_eq!(sandbox.run(&["--arg", "max=3"]).output(), 4);
    sandbox.run(&["--arg", "max=2"]).error("LoopLimitError");
}

#[test]
fn an_inner_loop_starts_afresh_in_each_outer_cycle() {
    let source = "pipeline P(): 0 |> System.Value(current + 100) as outer |> System.Value(current + 1) as inner
                  |<> loop(inner, (cycle < 3), max: 2) |<> loop(outer, (cycle < 2), max: 1)";
    assert_eq!(Sandbox::with(source).run(&[]).output(), 206);
}

#[test]
fn catch_gets_the_same_input_and_the_error() {
    let server = Server::replies(&["many"]);
    let source = "pipeline Fallback(text: String, kind: String) -> Integer: size(text) |> System.Log(kind)
                  pipeline P() -> Integer: 'four' |> A.count() catch Fallback(current, error.type)";
    assert_eq!(with_agent(source, &server).run(&[]).says("log: SchemaValidationError").output(), 4);
    let failing = "pipeline P(): 1 |> System.Fail('no {{current}}') catch System.Value(error.message)";
    assert_eq!(Sandbox::with(failing).run(&[]).output(), "no 1");
}

#[test]
fn a_called_pipeline_validates_both_ways() {
    let source = "pipeline Half(n: Integer) -> Integer: n / 2 pipeline P(x: Any): x |> Half(x)";
    let run = |arg| Sandbox::with(source).run(&["--arg", arg]);
    assert_eq!(run("x=4").output(), 2);
    assert_eq!(run("x=\"4\"").error("SchemaValidationError")["issues"][0]["path"], "$.n");
    run("x=3").says("the result of `Half`").error("SchemaValidationError");
}

#[test]
fn pick_keeps_fields_and_invents_none() {
    let sandbox = Sandbox::with("pipeline P(x: Any): x |> System.Pick(fields: ['a', 'c'])");
    assert_eq!(sandbox.run(&["--arg", r#"x={"a": 1, "b": 2}"#]).output(), json!({ "a": 1 }));
    assert_eq!(sandbox.run(&["--arg", r#"x=[{"c": 1, "b": 2}]"#]).output(), json!([{ "c": 1 }]));
}

#[test]
fn the_prompt_holds_the_task_the_instructions_and_each_input_once() {
    let server = Server::replies(&["1", "2", "3"]);
    let source = "pipeline P(text: String, tone: String): text
        |> A.summarize('Be brief.', tone: tone) |> System.Value(text) |> A.prompt('Fix {{text}}')
        |> System.Value(text) |> A.prompt('Alone', input: null)";
    with_agent(source, &server).run(&["--arg", "text=TEXT", "--arg", "tone=DRY"]).exits(0);
    let prompts: Vec<_> = server.requests().iter().map(Request::prompt).collect();
    assert!(["summarize", "Be brief.", "tone", "DRY"].iter().all(|part| prompts[0].contains(part)), "{}", prompts[0]);
    assert_eq!(prompts.iter().map(|prompt| prompt.matches("TEXT").count()).collect::<Vec<_>>(), [1, 1, 0]);
}

#[test]
fn a_json_reply_stays_text_where_a_string_is_expected() {
    let server = Server::replies(&["{\"a\": 1}", "```json\n{\"a\": 1}\n```"]);
    assert_eq!(with_agent("pipeline P() -> String: 'x' |> A.go()", &server).run(&[]).output(), "{\"a\": 1}");
    assert_eq!(
        with_agent("pipeline P(): 'x' |> A.go() |> System.Value(context.data.A.go.a)", &server).run(&[]).output(),
        1
    );
}

#[test]
fn runaway_recursion_meets_the_depth_limit() {
    let plain = "pipeline P(n: Integer = 0): n |> P(n + 1)";
    let branching = "pipeline P(n: Integer = 0): n |* { P(n + 1) catch P(n + 1), P(n + 1) }";
    let mapping = "@timeout(1h) pipeline P(n: Integer = 0): [n] |* each(x in current) => P(x + 1)";
    for source in [plain, branching, mapping] {
        Sandbox::with(source).run(&[]).says("limit of 64").error("EvaluationError");
    }
    let bounded = "pipeline P(n: Integer = 1) -> Integer: n |? { (n < 64) => P(n + 1) }";
    assert_eq!(Sandbox::with(bounded).run(&[]).output(), 64);
}

#[test]
fn a_recursive_union_100_deep_is_judged_quickly() {
    let source = "schema L { next: Tree?, left: Boolean } schema R { next: Tree?, right: Boolean }
                  type Tree = L | R pipeline P(t: Any) -> Tree: t";
    let nested =
        |leaf: &str| (0..100).fold(leaf.to_owned(), |inner, _| format!(r#"{{"next": {inner}, "right": true}}"#));
    Sandbox::with(source).run(&["--arg", &format!("t={}", nested("null"))]).exits(0);
    Sandbox::with(source).run(&["--arg", &format!("t={}", nested("1"))]).error("SchemaValidationError");
}

#[test]
fn deep_brackets_are_refused() {
    let source = format!("pipeline P(): {}", "[".repeat(200_000));
    Sandbox::with(&source).run(&[]).exits(1).says("128");
}
