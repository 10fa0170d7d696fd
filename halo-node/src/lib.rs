//! The addon behind `js/index.ts`. Only `load` does any work on the calling thread.

use std::future::poll_fn;
use std::path::Path;
use std::sync::Arc;

use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result};
use napi_derive::napi;

#[napi]
pub struct Library {
    inner: halo_embed::Library,
}

#[napi]
impl Library {
    #[napi(catch_unwind)]
    pub fn start(&self, request: String, body: String) -> Run {
        Run { inner: Arc::new(self.inner.start(request, body)) }
    }
}

#[napi]
pub struct Run {
    inner: Arc<halo_embed::Run>,
}

#[napi]
impl Run {
    /// A promise of the next message's kind and JSON. Node stays alive while one is pending.
    #[napi(catch_unwind)]
    pub fn receive<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        let (deferred, promise) = env.create_deferred()?;
        let run = self.inner.clone();
        let waiting = halo_embed::spawn(async move {
            let message = poll_fn(|context| run.poll(context)).await;
            deferred.resolve(move |_| Ok(vec![message.kind.to_owned(), message.json]));
        });
        waiting.map(|()| promise).map_err(|failure| Error::from_reason(failure.message))
    }

    #[napi(catch_unwind)]
    pub fn reply(&self, id: u32, text: String, is_error: bool) {
        self.inner.reply(id, if is_error { Err(text) } else { Ok(text) });
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.inner.cancel();
    }
}

#[napi(catch_unwind)]
pub fn load(path: String, model: Option<String>, store: Option<String>) -> Result<Library> {
    let loaded = halo_embed::Library::load(Path::new(&path), model.as_deref(), store.as_deref().map(Path::new));
    loaded.map(|inner| Library { inner }).map_err(Error::from_reason)
}

#[napi(catch_unwind)]
pub fn close() -> Run {
    Run { inner: Arc::new(halo_embed::close()) }
}
