//! Every run is a task in one SQLite file, which any number of processes share.
//!
//! A task's journal holds its arguments, what identifies each request, and each answer in the order it
//! came. The machine is deterministic, so that is enough to bring a run back to where it was.
//! A task belongs to one living process at a time; others only file requests for it.

pub(crate) mod answers;
pub(crate) mod counters;
mod database;
mod erasure;
mod error;
mod host;
mod journal;
pub(crate) mod matching;
mod owner;
mod private;
mod prune;
mod queue;
mod replay;
mod requests;
mod run;
mod setup;
mod tasks;
mod write;
mod writer;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use halo_check::ir::Program;
use halo_core::digest::Digest;
use rusqlite::Connection;

pub use answers::check_answer;
pub(crate) use answers::wants_retry;
pub use database::data_folder;
pub use error::{Error, Result};
pub(crate) use host::Journal;
pub use journal::{StoredEvent, TimelineEntry};
pub(crate) use run::{Claim, Claimed, RowLink};
pub(crate) use setup::{Setup, file_of};
pub(crate) use tasks::Stored;
pub use tasks::{Filter, Status, Task};
pub(crate) use write::Write;
pub(crate) use writer::{Hub, POLL, Sql};

/// The SQLite file that holds every recorded run, as a task.
///
/// A clone is the same store. Reads are quick and synchronous; writes wait for a grouped commit.
/// Wherever an id is taken, a unique prefix or suffix will do.
#[derive(Clone)]
pub struct Store(Arc<Open>);

struct Open {
    hub: Arc<Hub>,
    writer: Option<JoinHandle<()>>,
    /// Opened on first use: a plain run only writes.
    reader: Mutex<Option<Connection>>,
    /// Stored programs that have been checked again, by the digest of their sources.
    programs: Mutex<HashMap<Digest, Arc<Program>>>,
}

impl Store {
    /// Under `HALO_DATA_DIR`, else in the user's data folder.
    pub fn open() -> Result<Self> {
        Self::open_in(&database::default_folder()?)
    }

    pub fn open_in(folder: &Path) -> Result<Self> {
        let started = database::open(folder).and_then(|connection| Hub::start(folder.into(), connection));
        let (hub, writer) = started.map_err(|error| database::locate(folder, error))?;
        Ok(Self(Arc::new(Open { hub, writer: Some(writer), reader: Mutex::default(), programs: Mutex::default() })))
    }

    pub(crate) fn hub(&self) -> &Arc<Hub> {
        &self.0.hub
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let folder = &self.hub().folder;
        let result = match &mut *writer::lock(&self.0.reader) {
            Some(connection) => read(connection),
            unopened => database::connect(folder).and_then(|connection| read(unopened.insert(connection))),
        };
        result.map_err(|error| database::locate(folder, error))
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.hub.close();
        self.writer.take().map(JoinHandle::join);
    }
}

/// In milliseconds since 1970.
pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub(crate) fn rfc3339(milliseconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

/// SQLite's integers are signed.
pub(crate) fn signed(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
