use std::time::Duration;

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

fn program(directives: &str, server: &Server) -> Sandbox {
    let source =
        format!("schema S {{ age: Integer }} {directives} agent A [openai/small] pipeline P() -> S: 'x' |> A.read()");
    Sandbox::with(&source).openai(server)
}

fn status(code: u16) -> Reply {
    Reply::json(code, &json!({ "error": { "message": "scripted" } }))
}

fn silence() -> Reply {
    Reply::Raw(Box::new(|_| {
        std::thread::sleep(Duration::from_secs(60));
        Ok(())
    }))
}

const GOOD: &str = r#"{"age": 3}"#;
const BAD: &str = r#"{"age": "three"}"#;

#[test]
fn cascade_starts_afresh_on_each_next_model() {
    let server = Server::script([Reply::text(BAD), Reply::text(BAD), status(401), Reply::text(GOOD)]);
    program("@correct(1) @cascade(openai/medium, openai/large)", &server).run(&[]).exits(0);
    let requests = server.requests();
    let models: Vec<_> = requests.iter().map(|request| request.json()["model"].take()).collect();
    assert_eq!(models, ["small", "small", "medium", "large"]);
    assert_eq!(requests[3].prompt(), requests[0].prompt());
}

#[test]
fn transport_faults_are_retried_twice_by_default() {
    let server = Server::script([status(503), status(503), status(503), Reply::text(GOOD)]);
    program("", &server).run(&[]).error("ProviderError");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn retry_replaces_the_default_and_leaves_bad_replies_alone() {
    let server = Server::script([status(500), status(500), status(500), Reply::text(BAD), Reply::text(GOOD)]);
    let sandbox = program("@retry(5, 1ms)", &server);
    sandbox.run(&[]).error("SchemaValidationError");
    assert_eq!(sandbox.events("call_retried").iter().map(|event| &event["delay_ms"]).collect::<Vec<_>>(), [1, 1, 1]);

    let server = Server::script([status(500), Reply::text(GOOD)]);
    program("@retry(0, 1ms)", &server).run(&[]).error("ProviderError");
}

#[test]
fn a_timeout_ends_a_call_and_is_retried_only_when_asked() {
    let server = Server::new(|_| silence());
    for (directives, attempts) in [("@timeout(100ms)", 1), ("@timeout(100ms) @retry(2, 1ms)", 3)] {
        let sandbox = program(directives, &server);
        sandbox.run(&[]).error("TimeoutError");
        assert_eq!(sandbox.events("model_failed").len(), attempts);
    }
}

#[test]
fn max_spend_stops_agents_that_do_not_carry_it() {
    let server = Server::replies(&["1", "2"]);
    let source = "policy Cap: MaxSpend(0.000001) agent C [openai/m] requires Cap pipeline P(): 'x' |> C.go() |> A.go()";
    let sandbox =
        super::with_agent(source, &server).file("halo.toml", "[prices.\"openai/m\"]\ninput = 1\noutput = 1\n");
    sandbox.run(&[]).says("MaxSpend").error("PolicyViolation");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_timeout_on_a_pipeline_runs_on_the_real_clock() {
    Sandbox::with("@timeout(50ms) pipeline Slow(): 1 |> System.Sleep(1h)").run(&[]).error("TimeoutError");
    assert_eq!(Sandbox::with("@timeout(1h) pipeline P(): 1 |> System.Sleep(1ms)").run(&[]).output(), 1);
}
