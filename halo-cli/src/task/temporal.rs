//! `halo task --temporal`.

use halo_runtime::plan::question;
use halo_runtime::plan::{Ending, new_run_id};
use halo_runtime::store::{Moment, Status};
use halo_runtime::temporal::Client;

use super::trace::Timeline;
use super::{CANCEL_PATIENCE, Command, Target, ask, inspect};
use crate::temporal::{Remote, attend};
use crate::{Exit, Stop, console};

pub async fn main(remote: &Remote, command: Command, names_queue: bool) -> Exit {
    if names_queue && !matches!(command, Command::Create(_)) {
        return Err(Stop::usage("only `create` takes --task-queue: a task stays on the queue that it was made for"));
    }
    match command {
        Command::Create(args) => {
            let (program, plan) = super::plan(&args, true)?;
            let id = new_run_id();
            remote.connect().await?.start(&id, &program, plan).await?;
            console::out(&format!("{id}\n")).map(|()| 0)
        }
        Command::List { status: Some(status @ (Status::Queued | Status::Interrupted)), .. } => {
            Err(Stop::usage(format!("no task on Temporal is {status}: one that waits for a worker counts as running")))
        }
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
            let moments: Vec<_> = events.into_iter().map(Moment::Event).collect();
            inspect::show_timeline(&client.task(&id).await?, &moments, full)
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
        Command::Replay(_) => Err(Stop::usage("`replay` reads a journal, and a task on Temporal has none")
            .with_help("`halo task watch` shows its events and its ending again, calling no model or tool")),
        Command::Prune { .. } => Err(Stop::usage("Temporal removes old tasks itself")
            .with_help("set how long it keeps them with `temporal operator namespace update --retention`")),
    }
}

async fn resume(remote: &Remote, Target { id, json }: &Target, answer: Option<&str>, named: Option<&str>) -> Exit {
    let answer = answer.map(ask::read_answer).transpose()?;
    let client = remote.connect().await?;
    let mut follower = client.follow(id);
    let mut events = Vec::new();
    let questions = follower.catch_up(&mut |event| events.push(event.json)).await?;
    if let Some(answer) = answer {
        if questions.is_empty() {
            return Err(Stop::failed(format!(
                "task {id} is {}, and waits for no answer",
                client.task(id).await?.status
            )));
        }
        let open =
            question::addressed(&questions, named, &answer, &question::given(events.iter().map(String::as_str)))?;
        client.answer(id, open, answer).await?;
    }
    attend(remote, &client, id, &mut follower, None, &[], *json).await
}

async fn cancel(client: &Client, id: &str) -> Exit {
    client.cancel(id).await?;
    let message = match tokio::time::timeout(CANCEL_PATIENCE, client.ending(id)).await {
        Ok(ending) => match ending? {
            Ending::Halted(_) => format!("task {id} is cancelled"),
            ending => return Err(Stop::failed(format!("task {id} {} before it could be cancelled", ending.status()))),
        },
        Err(_) => "no worker has answered yet; the task will halt when one does".into(),
    };
    console::labelled("note", &message);
    Ok(0)
}
