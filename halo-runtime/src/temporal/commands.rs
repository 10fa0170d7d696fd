//! Issues all of a workflow's commands to Temporal: activities, timers, cancellations and memo updates.
//!
//! During a replay this reissues the commands of the history, each in its original workflow task, regardless of what
//! the run requests. The run collects their results by ticket. Any other request waits for the first new workflow task.
//! A version of Halo that executes a run differently can therefore still replay its history.

use std::collections::{BTreeMap, BTreeSet};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use halo_core::Failure;
use halo_core::effect::EffectKey;
use temporalio_common::RetryPolicy;
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::{ActivityOptions, MemoValue, TimerOptions, WorkflowCancellationToken, WorkflowContext};

use super::activity::Effects;
use super::history::{Command, History, Ticket};
use super::wire::{self, MEMO_PAUSE, Pause, refusal};
use super::workflow::HaloRun;

/// The heartbeat timeout. A worker that sends no heartbeat for this long is considered lost.
const LOST_AFTER: Duration = Duration::from_secs(15);
/// Temporal requires a time limit on every activity and timer. This one is effectively infinite, so that Halo's own
/// timeouts apply.
const LONGEST: Duration = Duration::from_secs(50 * 365 * 24 * 3600);

pub enum Done {
    Elapsed,
    Returned(RawValue),
    Lost(String),
    /// The history cancelled this command, although the replayed run is still waiting for it.
    Withdrawn,
}

enum Order {
    Timer(Duration),
    Activity { id: String, input: RawValue, attempts: u32 },
}

struct Open<'a> {
    cancellation: WorkflowCancellationToken,
    done: LocalBoxFuture<'a, Done>,
}

pub struct Commands<'a> {
    context: &'a WorkflowContext<HaloRun>,
    history: History,
    is_live: bool,
    ordered: BTreeMap<Ticket, Order>,
    open: BTreeMap<Ticket, Open<'a>>,
    done: BTreeMap<Ticket, Done>,
    unwanted: BTreeSet<Ticket>,
    timers_started: u32,
    /// The value that the memo's pause entry should have.
    pause: Option<RawValue>,
    memo_is_outdated: bool,
}

/// Returns the digest of a key and an input, which forms the end of an activity's id. The history does not hold the key
/// in any other form.
pub fn seal(key: &EffectKey, input: &RawValue) -> String {
    wire::digest([key.0.as_bytes(), wire::bytes(input)])
}

impl<'a> Commands<'a> {
    pub fn new(context: &'a WorkflowContext<HaloRun>, history: History) -> Self {
        let (ordered, open, done, unwanted) = Default::default();
        let (is_live, timers_started, pause, memo_is_outdated) = Default::default();
        Self { context, history, is_live, ordered, open, done, unwanted, timers_started, pause, memo_is_outdated }
    }

    /// Whether the replay of the history has finished. Once true, it stays true.
    pub fn is_live(&mut self) -> bool {
        self.is_live |= !self.context.is_replaying() && self.position() > self.history.last_task;
        self.is_live
    }

    pub fn may_end(&mut self) -> bool {
        self.is_live() || self.history.has_ending && self.position() >= self.history.last_task
    }

    fn position(&self) -> i64 {
        self.context.history_length().into()
    }

    /// Starts a timer. The history does not record what a timer is for, so any stored timer of the same duration is
    /// reused.
    pub fn timer(&mut self, duration: Duration) -> Ticket {
        let duration = duration.clamp(Duration::from_millis(1), LONGEST);
        let stored = self.history.timers.iter().position(|(_, stored)| *stored == duration);
        match stored.and_then(|index| self.history.timers.remove(index)) {
            Some((ticket, _)) => ticket,
            None => self.order(Order::Timer(duration)),
        }
    }

    pub fn activity(&mut self, key: &EffectKey, input: RawValue, attempts: u32) -> Ticket {
        let id = format!("{}-{}", self.history.tickets + 1, seal(key, &input));
        self.order(Order::Activity { id, input, attempts })
    }

    fn order(&mut self, order: Order) -> Ticket {
        let ticket = self.history.tickets;
        self.history.tickets += 1;
        self.ordered.insert(ticket, order);
        ticket
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        if self.ordered.remove(&ticket).is_none() && self.done.remove(&ticket).is_none() {
            self.unwanted.insert(ticket);
        }
    }

