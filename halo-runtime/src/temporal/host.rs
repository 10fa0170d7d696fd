//! The host inside a workflow: effects are activities and timers, and answers are signals.
//!
//! Temporal replays this code, so it must be deterministic. It reads only workflow time, and iterates over its work in
//! key order.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use halo_core::Failure;
use halo_core::effect::{Answer, EffectKey, Question, Request};
use halo_core::event::Event;
use halo_core::host::{Delivery, Host};
use halo_core::plan::{Ending, question};
use halo_core::value::Value;
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::WorkflowContext;

use super::commands::{Commands, Done};
use super::history::{History, Ticket};
use super::past::Past;
use super::programs::Loaded;
use super::wire::{self, HISTORY_BYTES, HISTORY_EVENTS, PAYLOAD_BYTES, Pause, Performed, Reply, refusal};
use super::workflow::{HaloRun, cannot_follow, now, pack, record, unpack};
use crate::host::pacer::{Pacer, Release};
use crate::store::answers::{self, Given};
use crate::store::matching::ReplayError;
use crate::store::{NonRepeatable, check_answer, wants_retry};

/// The maximum attempts for an effect that is safe to repeat. It is limited so that a call that crashes its worker does
/// not go on to crash all of them.
const ATTEMPTS: u32 = 5;
/// Temporal allows 2,000 pending activities.
const AT_ONCE: usize = 1000;
/// An activity and the workflow task after it each add three history events: scheduled, started and completed.
const EVENTS_PER_EFFECT: usize = 6;
/// The history events reserved for ending the run.
const SPARE_EVENTS: usize = 200;
/// The history bytes reserved for the run's input, its result, and the result of one call in flight.
const SPARE_BYTES: usize = 3 * PAYLOAD_BYTES;
/// A generous estimate of the size of one effect's history events, not counting payloads.
const BYTES_PER_EFFECT: usize = 1500;
const MEMO_BYTES: usize = 32_000;

#[derive(Clone)]
enum Work {
    Sleep(Duration),
    /// A deadline, with its remaining time.
    Deadline(Duration),
    Activity {
        input: RawValue,
        write: Option<NonRepeatable>,
        /// The activity's ticket, if it is already in the history.
        stored: Option<Ticket>,
    },
}

impl Work {
    /// What it takes in a message and in the history. A larger input than a payload holds is only referred to there.
    fn bytes(&self) -> usize {
        match self {
            Self::Activity { input, .. } if wire::bytes(input).len() <= PAYLOAD_BYTES => wire::bytes(input).len(),
            _ => 0,
        }
    }
}

struct Running {
    work: Work,
    since: SystemTime,
    ticket: Ticket,
}

pub struct TemporalHost<'a> {
    context: &'a WorkflowContext<HaloRun>,
    loaded: Loaded,
    commands: Commands<'a>,
    past: Past,
    pacer: Pacer,
    /// The calls that wait for the pacer.
    paced: BTreeMap<EffectKey, Option<NonRepeatable>>,
    unstarted: VecDeque<(EffectKey, Work)>,
    /// The deadlines whose clock is stopped, each with its remaining time.
    held: BTreeMap<EffectKey, Duration>,
    running: BTreeMap<EffectKey, Running>,
    finished: VecDeque<(EffectKey, Work, Done)>,
    /// The writes whose worker was lost. They wait here until a person decides whether to retry them.
    unknown: BTreeMap<EffectKey, Work>,
    /// The size of each open question, in bytes.
    asked: BTreeMap<EffectKey, usize>,
    answers: Vec<Given>,
    history_bytes: usize,
    stop: Option<ReplayError>,
}

impl<'a> TemporalHost<'a> {
    pub fn new(context: &'a WorkflowContext<HaloRun>, loaded: Loaded, history: History, past: Past) -> Self {
        Self {
            context,
            loaded,
            commands: Commands::new(context, history),
            past,
            pacer: Pacer::default(),
            paced: BTreeMap::new(),
            unstarted: VecDeque::new(),
            held: BTreeMap::new(),
            running: BTreeMap::new(),
            finished: VecDeque::new(),
            unknown: BTreeMap::new(),
            asked: BTreeMap::new(),
            answers: Vec::new(),
            history_bytes: 0,
            stop: None,
        }
    }

