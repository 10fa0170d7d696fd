//! Documents as uploads, on each server.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::harness::{Response, Running};
use super::mcp::Client;
use super::playground::Page;
use crate::support::{Reply, Sandbox, Server, json_lines};

pub const INVOICE: &[u8] = include_bytes!("../documents/fixtures/invoice.pdf");
const LOCKED: &[u8] = include_bytes!("../documents/fixtures/locked.pdf");
const PROGRAM: &str = r#"
schema Claim { receipts: Array<Document> }
@quoted
schema Found { word: String }
agent Reader [openai/gpt-6-luna]

pipeline Pages(scan: Document) -> Integer: size(scan.pages)
pipeline Same(claim: Claim) -> Claim: claim
pipeline Names(all: Array<Document>, n: Integer) -> String: "{{n}} {{to_json(all.*.name)}}"
pipeline Find(scan: Document) -> Found: scan |> Reader.extract()
pipeline Loose(value: Any): value
pipeline Approve(text: String) -> String: text |! yield("Send {{text}}?")
"#;

fn upload(name: &str, bytes: &[u8]) -> Value {
    json!({ "name": name, "data": BASE64_STANDARD.encode(bytes) })
}

/// A part is its name, its file's name if it has one, and its content.
fn form(server: &Running, pipeline: &str, parts: &[(&str, Option<&str>, &[u8])]) -> Response {
    let mut body = Vec::new();
    for (name, file, content) in parts {
        let file = file.map(|file| format!("; filename=\"{file}\"")).unwrap_or_default();
        body.extend(format!("--cut-here\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n").bytes());
        body.extend([content, &b"\r\n"[..]].concat());
    }
    body.extend(b"--cut-here--\r\n");
    server.send(&format!("POST /pipelines/{pipeline}"), &["Content-Type: multipart/form-data; boundary=cut-here"], body)
}

fn sandbox() -> Sandbox {
    Sandbox::with(PROGRAM).file("inbox/a.pdf", INVOICE)
}

