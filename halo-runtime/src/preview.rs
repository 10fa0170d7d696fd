//! Shows what a run would send to its models, without calling a model or a tool.

use halo_check::ir::Test;
use halo_core::Failure;
pub use halo_core::preview::{Call, Preview, Stop};
use halo_core::preview::{preview, preview_test};
use halo_core::value::Value;

use crate::host::{RunContext, now};
use crate::job::Job;
use crate::program::Program;
use crate::stream::Stream;

/// The calls that the job reaches before it needs a reply or a tool's result.
pub async fn of_job(program: &Program, job: Job) -> Preview {
    let context = context(program, &job);
    preview(&job.program, job.plan, now(), Some(&|request| context.perform(request))).await
}

/// The calls that the test's arguments and mocks lead to.
pub async fn of_test(program: &Program, test: &Test) -> Result<Preview, Failure> {
    let toolless = program.clone().with_runtime(program.runtime().clone().without_tool_check());
    let job = toolless.job_for(test.pipeline, Value::Null)?;
    let args = crate::testing::arguments(program, test).await?;
    let context = context(program, &job);
    Ok(preview_test(program.ir(), test, args, &job.plan.models, Some(&|request| context.perform(request))).await)
}

/// Picks examples as a run does. The program's listener hears of the encoder's download.
fn context(program: &Program, job: &Job) -> RunContext {
    let stream = Stream::new(job.id(), 0, program.runtime().listener.clone());
    program.runtime().context(job.program.clone(), job.plan.models.clone(), stream)
}
