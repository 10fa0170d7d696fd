//! `halo run --input`: one run for each row of a file.
#![allow(unused)]

use std::path::PathBuf;

use halo_runtime::event::Listener;
use halo_runtime::plan::Plan;

use crate::Exit;
use crate::project::Project;

#[derive(clap::Args)]
#[group(id = "batch")]
#[command(next_help_heading = "Batches")]
pub struct Args {
    /// Run once for each row of this JSON Lines or CSV file
    #[arg(long, value_name = "ROWS", requires = "output")]
    pub input: Option<PathBuf>,
    /// Write a line of JSON for each row to this file
    #[arg(long, value_name = "OUT.jsonl", requires = "input")]
    pub output: Option<PathBuf>,
    /// How many rows run at once [default: 8]
    #[arg(long, value_name = "N", requires = "input")]
    pub concurrency: Option<std::num::NonZeroUsize>,
    /// Start no more rows once the batch has cost this much
    #[arg(long, value_name = "USD", requires = "input")]
    pub max_spend: Option<f64>,
    /// Run the rows that failed last time again
    #[arg(long, requires = "input")]
    pub retry_failed: bool,
}

/// `plan.args` holds the arguments that are the same for all rows. It starts its own runtime.
pub fn main(args: Args, project: Project, plan: Plan, record: bool, listener: Option<Listener>) -> Exit {
    todo!()
}
