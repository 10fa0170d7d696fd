//! Holds the bytes that no store has yet, in a private temporary folder.
//!
//! Each reading of a document takes one hold on its bytes, and the file goes with the last hold. A stored task gives up
//! the hold of each document that it names once the store has the bytes.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::mutex::lock;

#[derive(Default)]
pub(crate) struct Staging {
    /// By digest. A digest can come from a program's own value, so it is never made into a path.
    files: Mutex<HashMap<String, Staged>>,
    folder: OnceLock<io::Result<TempDir>>,
}

struct Staged {
    path: TempPath,
    holds: usize,
    is_pinned: bool,
}

/// One hold on each of some documents, until it is dropped.
pub(crate) struct Lease {
    staging: Arc<Staging>,
    pub digests: Vec<String>,
}

impl Staging {
    pub fn put(self: &Arc<Self>, digest: &str, bytes: &[u8]) -> io::Result<Lease> {
        let mut file = NamedTempFile::new_in(self.folder()?)?;
        file.write_all(bytes)?;
        let staged = Staged { path: file.into_temp_path(), holds: 0, is_pinned: false };
        lock(&self.files).entry(digest.into()).or_insert(staged).holds += 1;
        Ok(self.adopt(vec![digest.into()]))
    }

    pub fn bytes(&self, digest: &str) -> io::Result<Option<Vec<u8>>> {
        // An open file stays readable if its last hold goes meanwhile.
        let file = lock(&self.files).get(digest).map(|staged| std::fs::File::open(&staged.path));
        let Some(mut file) = file.transpose()? else { return Ok(None) };
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut file, &mut bytes).map(|_| Some(bytes))
    }

    /// Takes over one hold on each document.
    pub fn adopt(self: &Arc<Self>, digests: Vec<String>) -> Lease {
        Lease { staging: self.clone(), digests }
    }

    /// Takes a further hold on each document, for a stored task to give up.
    pub fn hold(&self, digests: &[String]) {
        self.update(digests, |staged| staged.holds += 1);
    }

    /// Keeps the documents for as long as the runtime lives.
    pub fn pin(&self, digests: &[String]) {
        self.update(digests, |staged| staged.is_pinned = true);
    }

    fn update(&self, digests: &[String], change: impl Fn(&mut Staged)) {
        for digest in digests {
            let mut files = lock(&self.files);
            let Some(staged) = files.get_mut(digest) else { continue };
            change(staged);
            if staged.holds == 0 && !staged.is_pinned {
                files.remove(digest);
            }
        }
    }

    fn folder(&self) -> io::Result<&Path> {
        let folder = self.folder.get_or_init(|| {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            builder.prefix("halo-documents-").tempdir()
        });
        folder.as_ref().map(TempDir::path).map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}

impl Lease {
    /// Leaves the holds in place.
    pub fn keep(mut self) {
        self.digests.clear();
    }

    pub fn join(&mut self, mut other: Self) {
        self.digests.append(&mut other.digests);
    }

    pub fn staging(&self) -> &Staging {
        &self.staging
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.staging.update(&self.digests, |staged| staged.holds = staged.holds.saturating_sub(1));
    }
}
