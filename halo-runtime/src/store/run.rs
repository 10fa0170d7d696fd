//! Creates and claims tasks, and stores their progress.

use std::sync::Arc;

use halo_core::digest::Digest;
use halo_core::document::digests;
use halo_core::effect::{EffectKey, Usage};
use halo_core::event::{Event, Record};
use halo_core::plan::Ending;
use rusqlite::params;
use tokio::sync::Notify;

use super::erasure::padded;
use super::host::Journal;
use super::journal::{Lines, Part, Position};
use super::private::Private;
use super::replay::Past;
use super::writer::Transaction;
use super::{Error, Hub, Result, Setup, Sql, Status, Store, TaskRow, documents, requests, signed};
use crate::documents::{Documents, Lease};
use crate::job::Job;

/// Which row of which batch a task runs.
#[derive(Clone, Copy)]
pub(crate) struct RowLink {
    pub batch: i64,
    pub position: i64,
    pub digest: Digest,
}

/// This process's ownership of a task. If it is dropped before the task has an ending, the task can be resumed.
pub(crate) struct Claim {
    hub: Arc<Hub>,
    id: Arc<str>,
    number: i64,
    /// The status to restore when the claim is dropped. `None` once the task has an ending.
    fallback: Option<&'static str>,
    wake: Arc<Notify>,
}

impl Claim {
    fn new(hub: &Arc<Hub>, id: Arc<str>, number: i64, fallback: &'static str, wake: Arc<Notify>) -> Self {
        hub.runs().insert(id.clone(), wake.clone());
        Self { hub: hub.clone(), id, number, fallback: Some(fallback), wake }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut runs = self.hub.runs();
        // A task that paused may have been claimed again already.
        if runs.get(&self.id).is_some_and(|wake| Arc::ptr_eq(wake, &self.wake)) {
            runs.remove(&self.id);
        }
        if let Some(status) = self.fallback {
            let id = self.id.clone();
            drop(self.hub.write(move |transaction| {
                let sql = "UPDATE tasks SET owner = NULL, status = ? WHERE id = ? AND owner = ?";
                transaction.db.change(sql, params![status, id, transaction.hub.owners.me])
            }));
        }
    }
}

/// A new task has no claim yet, because its database row is inserted in the same write as its first journal part.
pub(super) enum Hold {
    New { id: Arc<str>, row: Option<RowLink>, wake: Arc<Notify> },
    Held(Claim),
}

/// Everything that a run stores in one write.
pub(super) struct Progress {
    pub part: Part,
    pub records: Vec<Record>,
    /// The documents that the part names.
    pub lease: Arc<Lease>,
    /// The open questions, as JSON.
    pub questions: Option<String>,
    /// The filed answers that the run has used or found to be stale.
    pub handled: Vec<EffectKey>,
    /// Set if the run has stopped: its status and, unless it paused, its ending as JSON.
    pub ending: Option<(&'static str, Option<String>)>,
}

impl Progress {
    /// Stores the progress, and returns the claim and the events. The events may be shown once the transaction commits.
    pub fn store(self, transaction: &mut Transaction, hold: Hold, setup: &Setup) -> Result<(Claim, Vec<Record>)> {
        let Self { mut part, records, lease, mut questions, handled, ending } = self;
        let (db, now, me) = (transaction.db, transaction.now, transaction.signature()?);
        let (running, private) = (Status::Running.name(), Private::of(&setup.program, setup.pipeline));
        if private.is_some() {
            part.pad()?;
            questions = questions.as_deref().map(padded);
        }
        let mut claim = match hold {
            Hold::Held(claim) => claim,
            Hold::New { id, row, wake } => {
                db.change(
                    "INSERT INTO tasks (id, setup, batch, status, owner, created, updated)
                     VALUES (?1, ?2, ?3, 'running', ?4, ?5, ?5)",
                    params![id, setup.store(transaction)?, row.map(|row| row.batch), me, now],
                )?;
                let number = db.last_insert_rowid();
                if let Some(RowLink { batch, position, digest }) = row {
                    db.change("REPLACE INTO batch_rows VALUES (?, ?, ?, ?)", params![batch, position, digest, number])?;
                }
                Claim::new(transaction.hub, id, number, running, wake)
            }
        };
        let Usage { input_tokens, output_tokens, cost } = usage(&records);
        let (status, result) = ending.unwrap_or((running, None));
        let is_fresh = part.position.parts == 1 && status == running && questions.is_none();
        let sql = "UPDATE tasks SET status = ?1, owner = ?2, updated = ?3, questions = ?4, ending = ?5,
                   input_tokens = input_tokens + ?6, output_tokens = output_tokens + ?7, cost = coalesce(cost + ?8, cost, ?8)
                   WHERE number = ?9 AND owner = ?10";
        // A provider's counts are untrusted. Clamp them, because an overflowing sum would fail every write in the
        // transaction.
        let [input, output] = [input_tokens, output_tokens].map(|tokens| signed(tokens.min(u32::MAX.into())));
        let owner = (status == running).then_some(me);
        let values = params![status, owner, now, questions, result, input, output, cost, claim.number, me];
        if !is_fresh && db.change(sql, values)? == 0 {
            return Err(Error::Conflict(format!("task {} no longer belongs to this process", claim.id)));
        }
        part.insert(db, claim.number, now)?;
        documents::store(db, claim.number, &lease)?;
        records.iter().for_each(|record| transaction.counters.count(&setup.file, &record.event));
        transaction.changed.push(claim.id.clone());
        for key in handled {
            db.change("DELETE FROM requests WHERE task = ? AND key = ?", params![claim.id, key.0])?;
        }
        if result.is_some() {
            db.change("DELETE FROM requests WHERE task = ?", [&claim.id])?;
            private.map_or(Ok(()), |private| private.remove_from(transaction, claim.number))?;
        } else if status != running {
            requests::settle_late(transaction, &claim.id, private)?;
        }
        claim.fallback = Some(running);
        Ok((claim, records))
    }
}

impl Claim {
    /// Releases the claim without changing the task's status. Call it once the ending is committed.
    pub fn complete(mut self) {
        self.fallback = None;
    }
}

fn usage(records: &[Record]) -> Usage {
    let mut total = Usage::default();
    for record in records {
        if let Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } = record.event {
            total += usage;
        }
    }
    total
}

