//! How a reply may end: its finish reason, and the deadline.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use super::script::{APIS, Api, Says, raw_stream};
use super::{asking, assert_mentions};
use crate::support::{Outcome, Reply, Sandbox, Server};

const HALF: Says = Says::Text("Once upon a");

/// The reply as a stream and as a whole body, with another word in place of its reason for success.
fn ending_with(api: Api, reason: &str) -> [Reply; 2] {
    let usual = ["\"stop\"", "\"completed\"", "\"end_turn\"", "\"STOP\"", "\"stop\""][api as usize];
    let reworded = |text: String| text.replace(usual, &format!("\"{reason}\""));
    [api.stream_text(HALF), api.whole(HALF).to_string()]
        .map(|text| Reply::new(200, "text/event-stream", reworded(text)))
}

fn once(api: Api, reply: Reply) -> Outcome {
    api.run(&asking("@retry(0, 1ms)", ""), [reply]).0
}

#[test]
fn a_finish_reason_that_is_not_listed_as_success_is_an_error() {
    for api in APIS {
        for reason in ["model_context_window_exceeded", "sensitive", "network_error", "repetition", "something_new"] {
            for reply in ending_with(api, reason) {
                let is_limit = reason.starts_with("model") && api != Api::Responses;
                let error = once(api, reply).error("ProviderError");
                assert_mentions(&error["message"], if is_limit { "token limit" } else { reason });
            }
        }
    }
}

#[test]
fn other_servers_words_for_success_are_accepted() {
    for reason in ["eos", "eos_token", "end_turn", "stop_sequence", "STOP", "COMPLETE"] {
        for reply in ending_with(Api::Chat, reason) {
            assert_eq!(once(Api::Chat, reply).output(), "Once upon a");
        }
    }
}

#[test]
fn only_a_reason_that_may_pass_is_retried() {
    for (reason, requests) in
        [("network_error", 2), ("MALFORMED_FUNCTION_CALL", 2), ("sensitive", 1), ("something_new", 1)]
    {
        let (_, server, _) = Api::Chat.run(&asking("@retry(1, 1ms)", ""), ending_with(Api::Chat, reason));
        assert_eq!(server.requests().len(), requests, "{reason}");
    }
}

#[test]
fn a_later_success_does_not_undo_a_failure() {
    for api in [Api::Chat, Api::Anthropic, Api::Gemini] {
        let mut events = api.events(Says::CutOff("Once upon a"));
        events.retain(|event| event["type"] != "message_stop");
        let text = api.frame(&events) + &api.stream_text(Says::Text(" time"));
        let error = once(api, Reply::new(200, "text/event-stream", text)).error("ProviderError");
        assert_mentions(&error["message"], "token limit");
    }
}

#[test]
fn a_failure_that_openrouter_calls_stop_is_an_error() {
    let reply = |native: &str| {
        let mut body = Api::Chat.whole(HALF);
        body["choices"][0]["native_finish_reason"] = native.into();
        Reply::json(200, &body)
    };
    assert_mentions(&once(Api::Chat, reply("MAX_TOKENS")).error("ProviderError")["message"], "token limit");
    once(Api::Chat, reply("completed")).exits(0);
}

#[test]
fn a_response_is_complete_only_if_all_its_parts_say_so() {
    let api = Api::Responses;
    let stream = |events: &[Value]| Reply::new(200, "text/event-stream", api.frame(events));
    let [mut cut_item, mut cut_call, mut no_items, mut no_status, mut with_reason] =
        [HALF, Says::ToolCall, HALF, HALF, HALF].map(|says| api.whole(says));
    cut_item["output"][0]["status"] = "incomplete".into();
    cut_call["output"][1]["status"] = "in_progress".into();
    no_items["output"] = json!([]);
    no_status["status"] = Value::Null;
    with_reason["incomplete_details"] = json!({ "reason": "max_output_tokens" });
    let item_done = json!({ "type": "response.output_item.done", "item": cut_item["output"][0] });
    let cases = [
        (Reply::json(200, &cut_item), "incomplete"),
        (Reply::json(200, &cut_call), "in_progress"),
        (Reply::json(200, &with_reason), "token limit"),
        (stream(&[json!({ "type": "response.completed", "response": cut_item })]), "incomplete"),
        (stream(&[item_done, json!({ "type": "response.completed", "response": no_items })]), "incomplete"),
        (stream(&[json!({ "type": "response.incomplete", "response": no_status })]), "incomplete"),
    ];
    for (reply, cause) in cases {
        assert_mentions(&once(api, reply).error("ProviderError")["message"], cause);
    }
}

/// Writes a character every 20 ms, this many times, and then finishes.
fn dripping(characters: usize) -> Reply {
    raw_stream(move |stream| {
        let piece = Api::Chat.frame(&[json!({ "choices": [{ "delta": { "content": "x" } }] })]);
        for _ in 0..characters {
            stream.write_all(piece.as_bytes())?;
            std::thread::sleep(Duration::from_millis(20));
        }
        stream.write_all(Api::Chat.stream_text(Says::Text("!")).as_bytes())
    })
}

const ONE_SECOND: &str = "[providers.openai]\ndeadline_seconds = 1";

#[test]
fn a_reply_that_drips_ends_at_the_deadline_and_is_not_retried() {
    let server = Server::new(|_| dripping(usize::MAX));
    let sandbox = Sandbox::with(&asking("", "")).openai(&server).file("halo.toml", ONE_SECOND);
    let error = sandbox.run(&[]).error("TimeoutError");
    assert_mentions(&error["message"], "within 1s");
    assert_mentions(&error["help"], "deadline_seconds");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_timeout_replaces_the_deadline() {
    let server = Server::new(|_| dripping(60));
    let sandbox = Sandbox::with(&asking("@timeout(5m)", "")).openai(&server).file("halo.toml", ONE_SECOND);
    assert_eq!(sandbox.run(&[]).output(), "x".repeat(60) + "!");
}

#[test]
fn what_a_model_wrote_before_its_timeout_is_costed() {
    let (outcome, _, sandbox) = Api::Chat.run(&asking("@timeout(2s)", ""), [dripping(usize::MAX)]);
    outcome.error("TimeoutError");
    assert!(sandbox.events("model_failed")[0]["cost"].as_f64().is_some_and(|cost| cost > 0.0));
}

#[test]
fn a_reply_that_breaks_off_costs_more_than_its_first_count() {
    let api = Api::Anthropic;
    let cost = |text: &'static str| {
        let mut events = api.events(Says::Text(text));
        events.retain(|event| event["type"] != "message_delta" && event["type"] != "message_stop");
        let reply = Reply::new(200, "text/event-stream", api.frame(&events));
        let (outcome, _, sandbox) = api.run(&asking("@retry(0, 1ms)", ""), [reply]);
        outcome.error("ProviderError");
        sandbox.events("model_failed")[0]["cost"].as_f64().unwrap()
    };
    assert!(cost("Once upon a time there was a story that went on for many tokens") > cost("Once"));
}
