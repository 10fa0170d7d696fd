//! Records every run as a task in one SQLite file, which any number of processes can share.
//!
//! A task's journal holds its arguments, a fingerprint of each request, and each answer in the order it arrived. The
//! machine is deterministic, so that is enough to resume a run where it stopped. One live process owns a task at a
//! time. Other processes can only file answers and cancellations for the owner to act on.

pub(crate) mod answers;
#[cfg(feature = "local")]
mod batches;
mod concerns;
pub(crate) mod counters;
mod database;
mod documents;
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
mod tries;
mod write;
mod writer;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use halo_check::ir::Program;
use halo_core::digest::Digest;
use rusqlite::Connection;

use crate::documents::Documents;
use crate::mutex::lock;

pub use answers::check_answer;
pub(crate) use answers::wants_retry;
pub use concerns::{BatchRow, Concern, StoredBatch};
pub use database::{data_folder, default_folder};
pub use error::{Error, Result};
pub(crate) use host::Journal;
pub use journal::{StoredEvent, TimelineEntry};
pub(crate) use run::{Claim, Claimed, RowLink};
pub(crate) use setup::{Setup, file_of};
pub(crate) use tasks::TaskRow;
pub use tasks::{Filter, Status, Task};
pub(crate) use tries::{PastReply, Try};
pub(crate) use write::NonRepeatable;
pub(crate) use writer::{Hub, POLL, Sql};

/// The SQLite file that holds every recorded run, as a task.
///
/// Clones share the same store. Reads are fast and synchronous, while writes wait for a group commit. Every method that
/// takes a task id also accepts a unique prefix or suffix of one.
#[derive(Clone)]
pub struct Store(Arc<Open>);

struct Open {
    hub: Arc<Hub>,
    writer: Option<JoinHandle<()>>,
    /// Opened on first use, because a plain run only writes.
    reader: Mutex<Option<Connection>>,
    /// A cache of stored programs that have been type-checked again, keyed by the digest of their sources.
    programs: Mutex<HashMap<Digest, Arc<Program>>>,
}

impl Store {
    /// Opens the store in `HALO_DATA_DIR` or, if that is not set, in the user's data folder.
    pub fn open() -> Result<Self> {
        Self::open_in(&database::default_folder()?)
    }

    /// Opens the store in `folder`, creating or migrating it if needed.
    pub fn open_in(folder: &Path) -> Result<Self> {
        let started = database::open(folder).and_then(|connection| Hub::start(folder.into(), connection));
        let (hub, writer) = started.map_err(|error| database::locate(folder, error))?;
        Ok(Self(Arc::new(Open { hub, writer: Some(writer), reader: Mutex::default(), programs: Mutex::default() })))
    }

    /// Lets `documents` find the bytes that this store has.
    pub(crate) fn lend_documents(&self, documents: &Documents) {
        documents.look_in(&self.hub().folder, documents::find);
    }

    /// The bytes of the document with this digest, or `None` if no task has kept them.
    pub fn document(&self, digest: &str) -> std::result::Result<Option<Vec<u8>>, halo_core::Failure> {
        documents::find(&self.hub().folder, digest)
    }

    pub(crate) fn hub(&self) -> &Arc<Hub> {
        &self.0.hub
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let folder = &self.hub().folder;
        let result = match &mut *lock(&self.0.reader) {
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

/// The current time, in milliseconds since the Unix epoch.
pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub(crate) fn rfc3339(milliseconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

/// Converts a count to SQLite's signed integer type, saturating on overflow.
pub(crate) fn signed(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
