//! Performs effects by calling the real providers, CLI agents and tools.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use halo_check::ir::{ModelKind, Program, Screen};
use halo_core::effect::{
    Answer, DriverRequest, EffectError, Model, ModelReply, ModelRequest, Origin, Request, Response, ToolRequest, Usage,
};
use halo_core::event::{Event, Record, Site};
use halo_core::host::drive;
use halo_core::machine::{BridgedCall, Machine};
use halo_core::plan::{Completion, Ending};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure, document};
use tokio_util::sync::CancellationToken;

use super::{Layers, LiveHost};
use crate::config::Config;
use crate::documents::Documents;
use crate::drivers::{self, BridgedResult, ToolBridge};
use crate::embedder::Embedder;
use crate::mutex::lock;
use crate::partials::{Feed, Watchers};
use crate::pictures::Renderer;
use crate::providers::Providers;
use crate::providers::batch::Ticket;
use crate::stream::{Reporter, Stream};
use crate::telemetry::{Span, Telemetry, TraceContext};
use crate::tools::{Returned, Toolbox};

/// The resources that runs share: connections, rate limits, tool servers and the embedded model's weights. Creating
/// this is cheap, because each part starts when it is first used.
pub(crate) struct Services {
    pub config: Arc<Config>,
    pub documents: Documents,
    pub telemetry: Telemetry,
    pub watchers: Watchers,
    renderer: Renderer,
    pub providers: Providers,
    tools: Toolbox,
    #[cfg(feature = "local")]
    pub local: crate::local::Engine,
    #[cfg(feature = "local")]
    pub learned: crate::learned::Models,
}

impl Services {
    pub fn new(config: Config) -> Arc<Self> {
        let config = Arc::new(config);
        Arc::new(Self {
            documents: Documents::default(),
            telemetry: Telemetry::new(config.clone()),
            watchers: Watchers::default(),
            renderer: Renderer::default(),
            providers: Providers::new(config.clone()),
            tools: Toolbox::new(config.clone()),
            #[cfg(feature = "local")]
            local: crate::local::Engine::new(config.clone()),
            #[cfg(feature = "local")]
            learned: crate::learned::Models::default(),
            config,
        })
    }

    /// Stops tool servers and sends the last telemetry. Call it before the process ends.
    /// Gives a notice if some telemetry was lost.
    pub async fn shut_down(&self) -> Option<String> {
        tokio::join!(self.tools.shut_down(), self.telemetry.flush()).1
    }

    /// A tool's result as a CLI agent gets it. A document that has been screened has no pictures.
    async fn for_cli(&self, result: &Value) -> Result<BridgedResult, Failure> {
        let (value, attachments) = document::texts_and_attachments(result);
        let attachments: Vec<_> = attachments.iter().collect();
        let pictures = self.renderer.pictures(&self.documents, &attachments, drivers::PICTURES, "a CLI").await?;
        Ok(BridgedResult { value, pictures: pictures.concat() })
    }

    #[cfg_attr(not(feature = "local"), expect(unused_variables))]
    async fn complete(
        &self,
        program: &Program,
        request: &ModelRequest,
        ticket: Option<&Ticket>,
        reporter: &Reporter,
    ) -> Result<ModelReply, EffectError> {
        match request.model.kind {
            #[cfg(feature = "local")]
            ModelKind::Local | ModelKind::Learned => {
                use futures::FutureExt;
                let request = &*crate::pictures::text_only(request)?;
                let limit = request.timeout.unwrap_or(std::time::Duration::MAX);
                let reply = match request.model.kind {
                    ModelKind::Learned => self.learned.complete(&self.local, program, request, reporter).boxed(),
                    _ => self.local.complete(program, request, reporter).boxed(),
                };
                tokio::time::timeout(limit, reply).await.unwrap_or_else(|_| {
                    let message = format!("`{}` did not answer within {limit:?}", request.model.id);
                    Err(EffectError::new(ErrorKind::TimeoutError, message))
                })
            }
            #[cfg(not(feature = "local"))]
            ModelKind::Local | ModelKind::Learned => Err(EffectError::new(
                ErrorKind::ProviderError,
                format!(
                    "`{}` needs the embedded model, and this build leaves out the `local` feature",
                    request.model.id
                ),
            )),
            ModelKind::Api | ModelKind::Cli => {
                self.providers.complete(request, ticket, (&self.documents, &self.renderer), reporter).await
            }
        }
    }
}

