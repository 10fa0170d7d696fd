//! Starts, follows, answers and cancels runs on Temporal. The client needs no API keys for models.

use std::error::Error as StdError;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::StreamExt;
use halo_check::ir::Program;
use halo_core::Failure;
use halo_core::effect::{EffectKey, Question, Usage};
use halo_core::plan::question::OpenQuestion;
use halo_core::plan::{Ending, Plan};
use halo_core::value::Value;
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowStartError,
};
use temporalio_client::tonic::Code;
use temporalio_client::{
    ClientOptions, ConnectionOptions, UntypedQuery, UntypedSignal, UntypedWorkflow, UntypedWorkflowHandle,
    WorkflowExecutionStatus, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use temporalio_common::data_converters::RawValue;
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::{Memo, MemoValues};

use super::scans;
use super::wire::{self, End, FORMAT, MEMO_FILE, MEMO_PAUSE, MEMO_PIPELINE, Pause, Reply, Start, View};
use super::workflow::{QUERY, SIGNAL, WORKFLOW};
use crate::documents::Documents;
use crate::job::Job;
use crate::store::{Error, Result, Status, Task, check_answer, rfc3339, signed};

/// The polling interval for a run that is being watched.
pub(super) const GLANCE: Duration = Duration::from_millis(250);
/// How long to wait for a worker before telling the user that none has responded.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// A workflow task that fetches large arguments may need more than Temporal's default of 10 seconds.
const LARGE_TASK_TIMEOUT: Duration = Duration::from_secs(60);
const LISTED_AT_ONCE: usize = 16;

/// A connection to Temporal, for starting and managing runs on one task queue.
#[derive(Clone)]
pub struct Client {
    pub(super) temporal: temporalio_client::Client,
    pub(super) queue: String,
    /// Called whenever a run has waited a long time for a worker.
    pub(super) on_no_worker: fn(),
}

/// What Temporal knows of a run without asking a worker.
pub(super) enum State {
    /// No worker has taken it yet.
    Queued,
    Running,
    Paused,
    Ended,
}

pub(super) fn unreachable(error: &(dyn StdError + 'static)) -> Error {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    let status = root.downcast_ref::<temporalio_client::tonic::Status>();
    Error::Storage(format!("Temporal: {}", status.map_or_else(|| root.to_string(), |status| status.message().into())))
}

fn not_found(id: &str) -> Error {
    Error::NotFound(format!("Temporal has no task `{id}`; there an id has to be given whole"))
}

fn invalid(failure: Failure) -> Error {
    Error::Invalid(Box::new(failure))
}

fn damaged(failure: Failure) -> Error {
    Error::Storage(failure.message)
}

fn time(time: Option<SystemTime>) -> String {
    rfc3339(signed(time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_millis()))
}

impl Client {
    /// Connects to Temporal at `address`, written as `HOST:PORT`. The namespace, TLS settings and API key come from
    /// Temporal's own environment variables and `temporal.toml`.
    ///
    /// `on_no_worker` is called whenever a run has waited a long time for a worker.
    pub async fn connect(address: &str, queue: &str, on_no_worker: fn()) -> Result<Self> {
        crate::http::install_crypto();
        let unusable = |error: &dyn StdError| {
            Error::invalid(format!("cannot use Temporal at `{address}`: {error}"), "write the address as HOST:PORT")
        };
        let mut profile = load_client_config_profile(Default::default(), None).map_err(|error| unreachable(&error))?;
        profile.address = Some(address.into());
        let options = ClientOptions::new(profile.namespace.clone().unwrap_or_else(|| "default".into())).build();
        let connection = ConnectionOptions::try_from(profile).map_err(|error| unusable(&error))?;
        let temporal = temporalio_client::Client::connect(connection, options).await;
        let temporal =
            temporal.map_err(|error| Error::Storage(format!("cannot reach `{address}`: {}", unreachable(&error))))?;
        Ok(Self { temporal, queue: queue.into(), on_no_worker })
    }

    fn workflow(&self, id: &str) -> UntypedWorkflowHandle<temporalio_client::Client> {
        self.temporal.get_workflow_handle::<UntypedWorkflow>(id)
    }

    /// Starts a run on the task queue, without waiting for a worker to take it.
    pub async fn start(&self, Job { id, program, plan, documents, .. }: Job) -> Result<()> {
        self.start_once(&id, &program, plan, &documents, WorkflowIdReusePolicy::RejectDuplicate).await.map(drop)
    }

    /// Starts a workflow. Returns `false` if the id is already taken, and [`Error::Invalid`] if the input is too large.
    pub(super) async fn start_once(
        &self,
        id: &str,
        program: &Program,
        plan: Plan,
        documents: &Documents,
        reuse: WorkflowIdReusePolicy,
    ) -> Result<bool> {
        let mut memo = MemoValues::new();
        memo.insert(MEMO_PIPELINE, program[plan.pipeline].name.clone());
        memo.insert(MEMO_FILE, program.files.first().map(|file| file.path.clone()).unwrap_or_default());
        let start = Start { format: FORMAT, sources: program.files.to_vec(), plan };
        let input = wire::encode_large("the program with its arguments", &start).map_err(invalid)?;
        let is_large = wire::bytes(&input).len() > wire::PAYLOAD_BYTES;
        // A batch that resumes must not send the files of its earlier rows again.
        if reuse == WorkflowIdReusePolicy::RejectDuplicate
            && (is_large || !scans::in_value(&start.plan.args).is_empty())
        {
            match self.state(id).await {
                Err(Error::NotFound(_)) => {}
                state => return state.map(|_| false),
            }
        }
        let blobs = self.blobs(id);
        scans::upload(&blobs, documents, &start.plan.args).await?;
        let input = blobs.pack(input).await?;
        let mut options = WorkflowStartOptions::new(self.queue.as_str(), id).id_reuse_policy(reuse).memo(memo).build();
        options.task_timeout = is_large.then_some(LARGE_TASK_TIMEOUT);
        match self.temporal.start_workflow(UntypedWorkflow::new(WORKFLOW), input, options).await {
            Ok(_) => Ok(true),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
            Err(error) => Err(unreachable(&error)),
        }
    }

    pub(super) async fn state(&self, id: &str) -> Result<State> {
        let described = match self.workflow(id).describe(Default::default()).await {
            Ok(described) if described.workflow_type() == WORKFLOW => described,
            Ok(_) | Err(WorkflowInteractionError::NotFound(_)) => return Err(not_found(id)),
            Err(error) => return Err(unreachable(&error)),
        };
        Ok(match described.status() {
            WorkflowExecutionStatus::Running if described.memo().contains_key(MEMO_PAUSE) => State::Paused,
            // The only two events are the workflow's start and the scheduling of its first task.
            WorkflowExecutionStatus::Running if described.history_length() <= 2 => State::Queued,
            WorkflowExecutionStatus::Running | WorkflowExecutionStatus::Paused => State::Running,
            _ => State::Ended,
        })
    }

    /// Waits until the workflow has closed.
    pub(super) async fn end(&self, id: &str) -> Result<End> {
        let ending = loop {
            match self.workflow(id).get_result(Default::default()).await {
                Ok(result) => {
                    return wire::decode("the run's result", &self.blobs(id).unpack(result).await?).map_err(damaged);
                }
                Err(WorkflowGetResultError::Rpc(status)) if status.code() == Code::DeadlineExceeded => {}
                Err(WorkflowGetResultError::NotFound(_)) => return Err(not_found(id)),
                Err(WorkflowGetResultError::Cancelled { .. }) => break Ending::Halted(Ending::CANCELLED.into()),
                Err(
                    error @ (WorkflowGetResultError::Terminated { .. }
                    | WorkflowGetResultError::TimedOut
                    | WorkflowGetResultError::Failed(_)),
                ) => break Ending::Failed(wire::refusal(format!("Temporal ended the run: {error}"))),
                Err(error) => return Err(unreachable(&error)),
            }
        };
        Ok(End::new(ending, Usage::default(), Some(Vec::new())))
    }

    /// Queries the run for the events after the first `seen`. Only a worker can answer a query, so this waits for one.
    pub(super) async fn view(&self, id: &str, seen: usize) -> Result<View> {
        let (workflow, seen) = (self.workflow(id), wire::encode("a count", &seen).map_err(damaged)?);
        let ask = async {
            loop {
                match workflow.query(UntypedQuery::new(QUERY), seen.clone(), Default::default()).await {
                    Ok(view) => return wire::decode("the run's view", &view).map_err(damaged),
                    Err(WorkflowQueryError::Rpc(status))
                        if matches!(
                            status.code(),
                            Code::DeadlineExceeded | Code::Cancelled | Code::FailedPrecondition
                        ) =>
                    {
                        tokio::time::sleep(GLANCE).await;
                    }
                    Err(WorkflowQueryError::NotFound(_)) => return Err(not_found(id)),
                    Err(error) => return Err(unreachable(&error)),
                }
            }
        };
        let mut ask = std::pin::pin!(ask);
        match tokio::time::timeout(PATIENCE, &mut ask).await {
            Ok(view) => view,
            Err(_) => {
                (self.on_no_worker)();
                ask.await
            }
        }
    }

    /// Sends the answer to one of the run's questions. An answer that does not fit the question is rejected.
    pub async fn answer(&self, id: &str, (key, question): &(EffectKey, Question), answer: Value) -> Result<()> {
        check_answer(question, &answer).map_err(invalid)?;
        let reply =
            wire::encode("the answer", &Reply { key: Some(key.clone()), question: None, answer }).map_err(invalid)?;
        let sent = self.workflow(id).signal(UntypedSignal::new(SIGNAL), reply, Default::default()).await;
        sent.map_err(|error| unreachable(&error))
    }

    /// Asks the run to halt. Returns [`Error::Conflict`] if it has already ended.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        if let State::Ended = self.state(id).await? {
            return Err(Error::Conflict(format!("task {id} has already {}", self.ending(id).await?.status())));
        }
        self.workflow(id).cancel(Default::default()).await.map_err(|error| unreachable(&error))
    }

    /// Waits until the run has completed, failed or halted, and returns its ending. It keeps waiting during a pause.
    pub async fn ending(&self, id: &str) -> Result<Ending> {
        Ok(self.end(id).await?.into_ending())
    }

    /// Returns the run with this id, which must be given in full.
    pub async fn task(&self, id: &str) -> Result<Task> {
        self.state(id).await?;
        let run = self.workflow(id).describe(Default::default()).await.map_err(|error| unreachable(&error))?;
        self.describe(id.into(), run.memo(), run.start_time(), run.close_time()).await
    }

    /// Lists up to `limit` runs with the given status. Runs that have not ended come first, and then the newest.
    pub async fn list(&self, status: Option<Status>, limit: Option<usize>) -> Result<Vec<Task>> {
        let among = match status {
            Some(status) if status.is_final() => " AND ExecutionStatus != 'Running'",
            Some(_) => " AND ExecutionStatus = 'Running'",
            None => "",
        };
        let runs = self.temporal.list_workflows(format!("WorkflowType = '{WORKFLOW}'{among}"), Default::default());
        let tasks = runs.map(async |run| {
            let run = run.map_err(|error| unreachable(&error))?;
            self.describe(run.id().into(), run.memo(), run.start_time(), run.close_time()).await
        });
        let (mut tasks, mut found) = (std::pin::pin!(tasks.buffered(LISTED_AT_ONCE)), Vec::new());
        while limit.is_none_or(|limit| found.len() < limit)
            && let Some(task) = tasks.next().await.transpose()?
        {
            found.extend(status.is_none_or(|status| status == task.status).then_some(task));
        }
        Ok(found)
    }

    async fn describe(
        &self,
        id: String,
        memo: Memo,
        started: Option<SystemTime>,
        closed: Option<SystemTime>,
    ) -> Result<Task> {
        let text = |key| memo.get::<String>(key).ok().flatten().unwrap_or_default();
        let (mut usage, mut ending, mut questions) = (Usage::default(), None, Vec::new());
        if closed.is_some() {
            let end = self.end(&id).await?;
            (usage, ending) = (end.usage, Some(end.into_ending()));
        } else if let Ok(Some(pause)) = memo.get::<RawValue>(MEMO_PAUSE) {
            let pause: Pause = wire::decode("the run's memo", &pause).map_err(damaged)?;
            questions = pause.questions.iter().map(OpenQuestion::of).collect();
            (usage, ending) = (pause.usage, Some(Ending::Paused(pause.questions)));
        }
        Ok(Task {
            status: ending.as_ref().and_then(|ending| Status::named(ending.status())).unwrap_or(Status::Running),
            pipeline: text(MEMO_PIPELINE),
            file: text(MEMO_FILE).into(),
            created: time(started),
            updated: time(closed.or(started)),
            in_batch: id.starts_with(super::batch::PREFIX),
            id,
            usage,
            ending,
            questions,
        })
    }
}
