//! Runs a program's `test` blocks.

use std::sync::Arc;

use halo_check::ir::Test;
use halo_core::event::Event;
pub use halo_core::testing::{TestFailure, TestOutcome, run_test};
use halo_core::testing::{mocked_models, run_test_live};
use halo_core::value::Value;

use crate::program::Program;
use crate::stream::Stream;

/// Like [`run_test`], but what has no mock is really called. The program's listener hears the job's notices.
pub async fn run_live(program: &Program, test: &Test) -> TestOutcome {
    let job = match program.job_for(test.pipeline, Value::Null) {
        Ok(job) => job,
        Err(failure) => return TestOutcome::broken(failure),
    };
    let models = mocked_models(program.ir(), test, &job.plan.models);
    let notices = Stream::new(job.id(), 0, program.runtime().listener.clone());
    job.notices().for_each(|message| notices.publish(Event::Notice { message: message.clone() }));
    let stream = Stream::new("test", 0, Arc::new(|_| {}));
    let context = program.runtime().context(program.ir().clone(), models.clone(), stream);
    run_test_live(program.ir(), test, models, &|request| context.perform(request)).await
}
