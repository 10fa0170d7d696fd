//! What is tried again, what is not, and what the message says.

use std::io::Write;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::script::{APIS, Api, Says, raw_stream};
use super::{KEY, asking, assert_mentions, patient};
use crate::support::{Reply, Sandbox, Server};

/// The error after a server that always answers so, and the number of requests that it took.
fn always(reply: impl Fn() -> Reply + Send + Sync + 'static) -> (Value, usize) {
    let server = Server::new(move |_| reply());
    (patient(&server).run(&[]).error("ProviderError"), server.requests().len())
}

fn error(fields: Value) -> Value {
    let mut error = fields;
    error["message"] = error.get("message").cloned().unwrap_or("their words".into());
    json!({ "error": error })
}

#[test]
fn only_faults_that_can_pass_are_retried() {
    let per_day = json!([{ "violations": [{ "quotaId": "GenerateRequestsPerDayPerProject" }] }]);
    let cases = [
        (400, json!({}), 1),
        (401, json!({}), 1),
        (402, json!({}), 1),
        (403, json!({}), 1),
        (404, json!({}), 1),
        (408, json!({}), 3),
        (500, json!({}), 3),
        (529, json!({ "type": "overloaded_error" }), 3),
        (429, json!({ "code": "rate_limit_exceeded" }), 3),
        (429, json!({ "type": "insufficient_quota" }), 1),
        (429, json!({ "code": "project_spend_limit_exceeded" }), 1),
        (429, json!({ "details": { "error_code": "enforced_spend_limit_reached" } }), 1),
        (429, json!({ "details": per_day }), 1),
        (429, json!({ "message": "their words: quota exceeded, limit: 0, model: m" }), 1),
        (500, json!({ "type": "exceed_context_size_error" }), 1),
        (200, json!({ "code": 502 }), 3),
        (200, json!({ "type": "server_error" }), 3),
        (200, json!({ "code": "insufficient_quota" }), 1),
        (200, json!({}), 1),
    ];
    for (status, fields, tries) in cases {
        let body = error(fields.clone());
        let (error, requests) = always(move || Reply::json(status, &body).header("retry-after", "0"));
        assert_eq!(requests, tries, "{status} {fields}");
        assert_mentions(&error["message"], "their words");
    }
}

#[test]
fn the_servers_advice_on_retrying_wins() {
    assert_eq!(always(|| Reply::json(500, &error(json!({}))).header("x-should-retry", "false")).1, 1);
    assert_eq!(always(|| Reply::json(400, &error(json!({}))).header("x-should-retry", "true")).1, 3);
}

#[test]
fn the_wait_that_a_server_asks_for_is_kept() {
    let limited = || Reply::json(429, &error(json!({})));
    let in_body = Reply::json(429, &error(json!({ "details": [{ "retryDelay": "0.03s" }] })));
    let replies =
        [limited().header("retry-after", "1"), limited().header("retry-after-ms", "20"), in_body, Reply::text("Hi")];
    let (outcome, _, sandbox) = Api::Chat.run(&asking("@retry(3, 1ms)", ""), replies);
    assert_eq!(outcome.output(), "Hi");
    let delays: Vec<_> = sandbox.events("call_retried").iter().map(|event| event["delay_ms"].clone()).collect();
    assert_eq!(delays, [1000, 20, 30]);
}

#[test]
fn a_wait_of_hours_fails_at_once() {
    let tomorrow = jiff::Timestamp::try_from(SystemTime::now() + Duration::from_secs(86_400)).unwrap();
    for wait in ["7200".into(), tomorrow.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()] {
        let (error, requests) = always(move || Reply::json(429, &error(json!({}))).header("retry-after", &wait));
        assert_mentions(&error["help"], "at most 120s");
        assert_eq!(requests, 1);
    }
}

#[test]
fn the_key_is_never_shown() {
    let body = error(json!({ "message": format!("Incorrect key: {KEY}\u{1b}[2J") }));
    let server = Server::new(move |_| Reply::json(401, &body));
    let sandbox = patient(&server);
    let outcome = sandbox.halo(&["run", "main.halo", "--events", "events.jsonl"]).exits(1).says("OPENAI_API_KEY");
    assert!(outcome.stderr.contains("[key]") && !outcome.stderr.contains('\u{1b}'), "{}", outcome.stderr);
    assert!(!format!("{}{}", outcome.stderr, sandbox.read("events.jsonl")).contains(KEY));

    let error = sandbox.env("OPENAI_API_KEY", "secret\nline").run(&[]).error("ProviderError");
    assert_mentions(&error["message"], "`OPENAI_API_KEY` holds a control character");
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Server::replies(&["Hi"]);
    let target = elsewhere.url();
    let (error, requests) = always(move || Reply::new(307, "text/plain", "").header("location", &target));
    assert_mentions(&error["message"], &elsewhere.url());
    assert_eq!((requests, elsewhere.requests().len()), (1, 0));
}

#[test]
fn an_unreachable_server_is_named_without_its_password() {
    // Bound but not listening, so the port stays this test's own and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let sandbox =
        Sandbox::with(&asking("@retry(1, 1ms)", "")).env("OPENAI_BASE_URL", format!("http://me:hunter2@{address}/v1"));
    assert_mentions(
        &sandbox.run(&[]).error("ProviderError")["message"],
        &format!("cannot connect to http://{address}/v1"),
    );
    assert_eq!(sandbox.events("call_retried").len(), 1);
}

