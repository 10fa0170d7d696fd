//! `Repair` and `EnforceGrammar` in a run.

use serde_json::json;

use crate::support::{Sandbox, Server};

const CLEAN: &str = r#"{"name": "Ada", "age": 36}"#;
const MESSY: &str = "Sure!\n```json\n{name: 'Ada', \"age\": \"36\",}\n```";

/// `step` follows the call.
fn sandbox(agent_rules: &str, step: &str, server: &Server) -> Sandbox {
    let source = format!(
        r#"
        schema Person {{ name: String, age: Integer }}
        policy Rules: {agent_rules}
        policy Mend: Repair(full, tolerance: 1)
        policy Plain: Repair(off)
        agent Clerk [openai/test] requires Rules
        pipeline Main() -> Person: "Ada, 36" |> Clerk.describe() {step}
        "#
    );
    Sandbox::with(&source).openai(server)
}

#[test]
fn a_repaired_reply_says_what_changed_and_a_clean_one_says_nothing() {
    let server = Server::replies(&[MESSY, CLEAN]);
    let sandbox = sandbox("Require(JSON) & Repair(full, tolerance: 1)", "as person", &server);
    assert_eq!(sandbox.run(&[]).output(), json!({"name": "Ada", "age": 36}));
    let [event] = &sandbox.events("output.coercion.success")[..] else { panic!() };
    assert_eq!([&event["step"], &event["model"], &event["stage"]], ["person", "openai/test", "semantic"]);
    let transforms = ["prose", "code_fence", "unquoted_key", "single_quotes", "trailing_comma", "StrToInt"];
    assert_eq!(event["transforms"], json!(transforms));
    assert_eq!(event["changes"][5], json!({"stage": "semantic", "transform": "StrToInt", "path": "$.age"}));

    sandbox.run(&[]).exits(0);
    assert!(!sandbox.read("events.jsonl").contains("output.coercion"));
}

#[test]
fn what_cannot_be_repaired_fails_with_its_cause() {
    let server = Server::replies(&[r#"{"name": "Ada", "age": 3"#, r#"{"name": "Ada", "age": "3.7"}"#]);
    let sandbox = sandbox("Repair(full, tolerance: 2)", "", &server);
    assert_eq!(sandbox.run(&[]).error("PolicyViolation").get("help"), None);
    let [event] = &sandbox.events("output.coercion.fail")[..] else { panic!() };
    assert!(event["reason"].as_str().unwrap().contains("cut off") && event["step"] == "Clerk.describe", "{event}");
    assert_eq!(sandbox.run(&[]).error("SchemaValidationError")["issues"][0]["path"], "$.age");
}

#[test]
fn a_strict_failure_names_the_setting_that_would_have_helped() {
    for (rules, kind) in [("Require(JSON)", "PolicyViolation"), ("Repair(off)", "SchemaValidationError")] {
        let server = Server::replies(&[MESSY, "I cannot say."]);
        let sandbox = sandbox(rules, "", &server);
        let help = sandbox.run(&[]).error(kind)["help"].to_string();
        assert!(help.contains("`Repair(full, tolerance: 1)`"), "{help}");
        assert!(!sandbox.run(&[]).error(kind).to_string().contains("Repair"));
    }
}

#[test]
fn a_conflicting_key_is_named_at_the_return_boundary() {
    let server = Server::replies(&[r#"{"name": "Ada", "age": 36, "age": 63}"#]);
    sandbox("Repair(off)", "", &server).halo(&["run", "main.halo"]).exits(1).says("$.age is given twice");
}

#[test]
fn a_steps_setting_overrides_the_agents() {
    let server = Server::replies(&[MESSY, MESSY]);
    sandbox("Repair(minimal)", "requires Mend", &server).run(&[]).exits(0);
    sandbox("Repair(full, tolerance: 2)", "requires Plain", &server).run(&[]).error("SchemaValidationError");
}

#[test]
fn the_grammar_is_enforced_on_the_raw_reply_before_any_repair() {
    let broken = [&format!("```json\n{CLEAN}\n```"), r#"{"name": "Ada", "age": "36"}"#, r#"{"name": "Ada"}"#];
    let server = Server::replies(&[&[CLEAN], &broken[..]].concat());
    let sandbox = sandbox("EnforceGrammar() & Repair(full)", "", &server);
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.events("grammar.enforce.pass")[0]["step"], "Clerk.describe");
    for _ in broken {
        sandbox.run(&[]).error("PolicyViolation");
        assert_eq!(sandbox.events("grammar.enforce.fail").len(), 1);
        assert!(!sandbox.read("events.jsonl").contains("output.coercion"));
    }
}

#[test]
fn the_grammar_is_skipped_where_text_is_expected() {
    let server = Server::replies(&["Ada is 36.", CLEAN]);
    let sandbox = sandbox("EnforceGrammar()", "as summary: String |> Clerk.extract()", &server);
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.events("grammar.enforce.skipped")[0]["step"], "summary");
    assert_eq!(sandbox.events("grammar.enforce.pass").len(), 1);
}
