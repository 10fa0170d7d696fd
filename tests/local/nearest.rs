//! `examples(…, nearest: N)`, with the tiny encoder.

use serde_json::{Value, json};

use super::tiny::Tiny;
use crate::support::{Reply, Sandbox, Server};

pub(super) const SORT: &str = r#"
    agent A [openai/m]
    pipeline Main(text: String) -> String: text |> A.prompt("Sort.", examples("./shots.jsonl", nearest: 2))"#;

pub(super) const SHOTS: &str = r#"
    {"input": "rain in paris tomorrow", "output": "weather"}
    {"input": "my card is lost", "output": "lost"}
    {"input": "book a table for ada@example.com", "output": "table"}
    {"input": "my card payment", "output": "payment"}
    {"input": "sun in paris", "output": "sun"}"#;

fn sorter(source: &str) -> (Server, Sandbox) {
    let model = Server::new(|_| Reply::text("sorted"));
    let sandbox = Sandbox::with(source).file("shots.jsonl", SHOTS).openai(&model).tiny_encoder();
    (model, sandbox)
}

/// The outputs of the examples among a call's messages.
pub(super) fn outputs(call: &Value) -> Vec<&str> {
    let replies = call["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant");
    replies.map(|reply| reply["content"].as_str().unwrap()).collect()
}

#[test]
fn each_row_gets_its_own_examples_with_the_very_nearest_last() {
    let (model, sandbox) = sorter(SORT);
    let sandbox = sandbox.file("rows.csv", "text\nlost my card\nrain tomorrow in paris\n");
    sandbox.halo(&["run", "main.halo", "--input", "rows.csv", "--output", "out.jsonl", "--concurrency", "1"]).exits(0);
    let [card, rain] = [0, 1].map(|row| model.requests()[row].json());
    assert_eq!((outputs(&card), outputs(&rain)), (vec!["payment", "lost"], vec!["sun", "weather"]));
    assert_eq!(card["messages"][2]["content"], "Input:\nmy card is lost");
}

#[test]
fn the_input_may_be_a_placeholder_or_several_values_and_history_stays() {
    let calls = [
        r#"|> A.prompt("Sort the weather in paris: {{text}}", examples("./shots.jsonl", nearest: 1), HISTORY)"#,
        r#"|> A.prompt(a: "my", b: text, HISTORY, examples(
            [{ input: { a: "my", b: "sun" }, output: "sun" }, { input: { a: "my", b: text }, output: "lost" }], nearest: 1))"#,
    ];
    for call in calls {
        let call = call.replace(
            "HISTORY",
            r#"history([{ role: "user", content: "rain" }, { role: "assistant", content: "Hi" }])"#,
        );
        let (model, sandbox) = sorter(&format!("agent A [openai/m]\npipeline Main(text: String) -> String:\n{call}"));
        sandbox.run(&["--arg", "text=card is lost"]).exits(0);
        assert_eq!(outputs(&model.requests()[0].json()), ["lost", "Hi"], "{call}");
    }
}

#[test]
fn halo_prompt_and_an_evaluation_pick_as_a_run_does_and_a_test_needs_no_encoder() {
    let (model, sandbox) =
        sorter(&format!("{SORT}\ntest \"t\" {{\nmock A => \"x\"\nrun Main(text: \"lost my card\")\n}}"));
    for args in [["--arg", "text=lost my card"], ["--test", "t"]] {
        let shown = sandbox.halo(&["prompt", "main.halo", "--json", args[0], args[1]]).exits(0).json();
        assert_eq!(outputs(&shown["calls"][0]), ["payment", "lost"]);
    }
    let sandbox = sandbox.file("rows.jsonl", json!({ "text": "lost my card", "expected": "sorted" }).to_string());
    sandbox.halo(&["eval", "main.halo", "--rows", "rows.jsonl", "--label", "expected"]).exits(0);
    assert_eq!(outputs(&model.requests()[0].json()), ["payment", "lost"]);
    sandbox.env("HALO_ENCODER", "./missing").halo(&["test", "main.halo"]).exits(0);
}

#[test]
fn a_short_list_is_shown_whole_with_no_encoder() {
    let (model, sandbox) = sorter(&SORT.replace("nearest: 2", "nearest: 5"));
    sandbox.env("HALO_ENCODER", "./missing").run(&["--arg", "text=sun"]).exits(0);
    assert_eq!(outputs(&model.requests()[0].json()), ["weather", "lost", "table", "payment", "sun"]);
}

#[test]
fn examples_are_screened_whether_or_not_they_are_picked() {
    let guarded = |rule| format!("policy P: {rule}(Email)\n{}", SORT.replace("[openai/m]", "[openai/m] requires P"));
    let (model, sandbox) = sorter(&guarded("Redact"));
    sandbox.run(&["--arg", "text=book a table for bob@example.com"]).exits(0);
    assert_eq!(model.requests()[0].json()["messages"][2]["content"], "Input:\nbook a table for [REDACTED:Email]");
    let (model, sandbox) = sorter(&guarded("Block"));
    sandbox.run(&["--arg", "text=lost my card"]).error("PolicyViolation");
    assert!(model.requests().is_empty());
}

#[test]
fn a_cached_reply_lasts_until_other_examples_are_picked() {
    let (model, mut sandbox) = sorter(SORT);
    for (added, calls) in [("good dog", 1), ("bad cat", 1), ("lost my card", 2)] {
        sandbox = sandbox.file("shots.jsonl", format!("{SHOTS}\n{}", json!({ "input": added, "output": "new" })));
        sandbox.run(&["--arg", "text=lost my card", "--cache"]).exits(0);
        assert_eq!(model.requests().len(), calls, "{added}");
    }
}

#[test]
fn the_embedded_model_copies_from_the_input_and_never_from_a_picked_example() {
    let source = r#"
        schema Place { city: String? }
        agent A ["local/./model"]
        pipeline Main(text: String) -> Place: text |> A.prompt(examples([
          { input: "rain in rome", output: { city: "rome" } }, { input: "bad dog", output: { city: null } }], nearest: 1))"#;
    let mut tiny = Tiny::saying("x").then(" \"rome\"", 30.0).then(" city)", 30.0);
    tiny.config["max_position_embeddings"] = 8192.into();
    let sandbox = tiny.beside(source).tiny_encoder();
    assert_eq!(sandbox.run(&["--arg", "text=sun in rome"]).output(), json!({ "city": "rome" }));
    assert_eq!(sandbox.run(&["--arg", "text=rain in"]).output(), json!({ "city": null }));
}
