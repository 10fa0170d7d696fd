//! The servers, driven by outside programs. `.ci/suites/server.sh` installs those.

use super::harness::{Gate, PROGRAM, Running, outside, parrot};
use crate::support::{Reply, Sandbox, Server};

#[test]
#[ignore = "needs schemathesis"]
fn the_api_keeps_to_its_openapi_document() {
    let model = Server::new(|_| Reply::text(r#"{"name": "Ada", "age": 36}"#));
    let source = r#"
        schema Part { id: String @format(uuid), "unit-price": Number? @min(0) @max(1000), kind: "a" | "b", parts: Array<Part>? }
        schema Person { name: String @maxLength(20), age: Integer @min(0) @max(200) }
        agent Reader [openai/gpt-6-luna]
        pipeline Extract(bio: String) -> Person: bio |> Reader.prompt("Who is this?")
        pipeline Same(part: Part, people: Map<String, Person>?, flag: Boolean = true) -> Part: part
        pipeline Anything(value: Any, n: Integer?): value
        pipeline Approve(text: String?): text |! yield("Send it?")
    "#;
    let sandbox = Sandbox::with(source).openai(&model).env("HALO_SERVE_TOKEN", "open-sesame");
    let sandbox = sandbox.file("schemathesis.toml", include_str!("schemathesis.toml"));
    let server = Running::serve(&sandbox, &[]);
    let (document, token) = (format!("{}/openapi.json", server.url), "Authorization: Bearer open-sesame");
    let flags = ["run", &document, "-H", token, "--checks", "all", "--max-examples", "25", "--seed", "1", "--no-color"];
    outside(&sandbox, "schemathesis", &flags).exits(0);
}

#[test]
#[ignore = "needs node and the MCP SDK"]
fn the_official_mcp_client_lists_and_calls_tools() {
    let model = parrot(&Gate::default());
    let source = format!(
        "{PROGRAM}schema Code {{ pattern: String @pattern(\"(?i)^abc$\") }}\n\
         pipeline Shout() -> Code: {{ pattern: \"ABC\" }}"
    );
    let sandbox = Sandbox::with(&source).file("client.mjs", include_str!("mcp_client.mjs"));
    outside(&sandbox, "node", &["client.mjs", &model.url()]).exits(0);
}

#[test]
#[ignore = "needs node, playwright-core and chromium"]
fn the_playground_works_in_chromium() {
    let model = Server::new(|request| {
        let prompt = request.prompt();
        // The page's tests put the reply that they want between « and ».
        match prompt.split(['«', '»']).nth(1) {
            Some(reply) => Reply::text(reply),
            None => Reply::text(include_str!("untidy_reply.txt").trim_end()),
        }
    });
    let sandbox = Sandbox::new().file("browser.mjs", include_str!("browser.mjs")).openai(&model);
    let keyless = Sandbox::new();
    let (server, keyless) = (Running::start(&sandbox, &["playground"]), Running::start(&keyless, &["playground"]));
    outside(&sandbox, "node", &["browser.mjs", &server.url, &keyless.url]).exits(0);
}
