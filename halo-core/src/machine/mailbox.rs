//! The state that a run shares with its `Machine`: outgoing commands, incoming answers, and totals for the run.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use super::Command;
use super::frame::{EffectPath, PathSegment};
use crate::blame::{Blame, Cause};
use crate::effect::{EffectKey, Request, Response};
use crate::evidence::Evidence;
use crate::failure::ErrorKind;
use crate::plan::{Completion, Remarks};
use crate::value::Value;

/// The lock is never contended. It is there so that a machine is `Send`.
#[derive(Default)]
pub(super) struct Mailbox(Mutex<State>);

#[derive(Default)]
struct State {
    commands: Vec<Command>,
    effects: BTreeMap<EffectKey, Slot>,
    /// In US dollars.
    spent: f64,
    stages_run: u64,
    marks_steps: bool,
    /// Keyed by position in the program, so that the order does not depend on which call finishes first.
    findings: BTreeMap<Vec<PathSegment>, Findings>,
    corrections: u64,
    repairs: u64,
    /// How many calls have begun with each request, by its fingerprint.
    samples: BTreeMap<u64, u32>,
    /// A failure ends the run before the next answer, so each answer resets the cause and the place.
    blame: Blame,
}

/// What one step has found out about its value.
#[derive(Default)]
struct Findings {
    evidence: Vec<Evidence>,
    flags: Vec<String>,
}

enum Slot {
    Waiting(Option<Waker>),
    Answered(Response),
}

impl Mailbox {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, command: Command) {
        self.state().commands.push(command);
    }

    pub fn mark_steps(&self) {
        self.state().marks_steps = true;
    }

    pub fn marks_steps(&self) -> bool {
        self.state().marks_steps
    }

    pub fn take_commands(&self) -> Vec<Command> {
        std::mem::take(&mut self.state().commands)
    }

    pub fn start(&self, key: EffectKey, request: Request) -> Effect<'_> {
        let mut state = self.state();
        state.effects.insert(key.clone(), Slot::Waiting(None));
        state.commands.push(Command::Start(key.clone(), request));
        Effect { mailbox: self, key }
    }

    pub fn deliver(&self, key: &EffectKey, response: Response) {
        self.state().blame.place.clear();
        self.state().blame.cause = match &response {
            Ok(_) => Cause::Unknown,
            Err(fault) if fault.transient => Cause::Outage,
            Err(fault) if matches!(fault.failure.kind, ErrorKind::ProviderError | ErrorKind::TimeoutError) => {
                Cause::Outage
            }
            Err(_) => Cause::Call,
        };
        let before = self.state().effects.get_mut(key).map(|slot| std::mem::replace(slot, Slot::Answered(response)));
        if let Some(Slot::Waiting(Some(waker))) = before {
            waker.wake();
        }
    }

    /// Notes where a failure is. The first place is the innermost, and is kept.
    pub fn failed_at(&self, place: &EffectPath) {
        let blame = &mut self.state().blame;
        if blame.place.is_empty() {
            blame.place = place.key().0;
        }
    }

    /// Notes that the conversation at this place gave no acceptable reply.
    pub fn refuse(&self, place: &EffectPath) {
        self.failed_at(place);
        let blame = &mut self.state().blame;
        blame.refused.push(place.key().0);
        if blame.cause == Cause::Unknown {
            blame.cause = Cause::Call;
        }
    }

    pub fn is_outage(&self) -> bool {
        self.state().blame.cause == Cause::Outage
    }

    pub fn take_blame(&self) -> Blame {
        std::mem::take(&mut self.state().blame)
    }

    pub fn spend(&self, cost: Option<f64>) {
        self.state().spent += cost.unwrap_or(0.0);
    }

    pub fn spent(&self) -> f64 {
        self.state().spent
    }

    pub fn keep_evidence(&self, segments: &[PathSegment], found: Vec<Evidence>) {
        self.state().findings.entry(segments.into()).or_default().evidence.extend(found);
    }

    pub fn keep_flags(&self, segments: &[PathSegment], flags: Vec<String>) {
        if !flags.is_empty() {
            self.state().findings.entry(segments.into()).or_default().flags.extend(flags);
        }
    }

    /// Discards the evidence and the flags of a step and of everything that it called, when the step runs again or has
    /// failed.
    pub fn drop_findings(&self, segments: &[PathSegment]) {
        let findings = &mut self.state().findings;
        let later = findings.range(segments.to_vec()..).map(|(kept, _)| kept);
        let inside: Vec<_> = later.take_while(|kept| kept.starts_with(segments)).cloned().collect();
        inside.iter().for_each(|kept| drop(findings.remove(kept)));
    }

    pub fn count_correction(&self) {
        self.state().corrections += 1;
    }

    /// Counts one more call that begins with this request, and gives the number of earlier ones.
    pub fn count_sample(&self, fingerprint: u64) -> u32 {
        *self.state().samples.entry(fingerprint).and_modify(|count| *count = count.saturating_add(1)).or_default()
    }

    pub fn count_repair(&self) {
        self.state().repairs += 1;
    }

    pub fn complete(&self, output: Value) -> Completion {
        let mut state = self.state();
        let mut remarks = Remarks { flags: Vec::new(), corrections: state.corrections, repairs: state.repairs };
        let mut evidence = Vec::new();
        for findings in std::mem::take(&mut state.findings).into_values() {
            evidence.extend(findings.evidence);
            for flag in findings.flags {
                remarks.flags.extend((!remarks.flags.contains(&flag)).then_some(flag));
            }
        }
        Completion { output, evidence, remarks }
    }

    /// Counts one more stage, and gives the total.
    pub fn count_stage(&self) -> u64 {
        let mut state = self.state();
        state.stages_run += 1;
        state.stages_run
    }
}

/// Waits for one answer. Dropping it unanswered cancels the effect.
pub(super) struct Effect<'a> {
    mailbox: &'a Mailbox,
    key: EffectKey,
}

impl Future for Effect<'_> {
    type Output = Response;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Response> {
        let mut state = self.mailbox.state();
        if let Some(Slot::Waiting(waker)) = state.effects.get_mut(&self.key) {
            *waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        match state.effects.remove(&self.key) {
            Some(Slot::Answered(response)) => Poll::Ready(response),
            _ => Poll::Pending,
        }
    }
}

impl Drop for Effect<'_> {
    fn drop(&mut self) {
        let mut state = self.mailbox.state();
        if let Some(Slot::Waiting(_)) = state.effects.remove(&self.key) {
            state.commands.push(Command::Cancel(self.key.clone()));
        }
    }
}
