//! The rules that check replies, screen text and cap spending.

mod screen;
mod spending;

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

/// One agent under these rules, called once with the argument `text`.
fn program(rules: &str, returns: &str) -> String {
    format!(
        r#"
        schema Quote {{ price: Number }}
        policy Rules: {rules}
        agent Clerk [openai/test] requires Rules
        pipeline Main(text: String = "hello") -> {returns}: text |> Clerk.answer("Answer.")
        "#
    )
}

fn sandbox(rules: &str, returns: &str, server: &Server) -> Sandbox {
    Sandbox::with(&program(rules, returns)).openai(server)
}

/// The first reply passes, and the second fails for this cause.
#[track_caller]
fn enforces(rule: &str, returns: &str, replies: [&str; 2], cause: &str) {
    let server = Server::replies(&replies);
    let sandbox = sandbox(rule, returns, &server);
    sandbox.run(&[]).exits(0);
    let error = sandbox.run(&[]).error("PolicyViolation");
    assert_eq!(error["message"], format!("the reply breaks `{rule}` of policy `Rules`: {cause}"));
}

#[test]
fn require_json() {
    let replies = ["```json\n{\"price\": 1}\n```", "Sure: {\"price\": 1}"];
    enforces("Require(JSON)", "Quote", replies, "`S` stands where a value should be (line 1, column 1)");
    enforces("Require(JSON)", "String", ["[1]", "[1"], "the text is cut off inside a list (line 1, column 3)");
}

#[test]
fn match_regex() {
    enforces(r#"MatchRegex("^[A-Z]+-[0-9]+$")"#, "String", ["AB-12\n", "It is AB-12"], "it does not match");
}

#[test]
fn max_words() {
    enforces("MaxWords(3)", "String", ["one  two\nthree", "one two three four"], "it has 4 words");
}

#[test]
fn max_chars() {
    enforces("MaxChars(3)", "String", ["né😀", "four"], "it has 4 characters");
}

#[test]
fn max_tokens_goes_by_the_providers_count() {
    let server = Server::new(|_| Reply::text("This server counts 5 tokens for every reply, however long."));
    sandbox("MaxTokens(5)", "String", &server).run(&[]).exits(0);
    sandbox("MaxTokens(4)", "String", &server).halo(&["run", "main.halo"]).exits(1).says("it has 5 tokens");
}

#[test]
fn validate() {
    let rule = r#"Validate("price", "<=", 100)"#;
    for returns in ["Quote", "String"] {
        enforces(rule, returns, [r#"{"price": 100}"#, r#"{"price": 100.01}"#], "its value does not meet the condition");
    }
    let server = Server::replies(&["{}"]);
    sandbox(rule, "Any", &server).run(&[]).error("PolicyViolation");
}

#[test]
fn a_field_that_cannot_be_compared_is_not_different() {
    let (rule, ok) = (r#"Validate("status", "!=", "banned")"#, r#"{"status": "ok"}"#);
    let unmet = "its value does not meet the condition";
    let odd = |found| format!("the field is {found}, and cannot be compared");
    enforces(rule, "Any", [ok, r#"{"status": "banned"}"#], unmet);
    enforces(rule, "Any", [ok, r#"{"state": "banned"}"#], &odd("null"));
    enforces(rule, "Any", [ok, r#"{"status": ["banned"]}"#], &odd("a list of 1 item"));
    enforces(r#"Validate("n", "!=", 0)"#, "Any", [r#"{"n": 0.5}"#, r#"{"n": "0"}"#], &odd(r#"the string "0""#));
    enforces(r#"Validate("n", "!=", null)"#, "Any", [r#"{"n": 0}"#, "{}"], unmet);
}

#[test]
fn a_steps_checks_add_to_the_agents() {
    let source = program("MaxWords(2)", "String") + " requires Short\npolicy Short: MaxChars(6)";
    let server = Server::replies(&["a b", "a b c", "lengthy"]);
    let sandbox = Sandbox::with(&source).openai(&server);
    assert_eq!(sandbox.run(&[]).output(), "a b");
    sandbox.halo(&["run", "main.halo"]).exits(1).says("`MaxWords(2)` of policy `Rules`");
    sandbox.halo(&["run", "main.halo"]).exits(1).says("`MaxChars(6)` of policy `Short`");
}

#[test]
fn log_violation_records_even_a_reply_that_is_corrected() {
    for (rules, logged) in [("MaxWords(1) & LogViolation()", 1), ("MaxWords(1)", 0)] {
        let server = Server::replies(&["too long", "short"]);
        let sandbox = Sandbox::with(&program(rules, "String").replace("agent", "@correct(1) agent")).openai(&server);
        assert_eq!(sandbox.run(&[]).output(), "short");
        assert!(server.requests()[1].prompt().contains("it has 2 words"));
        assert_eq!(sandbox.events("policy_violation").len(), logged);
    }
}

/// Each call costs 10 × $0.01 + 5 × $0.02.
const PRICES: &str = "[prices.\"openai/test\"]\ninput = 10000\noutput = 20000\n";

#[test]
fn max_spend_stops_the_call_after_the_cap_is_reached_and_cannot_be_caught() {
    let three_calls = |cap| {
        program(&format!("MaxSpend({cap})"), "String")
            + r#" |> Clerk.again() |> Clerk.last() catch System.Value("caught")"#
    };
    let server = Server::new(|_| Reply::text("ok"));
    let error =
        Sandbox::with(&three_calls(0.3)).file("halo.toml", PRICES).openai(&server).run(&[]).error("PolicyViolation");
    assert!(error["message"].as_str().unwrap().contains("MaxSpend(0.3)"), "{error}");
    assert_eq!(server.requests().len(), 2);
    assert_eq!(
        Sandbox::with(&three_calls(0.5)).file("halo.toml", PRICES).openai(&server).run(&[]).output(),
        json!("ok")
    );
}

#[test]
fn max_spend_refuses_a_model_with_no_price_before_any_call() {
    let server = Server::replies(&["ok"]);
    let outcome = sandbox("MaxSpend(1)", "String", &server).halo(&["run", "main.halo"]).says("price");
    assert_ne!(outcome.code, Some(0));
    assert!(server.requests().is_empty());
}