    fn begin(&mut self, key: EffectKey, request: Request) -> Result<(), ReplayError> {
        match request {
            Request::Ask(question) => self.ask(key, question)?,
            Request::Deadline(duration) => drop(self.held.insert(key, duration)),
            Request::Sleep(duration) => self.unstarted.push_back((key, Work::Sleep(duration))),
            request => {
                let write = NonRepeatable::of(&self.loaded.program, &request);
                self.queue(key, request, write)?;
            }
        }
        Ok(())
    }

    fn queue(&mut self, key: EffectKey, request: Request, write: Option<NonRepeatable>) -> Result<(), ReplayError> {
        let stored = self.past.recall(&self.loaded.program, &key, &request)?;
        if stored.is_some() {
            // The history shows that this call started, so it does not wait. The pacer still counts it, so that it
            // treats the other calls as it did in the original run.
            self.pacer.hold(&key, request.clone());
            return self.enqueue(key, request, write, stored);
        }
        let Some(request) = self.pacer.hold(&key, request) else {
            self.paced.insert(key, write);
            return Ok(());
        };
        self.enqueue(key, request, write, None)
    }

    fn enqueue(
        &mut self,
        key: EffectKey,
        request: Request,
        write: Option<NonRepeatable>,
        stored: Option<Ticket>,
    ) -> Result<(), ReplayError> {
        let input = wire::encode_large("a call", &wire::Effect { program: self.loaded.digest.clone(), request })?;
        self.unstarted.push_back((key, Work::Activity { input, write, stored }));
        Ok(())
    }

