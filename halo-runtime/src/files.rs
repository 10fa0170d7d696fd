//! Checks programs that live on disk.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use halo_check::ir::SourceFile;
use halo_check::{Checked, Sources};
use halo_core::Failure;
use ignore::WalkBuilder;

use crate::config::Config;

/// Reads a source file. An oversized file is rejected after reading only one byte past the size limit.
pub fn read_source(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(halo_syntax::MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > halo_syntax::MAX_SOURCE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            halo_syntax::MAX_SOURCE_BYTES >> 20
        )));
    }
    String::from_utf8(bytes)
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8"))
}

/// Swaps in a complete new file, so that a crash or a full disk leaves the old one whole.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A link has to stay a link.
    let target = path.canonicalize()?;
    let permissions = target.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(&target)?;
    Ok(())
}

/// The settings that apply to the program at `path`.
pub fn config_for(path: &Path) -> Result<Config, Failure> {
    Config::discover(Path::new(&absolute(path)).parent().unwrap_or(Path::new(".")))
}

/// Checks the file at `path`, whose text is given, and its imports. The paths in the result are
/// absolute, so that a stored run resumes from any folder.
pub fn check(path: &Path, text: &str, config: &Config) -> Checked {
    halo_check::check(&absolute(path), text, &Disk { config })
}

/// Makes each file's path relative to the working directory where possible, for display.
pub fn shorten(files: &mut [SourceFile]) {
    files.iter_mut().for_each(|file| file.path = shown(&file.path));
}

pub fn shown(path: &str) -> String {
    let here = std::fs::canonicalize(".").unwrap_or_default();
    Path::new(path).strip_prefix(here).map_or_else(|_| path.into(), |relative| relative.display().to_string())
}

pub fn absolute(path: &Path) -> String {
    let found = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    found.as_deref().unwrap_or(path).display().to_string()
}

/// The `.halo` files under a folder, less those that git would ignore.
pub fn walk(folder: &Path) -> impl Iterator<Item = Result<PathBuf, ignore::Error>> + use<> {
    // A new project has its `.gitignore` before it has a repository. In a repository, those above
    // its root must not count.
    let in_repository = folder.canonicalize().is_ok_and(|folder| folder.ancestors().any(|it| it.join(".git").exists()));
    let entries = WalkBuilder::new(folder)
        .hidden(false)
        .ignore(false)
        .require_git(in_repository)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build();
    entries.map(|entry| entry.map(ignore::DirEntry::into_path)).filter(|path| path.as_deref().map_or(true, is_source))
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("halo")) && path.is_file()
}

pub struct Disk<'a> {
    pub config: &'a Config,
}

impl Sources for Disk<'_> {
    fn resolve(&self, from: &str, import: &str) -> Result<String, String> {
        Ok(absolute(&Path::new(from).with_file_name("").join(import)))
    }

    fn read(&self, path: &str) -> Result<String, String> {
        read_source(Path::new(path)).map_err(|error| error.to_string())
    }

    fn declared(&self) -> Option<halo_check::model::Declared> {
        Some(self.config.declared())
    }
}
