//! The flags of `halo eval`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use halo_runtime::evaluation::{Options, Spending};

use super::report::Outputs;
use crate::batch::{DEFAULT_CONCURRENCY, Reading, dollars};
use crate::{CliError, arguments, cache};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  halo eval booking.halo --rows dev.jsonl --label expected\n  \
    halo eval triage.halo --baseline main.json --junit report.xml")]
pub struct Args {
    /// The program
    pub file: PathBuf,
    /// Run only the `eval` block of this name
    #[arg(long, value_name = "NAME", conflicts_with = "labels")]
    pub name: Option<String>,
    /// A CSV, TSV, XLSX, JSON Lines or JSON file; without --label, it replaces the rows of an `eval` block
    #[arg(long, value_name = "ROWS")]
    pub rows: Option<PathBuf>,
    /// The column with the expected result, or with the result's field of that name; repeat it for several fields
    #[arg(long = "label", value_name = "COLUMN", requires = "rows")]
    pub labels: Vec<String>,
    /// The pipeline to hold to the labels [default: the only one that no other calls]
    #[arg(short, long, value_name = "NAME", requires = "labels")]
    pub pipeline: Option<String>,
    #[command(flatten)]
    pub arguments: arguments::Flags,
    /// Run every agent but the judges' on this model; repeat it to compare models
    #[arg(long = "model", value_name = "ID")]
    models: Vec<String>,
    /// Compare each row with this saved --json result, and exit 1 on a regression that is more than noise
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Run each row this many times, to see how steady the results are
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    /// Use only the first N rows
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// How many rows run at once [default: 8]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// Start no more runs once the command has cost this much
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_spend: Option<f64>,
    /// Really call the tools that can write and have no mock
    #[arg(long)]
    allow_writes: bool,
    #[command(flatten)]
    cache: cache::Flags,
    /// Ask the models afresh, and keep no reply
    #[arg(long, conflicts_with_all = ["cache_dir", "offline"], help_heading = "Reply cache")]
    no_cache: bool,
    #[command(flatten)]
    pub outputs: Outputs,
    #[command(flatten, next_help_heading = "Reading rows")]
    reading: Reading,
}

impl Args {
    /// `None` stands for the program's own models.
    pub fn models(&self) -> impl Iterator<Item = Option<&str>> {
        self.models.iter().map(|model| Some(model.as_str())).chain(self.models.is_empty().then_some(None))
    }

    pub fn options(&self) -> Result<Options, CliError> {
        if let Some((_, twice)) = self.models.iter().enumerate().find(|(index, it)| self.models[..*index].contains(it))
        {
            let stop = CliError::usage(format!("the model `{twice}` is given twice"));
            return Err(stop.with_help("`--repeat 2` runs each row twice"));
        }
        Ok(Options {
            reading: self.reading.options(),
            read_cell: arguments::from_text,
            limit: self.limit.map(NonZeroUsize::get),
            repeat: self.repeat.get(),
            concurrency: self.concurrency.map_or(DEFAULT_CONCURRENCY, NonZeroUsize::get),
            allows_writes: self.allow_writes,
            cache: (!self.no_cache).then(|| self.cache.open()).transpose()?,
            spending: Spending::new(self.max_spend),
        })
    }
}
