//! Answers a model's call with the reply that the same request got before.

mod folder;
mod key;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use halo_check::ir::ModelKind;
use halo_core::digest::Digest;
use halo_core::effect::{Answer, EffectError, ModelReply, ModelRequest, Request, Response};
use halo_core::event::{Event, ReplySource};
use halo_core::{ErrorKind, Failure};

use crate::host::{Next, RunContext};
use crate::mutex::lock;
use crate::store::{self, Error, Result};
use folder::Folder;
pub(crate) use key::key;

/// A folder of models' replies, for [`Runtime::with_reply_cache`](crate::Runtime::with_reply_cache). Any number of
/// processes can use one folder. Clones share their counts.
#[derive(Clone)]
pub struct ReplyCache {
    shared: Arc<Shared>,
    pub(crate) is_offline: bool,
    sample: u32,
}

struct Shared {
    path: PathBuf,
    folder: Folder,
    hits: AtomicU64,
    misses: AtomicU64,
    has_warned: AtomicBool,
    /// A lock for each request that is under way.
    under_way: Mutex<HashMap<Digest, Weak<tokio::sync::Mutex<()>>>>,
}

impl Shared {
    /// Waits for equal requests that are under way, so that their reply is paid for once.
    async fn turn_to_ask(&self, key: Digest) -> tokio::sync::OwnedMutexGuard<()> {
        let lock = {
            let mut under_way = lock(&self.under_way);
            // Sweeping only a full table keeps the cost linear when many thousands of requests are under way.
            if under_way.len() == under_way.capacity() {
                under_way.retain(|_, lock| lock.strong_count() > 0);
                let live = under_way.len();
                under_way.reserve(live);
            }
            let lock = under_way.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            under_way.insert(key, Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }
}

/// How many calls of models a [`ReplyCache`] has answered, and how many it has not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheCounts {
    pub hits: u64,
    pub misses: u64,
}

fn unusable(path: &Path, error: &std::io::Error) -> Error {
    Error::Storage(format!("cannot use the reply cache in `{}`: {error}", path.display()))
}

impl ReplyCache {
    /// Opens the cache in `folder`, or else in Halo's data folder. The folder is created with the first reply.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let path =
            folder.map_or_else(|| store::data_folder().map(|data| data.join("cache")), |path| Ok(path.into()))?;
        let folder = Folder::open(&path).map_err(|error| unusable(&path, &error))?;
        let (hits, misses, has_warned, under_way) = Default::default();
        Ok(Self {
            shared: Arc::new(Shared { path, folder, hits, misses, has_warned, under_way }),
            is_offline: false,
            sample: 0,
        })
    }

    /// Offline, no model is called: a miss fails the run, and no `@retry`, `@cascade` or `catch` sees it.
    #[must_use]
    pub fn offline(self, is_offline: bool) -> Self {
        Self { is_offline, ..self }
    }

    /// Runs with different numbers share no replies. The default is 0.
    #[must_use]
    pub fn sample(self, number: u32) -> Self {
        Self { sample: number, ..self }
    }

    pub fn counts(&self) -> CacheCounts {
        let Shared { hits, misses, .. } = &*self.shared;
        CacheCounts { hits: hits.load(Ordering::Relaxed), misses: misses.load(Ordering::Relaxed) }
    }

    /// Removes every reply, and returns how many there were.
    pub fn clear(&self) -> Result<u64> {
        self.shared.folder.shrink_to(0).map_err(|error| unusable(&self.shared.path, &error))
    }

    pub(crate) async fn answer(self, request: Request, next: Next) -> Response {
        match request {
            // A learned model is free, and about as quick as the cache.
            Request::Model(request) if request.model.kind != ModelKind::Learned => self.complete(request, next).await,
            // A CLI agent may write, and what it reads is not in its request, so its call is always made.
            Request::Driver(ref call) => {
                self.shared.misses.fetch_add(1, Ordering::Relaxed);
                if self.is_offline {
                    let (step, model) = (&call.step, &call.model.id);
                    let message =
                        format!("`{step}` cannot run offline: `{model}` is a CLI agent, which is never cached");
                    return Err(EffectError::fatal(Failure::new(ErrorKind::ProviderError, message)));
                }
                next.run(request).await
            }
            _ => next.run(request).await,
        }
    }

    async fn complete(&self, request: Box<ModelRequest>, mut next: Next) -> Response {
        let context = next.context().clone();
        let key = key(&context, &request, self.sample)?;
        let replaces = !self.is_offline && context.layers.suspects.contains(&key);
        let turn = self.shared.turn_to_ask(key);
        let _turn = match next.ticket() {
            Some(ticket) => {
                ticket.share(key);
                ticket.seat.wait_for(turn).await
            }
            None => turn.await,
        };
        if !replaces && let Some(reply) = self.shared.folder.get(key) {
            self.shared.hits.fetch_add(1, Ordering::Relaxed);
            return Ok(Answer::Model(Box::new(ModelReply { reused: Some(ReplySource::Cache), ..reply })));
        }
        self.shared.misses.fetch_add(1, Ordering::Relaxed);
        if self.is_offline {
            return Err(EffectError::fatal(self.missing(&request, &context)));
        }
        match next.run(Request::Model(request)).await? {
            Answer::Model(reply) => Ok(Answer::Model(Box::new(self.keep(key, *reply, replaces, &context).await))),
            other => Ok(other),
        }
    }

    /// Stores a reply, and returns the one to go on with. Where two processes asked the same at once, both go on with the
    /// stored one, since otherwise the later steps of one of them could not be replayed.
    async fn keep(&self, key: Digest, reply: ModelReply, replaces: bool, context: &RunContext) -> ModelReply {
        let (shared, limit) = (self.shared.clone(), context.services.config.cache_bytes());
        let copy = ModelReply { reused: None, request: None, ..reply.clone() };
        let stored = tokio::task::spawn_blocking(move || shared.folder.put(key, &copy, replaces, limit)).await;
        match stored.unwrap_or_else(|error| Err(error.into())) {
            Ok(Some(first)) => return ModelReply { turn: first.turn, constrained: first.constrained, ..reply },
            Ok(None) => {}
            // The reply is paid for, so the run goes on with it.
            Err(error) if !self.shared.has_warned.swap(true, Ordering::Relaxed) => {
                let message = format!("a reply could not be cached in `{}`: {error}", self.shared.path.display());
                context.stream.publish(Event::Notice { message });
            }
            Err(_) => {}
        }
        reply
    }

    fn missing(&self, request: &ModelRequest, context: &RunContext) -> Failure {
        let (step, model, folder) = (&request.step, &request.model.id, self.shared.path.display());
        let message = format!("`{step}` cannot run offline: `{folder}` has no reply from `{model}` to this request");
        let mut help = String::from("run once without --offline, with the same cache and the same base URL");
        if let Ok(Some(fallback)) = context.services.config.fallback_model()
            && context.services.config.model(&fallback).is_ok_and(|fallback| fallback.id != *model)
        {
            help += &format!("; if `fallback_model` filled the cache, add `--model {fallback}`");
        }
        Failure::new(ErrorKind::ProviderError, message).with_help(help)
    }
}
