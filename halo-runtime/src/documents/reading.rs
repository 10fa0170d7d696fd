//! A document as it has been read, with its pages placed as evidence counts.

use std::path::Path;

use halo_core::Failure;
use halo_core::document::{Document, Origin, Page};
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use halo_read::{Extracted, Options, ReadError, TextSource};

use super::{Unreadable, digest_of, input_error, load};

/// A document holds its text twice: whole, and page by page.
const TEXT_BYTES: usize = VALUE_BYTES / 2 - (1 << 20);

/// A document's text, as a run gets it.
pub struct Reading {
    name: String,
    media_type: &'static str,
    pub(super) digest: String,
    pub text: String,
    pub pages: Vec<ReadPage>,
}

pub struct ReadPage {
    pub page: halo_read::Page,
    /// This and `end` count code points in the whole text.
    pub start: usize,
    pub end: usize,
}

impl Reading {
    /// Reads a file, and keeps nothing. It blocks.
    pub fn of_file(path: &Path) -> Result<Self, Unreadable> {
        Ok(Self::of(&path.to_string_lossy(), &load(path)?)?)
    }

    pub(super) fn of(name: &str, bytes: &[u8]) -> Result<Self, ReadError> {
        let Extracted { media_type, text, pages } = halo_read::read(name, bytes, &Options::from_env())?;
        let (mut counted_bytes, mut code_points) = (0, 0);
        let mut position = |byte: usize| {
            code_points += text[counted_bytes..byte].chars().count();
            counted_bytes = byte;
            code_points
        };
        let placed =
            |page: halo_read::Page| ReadPage { start: position(page.range.start), end: position(page.range.end), page };
        let pages = pages.into_iter().map(placed).collect();
        Ok(Self { name: name.into(), media_type, digest: digest_of(bytes), text, pages })
    }

    /// Fails as a run does if the document has pictures for which its text cannot stand.
    pub fn require_text(&self) -> Result<(), Failure> {
        let pages = || self.pages.iter().map(|placed| &placed.page);
        if pages().all(|page| page.source == TextSource::File) {
            return Ok(());
        }
        self.document().require_text().map_err(|mut failure| {
            if let Some(halo_read::Page { number, attachment: Some(attachment), .. }) =
                pages().find(|page| page.source == TextSource::Missing)
            {
                failure.message += &format!(" (page {number} is in {attachment})");
            }
            failure
        })
    }

    pub(super) fn to_value(&self) -> Result<Value, Failure> {
        if self.text.len() > TEXT_BYTES {
            let (name, limit) = (&self.name, TEXT_BYTES >> 20);
            return Err(input_error(format!("cannot read `{name}`: its text is past the limit of {limit} MiB")));
        }
        Ok(self.document().to_value())
    }

    fn document(&self) -> Document<'_> {
        let Self { name, media_type, digest, text, pages } = self;
        let pages = pages.iter().map(|ReadPage { page, start, .. }| {
            let origin = match page.source {
                TextSource::File => Origin::File,
                TextSource::Ocr => Origin::Ocr,
                TextSource::Wordless => Origin::Wordless,
                TextSource::Missing => Origin::Missing,
            };
            Page { number: page.number, text: &text[page.range.clone()], start: *start, origin }
        });
        Document { name, media_type, text, pages: pages.collect(), digest: Some(digest), ..Document::default() }
    }
}
