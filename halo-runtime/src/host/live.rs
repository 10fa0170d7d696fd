//! The host that reaches real models, tools and people, on tokio.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use halo_check::ir::ModelKind;
use halo_core::effect::{Answer, EffectKey, Question, Request, Response};
use halo_core::event::Event;
use halo_core::host::{Delivery, Host};
use halo_core::machine::StepMark;
use halo_core::plan::question::OpenQuestion;
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::RunContext;
use super::pacer::{Pacer, Release};
use crate::providers::batch::Ticket;
use crate::telemetry::RunSpans;

/// Asks the user a question. Returning `None` leaves the question open, and the run will pause.
pub(crate) type Asker = Arc<dyn Fn(OpenQuestion) -> BoxFuture<'static, Option<Value>> + Send + Sync>;

/// Dropping it cancels whatever is still running.
pub(crate) struct LiveHost {
    context: RunContext,
    asker: Option<Asker>,
    cancellation: CancellationToken,
    tasks: JoinSet<(EffectKey, Option<Response>)>,
    running: BTreeMap<EffectKey, AbortHandle>,
    /// Those of `running` that go through a provider's batch API.
    batched: BTreeSet<EffectKey>,
    pacer: Pacer,
    spans: RunSpans,
    /// The open questions, in the order they were asked. One that is also in `running` is waiting for the asker.
    questions: Vec<(EffectKey, Question)>,
    /// The time that each `@timeout` has left.
    deadlines: BTreeMap<EffectKey, Duration>,
    /// When elapsed time was last subtracted from the deadlines. `None` while their clock is stopped.
    ticking_since: Option<Instant>,
}

impl LiveHost {
    pub fn new(context: RunContext, asker: Option<Asker>, cancellation: CancellationToken) -> Self {
        Self {
            context,
            asker,
            cancellation,
            tasks: JoinSet::new(),
            running: BTreeMap::new(),
            batched: BTreeSet::new(),
            pacer: Pacer::default(),
            spans: RunSpans::default(),
            questions: Vec::new(),
            deadlines: BTreeMap::new(),
            ticking_since: None,
        }
    }

    /// Opens the run's span, which all its other spans then go under.
    pub fn traced(mut self, pipeline: &str) -> Self {
        let root = self.context.span();
        self.context.trace_parent = root.context.clone();
        self.spans = RunSpans::new(root, pipeline);
        self
    }

    /// Drops the span of a step that an earlier process ran.
    pub fn forget_step(&mut self, step: &EffectKey) {
        self.spans.forget(step);
    }

    /// Whether the request goes through a provider's batch API. `@timeout` does not count the wait for that.
    pub fn is_batched(&self, request: &Request) -> bool {
        self.context.layers.seat.is_some()
            && matches!(request, Request::Model(call) if call.model.kind == ModelKind::Api)
    }

    /// Cancels what is still running and waits until it is gone, child processes included.
    pub async fn shut_down(&mut self) {
        self.tasks.shutdown().await;
    }

    fn spawn(&mut self, key: EffectKey, work: impl Future<Output = Option<Response>> + Send + 'static) {
        let answered = key.clone();
        self.running.insert(key, self.tasks.spawn(async move { (answered, work.await) }));
    }

    fn perform(&mut self, key: EffectKey, request: Request) {
        let mut context = self.context.clone();
        context.trace_parent = self.spans.step_around(&key).cloned().or(context.trace_parent);
        if let Some(seat) = context.layers.seat.clone().filter(|_| self.is_batched(&request)) {
            context.ticket = Some(Ticket::new(seat, context.stream.run(), &key));
            self.batched.insert(key.clone());
        }
        self.spawn(key, async move { Some(context.perform(request).await) });
    }

    fn set_blocked_on(&self, effects: Option<usize>) {
        self.context.layers.seat.iter().for_each(|seat| seat.set_blocked_on(effects));
    }

