//! Waits for a person or an event.

use halo_check::ir::Yield;

use super::frame::{EffectPath, Frame};
use super::{Abort, Flow, Run, unexpected_answer};
use crate::effect::{Answer, Question, Request};
use crate::event::Event;
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;

const APPROVING: [&str; 6] = ["true", "approve", "approved", "yes", "y", "ok"];
const REJECTING: [&str; 7] = ["false", "reject", "rejected", "no", "n", "deny", "denied"];

/// Normalizes a person's answer to `{ approved, action, text }`. Only a clear yes counts as approval.
pub fn read_verdict(answer: &Value) -> Result<Value, Failure> {
    let refuse = |why: String| {
        Failure::new(ErrorKind::InputError, why).with_help(r#"answer like {"approved": true, "text": "looks right"}"#)
    };
    let is_among = |words: &[&str], word: &str| words.iter().any(|known| word.trim().eq_ignore_ascii_case(known));
    let approves = |word: &str| is_among(&APPROVING, word);
    let (mut approved, mut action, mut text) = (None, None, None);
    match answer {
        Value::Bool(flag) => approved = Some(*flag),
        Value::String(words) => (approved, text) = (Some(approves(words)), Some(words.as_str())),
        Value::Object(object) => {
            for (key, value) in object.entries() {
                match (key.as_str(), value) {
                    ("approved", Value::Bool(flag)) => approved = Some(*flag),
                    ("action", Value::String(word)) => action = Some(word.as_str()),
                    ("text", Value::String(words)) => text = Some(words.as_str()),
                    ("approved" | "action" | "text", _) => {
                        return Err(refuse(format!("the answer's `{key}` cannot be {}", value.describe())));
                    }
                    _ => return Err(refuse(format!("an answer has `approved`, `action` and `text`, but no `{key}`"))),
                }
            }
        }
        _ => return Err(refuse(format!("an answer cannot be {}", answer.describe()))),
    }
    if let (Some(approved), Some(action)) = (approved, action)
        && is_among(if approved { &REJECTING } else { &APPROVING }, action)
    {
        return Err(refuse(format!("the answer's `approved` is {approved}, but its `action` is {action:?}")));
    }
    let approved = approved.unwrap_or_else(|| action.is_some_and(approves));
    let action = action.unwrap_or(if approved { "approve" } else { "reject" });
    Ok(Value::object([
        ("approved", Value::Bool(approved)),
        ("action", action.into()),
        ("text", text.unwrap_or("").into()),
    ]))
}

/// Returns `None` if the verdict approves. Otherwise returns a suffix for a message: `: ` and what the person said, or
/// an empty string if they gave no text.
pub(super) fn objection(verdict: &Value) -> Option<String> {
    let text = verdict.get("text").and_then(Value::as_str).filter(|text| !text.is_empty());
    let approved = verdict.get("approved") == Some(&Value::Bool(true));
    (!approved).then(|| text.map(|text| format!(": {text}")).unwrap_or_default())
}

impl Run {
    pub(super) async fn ask_person(&self, question: &Yield, frame: &Frame, place: &EffectPath) -> Flow<Value> {
        let scope = frame.scope(&self.program.types);
        let attachments = question.attachments.iter().map(|expr| scope.value(expr)).collect::<Result<_, _>>()?;
        let verdict =
            self.verdict(Question::Yield { message: scope.text(&question.message)?, attachments }, place).await?;
        match objection(&verdict) {
            Some(objection)
                if question.halts_unless_approved || question.halts_on_bare_refusal && objection.is_empty() =>
            {
                Err(Abort::Halted(format!("not approved{objection}")))
            }
            _ => Ok(verdict),
        }
    }

    pub(super) async fn listen(&self, event: &str, place: &EffectPath) -> Flow<Value> {
        self.ask(Question::Listen { event: event.into() }, place).await
    }

    pub(super) async fn verdict(&self, question: Question, place: &EffectPath) -> Flow<Value> {
        Ok(read_verdict(&self.ask(question, place).await?)?)
    }

    async fn ask(&self, question: Question, place: &EffectPath) -> Flow<Value> {
        let id = crate::plan::question::id(&place.key(), &question);
        match self.perform(place, Request::Ask(question)).await.map_err(|fault| Abort::Failed(fault.failure))? {
            Answer::Value(answer) => {
                self.emit(Event::Answered { answer: answer.clone(), question: Some(id) });
                Ok(answer)
            }
            _ => Err(unexpected_answer()),
        }
    }
}
