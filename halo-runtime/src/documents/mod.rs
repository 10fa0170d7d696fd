//! Turns files into `Document` values, and keeps their bytes for the models that take pictures.

mod arguments;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use halo_core::document::{Document, Origin, Page};
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};
use halo_read::{Extracted, Options, ReadError, TextSource, limits};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::sync::Semaphore;

pub use arguments::Access;

/// A document holds its text twice: whole, and page by page.
const TEXT_BYTES: usize = VALUE_BYTES / 2 - (1 << 20);

pub(crate) struct Documents {
    /// One file for each document, named by its digest.
    folder: OnceLock<std::io::Result<TempDir>>,
    /// Reading keeps a core busy, and OCR several.
    readers: Arc<Semaphore>,
}

impl Default for Documents {
    fn default() -> Self {
        Self { folder: OnceLock::new(), readers: Arc::new(Semaphore::new(READERS)) }
    }
}

/// How many documents are read at once.
const READERS: usize = 2;

impl Documents {
    /// Reads a file's bytes as a `Document`, and keeps them.
    pub async fn add(&self, name: String, bytes: Vec<u8>) -> Result<Value, Failure> {
        let folder = self.folder()?;
        let _turn = self.readers.acquire().await;
        blocking(move || {
            let digest: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
            let extracted =
                halo_read::read(&name, &bytes, &Options::from_env()).map_err(|error| unreadable(&name, error))?;
            let document = to_value(&name, &extracted, &digest)?;
            std::fs::write(folder.join(digest), bytes)
                .map_err(|error| input_error(format!("cannot keep `{name}`: {error}")))?;
            Ok(document)
        })
        .await
    }

    pub async fn open(&self, path: PathBuf) -> Result<Value, Failure> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.add(name, blocking(move || load(&path)).await?).await
    }

    /// Keeps the bytes of a document that another machine has read. The caller has checked their digest.
    #[cfg(feature = "temporal")]
    pub async fn keep(&self, digest: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        let written = tokio::fs::write(self.folder()?.join(digest), bytes).await;
        written.map_err(|error| input_error(format!("cannot keep a document: {error}")))
    }

    /// The bytes of a document that has been added.
    pub async fn bytes(&self, digest: &str) -> Result<Vec<u8>, Failure> {
        let gone = || input_error("the bytes of this document are no longer stored".into());
        // A digest comes from a value, which a program can build, so it must not be able to name another file.
        let digest =
            Some(digest).filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit())).ok_or_else(gone)?;
        tokio::fs::read(self.folder()?.join(digest)).await.map_err(|_| gone())
    }

    fn folder(&self) -> Result<PathBuf, Failure> {
        let folder = self.folder.get_or_init(TempDir::new).as_ref();
        folder
            .map(|folder| folder.path().into())
            .map_err(|error| input_error(format!("cannot keep a document: {error}")))
    }
}

fn to_value(name: &str, Extracted { media_type, text, pages }: &Extracted, digest: &str) -> Result<Value, Failure> {
    if text.len() > TEXT_BYTES {
        return Err(input_error(format!(
            "cannot read `{name}`: its text is past the limit of {} MiB",
            TEXT_BYTES >> 20
        )));
    }
    let (mut counted, mut start) = (0, 0);
    let page = |page: &halo_read::Page| {
        start += text[counted..page.range.start].chars().count();
        counted = page.range.start;
        let origin = match page.source {
            TextSource::File => Origin::File,
            TextSource::Ocr => Origin::Ocr,
            TextSource::Wordless => Origin::Wordless,
            TextSource::Missing => Origin::Missing,
        };
        Page { number: page.number, text: &text[page.range.clone()], start, origin }
    };
    let pages = pages.iter().map(page).collect();
    Ok(Document { name, media_type, text, pages, digest: Some(digest), ..Document::default() }.to_value())
}

/// A pipe has no size to check, so this stops one byte past the limit.
fn load(path: &Path) -> Result<Vec<u8>, Failure> {
    let name = path.display().to_string();
    if let Ok(metadata) = path.metadata() {
        limits::check_file_size(metadata.len()).map_err(|error| unreadable(&name, error))?;
    }
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| input_error(format!("cannot read `{name}`: {error}")))
}

pub(crate) fn unreadable(name: &str, ReadError { message, help, .. }: ReadError) -> Failure {
    input_error(format!("cannot read `{name}`: {message}")).with_optional_help(help)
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
