//! `halo run --input`: one run for each row of a file.

mod progress;
#[cfg(feature = "temporal")]
mod temporal;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use halo_check::ir::Program;
use halo_runtime::batch::{
    Budget, Decimal, Encoding, Format, Input, Job, Ledger, Outcome, Output, Pump, Quoting, Reading, Row, Stopped,
    Summary,
};
use halo_runtime::event::{Listener, Stream};
use halo_runtime::host::{LiveHost, RunContext, Services, drive};
use halo_runtime::machine::Machine;
use halo_runtime::plan::{Plan, new_run_id};
use halo_runtime::store::{self, Session, Store};

use crate::project::{Project, block_on};
use crate::run::arguments::from_text;
use crate::run::interrupt;
use crate::temporal::Remote;
use crate::{Exit, Stop, console};
use progress::Progress;

const DEFAULT_CONCURRENCY: usize = 8;

#[derive(clap::Args)]
#[group(id = "batch")]
#[command(next_help_heading = "Batches")]
pub struct Args {
    /// Run once for each row of this CSV, TSV, JSON Lines or JSON file; `-` is stdin
    #[arg(long, value_name = "ROWS", requires = "output")]
    pub input: Option<PathBuf>,
    /// Write the results here, as `.csv`, `.tsv` or else JSON Lines; the same command resumes an unfinished batch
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
    /// The input's encoding, such as windows-1252, if it has no byte order mark [default: utf-8]
    #[arg(long, value_name = "NAME", requires = "input")]
    encoding: Option<Encoding>,
    /// The decimal mark of a table's numbers [default: as each column shows]
    #[arg(long, value_name = "point|comma", requires = "input")]
    decimal: Option<Decimal>,
    /// Whether a table's quotes enclose cells or are part of the text [default: as the file shows]
    #[arg(long, value_name = "csv|none", requires = "input")]
    quoting: Option<Quoting>,
    /// Run a table's rows of totals like any other
    #[arg(long, requires = "input")]
    keep_totals: bool,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount of US dollars, such as 2.50")
}

impl Args {
    fn reading(&self) -> Reading {
        Reading {
            encoding: self.encoding,
            decimal: self.decimal,
            quoting: self.quoting,
            keeps_totals: self.keep_totals,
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

fn heard_by(progress: &Arc<Progress>, listener: Option<Listener>) -> Listener {
    let progress = progress.clone();
    Arc::new(move |record| {
        listener.iter().for_each(|listener| listener(record));
        progress.hear(&record.event);
    })
}

/// `plan.args` holds the arguments that all rows share. It starts its own runtime.
pub fn main(
    args: Args,
    Project { program, config }: Project,
    plan: Plan,
    record: bool,
    listener: Option<Listener>,
    remote: Option<Remote>,
) -> Exit {
    let (Some(input), Some(output)) = (&args.input, &args.output) else {
        return Err(Stop::usage("a batch needs --input and --output"));
    };
    let is_file = is_file(output);
    if args.retry_failed && !(record && is_file) {
        return Err(Stop::usage(
            "--retry-failed needs a stored batch: one with an --output file, and without --no-record",
        ));
    }
    let format = Format::of(output, &program, plan.pipeline)?;
    let input = Input::open(input, args.reading(), &program, &plan, from_text)?;
    input.notices.iter().for_each(|notice| console::labelled("note", notice));
    match remote {
        #[cfg(feature = "temporal")]
        Some(remote) => {
            return block_on(temporal::main(&remote, &args, (&input, output, format), program, plan, listener));
        }
        None => {}
    }
    block_on(async {
        let (ledger, opened) = match record.then(Store::open).transpose()? {
            Some(store) => {
                let path = is_file.then_some(output.as_path());
                let (ledger, opened) = Ledger::open(&store, &program, &plan, &input, path, args.retry_failed).await?;
                (Some(ledger), opened)
            }
            None => (None, None),
        };
        ledger.iter().flat_map(|ledger| &ledger.notices).for_each(|notice| console::labelled("note", notice));
        let progress = Arc::new(Progress::new(input.len, ledger.as_ref().map_or(0.0, |ledger| ledger.spent)));
        let (listener, metered) = (heard_by(&progress, listener), progress.clone());
        let session = Session { listener, ..Session::unattended(Services::new(config)) };
        let mut pump = args.pump(opened.map_or_else(|| open_unrecorded(output, format), Ok)?, move || metered.spent());
        let job = |row| match &ledger {
            Some(ledger) => ledger.job(row, &session),
            None => Ok(unrecorded(row, &program, &plan, &session)),
        };
        let pumping = pump.run(input.rows()?, job, |summary| progress.update(summary));
        let stopped = interrupt::on_signal().run_until_cancelled(pumping).await;
        session.services.shut_down().await;
        progress.report(&pump.summary);
        if let (Some(ledger), Some(Ok(Stopped::AtTheEnd)), 0) = (&ledger, &stopped, pump.summary.paused) {
            ledger.finish().await?;
        }
        conclude(stopped, &pump.summary, record && is_file)
    })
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
            let code = Stop::from(error).report();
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
        crate::task::explain_pause(task, ending);
        help("then the same command brings the answered rows into the output");
    }
    Ok(match summary {
        Summary { failed: 1.., .. } => 1,
        Summary { paused: 1.., .. } => 4,
        _ => 0,
    })
}

fn open_unrecorded(output: &Path, format: Format) -> store::Result<Output> {
    if output == "-" { Ok(Output::to("stdout", format, console::rows())) } else { Output::create(output, format) }
}

fn unrecorded<'a>(row: Row, program: &'a Arc<Program>, plan: &'a Plan, session: &'a Session) -> Job<'a> {
    Job::new(row, async move |args| {
        let (services, models) = (session.services.clone(), plan.models.clone());
        let stream = Stream::new(&new_run_id(), 0, session.listener.clone());
        let context = RunContext { services, program: program.clone(), models, stream };
        let mut host = LiveHost::new(context, None, session.cancellation.clone());
        let ending = drive(Machine::new(program.clone(), Plan { args, ..plan.clone() }), &mut host).await;
        host.shut_down().await;
        Ok(Outcome { ending, task: None })
    })
}
