//! Files that an MCP tool returns.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::mcp::HELLO;
use crate::support::{Reply, Sandbox, Server, repo};

const CHOSEN: &str = r#"0 |> A.prompt("Look.", tools: [T])"#;

fn encoded(fixture: &str) -> String {
    BASE64_STANDARD.encode(std::fs::read(repo("tests/documents/fixtures").join(fixture)).unwrap())
}

fn photo() -> Value {
    json!({ "type": "image", "data": encoded("photo.png"), "mimeType": "image/png" })
}

/// Runs `body` with a tool that gives `result`. Gives the output, and the messages of the model's last request.
fn run(result: Value, body: &str, settings: &str) -> (Value, Value) {
    let tools = Server::new(move |request| {
        if request.method != "POST" {
            return Reply::new(405, "text/plain", "");
        }
        let result = match request.json()["method"].as_str().unwrap() {
            "initialize" => serde_json::from_str(HELLO).unwrap(),
            "tools/list" => json!({ "tools": [{ "name": "shot", "inputSchema": { "type": "object" } }] }),
            "tools/call" => result.clone(),
            _ => return Reply::new(202, "text/plain", ""),
        };
        Reply::json(200, &json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": result }))
    });
    let call = (body == CHOSEN).then(|| Reply::tool_call("shot", "{}"));
    let model = Server::script(call.into_iter().chain([Reply::text("Done")]));
    let source =
        format!("tool T : MCP(url: \"{}\")\nagent A [openai/m] equips T\npipeline Main(): {body}", tools.url());
    let sandbox = Sandbox::with(&source).openai(&model).file("halo.toml", format!("[providers.openai]\n{settings}"));
    let output = sandbox.env("PATH", "").run(&[]).output();
    (output, model.requests().last().map(|request| request.json()["messages"].take()).unwrap_or_default())
}

fn is_image(part: &Value) -> bool {
    part["image_url"]["url"].as_str().is_some_and(|url| url.starts_with("data:image/"))
}

#[test]
fn a_model_gets_images_and_documents_and_never_base64_as_text() {
    let pdf = json!({ "type": "resource", "resource": { "uri": "file:///a/scan.pdf", "blob": encoded("scan.pdf") } });
    let sound = json!({ "type": "audio", "data": "AAAA".repeat(1000), "mimeType": "audio/wav" });
    let blocks = json!([photo(), pdf, sound]);
    for structured in [json!(null), json!({ "content": blocks }), json!({ "width": 400 })] {
        let (_, messages) = run(json!({ "content": blocks, "structuredContent": structured }), CHOSEN, "");
        let (text, parts) = (messages[2]["content"].as_str().unwrap(), &messages[3]["content"]);
        assert!(text.len() < 400 && text.contains("Cover letter") && text.contains("cannot read `audio-3`"), "{text}");
        assert_eq!(text.contains("width"), structured["width"] == 400);
        assert_eq!([&parts[0]["text"], &parts[2]["text"]], ["Page 1 of `image-1`:", "Page 2 of `scan.pdf`:"]);
        assert!(is_image(&parts[1]) && is_image(&parts[3]));
    }
}

#[test]
fn a_text_only_model_is_told_of_an_image() {
    let (_, messages) = run(json!({ "content": [photo()] }), CHOSEN, "vision = false");
    assert_eq!(messages[2]["content"], "[`image-1` has an image that you cannot see. Its text is missing.]");
    assert!(messages[3].is_null());
}

#[test]
fn an_error_names_its_image() {
    let (_, messages) = run(json!({ "content": [photo()], "isError": true }), CHOSEN, "");
    assert!(messages[2]["content"].as_str().unwrap().ends_with("[the file `image-1`]"), "{messages}");
}

#[test]
fn a_pipeline_gets_a_document_that_still_has_the_block_s_fields() {
    let result = json!({ "content": [photo()] });
    let (output, _) = run(result.clone(), "0 |> T.shot() as it |> System.Value([it.data, it.mimeType, it.name])", "");
    assert_eq!(output, json!([encoded("photo.png"), "image/png", "image-1"]));
    let typed = |ty| {
        let rest = format!(
            "pipeline As() -> {ty}: 0 |> T.shot()\nschema Block {{ type: String, data: String, mimeType: String }}"
        );
        run(result.clone(), &format!("0 |> As()\n{rest}"), "").0
    };
    assert_eq!(typed("Block"), photo());
    let document = typed("Document");
    assert!(document["name"] == "image-1" && document["data"].is_null(), "{document}");
    let (_, messages) = run(result, r#"0 |> T.shot() |> A.prompt("Look.")"#, "");
    let parts = &messages[0]["content"];
    assert!(is_image(&parts[1]) && parts[2]["text"].as_str().unwrap().len() < 200, "{parts}");
}
