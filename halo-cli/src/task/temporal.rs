//! `halo task --temporal`.

use halo_runtime::Ending;
use halo_runtime::store::{Status, TimelineEntry};
use halo_runtime::temporal::Client;

use super::trace::Timeline;
use super::{CANCEL_PATIENCE, Command, Target, inspect};
use crate::temporal::{Remote, attend};
use crate::{CliError, Exit, console, display};

pub async fn main(remote: &Remote, command: Command, names_queue: bool) -> Exit {
    if names_queue && !matches!(command, Command::Create(_)) {
        return Err(CliError::usage(
            "only `create` takes --task-queue: a task stays on the queue that it was made for",
        ));
    }
    match command {
        Command::Create(args) => {
            let job = super::job(&args, true)?;
            let id = job.id().to_owned();
            remote.connect().await?.start(job).await?;
            console::out(&format!("{id}\n")).map(|()| 0)
        }
        Command::List { status: Some(status @ (Status::Queued | Status::Interrupted)), .. } => Err(CliError::usage(
            format!("no task on Temporal is {status}: one that waits for a worker counts as running"),
        )),
        Command::List { status, limit, json } => {
            let tasks = remote.connect().await?.list(status, inspect::most_listed(limit, json)).await?;
            inspect::show_list(&tasks, status, limit, json)
        }
        Command::Trace { id, full, json } => {
            let (client, mut events) = (remote.connect().await?, Vec::new());
            client.follow(&id).catch_up(&mut |event| events.push(event)).await?;
            if json {
                return inspect::show_events(events);
            }
            let entries: Vec<_> = events.into_iter().map(TimelineEntry::Event).collect();
            inspect::show_timeline(&client.task(&id).await?, &entries, full)
        }
        Command::Watch(Target { id, json }) => {
            let (client, mut timeline) = (remote.connect().await?, Timeline::new(false));
            let ending = client.follow(&id).settled(&mut |event| console::err(&timeline.event(&event))).await?;
            remote.conclude(&id, &ending, &[], json)
        }
        Command::Cancel { id } => cancel(&remote.connect().await?, &id).await,
        Command::Resume { target, answer, question } => {
            resume(remote, &target, answer.as_deref(), question.as_deref()).await
        }
        Command::Replay(_) => Err(CliError::usage("`replay` reads a journal, and a task on Temporal has none")
            .with_help("`halo task watch` shows its events and its ending again, calling no model or tool")),
        Command::Prune { .. } => Err(CliError::usage("Temporal removes old tasks itself")
            .with_help("set how long it keeps them with `temporal operator namespace update --retention`")),
    }
}

async fn resume(remote: &Remote, Target { id, json }: &Target, answer: Option<&str>, named: Option<&str>) -> Exit {
    let answer = answer.map(display::read_answer).transpose()?;
    let client = remote.connect().await?;
    let mut follower = client.follow(id);
    match answer {
        Some(answer) => follower.answer(named, answer).await?,
        None => drop(follower.catch_up(&mut |_| {}).await?),
    }
    attend(remote, &client, id, &mut follower, None, &[], *json).await
}

async fn cancel(client: &Client, id: &str) -> Exit {
    client.cancel(id).await?;
    let message = match tokio::time::timeout(CANCEL_PATIENCE, client.ending(id)).await {
        Ok(ending) => match ending? {
            Ending::Halted(_) => format!("task {id} is cancelled"),
            ending => {
                return Err(CliError::failed(format!("task {id} {} before it could be cancelled", ending.status())));
            }
        },
        Err(_) => "no worker has answered yet; the task will halt when one does".into(),
    };
    console::labelled("note", &message);
    Ok(0)
}
