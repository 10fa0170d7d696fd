//! The schemas of an MCP server's tools, as each API is sent them.

use serde_json::{Value, json};

use super::script::{APIS, Api, Says};
use crate::support::{Reply, Request, Server};
use crate::tools::mcp::HELLO;

/// The requests that a model gets when its only tool has this schema.
pub fn offering(api: Api, schema: &Value, replies: impl IntoIterator<Item = Reply>) -> Vec<Request> {
    let tools = json!({ "tools": [{ "name": "Note", "inputSchema": schema }] }).to_string();
    let mcp = Server::new(move |request| {
        let message = if request.method == "POST" { request.json() } else { return Reply::new(405, "text/plain", "") };
        let result = match message["method"].as_str() {
            Some("initialize") => HELLO,
            Some("tools/list") => &tools,
            _ => return Reply::new(202, "text/plain", ""),
        };
        Reply::new(200, "application/json", format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, message["id"]))
    });
    let source = format!(
        "tool T : MCP(url: '{}') agent A [openai/m] equips T pipeline Main(): 'Go' |> A.go(tools: auto)",
        mcp.url()
    );
    let (outcome, server, _) = api.run(&source, replies.into_iter().chain([api.streams(Says::Text("Done"))]));
    outcome.exits(0);
    server.requests()
}

fn sent(api: Api, schema: &Value) -> Value {
    let pointer = [
        "function/parameters",
        "parameters",
        "input_schema",
        "functionDeclarations/0/parametersJsonSchema",
        "function/parameters",
    ];
    offering(api, schema, [])[0].json().pointer(&format!("/tools/0/{}", pointer[api as usize])).unwrap().clone()
}

pub fn union() -> Value {
    let by_id =
        json!({ "properties": { "by": { "enum": ["id"] }, "id": { "type": "string" } }, "required": ["by", "id"] });
    let by_tag =
        json!({ "properties": { "by": { "enum": ["tag"] }, "tags": { "type": "array" } }, "required": ["by"] });
    json!({ "anyOf": [{ "$ref": "#/$defs/ById" }, by_tag], "$defs": { "ById": by_id } })
}

#[test]
fn a_union_at_the_root_is_sent_as_one_object_and_still_enforced() {
    let expected = json!({
        "by": { "anyOf": [{ "enum": ["id"] }, { "enum": ["tag"] }] },
        "id": { "type": "string" },
        "tags": { "type": "array", "items": {} },
    });
    for api in APIS {
        let schema = sent(api, &union());
        assert_eq!(json!([schema["type"], schema["anyOf"], schema["required"]]), json!(["object", null, ["by"]]));
        assert_eq!(schema["properties"], expected, "{api:?}");
    }
    let requests = offering(Api::Chat, &union(), [Reply::tool_call("Note", r#"{"by": "id"}"#)]);
    assert!(requests[1].prompt().contains("do not fit its schema"));
    assert_eq!(sent(Api::Chat, &json!({})), json!({ "type": "object", "properties": {} }));
}

#[test]
fn ollama_gets_the_types_behind_references() {
    let node =
        json!({ "type": "object", "properties": { "kind": { "const": "leaf" }, "next": { "$ref": "#/$defs/Node" } } });
    let first = json!({ "allOf": [{ "$ref": "#/$defs/Node" }], "description": "The first." });
    let schema = json!({ "type": "object", "properties": { "first": first }, "$defs": { "Node": node } });
    let fields = json!({ "kind": { "enum": ["leaf"] }, "next": { "type": "object" } });
    let expected = json!({ "description": "The first.", "type": "object", "properties": fields });
    assert_eq!(sent(Api::Ollama, &schema), json!({ "type": "object", "properties": { "first": expected } }));
    assert_eq!(sent(Api::Chat, &schema), schema);
}

#[test]
fn references_that_double_at_each_level_stay_small() {
    let level = |number: usize| {
        let next = json!({ "$ref": format!("#/$defs/L{}", number + 1) });
        (format!("L{number}"), json!({ "type": "object", "properties": { "a": next, "b": next } }))
    };
    let schema = json!({ "$ref": "#/$defs/L0", "$defs": (0..40).map(level).collect::<Value>() });
    assert!(sent(Api::Ollama, &schema).to_string().len() < 50_000);
}
