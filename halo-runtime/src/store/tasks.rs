//! Reads tasks, and waits for them.

use std::fmt;
use std::path::PathBuf;

use halo_core::effect::{EffectKey, Question, Usage};
use halo_core::plan::question::OpenQuestion;
use halo_core::plan::{Details, Ending};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize, Serializer};

use super::owner::Owners;
use super::{Error, Result, Sql, Store, StoredEvent, requests, rfc3339, signed};

/// The state of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    /// The task's process exited before the task ended. This is stored as `running`, and recognised by the owner no
    /// longer being alive.
    Interrupted,
    Paused,
    Completed,
    Failed,
    Halted,
}

impl Status {
    pub const ALL: [Self; 7] =
        [Self::Queued, Self::Running, Self::Interrupted, Self::Paused, Self::Completed, Self::Failed, Self::Halted];

    /// The status in lower case, as it appears in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Interrupted => "interrupted",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Halted => "halted",
        }
    }

    /// Parses a name returned by [`Status::name`].
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.name() == name)
    }

    /// Whether the task has ended permanently. A paused task has not.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Halted)
    }

    fn stored_name(self) -> &'static str {
        if self == Self::Interrupted { Self::Running } else { self }.name()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A recorded run.
///
/// It serializes as the `--json` object, with `pipeline`, `file`, `created`, `updated`, `usage` and `questions` added.
#[derive(Clone, Debug)]
pub struct Task {
    pub id: String,
    pub status: Status,
    pub pipeline: String,
    /// The absolute path of the program's source file.
    pub file: PathBuf,
    /// When the task was created. This and `updated` are RFC 3339 timestamps in UTC.
    pub created: String,
    pub updated: String,
    pub usage: Usage,
    /// Present exactly when the task is paused, completed, failed or halted.
    pub ending: Option<Ending>,
    /// The unanswered questions, oldest first. A task that is still running may also have some.
    pub questions: Vec<OpenQuestion>,
    /// Whether the task runs a row of a batch. Queue workers do not take such tasks.
    pub in_batch: bool,
}

impl Serialize for Task {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            run: &'a str,
            status: Status,
            pipeline: &'a str,
            file: &'a PathBuf,
            created: &'a str,
            updated: &'a str,
            usage: Usage,
            #[serde(flatten)]
            details: Option<Details<'a>>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            questions: &'a [OpenQuestion],
        }
        let Self { id, status, pipeline, file, created, updated, usage, ending, questions, .. } = self;
        let (status, usage, details) = (*status, *usage, ending.as_ref().map(Ending::details));
        Shown { run: id, status, pipeline, file, created, updated, usage, details, questions }.serialize(serializer)
    }
}

/// Selects the tasks that [`Store::list`] returns. A field that is `None` does not restrict the list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub status: Option<Status>,
    pub file: Option<PathBuf>,
    pub limit: Option<usize>,
}

/// A row of the `tasks` table.
pub(crate) struct TaskRow {
    pub(super) number: i64,
    pub id: String,
    pub status: Status,
    pub ending: Option<Ending>,
    /// The task's questions, including those whose answer is filed but not yet used.
    pub(super) questions: Vec<(EffectKey, Question)>,
    pipeline: String,
    file: String,
    created: i64,
    updated: i64,
    usage: Usage,
    in_batch: bool,
}

/// The start of a query whose rows [`TaskRow::read`] takes.
macro_rules! select_tasks {
    ($rest:literal) => {
        concat!(
            "SELECT number, tasks.id, status, owner, questions, ending, pipeline, file, created, updated,
             input_tokens, output_tokens, cost, batch IS NOT NULL FROM tasks CROSS JOIN setups ON setups.id = setup ",
            $rest
        )
    };
}

