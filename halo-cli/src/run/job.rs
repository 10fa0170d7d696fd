//! What to run, as `halo run` and `halo task create` are told it.

use std::path::PathBuf;

use halo_runtime::machine::check_args;
use halo_runtime::plan::Plan;
use halo_runtime::{ErrorKind, Failure};

use super::arguments;
use crate::project::{Project, choose_pipeline};
use crate::{Stop, console};

#[derive(clap::Args)]
pub struct Job {
    /// The program
    pub file: PathBuf,
    /// The pipeline to run [default: the only one that no other calls]
    #[arg(short, long, value_name = "NAME")]
    pipeline: Option<String>,
    #[command(flatten)]
    arguments: arguments::Flags,
    /// Run every agent on this model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
}

impl Job {
    /// The inner error is one that `--json` reports as a failed run.
    pub fn plan(&self, project: &Project, is_batch: bool, is_remote: bool) -> Result<Result<Plan, Failure>, Stop> {
        let Project { program, config } = project;
        let pipeline = choose_pipeline(program, self.pipeline.as_deref())?;
        let given = self.arguments.read(program, &program[pipeline])?;
        // A sample beside real arguments would pass for real data.
        let samples = self.arguments.is_empty().then_some(config);
        // In a batch the rows bring the rest.
        let args = if is_batch { given.to_value() } else { given.complete(program, &program[pipeline], samples)? };
        let checked = if is_batch { Ok(()) } else { check_args(program, pipeline, &args).map_err(explain_arguments) };
        let resolve = |()| config.resolve_models_for(program, pipeline, self.model.as_deref(), is_remote);
        Ok(checked.and_then(resolve).map(|resolved| {
            resolved.notices.iter().for_each(|notice| console::labelled("note", notice));
            Plan { pipeline, args, models: resolved.models }
        }))
    }

    /// Wrong arguments and a wrong `--model` are wrong usage.
    pub fn exit_code(refusal: &Failure) -> u8 {
        if refusal.kind == ErrorKind::InputError { 2 } else { 1 }
    }
}

fn explain_arguments(failure: Failure) -> Failure {
    let missing = failure.issues.iter().filter(|issue| issue.found == "nothing");
    let flags: Vec<_> = missing
        .filter_map(|issue| Some(format!("--arg {}=…", issue.path.strip_prefix("$.")?)))
        .filter(|flag| !flag.contains('.'))
        .collect();
    if flags.is_empty() { failure } else { failure.with_help(format!("pass {}", flags.join(" "))) }
}
