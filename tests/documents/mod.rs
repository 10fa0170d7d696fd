//! Documents: `halo read` on each format, on scans and on bad files, and files as arguments and rows.

mod arguments;
mod bad_files;
mod batches;
mod formats;
mod mail;
mod ocr;
mod office;
mod pdf;

use crate::support::{Outcome, Sandbox, repo};

/// `fixtures/make.py` writes these.
fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repo("tests/documents/fixtures").join(name)).unwrap()
}

/// With no `tesseract` on the `PATH`.
fn read(name: &str, content: impl AsRef<[u8]>) -> Outcome {
    Sandbox::new().env("PATH", "").file(name, content).halo(&["read", name])
}

#[track_caller]
fn text(name: &str, content: impl AsRef<[u8]>) -> String {
    let outcome = read(name, content).exits(0);
    assert_eq!(outcome.stderr, "");
    outcome.stdout
}

/// Each page's text, cut out of the whole by what `--json` says.
fn pages(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let report = Sandbox::new().file(name, content).halo(&["read", "--json", name]).exits(0).json();
    let text: Vec<char> = report["text"].as_str().unwrap().chars().collect();
    let pages = report["pages"].as_array().unwrap().iter().zip(1..).map(|(page, number)| {
        assert_eq!(page["number"], number);
        text[page["start"].as_u64().unwrap() as usize..page["end"].as_u64().unwrap() as usize].iter().collect()
    });
    pages.collect()
}

/// A PDF whose pages all have this stream, with Helvetica as `/F`. `entries` go in each page's dictionary.
fn pdf_with(count: usize, entries: &str, filter: &str, stream: &[u8]) -> Vec<u8> {
    let kids: String = (0..count).map(|index| format!("{} 0 R ", index + 4)).collect();
    let font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>";
    let mut objects = vec![
        b"<< /Type /Catalog /Pages 2 0 R >>".to_vec(),
        format!("<< /Type /Pages /Count {count} /Kids [{kids}] /MediaBox [0 0 600 800] /Resources {font} >>").into(),
        [format!("<< /Length {} {filter} >>\nstream\n", stream.len()).as_bytes(), stream, b"\nendstream"].concat(),
    ];
    objects.resize(3 + count, format!("<< /Type /Page /Parent 2 0 R /Contents 3 0 R {entries} >>").into());
    let (mut file, mut index) = (b"%PDF-1.4\n".to_vec(), String::from("0000000000 65535 f \n"));
    for (object, number) in objects.iter().zip(1..) {
        index += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let (size, start) = (objects.len() + 1, file.len());
    file.extend(
        format!("xref\n0 {size}\n{index}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n").bytes(),
    );
    file
}
