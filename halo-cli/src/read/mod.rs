//! `halo read`: prints the text that a model would be given for a document.

use std::path::PathBuf;

use halo_runtime::documents::{ReadPage, Reading, Unreadable};
use halo_runtime::read::TextSource;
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
    let document = Reading::of_file(&args.file).map_err(|Unreadable { cause, help, io }| {
        let message = format!("cannot read {}: {cause}", args.file.display());
        CliError { help, ..if io.is_some() { CliError::usage(message) } else { CliError::failed(message) } }
    })?;
    document.require_text()?;
    for ReadPage { page, .. } in document.pages.iter().filter(|placed| placed.page.source == TextSource::Wordless) {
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

fn report(document: &Reading) -> Report<'_> {
    let pages = document.pages.iter().map(|ReadPage { page, start, end }| Page {
        number: page.number,
        start: *start,
        end: *end,
        ocr: page.source != TextSource::File,
        attachment: page.attachment.as_deref(),
    });
    Report { text: &document.text, pages: pages.collect() }
}
