//! Bedrock's Converse API.

use std::io::Write;

use serde_json::{Value, json};

use super::converse::{CLAUDE, bytes, encode, on_bedrock, says, stream, text, tool_call, whole};
use super::{assert_mentions, once};
use crate::providers::apis::WITH_TOOL;
use crate::providers::pictures::LOOK;
use crate::providers::script::DIGITS;
use crate::providers::structured::{TICKET, program};
use crate::support::{Reply, Server, repo};

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, &json!({ "message": message }))
}

#[test]
fn a_stream_is_read_however_it_is_split() {
    let server = Server::script([Reply::Raw(Box::new(|stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: application/vnd.amazon.eventstream\r\n")?;
        stream.write_all(b"transfer-encoding: chunked\r\n\r\n")?;
        for byte in encode(&text("Grüß dich", "end_turn")) {
            stream.write_all(&[b'1', b'\r', b'\n', byte, b'\r', b'\n'])?;
        }
        stream.write_all(b"0\r\n\r\n")
    }))]);
    let sandbox = on_bedrock(&once(r#"openai/m, temp: 0.5, max_tokens: 9, stop: ["END"], effort: high"#), &server);
    assert_eq!(sandbox.run(&[]).output(), "Grüß dich");
    let sent = &server.requests()[0];
    assert_eq!(sent.path, "/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0/converse-stream");
    let body = sent.json();
    assert_eq!(body["inferenceConfig"], json!({ "maxTokens": 9, "temperature": 0.5, "stopSequences": ["END"] }));
    assert_eq!(body["outputConfig"], json!({ "effort": "high" }));
    assert_eq!(body["additionalModelRequestFields"], json!({ "thinking": { "type": "adaptive" } }));
    assert_eq!(sandbox.events("model_replied")[0]["input_tokens"], 15_000);
}

#[test]
fn each_id_has_its_list_price() {
    let server = Server::new(|_| says("Hi"));
    // 1,000 tokens in, 10,000 read from the cache, 4,000 written to it and 100 out.
    for (id, cost) in [
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", Some(0.0075)),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", Some(0.00825)),
        ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0", Some(0.00825)),
        ("us.amazon.nova-pro-v1:0", Some(0.00632)),
        ("arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc", None),
    ] {
        let sandbox = on_bedrock(&once(&format!("\"bedrock/{id}\"")), &server);
        sandbox.run(&[]).exits(0);
        let found = sandbox.events("model_replied")[0]["cost"].as_f64();
        assert_eq!(found.map(|cost| (cost * 1e6).round() / 1e6), cost, "{id}");
    }
}

