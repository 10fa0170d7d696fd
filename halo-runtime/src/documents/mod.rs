//! Turns files into `Document` values, and keeps their bytes for the models that take pictures.

mod arguments;
mod file;
mod reading;
mod staging;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};
use halo_read::ReadError;
use tokio::sync::Semaphore;

use crate::mutex::lock;

pub use arguments::Access;
pub use file::{Unreadable, read_text, upload};
pub(crate) use file::{digest_of, digest_of_file, load};
pub use reading::{ReadPage, Reading};
pub(crate) use staging::{Lease, Staging};

/// How many documents are read at once.
const READERS: usize = 2;

/// Finds a document's bytes in the store of this folder.
type Finder = fn(&Path, &str) -> Result<Option<Vec<u8>>, Failure>;

/// Clones share their documents.
#[derive(Clone)]
pub(crate) struct Documents {
    pub staging: Arc<Staging>,
    stores: Arc<Mutex<BTreeMap<PathBuf, Finder>>>,
    /// Reading keeps a core busy, and OCR several.
    readers: Arc<Semaphore>,
}

impl Default for Documents {
    fn default() -> Self {
        Self { staging: Arc::default(), stores: Arc::default(), readers: Arc::new(Semaphore::new(READERS)) }
    }
}

impl Documents {
    /// Reads a file's bytes as a `Document`, and holds them until a stored task takes them or they are released.
    pub async fn add(&self, name: String, bytes: Vec<u8>) -> Result<Value, Failure> {
        self.read(name, || Ok(bytes)).await.map(keep)
    }

    pub async fn open(&self, path: PathBuf) -> Result<Value, Failure> {
        self.read_file(path).await.map(keep)
    }

    async fn read_file(&self, path: PathBuf) -> Result<(Value, Lease), Failure> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.read(name, move || load(&path).map_err(|error| error.named(path.display()))).await
    }

    /// The bytes are loaded only once it is their turn, so that the documents that wait take no memory.
    async fn read(
        &self,
        name: String,
        bytes: impl FnOnce() -> Result<Vec<u8>, Failure> + Send + 'static,
    ) -> Result<(Value, Lease), Failure> {
        let (staging, _turn) = (self.staging.clone(), self.readers.acquire().await);
        blocking(move || {
            let bytes = bytes()?;
            let reading = Reading::of(&name, &bytes).map_err(|error| unreadable(&name, error))?;
            let document = reading.to_value()?;
            let lease = staging.put(&reading.digest, &bytes);
            Ok((document, lease.map_err(|error| input_error(format!("cannot keep `{name}`: {error}")))?))
        })
        .await
    }

    /// The bytes of a document that has been added, or that a stored task names.
    pub async fn bytes(&self, digest: &str) -> Result<Vec<u8>, Failure> {
        let (documents, digest) = (self.clone(), digest.to_owned());
        blocking(move || {
            let staged = documents.staging.bytes(&digest);
            if let Some(bytes) = staged.map_err(|error| input_error(format!("cannot read a kept document: {error}")))? {
                return Ok(bytes);
            }
            let stores = lock(&documents.stores).clone();
            let stored = stores.iter().find_map(|(folder, find)| find(folder, &digest).transpose());
            stored.unwrap_or_else(|| Err(input_error("the bytes of this document are no longer stored".into())))
        })
        .await
    }

    /// Lets [`Self::bytes`] look in the store of this folder too.
    pub fn look_in(&self, folder: &Path, find: Finder) {
        lock(&self.stores).insert(folder.into(), find);
    }
}

fn keep((document, lease): (Value, Lease)) -> Value {
    lease.keep();
    document
}

pub(crate) fn unreadable(name: &str, error: ReadError) -> Failure {
    Unreadable::from(error).named(name)
}

fn input_error(message: String) -> Failure {
    Failure::new(ErrorKind::InputError, message)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| input_error(format!("reading a document stopped: {error}")))?
}
