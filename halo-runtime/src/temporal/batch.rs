//! Runs a batch on Temporal. A row's workflow id is derived from the batch and the row's position, and Temporal rejects
//! a duplicate id. Running the same command again therefore resumes the batch, and runs no row twice.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt, stream};
use halo_check::ir::{Edition, Program, SourceFile};
use halo_core::event::Record;
use halo_core::plan::{Ending, Plan};
use halo_core::value::Value;
use temporalio_client::WorkflowIdReusePolicy::{AllowDuplicate, RejectDuplicate};

use super::Client;
use super::client::State;
use super::wire::digest;
use crate::batch::earlier::{EarlierOutput, Written};
use crate::batch::meaning::{self, shared_arguments};
use crate::batch::output::{foreign, has_content, unwritable};
use crate::batch::{Format, Input, Outcome, Output, Row, RowWork, resolve};
use crate::documents::Documents;
use crate::job::{Job, new_run_id};
use crate::mutex::lock;
use crate::store::{Error, Result, StoredEvent};

pub(super) const PREFIX: &str = "batch-";
const CHECKED_AT_ONCE: usize = 32;

/// A batch whose rows run as Temporal workflows, one for each row.
pub struct Batch {
    client: Client,
    program: Arc<Program>,
    plan: Plan,
    documents: Documents,
    id: String,
    retries_failed: bool,
    _claim: Option<File>,
    /// For the rows that ended in earlier runs of the batch: how many are kept, and the cost of all of them in US
    /// dollars.
    earlier: Mutex<(u64, f64)>,
}

impl Batch {
    /// Resumes the batch that wrote `path`, or starts one. With no path, it is always a new one.
    pub async fn open(
        client: Client,
        job: Job,
        input: &Input,
        path: Option<&Path>,
        retries_failed: bool,
    ) -> Result<(Self, Option<Output>)> {
        let format = path.map_or(Ok(Format::JsonLines), |path| Format::of(path, &job, input))?;
        let Job { program, plan, documents, .. } = job;
        let absolute = path.map(|path| resolve(path).map_err(|error| unwritable(path, &error))).transpose()?;
        let place = absolute.as_ref().map_or_else(new_run_id, |path| path.display().to_string());
        let id = digest([&meaning::digest(&program, &plan)?[..], place.as_bytes(), &input.digest[..]]);
        let earlier_id = id_by_text(&program, &plan, &place, input)?;
        let id = if path.is_some() && has_begun(&client, &earlier_id, input).await? { earlier_id } else { id };
        let _claim = path.map(claim).transpose()?;
        let batch = Self { client, program, plan, documents, id, retries_failed, _claim, earlier: Mutex::default() };
        let output = match path.zip(absolute) {
            Some((path, absolute)) if has_content(path) => {
                let rows = batch.recognise(path, &format, input).await?;
                Some(Output::replacing(&absolute, format, rows)?)
            }
            _ => path.map(|path| Output::create(path, format)).transpose()?,
        };
        Ok((batch, output))
    }

    /// Returns the number of rows in an existing output. Fails if the file has a row that this batch did not write,
    /// because replacing the file would lose it.
    async fn recognise(&self, path: &Path, format: &Format, input: &Input) -> Result<u64> {
        let EarlierOutput { format, rows, sealed } = EarlierOutput::read(path, format, Some(input))?;
        let checks = stream::iter(rows).map(async |written: Result<Written>| {
            let Written { row, text, is_altered, .. } = written?;
            let is_ours = !is_altered && self.wrote(&format, row, &text).await?;
            if is_ours { Ok(()) } else { Err(foreign(&path.display().to_string())) }
        });
        let lines = checks.buffered(CHECKED_AT_ONCE).try_fold(0, async |lines, ()| Ok(lines + 1)).await?;
        Ok(sealed.map_or(lines, |(rows, _)| rows))
    }

