//! A batch's record in the store: which task ran which row, and which batch owns the output file.
//!
//! The store is the source of truth, and the output is always rewritten from it. The two therefore need not agree after
//! a crash: a stored row is never run again, whether or not it reached the file.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use halo_core::digest::{Digest, Hasher};
use halo_core::document::digests;
use halo_core::eval::validate::validate;
use halo_core::evidence::count_quoted;
use halo_core::plan::{Completion, Ending};
use halo_core::value::Value;
use rusqlite::params;

use super::earlier::EarlierOutput;
use super::meaning::{self, shared_arguments};
use super::output::{OTHER_OUTPUT, edited, foreign, has_content, unwritable};
use super::provider::Records;
use super::renumber::{is_another_input, renumber, stage};
use super::retry::row_runtime;
use super::{Format, Input, Outcome, Output, Row, RowWork};
use crate::job::Job;
use crate::runtime::Runtime;
use crate::store::{Error, Result, RowLink, Setup, Sql, Store, TaskRow, signed};

/// Holds the batch for this process until it is dropped.
pub(super) struct Ledger {
    store: Store,
    /// The job that each row's job is copied from. It holds the shared arguments.
    template: Job,
    setup: Arc<Setup>,
    id: i64,
    is_resumed: bool,
    retries_failed: bool,
    /// The cost of earlier runs of the batch, in US dollars.
    pub spent: f64,
    /// Notices for the user about how the batch is being resumed.
    pub notices: Vec<String>,
}

/// What tells one batch from another that writes to the same path.
#[derive(Clone)]
struct Identity {
    input: String,
    input_digest: Digest,
    program_digest: Digest,
}

struct Earlier {
    identity: Identity,
    superseded: Option<Digest>,
}

impl Ledger {
    /// Resumes the batch that wrote `path`, or starts one. With no path, it is always a new one.
    pub async fn open(
        store: &Store,
        job: &Job,
        input: &Input,
        path: Option<&Path>,
        retries_failed: bool,
    ) -> Result<(Self, Option<Output>)> {
        let Job { program, plan, .. } = job;
        let format = path.map_or(Ok(Format::JsonLines), |path| Format::of(path, job, input))?;
        let setup = Setup::of(job);
        let program_digest = meaning::digest(program, plan)?;
        let text_digest = Hasher::digest([&setup.digest[..], &serde_json::to_vec(&shared_arguments(plan))?]);
        // The cells that a CSV file copies from the input are checked against it, so a change to any of them counts.
        let input_digest = if let Format::Delimited(_) = format { input.digest_with_copied()? } else { input.digest };
        let identity = Identity { input: input.path.clone(), input_digest, program_digest };
        let absolute = path.map(|path| resolve(path).map_err(|error| unwritable(path, &error))).transpose()?;
        let (id, earlier) =
            claim(store, path.zip(absolute.as_deref()), identity.clone(), text_digest, retries_failed).await?;
        let is_resumed = earlier.is_some();
        let mut ledger = Self {
            store: store.clone(),
            template: job.with_args(Value::Null),
            setup,
            id,
            is_resumed,
            retries_failed,
            spent: 0.0,
            notices: Vec::new(),
        };
        let output = match (path.zip(absolute), earlier) {
            (Some((path, absolute)), Some(earlier)) => {
                Some(ledger.resume(path, &absolute, format, input, identity, earlier).await?)
            }
            _ => path.map(|path| Output::create(path, format)).transpose()?,
        };
        Ok((ledger, output))
    }

    async fn resume(
        &mut self,
        path: &Path,
        absolute: &Path,
        format: Format,
        input: &Input,
        now: Identity,
        earlier: Earlier,
    ) -> Result<Output> {
        let same_input = (now.input_digest == earlier.identity.input_digest).then_some(input);
        let found =
            has_content(path).then(|| self.recognise(path, &format, same_input, earlier.superseded)).transpose()?;
        if now.program_digest != earlier.identity.program_digest {
            self.notices.push(
                "the program, its models or its arguments have changed; rows that completed before are kept".into(),
            );
        }
        let moved = same_input.is_none().then(|| input.rows()).transpose()?;
        if moved.is_some() {
            let notice = "the input has changed: rows with the same values keep their results, and the others are run";
            self.notices.push(notice.into());
        }
        let (id, name, has_files) = (self.id, path.display().to_string(), input.has_files());
        let write = self.store.hub().write(move |transaction| {
            let db = transaction.db;
            if let Some(rows) = moved {
                stage(db, rows)?;
                if found.is_some() && is_another_input(db, id, has_files)? {
                    db.execute_batch("DROP TABLE fresh")?;
                    let message = format!("the input has none of the rows whose results are in `{name}`");
                    return Err(Error::invalid(message, OTHER_OUTPUT));
                }
                renumber(db, id)?;
            }
            db.change(
                "UPDATE batches SET input = ?, input_digest = ?, program_digest = ?, superseded_digest = ?, finished = 0,
                 updated = ? WHERE id = ?",
                params![now.input, now.input_digest, now.program_digest, found.map(|(_, digest)| digest), transaction.now, id],
            )
        });
        write.await?;
        let sum = |row: &rusqlite::Row| Ok(row.get(0)?);
        self.spent =
            self.store.read(|db| db.one("SELECT total(cost) FROM tasks WHERE batch = ?", [id], sum))?.unwrap_or(0.0);
        match found {
            Some((lines, _)) => Output::replacing(absolute, format, lines),
            None => Output::create(path, format),
        }
    }

