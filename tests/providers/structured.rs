//! `Structured`: what each server is sent, and how `auto` steps down.

use serde_json::{Value, json};

use super::script::{APIS, Api, DIGITS, Says};
use super::{assert_mentions, refusal};
use crate::support::{Reply, Sandbox, Server};

const TYPES: &str = r#"
    schema Owner { email: String @format(email), site: String? @format(url) }
    schema Ticket {
      /// One line.
      title: String @maxLength(80)
      level: "low" | "high"
      score: Number? @min(0)
      /// Who asked.
      owner: Owner
    }
    schema Order { chairs: Integer @max(100), sku: String @pattern("^ABC-[0-9]{3}$"), days: Array<String> @maxLength(3) }
    schema Loose { tags: Array }
    schema Counts { by_name: Map<String, Integer> }
    schema Tree { children: Array<Tree> }"#;

pub const TICKET: &str =
    r#"{"title": "t", "level": "low", "score": null, "owner": {"email": "a@b.example", "site": null}}"#;

pub fn program(mode: &str, ty: &str) -> String {
    format!(
        "{TYPES}\npolicy P: Structured({mode})\nagent A [openai/m] requires P
         pipeline Main() -> {ty}: \"Hello\" |> A.prompt(\"Answer.\")"
    )
}

/// Where a request holds its schema.
pub fn schema_in(api: Api, body: &Value) -> Value {
    let pointers = [
        "/response_format/json_schema/schema",
        "/text/format/schema",
        "/output_config/format/schema",
        "/generationConfig/responseJsonSchema",
        "/format",
    ];
    body.pointer(pointers[api as usize]).cloned().unwrap_or_default()
}

/// The output, the schema that was sent, and the sandbox with the run's events.
fn sent(api: Api, mode: &str, ty: &str, reply: &str) -> (Value, Value, Sandbox) {
    let (outcome, server, sandbox) = api.run(&program(mode, ty), [api.streams(Says::Text(reply))]);
    (outcome.output(), schema_in(api, &server.requests()[0].json()), sandbox)
}

fn field_of(sandbox: &Sandbox, event: &str, field: &str) -> Vec<Value> {
    sandbox.events(event).iter().map(|event| event[field].clone()).collect()
}

#[test]
fn strict_mode_requires_every_field_and_its_nulls_come_back_absent() {
    for api in [Api::Chat, Api::Responses] {
        let (output, schema, sandbox) = sent(api, "auto", "Ticket", TICKET);
        assert_eq!(output, json!({ "title": "t", "level": "low", "owner": { "email": "a@b.example" } }));
        assert_eq!(schema["required"], json!(["title", "level", "score", "owner"]));
        assert_eq!(schema["$defs"]["Owner"]["required"], json!(["email", "site"]));
        let expected = json!({
            "title": { "type": "string", "description": "One line. (maxLength: 80)" },
            "level": { "type": "string", "enum": ["low", "high"] },
            "score": { "anyOf": [{ "type": "number", "description": "(minimum: 0)" }, { "type": "null" }] },
            "owner": { "$ref": "#/$defs/Owner" },
        });
        assert_eq!(schema["properties"], expected);
        assert_eq!(field_of(&sandbox, "structured.applied", "mode"), ["json_schema"]);
        assert!(sandbox.events("structured.skipped").is_empty());
    }
}

#[test]
fn the_other_dialects_keep_optional_fields() {
    for api in [Api::Anthropic, Api::Gemini, Api::Ollama] {
        let (output, schema, _) = sent(api, "auto", "Ticket", TICKET);
        assert_eq!(output.get("score"), Some(&Value::Null));
        assert_eq!(schema["required"], json!(["title", "level", "owner"]));
    }
}

#[test]
fn no_server_is_given_a_bound_to_bend_a_value_with() {
    let reply = r#"{"chairs": 250, "sku": "ABC-12345", "days": ["2020-01-01"]}"#;
    let expected = json!({
        "chairs": { "type": "number", "description": "(a whole number, maximum: 100)" },
        "sku": { "type": "string", "description": "(pattern: \"^ABC-[0-9]{3}$\")" },
        "days": { "type": "array", "items": { "type": "string" }, "description": "(maxItems: 3)" },
    });
    for api in APIS {
        let (outcome, server, _) = api.run(&program("auto", "Order"), [api.streams(Says::Text(reply))]);
        assert_eq!(schema_in(api, &server.requests()[0].json())["properties"], expected, "{api:?}");
        assert_mentions(&outcome.error("SchemaValidationError")["issues"][0]["found"], "250");
    }
}

#[test]
fn a_schema_that_is_accepted_and_then_ignored_is_caught() {
    let too_long = TICKET.replace("\"t\"", &format!("\"{}\"", "t".repeat(81)));
    for api in APIS {
        let error =
            api.run(&program("auto", "Ticket"), [api.streams(Says::Text(&too_long))]).0.error("SchemaValidationError");
        assert_eq!(error["issues"][0]["path"], "$.title");
    }
}

