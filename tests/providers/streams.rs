//! Streams that are valid but awkward: silent thinking, split characters, bare CRs and replies in several responses.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use super::script::{APIS, Api, Says, raw_stream, sse};
use super::{asking, assert_mentions, on_openrouter};
use crate::support::{Reply, Sandbox, Server};

const PING: &str = "event: ping\ndata: {\"type\": \"ping\"}\n\n";

/// Sends `start`, then only `ping` for 2.5 seconds, and then `rest`.
fn with_pause(start: String, ping: &'static str, rest: String) -> Reply {
    raw_stream(move |stream| {
        stream.write_all(start.as_bytes())?;
        for _ in 0..50 {
            std::thread::sleep(Duration::from_millis(50));
            stream.write_all(ping.as_bytes())?;
        }
        stream.write_all(rest.as_bytes())
    })
}

fn thinking(api: Api) -> Reply {
    let start = if api == Api::Anthropic {
        api.frame(&api.events(Says::ToolCall)[..2])
    } else {
        api.frame(&[json!({ "type": "response.output_item.added", "item": { "type": "reasoning" } })])
    };
    with_pause(start, PING, api.stream_text(Says::Text("Hi")))
}

fn impatient(sandbox: Sandbox, provider: &str) -> Sandbox {
    sandbox.file("halo.toml", format!("[providers.{provider}]\nstall_seconds = 1"))
}

#[test]
fn pings_keep_a_reply_alive_only_while_the_model_thinks() {
    let source = asking("@retry(0, 1ms)", "");
    let server = Server::script([thinking(Api::Anthropic), with_pause(Api::Anthropic.opening(), PING, String::new())]);
    let sandbox = impatient(Api::Anthropic.sandbox(&source, &server), "anthropic");
    assert_eq!(sandbox.run(&[]).output(), "Hi");
    assert_mentions(&sandbox.run(&[]).error("TimeoutError")["message"], "stalled");

    let server = Server::script([thinking(Api::Responses)]);
    let settings = "[providers.openai]\napi = 'responses'\nstall_seconds = 1";
    assert_eq!(Sandbox::with(&source).openai(&server).file("halo.toml", settings).run(&[]).output(), "Hi");

    let server =
        Server::script([with_pause(String::new(), ": PROCESSING\n\n", Api::Chat.stream_text(Says::Text("Hi")))]);
    assert_eq!(impatient(on_openrouter(&source, "vendor/m", &server), "openrouter").run(&[]).output(), "Hi");
}

#[test]
fn thinking_that_breaks_off_is_still_paid_for() {
    let start = Api::Anthropic.frame(&Api::Anthropic.events(Says::ToolCall)[..2]);
    let (outcome, _, sandbox) =
        Api::Anthropic.run(&asking("@retry(0, 1ms)", ""), [with_pause(start, PING, String::new())]);
    outcome.error("ProviderError");
    // The input costs $0.00016, and a second of thinking $0.0005.
    assert!(sandbox.events("model_failed")[0]["cost"].as_f64().unwrap() > 0.0006);
}

#[test]
fn a_character_may_be_split_between_two_pieces() {
    for api in APIS {
        let text = api.stream_text(Says::Text(r"a<1 2>b<1 2> \ud83d c"));
        let halves = text.replace("<1 ", r"\ud83d").replace("2>", r"\uDE00");
        assert_eq!(api.run(&asking("", ""), [sse(halves)]).0.output(), r"a😀b😀 \ud83d c", "{api:?}");

        let error = api.run(&asking("", ""), [sse(text.replace("<1 ", r"\ud83d"))]).0.error("ProviderError");
        assert_mentions(&error["message"], "not in its API's form");
    }
}

#[test]
fn a_line_may_end_with_any_of_the_three_endings() {
    for api in APIS {
        for ending in ["\r", "\r\n"] {
            let text = api.stream_text(Says::Text("a b")).replace("\r\n", "\n").replace('\n', ending);
            assert_eq!(api.run(&asking("", ""), [sse(text)]).0.output(), "a b", "{api:?}");
        }
    }
}

/// A response that Gemini pauses.
pub fn paused(text: &str, token: &str) -> Value {
    let mut body = Api::Gemini.whole(Says::Text(text));
    (body["candidates"][0]["finishReason"], body["candidates"][0]["continuationToken"]) =
        ("CONTINUATION".into(), token.into());
    body
}

#[test]
fn gemini_is_asked_to_go_on_with_a_reply_that_it_has_paused() {
    let api = Api::Gemini;
    let pause = |text, token| sse(api.frame(&[paused(text, token)]));
    let replies = [pause("one ", "AAAA"), pause("two ", "BBBB"), api.streams(Says::Text("three"))];
    let (outcome, server, sandbox) = api.run(&asking("", ""), replies);
    assert_eq!(outcome.output(), "one two three");
    let tokens: Vec<_> = server.requests().iter().map(|request| request.json()["continuationToken"].take()).collect();
    assert_eq!(json!(tokens), json!([null, "AAAA", "BBBB"]));
    let replied = &sandbox.events("model_replied")[0];
    assert_eq!(json!([replied["input_tokens"], replied["output_tokens"]]), json!([300, 60]));

    let (outcome, server, _) = api.run(&asking("", ""), [pause("one", "AAAA"), pause("one", "AAAA")]);
    assert_mentions(&outcome.error("ProviderError")["message"], "CONTINUATION");
    assert_eq!(server.requests().len(), 2);
}
