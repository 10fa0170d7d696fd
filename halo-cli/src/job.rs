//! What to run, as `halo run` and `halo task create` are told it.

use std::path::{Path, PathBuf};

use halo_runtime::{ErrorKind, Failure, Job, Program, exit_code};

use crate::project::{self, choose_pipeline};
use crate::{CliError, arguments};

#[derive(clap::Args)]
pub struct JobArgs {
    /// The program
    file: PathBuf,
    /// The pipeline to run [default: the only one that no other calls]
    #[arg(short, long, value_name = "NAME")]
    pipeline: Option<String>,
    #[command(flatten)]
    arguments: arguments::Flags,
    /// Run every agent on this model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
}

impl JobArgs {
    /// The keys of a remote run are those of its workers, so none is looked for here.
    pub fn load(&self, is_remote: bool) -> Result<Program, CliError> {
        let mut program = project::load(&self.file)?;
        if is_remote {
            let runtime = program.runtime().clone().without_key_check();
            program = program.with_runtime(runtime);
        }
        Ok(self.model.iter().fold(program, Program::with_model))
    }

    /// The inner error is one that `--json` reports as a failed run.
    pub fn job(&self, program: &Program, is_batch: bool) -> Result<Result<Job, Failure>, CliError> {
        let (pipeline, ir) = (choose_pipeline(program, self.pipeline.as_deref())?, program.ir());
        let given = self.arguments.read(ir, &ir[pipeline])?;
        // A sample beside real arguments would be taken for real data.
        let samples = self.arguments.is_empty().then(|| program.runtime().config());
        // In a batch the rows bring the rest.
        let args = if is_batch { given.to_value() } else { given.complete(program, pipeline, samples)? };
        let args = match arguments::open_documents(program, pipeline, &args, Path::new(""))? {
            Ok(args) => args,
            Err(failure) => return Ok(Err(failure)),
        };
        if is_batch {
            return Ok(program.job_for(pipeline, args));
        }
        let checked = program.check_args(pipeline, &args).map_err(explain_arguments);
        Ok(checked.and_then(|()| program.job_for(pipeline, args)))
    }

    /// Wrong arguments and a wrong `--model` are wrong usage.
    pub fn exit_code(refusal: &Failure) -> u8 {
        if refusal.kind == ErrorKind::InputError { exit_code::USAGE } else { exit_code::FAILED }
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
