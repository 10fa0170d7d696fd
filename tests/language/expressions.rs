use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

const DATA: &str =
    r#"{"d": {"age": "30", "n": 0, "rows": [{"xs": [1, 2]}, {"xs": [3]}], "big": 18446744073709551615}}"#;

/// With the dynamic value `d` in scope.
fn evaluate(expression: &str) -> Outcome {
    Sandbox::with(&format!("pipeline P(d: Any): {expression}")).run(&["--args", DATA])
}

#[track_caller]
fn gives(expression: &str, expected: Value) {
    assert_eq!(evaluate(expression).output(), expected, "{expression}");
}

#[track_caller]
fn fails(expression: &str, cause: &str) {
    let error = evaluate(expression).error("EvaluationError");
    assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
}

#[test]
fn arithmetic_is_exact_in_decimal() {
    gives(
        "[0.1 + 0.2 == 0.3, sum([0.1, 0.2, 0.7]), 1.10 * 3, 2 + 3 * 4, 10 - 2 - 3, 1 / 8, -(2 - 5)]",
        json!([true, 1, 3.3, 14, 5, 0.125, 3]),
    );
    gives("9007199254740993 + 2", json!(9_007_199_254_740_995_u64));
    gives("9007199254740993 > 9007199254740992", json!(true));
    assert!(evaluate("1 / 3").exits(0).stdout.contains(&format!("0.{}}}", "3".repeat(34))));
}

#[test]
fn what_cannot_be_computed_is_an_error() {
    fails("1 / d.n", "division by zero");
    fails("d.big + 1", "overflow");
    fails("d.age > 3", "only numbers can be ordered");
    fails("d.age + 1", "arithmetic takes numbers");
    fails("d.n && true", "a condition is a Boolean");
    fails("sum(d.rows)", "adds numbers");
}

#[test]
fn nothing_converts_silently() {
    gives("[d.age == 30, d.age == '30', d.n == false, d.n == 0.0]", json!([false, true, false, true]));
}

#[test]
fn paths_read_into_dynamic_values() {
    gives(
        "[d.rows.0.xs.1, d.rows.length, d.rows.9, d.gone.deeper, d.gone ?? 'none']",
        json!([2, 2, null, null, "none"]),
    );
    gives("[d.rows.*.xs.0, d.rows.*.xs.*, sum(d.rows.*.xs.*)]", json!([[1, 3], [1, 2, 3], 6]));
    gives("[context.input.d.n, size('héé'), 2 in d.rows.0.xs, 'age' in d]", json!([0, 3, true, true]));
}

#[test]
fn the_right_side_is_read_only_when_needed() {
    gives("[d.n != 0 && 1 / d.n > 0, d.n == 0 || 1 / d.n > 0]", json!([false, true]));
}

#[test]
fn what_fills_a_placeholder_is_not_expanded_again() {
    let sandbox = Sandbox::with(r#"pipeline P(a: String, b: String): "{{a}} { \{{b}} {{b}}""#);
    assert_eq!(sandbox.run(&["--arg", "a={{b}}", "--arg", "b=2"]).output(), "{{b}} { {{b}} 2");
}

#[test]
fn a_value_that_doubles_or_deepens_for_ever_is_refused() {
    for (growth, limit) in [("[current]", "limit of 128"), ("'{{current}}{{current}}'", "limit of 32 MiB")] {
        let source = format!(
            "pipeline P(d: Any): d |> System.Value(current) as v: Any |> System.Value({growth}) |<> loop(v, (true), max: 1000)"
        );
        Sandbox::with(&source).run(&["--arg", "d=1"]).says(limit).error("EvaluationError");
    }
}

#[test]
fn expectations_hold_on_schemas_and_pipelines() {
    let source = r#"
        @expect("low <= high") schema Range { low: Number, high: Number }
        @expect("output.high <= limit") pipeline P(r: Any, limit: Integer = 5) -> Range: r"#;
    let run = |range: &str| Sandbox::with(source).run(&["--arg", &format!("r={range}")]);
    assert_eq!(run(r#"{"low": 1, "high": 5}"#).output()["high"], 5);
    run(r#"{"low": 3, "high": 2}"#).says("low <= high").error("SchemaValidationError");
    run(r#"{"low": 3, "high": 6}"#).says("output.high <= limit").error("SchemaValidationError");
}

#[test]
fn unknown_fields_are_refused_unless_the_schema_opts_out() {
    let run = |extra: &str| {
        Sandbox::with(&format!("{extra} schema S {{ a: Integer }} pipeline P(x: Any) -> S: x"))
            .run(&["--arg", r#"x={"b": 2, "a": 1.0}"#])
    };
    assert_eq!(run("").error("SchemaValidationError")["issues"][0]["path"], "$.b");
    assert_eq!(run("@extra(drop)").output(), json!({ "a": 1 }));
    assert_eq!(run("@extra(keep)").output(), json!({ "a": 1, "b": 2 }));
}

#[test]
fn only_integers_overflow_at_64_bits() {
    gives("[6.02e23 * 2, sum([1e19, 1e19]), 1e19 + 1 > 1e19]", json!([1.204e24, 2e19, true]));
    fails("1e308 * 10", "overflow");
}
