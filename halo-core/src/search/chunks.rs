//! Turns what `add` is given into the chunks that are stored.

use std::collections::HashSet;

use text_splitter::ChunkConfig;

use crate::digest::{Digest, Hasher};
use crate::document::Document;
use crate::eval::split_text;
use crate::value::Value;

/// In characters. That much English about fills the default encoder's window of 256 tokens.
const SIZE: usize = 1000;
const OVERLAP: usize = 100;

/// Where a chunk starts in its document. A string's chunks have neither field.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub page: Option<i64>,
    /// In code points.
    pub start: Option<i64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Chunk {
    pub text: String,
    pub place: Place,
}

impl Chunk {
    /// Of the text alone, so that a chunk keeps its vector when it moves.
    pub fn digest(&self) -> Digest {
        Hasher::digest([self.text.as_bytes()])
    }
}

/// Each distinct chunk that is not blank. What the program has split already, into a list or with `chunks`, stays whole.
pub fn chunks_of(value: &Value) -> Result<Vec<Chunk>, String> {
    let mut chunks = Vec::new();
    let unplaced = |text: &str| Chunk { text: text.into(), place: Place::default() };
    for item in value.as_array().unwrap_or(std::slice::from_ref(value)) {
        match (item.as_str(), Document::of(item)) {
            (Some(text), _) if value.as_array().is_some() => chunks.push(unplaced(text)),
            (Some(text), _) => chunks.extend(split(text).into_iter().map(|(_, text)| unplaced(text))),
            (None, Some(document)) => {
                document.require_text().map_err(|failure| failure.message)?;
                add_document(&mut chunks, &document);
            }
            (None, None) => return Err(format!("`text` has to be strings or documents, not {}", item.describe())),
        }
    }
    let mut seen = HashSet::new();
    chunks.retain(|chunk| !chunk.text.trim().is_empty() && seen.insert((chunk.digest(), chunk.place)));
    Ok(chunks)
}

fn add_document(chunks: &mut Vec<Chunk>, document: &Document) {
    let placed = |text: &str, page: Option<usize>, start: usize| {
        let place = Place { page: page.and_then(|page| page.try_into().ok()), start: start.try_into().ok() };
        Chunk { text: text.into(), place }
    };
    if document.source.is_some() {
        return chunks.push(placed(document.text, document.pages.first().map(|page| page.number), document.start));
    }
    // Each page is split by itself, so that all of a hit is on the page that it names.
    let pages = document.pages.iter().map(|page| (page.text, Some(page.number), page.start));
    for (text, page, start) in pages.chain(document.pages.is_empty().then_some((document.text, None, document.start))) {
        chunks.extend(split(text).into_iter().map(|(offset, text)| placed(text, page, start.saturating_add(offset))));
    }
}

/// Pieces that are short enough to embed, each with its offset in code points.
pub fn split(text: &str) -> Vec<(usize, &str)> {
    ChunkConfig::new(SIZE).with_overlap(OVERLAP).map(|config| split_text(config, text)).unwrap_or_default()
}
