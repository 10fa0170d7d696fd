//! Writes, which are effects that must not be repeated without asking a person, and the question and events used when a
//! crash interrupts one.

use halo_check::ir::Program;
use halo_core::ErrorKind;
use halo_core::effect::{EffectError, EffectKey, Question, Request};
use halo_core::event::Event;
use halo_core::plan::question;
use halo_core::tool::is_repeatable;
use halo_core::value::Value;

use crate::store::answers::Given;

#[derive(Clone)]
pub(crate) struct NonRepeatable {
    action: String,
    kind: ErrorKind,
    /// How many times a person has chosen to retry it.
    repeats: u32,
}

impl NonRepeatable {
    /// `None` for an effect that is safe to repeat.
    pub fn of(program: &Program, request: &Request) -> Option<Self> {
        let (action, kind) = match request {
            Request::Tool(call) if !is_repeatable(program, call) => {
                (format!("the call of `{}.{}`", program[call.tool].name, call.method), ErrorKind::ToolError)
            }
            Request::Driver(call) => {
                (format!("the work of `{}` on `{}`", call.model.id, call.step), ErrorKind::DriverError)
            }
            _ => return None,
        };
        Some(Self { action, kind, repeats: 0 })
    }

    /// Advances to the first attempt that none of these answers refers to, so that each attempt has its own question
    /// id.
    pub fn after(mut self, key: &EffectKey, answers: &[Given]) -> Self {
        while answers.iter().any(|given| given.question == Some(question::id(key, &self.question()))) {
            self.repeats += 1;
        }
        self
    }

    pub fn question(&self) -> Question {
        let action = match self.repeats {
            0 => self.action.clone(),
            repeats => format!("try {} of {}", repeats + 1, self.action),
        };
        Question::OutcomeUnknown { action }
    }

    pub fn answered(&self, key: &EffectKey, answer: &Value) -> Event {
        Event::Answered { answer: answer.clone(), question: Some(question::id(key, &self.question())) }
    }

    pub fn repeated(&self) -> Event {
        Event::Notice { message: format!("repeating {}, as a person chose", self.action) }
    }

    pub fn given_up(&self) -> EffectError {
        EffectError::new(
            self.kind,
            format!("{} was cut short with its outcome unknown, and a person failed it", self.action),
        )
    }
}
