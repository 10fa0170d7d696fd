//! Resolves a model's name to a GGUF file or an encoder's folder on this machine, downloading or converting the model if needed.
//!
//! A file gets its final name only when it is complete, and only one process at a time prepares a
//! model, so an interrupted or concurrent first run does no harm.

use std::fs::{File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use halo_check::model::is_path;
use halo_infer::encoder::WEIGHTS;
use halo_infer::{Checkpoint, LoadError};

use super::environment::Environment;
use super::error::Error;
use super::hub::{Repository, choose_gguf, is_gguf};
use crate::stream::Reporter;

/// `name` is a path, `owner/repository` or `owner/repository/file.gguf`.
pub(super) async fn locate(name: &str, environment: &Environment, reporter: &Reporter) -> Result<PathBuf, Error> {
    if let Some(path) = as_path(name)? {
        return locate_path(path, environment, reporter).await;
    }
    let repository = Repository::parse(name, environment)?;
    let converted = converted_path(&repository.label(), environment);
    // This file records the path of the downloaded GGUF file, because the hub's cache does not say
    // which file the name resolved to.
    let chosen = converted.with_extension("path");
    let ready = || recorded(&chosen).or_else(|| converted.exists().then(|| converted.clone()));
    if let Some(path) = ready() {
        return Ok(path);
    }
    let lock = lock(&converted, reporter).await?;
    if let Some(path) = ready() {
        return Ok(path);
    }
    let fetched = repository.fetch(environment, reporter).await?;
    if is_gguf(&fetched) {
        record(chosen, fetched)
    } else {
        convert(Checkpoint::open(&fetched)?, converted, lock, environment.threads, reporter).await
    }
}

/// `name` is a folder or `owner/repository`.
pub(super) async fn locate_encoder(
    name: &str,
    environment: &Environment,
    reporter: &Reporter,
) -> Result<PathBuf, Error> {
    if let Some(folder) = as_path(name)? {
        return Ok(folder);
    }
    let repository = Repository::parse(name, environment)?;
    // This file records a finished download, because the hub's cache does not say which optional files exist.
    let finished = environment.prepared.join(format!("{}.encoder.path", repository.label()));
    let whole = || recorded(&finished).filter(|folder| folder.join(WEIGHTS).exists());
    let ready = || repository.cached_encoder().or_else(whole);
    if let Some(folder) = ready() {
        return Ok(folder);
    }
    let _lock = lock(&finished, reporter).await?;
    match ready() {
        Some(folder) => Ok(folder),
        None => record(finished.clone(), repository.fetch_encoder(environment, reporter).await?),
    }
}

/// Returns `None` for the name of a repository.
fn as_path(name: &str) -> Result<Option<PathBuf>, Error> {
    let path = Path::new(name);
    is_path(name).then(|| path.canonicalize().map_err(|error| Error::NoPath { path: path.into(), error })).transpose()
}

fn recorded(record: &Path) -> Option<PathBuf> {
    std::fs::read_to_string(record).ok().map(PathBuf::from).filter(|path| path.exists())
}

fn record(record: PathBuf, path: PathBuf) -> Result<PathBuf, Error> {
    let saved = std::fs::write(&record, path.as_os_str().as_encoded_bytes());
    saved.map(|()| path).map_err(|error| Error::Unsaved { path: record, error })
}

async fn locate_path(path: PathBuf, environment: &Environment, reporter: &Reporter) -> Result<PathBuf, Error> {
    if path.is_file() {
        return Ok(path);
    }
    let entries = path.read_dir().map_err(|error| LoadError::unreadable(&path, error))?;
    let names: Vec<_> = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    if let Some(name) = choose_gguf(&names)? {
        return Ok(path.join(name));
    }

    // The converted file's name includes a hash of the source files' metadata, so it changes whenever they do.
    let checkpoint = Checkpoint::open(&path)?;
    let mut stamp = DefaultHasher::new();
    for file in checkpoint.files()? {
        let metadata = file.metadata().map_err(|error| LoadError::unreadable(&file, error))?;
        (file, metadata.len(), metadata.modified().ok()).hash(&mut stamp);
    }
    let label = format!("{}-{:016x}", path.file_name().unwrap_or_default().display(), stamp.finish());
    let converted = converted_path(&label, environment);
    if converted.exists() {
        return Ok(converted);
    }
    let lock = lock(&converted, reporter).await?;
    if converted.exists() {
        Ok(converted)
    } else {
        convert(checkpoint, converted, lock, environment.threads, reporter).await
    }
}

fn converted_path(label: &str, environment: &Environment) -> PathBuf {
    environment.prepared.join(format!("{label}.q8_0.gguf"))
}

/// Held while a model is prepared. The system releases it if the process dies.
async fn lock(prepared: &Path, reporter: &Reporter) -> Result<File, Error> {
    let path = prepared.with_extension("lock");
    let unsaved = |error| Error::Unsaved { path: path.clone(), error };
    let file =
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create(&path)).map_err(unsaved)?;
    for attempt in 0u64.. {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(unsaved(error)),
            Err(TryLockError::WouldBlock) if attempt == 0 => {
                reporter.notice("waiting for another run that is preparing this model")
            }
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    Ok(file)
}

async fn convert(
    checkpoint: Checkpoint,
    converted: PathBuf,
    lock: File,
    threads: usize,
    reporter: &Reporter,
) -> Result<PathBuf, Error> {
    reporter.notice(format!("converting the model to 8 bits, once, into {}", converted.display()));
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // Use a plain thread, because tokio waits for its blocking tasks at exit and that would delay Ctrl-C.
    std::thread::spawn(move || {
        let _lock = lock;
        let saved = checkpoint.quantize(threads).map_err(Error::from).and_then(|model| {
            let partial = converted.with_extension("part");
            let saved = model.save(&partial).and_then(|()| std::fs::rename(&partial, &converted));
            saved.map_err(|error| Error::Unsaved { path: converted.clone(), error })
        });
        sender.send(saved.map(|()| converted)).ok();
    });
    receiver.await.map_err(|_| halo_infer::Error::Stopped)?
}
