//! Tells a file's format, and holds its name to its content.

use std::io::Cursor;
use std::path::Path;

use image::ImageFormat;

use crate::error::{ErrorKind, ReadError, Result};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Pdf,
    Docx,
    Xlsx,
    Pptx,
    Html,
    Mail,
    Markdown,
    Text,
    Png,
    Jpeg,
    Webp,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        Some(match Path::new(name).extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "pdf" => Self::Pdf,
            "docx" | "docm" => Self::Docx,
            "xlsx" | "xlsm" => Self::Xlsx,
            "pptx" | "pptm" => Self::Pptx,
            "html" | "htm" | "xhtml" => Self::Html,
            "eml" => Self::Mail,
            "md" | "markdown" => Self::Markdown,
            "txt" | "text" => Self::Text,
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "webp" => Self::Webp,
            _ => return None,
        })
    }

    pub fn of(name: &str, bytes: &[u8]) -> Result<Self> {
        limits::check_file_size(bytes.len() as u64)?;
        let mislabelled = |named: Self, found: &str| {
            ReadError::new(ErrorKind::Mislabelled, format!("it is named as {}, but it is {found}", named.description()))
        };
        match (Self::named(name), Self::by_signature(bytes)?) {
            (Some(named), Some(found)) if named != found => {
                Err(mislabelled(named, found.description()).with_help("give it the right extension"))
            }
            (_, Some(found)) => Ok(found),
            (Some(named @ (Self::Markdown | Self::Text | Self::Html)), None) => Ok(named),
            (Some(_), None) if bytes.is_empty() => Err(ReadError::new(ErrorKind::Damaged, "it is empty")),
            (Some(Self::Mail), None) => Ok(Self::Mail),
            // Some servers put a few lines before the header, and viewers allow that.
            (Some(Self::Pdf), None) if bytes.windows(5).take(1024).any(|start| start == b"%PDF-") => Ok(Self::Pdf),
            (Some(named), None) => Err(mislabelled(named, if is_text(bytes) { "text" } else { "something else" })),
            (None, None) if is_text(bytes) => Ok(Self::Text),
            (None, None) => Err(unsupported("in a format that Halo does not read")),
        }
    }

    /// The formats that are text have no signature.
    pub fn by_signature(bytes: &[u8]) -> Result<Option<Self>> {
        Ok(match bytes {
            [b'%', b'P', b'D', b'F', b'-', ..] => Some(Self::Pdf),
            [b'P', b'K', 3, 4, ..] => Some(Self::of_archive(bytes)?),
            [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                return Err(match anydoc::to_document(bytes, anydoc::Format::Docx) {
                    Err(anydoc::ConvertError::Encrypted) => ReadError::encrypted(),
                    _ => unsupported("in an old Office format, such as DOC, XLS, PPT or MSG"),
                });
            }
            [b'{', b'\\', b'r', b't', b'f', ..] => return Err(unsupported("an RTF file")),
            _ => Self::of_image(bytes),
        })
    }

    pub fn of_image(bytes: &[u8]) -> Option<Self> {
        match image::guess_format(bytes).ok()? {
            ImageFormat::Png => Some(Self::Png),
            ImageFormat::Jpeg => Some(Self::Jpeg),
            ImageFormat::WebP => Some(Self::Webp),
            _ => None,
        }
    }

    fn of_archive(bytes: &[u8]) -> Result<Self> {
        // An archive's index is at its end.
        let archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|_| ReadError::truncated())?;
        let format = archive.file_names().find_map(|name| match name.split_once('/')?.0 {
            "word" => Some(Self::Docx),
            "xl" => Some(Self::Xlsx),
            "ppt" => Some(Self::Pptx),
            _ => None,
        });
        format.ok_or_else(|| unsupported("a ZIP archive, and not a Word, Excel or PowerPoint file"))
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Pdf => "application/pdf",
            Self::Docx => "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            Self::Pptx => "application/vnd.openxmlformats-officedocument.presentationml.presentation",
            Self::Html => "text/html",
            Self::Mail => "message/rfc822",
            Self::Markdown => "text/markdown",
            Self::Text => "text/plain",
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Webp => "image/webp",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Pdf => "a PDF",
            Self::Docx => "a Word file",
            Self::Xlsx => "an Excel file",
            Self::Pptx => "a PowerPoint file",
            Self::Html => "a web page",
            Self::Mail => "a mail",
            Self::Markdown => "Markdown",
            Self::Text => "text",
            Self::Png => "a PNG image",
            Self::Jpeg => "a JPEG image",
            Self::Webp => "a WebP image",
        }
    }
}

fn is_text(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_some() || !bytes.contains(&0) && str::from_utf8(bytes).is_ok()
}

fn unsupported(what: &str) -> ReadError {
    ReadError::new(ErrorKind::Unsupported, format!("it is {what}"))
        .with_help("save it as PDF, DOCX, XLSX, PPTX, HTML, EML, Markdown, text, PNG, JPEG or WebP")
}
