//! Finds the source files that a command line names.

use std::collections::HashSet;
use std::path::PathBuf;

use halo_runtime::files::walk;

use crate::CliError;

/// Each file as given, and the `.halo` files under each folder, in order and once each.
///
/// A missing path is exit 2. So is a folder with no such file, which would otherwise pass any check.
pub fn find_programs(paths: &[PathBuf]) -> Result<Vec<PathBuf>, CliError> {
    let mut files = Vec::new();
    for path in paths {
        let name = path.display();
        let metadata = path.metadata().map_err(|error| CliError::usage(format!("cannot read `{name}`: {error}")))?;
        if !metadata.is_dir() {
            files.push(path.clone());
            continue;
        }
        let found: Result<Vec<_>, _> = walk(path).collect();
        let found = found.map_err(|error| CliError::failed(format!("cannot read all of `{name}`: {error}")))?;
        if found.is_empty() {
            let stop = CliError::usage(format!("there is no `.halo` file in `{name}`"));
            return Err(stop.with_help("files that git ignores are skipped, unless you name them"));
        }
        files.extend(found);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}
