//! A pipeline's types and endings, in MCP's terms.

use std::sync::Arc;

use halo_check::ir::{Type, TypeId};
use halo_runtime::data::{json_schema, uploads_schema};
use halo_runtime::{Completion, Ending, Value};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde_json::json;

use super::output::sealed;
use crate::serve::catalogue::Entry;

/// Structured content has to be an object, so any other result goes under this name.
const RESULT: &str = "result";

pub fn describe(entry: &Entry, takes_paths: bool) -> Tool {
    let (types, pipeline) = (&entry.program.ir().types, entry.pipeline());
    let returns = pipeline.returns.unwrap_or(TypeId::ANY);
    let description = pipeline
        .doc
        .clone()
        .unwrap_or_else(|| format!("Runs the pipeline `{}`, which returns `{}`.", entry.name, types.display(returns)));
    let mut output = json_schema(types, returns);
    loosen(&mut output);
    if is_wrapped(entry) {
        let definitions = output.as_object_mut().and_then(|schema| schema.shift_remove("$defs"));
        output = json!({ "type": "object", "properties": { RESULT: output }, "required": [RESULT] });
        definitions.into_iter().for_each(|definitions| output["$defs"] = definitions);
    }
    Tool::new(entry.name.clone(), description, object(uploads_schema(types, pipeline, takes_paths)))
        .with_raw_output_schema(object(output))
}

/// Structured content is held to the result's type, so evidence and remarks are further texts.
pub fn success(entry: &Entry, Completion { output, evidence, remarks, .. }: &Completion) -> CallToolResult {
    let evidence = (!evidence.is_empty()).then(|| json!({ "evidence": evidence }).to_string());
    let remarks = (!remarks.is_empty()).then(|| json!(remarks).to_string());
    let texts = std::iter::once(output.to_text()).chain(evidence).chain(remarks);
    let mut result = CallToolResult::success(texts.map(ContentBlock::text).collect());
    let structured = if is_wrapped(entry) { Value::object([(RESULT, output.clone())]) } else { output.clone() };
    result.structured_content = Some(sealed(&structured));
    result
}

/// The `--json` object as text. Structured content would be held against the output's schema.
pub fn error(run: Option<&str>, ending: &Ending) -> CallToolResult {
    let mut content = vec![ContentBlock::text(serde_json::to_string(&ending.summary(run)).unwrap_or_default())];
    if let (Some(run), Ending::Paused(_)) = (run, ending) {
        content.push(ContentBlock::text(format!("A person can go on with `halo task resume {run}`.")));
    }
    CallToolResult::error(content)
}

fn is_wrapped(entry: &Entry) -> bool {
    let returns = entry.pipeline().returns.unwrap_or(TypeId::ANY);
    !matches!(entry.program.ir().types[returns], Type::Schema(_) | Type::Map(_))
}

/// Clients check results again, with another dialect of patterns and other ideas of a format, and
/// would refuse valid ones.
fn loosen(schema: &mut serde_json::Value) {
    match schema {
        serde_json::Value::Object(members) => {
            // A field with one of these names has an object here, and stays.
            members.retain(|name, member| !(matches!(name.as_str(), "pattern" | "format") && member.is_string()));
            members.values_mut().for_each(loosen);
        }
        serde_json::Value::Array(items) => items.iter_mut().for_each(loosen),
        _ => {}
    }
}

fn object(schema: serde_json::Value) -> Arc<JsonObject> {
    Arc::new(if let serde_json::Value::Object(members) = schema { members } else { JsonObject::new() })
}
