//! `halo learn`: labelled rows become a small model that runs in process.

#[cfg(feature = "local")]
mod report;

use std::path::PathBuf;

use crate::batch::Reading;
use crate::{CliError, Exit, arguments};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  halo learn booking.halo --rows train.jsonl --label expected --output booking.model\n  \
    halo learn booking.halo --batch results.jsonl --output booking.model"
)]
#[command(group = clap::ArgGroup::new("teacher").required(true))]
pub struct Args {
    /// The program
    file: PathBuf,
    /// A CSV, TSV, XLSX, JSON Lines or JSON file of labelled rows
    #[arg(long, value_name = "ROWS", group = "teacher", requires = "labels")]
    rows: Option<PathBuf>,
    /// The column with the expected result, or with the result's field of that name; repeat it for several fields
    #[arg(long = "label", value_name = "COLUMN", conflicts_with = "batch")]
    labels: Vec<String>,
    /// Learn from the results of the finished batch that wrote this file
    #[arg(long, value_name = "OUT", group = "teacher", conflicts_with = "reading")]
    batch: Option<PathBuf>,
    /// Where to write the model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The pipeline whose result is learned [default: the only one that no other calls]
    #[arg(short, long, value_name = "NAME")]
    pipeline: Option<String>,
    #[command(flatten)]
    arguments: arguments::Flags,
    /// The sentence encoder: a Hugging Face repository or a folder
    #[arg(long, value_name = "NAME", default_value = "default")]
    encoder: String,
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Reading rows")]
    reading: Reading,
}

#[cfg(not(feature = "local"))]
pub fn main(_: Args) -> Exit {
    Err(CliError::usage("`halo learn` needs the encoder, and this build leaves out the `local` feature"))
}

#[cfg(feature = "local")]
pub fn main(args: Args) -> Exit {
    use std::path::Path;
    use std::sync::Arc;

    use halo_runtime::learning::{Teacher, learn};
    use halo_runtime::store::Store;

    use crate::eval::{Progress, refusal};
    use crate::{console, display, interrupt, project};

    let progress = Arc::new(Progress::default());
    let listener = progress.clone();
    let program = project::load(&args.file)?.on_event(move |event| listener.hear(&event.record().event));
    let (ir, pipeline) = (program.ir(), project::choose_pipeline(&program, args.pipeline.as_deref())?);
    let store;
    let teacher = match (&args.rows, &args.batch) {
        (Some(rows), _) => {
            let shared = args.arguments.read(ir, &ir[pipeline])?.to_value();
            let shared = arguments::open_documents(&program, pipeline, &shared, Path::new(""))?.map_err(refusal)?;
            let (columns, reading) = (&args.labels[..], args.reading.options());
            Teacher::Labels { rows, columns, shared, reading, read_cell: arguments::from_text }
        }
        (None, Some(output)) if args.arguments.is_empty() => {
            store = Store::open()?;
            Teacher::Batch { store: &store, output }
        }
        _ => return Err(CliError::usage("--arg and --args go with --rows").with_help("a batch has its own arguments")),
    };
    let report = project::block_on(async {
        progress.spin("learning");
        let work = learn(&program, pipeline, teacher, &args.encoder, &args.output);
        let report = interrupt::on_signal().run_until_cancelled(work).await;
        progress.clear();
        report.transpose().map_err(refusal)
    })?;
    let Some(report) = report else { return Ok(interrupt::INTERRUPTED) };
    display::notes(&report.notices);
    if args.json { console::out_json(&report) } else { console::out(&report::render(&report, &args.output)) }?;
    for asked in report.precisions.iter().filter(|level| level.is_asked) {
        if let Some(reason) = &asked.unsupported {
            let message = format!(
                "the program's `precision: {}` is not supported, so a run will refuse it: {reason}",
                asked.precision
            );
            console::labelled("warning", &message);
        }
    }
    Ok(0)
}
