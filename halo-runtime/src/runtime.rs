//! Runs jobs. Every run on this machine, new or resumed, recorded or not, goes through [`Runtime::execute`].

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use halo_check::ir::{self, Mock, PipelineId};
use halo_core::Failure;
use halo_core::document::digests;
use halo_core::effect::{Request, Response};
use halo_core::event::{self, Record};
use halo_core::host::drive;
use halo_core::machine::Machine;
use halo_core::plan::Ending;
use halo_core::plan::question::OpenQuestion;
use halo_core::value::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::cache::ReplyCache;
use crate::config::Config;
use crate::host::{Asker, Layer, Layers, LiveHost, Next, RunContext, Services};
use crate::job::Job;
use crate::partials::{Deltas, RunStream};
use crate::store::{Claim, Claimed, Error, Journal, Result, Setup, Store};
use crate::stream::{Listener, Stream};

/// What runs need from the process: settings, connections, a store, and someone to tell and to ask.
///
/// Making one starts nothing. Its clones share connections, rate limits, tool servers and the embedded model,
/// so a clone is the way to give one run its own listener or cancellation.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) services: Arc<Services>,
    pub(crate) layers: Arc<Layers>,
    pub(crate) store: Option<Store>,
    asker: Option<Asker>,
    cancellation: CancellationToken,
    pub(crate) listener: Listener,
    /// Whether a missing key refuses a job before it starts.
    pub(crate) checks_keys: bool,
    /// Whether a missing function of a `Host` tool does.
    checks_tools: bool,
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

    /// All of the event, as data.
    pub fn record(&self) -> &Record {
        self.0
    }
}

impl Runtime {
    /// With no store, nobody to ask and nobody listening.
    pub fn new(config: Config) -> Self {
        Self {
            services: Services::new(config),
            layers: Arc::default(),
            store: None,
            asker: None,
            cancellation: CancellationToken::new(),
            listener: Arc::new(|_| {}),
            checks_keys: true,
            checks_tools: true,
        }
    }

    /// A new runtime with other settings, which has the bytes of this one's documents.
    #[must_use]
    pub fn successor(&self, config: Config) -> Self {
        let mut next = Self::new(config);
        if let Some(services) = Arc::get_mut(&mut next.services) {
            services.documents = self.services.documents.clone();
        }
        next
    }

    pub fn config(&self) -> &Config {
        &self.services.config
    }

    /// Records each run as a task, so that it can be inspected, and resumed after a pause or a crash.
    #[must_use]
    pub fn with_store(self, store: Store) -> Self {
        store.lend_documents(&self.services.documents);
        Self { store: Some(store), ..self }
    }

    /// Cancelling the token ends a run for good, as halted. To leave a stored run resumable, drop its future instead.
    #[must_use]
    pub fn with_cancellation(self, cancellation: CancellationToken) -> Self {
        Self { cancellation, ..self }
    }

