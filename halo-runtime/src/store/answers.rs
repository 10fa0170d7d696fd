//! Decides which open question an answer is for, and checks that the run can use the answer.

use halo_core::effect::{EffectKey, Question};
use halo_core::machine::read_verdict;
use halo_core::plan::question::{OpenQuestion, id};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};
use serde::Deserialize;

use super::{Error, Result};

/// What an `answered` event records.
#[derive(Deserialize)]
pub(crate) struct Given {
    pub answer: Value,
    /// Absent from the events of release 0.1.0.
    pub question: Option<String>,
}

/// Extracts the answers from these `--events` lines. Numbers keep their exact digits.
pub(crate) fn given<'a>(events: impl IntoIterator<Item = &'a str>) -> Vec<Given> {
    let answered = events.into_iter().filter(|line| line.starts_with(r#"{"event":"answered""#));
    answered.filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Finds the question that an answer is for: the `named` one, or else the oldest. An answer that names no question and
/// equals one of the `earlier` answers is refused, because it may have been sent twice.
pub(crate) fn addressed<'a>(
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

/// Checks that the run can use this answer. Call it before submitting the answer, so that a bad one leaves the question
/// open.
pub fn check_answer(question: &Question, answer: &Value) -> Result<(), Failure> {
    match question {
        Question::Yield { .. } | Question::Approval { .. } => read_verdict(answer).map(drop),
        Question::OutcomeUnknown { .. } => wants_retry(answer).map(drop),
        Question::Listen { .. } => Ok(()),
    }
}

/// Parses the answer to a question about a write with an unknown outcome: `true` for "retry", `false` for "fail". A
/// plain yes is rejected, because it could also mean "the write did happen".
pub(crate) fn wants_retry(answer: &Value) -> Result<bool, Failure> {
    match answer.get("action").unwrap_or(answer).as_str().map(str::trim) {
        Some("retry") => Ok(true),
        Some("fail") => Ok(false),
        _ => {
            let message = format!("an unknown outcome cannot be answered with {}", answer.describe());
            Err(Failure::new(ErrorKind::InputError, message).with_help(r#"answer "retry" or "fail""#))
        }
    }
}
