//! `halo task`: queue, inspect, resume and replay runs.

mod inspect;
#[cfg(feature = "temporal")]
mod temporal;
mod trace;

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use halo_runtime::store::{self, Status, Store};
use halo_runtime::{Ending, Job, Runtime, files};

use crate::display::{self, Display, Questions};
use crate::job::JobArgs;
use crate::project::block_on;
use crate::{CliError, Exit, console, interrupt};

/// A process that is stopped or stuck keeps its task, and a cancellation waits for it.
const CANCEL_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "An ID may be any prefix or suffix that only one task has.

Examples:
  halo task list --status paused
  halo task resume 4f2a9c --answer '{\"approved\": true}'
  halo task watch $(halo task create report.halo --arg topic=tides)")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    temporal: crate::temporal::Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Queue a task for the workers of `halo serve`, and print its id
    #[command(after_help = "Example:\n  halo task create report.halo --arg topic=tides")]
    Create(JobArgs),
    /// List tasks, the newest first
    #[command(after_help = "Example:\n  halo task list --status paused")]
    List {
        /// Show only the tasks with this status
        #[arg(long, value_parser = PossibleValuesParser::new(Status::ALL.map(Status::name)).try_map(status))]
        status: Option<Status>,
        /// Show at most this many [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Show a task's cycles, calls, tool use, repairs, tokens and cost
    #[command(after_help = "Example:\n  halo task trace 4f2a9c --full")]
    Trace {
        /// The task's id, or a unique prefix or suffix of it
        id: String,
        /// Show whole prompts and replies
        #[arg(long, conflicts_with = "json")]
        full: bool,
        /// Print the events as JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// Follow a task until it ends or pauses, and exit with its code
    #[command(after_help = "Example:\n  halo task watch 4f2a9c --json")]
    Watch(Target),
    /// Halt a task for good
    #[command(after_help = "Example:\n  halo task cancel 4f2a9c")]
    Cancel {
        /// The task's id, or a unique prefix or suffix of it
        id: String,
    },
    /// Go on with a paused, interrupted or queued task here
    #[command(after_help = "Example:\n  halo task resume 4f2a9c --answer '{\"approved\": true}'")]
    Resume {
        #[command(flatten)]
        target: Target,
        /// The answer to a question
        #[arg(long, value_name = "JSON")]
        answer: Option<String>,
        /// The id of the question that the answer is for [default: the oldest that is open]
        #[arg(long, value_name = "ID", requires = "answer")]
        question: Option<String>,
    },
    /// Run a task again from its journal, calling no model or tool
    #[command(after_help = "Example:\n  halo task replay 4f2a9c")]
    Replay(Target),
    /// Remove old tasks from the store
    #[command(after_help = "Example:\n  halo task prune --older-than 7d")]
    Prune {
        /// Keep what is younger, such as 12h or 7d; 0s keeps nothing
        #[arg(long, value_name = "AGE", default_value = "30d", value_parser = age)]
        older_than: Duration,
        /// Also remove queued, paused and interrupted tasks, and unfinished batches
        #[arg(long)]
        unfinished: bool,
    },
}

#[derive(clap::Args)]
struct Target {
    /// The task's id, or a unique prefix or suffix of it
    id: String,
    /// Print one JSON object with the run's id, status, and output or error
    #[arg(long)]
    json: bool,
}

fn status(name: String) -> Result<Status, &'static str> {
    Status::named(&name).ok_or("no such status")
}

pub fn age(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.ok().and_then(|age| age.try_into().ok()).ok_or("write a duration such as 0s, 12h or 30d")
}

pub fn main(args: Args) -> Exit {
    let store = &match args.temporal.remote()? {
        #[cfg(feature = "temporal")]
        Some(remote) => return block_on(temporal::main(&remote, args.command, args.temporal.task_queue.is_some())),
        None => Store::open()?,
    };
    block_on(async {
        match args.command {
            Command::Create(args) => create(store, args).await,
            Command::List { status, limit, json } => inspect::list(store, status, limit, json),
            Command::Trace { id, full, json } => inspect::trace(store, &id, full, json),
            Command::Watch(target) => inspect::watch(store, &target, 0).await,
            Command::Cancel { id } => cancel(store, &id).await,
            Command::Resume { target, answer, question } => {
                resume(store, &target, answer.as_deref(), question.as_deref()).await
            }
            Command::Replay(target) => {
                let id = store.task(&target.id)?.id;
                conclude(store, &id, &store.replay(&id, |record| display::say(&record.event)).await?, target.json)
            }
            Command::Prune { older_than, unfinished } => prune(store, older_than, unfinished).await,
        }
    })
}

