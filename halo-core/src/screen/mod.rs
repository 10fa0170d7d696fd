//! `Block` and `Redact`, applied to all that passes between a program, its models and its tools.

mod echo;
mod patterns;
mod scan;

use std::collections::HashSet;
use std::ops::Range;

use halo_check::ir::Screen;
use smol_str::SmolStr;

pub(crate) use self::scan::indivisible;
use crate::effect::{Answer, EffectError, Response, Turn};
use crate::value::{Object, Value};
use crate::{ErrorKind, Failure};

/// Returns the redacted text, or a `PolicyViolation` that names the blocked category but never the matched text. `what`
/// describes the text in that message, for example "the prompt".
pub fn text(screen: &Screen, what: &str, text: String) -> Result<String, Failure> {
    Ok(Pass { screen, what }.text(&text)?.unwrap_or(text))
}

/// Applies only `Redact`, for a text that has already been checked against `Block`.
pub fn redacted(screen: &Screen, text: String) -> String {
    scan::redact(&screen.redact, &text).unwrap_or(text)
}

/// Each stretch of the text that `Redact` hides, from left to right, and the mark that takes its place.
pub(crate) fn redactions(screen: &Screen, text: &str) -> Vec<(Range<usize>, String)> {
    scan::marks(&screen.redact, text)
}

/// Screens every string, key and number. A number that is redacted becomes a string.
pub fn value(screen: &Screen, what: &str, value: Value) -> Result<Value, Failure> {
    if screen.is_empty() { Ok(value) } else { Pass { screen, what }.value(&value) }
}

/// Screens all of a reply, a tool's result or an error's message. A blocked reply keeps its usage.
pub fn response(screen: &Screen, response: Response) -> Response {
    if screen.is_empty() {
        return response;
    }
    match response {
        Ok(Answer::Model(mut reply)) => match turn(screen, &mut reply.turn) {
            Ok(()) => Ok(Answer::Model(reply)),
            Err(failure) => Err(EffectError { usage: reply.usage, ..failure.into() }),
        },
        Ok(Answer::Driver(mut report)) => match (Pass { screen, what: "the reply" }).in_place(&mut report.text) {
            Ok(()) => Ok(Answer::Driver(report)),
            Err(failure) => Err(EffectError { usage: report.usage, ..failure.into() }),
        },
        Ok(Answer::Value(result)) => Ok(Answer::Value(value(screen, "the tool's result", result)?)),
        Ok(Answer::Masked(result)) => Ok(Answer::Masked(value(screen, "the tool's result", result)?)),
        Ok(Answer::Billed { value: result, is_masked, usage }) => match value(screen, "the tool's result", result) {
            Ok(value) => Ok(Answer::Billed { value, is_masked, usage }),
            Err(failure) => Err(EffectError { usage, ..failure.into() }),
        },
        Ok(other) => Ok(other),
        Err(mut fault) => {
            mask(screen, &mut fault.failure);
            Err(fault)
        }
    }
}

fn turn(screen: &Screen, turn: &mut Turn) -> Result<(), Failure> {
    let reply = Pass { screen, what: "the reply" };
    reply.in_place(&mut turn.text)?;
    for call in &mut turn.calls {
        Pass { screen, what: "a tool call in the reply" }.in_place(&mut call.arguments)?;
    }
    if let Some(copy) = turn.echo.take() {
        turn.echo = echo::screened(&reply, copy)?;
    }
    Ok(())
}

/// Redacts an error. Blocked categories are redacted too, so that a `PolicyViolation` does not replace the error.
fn mask(screen: &Screen, failure: &mut Failure) {
    let mut categories = [screen.block.as_slice(), &screen.redact].concat();
    categories.sort();
    categories.dedup();
    let issues = failure.issues.iter_mut().flat_map(|issue| [&mut issue.path, &mut issue.found]);
    for text in issues.chain([&mut failure.message]).chain(&mut failure.help) {
        if let Some(masked) = scan::redact(&categories, text) {
            *text = masked;
        }
    }
}

struct Pass<'a> {
    screen: &'a Screen,
    what: &'a str,
}

impl Pass<'_> {
    /// `None` when there is nothing to redact.
    fn text(&self, text: &str) -> Result<Option<String>, Failure> {
        if let Some(category) = scan::first_found(&self.screen.block, text) {
            let (name, noun) = patterns::names(category);
            let message = format!("{} holds {noun}, which `Block({name})` refuses", self.what);
            return Err(Failure::new(ErrorKind::PolicyViolation, message));
        }
        Ok(scan::redact(&self.screen.redact, text))
    }

    fn in_place(&self, text: &mut String) -> Result<(), Failure> {
        if let Some(redacted) = self.text(text)? {
            *text = redacted;
        }
        Ok(())
    }

    fn value(&self, value: &Value) -> Result<Value, Failure> {
        let redacted = match value {
            Value::Null | Value::Bool(_) => None,
            Value::String(text) => self.text(text)?.map(Value::from),
            Value::Number(number) => self.text(number.as_str())?.map(Value::from),
            Value::Array(items) => Some(items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?),
            Value::Object(object) => Some(Value::Object(self.object(object)?)),
        };
        Ok(redacted.unwrap_or_else(|| value.clone()))
    }

    /// Screens a field's value with its key as context: digits under `ssn` are private, but under `order` they are not.
    fn member(&self, key: &str, member: &Value) -> Result<Value, Failure> {
        if !matches!(member, Value::String(_) | Value::Number(_)) {
            return self.value(member);
        }
        let label = format!("{key}: ");
        match self.text(&(label.clone() + &member.to_text()))? {
            Some(redacted) => redacted.strip_prefix(&label).map_or_else(|| self.value(member), |text| Ok(text.into())),
            None => Ok(member.clone()),
        }
    }

    /// Redacted keys are numbered where they would be the same, so that no field is lost.
    fn object(&self, object: &Object) -> Result<Object, Failure> {
        let mut taken: Option<HashSet<SmolStr>> = None;
        let mut number = 1;
        // A document's bytes cannot be screened, so one that has been screened no longer leads to them.
        let is_document = crate::document::is_marked(object);
        let screened =
            object.entries().iter().filter(|(key, _)| !is_document || key != "digest").map(|(key, member)| {
                let mut key = key.clone();
                if let Some(redacted) = self.text(&key)? {
                    let taken =
                        taken.get_or_insert_with(|| object.entries().iter().map(|(key, _)| key.clone()).collect());
                    key = redacted.as_str().into();
                    while !taken.insert(key.clone()) {
                        number += 1;
                        key = format!("{redacted} {number}").into();
                    }
                }
                let member = self.member(&key, member)?;
                Ok((key, member))
            });
        screened.collect()
    }
}