    /// Queues the calls that the spending cap allows. Returns the key of a call that it refuses, if any.
    fn release_paced(&mut self) -> Result<Option<EffectKey>, ReplayError> {
        while let Some(release) = self.pacer.release() {
            let (Release::Start(key, _) | Release::Refuse(key)) = &release;
            match (self.paced.remove(key), release) {
                (Some(write), Release::Start(key, request)) => self.enqueue(key, request, write, None)?,
                (Some(_), Release::Refuse(key)) => return Ok(Some(key)),
                (None, _) => {}
            }
        }
        Ok(None)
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

    /// Starts as many waiting effects as the limits allow. The commands of one workflow task are sent in a single
    /// message of at most 4 MB.
    fn launch_unstarted(&mut self) -> Result<(), ReplayError> {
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

    fn launch(&mut self, key: EffectKey, work: Work) -> Result<(), ReplayError> {
        self.history_bytes += work.bytes() + BYTES_PER_EFFECT;
        self.require_room()?;
        let ticket = match &work {
            Work::Sleep(duration) | Work::Deadline(duration) => self.commands.timer(*duration),
            Work::Activity { stored: Some(ticket), .. } => *ticket,
            Work::Activity { input, write, .. } => {
                let input = pack(self.context, input.clone()).map_err(ReplayError::Diverged)?;
                self.commands.activity(&key, input, if write.is_some() { 1 } else { ATTEMPTS })
            }
        };
        self.running.insert(key, Running { work, since: now(self.context), ticket });
        Ok(())
    }

    /// Fails the run when its history nears Temporal's limits. Past them, Temporal would terminate the workflow and the
    /// run would have no ending.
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

    /// Runs the deadlines' clocks while there is work, and stops them while the run only waits for answers.
    fn update_deadlines(&mut self) -> Result<(), ReplayError> {
        let is_paused = self.working() == 0;
        if is_paused {
            for (key, deadline) in std::mem::take(&mut self.running) {
                self.commands.cancel(deadline.ticket);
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
        Ok(self.show_pause(is_paused)?)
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
            memo = Some(pause);
        }
        self.commands.show_pause(memo);
        Ok(())
    }

    /// Turns a finished activity or timer into a delivery for the machine. Returns `None` if the effect is still open.
    fn settle(&mut self, key: EffectKey, work: Work, done: Done) -> Result<Option<Delivery>, ReplayError> {
        if !matches!(done, Done::Returned(_)) {
            self.pacer.cancel(&key);
        }
        let response = match (done, &work) {
            (Done::Elapsed, _) => Ok(Answer::Elapsed),
            (Done::Returned(result), _) => {
                self.history_bytes += wire::bytes(&result).len();
                let result = unpack(self.context, result).map_err(ReplayError::Diverged)?;
                let (response, events) = wire::decode::<Performed>("the result of a call", &result)??;
                events.into_iter().for_each(|event| self.emit(event));
                self.pacer.answered(&key, &response);
                // A call replayed from the history may finish while the pacer still holds it.
                self.pacer.cancel(&key);
                response
            }
            (Done::Lost(_) | Done::Withdrawn, Work::Activity { write: Some(write), .. }) => {
                self.ask(key.clone(), write.question())?;
                self.unknown.insert(key, work);
                return Ok(None);
            }
            (Done::Withdrawn, Work::Activity { input, .. }) => {
                self.queue(key, request_in(input)?, None)?;
                return Ok(None);
            }
            (Done::Withdrawn, _) => {
                self.unstarted.push_back((key, work));
                return Ok(None);
            }
            (Done::Lost(cause), _) => {
                return Err(refusal(format!("a call was lost with its worker {ATTEMPTS} times: {cause}")).into());
            }
        };
        Ok(Some(Delivery::Answer(key, response)))
    }

    /// Handles an answer signal. Anyone can send a signal, so an unusable one only produces a notice.
    fn accept(&mut self, signal: &RawValue) -> Result<Option<Delivery>, ReplayError> {
        self.history_bytes += wire::bytes(signal).len();
        let (key, answer) = match wire::decode("the signal", signal).and_then(|reply| self.check(reply)) {
            Ok(checked) => checked,
            Err(failure) => {
                self.emit(Event::Notice { message: format!("an answer was not used: {}", failure.message) });
                return Ok(None);
            }
        };
        self.context.state_mut(|state| state.stored_pause.clear());
        let cut_short = self.unknown.remove(&key);
        self.cancel(&key);
        self.show_pause(false)?;
        let Some(Work::Activity { input, write: Some(write), .. }) = cut_short else {
            return Ok(Some(Delivery::Answer(key, Ok(Answer::Value(answer)))));
        };
        self.emit(write.answered(&key, &answer));
        if !wants_retry(&answer)? {
            return Ok(Some(Delivery::Answer(key, Err(write.given_up()))));
        }
        self.emit(write.repeated());
        let write = write.after(&key, &self.answers);
        self.queue(key, request_in(&input)?, Some(write))?;
        Ok(None)
    }

    /// Validates a reply, and returns the key of the question that it answers together with the answer.
    fn check(&mut self, Reply { key, question: id, answer }: Reply) -> Result<(EffectKey, Value), Failure> {
        let mut open = self.context.state(|state| state.questions.clone());
        open.retain(|(asked, _)| key.as_ref().is_none_or(|key| key == asked));
        // A history written by Halo 0.1.0 may hold the same answer twice, and both were used.
        let may_repeat = key.is_some() || self.loaded.program.files.iter().all(|file| file.edition.is_first());
        let earlier = if may_repeat { &[] } else { &self.answers[..] };
        let addressed = answers::addressed(&open, id.as_deref(), &answer, earlier);
        let addressed @ (key, question) = addressed.map_err(|error| refusal(error.to_string()))?;
        if self.past.matcher.is_in_doubt() && !self.was_shown(addressed) {
            return Err(refusal("its question has changed, as this version of Halo reads a stored reply differently"));
        }
        check_answer(question, &answer)?;
        self.answers.push(Given { answer: answer.clone(), question: Some(question::id(key, question)) });
        Ok((key.clone(), answer))
    }

    /// Returns `false` if the pause stored in the history showed the user different questions.
    fn was_shown(&self, question: &(EffectKey, Question)) -> bool {
        let json = |question: &(EffectKey, Question)| serde_json::to_string(question).ok();
        self.context.state(|state| {
            state.stored_pause.is_empty() || state.stored_pause.iter().any(|shown| json(shown) == json(question))
        })
    }

    /// Collects the effects that have finished, and returns whether there are any.
    fn collect(&mut self, task: &mut Context) -> bool {
        self.commands.poll(task);
        self.running.retain(|key, running| {
            let Some(done) = self.commands.take(running.ticket) else { return true };
            self.finished.push_back((key.clone(), running.work.clone(), done));
            false
        });
        !self.finished.is_empty()
    }

    /// Waits until an effect finishes, a signal arrives or the workflow is cancelled.
    async fn wait(&mut self) -> Result<(), ReplayError> {
        let context = self.context;
        let mut signalled = pin!(context.wait_condition(|state| !state.replies.is_empty()));
        let wait = poll_fn(|task| {
            if self.collect(task) || signalled.as_mut().poll(task).is_ready() {
                return Poll::Ready(Ok(()));
            }
            if self.commands.is_live() {
                self.past.matcher.allow_new_work()?;
            }
            self.commands.give()?;
            if self.collect(task) { Poll::Ready(Ok(())) } else { Poll::Pending }
        });
        wait.await
    }

    /// Replays the rest of the history, because a workflow cannot end before its history does. Call it once the run has
    /// ended.
    pub async fn finish(&mut self) -> Result<(), Failure> {
        if !self.commands.may_end()
            && let Err(ReplayError::Diverged(cause)) = self.past.matcher.allow_early_end()
        {
            return cannot_follow(self.context, &cause).await;
        }
        let follow = poll_fn(|task| {
            self.commands.poll(task);
            self.commands.give()?;
            if self.commands.may_end() { Poll::Ready(Ok(())) } else { Poll::Pending }
        });
        follow.await
    }

    async fn deliver(&mut self) -> Result<Delivery, ReplayError> {
        loop {
            self.stop.take().map_or(Ok(()), Err)?;
            let delivery = if self.context.cancellation_token().is_cancelled() {
                Some(Delivery::Cancelled)
            } else if let Some((key, work, done)) = self.finished.pop_front() {
                self.settle(key, work, done)?
            } else if let Some(signal) = self.context.state_mut(|state| state.replies.pop_front()) {
                self.accept(&signal)?
            } else if let Some(key) = self.release_paced()? {
                Some(Delivery::Answer(key, Ok(Answer::OverBudget)))
            } else {
                self.launch_unstarted()?;
                self.update_deadlines()?;
                self.wait().await?;
                None
            };
            if let Some(delivery) = delivery {
                return Ok(delivery);
            }
        }
    }
}

fn request_in(input: &RawValue) -> Result<Request, Failure> {
    wire::decode("a call", input).map(|effect: wire::Effect| effect.request)
}

impl Host for TemporalHost<'_> {
    fn start(&mut self, key: EffectKey, request: Request) {
        if let Err(stop) = self.begin(key, request) {
            self.stop.get_or_insert(stop);
        }
    }

    fn cancel(&mut self, key: &EffectKey) {
        if let Some(running) = self.running.remove(key) {
            self.commands.cancel(running.ticket);
        }
        if self.asked.remove(key).is_some() {
            self.context.state_mut(|state| state.questions.retain(|(asked, _)| asked != key));
        }
        self.unstarted.retain(|(waiting, _)| waiting != key);
        self.finished.retain(|(finished, ..)| finished != key);
        self.pacer.cancel(key);
        self.paced.remove(key);
        self.held.remove(key);
        self.unknown.remove(key);
    }

    fn emit(&mut self, event: Event) {
        self.past.matcher.observe(&event);
        record(self.context, event);
    }

    fn set_budget(&mut self, left: f64) {
        self.pacer.set_budget(left);
    }

    async fn next(&mut self) -> Delivery {
        match self.deliver().await {
            Ok(delivery) => delivery,
            Err(ReplayError::Fails(failure)) => Delivery::Broken(failure),
            Err(ReplayError::Diverged(cause)) => cannot_follow(self.context, &cause).await,
        }
    }
}
