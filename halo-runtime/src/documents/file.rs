//! Loads a file's bytes or its text, within the limits.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use halo_core::Failure;
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use halo_read::{ReadError, limits};
use sha2::{Digest, Sha256};

use super::input_error;

/// Why a file cannot be read.
#[derive(Debug)]
pub struct Unreadable {
    /// It is written to follow `cannot read NAME: `.
    pub cause: String,
    pub help: Option<String>,
    /// Set if the fault is not in the file's content, as when it is missing.
    pub io: Option<io::ErrorKind>,
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        Self { cause: error.to_string(), help: None, io: Some(error.kind()) }
    }
}

impl From<ReadError> for Unreadable {
    fn from(ReadError { message, help, .. }: ReadError) -> Self {
        Self { cause: message, help, io: None }
    }
}

impl Unreadable {
    pub fn named(self, name: impl Display) -> Failure {
        input_error(format!("cannot read `{name}`: {}", self.cause)).with_optional_help(self.help)
    }
}

pub(crate) fn load(path: &Path) -> Result<Vec<u8>, Unreadable> {
    limits::check_file_size(path.metadata()?.len())?;
    Ok(bytes_within(File::open(path)?, limits::FILE_BYTES)?)
}

/// A pipe has no size to check, so this stops one byte past the limit.
fn bytes_within(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// A stream's bytes as the `{ name, data }` that stands for a `Document` among arguments.
pub fn upload(name: &str, source: impl Read) -> Result<Value, Unreadable> {
    let data = BASE64_STANDARD.encode(bytes_within(source, limits::FILE_BYTES)?);
    Ok(Value::object([("name", name.into()), ("data", data.as_str().into())]))
}

/// A file's content as an argument that is not a `Document`.
pub fn read_text(source: impl Read) -> Result<String, Unreadable> {
    let bytes = bytes_within(source, VALUE_BYTES)?;
    if bytes.len() > VALUE_BYTES {
        let cause = format!("it is larger than the limit of {} MiB", VALUE_BYTES >> 20);
        return Err(Unreadable { cause, help: None, io: None });
    }
    // A PDF can be all ASCII, and its source is still not its text.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.starts_with("%PDF-"));
    let text = text.ok_or_else(|| Unreadable {
        cause: "it is not UTF-8 text".into(),
        help: Some("to read a PDF, an Office file or an image, declare the parameter as a `Document`".into()),
        io: None,
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).into())
}

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// Equals [`digest_of`] its bytes, which are never in memory at once.
pub(crate) fn digest_of_file(path: &Path) -> Result<String, Unreadable> {
    let about = path.metadata()?;
    if !about.is_file() {
        return Err(io::Error::other("it is not a regular file").into());
    }
    limits::check_file_size(about.len())?;
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let part @ [_, ..] = file.fill_buf()? {
        hasher.update(part);
        let length = part.len();
        file.consume(length);
    }
    Ok(hex(&hasher.finalize()))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
