//! The state of one pipeline call, and where in the run it is.

use std::fmt::Display;
use std::sync::Arc;

use halo_check::ir::{CallId, PipelineId, SlotId, Types};

use crate::effect::EffectKey;
use crate::eval::{Scope, Signals};
use crate::event::Site;
use crate::value::Value;

/// The variables and flowing value of one pipeline call. Each parallel branch works on its own copy.
#[derive(Clone)]
pub(super) struct Frame {
    pub pipeline: PipelineId,
    pub slots: Vec<Value>,
    pub current: Value,
    pub cycle: u64,
    /// Inside an `until` loop, an agent's failure does not fail the run. The loop's condition sees it as a signal.
    pub inside_until: bool,
    pub latest: Option<Arc<LatestCall>>,
}

/// The latest agent call.
pub(super) struct LatestCall {
    pub call: CallId,
    pub site: Site,
    pub place: EffectPath,
    pub signals: Signals,
    /// The raw reply, kept so that a later validation failure can say which `Repair` rule would have helped.
    pub reply: String,
    /// `None` if the agent failed.
    pub value: Option<Value>,
}

impl Frame {
    pub fn scope<'a>(&'a self, types: &'a Types) -> Scope<'a> {
        let signals = self.latest.as_ref().map(|latest| &latest.signals);
        Scope { types, slots: &self.slots, current: &self.current, signals, cycle: self.cycle, variable: None }
    }

    pub fn set(&mut self, slot: SlotId, value: Value) {
        self.slots[slot.index()] = value;
    }

    /// Returns the latest agent call, unless it is still the same one as `before`.
    pub fn call_since(&self, before: Option<&Arc<LatestCall>>) -> Option<Arc<LatestCall>> {
        self.latest.clone().filter(|latest| !before.is_some_and(|before| Arc::ptr_eq(before, latest)))
    }
}

/// The path from the start of the run, which becomes an effect's key.
#[derive(Clone)]
pub(super) struct EffectPath {
    path: String,
    /// The position in the program. Unlike `path`, it stays the same from one cycle of a loop to the next.
    segments: Vec<PathSegment>,
    /// How deeply pipeline calls are nested here.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PathSegment {
    Stage(usize),
    Branch(usize),
    Item(usize),
}

impl EffectPath {
    pub fn root(depth: usize) -> Self {
        Self { path: String::new(), segments: Vec::new(), depth }
    }

    pub fn child(&self, part: impl Display) -> Self {
        let separator = if self.path.is_empty() { "" } else { "/" };
        Self { path: format!("{}{separator}{part}", self.path), segments: self.segments.clone(), depth: self.depth }
    }

    pub fn numbered(&self, name: &str, number: impl Display) -> Self {
        self.child(format_args!("{name}{number}"))
    }

    pub fn after(mut self, segment: PathSegment) -> Self {
        self.segments.push(segment);
        self
    }

    pub fn segments(&self) -> &[PathSegment] {
        &self.segments
    }

    /// The item index of every enclosing `each`, outermost first.
    pub fn items(&self) -> Vec<usize> {
        self.segments
            .iter()
            .filter_map(|segment| if let PathSegment::Item(index) = segment { Some(*index) } else { None })
            .collect()
    }

    /// The item index, if this path leads directly to the step of an `each`.
    pub fn own_item(&self) -> Option<usize> {
        if let Some(PathSegment::Item(index)) = self.segments.last() { Some(*index) } else { None }
    }

    pub fn inside(&self, pipeline: &str) -> Self {
        Self { depth: self.depth + 1, ..self.child(pipeline) }
    }

    pub fn key(&self) -> EffectKey {
        EffectKey(self.path.clone())
    }
}
