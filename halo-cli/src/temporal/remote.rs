//! The worker, and one run on the workers.

use std::path::Path;
use std::sync::Once;

use halo_check::ir::SourceFile;
use halo_runtime::store::StoredEvent;
use halo_runtime::temporal::{Client, Follower, work};
use halo_runtime::{Config, Ending, Job, Runtime};

use super::{Remote, WorkerArgs};
use crate::display::{self, Display, EventSink, Questions, finish};
use crate::{CliError, Exit, console, interrupt};

impl Remote {
    pub async fn connect(&self) -> Result<Client, CliError> {
        Ok(Client::connect(&self.address, &self.queue, say_no_worker).await?)
    }

    /// What names the task in a command that a person is to type.
    pub fn in_command(&self, id: &str) -> String {
        format!("{id} --temporal {}", self.address)
    }

    /// Prints an ending as a local run does.
    pub fn conclude(&self, id: &str, ending: &Ending, sources: &[SourceFile], json: bool) -> Exit {
        let code = finish(ending, Some(id), sources, json)?;
        display::explain_pause(&self.in_command(id), ending);
        Ok(code)
    }
}

fn say_no_worker() {
    static SAID: Once = Once::new();
    SAID.call_once(|| {
        console::labelled("note", "still waiting for a worker");
        console::labelled("help", "if none is running, start `halo worker` with the same --temporal and --task-queue");
    });
}

pub fn worker(WorkerArgs { temporal: address, task_queue: queue, concurrency }: WorkerArgs) -> Exit {
    let config = Config::discover(Path::new("."))?;
    // With several threads, a long replay holds up no heartbeat.
    let executor =
        tokio::runtime::Runtime::new().map_err(|error| CliError::failed(format!("cannot start: {error}")))?;
    executor.block_on(async {
        let notice = format!("working off the task queue `{queue}` at {address}");
        let (client, runtime) = (Remote { address, queue }.connect().await?, Runtime::new(config));
        let stop = interrupt::on_signal();
        console::labelled("note", &notice);
        let worked = work(client, runtime.clone(), concurrency.get(), stop).await;
        display::close(&runtime).await;
        Ok(worked.map(|()| 0)?)
    })
}

pub async fn run(remote: &Remote, job: Job, sources: &[SourceFile], to_file: EventSink, json: bool) -> Exit {
    let (client, id) = (remote.connect().await?, job.id().to_owned());
    client.start(job).await?;
    attend(remote, &client, &id, &mut client.follow(&id), Some(to_file), sources, json).await
}

/// Shows a run as if it ran here: it asks its questions on a terminal, and Ctrl-C cancels it.
pub async fn attend(
    remote: &Remote,
    client: &Client,
    id: &str,
    follower: &mut Follower<'_>,
    to_file: Option<EventSink>,
    sources: &[SourceFile],
    json: bool,
) -> Exit {
    let (display, terminal) = (Display::default(), Questions::default());
    let mut show = |event: StoredEvent| {
        if let Some(record) = event.record() {
            to_file.iter().for_each(|write| write(&record));
            display.show(&record);
        }
    };
    let attended = async {
        loop {
            let ending = follower.settled(&mut show).await?;
            if let Ending::Paused(questions) = &ending
                && console::is_interactive()
                && let Some(open) = questions.first()
                && let Some(answer) = terminal.ask(&open.1).await
            {
                client.answer(id, open, answer).await?;
            } else {
                return Ok::<_, CliError>(ending);
            }
        }
    };
    match interrupt::on_signal().run_until_cancelled(attended).await {
        Some(Ok(ending)) => remote.conclude(id, &ending, sources, json),
        Some(Err(stop)) => {
            Err(stop.with_help(format!("the run may be going on; see `halo task watch {}`", remote.in_command(id))))
        }
        None => {
            client.cancel(id).await?;
            remote.conclude(id, &Ending::Halted(Ending::CANCELLED.into()), sources, json)?;
            Ok(interrupt::INTERRUPTED)
        }
    }
}
