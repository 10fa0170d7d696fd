//! `halo run --input`: one run for each row of a file, or each file of a folder.

mod progress;
mod reading;
#[cfg(feature = "temporal")]
mod temporal;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use halo_runtime::batch::{
    Batch, Budget, Format, Input, InputOptions, Outcome, Output, ProviderBatch, Pump, Stopped, Summary,
};
use halo_runtime::event::Record;
use halo_runtime::store::{self, Store};
use halo_runtime::{Job, Runtime, exit_code};

use crate::arguments::from_text;
use crate::display::{self, EventSink};
use crate::job::JobArgs;
use crate::project::block_on;
use crate::temporal::Remote;
use crate::{CliError, Exit, console, interrupt};
use progress::Progress;
pub use reading::Reading;

pub const DEFAULT_CONCURRENCY: usize = 8;
const DEFAULT_POLL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(id = "batch")]
#[command(next_help_heading = "Batches", mut_group("reading", |flags| flags.requires("input")))]
pub struct Args {
    /// Run once for each row of this CSV, TSV, XLSX, JSON Lines or JSON file, or each file of this folder; `-` is stdin
    #[arg(long, value_name = "ROWS", requires = "output")]
    pub input: Option<PathBuf>,
    /// Write the results here, as `.xlsx`, `.csv`, `.tsv` or else JSON Lines; the same command resumes an unfinished batch
    #[arg(long, value_name = "OUT", requires = "input")]
    pub output: Option<PathBuf>,
    /// How many rows run at once [default: 8]
    #[arg(long, value_name = "N", requires = "input")]
    pub concurrency: Option<NonZeroUsize>,
    /// Start no more calls once the run has cost this much, or no more rows once the batch has
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = None::<&str>)]
    pub max_spend: Option<f64>,
    /// Run the rows that failed again, with the program as it is now
    #[arg(long, requires = "input")]
    pub retry_failed: bool,
    /// Send the model calls through OpenAI's or Anthropic's batch API, which takes up to a day and costs half
    #[arg(long, requires = "input", conflicts_with_all = ["offline", "temporal"])]
    provider_batch: bool,
    /// How often to ask whether a provider's batch has ended [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = interval, requires = "provider_batch")]
    poll: Option<Duration>,
    #[command(flatten)]
    reading: Reading,
    /// What else the command writes, which is no input if it lies in the input's folder.
    #[arg(skip)]
    pub also_written: Vec<PathBuf>,
}

pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount of US dollars, such as 2.50")
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    crate::task::age(text).ok().filter(|interval| !interval.is_zero()).ok_or("write a duration such as 10s or 5m")
}

impl Args {
    fn reading(&self) -> InputOptions {
        let output = self.output.iter().map(|path| if path == "-" { "/dev/stdout".into() } else { path.clone() });
        let written = output.chain(self.also_written.iter().cloned()).chain(store::default_folder()).collect();
        InputOptions { written, ..self.reading.options() }
    }

    fn pump(&self, output: Output, spent: impl Fn() -> f64 + 'static) -> Pump {
        Pump {
            output,
            at_once: self.concurrency.map_or(DEFAULT_CONCURRENCY, NonZeroUsize::get),
            budget: self.max_spend.map(|cap| Budget { cap, spent: Arc::new(spent) }),
            summary: Summary::default(),
        }
    }
}

/// What goes into a pipe cannot be read back, so such a batch is never resumed.
fn is_file(output: &Path) -> bool {
    output != "-" && (output.is_file() || !output.exists())
}

fn listener(progress: Arc<Progress>, to_file: EventSink) -> impl Fn(&Record) + Send + Sync {
    move |record| {
        to_file(record);
        progress.hear(&record.event);
    }
}

