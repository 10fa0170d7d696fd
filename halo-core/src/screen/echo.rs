//! Screens a provider's own copy of a turn, which holds the model's reasoning and has to be sent back.

use super::Pass;
use crate::value::Value;
use crate::{Failure, json};

/// Fields that hold a provider's ids, signatures and ciphertext. They can look like a key or a card number by chance,
/// and the provider refuses them once they are changed.
#[rustfmt::skip]
const OPAQUE: &[&str] = &[
    "id", "call_id", "toolUseId", "signature", "thoughtSignature", "thought_signature", "encrypted_content", "data",
    "redactedContent",
];
/// Fields that hold a tool call's arguments, in which no name is special.
const ARGUMENTS: &[&str] = &["args", "input"];

/// `None` if the copy cannot be redacted. The turn is then rebuilt from its text and calls when it is sent back.
pub(super) fn screened(pass: &Pass, copy: String) -> Result<Option<String>, Failure> {
    let Ok(original) = json::read(&copy) else { return Ok(pass.text(&copy)?.is_none().then_some(copy)) };
    let mut walk = Walk { pass, texts: String::new(), breaks_signature: false };
    let redacted = walk.value(&original)?;
    // A stream may have split a match between two parts.
    if pass.text(&walk.texts)?.is_some() || walk.breaks_signature {
        return Ok(None);
    }
    Ok(Some(if redacted == original { copy } else { redacted.to_string() }))
}

struct Walk<'a> {
    pass: &'a Pass<'a>,
    /// All the `text` fields so far, redacted and joined.
    texts: String,
    breaks_signature: bool,
}

impl Walk<'_> {
    fn value(&mut self, value: &Value) -> Result<Value, Failure> {
        let object = match value {
            Value::Object(object) => object,
            Value::Array(items) => return items.iter().map(|item| self.value(item)).collect(),
            _ => return self.pass.value(value),
        };
        let fields = object.entries().iter().map(|(key, member)| {
            let member = match member {
                Value::String(_) if OPAQUE.contains(&key.as_str()) => member.clone(),
                _ if ARGUMENTS.contains(&key.as_str()) => self.pass.value(member)?,
                _ => self.value(member)?,
            };
            self.texts.extend(member.as_str().filter(|_| key == "text"));
            Ok((key.clone(), member))
        });
        let redacted = Value::Object(fields.collect::<Result<_, Failure>>()?);
        // Claude signs the text of its thinking. Gemini's signature is the thinking itself, and covers no text.
        self.breaks_signature |= value.get("signature").is_some() && redacted != *value;
        Ok(redacted)
    }
}
