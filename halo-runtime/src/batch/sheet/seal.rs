//! Tells a workbook that a batch wrote from one that a person has saved since.
//!
//! Comparing cells would miss comments, colours and added sheets. So a batch puts a digest of all the workbook's parts
//! into the zip archive's comment, which spreadsheets ignore. Any later save drops the comment or changes the parts.

use std::fs::File;
use std::io::{self, BufReader};

use halo_core::digest::{Digest, Hasher};
use serde::{Deserialize, Serialize};
use zip::{ZipArchive, ZipWriter};

const WITNESS_BYTES: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::batch) struct Seal {
    pub rows: u64,
    pub digest: Digest,
    /// The number of the first row with a lasting result, and the start of its record. Only the batch that wrote the
    /// workbook has that record stored.
    pub witness: Option<(u64, String)>,
}

impl Seal {
    pub(super) fn witness(&mut self, row: u64, record: &[u8]) {
        if self.witness.as_ref().is_none_or(|(first, _)| row < *first) {
            let start = record[..record.len().min(WITNESS_BYTES)].utf8_chunks().next();
            self.witness = Some((row, start.map_or("", |chunk| chunk.valid()).into()));
        }
    }

    pub(super) fn apply(&mut self, workbook: &File, rows: u64) -> io::Result<()> {
        (self.rows, self.digest) = (rows, digest(&mut ZipArchive::new(BufReader::new(workbook))?)?);
        let mut writer = ZipWriter::new_append(workbook)?;
        writer.set_comment(serde_json::to_string(self)?)?;
        Ok(writer.finish().map(drop)?)
    }

    /// Returns `None` if the file has no seal, or has changed since it was sealed.
    pub fn read(workbook: File) -> Option<Self> {
        let mut archive = ZipArchive::new(BufReader::new(workbook)).ok()?;
        let seal: Self = serde_json::from_slice(archive.comment()).ok()?;
        (digest(&mut archive).ok()? == seal.digest).then_some(seal)
    }
}

fn digest(archive: &mut ZipArchive<impl io::Read + io::Seek>) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index)?;
        hasher.add(&Hasher::digest([part.name_raw(), &part.size().to_le_bytes(), &part.crc32().to_le_bytes()]));
    }
    Ok(hasher.finish())
}
