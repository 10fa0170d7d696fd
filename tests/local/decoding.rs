//! What the embedded model writes: grammars, limits, loops, sampling, batches and tools.

use serde_json::{Value, json};

use super::tiny::Tiny;
use crate::support::Sandbox;

/// A pipeline that hands its `text` to the model and returns a `returns`.
pub fn asking(returns: &str, settings: &str, declarations: &str) -> String {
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
        schema Point { side: "left" | "right", far: Boolean }
        schema Line { from: Point, to: Point }
        schema Reading {
          level: "low" | "middling" | "high"
          shape: Point | Line
          start: Point
          note: "a \"quoted\" <|im_end|>"?
        }"#;
    let sandbox = Tiny::random().beside(&asking("Reading", ", temp: 2, seed: 1", schemas));
    let reading = sandbox.run(&[]).output();
    assert!(reading["start"]["far"].is_boolean() && reading["shape"].is_object(), "{reading}");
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
fn a_reply_ends_at_a_stop_sequence_before_the_limit_can_cut_it_off() {
    let source = asking("String", ", effort: none, stop: 'cd', max_tokens: 6", "");
    assert_eq!(Tiny::saying("abcdefghijk").beside(&source).run(&[]).output(), "ab");
}

#[test]
fn no_bound_bends_a_value_until_it_fits() {
    let cases = [
        ("Integer @max(100)", " 250}", "250"),
        ("Number @min(10)", " 4}", "4"),
        ("Integer", " 12.75}", "12.75"),
        (r#"String @pattern("^[A-Z]-[0-9]{2}$")"#, " \"K-1234\"}", "K-1234"),
        ("String @format(date)", " \"May\"}", "May"),
        ("Array<Integer> @maxLength(1)", ": [1, 2]}", "2"),
        ("Array<Integer> @minLength(2)", " [1]}", "1"),
    ];
    // With a choice beside it, the value is written on its own.
    for beside in ["", "ok: Boolean, "] {
        for (ty, written, shown) in cases {
            let source = asking("Order", "", &format!("schema Order {{ {beside}v: {ty} }}"));
            let error = Tiny::saying("").then(written, 30.0).beside(&source).run(&[]).error("SchemaValidationError");
            assert_eq!(error["issues"][0]["path"], "$.v");
            assert!(error["issues"][0]["found"].as_str().unwrap().contains(shown), "{error}");
        }
    }
}

#[test]
fn an_option_is_weighed_whole_and_not_by_its_first_letter() {
    let tiny = Tiny::saying("").then("\"a", 30.0).then("\"x", 29.5);
    let source = asking(r#""ab" | "ac" | "ad" | "x""#, "", "");
    assert_eq!(tiny.beside(&source).run(&[]).output(), "x");
    assert_eq!(tiny.then("ac", 30.0).beside(&source).run(&[]).output(), "ac");
}

#[test]
fn a_choice_that_may_be_null_is_null_when_that_is_likeliest() {
    let source = asking("Trip", "", "schema Trip { paid: Boolean? }");
    let paid = |start: &str| Tiny::saying("").then(start, 30.0).beside(&source).run(&[]).output()["paid"].take();
    assert_eq!([paid(" n"), paid(" t"), paid(" f")], [Value::Null, true.into(), false.into()]);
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
    let tiny = Tiny::saying("").then(" 12345}", 30.0);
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
fn a_loop_is_an_error_even_where_the_model_nearly_left_it() {
    let looping = Tiny::saying("[7, 7").then("7]", 29.9);
    for returns in ["Array<Integer>", "Scores"] {
        let source = asking(returns, "", "schema Scores { ok: Boolean, all: Array<Integer> }");
        cut_off(&looping.beside(&source), &[], "kept repeating itself");
    }
    cut_off(&Tiny::saying("").then(" 121", 30.0).beside(&asking("Number", "", "")), &[], "kept repeating itself");
}

/// Its first letters are chosen by weighing, and the rest are written under a grammar.
const CODE: &str = r#"
    type Letter = "a" | "b" | "c" | "d" | "e" | "f" | "g" | "h"
    schema Word { a: Letter, b: Letter, c: Letter, d: Letter, e: Letter, f: Letter }
    schema Other { g: Letter, h: Letter, i: Letter, j: Letter, k: Letter, l: Letter }
    schema Code { first: Letter, second: Letter, rest: Word | Other }"#;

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
    assert!(alone.iter().any(|code| *code != alone[0]), "the input has to matter: {alone:?}");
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

#[test]
fn a_written_date_has_its_iso_form() {
    let sandbox = Tiny::saying("").then(" \"May\"}", 30.0).beside(&asking("Day", "", "schema Day { v: Date }"));
    assert_eq!(sandbox.run(&["--arg", "text=x"]).output()["v"].as_str().unwrap().len(), "2025-01-31".len());
}
