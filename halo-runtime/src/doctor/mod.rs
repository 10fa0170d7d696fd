//! Finds out whether a program's models work, by running a few small programs on each. Nothing is stored or cached.

mod probes;

use std::collections::BTreeSet;

use halo_check::ir::{self, ModelKind, Structured};
use halo_core::effect::{Model, Usage};
use halo_core::plan::reachable_calls;
use halo_core::{ErrorKind, Failure};
use serde::Serialize;

use crate::runtime::Runtime;

#[derive(Serialize)]
pub struct Report {
    /// Whether all that the program needs works.
    pub ok: bool,
    pub models: Vec<ModelReport>,
    /// Why a run would be refused although its models work, such as `MaxSpend` with no known price.
    pub problems: Vec<Failure>,
    /// What the calls used.
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct ModelReport {
    pub model: String,
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    /// `key`, `name`, `structured_output` or `tools`; `call` for a failure of unknown cause; `file` for a learned model.
    pub check: &'static str,
    pub status: Status,
    pub message: String,
    /// What to change.
    pub help: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// It does not work, or only in part, and the program can do without it.
    Warning,
    Failed,
    Skipped,
}

impl Check {
    fn new(check: &'static str, status: Status, message: impl Into<String>) -> Self {
        Self { check, status, message: message.into(), help: None }
    }

    fn failed(check: &'static str, failure: Failure) -> Self {
        Self { help: failure.help, ..Self::new(check, Status::Failed, failure.message) }
    }
}

/// A model, and what the program asks of it.
struct Subject {
    model: Model,
    structured: Option<Structured>,
    uses_tools: bool,
    /// Set if it can be judged without a call.
    verdict: Option<Check>,
}

/// The models to examine. Making it calls nothing.
pub struct Examination {
    runtime: Runtime,
    subjects: Vec<Subject>,
    problems: Vec<Failure>,
}

impl Examination {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, subjects: Vec::new(), problems: Vec::new() }
    }

    /// Adds a model by itself, which is expected to have structured output and tools.
    pub fn add_model(&mut self, id: &str) -> Result<(), Failure> {
        let model = self.runtime.config().model(id)?;
        if model.kind == ModelKind::Learned {
            let message = format!("`{id}` can be checked only with a program, whose types it has to fit");
            return Err(Failure::new(ErrorKind::InputError, message));
        }
        let subject = self.subject(&model);
        (subject.structured, subject.uses_tools) = (Some(Structured::Auto), model.kind != ModelKind::Local);
        Ok(())
    }

    /// Adds the models that the program's pipelines can call. `chosen` replaces them, as `--model` does.
    pub fn add_program(&mut self, program: &ir::Program, chosen: Option<&str>) -> Result<(), Failure> {
        let services = self.runtime.services.clone();
        let mut models = services.config.named_models(program, chosen)?;
        let calls: Vec<_> = program.named_pipelines.iter().flat_map(|(_, id)| reachable_calls(program, *id)).collect();
        for id in calls.iter().flat_map(|(_, ids)| ids).collect::<BTreeSet<_>>() {
            let mut model = models[id.index()].clone();
            // If the key is missing and there is no fallback, the first call says so.
            if let Ok(Some(notice)) = services.config.ensure_key(&mut model, chosen.is_none()) {
                self.subject(&models[id.index()]).verdict = Some(Check::new("key", Status::Warning, notice));
                models[id.index()] = model;
            }
        }
        for (call, id) in calls.iter().flat_map(|(call, ids)| ids.iter().map(move |id| (call, id))) {
            let subject = self.subject(&models[id.index()]);
            subject.uses_tools |= !call.offered.is_empty();
            // A mode that cannot step down is the harder test.
            if subject.structured.is_none_or(|mode| mode == Structured::Auto) {
                subject.structured =
                    call.rules.structured.filter(|mode| *mode != Structured::Off).or(subject.structured);
            }
        }
        #[cfg(feature = "local")]
        for (call, id) in calls.iter().flat_map(|(call, ids)| ids.iter().map(move |id| (call, id))) {
            let model = &models[id.index()];
            if model.kind == ModelKind::Learned {
                let check = match services.learned.fits(program, call, model) {
                    Ok(()) => Check::new("file", Status::Ok, "it can be read, and was learned for its calls' types"),
                    Err(failure) => Check::failed("file", failure),
                };
                let verdict = &mut self.subject(model).verdict;
                *verdict = verdict.take().filter(|earlier| earlier.status == Status::Failed).or(Some(check));
            }
        }
        for (_, entry) in &program.named_pipelines {
            let refusal = services.config.resolve_models(program, *entry, chosen, false).err();
            self.problems.extend(refusal.filter(|new| self.problems.iter().all(|old| old.message != new.message)));
        }
        Ok(())
    }

    fn subject(&mut self, model: &Model) -> &mut Subject {
        let known = self.subjects.iter().position(|subject| subject.model.id == model.id);
        let index = known.unwrap_or_else(|| {
            self.subjects.push(Subject { model: model.clone(), structured: None, uses_tools: false, verdict: None });
            self.subjects.len() - 1
        });
        &mut self.subjects[index]
    }

    /// The models that [`Self::run`] will call.
    pub fn called(&self) -> impl Iterator<Item = &Model> {
        let open = self.subjects.iter().filter(|subject| subject.verdict.is_none()).map(|subject| &subject.model);
        open.filter(|model| model.kind != ModelKind::Learned)
    }

    pub async fn run(self) -> Report {
        let examined = self.subjects.into_iter().map(|subject| probes::examine(&self.runtime, subject));
        let (mut models, mut usage) = (Vec::new(), Usage::default());
        for (report, used) in futures::future::join_all(examined).await {
            models.push(report);
            usage += used;
        }
        let has_failed = models.iter().flat_map(|model| &model.checks).any(|check| check.status == Status::Failed);
        Report { ok: !has_failed && self.problems.is_empty(), models, problems: self.problems, usage }
    }
}
