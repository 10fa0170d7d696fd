//! Runs a pipeline once for an evaluation: with its mocks and its guards, and metered.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use halo_check::ir::{Mock, MockTarget, Program};
use halo_core::effect::{Request, Response};
use halo_core::event::{DriverOutcome, Event};
use halo_core::host::MockTurns;
use halo_core::plan::Ending;
use halo_core::scoring::effects::{may_write, refused_pause, refused_write};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};
use tokio_util::sync::CancellationToken;

use super::Evaluation;
use crate::job::Job;
use crate::mutex::lock;

/// What all evaluations of one command have cost, in US dollars. Clones share the sum.
#[derive(Clone, Default)]
pub struct Spending {
    pub(super) cap: Option<f64>,
    spent: Arc<Mutex<f64>>,
}

impl Spending {
    /// No run starts once the cap is reached.
    pub fn new(cap: Option<f64>) -> Self {
        Self { cap, ..Self::default() }
    }

    pub fn spent(&self) -> f64 {
        *lock(&self.spent)
    }
}

pub(super) struct Metered {
    /// The result, or why there is none.
    pub output: Result<Value, String>,
    pub cost: f64,
    pub cache_hits: u64,
    pub milliseconds: f64,
    /// The models whose replies were accepted.
    pub answered_by: BTreeSet<String>,
}

/// What one run's layers and listener share.
struct Watch {
    program: Arc<Program>,
    mocks: Vec<Mock>,
    allows_writes: bool,
    cancellation: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    turns: MockTurns,
    cost: f64,
    cache_hits: u64,
    answered_by: BTreeSet<String>,
    /// Why the whole evaluation has to stop.
    fault: Option<Failure>,
}

impl Watch {
    /// `None` lets the request be carried out.
    fn intercept(&self, request: &Request) -> Option<Response> {
        if let Request::ListTools(tool) = request
            && !self.mocks.iter().any(|mock| mock.target == MockTarget::Tool(*tool, None))
        {
            return None;
        }
        let mocked = lock(&self.state).turns.respond(&self.program, &self.mocks, request);
        let refusal = match (mocked, request) {
            (_, Request::Sleep(_) | Request::Deadline(_)) => return None,
            (Ok(response), _) => return Some(response),
            (Err(target), Request::Ask(_)) => refused_pause(&target),
            (Err(target), Request::Tool(call))
                if !self.allows_writes && may_write(&self.program, call.tool, &call.method) =>
            {
                refused_write(&target)
            }
            (Err(_), _) => return None,
        };
        self.stop(&refusal);
        Some(Err(refusal.into()))
    }

    fn stop(&self, fault: &Failure) {
        lock(&self.state).fault.get_or_insert_with(|| fault.clone());
        self.cancellation.cancel();
    }

    fn hear(&self, event: &Event, spending: &Spending) {
        match event {
            Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } => {
                lock(&self.state).cost += usage.cost.unwrap_or(0.0);
                *lock(&spending.spent) += usage.cost.unwrap_or(0.0);
            }
            Event::ReplyReused { .. } => lock(&self.state).cache_hits += 1,
            Event::DriverFinished { site, outcome: DriverOutcome::Success } => {
                lock(&self.state).answered_by.insert(site.model.clone());
            }
            _ => {}
        }
    }
}

impl Evaluation<'_> {
    /// An error is not the row's: it stops the evaluation.
    pub(super) async fn run_once(&self, job: Job, sample: u32) -> Result<Metered, Failure> {
        let spending = self.options.spending.clone();
        if spending.cap.is_some_and(|cap| spending.spent() >= cap) {
            let help = "the same command goes on from here, and pays only for replies that are not cached";
            return Err(Failure::new(ErrorKind::PolicyViolation, "the evaluation has reached --max-spend")
                .with_optional_help(self.options.cache.as_ref().map(|_| help.into())));
        }
        let watch = Arc::new(Watch {
            program: self.program.ir().clone(),
            mocks: self.mocks().to_vec(),
            allows_writes: self.options.allows_writes,
            cancellation: CancellationToken::new(),
            state: Mutex::default(),
        });
        let [mocking, hearing, missing] = [(); 3].map(|()| watch.clone());
        let runtime = self.program.runtime().clone();
        let listener = runtime.listener.clone();
        let runtime = runtime
            .with_cancellation(watch.cancellation.clone())
            .with_mocks(move |request| mocking.intercept(request))
            .on_event(move |event| {
                hearing.hear(&event.record().event, &spending);
                listener(event.record());
            })
            // A miss of an offline cache says nothing about the model, so it must not count as a failed row.
            .with_cache(move |request, next| {
                let watch = missing.clone();
                async move {
                    next.run(request).await.inspect_err(|error| _ = error.fatal.then(|| watch.stop(&error.failure)))
                }
            });
        let runtime =
            self.options.cache.iter().fold(runtime, |it, cache| it.with_reply_cache(cache.clone().sample(sample)));

        let started = Instant::now();
        let ending = runtime.execute(job, None).await?;
        let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
        let State { cost, cache_hits, answered_by, fault, .. } = std::mem::take(&mut *lock(&watch.state));
        let output = match ending {
            Ending::Completed(completion) => Ok(completion.output),
            Ending::Failed(Failure { kind, message, issues, .. }) => {
                Err(format!("{kind}: {message}{}", issues.first().map(|it| format!(": {it}")).unwrap_or_default()))
            }
            other => Err(format!("{}: {}", other.status(), other.reason().unwrap_or_default())),
        };
        fault.map_or(Ok(Metered { output, cost, cache_hits, milliseconds, answered_by }), Err)
    }
}
