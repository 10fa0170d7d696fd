//! Checks that a file is a whole zip archive of a bearable size, before anything in it is parsed.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use calamine::XlsxError;
use zip::ZipArchive;

use crate::batch::text::uncopied;
use crate::store::{Error, Result};

const ZIP: &[u8] = b"PK\x03\x04";
/// The container of an `.xls` file, and of a workbook that has a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub(super) const UNPACKED_BYTES: u64 = 2 << 30;
/// Sheets pack to between a fifth and a fiftieth of their size. A file that packs far better is a zip bomb, unless it
/// is too small to do harm.
const PACKING_RATIO: u64 = 200;
const HARMLESS_BYTES: u64 = 64 << 20;

/// Whether a file that starts with these bytes is in one of the containers that workbooks use.
pub(in crate::batch) fn is_workbook(start: &[u8]) -> bool {
    start.starts_with(ZIP) || start.starts_with(COMPOUND_FILE)
}

pub(super) fn damaged(name: &str, cause: impl Display) -> Error {
    Error::invalid(format!("`{name}` is damaged or cut short: {cause}"), "get the file again, or save it anew")
}

pub(super) fn unopened(name: &str, error: &XlsxError) -> Error {
    // Another kind of document, such as DOCX, lacks the parts or the elements that are looked for.
    match error {
        XlsxError::FileNotFound(_) | XlsxError::RelationshipNotFound | XlsxError::XmlEof(_) => {
            other_format(name, "an archive")
        }
        error => damaged(name, error),
    }
}

fn other_format(name: &str, what: &str) -> Error {
    Error::invalid(format!("`{name}` is {what}, but not an XLSX workbook"), "save it as XLSX or CSV")
}

/// Copies the workbook to a temporary file, so that what is checked is what is read, even from a pipe.
pub(super) fn checked_copy(name: &str, mut bytes: impl Read) -> Result<File> {
    let mut start = [0; ZIP.len()];
    let copied = tempfile::tempfile().and_then(|mut file| {
        let packed = io::copy(&mut bytes, &mut file)?;
        file.rewind()?;
        file.read_exact(&mut start)?;
        Ok((file, packed))
    });
    let (file, packed) = copied.map_err(|error| uncopied(name, &error))?;
    if start == COMPOUND_FILE {
        return Err(match <calamine::Xlsx<_> as calamine::Reader<_>>::new(BufReader::new(file)) {
            Err(XlsxError::Password) => {
                Error::invalid(format!("`{name}` is encrypted"), "save a copy that has no password")
            }
            _ => other_format(name, "an older Office file such as `.xls`, or part of one"),
        });
    }
    check(name, &file, packed)?;
    Ok(file)
}

fn check(name: &str, file: &File, packed: u64) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(name, error))?;
    let mut unpacked = 0_u64;
    for index in 0..archive.len() {
        unpacked = unpacked.saturating_add(archive.by_index_raw(index).map_err(|error| damaged(name, error))?.size());
    }
    let limit = packed.saturating_mul(PACKING_RATIO).clamp(HARMLESS_BYTES, UNPACKED_BYTES);
    if unpacked > limit {
        let (unpacked, limit) = (unpacked >> 20, limit >> 20);
        let message =
            format!("`{name}` unpacks to {unpacked} MiB, and the limit for a file of its size is {limit} MiB");
        return Err(Error::invalid(message, "if it is a real workbook, save the sheet as CSV"));
    }
    // The sizes above are only what the file claims. Reading each part to its end also verifies its checksum, which the
    // parser would miss because it stops at the last cell.
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|error| damaged(name, error))?;
        let size = part.size();
        if io::copy(&mut part.take(size + 1), &mut io::sink()).map_err(|error| damaged(name, error))? > size {
            return Err(damaged(name, "a part is larger than it claims"));
        }
    }
    Ok(())
}
