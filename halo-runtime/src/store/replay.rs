//! Feeds a machine its stored answers, and checks that it asks for what it asked for before.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use halo_check::ir::Program;
use halo_core::effect::{Answer, EffectKey, Request, Response};
use halo_core::event::{Event, Record};
use halo_core::host::{Delivery, Host, drive};
use halo_core::machine::Machine;
use halo_core::plan::Ending;
use halo_core::value::Value;
use rusqlite::Connection;

use super::journal::{Entry, Position};
use super::matching::{Matcher, PastRequest, ReplayError};
use super::setup::cannot_follow;
use super::{Error, Result, Sql, Store, now};
use crate::stream::Stream;
use crate::telemetry::TraceContext;

struct Effect {
    time: i64,
    worked: Duration,
    /// The response, with its index in the order in which the answers arrived.
    answer: Option<(usize, Response)>,
}

/// What the journal knows about a request.
pub(super) enum Recalled {
    /// [`Past::next`] will give the answer.
    Answered,
    /// The request was in progress when the run stopped. A timer is shortened to its remaining time.
    Unanswered(Request),
    New(Request),
}

/// The part of a stored journal that has not been replayed yet.
pub(super) struct Past {
    id: String,
    pub args: Value,
    pub trace_parent: Option<TraceContext>,
    pub position: Position,
    pub matcher: Matcher,
    /// Indexed by the matcher's request numbers.
    effects: Vec<Effect>,
    /// The request numbers for each key. A key has several if an earlier request stopped matching and was made again.
    numbers: HashMap<EffectKey, Vec<usize>>,
    answers: usize,
    /// The answers that the machine waits for, in the order in which they came.
    due: BTreeMap<usize, Delivery>,
    /// The cancellation or host failure that ended the run, if any.
    stop: Option<Delivery>,
    is_redacted: bool,
}

impl Past {
    pub fn load(db: &Connection, id: &str, task: i64) -> Result<Self> {
        let position = Position::of(db, task)?;
        let (args, trace_parent, matcher, effects, numbers, answers, due, stop, is_redacted) = Default::default();
        let mut past = Self {
            id: id.into(),
            args,
            trace_parent,
            position,
            matcher,
            effects,
            numbers,
            answers,
            due,
            stop,
            is_redacted,
        };
        let sql = "SELECT time, worked, entries FROM journal WHERE task = ? AND part <= ? ORDER BY part";
        db.all(sql, [task, position.parts], |row| {
            let (time, worked, entries): (i64, i64, String) = row.try_into()?;
            let worked = Duration::from_millis(worked.unsigned_abs());
            entries.lines().try_for_each(|line| past.add(serde_json::from_str(line)?, time, worked))
        })?;
        Ok(past)
    }

    fn add(&mut self, entry: Entry, time: i64, worked: Duration) -> Result<()> {
        match entry {
            Entry::Arguments(args) => self.args = args,
            Entry::TraceParent(parent, state) => self.trace_parent = TraceContext::parse(&parent, state.as_deref()),
            Entry::Request { key, hash, prompt } => {
                let prompt = prompt.map(Into::into);
                let number = self.matcher.add(PastRequest { name: key.to_string(), hash, prompt, may_write: true });
                self.numbers.entry(key.into_owned()).or_default().push(number);
                self.effects.push(Effect { time, worked, answer: None });
            }
            Entry::Answer(key, response) => {
                let number = self.numbers.get(&*key).and_then(|numbers| numbers.last().copied());
                let number =
                    number.ok_or_else(|| self.diverged(&format!("it answers `{key}`, which nothing asked")))?;
                if matches!(*response, Ok(Answer::Model(_) | Answer::Tools(_) | Answer::Nearest(_) | Answer::Elapsed)) {
                    self.matcher.mark_harmless(number);
                }
                self.effects[number].answer = Some((self.answers, response.into_owned()));
                self.answers += 1;
            }
            Entry::Redacted { .. } => self.is_redacted = true,
            Entry::Retries(_) | Entry::Failed(_) => {}
            Entry::Cancelled => self.stop = Some(Delivery::Cancelled),
            Entry::Broken(failure) => self.stop = Some(Delivery::Broken(failure.into_owned())),
        }
        Ok(())
    }

