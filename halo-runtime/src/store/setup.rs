//! What runs of one program share, stored once: its sources, the pipeline and the resolved models.

use std::sync::Arc;

use halo_check::ir::{ModelKind, PipelineId, Program, SourceFile};
use halo_core::digest::{Digest, Hasher};
use halo_core::effect::Model;
use halo_core::plan::Plan;
use halo_core::value::Value;
use rusqlite::params;

use super::writer::Transaction;
use super::{Error, Result, Sql, Store};
use crate::job::Job;
use crate::mutex::lock;

/// The size of the cache of checked programs. It is bounded because a long-running server may see many edits of its
/// files.
const PROGRAMS_KEPT: usize = 32;

pub(crate) struct Setup {
    pub program: Arc<Program>,
    pub pipeline: PipelineId,
    pub models: Arc<[Model]>,
    /// Identifies the setup regardless of language edition, so that a batch can be resumed after an upgrade.
    pub(crate) digest: Digest,
    /// The key of its row in `setups`, which does depend on the edition.
    key: Digest,
    pub(super) file: Arc<str>,
    sources: Digest,
}

pub(crate) fn file_of(program: &Program) -> &str {
    program.files.first().map_or("", |file| &file.path)
}

fn text_digest(program: &Program) -> Digest {
    Hasher::digest(program.files.iter().flat_map(|file| [file.path.as_bytes(), file.text.as_bytes()]))
}

/// Mixes the language edition into a digest, because the same text in another edition is a different program.
fn in_edition(digest: Digest, program: &Program) -> Digest {
    match program.files.first().filter(|file| !file.edition.is_first()) {
        Some(file) => Hasher::digest([&digest[..], &[file.edition as u8]]),
        None => digest,
    }
}

impl Setup {
    pub(crate) fn of(job: &Job) -> Arc<Self> {
        Self::new(job.program.clone(), job.plan.pipeline, job.plan.models.clone())
    }

    fn new(program: Arc<Program>, pipeline: PipelineId, models: Arc<[Model]>) -> Arc<Self> {
        let text = text_digest(&program);
        let identities: Vec<_> = models.iter().map(Model::identity).collect();
        let ids = identities.iter().map(String::as_bytes);
        let cap = models.iter().find_map(|model| model.max_spend).map(f64::to_le_bytes);
        let parts = ids.chain(cap.as_ref().map(|cap| &cap[..]));
        let digest = Hasher::digest([&text[..], &pipeline.0.to_le_bytes()].into_iter().chain(parts));
        // The same models may be reached with and without a notice, and a learned one from several paths. Each way
        // needs its own row, but is the same batch.
        let paths = models.iter().filter(|model| model.kind == ModelKind::Learned).map(|model| &model.name);
        let ways = models.iter().flat_map(|model| &model.notices).chain(paths);
        let key = ways.fold(in_edition(digest, &program), |key, way| Hasher::digest([&key[..], way.as_bytes()]));
        let sources = in_edition(text, &program);
        Arc::new(Self { file: file_of(&program).into(), program, pipeline, models, digest, key, sources })
    }

    pub(crate) fn plan(&self, args: Value) -> Plan {
        Plan { pipeline: self.pipeline, args, models: self.models.clone() }
    }

    pub(super) fn name(&self) -> &str {
        &self.program[self.pipeline].name
    }

    /// Stores the setup if it is new, and returns its row id.
    pub(super) fn store(&self, transaction: &mut Transaction) -> Result<i64> {
        if let Some(id) = transaction.setups.get(&self.key) {
            return Ok(*id);
        }
        let db = transaction.db;
        let id = match db.one("SELECT id FROM setups WHERE digest = ?", [self.key], |row| Ok(row.get(0)?))? {
            Some(id) => id,
            None => {
                let files = serde_json::to_string(&self.program.files)?;
                db.change("INSERT OR IGNORE INTO sources VALUES (?, ?)", params![self.sources, files])?;
                let models = serde_json::to_string(&self.models)?;
                db.change(
                    "INSERT INTO setups VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    params![self.key, self.sources, self.file, self.name(), self.pipeline.0, models],
                )?;
                db.last_insert_rowid()
            }
        };
        transaction.setups.insert(self.key, id);
        Ok(id)
    }
}

impl Store {
    /// Returns the program and pipeline that a task was created from. The program is rebuilt from its stored sources.
    pub fn program_of(&self, id: &str) -> Result<(Arc<Program>, PipelineId)> {
        self.setup(id).map(|setup| (setup.program.clone(), setup.pipeline))
    }

    pub(crate) fn setup(&self, id: &str) -> Result<Arc<Setup>> {
        let id = &self.find(id)?.id;
        let sql = "SELECT sources, pipeline, pipeline_index, models FROM tasks JOIN setups ON setups.id = setup
                   WHERE tasks.id = ?";
        let stored: Option<(Digest, String, u32, String)> =
            self.read(|db| db.one(sql, [id], |row| Ok(row.try_into()?)))?;
        let (sources, name, index, models) = stored.ok_or_else(|| super::tasks::no_such_task(id))?;
        let program = self.program(id, sources)?;
        let models: Arc<[Model]> = serde_json::from_str(&models)?;
        let is_same = program.pipelines.get(index as usize).is_some_and(|pipeline| pipeline.name == name);
        if !is_same || models.len() != program.models.len() {
            return Err(cannot_follow(id, "its program is read differently now"));
        }
        Ok(Setup::new(program, PipelineId(index), models))
    }

    /// Caches an already checked program, so that its stored sources need not be checked again.
    pub(crate) fn remember(&self, program: &Arc<Program>) {
        lock(&self.0.programs).insert(in_edition(text_digest(program), program), program.clone());
    }

    fn program(&self, id: &str, sources: Digest) -> Result<Arc<Program>> {
        if let Some(program) = lock(&self.0.programs).get(&sources) {
            return Ok(program.clone());
        }
        let sql = "SELECT files FROM sources WHERE digest = ?";
        let files: Option<Vec<SourceFile>> =
            self.read(|db| db.one(sql, [sources], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)))?;
        let checked = halo_check::recheck(&files.unwrap_or_default());
        let program =
            Arc::new(checked.program.ok_or_else(|| cannot_follow(id, "its program no longer passes the check"))?);
        let mut programs = lock(&self.0.programs);
        if programs.len() >= PROGRAMS_KEPT {
            programs.clear();
        }
        programs.insert(sources, program.clone());
        Ok(program)
    }
}

/// The error for a task that this version cannot replay. The task is left unchanged, because the version of Halo that
/// started it can still continue it.
pub(super) fn cannot_follow(id: &str, cause: &str) -> Error {
    Error::Conflict(format!(
        "this version of Halo cannot follow the journal of task {id}: {cause}. \
         The task is unchanged: use the version that started it, or start a new run"
    ))
}
