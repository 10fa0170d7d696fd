//! Runs a program's `test` blocks.

use std::path::Path;
use std::sync::Arc;

use halo_check::ir::Test;
use halo_core::Failure;
use halo_core::event::Event;
pub use halo_core::testing::{TestFailure, TestOutcome};
use halo_core::testing::{mocked_models, run_test_live, run_test_on};
use halo_core::value::Value;

use crate::documents::Access;
use crate::program::Program;
use crate::stream::Stream;

/// Runs the test on its mocks alone. A call that has none fails the test.
pub async fn run_test(program: &Program, test: &Test) -> TestOutcome {
    match arguments(program, test).await {
        Ok(args) => run_test_on(program.ir(), test, args).await,
        Err(failure) => TestOutcome::broken(failure),
    }
}

/// Like [`run_test`], but what has no mock is really called. The program's listener hears the job's notices.
pub async fn run_live(program: &Program, test: &Test) -> TestOutcome {
    let job = match arguments(program, test)
        .await
        .and_then(|args| program.job_with_mocks(test.pipeline, args, &test.mocks))
    {
        Ok(job) => job,
        Err(failure) => return TestOutcome::broken(failure),
    };
    let models = mocked_models(program.ir(), &test.mocks, &job.plan.models);
    let notices = Stream::new(job.id(), 0, program.runtime().listener.clone());
    job.notices().for_each(|message| notices.publish(Event::Notice { message: message.clone() }));
    let stream = Stream::new("test", 0, Arc::new(|_| {}));
    let context = program.runtime().context(program.ir().clone(), models.clone(), stream);
    run_test_live(program.ir(), (test, job.plan.args), models, &|request| context.perform(request)).await
}

/// The path of a document starts from the folder of the test's file.
pub(crate) async fn arguments(program: &Program, test: &Test) -> Result<Value, Failure> {
    let args = halo_core::testing::arguments(program.ir(), test)?;
    let file = Path::new(&program.ir().files[test.span.file.0 as usize].path);
    program.open_documents(test.pipeline, &args, Access::Files(file.parent().unwrap_or(file))).await
}
