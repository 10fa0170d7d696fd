//! Reads the commands in a run's history before the run is replayed.
//!
//! Temporal requires a replay to issue the same commands, but does not show them to the workflow. They cannot be
//! recomputed either: an activity's id contains a digest of its request, which changes when another version of Halo
//! words a prompt differently.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use temporalio_client::WorkflowExecutionInfo;
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_sdk::WorkflowContext;

use super::wire::MEMO_PAUSE;
use super::workflow::{HaloRun, block_on};

/// Numbers a run's activities and timers in the order in which they were started.
pub type Ticket = usize;

pub enum Command {
    Activity {
        ticket: Ticket,
        id: String,
    },
    Timer {
        ticket: Ticket,
        id: u32,
    },
    Cancel(Ticket),
    /// The memo's pause entry, which is empty when a pause has ended.
    Pause(RawValue),
}

pub struct Activity {
    pub ticket: Ticket,
    pub id: String,
    pub input: RawValue,
}

#[derive(Default)]
pub struct History {
    /// Each command, with the id of the event that started its workflow task.
    pub commands: VecDeque<(i64, Command)>,
    pub activities: Vec<Activity>,
    pub timers: VecDeque<(Ticket, Duration)>,
    pub tickets: usize,
    /// The id of the event that started the last completed workflow task.
    pub last_task: i64,
    pub has_ending: bool,
}

impl History {
    /// Fetches the run's history.
    pub fn fetch(context: &WorkflowContext<HaloRun>, client: temporalio_client::Client) -> Result<Self, String> {
        let run = WorkflowExecutionInfo::builder()
            .namespace(context.namespace())
            .workflow_id(context.workflow_id())
            .run_id(context.run_id())
            .build()
            .bind_untyped(client);
        let history = run.fetch_history(Default::default());
        Ok(Self::of(block_on(async move { history.into_events().await })?))
    }

    fn of(events: Vec<HistoryEvent>) -> Self {
        let (mut history, mut started_by) = (Self::default(), HashMap::new());
        for HistoryEvent { event_id, attributes, .. } in events {
            let ticket = history.tickets;
            let command = match attributes {
                Some(Attributes::WorkflowTaskCompletedEventAttributes(task)) => {
                    history.last_task = task.started_event_id;
                    None
                }
                Some(Attributes::WorkflowExecutionCompletedEventAttributes(_)) => {
                    history.has_ending = true;
                    None
                }
                Some(Attributes::ActivityTaskScheduledEventAttributes(activity)) => {
                    let input = RawValue::new(activity.input.unwrap_or_default().payloads);
                    history.activities.push(Activity { ticket, id: activity.activity_id.clone(), input });
                    Some(Command::Activity { ticket, id: activity.activity_id })
                }
                Some(Attributes::TimerStartedEventAttributes(timer)) => {
                    let duration = timer.start_to_fire_timeout.and_then(|timeout| timeout.try_into().ok());
                    history.timers.push_back((ticket, duration.unwrap_or_default()));
                    Some(Command::Timer { ticket, id: timer.timer_id.parse().unwrap_or(0) })
                }
                Some(Attributes::ActivityTaskCancelRequestedEventAttributes(cancel)) => {
                    started_by.get(&cancel.scheduled_event_id).copied().map(Command::Cancel)
                }
                Some(Attributes::TimerCanceledEventAttributes(cancel)) => {
                    started_by.get(&cancel.started_event_id).copied().map(Command::Cancel)
                }
                Some(Attributes::WorkflowPropertiesModifiedEventAttributes(change)) => {
                    let memo = change.upserted_memo.unwrap_or_default().fields.remove(MEMO_PAUSE);
                    Some(Command::Pause(RawValue::new(Vec::from_iter(memo))))
                }
                _ => None,
            };
            if let Some(Command::Activity { .. } | Command::Timer { .. }) = command {
                started_by.insert(event_id, ticket);
                history.tickets += 1;
            }
            history.commands.extend(command.map(|command| (history.last_task, command)));
        }
        history
    }
}