/// What one run's effects need.
#[derive(Clone)]
pub(crate) struct RunContext {
    pub services: Arc<Services>,
    pub layers: Arc<Layers>,
    pub program: Arc<Program>,
    pub models: Arc<[Model]>,
    pub stream: Stream,
    /// The span that new spans go under.
    pub trace_parent: Option<TraceContext>,
    /// Whether this is a tool call of a CLI agent, whose cost counts as the agent's own.
    pub is_bridged: bool,
    /// For the reply to the request that is being performed.
    pub feed: Option<Arc<Feed>>,
    /// Set for the one effect of a call that goes through a provider's batch API.
    pub ticket: Option<Ticket>,
}

impl RunContext {
    /// Calls Halo's own providers and tools. Nothing has screened the response yet.
    ///
    /// A future is as large as its largest branch, and is copied as it is spawned, so the rarer branches are boxed.
    pub(super) async fn call_services(&self, request: Request) -> Response {
        let Self { services, program, .. } = self;
        match request {
            Request::Model(request) => {
                self.feed.iter().for_each(|feed| feed.claim());
                let reporter = self.reporter(&request.step, &request.model, &request.screen, &request.origin);
                let reporter = Reporter { feed: self.feed.clone(), ..reporter };
                let call = std::pin::pin!(services.complete(program, &request, self.ticket.as_ref(), &reporter));
                // The span starts once the provider's limits let the call start.
                let call = std::pin::pin!(async { self.span().model_call(&request, &services.config, call).await });
                // A provider's limits on rate and concurrency do not cover its batches.
                let reply =
                    if self.ticket.is_some() { call.await } else { services.providers.admit(&request, call).await };
                reply.map(|reply| Answer::Model(Box::new(reply)))
            }
            Request::Driver(request) => Box::pin(self.run_driver(&request)).await,
            Request::Tool(request) => Box::pin(self.call_tool(&request)).await,
            Request::ListTools(tool) => Box::pin(services.tools.list(program, tool)).await.map(Answer::Tools),
            #[cfg(feature = "local")]
            Request::Nearest(request) => {
                let reporter = Reporter::outside_call(self.stream.clone());
                Box::pin(services.local.nearest(*request, &reporter)).await.map(Answer::Nearest)
            }
            #[cfg(not(feature = "local"))]
            Request::Nearest(_) => Err(EffectError::new(
                ErrorKind::ProviderError,
                "`nearest:` needs the sentence encoder, and this build leaves out the `local` feature",
            )),
            Request::Sleep(duration) | Request::Deadline(duration) => {
                tokio::time::sleep(duration).await;
                Ok(Answer::Elapsed)
            }
            Request::Now => Ok(Answer::Value(now())),
            Request::Ask(question) => {
                Err(EffectError::new(ErrorKind::InputError, format!("nobody can answer: {question}")))
            }
        }
    }

    pub fn span(&self) -> Span {
        self.services.telemetry.span(self.trace_parent.as_ref(), &self.stream)
    }

    async fn call_tool(&self, request: &ToolRequest) -> Response {
        let Self { services, program, .. } = self;
        let embedder = request.encoder.as_ref().map(|model| Embedder {
            model,
            providers: &services.providers,
            #[cfg(feature = "local")]
            local: &services.local,
            reporter: self.reporter(&program[request.tool].name, model, &request.screen, &Origin::default()),
            usage: Mutex::default(),
        });
        let call = Box::pin(services.tools.call(
            program,
            request,
            &services.documents,
            &self.layers.functions,
            embedder.as_ref(),
        ));
        let result = self.span().tool_call(&program[request.tool].name, request, call).await;
        let usage = embedder.map(|embedder| *lock(&embedder.usage)).unwrap_or_default();
        let Returned { value, is_masked } = result.map_err(|error| EffectError { usage, ..error })?;
        Ok(match is_masked {
            _ if usage != Usage::default() => Answer::Billed { value, is_masked, usage },
            true => Answer::Masked(value),
            false => Answer::Value(value),
        })
    }

