//! `Precheck` and `Consensus`.

use std::sync::Mutex;

use serde_json::json;

use crate::support::{Reply, Request, Sandbox, Server};

const GOOD: &str = r#"{"is_valid": true, "score": 0.7, "feedback": "Go ahead."}"#;
const WEAK: &str = r#"{"is_valid": true, "score": 0.69, "feedback": "Name a date."}"#;
const INVALID: &str = r#"{"is_valid": false, "score": 0.9, "feedback": "Name a date."}"#;
const PLAN: &str = r#"{"city": "Oslo", "days": 3}"#;

fn sandbox(rules: &str, stages: &str, server: &Server) -> Sandbox {
    let source = format!(
        r#"
        schema Plan {{ city: String, days: Integer }}
        policy Rules: {rules}
        agent Judge [openai/judge]
        agent Planner [openai/planner] requires Rules
        pipeline Main(goal: String = "see fjords"): goal |> Planner.plan("Plan the trip.") as plan: Plan {stages}
        "#
    );
    Sandbox::with(&source).openai(server)
}

fn models(server: &Server) -> Vec<String> {
    server.requests().iter().map(|request| request.json()["model"].as_str().unwrap().into()).collect()
}

#[test]
fn the_checklist_records_by_default_and_halts_when_asked() {
    let server = Server::new(|_| Reply::text(PLAN));
    let recording = sandbox(r#"Precheck(required: ["goal"])"#, "", &server);
    recording.run(&[]).exits(0);
    assert_eq!(recording.events("aros.reasoning.precheck.pass")[0]["model"], "openai/planner");
    recording.run(&["--arg", "goal= "]).exits(0);
    let event = &recording.events("aros.reasoning.precheck.fail")[0];
    assert_eq!((&event["missing"], &event["step"]), (&json!(["goal"]), &json!("plan")));

    let halting = sandbox(r#"Precheck(required: ["goal"], validator: Judge, on_fail: halt)"#, "", &server);
    assert_eq!(halting.run(&["--arg", "goal="]).exits(3).json()["status"], "halted");
    assert_eq!(models(&server), ["planner", "planner"]);
}

#[test]
fn the_validator_sees_goal_and_plan_and_has_to_reach_the_threshold() {
    for (verdict, code) in [(GOOD, 0), (WEAK, 3), (INVALID, 3)] {
        let server = Server::replies(&[verdict, PLAN]);
        let sandbox = sandbox("Precheck(validator: Judge, threshold: 0.7, on_fail: halt)", "", &server);
        sandbox.run(&[]).exits(code);
        let asked = server.requests()[0].prompt();
        assert!(["goal", "see fjords", "plan", "Plan the trip."].iter().all(|part| asked.contains(part)), "{asked}");
        assert_eq!(models(&server), if code == 0 { &["judge", "planner"][..] } else { &["judge"] });
    }
}

#[test]
fn feedback_is_prepended_only_on_request_and_only_after_a_fail() {
    let prepend = r#", feedback: prepend, prefix: "Hint: ""#;
    for (setting, verdict, prepended) in [(prepend, WEAK, true), (prepend, GOOD, false), ("", WEAK, false)] {
        let server = Server::replies(&[verdict, PLAN]);
        sandbox(&format!("Precheck(validator: Judge{setting})"), "", &server).run(&[]).exits(0);
        let prompt = server.requests()[1].prompt();
        assert_eq!(prompt.starts_with("Hint: Name a date."), prepended, "{prompt}");
        assert_eq!(prompt.contains("Name a date.") || prompt.contains("Go ahead."), prepended, "{prompt}");
    }
}

#[test]
fn feedback_can_be_bound_to_a_name() {
    for (verdict, bound) in [(WEAK, json!("Name a date.")), (GOOD, json!(null))] {
        let server = Server::replies(&[verdict, PLAN]);
        let sandbox =
            sandbox(r#"Precheck(validator: Judge, feedback: "advice")"#, "|> System.Value([advice])", &server);
        assert_eq!(sandbox.run(&[]).output(), json!([bound]));
    }
}

#[test]
fn a_validator_that_gives_no_verdict_fails_the_run() {
    let server = Server::replies(&["Looks fine to me.", PLAN]);
    sandbox("Precheck(validator: Judge)", "", &server).run(&[]).error("SchemaValidationError");
    assert_eq!(models(&server), ["judge"]);
}

#[test]
fn consensus_scores_the_samples_field_by_field() {
    let other = r#"{"city": "Oslo", "days": 9}"#;
    let cases = [(PLAN, "halt", 1.0, "pass", 0), (other, "record", 0.5, "fail", 0), (other, "halt", 0.5, "fail", 3)];
    for (second, on_fail, score, result, code) in cases {
        let server = Server::replies(&[PLAN, second, PLAN]);
        let sandbox =
            sandbox(&format!("Consensus(Judge, samples: 2, threshold: 0.7, on_fail: {on_fail})"), "", &server);
        sandbox.run(&[]).exits(code);
        let event = &sandbox.events("reasoning.validation")[0];
        assert_eq!(json!([event["score"], event["result"], event["step"]]), json!([score, result, "plan"]));
        assert_eq!(models(&server), if code == 0 { &["judge", "judge", "planner"][..] } else { &["judge", "judge"] });
    }
}

#[test]
fn the_samples_are_taken_at_the_same_time() {
    let waiting = Mutex::new(0);
    let server = Server::new(move |request: &Request| {
        if request.json()["model"] == "judge" {
            *waiting.lock().unwrap() += 1;
            crate::support::eventually("all three samples", || (*waiting.lock().unwrap() >= 3).then_some(()));
        }
        Reply::text(PLAN)
    });
    sandbox("Consensus(Judge, samples: 3)", "", &server).run(&[]).exits(0);
    assert_eq!(models(&server), ["judge", "judge", "judge", "planner"]);
}
