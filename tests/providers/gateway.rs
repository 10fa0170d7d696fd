//! `headers`, `extra_body` and `${VAR}`: what a provider behind a gateway needs.

use serde_json::json;

use super::apis::WITH_TOOL;
use super::script::{APIS, Api, DIGITS, Says};
use super::{KEY, asking, assert_mentions};
use crate::support::{Reply, Sandbox, Server};

const TOKEN: &str = "gw-7f3a9c1e5b2d4f60";
const CORP: &str = r#"
    [providers.corp]
    base_url = "${GATEWAY_URL}/v1"
    headers = { "Authorization" = "Token ${GATEWAY_KEY}", "x-team" = "${TEAM:-support}", x-raw = "$${a} $b" }
"#;

fn behind(server: &Server) -> Sandbox {
    let sandbox = Sandbox::with(&asking("", "").replace("openai/m", "corp/m")).file("halo.toml", CORP);
    sandbox.env("GATEWAY_URL", server.url())
}

impl Api {
    fn with_settings(self, source: &str, server: &Server, settings: &str) -> Sandbox {
        let sandbox = self.sandbox(source, server);
        let table = format!("[providers.{}]\n", self.model().trim_end_matches("/m"));
        let written = sandbox.read("halo.toml");
        let written = if written.contains(&table) { written } else { format!("{table}{written}") };
        sandbox.file("halo.toml", written.replace(&table, &format!("{table}{settings}\n")))
    }
}

#[test]
fn variables_fill_the_url_and_the_headers() {
    let server = Server::replies(&["Hi"]);
    assert_eq!(behind(&server).file(".env", format!("GATEWAY_KEY={TOKEN}\r\n")).run(&[]).output(), "Hi");
    let sent = &server.requests()[0];
    assert_eq!(sent.path, "/v1/chat/completions");
    let headers = ["authorization", "x-team", "x-raw"].map(|name| sent.headers[name].as_str());
    assert_eq!(headers, [&format!("Token {TOKEN}"), "support", "${a} $b"]);
}

#[test]
fn a_variable_is_needed_only_by_a_call() {
    let server = Server::replies(&["Hi"]);
    let sandbox = behind(&server);
    assert_mentions(&sandbox.run(&[]).error("ProviderError")["message"], "set `GATEWAY_KEY`");
    let sandbox = sandbox.env("GATEWAY_URL", "");
    sandbox.halo(&["check", "main.halo"]).exits(0);
    assert_mentions(&sandbox.run(&[]).error("ProviderError")["message"], "set `GATEWAY_URL`");
    sandbox.halo(&["prompt", "main.halo"]).exits(0);
    let sandbox = sandbox.env("GATEWAY_URL", "gateway.example");
    assert_mentions(&sandbox.run(&[]).exits(2).json()["error"]["help"], "`GATEWAY_URL`");
    assert_eq!(sandbox.openai(&server).run(&["--model", "openai/m"]).output(), "Hi");
}

#[test]
fn a_header_is_never_shown_stored_or_sent_elsewhere() {
    let elsewhere = Server::replies(&["Hi"]);
    let echo = json!({ "error": { "message": format!("{TOKEN} of team support is unsupported") } });
    let redirect = Reply::new(307, "text/plain", "").header("location", &elsewhere.url());
    let server = Server::script([Reply::json(401, &echo), redirect, Reply::text("Hi")]);
    let sandbox = behind(&server).env("GATEWAY_KEY", TOKEN);
    let error = sandbox.run(&[]).error("ProviderError");
    assert_mentions(&error["message"], "[key] of team [key] is unsupported");
    assert_mentions(&error["help"], "check `headers` under `[providers.corp]`");
    assert_mentions(&sandbox.run(&[]).error("ProviderError")["message"], "redirect");
    assert!(elsewhere.requests().is_empty());
    sandbox.run(&["--cache"]).exits(0);
    assert!(!sandbox.halo(&["prompt", "main.halo", "--json"]).exits(0).stdout.contains(TOKEN));
    sandbox.assert_holds_no(TOKEN);

    let error = sandbox.env("GATEWAY_KEY", "line\nbreak").run(&[]).error("ProviderError");
    assert_mentions(&error["message"], "the header `authorization` holds a control character");
}

