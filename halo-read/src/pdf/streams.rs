//! Measures a PDF's compressed streams, because the library unpacks them with no limit and ignores their errors.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use flate2::read::ZlibDecoder;
use hayro::hayro_syntax::object::{FromBytes, Object, Stream};
use hayro::hayro_syntax::{Filter, Pdf};
use memchr::memmem;

use super::filters;
use crate::error::{ReadError, Result};
use crate::limits::{self, UNPACKED_BYTES};

/// Deflate cannot shrink data further than this.
const GREATEST_RATIO: usize = 1032;
/// Some programs write a few stray bytes for an empty stream.
const EMPTY_BYTES: usize = 16;

/// The streams that hold the file's index and its objects are unpacked as soon as it is opened.
pub fn check_indexes(file: &[u8]) -> Result<()> {
    let (mut total, mut checked_to) = (0, 0);
    let mut kinds: Vec<_> = memmem::find_iter(file, b"/ObjStm").chain(memmem::find_iter(file, b"/XRef")).collect();
    kinds.sort_unstable();
    for kind in kinds {
        if kind < checked_to {
            continue;
        }
        let Some(keyword) = memmem::find(&file[kind..], b"stream") else { break };
        let start = memmem::rfind(&file[checked_to..kind], b"obj").map_or(checked_to, |at| checked_to + at);
        checked_to = kind + keyword + b"stream".len();
        let filters: Vec<_> = file[start..checked_to].split(|byte| *byte == b'/').filter_map(filter_named).collect();
        let data = &file[checked_to..];
        let mut data = data.strip_prefix(b"\r\n").or(data.strip_prefix(b"\n")).unwrap_or(data);
        total += if matches!(filters[..], [] | [Filter::FlateDecode]) {
            inflate(data.trim_ascii_start(), &mut io::sink()).0
        } else {
            data = &data[..memmem::find(data, b"endstream").unwrap_or(data.len())];
            checked_to += data.len();
            measure(data, &filters).bytes
        };
        limits::check_unpacked(total)?;
    }
    Ok(())
}

/// The filter whose name the text starts with.
fn filter_named(text: &[u8]) -> Option<Filter> {
    match text.split(|byte| !byte.is_ascii_alphanumeric()).next()? {
        b"FlateDecode" | b"Fl" => Some(Filter::FlateDecode),
        b"LZWDecode" | b"LZW" => Some(Filter::LzwDecode),
        b"RunLengthDecode" | b"RL" => Some(Filter::RunLengthDecode),
        b"ASCII85Decode" | b"A85" => Some(Filter::Ascii85Decode),
        b"ASCIIHexDecode" | b"AHx" => Some(Filter::AsciiHexDecode),
        _ => None,
    }
}

pub fn check_all(pdf: &Pdf) -> Result<()> {
    let mut total = 0;
    for object in pdf.objects() {
        let Object::Stream(stream) = object else { continue };
        // Images are unpacked one at a time, and only if their page is drawn.
        match (stream.dict().get(b"Width"), stream.dict().get(b"Height")) {
            (Some(width), Some(height)) => {
                limits::check_pixels(width, height)?;
                let is_only_deflated = matches!(stream.filters()[..], [Filter::FlateDecode]);
                if !is_only_deflated || stream.raw_data().len() * GREATEST_RATIO > UNPACKED_BYTES {
                    limits::check_unpacked(unpacked_size(&stream).0)?;
                }
            }
            _ => {
                let (bytes, is_corrupt) = unpacked_size(&stream);
                total += bytes;
                limits::check_unpacked(total)?;
                if stream.dict().contains_key(b"BBox") {
                    limits::check_page_bytes(bytes)?;
                }
                if is_corrupt && may_hold_text(&stream) {
                    return Err(ReadError::damaged(format_args!("object {} is corrupt", stream.obj_id().obj_number)));
                }
            }
        }
    }
    Ok(())
}

