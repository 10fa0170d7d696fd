//! Tracks which processes are alive. Each process that runs tasks holds a lock on one file until it exits, and stores
//! that file's name as the owner of its tasks and batches. The operating system releases the lock however the process
//! ends.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::database::create_folder;

/// The age at which an unlocked file is removed. A newer file may belong to a process that is about to lock it.
const SWEPT_AFTER: Duration = Duration::from_secs(60);

pub(crate) struct Owners {
    folder: PathBuf,
    /// This process's owner name, which is also the name of its lock file.
    pub me: String,
}

/// The lock on this process's file. The process counts as alive until this is dropped.
pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Owners {
    pub(super) fn new(store_folder: &Path) -> Self {
        Self { folder: store_folder.join("owners"), me: format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1) }
    }

    pub(super) fn lock(&self) -> io::Result<Lock> {
        create_folder(&self.folder)?;
        let path = self.folder.join(&self.me);
        let file = File::create_new(&path)?;
        file.lock()?;
        Ok(Lock { path, _file: file })
    }

    /// Whether the owner's process is alive. If that cannot be determined it counts as alive, because a task must never
    /// run twice at once.
    pub fn is_alive(&self, owner: Option<&str>) -> bool {
        owner.is_some_and(|owner| owner == self.me || is_locked(&self.folder.join(owner)))
    }

    /// Removes the files of processes that were killed.
    pub(super) fn sweep(&self) {
        for file in self.folder.read_dir().into_iter().flatten().flatten() {
            let age = file.metadata().and_then(|about| about.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > SWEPT_AFTER) && !is_locked(&file.path()) {
                std::fs::remove_file(file.path()).ok();
            }
        }
    }
}

fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}
