//! `halo run --input`: one run for each row of a file, or each file of a folder.

mod progress;
#[cfg(feature = "temporal")]
mod temporal;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use halo_runtime::batch::{
    Batch, Budget, DateOrder, Decimal, Encoding, Format, Input, InputOptions, Outcome, Output, Pump, Quoting, Stopped,
    Summary,
};
use halo_runtime::event::Record;
use halo_runtime::store::{self, Store};
use halo_runtime::{Job, Runtime};

use crate::arguments::from_text;
use crate::display::{self, EventSink};
use crate::project::block_on;
use crate::temporal::Remote;
use crate::{CliError, Exit, console, interrupt};
use progress::Progress;

const DEFAULT_CONCURRENCY: usize = 8;

#[derive(clap::Args)]
#[group(id = "batch")]
#[command(next_help_heading = "Batches")]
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
    /// The sheet to read from an XLSX input [default: the only one with values]
    #[arg(long, value_name = "NAME", requires = "input")]
    sheet: Option<String>,
    /// The input's encoding, such as windows-1252, if it has no byte order mark [default: utf-8]
    #[arg(long, value_name = "NAME", requires = "input")]
    encoding: Option<Encoding>,
    /// The decimal mark of a table's numbers [default: as each column shows]
    #[arg(long, value_name = "point|comma", requires = "input")]
    decimal: Option<Decimal>,
    /// Whether a table's dates have the day or the month first [default: as each column shows]
    #[arg(long, value_name = "dmy|mdy", requires = "input")]
    date_order: Option<DateOrder>,
    /// Whether a table's quotes enclose cells or are part of the text [default: as the file shows]
    #[arg(long, value_name = "csv|none", requires = "input")]
    quoting: Option<Quoting>,
    /// Run a table's rows of totals like any other
    #[arg(long, requires = "input")]
    keep_totals: bool,
    /// What else the command writes, which is no input if it lies in the input's folder.
    #[arg(skip)]
    pub also_written: Vec<PathBuf>,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount of US dollars, such as 2.50")
}

impl Args {
    fn reading(&self) -> InputOptions {
        let output = self.output.iter().map(|path| if path == "-" { "/dev/stdout".into() } else { path.clone() });
        InputOptions {
            encoding: self.encoding,
            decimal: self.decimal,
            date_order: self.date_order,
            quoting: self.quoting,
            keeps_totals: self.keep_totals,
            sheet: self.sheet.clone(),
            written: output.chain(self.also_written.iter().cloned()).chain(store::default_folder()).collect(),
        }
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
    if args.retry_failed && !(record && is_file) {
        return Err(CliError::usage(
            "--retry-failed needs a stored batch: one with an --output file, and without --no-record",
        ));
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
        let (batch, opened) = Batch::open(&runtime, job, &input, path, args.retry_failed).await?;
        display::notes(batch.notices());
        let progress = Arc::new(Progress::new(input.len, batch.spent_before()));
        let (listener, metered) = (listener(progress.clone(), to_file), progress.clone());
        let runtime = runtime.on_event(move |event| listener(event.record()));
        let mut pump = args.pump(opened.map_or_else(|| open_unrecorded(output, format), Ok)?, move || metered.spent());
        let pumping = pump.run(input.rows()?, |row| batch.work(row, &runtime), |summary| progress.update(summary));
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
        Summary { failed: 1.., .. } => 1,
        Summary { paused: 1.., .. } => 4,
        _ => 0,
    })
}

fn open_unrecorded(output: &Path, format: Format) -> store::Result<Output> {
    if output == "-" { Output::to("stdout", format, console::rows()) } else { Output::create(output, format) }
}