    pub fn show_pause(&mut self, pause: Option<RawValue>) {
        (self.pause, self.memo_is_outdated) = (pause, true);
    }

    pub fn poll(&mut self, task: &mut Context) {
        self.open.retain(|ticket, open| {
            let Poll::Ready(done) = open.done.poll_unpin(task) else { return true };
            self.done.insert(*ticket, done);
            false
        });
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<Done> {
        self.done.remove(&ticket)
    }

    /// Issues the commands for the current workflow task. Call it when the run can make no more progress in this task.
    pub fn give(&mut self) -> Result<(), Failure> {
        let position = self.position();
        while let Some((_, command)) = self.history.commands.pop_front_if(|(task, _)| *task <= position) {
            self.repeat(command)?;
        }
        if !self.is_live() {
            return Ok(());
        }
        // A stored timer that is still unused belongs to a wait that the run did not reach during the replay.
        self.history.timers.clear();
        for ticket in std::mem::take(&mut self.unwanted) {
            self.withdraw(ticket);
        }
        for (ticket, order) in std::mem::take(&mut self.ordered) {
            self.start(ticket, order);
        }
        if std::mem::take(&mut self.memo_is_outdated) {
            self.context.state_mut(|state| state.stored_pause.clear());
            self.write_memo(self.pause.clone())?;
        }
        Ok(())
    }

    /// Reissues a command from the history. Temporal compares only a command's kind and id, so the rest is a
    /// placeholder.
    fn repeat(&mut self, command: Command) -> Result<(), Failure> {
        match command {
            Command::Activity { ticket, id } => {
                self.start(ticket, Order::Activity { id, input: RawValue::empty(), attempts: 1 });
            }
            Command::Timer { ticket, id } => {
                // A timer cancelled in the task that started it uses up an id but leaves no event, so skip such ids.
                while self.timers_started + 1 < id {
                    self.start(ticket, Order::Timer(LONGEST));
                    self.withdraw(ticket);
                }
                self.start(ticket, Order::Timer(LONGEST));
            }
            Command::Cancel(ticket) => {
                self.withdraw(ticket);
                if !self.unwanted.remove(&ticket) {
                    self.done.insert(ticket, Done::Withdrawn);
                }
            }
            Command::Pause(memo) => {
                let pause = wire::decode::<Pause>("the pause", &memo).ok();
                self.memo_is_outdated =
                    self.pause.as_ref().map(wire::bytes) != pause.as_ref().map(|_| wire::bytes(&memo));
                self.context.state_mut(|state| state.stored_pause = pause.unwrap_or_default().questions);
                self.write_memo(None)?;
            }
        }
        Ok(())
    }

    fn start(&mut self, ticket: Ticket, order: Order) {
        let (context, cancellation) = (self.context, WorkflowCancellationToken::new());
        let done = match order {
            Order::Timer(duration) => {
                self.timers_started += 1;
                let options = TimerOptions::builder(duration).cancellation_token(cancellation.clone()).build();
                context.timer(options).map(|_| Done::Elapsed).boxed_local()
            }
            Order::Activity { id, input, attempts } => {
                let options = ActivityOptions::with_start_to_close_timeout(LONGEST)
                    .activity_id(id)
                    .heartbeat_timeout(LOST_AFTER)
                    .retry_policy(RetryPolicy::builder().maximum_attempts(attempts).build())
                    .cancellation_token(cancellation.clone())
                    // Otherwise the worker that holds the workflow would take its activities ahead of idle workers.
                    .do_not_eagerly_execute(true)
                    .build();
                context
                    .execute_activity(Effects::perform, input, options)
                    .map(|result| result.map_or_else(|error| Done::Lost(error.to_string()), Done::Returned))
                    .boxed_local()
            }
        };
        self.open.insert(ticket, Open { cancellation, done });
    }

    fn withdraw(&mut self, ticket: Ticket) {
        if let Some(open) = self.open.remove(&ticket) {
            open.cancellation.cancel();
        }
    }

    fn write_memo(&self, pause: Option<RawValue>) -> Result<(), Failure> {
        self.context.upsert_memo([(MEMO_PAUSE, pause.map(MemoValue::new))]).map_err(|error| refusal(error.to_string()))
    }
}
