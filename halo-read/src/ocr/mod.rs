//! Fills in the text of the pages that are pictures.

mod tesseract;
mod words;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use crate::content::{Content, TextSource};
use crate::error::Result;
use crate::{guard, markup, picture};

/// Each page at work takes about 200 MiB, here and in Tesseract.
const MOST_PAGES_AT_ONCE: usize = 4;

#[derive(Debug, Clone)]
pub struct Options {
    /// Whether to run `tesseract`, if it is on the `PATH`.
    pub ocr: bool,
    /// Tesseract's names for the languages, such as `deu+eng`. Its default is English.
    pub ocr_languages: Option<String>,
    /// For each page.
    pub ocr_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { ocr: true, ocr_languages: None, ocr_timeout: Duration::from_secs(120) }
    }
}

impl Options {
    /// The defaults, with the languages in `HALO_OCR_LANGUAGES`.
    pub fn from_env() -> Self {
        Self { ocr_languages: std::env::var("HALO_OCR_LANGUAGES").ok().filter(|it| !it.is_empty()), ..Self::default() }
    }
}

/// Gives each page's source.
pub fn complete(pages: &mut [Content], options: &Options) -> Result<Vec<TextSource>> {
    let mut sources = vec![TextSource::File; pages.len()];
    let scans: Vec<_> = pages.iter().enumerate().filter(|(_, page)| page.needs_ocr).collect();
    if scans.is_empty() {
        return Ok(sources);
    }
    let options = Some(options).filter(|options| options.ocr && tesseract::is_installed());
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        while let Some((index, page)) = scans.get(next.fetch_add(1, Ordering::Relaxed)) {
            let outcome = recognize(page, options).inspect_err(|_| next.store(scans.len(), Ordering::Relaxed));
            done.push((*index, outcome.map_err(|error| error.within(format_args!("page {}", index + 1)))?));
        }
        Ok(done)
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_PAGES_AT_ONCE).min(scans.len());
    let outcomes: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| guard::spawn(scope, work)).collect();
        workers.into_iter().map(|wait| wait()).collect()
    });
    for done in outcomes {
        for (index, (source, text)) in done? {
            sources[index] = source;
            let new_lines = lines_not_in(&pages[index].text, &text);
            markup::append(&mut pages[index].text, &new_lines);
        }
    }
    Ok(sources)
}

fn recognize(page: &Content, options: Option<&Options>) -> Result<(TextSource, String)> {
    let (mut source, mut text) = (TextSource::File, String::new());
    for picture in &page.pictures {
        match options {
            Some(options) => {
                let image = picture.for_ocr()?;
                if !picture::is_blank(&image) {
                    markup::append(&mut text, &words::text(&tesseract::words(&image, options)?));
                    source = if text.is_empty() { TextSource::Wordless } else { TextSource::Ocr };
                }
            }
            None if picture.is_blank()? => {}
            None => return Ok((TextSource::Missing, text)),
        }
    }
    Ok((source, text))
}

/// The picture of a stamped scan also shows the stamp, whose exact text the file has already given.
fn lines_not_in(known: &str, recognized: &str) -> String {
    let letters = |line: &str| line.chars().filter(|it| it.is_alphanumeric()).collect::<String>();
    let known: Vec<_> = known.lines().map(letters).filter(|line| !line.is_empty()).collect();
    recognized.lines().filter(|line| !known.contains(&letters(line))).collect::<Vec<_>>().join("\n").trim().into()
}
