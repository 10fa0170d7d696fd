//! The task queue: tasks that wait for a worker, and the record of which files have a worker.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use halo_check::ir::Program;
use halo_core::digest::{Digest, Hasher};
use halo_core::document::digests;
use halo_core::value::Value;
use rusqlite::params;

use super::journal::{self, Lines, Part, Position};
use super::private::Private;
use super::{Error, Hub, Result, Setup, Sql, Store, file_of};
use crate::job::Job;

/// Builds a query for waiting tasks. It starts with the partial index's condition, word for word, because SQLite would
/// not use the index otherwise.
macro_rules! waiting_tasks {
    ($columns:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM tasks CROSS JOIN setups ON setups.id = setup
             WHERE status IN ('queued', 'running') AND batch IS NULL AND status = ?1
             AND file IN (SELECT value FROM json_each(?2)) ",
            $rest
        )
    };
}

/// Tells `halo task watch` that these files have a worker, until it is dropped.
pub(crate) struct Presence<'a> {
    hub: &'a Hub,
    /// The paths of the files, as a JSON list.
    pub files: String,
}

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        let files = std::mem::take(&mut self.files);
        drop(self.hub.write(move |transaction| {
            let sql = "DELETE FROM workers WHERE owner = ? AND file IN (SELECT value FROM json_each(?))";
            transaction.db.change(sql, params![transaction.hub.owners.me, files])
        }));
    }
}

impl Store {
    /// Queues a task for a worker, and returns its id.
    ///
    /// `key` is an idempotency key. If it was already used for this pipeline, this returns the earlier task's id when
    /// the arguments are the same, and [`Error::Conflict`] when they differ.
    pub async fn queue(&self, job: Job, key: Option<&str>) -> Result<String> {
        let setup = Setup::of(&job);
        let entries = Lines::opening(&job)?;
        let Job { id, program, plan, documents, .. } = job;
        let lease = documents.staging.adopt(digests(&plan.args));
        let key = key.map(|key| idempotency(&setup.file, setup.name(), key));
        let position = Position { parts: 1, ..Position::default() };
        let mut part = Part { position, entries, events: Lines::default() };
        if Private::of(&program, plan.pipeline).is_some() {
            part.pad()?;
        }
        let write = self.hub().write(move |transaction| {
            let db = transaction.db;
            if let Some(id) = key.map(|key| earlier(db, key, &plan.args)).transpose()?.flatten() {
                return Ok(id);
            }
            db.change(
                "INSERT INTO tasks (id, setup, idempotency, status, created, updated) VALUES (?1, ?2, ?3, 'queued', ?4, ?4)",
                params![id, setup.store(transaction)?, key, transaction.now],
            )?;
            let number = db.last_insert_rowid();
            part.insert(db, number, transaction.now)?;
            super::documents::store(db, number, &lease)?;
            transaction.has_queued = true;
            Ok(id)
        });
        write.await
    }

    /// Returns the id of the existing task that [`Store::queue`] would return for this idempotency key, if any.
    pub fn queued_before(&self, Job { program, plan, .. }: &Job, key: &str) -> Result<Option<String>> {
        let key = idempotency(file_of(program), &program[plan.pipeline].name, key);
        self.read(|db| earlier(db, key, &plan.args))
    }

    /// Returns the number of queued tasks that come from these programs' files.
    pub fn queue_len(&self, programs: &[Arc<Program>]) -> Result<usize> {
        let files = serde_json::to_string(&programs.iter().map(|program| file_of(program)).collect::<Vec<_>>())?;
        let count = |row: &rusqlite::Row| Ok(row.get::<_, u32>(0)? as usize);
        Ok(self.read(|db| db.one(waiting_tasks!("count(*)", ""), ["queued", &files], count))?.unwrap_or(0))
    }

    /// Whether a live worker is taking the queued tasks of this source file.
    pub fn has_worker(&self, file: &Path) -> Result<bool> {
        let sql = "SELECT owner FROM workers WHERE file = ?";
        let owners = self.read(|db| db.all(sql, [file.to_string_lossy()], |row| Ok(row.get::<_, String>(0)?)))?;
        Ok(owners.iter().any(|owner| self.hub().owners.is_alive(Some(owner))))
    }

    pub(crate) async fn announce(&self, files: String) -> Result<Presence<'_>> {
        let presence = Presence { hub: self.hub(), files: files.clone() };
        let write = self.hub().write(move |transaction| {
            let sql = "INSERT OR IGNORE INTO workers SELECT ?, value FROM json_each(?)";
            transaction.db.change(sql, params![transaction.signature()?, files])
        });
        write.await.map(|_| presence)
    }

    /// Returns the id and file of up to `room` tasks with this status that no live process owns, oldest first.
    pub(crate) fn waiting(
        &self,
        status: &str,
        files: &str,
        passed_over: &HashSet<String>,
        room: usize,
    ) -> Result<Vec<(String, String)>> {
        self.read(|db| {
            let mut statement = db.prepare_cached(waiting_tasks!("tasks.id, file, owner", "ORDER BY number"))?;
            let mut rows = statement.query([status, files])?;
            let (mut found, mut alive) = (Vec::new(), HashMap::new());
            while found.len() < room
                && let Some(row) = rows.next()?
            {
                let (id, file, owner): (String, String, Option<String>) = row.try_into()?;
                let is_owned =
                    *alive.entry(owner).or_insert_with_key(|owner| self.hub().owners.is_alive(owner.as_deref()));
                if !is_owned && !passed_over.contains(&id) {
                    found.push((id, file));
                }
            }
            Ok(found)
        })
    }
}

fn idempotency(file: &str, pipeline: &str, key: &str) -> Digest {
    Hasher::digest([file, pipeline, key].map(str::as_bytes))
}

fn earlier(db: &rusqlite::Connection, key: Digest, args: &Value) -> Result<Option<String>> {
    let sql = "SELECT number, id FROM tasks WHERE idempotency = ?";
    let Some((number, id)) = db.one(sql, [key], |row| Ok(<(i64, String)>::try_from(row)?))? else { return Ok(None) };
    if journal::has_arguments(db, number, args)? {
        return Ok(Some(id));
    }
    Err(Error::Conflict(format!("this idempotency key was used with other arguments, for task {id}")))
}