#[test]
fn a_document_is_uploaded_as_json_as_text_or_in_a_form() {
    let sandbox = sandbox();
    let server = Running::serve(&sandbox, &[]);
    let claim = json!({ "claim": { "receipts": [upload("a.pdf", INVOICE), { "text": "Hello" }] } });
    let receipts = server.post("/pipelines/Same", &claim).is(200)["output"]["receipts"].take();
    assert_eq!((&receipts[0]["media_type"], &receipts[0]["$type"]), (&json!("application/pdf"), &json!("Document")));
    assert_eq!(receipts[1]["text"], "Hello");

    assert_eq!(form(&server, "Pages", &[("scan", Some("a.pdf"), INVOICE)]).is(200)["output"], 2);
    let parts = [("all", Some("a.pdf"), INVOICE), ("n", None, b"7"), ("all", Some("é.txt"), b"Hi")];
    assert_eq!(form(&server, "Names", &parts).is(200)["output"], r#"7 ["a.pdf","é.txt"]"#);
    assert!(form(&server, "Pages", &[("scan", Some("a.pdf"), INVOICE); 2]).refusal(400).contains("twice"));
    assert!(form(&server, "Pages", &[("scam", Some("a.pdf"), INVOICE)]).refusal(400).contains("`scam`"));
    assert!(form(&server, "Pages", &[("scan", Some("b.pdf"), LOCKED)]).refusal(400).contains("cannot read `b.pdf`"));
    let cut = server.send("POST /pipelines/Pages", &["Content-Type: multipart/form-data; boundary=b"], "--b\r\n");
    assert!(cut.refusal(400).contains("cannot read the form"));
}

#[test]
fn no_request_names_a_file_or_stored_bytes() {
    let sandbox = sandbox();
    let server = Running::serve(&sandbox, &[]);
    let call = |pipeline: &str, args| server.post(&format!("/pipelines/{pipeline}"), &args);
    assert!(call("Pages", json!({ "scan": "inbox/a.pdf" })).refusal(400).contains("not a `Document`"));
    assert!(form(&server, "Pages", &[("scan", None, b"inbox/a.pdf")]).refusal(400).contains("not a `Document`"));

    let mut same = call("Same", json!({ "claim": { "receipts": [upload("a.pdf", INVOICE)] } })).is(200);
    let stored = same["output"]["receipts"][0].take();
    let unmarked =
        json!({ "text": "", "digest": stored["digest"], "pages": [{ "number": 1, "text": "", "origin": "ocr" }] });
    let paused = call("Approve", json!({ "text": "it" })).run();
    for document in [&stored, &unmarked] {
        assert!(call("Pages", json!({ "scan": document })).refusal(400).contains("digest"));
        assert!(call("Loose", json!({ "value": [{ "a": document }] })).refusal(400).contains("digest"));
        assert!(server.post(&format!("/tasks/{paused}/answer"), document).refusal(400).contains("digest"));
    }
    call("Loose", json!({ "value": { "digest": stored["digest"], "text": "a commit", "pages": 3 } })).is(200);
}

#[test]
fn an_upload_waits_in_the_queue_under_its_key_and_its_evidence_has_a_page() {
    let model = Server::new(|_| Reply::text(r#"{"word": "Zanzibar"}"#));
    let sandbox = sandbox().openai(&model);
    let send = |server: &Running, text: &[u8]| {
        let body = json!({ "scan": upload("a.txt", text) }).to_string();
        server.send("POST /pipelines/Find", &["Prefer: respond-async", "Idempotency-Key: k"], body)
    };
    let id = send(&Running::serve(&sandbox, &["--workers", "0"]), b"To Zanzibar").run();
    let server = Running::serve(&sandbox, &[]);
    assert_eq!(send(&server, b"To Zanzibar").run(), id);
    send(&server, b"To Paris").refusal(409);
    assert_eq!(server.settled(&id)["evidence"][0]["page"], 1);
}

#[test]
fn only_a_pipeline_that_takes_documents_takes_a_large_body() {
    let sandbox = sandbox();
    let server = Running::serve(&sandbox, &[]);
    let padded = format!(r#"{{"scan": {{"text": "a"}}}}{}"#, " ".repeat(33 << 20));
    server.send("POST /pipelines/Pages", &[], padded).is(200);
    assert!(server.send("POST /pipelines/Pages", &["Content-Length: 134217729"], "{").refusal(413).contains("128 MiB"));
    assert!(server.send("POST /pipelines/Loose", &["Content-Length: 16777217"], "{").refusal(413).contains("16 MiB"));
}

#[test]
fn schemas_have_uploads_for_arguments_and_documents_for_results() {
    let sandbox = sandbox();
    let api = Running::serve(&sandbox, &[]).get("/openapi.json").is(200);
    let generated = sandbox.halo(&["gen", "main.halo", "--lang", "json-schema"]).exits(0).json();
    for schemas in [&api["components"]["schemas"], &generated["$defs"]] {
        let upload = &schemas["Claim.upload"]["properties"]["receipts"]["items"];
        assert_eq!(upload["anyOf"][0]["required"], json!(["name", "data"]));
        assert!(schemas["Claim"]["properties"]["receipts"]["items"]["$ref"].as_str().unwrap().ends_with("/Document"));
        assert_eq!(schemas["Document"]["properties"]["$type"]["enum"], json!(["Document"]));
    }
    let form = &api["paths"]["/pipelines/Names"]["post"]["requestBody"]["content"]["multipart/form-data"];
    assert_eq!(form["schema"]["properties"]["all"]["items"]["format"], "binary");
}

#[test]
fn mcp_takes_uploads_and_paths_only_in_the_allowed_folder() {
    let sandbox = sandbox().file("b.pdf", INVOICE).file("inbox/.env", "KEY=1");
    let pages = |client: &mut Client, scan: Value| client.call("Pages", &json!({ "scan": scan }).to_string());
    let mut client = Client::start(&sandbox);
    assert_eq!(pages(&mut client, upload("a.pdf", INVOICE))["structuredContent"]["result"], 2);
    assert_eq!(pages(&mut client, json!("inbox/a.pdf"))["isError"], true);

    #[cfg(unix)]
    std::os::unix::fs::symlink(sandbox.path("b.pdf"), sandbox.path("inbox/link.pdf")).unwrap();
    let mut client = Client::with_flags(&sandbox, &["--allow-files", "inbox"]);
    for path in [json!("a.pdf"), json!(sandbox.path("inbox/a.pdf"))] {
        assert_eq!(pages(&mut client, path)["structuredContent"]["result"], 2);
    }
    for path in [json!("../b.pdf"), json!(sandbox.path("b.pdf")), json!("link.pdf"), json!(".env")] {
        assert!(pages(&mut client, path)["content"][0]["text"].as_str().unwrap().contains("not a visible file"));
    }
}

#[test]
fn the_playground_takes_uploads_and_no_paths() {
    let sandbox = sandbox();
    let page = Page::open(&sandbox, &[]);
    let run = |fields: Value, files: Value| {
        let launch =
            json!({ "document": "Welcome", "source": PROGRAM, "pipeline": "Pages", "fields": fields, "files": files });
        page.send("POST /api/runs", &launch)
    };
    let events = json_lines(&run(json!({}), json!({ "scan": upload("a.pdf", INVOICE) })).body);
    assert_eq!(events.last().unwrap()["event"], "task_completed");
    assert!(run(json!({ "scan": "inbox/a.pdf" }), json!({})).refusal(400).contains("not a `Document`"));
}