#[test]
fn a_shape_that_a_dialect_lacks_is_never_narrowed() {
    let cases = [
        (Api::Chat, "Loose", r#"{"tags": [1]}"#, "`$.tags` is a list", vec!["json_schema_loose"]),
        (Api::Chat, "Counts", r#"{"by_name": {"a": 1}}"#, "`$.by_name` is an object", vec!["json_schema_loose"]),
        (Api::Anthropic, "Counts", r#"{"by_name": {"a": 1}}"#, "`$.by_name` is an object", vec![]),
        (Api::Anthropic, "Tree", r#"{"children": []}"#, "recursive", vec![]),
        (Api::Chat, "Owner | Tree", r#"{"children": []}"#, "one object", vec!["json_object"]),
    ];
    for (api, ty, reply, reason, applied) in cases {
        let (output, _, sandbox) = sent(api, "auto", ty, reply);
        assert_eq!(output, serde_json::from_str::<Value>(reply).unwrap());
        assert_mentions(&field_of(&sandbox, "structured.skipped", "reason")[0], reason);
        assert_eq!(field_of(&sandbox, "structured.applied", "mode"), applied, "{api:?} {ty}");
    }
}

#[test]
fn a_list_is_wrapped_where_it_must_be_and_unwrapped_exactly() {
    let (source, wrapped) = (program("auto", "Array<Number>"), format!("{{ \"value\": [{DIGITS}] }}"));
    for api in [Api::Chat, Api::Anthropic] {
        for reply in [&wrapped, &format!("[{DIGITS}]")] {
            let (outcome, server, _) = api.run(&source, [api.streams(Says::Text(reply))]);
            assert!(outcome.exits(0).stdout.contains(DIGITS));
            assert_eq!(schema_in(api, &server.requests()[0].json())["properties"]["value"]["type"], "array");
        }
    }
    for more_than_a_wrapper in [r#"{"value": [1], "more": 2}"#, r#"{"value": [1], "value": [2]}"#, "[[1]]"] {
        Api::Chat.run(&source, [Reply::text(more_than_a_wrapper)]).0.exits(1);
    }
    assert_eq!(sent(Api::Gemini, "auto", "Array<Number>", "[1]").1["type"], "array");
    assert_eq!(sent(Api::Chat, "auto", "\"a\" | \"b\"", r#"{"value": "b"}"#).0, "b");
}

fn taking_only_json_mode() -> Server {
    Server::new(|request| match request.json()["response_format"]["type"].as_str() {
        Some("json_object") => Reply::text(TICKET),
        _ => Reply::json(400, &json!({ "error": { "message": "This response_format type is unavailable" } })),
    })
}

#[test]
fn auto_steps_down_when_refused_and_remembers() {
    let server = taking_only_json_mode();
    let source = program("auto", "Ticket") + " as first: Ticket |> A.prompt(\"Again.\")";
    let sandbox = Sandbox::with(&source).openai(&server);
    assert_eq!(sandbox.run(&[]).output().get("score"), Some(&Value::Null));
    let strictness: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.json()["response_format"]["json_schema"]["strict"].clone())
        .collect();
    assert_eq!(json!(strictness), json!([true, false, null, null]));
    assert_eq!(field_of(&sandbox, "structured.applied", "mode"), ["json_object", "json_object"]);
    assert_mentions(&field_of(&sandbox, "structured.skipped", "reason")[3], "unavailable");
}

#[test]
fn auto_steps_down_only_for_an_error_that_may_be_about_the_schema() {
    let with = |fields: Value| Reply::json(400, &json!({ "error": fields }));
    let cases = [
        (with(json!({ "code": "invalid_prompt", "message": "Your prompt was flagged." })), 1),
        (with(json!({ "code": "content_filter", "message": "The response was filtered." })), 1),
        (with(json!({ "param": "tools[0].function.parameters", "message": "Invalid schema for function 'f'." })), 1),
        (refusal("messages.1.content.0: Invalid `signature` in `thinking` block"), 1),
        (with(json!({ "param": "response_format", "message": "Cannot be combined with tools." })), 2),
        (refusal("Request contains an invalid argument."), 2),
    ];
    for (index, (reply, requests)) in cases.into_iter().enumerate() {
        let (_, server, _) = Api::Chat.run(&program("auto", "Ticket"), [reply, Reply::text(TICKET)]);
        assert_eq!(server.requests().len(), requests, "case {index}");
    }
}

#[test]
fn a_second_server_error_for_a_schema_that_has_never_worked_steps_it_down() {
    let source = program("auto", "Ticket").replace("agent A", "@retry(2, 1ms) agent A");
    let source = source + " as first: Ticket |> A.prompt(\"Again.\")";
    for (statuses, mode) in [([500, 500, 200, 200], "json_schema_loose"), ([500, 200, 500, 500], "json_schema")] {
        let reply = |status| if status == 200 { Reply::text(TICKET) } else { Reply::new(status, "text/plain", "Oops") };
        let (outcome, _, sandbox) = Api::Chat.run(&source, statuses.into_iter().chain([200]).map(reply));
        outcome.exits(0);
        assert_eq!(field_of(&sandbox, "structured.applied", "mode"), [mode, mode]);
    }
}

/// Asks for a schema with this many optional fields, and one whose `null` differs from its absence.
pub fn wide(count: usize) -> String {
    let fields: String = (0..count).map(|number| format!("/// Part {number}.\nf{number}: String?\n")).collect();
    format!("schema Wide {{ {fields} unit: String? = \"kg\" }}{}", program("auto", "Wide"))
}

#[test]
fn many_optional_fields_are_fitted_into_anthropics_limits() {
    for (count, optional, unions) in [(15, 16, 16), (16, 2, 16), (38, 24, 16), (39, 40, 40)] {
        let (outcome, server, _) =
            Api::Anthropic.run(&wide(count), [Api::Anthropic.streams(Says::Text(r#"{"f0": null}"#))]);
        assert_eq!(outcome.output(), json!({ "f0": null, "unit": "kg" }));
        let schema = schema_in(Api::Anthropic, &server.requests()[0].json());
        let (text, required) = (schema.to_string(), schema["required"].as_array().map_or(0, Vec::len));
        assert_eq!((count + 1 - required, text.matches("anyOf").count()), (optional, unions), "{schema}");
        assert_eq!(text.matches("Part ").count(), count);
        assert!(schema["properties"]["unit"]["anyOf"].is_array());
    }
}

#[test]
fn an_explicit_mode_fails_instead() {
    let server = taking_only_json_mode();
    let error = Sandbox::with(&program("openai_json", "Ticket")).openai(&server).run(&[]).error("ProviderError");
    assert_mentions(&error["message"], "unavailable");
    assert_mentions(&error["help"], "Structured(auto)");
    assert_eq!(server.requests().len(), 1);

    let (outcome, server, _) = Api::Anthropic.run(&program("openai_json", "Tree"), []);
    assert_mentions(&outcome.error("ProviderError")["message"], "recursive");
    assert!(server.requests().is_empty());
}

#[test]
fn grammar_needs_a_server_that_constrains_decoding() {
    let source = program("grammar", "Loose");
    for api in [Api::Chat, Api::Anthropic, Api::Gemini] {
        let (outcome, server, _) = api.run(&source, []);
        assert_mentions(&outcome.error("ProviderError")["help"], "grammar = true");
        assert!(server.requests().is_empty());
    }
    Api::Ollama.run(&source.replace("openai/m", "ollama/m:cloud"), []).0.error("ProviderError");
    assert_eq!(
        field_of(&sent(Api::Ollama, "grammar", "Loose", r#"{"tags": []}"#).2, "structured.applied", "mode"),
        ["grammar"]
    );

    let server = Server::replies(&[r#"{"tags": []}"#]);
    let sandbox = Sandbox::with(&source).openai(&server).file("halo.toml", "[providers.openai]\ngrammar = true");
    sandbox.run(&[]).exits(0);
    assert_eq!(schema_in(Api::Chat, &server.requests()[0].json())["properties"]["tags"], json!({ "type": "array" }));
}

#[test]
fn a_server_with_grammars_is_given_no_bound_on_the_arguments_of_a_tool() {
    let source = program("auto", "Loose")
        .replace("requires P", "equips Note requires P")
        .replace("\"Answer.\"", "\"Go.\", tools: auto");
    let source = source + "\nschema Fee { amount: Number @max(100) }\npipeline Note(fee: Fee): fee";
    let (_, server, _) = Api::Ollama.run(&source, [Api::Ollama.streams(Says::Text(r#"{"tags": []}"#))]);
    let tool = server.requests()[0].json()["tools"][0].to_string();
    assert!(tool.contains("(maximum: 100)") && !tool.contains("\"maximum\""), "{tool}");
}

#[test]
fn a_grammar_is_not_put_between_a_model_and_its_tools() {
    let source = program("auto", "Loose")
        .replace("requires P", "equips Note requires P")
        .replace("\"Answer.\"", "\"Go.\", tools: auto");
    let source = source + "\npipeline Note(amount: Number): amount";
    let (outcome, server, sandbox) = Api::Ollama.run(&source, [Api::Ollama.streams(Says::Text(r#"{"tags": []}"#))]);
    outcome.exits(0);
    assert_eq!(server.requests()[0].json().get("format"), None);
    assert_mentions(&field_of(&sandbox, "structured.skipped", "reason")[0], "tools");
}
