//! A checked program on disk, with its settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use halo_check::Checked;
use halo_check::ir::{self, PipelineId};
use halo_runtime::catalogue::offered_by_all;
use halo_runtime::{Program, Runtime, TraceContext, files};

use crate::check::find_programs;
use crate::{CliError, console};

/// A file that cannot be read is exit 2. Check errors are shown, and are exit 1.
pub fn load(path: &Path) -> Result<Program, CliError> {
    let name = path.display();
    let text = files::read_source(path).map_err(|error| {
        let message = format!("cannot read `{name}`: {error}");
        if path.is_file() { CliError::failed(message) } else { CliError::usage(message) }
    })?;
    let config = files::config_for(path)?;
    let Checked { program, mut files, mut diagnostics } = files::check(path, &text, &config);
    let Some(program) = program else {
        files::shorten(&mut files);
        diagnostics.retain(halo_check::Diagnostic::is_error);
        console::err(&halo_check::render_all(&diagnostics, &files, console::color()));
        return Err(CliError::failed(format!("`{name}` has {}", console::count(diagnostics.len(), "error"))));
    };
    Ok(Program::new(program, Runtime::new(config)).with_trace_parent(trace_parent()))
}

/// The span that started this process. It is never taken from `.env`, which outlives any span.
fn trace_parent() -> Option<TraceContext> {
    TraceContext::parse(&std::env::var("TRACEPARENT").ok()?, std::env::var("TRACESTATE").ok().as_deref())
}

/// Each of these files, and the programs in each of these folders.
pub fn load_all(paths: &[PathBuf]) -> Result<Vec<Program>, CliError> {
    find_programs(paths)?.iter().map(|path| load(path)).collect()
}

/// What the programs offer, as [`offered_by_all`] gives it. Two pipelines with one name are exit 2.
pub fn offered(programs: &[Program]) -> Result<Vec<(usize, &str, PipelineId)>, CliError> {
    offered_by_all(programs).map_err(|failure| CliError { code: 2, ..failure.into() })
}

/// The pipeline with this name, or else the [`main_pipeline`].
pub fn choose_pipeline(program: &Program, name: Option<&str>) -> Result<PipelineId, CliError> {
    match name {
        Some(name) => program.pipeline(name).map_err(|failure| CliError { code: 2, ..failure.into() }),
        None => main_pipeline(program.ir()),
    }
}

/// The only pipeline that no other calls, and that is no evaluation's judge.
pub fn main_pipeline(program: &ir::Program) -> Result<PipelineId, CliError> {
    let all = &program.named_pipelines;
    // An imported pipeline is a candidate only where the file has none of its own.
    let own: Vec<_> = all.iter().filter(|(_, id)| program[*id].span.file.0 == 0).collect();
    let candidates = if own.is_empty() { all.iter().collect() } else { own };
    let callees = |id: PipelineId| program[id].callees.iter().copied().filter(move |callee| *callee != id);
    let judges = program.evals.iter().flat_map(ir::Eval::judges);
    let called: BTreeSet<_> = all.iter().flat_map(|(_, id)| callees(*id)).chain(judges).collect();
    let roots: Vec<_> = candidates.iter().filter(|(_, id)| !called.contains(id)).collect();
    match (&candidates[..], &roots[..]) {
        ([], _) => Err(CliError::usage("the program has no pipeline to run")),
        ([(_, only)], _) | (_, [(_, only)]) => Ok(*only),
        _ => {
            let names: Vec<_> = candidates.iter().take(20).map(|(name, _)| name.as_str()).collect();
            Err(CliError::usage("the program has several pipelines")
                .with_help(format!("choose one with -p: {}", names.join(", "))))
        }
    }
}

/// Runs a command's asynchronous part on this thread.
pub fn block_on<T>(work: impl Future<Output = Result<T, CliError>>) -> Result<T, CliError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| CliError::failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(work);
    // A thread that still waits for the keyboard must not hold the process.
    runtime.shutdown_background();
    result
}
