//! The store's single writer thread. It commits all pending writes in one transaction, and wakes runs when another
//! process has filed an answer or a cancellation for them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use halo_core::digest::Digest;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use tokio::sync::{Notify, oneshot, watch};

use super::counters::Counters;
use super::erasure::Eraser;
use super::owner::{Lock, Owners};
use super::{Error, Result, database, now};
use crate::mutex::lock;

/// How often a process polls for what other processes have written.
pub(crate) const POLL: Duration = Duration::from_millis(100);
/// With more than this many runs in progress, the writer waits [`LINGER`] for more writes before it commits. A commit
/// costs about the same for one write as for fifty.
const CROWD: usize = 8;
const LINGER: Duration = Duration::from_millis(2);

/// Helpers that run SQL through the connection's cache of prepared statements.
pub(crate) trait Sql {
    fn change(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn one<T>(&self, sql: &str, params: impl Params, read: impl FnOnce(&Row) -> Result<T>) -> Result<Option<T>>;
    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>>;
}

impl Sql for Connection {
    fn change(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: impl FnOnce(&Row) -> Result<T>) -> Result<Option<T>> {
        self.prepare_cached(sql)?.query_row(params, |row| Ok(read(row))).optional()?.transpose()
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }
}

/// The transaction that a group of writes shares. A storage error rolls back all of them. Any other error does not roll
/// back, so a write must return such an error before it changes anything.
pub(crate) struct Transaction<'a> {
    pub db: &'a Connection,
    pub hub: &'a Arc<Hub>,
    pub now: i64,
    pub(super) counters: Counters,
    pub(super) setups: HashMap<Digest, i64>,
    /// The ids of the tasks that this transaction has changed.
    pub(super) changed: Vec<Arc<str>>,
    pub(super) has_queued: bool,
    pub(super) has_requests: bool,
    pub(super) eraser: &'a mut Eraser,
    lock: &'a mut Option<Lock>,
}

impl<'a> Transaction<'a> {
    /// Returns the owner name that this process stores on its tasks and batches. Takes the process's lock on first use.
    pub fn signature(&mut self) -> Result<&'a str> {
        if self.lock.is_none() {
            *self.lock = Some(self.hub.owners.lock().map_err(database::io_error)?);
        }
        Ok(&self.hub.owners.me)
    }
}

/// Tells a write's caller how the commit went.
type Reply = Box<dyn FnOnce(Result<()>)>;
type Write = Box<dyn FnOnce(Result<&mut Transaction>) -> (Option<Error>, Reply) + Send>;

enum Message {
    Write { write: Write, synced: bool },
    Close,
}

/// What the writer shares with the rest of the process.
pub(crate) struct Hub {
    pub(super) folder: PathBuf,
    pub owners: Owners,
    sender: Sender<Message>,
    /// How to wake each task that runs here.
    runs: Mutex<HashMap<Arc<str>, Arc<Notify>>>,
    watched: Mutex<HashMap<Arc<str>, watch::Sender<()>>>,
    /// Notified whenever this process queues a task.
    pub queue: watch::Sender<()>,
}

impl Hub {
    pub(super) fn start(folder: PathBuf, connection: Connection) -> Result<(Arc<Self>, JoinHandle<()>)> {
        let (sender, receiver) = mpsc::channel();
        let owners = Owners::new(&folder);
        let (queue, eraser) = (watch::Sender::new(()), Eraser::new(&folder));
        let hub = Arc::new(Self { folder, owners, sender, runs: Mutex::default(), watched: Mutex::default(), queue });
        let writer = Writer { connection, hub: hub.clone(), eraser, lock: None, synced: false, polled: Instant::now() };
        let thread = std::thread::Builder::new().name("halo-store".into()).spawn(move || writer.serve(&receiver));
        Ok((hub, thread.map_err(database::io_error)?))
    }

    /// Sends a write to the writer thread. It takes place whether or not the result is awaited.
    pub fn write<T, F>(&self, write: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    {
        self.send(false, write)
    }

    /// Like `write`, but if `synced` is set, the commit is synced to disk before the result is returned.
    pub fn send<T, F>(&self, synced: bool, write: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let write: Write = Box::new(move |transaction| {
            let result = transaction.and_then(write);
            let fault = result.as_ref().err().filter(|error| matches!(error, Error::Storage(_))).cloned();
            (fault, Box::new(move |committed: Result<()>| drop(sender.send(committed.and(result)))))
        });
        self.sender.send(Message::Write { write, synced }).ok();
        async { receiver.await.unwrap_or_else(|_| Err(Error::Storage("the store has been closed".into()))) }
    }

    pub(super) fn close(&self) {
        self.sender.send(Message::Close).ok();
    }

    pub(super) fn runs(&self) -> MutexGuard<'_, HashMap<Arc<str>, Arc<Notify>>> {
        lock(&self.runs)
    }

