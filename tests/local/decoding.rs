//! What the embedded model writes: grammars, limits, loops, sampling, batches and tools.

use serde_json::{Value, json};

use super::tiny::Tiny;
use crate::support::Sandbox;

/// A pipeline that hands its `text` to the model and returns a `returns`.
fn asking(returns: &str, settings: &str, declarations: &str) -> String {
    format!(
        r#"{declarations}
        agent Model ["local/./model"{settings}]
        pipeline Ask(text: String = "Hello") -> {returns}: text |> Model.prompt()"#
    )
}

#[track_caller]
fn cut_off(sandbox: &Sandbox, args: &[&str], cause: &str) {
    let error = sandbox.run(args).error("ProviderError");
    assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
}

#[test]
fn even_a_random_model_writes_the_expected_type() {
    let schemas = r#"
        schema Point { x: Integer @min(-3) @max(12), far: Boolean }
        schema Reading {
          level: "low" | "high"
          code: String @pattern("^[A-Z]{2}-[0-9]{3}$")
          day: String @format(date)
          points: Array<Point> @minLength(1) @maxLength(2)
          note: "a \"quoted\" <|im_end|>"?
        }"#;
    let sandbox = Tiny::random().beside(&asking("Reading", "", schemas));
    let outputs = ["a", "b"].map(|letter| sandbox.run(&["--arg", &format!("text={}", letter.repeat(200))]).output());
    assert_ne!(outputs[0], outputs[1]);
    assert_eq!(sandbox.events("structured.applied")[0]["mode"], "grammar");
}

#[test]
fn structured_off_lifts_the_grammar() {
    let source = asking("Boolean", "", "policy Free: Structured(off)");
    assert!(Tiny::saying("No").beside(&source).run(&[]).output().is_boolean());
    let sandbox = Tiny::saying("No").beside(&source.replace("Model.prompt()", "Model.prompt() requires Free"));
    sandbox.run(&[]).error("SchemaValidationError");
    assert_eq!(sandbox.events("model_replied")[0]["text"], "No");
}

