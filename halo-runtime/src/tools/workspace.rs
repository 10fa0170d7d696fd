//! `Workspace`: the text files of one folder. No path or link leads out of it, or to a `.env`.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use halo_check::ir::Screen;

use super::call::{Call, Outcome, Problem, blocking};
use crate::effect::Piece;
use crate::limits::VALUE_BYTES;
use crate::screen;
use crate::value::Value;

const REDACTION_MARK: &str = "[REDACTED:";

pub(super) async fn run(call: &Call<'_>, root: PathBuf, writable: bool) -> Outcome<Value> {
    let path: String = match call.template() {
        Some(pieces) => pieces.iter().map(|(Piece::Literal(text) | Piece::Data(text))| text.as_str()).collect(),
        None if call.method() == "list" && call.argument("path").is_none() => ".".into(),
        None => call.text("path")?.into(),
    };
    match call.method() {
        "read" => blocking(move || Place::find(&root, path)?.read()).await,
        "list" => blocking(move || Place::find(&root, path)?.list()).await,
        "write" if writable => {
            let content = call.argument_or_input("content")?.to_pretty_text();
            // A pipeline may well save what it has redacted. An agent was never shown what the marks stand for.
            let screen = (call.request.chosen_by_model && content.contains(REDACTION_MARK))
                .then(|| Screen { block: Vec::new(), ..call.request.screen.clone() });
            blocking(move || {
                fs::create_dir_all(&root).map_err(|error| format!("cannot make `{}`: {error}", root.display()))?;
                let place = Place::find(&root, path)?;
                screen.map_or(Ok(()), |screen| place.keep_what_is_redacted(&screen))?;
                place.write(&content)
            })
            .await
        }
        "write" => Err(Problem::read_only()),
        _ => Err(call.unknown_method()),
    }
}

/// A path that is known to lie inside the workspace.
struct Place {
    given: String,
    /// With every link followed.
    real: PathBuf,
}

impl Place {
    fn find(root: &Path, given: String) -> Outcome<Self> {
        let root = root.canonicalize().map_err(|error| format!("cannot open `{}`: {error}", root.display()))?;
        let outside = || format!("`{given}` is outside the workspace; write a relative path with no `..`");
        let mut real = root.clone();
        for component in Path::new(&given).components() {
            let name = match component {
                Component::CurDir => continue,
                Component::Normal(name) => name,
                // Even a `..` that stays inside would let a placeholder leave the folder written before it.
                _ => return Err(outside().into()),
            };
            real.push(name);
            if real.is_symlink() {
                real = real.canonicalize().map_err(|_| format!("`{given}` goes through a broken link"))?;
            }
            let inside = real.strip_prefix(&root).map_err(|_| format!("`{given}` links to outside the workspace"))?;
            if is_env_file(name) || inside.iter().any(is_env_file) {
                return Err(format!("`{given}` is a `.env` file, which a workspace never opens").into());
            }
        }
        Ok(Self { given, real })
    }

    fn cannot(&self, action: &str) -> impl Fn(io::Error) -> String {
        move |error| format!("cannot {action} `{}`: {error}", self.given)
    }

    fn read(&self) -> Outcome<Value> {
        // Opening a pipe or a device could wait for ever.
        if !fs::metadata(&self.real).map_err(self.cannot("read"))?.is_file() {
            return Err(format!("`{}` is not a file", self.given).into());
        }
        let mut bytes = Vec::new();
        let file = fs::File::open(&self.real).map_err(self.cannot("read"))?;
        file.take(VALUE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(self.cannot("read"))?;
        if bytes.len() > VALUE_BYTES {
            return Err(Problem::too_large());
        }
        let text = String::from_utf8(bytes).map_err(|_| format!("`{}` is not UTF-8 text", self.given))?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).into())
    }

    /// Refuses to replace a file in which `Redact` hides something.
    fn keep_what_is_redacted(&self, screen: &Screen) -> Outcome<()> {
        let Ok(Value::String(old)) = self.read() else { return Ok(()) };
        if screen::text(screen, "the file", old.to_string()).is_ok_and(|redacted| *redacted == *old) {
            return Ok(());
        }
        Err(format!("`{}` holds data that `Redact` hides, and would get marks in place of it", self.given).into())
    }

    fn list(&self) -> Outcome<Value> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.real).map_err(self.cannot("list"))? {
            let entry = entry.map_err(self.cannot("list"))?;
            if !is_env_file(&entry.file_name()) {
                let name = entry.file_name().into_string().map_err(|name| format!("the name {name:?} is not UTF-8"))?;
                names.push(if entry.path().is_dir() { name + "/" } else { name });
            }
        }
        names.sort();
        Ok(names.into_iter().map(Value::from).collect())
    }

    /// Replaces the file in one step, so that a crash leaves the old text or the new.
    fn write(&self, content: &str) -> Outcome<Value> {
        let old = fs::metadata(&self.real).ok();
        let folder = self.real.parent().filter(|_| old.as_ref().is_none_or(fs::Metadata::is_file));
        let folder = folder.ok_or_else(|| format!("`{}` is not a file", self.given))?;
        let replace = || {
            fs::create_dir_all(folder)?;
            let mut file =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
            if let Some(old) = old {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(content.as_bytes())?;
            file.persist(&self.real)?;
            Ok(())
        };
        replace().map_err(self.cannot("write"))?;
        Ok(Value::object([("path", self.given.as_str().into()), ("bytes", content.len().into())]))
    }
}

/// `.env` and `.env.local`, in any letter case, which many file systems ignore.
fn is_env_file(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes().to_ascii_lowercase();
    name == b".env" || name.starts_with(b".env.")
}
