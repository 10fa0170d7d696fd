//! Names a run's questions, so that an answer reaches the one that its sender saw and no other.

use serde::{Deserialize, Serialize};

use crate::effect::{EffectKey, Question};
use crate::store::{Error, Hasher, Result};
use crate::value::Value;

/// A question as callers see it.
#[derive(Clone, Debug, Serialize)]
pub struct OpenQuestion {
    pub id: String,
    pub text: String,
    #[serde(flatten)]
    pub question: Question,
}

impl OpenQuestion {
    pub fn of((key, question): &(EffectKey, Question)) -> Self {
        Self { id: id(key, question), text: question.to_string(), question: question.clone() }
    }
}

/// Unique in a run, and the same in every process that runs it.
pub fn id(key: &EffectKey, question: &Question) -> String {
    // One write can be cut short several times, and its `action` says which try it was.
    let occasion = if let Question::OutcomeUnknown { action } = question { action.as_str() } else { "" };
    let digest = Hasher::digest([key.0.as_bytes(), occasion.as_bytes()]);
    format!("{:012x}", u128::from_be_bytes(digest) >> 80)
}

/// What an `answered` event records.
#[derive(Deserialize)]
pub struct Given {
    pub answer: Value,
    /// Absent from the events of release 0.1.0.
    pub question: Option<String>,
}

/// The answers among these lines of `--events`, with every digit.
pub fn given<'a>(events: impl IntoIterator<Item = &'a str>) -> Vec<Given> {
    let answered = events.into_iter().filter(|line| line.starts_with(r#"{"event":"answered""#));
    answered.filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The question that an answer is for: the `named` one, or else the oldest. An answer that names
/// none and is among the `earlier` ones may have been sent twice, and is refused.
pub fn addressed<'a>(
    open: &'a [(EffectKey, Question)],
    named: Option<&str>,
    answer: &Value,
    earlier: &[Given],
) -> Result<&'a (EffectKey, Question)> {
    let found = open.iter().find(|(key, question)| named.is_none_or(|named| named == id(key, question)));
    let refusal = match (found, named) {
        (Some(oldest), None) if earlier.iter().any(|given| given.answer == *answer) => {
            let OpenQuestion { id, text, .. } = OpenQuestion::of(oldest);
            format!(
                "the task has had this answer before, so it may have been sent twice; \
                 if it is meant for {text:?}, send it with that question's id, {id}"
            )
        }
        (Some(found), _) => return Ok(found),
        (None, Some(named)) if earlier.iter().any(|given| given.question.as_deref() == Some(named)) => {
            format!("question {named} is closed: it has been answered")
        }
        (None, Some(named)) => format!("question {named} is closed, or was never asked"),
        (None, None) => "no question is open".into(),
    };
    Err(Error::Conflict(refusal))
}
