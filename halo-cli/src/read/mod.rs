//! `halo read`: prints the text that a model would be given for a document.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use halo_runtime::read::{self, Extracted, Options, ReadError, TextSource, limits};
use serde::Serialize;

use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  halo read invoice.pdf")]
pub struct Args {
    /// A PDF, DOCX, XLSX, PPTX, HTML, EML, Markdown, text, PNG, JPEG or WebP file
    file: PathBuf,
    /// Print one JSON object with the text, and where each page is in it
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    text: &'a str,
    pages: Vec<Page<'a>>,
}

/// `start` and `end` count code points, as evidence does.
#[derive(Serialize)]
struct Page<'a> {
    number: usize,
    start: usize,
    end: usize,
    ocr: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    attachment: Option<&'a str>,
}

pub fn main(args: Args) -> Exit {
    let name = args.file.to_string_lossy();
    let unreadable = |ReadError { message, help, .. }| CliError {
        help,
        ..CliError::failed(format!("cannot read {name}: {message}"))
    };
    if let Ok(metadata) = args.file.metadata() {
        limits::check_file_size(metadata.len()).map_err(unreadable)?;
    }
    let bytes = load(&args.file).map_err(|error| CliError::usage(format!("cannot read {name}: {error}")))?;
    let document = read::read(&name, &bytes, &Options::from_env()).map_err(unreadable)?;
    document.require_text().map_err(unreadable)?;
    for page in document.pages.iter().filter(|page| page.source == TextSource::Wordless) {
        console::labelled("warning", &format!("page {} is a picture in which OCR found no text", page.number));
    }
    if args.json {
        console::out_json(&report(&document))?;
    } else {
        console::out(&document.text)?;
        console::out(if document.text.is_empty() || document.text.ends_with('\n') { "" } else { "\n" })?;
    }
    Ok(0)
}

/// A pipe has no size to check, so this stops one byte past the limit.
fn load(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn report(document: &Extracted) -> Report<'_> {
    let (mut counted_bytes, mut code_points) = (0, 0);
    let mut position = |byte: usize| {
        code_points += document.text[counted_bytes..byte].chars().count();
        counted_bytes = byte;
        code_points
    };
    let pages = document.pages.iter().map(|page| Page {
        number: page.number,
        start: position(page.range.start),
        end: position(page.range.end),
        ocr: page.source != TextSource::File,
        attachment: page.attachment.as_deref(),
    });
    Report { text: &document.text, pages: pages.collect() }
}