#[test]
fn a_tool_loop_sends_back_its_reasoning_and_marks_what_to_cache() {
    let source = WITH_TOOL.replace("Hello", &"word ".repeat(300));
    let second_request = |model: &str| {
        let server = Server::script([stream(&tool_call()), says("Done")]);
        assert_eq!(on_bedrock(&source, &server).run(&["--model", model]).output(), "Done");
        server.requests().pop().unwrap()
    };
    let sent = second_request(CLAUDE);
    assert!(String::from_utf8_lossy(&sent.body).contains(&format!(r#""input":{{"amount":{DIGITS}}}"#)));
    let (called, answered) = (&sent.json()["messages"][1]["content"], &sent.json()["messages"][2]["content"]);
    assert_eq!(called[0]["reasoningContent"]["reasoningText"], json!({ "text": "Let me see.", "signature": "SIGNED" }));
    assert_eq!(called[1]["reasoningContent"]["redactedContent"], "YWI=");
    assert_eq!(answered[0]["toolResult"]["toolUseId"], "tooluse_1");
    assert_mentions(&answered[0]["toolResult"]["content"][0]["text"], DIGITS);
    assert_eq!(answered[1], json!({ "cachePoint": { "type": "default" } }));
    assert!(!second_request("bedrock/meta.llama3-3-70b-instruct-v1:0").json().to_string().contains("cachePoint"));
}

#[test]
fn what_a_model_refuses_is_left_out() {
    let server = Server::script([
        refusal(403, "You invoked an unsupported model or your request did not allow prompt caching."),
        refusal(400, "This model doesn't support tool use in streaming mode."),
        Reply::json(200, &whole()),
    ]);
    assert_eq!(on_bedrock(&WITH_TOOL.replace("Hello", &"word ".repeat(300)), &server).run(&[]).output(), "Hi there");
    let last = server.requests().pop().unwrap();
    assert!(last.path.ends_with("/converse") && !last.json().to_string().contains("cachePoint"));

    let server = Server::script([refusal(400, "This model doesn't support the stopSequences field."), says("a END b")]);
    assert_eq!(on_bedrock(&once(r#"openai/m, stop: ["END"]"#), &server).run(&[]).output(), "a ");
    let error =
        on_bedrock(&once("bedrock/amazon.nova-pro-v1:0, effort: none"), &server).run(&[]).error("ProviderError");
    assert_mentions(&error["message"], "cannot honour `effort: none`");
}

#[test]
fn a_schema_is_sent_and_stepped_down_from() {
    let server = Server::script([refusal(400, "This model doesn't support the outputConfig field."), says(TICKET)]);
    let sandbox = on_bedrock(&program("auto", "Ticket"), &server);
    sandbox.run(&[]).exits(0);
    let sent: Vec<_> = server.requests().iter().map(|request| request.json()["outputConfig"].take()).collect();
    let schema = sent[0]["textFormat"]["structure"]["jsonSchema"]["schema"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(schema).unwrap()["additionalProperties"], false);
    assert!(sent[1].is_null() && sandbox.events("structured.skipped").len() == 1);
}

#[test]
fn a_scan_goes_as_images() {
    let server = Server::script([says("Read")]);
    let scan = std::fs::read(repo("tests/documents/fixtures/scan.png")).unwrap();
    on_bedrock(LOOK, &server).env("PATH", "").file("scan.png", scan).run(&["--arg", "name=scan.png"]).exits(0);
    let image = server.requests()[0].json()["messages"][0]["content"][1]["image"].take();
    assert_eq!(image["format"], "png");
    assert_mentions(&image["source"]["bytes"], "iVBORw0KGgo");
}

#[test]
fn only_a_whole_reply_is_used() {
    let good = text("Half of it", "end_turn");
    let mut damaged = encode(&good);
    let place = damaged.windows(4).position(|window| window == b"Half").unwrap();
    damaged[place] = b'C';
    let exception = |name| stream(&[good[1].clone(), (name, json!({ "message": "It broke." }))]);
    let no_stop: Vec<_> = good.iter().filter(|(name, _)| *name != "messageStop").cloned().collect();
    for (reply, is_retried, message) in [
        (bytes(damaged), true, "an event is damaged"),
        (bytes(&encode(&good)[..200]), true, "lost its connection"),
        (stream(&no_stop), true, "lost its connection"),
        (exception("throttlingException"), true, "It broke."),
        (exception("modelStreamErrorException"), true, "It broke."),
        (exception("validationException"), false, "It broke."),
        (stream(&text("Half", "malformed_tool_use")), true, "malformed_tool_use"),
        (stream(&text("Half", "malformed_model_output")), true, "malformed_model_output"),
        (stream(&text("Half", "max_tokens")), false, "token limit"),
        (stream(&text("Half", "model_context_window_exceeded")), false, "token limit"),
        (stream(&text("Half", "guardrail_intervened")), false, "refused"),
        (stream(&text("Half", "content_filtered")), false, "refused"),
    ] {
        let server = Server::script([reply, says("All of it")]);
        let sandbox = on_bedrock(&once("openai/m").replace("@retry(0)", "@retry(1, 1ms)"), &server);
        assert_eq!(sandbox.run(&[]).json()["output"] == "All of it", is_retried, "{message}");
        assert_mentions(&sandbox.events("model_failed")[0]["error"]["message"], message);
    }
}

#[test]
fn a_wrong_model_or_region_is_named() {
    let server = Server::script([refusal(400, "The provided model identifier is invalid.")]);
    let sandbox = on_bedrock(&program("auto", "Ticket"), &server);
    let help = sandbox.run(&["--model", "bedrock/claud"]).error("ProviderError")["help"].take();
    assert_mentions(&help, "the region `eu-west-1` (from `AWS_REGION`) has `claud`");
    let error = sandbox.env("AWS_REGION", "EU West/1").run(&[]).exits(2).json()["error"].take();
    assert_eq!(error["message"], "`AWS_REGION` has to be a name such as `us-east-1`");
}