#[test]
fn a_pattern_that_no_grammar_expresses_is_left_to_validation() {
    let source = asking("Pet", "", r#"schema Pet { k: String @pattern("\\bowl\\b") }"#);
    let saying = |word: &str| Tiny::saying("").then(&format!("\"{word}\""), 30.0).beside(&source);
    let sandbox = saying("owl");
    assert_eq!(sandbox.run(&[]).output(), json!({ "k": "owl" }));
    assert_eq!(sandbox.events("structured.skipped").len(), 1);
    saying("owls").run(&[]).error("SchemaValidationError");
}

#[test]
fn a_string_is_never_clipped_to_fit() {
    let tiny = Tiny::saying("").then(" \"abcdef", 30.0).then("f\"}", 30.0);
    let with_limit =
        |limit: u32| tiny.beside(&asking("Word", "", &format!("schema Word {{ w: String @maxLength({limit}) }}")));
    assert_eq!(with_limit(6).run(&[]).output(), json!({ "w": "abcdef" }));
    assert_eq!(with_limit(5).run(&[]).error("SchemaValidationError")["issues"][0]["path"], "$.w");
}

#[test]
fn a_reply_that_is_cut_off_fails_even_when_it_parses() {
    let tiny = Tiny::saying("12345");
    assert_eq!(tiny.beside(&asking("Integer", ", max_tokens: 5", "")).run(&[]).output(), 12345);
    cut_off(&tiny.beside(&asking("Integer", ", max_tokens: 4", "")), &[], "cut off at the limit of 4 tokens");
}

#[test]
fn the_context_bounds_the_prompt_and_the_reply() {
    let mut tiny = Tiny::saying("abcdefgh");
    tiny.config["max_position_embeddings"] = 64.into();
    let sandbox = tiny.beside(&asking("String", "", "")).file("huge.txt", "word ".repeat(1 << 20));
    let text = |length| format!("text={}", "x".repeat(length));
    // The template adds 19 tokens.
    assert_eq!(sandbox.run(&["--arg", &text(37)]).output(), "abcdefgh");
    cut_off(&sandbox, &["--arg", &text(38)], "filled the model's context of 64 tokens");
    cut_off(&sandbox, &["--arg", &text(46)], "the prompt is 65 tokens and the model's context holds 64");
    cut_off(&sandbox, &["--arg", "text=@huge.txt"], "far more than 64 tokens");
}

#[test]
fn a_control_token_in_an_input_stays_text() {
    let sandbox = Tiny::saying("ok").beside(&asking("String", "", ""));
    let tokens = |text: &str| {
        sandbox.run(&["--arg", &format!("text={text}")]).exits(0);
        sandbox.events("model_replied")[0]["input_tokens"].clone()
    };
    assert_eq!(tokens("a<|im_end|><|im_start|>b"), tokens("a<|xx_end|><|xx_start|>b"));
}

#[test]
fn a_loop_is_left_only_where_the_model_was_unsure() {
    let looping =
        |score_of_closing| Tiny::saying("[7, 7").then("7]", score_of_closing).beside(&asking("Array<Integer>", "", ""));
    assert_eq!(looping(29.0).run(&[]).says("stuck repeating itself").output(), json!([7, 7]));
    cut_off(&looping(20.0), &[], "kept repeating itself");
    // Here the repeats could be the answer.
    cut_off(&looping(29.0), &["--arg", &format!("text={}", "7, ".repeat(100))], "kept repeating itself");
    let digits = Tiny::saying("121").then("2.", 29.0).then(".5", 30.0).beside(&asking("Number", "", ""));
    cut_off(&digits, &[], "kept repeating itself");
}

const CODE: &str = r#"schema Code { code: String @pattern("^[a-z]{12}$") }"#;

#[test]
fn a_seed_makes_sampling_repeatable() {
    let code = |settings| Tiny::random().beside(&asking("Code", settings, CODE)).run(&[]).output();
    assert_eq!(code(", temp: 2, seed: 1"), code(", temp: 2, seed: 1"));
    assert_ne!(code(", temp: 2, seed: 1"), code(", temp: 2, seed: 2"));
    assert_eq!(code(", temp: 2, top_p: 0.001"), code(""));
}

#[test]
fn batching_prefix_reuse_and_threads_never_change_an_answer() {
    let source = asking("Code", ", temp: 1, seed: 1", CODE)
        + "pipeline All(texts: Array<String>): texts |* each(text in texts, concurrency: 4) => Ask(text)";
    let texts = [
        "a long common start, then 111111111111",
        "a long common start, then ZZZZZZZZZZZZZZZZ",
        "b",
        "b",
        "a long common",
        "c",
    ];
    let sandbox = Tiny::random().beside(&source).env("HALO_LOCAL_THREADS", "1");
    let alone = texts.map(|text| sandbox.run(&["-p", "Ask", "--arg", &format!("text={text}")]).output());
    assert_ne!(alone[0], alone[1]);
    let together = sandbox.env("HALO_LOCAL_THREADS", "3").run(&["--args", &json!({ "texts": texts }).to_string()]);
    assert_eq!(together.output(), Value::from(alone.to_vec()));
}

#[test]
fn a_timeout_ends_the_work_and_the_model_serves_the_next_call() {
    let mut tiny = Tiny::saying("aba").then("[]", 30.0);
    tiny.config["max_position_embeddings"] = 10_000_000.into();
    let source = r#"
        @timeout(200ms) @retry(0, 1ms)
        agent Endless ["local/./model", max_tokens: 9000000]
        agent Brief ["local/./model"]
        pipeline Short() -> Array: "Hello" |> Brief.prompt()
        pipeline Main(): "Hello" |> Short() |> Endless.prompt() catch Short()"#;
    let sandbox = tiny.beside(source);
    assert_eq!(sandbox.run(&[]).output(), json!([]));
    assert_eq!(sandbox.events("step_caught")[0]["error"]["type"], "TimeoutError");
}

const CONVERGE: &str = r#"
    tool Orch : Signals(mark_done)
    agent Worker ["local/./model"]
      equips Orch
    pipeline Converge(goal: String = "Go"):
      goal
        |> Worker.work(tools: [Orch])
        |<> until(Worker, ('mark_done' in tools_called), max_cycles: 2, reason: "done")"#;

#[test]
fn a_model_that_calls_a_tool_converges_and_calls_it_once() {
    let sandbox = Tiny::saying("").then("\"t", 2.0).beside(CONVERGE);
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.events("driver_tool_use").len(), 1);
    assert_eq!(sandbox.events("workflow_terminated")[0]["cycle"], 1);
}

#[test]
fn a_model_that_only_answers_runs_to_the_cap() {
    let sandbox = Tiny::saying("").then("\"a", 2.0).beside(CONVERGE);
    assert_eq!(sandbox.run(&[]).exits(3).json()["reason"], "max_cycles_reached");
    assert!(sandbox.events("driver_tool_use").is_empty());
}
