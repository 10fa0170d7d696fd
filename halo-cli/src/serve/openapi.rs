//! Describes the API as OpenAPI 3.1, whose schemas are plain JSON Schema.

use std::sync::Arc;

use halo_check::ir::{ErrorKind, TypeId};
use halo_runtime::data::SchemaWriter;
use serde_json::{Map, Value, json};

use super::catalogue::{Catalogue, Entry};
use super::partials;
use super::routes::MAX_KEY_LENGTH;
use super::uploads::Files;

const SCHEMAS: &str = "#/components/schemas/";

pub fn document(catalogue: &Catalogue, has_token: bool) -> Value {
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    let files: Vec<_> =
        catalogue.entries.chunk_by(|one, next| Arc::ptr_eq(one.program.ir(), next.program.ir())).collect();
    for entries in &files {
        // Two files may each have a `Ticket`, but never the same pipeline.
        let scope = if files.len() > 1 { format!("{}.", entries[0].name) } else { String::new() };
        let mut writer = SchemaWriter::new(&entries[0].program.ir().types).with_prefix(format!("{SCHEMAS}{scope}"));
        for entry in *entries {
            paths.insert(format!("/pipelines/{}", entry.name), json!({ "post": run(entry, &mut writer) }));
        }
        schemas.extend(writer.definitions().into_iter().map(|(name, schema)| (format!("{scope}{name}"), schema)));
    }
    paths.extend(fixed_paths().map(|(path, item)| (path.into(), item)));
    schemas.extend(fixed_schemas().map(|(name, schema)| (format!("halo-{name}"), schema)));

    let mut document = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Halo pipelines",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "A body is refused, never altered, if it has an integer that needs more than 64 bits.",
        },
        "paths": paths,
        "components": { "schemas": schemas },
    });
    if has_token {
        document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
        document["security"] = json!([{ "token": [] }]);
    }
    document
}

