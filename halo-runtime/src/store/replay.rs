//! Feeds a machine its stored answers, and checks that it asks for what it asked for before.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use rusqlite::Connection;

use super::journal::{Entry, Position, hash};
use super::setup::cannot_follow;
use super::{Error, Result, Sql, Store, now};
use crate::effect::{EffectKey, Request};
use crate::event::{Event, Listener, Stream};
use crate::host::{Delivery, Host, drive};
use crate::machine::Machine;
use crate::plan::Ending;
use crate::value::Value;

struct Asked {
    hash: String,
    time: i64,
    worked: Duration,
}

/// A stored journal, as far as it has not been replayed yet.
pub(super) struct Past {
    id: String,
    pub args: Value,
    pub position: Position,
    requests: HashMap<EffectKey, Asked>,
    repeated: HashSet<EffectKey>,
    deliveries: VecDeque<Delivery>,
}

impl Past {
    pub fn load(db: &Connection, id: &str, task: i64) -> Result<Self> {
        let (requests, repeated, deliveries) = Default::default();
        let position = Position::of(db, task)?;
        let mut past = Self { id: id.into(), args: Value::Null, position, requests, repeated, deliveries };
        let sql = "SELECT time, worked, entries FROM journal WHERE task = ? AND part <= ? ORDER BY part";
        db.all(sql, [task, position.parts], |row| {
            let (time, worked, entries): (i64, i64, String) = row.try_into()?;
            for line in entries.lines() {
                past.add(serde_json::from_str(line)?, time, Duration::from_millis(worked.unsigned_abs()));
            }
            Ok(())
        })?;
        Ok(past)
    }

    fn add(&mut self, entry: Entry, time: i64, worked: Duration) {
        match entry {
            Entry::Arguments(args) => self.args = args,
            Entry::Request { key, hash, .. } => {
                drop(self.requests.insert(key.into_owned(), Asked { hash, time, worked }))
            }
            Entry::Answer(key, response) => {
                self.deliveries.push_back(Delivery::Answer(key.into_owned(), response.into_owned()));
            }
            Entry::Cancelled => self.deliveries.push_back(Delivery::Cancelled),
            Entry::Broken(failure) => self.deliveries.push_back(Delivery::Broken(failure.into_owned())),
        }
    }

    /// A task that is only queued has nothing but its arguments.
    pub fn has_begun(&self) -> bool {
        self.position.last_seq > 0
    }

    /// Gives the request back, a timer with only the time that it has left.
    pub fn recognise(&mut self, key: &EffectKey, request: Request) -> Result<Request> {
        let asked = self.requests.get(key).ok_or_else(|| self.diverged(&format!("it never asked for `{key}`")))?;
        if asked.hash != hash(&request)? {
            return Err(self.diverged(&match &request {
                Request::Model(request) => format!("the prompt of `{}` is worded differently now", request.step),
                Request::Driver(request) => format!("the prompt of `{}` is worded differently now", request.step),
                _ => format!("the request `{key}` is different now"),
            }));
        }
        self.repeated.insert(key.clone());
        Ok(match request {
            Request::Sleep(whole) => {
                let slept = Duration::from_millis(u64::try_from(now() - asked.time).unwrap_or(0));
                Request::Sleep(whole.saturating_sub(slept))
            }
            Request::Deadline(whole) => {
                Request::Deadline(whole.saturating_sub(self.position.worked.saturating_sub(asked.worked)))
            }
            other => other,
        })
    }

    /// `None` once the machine is where the journal ends.
    pub fn next(&mut self) -> Result<Option<Delivery>> {
        let missed = match self.deliveries.front() {
            Some(Delivery::Answer(key, _)) => Some(key).filter(|key| !self.repeated.contains(*key)),
            Some(_) => None,
            None => self.requests.keys().filter(|key| !self.repeated.contains(*key)).min(),
        };
        match missed {
            Some(key) => Err(self.diverged(&format!("the run no longer asks for `{key}`"))),
            None => Ok(self.deliveries.pop_front()),
        }
    }

    pub fn diverged(&self, cause: &str) -> Error {
        cannot_follow(&self.id, cause)
    }
}

/// A host with no way to the outside.
struct Replay {
    past: Past,
    stream: Stream,
    stored: Ending,
    error: Option<Error>,
}

impl Host for Replay {
    fn start(&mut self, key: EffectKey, request: Request) {
        self.error = self.error.take().or(self.past.recognise(&key, request).err());
    }

    fn cancel(&mut self, _: &EffectKey) {}

    fn emit(&mut self, event: Event) {
        if self.error.is_none() {
            self.stream.publish(event);
        }
    }

    async fn next(&mut self) -> Delivery {
        let error = match (self.error.take().map_or_else(|| self.past.next(), Err), &self.stored) {
            (Ok(Some(delivery)), _) => return delivery,
            (Ok(None), Ending::Paused(questions)) => return Delivery::Paused(questions.clone()),
            (Ok(None), _) => self.past.diverged("the run goes on past the place where it ended"),
            (Err(error), _) => error,
        };
        self.error = Some(error);
        Delivery::Cancelled
    }
}

impl Store {
    /// Runs a task that has an ending again from its journal alone. Nothing is called or stored.
    pub async fn replay(&self, id: &str, listener: Listener) -> Result<Ending> {
        let task = self.find(id)?;
        let Some(stored) = task.ending else {
            return Err(Error::Conflict(format!("task {} is {}, so it has no result to replay", task.id, task.status)));
        };
        let past = self.read(|db| Past::load(db, &task.id, task.number))?;
        if past.requests.is_empty() && matches!(past.deliveries.front(), Some(Delivery::Cancelled)) {
            // It was cancelled while it was still queued.
            return Ok(stored);
        }
        let setup = self.setup(&task.id)?;
        let machine = Machine::new(setup.program.clone(), setup.plan(past.args.clone()));
        let mut host = Replay { past, stream: Stream::new(&task.id, 0, listener), stored, error: None };
        let ending = drive(machine, &mut host).await;
        let is_same = match (&ending, &host.stored) {
            (Ending::Completed(now), Ending::Completed(before)) => now == before,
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
