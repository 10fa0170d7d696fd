//! Reads the text of a PDF, an Office file, a web page, a mail, a text file or an image.
//!
//! Everything here blocks. It opens no file and no connection, and the only program that it starts is `tesseract`.
#![forbid(unsafe_code)]

mod content;
mod error;
mod format;
mod guard;
mod html;
mod layout;
pub mod limits;
mod mail;
mod markup;
mod ocr;
mod office;
mod parse;
mod pdf;
mod picture;
mod text;

use std::ops::Range;

use content::Content;
pub use content::TextSource;
use error::Result;
pub use error::{ErrorKind, ReadError};
use format::Format;
pub use ocr::Options;

/// A document's text, and where each page is in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Extracted {
    pub media_type: &'static str,
    /// The pages in order, with an empty line between them.
    pub text: String,
    /// A PDF's pages, a deck's slides, a workbook's sheets, or a mail's body and then its attachments' pages.
    /// Any other document is one page.
    pub pages: Vec<Page>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    /// From 1.
    pub number: usize,
    /// The page's bytes in [`Extracted::text`].
    pub range: Range<usize>,
    pub source: TextSource,
    /// The name of the mail's attachment that the page belongs to.
    pub attachment: Option<String>,
}

/// A picture for a model that takes images.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PageImage {
    pub page: usize,
    /// `image/png` or `image/jpeg`.
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

/// Whether the name ends like a document's.
pub fn is_supported(name: &str) -> bool {
    Format::named(name).is_some()
}

/// Reads a document. The name's extension gives the format, and without a known one, the content does.
///
/// A scan that OCR is not there to read is no error, since a model may take it as an image. Its pages are
/// [`TextSource::Missing`].
pub fn read(name: &str, bytes: &[u8], options: &Options) -> Result<Extracted> {
    guard::run(|| {
        let format = Format::of(name, bytes)?;
        let mut contents = parse::pages(format, bytes)?;
        let sources = ocr::complete(&mut contents, options)?;
        let (mut text, mut pages) = (String::new(), Vec::new());
        for (Content { text: page_text, attachment, .. }, source) in contents.into_iter().zip(sources) {
            if !text.is_empty() && !page_text.is_empty() {
                text += "\n\n";
            }
            let range = text.len()..text.len() + page_text.len();
            text += &page_text;
            pages.push(Page { number: pages.len() + 1, range, source, attachment });
        }
        Ok(Extracted { media_type: format.media_type(), text, pages })
    })
}

/// Pictures of these pages: upright, at most 2,000 pixels a side and under 3.75 MB.
///
/// A PDF's page or an image gives one. An Office page with pictures and no text gives each of them, and any other
/// page gives none. So every page whose source is not [`TextSource::File`] has at least one.
pub fn page_images(name: &str, bytes: &[u8], numbers: &[usize]) -> Result<Vec<PageImage>> {
    guard::run(|| {
        let contents = parse::pages(Format::of(name, bytes)?, bytes)?;
        let mut images = Vec::new();
        for &page in numbers {
            let content = page.checked_sub(1).and_then(|index| contents.get(index));
            let content =
                content.ok_or_else(|| ReadError::new(ErrorKind::NoSuchPage, format!("it has no page {page}")))?;
            for picture in &content.pictures {
                let (media_type, bytes) = picture.for_model()?;
                images.push(PageImage { page, media_type, bytes });
            }
        }
        Ok(images)
    })
}