fn run(entry: &Entry, writer: &mut SchemaWriter) -> Value {
    let pipeline = entry.pipeline();
    let arguments = writer.uploads(pipeline);
    let needs_body = arguments["required"].as_array().is_some_and(|names| !names.is_empty());
    let mut content = json!({ "application/json": { "schema": arguments } });
    if entry.takes_documents() {
        content["multipart/form-data"] = json!({ "schema": form(entry, &arguments) });
    }
    let completed = json!({
        "type": "object",
        "properties": {
            "run": { "type": "string" },
            "status": { "const": "completed" },
            "output": writer.of(pipeline.returns.unwrap_or(TypeId::ANY)),
            "evidence": { "type": "array", "items": named("Evidence") },
        },
        "required": ["run", "status", "output"],
    });
    let key = json!({
        "name": "Idempotency-Key",
        "in": "header",
        "description": "A request that repeats a key gets the task of the first one.",
        "schema": { "type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH, "pattern": "^[!-~]+([ \\t]+[!-~]+)*$" },
    });
    let link = |operation| json!({ "operationId": operation, "parameters": { "id": "$response.body#/run" } });
    let linked = |mut response: Value| {
        let operations = ["tasks.read", "tasks.cancel", "tasks.answer", "tasks.events"];
        response["links"] = operations.map(|operation| (operation, link(operation))).into_iter().collect();
        response
    };
    let mut succeeded = linked(response(
        "The run completed, and its output has the declared type. Or, for a request that prefers `text/event-stream`, \
         it has begun: `partial` events follow, and then one `result` that says how it ended.",
        completed.clone(),
    ));
    succeeded["content"][partials::MEDIA_TYPE] = json!({ "schema": event(completed) });
    json!({
        "operationId": entry.name,
        "description": pipeline.doc.clone().unwrap_or_else(|| format!("Runs `{}`.", entry.name)),
        "parameters": [prefer(), key],
        "requestBody": { "required": needs_body, "content": content },
        "responses": responses([
            ("200", succeeded),
            ("202", linked(outcome("The task is queued, running, or paused for an answer."))),
            ("400", outcome("The arguments are wrong, or a file cannot be read. Nothing ran.")),
            ("409", outcome("The key was used with other arguments.")),
            ("413", outcome("The body is too large.")),
            ("422", linked(outcome("The run halted, or failed on its types, policies or expressions."))),
            ("429", outcome("The queue is full, or the daily cap is reached. Try again after `Retry-After` seconds.")),
            ("502", linked(outcome("A provider, driver or tool failed the run."))),
            ("504", linked(outcome("The run reached a `@timeout`."))),
        ]),
    })
}

/// One server-sent event, whose data is JSON in a string.
fn event(completed: Value) -> Value {
    let event = |name: &str, data: Value| {
        let data = json!({ "type": "string", "contentMediaType": "application/json", "contentSchema": data });
        json!({ "type": "object", "properties": { "event": { "const": name }, "data": data }, "required": ["event", "data"] })
    };
    json!({ "oneOf": [event("partial", named("Delta")), event("result", json!({ "anyOf": [completed, named("Outcome")] }))] })
}

/// The arguments as the parts of a form, where a document is a file.
fn form(entry: &Entry, arguments: &Value) -> Value {
    let (types, mut form) = (&entry.program.ir().types, arguments.clone());
    let file = json!({ "type": "string", "format": "binary", "contentMediaType": "application/octet-stream" });
    for param in &entry.pipeline().params {
        form["properties"][param.name.as_str()] = match Files::of(types, param.ty) {
            Some(Files::One) => file.clone(),
            Some(Files::Many) => json!({ "type": "array", "items": file }),
            None => continue,
        };
    }
    form
}

fn fixed_paths() -> [(&'static str, Value); 5] {
    let id = json!({ "name": "id", "in": "path", "required": true, "schema": { "type": "string", "format": "uuid" } });
    let task = || ("200", response("The task.", named("Task")));
    let unknown = || ("404", outcome("No served pipeline has this task."));
    let health = json!({
        "type": "object",
        "properties": { "status": { "const": "ok" }, "queued": { "type": "integer" } },
        "required": ["status", "queued"],
    });
    [
        (
            "/tasks/{id}",
            json!({ "get": {
            "operationId": "tasks.read",
            "parameters": [id, prefer()],
            "responses": responses([task(), unknown()]),
        } }),
        ),
        (
            "/tasks/{id}/cancel",
            json!({ "post": {
            "operationId": "tasks.cancel",
            "parameters": [id],
            "responses": responses([task(), unknown(), ("409", outcome("The task has ended."))]),
        } }),
        ),
        (
            "/tasks/{id}/answer",
            json!({ "post": {
            "operationId": "tasks.answer",
            "description": "Answers one of the task's `questions`.",
            "parameters": [id, prefer(), {
                "name": "question",
                "in": "query",
                "description": "The question's `id`. Without it the oldest is meant, and an answer that the task has had before is refused.",
                "schema": { "type": "string" },
            }],
            "requestBody": {
                "required": true,
                "content": { "application/json": { "schema": {}, "example": { "approved": true } } },
            },
            "responses": responses([
                task(),
                ("400", outcome("The answer does not fit the question.")),
                unknown(),
                ("409", outcome("The question is closed, or the answer may have been sent twice.")),
            ]),
        } }),
        ),
        (
            "/tasks/{id}/events",
            json!({ "get": {
            "operationId": "tasks.events",
            "parameters": [id, {
                "name": "Last-Event-ID",
                "in": "header",
                "schema": { "type": "integer", "minimum": 0, "maximum": u32::MAX },
            }],
            "responses": responses([
                ("200", json!({
                    "description": "The task's events, until it ends or pauses.",
                    "content": { "text/event-stream": {} },
                })),
                ("400", outcome("`Last-Event-ID` is not a number.")),
                unknown(),
            ]),
        } }),
        ),
        (
            "/health",
            json!({ "get": {
            "operationId": "server.health",
            "security": [],
            "responses": responses([("200", response("The server can read its store.", health))]),
        } }),
        ),
    ]
}

fn fixed_schemas() -> [(&'static str, Value); 5] {
    let (text, count) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let time = json!({ "type": "string", "format": "date-time" });
    let issue = json!({
        "type": "object",
        "properties": { "path": text, "expected": text, "found": text },
        "required": ["path", "expected", "found"],
    });
    let question = json!({ "type": "object", "properties": { "id": text, "text": text }, "required": ["id", "text"] });
    let usage = json!({
        "type": "object",
        "properties": { "input_tokens": count, "output_tokens": count, "cost": { "type": ["number", "null"] } },
    });
    let change = |name: &str, value: &Value| {
        let path = json!({ "type": "array", "items": { "type": ["string", "integer"] } });
        json!({ "type": "object", "properties": { "path": path, name: value }, "required": ["path", name] })
    };
    [
        (
            "Delta",
            json!({
                "type": "object",
                "description": "How the unvalidated value of one agent call has grown.",
                "properties": {
                    "call": { "type": "string", "description": "Unique in the run. Keep one value for each." },
                    "step": text,
                    "item": { "type": "array", "items": count },
                    "attempt": count,
                    "reset": { "type": "boolean", "description": "Forget the call's value before applying `changes`." },
                    "changes": { "type": "array", "items": { "oneOf": [change("set", &json!({})), change("append", &text)] } },
                },
                "required": ["call", "step", "item", "attempt", "reset", "changes"],
            }),
        ),
        (
            "Error",
            json!({
                "type": "object",
                "properties": {
                    "type": { "enum": ErrorKind::ALL },
                    "message": text,
                    "issues": { "type": "array", "items": issue },
                    "help": text,
                },
                "required": ["type", "message"],
            }),
        ),
        (
            "Evidence",
            json!({
                "type": "object",
                "description": "Where a `@quoted` value was found. `start` and `end` count code points in the source.",
                "properties": {
                    "step": text,
                    "item": { "type": "array", "items": count },
                    "path": text,
                    "source": text,
                    "start": count,
                    "end": count,
                    "text": text,
                    "page": count,
                    "matches": count,
                },
                "required": ["step", "path", "source", "start", "end"],
            }),
        ),
        (
            "Outcome",
            json!({
                "type": "object",
                "description": "With no `run`, the request was refused and nothing ran.",
                "properties": {
                    "run": text,
                    "status": { "enum": ["queued", "running", "interrupted", "paused", "completed", "failed", "halted"] },
                    "reason": text,
                    "error": named("Error"),
                    "questions": { "type": "array", "items": question },
                },
                "required": ["status"],
            }),
        ),
        (
            "Task",
            json!({
                "type": "object",
                "allOf": [named("Outcome")],
                "properties": {
                    "output": {},
                    "evidence": { "type": "array", "items": named("Evidence") },
                    "flags": { "type": "array", "items": text, "description": "The `@check`s that do not hold." },
                    "corrections": { "type": "integer", "description": "How many replies `@correct` sent back." },
                    "repairs": { "type": "integer", "description": "How many accepted replies `Repair` changed." },
                    "pipeline": text,
                    "created": time,
                    "updated": time,
                    "usage": usage,
                },
                "required": ["run", "pipeline", "created", "updated", "usage", "questions"],
            }),
        ),
    ]
}

fn prefer() -> Value {
    json!({
        "name": "Prefer",
        "in": "header",
        "description": "`respond-async` answers at once; `wait=SECONDS` waits that long for the task to end.",
        "schema": { "type": "string" },
    })
}

fn responses<const N: usize>(own: [(&str, Value); N]) -> Value {
    let shared = [
        ("401", outcome("The token is missing or wrong.")),
        ("403", outcome("`Host` or `Origin` is foreign.")),
        ("500", outcome("The store cannot be used, or a provider's key is not set.")),
    ];
    own.into_iter().chain(shared).collect()
}

fn outcome(description: &str) -> Value {
    response(description, named("Outcome"))
}

fn response(description: &str, schema: Value) -> Value {
    json!({ "description": description, "content": { "application/json": { "schema": schema } } })
}

/// No Halo name has a hyphen, so these cannot clash with a program's.
fn named(name: &str) -> Value {
    json!({ "$ref": format!("{SCHEMAS}halo-{name}") })
}
