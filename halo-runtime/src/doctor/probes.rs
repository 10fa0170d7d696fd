//! The small programs that a model is tried with, and what their outcomes mean.

use std::sync::{Arc, Mutex};

use halo_check::Checked;
use halo_check::ir::{ModelKind, Structured};
use halo_core::effect::{Model, Usage};
use halo_core::event::Event;
use halo_core::plan::Ending;
use halo_core::{Culprit, ErrorKind, Failure};

use super::{Check, ModelReport, Status, Subject};
use crate::mutex::lock;
use crate::program::Program;
use crate::runtime::Runtime;

const STRUCTURED: &str = "structured_output";
const TOOLS: &str = "tools";

/// Each of these goes on from an agent's declaration.
const TEXT_PROBE: &str = r#"
pipeline Probe() -> String: "Are you there?" |> A.prompt("Answer in one word.")"#;
/// A small model may ramble unless a type ends its reply.
const BOOLEAN_PROBE: &str = r#"
pipeline Probe() -> Boolean: "Ice is cold." |> A.prompt("Is this true?")"#;
const STRUCTURED_PROBE: &str = r#" requires Mode
schema Person { name: String, age: Integer }
pipeline Probe() -> Person: "Ada is 34." |> A.extract()"#;
const TOOLS_PROBE: &str = r#" equips DoorCode
/// Gives the code of a room's door.
pipeline DoorCode(room: String) -> String: "4127"
pipeline Probe() -> String:
  "What is the code of the kitchen's door?" |> A.prompt("Look it up with the tool.", tools: [DoorCode], max_steps: 3)"#;

struct Prober<'a> {
    runtime: &'a Runtime,
    model: &'a Model,
    usage: Usage,
}

pub(super) async fn examine(runtime: &Runtime, subject: Subject) -> (ModelReport, Usage) {
    let Subject { model, structured, uses_tools, verdict } = subject;
    let mut prober = Prober { runtime, model: &model, usage: Usage::default() };
    let checks = match (verdict, model.kind) {
        (Some(verdict), _) => vec![verdict],
        (None, ModelKind::Learned) => {
            vec![Check::new("file", Status::Failed, "this build leaves out the `local` feature")]
        }
        (None, ModelKind::Api | ModelKind::Cli | ModelKind::Local) => prober.checks(structured, uses_tools).await,
    };
    (ModelReport { model: model.id.clone(), checks }, prober.usage)
}

