//! The interpreter: a deterministic step machine. Given an answer, it returns commands.
//!
//! It is written as `async` code, but nothing here uses tokio, a clock, randomness or hash-map
//! order. [`Machine`] polls the run by hand, and the only thing a run can wait for is an effect.
//! So the same answers in the same order always give the same commands, which is what lets a
//! journal resume a run and Temporal replay one.

mod agent;
mod attachments;
mod boundary;
mod choices;
mod compose;
mod conversation;
mod frame;
mod gathering;
mod guards;
mod mailbox;
mod marks;
mod people;
mod pipeline;
mod reply;
mod retry;
mod step;
mod tool_use;
mod turns;
mod typed_tools;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures::FutureExt;
use futures::future::BoxFuture;
use halo_check::ir::{CallId, Program};

use crate::blame::Cause;
use crate::effect::{EffectKey, Model, OfferedTool, Origin, Request, Response};
use crate::event::Event;
use crate::failure::{ErrorKind, Failure};
use crate::plan::{Ending, Plan, max_spend};
use crate::value::Value;
pub use boundary::check_args;
use frame::{EffectPath, LatestCall, PathSegment};
use mailbox::Mailbox;
pub use marks::StepMark;
pub use people::read_verdict;

pub enum Command {
    Start(EffectKey, Request),
    Cancel(EffectKey),
    Emit(Event),
    /// Only after [`Machine::mark_steps`]. The keys of the step's effects start with this key.
    Mark(EffectKey, StepMark),
    /// Always the last command. It never holds [`Ending::Paused`], because only a host can tell that a run is paused.
    Finish(Ending),
}

/// A tool call that a CLI agent chose.
pub struct BridgedCall {
    pub call: CallId,
    pub tool: OfferedTool,
    pub args: Value,
    pub depth: usize,
    /// That of the CLI's request.
    pub origin: Origin,
    /// Counts that request's tool calls.
    pub number: usize,
    /// What was left under `MaxSpend` when the CLI started, less what its earlier tool calls have cost.
    pub budget: Option<f64>,
    /// Whether a secret has been masked so far in the run. All tool calls of the CLI share this flag.
    pub has_masked: Arc<AtomicBool>,
}

pub struct Machine {
    mailbox: Arc<Mailbox>,
    /// `None` once the run has ended.
    body: Option<BoxFuture<'static, Flow<Value>>>,
    woken: Arc<Woken>,
    max_spend: Option<f64>,
}

/// The state that all parts of one run share.
struct Run {
    program: Arc<Program>,
    models: Arc<[Model]>,
    mailbox: Arc<Mailbox>,
    /// The lowest `MaxSpend` of any call that the run can reach, or `--max-spend` if that is lower.
    max_spend: Option<f64>,
    /// A secret has been masked in some result, so `[masked]` in a value may stand for data.
    has_masked: Arc<AtomicBool>,
    /// Whether any schema has a `@check`. If none has, no value needs a second walk.
    has_checks: bool,
    /// Replies that do not match their expected type, and are in lists that have not been validated yet.
    mismatched_replies: Mutex<Vec<Arc<LatestCall>>>,
}

/// Why evaluation cannot go on.
enum Abort {
    Failed(Box<Failure>),
    /// A failure that `catch` and `@cascade` must not see, such as `MaxSpend`.
    Fatal(Box<Failure>),
    Halted(String),
}

type Flow<T> = Result<T, Abort>;

impl From<Failure> for Abort {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

impl Abort {
    fn at(self, span: halo_syntax::Span) -> Self {
        match self {
            Self::Failed(failure) => failure.at(span).into(),
            Self::Fatal(failure) => Self::Fatal(Box::new(failure.at(span))),
            halted => halted,
        }
    }
}

/// The error for an answer of the wrong kind, which only a damaged journal can produce.
fn unexpected_answer() -> Abort {
    Abort::Fatal(Box::new(Failure::new(ErrorKind::InputError, "a stored answer does not belong to its request")))
}

impl Machine {
    pub fn new(program: Arc<Program>, plan: Plan) -> Self {
        let caps = max_spend(&program, plan.pipeline).into_iter();
        let max_spend = caps.chain(plan.models.iter().filter_map(|model| model.max_spend)).reduce(f64::min);
        Self::with_body(program, plan.models, max_spend, Arc::default(), |run| {
            async move {
                let name = &run.program[plan.pipeline].name;
                run.emit(Event::TaskStarted { pipeline: name.clone() });
                let args = boundary::named_args(&run.program, plan.pipeline, &plan.args, ErrorKind::InputError)?;
                Ok(run.pipeline(plan.pipeline, args, &EffectPath::root(0), None).await?.current)
            }
            .boxed()
        })
    }

