use std::io::{Cursor, Read, Write};

use halo_runtime::read::{self as reader, ErrorKind, Options};

use super::{fixture, pdf_with, read};
use crate::support::Sandbox;

/// The fixture with one of its parts changed.
pub fn with_part(name: &str, part: &str, change: impl Fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(Cursor::new(fixture(name))).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..old.len() {
        let (mut entry, mut bytes) = (old.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        new.start_file(entry.name().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
        new.write_all(&if entry.name().unwrap() == part { change(bytes) } else { bytes }).unwrap();
    }
    new.finish().unwrap().into_inner()
}

#[test]
fn a_truncated_file_is_refused_and_not_read_in_part() {
    for name in ["invoice.pdf", "contract.docx", "orders.xlsx", "deck.pptx", "scan.png", "scan.jpg", "scan.webp"] {
        let bytes = fixture(name);
        read(name, &bytes[..bytes.len() * 3 / 4]).exits(1).says(&format!("cannot read {name}: it is truncated"));
        read(name, "").exits(1).says("it is empty");
    }
}

#[test]
fn a_corrupt_slide_or_page_is_not_skipped() {
    let deck = with_part("deck.pptx", "ppt/slides/slide3.xml", |part| part[..part.len() / 2].into());
    read("a.pptx", deck).exits(1).says("ppt/slides/slide3.xml: it is");
    read("a.pdf", pdf_with(1, "", "/Filter /FlateDecode", &[0xFF; 100])).exits(1).says("it is damaged");

    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(b"BT /F 10 Tf 50 700 Td (Pay 100) Tj ET").unwrap();
    let altered: Vec<_> =
        encoder.finish().unwrap().iter().map(|&byte| if byte == b'1' { b'9' } else { byte }).collect();
    read("a.pdf", pdf_with(1, "", "/Filter /FlateDecode", &altered)).exits(1).says("object 3 is corrupt");
}

#[test]
fn an_encrypted_file_says_so() {
    read("a.pdf", fixture("locked.pdf")).exits(1).says("it is encrypted");
    let mail = "Subject: A\nContent-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nMIAG";
    read("a.eml", mail).exits(1).says("it is encrypted");
}

#[test]
fn a_mislabelled_file_says_what_it_is() {
    read("a.pdf", fixture("contract.docx")).exits(1).says("it is named as a PDF, but it is a Word file");
    read("a.docx", fixture("orders.xlsx")).exits(1).says("but it is an Excel file");
    read("a.txt", fixture("scan.png")).exits(1).says("but it is a PNG image");
    read("a.pdf", "<html>Not found</html>").exits(1).says("but it is text");
    read("a.eml", "Just a note").exits(1).says("it has no From, To or Subject header");
    read("a.txt", b"caf\xe9").exits(1).says("it is not UTF-8 text");
    read("a.bin", b"\0\x01").exits(1).says("a format that Halo does not read");
    Sandbox::new().halo(&["read", "absent.pdf"]).exits(2).says("cannot read absent.pdf");
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    read("a.pdf", pdf_with(10_001, "", "", b"")).exits(1).says("limit of 10000 pages");
    read("a.html", "<div>".repeat(100_000)).exits(1).says("limit of 2000 elements within elements");
    read("a.html", "<ul><li>".repeat(101)).exits(1).says("limit of 100 lists");
    read("a.html", "<div>".repeat(1900) + "Deep").exits(0);

    let mut jpeg = fixture("scan.jpg");
    let frame = jpeg.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0x30);
    read("a.jpg", jpeg).exits(1).says("limit of 120 million pixels, with an image of 12336 by 12336");

    let mut docx = fixture("contract.docx");
    let entry = docx.windows(4).rposition(|signature| signature == b"PK\x01\x02").unwrap();
    docx[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    read("a.docx", docx).exits(1).says("limit of 256 MiB unpacked");

    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("a.pdf")).unwrap().set_len(1 << 32).unwrap();
    sandbox.halo(&["read", "a.pdf"]).exits(1).says("limit of 256 MiB in a file");
}

#[test]
fn a_pdf_stream_is_measured_before_it_is_unpacked() {
    // A block that only repeats what came before can itself be repeated.
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    let mut block = || {
        encoder.write_all(&vec![b' '; 1 << 20]).and_then(|()| encoder.flush()).unwrap();
        std::mem::take(encoder.get_mut())
    };
    let bomb = [block(), block().repeat(400)].concat();
    let in_hex: String = bomb.iter().map(|byte| format!("{byte:02x}")).collect();
    let file = pdf_with(1, "", "/Filter [/ASCIIHexDecode /FlateDecode]", in_hex.as_bytes());
    read("a.pdf", file).exits(1).says("limit of 256 MiB unpacked");
}

/// Packs LZW codes, the first of which clears the table.
fn lzw(codes: impl Iterator<Item = usize>) -> Vec<u8> {
    let (mut bits, mut entries) = (String::new(), 0_usize);
    for code in codes {
        bits += &format!("{code:0width$b}", width = (258 + entries).ilog2() as usize + 1);
        entries = if code == 256 { 0 } else { entries + 1 };
    }
    bits += "0000000";
    bits.as_bytes().chunks_exact(8).map(|byte| byte.iter().fold(0, |sum, bit| sum << 1 | bit & 1)).collect()
}

#[test]
fn lzw_and_run_length_streams_are_measured_too() {
    let page = b"BT /F 10 Tf 50 700 Td (Pay 100) Tj ET";
    let packed = lzw([256].into_iter().chain(page.map(usize::from)).chain([257]));
    assert_eq!(read("a.pdf", pdf_with(1, "", "/Filter /LZWDecode", &packed)).exits(0).stdout, "Pay 100\n");

    // Each code gives one byte more than the last, which makes 7 MB before the table is full.
    let lzw_bomb = lzw((0..40).flat_map(|_| [256, 32].into_iter().chain(258..4090)));
    let run_bomb = [129; 1100];
    for kind in ["", "/Type /ObjStm", "/Width 1 /Height 1"] {
        for (filter, bomb) in [("/LZWDecode", &lzw_bomb[..]), ("[/RL /RL /RunLengthDecode]", &run_bomb)] {
            let file = pdf_with(1, "", &format!("/Filter {filter} {kind}"), bomb);
            read("a.pdf", file).exits(1).says("limit of 256 MiB unpacked");
        }
    }
}

#[test]
fn any_changed_byte_gives_text_or_an_error() {
    let options = Options { ocr: false, ..Options::default() };
    for name in ["invoice.pdf", "orders.xlsx"] {
        let whole = fixture(name);
        let refusals = (0..whole.len()).step_by(29).filter_map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x55;
            reader::read(name, &bytes, &options).err()
        });
        assert!(refusals.filter(|error| error.kind == ErrorKind::Damaged).count() > 0, "{name}");
    }
}
