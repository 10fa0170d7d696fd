//! Tells a host where steps start and end, so that it can trace them. Marks are neither events nor stored.

use halo_check::ir::Call;

use super::frame::EffectPath;
use super::{Abort, Command, Flow, Run};
use crate::failure::ErrorKind;

pub enum StepMark {
    /// With the step's name.
    Started(String),
    Ended(Option<ErrorKind>),
    Cancelled,
}

/// Marks the step's end when it is dropped.
pub(super) struct OpenStep<'a> {
    run: &'a Run,
    place: &'a EffectPath,
    end: StepMark,
}

impl Run {
    /// `None` unless the host wants marks and the step calls an agent, a tool or a pipeline.
    pub(super) fn open_step<'a>(&'a self, call: &Call, place: &'a EffectPath) -> Option<OpenStep<'a>> {
        let name = match call {
            _ if !self.mailbox.marks_steps() => return None,
            Call::Agent(call) => &self.program[*call].step,
            Call::Tool(call) => &call.step,
            Call::Pipeline(callee, _) => &self.program[*callee].name,
            _ => return None,
        };
        self.mailbox.push(Command::Mark(place.key(), StepMark::Started(name.clone())));
        Some(OpenStep { run: self, place, end: StepMark::Cancelled })
    }
}

impl OpenStep<'_> {
    pub fn close(mut self, result: &Flow<()>) {
        self.end = StepMark::Ended(match result {
            Err(Abort::Failed(failure) | Abort::Fatal(failure)) => Some(failure.kind),
            Ok(()) | Err(Abort::Halted(_)) => None,
        });
    }
}

impl Drop for OpenStep<'_> {
    fn drop(&mut self) {
        let end = std::mem::replace(&mut self.end, StepMark::Cancelled);
        self.run.mailbox.push(Command::Mark(self.place.key(), end));
    }
}
