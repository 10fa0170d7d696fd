//! Runs drafts, and shows the store's runs. A request that runs one is answered with its events, as JSON Lines.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use halo_check::ir::{ModelKind, ToolProvider, TypeId, Types};
use halo_runtime::data::link_evidence;
use halo_runtime::effect::{Model, Question};
use halo_runtime::store::{self, Task, TimelineEntry};
use halo_runtime::{Access, Completion, Ending, Failure, Job, OpenQuestion, Program, Runtime, Value, files};
use serde::Deserialize;
use serde_json::json;
use tokio::task::block_in_place;

use super::fields::Node;
use super::library::Draft;
use super::{Answer, Playground, Shared, json_lines, parse, replies, reply, sources};
use crate::arguments::from_text;
use crate::serve::body::{JsonBody, MAX_UPLOAD_BYTES};
use crate::serve::refusal::HttpError;
use crate::serve::uploads;
use crate::serve::view::TaskView;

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
    playground.require_allowed(&program, &job)?;

    uploaded.leave_to_task();
    playground.own_runs.lock().unwrap_or_else(PoisonError::into_inner).insert(job.id().into());
    Ok(playground.stream(async move |runtime| runtime.run(job).await))
}

/// Names something that needs `--allow-tools`. `Env` is covered, since only a tool can read it.
fn reach_into_machine(program: &Program, job: &Job) -> Option<String> {
    let is_here = |model: &&Model| {
        model.kind == ModelKind::Cli || model.kind.is_in_process() && halo_check::model::is_path(&model.name)
    };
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

#[derive(Deserialize)]
pub struct Listing {
    limit: usize,
}

/// The rows of batches are left out, since Review has them and they would push out all else.
pub async fn list(State(playground): Shared, Query(Listing { limit }): Query<Listing>) -> Answer {
    let row = |task: &Task| {
        let input = sources::preview(&playground.store.arguments(&task.id)?);
        Ok(json!({ "task": bare(task), "input": input, "file": files::shown(&task.file.to_string_lossy()) }))
    };
    block_in_place(|| {
        let tasks = playground.store.list_single(limit.saturating_add(1))?;
        let rows = tasks.iter().take(limit).map(row).collect::<store::Result<Vec<_>>>()?;
        reply(json!({ "runs": rows, "has_more": tasks.len() > limit }))
    })
}

/// A task without its result and its evidence, which the page gets as fields and quotes.
pub(super) fn bare(task: &Task) -> serde_json::Value {
    let mut task = task.clone();
    if let Some(Ending::Completed(completion)) = &mut task.ending {
        (completion.output, completion.evidence) = Default::default();
    }
    json!(TaskView::of(&task))
}

#[derive(Deserialize)]
pub struct Known {
    /// How many entries of the timeline the page has already.
    #[serde(default)]
    skip: usize,
}

pub async fn read(State(playground): Shared, Path(id): Path<String>, Query(Known { skip }): Query<Known>) -> Answer {
    block_in_place(|| {
        // The task comes first, so that one which has ended is never shown without its last events.
        let (task, timeline) = (playground.store.task(&id)?, playground.store.timeline(&id)?);
        let program = playground.store.program_of(&id).ok();
        let origin = program.as_ref().map(|(program, pipeline)| (&**program, *pipeline));
        let record =
            |entry: &TimelineEntry| if let TimelineEntry::Event(event) = entry { event.record() } else { None };
        let replies = replies::of_run(timeline.iter().filter_map(record), origin);
        let entry = |entry: &TimelineEntry| match entry {
            TimelineEntry::Event(event) => json!(event.record()),
            TimelineEntry::Prompt(text) => json!({ "event": "prompt", "text": text }),
        };
        let summary = |reply: &replies::Reply| {
            let repairs = reply.changes.len() + reply.unlisted_changes;
            json!({ "seq": reply.seq, "step": reply.site.step, "repairs": repairs, "error": reply.error })
        };

        let evidence = task.ending.as_ref().map_or(&[][..], Ending::evidence);
        let output = task.ending.as_ref().and_then(output_of);
        let returns = origin.and_then(|(program, pipeline)| Some((&program.types, program[pipeline].returns?)));
        let untyped = Types::default();
        let (types, ty) = returns.unwrap_or((&untyped, TypeId::ANY));
        let is_last_reply = |output| origin.zip(replies.last()).is_some_and(|(origin, last)| last.gave(origin, output));
        let result = output.map(|output| {
            json!({
                "fields": Node::of(types, ty, Some(output), link_evidence(output, evidence)),
                "json": format!("{output:#}"),
                "type": returns.map(|_| types.display(ty)),
                "is_last_reply": is_last_reply(output),
            })
        });
        let is_shown_whole = skip == 0 || task.ending.is_some();
        let args = is_shown_whole.then(|| playground.store.arguments(&id)).transpose()?;
        reply(json!({
            "task": bare(&task),
            "result": result,
            "input": args.map(|args| sources::describe(&args, evidence)),
            "question": task.questions.first().map(question),
            "is_ours": playground.require_own(&id).is_ok(),
            "replies": replies.iter().map(summary).collect::<Vec<_>>(),
            "timeline": timeline.iter().skip(skip).map(entry).collect::<Vec<_>>(),
        }))
    })
}

pub(super) fn output_of(ending: &Ending) -> Option<&Value> {
    if let Ending::Completed(Completion { output, .. }) = ending { Some(output) } else { None }
}

fn question(OpenQuestion { id, text, question }: &OpenQuestion) -> serde_json::Value {
    let (kind, attachments) = match question {
        Question::Yield { attachments, .. } => ("verdict", attachments.iter().map(Value::to_pretty_text).collect()),
        Question::Approval { .. } => ("verdict", Vec::new()),
        Question::Listen { .. } => ("event", Vec::new()),
        Question::OutcomeUnknown { .. } => ("outcome", Vec::new()),
    };
    json!({ "id": id, "kind": kind, "text": text, "attachments": attachments })
}

impl Playground {
    pub(super) fn require_allowed(&self, program: &Program, job: &Job) -> Result<(), HttpError> {
        let Some(what) = reach_into_machine(program, job).filter(|_| !self.library.allows_tools) else { return Ok(()) };
        Err(HttpError::new(StatusCode::FORBIDDEN, format!("{what} can reach this machine's files and secrets"))
            .with_help("to run it, start `halo playground` with `--allow-tools`"))
    }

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
        json_lines(lines)
    }
}