    /// Subtracts the time since the last call from the deadlines, unless the run was only waiting for people or batches.
    fn tick(&mut self) {
        let now = Instant::now();
        let passed = self.ticking_since.map_or(Duration::ZERO, |since| now - since);
        self.deadlines.values_mut().for_each(|left| *left = left.saturating_sub(passed));
        let asking = self.questions.iter().filter(|(key, _)| self.running.contains_key(key)).count();
        self.ticking_since = (self.running.len() > asking + self.batched.len()).then_some(now);
    }
}

impl Host for LiveHost {
    fn start(&mut self, key: EffectKey, request: Request) {
        match request {
            Request::Deadline(duration) => {
                self.tick();
                self.deadlines.insert(key, duration);
            }
            Request::Ask(question) if self.context.layers.mocks.is_none() => {
                if let Some(asker) = &self.asker {
                    let answer = asker(OpenQuestion::of(&(key.clone(), question.clone())));
                    self.spawn(key.clone(), async move { answer.await.map(|value| Ok(Answer::Value(value))) });
                }
                self.questions.push((key, question));
            }
            request => {
                if let Some(request) = self.pacer.hold(&key, request) {
                    self.perform(key, request);
                }
            }
        }
    }

    fn cancel(&mut self, key: &EffectKey) {
        if let Some(task) = self.running.remove(key) {
            task.abort();
        }
        self.batched.remove(key);
        self.pacer.cancel(key);
        self.deadlines.remove(key);
        self.questions.retain(|(asked, _)| asked != key);
    }

    fn emit(&mut self, event: Event) {
        self.spans.observe(&event);
        self.context.stream.publish(event);
    }

    fn mark(&mut self, step: EffectKey, mark: StepMark) {
        let RunContext { services, stream, trace_parent, .. } = &self.context;
        self.spans.mark(step, mark, |outer| services.telemetry.span(outer.or(trace_parent.as_ref()), stream));
    }

    fn set_budget(&mut self, left: f64) {
        self.pacer.set_budget(left);
    }

    async fn next(&mut self) -> Delivery {
        loop {
            if self.cancellation.is_cancelled() {
                return Delivery::Cancelled;
            }
            while let Some(release) = self.pacer.release() {
                match release {
                    Release::Start(key, request) => self.perform(key, request),
                    Release::Refuse(key) => return Delivery::Answer(key, Ok(Answer::OverBudget)),
                }
            }
            self.tick();
            let soonest = self.deadlines.iter().min_by_key(|(_, left)| **left).map(|(key, left)| (key.clone(), *left));
            if let Some((key, Duration::ZERO)) = soonest {
                self.deadlines.remove(&key);
                return Delivery::Answer(key, Ok(Answer::Elapsed));
            }
            if self.running.is_empty() {
                return Delivery::Paused(self.questions.clone());
            }
            let wait = soonest.filter(|_| self.ticking_since.is_some()).map(|(_, left)| left);
            self.set_blocked_on(Some(self.running.len()));
            let joined = tokio::select! {
                joined = self.tasks.join_next() => joined,
                () = self.cancellation.cancelled() => None,
                () = async { tokio::time::sleep(wait.unwrap_or_default()).await }, if wait.is_some() => None,
            };
            self.set_blocked_on(None);
            match joined {
                Some(Ok((key, response))) => {
                    self.batched.remove(&key);
                    if let (Some(_), Some(response)) = (self.running.remove(&key), response) {
                        self.pacer.answered(&key, &response);
                        self.questions.retain(|(asked, _)| *asked != key);
                        return Delivery::Answer(key, response);
                    }
                }
                Some(Err(error)) if error.is_panic() => {
                    return Delivery::Broken(Failure::new(
                        ErrorKind::EvaluationError,
                        format!("internal error: {error}"),
                    ));
                }
                Some(Err(_)) | None => {}
            }
        }
    }
}
