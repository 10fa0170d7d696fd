//! What a person reads on stderr when a run goes wrong.

use serde_json::json;

use super::with_agent;
use crate::support::{Reply, Server};

const TICKET: &str = "schema Ticket { title: String, rating: Integer @min(1) @max(5) }";

fn stderr(pipeline: &str, args: &[&str], reply: Reply) -> String {
    let server = Server::script([reply]);
    let sandbox = with_agent(&format!("{TICKET}\n{pipeline}\n"), &server);
    let outcome = sandbox.halo(&[&["run", "main.halo"], args].concat());
    format!("exit {:?}\n{}", outcome.code.unwrap(), outcome.stderr.replace(&server.url(), "http://provider"))
}

#[test]
fn a_reply_that_misses_its_type() {
    let pipeline = "pipeline P() -> Ticket: 'x' |> A.triage()";
    insta::assert_snapshot!(stderr(pipeline, &[], Reply::text(r#"{"titel": "Fire", "rating": 9}"#)));
}

#[test]
fn a_provider_that_refuses_the_key() {
    let refusal = Reply::json(401, &json!({ "error": { "message": "Incorrect API key" } }));
    insta::assert_snapshot!(stderr("pipeline P(): 'x' |> A.triage()", &[], refusal));
}

#[test]
fn wrong_arguments() {
    let pipeline = "pipeline P(text: String, count: Integer): text |> A.triage(count: count)";
    insta::assert_snapshot!(stderr(pipeline, &["--arg", "count=many"], Reply::text("")));
}

#[test]
fn an_expression_that_fails_inside_each() {
    let pipeline = "pipeline P(): [2, 0] |* each(n in current) => System.Value(1 / n)";
    insta::assert_snapshot!(stderr(pipeline, &[], Reply::text("")));
}

#[test]
fn a_path_of_pick_that_is_misspelt() {
    let pipeline =
        "schema Queue { first: Ticket }\npipeline P(queue: Queue): queue |> System.Pick(fields: ['first.titel'])";
    insta::assert_snapshot!(stderr(pipeline, &[], Reply::text("")));
}
