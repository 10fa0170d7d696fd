//! Gives each question of a run an id, so that an answer can only reach the question that its sender saw.

use serde::Serialize;

use crate::digest::Hasher;
use crate::effect::{EffectKey, Question};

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
    // The same write can be interrupted several times under one key, and `action` tells the attempts apart.
    let occasion = if let Question::OutcomeUnknown { action } = question { action.as_str() } else { "" };
    let digest = Hasher::digest([key.0.as_bytes(), occasion.as_bytes()]);
    format!("{:012x}", u128::from_be_bytes(digest) >> 80)
}
