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

    /// The text of a file's bytes, if it can stand for the file. It blocks.
    pub fn text_of(name: &str, bytes: &[u8]) -> Result<String, Failure> {
        let reading = Self::of(name, bytes).map_err(|error| super::unreadable(name, error))?;
        reading.document().require_text()?;
        Ok(reading.text)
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

    /// Fails if the document has pictures for which a run would not take its text. The rule and the help are the run's.
    /// Only the cause is put here, since a `Document` does not know which attachment a page is from.
    pub fn require_text(&self) -> Result<(), Unreadable> {
        let Err(Failure { help, .. }) = self.document().require_text() else { return Ok(()) };
        let from = |source| self.pages.iter().map(|placed| &placed.page).filter(move |page| page.source == source);
        let cause = match (from(TextSource::Missing).next(), from(TextSource::Wordless).next()) {
            (Some(halo_read::Page { number, attachment, .. }), _) => {
                let place = attachment.as_ref().map(|name| format!(" (in {name})")).unwrap_or_default();
                let subject = match from(TextSource::Missing).count() - 1 {
                    0 => "is a scan or an image".into(),
                    more => format!("and {more} more are scans or images"),
                };
                format!("page {number}{place} {subject}, which only OCR can read")
            }
            (None, Some(page)) => format!("OCR found no text on page {}", page.number),
            // An empty file has nothing for a model, but its text is still its own.
            (None, None) => return Ok(()),
        };
        Err(Unreadable { cause, help, io: None })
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
