//! Checks the programs of a file or a folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use halo_runtime::catalogue::offered_by_all;
use halo_runtime::{Error, ErrorKind, Failure, Program, files};

pub struct Sources {
    /// These never run, so that a forked process inherits nothing in use.
    pub programs: Vec<Program>,
    /// The index of each pipeline's program.
    pub pipelines: BTreeMap<String, usize>,
    /// The folder in which every run is recorded, if there is one.
    pub store: Option<PathBuf>,
}

impl Sources {
    pub fn read(path: &Path, model: Option<&str>, store: Option<&Path>) -> Result<Self, Failure> {
        let paths = if path.is_dir() { files::walk(path).collect() } else { Ok(vec![path.to_owned()]) };
        let paths = paths.map_err(|error| invalid(format!("cannot read all of `{}`: {error}", path.display())))?;
        let load = |path| match Program::load(path) {
            Ok(program) => Ok(model.into_iter().fold(program, Program::with_model)),
            Err(Error::Failed(failure)) => Err(failure),
            Err(report) => Err(invalid(report.to_string())),
        };
        let programs = paths.iter().map(load).collect::<Result<Vec<_>, _>>()?;
        let offered = offered_by_all(&programs)?;
        if offered.is_empty() {
            return Err(invalid(format!("there is no pipeline in `{}`", path.display())));
        }
        let pipelines = offered.into_iter().map(|(index, name, _)| (name.to_owned(), index)).collect();
        Ok(Self { programs, pipelines, store: store.map(|folder| files::absolute(folder).into()) })
    }
}

pub fn invalid(message: String) -> Failure {
    Failure::new(ErrorKind::InputError, message)
}
