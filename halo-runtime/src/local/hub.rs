//! Downloads from the Hugging Face hub, into the cache that its other clients share.
//!
//! hf-hub gives the cache's layout. Its own downloader needs headers that mirrors leave off ranged
//! responses, and has no timeouts, so the requests are made here.

use std::path::{Path, PathBuf};
use std::time::Duration;

use halo_infer::checkpoint::{CONFIG, Checkpoint, SMALL_FILES};
use halo_infer::{LoadError, encoder};
use hf_hub::{Cache, CacheRepo};
use reqwest::header::RANGE;
use reqwest::{Client, Response, StatusCode};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use super::environment::Environment;
use super::error::Error;
use crate::stream::Reporter;

/// Progress is reported each time this many bytes have been downloaded. Smaller files get no progress bar.
const PROGRESS_STEP: u64 = 4 << 20;

pub(super) struct Repository {
    id: String,
    /// The GGUF file that the model id names, if any.
    file: Option<String>,
    cache: CacheRepo,
}

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

/// The newest commit of a repository, whose files can be downloaded.
struct Snapshot<'a> {
    repository: &'a Repository,
    hub: Hub<'a>,
    commit: String,
    names: Vec<String>,
    folder: PathBuf,
}

struct Hub<'a> {
    client: Client,
    environment: &'a Environment,
    reporter: &'a Reporter,
}

/// Whether the name is safe as part of a path and of a URL.
fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

pub(super) fn is_gguf(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}

/// Picks the only GGUF file, or else the only Q8_0 one. Returns `None` if there are safetensors weights to use.
pub(super) fn choose_gguf(names: &[String]) -> Result<Option<&String>, Error> {
    if names.iter().any(|name| name.ends_with(".safetensors")) {
        return Ok(None);
    }
    let all: Vec<_> = names.iter().filter(|name| is_gguf(name)).collect();
    let q8: Vec<_> = all.iter().copied().filter(|name| name.to_lowercase().contains("q8_0")).collect();
    match (&all[..], &q8[..]) {
        ([only], _) | (_, [only]) => Ok(Some(only)),
        ([], _) => Err(LoadError::NoWeights.into()),
        _ => Err(Error::SeveralFiles(all.into_iter().cloned().collect())),
    }
}

impl Repository {
    pub(super) fn parse(name: &str, environment: &Environment) -> Result<Self, Error> {
        let parts: Vec<_> = name.split('/').collect();
        let file = match parts[..] {
            _ if !parts.iter().all(|part| is_plain(part)) => return Err(Error::BadName),
            [_, _] => None,
            [_, _, file] if is_gguf(file) => Some(file.to_owned()),
            _ => return Err(Error::BadName),
        };
        let id = parts[..2].join("/");
        Ok(Self { cache: Cache::new(environment.cache.clone()).model(id.clone()), id, file })
    }

    pub(super) fn label(&self) -> String {
        self.id.split('/').chain(self.file.as_deref()).collect::<Vec<_>>().join("--")
    }

    /// Downloads the model unless it is cached, and returns the path of its GGUF file or checkpoint folder.
    pub(super) async fn fetch(&self, environment: &Environment, reporter: &Reporter) -> Result<PathBuf, Error> {
        if let Some(path) = self.file.as_ref().and_then(|file| self.cache.get(file)) {
            return Ok(path);
        }
        if self.file.is_none()
            && let Some(folder) = self.cache.get(CONFIG).as_deref().and_then(Path::parent)
            && Checkpoint::open(folder)
                .and_then(|found| found.files())
                .is_ok_and(|files| files.iter().all(|file| file.exists()))
        {
            return Ok(folder.into());
        }

        let snapshot = self.snapshot(environment, reporter).await?;
        let at_top: Vec<_> = snapshot.names.iter().filter(|name| is_plain(name)).cloned().collect();
        let gguf = match &self.file {
            Some(file) => Some(file),
            None => choose_gguf(&at_top)?,
        };
        snapshot.download_listed(if gguf.is_some() { &["tokenizer.json"] } else { &SMALL_FILES }).await?;
        let weights = match gguf {
            Some(file) => [file.clone()].into(),
            None => Checkpoint::open(&snapshot.folder)?.weight_files()?,
        };
        for name in weights {
            snapshot.download(&name).await?;
        }
        let folder = snapshot.finish()?;
        Ok(gguf.map_or_else(|| folder.clone(), |file| folder.join(file)))
    }

    /// The folder of a sentence encoder, if the cache has every file that one can have. Another client may have fetched
    /// the weights without the pooling, and only the hub can say whether a missing file exists.
    pub(super) fn cached_encoder(&self) -> Option<PathBuf> {
        let folder = self.cache.get(encoder::WEIGHTS)?.parent()?.to_owned();
        let pooling = encoder::pooling_file(&folder).ok()??;
        encoder::SMALL_FILES.iter().chain([&&*pooling]).all(|name| folder.join(name).exists()).then_some(folder)
    }

