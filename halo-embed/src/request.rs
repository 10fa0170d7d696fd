//! Carries out what a binding asks for. Each request means what its route of `halo serve` means.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use halo_runtime::data::{Summary, read_long_json};
use halo_runtime::effect::Usage;
use halo_runtime::event::Event;
use halo_runtime::store::{self, Store};
use halo_runtime::{Access, Ending, Failure, Program, RunStream, Runtime, TraceContext, Value, uploads};
use serde::{Deserialize, Serialize};

use crate::process::lock;
use crate::run::{Caller, Message};
use crate::session::Session;
use crate::sources::invalid;

/// How often a call that waits for another process's run looks whether that process has died.
const TAKEOVER_INTERVAL: Duration = Duration::from_secs(1);
/// Pieces that arrive within one frame of a screen make one partial, since waking the caller costs more than a piece.
const PARTIAL_INTERVAL: Duration = Duration::from_millis(16);
const NOT_STORED: &str = "this run was not stored, so it cannot go on: give the call an idempotency key";

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Request {
    Run {
        pipeline: String,
        key: Option<String>,
        #[serde(flatten)]
        options: Options,
    },
    Resume {
        run: String,
        #[serde(flatten)]
        options: Options,
    },
    Answer {
        run: String,
        question: Option<String>,
    },
    Cancel {
        run: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    /// Whether to send `partial` messages.
    stream: bool,
    /// The host tools that the caller supplies, such as `Orders.status`.
    tools: Vec<String>,
    traceparent: Option<String>,
    tracestate: Option<String>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<&'static str>,
}

pub async fn perform(session: Arc<Session>, request: &str, body: String, caller: Caller) -> Result<Message, Failure> {
    let request = serde_json::from_str(request).map_err(|error| invalid(format!("cannot make this call: {error}")))?;
    let value = read_long_json(&body).map_err(|error| invalid(format!("Halo cannot take this value: {error}")))?;
    drop(body);
    match request {
        Request::Run { pipeline, key, options } => {
            Execution::new(session, caller, options).run(&pipeline, value, key.as_deref()).await
        }
        Request::Resume { run, options } => {
            let store = session.store()?;
            let execution = Execution::new(session.clone(), caller, options);
            let program = execution.prepare(session.program_of_task(&store, &run)?);
            execution.resume(&program, &store, &run).await
        }
        Request::Answer { run, question } => {
            let store = session.store()?;
            session.program_of_task(&store, &run)?;
            uploads::refuse_digests(&value)?;
            store.answer(&run, question.as_deref(), value).await?;
            Ok(Message::done())
        }
        Request::Cancel { run } => {
            let store = session.store()?;
            session.program_of_task(&store, &run)?;
            store.cancel(&run).await?;
            Ok(Message::done())
        }
    }
}

/// One call's run of a pipeline.
struct Execution {
    session: Arc<Session>,
    caller: Caller,
    options: Options,
    usage: Arc<Mutex<Usage>>,
}

impl Execution {
    fn new(session: Arc<Session>, caller: Caller, options: Options) -> Self {
        Self { session, caller, options, usage: Arc::default() }
    }

    /// The program with this call's tools, listener, cancellation and trace.
    fn prepare(&self, program: &Program) -> Program {
        let (session, caller, total) = (self.session.clone(), self.caller.clone(), self.usage.clone());
        let runtime = program.runtime().clone().with_cancellation(caller.cancellation().clone());
        let mut runtime = runtime.on_event(move |event| match &event.record().event {
            Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } => *lock(&total) += *usage,
            Event::Printed { text } | Event::Logged { text } => caller.tell(Message::log("info", text)),
            Event::Notice { message } if session.is_news(message) => caller.tell(Message::log("warning", message)),
            Event::PolicyViolation { step, message } => {
                caller.tell(Message::log("warning", &format!("policy violation in `{step}`: {message}")));
            }
            _ => {}
        });
        for name in &self.options.tools {
            let (caller, own_name) = (self.caller.clone(), name.clone());
            runtime = runtime.with_tool(name, move |arguments| caller.clone().call_tool(own_name.clone(), arguments));
        }
        let Options { traceparent, tracestate, .. } = &self.options;
        let parent = traceparent.as_ref().and_then(|parent| TraceContext::parse(parent, tracestate.as_deref()));
        program.clone().with_runtime(runtime).with_trace_parent(parent)
    }

    async fn run(self, name: &str, arguments: Value, key: Option<&str>) -> Result<Message, Failure> {
        if key.is_some_and(str::is_empty) {
            return Err(invalid("the idempotency key is empty".into()));
        }
        let program = self.prepare(self.session.program_with(name)?);
        let pipeline = program.pipeline(name)?;
        let opening = uploads::open(&program, pipeline, arguments, Access::Uploads);
        let Some(opened) = self.caller.cancellation().run_until_cancelled(opening).await else {
            return Ok(Message::cancelled());
        };
        let (arguments, uploaded) = opened?;
        program.check_args(pipeline, &arguments)?;
        let job = program.job_for(pipeline, arguments)?;

        if key.is_some() || self.session.stores_every_run() || job.has_checkpoint() {
            let store = self.session.store()?;
            uploaded.leave_to_task();
            let id = store.queue(job, key).await?;
            return self.resume(&program, &store, &id).await;
        }
        let (id, runtime) = (job.id().to_owned(), program.runtime());
        let ending =
            if self.options.stream { self.forward(runtime.stream(job)).await } else { runtime.run(job).await }?;
        let help = matches!(ending, Ending::Paused(_)).then_some(NOT_STORED);
        let usage = *lock(&self.usage);
        Ok(Message::new("result", &Outcome { summary: ending.summary(Some(&id)), usage, help }))
    }

    /// Runs a stored task, or waits for the call that is running it.
    async fn resume(&self, program: &Program, store: &Store, id: &str) -> Result<Message, Failure> {
        let runtime = program.runtime().clone().with_store(store.clone());
        let ending = loop {
            match self.take_task(&runtime, id).await {
                Err(error) if error == store::Error::taken(id) => {}
                ending => break ending?,
            }
            let settled = tokio::time::timeout(TAKEOVER_INTERVAL, store.settled(id));
            if self.caller.cancellation().run_until_cancelled(settled).await.is_none() {
                return Ok(Message::cancelled());
            }
        };
        let usage = store.task(id)?.usage;
        Ok(Message::new("result", &Outcome { summary: ending.summary(Some(id)), usage, help: None }))
    }

    async fn take_task(&self, runtime: &Runtime, id: &str) -> store::Result<Ending> {
        if self.options.stream { self.forward(runtime.stream_resumed(id)).await } else { runtime.resume(id).await }
    }

    async fn forward(&self, mut stream: RunStream<store::Result<Ending>>) -> store::Result<Ending> {
        let mut caller = self.caller.clone();
        let mut next = stream.next_delta().await;
        while let Some(delta) = next {
            caller.hand_over(Message::new("partial", &delta)).await;
            next = match stream.next_delta().now_or_never() {
                Some(ready) => ready,
                None => {
                    tokio::time::sleep(PARTIAL_INTERVAL).await;
                    stream.next_delta().await
                }
            };
        }
        stream.result().await
    }
}
