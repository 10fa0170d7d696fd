//! `halo health-check`.

mod export;
mod text;

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use halo_runtime::health::{self, Query};
use halo_runtime::store::Store;

use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  halo health-check --since-hours 24
  halo health-check --step profile --export csv --output profile.csv")]
pub struct Args {
    /// Count only the last H hours [default: all that is stored]
    #[arg(long, value_name = "H", value_parser = hours)]
    since_hours: Option<f64>,
    /// How many steps, models, transforms and recommendations to list
    #[arg(long, value_name = "N", default_value_t = Query::default().limit)]
    limit: usize,
    /// How many time buckets the trend has
    #[arg(long, value_name = "N", default_value_t = Query::default().trend_buckets)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=Query::MOST_BUCKETS as u64))]
    trend_buckets: usize,
    /// Count only this step: a binding's name, or `Agent.method`
    #[arg(long, value_name = "S")]
    step: Option<String>,
    /// Count only this model
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Export the report [default with --output: by the file's extension, else json]
    #[arg(long, value_name = "FORMAT")]
    export: Option<Format>,
    /// Where the export goes; `-`, the default, prints it in place of the report
    #[arg(long, value_name = "FILE|-")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Csv,
}

fn hours(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|hours: &f64| hours.is_finite() && *hours >= 0.0)
        .ok_or("write a number of hours, such as 24 or 0.5")
}

pub fn main(args: Args) -> Exit {
    let Args { since_hours, limit, trend_buckets, step, model, export, output } = args;
    let query = Query { since_hours, limit, trend_buckets, step, model };
    let report = health::report(&Store::open()?, &query)?;
    let by_extension = |path: &PathBuf| match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("csv") => Format::Csv,
        _ => Format::Json,
    };
    let exported = export.or(output.as_ref().map(by_extension)).map(|format| match format {
        Format::Json => export::json(&report),
        Format::Csv => export::csv(&report),
    });
    let exported =
        exported.transpose().map_err(|error| CliError::failed(format!("cannot export the report: {error}")))?;
    match (exported, output.filter(|path| path != "-")) {
        (Some(exported), None) => return console::out(&exported).map(|()| 0),
        (Some(exported), Some(path)) => {
            let name = path.display();
            std::fs::write(&path, exported)
                .map_err(|error| CliError::failed(format!("cannot write `{name}`: {error}")))?;
            console::labelled("note", &format!("exported to `{name}`"));
        }
        (None, _) => {}
    }
    console::out(&text::render(&report, &query)).map(|()| 0)
}
