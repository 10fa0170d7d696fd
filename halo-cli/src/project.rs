//! A checked program on disk, with its settings.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use halo_check::Checked;
use halo_check::ir::{PipelineId, Program};
use halo_runtime::config::Config;
use halo_runtime::files;
use halo_runtime::plan::find_pipeline;

use crate::{Stop, console};

pub struct Project {
    pub program: Arc<Program>,
    pub config: Config,
}

impl Project {
    /// A file that cannot be read is exit 2. Check errors are shown, and are exit 1.
    pub fn load(path: &Path) -> Result<Self, Stop> {
        let name = path.display();
        let text = files::read_source(path).map_err(|error| {
            let message = format!("cannot read `{name}`: {error}");
            if path.is_file() { Stop::failed(message) } else { Stop::usage(message) }
        })?;
        let config = files::config_for(path)?;
        let Checked { program, mut files, mut diagnostics } = files::check(path, &text, &config);
        let Some(program) = program else {
            files::shorten(&mut files);
            diagnostics.retain(halo_check::Diagnostic::is_error);
            console::err(&halo_check::render_all(&diagnostics, &files, console::color()));
            return Err(Stop::failed(format!("`{name}` has {}", console::count(diagnostics.len(), "error"))));
        };
        Ok(Self { program: Arc::new(program), config })
    }
}

/// The pipeline with this name; with none, the only one that no other calls.
pub fn choose_pipeline(program: &Program, name: Option<&str>) -> Result<PipelineId, Stop> {
    if let Some(name) = name {
        return find_pipeline(program, name).map_err(|failure| Stop { code: 2, ..failure.into() });
    }
    let all = &program.named_pipelines;
    // An imported pipeline is a candidate only where the file has none of its own.
    let own: Vec<_> = all.iter().filter(|(_, id)| program[*id].span.file.0 == 0).collect();
    let candidates = if own.is_empty() { all.iter().collect() } else { own };
    let callees = |id: PipelineId| program[id].callees.iter().copied().filter(move |callee| *callee != id);
    let called: BTreeSet<_> = all.iter().flat_map(|(_, id)| callees(*id)).collect();
    let roots: Vec<_> = candidates.iter().filter(|(_, id)| !called.contains(id)).collect();
    match (&candidates[..], &roots[..]) {
        ([], _) => Err(Stop::usage("the program has no pipeline to run")),
        ([(_, only)], _) | (_, [(_, only)]) => Ok(*only),
        _ => {
            let names: Vec<_> = candidates.iter().take(20).map(|(name, _)| name.as_str()).collect();
            Err(Stop::usage("the program has several pipelines")
                .with_help(format!("choose one with -p: {}", names.join(", "))))
        }
    }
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
