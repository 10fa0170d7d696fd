//! Turns a task's stored arguments back into a row of a file.

use std::io::Write;
use std::path::Path;

use halo_core::Failure;
use halo_core::document::Document;
use halo_core::value::Value;

use super::unwritable;
use crate::store::Store;

/// Enough of a digest to keep apart the files that have one name.
const DIGEST_CHARS: usize = 12;

/// The arguments with a path in the place of each document. The file is copied from the store to a folder beside
/// `rows`, so the label stays with the content that was reviewed, whatever becomes of the original.
pub(super) fn with_files(value: &Value, store: &Store, rows: &Path) -> Result<Value, Failure> {
    let inner = |value| with_files(value, store, rows);
    Ok(match value {
        _ if let Some(document) = Document::of(value) => file_of(&document, store, rows)?,
        Value::Array(items) => items.iter().map(inner).collect::<Result<_, _>>()?,
        Value::Object(object) => {
            let fields = object.entries().iter().map(|(name, field)| Ok((name.clone(), inner(field)?)));
            Value::Object(fields.collect::<Result<_, Failure>>()?)
        }
        _ => value.clone(),
    })
}

fn file_of(Document { name, text, digest, .. }: &Document, store: &Store, rows: &Path) -> Result<Value, Failure> {
    let stored = digest.map(|digest| store.document(digest)).transpose()?.flatten();
    let (Some(bytes), Some(digest), Some(file)) = (stored, digest, Path::new(name).file_name()) else {
        // Under `Redact` the store keeps only the masked text.
        return Ok(Value::object([("name", (*name).into()), ("text", (*text).into())]));
    };
    let files = rows.with_extension("files");
    let folder = Path::new(files.file_name().unwrap_or_default()).join(digest.get(..DIGEST_CHARS).unwrap_or(digest));
    let (relative, folder) = (folder.join(file), rows.with_file_name(folder));
    let copy = || {
        std::fs::create_dir_all(&folder)?;
        let mut copy = tempfile::NamedTempFile::new_in(&folder)?;
        copy.write_all(&bytes)?;
        copy.as_file().sync_data()?;
        Ok(copy.persist(folder.join(file))?)
    };
    copy().map_err(|error| unwritable(&folder, &error))?;
    Ok(relative.display().to_string().into())
}