    async fn wrote(&self, format: &Format, position: u64, text: &[u8]) -> Result<bool> {
        if format.is_failed_or_paused_line(position, text) {
            return Ok(true);
        }
        let id = row_id(&self.id, position);
        match self.client.state(&id).await {
            Ok(State::Ended) => {
                let outcome = Outcome { ending: self.client.ending(&id).await?, task: Some(id) };
                format.is_line_of(position, outcome, text)
            }
            Ok(_) | Err(Error::NotFound(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Returns the work for one row. The listener receives the row's events when the row ends or pauses.
    pub fn work<'a>(&'a self, row: Row, listener: &'a dyn Fn(&Record)) -> RowWork<'a> {
        let id = row_id(&self.id, row.position);
        RowWork::new(row, async move |args| match self.run(&id, args, listener).await {
            Ok(ending) => Ok(Outcome { ending, task: Some(id) }),
            // A row that is too large for Temporal fails on its own, without stopping the batch.
            Err(Error::Invalid(failure)) => Ok(Outcome { ending: Ending::Failed(*failure), task: None }),
            Err(error) => Err(error),
        })
    }

    async fn run(&self, id: &str, args: Value, listener: &dyn Fn(&Record)) -> Result<Ending> {
        let Self { client, program, documents, .. } = self;
        let plan = Plan { args, ..self.plan.clone() };
        if !client.start_once(id, program, plan.clone(), documents, RejectDuplicate).await?
            && let State::Ended = client.state(id).await?
        {
            let end = client.end(id).await?;
            let (cost, ending) = (end.usage.cost.unwrap_or(0.0), end.into_ending());
            let stands = !(self.retries_failed && matches!(ending, Ending::Failed(_)));
            self.count_earlier(stands, cost);
            if stands {
                return Ok(ending);
            }
            client.start_once(id, program, plan, documents, AllowDuplicate).await?;
        }
        let mut hear = |event: StoredEvent| event.record().iter().for_each(listener);
        client.follow(id).until_settled(true, &mut hear).await
    }

    fn count_earlier(&self, stands: bool, cost: f64) {
        let mut earlier = lock(&self.earlier);
        *earlier = (earlier.0 + u64::from(stands), earlier.1 + cost);
    }

    /// Returns how many of the rows seen so far were kept from earlier runs, and what the earlier runs of the rows seen
    /// so far cost in US dollars.
    pub fn earlier(&self) -> (u64, f64) {
        *lock(&self.earlier)
    }
}

/// The id that Halo 0.1.0 gave a batch.
fn id_by_text(program: &Program, plan: &Plan, place: &str, input: &Input) -> Result<String> {
    let as_stored = |file: &SourceFile| SourceFile { edition: Edition::First, ..file.clone() };
    let files: Vec<_> = program.files.iter().map(as_stored).collect();
    let models: Vec<_> = plan.models.iter().map(|model| &model.id).collect();
    let identity = serde_json::to_vec(&(files, plan.pipeline, models, shared_arguments(plan), place))?;
    Ok(digest([&identity[..], &input.digest[..]]))
}

/// Whether a batch with this id has started. Rows start in order and an invalid row has no workflow, so it is enough to
/// check the first valid row.
async fn has_begun(client: &Client, batch: &str, input: &Input) -> Result<bool> {
    let Some(first) = input.rows()?.map_while(Result::ok).find(|row| row.args.is_ok()) else { return Ok(false) };
    match client.state(&row_id(batch, first.position)).await {
        Err(Error::NotFound(_)) => Ok(false),
        state => state.map(|_| true),
    }
}

fn row_id(batch: &str, position: u64) -> String {
    format!("{PREFIX}{batch}-{position}")
}

/// Locks the output file. Temporal stops two clients from running a row twice, but not from both writing its line.
fn claim(path: &Path) -> Result<File> {
    let file = File::options().append(true).create(true).open(path).map_err(|error| unwritable(path, &error))?;
    // On Windows the lock would also stop this process's own writes.
    if cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        let name = path.display();
        return Err(Error::Conflict(format!("another process is already running the batch that writes `{name}`")));
    }
    Ok(file)
}
