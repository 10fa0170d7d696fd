//! A task as callers see it: the `--json` object and its history, with no path of this machine.

use halo_runtime::Failure;
use halo_runtime::effect::{Question, Usage};
use halo_runtime::plan::Ending;
use halo_runtime::store::{Status, Task};
use halo_runtime::value::Value;
use serde::Serialize;

#[derive(Serialize)]
pub struct TaskView<'a> {
    run: &'a str,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Failure>,
    pipeline: &'a str,
    created: &'a str,
    updated: &'a str,
    usage: Usage,
    questions: &'a [Question],
}

impl<'a> TaskView<'a> {
    pub fn of(task: &'a Task) -> Self {
        let Task { id, status, pipeline, created, updated, usage, ending, questions, .. } = task;
        Self {
            run: id,
            status: *status,
            output: if let Some(Ending::Completed(output)) = ending { Some(output) } else { None },
            reason: ending.as_ref().and_then(Ending::reason),
            error: if let Some(Ending::Failed(error)) = ending { Some(error) } else { None },
            pipeline,
            created,
            updated,
            usage: *usage,
            questions,
        }
    }
}
