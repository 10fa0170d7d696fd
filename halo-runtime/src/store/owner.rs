//! Which processes are alive. Each that runs tasks locks one file for as long as it lives, and
//! signs its tasks and batches with that file's name. The system lifts the lock however it ends.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::database::create_folder;

/// A younger file may be one that its process is just about to lock.
const SWEPT_AFTER: Duration = Duration::from_secs(60);

pub(crate) struct Owners {
    folder: PathBuf,
    /// This process's name.
    pub me: String,
}

/// Holds this process's name until it is dropped.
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

    /// In doubt it is, because a task must never run twice at once.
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
