//! The workflow: one run, the signal that answers its questions, and the query that shows it.

use std::collections::VecDeque;
use std::time::{SystemTime, UNIX_EPOCH};

use halo_check::ir::Program;
use halo_core::Failure;
use halo_core::effect::Usage;
use halo_core::event::{Event, Record};
use halo_core::host::drive;
use halo_core::machine::Machine;
use halo_core::plan::Ending;
use serde_json::value::to_raw_value;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ApplicationFailure, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use super::blobs::digest_if_large;
use super::history::History;
use super::host::TemporalHost;
use super::past::Past;
use super::wire::{self, End, Line, PAYLOAD_BYTES, Questions, Start, View, decode, encode, encode_large, too_large};
use super::{Client, programs};
use crate::store::{rfc3339, signed};

pub const WORKFLOW: &str = "halo";
pub const SIGNAL: &str = "answer";
pub const QUERY: &str = "view";

/// Leaves room for the JSON around the events.
const PAGE_BYTES: usize = PAYLOAD_BYTES - 100;

#[workflow]
pub struct HaloRun {
    client: Client,
    events: Vec<Line>,
    pub(super) usage: Usage,
    /// In the order they were asked.
    pub(super) questions: Questions,
    pub(super) is_paused: bool,
    /// The questions of the pause stored in the history, which are what the user last saw. They are kept during a
    /// replay and until one is answered.
    pub(super) stored_pause: Questions,
    pub(super) replies: VecDeque<RawValue>,
}

impl HaloRun {
    pub fn new(client: Client) -> Self {
        let (events, usage, questions, is_paused, stored_pause, replies) = Default::default();
        Self { client, events, usage, questions, is_paused, stored_pause, replies }
    }
}

#[workflow_methods(factory_only)]
impl HaloRun {
    /// A run that fails or halts is a workflow that completes, with that ending as its result.
    #[run(name = "halo")]
    pub async fn run(context: &mut WorkflowContext<Self>, input: RawValue) -> WorkflowResult<RawValue> {
        let context = &*context;
        let ending = execute(context, input).await.unwrap_or_else(|failure| fail(context, failure));
        let result = conclude(context, ending).or_else(|failure| {
            // The ending was too large to store, so remove the event that announced it.
            context.state_mut(|state| state.events.pop());
            conclude(context, fail(context, failure))
        });
        let result = result.map_err(ApplicationFailure::non_retryable)?;
        // A run that is replayed to its end has stored its result already.
        if context.is_replaying() {
            return Ok(digest_if_large(&result).map_or(result, |digest| wire::reference(&digest)));
        }
        match pack(context, result) {
            Ok(result) => Ok(result),
            Err(cause) => cannot_follow(context, &cause).await,
        }
    }

    #[signal(name = "answer")]
    pub fn answer(&mut self, _context: &mut SyncWorkflowContext<Self>, reply: RawValue) {
        self.replies.push_back(reply);
    }

    #[query(name = "view")]
    pub fn view(&self, _context: &WorkflowContextView, seen: usize) -> RawValue {
        let mut bytes = 0;
        let fits = |line: &&Line| {
            bytes += line.get().len() + 1;
            bytes <= PAGE_BYTES
        };
        let page: Vec<_> = self.events.iter().skip(seen).take_while(fits).cloned().collect();
        let view = if !page.is_empty() {
            View::Events(page)
        } else if self.stored_pause.is_empty() {
            View::Waiting { questions: self.questions.clone(), is_paused: self.is_paused }
        } else {
            // Show the stored pause, because even a run that has diverged from its history needs an answer to wake it.
            View::Waiting { questions: self.stored_pause.clone(), is_paused: true }
        };
        // This should not fail, because the size of each event and question was checked when it was created.
        encode("the view", &view).unwrap_or_else(|_| RawValue::empty())
    }
}

