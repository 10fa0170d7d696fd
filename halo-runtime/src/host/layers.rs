//! The one place where an embedder can step into a run: between a request and its response.
//!
//! A request passes through the caches, then `Block` and `Redact`, then the handlers, and then reaches
//! Halo's own providers and tools. So a handler's answer is screened, and a cache holds only screened text.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::BoxFuture;
use halo_check::ir::ToolId;
use halo_core::effect::{Answer, EffectError, Request, Response};
use halo_core::{ErrorKind, screen};

use super::RunContext;
use crate::config::Tokens;

pub(crate) type Layer = Arc<dyn Fn(Request, Next) -> BoxFuture<'static, Response> + Send + Sync>;

/// In each list, the first sees a request first.
#[derive(Clone, Default)]
pub(crate) struct Layers {
    pub caches: Vec<Layer>,
    pub handlers: Vec<Layer>,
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
    /// The flag is set once the request has reached Halo's own providers and tools.
    Handler(usize, Arc<AtomicBool>),
    Services,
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
            Position::Handler(index, is_passed_on) => match layers.handlers.get(index) {
                Some(handler) => (handler, Position::Handler(index + 1, is_passed_on)),
                None => {
                    is_passed_on.store(true, Ordering::Relaxed);
                    return Self { context, position: Position::Services }.run(request);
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

    /// The name under which the program declares the tool of a request.
    pub fn tool_name(&self, tool: ToolId) -> &str {
        &self.context.program[tool].name
    }
}

fn answer_check(request: &Request) -> fn(&Answer) -> bool {
    match request {
        Request::Model(_) => |answer| matches!(answer, Answer::Model(_)),
        Request::Driver(_) => |answer| matches!(answer, Answer::Driver(_)),
        Request::Tool(_) | Request::Ask(_) => |answer| matches!(answer, Answer::Value(_) | Answer::Masked(_)),
        Request::ListTools(_) => |answer| matches!(answer, Answer::Tools(_)),
        Request::Sleep(_) | Request::Deadline(_) => |answer| matches!(answer, Answer::Elapsed),
    }
}

impl RunContext {
    /// Carries out one effect other than a question. The response has passed the request's `Block` and `Redact` rules.
    pub fn perform(&self, request: Request) -> BoxFuture<'static, Response> {
        let position = match request {
            Request::Sleep(_) | Request::Deadline(_) | Request::Ask(_) => Position::Services,
            _ => Position::Cache(0),
        };
        Next { context: self.clone(), position }.run(request)
    }

    async fn screened(&self, request: Request) -> Response {
        let rules = request.screen().cloned().unwrap_or_default();
        screen::response(&rules, self.call_handlers(request).await)
    }

    /// A provider enforces `@timeout` and prices its reply. Where a handler answers in its place, that is done here.
    async fn call_handlers(&self, request: Request) -> Response {
        let call = match &request {
            _ if self.layers.handlers.is_empty() => None,
            Request::Model(request) => Some((request.model.clone(), request.timeout)),
            Request::Driver(request) => Some((request.model.clone(), request.timeout)),
            _ => None,
        };
        let is_passed_on = Arc::new(AtomicBool::new(false));
        let position = Position::Handler(0, is_passed_on.clone());
        let mut response = Next { context: self.clone(), position }.run(request);
        let Some((model, limit)) = call else { return response.await };
        let limit = limit.unwrap_or(std::time::Duration::MAX);
        let mut answer = match tokio::time::timeout(limit, &mut response).await {
            Ok(response) => response?,
            // A provider does not count the time that a call waits for its rate limit.
            Err(_) if is_passed_on.load(Ordering::Relaxed) => response.await?,
            Err(_) => {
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
