//! How long a call waits after a rate limit.

use serde_json::{Value, json};

use super::asking;
use super::script::{Api, Says, sse};
use crate::support::{Reply, Sandbox, Server};

fn limited(message: &str) -> Value {
    json!({ "error": { "code": "rate_limit_exceeded", "message": message } })
}

fn delays(sandbox: &Sandbox) -> Vec<u64> {
    sandbox.events("call_retried").iter().map(|event| event["delay_ms"].as_u64().unwrap()).collect()
}

#[test]
fn a_wait_that_is_named_only_in_the_message_is_kept() {
    let failed = json!({ "type": "response.failed", "response": limited("Please try again in 0.054s. Visit us.") });
    let replies = [
        sse(Api::Responses.frame(&[failed])),
        Reply::json(429, &limited("Please try again in 20ms.")),
        Reply::json(429, &limited("Please retry after 1 second. To raise the limit, write to us.")),
        Api::Responses.streams(Says::Text("Hi")),
    ];
    let (outcome, _, sandbox) = Api::Responses.run(&asking("@retry(3, 1ms)", ""), replies);
    assert_eq!(outcome.output(), "Hi");
    assert_eq!(delays(&sandbox), [54, 20, 1000]);

    let (outcome, ..) = Api::Chat.run(&asking("", ""), [Reply::json(429, &limited("Please try again in 7m12s."))]);
    super::assert_mentions(&outcome.error("ProviderError")["help"], "432s");
}

#[test]
fn with_no_wait_named_the_waits_double_with_jitter_and_go_past_the_usual_two() {
    let replies = [(); 3].map(|()| Reply::json(429, &limited("Slow down.")));
    let server = Server::script(replies.into_iter().chain([Reply::text("Hi")]));
    let sandbox = Sandbox::with(&asking("", "")).openai(&server);
    assert_eq!(sandbox.run(&[]).output(), "Hi");
    let (delays, plain) = (delays(&sandbox), [1000, 2000, 4000]);
    assert!(delays.iter().zip(plain).all(|(delay, plain)| (plain..plain * 5 / 4).contains(delay)), "{delays:?}");
    assert_ne!(delays, plain);
}
