//! Runs a pipeline to see what it would send to its models, and calls no model or tool.

use std::collections::VecDeque;
use std::sync::Arc;

use halo_check::ir::{CallId, ModelKind, Program, Test};

use crate::effect::{Answer, Attachment, EffectKey, Message, Model, OutputSpec, Question, Request, Source, ToolSpec};
use crate::event::Event;
use crate::host::{Delivery, Fallback, Host, MockHost, drive};
use crate::machine::Machine;
use crate::plan::{Ending, Plan};
use crate::prompt::transcript;
use crate::testing::mocked_models;
use crate::value::Value;

/// One request to a model or a CLI agent, after `Redact`.
pub struct Call {
    pub id: CallId,
    pub step: String,
    pub model: Model,
    pub system: Option<String>,
    pub messages: Vec<Message>,
    /// The pictures for a model that takes them, and the index of the message that they go with.
    pub attachments: Vec<Attachment>,
    pub own_message: usize,
    pub tools: Vec<ToolSpec>,
    pub output: Option<OutputSpec>,
    /// What a model that runs in process may copy from.
    pub sources: Vec<Source>,
}

pub struct Preview {
    pub calls: Vec<Call>,
    pub stop: Stop,
}

pub enum Stop {
    Ended(Ending),
    /// What the run would need in order to go on, such as "a reply to `A.sort`".
    Needs(Vec<String>),
}

/// Goes as far as the run can with no reply. `now` is what `System.Now()` gives.
/// `nearest` picks examples, and without it the first ones stand in.
pub async fn preview(program: &Arc<Program>, plan: Plan, now: Value, nearest: Option<Fallback<'_>>) -> Preview {
    let models = plan.models.clone();
    let silent = Silent { program, now, ready: VecDeque::new(), waiting: Vec::new() };
    let (calls, ending, host) = record(program, plan, &models, silent, nearest).await;
    let mut needs: Vec<_> = host.waiting.into_iter().map(|(_, need)| need).collect();
    needs.dedup();
    Preview { calls, stop: if matches!(ending, Ending::Paused(_)) { Stop::Needs(needs) } else { Stop::Ended(ending) } }
}

/// Goes as far as the test's mocks carry the run.
pub async fn preview_test(
    program: &Arc<Program>,
    test: &Test,
    args: Value,
    models: &[Model],
    nearest: Option<Fallback<'_>>,
) -> Preview {
    let plan = Plan { pipeline: test.pipeline, args, models: mocked_models(program, &test.mocks, models) };
    let (calls, ending, host) = record(program, plan, models, MockHost::new(program, &test.mocks, None), nearest).await;
    let stop = host.unmocked.map_or(Stop::Ended(ending), |name| Stop::Needs(vec![format!("a mock for `{name}`")]));
    Preview { calls, stop }
}

async fn record<H: Host>(
    program: &Arc<Program>,
    plan: Plan,
    models: &[Model],
    inner: H,
    nearest: Option<Fallback<'_>>,
) -> (Vec<Call>, Ending, H) {
    let mut host = Recorder { inner, models, calls: Vec::new(), nearest, unpicked: VecDeque::new() };
    let ending = drive(Machine::new(program.clone(), plan), &mut host).await;
    (host.calls, ending, host.inner)
}

struct Recorder<'a, H> {
    inner: H,
    /// As a real run has them. A test answers for a CLI agent as if it were an API model.
    models: &'a [Model],
    calls: Vec<Call>,
    nearest: Option<Fallback<'a>>,
    /// The requests for examples that `nearest` has yet to answer.
    unpicked: VecDeque<(EffectKey, Request)>,
}

impl<H> Recorder<'_, H> {
    fn call(&self, request: Request) -> Option<Call> {
        match request {
            Request::Model(mut request) => {
                if request.model.kind == ModelKind::Learned {
                    let texts = request.sources.iter().map(|source| Message::User(source.text.clone()));
                    (request.messages, request.system, request.output) = (texts.collect(), None, None);
                    request.tools.clear();
                }
                let is_cli = self.models.iter().any(|it| it.id == request.model.id && it.kind == ModelKind::Cli);
                let (messages, output) = match request.messages.last() {
                    _ if !is_cli => (request.messages, request.output),
                    // A CLI takes the turns of its tools by itself.
                    Some(Message::ToolResults(_)) => return None,
                    _ => (vec![Message::User(transcript(&request.messages, request.earlier))], None),
                };
                let (step, model, system, tools) = (request.step, request.model, request.system, request.tools);
                let takes_pictures = model.kind == ModelKind::Api && !is_cli;
                let attachments = if takes_pictures { request.attachments } else { Vec::new() };
                let own_message = request.earlier.examples + request.earlier.history;
                let (id, sources) = (request.call, request.sources);
                Some(Call { id, step, model, system, messages, attachments, own_message, tools, output, sources })
            }
            Request::Driver(request) => Some(Call {
                id: request.call,
                step: request.step,
                model: request.model,
                system: request.system,
                messages: vec![Message::User(request.prompt)],
                attachments: Vec::new(),
                own_message: 0,
                tools: request.tools.into_iter().map(|tool| tool.spec).collect(),
                output: None,
                sources: Vec::new(),
            }),
            _ => None,
        }
    }
}

impl<H: Host> Host for Recorder<'_, H> {
    fn start(&mut self, key: EffectKey, request: Request) {
        if matches!(request, Request::Nearest(_)) && self.nearest.is_some() {
            return self.unpicked.push_back((key, request));
        }
        self.calls.extend(self.call(request.clone()));
        self.inner.start(key, request);
    }

    fn cancel(&mut self, key: &EffectKey) {
        self.unpicked.retain(|(unpicked, _)| unpicked != key);
        self.inner.cancel(key);
    }

    fn emit(&mut self, _: Event) {}

    async fn next(&mut self) -> Delivery {
        match self.nearest.zip(self.unpicked.pop_front()) {
            Some((nearest, (key, request))) => Delivery::Answer(key, nearest(request).await),
            None => self.inner.next().await,
        }
    }
}

/// Answers only for the clock and for examples.
struct Silent<'a> {
    program: &'a Program,
    now: Value,
    ready: VecDeque<(EffectKey, Answer)>,
    waiting: Vec<(EffectKey, String)>,
}

impl Host for Silent<'_> {
    fn start(&mut self, key: EffectKey, request: Request) {
        let need = match request {
            Request::Now => return self.ready.push_back((key, Answer::Value(self.now.clone()))),
            Request::Sleep(_) => return self.ready.push_back((key, Answer::Elapsed)),
            Request::Deadline(_) => return,
            Request::Model(request) => format!("a reply to `{}`", request.step),
            Request::Driver(request) => format!("a reply to `{}`", request.step),
            Request::Tool(request) => format!("the result of `{}.{}`", self.program[request.tool].name, request.method),
            Request::ListTools(tool) => format!("the methods of `{}`", self.program[tool].name),
            Request::Nearest(request) => return self.ready.push_back((key, request.first_ones())),
            Request::Ask(Question::Listen { event }) => format!("the event `{event}`"),
            Request::Ask(_) => "a person's answer".into(),
        };
        self.waiting.push((key, need));
    }

    fn cancel(&mut self, key: &EffectKey) {
        self.ready.retain(|(ready, _)| ready != key);
        self.waiting.retain(|(waiting, _)| waiting != key);
    }

    fn emit(&mut self, _: Event) {}

    async fn next(&mut self) -> Delivery {
        self.ready.pop_front().map_or(Delivery::Paused(Vec::new()), |(key, answer)| Delivery::Answer(key, Ok(answer)))
    }
}
