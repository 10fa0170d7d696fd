//! A file's text as the editor addresses it: by URI, line and UTF-16 column.

use std::path::PathBuf;

use lsp_types::{Position, Range, TextDocumentContentChangeEvent, Uri};
use url::Url;

use crate::check::lines::{Lines, Unit};

pub struct Text {
    pub content: String,
    lines: Lines,
}

impl Text {
    pub fn new(content: String) -> Self {
        Self { lines: Lines::new(&content, Unit::Utf16), content }
    }

    pub fn offset(&self, position: Position) -> usize {
        self.lines.offset(&self.content, position.line, position.character)
    }

    pub fn position(&self, offset: usize) -> Position {
        let (line, column) = self.lines.line_and_column(offset);
        Position::new(line, column)
    }

    pub fn range(&self, bytes: std::ops::Range<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    pub fn apply(&mut self, change: TextDocumentContentChangeEvent) {
        let bytes = change.range.map_or(0..self.content.len(), |range| {
            let start = self.offset(range.start);
            start..self.offset(range.end).max(start)
        });
        self.content.replace_range(bytes, &change.text);
        self.lines = Lines::new(&self.content, Unit::Utf16);
    }
}

pub fn file_path(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub fn file_uri(path: &str) -> Option<Uri> {
    // `Url` leaves these as they are, but a URI may not hold them.
    let escapes = [('[', "%5B"), (']', "%5D"), ('|', "%7C"), ('^', "%5E")];
    let url = String::from(Url::from_file_path(path).ok()?);
    escapes.into_iter().fold(url, |url, (character, escape)| url.replace(character, escape)).parse().ok()
}