    /// Returns the number of rows in an existing output and their digest. Fails if the file has a row that this batch
    /// did not write, because replacing the file would lose it.
    fn recognise(
        &self,
        path: &Path,
        format: &Format,
        same_input: Option<&Input>,
        superseded: Option<Digest>,
    ) -> Result<(u64, Digest)> {
        let EarlierOutput { format, rows, sealed } = EarlierOutput::read(path, format, same_input)?;
        let (mut hasher, mut lines, mut stranger) = (Hasher::default(), 0, None);
        for written in rows {
            let written = written?;
            lines += 1;
            if stranger.is_none() && (written.is_altered || !self.wrote(&format, written.row, &written.text)?) {
                stranger = Some(written.line);
            }
            hasher.add(&written.text);
            hasher.add(&written.copied);
        }
        let (lines, digest) = sealed.unwrap_or((lines, hasher.finish()));
        match stranger.filter(|_| superseded != Some(digest)) {
            None => Ok((lines, digest)),
            Some(line) => Err(edited(path, line)),
        }
    }

    /// Whether this batch wrote `text` for this row. A prefix counts, because a crash may have truncated the last line.
    /// A failure or a pause always counts, because the row may have a newer result.
    fn wrote(&self, format: &Format, position: u64, text: &[u8]) -> Result<bool> {
        if format.is_failed_or_paused_line(position, text) {
            return Ok(true);
        }
        let Some((_, TaskRow { id, ending: Some(ending), .. })) = self.stored(position)? else { return Ok(false) };
        format.is_line_of(position, Outcome { ending, task: Some(id) }, text)
    }

    fn stored(&self, position: u64) -> Result<Option<(Digest, TaskRow)>> {
        self.store.read(|db| {
            let sql = "SELECT digest, task FROM batch_rows WHERE batch = ? AND position = ?";
            let link: Option<(Digest, i64)> = db.one(sql, [self.id, signed(position)], |row| Ok(row.try_into()?))?;
            let Some((digest, task)) = link else { return Ok(None) };
            Ok(TaskRow::with_number(db, &self.store.hub().owners, task)?.map(|task| (digest, task)))
        })
    }

    pub fn submissions(&self) -> Records {
        Records { store: self.store.clone(), batch: self.id }
    }

    pub fn work(&self, row: Row, runtime: Runtime) -> Result<RowWork<'_>> {
        let link = RowLink { batch: self.id, position: signed(row.position), digest: row.digest };
        let stored = if self.is_resumed { self.stored(row.position)? } else { None };
        let task = match stored {
            Some((digest, task)) if digest == row.digest && row.args.is_ok() => task,
            _ => return Ok(RowWork::new(row, move |args| self.run(args, link, runtime, None))),
        };
        let Some(ending) = task.ending else {
            let work = async move {
                let ending =
                    row_runtime(&runtime, &self.store, Some(&task.id), self.setup.digest)?.resume(&task.id).await?;
                if self.fits(&task.id, &ending) {
                    Ok(Outcome { ending, task: Some(task.id) })
                } else {
                    row.run(|args| self.run(args, link, runtime, None)).await
                }
            };
            return Ok(RowWork::Run { work: work.boxed_local(), earlier: None });
        };
        let is_retried = self.retries_failed && matches!(ending, Ending::Failed(_));
        let failed = is_retried.then(|| task.id.clone());
        Ok(match self.fits(&task.id, &ending).then_some(Outcome { ending, task: Some(task.id) }) {
            Some(outcome) if !is_retried => RowWork::Kept(outcome),
            earlier => {
                RowWork::Run { work: row.run(move |args| self.run(args, link, runtime, failed)).boxed_local(), earlier }
            }
        })
    }

    /// Whether a stored result can be kept. A result from an earlier version of the program must have the current
    /// return type, and evidence for every value that the type requires to be quoted.
    fn fits(&self, task: &str, ending: &Ending) -> bool {
        let program = &self.setup.program;
        match (ending, program[self.setup.pipeline].returns) {
            (Ending::Completed(Completion { output, evidence, .. }), Some(ty)) => {
                // Even under the current program, a value has no evidence if it came from a literal, as after a
                // `catch`.
                let is_today = || self.store.setup(task).is_ok_and(|setup| setup.digest == self.setup.digest);
                validate(&program.types, ty, output).is_ok_and(|valid| valid == *output)
                    && (evidence.len() >= count_quoted(&program.types, ty, output) || is_today())
            }
            _ => true,
        }
    }

    async fn run(&self, args: Value, link: RowLink, runtime: Runtime, failed: Option<String>) -> Result<Outcome> {
        let runtime = row_runtime(&runtime, &self.store, failed.as_deref(), self.setup.digest)?;
        // The task gives up a hold on each document, and other rows may still need the same bytes.
        runtime.services.documents.staging.hold(&digests(&args));
        let job = self.template.with_args(args);
        let (id, mut journal) = (job.id.clone(), self.store.begin(&job, self.setup.clone(), Some(link))?);
        failed.map_or(Ok(()), |task| journal.retries(&task))?;
        Ok(Outcome { ending: runtime.execute(job, Some(journal)).await?, task: Some(id) })
    }

    /// Records that every row has its result, so that `halo task prune` may remove the batch.
    pub async fn finish(&self) -> Result<()> {
        let id = self.id;
        let write = self
            .store
            .hub()
            .write(move |transaction| transaction.db.change("UPDATE batches SET finished = 1 WHERE id = ?", [id]));
        write.await.map(drop)
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        let id = self.id;
        drop(self.store.hub().write(move |transaction| {
            transaction.db.change("UPDATE batches SET owner = NULL, updated = ? WHERE id = ?", [transaction.now, id])
        }));
    }
}