/// The job holds the arguments that all rows share.
pub fn main(args: Args, runtime: Runtime, job: Job, record: bool, to_file: EventSink, remote: Option<Remote>) -> Exit {
    let (Some(input), Some(output)) = (&args.input, &args.output) else {
        return Err(CliError::usage("a batch needs --input and --output"));
    };
    let is_file = is_file(output);
    for (flag, is_given) in [("--retry-failed", args.retry_failed), ("--provider-batch", args.provider_batch)] {
        if is_given && !(record && is_file) {
            return Err(CliError::usage(format!(
                "{flag} needs a stored batch: one with an --output file, and without --no-record"
            )));
        }
    }
    let input = Input::open(input, args.reading(), &job, from_text)?;
    let format = Format::of(output, &job, &input)?;
    display::notes(&input.notices);
    match remote {
        #[cfg(feature = "temporal")]
        Some(remote) => return block_on(temporal::main(&remote, &args, (&input, output, format), job, to_file)),
        None => {}
    }
    block_on(async {
        let runtime = if record { runtime.with_store(Store::open()?) } else { runtime };
        let path = is_file.then_some(output.as_path());
        let providers = match args.provider_batch {
            true => {
                let connected = ProviderBatch::connect(&runtime, &job, args.poll.unwrap_or(DEFAULT_POLL)).await;
                Some(connected.map_err(|failure| CliError { code: JobArgs::exit_code(&failure), ..failure.into() })?)
            }
            false => None,
        };
        let (batch, opened) = Batch::open(&runtime, job, &input, path, args.retry_failed).await?;
        if providers.is_none() && batch.has_submitted_calls()? {
            return Err(CliError::usage(
                "this batch has calls at a provider's batch API, which would be paid for twice",
            )
            .with_help("add --provider-batch to collect their results"));
        }
        display::notes(batch.notices());
        let progress = Arc::new(Progress::new(input.len, batch.spent_before()));
        let (listener, metered) = (listener(progress.clone(), to_file), progress.clone());
        let runtime = runtime.on_event(move |event| listener(event.record()));
        let mut pump = args.pump(opened.map_or_else(|| open_unrecorded(output, format), Ok)?, move || metered.spent());
        let (rows, update) = (input.rows()?, |summary: &Summary| progress.update(summary));
        let pumping = async {
            match &providers {
                Some(providers) => {
                    providers.run((&batch, &runtime), &mut pump, rows, update, |note| progress.note(note)).await
                }
                None => pump.run(rows, |row| batch.work(row, &runtime), update).await,
            }
        };
        let stopped = interrupt::on_signal().run_until_cancelled(pumping).await;
        let stopped = save_if_cut_short(stopped, &mut pump.output);
        progress.report(&pump.summary);
        display::close(&runtime).await;
        if let (Some(Ok(Stopped::AtTheEnd)), 0) = (&stopped, pump.summary.paused) {
            batch.finish().await?;
        }
        conclude(stopped, &pump.summary, record && is_file)
    })
}

/// Brings the finished rows into the output after an interruption, which is `None`, or an error.
fn save_if_cut_short(stopped: Option<store::Result<Stopped>>, output: &mut Output) -> Option<store::Result<Stopped>> {
    match stopped {
        Some(Ok(_)) => stopped,
        // The first error is the one to report.
        Some(Err(_)) => {
            output.save().ok();
            stopped
        }
        None => output.save().err().map(Err),
    }
}

/// Says what to do next, and gives the exit code. `None` is an interruption.
fn conclude(stopped: Option<store::Result<Stopped>>, summary: &Summary, is_resumable: bool) -> Exit {
    let help = |message: &str| {
        if is_resumable {
            console::labelled("help", message);
        }
    };
    match stopped {
        None => {
            help("the same command resumes the batch");
            return Ok(interrupt::INTERRUPTED);
        }
        Some(Err(error)) => {
            let code = CliError::from(error).report();
            help("finished rows are stored, and the same command resumes the batch");
            return Ok(code);
        }
        Some(Ok(Stopped::OverBudget)) => {
            console::labelled("error", "the batch has reached --max-spend, so the remaining rows were not run");
            help("the same command with a higher --max-spend goes on from here");
            return Ok(1);
        }
        Some(Ok(Stopped::AtTheEnd | Stopped::OutputClosed)) => {}
    }
    if summary.failed > 0 {
        help("the same command with --retry-failed runs the failed rows again");
    } else if summary.kept > 0 && summary.kept == summary.rows() && summary.paused == 0 {
        help("nothing was left to run; another --output starts a new batch");
    }
    if let Some((row, Outcome { ending, task: Some(task) })) = &summary.first_paused {
        console::labelled(
            "note",
            &format!("row {row} is the first that waits; each paused line has its task's id in `run`"),
        );
        display::explain_pause(task, ending);
        help("then the same command brings the answered rows into the output");
    }
    Ok(match summary {
        Summary { failed: 1.., .. } => exit_code::FAILED,
        Summary { paused: 1.., .. } => exit_code::PAUSED,
        _ => exit_code::SUCCESS,
    })
}

fn open_unrecorded(output: &Path, format: Format) -> store::Result<Output> {
    if output == "-" { Output::to("stdout", format, console::rows()) } else { Output::create(output, format) }
}
