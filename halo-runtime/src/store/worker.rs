//! Works off the queue.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use halo_check::ir::Program;
use rusqlite::params;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::run::Claimed;
use super::setup::file_of;
use super::writer::POLL;
use super::{Error, Hub, Result, Session, Sql, Store, now, rfc3339};
use crate::event::{Event, Listener, Record};
use crate::host::Services;

/// A file whose tasks a worker takes.
pub struct Served {
    pub program: Arc<Program>,
    pub services: Arc<Services>,
}

/// The condition of the index comes first, word for word, or SQLite would not use it.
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
struct Presence<'a> {
    hub: &'a Hub,
    files: String,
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
    /// How many tasks of these programs' files are queued.
    pub fn queue_len(&self, programs: &[Arc<Program>]) -> Result<usize> {
        let files = serde_json::to_string(&programs.iter().map(|program| file_of(program)).collect::<Vec<_>>())?;
        let count = |row: &rusqlite::Row| Ok(row.get::<_, u32>(0)? as usize);
        Ok(self.read(|db| db.one(waiting_tasks!("count(*)", ""), ["queued", &files], count))?.unwrap_or(0))
    }

    pub fn has_worker(&self, file: &Path) -> Result<bool> {
        let sql = "SELECT owner FROM workers WHERE file = ?";
        let owners = self.read(|db| db.all(sql, [file.to_string_lossy()], |row| Ok(row.get::<_, String>(0)?)))?;
        Ok(owners.iter().any(|owner| self.hub().owners.is_alive(Some(owner))))
    }

    /// Runs the queued and interrupted tasks of these files, `at_once` at a time. Once `drain` is
    /// cancelled it takes no more, and returns when those in hand have ended. Dropping it leaves them resumable.
    pub async fn work(
        &self,
        served: Vec<Served>,
        at_once: usize,
        listener: Listener,
        drain: CancellationToken,
    ) -> Result<()> {
        let services: HashMap<_, _> =
            served.iter().map(|served| (file_of(&served.program), &served.services)).collect();
        served.iter().for_each(|served| self.remember(&served.program));
        let presence = self.announce(serde_json::to_string(&services.keys().collect::<Vec<_>>())?).await?;
        let mut queue = self.hub().queue.subscribe();
        let mut ticks = tokio::time::interval(2 * POLL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut running = JoinSet::new();
        // Those in hand, and those that this version cannot follow.
        let mut passed_over = HashSet::new();
        // Finding the interrupted means trying locks, so it is done by the clock and not for each task.
        let mut statuses = ["running", "queued"].as_slice();
        while !(drain.is_cancelled() && running.is_empty()) {
            for status in statuses {
                let room = if drain.is_cancelled() { 0 } else { at_once.saturating_sub(running.len()) };
                let waiting = self.waiting(status, &presence.files, &passed_over, room)?;
                if room > waiting.len() {
                    statuses = &["queued"];
                }
                for (id, services) in waiting.into_iter().filter_map(|(id, file)| Some((id, *services.get(&*file)?))) {
                    passed_over.insert(id.clone());
                    let session = Session { listener: listener.clone(), ..Session::unattended(services.clone()) };
                    running.spawn(self.clone().take(id.clone(), session).map(|result| (id, result)));
                }
            }
            let first = tokio::select! {
                Some(joined) = running.join_next() => Some(joined),
                _ = queue.changed() => None,
                _ = ticks.tick() => {
                    statuses = &["running", "queued"];
                    None
                }
                () = drain.cancelled(), if running.is_empty() => None,
            };
            // A task that panicked stays passed over, so that it cannot do so again and again.
            for (id, result) in first.into_iter().chain(std::iter::from_fn(|| running.try_join_next())).flatten() {
                match result {
                    Ok(()) | Err(Error::NotFound(_)) => drop(passed_over.remove(&id)),
                    Err(error @ Error::Storage(_)) => return Err(error),
                    Err(error) => {
                        let event = Event::Notice { message: error.to_string() };
                        listener(&Record { event, run: id, seq: 0, time: rfc3339(now()) });
                    }
                }
            }
        }
        Ok(())
    }

    async fn announce(&self, files: String) -> Result<Presence<'_>> {
        let presence = Presence { hub: self.hub(), files: files.clone() };
        let write = self.hub().write(move |transaction| {
            let sql = "INSERT OR IGNORE INTO workers SELECT ?, value FROM json_each(?)";
            transaction.db.change(sql, params![transaction.signature()?, files])
        });
        write.await.map(|_| presence)
    }

    /// The ids and files of the oldest tasks with this status that nobody is running.
    fn waiting(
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

    async fn take(self, id: String, session: Session) -> Result<()> {
        match self.claim(&id, false).await? {
            Claimed::Mine(claim) => self.go_on(claim, session).await.map(drop),
            Claimed::Ended(_) | Claimed::Taken => Ok(()),
        }
    }
}
