//! The pipelines that a server offers, each under one name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use halo_check::ir::{Pipeline, PipelineId};
use halo_runtime::event::{Event, Record};
use halo_runtime::{Access, ErrorKind, Failure, Job, Program, Runtime, Value};

use super::body;
use super::uploads::{self, Uploaded};
use crate::{CliError, console, display, project};

pub struct Catalogue {
    /// One for each file. Their runtimes log to stderr.
    pub programs: Vec<Program>,
    /// File by file, in source order.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub name: String,
    pub program: Program,
    id: PipelineId,
    /// With no arguments yet. A missing key stops this pipeline and no other.
    pub template: Result<Job, Failure>,
}

impl Catalogue {
    pub fn load(paths: &[PathBuf], model: Option<&str>) -> Result<Self, CliError> {
        let mut catalogue = Self { programs: Vec::new(), entries: Vec::new() };
        // Files under one `halo.toml` share its rate limits and one copy of the embedded model.
        let mut runtimes = BTreeMap::<_, Runtime>::new();
        let mut notices = BTreeSet::new();
        let loaded = project::load_all(paths)?;
        let offered = project::offered(&loaded)?;
        for (index, program) in loaded.iter().enumerate() {
            let program = model.into_iter().fold(program.clone(), Program::with_model);
            let settings = program.runtime().config().path().map(PathBuf::from);
            let runtime = runtimes.entry(settings).or_insert_with(|| program.runtime().clone());
            let program = program.with_runtime(runtime.clone());
            let mut templates = Vec::new();
            for &(_, name, id) in offered.iter().filter(|(owner, ..)| *owner == index) {
                let template = program.job_for(id, Value::Null);
                match &template {
                    Ok(job) => notices.extend(job.notices().cloned()),
                    Err(failure) if failure.kind == ErrorKind::InputError => {
                        return Err(CliError { code: 2, ..failure.clone().into() });
                    }
                    Err(failure) => console::labelled("warning", &format!("`{name}` will fail: {}", failure.message)),
                }
                templates.push((name.to_owned(), id, template));
            }
            let said_at_start = notices.clone();
            let program = program.on_event(move |event| log(event.record(), &said_at_start));
            for (name, id, template) in templates {
                catalogue.entries.push(Entry { name, program: program.clone(), id, template });
            }
            catalogue.programs.push(program);
        }
        if catalogue.entries.is_empty() {
            return Err(CliError::usage("there is no pipeline to serve"));
        }
        display::notes(notices);
        Ok(catalogue)
    }

    pub fn find(&self, name: &str) -> Result<&Entry, Failure> {
        self.entries.iter().find(|entry| entry.name == name).ok_or_else(|| {
            let failure = Failure::new(ErrorKind::InputError, format!("there is no pipeline `{name}`"));
            match halo_check::nearest(name, self.entries.iter().map(|entry| entry.name.as_str())) {
                Some(near) => failure.with_help(format!("did you mean `{near}`?")),
                None => failure,
            }
        })
    }

    /// Changes the runtimes on which the workers run tasks.
    pub fn change_runtimes(&mut self, change: impl Fn(Runtime) -> Runtime) {
        for program in &mut self.programs {
            *program = program.clone().with_runtime(change(program.runtime().clone()));
        }
    }

    pub async fn shut_down(&self) {
        for program in &self.programs {
            display::close(program.runtime()).await;
        }
    }
}

impl Entry {
    pub fn pipeline(&self) -> &Pipeline {
        &self.program.ir()[self.id]
    }

    pub fn takes_documents(&self) -> bool {
        uploads::takes_documents(&self.program, self.id)
    }

    /// The most bytes that a call may take.
    pub fn request_limit(&self) -> usize {
        if self.takes_documents() { body::MAX_UPLOAD_BYTES } else { body::MAX_BYTES }
    }

    /// Wrong arguments are an `InputError`. Sample arguments are never used.
    pub async fn job(&self, args: Value, access: Access<'_>) -> Result<(Job, Uploaded), Failure> {
        let (args, uploaded) = uploads::open(&self.program, self.id, args, access).await?;
        self.program.check_args(self.id, &args)?;
        Ok((self.template.as_ref().map_err(Failure::clone)?.with_args(args), uploaded))
    }
}

/// What an operator should hear of, on stderr.
fn log(record: &Record, said_at_start: &BTreeSet<String>) {
    match &record.event {
        Event::TaskFailed { error } => {
            console::labelled("warning", &format!("task {} failed: {}: {}", record.run, error.kind, error.message));
        }
        Event::Notice { message } if said_at_start.contains(message) => {}
        event => display::say(event),
    }
}
