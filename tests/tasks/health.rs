//! `halo health-check`.

use serde_json::{Value, json};

use super::*;

const CLEAN: &str = r#"{"n": 1}"#;
const QUOTED: &str = r#"{"n": "1"}"#;
const CHATTY: &str = r#"Here it is: {"n": 1}"#;
const EMPTY: &str = "{}";

/// Its model says what it is told to.
fn parrot() -> (Sandbox, Server) {
    let model = Server::new(|request| Reply::text(&marked(request)));
    (Sandbox::new().openai(&model), model)
}

fn run(sandbox: &Sandbox, step: &str, rules: &str, flags: &[&str], replies: &[&str]) {
    let source = format!(
        r#"schema Count {{ n: Integer }}
           policy Rules: MaxChars(999) {rules}
           agent A [openai/gpt-5.6-luna] requires Rules
           pipeline Main(reply: String) -> Count: reply |> A.prompt("<<{{{{reply}}}}>>") as {step}"#
    );
    std::fs::write(sandbox.path("main.halo"), source).unwrap();
    let rows: String = replies.iter().map(|reply| format!("{}\n", json!({ "reply": reply }))).collect();
    let command = [&["run", "main.halo", "--input", "-", "--output", "-"], flags].concat();
    let outcome = sandbox.halo_with_stdin(&command, rows);
    assert_eq!(outcome.stdout.lines().count(), replies.len(), "{outcome:?}");
}

fn report(sandbox: &Sandbox, flags: &[&str]) -> Value {
    let outcome = sandbox.halo(&[&["health-check", "--export", "json", "--output", "-"], flags].concat()).exits(0);
    assert_eq!(outcome.stderr, "");
    outcome.json()
}

fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn an_empty_store_says_so() {
    let sandbox = Sandbox::new();
    assert!(sandbox.halo(&["health-check"]).exits(0).stdout.contains("No runs are stored"));
    let report = report(&sandbox, &[]);
    assert_eq!([&report["totals"]["runs"], &report["totals"]["coercions"]], [0, 0]);
    for wrong in [["--trend-buckets", "0"], ["--trend-buckets", "1001"], ["--since-hours", "NaN"], ["--export", "xml"]]
    {
        sandbox.halo(&[&["health-check"], &wrong[..]].concat()).exits(2);
    }
    sandbox.halo(&["health-check", "--since-hours", "1e300"]).exits(0);
}

