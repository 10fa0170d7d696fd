//! Measures a PDF's compressed streams, because the library unpacks them with no limit and ignores their errors.

use std::io::{self, Read};

use flate2::read::ZlibDecoder;
use hayro::hayro_syntax::object::{FromBytes, Object, Stream};
use hayro::hayro_syntax::{Filter, Pdf};
use memchr::memmem;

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
        checked_to = kind + keyword + b"stream".len();
        total += size(ZlibDecoder::new(file[checked_to..].trim_ascii_start())).0;
        limits::check_unpacked(total)?;
    }
    Ok(())
}

pub fn check_all(pdf: &Pdf) -> Result<()> {
    let mut total = 0;
    for object in pdf.objects() {
        let Object::Stream(stream) = object else { continue };
        // Images are unpacked one at a time, and only if their page is drawn.
        match (stream.dict().get(b"Width"), stream.dict().get(b"Height")) {
            (Some(width), Some(height)) => {
                limits::check_pixels(width, height)?;
                if stream.raw_data().len() * GREATEST_RATIO > UNPACKED_BYTES {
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
    let (mut raw, mut filters) = (stream.raw_data(), stream.filters().into_iter().peekable());
    while let Some(text_encoding) = filters.next_if(|it| matches!(it, Filter::Ascii85Decode | Filter::AsciiHexDecode)) {
        raw = decode_text(&raw, text_encoding).unwrap_or_default().into();
    }
    let mut data: Box<dyn Read> = Box::new(&raw[..]);
    while filters.next_if_eq(&Filter::FlateDecode).is_some() {
        data = Box::new(ZlibDecoder::new(data));
    }
    let (bytes, has_error) = size(data);
    // The library also takes Deflate data that lacks its header, and so has no checksum.
    let has_header =
        matches!(raw[..], [method, flags, ..] if method & 15 == 8 && u16::from_be_bytes([method, flags]) % 31 == 0);
    (bytes, has_error && (has_header || is_undecodable(stream)))
}

/// The library applies only all of a stream's filters, so it is given a stream that has just this one.
fn decode_text(text: &[u8], encoding: Filter) -> Option<Vec<u8>> {
    let name = if encoding == Filter::Ascii85Decode { "ASCII85Decode" } else { "ASCIIHexDecode" };
    let start = format!("<< /Length {} /Filter /{name} >>\nstream\n", text.len());
    let object = [start.as_bytes(), text, b"\nendstream"].concat();
    Some(Stream::from_bytes(&object)?.decoded().ok()?.into_owned())
}

/// Counts to just past the limit without keeping anything, and says whether the data is corrupt.
/// Some programs leave out the checksum, so an early end does not count.
fn size(data: impl Read) -> (usize, bool) {
    let most = UNPACKED_BYTES as u64 + 1;
    let mut limited = data.take(most);
    let is_corrupt =
        io::copy(&mut limited, &mut io::sink()).is_err_and(|error| error.kind() != io::ErrorKind::UnexpectedEof);
    ((most - limited.limit()) as usize, is_corrupt)
}