impl TaskRow {
    fn read(row: &Row, owners: &Owners) -> Result<Self> {
        let text = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str_or_null()?);
        let status = match text(2)?.and_then(Status::named) {
            Some(Status::Running) if !owners.is_alive(text(3)?) => Status::Interrupted,
            status => status.ok_or_else(|| Error::Storage("a task has an unknown status".into()))?,
        };
        let questions: Vec<_> = text(4)?.map(serde_json::from_str).transpose()?.unwrap_or_default();
        let ending = match status {
            Status::Paused => Some(Ending::Paused(questions.clone())),
            _ => text(5)?.map(serde_json::from_str).transpose()?,
        };
        let tokens = |column| row.get(column).map(i64::unsigned_abs);
        Ok(Self {
            number: row.get(0)?,
            id: row.get(1)?,
            status,
            ending,
            questions,
            pipeline: row.get(6)?,
            file: row.get(7)?,
            created: row.get(8)?,
            updated: row.get(9)?,
            usage: Usage { input_tokens: tokens(10)?, output_tokens: tokens(11)?, cost: row.get(12)? },
            in_batch: row.get(13)?,
        })
    }

    pub(super) fn with_id(db: &Connection, owners: &Owners, id: &str) -> Result<Self> {
        db.one(select_tasks!("WHERE tasks.id = ?"), [id], |row| Self::read(row, owners))?
            .ok_or_else(|| no_such_task(id))
    }

    pub fn with_number(db: &Connection, owners: &Owners, number: i64) -> Result<Option<Self>> {
        db.one(select_tasks!("WHERE number = ?"), [number], |row| Self::read(row, owners))
    }

    pub(super) fn file(&self) -> &str {
        &self.file
    }

    /// The questions that have no answer filed.
    pub(super) fn open_questions(&self, db: &Connection) -> Result<Vec<(EffectKey, Question)>> {
        if self.questions.is_empty() {
            return Ok(Vec::new());
        }
        let filed = requests::filed(db, &self.id)?;
        let is_open = |(key, _): &&(EffectKey, Question)| filed.iter().all(|request| request.key != *key);
        Ok(self.questions.iter().filter(is_open).cloned().collect())
    }

    fn into_task(self, db: &Connection) -> Result<Task> {
        let questions = self.open_questions(db)?.iter().map(OpenQuestion::of).collect();
        let Self { id, status, ending, pipeline, usage, in_batch, .. } = self;
        let (file, created, updated) = (self.file.into(), rfc3339(self.created), rfc3339(self.updated));
        Ok(Task { id, status, pipeline, file, created, updated, usage, ending, questions, in_batch })
    }
}

pub(super) fn no_such_task(id: &str) -> Error {
    Error::NotFound(format!("there is no task `{id}`"))
}

impl Store {
    pub(crate) fn find(&self, id: &str) -> Result<TaskRow> {
        let owners = &self.hub().owners;
        self.read(|db| match TaskRow::with_id(db, owners, id) {
            Err(Error::NotFound(_)) if (1..uuid::fmt::Hyphenated::LENGTH).contains(&id.len()) => {
                let sql =
                    "SELECT id FROM tasks WHERE ?1 IN (substr(id, 1, length(?1)), substr(id, -length(?1))) LIMIT 2";
                match &db.all(sql, [id], |row| Ok(row.get::<_, String>(0)?))?[..] {
                    [] => Err(no_such_task(id)),
                    [whole] => TaskRow::with_id(db, owners, whole),
                    [one, other, ..] => {
                        Err(Error::NotFound(format!("`{id}` fits several tasks, such as {one} and {other}")))
                    }
                }
            }
            found => found,
        })
    }

    /// Returns the task with this id.
    pub fn task(&self, id: &str) -> Result<Task> {
        let stored = self.find(id)?;
        self.read(|db| stored.into_task(db))
    }

    /// Returns the tasks that match the filter, newest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Task>> {
        let sql = select_tasks!(
            "WHERE (?1 IS NULL OR status = ?1) AND (?2 IS NULL OR file = ?2) ORDER BY number DESC LIMIT ?3"
        );
        let (status, file) =
            (filter.status.map(Status::stored_name), filter.file.as_ref().map(|file| file.to_string_lossy()));
        let limit = filter.limit.unwrap_or(usize::MAX);
        // Running and interrupted tasks are stored alike and only the owners' locks tell them apart, so SQL cannot
        // apply the limit.
        let stored_limit = if status == Some(Status::Running.name()) { usize::MAX } else { limit };
        self.read(|db| {
            let stored =
                db.all(sql, params![status, file, signed(stored_limit)], |row| TaskRow::read(row, &self.hub().owners))?;
            let wanted = stored.into_iter().filter(|task| filter.status.is_none_or(|status| status == task.status));
            wanted.take(limit).map(|task| task.into_task(db)).collect()
        })
    }

    /// Returns the tasks that are not rows of a batch, newest first.
    pub fn list_single(&self, limit: usize) -> Result<Vec<Task>> {
        let sql = select_tasks!("WHERE batch IS NULL ORDER BY number DESC LIMIT ?");
        self.read(|db| db.all(sql, [signed(limit)], |row| TaskRow::read(row, &self.hub().owners)?.into_task(db)))
    }

    /// Waits for events whose sequence number is greater than `after`. Returns an empty list once the task has ended or
    /// paused and there are no more events.
    pub async fn next_events(&self, id: &str, after: u64) -> Result<Vec<StoredEvent>> {
        let id = self.find(id)?.id;
        let mut watch = self.hub().watch(&id);
        loop {
            // Check the ending before reading the events, because the last events are stored together with it.
            let has_ended = self.find(&id)?.ending.is_some();
            let events = self.events(&id, after)?;
            if has_ended || !events.is_empty() {
                return Ok(events);
            }
            watch.maybe_changed().await;
        }
    }

    /// Waits until the task has ended or paused, whichever process runs it.
    pub async fn settled(&self, id: &str) -> Result<Task> {
        let id = self.find(id)?.id;
        let mut watch = self.hub().watch(&id);
        loop {
            let task = self.task(&id)?;
            if task.ending.is_some() {
                return Ok(task);
            }
            watch.maybe_changed().await;
        }
    }
}
