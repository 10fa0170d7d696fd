//! The library's API: compile a program, run a pipeline, get a value of your own type.

mod deserialize;

use std::path::Path;
use std::sync::Arc;

use halo_check::{Checked, ir};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::event::{self, Listener, Record, Stream};
use crate::evidence::Evidence;
use crate::failure::{ErrorKind, Failure};
use crate::files;
use crate::host::{LiveHost, RunContext, Services, drive};
use crate::machine::Machine;
use crate::plan::{Completion, Ending, Plan, find_pipeline, new_run_id};
use crate::value::Value;

/// A checked program. Its clones share connections, rate limits and the embedded model.
#[derive(Clone)]
pub struct Program {
    program: Arc<ir::Program>,
    services: Arc<Services>,
    model: Option<String>,
    listener: Listener,
}

/// Why there is no result.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    /// The program could not be read, or has mistakes. This is the report that `halo check` prints.
    #[error("{0}")]
    Check(String),
    /// The run failed, or its settings or arguments were refused.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Failed(#[from] Failure),
    /// A gate, a precheck or a cycle cap stopped the run, for this reason.
    #[error("the run halted: {0}")]
    Halted(String),
    /// The run waits for a person or an event. Only the `halo` command can store and resume it.
    #[error("the run paused: {0}")]
    Paused(String),
    /// The result has its Halo type, but your Rust type does not take it, or would round a number in it.
    #[error("the result does not fit the Rust type: {0}")]
    Output(String),
}

/// Something that happened in a run. It serializes to a line of `halo run --events`.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Event<'a>(&'a Record);

impl Event<'_> {
    /// The next piece of a reply that is still arriving. Nothing has validated it.
    pub fn partial_text(&self) -> Option<&str> {
        if let event::Event::PartialText { text, .. } = &self.0.event { Some(text) } else { None }
    }
}

impl Program {
    /// Checks source text. Its imports and `halo.toml` are looked for from the working folder.
    pub fn compile(source: &str) -> Result<Self, Error> {
        Self::check(Path::new("<source>"), source)
    }

    /// Checks a file. Its imports and `halo.toml` are looked for from its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let source = files::read_source(path)
            .map_err(|error| Error::Check(format!("cannot read `{}`: {error}", path.display())))?;
        Self::check(path, &source)
    }

    fn check(path: &Path, source: &str) -> Result<Self, Error> {
        let config: Config = files::config_for(path)?;
        let Checked { program, mut files, diagnostics } = files::check(path, source, &config);
        let Some(program) = program else {
            files::shorten(&mut files);
            return Err(Error::Check(halo_check::render_all(&diagnostics, &files, false)));
        };
        Ok(Self {
            program: Arc::new(program),
            services: Services::new(config),
            model: None,
            listener: Arc::new(|_| {}),
        })
    }

    /// Runs every agent on this model, as `--model` does.
    #[must_use]
    pub fn with_model(self, id: impl Into<String>) -> Self {
        Self { model: Some(id.into()), ..self }
    }

    /// Calls `listener` with each event of each run, in order. It should return quickly.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(move |record| listener(&Event(record))), ..self }
    }

    /// Runs a pipeline on tokio. `args` serializes to an object with a field for each parameter,
    /// or is `()`. Dropping the future cancels the run.
    pub async fn run<T: DeserializeOwned>(&self, pipeline: &str, args: impl Serialize) -> Result<T, Error> {
        self.run_with_evidence(pipeline, args).await.map(|(output, _)| output)
    }

    /// Like [`Self::run`], and also gives the place where each `@quoted` value was found.
    pub async fn run_with_evidence<T: DeserializeOwned>(
        &self,
        pipeline: &str,
        args: impl Serialize,
    ) -> Result<(T, Vec<Evidence>), Error> {
        let args = match Value::from_serialize(&args) {
            Ok(Value::Null) => Value::object([]),
            Ok(args) => args,
            Err(cause) => {
                return Err(Failure::new(ErrorKind::InputError, format!("the arguments are not JSON: {cause}")).into());
            }
        };
        let pipeline = find_pipeline(&self.program, pipeline)?;
        let resolved = self.services.config.resolve_models(&self.program, pipeline, self.model.as_deref())?;
        let stream = Stream::new(&new_run_id(), 0, self.listener.clone());
        resolved.notices.into_iter().for_each(|message| stream.publish(event::Event::Notice { message }));
        let (services, program, models) = (self.services.clone(), self.program.clone(), resolved.models);
        let machine = Machine::new(program.clone(), Plan { pipeline, args, models: models.clone() });
        let mut host = LiveHost::new(RunContext { services, program, models, stream }, None, CancellationToken::new());
        match drive(machine, &mut host).await {
            Ending::Completed(Completion { output, evidence }) => {
                Ok((deserialize::from_value(&output).map_err(|error| Error::Output(error.to_string()))?, evidence))
            }
            Ending::Failed(failure) => Err(failure.into()),
            Ending::Halted(reason) => Err(Error::Halted(reason)),
            paused @ Ending::Paused(_) => Err(Error::Paused(paused.reason().unwrap_or_default())),
        }
    }
}