/// The result of trying to claim a task.
pub(crate) enum Claimed {
    Mine(Claim),
    Ended(Ending),
    /// The task is already running.
    Taken,
}

impl Store {
    /// Creates the journal of a new task. The task is not stored until the journal's first write. `setup` must be the
    /// job's setup.
    pub(crate) fn begin(&self, job: &Job, setup: Arc<Setup>, row: Option<RowLink>) -> Result<Journal> {
        let (id, wake) = (Arc::<str>::from(job.id()), Arc::new(Notify::new()));
        let entries = Lines::opening(job)?;
        let hold = Hold::New { id: id.clone(), row, wake: wake.clone() };
        let (store, position) = (self.clone(), Position::default());
        let digests = digests(&job.plan.args);
        Ok(Journal { store, id, setup, hold, wake, position, entries, digests, past: None, filed: Vec::new() })
    }

    /// Tries to take ownership of a task. A paused task is claimed only if `can_ask` says that someone is there to
    /// answer its questions.
    pub(crate) async fn claim(&self, id: &str, can_ask: bool) -> Result<Claimed> {
        let id = Arc::<str>::from(id);
        let write = self.hub().write(move |transaction| {
            let task = TaskRow::with_id(transaction.db, &transaction.hub.owners, &id)?;
            let fallback = match (task.status, task.ending) {
                (Status::Running, _) => return Ok(Claimed::Taken),
                (Status::Paused, _) if can_ask => Status::Paused,
                (_, Some(ending)) => return Ok(Claimed::Ended(ending)),
                (Status::Queued, None) => Status::Queued,
                (_, None) => Status::Running,
            };
            let sql = "UPDATE tasks SET status = 'running', owner = ? WHERE number = ?";
            transaction.db.change(sql, params![transaction.signature()?, task.number])?;
            Ok(Claimed::Mine(Claim::new(transaction.hub, id, task.number, fallback.name(), Arc::default())))
        });
        write.await
    }

    /// The job and the journal of a task that has been claimed.
    pub(crate) fn reopen(&self, claim: Claim) -> Result<(Job, Journal)> {
        let (id, wake) = (claim.id.clone(), claim.wake.clone());
        let read = |db: &_| Ok((Past::load(db, &id, claim.number)?, requests::filed(db, &id)?));
        let loaded = self.setup(&id).and_then(|setup| Ok((setup, self.read(read)?)));
        // Report a damaged task as a conflict, because a storage error would stop the worker for all tasks.
        let (setup, (past, filed)) = loaded.map_err(|error| match error {
            Error::Storage(cause) => Error::Conflict(format!("task {id} cannot be resumed: {cause}")),
            other => other,
        })?;
        let (program, plan) = (setup.program.clone(), setup.plan(past.args.clone()));
        let trace_parent = past.trace_parent.clone();
        let job = Job { id: id.to_string(), program, plan, documents: Documents::default(), trace_parent };
        // A task that was only queued has its arguments, and no event yet.
        let has_started = past.position.last_seq > 0;
        let (store, hold, position, past) =
            (self.clone(), Hold::Held(claim), past.position, has_started.then_some(past));
        let (entries, digests) = Default::default();
        Ok((job, Journal { store, id, setup, hold, wake, position, entries, digests, past, filed }))
    }
}