#[test]
fn counts_and_rates_are_given_by_step_model_transform_and_stage() {
    let (sandbox, _model) = parrot();
    run(&sandbox, "messy", "& Repair(full)", &[], &[CLEAN, QUOTED, QUOTED, CHATTY, EMPTY]);
    let guards = r#"& Structured(auto) & EnforceGrammar() & Precheck(required: ["reply"])"#;
    run(&sandbox, "strict", guards, &["--model", "openai/other"], &[CLEAN, CLEAN, CHATTY]);

    let all = report(&sandbox, &[]);
    let totals = &all["totals"];
    assert_eq!(
        ["runs", "completed", "failed", "replies", "coercions", "input_tokens"].map(|key| &totals[key]),
        [8, 6, 2, 8, 3, 80]
    );
    assert_eq!([&totals["failure_rate"], &totals["coercion_rate"]], [0.25, 0.375]);
    assert_eq!(totals["stages"], json!({ "extract": 1, "tolerant": 0, "repair": 0, "semantic": 2 }));
    assert_eq!(totals["grammar"], json!({ "pass": 2, "fail": 1, "skipped": 0, "rate": 0.6667 }));
    assert_eq!([&totals["structured"]["applied"], &totals["precheck"]["pass"]], [3, 3]);
    assert_eq!(column(&all["steps"], "step"), ["messy", "strict"]);
    assert_eq!(column(&all["steps"], "coercion_rate"), [0.6, 0.0]);
    assert_eq!(column(&all["models"], "model"), ["openai/gpt-5.6-luna", "openai/other"]);
    assert_eq!(all["transforms"][0], json!({ "transform": "StrToInt", "count": 2, "rate": 0.25 }));

    assert_eq!(column(&report(&sandbox, &["--limit", "1"])["steps"], "step"), ["messy"]);
    assert_eq!(report(&sandbox, &["--step", "strict"])["totals"]["coercions"], 0);
    assert_eq!(column(&report(&sandbox, &["--model", "openai/other"])["steps"], "step"), ["strict"]);
    let text = sandbox.halo(&["health-check"]).exits(0).stdout;
    assert!(
        ["8 runs: 6 completed, 2 (25.0%) failed", "3 (60.0%)", "StrToInt"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn the_trend_finds_what_rises_fastest() {
    let (sandbox, _model) = parrot();
    run(&sandbox, "steady", "& Repair(full)", &[], &[CHATTY, CLEAN]);
    run(&sandbox, "worse", "& Repair(full)", &["--model", "openai/other"], &[CLEAN]);
    database(&sandbox).execute("UPDATE counts SET second = second - 9000, latest = latest - 9000000", []).unwrap();
    run(&sandbox, "steady", "& Repair(full)", &[], &[CHATTY, CLEAN, CHATTY, CLEAN, CHATTY, CLEAN]);
    run(&sandbox, "worse", "& Repair(full)", &["--model", "openai/other"], &[QUOTED, QUOTED]);

    let trend = &report(&sandbox, &["--since-hours", "4", "--trend-buckets", "4"])["trend"];
    assert_eq!(column(&trend["buckets"], "coercions"), [0, 1, 0, 5]);
    let last = &trend["buckets"][3];
    assert_eq!(last["stages"], json!({ "extract": 3, "semantic": 2 }));
    assert_eq!(last["step_stages"], json!({ "steady": { "extract": 3 }, "worse": { "semantic": 2 } }));
    assert_eq!(last["model_stages"]["openai/other"], json!({ "semantic": 2 }));
    assert_eq!(
        ["step", "model", "stage"].map(|kind| &trend["rising"][kind]["name"]),
        ["worse", "openai/other", "semantic"]
    );
    assert_eq!(report(&sandbox, &["--since-hours", "1"])["totals"]["runs"], 8);
    assert_eq!(column(&report(&sandbox, &["--trend-buckets", "2"])["trend"]["buckets"], "coercions"), [1, 5]);

    run(&sandbox, "new", "& Repair(full)", &[], &[QUOTED, QUOTED, QUOTED]);
    assert_eq!(report(&sandbox, &["--trend-buckets", "2"])["trend"]["rising"]["step"]["name"], "worse");
}

#[test]
fn a_recommended_rule_works_as_written_and_is_not_recommended_again() {
    let (sandbox, _model) = parrot();
    let rules = || column(&report(&sandbox, &[])["recommendations"], "rule");
    run(&sandbox, "count", "", &[], &[CLEAN]);
    assert!(rules().is_empty());

    let replies = [CHATTY, QUOTED, "{n: 1}"];
    run(&sandbox, "count", "", &[], &replies);
    let advice = &report(&sandbox, &[])["recommendations"][0];
    assert_eq!((&advice["step"], &advice["count"], &advice["rate"]), (&json!("count"), &json!(3), &json!(0.75)));
    let rule = advice["rule"].as_str().unwrap();
    assert!(sandbox.halo(&["health-check"]).stdout.contains(&format!("`count` in main.halo: write `{rule}`")));

    run(&sandbox, "count", &format!("& {rule}"), &[], &replies);
    assert!(tasks(&sandbox)[..3].iter().all(|task| task["status"] == "completed"));
    assert_eq!(rules(), ["Structured(auto)"]);
    run(&sandbox, "count", "& Repair(full, tolerance: 2) & Structured(auto)", &[], &[EMPTY]);
    assert_eq!(rules(), ["@correct(2)"]);
}

#[test]
fn csv_cells_stay_text_in_a_spreadsheet() {
    let (sandbox, _model) = parrot();
    run(&sandbox, "count", "", &[], &[EMPTY]);
    database(&sandbox).execute("UPDATE series SET model = '=SUM(1,\"2\")' WHERE model != ''", []).unwrap();
    assert!(sandbox.halo(&["health-check", "--output", "report.csv"]).exits(0).stdout.contains("1 run"));
    let exported = sandbox.read("report.csv");
    assert_eq!(sandbox.halo(&["health-check", "--export", "csv", "--output", "-"]).stdout, exported);
    let rows: Vec<_> = csv::Reader::from_reader(exported.as_bytes()).records().map(Result::unwrap).collect();
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
    for expected in [
        ["totals", "", "runs", "1"],
        ["models", "'=SUM(1,\"2\")", "calls", "1"],
        ["recommendations", "count", "rule", "'@correct(2)"],
    ] {
        assert!(rows.iter().any(|row| row == expected.as_slice()), "{expected:?}\n{exported}");
    }
}

#[test]
fn a_failing_step_is_not_hidden_by_its_namesake_in_another_file() {
    let (sandbox, _model) = parrot();
    run(&sandbox, "count", "", &[], &[CLEAN, CLEAN, CLEAN]);
    std::fs::copy(sandbox.path("main.halo"), sandbox.path("other.halo")).unwrap();
    sandbox.halo(&["run", "other.halo", "--arg", "reply={}"]).exits(1);
    assert_eq!(column(&report(&sandbox, &[])["steps"], "rejection_rate"), [1.0, 0.0]);
    assert!(sandbox.halo(&["health-check"]).stdout.contains("count in other.halo"));
}

#[test]
fn a_reply_that_is_repaired_and_then_rejected_is_told_apart_and_so_is_one_with_no_price() {
    let (sandbox, _model) = parrot();
    let source = r#"schema Count { n: Integer }
        policy Rules: Repair(full)
        agent A [openai/no-such-price] requires Rules
        pipeline Main(reply: String) -> Count: reply |> A.prompt("<<{{reply}}>>") as count: Count @expect("count.n > 0")"#;
    std::fs::write(sandbox.path("main.halo"), source).unwrap();
    for reply in [CLEAN, QUOTED, r#"{"n": "0"}"#, r#"{"n": 0}"#] {
        sandbox.run(&["--arg", &format!("reply={reply}")]);
    }
    let report = sandbox.halo(&["health-check", "--export", "json", "--trend-buckets", "1"]).exits(0).json();
    let counts =
        ["replies", "coercions", "rejections", "repaired_rejections"].map(|it| &report["trend"]["buckets"][0][it]);
    assert_eq!(counts, [4, 2, 2, 1]);
    assert_eq!(report["totals"]["unpriced"], 4);
}
