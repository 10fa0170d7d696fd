//! A folder as a batch's input: one row for each file in it.

use std::path::{Path, PathBuf};

use halo_check::ir::{Param, TypeId};
use halo_core::value::Value;
use smol_str::SmolStr;
use walkdir::{DirEntry, WalkDir};

use super::columns::Binder;
use super::copied::Given;
use super::input::listed;
use super::text::{Text, unreadable};
use crate::store::{Error, Result};

/// The column that holds a file's path from the folder.
const FILE: &str = "file";
const FAULT: &str = "fault";

/// The parameter that gets each file.
pub(super) struct Folder {
    pub param: SmolStr,
    /// Whether it is a `String`, and not a `Document`.
    pub takes_text: bool,
}

impl Folder {
    pub fn new(binder: &Binder) -> Result<Self> {
        let (types, pipeline) = (&binder.program.types, &binder.program[binder.pipeline].name);
        let open = || binder.params().iter().filter(|param| binder.shared.get(&param.name).is_none());
        let mut takers: Vec<&Param> = open().filter(|param| types.is_document(param.ty)).collect();
        let takes_text = takers.is_empty();
        if takes_text {
            takers.extend(open().filter(|param| types.plain(param.ty) == TypeId::STRING));
        }
        if takers.iter().any(|param| binder.is_required(param)) {
            takers.retain(|param| binder.is_required(param));
        }
        let param = match takers[..] {
            [only] => only.name.clone(),
            [] => {
                let message = format!("`{pipeline}` has no parameter left that can take a file");
                return Err(Error::invalid(message, "declare one as a `Document`, or as a `String` for text files"));
            }
            _ => {
                let message = format!("{} could each take the file", listed(takers.iter().map(|param| &param.name)));
                return Err(Error::invalid(message, "give all but one of them with --arg"));
            }
        };
        match open().find(|other| other.name != param && binder.is_required(other)) {
            Some(Param { name, .. }) => {
                Err(Error::invalid(format!("a folder gives no value for `{name}`"), format!("pass --arg {name}=…")))
            }
            None => Ok(Self { param, takes_text }),
        }
    }

    /// Turns a line of the [`listing`] into the row's own arguments, and the columns that an output repeats.
    pub fn read(&self, entry: &Value) -> (Result<Value, String>, Given) {
        let file = entry.get(FILE).cloned().unwrap_or_default();
        let own = match entry.get(FAULT) {
            Some(fault) => Err(format!("cannot read `{}`: {}", file.to_text(), fault.to_text())),
            None => Ok(Value::object([(self.param.as_str(), file.clone())])),
        };
        let mut given = Given::object(Value::object([(FILE, file.clone())]));
        given.file = file.as_str().map(str::to_owned);
        (own, given)
    }
}

/// One line of JSON for each file, in the order of their paths. `written` is what the batch itself writes.
pub(super) fn listing(folder: &Path, written: &[PathBuf]) -> Result<Text> {
    let name = folder.display().to_string();
    let root = folder.read_dir().and_then(|_| folder.canonicalize()).map_err(|error| unreadable(&name, &error))?;
    let written: Vec<_> = written.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_input = |entry: &DirEntry| {
        entry.depth() == 0
            || !is_hidden(entry.file_name()) && !entry.path().canonicalize().is_ok_and(|path| written.contains(&path))
    };
    let mut lines = String::new();
    for entry in WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_input) {
        let (path, fault) = match &entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => (entry.path(), None),
            // The walk reports a broken link before it asks whether the name is hidden.
            Err(error) if error.path().and_then(Path::file_name).is_some_and(is_hidden) => continue,
            Err(error) => {
                let cause = error.io_error().map_or("it links to a folder that it is in".into(), ToString::to_string);
                (error.path().unwrap_or(&root), Some(cause))
            }
        };
        let path = path.strip_prefix(&root).unwrap_or(path);
        let fault = fault.or_else(|| path.to_str().is_none().then(|| "its name is not UTF-8".into()));
        let file = Some((FILE, Value::from(&*path.to_string_lossy())));
        let entry = Value::object(file.into_iter().chain(fault.map(|fault| (FAULT, fault.as_str().into()))));
        lines += &format!("{entry}\n");
    }
    Text::decode(&name, lines.as_bytes(), None)
}

/// Office locks a file with one that starts with `~$`, and Windows hides its own two.
fn is_hidden(name: &std::ffi::OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'.', ..] | [b'~', b'$', ..] | b"Thumbs.db" | b"desktop.ini")
}
