//! `halo run --input --temporal`: the rows are read and written here, and run on the workers.

use std::path::Path;
use std::sync::Arc;

use halo_check::ir::Program;
use halo_runtime::batch::{Format, Input, Summary};
use halo_runtime::event::Listener;
use halo_runtime::plan::Plan;
use halo_runtime::temporal::Batch;

use super::{Args, Progress, conclude, is_file, open_unrecorded};
use crate::Exit;
use crate::run::interrupt;
use crate::temporal::Remote;

pub async fn main(
    remote: &Remote,
    args: &Args,
    (input, output, format): (&Input, &Path, Format),
    program: Arc<Program>,
    plan: Plan,
    listener: Option<Listener>,
) -> Exit {
    let path = is_file(output).then_some(output);
    let (batch, opened) = Batch::open(remote.connect().await?, program, plan, input, path, args.retry_failed).await?;
    let (batch, progress) = (Arc::new(batch), Arc::new(Progress::new(input.len, 0.0)));
    let listener = super::heard_by(&progress, listener);
    let (metered, earlier) = (progress.clone(), batch.clone());
    let spent = move || metered.spent() + earlier.earlier().1;
    let mut pump = args.pump(opened.map_or_else(|| open_unrecorded(output, format), Ok)?, spent);
    let pumping = pump.run(input.rows()?, |row| Ok(batch.job(row, &listener)), |summary| progress.update(summary));
    let stopped = interrupt::on_signal().run_until_cancelled(pumping).await;

    let mut summary = Summary { kept: batch.earlier().0.min(pump.summary.rows()), ..pump.summary };
    let examples = summary.errors.values_mut().map(|(.., outcome)| outcome);
    for outcome in examples.chain(summary.first_paused.iter_mut().map(|(_, outcome)| outcome)) {
        outcome.task = outcome.task.as_deref().map(|id| remote.in_command(id));
    }
    progress.report(&summary);
    conclude(stopped, &summary, path.is_some())
}
