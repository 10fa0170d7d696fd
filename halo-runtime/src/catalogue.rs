//! The pipelines that programs offer to a server's callers, to a package's, and to generated clients.

use std::collections::HashMap;

use halo_check::ir::{self, PipelineId};
use halo_core::{ErrorKind, Failure};

use crate::files;
use crate::program::Program;

/// The pipelines that a file offers to callers. A name that starts with `_` keeps one private.
pub fn offered(program: &ir::Program) -> Vec<(&str, PipelineId)> {
    entry_points(program).into_iter().filter(|(name, _)| !name.starts_with('_')).collect()
}

/// A file's own pipelines or, if it has none, those that it imports.
pub fn entry_points(program: &ir::Program) -> Vec<(&str, PipelineId)> {
    let all = program.named_pipelines.iter().map(|(name, id)| (name.as_str(), *id));
    let (own, imported): (Vec<_>, _) = all.partition(|(_, id)| program[*id].span.file.0 == 0);
    if own.is_empty() { imported } else { own }
}

/// Each offered pipeline once, after the index of the first program that offers it. Two with one name are refused.
pub fn offered_by_all(programs: &[Program]) -> Result<Vec<(usize, &str, PipelineId)>, Failure> {
    let (mut all, mut origins) = (Vec::new(), HashMap::new());
    for (index, program) in programs.iter().map(Program::ir).enumerate() {
        for (name, id) in offered(program) {
            let origin = (&program.files[program[id].span.file.0 as usize].path, &program[id].name);
            match origins.insert(name, origin) {
                None => all.push((index, name, id)),
                Some(earlier) if earlier == origin => {}
                Some(earlier) => {
                    let (first, second) = (files::shown(earlier.0), files::shown(origin.0));
                    let message = format!("`{first}` and `{second}` both have a pipeline `{name}`");
                    return Err(Failure::new(ErrorKind::InputError, message)
                        .with_help("callers know a pipeline by its name: rename one, or keep the files apart"));
                }
            }
        }
    }
    Ok(all)
}
