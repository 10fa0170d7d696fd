//! Decodes a file to UTF-8, and splits it into lines that end in LF, CR or CRLF.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::str::FromStr;

use encoding_rs::DecoderResult;
use halo_core::{ErrorKind, Failure, limits};

use crate::store::{Error, Result};

const CHUNK_BYTES: usize = 1 << 16;

/// The text encoding of an input file. A byte order mark in the file takes precedence.
#[derive(Clone, Copy)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        encoding.map(Self).ok_or("name an encoding such as windows-1252, latin1, macintosh, shift_jis, gbk or utf-16le")
    }
}

/// A temporary UTF-8 copy of the input. It can be read many times, and does not change while the batch runs.
pub(super) struct Text {
    pub name: String,
    copy: File,
}

pub(super) fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::Invalid(Box::new(Failure::new(ErrorKind::InputError, format!("cannot read `{name}`: {error}"))))
}

impl Text {
    pub fn empty(name: &str) -> Result<Self> {
        let copy = tempfile::tempfile().map_err(|error| uncopied(name, &error))?;
        Ok(Self { name: name.into(), copy })
    }

    pub fn decode(name: &str, mut bytes: impl BufRead, encoding: Option<Encoding>) -> Result<Self> {
        let text = Self::empty(name)?;
        let mut decoder = encoding.map_or(encoding_rs::UTF_8, |encoding| encoding.0).new_decoder();
        let mut decoded = String::with_capacity(CHUNK_BYTES);
        loop {
            let chunk = bytes.fill_buf().map_err(|error| unreadable(name, &error))?;
            let is_last = chunk.is_empty();
            let (result, read) = decoder.decode_to_string_without_replacement(chunk, &mut decoded, is_last);
            bytes.consume(read);
            text.append(&decoded)?;
            decoded.clear();
            match result {
                DecoderResult::Malformed(..) => return Err(text.malformed_at_end(decoder.encoding().name())?),
                DecoderResult::InputEmpty if is_last => return Ok(text),
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
        }
    }

    fn malformed_at_end(&self, encoding: &str) -> Result<Error> {
        self.append("\u{fffd}")?;
        let (mut lines, mut number) = (self.lines()?, 0);
        while let Some(line) = lines.next()? {
            number = line.number;
        }
        Ok(Error::invalid(
            format!("line {number} of `{}` is not {encoding} text", self.name),
            "name the file's encoding, as in `--encoding windows-1252`, or save it as UTF-8",
        ))
    }

    pub fn append(&self, text: &str) -> Result<()> {
        (&self.copy).write_all(text.as_bytes()).map_err(|error| uncopied(&self.name, &error))
    }

    /// Reads from the start. All readers share one file position, so use only one at a time.
    pub fn reader(&self) -> Result<BufReader<File>> {
        let file = self.copy.try_clone().and_then(|mut file| file.rewind().map(|()| file));
        Ok(BufReader::with_capacity(CHUNK_BYTES, file.map_err(|error| unreadable(&self.name, &error))?))
    }

    pub fn lines(&self) -> Result<Lines> {
        Ok(Lines { name: self.name.clone(), reader: self.reader()?, read: 0, put_back: VecDeque::new() })
    }
}

pub(super) fn uncopied(name: &str, error: &io::Error) -> Error {
    Error::Storage(format!("cannot copy `{name}` to `{}`: {error}", std::env::temp_dir().display()))
}

pub(super) struct Line {
    /// Counted from 1.
    pub number: u64,
    /// The text, including its line ending. A line over the size limit is truncated a little past the limit.
    pub bytes: Vec<u8>,
}

pub(super) struct Lines {
    name: String,
    reader: BufReader<File>,
    read: u64,
    put_back: VecDeque<Line>,
}

impl Lines {
    pub fn next(&mut self) -> Result<Option<Line>> {
        match self.put_back.pop_front() {
            Some(line) => Ok(Some(line)),
            None => self.read_line().map_err(|error| unreadable(&self.name, &error)),
        }
    }

    /// The next line that is not blank.
    pub fn next_filled(&mut self) -> Result<Option<Line>> {
        loop {
            match self.next()? {
                Some(line) if line.bytes.trim_ascii().is_empty() => {}
                other => return Ok(other),
            }
        }
    }

    fn read_line(&mut self) -> io::Result<Option<Line>> {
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
        // Concatenated files may each start with a byte order mark.
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..'\u{feff}'.len_utf8());
        }
        Ok((!bytes.is_empty()).then_some(Line { number: self.read, bytes }))
    }

    /// Pushes lines back, so that they are returned next, in this order.
    pub fn put_back(&mut self, lines: Vec<Line>) {
        lines.into_iter().rev().for_each(|line| self.put_back.push_front(line));
    }
}

pub(super) fn within_limit(bytes: Vec<u8>) -> Result<String, String> {
    if bytes.len() > limits::VALUE_BYTES {
        return Err(too_long());
    }
    String::from_utf8(bytes).map_err(|error| error.to_string())
}

pub(super) fn too_long() -> String {
    format!("the row is longer than the limit of {} MiB", limits::VALUE_BYTES >> 20)
}