async fn execute(context: &WorkflowContext<HaloRun>, input: RawValue) -> Result<Ending, Failure> {
    let start: Start = match unpack(context, input) {
        Ok(input) => decode("the run's input", &input)?,
        Err(cause) => return cannot_follow(context, &cause).await,
    };
    let loaded = programs::load(&start)?;
    let machine = Machine::new(loaded.program.clone(), start.plan);
    let (history, past) = match read_past(context, &loaded.program) {
        Ok(read) => read,
        Err(cause) => return cannot_follow(context, &cause).await,
    };
    let mut host = TemporalHost::new(context, loaded, history, past);
    let ending = drive(machine, &mut host).await;
    host.finish().await?;
    Ok(ending)
}

fn read_past(context: &WorkflowContext<HaloRun>, program: &Program) -> Result<(History, Past), String> {
    let fetch = || History::fetch(context, context.state(|state| state.client.temporal.clone()));
    let mut history = context.is_replaying().then(fetch).transpose()?.unwrap_or_default();
    let past = Past::new(program, std::mem::take(&mut history.activities), |input| unpack(context, input))?;
    Ok((history, past))
}

/// Waits for a request to Temporal. This blocks the workflow's thread, because a workflow may await only Temporal's own
/// events.
pub fn block_on<T: Send + 'static, E: ToString>(
    request: impl Future<Output = Result<T, E>> + Send + 'static,
) -> Result<T, String> {
    let (sender, receiver) = std::sync::mpsc::channel();
    tokio::spawn(async move { sender.send(request.await.map_err(|error| error.to_string())).ok() });
    receiver.recv().map_err(|error| error.to_string())?
}

/// A blob is named by its content, so storing or reading one keeps the workflow deterministic.
pub fn pack(context: &WorkflowContext<HaloRun>, raw: RawValue) -> Result<RawValue, String> {
    if wire::bytes(&raw).len() <= PAYLOAD_BYTES {
        return Ok(raw);
    }
    let blobs = context.state(|state| state.client.blobs(context.workflow_id()));
    block_on(async move { blobs.pack(raw).await })
}

pub fn unpack(context: &WorkflowContext<HaloRun>, raw: RawValue) -> Result<RawValue, String> {
    if wire::referred_to(&raw).is_none() {
        return Ok(raw);
    }
    let blobs = context.state(|state| state.client.blobs(context.workflow_id()));
    block_on(async move { blobs.unpack(raw).await })
}

/// Fails the workflow task without ending the run. Temporal then offers the task again, to any worker on the queue.
pub async fn cannot_follow<T>(context: &WorkflowContext<HaloRun>, cause: &str) -> T {
    context.force_task_fail(format!("this version of Halo cannot follow the run's history: {cause}"));
    std::future::pending().await
}

fn fail(context: &WorkflowContext<HaloRun>, failure: Failure) -> Ending {
    record(context, Event::TaskFailed { error: failure.clone() });
    Ending::Failed(failure)
}

fn conclude(context: &WorkflowContext<HaloRun>, ending: Ending) -> Result<RawValue, Failure> {
    let mut end = context.state(|state| End::new(ending, state.usage, Some(state.events.clone())));
    encode("the run's result", &end).or_else(|_| {
        end.events = None;
        encode_large("the run's result", &end)
    })
}

/// Workflow time, which is the same on every replay.
pub fn now(context: &WorkflowContext<HaloRun>) -> SystemTime {
    context.workflow_time().unwrap_or(UNIX_EPOCH)
}

/// Gives an event its sequence number and timestamp, and adds it to the workflow's state.
pub fn record(context: &WorkflowContext<HaloRun>, event: Event) {
    let time = rfc3339(signed(now(context).duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()));
    context.state_mut(|state| {
        if let Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } = &event {
            state.usage += *usage;
        }
        let mut record = Record { event, run: context.workflow_id().into(), seq: state.events.len() as u64 + 1, time };
        let line = to_raw_value(&record).and_then(|line| {
            if line.get().len() < PAGE_BYTES {
                return Ok(line);
            }
            record.event = Event::Notice { message: too_large("an event that is left out", line.get().len()).message };
            to_raw_value(&record)
        });
        state.events.extend(line);
    });
}
