//! Splits a response's bytes into JSON documents.
//!
//! One parser handles server-sent events, JSON Lines and a plain body, regardless of the content type:
//! servers answer a streaming request with any of them, and Gemini puts bare JSON between its events.
//! It splits only at line ends, so a character that spans two chunks stays intact.

use std::mem::take;

use super::surrogates::Surrogates;

use super::exchange::TransportError;

const OTHER_FIELDS: [&[u8]; 4] = [b":", b"event:", b"id:", b"retry:"];

pub(super) trait Split: Send {
    /// The documents that this chunk completes.
    fn split(&mut self, chunk: &[u8]) -> Result<Vec<Vec<u8>>, TransportError>;

    /// The documents that are left when the body ends. They may be truncated.
    fn rest(self: Box<Self>) -> Vec<Vec<u8>>;
}

#[derive(Default)]
pub(super) struct Frames {
    /// Whether to treat each line that looks like a JSON object as a document of its own.
    json_lines: bool,
    line: Vec<u8>,
    /// The `data:` lines of the current event.
    event: Vec<u8>,
    /// The lines that are not part of any event. They form one document, which is complete only when the body ends.
    bare: Vec<u8>,
    /// Whether the last line ended with a CR, so that an LF after it ends no other line.
    follows_cr: bool,
    surrogates: Surrogates,
}

impl Frames {
    pub fn new(json_lines: bool) -> Self {
        Self { json_lines, ..Self::default() }
    }
}

impl Split for Frames {
    fn split(&mut self, mut chunk: &[u8]) -> Result<Vec<Vec<u8>>, TransportError> {
        let mut documents = Vec::new();
        while let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) {
            self.line.extend_from_slice(&chunk[..end]);
            let ends_crlf = self.follows_cr && self.line.is_empty() && chunk[end] == b'\n';
            self.follows_cr = chunk[end] == b'\r';
            if !ends_crlf && let Some(document) = self.end_line() {
                self.surrogates.push(document, &mut documents);
            }
            chunk = &chunk[end + 1..];
        }
        self.line.extend_from_slice(chunk);
        Ok(documents)
    }

    fn rest(mut self: Box<Self>) -> Vec<Vec<u8>> {
        let last = self.end_line();
        let mut documents = Vec::new();
        for document in last.into_iter().chain([self.event, self.bare]).filter(|document| !document.is_empty()) {
            self.surrogates.push(document, &mut documents);
        }
        documents.extend(self.surrogates.finish());
        documents
    }
}

impl Frames {
    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
        let mut document = None;
        if line.is_empty() {
            document = Some(take(&mut self.event)).filter(|event| !event.is_empty());
        } else if let Some(data) = line.strip_prefix(b"data:") {
            append_line(&mut self.event, data.trim_ascii_start());
        } else if self.json_lines && self.bare.is_empty() && line.starts_with(b"{") && line.ends_with(b"}") {
            document = Some(line.into());
        } else if !OTHER_FIELDS.iter().any(|field| line.starts_with(field)) {
            append_line(&mut self.bare, line);
        }
        self.line.clear();
        document
    }
}

fn append_line(document: &mut Vec<u8>, line: &[u8]) {
    if !document.is_empty() {
        document.push(b'\n');
    }
    document.extend_from_slice(line);
}
