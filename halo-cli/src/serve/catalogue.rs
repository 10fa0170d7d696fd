//! The pipelines that a server offers, each under one name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use halo_check::ir::{Pipeline, PipelineId, Program};
use halo_runtime::effect::Model;
use halo_runtime::host::Services;
use halo_runtime::machine::check_args;
use halo_runtime::plan::Plan;
use halo_runtime::store::Served;
use halo_runtime::value::Value;
use halo_runtime::{ErrorKind, Failure, files};

use crate::check::find_programs;
use crate::project::Project;
use crate::{Stop, console};

pub struct Catalogue {
    pub files: Vec<Served>,
    /// File by file, in source order.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub name: String,
    pub program: Arc<Program>,
    pub services: Arc<Services>,
    id: PipelineId,
    /// A missing key stops this pipeline and no other.
    models: Result<Arc<[Model]>, Failure>,
}

/// The pipelines that a file offers to callers: its own, or if it has none, those that it imports.
pub fn offered(program: &Program) -> Vec<(&str, PipelineId)> {
    let all = program.named_pipelines.iter().map(|(name, id)| (name.as_str(), *id));
    let (own, imported): (Vec<_>, _) = all.partition(|(_, id)| program[*id].span.file.0 == 0);
    if own.is_empty() { imported } else { own }
}

impl Catalogue {
    pub fn load(paths: &[PathBuf], model: Option<&str>) -> Result<Self, Stop> {
        let mut catalogue = Self { files: Vec::new(), entries: Vec::new() };
        // Files under one `halo.toml` share its rate limits and one copy of the embedded model.
        let mut shared = BTreeMap::new();
        let mut notices = Vec::new();
        for path in find_programs(paths)? {
            let Project { program, config } = Project::load(&path)?;
            let services = shared.entry(config.path().map(PathBuf::from)).or_insert_with(|| Services::new(config));
            for (name, id) in offered(&program) {
                let models = match services.config.resolve_models(&program, id, model) {
                    Ok(resolved) => {
                        notices.extend(resolved.notices);
                        Ok(resolved.models)
                    }
                    Err(failure) if failure.kind == ErrorKind::InputError => {
                        return Err(Stop { code: 2, ..failure.into() });
                    }
                    Err(failure) => {
                        console::labelled("warning", &format!("`{name}` will fail: {}", failure.message));
                        Err(failure)
                    }
                };
                let (program, services) = (program.clone(), services.clone());
                catalogue.add(Entry { name: name.into(), program, services, id, models })?;
            }
            catalogue.files.push(Served { program, services: services.clone() });
        }
        if catalogue.entries.is_empty() {
            return Err(Stop::usage("there is no pipeline to serve"));
        }
        notices.sort();
        notices.dedup();
        notices.iter().for_each(|notice| console::labelled("note", notice));
        Ok(catalogue)
    }

    fn add(&mut self, entry: Entry) -> Result<(), Stop> {
        let Some(earlier) = self.entries.iter().find(|earlier| earlier.name == entry.name) else {
            self.entries.push(entry);
            return Ok(());
        };
        if (earlier.declared_in(), &earlier.pipeline().name) == (entry.declared_in(), &entry.pipeline().name) {
            return Ok(());
        }
        let (first, second) = (files::shown(earlier.declared_in()), files::shown(entry.declared_in()));
        let message = format!("`{first}` and `{second}` both have a pipeline `{}`", entry.name);
        Err(Stop::usage(message).with_help("callers know a pipeline by its name: rename one, or serve the files apart"))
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

    pub async fn shut_down(&self) {
        for file in &self.files {
            file.services.shut_down().await;
        }
    }
}

impl Entry {
    pub fn pipeline(&self) -> &Pipeline {
        &self.program[self.id]
    }

    /// Wrong arguments are an `InputError`. Sample arguments are never used.
    pub fn plan(&self, args: Value) -> Result<Plan, Failure> {
        check_args(&self.program, self.id, &args)?;
        Ok(Plan { pipeline: self.id, args, models: self.models.clone()? })
    }

    fn declared_in(&self) -> &str {
        &self.program.files[self.pipeline().span.file.0 as usize].path
    }
}