#[test]
fn every_api_takes_headers_and_an_extra_body() {
    let settings = r#"headers = { x-team = "a" }
        extra_body = { user = "${WHO}", generationConfig = { topK = 3 }, tags = [1.5, true] }"#;
    for api in APIS {
        let server = Server::script([api.streams(Says::ToolCall), api.streams(Says::Text("Done"))]);
        let source = WITH_TOOL.replace("openai/m", "openai/m, max_tokens: 99");
        api.with_settings(&source, &server, settings).env("WHO", "ada \"l\"").run(&[]).exits(0);
        let sent = &server.requests()[1];
        assert!(sent.headers["x-team"] == "a" && sent.headers.values().any(|value| value.contains(KEY)));
        assert!(String::from_utf8_lossy(&sent.body).contains(DIGITS));
        let body = sent.json();
        assert_eq!(json!([body["user"], body["tags"]]), json!(["ada \"l\"", [1.5, true]]));
        let merged =
            if api == Api::Gemini { json!({ "maxOutputTokens": 99, "topK": 3 }) } else { json!({ "topK": 3 }) };
        assert_eq!(body["generationConfig"], merged);
    }
}

#[test]
fn the_cache_tells_extra_bodies_apart_and_needs_no_header() {
    let server = Server::replies(&["one", "two"]);
    let with = |sandbox: Sandbox, k| sandbox.file("halo.toml", format!("{CORP}extra_body = {{ top_k = {k} }}"));
    let sandbox = with(behind(&server).env("GATEWAY_KEY", TOKEN), 1);
    assert_eq!(sandbox.run(&["--cache"]).output(), "one");
    let sandbox = with(sandbox, 2);
    assert_eq!(sandbox.run(&["--cache"]).output(), "two");
    assert_eq!(with(sandbox, 1).env("GATEWAY_KEY", "").run(&["--offline"]).output(), "one");
}

#[test]
fn the_organisation_and_project_go_only_to_openai() {
    let server = Server::replies(&["Hi", "Hi"]);
    let sandbox = behind(&server).env("GATEWAY_KEY", TOKEN).openai(&server);
    let sandbox = sandbox.env("OPENAI_ORG_ID", "org-1").env("OPENAI_PROJECT_ID", "proj_2");
    sandbox.run(&["--model", "openai/m"]).exits(0);
    sandbox.run(&[]).exits(0);
    let sent = |index: usize| {
        json!(["openai-organization", "openai-project"].map(|name| server.requests()[index].headers.get(name).cloned()))
    };
    assert_eq!([sent(0), sent(1)], [json!(["org-1", "proj_2"]), json!([null, null])]);
}

#[test]
fn a_wrong_setting_is_named_and_not_quoted() {
    for (setting, message) in [
        (r#"headers = "api-key: hunter22""#, "`headers` takes a table"),
        (r#"headers = { "api-key: hunter22" = "" }"#, "no space or colon"),
        (r#"headers = { a = ["hunter22"] }"#, "has to be in quotes"),
        (r#"headers = { a = "hunter22${" }"#, "`${NAME}`"),
        (r#"headers = { a = "1", A = "2" }"#, "given twice"),
        (r#"headers = { Host = "a" }"#, "sets the header `host` itself"),
        (r#"extra_body = { messages = [] }"#, "cannot set `messages`"),
        (r#"extra_body = { a = nan }"#, "JSON has no"),
    ] {
        let sandbox = Sandbox::with(&asking("", "")).file("halo.toml", format!("[providers.openai]\n{setting}"));
        let outcome = sandbox.halo(&["run", "main.halo"]).exits(1).says("line 2").says(message);
        assert!(!outcome.stderr.contains("hunter22"), "{outcome:?}");
    }
}

#[test]
fn a_key_in_the_query_or_the_extra_body_is_masked_in_an_error() {
    let server = Server::script([Reply::json(401, &json!({ "error": { "message": "bad in-query-1 and in-body-2" } }))]);
    let settings = format!(
        "[providers.corp]\nbase_url = \"{}?key=in-query-1\"\nextra_body = {{ auth = \"${{BODY}}\" }}",
        server.url()
    );
    let sandbox = behind(&server).file("halo.toml", settings).env("BODY", "in-body-2");
    assert_mentions(&sandbox.run(&["--model", "corp/m"]).error("ProviderError")["message"], "bad [key] and [key]");
}
