//! The most that a document may hold. A mail shares the totals with its attachments.

use crate::error::{ReadError, Result};

pub const FILE_BYTES: usize = 256 << 20;
/// An Office file's parts, a PDF's drawing instructions, or any one of a PDF's streams, once decompressed.
pub const UNPACKED_BYTES: usize = 256 << 20;
pub const TEXT_BYTES: usize = 64 << 20;
pub const PAGES: usize = 10_000;
/// Of one image. An A3 page scanned at 600 dpi has 70 million.
pub const PIXELS: u64 = 120_000_000;
/// The drawing instructions of one page or form of a PDF. A shape takes up to 50 times their size in memory.
pub const PAGE_BYTES: usize = 32 << 20;
/// Characters, lines and images on one page of a PDF.
pub const PAGE_MARKS: usize = 2_000_000;
/// Elements and texts in a web page, or in one part of an Office file.
pub const NODES: usize = 2_000_000;
/// Elements within elements in a web page.
pub const HTML_DEPTH: usize = 2_000;
/// Lists, quotations and tables within each other in a web page. Each level copies the text inside it.
pub const HTML_BLOCK_DEPTH: usize = 100;
/// A mail's parts that hold other parts.
pub const MAIL_CONTAINERS: usize = 10_000;
/// Mails attached to mails.
pub const MAIL_DEPTH: usize = 20;

/// What one document has used so far.
#[derive(Default)]
pub(crate) struct Budget {
    unpacked_bytes: usize,
    text_bytes: usize,
    pages: usize,
}

impl Budget {
    pub fn unpack(&mut self, bytes: usize) -> Result<()> {
        self.unpacked_bytes = self.unpacked_bytes.saturating_add(bytes);
        check_unpacked(self.unpacked_bytes)
    }

    pub fn add_text(&mut self, text: &str) -> Result<()> {
        self.text_bytes += text.len();
        check_text(self.text_bytes)
    }

    pub fn add_pages(&mut self, pages: usize) -> Result<()> {
        self.pages += pages;
        check(self.pages, PAGES, "pages")
    }
}

pub(crate) fn check(count: usize, limit: usize, unit: &str) -> Result<()> {
    if count > limit { Err(ReadError::past_limit(format_args!("{limit} {unit}"))) } else { Ok(()) }
}

pub(crate) fn check_unpacked(bytes: usize) -> Result<()> {
    check(bytes.div_ceil(1 << 20), UNPACKED_BYTES >> 20, "MiB unpacked")
}

pub(crate) fn check_page_bytes(bytes: usize) -> Result<()> {
    check(bytes.div_ceil(1 << 20), PAGE_BYTES >> 20, "MiB of drawing instructions on a page")
}

pub(crate) fn check_text(bytes: usize) -> Result<()> {
    check(bytes.div_ceil(1 << 20), TEXT_BYTES >> 20, "MiB of text")
}

/// Lets a caller refuse a file by its size, before loading it.
pub fn check_file_size(bytes: u64) -> Result<()> {
    check(usize::try_from(bytes.div_ceil(1 << 20)).unwrap_or(usize::MAX), FILE_BYTES >> 20, "MiB in a file")
}

pub(crate) fn check_pixels(width: u32, height: u32) -> Result<()> {
    if u64::from(width) * u64::from(height) > PIXELS {
        let limit = format_args!("{} million pixels, with an image of {width} by {height}", PIXELS / 1_000_000);
        return Err(ReadError::past_limit(limit));
    }
    Ok(())
}
