//! Answers and cancellations. Any process can file one in the store, and the process that runs the task acts on it.

use std::sync::Arc;

use halo_core::effect::EffectKey;
use halo_core::event::{Event, Record};
use halo_core::plan::Ending;
use halo_core::value::Value;
use rusqlite::{Connection, params};

use super::answers::{self, Given, check_answer};
use super::erasure::padded;
use super::journal::{Entry, Lines, Part, Position};
use super::private::Private;
use super::writer::Transaction;
use super::{Error, Result, Sql, Status, Store, TaskRow, rfc3339};

pub(super) struct PendingRequest {
    pub key: EffectKey,
    /// `None` for a cancellation.
    pub answer: Option<Value>,
}

/// Returns the task's filed requests: a cancellation first, then the answers in the order they arrived.
pub(super) fn filed(db: &Connection, id: &str) -> Result<Vec<PendingRequest>> {
    db.all("SELECT key, answer FROM requests WHERE task = ? ORDER BY answer IS NOT NULL, rowid", [id], |row| {
        let (key, answer): (String, Option<String>) = row.try_into()?;
        Ok(PendingRequest { key: EffectKey(key), answer: answer.as_deref().map(serde_json::from_str).transpose()? })
    })
}

/// Returns all answers given to the task, both those it has used and those that are filed but not yet used.
pub(super) fn answers(db: &Connection, task: &TaskRow) -> Result<Vec<Given>> {
    let sql = r#"SELECT events FROM journal WHERE task = ? AND instr(events, '"event":"answered"')"#;
    let parts = db.all(sql, [task.number], |row| Ok(row.get::<_, String>(0)?))?;
    let mut answers = answers::given(parts.iter().flat_map(|events| events.trim_start().lines()));
    let waiting = filed(db, &task.id)?.into_iter().filter_map(|request| request.answer);
    answers.extend(waiting.map(|answer| Given { answer, question: None }));
    Ok(answers)
}

impl Store {
    /// Answers the question whose id is `named`, or else the oldest open question. A paused task goes back to the
    /// queue.
    pub async fn answer(&self, id: &str, named: Option<&str>, answer: Value) -> Result<()> {
        let (id, named) = (self.find(id)?.id, named.map(str::to_owned));
        let write = self.hub().write(move |transaction| {
            let db = transaction.db;
            let task = TaskRow::with_id(db, &transaction.hub.owners, &id)?;
            let open = task.open_questions(db)?;
            if open.is_empty() {
                return Err(Error::Conflict(format!("task {id} is {}, and waits for no answer", task.status)));
            }
            let (key, question) = answers::addressed(&open, named.as_deref(), &answer, &answers(db, &task)?)?;
            check_answer(question, &answer).map_err(|failure| Error::Invalid(Box::new(failure)))?;
            db.change("INSERT INTO requests VALUES (?, ?, ?)", params![id, key.0, padded(&answer.to_string())])?;
            transaction.has_requests = true;
            if task.status == Status::Paused { requeue(transaction, &id) } else { Ok(()) }
        });
        write.await
    }

    /// Cancels a task. If it is running, its process is asked to halt it, and otherwise it is halted immediately.
    /// Returns [`Error::Conflict`] if the task has already ended.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        let id = self.find(id)?.id;
        // A task whose program this version cannot read can still be cancelled.
        let private = self.setup(&id).ok().and_then(|setup| Private::of(&setup.program, setup.pipeline));
        let write = self.hub().write(move |transaction| {
            let task = TaskRow::with_id(transaction.db, &transaction.hub.owners, &id)?;
            match task.status {
                status if status.is_final() => Err(Error::Conflict(format!("task {id} has already {status}"))),
                Status::Running => {
                    transaction.has_requests = true;
                    transaction.db.change("INSERT OR IGNORE INTO requests VALUES (?, '', NULL)", [id]).map(drop)
                }
                _ => halt(transaction, &task, private),
            }
        });
        write.await
    }
}

/// Handles an answer or a cancellation that was filed just as the task paused.
pub(super) fn settle_late(transaction: &mut Transaction, id: &str, private: Option<Private>) -> Result<()> {
    match filed(transaction.db, id)?.first() {
        Some(PendingRequest { answer: None, .. }) => {
            halt(transaction, &TaskRow::with_id(transaction.db, &transaction.hub.owners, id)?, private)
        }
        Some(_) => requeue(transaction, id),
        None => Ok(()),
    }
}

fn requeue(transaction: &mut Transaction, id: &str) -> Result<()> {
    transaction
        .db
        .change("UPDATE tasks SET status = 'queued', updated = ? WHERE id = ?", params![transaction.now, id])?;
    transaction.changed.push(id.into());
    transaction.has_queued = true;
    Ok(())
}

/// Cancels a task that no process is running.
fn halt(transaction: &mut Transaction, task: &TaskRow, private: Option<Private>) -> Result<()> {
    let Transaction { db, now, .. } = *transaction;
    let before = Position::of(db, task.number)?;
    let position = Position { parts: before.parts + 1, last_seq: before.last_seq + 1, ..before };
    let event = Event::TaskHalted { reason: Ending::CANCELLED.into() };
    if before.last_seq > 0 {
        transaction.counters.count(&Arc::from(task.file()), &event);
    }
    let mut part = Part { position, entries: Lines::default(), events: Lines::default() };
    part.entries.push(&Entry::Cancelled)?;
    part.events.push(&Record { event, run: task.id.clone(), seq: position.last_seq, time: rfc3339(now) })?;
    part.insert(db, task.number, now)?;
    db.change(
        "UPDATE tasks SET status = 'halted', owner = NULL, questions = NULL, ending = ?, updated = ? WHERE number = ?",
        params![serde_json::to_string(&Ending::Halted(Ending::CANCELLED.into()))?, now, task.number],
    )?;
    db.change("DELETE FROM requests WHERE task = ?", [&task.id])?;
    transaction.changed.push(task.id.as_str().into());
    private.map_or(Ok(()), |private| private.remove_from(transaction, task.number))
}
