//! Keeps the generated part of a page in the manual current. `halo-core`'s tests use this file too.

use std::path::Path;

/// The generated part starts after the line that opens with this.
const START: &str = "<!-- Generated from ";
/// It ends before this, or else with the page.
const END: &str = "\n<!-- End of the generated part. -->";

/// Fails if the page under `docs/` is stale, or rewrites it under `INSTA_UPDATE=always`.
pub fn assert_current(name: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    let page = std::fs::read_to_string(&path).unwrap();
    let mark = page.find(START).unwrap();
    let start = mark + page[mark..].find('\n').unwrap() + 1;
    let current = [&page[..start], generated, &page[page.find(END).unwrap_or(page.len())..]].concat();
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return std::fs::write(path, current).unwrap();
    }
    let difference = page.lines().zip(current.lines()).find(|(old, new)| old != new);
    assert!(page == current, "docs/{name} is stale; run this test with INSTA_UPDATE=always\n{difference:#?}");
}

pub fn code(text: &str) -> String {
    format!("`{text}`")
}

/// A Markdown table, after an empty line. An item with no description fails the test.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut text = format!("\n| {} |\n{}|\n", headings.join(" | "), "|---".repeat(N));
    for row in rows {
        assert!(!row.contains(&String::new()), "{} has no description", row[0]);
        text += &format!("| {} |\n", row.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    text
}
