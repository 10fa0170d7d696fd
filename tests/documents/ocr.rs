use std::os::unix::fs::PermissionsExt;

use halo_runtime::read::{self as reader, Options, TextSource};

use super::{fixture, pages, read};
use crate::support::Sandbox;

const SCANS: [&str; 5] = ["scan.png", "scan.jpg", "scan.webp", "scan.docx", "scan.pdf"];

#[test]
fn without_tesseract_the_error_names_the_page_and_what_to_install() {
    for (name, page) in SCANS.into_iter().zip([1, 1, 1, 1, 2]) {
        let outcome = read(name, fixture(name)).exits(1).says(&format!("no text on page {page} of `{name}`"));
        assert_eq!(outcome.says("apt install tesseract-ocr").stdout, "");
    }
}

#[test]
fn without_ocr_a_scan_can_still_be_shown_to_a_model() {
    let document = reader::read("a.pdf", &fixture("scan.pdf"), &Options { ocr: false, ..Options::default() }).unwrap();
    let sources: Vec<_> = document.pages.iter().map(|page| page.source).collect();
    assert_eq!(sources, [TextSource::File, TextSource::Missing]);

    // The JPEG is stored on its side.
    for (name, page, width) in [("scan.pdf", 2, 2000_u32), ("scan.jpg", 1, 1241), ("scan.docx", 1, 1241)] {
        let [image] = &reader::page_images(name, &fixture(name), &[page]).unwrap()[..] else { panic!("{name}") };
        assert_eq!((image.page, image.media_type), (page, "image/png"));
        assert_eq!(image.bytes[16..20], width.to_be_bytes(), "{name}");
    }
    assert_eq!(reader::page_images("a.docx", &fixture("contract.docx"), &[1]).unwrap(), []);
    assert_eq!(reader::page_images("a.pdf", &fixture("scan.pdf"), &[3]).unwrap_err().message, "it has no page 3");
}

#[test]
fn a_failure_of_tesseract_is_reported_with_its_page() {
    let sandbox = Sandbox::new().file("bin/tesseract", "#!/bin/sh\necho no memory >&2\nexit 3\n");
    let programs = sandbox.path("bin");
    std::fs::set_permissions(programs.join("tesseract"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let outcome = sandbox.env("PATH", programs).file("a.png", fixture("scan.png")).halo(&["read", "a.png"]);
    outcome.exits(1).says("page 1: tesseract failed (exit status: 3): no memory");
}

#[test]
#[ignore = "needs tesseract"]
fn tesseract_reads_each_kind_of_scan_row_by_row() {
    for name in SCANS {
        let text = pages(name, fixture(name)).pop().unwrap();
        assert!(text.contains("| Blue widget | 12 | 5.00 | 1,200.50 |\n"), "{name}: {text}");
        assert!(text.ends_with("| Red widget | 3 | | 31.50 |"), "{name}: {text}");
    }
}

#[test]
#[ignore = "needs tesseract"]
fn only_the_scanned_pages_go_through_ocr_and_a_stamp_is_given_once() {
    let report = Sandbox::new().file("a.pdf", fixture("scan.pdf")).halo(&["read", "--json", "a.pdf"]).exits(0).json();
    assert_eq!([&report["pages"][0]["ocr"], &report["pages"][1]["ocr"]], [false, true]);
    assert_eq!(report["text"].as_str().unwrap().matches("Received 12 May").count(), 1);
}

#[test]
#[ignore = "needs tesseract"]
fn a_picture_with_no_words_is_not_passed_on_as_empty() {
    let sandbox = Sandbox::new().file("a.png", fixture("photo.png"));
    sandbox.halo(&["read", "a.png"]).exits(1).says("OCR found no text on page 1");
    let headers = b"Subject: Look\nContent-Type: image/png; name=a.png\nContent-Disposition: attachment\n\n";
    let sandbox = sandbox.file("a.eml", [&headers[..], &fixture("photo.png")].concat());
    sandbox.halo(&["read", "a.eml"]).exits(0).says("page 2 is a picture in which OCR found no text");
}

#[test]
#[ignore = "needs tesseract"]
fn a_missing_language_and_a_timeout_are_errors() {
    let sandbox = Sandbox::new().file("a.png", fixture("scan.png")).env("HALO_OCR_LANGUAGES", "eng+xyz");
    sandbox.halo(&["read", "a.png"]).exits(1).says("lacks the language 'xyz'").says("tesseract-ocr-xyz");

    let options = Options { ocr_timeout: std::time::Duration::ZERO, ..Options::default() };
    let error = reader::read("a.png", &fixture("scan.png"), &options).unwrap_err();
    assert!(error.message.starts_with("page 1: tesseract took longer"), "{error}");
}
