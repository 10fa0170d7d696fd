//! What a binding's `load` gives.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use crate::process::PerProcess;
use crate::request::perform;
use crate::run::{Message, Run, failure_of};
use crate::session::{Session, close_all};
use crate::sources::Sources;

/// Checked programs. Loading them starts no thread and opens no connection.
pub struct Library {
    sources: Arc<Sources>,
    session: PerProcess<Session>,
}

impl Library {
    /// Checks a file, or each `.halo` file in a folder. With a `store`, every run is recorded in that folder.
    /// The error is the JSON of a `result` message.
    pub fn load(path: &Path, model: Option<&str>, store: Option<&Path>) -> Result<Self, String> {
        let read = catch_unwind(AssertUnwindSafe(|| Sources::read(path, model, store)));
        let sources = read.unwrap_or_else(|panic| Err(failure_of(&*panic)));
        let sources = sources.map_err(|failure| Message::refusal(failure).json)?;
        Ok(Self { sources: Arc::new(sources), session: PerProcess::new() })
    }

    /// Carries out a request, which is the JSON of a `Request`. `body` is its arguments or its answer.
    pub fn start(&self, request: String, body: String) -> Run {
        let session = self.session.get_or_make(|| Session::open(self.sources.clone()));
        Run::start(async move |caller| perform(session?, &request, body, caller).await)
    }
}

/// Stops the tool servers and sends the last telemetry of every library. Call it before the process ends.
pub fn close() -> Run {
    Run::start(async |caller| {
        close_all().await?.iter().for_each(|notice| caller.tell(Message::log("warning", notice)));
        Ok(Message::done())
    })
}
