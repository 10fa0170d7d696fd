//! Every run is a task in one SQLite file, which any number of processes share.
//!
//! A task's journal holds its arguments, what identifies each request, and each answer in the order it
//! came. The machine is deterministic, so that is enough to bring a run back to where it was.
//! A task belongs to one living process at a time; others only file requests for it.

mod database;
mod erasure;
mod error;
mod host;
mod journal;
pub(crate) mod matching;
mod owner;
mod private;
mod prune;
mod replay;
mod requests;
mod run;
mod setup;
mod tasks;
mod worker;
mod write;
mod writer;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use halo_check::ir::Program;
use rusqlite::Connection;
use tokio_util::sync::CancellationToken;

pub use database::data_folder;
pub use error::{Error, Result};
pub use journal::{Moment, StoredEvent};
pub use requests::check_answer;
pub(crate) use requests::wants_retry;
pub(crate) use run::RowLink;
pub use setup::Setup;
pub(crate) use tasks::Stored;
pub use tasks::{Filter, Status, Task};
pub use worker::Served;
pub(crate) use write::Write;
pub(crate) use writer::{Hub, Sql};

use crate::event::Listener;
use crate::host::{Asker, Services};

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

/// The first half of a SHA-256.
pub(crate) type Digest = [u8; 16];

pub(crate) struct Hasher(ring::digest::Context);

impl Hasher {
    pub fn new() -> Self {
        Self(ring::digest::Context::new(&ring::digest::SHA256))
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        let whole = self.0.finish();
        std::array::from_fn(|index| whole.as_ref()[index])
    }

    /// Moving a border between the parts changes it too.
    pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
        let mut hasher = Self::new();
        for part in parts {
            hasher.add(&(part.len() as u64).to_le_bytes());
            hasher.add(part);
        }
        hasher.finish()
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
