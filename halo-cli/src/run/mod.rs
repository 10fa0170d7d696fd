//! `halo run`.

mod event_file;

use std::path::PathBuf;
use std::sync::Arc;

use halo_runtime::store::Store;
use halo_runtime::{Ending, Job, Program};

use self::event_file::EventFile;
use crate::display::{self, Display, EventSink, Questions};
use crate::job::JobArgs;
use crate::project::block_on;
use crate::{CliError, Exit, batch, cache, console, interrupt, temporal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  halo run profile.halo --arg bio=@bio.txt
  halo run profile.halo --model local/default --json --args '{\"bio\": \"Ada is 36.\"}'
  halo run profile.halo --input people.csv --output profiles.jsonl --concurrency 16")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Print one JSON object with the run's id, status, and output or error
    #[arg(long, conflicts_with = "input")]
    json: bool,
    /// Write the run's events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Keep the run out of the store, unless a pipeline has `@checkpoint`
    #[arg(long)]
    no_record: bool,
    /// Reuse a model's reply if the same request was answered before; --cache-dir and --offline imply it
    #[arg(long, help_heading = "Reply cache")]
    cache: bool,
    #[command(flatten)]
    cache_flags: cache::Flags,
    #[command(flatten)]
    batch: batch::Args,
    #[command(flatten)]
    temporal: temporal::Flags,
}

pub fn main(args: Args) -> Exit {
    let is_cached = args.cache || args.cache_flags.is_given();
    if is_cached && args.temporal.temporal.is_some() {
        return Err(CliError::usage("the reply cache cannot be used with --temporal: the workers make the calls"));
    }
    let remote = args.temporal.remote()?;
    if remote.is_some() && args.no_record {
        return Err(CliError::usage("--no-record cannot hold with --temporal: a run there is its history"));
    }
    let cache = is_cached.then(|| args.cache_flags.open()).transpose()?;
    let mut program = args.job.load(remote.is_some())?;
    if let Some(cache) = &cache {
        let runtime = program.runtime().clone().with_reply_cache(cache.clone());
        program = program.with_runtime(runtime);
    }
    let sources = &program.ir().files;
    let mut job = match args.job.job(&program, args.batch.input.is_some())? {
        Ok(job) => job,
        Err(failure) => {
            let code = JobArgs::exit_code(&failure);
            return display::finish(&Ending::Failed(failure), None, sources, args.json).map(|_| code);
        }
    };
    if let Some(cap) = args.batch.max_spend {
        match args.batch.input {
            None => job = job.with_max_spend(cap)?,
            // A batch needs the prices too, but counts across its rows, and goes on under a higher cap.
            Some(_) => job.check_prices()?,
        }
    }
    if remote.is_some() {
        display::notes(job.notices());
    }
    let record = !args.no_record || job.has_checkpoint();
    let event_file = args.events.as_deref().map(|path| EventFile::create(path, args.batch.output.as_deref()));
    let event_file = event_file.transpose()?.map(Arc::new);
    let file = event_file.clone();
    let to_file: EventSink = Arc::new(move |record| file.iter().for_each(|file| file.write(record)));
    let code = match (&args.batch.input, remote) {
        (Some(_), remote) => batch::main(args.batch, program.runtime().clone(), job, record, to_file, remote)?,
        #[cfg(feature = "temporal")]
        (None, Some(remote)) => block_on(temporal::run(&remote, job, sources, to_file, args.json))?,
        (None, None) => block_on(once(&program, job, record, to_file, args.json))?,
    };
    cache.iter().for_each(cache::report);
    event_file.map_or(Ok(()), |file| file.confirm())?;
    Ok(code)
}

async fn once(program: &Program, job: Job, record: bool, to_file: EventSink, json: bool) -> Exit {
    let (id, display, interrupted) = (job.id().to_owned(), Display::default(), interrupt::on_signal());
    let runtime = program.runtime().clone().with_cancellation(interrupted.clone()).on_event(move |event| {
        to_file(event.record());
        display.show(event.record());
    });
    let runtime = if record { runtime.with_store(Store::open()?) } else { runtime };
    let ending = Questions::default().attend(runtime).run(job).await?;
    let code = display::finish(&ending, Some(&id), &program.ir().files, json);
    match &ending {
        Ending::Paused(_) if !record => {
            console::labelled("paused", &ending.reason().unwrap_or_default());
            console::labelled(
                "help",
                "a run under --no-record cannot be resumed; leave the flag out, or add `@checkpoint`",
            );
        }
        _ => display::explain_pause(&id, &ending),
    }
    display::close(program.runtime()).await;
    if interrupted.is_cancelled() { Ok(interrupt::INTERRUPTED) } else { code }
}
