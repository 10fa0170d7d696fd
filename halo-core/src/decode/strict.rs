//! Reading a reply with no `Repair`, and `EnforceGrammar`.

use halo_check::ir::{Type, TypeId, Types};

use super::{Decoder, violation};
use crate::eval::validate::Validator;
use crate::event::{Event, Site};
use crate::json::{self, read_reply, unfenced};
use crate::value::Value;
use crate::{ErrorKind, Failure};

/// Whether some string can fit the type.
pub(super) fn admits_text(types: &Types, ty: TypeId) -> bool {
    match &types[ty] {
        Type::String | Type::Enum(_) | Type::Date | Type::DateTime => true,
        Type::Optional(present) => admits_text(types, *present),
        Type::Union(branches) => branches.iter().any(|branch| admits_text(types, *branch)),
        _ => false,
    }
}

impl Decoder<'_> {
    pub(super) fn read_strictly(&self, reply: &str) -> Result<Value, Failure> {
        if self.expects_text() {
            self.require_json(|| read_reply(reply).err())?;
            let is_null = self.expected.is_some_and(|ty| self.types.is_optional(ty)) && unfenced(reply) == "null";
            let text = if is_null { Value::Null } else { reply.into() };
            let Some(ty) = self.expected.filter(|_| self.validates) else { return Ok(text) };
            return self.validator().validate(ty, &text).map_err(|issues| self.mismatched(ty, issues));
        }
        let json = read_reply(reply);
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
                self.validator().validate(ty, &as_it_came()).map_err(|issues| self.mismatched(ty, issues))
            }
            None => Ok(as_it_came()),
        }
    }

    /// Whether a reply that the JSON reader rejects would be passed on as text, although text was not asked for.
    fn would_pass_as_text(&self, reply: &str) -> bool {
        match self.expected {
            Some(ty) if admits_text(self.types, ty) => {
                admits_containers(self.types, ty) && unfenced(reply).starts_with(['{', '['])
            }
            Some(ty) => self.types.base(ty) == TypeId::ANY || !self.validates,
            None => true,
        }
    }

    /// Validates the reply as JSON, and failing that as text, so that the reply `42` fits `"42" | "43"`.
    fn fitting(&self, validator: Validator, ty: TypeId, json: Option<&Value>, reply: &str) -> Option<Value> {
        let fit = |value: &Value| validator.fit(ty, value, None);
        match json {
            Some(json) if let Some(value) = fit(json) => Some(value),
            // For `Ticket | String`, a list or object that does not fit `Ticket` is an error rather than a string.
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
