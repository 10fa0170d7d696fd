//! An Office file's archive: its size and soundness, and changes to its XML parts.

use std::borrow::Cow;
use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::xml;
use crate::error::{ReadError, Result};
use crate::limits::Budget;

/// The parts that hold text, and those that say where it is.
const CONTENT: [&str; 12] = [
    "word/document",
    "word/header",
    "word/footer",
    "word/footnotes",
    "word/endnotes",
    "word/numbering",
    "word/styles.xml",
    "xl/workbook.xml",
    "xl/worksheets/",
    "xl/sharedStrings.xml",
    "ppt/slides/",
    "ppt/notesSlides/",
];

pub struct Package<'a> {
    file: &'a [u8],
    archive: ZipArchive<Cursor<&'a [u8]>>,
    parts: Vec<(String, Vec<u8>)>,
    is_edited: bool,
}

impl<'a> Package<'a> {
    /// Checks the content, because `anydoc` skips a slide or a sheet that is corrupt and reads the rest.
    pub fn open(file: &'a [u8], budget: &mut Budget) -> Result<Self> {
        let mut archive = ZipArchive::new(Cursor::new(file)).map_err(ReadError::damaged)?;
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(ReadError::damaged)?;
            if entry.encrypted() {
                return Err(ReadError::encrypted());
            }
            // Pictures and films are stored as they are, and count towards the file's size.
            budget
                .unpack(usize::try_from(entry.size().saturating_sub(entry.compressed_size())).unwrap_or(usize::MAX))?;
        }
        let is_content = |name: &&str| {
            CONTENT.iter().any(|prefix| name.starts_with(prefix)) && (name.ends_with(".xml") || name.ends_with(".rels"))
        };
        let mut names: Vec<String> = archive.file_names().filter(is_content).map(String::from).collect();
        names.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
        let mut parts = Vec::new();
        for name in names {
            let part = unpack(&mut archive, &name).map_err(|error| error.within(&name))?;
            parts.push((name, part));
        }
        Ok(Self { file, archive, parts, is_edited: false })
    }

    pub fn parts(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.parts.iter().map(|(name, part)| (name.as_str(), part.as_slice()))
    }

    /// Replaces each part under `prefix` for which `change` gives something.
    pub fn edit(&mut self, prefix: &str, change: impl Fn(&str, &[u8]) -> Option<Vec<u8>>) {
        for (name, part) in self.parts.iter_mut().filter(|(name, _)| name.starts_with(prefix)) {
            if let Some(changed) = change(name, part) {
                (*part, self.is_edited) = (changed, true);
            }
        }
    }

    /// The archive with its edits.
    pub fn file(&self) -> Result<Cow<'a, [u8]>> {
        if !self.is_edited {
            return Ok(self.file.into());
        }
        let (mut writer, mut archive) = (ZipWriter::new(Cursor::new(Vec::new())), self.archive.clone());
        let mut is_written = vec![false; archive.len()];
        for (name, part) in self.parts() {
            store(&mut writer, name, part)?;
            archive.index_for_name(name).into_iter().for_each(|index| is_written[index] = true);
        }
        for index in (0..archive.len()).filter(|index| !is_written[*index]) {
            archive.by_index_raw(index).and_then(|entry| writer.raw_copy_file(entry)).map_err(ReadError::damaged)?;
        }
        Ok(writer.finish().map_err(ReadError::damaged)?.into_inner().into())
    }
}

fn unpack(archive: &mut ZipArchive<Cursor<&[u8]>>, name: &str) -> Result<Vec<u8>> {
    let entry = archive.by_name(name).map_err(ReadError::damaged)?;
    let (size, mut part) = (entry.size(), Vec::new());
    entry.take(size + 1).read_to_end(&mut part).map_err(ReadError::damaged)?;
    if part.len() as u64 > size {
        return Err(ReadError::damaged("it is larger than the archive says"));
    }
    xml::check(&part)?;
    Ok(part)
}

pub fn with_one_part(name: &str, part: &[u8]) -> Result<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    store(&mut writer, name, part)?;
    Ok(writer.finish().map_err(ReadError::damaged)?.into_inner())
}

fn store(writer: &mut ZipWriter<Cursor<Vec<u8>>>, name: &str, part: &[u8]) -> Result<()> {
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    writer.start_file(name, stored).map_err(ReadError::damaged)?;
    writer.write_all(part).map_err(ReadError::damaged)
}
