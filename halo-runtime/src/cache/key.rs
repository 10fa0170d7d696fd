//! Names a request by all that reaches the model, and by nothing that differs between machines or edits of a program.

use std::collections::HashSet;

use halo_check::ir::{AgentCall, ModelKind, Type, TypeId, Types};
use halo_core::digest::{Digest, Hasher};
use halo_core::effect::{Attachment, Message, Model, ModelRequest, ToolResult};
use halo_core::schema::json_schema;
use halo_core::{ErrorKind, Failure};
use serde_json::{Value, json};

use crate::config::Config;
use crate::host::RunContext;

/// `repeat` tells apart whole runs that are meant to be independent.
pub(crate) fn key(context: &RunContext, request: &ModelRequest, repeat: u32) -> Result<Digest, Failure> {
    // Every field is named, so that a new one cannot be left out by accident.
    let ModelRequest {
        model,
        step: _,
        call,
        system,
        messages,
        settings,
        tools,
        output,
        screen,
        timeout: _,
        sources,
        instructions,
        choices,
        earlier,
        attachments,
        sample,
        origin: _,
    } = request;
    let program = &context.program;
    let server = match model.kind {
        ModelKind::Learned => json!([model.revision, program[*call].precision]),
        ModelKind::Local => filling(&context.services.config, &program.types, &program[*call]),
        ModelKind::Api | ModelKind::Cli => server(&context.services.config, model)?,
    };
    // The embedded model is shown the names of its sources only where there are several.
    let has_names = sources.len() > 1;
    let sources: Vec<_> = sources.iter().map(|source| (has_names.then_some(&source.name), &source.text)).collect();
    let messages: Vec<_> = messages.iter().map(message).collect();
    let parts = (
        (&model.provider, &model.name, server, settings),
        (system, messages, pictures(attachments), tools, output),
        (sources, instructions, choices, earlier),
        (screen, sample, repeat),
    );
    let text =
        serde_json::to_vec(&parts).map_err(|error| Failure::new(ErrorKind::EvaluationError, error.to_string()))?;
    Ok(Hasher::digest([&text[..]]))
}

fn server(config: &Config, model: &Model) -> Result<Value, Failure> {
    let endpoint = config.endpoint(&model.provider)?;
    // A password in the URL is a key, which the machine that replays need not have.
    let url = &endpoint.url;
    let address = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'), url.query());
    let server =
        json!([address, format!("{:?}", endpoint.api), endpoint.has_grammar(&model.name), endpoint.context_tokens]);
    Ok(if endpoint.extra_body.is_empty() { server } else { json!([server, endpoint.extra_body]) })
}

/// What the embedded model reads from the program and the settings. Halo words its prompts, so the version counts too.
fn filling(config: &Config, types: &Types, call: &AgentCall) -> Value {
    let ty = call.expected.map(|ty| (json_schema(types, ty), quotings(types, ty)));
    let quoting = call.quoting.map(|quoting| quoting.to_string());
    json!([env!("CARGO_PKG_VERSION"), call.task, quoting, ty, call.picks_examples(), config.env("HALO_ENCODER")])
}

/// Which fields are `@quoted` or `@derived`, which a JSON Schema does not say.
fn quotings(types: &Types, root: TypeId) -> Vec<Option<String>> {
    let (mut pending, mut seen, mut found) = (vec![root], HashSet::new(), Vec::new());
    while let Some(ty) = pending.pop() {
        match &types[ty] {
            Type::Array(inner) | Type::Map(inner) | Type::Optional(inner) if seen.insert(ty) => pending.push(*inner),
            Type::Union(branches) if seen.insert(ty) => pending.extend(branches),
            Type::Schema(id) if seen.insert(ty) => {
                for field in &types[*id].fields {
                    found.push(field.quoting.map(|quoting| quoting.to_string()));
                    pending.push(field.ty);
                }
            }
            _ => {}
        }
    }
    found
}

fn message(message: &Message) -> Value {
    let result = |ToolResult { id, name, content, is_error, attachments }: &ToolResult| {
        json!([id, name, content, is_error, pictures(attachments)])
    };
    match message {
        Message::User(text) => json!({ "user": text }),
        Message::Assistant(turn) => json!({ "assistant": turn }),
        Message::ToolResults(results) => json!({ "results": results.iter().map(result).collect::<Vec<_>>() }),
    }
}

/// A document's name is left out, because it may be a path.
fn pictures(attachments: &[Attachment]) -> Value {
    attachments.iter().map(|attachment| json!([attachment.digest, attachment.media_type, attachment.pages])).collect()
}
