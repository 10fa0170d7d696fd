//! The commands that only look: `list`, `trace` and `watch`.

use std::time::Duration;

use halo_runtime::files;
use halo_runtime::store::{Filter, Status, Store, StoredEvent, Task, TimelineEntry};

use super::trace::Timeline;
use super::{Target, conclude};
use crate::display::format::{clipped, dollars, table, usage};
use crate::{CliError, Exit, console};

const LISTED: usize = 50;
/// How long `watch` lets a task be quiet before it looks whether anything is running it.
const QUIET: Duration = Duration::from_millis(300);

fn file(task: &Task) -> String {
    files::shown(&task.file.to_string_lossy())
}

pub fn list(store: &Store, status: Option<Status>, limit: Option<usize>, json: bool) -> Exit {
    show_list(&store.list(&Filter { status, file: None, limit: most_listed(limit, json) })?, status, limit, json)
}

pub fn most_listed(limit: Option<usize>, json: bool) -> Option<usize> {
    limit.or((!json).then_some(LISTED))
}

pub fn show_list(tasks: &[Task], status: Option<Status>, limit: Option<usize>, json: bool) -> Exit {
    if json {
        return console::out_json(&tasks).map(|()| 0);
    }
    if tasks.is_empty() {
        console::labelled("note", &status.map_or("there are no tasks".into(), |status| format!("no task is {status}")));
        return Ok(0);
    }
    let row = |task: &Task| {
        let Task { id, status, pipeline, created, usage, ending, .. } = task;
        let created =
            created.parse::<jiff::Timestamp>().unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
        let detail = match ending {
            Some(halo_runtime::Ending::Failed(failure)) => failure.kind.to_string(),
            Some(halo_runtime::Ending::Completed(completion)) if !completion.remarks.flags.is_empty() => {
                format!("flagged: {}", completion.remarks.flags.join(", "))
            }
            _ => ending.as_ref().and_then(|ending| ending.reason()).unwrap_or_default(),
        };
        let tokens = (usage.input_tokens + usage.output_tokens).to_string();
        let (created, cost) = (created.strftime("%F %T").to_string(), usage.cost.map(dollars).unwrap_or_default());
        [id.clone(), status.to_string(), pipeline.clone(), file(task), created, tokens, cost, clipped(&detail, 50)]
    };
    console::out(&table(
        ["TASK", "STATUS", "PIPELINE", "FILE", "CREATED", "TOKENS", "COST", ""],
        tasks.iter().map(row),
    ))?;
    if limit.is_none() && tasks.len() == LISTED {
        console::labelled("note", &format!("these are the newest {LISTED}; --limit shows more"));
    }
    Ok(0)
}

pub fn trace(store: &Store, id: &str, is_full: bool, json: bool) -> Exit {
    let task = store.task(id)?;
    if json {
        show_events(store.events(&task.id, 0)?)
    } else {
        show_timeline(&task, &store.timeline(&task.id)?, is_full)
    }
}

pub fn show_events(events: Vec<StoredEvent>) -> Exit {
    let lines: String = events.into_iter().map(|event| event.json + "\n").collect();
    console::out(&console::printable_json(&lines)).map(|()| 0)
}

pub fn show_timeline(task: &Task, entries: &[TimelineEntry], is_full: bool) -> Exit {
    let heading = format!("task {}: {} in {}, created {}", task.id, task.pipeline, file(task), task.created);
    let mut text = format!("{}\n", console::printable(&heading));
    let mut timeline = Timeline::new(is_full);
    text.extend(entries.iter().map(|entry| match entry {
        TimelineEntry::Event(event) => timeline.event(event),
        TimelineEntry::Prompt(prompt) => timeline.prompt(prompt),
    }));
    console::out(&format!("{text}{}: {}\n", task.status, usage(task.usage))).map(|()| 0)
}

/// Shows the events after `seen` on stderr, and then the ending as `halo run` would.
pub async fn watch(store: &Store, target: &Target, mut seen: u64) -> Exit {
    let id = store.task(&target.id)?.id;
    let mut timeline = Timeline::new(false);
    let mut was_stranded = false;
    loop {
        if let Ok(events) = tokio::time::timeout(QUIET, store.next_events(&id, seen)).await {
            let events = events?;
            events.iter().for_each(|event| console::err(&timeline.event(event)));
            if let Some(last) = events.last() {
                seen = last.seq;
            } else if let Some(ending) = store.task(&id)?.ending {
                return conclude(store, &id, &ending, target.json);
            }
        } else {
            was_stranded = warn_if_stranded(store, &id, was_stranded)?;
        }
    }
}

/// Says whether nothing is going to run the task, and says so once.
fn warn_if_stranded(store: &Store, id: &str, was_stranded: bool) -> Result<bool, CliError> {
    let task = store.task(id)?;
    let is_waiting = matches!(task.status, Status::Queued | Status::Interrupted);
    let is_stranded = is_waiting && (task.in_batch || !store.has_worker(&task.file)?);
    if is_stranded && !was_stranded {
        let worker =
            if task.in_batch { "run its batch again".into() } else { format!("start `halo serve {}`", file(&task)) };
        console::labelled("note", &format!("the task is {}, and no worker is running for it", task.status));
        console::labelled("help", &format!("{worker}, or run it with `halo task resume {id}`"));
    }
    Ok(is_stranded)
}
