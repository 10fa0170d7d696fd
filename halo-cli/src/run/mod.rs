//! `halo run`.

pub mod arguments;
mod display;
mod event_file;
pub mod interrupt;
mod job;
mod report;

use std::path::PathBuf;
use std::sync::Arc;

use halo_check::ir::Program;
use halo_runtime::event::{Listener, Record, Stream};
use halo_runtime::host::{LiveHost, RunContext, Services, drive};
use halo_runtime::machine::Machine;
use halo_runtime::plan::{Ending, Plan, new_run_id, reachable, reachable_calls};
use halo_runtime::store::{Session, Store};

pub use display::{Display, say};
use event_file::EventFile;
pub use job::Job;
pub use report::{finish, render, render_failure};

use crate::project::{Project, block_on};
use crate::{Exit, Stop, batch, console, task, temporal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  halo run profile.halo --arg bio=@bio.txt
  halo run profile.halo --model local/default --json --args '{\"bio\": \"Ada is 36.\"}'
  halo run profile.halo --input people.csv --output profiles.jsonl --concurrency 16")]
pub struct Args {
    #[command(flatten)]
    job: Job,
    /// Print one JSON object with the run's id, status, and output or error
    #[arg(long, conflicts_with = "input")]
    json: bool,
    /// Write the run's events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Keep the run out of the store, unless a pipeline has `@checkpoint`
    #[arg(long)]
    no_record: bool,
    #[command(flatten)]
    batch: batch::Args,
    #[command(flatten)]
    temporal: temporal::Flags,
}

pub fn main(args: Args) -> Exit {
    let remote = args.temporal.remote()?;
    if remote.is_some() && args.no_record {
        return Err(Stop::usage("--no-record cannot hold with --temporal: a run there is its history"));
    }
    let project = Project::load(&args.job.file)?;
    let program = project.program.clone();
    let mut plan = match args.job.plan(&project, args.batch.input.is_some(), remote.is_some())? {
        Ok(plan) => plan,
        Err(failure) => {
            let code = Job::exit_code(&failure);
            return finish(&Ending::Failed(failure), None, &program.files, args.json).map(|_| code);
        }
    };
    if let Some(cap) = args.batch.max_spend {
        require_prices(&program, &plan)?;
        // A batch counts across its rows, and goes on under a higher cap.
        if args.batch.input.is_none() {
            Arc::make_mut(&mut plan.models).iter_mut().for_each(|model| model.max_spend = Some(cap));
        }
    }
    let record = !args.no_record || reachable(&program, plan.pipeline).iter().any(|id| program[*id].checkpoint);
    let event_file = args.events.as_deref().map(|path| EventFile::create(path, args.batch.output.as_deref()));
    let event_file = event_file.transpose()?.map(Arc::new);
    let to_file = event_file.clone().map(|file| Arc::new(move |record: &Record| file.write(record)) as Listener);
    let code = match (&args.batch.input, remote) {
        (Some(_), remote) => batch::main(args.batch, project, plan, record, to_file, remote)?,
        #[cfg(feature = "temporal")]
        (None, Some(remote)) => block_on(temporal::run(&remote, &program, plan, to_file, args.json))?,
        (None, None) => block_on(once(project, plan, record, to_file, args.json))?,
    };
    event_file.map_or(Ok(()), |file| file.confirm())?;
    Ok(code)
}

fn require_prices(program: &Program, plan: &Plan) -> Result<(), Stop> {
    let mut models =
        reachable_calls(program, plan.pipeline).flat_map(|(_, ids)| ids).map(|id| &plan.models[id.index()]);
    let Some(model) = models.find(|model| !model.priced) else { return Ok(()) };
    Err(Stop::failed(format!("--max-spend cannot be enforced, because `{}` has no known price", model.id))
        .with_help(format!("give it one under `[prices.\"{}\"]` in halo.toml", model.id)))
}

async fn once(
    Project { program, config }: Project,
    plan: Plan,
    record: bool,
    to_file: Option<Listener>,
    json: bool,
) -> Exit {
    let display = Display::default();
    let listener: Listener = Arc::new(move |record| {
        to_file.iter().for_each(|write| write(record));
        display.show(record);
    });
    let (id, services, interrupted) = (new_run_id(), Services::new(config), interrupt::on_signal());
    let ending = if record {
        let session =
            Session { services: services.clone(), asker: task::asker(), cancellation: interrupted.clone(), listener };
        Store::open()?.run(&id, program.clone(), plan, session).await?
    } else {
        let (models, stream) = (plan.models.clone(), Stream::new(&id, 0, listener));
        let context = RunContext { services: services.clone(), program: program.clone(), models, stream };
        let mut host = LiveHost::new(context, task::asker(), interrupted.clone());
        let ending = drive(Machine::new(program.clone(), plan), &mut host).await;
        host.shut_down().await;
        ending
    };
    let code = finish(&ending, Some(&id), &program.files, json);
    match &ending {
        Ending::Paused(_) if !record => {
            console::labelled("paused", &ending.reason().unwrap_or_default());
            console::labelled(
                "help",
                "a run under --no-record cannot be resumed; leave the flag out, or add `@checkpoint`",
            );
        }
        _ => task::explain_pause(&id, &ending),
    }
    if let Some(notice) = services.shut_down().await {
        console::labelled("note", &notice);
    }
    if interrupted.is_cancelled() { Ok(interrupt::INTERRUPTED) } else { code }
}
