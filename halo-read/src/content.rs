//! A page as a format's reader gives it, before OCR.

use crate::picture::Picture;

#[derive(Default)]
pub struct Content {
    pub text: String,
    /// What the page looks like, where that is known.
    pub pictures: Vec<Picture>,
    /// Whether the pictures may show text that `text` lacks.
    pub needs_ocr: bool,
    pub attachment: Option<String>,
}

impl Content {
    pub fn text(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn scan(text: String, pictures: Vec<Picture>) -> Self {
        Self { text, pictures, needs_ocr: true, attachment: None }
    }
}

/// Where a page's text came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextSource {
    /// The file holds it. A blank page is one of these.
    File,
    /// OCR read it from the page's picture.
    Ocr,
    /// The page is a picture in which OCR found no words, such as a photograph or handwriting.
    Wordless,
    /// The page is a picture, and OCR is off or not installed. Its range holds at most a stamp or a caption.
    Missing,
}