    pub(super) fn watch<'a>(&'a self, id: &'a str) -> Watch<'a> {
        let changes = lock(&self.watched).entry(id.into()).or_insert_with(|| watch::Sender::new(())).subscribe();
        Watch { hub: self, id, changes }
    }
}

/// A subscription to the changes of one task.
pub(super) struct Watch<'a> {
    hub: &'a Hub,
    id: &'a str,
    changes: watch::Receiver<()>,
}

impl Watch<'_> {
    /// Returns as soon as this process changes the task, or after a short timeout in case another process has.
    pub async fn maybe_changed(&mut self) {
        tokio::time::timeout(2 * POLL, self.changes.changed()).await.ok();
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = lock(&self.hub.watched);
        if watched.get(self.id).is_some_and(|sender| sender.receiver_count() == 1) {
            watched.remove(self.id);
        }
    }
}

struct Writer {
    connection: Connection,
    hub: Arc<Hub>,
    eraser: Eraser,
    lock: Option<Lock>,
    synced: bool,
    polled: Instant,
}

impl Writer {
    fn serve(mut self, receiver: &Receiver<Message>) {
        let mut is_open = true;
        while is_open {
            let running = self.hub.runs().len();
            let is_idle = running == 0 && !self.eraser.is_owing();
            let first = match receiver.recv_timeout(if is_idle { Duration::MAX } else { POLL }) {
                Ok(message) => Some(message),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            if running > CROWD {
                std::thread::sleep(LINGER);
            }
            let (mut writes, mut any_synced) = (Vec::new(), false);
            for message in first.into_iter().chain(receiver.try_iter()) {
                match message {
                    Message::Write { write, synced } => {
                        writes.push(write);
                        any_synced |= synced;
                    }
                    Message::Close => is_open = false,
                }
            }
            let has_requests = !writes.is_empty() && self.commit(writes, any_synced);
            if has_requests || self.polled.elapsed() >= POLL {
                self.wake_requested();
            }
            self.eraser.erase_if_due(&self.connection);
        }
        self.eraser.erase(&self.connection);
        if database::has_long_log(&self.hub.folder) {
            // Ignore a failure, because a long log only makes the next process slower to open the store.
            database::empty_log(&self.connection, Duration::ZERO).ok();
            self.hub.owners.sweep();
        }
    }

    /// Commits the writes in one transaction, and returns whether any of them filed an answer or a cancellation.
    fn commit(&mut self, writes: Vec<Write>, synced: bool) -> bool {
        let mut state = self.begin(synced);
        let mut transaction = Transaction {
            db: &self.connection,
            hub: &self.hub,
            now: now(),
            counters: Counters::default(),
            setups: HashMap::new(),
            changed: Vec::new(),
            has_queued: false,
            has_requests: false,
            eraser: &mut self.eraser,
            lock: &mut self.lock,
        };
        let mut replies = Vec::with_capacity(writes.len());
        for write in writes {
            let (fault, reply) = write(state.clone().map(|()| &mut transaction));
            state = fault.map_or(Ok(()), Err);
            replies.push(reply);
        }
        let Transaction { db, hub, now, counters, changed, has_queued, has_requests, eraser, .. } = transaction;
        let state = state.and_then(|()| counters.write(db, now)).and_then(|()| db.change("COMMIT", []).map(drop));
        if !db.is_autocommit() {
            db.change("ROLLBACK", []).ok();
        }
        eraser.erase_if_due(db);
        let state = state.map_err(|error| database::locate(&hub.folder, error));
        replies.into_iter().for_each(|reply| reply(state.clone()));
        let watched = lock(&hub.watched);
        changed.iter().filter_map(|id| watched.get(id)).for_each(|sender| sender.send_replace(()));
        if has_queued {
            hub.queue.send_replace(());
        }
        has_requests
    }

    fn begin(&mut self, synced: bool) -> Result<()> {
        if synced != self.synced {
            database::sync_commits(&self.connection, synced)?;
            self.synced = synced;
        }
        self.connection.change("BEGIN IMMEDIATE", []).map(drop)
    }

    fn wake_requested(&mut self) {
        self.polled = Instant::now();
        // A store that cannot be read will fail the run's next write, which reports it.
        let ids = self.connection.all("SELECT DISTINCT task FROM requests", [], |row| Ok(row.get::<_, String>(0)?));
        let runs = self.hub.runs();
        ids.iter().flatten().filter_map(|id| runs.get(id.as_str())).for_each(|run| run.notify_one());
    }
}
