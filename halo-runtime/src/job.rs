//! A run that has not started yet.

use std::sync::Arc;

use halo_check::ir::Program;
use halo_core::effect::Model;
use halo_core::plan::{Plan, reachable, reachable_calls, reachable_index_uses};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};

use crate::documents::Documents;
use crate::telemetry::TraceContext;

/// A pipeline with its arguments and models, ready for [`Runtime::run`](crate::Runtime::run).
/// [`Program::job`](crate::Program::job) makes one.
///
/// It cannot be cloned, because its id names one run. [`Job::with_args`] makes another like it.
pub struct Job {
    pub(crate) id: String,
    pub(crate) program: Arc<Program>,
    pub(crate) plan: Plan,
    /// Has the bytes of the documents among the arguments.
    pub(crate) documents: Documents,
    pub(crate) trace_parent: Option<TraceContext>,
}

/// Ids sort by the time they were made.
pub(crate) fn new_run_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Fails if the model has no known price, which `cap` needs.
pub(crate) fn check_price(Model { id, priced, .. }: &Model, cap: &str) -> Result<(), Failure> {
    if *priced {
        return Ok(());
    }
    let message = format!("{cap} cannot be enforced, because `{id}` has no known price");
    Err(Failure::new(ErrorKind::PolicyViolation, message)
        .with_help(format!("give it one under `[prices.\"{id}\"]` in halo.toml")))
}

impl Job {
    /// The id of the run, and of its task in a store.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// How its models differ from what the program names, as under `fallback_model`. These are also the run's first events.
    pub fn notices(&self) -> impl Iterator<Item = &String> {
        self.plan.models.iter().flat_map(|model| &model.notices)
    }

    /// The models that the run can call.
    pub fn models(&self) -> impl Iterator<Item = &Model> {
        let ids = reachable_calls(&self.program, self.plan.pipeline).flat_map(|(_, ids)| ids);
        ids.map(|id| &self.plan.models[id.index()])
    }

    /// The same, and the encoder of each `Index` that the run can call.
    pub(crate) fn models_and_encoders(&self) -> impl Iterator<Item = &Model> {
        let uses = reachable_index_uses(&self.program, self.plan.pipeline);
        self.models().chain(uses.map(|it| &self.plan.models[it.encoder.index()]))
    }

    /// Whether the run can reach a pipeline that asks to be stored with `@checkpoint`.
    pub fn has_checkpoint(&self) -> bool {
        reachable(&self.program, self.plan.pipeline).iter().any(|id| self.program[*id].checkpoint)
    }

    /// Another run of the same pipeline on the same models, with its own id.
    #[must_use]
    pub fn with_args(&self, args: Value) -> Self {
        let plan = Plan { pipeline: self.plan.pipeline, args, models: self.plan.models.clone() };
        let (documents, trace_parent) = (self.documents.clone(), self.trace_parent.clone());
        Self { id: new_run_id(), program: self.program.clone(), plan, documents, trace_parent }
    }

    /// Puts the run's spans under this span of the caller's, and passes the trace on to providers and `REST` tools.
    /// With `None`, the run is a trace of its own. A stored task keeps its parent when it is resumed.
    #[must_use]
    pub fn with_trace_parent(self, trace_parent: Option<TraceContext>) -> Self {
        Self { trace_parent, ..self }
    }

    /// Refuses a job that can call a model with no known price, because no spending cap could be enforced on it.
    pub fn check_prices(&self) -> Result<(), Failure> {
        self.models_and_encoders().try_for_each(|model| check_price(model, "--max-spend"))
    }

    /// Starts no more calls once the run has cost this many US dollars. Every model needs a known price.
    pub fn with_max_spend(mut self, dollars: f64) -> Result<Self, Failure> {
        if !(dollars.is_finite() && dollars >= 0.0) {
            return Err(Failure::new(ErrorKind::InputError, format!("{dollars} is not an amount of US dollars")));
        }
        self.check_prices()?;
        Arc::make_mut(&mut self.plan.models).iter_mut().for_each(|model| model.max_spend = Some(dollars));
        Ok(self)
    }
}
