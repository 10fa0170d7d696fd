//! Every run is a task in one SQLite file.
#![allow(unused)]
mod error;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use halo_check::ir::Program;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use error::{Error, Result};

use crate::effect::{Question, Usage};
use crate::event::{Listener, Record};
use crate::host::{Asker, Services};
use crate::plan::{Ending, Plan};
use crate::value::Value;

/// A clone is the same store. Reads are quick and synchronous; writes wait for a grouped commit.
/// Wherever an id is taken, a unique prefix or suffix will do.
#[derive(Clone)]
pub struct Store;

/// What a run needs from the process that runs it.
#[derive(Clone)]
pub struct Session {
    pub services: Arc<Services>,
    pub asker: Option<Asker>,
    /// Ends the task for good, as halted. To leave it resumable, drop the run's future instead.
    pub cancellation: CancellationToken,
    /// Hears each event once it is stored, and transient ones at once.
    pub listener: Listener,
}

impl Session {
    /// With nobody to ask and nobody listening.
    pub fn unattended(services: Arc<Services>) -> Self {
        Self { services, asker: None, cancellation: CancellationToken::new(), listener: Arc::new(|_| {}) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    /// Its process went away before it ended.
    Interrupted,
    Paused,
    Completed,
    Failed,
    Halted,
}

/// Serializes as the `--json` object, with `pipeline`, `file`, `created`, `updated`, `usage` and `questions` added.
#[derive(Clone, Debug, Serialize)]
pub struct Task {
    pub id: String,
    pub status: Status,
    pub pipeline: String,
    /// Absolute.
    pub file: PathBuf,
    /// RFC 3339, in UTC.
    pub created: String,
    pub updated: String,
    pub usage: Usage,
    /// Present exactly when the task is paused, completed, failed or halted.
    pub ending: Option<Ending>,
    /// Unanswered, in the order in which they take answers. A running task may have some too.
    pub questions: Vec<Question>,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub status: Option<Status>,
    pub file: Option<PathBuf>,
    pub limit: Option<usize>,
}

/// One line of `--events`, exactly as it was written.
#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub seq: u64,
    pub json: String,
}

impl StoredEvent {
    pub fn record(&self) -> Option<Record> {
        serde_json::from_str(&self.json).ok()
    }
}

/// A file whose tasks a worker takes.
pub struct Served {
    pub program: Arc<Program>,
    pub services: Arc<Services>,
}

impl Store {
    /// Under `HALO_DATA_DIR`, else in the user's data folder.
    pub fn open() -> Result<Self> {
        todo!()
    }
    pub fn open_in(folder: &Path) -> Result<Self> {
        todo!()
    }

    /// Runs a new task here and now. `id` comes from `plan::new_run_id`.
    pub async fn run(&self, id: &str, program: Arc<Program>, plan: Plan, session: Session) -> Result<Ending> {
        todo!()
    }
    /// Goes on with a queued, paused or interrupted task here and now. One that has ended gives its ending.
    pub async fn resume(&self, id: &str, session: Session) -> Result<Ending> {
        todo!()
    }

    /// Leaves a task for a worker, and gives its id. A key that this pipeline has seen gives the
    /// earlier task if the arguments are the same, and a conflict if not.
    pub async fn queue(&self, program: &Arc<Program>, plan: Plan, key: Option<&str>) -> Result<String> {
        todo!()
    }
    /// How many tasks of these programs' files are queued.
    pub fn queue_len(&self, programs: &[Arc<Program>]) -> Result<usize> {
        todo!()
    }

    pub fn task(&self, id: &str) -> Result<Task> {
        todo!()
    }
    /// The newest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Task>> {
        todo!()
    }
    /// The events with a number above `after`.
    pub fn events(&self, id: &str, after: u64) -> Result<Vec<StoredEvent>> {
        todo!()
    }
    /// Waits for events with a number above `after`. It gives none once the task has an ending and there are no more.
    pub async fn next_events(&self, id: &str, after: u64) -> Result<Vec<StoredEvent>> {
        todo!()
    }
    /// Waits until the task has an ending, whichever process runs it. A pause is one.
    pub async fn settled(&self, id: &str) -> Result<Task> {
        todo!()
    }

    /// Answers the first open question. A paused task goes back to the queue.
    pub async fn answer(&self, id: &str, answer: Value) -> Result<()> {
        todo!()
    }
    /// Halts the task at once if nothing runs it, and else asks its process to. One that has ended is a conflict.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        todo!()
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
        todo!()
    }
}
