//! The few marks that give text its structure, the same for every format.
//!
//! They look like Markdown, but text is not escaped, so that a quotation from it is the document's own.

use std::collections::HashSet;

use crate::error::Result;
use crate::limits;

/// A longer text in a merged cell is a note, and not a label for each of its rows or columns.
const LABEL_BYTES: usize = 100;

/// One line of a table, without its line end.
pub fn row<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let mut line = String::from("|");
    for cell in cells {
        for word in cell.split_ascii_whitespace() {
            line.push(' ');
            line += &word.replace('|', "\\|");
        }
        line += " |";
    }
    line
}

/// What a merged cell shows in each further place that it covers. A label is repeated, so that a row can be read by
/// itself. An amount is not, because it would be counted twice.
pub fn repeated(text: &str) -> &str {
    if text.len() <= LABEL_BYTES && !is_amount(text) { text } else { "" }
}

/// A number with at most a currency or a unit, and not a short code such as `Q1`.
pub fn is_amount(text: &str) -> bool {
    let is_code = text.len() <= 3 && text.starts_with(char::is_alphabetic);
    text.contains(char::is_numeric) && text.chars().filter(|it| it.is_alphabetic()).count() <= 3 && !is_code
}

/// Whether the two would read as one number with nothing between them, as `500` or `500.` and a footnote's `1` would.
pub fn joins_numbers(before: &str, after: &str) -> bool {
    before.strip_suffix(['.', ',']).unwrap_or(before).ends_with(char::is_numeric) && after.starts_with(char::is_numeric)
}

/// Leaves out empty rows. A table of one column, or a row that is one merged cell, is plain text.
pub fn table(rows: impl IntoIterator<Item = Result<Vec<String>>>) -> Result<String> {
    let mut text = String::new();
    for cells in rows {
        match &cells?[..] {
            cells if cells.iter().all(|cell| cell.trim().is_empty()) => continue,
            [only] => text += only,
            cells => text += &row(cells.iter().map(String::as_str)),
        }
        text.push('\n');
        limits::check_text(text.len())?;
    }
    text.pop();
    Ok(text)
}

pub fn heading(level: usize, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("{} {}", "#".repeat(level.clamp(1, 6)), text.replace('\n', " "))
    }
}

pub fn list_item(marker: &str, text: &str) -> String {
    format!("{marker} {}", text.replace("\n\n", "\n").replace('\n', "\n  "))
}

pub fn quote(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("> {}", text.replace('\n', "\n> ")) }
}

/// Adds a block after an empty line.
pub fn append(text: &mut String, block: &str) {
    if !text.is_empty() && !block.is_empty() {
        *text += "\n\n";
    }
    *text += block;
}

/// Where a page's links lead. They are listed after it, so that they do not break its sentences.
#[derive(Default)]
pub struct Links {
    seen: HashSet<String>,
    lines: Vec<String>,
}

impl Links {
    pub fn add(&mut self, label: &str, target: &str) {
        let label = label.split_whitespace().collect::<Vec<_>>().join(" ");
        if !label.is_empty() && !label.contains(target.trim_start_matches("mailto:").trim_end_matches('/')) {
            let line = format!("[{}]: {target}", &label[..label.floor_char_boundary(LABEL_BYTES)]);
            if self.seen.insert(line.clone()) {
                self.lines.push(line);
            }
        }
    }

    pub fn append_to(self, text: &mut String) {
        append(text, &self.lines.join("\n"));
    }
}
