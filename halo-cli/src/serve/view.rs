//! A task as callers see it: the `--json` object and its history, with no path of this machine.

use halo_runtime::data::{Details, Summary};
use halo_runtime::effect::Usage;
use halo_runtime::store::{Status, Task};
use halo_runtime::{Ending, OpenQuestion};
use serde::Serialize;

/// The answer to a call of a pipeline.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome<'a> {
    Settled(Summary<'a>),
    Pending { run: &'a str, status: Status },
}

impl<'a> Outcome<'a> {
    pub fn of(task: &'a Task) -> Self {
        match &task.ending {
            Some(ending) => Self::Settled(ending.summary(Some(&task.id))),
            None => Self::Pending { run: &task.id, status: task.status },
        }
    }
}

#[derive(Serialize)]
pub struct TaskView<'a> {
    run: &'a str,
    status: Status,
    #[serde(flatten)]
    details: Option<Details<'a>>,
    pipeline: &'a str,
    created: &'a str,
    updated: &'a str,
    usage: Usage,
    questions: &'a [OpenQuestion],
}

impl<'a> TaskView<'a> {
    pub fn of(task: &'a Task) -> Self {
        let Task { id, status, pipeline, created, updated, usage, ending, questions, .. } = task;
        Self {
            run: id,
            status: *status,
            details: ending.as_ref().map(Ending::details),
            pipeline,
            created,
            updated,
            usage: *usage,
            questions,
        }
    }
}
