//! Chooses the structured output mode, which is how a server is asked to make a reply match its type.

use halo_check::ir::Structured;
use halo_core::effect::{Constrained, ModelRequest, OutputSpec};
use halo_core::{ErrorKind, Failure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::dialect::{self, Dialect};
use super::quirks::Quirks;
use crate::config::{Api, Endpoint};

const NAME_LENGTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Schema(Dialect),
    /// Any JSON, or for OpenAI any object.
    Json,
}

impl Kind {
    /// The name of the mode in events.
    fn mode(self) -> &'static str {
        match self {
            Self::Schema(Dialect::Grammar) => "grammar",
            Self::Schema(Dialect::Loose) => "json_schema_loose",
            Self::Schema(_) => "json_schema",
            Self::Json => "json_object",
        }
    }
}

pub(super) struct Format {
    pub kind: Kind,
    pub name: String,
    pub schema: Value,
    pub may_step_down: bool,
    /// Whether the schema is wrapped as `{"value": …}`, for a server that requires an object at the root.
    is_wrapped: bool,
    null_means_absent: bool,
}

impl Format {
    pub fn constrained(&self) -> Constrained {
        Constrained { mode: self.kind.mode().into(), null_means_absent: self.null_means_absent }
    }

    /// The text of the value inside the wrapper. A type that can be an object is never wrapped,
    /// so a reply that ignored the schema cannot be taken for a wrapper.
    pub fn unwrapped<'a>(&self, reply: &'a str) -> Option<&'a str> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Wrapper<'a> {
            #[serde(borrow)]
            value: &'a RawValue,
        }
        // serde would also read a list of one item as the struct.
        let wrapper = Some(reply).filter(|reply| self.is_wrapped && reply.trim_start().starts_with('{'))?;
        serde_json::from_str::<Wrapper>(wrapper).ok().map(|wrapper| wrapper.value.get())
    }
}

#[derive(Default)]
pub(super) struct Choice {
    pub format: Option<Format>,
    /// The reason why each better mode was skipped.
    pub skipped: Vec<String>,
}

/// Picks the best mode that both the server and the schema allow.
pub(super) fn choose(
    request: &ModelRequest,
    endpoint: &Endpoint,
    api: Api,
    quirks: &Quirks,
) -> Result<Choice, Failure> {
    let mut choice = Choice::default();
    let Some(output) = &request.output else { return Ok(choice) };
    endpoint.offers(output.mode, &request.model.id, &request.model.name)?;

    match ladder(request, output, endpoint, api) {
        Err(reason) => choice.skipped.push(reason.into()),
        Ok(kinds) => {
            for kind in kinds {
                let format = format(kind, output, api).and_then(|format| match quirks.refusal_of(&format, request) {
                    Some(words) if format.may_step_down => Err(format!("the server refused it: {words}")),
                    _ => Ok(format),
                });
                match format {
                    Ok(format) => return Ok(Choice { format: Some(format), ..choice }),
                    Err(reason) => choice.skipped.push(format!("{}: {reason}", kind.mode())),
                }
            }
        }
    }
    if output.mode == Structured::Auto {
        return Ok(choice);
    }
    let message = format!("`{}` cannot honour `{}`: {}", request.model.id, output.mode, choice.skipped.join("; "));
    Err(Failure::new(ErrorKind::ProviderError, message).with_help("`Structured(auto)` steps down instead of failing"))
}

/// The modes to try, best first.
fn ladder(
    request: &ModelRequest,
    output: &OutputSpec,
    endpoint: &Endpoint,
    api: Api,
) -> Result<Vec<Kind>, &'static str> {
    let has_grammar = endpoint.has_grammar(&request.model.name);
    if has_grammar && !request.tools.is_empty() {
        return Err("a grammar for the answer would leave the model no way to call its tools");
    }
    let is_typed = !dialect::is_any(&output.schema);
    let dialects: &[Dialect] = match api {
        _ if has_grammar && (is_typed || output.mode == Structured::Grammar) => &[Dialect::Grammar],
        Api::Ollama if !has_grammar => return Err("Ollama's cloud models take no schema"),
        Api::Anthropic | Api::Converse => &[Dialect::Anthropic],
        _ if !is_typed => &[],
        Api::Chat | Api::Responses => &[Dialect::Strict, Dialect::Loose],
        Api::Gemini => &[Dialect::Gemini],
        Api::Ollama => &[],
    };
    let has_json =
        !matches!(api, Api::Anthropic | Api::Converse) && (output.mode == Structured::Auto || dialects.is_empty());
    Ok(dialects.iter().copied().map(Kind::Schema).chain(has_json.then_some(Kind::Json)).collect())
}

fn format(kind: Kind, output: &OutputSpec, api: Api) -> Result<Format, String> {
    let name = output.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(NAME_LENGTH).collect();
    let may_step_down = output.mode == Structured::Auto;
    let plain = Format { kind, name, schema: Value::Null, may_step_down, is_wrapped: false, null_means_absent: false };
    let root = dialect::root_shapes(&output.schema);
    let Kind::Schema(dialect) = kind else {
        let fits = api == Api::Gemini || !root.has_other || dialect::is_any(&output.schema);
        return if fits { Ok(plain) } else { Err("it gives only objects".into()) };
    };

    let needs_object = !matches!(dialect, Dialect::Grammar | Dialect::Gemini) && output.schema["type"] != "object";
    let translated = dialect::translate(&output.schema, dialect)?;
    let (mut schema, null_means_absent) = (translated.schema, translated.null_means_absent);
    if needs_object {
        if root.has_object {
            return Err("the root of the schema has to be one object".into());
        }
        let definitions = schema.as_object_mut().and_then(|schema| schema.shift_remove("$defs"));
        schema = json!({
            "type": "object", "properties": { "value": schema }, "required": ["value"], "additionalProperties": false
        });
        if let Some(definitions) = definitions {
            schema["$defs"] = definitions;
        }
    }
    Ok(Format { schema, is_wrapped: needs_object, null_means_absent, ..plain })
}
