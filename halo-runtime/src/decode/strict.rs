//! Reading a reply with no `Repair`, and `EnforceGrammar`.

use halo_check::NumberError;
use halo_check::ir::{Type, TypeId, Types};

use super::{Decoder, violation};
use crate::event::{Event, Site};
use crate::json::{self, Cause, ReadError, Reader};
use crate::validate::Validator;
use crate::value::Value;
use crate::{ErrorKind, Failure};

/// Why the reader refuses a text that is plainly meant as JSON. `None` for JSON, and for prose.
pub fn why_not_json(text: &str) -> Option<String> {
    let error = read_json(text).err()?;
    if let Some(inside) = unfenced(text).strip_prefix("```json") {
        return Some(json::read(inside).map_or_else(|error| error.to_string(), |_| "its fence is never closed".into()));
    }
    let meant_as_json = unfenced(text).starts_with(['{', '['])
        || matches!(error.cause, Cause::Number(cause) if cause != NumberError::Malformed);
    meant_as_json.then(|| error.to_string())
}

/// One JSON value, alone or alone in one fence. Lines are counted in the whole reply.
pub(super) fn read_json(reply: &str) -> Result<Value, ReadError> {
    let body = unfenced(reply);
    let start = body.as_ptr().addr() - reply.as_ptr().addr();
    Reader::new(body, None).of_reply().whole().map_err(|mut flaw| {
        flaw.at += start;
        flaw.locate(reply)
    })
}

/// The reply without the space around it, and without the Markdown fence if one encloses all of it.
pub(super) fn unfenced(reply: &str) -> &str {
    let text = reply.trim_start_matches('\u{feff}').trim_ascii();
    let Some(mark) = text.chars().next().filter(|first| matches!(first, '`' | '~')) else { return text };
    let opened = text.trim_start_matches(mark);
    let inside = opened.trim_end_matches(mark);
    if text.len() - opened.len() < 3 || opened.len() - inside.len() < 3 {
        return text;
    }
    let labelled = inside.trim_start_matches([' ', '\t']);
    let after_label = labelled.trim_start_matches(|character: char| character.is_ascii_alphanumeric());
    // In a fence on one line, `42` or `true` is the content and not its label.
    let has_label = labelled.starts_with(char::is_alphabetic) && !after_label.trim_ascii().is_empty();
    if has_label { after_label.trim_ascii() } else { inside.trim_ascii() }
}

/// Whether some string can fit the type.
pub(super) fn admits_text(types: &Types, ty: TypeId) -> bool {
    match &types[ty] {
        Type::String | Type::Enum(_) => true,
        Type::Optional(present) => admits_text(types, *present),
        Type::Union(branches) => branches.iter().any(|branch| admits_text(types, *branch)),
        _ => false,
    }
}

impl Decoder<'_> {
    pub(super) fn read_strictly(&self, reply: &str) -> Result<Value, Failure> {
        if self.expects_text() {
            self.require_json(|| read_json(reply).err())?;
            let is_null = self.expected != Some(TypeId::STRING) && unfenced(reply) == "null";
            return Ok(if is_null { Value::Null } else { reply.into() });
        }
        let json = read_json(reply);
        self.require_json(|| json.as_ref().err().cloned())?;
        if let Err(error) = &json
            && self.would_pass_as_text(reply)
            && serde_json::from_str::<serde::de::IgnoredAny>(unfenced(reply)).is_ok()
        {
            let message = format!("the reply is JSON that cannot be read without loss: {error}");
            return Err(Failure::new(ErrorKind::SchemaValidationError, message));
        }
        let json = json.ok();
        let as_it_came = || json.clone().unwrap_or_else(|| reply.into());
        let Some(ty) = self.expected else { return Ok(as_it_came()) };
        if !self.validates && !self.null_means_absent && !admits_text(self.types, ty) {
            return Ok(as_it_came());
        }
        match self.fitting(self.validator(), ty, json.as_ref(), reply) {
            Some(value) => Ok(value),
            None if self.validates => {
                self.validator().validate(ty, &as_it_came()).map_err(|issues| self.misfit(ty, issues))
            }
            None => Ok(as_it_came()),
        }
    }

    /// Whether a reply that the reader refuses would go on as text that no type asked for.
    fn would_pass_as_text(&self, reply: &str) -> bool {
        match self.expected {
            Some(ty) if admits_text(self.types, ty) => {
                admits_containers(self.types, ty) && unfenced(reply).starts_with(['{', '['])
            }
            Some(ty) => ty == TypeId::ANY || !self.validates,
            None => true,
        }
    }

    /// The reply as JSON if that fits, and else as text: `42` is a member of `"42" | "43"`.
    fn fitting(&self, validator: Validator, ty: TypeId, json: Option<&Value>, reply: &str) -> Option<Value> {
        let fit = |value: &Value| validator.fit(ty, value, None);
        match json {
            Some(json) if let Some(value) = fit(json) => Some(value),
            // A list or object that misses its branch of `Ticket | String` is a mistake, not a text.
            Some(Value::Array(_) | Value::Object(_)) if admits_containers(self.types, ty) => None,
            _ if !admits_text(self.types, ty) => None,
            _ => fit(&reply.into()).or_else(|| fit(&unfenced(reply).into())),
        }
    }

    pub(super) fn enforce_grammar(&self, reply: &str, site: &Site, events: &mut Vec<Event>) -> Result<(), Failure> {
        let site = site.clone();
        let Some(ty) = self.expected.filter(|_| !self.expects_text()) else {
            let reason = if self.expected.is_some() { "any text is a String" } else { "no type is expected here" };
            events.push(Event::GrammarSkipped { site, reason: reason.into() });
            return Ok(());
        };
        let validator = Validator { shape_only: true, ..self.validator() };
        let json = json::read(reply);
        let fenced = unfenced(reply).len() < reply.trim_ascii().len() && !reply.starts_with('\u{feff}');
        if !fenced && self.fitting(validator, ty, json.as_ref().ok(), reply).is_some() {
            events.push(Event::GrammarPass { site });
            return Ok(());
        }
        let (reason, issues) = match json {
            Ok(value) => {
                let issues = validator.issues(ty, &value);
                (issues.first().map(ToString::to_string).unwrap_or_default(), issues)
            }
            Err(error) => (error.to_string(), Vec::new()),
        };
        let mut message = format!("the reply breaks `EnforceGrammar()`: it is not a bare `{}`", self.types.display(ty));
        if issues.is_empty() {
            message = format!("{message}: {reason}");
        }
        events.push(Event::GrammarFail { site, reason });
        Err(violation(message).with_issues(issues))
    }
}

pub(super) fn admits_containers(types: &Types, ty: TypeId) -> bool {
    match &types[ty] {
        Type::Any | Type::Array(_) | Type::Map(_) | Type::Schema(_) => true,
        Type::Optional(present) => admits_containers(types, *present),
        Type::Union(branches) => branches.iter().any(|branch| admits_containers(types, *branch)),
        _ => false,
    }
}

pub(super) fn admits_list(types: &Types, ty: TypeId) -> bool {
    match &types[ty] {
        Type::Array(_) => true,
        Type::Optional(present) => admits_list(types, *present),
        Type::Union(branches) => branches.iter().any(|branch| admits_list(types, *branch)),
        _ => false,
    }
}
