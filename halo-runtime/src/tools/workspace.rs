//! `Workspace`: the files of one folder. No path or link leads out of it, or to a `.env`.
//!
//! A path's links are resolved and checked first. The result is then opened one name at a time from a handle to the
//! folder, following no link, so a link that appears between the check and the open is an error and not a way out.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, OpenOptions};
use halo_check::ir::Screen;
use halo_core::effect::Piece;
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use halo_core::{Failure, screen};
use halo_read::limits;

use super::call::{Call, Outcome, ToolError, blocking};
use crate::documents::unreadable;

const REDACTION_MARK: &str = "[REDACTED:";

pub(super) async fn run(call: &Call<'_>, root: PathBuf, writable: bool) -> Outcome<Value> {
    let path: String = match call.template() {
        Some(pieces) => pieces.iter().map(|(Piece::Literal(text) | Piece::Data(text))| text.as_str()).collect(),
        None if call.method() == "list" && call.argument("path").is_none() => ".".into(),
        None => call.text("path")?.into(),
    };
    match call.method() {
        "read" => blocking(move || Entry::find(&root, path)?.read()).await,
        "open" if !call.request.chosen_by_model => {
            let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy().into_owned();
            let bytes = blocking(move || Entry::find(&root, path)?.document_bytes()).await?;
            call.documents.add(name, bytes).await.map_err(|Failure { message, help, .. }| {
                (message + &help.map(|help| format!("; {help}")).unwrap_or_default()).into()
            })
        }
        "list" => blocking(move || Entry::find(&root, path)?.list()).await,
        "write" if writable => {
            let content = call.argument_or_input("content")?.to_pretty_text();
            // Stop an agent from overwriting real data with redaction marks, since it never saw what they replaced. A
            // pipeline's own write is not checked, because it may be saving redacted text on purpose.
            let screen = (call.request.chosen_by_model && content.contains(REDACTION_MARK))
                .then(|| Screen { block: Vec::new(), ..call.request.screen.clone() });
            blocking(move || {
                std::fs::create_dir_all(&root).map_err(|error| format!("cannot make `{}`: {error}", root.display()))?;
                let entry = Entry::find(&root, path)?;
                screen.map_or(Ok(()), |screen| entry.keep_what_is_redacted(&screen))?;
                entry.write(&content)
            })
            .await
        }
        "write" => Err(ToolError::read_only()),
        _ => Err(call.unknown_method()),
    }
}

/// A path that is known to lie inside the workspace.
struct Entry {
    given: String,
    /// The workspace's folder, with symlinks resolved.
    root: PathBuf,
    /// The path relative to `root`, with symlinks resolved. Empty for the root itself.
    relative: PathBuf,
}

impl Entry {
    fn find(root: &Path, given: String) -> Outcome<Self> {
        let root = root.canonicalize().map_err(|error| format!("cannot open `{}`: {error}", root.display()))?;
        let outside = || format!("`{given}` is outside the workspace; write a relative path with no `..`");
        let (mut real, mut relative) = (root.clone(), PathBuf::new());
        for component in Path::new(&given).components() {
            let name = match component {
                Component::CurDir => continue,
                Component::Normal(name) => name,
                // Reject even a `..` that stays inside the workspace, because it would let a
                // placeholder's value escape the folder that precedes it in the path.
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
            relative = inside.into();
        }
        Ok(Self { given, root, relative })
    }

    /// Opens a folder in the workspace. With `makes_missing`, it creates any missing folders along the path.
    fn open_folder(&self, relative: &Path, makes_missing: bool) -> io::Result<Dir> {
        let root = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        relative.iter().try_fold(root, |folder, name| {
            if makes_missing
                && let Err(error) = folder.create_dir(name)
                && error.kind() != io::ErrorKind::AlreadyExists
            {
                return Err(error);
            }
            folder.open_dir_nofollow(name)
        })
    }

    /// The folder and the name of what should be a file.
    fn split(&self) -> Outcome<(&Path, &OsStr)> {
        self.relative.parent().zip(self.relative.file_name()).ok_or_else(|| self.not_a_file())
    }

    fn not_a_file(&self) -> ToolError {
        format!("`{}` is not a file", self.given).into()
    }

    fn cannot(&self, action: &str) -> impl Fn(io::Error) -> String {
        move |error| format!("cannot {action} `{}`: {error}", self.given)
    }

    fn open_file(&self) -> Outcome<File> {
        let (folder, name) = self.split()?;
        let folder = self.open_folder(folder, false).map_err(self.cannot("read"))?;
        // Opening a pipe or a device could wait for ever, or have an effect.
        if !folder.symlink_metadata(name).map_err(self.cannot("read"))?.is_file() {
            return Err(self.not_a_file());
        }
        // The name may have been given to something else since that check.
        let file = folder.open_with(name, OpenOptions::new().read(true).nonblock(true).follow(FollowSymlinks::No));
        Ok(file.map_err(self.cannot("read"))?)
    }

    /// Stops one byte past the limit.
    fn load(&self, file: File, limit: usize) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(self.cannot("read"))?;
        Ok(bytes)
    }

    fn document_bytes(&self) -> Outcome<Vec<u8>> {
        let file = self.open_file()?;
        let size = file.metadata().map_err(self.cannot("read"))?.len();
        limits::check_file_size(size).map_err(|error| unreadable(&self.given, error).message)?;
        self.load(file, limits::FILE_BYTES)
    }

    fn read(&self) -> Outcome<Value> {
        let bytes = self.load(self.open_file()?, VALUE_BYTES)?;
        if bytes.len() > VALUE_BYTES {
            return Err(ToolError::too_large());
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
        let entries = self.open_folder(&self.relative, false).and_then(|folder| folder.entries());
        for entry in entries.map_err(self.cannot("list"))? {
            let entry = entry.map_err(self.cannot("list"))?;
            if !is_env_file(&entry.file_name()) {
                let name = entry.file_name().into_string().map_err(|name| format!("the name {name:?} is not UTF-8"))?;
                let is_folder = self.root.join(&self.relative).join(&name).is_dir();
                names.push(if is_folder { name + "/" } else { name });
            }
        }
        names.sort();
        Ok(names.into_iter().map(Value::from).collect())
    }

    /// Replaces the file in one step, so that a crash leaves the old text or the new.
    fn write(&self, content: &str) -> Outcome<Value> {
        let (folder, name) = self.split()?;
        let folder = self.open_folder(folder, true).map_err(self.cannot("write"))?;
        let old = folder.symlink_metadata(name).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(self.not_a_file());
        }
        let temporary = format!(".tmp{}", uuid::Uuid::new_v4().simple());
        let replace = || {
            let mut file = folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
            if let Some(old) = old {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(content.as_bytes())?;
            folder.rename(&temporary, &folder, name)
        };
        replace().inspect_err(|_| drop(folder.remove_file(&temporary))).map_err(self.cannot("write"))?;
        Ok(Value::object([("path", self.given.as_str().into()), ("bytes", content.len().into())]))
    }
}

/// Matches `.env` and names such as `.env.local`. Letter case is ignored, because many file systems ignore it.
fn is_env_file(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes().to_ascii_lowercase();
    name == b".env" || name.starts_with(b".env.")
}
