//! `halo run --input --temporal`: the rows are read and written here, and run on the workers.

use std::path::Path;
use std::sync::Arc;

use halo_runtime::Job;
use halo_runtime::batch::{Format, Input, Summary};
use halo_runtime::temporal::Batch;

use super::{Args, Progress, conclude, is_file, open_unrecorded, save_if_cut_short};
use crate::display::EventSink;
use crate::temporal::Remote;
use crate::{Exit, interrupt};

pub async fn main(
    remote: &Remote,
    args: &Args,
    (input, output, format): (&Input, &Path, Format),
    job: Job,
    to_file: EventSink,
) -> Exit {
    let path = is_file(output).then_some(output);
    let (batch, opened) = Batch::open(remote.connect().await?, job, input, path, args.retry_failed).await?;
    let (batch, progress) = (Arc::new(batch), Arc::new(Progress::new(input.len, 0.0)));
    let listener = super::listener(progress.clone(), to_file);
    let (metered, earlier) = (progress.clone(), batch.clone());
    let spent = move || metered.spent() + earlier.earlier().1;
    let mut pump = args.pump(opened.map_or_else(|| open_unrecorded(output, format), Ok)?, spent);
    let pumping = pump.run(input.rows()?, |row| Ok(batch.work(row, &listener)), |summary| progress.update(summary));
    let stopped = interrupt::on_signal().run_until_cancelled(pumping).await;
    let stopped = save_if_cut_short(stopped, &mut pump.output);

    let mut summary = Summary { kept: batch.earlier().0.min(pump.summary.rows()), ..pump.summary };
    let examples = summary.errors.values_mut().map(|(.., outcome)| outcome);
    for outcome in examples.chain(summary.first_paused.iter_mut().map(|(_, outcome)| outcome)) {
        outcome.task = outcome.task.as_deref().map(|id| remote.in_command(id));
    }
    progress.report(&summary);
    conclude(stopped, &summary, path.is_some())
}