    pub fn for_tool_call(program: Arc<Program>, models: Arc<[Model]>, call: BridgedCall) -> Self {
        Self::with_body(program, models, call.budget, call.has_masked.clone(), |run| {
            async move {
                let (agent_call, mut found) = (&run.program[call.call], Vec::new());
                let Origin { call: outer, item, attempt, .. } = call.origin;
                let place = EffectPath::root(call.depth).child(outer).numbered("attempt", attempt);
                let place = item.into_iter().map(PathSegment::Item).fold(place, EffectPath::after);
                let place = place.numbered("call", call.number);
                let result = run.chosen_call(agent_call, &call.tool, call.args, &place).await?;
                // The host shows the pictures. This fails the call if a page can be shown in no way.
                crate::document::as_texts("", &result, &mut found);
                run.attachments(agent_call, &found.into_iter().map(|(_, document)| document).collect::<Vec<_>>())?;
                Ok(result)
            }
            .boxed()
        })
    }

    fn with_body(
        program: Arc<Program>,
        models: Arc<[Model]>,
        max_spend: Option<f64>,
        has_masked: Arc<AtomicBool>,
        body: impl FnOnce(Run) -> BoxFuture<'static, Flow<Value>>,
    ) -> Self {
        let mailbox = Arc::new(Mailbox::default());
        let body = body(Run {
            has_checks: program.types.any_schema(|schema| !schema.checks.is_empty()),
            program,
            models,
            mailbox: mailbox.clone(),
            max_spend,
            has_masked,
            mismatched_replies: Mutex::default(),
        });
        Self { mailbox, body: Some(body), woken: Arc::default(), max_spend }
    }

    /// What is left under the run's cap, in US dollars, if it has one.
    pub fn budget(&self) -> Option<f64> {
        self.max_spend.map(|cap| cap - self.mailbox.spent())
    }

    /// Has the machine say where each step starts and ends.
    pub fn mark_steps(&mut self) {
        self.mailbox.mark_steps();
    }

    pub fn start(&mut self) -> Vec<Command> {
        self.advance()
    }

    /// Delivers an effect's answer, and returns the next commands. An answer that nothing is waiting for is ignored.
    pub fn answer(&mut self, key: &EffectKey, response: Response) -> Vec<Command> {
        self.mailbox.deliver(key, response);
        self.advance()
    }

    /// Ends the run from outside, cancelling every effect that it waits for.
    pub fn stop(&mut self, ending: Ending) -> Vec<Command> {
        self.body = None;
        self.mailbox.push(Command::Finish(ending));
        self.mailbox.take_commands()
    }

    /// `is_limit` says that the run has used up its time or its money.
    fn fail(&mut self, is_limit: bool, failure: Failure) -> Vec<Command> {
        let mut blame = self.mailbox.take_blame();
        if is_limit {
            blame.cause = Cause::Outage;
        }
        self.stop(Ending::Failed(Failure { blame: Some(Box::new(blame)), ..failure }))
    }

    fn advance(&mut self) -> Vec<Command> {
        let waker = Waker::from(self.woken.clone());
        while let Some(body) = &mut self.body {
            self.woken.0.store(false, Ordering::Relaxed);
            match body.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(Ok(output)) => return self.stop(Ending::Completed(self.mailbox.complete(output))),
                Poll::Ready(Err(Abort::Failed(failure))) => {
                    return self.fail(failure.kind == ErrorKind::TimeoutError, *failure);
                }
                Poll::Ready(Err(Abort::Fatal(failure))) => {
                    return self.fail(failure.kind == ErrorKind::PolicyViolation, *failure);
                }
                Poll::Ready(Err(Abort::Halted(reason))) => return self.stop(Ending::Halted(reason)),
                // A set of parallel branches sometimes yields for fairness and wakes itself at once, so poll again.
                Poll::Pending if self.woken.0.load(Ordering::Relaxed) => {}
                Poll::Pending => break,
            }
        }
        self.mailbox.take_commands()
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Run {
    fn emit(&self, event: Event) {
        self.mailbox.push(Command::Emit(event));
    }

    async fn perform(&self, place: &EffectPath, request: Request) -> Response {
        self.mailbox.start(place.key(), request).await
    }
}