    /// Downloads a sentence encoder, and returns its folder.
    pub(super) async fn fetch_encoder(&self, environment: &Environment, reporter: &Reporter) -> Result<PathBuf, Error> {
        if self.file.is_some() {
            return Err(Error::BadName);
        }
        let snapshot = self.snapshot(environment, reporter).await?;
        snapshot.download_listed(&encoder::SMALL_FILES).await?;
        if let Some(name) = encoder::pooling_file(&snapshot.folder)? {
            snapshot.download(&name).await?;
        }
        encoder::Settings::read(&snapshot.folder)?;
        snapshot.download(encoder::WEIGHTS).await?;
        snapshot.finish()
    }

    async fn snapshot<'a>(
        &'a self,
        environment: &'a Environment,
        reporter: &'a Reporter,
    ) -> Result<Snapshot<'a>, Error> {
        if let Some(variable) = environment.offline {
            return Err(Error::Offline { variable, cache: environment.cache.clone() });
        }
        let hub = Hub::new(environment, reporter)?;
        let listing = hub.get(&format!("api/models/{}/revision/main", self.id), 0).await?.json::<Listing>().await?;
        let names = listing.siblings.into_iter().map(|file| file.rfilename);
        let names = names.filter(|name| name.split('/').all(is_plain)).collect();
        if !is_plain(&listing.sha) {
            return Err(LoadError::Damaged("the hub gave no valid commit for it".into()).into());
        }
        reporter.notice(format!("downloading {} from {}", self.id, environment.endpoint));
        Ok(Snapshot {
            repository: self,
            hub,
            folder: self.cache.pointer_path(&listing.sha),
            commit: listing.sha,
            names,
        })
    }
}

impl Snapshot<'_> {
    async fn download(&self, name: &str) -> Result<(), Error> {
        if !self.names.iter().any(|listed| listed == name) {
            return Err(LoadError::Lacks(name.into()).into());
        }
        self.hub.download(&format!("{}/resolve/{}/{name}", self.repository.id, self.commit), &self.folder, name).await
    }

    /// Downloads those of the files that the repository has.
    async fn download_listed(&self, wanted: &[&str]) -> Result<(), Error> {
        for name in &self.names {
            if wanted.contains(&name.as_str()) {
                self.download(name).await?;
            }
        }
        Ok(())
    }

    /// Makes this the commit that the cache gives for the repository, and returns its folder.
    fn finish(self) -> Result<PathBuf, Error> {
        let saved = self.repository.cache.create_ref(&self.commit);
        saved.map_err(|error| Error::Unsaved { path: self.folder.clone(), error })?;
        Ok(self.folder)
    }
}

impl<'a> Hub<'a> {
    fn new(environment: &'a Environment, reporter: &'a Reporter) -> Result<Self, Error> {
        crate::http::install_crypto();
        let client = Client::builder().connect_timeout(Duration::from_secs(20)).read_timeout(Duration::from_secs(120));
        let client = client.user_agent(concat!("halo/", env!("CARGO_PKG_VERSION"))).build()?;
        Ok(Self { client, environment, reporter })
    }

    async fn get(&self, path: &str, from_byte: u64) -> reqwest::Result<Response> {
        let mut request = self.client.get(format!("{}/{path}", self.environment.endpoint));
        if let Some(token) = &self.environment.token {
            request = request.bearer_auth(token);
        }
        if from_byte > 0 {
            request = request.header(RANGE, format!("bytes={from_byte}-"));
        }
        request.send().await?.error_for_status()
    }

    /// Downloads one file, resuming an earlier partial download if there is one.
    async fn download(&self, source: &str, folder: &Path, name: &str) -> Result<(), Error> {
        let (path, partial) = (folder.join(name), folder.join(format!("{name}.part")));
        if path.exists() {
            return Ok(());
        }
        let unsaved = |error| Error::Unsaved { path: path.clone(), error };
        // The last byte is asked for again, because a range that starts at the end is an error.
        let kept = partial.metadata().map_or(0, |metadata| metadata.len().saturating_sub(1));
        let mut response = self.get(source, kept).await?;
        let mut done = if response.status() == StatusCode::PARTIAL_CONTENT { kept } else { 0 };
        let total = response.content_length().map(|rest| done + rest).filter(|&total| total > PROGRESS_STEP);

        std::fs::create_dir_all(path.parent().unwrap_or(folder)).map_err(unsaved)?;
        let file = tokio::fs::OpenOptions::new().create(true).append(true).open(&partial).await.map_err(unsaved)?;
        file.set_len(done).await.map_err(unsaved)?;
        let mut file = tokio::io::BufWriter::with_capacity(1 << 20, file);
        let copied = async {
            while let Some(chunk) = response.chunk().await? {
                file.write_all(&chunk).await.map_err(unsaved)?;
                let step = done / PROGRESS_STEP;
                done += chunk.len() as u64;
                if let Some(total) = total.filter(|&total| done == total || done / PROGRESS_STEP > step) {
                    self.reporter.progress(name, done, total);
                }
            }
            Ok::<_, Error>(())
        }
        .await;
        file.flush().await.map_err(unsaved)?;
        copied?;
        file.get_ref().sync_all().await.map_err(unsaved)?;
        std::fs::rename(&partial, &path).map_err(unsaved)
    }
}
