//! A checked program, and the short way to run it: give arguments, get a value of your own type.

use std::path::Path;
use std::sync::Arc;

use halo_check::Checked;
use halo_check::ir::{self, Mock, PipelineId};
use halo_core::document::digests;
use halo_core::evidence::Evidence;
use halo_core::machine::check_args;
use halo_core::plan::{Completion, Ending, Plan, find_pipeline};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure, json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::documents::Access;
use crate::job::{Job, new_run_id};
use crate::partials::RunStream;
use crate::runtime::{Event, Runtime};
use crate::telemetry::TraceContext;
use crate::{deserialize, files};

/// A checked program, and the [`Runtime`] that runs it. Its clones share connections, rate limits and the embedded model.
#[derive(Clone)]
pub struct Program {
    ir: Arc<ir::Program>,
    runtime: Runtime,
    model: Option<String>,
    trace_parent: Option<TraceContext>,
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
    /// The run waits for a person or an event. [`Runtime::run`] gives its questions, and a store keeps it.
    #[error("the run paused: {0}")]
    Paused(String),
    /// The result has its Halo type, but your Rust type does not take it, or would round a number in it.
    #[error("the result does not fit the Rust type: {0}")]
    Output(String),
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
        let config = files::config_for(path)?;
        let Checked { program, mut files, diagnostics } = files::check(path, source, &config);
        let Some(program) = program else {
            files::shorten(&mut files);
            return Err(Error::Check(halo_check::render_all(&diagnostics, &files, false)));
        };
        Ok(Self::new(program, Runtime::new(config)))
    }

    /// For a caller that has run the checker itself, as an editor or a REPL does.
    pub fn new(checked: ir::Program, runtime: Runtime) -> Self {
        Self { ir: Arc::new(checked), runtime, model: None, trace_parent: None }
    }

    /// The program as the checker left it: its pipelines, types and source files.
    pub fn ir(&self) -> &Arc<ir::Program> {
        &self.ir
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    #[must_use]
    pub fn with_runtime(self, runtime: Runtime) -> Self {
        Self { runtime, ..self }
    }

    /// Runs every agent on this model, as `--model` does.
    #[must_use]
    pub fn with_model(self, id: impl Into<String>) -> Self {
        Self { model: Some(id.into()), ..self }
    }

    /// Gives each of its jobs this parent, as [`Job::with_trace_parent`] does.
    #[must_use]
    pub fn with_trace_parent(self, trace_parent: Option<TraceContext>) -> Self {
        Self { trace_parent, ..self }
    }

    /// Supplies a method of a `Host` tool, as [`Runtime::with_tool`] does.
    #[must_use]
    pub fn with_tool<A, R, E, F>(self, name: &str, function: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
        E: std::fmt::Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        Self { runtime: self.runtime.with_tool(name, function), ..self }
    }

    /// Calls `listener` with each event of each run, in order. It should return quickly.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { runtime: self.runtime.on_event(listener), ..self }
    }

    /// Runs a pipeline on tokio. `args` serializes to an object with a field for each parameter,
    /// or is `()`. A string in the place of a `Document` is a file's path. Dropping the future cancels the run.
    pub async fn run<T: DeserializeOwned>(&self, pipeline: &str, args: impl Serialize) -> Result<T, Error> {
        self.run_with_evidence(pipeline, args).await.map(|(output, _)| output)
    }

    /// Like [`Self::run`], and also gives the place where each `@quoted` value was found.
    pub async fn run_with_evidence<T: DeserializeOwned>(
        &self,
        pipeline: &str,
        args: impl Serialize,
    ) -> Result<(T, Vec<Evidence>), Error> {
        self.run_with_remarks(pipeline, args).await.map(|(output, evidence, _)| (output, evidence))
    }

    /// Like [`Self::run_with_evidence`], and also says whether the result was flagged, corrected or repaired.
    pub async fn run_with_remarks<T: DeserializeOwned>(
        &self,
        pipeline: &str,
        args: impl Serialize,
    ) -> Result<(T, Vec<Evidence>, crate::Remarks), Error> {
        self.complete(self.job(pipeline, args)?).await
    }

    /// Starts a pipeline on tokio, and gives its partial results and then what [`Self::run`] would.
    pub fn stream<T>(&self, pipeline: &str, args: impl Serialize) -> Result<RunStream<Result<T, Error>>, Error>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let (job, program) = (self.job(pipeline, args)?, self.clone());
        Ok(self.runtime.spawn_watched(self.runtime.watch(job.id()), async move |runtime| {
            program.with_runtime(runtime).complete(job).await.map(|(output, ..)| output)
        }))
    }

    async fn complete<T: DeserializeOwned>(&self, mut job: Job) -> Result<(T, Vec<Evidence>, crate::Remarks), Error> {
        let pipeline = (&self.ir.types, &self.ir[job.plan.pipeline]);
        let (args, _lease) =
            job.documents.lease_arguments(pipeline, &job.plan.args, Access::Files(Path::new(""))).await?;
        if self.runtime.store.is_some() {
            job.documents.staging.hold(&digests(&args));
        }
        job.plan.args = args;
        match self.runtime.run(job).await.map_err(Failure::from)? {
            Ending::Completed(Completion { output, evidence, remarks, .. }) => Ok((
                deserialize::from_value(&output).map_err(|error| Error::Output(error.to_string()))?,
                evidence,
                remarks,
            )),
            Ending::Failed(failure) => Err(failure.into()),
            Ending::Halted(reason) => Err(Error::Halted(reason)),
            paused @ Ending::Paused(_) => Err(Error::Paused(paused.reason().unwrap_or_default())),
        }
    }

    /// The arguments with each path or upload that stands for a `Document` read as one. The runtime keeps the bytes
    /// until a stored task has them, or until [`Runtime::release_documents`].
    pub async fn open_documents(
        &self,
        pipeline: PipelineId,
        args: &Value,
        access: Access<'_>,
    ) -> Result<Value, Failure> {
        let ir = self.ir();
        self.runtime.services.documents.open_arguments((&ir.types, &ir[pipeline]), args, access).await
    }

    /// Prepares a run for [`Runtime::run`], with `args` as for [`Self::run`]. It refuses a model that has no key,
    /// or cannot enforce a rule, and a `Host` tool that is missing. The arguments are validated when the run starts.
    pub fn job(&self, pipeline: &str, args: impl Serialize) -> Result<Job, Failure> {
        let not_json = |cause| Failure::new(ErrorKind::InputError, format!("the arguments are not JSON: {cause}"));
        let args = json::from_serialize(&args).map_err(not_json)?;
        self.job_for(self.pipeline(pipeline)?, if args.is_null() { Value::object([]) } else { args })
    }

    /// Like [`Self::job`], for a pipeline of [`Self::ir`] and an object of arguments.
    pub fn job_for(&self, pipeline: PipelineId, args: Value) -> Result<Job, Failure> {
        self.job_with_mocks(pipeline, args, &[])
    }

    /// A `Host` method that has a mock needs no function.
    pub(crate) fn job_with_mocks(&self, pipeline: PipelineId, args: Value, mocks: &[Mock]) -> Result<Job, Failure> {
        let Self { ir, runtime, model, trace_parent } = self;
        runtime.check_tools(ir, pipeline, mocks)?;
        let models = runtime.config().resolve_models(ir, pipeline, model.as_deref(), runtime.checks_keys)?;
        #[cfg(feature = "local")]
        let models = if runtime.checks_keys { runtime.services.learned.check(ir, pipeline, models)? } else { models };
        let documents = runtime.services.documents.clone();
        let (plan, trace_parent) = (Plan { pipeline, args, models }, trace_parent.clone());
        Ok(Job { id: new_run_id(), program: ir.clone(), plan, documents, trace_parent })
    }

    /// The pipeline with this name. The error suggests a near one.
    pub fn pipeline(&self, name: &str) -> Result<PipelineId, Failure> {
        find_pipeline(&self.ir, name)
    }

    /// Validates arguments as a run will, so that they can be refused before anything is stored.
    pub fn check_args(&self, pipeline: PipelineId, args: &Value) -> Result<(), Failure> {
        check_args(&self.ir, pipeline, args)
    }
}
