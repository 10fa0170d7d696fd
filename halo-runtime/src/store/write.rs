//! An effect that must not be repeated unasked, and what is said when a crash cuts one short.

use halo_check::ir::Program;

use crate::effect::{Fault, Question, Request};
use crate::event::Event;
use crate::failure::ErrorKind;
use crate::tools;

#[derive(Clone)]
pub(crate) struct Write {
    action: String,
    kind: ErrorKind,
}

impl Write {
    /// `None` for an effect that is safe to repeat.
    pub fn of(program: &Program, request: &Request) -> Option<Self> {
        let (action, kind) = match request {
            Request::Tool(call) if !tools::is_repeatable(program, call) => {
                (format!("the call of `{}.{}`", program[call.tool].name, call.method), ErrorKind::ToolError)
            }
            Request::Driver(call) => {
                (format!("the work of `{}` on `{}`", call.model.id, call.step), ErrorKind::DriverError)
            }
            _ => return None,
        };
        Some(Self { action, kind })
    }

    pub fn question(&self) -> Question {
        Question::OutcomeUnknown { action: self.action.clone() }
    }

    pub fn repeated(&self) -> Event {
        Event::Notice { message: format!("repeating {}, as a person chose", self.action) }
    }

    pub fn given_up(&self) -> Fault {
        Fault::new(self.kind, format!("{} was cut short with its outcome unknown, and a person failed it", self.action))
    }
}
