//! A file's lines, whichever way they end.

use std::collections::VecDeque;
use std::io::{self, BufRead};

use crate::limits;

pub(super) struct Line {
    /// Counted from 1.
    pub number: u64,
    /// With its end. A line past the size limit is cut off a little after it.
    pub bytes: Vec<u8>,
}

pub(super) struct Lines<R> {
    reader: R,
    read: u64,
    put_back: VecDeque<Line>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, read: 0, put_back: VecDeque::new() }
    }

    pub fn next(&mut self) -> io::Result<Option<Line>> {
        if let Some(line) = self.put_back.pop_front() {
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let (taken, ender) = end.map_or((buffer.len(), None), |end| (end + 1, Some(buffer[end])));
            if bytes.len() <= limits::VALUE_BYTES {
                bytes.extend_from_slice(&buffer[..taken]);
            }
            self.reader.consume(taken);
            if ender == Some(b'\r') && self.reader.fill_buf()?.first() == Some(&b'\n') {
                bytes.push(b'\n');
                self.reader.consume(1);
            }
            if ender.is_some() || taken == 0 {
                break;
            }
        }
        self.read += 1;
        if self.read == 1 && bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..'\u{feff}'.len_utf8());
        }
        Ok((!bytes.is_empty()).then_some(Line { number: self.read, bytes }))
    }

    /// They come again, in this order, before any other.
    pub fn put_back(&mut self, lines: Vec<Line>) {
        lines.into_iter().rev().for_each(|line| self.put_back.push_front(line));
    }
}

pub(super) fn decode(bytes: Vec<u8>) -> Result<String, String> {
    if bytes.len() > limits::VALUE_BYTES {
        return Err(too_long());
    }
    String::from_utf8(bytes).map_err(|_| "the row is not UTF-8 text; save the file as UTF-8".into())
}

pub(super) fn too_long() -> String {
    format!("the row is longer than the limit of {} MiB", limits::VALUE_BYTES >> 20)
}
