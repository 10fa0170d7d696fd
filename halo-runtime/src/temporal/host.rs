//! The host inside a workflow: effects are activities and timers, and answers are signals.
//!
//! Temporal replays this code, so it reads only workflow time and polls in the order of the keys.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use temporalio_common::RetryPolicy;
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::{ActivityOptions, MemoValue, TimerOptions, WorkflowCancellationToken, WorkflowContext};

use super::activity::Effects;
use super::programs::Loaded;
use super::wire::{self, HISTORY_BYTES, HISTORY_EVENTS, MEMO_PAUSE, PAYLOAD_BYTES, Pause, Performed, Reply, refusal};
use super::workflow::{HaloRun, now, record};
use crate::effect::{Answer, EffectKey, Question, Request};
use crate::event::Event;
use crate::failure::Failure;
use crate::host::{Delivery, Host};
use crate::plan::Ending;
use crate::store::{Write, check_answer, wants_retry};

/// A worker that is silent for this long is lost.
const LOST_AFTER: Duration = Duration::from_secs(15);
/// For an effect that is safe to repeat. A call that kills its worker must not go on to kill them all.
const ATTEMPTS: u32 = 5;
/// Temporal wants a bound on every activity and timer. Halo's own timeouts are the real ones.
const LONGEST: Duration = Duration::from_secs(50 * 365 * 24 * 3600);
/// Temporal allows 2,000 pending activities.
const AT_ONCE: usize = 1000;
/// Scheduled, started and completed, for the activity and for the workflow task that follows it.
const EVENTS_PER_EFFECT: usize = 6;
/// Kept free for ending the run.
const SPARE_EVENTS: usize = 200;
/// The run's input and result, and a call's result that is on its way.
const SPARE_BYTES: usize = 3 * PAYLOAD_BYTES;
/// What the events of one effect take besides its payloads, generously.
const BYTES_PER_EFFECT: usize = 1500;
const MEMO_BYTES: usize = 32_000;

#[derive(Clone)]
enum Work {
    Sleep(Duration),
    /// With the time that it has left.
    Deadline(Duration),
    Activity {
        input: RawValue,
        write: Option<Write>,
    },
}

impl Work {
    fn bytes(&self) -> usize {
        if let Self::Activity { input, .. } = self { wire::bytes(input).len() } else { 0 }
    }
}

enum Done {
    Elapsed,
    Returned(RawValue),
    Lost(String),
}

struct Running<'a> {
    work: Work,
    since: SystemTime,
    cancellation: WorkflowCancellationToken,
    done: LocalBoxFuture<'a, Done>,
}

pub struct TemporalHost<'a> {
    context: &'a WorkflowContext<HaloRun>,
    loaded: Loaded,
    unstarted: VecDeque<(EffectKey, Work)>,
    /// The deadlines whose clock stands still, with the time that each has left.
    held: BTreeMap<EffectKey, Duration>,
    running: BTreeMap<EffectKey, Running<'a>>,
    finished: VecDeque<(EffectKey, Work, Done)>,
    /// The writes whose worker was lost, while a person decides about them.
    unknown: BTreeMap<EffectKey, Work>,
    /// The size of each open question.
    asked: BTreeMap<EffectKey, usize>,
    launched: u64,
    history_bytes: usize,
    refusal: Option<Failure>,
}

impl<'a> TemporalHost<'a> {
    pub fn new(context: &'a WorkflowContext<HaloRun>, loaded: Loaded) -> Self {
        Self {
            context,
            loaded,
            unstarted: VecDeque::new(),
            held: BTreeMap::new(),
            running: BTreeMap::new(),
            finished: VecDeque::new(),
            unknown: BTreeMap::new(),
            asked: BTreeMap::new(),
            launched: 0,
            history_bytes: 0,
            refusal: None,
        }
    }

    fn begin(&mut self, key: EffectKey, request: Request) -> Result<(), Failure> {
        match request {
            Request::Ask(question) => return self.ask(key, question),
            Request::Deadline(duration) => drop(self.held.insert(key, duration)),
            Request::Sleep(duration) => self.unstarted.push_back((key, Work::Sleep(duration))),
            request => {
                let write = Write::of(&self.loaded.program, &request);
                let input = wire::encode("a call", &wire::Effect { program: self.loaded.digest.clone(), request })?;
                self.unstarted.push_back((key, Work::Activity { input, write }));
            }
        }
        Ok(())
    }

    fn ask(&mut self, key: EffectKey, question: Question) -> Result<(), Failure> {
        let entry = (key.clone(), question);
        self.asked.insert(key, wire::bytes(&wire::encode("a question", &entry)?).len() + 100);
        let bytes: usize = self.asked.values().sum();
        if bytes > PAYLOAD_BYTES {
            return Err(wire::too_large("the list of open questions", bytes));
        }
        self.context.state_mut(|state| state.questions.push(entry));
        Ok(())
    }