    /// Calls `listener` with each event of each run, in order. It should return quickly.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(move |record| listener(&Event(record))), ..self }
    }

    /// Like [`Runtime::on_event`], but the present listener goes on hearing the events too.
    #[must_use]
    pub fn also_on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        let earlier = self.listener.clone();
        self.on_event(move |event| {
            listener(event);
            earlier(event.0);
        })
    }

    /// Calls `ask` when a run needs a person's answer or an event. `None` leaves the question open, and the run pauses.
    #[must_use]
    pub fn on_question<F>(self, ask: impl Fn(OpenQuestion) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Value>> + Send + 'static,
    {
        Self { asker: Some(Arc::new(move |question| ask(question).boxed())), ..self }
    }

    /// Supplies a method of a `Host` tool, under a name such as `Orders.status`.
    ///
    /// `function` is given one object with all the arguments, already validated. Its result is validated too, and its
    /// error becomes a `ToolError`, whose text an agent may read. Its future is dropped if the run is cancelled.
    #[must_use]
    pub fn with_tool<A, R, E, F>(mut self, name: &str, function: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
        E: std::fmt::Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        Arc::make_mut(&mut self.layers).functions.insert(name, function);
        self
    }

    /// For jobs that are only previewed, or queued for a worker that has the functions of their `Host` tools.
    #[must_use]
    pub fn without_tool_check(self) -> Self {
        Self { checks_tools: false, ..self }
    }

    pub(crate) fn check_tools(&self, program: &ir::Program, entry: PipelineId, mocks: &[Mock]) -> Result<(), Failure> {
        if self.checks_tools { self.layers.functions.require(program, entry, mocks) } else { Ok(()) }
    }

    fn check_job(&self, job: &Job) -> Result<()> {
        self.check_tools(&job.program, job.plan.pipeline, &[]).map_err(|failure| Error::Invalid(Box::new(failure)))
    }

    /// Lets `handler` answer calls of models and tools itself, or pass them on with [`Next::run`].
    ///
    /// What it answers passes `Block`, `Redact` and validation like any provider's reply. Since it may answer for any
    /// model, this implies [`Runtime::without_key_check`].
    #[must_use]
    pub fn with_handler<F>(mut self, handler: impl Fn(Request, Next) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        Arc::make_mut(&mut self.layers).handlers.push(layer(handler));
        self.without_key_check()
    }

    /// Like a handler, but outside `Block` and `Redact`: it sees only requests and responses that have passed them,
    /// and what it answers itself is not screened again.
    #[must_use]
    pub fn with_cache<F>(mut self, cache: impl Fn(Request, Next) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        Arc::make_mut(&mut self.layers).caches.push(layer(cache));
        self
    }

    /// Answers a model's call from `cache` if the same request was answered before. An offline cache implies
    /// [`Runtime::without_key_check`].
    #[must_use]
    pub fn with_reply_cache(mut self, cache: ReplyCache) -> Self {
        self.checks_keys &= !cache.is_offline;
        self.with_cache(move |request, next| cache.clone().answer(request, next))
    }

    /// Lets `mocks` answer any request before all else. No person is asked, so it has to answer each question.
    pub(crate) fn with_mocks(mut self, mocks: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.layers).mocks = Some(Arc::new(mocks));
        self
    }

    /// For jobs that something else will answer, such as Temporal's workers. A missing key then fails only the call
    /// that needs it, and `fallback_model` does not apply.
    #[must_use]
    pub fn without_key_check(self) -> Self {
        Self { checks_keys: false, ..self }
    }

    /// Reads a file's bytes as a `Document`, which can then be an argument of this runtime's jobs. The name's
    /// extension gives the format. The bytes are kept for as long as the runtime lives.
    pub async fn document(&self, name: impl Into<String>, bytes: Vec<u8>) -> Result<Value, Failure> {
        Ok(self.pin(self.services.documents.add(name.into(), bytes).await?))
    }

    /// Like [`Runtime::document`], for a file on disk.
    pub async fn open_document(&self, path: impl Into<std::path::PathBuf>) -> Result<Value, Failure> {
        Ok(self.pin(self.services.documents.open(path.into()).await?))
    }

    fn pin(&self, document: Value) -> Value {
        self.services.documents.staging.pin(&digests(&document));
        document
    }

    /// Lets go of the bytes that [`Program::open_documents`](crate::Program::open_documents) kept for these arguments.
    /// Call it once, and only if no stored task was made from them.
    pub fn release_documents(&self, args: &Value) {
        drop(self.services.documents.staging.adopt(digests(args)));
    }

    /// Runs a job until it ends or pauses. A run that fails has an [`Ending`] too: an error here is the store's,
    /// or says that a `Host` tool is missing.
    pub async fn run(&self, job: Job) -> Result<Ending> {
        self.check_job(&job)?;
        let journal = self.store.as_ref().map(|store| store.begin(&job, Setup::of(&job), None)).transpose()?;
        self.execute(job, journal).await
    }

    /// Goes on with a queued, paused or interrupted task of the store. One that has ended gives its ending.
    pub async fn resume(&self, id: &str) -> Result<Ending> {
        let no_store = || Error::NotFound(format!("there is no task `{id}`, because this runtime has no store"));
        let store = self.store.as_ref().ok_or_else(no_store)?;
        let id = store.find(id)?.id;
        match store.claim(&id, self.asker.is_some()).await? {
            Claimed::Mine(claim) => self.continue_task(store, claim).await,
            Claimed::Ended(ending) => Ok(ending),
            Claimed::Taken => Err(Error::taken(&id)),
        }
    }

    /// Starts a job on tokio, and gives its partial results and then what [`Runtime::run`] would.
    pub fn stream(&self, job: Job) -> RunStream<Result<Ending>> {
        self.spawn_watched(self.watch(job.id()), async move |runtime| runtime.run(job).await)
    }

    /// Like [`Runtime::resume`], with the partial results of the calls that are left.
    pub fn stream_resumed(&self, id: &str) -> RunStream<Result<Ending>> {
        // A part of an id finds a task too. If it finds none, `resume` says so.
        let id = self.store.as_ref().and_then(|store| store.find(id).ok()).map_or_else(|| id.into(), |task| task.id);
        self.spawn_watched(self.watch(&id), async move |runtime| runtime.resume(&id).await)
    }

    /// The partial results of the calls that the run with this id starts from now on, on this runtime or a clone of it.
    /// This is for a run that a [worker](Store::work) drives. A run has one watcher, which is the latest.
    pub fn watch(&self, id: &str) -> Deltas {
        self.services.watchers.watch(id)
    }

    /// `run` is given a clone of this runtime, which the stream cancels when it is dropped.
    pub(crate) fn spawn_watched<F>(&self, deltas: Deltas, run: impl FnOnce(Self) -> F) -> RunStream<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let cancellation = self.cancellation.child_token();
        RunStream::spawn(deltas, cancellation.clone(), run(self.clone().with_cancellation(cancellation)))
    }

    /// Stops tool servers and sends the last telemetry. Gives a notice if some telemetry was lost.
    pub async fn close(&self) -> Option<String> {
        self.services.shut_down().await
    }

    pub(crate) async fn continue_task(&self, store: &Store, claim: Claim) -> Result<Ending> {
        let (job, journal) = store.reopen(claim)?;
        self.check_job(&job)?;
        self.execute(job, Some(journal)).await
    }

    /// Boxed, so that the run is compiled once, here, and not again in each crate that awaits it.
    pub(crate) fn execute(&self, job: Job, journal: Option<Journal>) -> BoxFuture<'_, Result<Ending>> {
        Box::pin(self.drive(job, journal))
    }

    async fn drive(&self, job: Job, journal: Option<Journal>) -> Result<Ending> {
        let is_resumed = journal.as_ref().is_some_and(Journal::is_resumed);
        let notices: Vec<_> = job.notices().filter(|_| !is_resumed).cloned().collect();
        let Job { id, program, plan, trace_parent, .. } = job;
        let (models, pipeline) = (plan.models.clone(), &program[plan.pipeline].name);
        let mut machine = Machine::new(program.clone(), plan);
        if self.services.telemetry.is_on() {
            machine.mark_steps();
        }
        let live = |stream: Stream| {
            notices.into_iter().for_each(|message| stream.publish(event::Event::Notice { message }));
            let context = RunContext { trace_parent, ..self.context(program.clone(), models, stream) };
            LiveHost::new(context, self.asker.clone(), self.cancellation.clone()).traced(pipeline)
        };
        let listener = self.listener.clone();
        if let Some(journal) = journal {
            let keys = self.checks_keys.then(|| self.services.config.clone());
            return journal.drive(machine, live, listener, keys, &self.services.documents).await;
        }
        let mut host = live(Stream::new(&id, 0, listener));
        let ending = drive(machine, &mut host).await;
        host.shut_down().await;
        Ok(ending)
    }

    pub(crate) fn context(
        &self,
        program: Arc<ir::Program>,
        models: Arc<[halo_core::effect::Model]>,
        stream: Stream,
    ) -> RunContext {
        let (services, layers) = (self.services.clone(), self.layers.clone());
        RunContext {
            services,
            layers,
            program,
            models,
            stream,
            trace_parent: None,
            is_bridged: false,
            feed: None,
            ticket: None,
        }
    }
}

fn layer<F>(perform: impl Fn(Request, Next) -> F + Send + Sync + 'static) -> Layer
where
    F: Future<Output = Response> + Send + 'static,
{
    Arc::new(move |request, next| perform(request, next).boxed())
}
