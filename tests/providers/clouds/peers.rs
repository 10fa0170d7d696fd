//! What Halo sends to the clouds, and what the tests answer, against the clouds' own SDKs.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::azure::{as_application, on_azure};
use super::converse::{KEY_ID, SECRET_KEY, encode, on_bedrock, says, stream, text, tool_call, whole};
use super::vertex::{on_vertex, vertex};
use super::{form_field, once, tokens};
use crate::providers::apis::WITH_TOOL;
use crate::providers::peers::python;
use crate::providers::pictures::{LOOK, LOOK_BY_TOOL};
use crate::providers::structured::{TICKET, program};
use crate::support::{Reply, Request, Server, repo};

fn ask(question: Value) -> Value {
    python("cloud_sdks.py", json!([question]).to_string()).exits(0).json()[0].take()
}

fn complaints(samples: &[Value]) -> Vec<Value> {
    let answers = python("cloud_sdks.py", json!(samples).to_string()).exits(0).json();
    answers.as_array().unwrap().iter().filter(|answer| !answer.is_null()).cloned().collect()
}

fn sample(check: &str, sent: &Request) -> Value {
    let body = String::from_utf8_lossy(&sent.body);
    json!({ "check": check, "path": sent.path, "headers": sent.headers, "body": body, "keys": [KEY_ID, SECRET_KEY] })
}

#[test]
#[ignore = "needs botocore"]
fn botocore_would_send_and_sign_the_same_requests() {
    let long = "word ".repeat(300);
    let arn = r#""bedrock/arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2""#;
    let looping = || vec![stream(&tool_call()), says("Done")];
    let programs = [
        (once(r#"openai/m, temp: 0.5, top_p: 0.9, max_tokens: 9, stop: ["END"], effort: low"#), vec![says("Hi")]),
        (once(arn), vec![Reply::json(400, &json!({ "message": "no streaming" })), Reply::json(200, &whole())]),
        (WITH_TOOL.replace("Hello", &long), looping()),
        (WITH_TOOL.replace("pipeline Note", &format!("/// {long}\npipeline Note")), looping()),
        (program("auto", "Ticket").replace("agent A", "@correct(1) agent A"), vec![says("{}"), says(TICKET)]),
        (LOOK.replace("name: String", "name: String = 'scan.png'"), vec![says("Read")]),
        (LOOK_BY_TOOL.replace("name: String", ""), looping()),
    ];
    let mut samples = Vec::new();
    for (source, replies) in programs {
        let server = Server::script(replies);
        let sandbox = on_bedrock(&source, &server).env("PATH", "").env("AWS_SESSION_TOKEN", "session/token+==");
        let sandbox = sandbox.file("scan.png", std::fs::read(repo("tests/documents/fixtures/scan.png")).unwrap());
        sandbox
            .file("halo.toml", "[providers.bedrock]\nheaders = { x-amz-trace = 'a  b' }")
            .run(&["-p", "Main"])
            .exits(0);
        samples.extend(server.requests().iter().map(|sent| sample("bedrock_request", sent)));
    }
    assert_eq!(complaints(&samples), [] as [Value; 0]);

    let changed = |field: &str, old: &str, new: &str| {
        let mut sample = samples[0].clone();
        sample[field] = serde_json::from_str(&sample[field].to_string().replace(old, new)).unwrap();
        ask(sample).to_string()
    };
    assert!(changed("body", "maxTokens", "max_tokens").contains("Unknown parameter"));
    assert!(
        changed("body", "END", "FIN").contains("signature")
            && changed("keys", "secret", "public").contains("signature")
    );
}

#[test]
#[ignore = "needs botocore"]
fn botocore_reads_the_scripted_replies() {
    let stream = |events: &[_]| json!({ "check": "bedrock_stream", "bytes": BASE64_STANDARD.encode(encode(events)), "events": events });
    let throttled = [("throttlingException", json!({ "message": "Slow down." }))];
    let reasons = ["end_turn", "max_tokens", "guardrail_intervened", "content_filtered", "malformed_tool_use"];
    let mut samples = Vec::from(reasons.map(|reason| stream(&text("Hi there", reason))));
    samples.extend([stream(&tool_call()), stream(&throttled), json!({ "check": "bedrock_whole", "body": whole() })]);
    assert_eq!(complaints(&samples), [] as [Value; 0]);
    assert!(!ask(stream(&[("messageStop", json!({ "stop_reason": "end_turn" }))])).is_null());
}

#[test]
#[ignore = "needs the vendors' Python SDKs"]
fn the_sdks_would_send_the_same_to_vertex_and_azure() {
    let (server, azure) = (vertex(), Server::replies(&["Hi"]));
    for model in ["vertex/gemini-3.8-flash", "vertex/claude-haiku-4-5@20251001"] {
        let sandbox = on_vertex(&once(model), &server).env("GOOGLE_CLOUD_LOCATION", "us-east5");
        sandbox.env("CLOUDSDK_AUTH_ACCESS_TOKEN", "ready").run(&[]).exits(0);
    }
    on_azure(&once("azure/m, max_tokens: 9"), &azure).env("AZURE_OPENAI_API_KEY", "key").run(&[]).exits(0);
    let sent = [server.requests(), azure.requests()].concat();
    let mut samples: Vec<_> = ["vertex_gemini", "vertex_claude", "azure"]
        .iter()
        .zip(&sent)
        .map(|(check, sent)| sample(check, sent))
        .collect();
    assert_eq!(complaints(&samples), [] as [Value; 0]);
    samples.iter_mut().for_each(|sample| sample["path"] = json!("/v1/other"));
    assert_eq!(complaints(&samples).len(), 3);
}

#[test]
#[ignore = "needs google-auth and cryptography"]
fn a_service_account_and_a_certificate_sign_their_assertions() {
    let (pair, oauth) = (ask(json!({ "check": "new_key" })), tokens(3600));
    let account = json!({
        "type": "service_account", "project_id": "from-key", "client_email": "halo@from-key.example",
        "private_key": pair["key"], "token_uri": oauth.url(),
    });
    let server = vertex();
    let sandbox = on_vertex(&once("vertex/gemini-m"), &server).env("GOOGLE_CLOUD_PROJECT", "");
    sandbox.file("key.json", account.to_string()).env("GOOGLE_APPLICATION_CREDENTIALS", "key.json").run(&[]).exits(0);
    assert!(server.requests()[0].path.starts_with("/v1/projects/from-key/"));

    let azure = Server::replies(&["Hi"]);
    let pem = format!("{}{}", pair["key"].as_str().unwrap(), pair["certificate"].as_str().unwrap());
    let sandbox = as_application(on_azure(&once("azure/m"), &azure), &oauth).file("app.pem", pem);
    sandbox.env("AZURE_CLIENT_CERTIFICATE_PATH", "app.pem").run(&[]).exits(0);

    let claims = |index: usize, field| {
        let token = form_field(&oauth.requests()[index], field);
        ask(json!({ "check": "claims", "token": token, "certificate": pair["certificate"] }))
    };
    assert_eq!(claims(0, "assertion")["scope"], "https://www.googleapis.com/auth/cloud-platform");
    assert_eq!(claims(1, "client_assertion")["sub"], "client");
}