    /// Starts what there is room for. One workflow task's commands travel in one message of at most 4 MB.
    fn launch_unstarted(&mut self) -> Result<(), Failure> {
        let mut bytes: usize = self.running.values().map(|running| running.work.bytes()).sum();
        let mut count = self.working();
        while let Some((key, work)) = self.unstarted.pop_front() {
            (bytes, count) = (bytes + work.bytes(), count + 1);
            if bytes > PAYLOAD_BYTES || count > AT_ONCE {
                self.unstarted.push_front((key, work));
                break;
            }
            self.launch(key, work)?;
        }
        Ok(())
    }

    fn working(&self) -> usize {
        self.running.values().filter(|running| !matches!(running.work, Work::Deadline(_))).count()
    }

    fn launch(&mut self, key: EffectKey, work: Work) -> Result<(), Failure> {
        self.history_bytes += work.bytes() + BYTES_PER_EFFECT;
        self.require_room()?;
        self.launched += 1;
        let (context, cancellation) = (self.context, WorkflowCancellationToken::new());
        let done = match &work {
            Work::Sleep(duration) | Work::Deadline(duration) => {
                let options = TimerOptions::builder((*duration).clamp(Duration::from_millis(1), LONGEST));
                context
                    .timer(options.cancellation_token(cancellation.clone()).build())
                    .map(|_| Done::Elapsed)
                    .boxed_local()
            }
            Work::Activity { input, write } => {
                // Temporal compares ids on replay, so an answer is never given to a request that reads differently.
                let id = format!("{}-{}", self.launched, wire::digest([key.0.as_bytes(), wire::bytes(input)]));
                let attempts = if write.is_some() { 1 } else { ATTEMPTS };
                let options = ActivityOptions::with_start_to_close_timeout(LONGEST)
                    .activity_id(id)
                    .heartbeat_timeout(LOST_AFTER)
                    .retry_policy(RetryPolicy::builder().maximum_attempts(attempts).build())
                    .cancellation_token(cancellation.clone())
                    // Else the worker that holds the workflow would take its calls ahead of idle ones.
                    .do_not_eagerly_execute(true)
                    .build();
                let result = context.execute_activity(Effects::perform, input.clone(), options);
                result
                    .map(|result| result.map_or_else(|error| Done::Lost(error.to_string()), Done::Returned))
                    .boxed_local()
            }
        };
        self.running.insert(key, Running { work, since: now(context), cancellation, done });
        Ok(())
    }

    /// Past these limits Temporal would terminate the workflow, and leave no ending.
    fn require_room(&self) -> Result<(), Failure> {
        let events = self.context.history_length() as usize + EVENTS_PER_EFFECT * (self.running.len() + 1);
        let limit = if events + SPARE_EVENTS > HISTORY_EVENTS {
            "51,200 events"
        } else if self.history_bytes + SPARE_BYTES > HISTORY_BYTES {
            "50 MB"
        } else {
            return Ok(());
        };
        Err(refusal(format!("the run has reached Temporal's limit of {limit} for one history"))
            .with_help("split the work into the rows of a batch: each row has a history of its own"))
    }

    /// Lets the deadlines run while there is work, and holds them while only questions are open.
    fn mind_the_clock(&mut self) -> Result<(), Failure> {
        let is_paused = self.working() == 0;
        if is_paused {
            for (key, deadline) in std::mem::take(&mut self.running) {
                deadline.cancellation.cancel();
                let passed = now(self.context).duration_since(deadline.since).unwrap_or_default();
                if let Work::Deadline(left) = deadline.work {
                    self.held.insert(key, left.saturating_sub(passed));
                }
            }
        } else {
            for (key, left) in std::mem::take(&mut self.held) {
                self.launch(key, Work::Deadline(left))?;
            }
        }
        self.show_pause(is_paused)
    }

    fn show_pause(&mut self, is_paused: bool) -> Result<(), Failure> {
        if self.context.state_mut(|state| std::mem::replace(&mut state.is_paused, is_paused)) == is_paused {
            return Ok(());
        }
        let mut memo = None;
        if is_paused {
            let (questions, usage) = self.context.state(|state| (state.questions.clone(), state.usage));
            self.emit(Event::TaskPaused { reason: Ending::Paused(questions.clone()).reason().unwrap_or_default() });
            let questions = if self.asked.values().sum::<usize>() <= MEMO_BYTES { questions } else { Vec::new() };
            let pause = wire::encode("the pause", &Pause { questions, usage })?;
            self.history_bytes += wire::bytes(&pause).len() + BYTES_PER_EFFECT;
            self.require_room()?;
            memo = Some(MemoValue::new(pause));
        }
        self.context.upsert_memo([(MEMO_PAUSE, memo)]).map_err(|error| refusal(error.to_string()))
    }