/// A task that will run elsewhere, so its notices are shown now.
fn job(args: &JobArgs, is_remote: bool) -> Result<Job, CliError> {
    let job = args.job(&args.load(is_remote)?, false)?;
    let job = job.map_err(|failure| CliError { code: JobArgs::exit_code(&failure), ..failure.into() })?;
    display::notes(job.notices());
    Ok(job)
}

async fn create(store: &Store, args: JobArgs) -> Exit {
    let id = store.queue(job(&args, false)?, None).await?;
    console::out(&format!("{id}\n")).map(|()| 0)
}

async fn resume(store: &Store, target: &Target, answer: Option<&str>, question: Option<&str>) -> Exit {
    let task = store.task(&target.id)?;
    let runtime = Runtime::new(files::config_for(&task.file)?).with_store(store.clone());
    let seen = store.events(&task.id, 0)?.last().map_or(0, |event| event.seq);
    match answer {
        Some(answer) => store.answer(&task.id, question, display::read_answer(answer)?).await?,
        None if task.status.is_final() => console::labelled("note", &format!("the task has already {}", task.status)),
        None => {}
    }
    let (display, interrupted) = (Display::default(), interrupt::on_signal());
    let runtime = runtime.with_cancellation(interrupted.clone()).on_event(move |event| display.show(event.record()));
    let runtime = Questions::default().attend(runtime);
    let resumed = runtime.resume(&task.id).await;
    display::close(&runtime).await;
    match resumed {
        Ok(ending) => {
            let code = conclude(store, &task.id, &ending, target.json)?;
            Ok(if interrupted.is_cancelled() { interrupt::INTERRUPTED } else { code })
        }
        // A worker was quicker to act on the answer, or the run had never paused.
        Err(error) if answer.is_some() && error == store::Error::taken(&task.id) => {
            let watched = interrupted.run_until_cancelled(inspect::watch(store, target, seen)).await;
            watched.unwrap_or(Ok(interrupt::INTERRUPTED))
        }
        Err(error) => Err(error.into()),
    }
}

/// Prints an ending as `halo run` does.
fn conclude(store: &Store, id: &str, ending: &Ending, json: bool) -> Exit {
    let has_place = matches!(ending, Ending::Failed(failure) if failure.span.is_some());
    let program = has_place.then(|| store.program_of(id)).transpose()?;
    let code = display::finish(ending, Some(id), program.as_ref().map_or(&[], |(program, _)| &program.files), json)?;
    display::explain_pause(id, ending);
    Ok(code)
}

async fn cancel(store: &Store, id: &str) -> Exit {
    store.cancel(id).await?;
    let message = match tokio::time::timeout(CANCEL_PATIENCE, store.settled(id)).await {
        Ok(task) => match task? {
            task if task.status == Status::Halted => format!("task {} is cancelled", task.id),
            task => {
                return Err(CliError::failed(format!("task {} {} before it could be cancelled", task.id, task.status)));
            }
        },
        Err(_) => {
            "the task's process has not answered yet; the task will halt when it does, or when it is resumed".into()
        }
    };
    console::labelled("note", &message);
    Ok(0)
}

async fn prune(store: &Store, age: Duration, unfinished: bool) -> Exit {
    let removed = store.prune(age, unfinished).await?;
    console::labelled("note", &format!("removed {}", console::count(removed, "task")));
    if removed == 0 && !age.is_zero() {
        console::labelled("help", "younger tasks are kept; `--older-than 0s` removes all that have ended");
    } else if removed == 0 && !unfinished {
        console::labelled("help", "`--unfinished` also removes paused tasks, and the rows of unfinished batches");
    }
    Ok(0)
}
