//! A checked program on disk, with its settings.

use std::path::Path;
use std::sync::Arc;

use halo_check::ir::{PipelineId, Program};
use halo_runtime::config::Config;

use crate::{Stop, console};

pub struct Project {
    pub program: Arc<Program>,
    pub config: Config,
}

impl Project {
    /// A file that cannot be read is exit 2. Check errors are shown, and are exit 1.
    pub fn load(path: &Path) -> Result<Self, Stop> {
        let _ = (path, console::color());
        todo!()
    }
}

/// The pipeline with this name; with none, the only one that no other calls.
pub fn choose_pipeline(program: &Program, name: Option<&str>) -> Result<PipelineId, Stop> {
    let _ = (program, name);
    todo!()
}

/// Runs a command's asynchronous part on this thread.
pub fn block_on<T>(work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Stop::failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(work);
    // A thread that still waits for the keyboard must not hold the process.
    runtime.shutdown_background();
    result
}
