//! `--temporal` and `halo worker`. Every build parses them; one with the `temporal` feature runs them.

#[cfg(feature = "temporal")]
mod remote;

use std::num::NonZeroUsize;

use crate::CliError;
#[cfg(feature = "temporal")]
pub use remote::{attend, run, worker};

const DEFAULT_QUEUE: &str = "halo";

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Use the workers of this Temporal server, in place of this machine
    #[arg(long, value_name = "HOST:PORT", global = true, help_heading = "Temporal")]
    pub temporal: Option<String>,
    /// The workers' task queue [default: halo]
    #[arg(long, value_name = "NAME", global = true, help_heading = "Temporal")]
    pub task_queue: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "The namespace, TLS and the API key come from TEMPORAL_NAMESPACE, TEMPORAL_TLS and
TEMPORAL_API_KEY, or from temporal.toml. Providers and their keys come from this folder's halo.toml and .env.

Example:
  halo worker --temporal localhost:7233")]
pub struct WorkerArgs {
    /// The Temporal server
    #[arg(long, value_name = "HOST:PORT")]
    temporal: String,
    /// The task queue to work off
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE)]
    task_queue: String,
    /// How many calls of models and tools run at once
    #[arg(long, value_name = "N", default_value = "100")]
    concurrency: NonZeroUsize,
}

/// Where runs go.
#[cfg(feature = "temporal")]
pub struct Remote {
    address: String,
    queue: String,
}

/// This build never has one.
#[cfg(not(feature = "temporal"))]
pub enum Remote {}

impl Flags {
    pub fn remote(&self) -> Result<Option<Remote>, CliError> {
        match (&self.temporal, &self.task_queue) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(CliError::usage("--task-queue needs --temporal")),
            #[cfg(feature = "temporal")]
            (Some(address), queue) => {
                Ok(Some(Remote { address: address.clone(), queue: queue.as_deref().unwrap_or(DEFAULT_QUEUE).into() }))
            }
            #[cfg(not(feature = "temporal"))]
            (Some(_), _) => Err(left_out()),
        }
    }
}

#[cfg(not(feature = "temporal"))]
fn left_out() -> CliError {
    CliError::usage("this build leaves out the `temporal` feature")
        .with_help("in Halo's source folder, run: cargo install --locked --path halo-cli --features temporal")
}

#[cfg(not(feature = "temporal"))]
pub fn worker(_: WorkerArgs) -> crate::Exit {
    Err(left_out())
}