    fn reporter(&self, step: &str, model: &Model, screen: &Screen, origin: &Origin) -> Reporter {
        let site = Site { step: step.into(), model: model.id.clone() };
        Reporter { stream: self.stream.clone(), site, origin: origin.clone(), feed: None, screened: !screen.is_empty() }
    }

    async fn run_driver(&self, request: &DriverRequest) -> Response {
        let reporter = self.reporter(&request.step, &request.model, &request.screen, &request.origin);
        let nested = Arc::new(Mutex::new(Usage::default()));
        let has_masked = Arc::new(AtomicBool::new(request.has_masked));
        let span = self.span();
        let inside = Self { trace_parent: span.context.clone(), is_bridged: true, ..self.clone() };
        let bridge = inside.bridge(request, nested.clone(), has_masked.clone());
        let call = drivers::run(&self.services.config, &self.program, request, bridge, &reporter);
        let mut result = span.driver_call(request, call).await;
        let nested = *lock(&nested);
        match &mut result {
            Ok(report) => {
                report.usage += nested;
                report.has_masked |= has_masked.load(Ordering::Relaxed);
            }
            Err(fault) => fault.usage += nested,
        }
        result.map(|report| Answer::Driver(Box::new(report)))
    }

    /// Creates the bridge that runs each tool call of a CLI agent on its own machine, under the calling step's rules.
    /// The cost of the models that those calls use is added to `spent`, and from there to the driver's own usage.
    fn bridge(&self, request: &DriverRequest, spent: Arc<Mutex<Usage>>, has_masked: Arc<AtomicBool>) -> ToolBridge {
        let (outer, spent_so_far) = (self.stream.clone(), spent.clone());
        let forward = move |record: &Record| match &record.event {
            Event::TaskCompleted | Event::TaskFailed { .. } | Event::TaskHalted { .. } | Event::TaskPaused { .. } => {}
            event => {
                let mut event = event.clone();
                if let Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } = &mut event {
                    *lock(&spent) += std::mem::take(usage);
                }
                outer.publish(event);
            }
        };
        let context = Self { stream: Stream::new(self.stream.run(), 0, Arc::new(forward)), ..self.clone() };
        let (call, depth, budget) = (request.call, request.depth, request.budget);
        let (origin, count) = (request.origin.clone(), AtomicUsize::new(0));
        Arc::new(move |tool, args| {
            let (origin, number) = (origin.clone(), count.fetch_add(1, Ordering::Relaxed) + 1);
            let context = context.clone();
            let spent = lock(&spent_so_far).cost.unwrap_or(0.0);
            let budget = budget.map(|budget| (budget - spent).max(0.0));
            let bridged = BridgedCall {
                call,
                tool: tool.clone(),
                args,
                depth,
                origin,
                number,
                budget,
                has_masked: has_masked.clone(),
            };
            Box::pin(async move {
                let machine = Machine::for_tool_call(context.program.clone(), context.models.clone(), bridged);
                let services = context.services.clone();
                match drive(machine, &mut LiveHost::new(context, None, CancellationToken::new())).await {
                    Ending::Completed(Completion { output: value, .. }) => {
                        services.for_cli(&value).await.map_err(|failure| failure.to_string())
                    }
                    Ending::Failed(failure) => Err(failure.to_string()),
                    Ending::Halted(reason) => Err(format!("the pipeline halted: {reason}")),
                    Ending::Paused(_) => Err("the pipeline waits for a person, and a CLI agent cannot wait".into()),
                }
            })
        })
    }
}

/// What `System.Now()` gives.
pub(crate) fn now() -> Value {
    format!("{:.3}", jiff::Timestamp::now()).into()
}