    /// `None` if the effect is still open.
    fn settle(&mut self, key: EffectKey, work: Work, done: Done) -> Result<Option<Delivery>, Failure> {
        let response = match (done, &work) {
            (Done::Elapsed, _) => Ok(Answer::Elapsed),
            (Done::Returned(result), _) => {
                self.history_bytes += wire::bytes(&result).len();
                let (response, events) = wire::decode::<Performed>("the result of a call", &result)??;
                events.into_iter().for_each(|event| self.emit(event));
                response
            }
            (Done::Lost(_), Work::Activity { write: Some(write), .. }) => {
                self.ask(key.clone(), write.question())?;
                self.unknown.insert(key, work);
                return Ok(None);
            }
            (Done::Lost(cause), _) => {
                return Err(refusal(format!("a call was lost with its worker {ATTEMPTS} times: {cause}")));
            }
        };
        Ok(Some(Delivery::Answer(key, response)))
    }

    /// Anyone may send a signal, so one that is of no use leaves a notice and changes nothing.
    fn accept(&mut self, signal: &RawValue) -> Result<Option<Delivery>, Failure> {
        self.history_bytes += wire::bytes(signal).len();
        let checked = wire::decode("the signal", signal).and_then(|Reply { key, answer }| {
            let is_meant = |(asked, _): &&(EffectKey, Question)| key.as_ref().is_none_or(|key| key == asked);
            let open = self.context.state(|state| state.questions.iter().find(is_meant).cloned());
            let (key, question) = open.ok_or_else(|| refusal("its question is not open"))?;
            check_answer(&question, &answer).map(|()| (key, answer))
        });
        let (key, answer) = match checked {
            Ok(checked) => checked,
            Err(failure) => {
                self.emit(Event::Notice { message: format!("an answer was not used: {}", failure.message) });
                return Ok(None);
            }
        };
        let cut_short = self.unknown.remove(&key);
        self.cancel(&key);
        self.show_pause(false)?;
        let Some(Work::Activity { input, write: Some(write) }) = cut_short else {
            return Ok(Some(Delivery::Answer(key, Ok(Answer::Value(answer)))));
        };
        if !wants_retry(&answer)? {
            return Ok(Some(Delivery::Answer(key, Err(write.given_up()))));
        }
        self.emit(write.repeated());
        self.unstarted.push_back((key, Work::Activity { input, write: Some(write) }));
        Ok(None)
    }

    /// Until an effect finishes, a signal comes or the workflow is cancelled.
    async fn wait(&mut self) {
        let context = self.context;
        let mut signalled = pin!(context.wait_condition(|state| !state.replies.is_empty()));
        let wait = poll_fn(|task| {
            self.running.retain(|key, running| {
                let Poll::Ready(done) = running.done.poll_unpin(task) else { return true };
                self.finished.push_back((key.clone(), running.work.clone(), done));
                false
            });
            if self.finished.is_empty() { signalled.as_mut().poll(task).map(drop) } else { Poll::Ready(()) }
        });
        wait.await;
    }

    async fn deliver(&mut self) -> Result<Delivery, Failure> {
        loop {
            self.refusal.take().map_or(Ok(()), Err)?;
            let delivery = if self.context.cancellation_token().is_cancelled() {
                Some(Delivery::Cancelled)
            } else if let Some((key, work, done)) = self.finished.pop_front() {
                self.settle(key, work, done)?
            } else if let Some(signal) = self.context.state_mut(|state| state.replies.pop_front()) {
                self.accept(&signal)?
            } else {
                self.launch_unstarted()?;
                self.mind_the_clock()?;
                self.wait().await;
                None
            };
            if let Some(delivery) = delivery {
                return Ok(delivery);
            }
        }
    }
}

impl Host for TemporalHost<'_> {
    fn start(&mut self, key: EffectKey, request: Request) {
        if let Err(failure) = self.begin(key, request) {
            self.refusal.get_or_insert(failure);
        }
    }

    fn cancel(&mut self, key: &EffectKey) {
        if let Some(running) = self.running.remove(key) {
            running.cancellation.cancel();
        }
        if self.asked.remove(key).is_some() {
            self.context.state_mut(|state| state.questions.retain(|(asked, _)| asked != key));
        }
        self.unstarted.retain(|(waiting, _)| waiting != key);
        self.finished.retain(|(finished, ..)| finished != key);
        self.held.remove(key);
        self.unknown.remove(key);
    }

    fn emit(&mut self, event: Event) {
        record(self.context, event);
    }

    async fn next(&mut self) -> Delivery {
        self.deliver().await.unwrap_or_else(Delivery::Broken)
    }
}