    pub fn recall(&mut self, program: &Program, key: &EffectKey, request: Request) -> Result<Recalled> {
        let numbers = self.numbers.get(key).map_or(&[][..], Vec::as_slice);
        let next_with_key = |unmatched: &BTreeSet<usize>, from: usize| {
            numbers.iter().copied().find(|number| *number >= from && unmatched.contains(number))
        };
        let found = self.matcher.find(program, key, &request, next_with_key).map_err(|stop| self.refuse(stop))?;
        let Some(effect) = found.map(|number| &mut self.effects[number]) else { return Ok(Recalled::New(request)) };
        if let Some((place, response)) = effect.answer.take() {
            self.due.insert(place, Delivery::Answer(key.clone(), response));
            return Ok(Recalled::Answered);
        }
        Ok(Recalled::Unanswered(match request {
            Request::Sleep(whole) => {
                let slept = Duration::from_millis(u64::try_from(now() - effect.time).unwrap_or(0));
                Request::Sleep(whole.saturating_sub(slept))
            }
            Request::Deadline(whole) => {
                Request::Deadline(whole.saturating_sub(self.position.worked.saturating_sub(effect.worked)))
            }
            other => other,
        }))
    }

    /// Returns the next stored delivery, or `None` if the journal has nothing that the machine is waiting for.
    pub fn next(&mut self) -> Option<Delivery> {
        self.due.pop_first().map(|(_, answer)| answer).or_else(|| self.stop.take())
    }

    pub fn refuse(&self, stop: ReplayError) -> Error {
        match stop {
            ReplayError::Diverged(cause) => self.diverged(&cause),
            ReplayError::Fails(failure) => self.diverged(&failure.message),
        }
    }

    fn diverged(&self, cause: &str) -> Error {
        if !self.is_redacted {
            return cannot_follow(&self.id, cause);
        }
        Error::Conflict(format!(
            "task {} cannot be replayed: what `Redact` or `Block` hides was removed from it when it ended, and {cause}",
            self.id
        ))
    }
}

/// A host that answers only from the journal, and performs no effects.
struct Replay {
    program: Arc<Program>,
    past: Past,
    stream: Stream,
    stored: Ending,
    /// The first request that the journal does not hold.
    unknown: Option<EffectKey>,
    error: Option<Error>,
}

impl Replay {
    fn deliver(&mut self) -> Result<Delivery> {
        self.error.take().map_or(Ok(()), Err)?;
        if let Some(delivery) = self.past.next() {
            return Ok(delivery);
        }
        if let Some(key) = &self.unknown {
            return Err(self.past.diverged(&format!("it never asked for `{key}`")));
        }
        self.past.matcher.allow_new_work().map_err(|stop| self.past.refuse(stop))?;
        match &self.stored {
            Ending::Paused(questions) => Ok(Delivery::Paused(questions.clone())),
            _ => Err(self.past.diverged("the run goes on past the place where it ended")),
        }
    }
}

impl Host for Replay {
    fn start(&mut self, key: EffectKey, request: Request) {
        match self.past.recall(&self.program, &key, request) {
            Ok(Recalled::Answered | Recalled::Unanswered(_)) => {}
            Ok(Recalled::New(_)) => self.unknown = self.unknown.take().or(Some(key)),
            Err(error) => self.error = self.error.take().or(Some(error)),
        }
    }

    fn cancel(&mut self, _: &EffectKey) {}

    fn emit(&mut self, event: Event) {
        self.past.matcher.observe(&event);
        if self.error.is_none() {
            self.stream.publish(event);
        }
    }

    async fn next(&mut self) -> Delivery {
        self.deliver().unwrap_or_else(|error| {
            self.error = Some(error);
            Delivery::Cancelled
        })
    }
}

impl Store {
    /// Replays a task that has ended or paused, using only its journal. No model or tool is called, and nothing is
    /// stored.
    pub async fn replay(&self, id: &str, listener: impl Fn(&Record) + Send + Sync + 'static) -> Result<Ending> {
        let task = self.find(id)?;
        let Some(stored) = task.ending else {
            return Err(Error::Conflict(format!("task {} is {}, so it has no result to replay", task.id, task.status)));
        };
        let past = self.read(|db| Past::load(db, &task.id, task.number))?;
        if past.effects.is_empty() && matches!(past.stop, Some(Delivery::Cancelled)) {
            // It was cancelled while it was still queued.
            return Ok(stored);
        }
        let setup = self.setup(&task.id)?;
        let machine = Machine::new(setup.program.clone(), setup.plan(past.args.clone()));
        let (program, stream) = (setup.program.clone(), Stream::new(&task.id, 0, Arc::new(listener)));
        let mut host = Replay { program, past, stream, stored, unknown: None, error: None };
        let ending = drive(machine, &mut host).await;
        let is_same = match (&ending, &host.stored) {
            // Remarks are not compared, since an ending that release 0.1.0 stored has none.
            (Ending::Completed(now), Ending::Completed(before)) => {
                now.output == before.output && now.evidence == before.evidence
            }
            (Ending::Failed(now), Ending::Failed(before)) => now.kind == before.kind,
            (now, before) => before.status() == now.status(),
        };
        match host.error {
            Some(error) => Err(error),
            None if is_same => Ok(ending),
            None => Err(host.past.diverged("the same answers give another result now")),
        }
    }
}
