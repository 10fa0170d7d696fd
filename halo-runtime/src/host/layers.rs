//! The one place where an embedder can step into a run: between a request and its response.
//!
//! A request passes through the caches, then `Block` and `Redact`, then the handlers, and then reaches
//! Halo's own providers and tools. So a handler's answer is screened, and a cache holds only screened text.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use halo_check::ir::ToolId;
use halo_core::digest::Digest;
use halo_core::effect::{Answer, Attachment, EffectError, Request, Response};
use halo_core::{ErrorKind, screen};
use tokio::sync::watch;

use super::RunContext;
use crate::config::Tokens;
use crate::providers::batch::{Seat, Ticket};
use crate::tools::HostFunctions;

pub(crate) type Layer = Arc<dyn Fn(Request, Next) -> BoxFuture<'static, Response> + Send + Sync>;

/// An evaluation's mocks. They come before the caches, which must never keep a mock's reply as a model's.
type Mocks = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

/// In each list, the first sees a request first.
#[derive(Clone, Default)]
pub(crate) struct Layers {
    pub mocks: Option<Mocks>,
    pub caches: Vec<Layer>,
    pub handlers: Vec<Layer>,
    pub functions: HostFunctions,
    /// The requests whose replies may have failed an earlier try of this run. The reply cache asks them again.
    pub suspects: HashSet<Digest>,
    /// Set for a row whose calls go through providers' batch APIs.
    pub seat: Option<Arc<Seat>>,
}

/// What lies beyond a handler or a cache. [`Next::run`] passes a request on to it.
#[derive(Clone)]
pub struct Next {
    context: RunContext,
    position: Position,
}

#[derive(Clone)]
enum Position {
    Cache(usize),
    Handler(usize, PassedOn),
    Services,
}

/// Counts the requests that the handlers have passed on to Halo's own providers and tools, and still wait for.
#[derive(Clone, Default)]
struct PassedOn(Arc<watch::Sender<usize>>);

impl PassedOn {
    async fn during(self, call: BoxFuture<'static, Response>) -> Response {
        struct Counted(PassedOn);
        impl Drop for Counted {
            fn drop(&mut self) {
                self.0.0.send_modify(|count| *count -= 1);
            }
        }
        self.0.send_modify(|count| *count += 1);
        let _counted = Counted(self);
        call.await
    }

    /// Ends when the handlers have worked alone for this long. A provider enforces the limit on its own calls,
    /// and does not count the time that one waits for its rate limit.
    async fn idle_for(&self, limit: Duration) {
        let mut count = self.0.subscribe();
        while count.wait_for(|count| *count == 0).await.is_ok()
            && tokio::time::timeout(limit, count.changed()).await.is_ok()
        {}
    }
}

impl Next {
    pub fn run(self, request: Request) -> BoxFuture<'static, Response> {
        let Self { context, position } = self;
        let layers = context.layers.clone();
        let (layer, position) = match position {
            Position::Cache(index) => match layers.caches.get(index) {
                Some(cache) => (cache, Position::Cache(index + 1)),
                None => return Box::pin(async move { context.screened(request).await }),
            },
            Position::Handler(index, passed_on) => match layers.handlers.get(index) {
                Some(handler) => (handler, Position::Handler(index + 1, passed_on)),
                None => {
                    return Box::pin(passed_on.during(Self { context, position: Position::Services }.run(request)));
                }
            },
            Position::Services => return Box::pin(async move { context.call_services(request).await }),
        };
        let fits = answer_check(&request);
        let response = layer(request, Self { context, position });
        Box::pin(async move {
            response.await.and_then(|answer| match fits(&answer) {
                true => Ok(answer),
                false => Err(EffectError::new(
                    ErrorKind::EvaluationError,
                    "a handler or cache gave the wrong kind of answer",
                )),
            })
        })
    }

    /// The file that an attachment names. [`page_images`](halo_read::page_images) gives pictures of its pages.
    pub async fn attachment_bytes(&self, attachment: &Attachment) -> Result<Vec<u8>, EffectError> {
        Ok(self.context.services.documents.bytes(&attachment.digest).await?)
    }

    pub(crate) fn context(&self) -> &RunContext {
        &self.context
    }

    pub(crate) fn ticket(&mut self) -> Option<&mut Ticket> {
        self.context.ticket.as_mut()
    }

    /// The name under which the program declares the tool of a request.
    pub fn tool_name(&self, tool: ToolId) -> &str {
        &self.context.program[tool].name
    }
}

fn answer_check(request: &Request) -> fn(&Answer) -> bool {
    match request {
        Request::Model(_) => |answer| matches!(answer, Answer::Model(_)),
        Request::Driver(_) => |answer| matches!(answer, Answer::Driver(_)),
        Request::Tool(_) => |answer| matches!(answer, Answer::Value(_) | Answer::Masked(_) | Answer::Billed { .. }),
        Request::Ask(_) | Request::Now => |answer| matches!(answer, Answer::Value(_) | Answer::Masked(_)),
        Request::ListTools(_) => |answer| matches!(answer, Answer::Tools(_)),
        Request::Nearest(_) => |answer| matches!(answer, Answer::Nearest(_)),
        Request::Sleep(_) | Request::Deadline(_) => |answer| matches!(answer, Answer::Elapsed),
    }
}

impl RunContext {
    /// Carries out one effect other than a question. The response has passed the request's `Block` and `Redact` rules.
    pub fn perform(&self, request: Request) -> BoxFuture<'static, Response> {
        if let Some(response) = self.layers.mocks.as_ref().and_then(|mocks| mocks(&request)) {
            return Box::pin(async { response });
        }
        let position = match request {
            Request::Sleep(_) | Request::Deadline(_) | Request::Ask(_) | Request::Now | Request::Nearest(_) => {
                Position::Services
            }
            _ => Position::Cache(0),
        };
        let feed = self.services.watchers.feed(self.stream.run(), &self.program, &request);
        let response = Next { context: Self { feed: feed.clone(), ..self.clone() }, position }.run(request);
        match feed {
            Some(feed) => Box::pin(response.inspect(move |response| feed.finish(response))),
            None => response,
        }
    }

    async fn screened(&self, request: Request) -> Response {
        let rules = request.screen().cloned().unwrap_or_default();
        screen::response(&rules, self.call_handlers(request).await)
    }

    /// A provider enforces `@timeout` and prices its reply. Where a handler answers in its place, that is done here.
    async fn call_handlers(&self, request: Request) -> Response {
        let next = |position| Next { context: self.clone(), position };
        if self.layers.handlers.is_empty() {
            return next(Position::Services).run(request).await;
        }
        let passed_on = PassedOn::default();
        let first = next(Position::Handler(0, passed_on.clone()));
        let (model, limit) = match &request {
            Request::Model(request) => (request.model.clone(), request.timeout.unwrap_or(Duration::MAX)),
            Request::Driver(request) => (request.model.clone(), request.timeout.unwrap_or(Duration::MAX)),
            _ => return first.run(request).await,
        };
        let mut answer = tokio::select! {
            biased;
            response = first.run(request) => response?,
            () = passed_on.idle_for(limit) => {
                let message = format!("`{}` did not answer within {limit:?}", model.id);
                return Err(EffectError::new(ErrorKind::TimeoutError, message));
            }
        };
        if let Answer::Model(reply) = &mut answer {
            let usage = &mut reply.usage;
            let tokens = Tokens { input: usage.input_tokens, output: usage.output_tokens, ..Tokens::default() };
            usage.cost = usage.cost.or_else(|| self.services.config.cost(&model, tokens));
        }
        Ok(answer)
    }
}
