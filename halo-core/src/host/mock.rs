//! The host of `halo test`. Mocks answer the requests, and a virtual clock advances only when nothing else is pending.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures::future::BoxFuture;
use halo_check::ir::{Mock, MockAnswer, MockCall, MockTarget, Program, ToolId, ToolProvider};

use super::{Delivery, Host};
use crate::effect::{
    Answer, EffectError, EffectKey, Message, ModelReply, ModelRequest, Question, Request, Response, ToolSpec, ToolUse,
    Turn,
};
use crate::eval::Scope;
use crate::event::Event;
use crate::failure::{ErrorKind, Failure};
use crate::screen;
use crate::value::Value;

/// Really performs a request that no mock answers, as `halo test --live` asks.
pub type Fallback<'a> = &'a dyn Fn(Request) -> BoxFuture<'static, Response>;

pub(crate) struct MockHost<'a> {
    program: &'a Program,
    mocks: &'a [Mock],
    live: Option<Fallback<'a>>,
    /// How many times each mock target has answered, keyed by the index of its first mock.
    answered: BTreeMap<usize, usize>,
    waiting: VecDeque<(EffectKey, Request)>,
    now: Duration,
    timers: Vec<(Duration, EffectKey)>,
    /// The name of the target that had no mock, as it would be written in a `mock` line.
    pub unmocked: Option<String>,
    pub events: Vec<Event>,
    pub model_requests: Vec<ModelRequest>,
}

impl<'a> MockHost<'a> {
    pub fn new(program: &'a Program, mocks: &'a [Mock], live: Option<Fallback<'a>>) -> Self {
        let (answered, waiting, timers, events, model_requests) = Default::default();
        Self {
            program,
            mocks,
            live,
            answered,
            waiting,
            now: Duration::ZERO,
            timers,
            unmocked: None,
            events,
            model_requests,
        }
    }

    /// The mocks of one target answer in turn, and the last one keeps answering.
    fn next_mock(&mut self, targets: &[MockTarget]) -> Option<&'a Mock> {
        let mocks = self.mocks;
        let first = targets.iter().find_map(|target| mocks.iter().position(|mock| mock.target == *target))?;
        let answered = self.answered.entry(first).or_default();
        *answered += 1;
        mocks.iter().filter(|mock| mock.target == mocks[first].target).take(*answered).last()
    }

    /// The mocked response, or the name of what has no mock.
    fn respond(&mut self, request: &Request) -> Result<Response, String> {
        match request {
            Request::Model(request) => Ok(screen::response(&request.screen, self.model(request)?)),
            Request::Driver(request) => Err(self.program[self.program[request.call].agent].name.clone()),
            Request::Tool(request) => {
                let tool = &self.program[request.tool];
                let targets = [Some(request.method.clone()), None].map(|method| MockTarget::Tool(request.tool, method));
                let response = match self.next_mock(&targets) {
                    Some(mock) => self.value_of(mock).map(Answer::Value),
                    // A signal only records the call, so there is nothing to mock.
                    None if matches!(tool.provider, ToolProvider::Signals(_)) => Ok(Answer::Value("ok".into())),
                    None => return Err(format!("{}.{}", tool.name, request.method)),
                };
                Ok(screen::response(&request.screen, response))
            }
            Request::ListTools(tool) if self.live.is_some() => Err(self.program[*tool].name.clone()),
            Request::ListTools(tool) => Ok(Ok(Answer::Tools(self.mentioned_methods(*tool)))),
            Request::Nearest(request) => Err(request.step.clone()),
            Request::Ask(question) => {
                let (targets, name) = match question {
                    Question::Listen { event } => {
                        ([Some(event.clone()), None].map(MockTarget::Listen).to_vec(), event.as_str())
                    }
                    _ => (vec![MockTarget::Yield], "yield"),
                };
                self.next_mock(&targets)
                    .map(|mock| self.value_of(mock).map(Answer::Value))
                    .ok_or_else(|| name.to_owned())
            }
            Request::Now => {
                let mock = self.next_mock(&[MockTarget::Clock]).ok_or("System.Now")?;
                Ok(self.value_of(mock).map(Answer::Value))
            }
            Request::Sleep(_) | Request::Deadline(_) => Ok(Ok(Answer::Elapsed)),
        }
    }

    /// A mock with `calls` takes two turns: the tool calls, then the reply. The first turn stores the reply's text in
    /// its `echo` field, and the second reads it back from there.
    fn model(&mut self, request: &ModelRequest) -> Result<Response, String> {
        let reply = |turn| Answer::Model(Box::new(ModelReply { turn, ..ModelReply::default() }));
        let agent = self.program[request.call].agent;
        let is_mocked = self.mocks.iter().any(|mock| mock.target == MockTarget::Agent(agent));
        if let (true, [.., Message::Assistant(Turn { echo: Some(echo), .. }), Message::ToolResults(_)]) =
            (is_mocked, &request.messages[..])
        {
            return Ok(Ok(reply(Turn { text: serde_json::from_str(echo).unwrap_or_default(), ..Turn::default() })));
        }
        let mock = self.next_mock(&[MockTarget::Agent(agent)]).ok_or_else(|| self.program[agent].name.clone())?;
        let turn = || {
            let text = self.value_of(mock)?.to_text();
            let calls = (1..).zip(calls_of(mock)).map(|(number, call)| self.tool_use(number, call, &request.tools));
            Ok(match calls.collect::<Result<Vec<_>, EffectError>>()? {
                calls if calls.is_empty() => Turn { text, calls, echo: None },
                calls => Turn { text: String::new(), calls, echo: Some(Value::from(text).to_string()) },
            })
        };
        Ok(turn().map(reply))
    }

    fn tool_use(&self, number: usize, call: &MockCall, offered: &[ToolSpec]) -> Result<ToolUse, EffectError> {
        let qualified = call.tool.as_ref().map(|tool| format!("{tool}_{}", call.name));
        let name =
            qualified.filter(|name| offered.iter().any(|spec| spec.name == *name)).unwrap_or_else(|| call.name.clone());
        let arguments = Scope::of(&self.program.types, &Value::Null).value(&call.args)?.to_string();
        Ok(ToolUse { id: format!("mock_{number}"), name, arguments })
    }

    fn value_of(&self, mock: &Mock) -> Result<Value, EffectError> {
        match &mock.answer {
            MockAnswer::Value { value, .. } => Ok(Scope::of(&self.program.types, &Value::Null).value(value)?),
            MockAnswer::Error(kind) => Err(EffectError::new(*kind, format!("a mocked {kind}"))),
        }
    }

    /// A test cannot ask an MCP server for its methods offline, so it is assumed to have those that the test mentions.
    fn mentioned_methods(&self, tool: ToolId) -> Vec<ToolSpec> {
        let mocks = self.mocks;
        let is_whole_mocked = mocks.iter().any(|mock| mock.target == MockTarget::Tool(tool, None));
        let mocked = mocks.iter().filter_map(|mock| match &mock.target {
            MockTarget::Tool(mocked, method) if *mocked == tool => method.as_ref(),
            _ => None,
        });
        let called = mocks.iter().flat_map(calls_of);
        let called =
            called.filter(|call| call.tool.as_ref().map_or(is_whole_mocked, |name| *name == self.program[tool].name));
        let names: std::collections::BTreeSet<_> = mocked.chain(called.map(|call| &call.name)).collect();
        let parameters = serde_json::json!({ "type": "object" });
        names
            .into_iter()
            .map(|name| ToolSpec { name: name.clone(), description: String::new(), parameters: parameters.clone() })
            .collect()
    }
}

