//! Runs drafts, and shows the store's runs. A request that runs one is answered with its events, as JSON Lines.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use halo_check::ir::{ModelKind, ToolProvider, TypeId};
use halo_runtime::effect::{Model, Question};
use halo_runtime::store::{self, Filter, Task};
use halo_runtime::{Access, Completion, Ending, Failure, Job, OpenQuestion, Program, Runtime, Value};
use serde::Deserialize;
use serde_json::json;

use super::library::Draft;
use super::{Answer, Playground, Shared, parse, reply};
use crate::arguments::from_text;
use crate::serve::body::{JsonBody, MAX_UPLOAD_BYTES};
use crate::serve::refusal::HttpError;
use crate::serve::uploads;
use crate::serve::view::TaskView;

const RUNS_LISTED: usize = 100;

/// The body may also have `files`, with the upload or the list of uploads for each parameter that has a file picker.
#[derive(Deserialize)]
struct Launch {
    #[serde(flatten)]
    draft: Draft,
    pipeline: String,
    model: Option<String>,
    /// Each is read by its parameter's type, as `--arg` is.
    fields: BTreeMap<String, String>,
}

pub async fn start(State(playground): Shared, request: Request) -> Answer {
    let body = JsonBody::within(request, MAX_UPLOAD_BYTES).await?;
    let launch: Launch = parse(&body)?;
    let program = launch.model.iter().fold(playground.compile(&launch.draft)?, Program::with_model);
    let (pipeline, ir) = (program.pipeline(&launch.pipeline)?, program.ir());
    let fields = launch.fields.iter().map(|(name, text)| {
        let param = ir[pipeline].params.iter().find(|param| param.name == name);
        (name.as_str(), from_text(&ir.types, param.map_or(TypeId::STRING, |param| param.ty), text))
    });
    let files = body.required()?.get("files").and_then(Value::as_object).into_iter().flat_map(|files| files.entries());
    let args = Value::object(fields.chain(files.map(|(name, upload)| (name.as_str(), upload.clone()))));
    let (args, uploaded) = uploads::open(&program, pipeline, args, Access::Uploads).await?;
    program.check_args(pipeline, &args)?;
    let job = program.job_for(pipeline, args)?;
    if let Some(what) = reach_into_machine(&program, &job).filter(|_| !playground.library.allows_tools) {
        return Err(HttpError::new(
            StatusCode::FORBIDDEN,
            format!("{what} can reach this machine's files and secrets"),
        )
        .with_help("to run it, start `halo playground` with `--allow-tools`"));
    }

    uploaded.leave_to_task();
    playground.own_runs.lock().unwrap_or_else(PoisonError::into_inner).insert(job.id().into());
    Ok(playground.stream(async move |runtime| runtime.run(job).await))
}

/// Names something that needs `--allow-tools`. `Env` is covered, since only a tool can read it.
fn reach_into_machine(program: &Program, job: &Job) -> Option<String> {
    let is_path = |name: &str| name.starts_with('.') || std::path::Path::new(name).is_absolute();
    let is_here = |model: &&Model| model.kind == ModelKind::Cli || model.kind.is_in_process() && is_path(&model.name);
    let tool = program.ir().tools.iter().find(|tool| !matches!(tool.provider, ToolProvider::Signals(_)));
    tool.map(|tool| format!("the tool `{}`", tool.name))
        .or_else(|| job.models().find(is_here).map(|it| format!("`{}`", it.id)))
}

#[derive(Deserialize)]
struct Answering {
    /// JSON, or else plain text.
    answer: String,
    question: Option<String>,
}

pub async fn answer(State(playground): Shared, Path(id): Path<String>, body: JsonBody) -> Answer {
    let Answering { answer, question } = parse(&body)?;
    playground.require_own(&id)?;
    let answer = from_text(&Default::default(), TypeId::ANY, &answer);
    uploads::refuse_digests(&answer)?;
    playground.store.answer(&id, question.as_deref(), answer).await?;
    Ok(playground.stream(async move |runtime| runtime.resume(&id).await))
}

pub async fn cancel(State(playground): Shared, Path(id): Path<String>) -> Answer {
    playground.require_own(&id)?;
    playground.store.cancel(&id).await?;
    reply(TaskView::of(&playground.store.settled(&id).await?))
}

pub async fn list(State(playground): Shared) -> Answer {
    let tasks = playground.store.list(&Filter { limit: Some(RUNS_LISTED), ..Filter::default() })?;
    let bare: Vec<_> = tasks.into_iter().map(|task| Task { ending: None, ..task }).collect();
    reply(bare.iter().map(TaskView::of).collect::<Vec<_>>())
}

pub async fn read(State(playground): Shared, Path(id): Path<String>) -> Answer {
    let task = playground.store.task(&id)?;
    let events: Vec<_> = playground.store.events(&id, 0)?.iter().filter_map(|event| event.record()).collect();
    let output = match &task.ending {
        Some(Ending::Completed(Completion { output, .. })) => Some(output.to_pretty_text()),
        _ => None,
    };
    let question = task.questions.first().map(|OpenQuestion { id, text, question }| {
        let (kind, attachments) = match question {
            Question::Yield { attachments, .. } => ("verdict", attachments.iter().map(Value::to_pretty_text).collect()),
            Question::Approval { .. } => ("verdict", Vec::new()),
            Question::Listen { .. } => ("event", Vec::new()),
            Question::OutcomeUnknown { .. } => ("outcome", Vec::new()),
        };
        json!({ "id": id, "kind": kind, "text": text, "attachments": attachments })
    });
    let is_ours = playground.require_own(&id).is_ok();
    let is_typed =
        playground.store.program_of(&id).is_ok_and(|(program, pipeline)| program[pipeline].returns.is_some());
    reply(json!({
        "task": TaskView::of(&task),
        "output": output,
        "is_typed": is_typed,
        "question": question,
        "is_ours": is_ours,
        "events": events,
    }))
}

impl Playground {
    fn require_own(&self, id: &str) -> Result<(), HttpError> {
        let is_own = self.own_runs.lock().unwrap_or_else(PoisonError::into_inner).contains(id);
        is_own.then_some(()).ok_or_else(|| {
            HttpError::new(StatusCode::FORBIDDEN, "this playground did not start that run").with_help("use `halo task`")
        })
    }

    /// The run goes on if the page goes away. A line with no `event` is why the store gave up.
    fn stream<Run>(&self, run: impl FnOnce(Runtime) -> Run) -> Response
    where
        Run: Future<Output = store::Result<Ending>> + Send + 'static,
    {
        let (sender, lines) = futures::channel::mpsc::unbounded();
        let events = sender.clone();
        let run =
            run(self.runtime.clone().on_event(move |event| drop(events.unbounded_send(serde_json::to_string(event)))));
        tokio::spawn(async move {
            if let Err(error) = run.await {
                drop(sender.unbounded_send(serde_json::to_string(&Failure::from(error))));
            }
            sender.close_channel();
        });
        let body = Body::from_stream(lines.map(|line| line.map(|line| line + "\n")));
        ([(header::CONTENT_TYPE, "application/x-ndjson")], body).into_response()
    }
}