impl Prober<'_> {
    async fn checks(&mut self, structured: Option<Structured>, uses_tools: bool) -> Vec<Check> {
        let kind = self.model.kind;
        if let Err(failure) = self.run(if kind == ModelKind::Local { BOOLEAN_PROBE } else { TEXT_PROBE }).await {
            return after_first_failure(failure);
        }
        let key = match kind {
            ModelKind::Api => "the server accepts the request",
            ModelKind::Cli => "the CLI is installed and signed in",
            ModelKind::Local | ModelKind::Learned => "it needs none",
        };
        let structured =
            unless_needed(self.structured(structured.unwrap_or(Structured::Auto)).await, structured.is_some());
        // A call with tools is slow on the embedded model, and costly on a CLI.
        let tools = match uses_tools || kind == ModelKind::Api {
            true => unless_needed(self.tools().await, uses_tools),
            false => Check::new(TOOLS, Status::Skipped, "it is offered none"),
        };
        vec![Check::new("key", Status::Ok, key), Check::new("name", Status::Ok, "the model answers"), structured, tools]
    }

    async fn structured(&mut self, mode: Structured) -> Check {
        let events = match self.run(&format!("{STRUCTURED_PROBE}\npolicy Mode: {mode}")).await {
            Ok(events) => events,
            Err(failure) if failure.kind == ErrorKind::SchemaValidationError => {
                let help = "its reply was not held to the schema; add `Repair` and `@correct`, or choose another model";
                return Check::failed(STRUCTURED, failure.with_help(help));
            }
            Err(failure) => return Check::failed(STRUCTURED, failure),
        };
        let (mut applied, mut skipped) = (None, Vec::new());
        for event in events {
            match event {
                Event::StructuredApplied { mode, .. } => applied = Some(mode),
                Event::StructuredSkipped { reason, .. } => skipped.push(reason),
                _ => {}
            }
        }
        match applied {
            Some(mode) if mode != "json_object" => Check::new(STRUCTURED, Status::Ok, format!("it takes `{mode}`")),
            _ if self.model.kind != ModelKind::Api => Check::new(STRUCTURED, Status::Ok, "its reply has the type"),
            _ => Check {
                help: Some("Halo still validates every reply; `@correct` sends one that misses its type back".into()),
                ..Check::new(STRUCTURED, Status::Warning, format!("it takes no schema: {}", skipped.join("; ")))
            },
        }
    }

    async fn tools(&mut self) -> Check {
        let is_result = |event: &Event| matches!(event, Event::DriverToolResult { is_error: false, .. });
        match self.run(TOOLS_PROBE).await {
            Ok(events) if events.iter().any(is_result) => {
                Check::new(TOOLS, Status::Ok, "it calls a tool, and answers after the result")
            }
            Ok(_) => Check {
                help: Some("choose a model that calls tools; llama-server needs `--jinja`, and vLLM `--enable-auto-tool-choice`".into()),
                ..Check::new(TOOLS, Status::Failed, "it answered without calling the tool")
            },
            Err(failure) => {
                let help = failure.help.clone().unwrap_or_else(|| "choose a model that calls tools".into());
                Check::failed(TOOLS, failure.with_help(help))
            }
        }
    }

    /// Runs a probe as `halo run --model` would, and gives its events.
    async fn run(&mut self, probe: &str) -> Result<Vec<Event>, Failure> {
        let broken = |why: String| Failure::new(ErrorKind::EvaluationError, format!("the check did not finish: {why}"));
        // The embedded model may have to be downloaded first.
        let timeout = if self.model.kind == ModelKind::Local { "" } else { "@timeout(120s)" };
        let Checked { program, files, diagnostics } =
            halo_check::check_text(&format!("@retry(0) {timeout} agent A [openai/any]{probe}"));
        let program = program.ok_or_else(|| broken(halo_check::render_all(&diagnostics, &files, false)))?;

        let events = Arc::<Mutex<Vec<Event>>>::default();
        let (kept, listener) = (events.clone(), self.runtime.listener.clone());
        let runtime = self.runtime.clone().on_event(move |event| {
            listener(event.record());
            lock(&kept).push(event.record().event.clone());
        });
        let job = Program::new(program, runtime.clone()).with_model(&self.model.id).job("Probe", ())?;
        let ending = runtime.run(job).await?;
        let events = std::mem::take(&mut *lock(&events));
        for event in &events {
            if let Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } = event {
                self.usage += *usage;
            }
        }
        match ending {
            Ending::Completed(_) => Ok(events),
            Ending::Failed(failure) => Err(failure),
            other => Err(broken(other.reason().unwrap_or_default())),
        }
    }
}

/// What the program does not use cannot fail it.
fn unless_needed(check: Check, is_needed: bool) -> Check {
    match check.status {
        Status::Failed if !is_needed => Check {
            status: Status::Warning,
            message: format!("{} (the program does not use this)", check.message),
            ..check
        },
        _ => check,
    }
}

/// The other checks would only fail in the same way.
fn after_first_failure(failure: Failure) -> Vec<Check> {
    let failed = match failure.culprit {
        Some(Culprit::Key) => "key",
        Some(Culprit::Name) => "name",
        None => "call",
    };
    let others = ["key", "name", STRUCTURED, TOOLS].into_iter().filter(|check| *check != failed);
    let others = others.map(|check| Check::new(check, Status::Skipped, "not known until a call succeeds"));
    std::iter::once(Check::failed(failed, failure)).chain(others).collect()
}