/// A page's instructions and a form's do. A font, a colour profile or metadata can be done without.
fn may_hold_text(stream: &Stream) -> bool {
    let has = |key: &str| stream.dict().contains_key(key.as_bytes());
    has("BBox") || !["Type", "Subtype", "Length1", "N"].into_iter().any(has)
}

fn is_undecodable(stream: &Stream) -> bool {
    stream.raw_data().len() > EMPTY_BYTES && !stream.decoded().is_ok_and(|data| !data.is_empty())
}

/// Also says whether the stream is corrupt.
fn unpacked_size(stream: &Stream) -> (usize, bool) {
    let Measure { bytes, has_error, has_header } = measure(&stream.raw_data(), &stream.filters());
    // The library also takes Deflate data that lacks its header, and so has no checksum.
    (bytes, bytes <= UNPACKED_BYTES && has_error && (has_header || is_undecodable(stream)))
}

#[derive(Default)]
struct Measure {
    /// The most that any of the filters gives.
    bytes: usize,
    /// Whether Deflate data is corrupt, and whether it starts as it should.
    has_error: bool,
    has_header: bool,
}

/// LZW has two variants. The wrong one soon meets a code that it does not know, so the larger measure is the true one.
fn measure(data: &[u8], filters: &[Filter]) -> Measure {
    let usual = measure_variant(data, filters, true);
    if usual.bytes > UNPACKED_BYTES || !filters.contains(&Filter::LzwDecode) {
        return usual;
    }
    std::cmp::max_by_key(measure_variant(data, filters, false), usual, |measure| measure.bytes)
}

fn measure_variant(data: &[u8], filters: &[Filter], early_change: bool) -> Measure {
    let (mut measure, mut data) = (Measure::default(), Cow::from(data));
    for (index, filter) in filters.iter().enumerate() {
        data = Cow::from(match filter {
            Filter::Ascii85Decode | Filter::AsciiHexDecode => decode_text(&data, *filter).unwrap_or_default(),
            Filter::LzwDecode => filters::lzw(&data, early_change),
            Filter::RunLengthDecode => filters::run_length(&data),
            Filter::FlateDecode => {
                let mut kept = Vec::new();
                let is_last = index + 1 == filters.len();
                let (bytes, has_error) =
                    if is_last { inflate(&data, &mut io::sink()) } else { inflate(&data, &mut kept) };
                measure.bytes = measure.bytes.max(bytes);
                if has_error && !measure.has_error {
                    (measure.has_error, measure.has_header) = (true, has_zlib_header(&data));
                }
                kept
            }
            _ => break,
        });
        measure.bytes = measure.bytes.max(data.len());
        if measure.bytes > UNPACKED_BYTES {
            break;
        }
    }
    measure.bytes = measure.bytes.max(data.len());
    measure
}

fn has_zlib_header(data: &[u8]) -> bool {
    matches!(*data, [method, flags, ..] if method & 15 == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}

/// The library applies only all of a stream's filters, so it is given a stream that has just this one.
fn decode_text(text: &[u8], encoding: Filter) -> Option<Vec<u8>> {
    let name = if encoding == Filter::Ascii85Decode { "ASCII85Decode" } else { "ASCIIHexDecode" };
    let start = format!("<< /Length {} /Filter /{name} >>\nstream\n", text.len());
    let object = [start.as_bytes(), text, b"\nendstream"].concat();
    Some(Stream::from_bytes(&object)?.decoded().ok()?.into_owned())
}

/// Unpacks to just past the limit, and gives the size and whether the data is corrupt.
/// Some programs leave out the checksum, so an early end does not count.
fn inflate(data: &[u8], output: &mut impl Write) -> (usize, bool) {
    let most = UNPACKED_BYTES as u64 + 1;
    let mut limited = ZlibDecoder::new(data).take(most);
    let is_corrupt = io::copy(&mut limited, output).is_err_and(|error| error.kind() != io::ErrorKind::UnexpectedEof);
    ((most - limited.limit()) as usize, is_corrupt)
}
