//! Checks the arguments that a model chose against the method's JSON Schema, which may be an MCP server's.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::Validator;

use crate::effect::ToolSpec;
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;

/// The most mismatches in one error message, which is enough for a model to correct its call.
const MISMATCHES_SHOWN: usize = 20;
/// A server may list new schemas for ever, so the cache is emptied when it has this many.
const SCHEMAS_KEPT: usize = 256;

/// Compiled schemas, by their text. All runs share them, which is safe because a hit and a miss give the same result.
static COMPILED: Mutex<BTreeMap<String, Arc<Validator>>> = Mutex::new(BTreeMap::new());

pub(crate) fn check_arguments(spec: &ToolSpec, args: &Value) -> Result<(), Failure> {
    let refuse =
        |reason: String| Failure::new(ErrorKind::ToolError, format!("`{}` was not called: {reason}", spec.name));
    if args.as_object().is_none() {
        return Err(refuse(format!("its arguments have to be an object, and are {}", args.describe())));
    }
    let validator =
        compile(&spec.parameters).map_err(|error| refuse(format!("its schema is not valid JSON Schema: {error}")))?;
    let args = serde_json::to_value(args).map_err(|error| refuse(error.to_string()))?;
    let mismatches: Vec<_> = (validator.iter_errors(&args).take(MISMATCHES_SHOWN))
        .map(|error| format!("${}: {}", error.instance_path().to_string().replace('/', "."), error.masked()))
        .collect();
    if mismatches.is_empty() {
        return Ok(());
    }
    Err(refuse(format!("its arguments do not fit its schema: {}", mismatches.join("; "))))
}

fn compile(schema: &serde_json::Value) -> Result<Arc<Validator>, String> {
    let compiled = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let text = schema.to_string();
    if let Some(validator) = compiled().get(&text) {
        return Ok(validator.clone());
    }
    let validator = Arc::new(jsonschema::validator_for(schema).map_err(|error| error.to_string())?);
    let mut compiled = compiled();
    if compiled.len() >= SCHEMAS_KEPT {
        compiled.clear();
    }
    compiled.insert(text, validator.clone());
    Ok(validator)
}
