//! The journal's stored format. A run writes its journal in parts, and each part is committed atomically. A part holds
//! an answer together with the events and requests that it led to. Replaying the stored parts therefore reproduces
//! exactly the stored events, wherever the run stopped.

use std::borrow::Cow;
use std::time::Duration;

use halo_core::Failure;
use halo_core::blame::Blame;
use halo_core::digest::{Digest, Hasher};
use halo_core::effect::{EffectKey, Request, Response};
use halo_core::event::Record;
use halo_core::value::Value;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::erasure::padded;
use super::{Result, Sql, Store, matching, signed};
use crate::job::Job;
use crate::telemetry::TraceContext;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry<'a> {
    Arguments(Value),
    /// The caller's `traceparent` and `tracestate`, if it gave any.
    TraceParent(String, Option<String>),
    /// Stored before the effect begins, so for a tool it is the record of intent.
    Request {
        key: Cow<'a, EffectKey>,
        hash: String,
        /// The new user message or prompt in this request, without the earlier turns of the conversation.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        prompt: Option<Cow<'a, str>>,
    },
    Answer(Cow<'a, EffectKey>, Cow<'a, Response>),
    Cancelled,
    Broken(Cow<'a, Failure>),
    /// The id of the failed task whose row this one runs again.
    Retries(String),
    Failed(Cow<'a, Blame>),
    /// Marks the previous entry as having been masked when the task ended. If that entry held the arguments and the
    /// task has an idempotency key, `arguments` is the digest of the original arguments.
    Redacted {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        arguments: Option<Digest>,
    },
}

impl<'a> Entry<'a> {
    pub fn request(key: &'a EffectKey, request: &'a Request) -> Result<Self> {
        let (hash, prompt) = (matching::hash(request)?, matching::prompt(request).map(Cow::Borrowed));
        Ok(Self::Request { key: Cow::Borrowed(key), hash, prompt })
    }
}

/// A buffer of JSON Lines.
#[derive(Default)]
pub(super) struct Lines(Vec<u8>);

impl Lines {
    pub fn push(&mut self, line: &impl Serialize) -> Result<()> {
        // Spares a typical line the several small reallocations that it would take to grow to its size.
        self.0.reserve(1024);
        serde_json::to_writer(&mut self.0, line)?;
        self.0.push(b'\n');
        Ok(())
    }

    /// The entries that a task's journal starts with.
    pub fn opening(job: &Job) -> Result<Self> {
        let mut entries = Self::default();
        entries.push(&Entry::Arguments(job.plan.args.clone()))?;
        if let Some((parent, state)) = job.trace_parent.as_ref().map(TraceContext::to_text) {
            entries.push(&Entry::TraceParent(parent, state))?;
        }
        Ok(entries)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn text(&self) -> Result<&str> {
        Ok(std::str::from_utf8(&self.0).map_err(rusqlite::Error::from)?)
    }
}

/// The position of the end of a journal.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub parts: i64,
    pub last_seq: u64,
    /// Time spent on anything but waiting for people, which is what `@timeout` counts.
    pub worked: Duration,
}

impl Position {
    pub fn of(db: &Connection, task: i64) -> Result<Self> {
        let sql = "SELECT part, last_seq, worked FROM journal WHERE task = ? ORDER BY part DESC LIMIT 1";
        let last = db.one(sql, [task], |row| {
            let (parts, last_seq, worked): (i64, i64, i64) = row.try_into()?;
            Ok(Self { parts, last_seq: last_seq.unsigned_abs(), worked: Duration::from_millis(worked.unsigned_abs()) })
        })?;
        Ok(last.unwrap_or_default())
    }
}

pub(super) struct Part {
    /// The journal's position once this part is included.
    pub position: Position,
    pub entries: Lines,
    pub events: Lines,
}

impl Part {
    /// Pads a part that may hold private text, so that the text can be erased later. The entries follow the events in
    /// the database row, so only the first non-empty one of the two needs padding.
    pub fn pad(&mut self) -> Result<()> {
        let first = if self.events.is_empty() { &mut self.entries } else { &mut self.events };
        first.0 = padded(first.text()?).into();
        Ok(())
    }

    pub fn insert(&self, db: &Connection, task: i64, time: i64) -> Result<()> {
        let Position { parts, last_seq, worked } = self.position;
        let (events, entries) = (self.events.text()?, self.entries.text()?);
        let values = params![task, parts, time, signed(worked.as_millis()), signed(last_seq), events, entries];
        db.change("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }
}

/// One line of `--events`, exactly as it was written.
#[derive(Clone, Debug)]
pub struct StoredEvent {
    /// The event's sequence number within its task, starting at 1.
    pub seq: u64,
    pub json: String,
}

impl StoredEvent {
    /// Parses the event. Returns `None` for an event that this version of Halo does not know.
    pub fn record(&self) -> Option<Record> {
        serde_json::from_str(&self.json).ok()
    }
}

/// One entry of a task's timeline: an event, or a prompt that was sent to a model.
pub enum TimelineEntry {
    Event(StoredEvent),
    Prompt(String),
}

fn numbered(events: &str, last_seq: i64) -> impl Iterator<Item = StoredEvent> {
    let first = (last_seq.unsigned_abs() + 1).saturating_sub(events.lines().count() as u64);
    (first..).zip(events.trim_start().lines()).map(|(seq, json)| StoredEvent { seq, json: json.into() })
}

impl Store {
    /// Returns the task's events whose sequence number is greater than `after`.
    pub fn events(&self, id: &str, after: u64) -> Result<Vec<StoredEvent>> {
        let task = self.find(id)?.number;
        let mut parts = self.read(|db| {
            // Read from the newest part backwards, so that following a long run reads only the new parts.
            let mut newest =
                db.prepare_cached("SELECT last_seq, events FROM journal WHERE task = ? ORDER BY part DESC")?;
            let parts = newest.query_map([task], |row| <(i64, String)>::try_from(row))?;
            let is_new =
                |part: &rusqlite::Result<(i64, String)>| !part.as_ref().is_ok_and(|part| part.0 <= signed(after));
            Ok(parts.take_while(is_new).collect::<Result<Vec<_>, _>>()?)
        })?;
        parts.reverse();
        let events = parts.iter().flat_map(|(last_seq, events)| numbered(events, *last_seq));
        Ok(events.filter(|event| event.seq > after).collect())
    }

    /// Returns the arguments that the task was started with. Once it has ended, what its policies hide is masked.
    pub fn arguments(&self, id: &str) -> Result<Value> {
        let task = self.find(id)?.number;
        Ok(match self.read(|db| opening(db, task))?.into_iter().next() {
            Some(Entry::Arguments(args)) => args,
            _ => Value::object([]),
        })
    }

    /// Returns the task's events and prompts in order. Each prompt follows the events that led to it.
    pub fn timeline(&self, id: &str) -> Result<Vec<TimelineEntry>> {
        let task = self.find(id)?.number;
        let sql = "SELECT last_seq, events, entries FROM journal WHERE task = ? ORDER BY part";
        let parts = self.read(|db| {
            db.all(sql, [task], |row| {
                let (last_seq, events, entries): (i64, String, String) = row.try_into()?;
                let mut timeline: Vec<_> = numbered(&events, last_seq).map(TimelineEntry::Event).collect();
                for line in entries.lines() {
                    if let Entry::Request { prompt: Some(prompt), .. } = serde_json::from_str(line)? {
                        timeline.push(TimelineEntry::Prompt(prompt.into()));
                    }
                }
                Ok(timeline)
            })
        })?;
        Ok(parts.into_iter().flatten().collect())
    }
}

pub(super) fn digest_of(args: &Value) -> Digest {
    Hasher::digest([args.to_string().as_bytes()])
}

/// The first two entries of the task's journal: its arguments, and then the mark if they have been masked.
fn opening(db: &Connection, task: i64) -> Result<Vec<Entry<'static>>> {
    let opening = db.one("SELECT entries FROM journal WHERE task = ? AND part = 1", [task], |row| {
        let entries: String = row.get(0)?;
        Ok(entries.lines().take(2).map(serde_json::from_str).collect::<Result<Vec<Entry>, _>>()?)
    })?;
    Ok(opening.unwrap_or_default())
}

/// Whether the task was started with these arguments.
pub(super) fn has_arguments(db: &Connection, task: i64, args: &Value) -> Result<bool> {
    Ok(match &opening(db, task)?[..] {
        [_, Entry::Redacted { arguments }] => *arguments == Some(digest_of(args)),
        [Entry::Arguments(stored), ..] => stored == args,
        _ => false,
    })
}