/// The mocks of a run that is otherwise live, as in an evaluation. It remembers how often each has answered.
#[derive(Default)]
pub struct MockTurns(BTreeMap<usize, usize>);

impl MockTurns {
    /// The mocked response, or the name of what has no mock.
    pub fn respond(&mut self, program: &Program, mocks: &[Mock], request: &Request) -> Result<Response, String> {
        let mut host = MockHost { answered: std::mem::take(&mut self.0), ..MockHost::new(program, mocks, None) };
        let response = host.respond(request);
        self.0 = host.answered;
        response
    }
}

fn calls_of(mock: &Mock) -> &[MockCall] {
    if let MockAnswer::Value { calls, .. } = &mock.answer { calls } else { &[] }
}

impl Host for MockHost<'_> {
    fn start(&mut self, key: EffectKey, request: Request) {
        if let Request::Model(request) = &request {
            self.model_requests.push((**request).clone());
        }
        match request {
            Request::Sleep(duration) | Request::Deadline(duration) => {
                self.timers.push((self.now.saturating_add(duration), key))
            }
            request => self.waiting.push_back((key, request)),
        }
    }

    fn cancel(&mut self, key: &EffectKey) {
        self.waiting.retain(|(waiting, _)| waiting != key);
        self.timers.retain(|(_, timer)| timer != key);
    }

    fn emit(&mut self, event: Event) {
        self.events.push(event);
    }

    async fn next(&mut self) -> Delivery {
        if let Some((key, request)) = self.waiting.pop_front() {
            // A mock does not read its examples, so a test takes the first ones and needs no encoder.
            if let (Request::Nearest(request), None) = (&request, self.live) {
                return Delivery::Answer(key, Ok(request.first_ones()));
            }
            return match (self.respond(&request), &self.live) {
                (Ok(response), _) => Delivery::Answer(key, response),
                (Err(_), Some(live)) if !matches!(request, Request::Ask(_)) => {
                    Delivery::Answer(key, live(request).await)
                }
                (Err(name), _) => {
                    let failure = Failure::new(ErrorKind::InputError, format!("`{name}` has no mock"));
                    self.unmocked = Some(name);
                    Delivery::Broken(failure)
                }
            };
        }
        let Some(soonest) = (0..self.timers.len()).min_by_key(|index| self.timers[*index].0) else {
            return Delivery::Paused(Vec::new());
        };
        let (due, key) = self.timers.remove(soonest);
        if let Some(live) = self.live {
            live(Request::Sleep(due - self.now)).await.ok();
        }
        self.now = due;
        Delivery::Answer(key, Ok(Answer::Elapsed))
    }
}
