//! The spans of a run and of its steps.

use std::collections::HashMap;

use halo_core::effect::EffectKey;
use halo_core::event::Event;
use halo_core::machine::StepMark;

use super::TraceContext;
use super::span::Span;

/// The open spans of one run.
#[derive(Default)]
pub(crate) struct RunSpans {
    /// By the steps' keys.
    steps: HashMap<String, Span>,
    root: Option<Span>,
}

impl RunSpans {
    pub fn new(mut root: Span, pipeline: &str) -> Self {
        root.record(|span| {
            span.name = format!("invoke_workflow {pipeline}");
            span.set("gen_ai.operation.name", Some("invoke_workflow"));
            span.set("gen_ai.workflow.name", Some(pipeline));
        });
        Self { steps: HashMap::new(), root: Some(root) }
    }

    /// The context of the innermost open step that this key lies in. An effect's key starts with that of its step.
    pub fn step_around(&self, key: &EffectKey) -> Option<&TraceContext> {
        if self.steps.is_empty() {
            return None;
        }
        let mut paths = std::iter::successors(Some(key.0.as_str()), |path| Some(path.rsplit_once('/')?.0));
        paths.find_map(|path| self.steps.get(path))?.context.as_ref()
    }

    /// `start` opens a span under the given step, or with none, under the run.
    pub fn mark(&mut self, key: EffectKey, mark: StepMark, start: impl FnOnce(Option<&TraceContext>) -> Span) {
        match mark {
            StepMark::Started(name) => {
                let mut step = start(self.step_around(&key));
                step.record(|span| {
                    span.name = format!("step {name}");
                    span.set("halo.step", Some(name.as_str()));
                    span.set("halo.step.key", Some(key.0.as_str()));
                });
                self.steps.insert(key.0, step);
            }
            StepMark::Ended(error) => {
                if let Some(mut step) = self.steps.remove(&key.0) {
                    step.record(|span| span.set_error(error));
                }
            }
            StepMark::Cancelled => drop(self.steps.remove(&key.0)),
        }
    }

    /// For a step that ended while a journal was replayed. The process that ran it has exported its span.
    pub fn forget(&mut self, key: &EffectKey) {
        if let Some(step) = self.steps.remove(&key.0) {
            step.discard();
        }
    }

    /// Ends the run's span if this is the run's last event.
    pub fn observe(&mut self, event: &Event) {
        let (status, error) = match event {
            Event::TaskCompleted => ("completed", None),
            Event::TaskHalted { .. } => ("halted", None),
            Event::TaskPaused { .. } => ("paused", None),
            Event::TaskFailed { error } => ("failed", Some(error.kind)),
            _ => return,
        };
        // Only a pause leaves steps open, and nothing has gone wrong in them.
        self.steps.drain().for_each(|(_, mut step)| step.record(|span| span.set_error(error)));
        if let Some(mut root) = self.root.take() {
            root.record(|span| {
                span.set("halo.run.status", Some(status));
                span.set_error(error);
            });
        }
    }
}
