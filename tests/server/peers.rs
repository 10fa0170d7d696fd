//! The servers, driven by outside programs. `.ci/suites/server.sh` installs those.

use super::documents::INVOICE;
use super::harness::{Gate, PROGRAM, Running, outside, parrot};
use crate::support::{Reply, Sandbox, Server, repo};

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
    let scripts = repo("tests/server/browser").read_dir().unwrap().map(|entry| entry.unwrap());
    let sandbox = scripts.fold(Sandbox::new().file("invoice.pdf", INVOICE), |sandbox, script| {
        sandbox.file(script.file_name().to_str().unwrap(), std::fs::read(script.path()).unwrap())
    });
    outside(&sandbox, "node", &["all.mjs"]).exits(0);
}
