//! A host carries out the machine's effects. The mock host is here, and those that do I/O are outside this crate.

mod mock;

use crate::effect::{EffectKey, Question, Request, Response};
use crate::event::Event;
use crate::failure::Failure;
use crate::machine::{Command, Machine, StepMark};
use crate::plan::Ending;
pub(crate) use mock::MockHost;
pub use mock::{Fallback, MockTurns};

pub trait Host {
    fn start(&mut self, key: EffectKey, request: Request);

    /// The effect's answer is no longer wanted, and must not be delivered.
    fn cancel(&mut self, key: &EffectKey);

    fn emit(&mut self, event: Event);

    /// Called only for a machine that [marks its steps](Machine::mark_steps).
    fn mark(&mut self, _step: EffectKey, _mark: StepMark) {}

    /// Tells the host how many US dollars are left under the run's spending cap, so that it can pace its paid calls.
    fn set_budget(&mut self, _left: f64) {}

    /// Waits for the next delivery. This must be cancel-safe: dropping the future loses nothing.
    fn next(&mut self) -> impl Future<Output = Delivery>;
}

pub enum Delivery {
    Answer(EffectKey, Response),
    /// Only these questions are left, and nobody is here to answer them.
    Paused(Vec<(EffectKey, Question)>),
    Cancelled,
    /// The host itself cannot go on.
    Broken(Failure),
}

/// Runs the machine on a host until it ends or pauses. The last event says which.
pub async fn drive(mut machine: Machine, host: &mut impl Host) -> Ending {
    let mut commands = machine.start();
    let ending = 'run: loop {
        if let Some(left) = machine.budget() {
            host.set_budget(left);
        }
        for command in commands {
            match command {
                Command::Start(key, request) => host.start(key, request),
                Command::Cancel(key) => host.cancel(&key),
                Command::Emit(event) => host.emit(event),
                Command::Mark(step, mark) => host.mark(step, mark),
                Command::Finish(ending) => break 'run ending,
            }
        }
        commands = match host.next().await {
            Delivery::Answer(key, response) => machine.answer(&key, response),
            Delivery::Paused(questions) => break Ending::Paused(questions),
            Delivery::Cancelled => machine.stop(Ending::Halted(Ending::CANCELLED.into())),
            Delivery::Broken(failure) => machine.stop(Ending::Failed(failure)),
        };
    };
    let reason = ending.reason().unwrap_or_default();
    host.emit(match &ending {
        Ending::Completed(_) => Event::TaskCompleted,
        Ending::Failed(error) => Event::TaskFailed { error: error.clone() },
        Ending::Halted(_) => Event::TaskHalted { reason },
        Ending::Paused(_) => Event::TaskPaused { reason },
    });
    ending
}