#[test]
fn a_response_that_is_no_reply_says_what_it_was() {
    let (error, requests) = always(|| Reply::completion(json!({ "role": "assistant", "content": null }), "stop"));
    assert_mentions(&error["message"], "empty reply");
    assert_eq!(requests, 1);
    assert_mentions(
        &always(|| Reply::new(502, "text/html", "<h1>Bad\n gateway</h1>")).0["message"],
        "502: <h1>Bad gateway",
    );
    assert_mentions(
        &always(|| Reply::completion(json!({ "content": "Hi" }), "content_filter")).0["message"],
        "refused",
    );
    for api in APIS {
        for body in ["<html>Sign in</html>", r#"{"hello": "Sign in"}"#] {
            let (outcome, server, _) = api.run(&asking("", ""), [Reply::new(200, "text/html", body)]);
            assert_mentions(&outcome.error("ProviderError")["message"], "Sign in");
            assert_eq!(server.requests().len(), 1);
        }
    }
}

#[test]
fn what_is_merely_unusual_is_accepted() {
    let parts = json!({ "content": [{ "type": "thinking", "text": "no" }, { "type": "text", "text": "Hi" }] });
    let noisy = "\u{feff}: waiting\n\nretry: 5\ndata:{\"choices\":[],\"usage\":null}\n\n\
        data: {\"choices\":[{\"delta\":\ndata: {\"content\":\"Hi\"},\"finish_reason\":\"eos\"}],\"error\":null}";
    let replies = [
        Reply::completion(json!({ "content": "Hi", "refusal": null, "tool_calls": null }), "end_turn"),
        Reply::completion(parts, "stop"),
        Reply::new(200, "text/plain", noisy),
    ];
    for reply in replies {
        assert_eq!(Api::Chat.run(&asking("", ""), [reply]).0.output(), "Hi");
    }
}

#[test]
fn an_error_or_a_break_in_mid_stream_is_retried_and_its_text_is_discarded() {
    let errors = [
        "data: {\"error\": {\"message\": \"their words\"}}\n\n",
        "event: error\ndata: {\"type\": \"error\", \"code\": \"server_error\", \"message\": \"their words\"}\n\n",
        "event: error\ndata: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\", \"message\": \"their words\"}}\n\n",
        "{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"their words\"\n  }\n}\n",
        "{\"error\": \"their words\"}\n",
    ];
    for (api, error) in APIS.into_iter().zip(errors) {
        let half_event = if api == Api::Ollama { "{\"mess" } else { "data: {\"x" };
        let broken = [error, "", half_event].map(|tail| Reply::new(200, "text/event-stream", api.opening() + tail));
        let replies = broken.into_iter().chain([api.streams(Says::Text("Whole"))]);
        let (outcome, _, sandbox) = api.run(&asking("@retry(3, 1ms)", ""), replies);
        assert_eq!(outcome.output(), "Whole", "{api:?}");
        for (event, cause) in sandbox.events("call_retried").iter().zip(["their words", "connection", "connection"]) {
            assert_mentions(&event["message"], cause);
        }
    }
}

#[test]
fn no_prefix_of_a_response_passes_for_a_shorter_reply() {
    let source = asking("@retry(9999, 0ms)", "");
    for api in APIS {
        for text in [api.stream_text(Says::Text("a b")), api.whole(Says::Text("a b")).to_string()] {
            let lengths = (0..text.len()).step_by(11).chain([text.len()]);
            let replies: Vec<_> = lengths.map(|length| Reply::new(200, "text/event-stream", &text[..length])).collect();
            assert_eq!(api.run(&source, replies).0.output(), "a b", "{api:?}");
        }
    }
}

#[test]
fn a_server_that_calls_a_reply_at_the_token_limit_complete_is_not_believed() {
    let run = |limit| Api::Responses.run(&asking("", limit), [Api::Responses.streams(Says::Text("Once upon"))]).0;
    assert_mentions(&run(", max_tokens: 20").error("ProviderError")["message"], "token limit");
    run(", max_tokens: 21").exits(0);
}

/// Sends `start`, and then `again` until the client hangs up.
fn endless(start: String, again: String, pause: Duration) -> Reply {
    raw_stream(move |stream| {
        stream.write_all(start.as_bytes())?;
        loop {
            stream.write_all(again.as_bytes())?;
            std::thread::sleep(pause);
        }
    })
}

#[test]
fn a_stream_that_only_keeps_alive_is_a_stall() {
    let server = Server::script([endless(Api::Chat.opening(), ": ping\n\n \n".into(), Duration::from_millis(20))]);
    let sandbox = Sandbox::with(&asking("@retry(0, 1ms)", "")).openai(&server);
    let error = sandbox.file("halo.toml", "[providers.openai]\nstall_seconds = 1").run(&[]).error("TimeoutError");
    assert_mentions(&error["help"], "stall_seconds");
}

#[test]
fn a_model_that_writes_whitespace_for_ever_is_stopped() {
    let blank = Api::Chat.frame(&[json!({ "choices": [{ "delta": { "content": " \n" } }] })]);
    let (error, requests) = always(move || endless(Api::Chat.opening(), blank.clone(), Duration::ZERO));
    assert_mentions(&error["message"], "whitespace");
    assert_eq!(requests, 1);
}

#[test]
fn a_reply_past_the_limit_is_refused() {
    let piece = Api::Chat.frame(&[json!({ "choices": [{ "delta": { "content": "x".repeat(1 << 20) } }] })]);
    for again in [piece, " ".repeat(1 << 20)] {
        let (error, requests) = always(move || endless(String::new(), again.clone(), Duration::ZERO));
        assert_mentions(&error["message"], "32 MiB");
        assert_eq!(requests, 1);
    }
}

#[test]
fn a_finished_reply_does_not_wait_for_a_connection_that_stays_open() {
    let reply = endless(Api::Chat.stream_text(Says::Text("Hi")), "\n".into(), Duration::from_millis(20));
    assert_eq!(Api::Chat.run(&asking("", ""), [reply]).0.output(), "Hi");
}
