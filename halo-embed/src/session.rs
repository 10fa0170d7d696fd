//! The connections and the store that one process's runs of a library share.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use halo_runtime::store::{Store, default_folder};
use halo_runtime::{Failure, Program, Runtime, files};
use tokio::sync::RwLock;

use crate::process::{PerProcess, lock, spawn};
use crate::sources::{Sources, invalid};

static REGISTRY: PerProcess<Registry> = PerProcess::new();

/// What [`close_all`] has to wait for.
#[derive(Default)]
struct Registry {
    sessions: Mutex<Vec<Weak<Session>>>,
    /// A session that was dropped holds this for reading until it has closed.
    closing: Arc<RwLock<()>>,
}

fn registry() -> Result<Arc<Registry>, Failure> {
    REGISTRY.get_or_make(|| Ok(Arc::default()))
}

/// Closes every session, and gives a notice for each that has lost telemetry.
pub async fn close_all() -> Result<Vec<String>, Failure> {
    let (registry, mut notices) = (registry()?, Vec::new());
    let sessions = lock(&registry.sessions).clone();
    for session in sessions.iter().filter_map(Weak::upgrade) {
        notices.extend(close(&session.programs).await);
    }
    drop(registry.closing.write().await);
    Ok(notices)
}

async fn close(programs: &[Program]) -> Vec<String> {
    let mut notices = Vec::new();
    for program in programs {
        notices.extend(program.runtime().close().await);
    }
    notices
}

pub struct Session {
    sources: Arc<Sources>,
    programs: Vec<Program>,
    /// Open only while a request uses it, because SQLite's connections must not be carried across a fork.
    store: Mutex<Weak<Store>>,
    notices: Mutex<HashSet<String>>,
}

impl Session {
    pub fn open(sources: Arc<Sources>) -> Result<Arc<Self>, Failure> {
        // Files under one `halo.toml` share its rate limits and one copy of the embedded model.
        let mut runtimes = BTreeMap::new();
        let with_runtime = |program: &Program| {
            let config = files::config_for(file_of(program))?;
            let runtime = runtimes.entry(config.path().map(PathBuf::from)).or_insert_with(|| Runtime::new(config));
            Ok(program.clone().with_runtime(runtime.clone()))
        };
        let programs = sources.programs.iter().map(with_runtime).collect::<Result<_, Failure>>()?;
        let session = Arc::new(Self { sources, programs, store: Mutex::default(), notices: Mutex::default() });
        let registry = registry()?;
        let mut sessions = lock(&registry.sessions);
        sessions.retain(|session| session.strong_count() > 0);
        sessions.push(Arc::downgrade(&session));
        Ok(session)
    }

    pub fn program_with(&self, pipeline: &str) -> Result<&Program, Failure> {
        let pipelines = &self.sources.pipelines;
        pipelines.get(pipeline).map(|index| &self.programs[*index]).ok_or_else(|| {
            let names: Vec<_> = pipelines.keys().take(20).map(String::as_str).collect();
            invalid(format!("there is no pipeline `{pipeline}`")).with_help(format!("choose from {}", names.join(", ")))
        })
    }

    /// The store also holds other programs' tasks, and finds a task by a part of its id. Neither is for callers.
    pub fn program_of_task(&self, store: &Store, id: &str) -> Result<&Program, Failure> {
        let task = store.task(id).map(|task| (task.id == id).then_some(task.file));
        let file = task.or_else(|error| match error {
            halo_runtime::store::Error::NotFound(_) => Ok(None),
            error => Err(error),
        })?;
        let program = self.programs.iter().find(|program| file.as_deref() == Some(file_of(program)));
        program.ok_or_else(|| invalid(format!("there is no task `{id}`")))
    }

    pub fn stores_every_run(&self) -> bool {
        self.sources.store.is_some()
    }

    pub fn store(&self) -> Result<Arc<Store>, Failure> {
        let mut open = lock(&self.store);
        if let Some(store) = open.upgrade() {
            return Ok(store);
        }
        let store = Arc::new(Store::open_in(&self.sources.store.clone().map_or_else(default_folder, Ok)?)?);
        *open = Arc::downgrade(&store);
        Ok(store)
    }

    /// Whether the notice is new. Each run repeats those about its models.
    pub fn is_news(&self, notice: &str) -> bool {
        const REMEMBERED: usize = 256;
        let mut notices = lock(&self.notices);
        if notices.len() < REMEMBERED { notices.insert(notice.into()) } else { !notices.contains(notice) }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing may wait for a collector, and the garbage collector that drops this must not.
        let programs = std::mem::take(&mut self.programs);
        let closing = registry().map(|registry| registry.closing.clone().try_read_owned());
        drop(spawn(async move {
            close(&programs).await;
            drop(closing);
        }));
    }
}

fn file_of(program: &Program) -> &Path {
    Path::new(program.ir().files.first().map_or("", |file| &file.path))
}