/// Returns the canonical path of a file that may not exist yet. Its folder must exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let path = std::path::absolute(path)?;
        Ok(path.parent().unwrap_or(&path).canonicalize()?.join(path.file_name().unwrap_or_default()))
    })
}

/// Takes ownership of the batch that writes this output, or creates a new one. `output` holds the path as the user gave
/// it and the canonical path.
async fn claim(
    store: &Store,
    output: Option<(&Path, &Path)>,
    now: Identity,
    text_digest: Digest,
    retries_failed: bool,
) -> Result<(i64, Option<Earlier>)> {
    let is_filled = output.is_some_and(|(path, _)| has_content(path));
    let name = output.map(|(path, _)| path.display().to_string()).unwrap_or_default();
    let key = output.map(|(_, absolute)| absolute.display().to_string());
    let write = store.hub().write(move |transaction| {
        let (db, me) = (transaction.db, transaction.signature()?);
        let sql = "SELECT id, owner, input, input_digest, program_digest, superseded_digest FROM batches WHERE output = ?";
        let stored: Option<(i64, Option<String>, _, _, _, _)> = db.one(sql, [&key], |row| Ok(row.try_into()?))?;
        let (mut refusal, replaced) = (foreign(&name), stored.as_ref().map(|(id, ..)| *id));
        if let Some((id, owner, input, input_digest, program_digest, superseded)) = stored {
            // Halo 0.1.0 identified a program by the digest of its source text.
            let program_digest = if program_digest == text_digest { now.program_digest } else { program_digest };
            if transaction.hub.owners.is_alive(owner.as_deref()) {
                return Err(Error::Conflict(format!("another process is already running the batch that writes `{name}`")));
            }
            if input != now.input && input_digest != now.input_digest {
                refusal = Error::invalid(format!("`{name}` holds the results of another input, `{input}`"), OTHER_OUTPUT);
            } else if program_digest != now.program_digest && !retries_failed {
                let message = format!("the program, its models or its arguments have changed since `{name}` was written");
                refusal = Error::invalid(message, format!("to keep the completed rows add --retry-failed; to start over {OTHER_OUTPUT}"));
            } else {
                db.change("UPDATE batches SET owner = ? WHERE id = ?", params![me, id])?;
                return Ok((id, Some(Earlier { identity: Identity { input, input_digest, program_digest }, superseded })));
            }
        }
        if is_filled {
            return Err(refusal);
        }
        db.change("UPDATE batches SET output = NULL, finished = 1 WHERE output = ?", [&key])?;
        db.change(
            "INSERT INTO batches (output, input, input_digest, program_digest, owner, updated) VALUES (?, ?, ?, ?, ?, ?)",
            params![key, now.input, now.input_digest, now.program_digest, me, transaction.now],
        )?;
        let id = db.last_insert_rowid();
        // What the replaced batch has left with providers is deleted along with this one's.
        db.change("UPDATE submissions SET batch = ? WHERE batch = ?", params![id, replaced])?;
        Ok((id, None))
    });
    write.await
}
