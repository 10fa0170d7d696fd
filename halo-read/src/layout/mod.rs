//! Puts pieces of text that have a place on a page in reading order.
//!
//! A page is read line by line, so that a table's rows stay rows, except where it has columns of prose.

mod columns;
mod lines;
mod tables;

use unicode_bidi::{BidiClass, ParagraphBidiInfo, bidi_class};

use crate::markup;
pub use lines::{CELL_GAP, WORD_GAP};

/// Words on one line with no wide gap between them, from left to right. The y axis points down.
#[derive(Debug, Clone)]
pub struct Span {
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    /// The font's size, by which all distances are judged.
    pub size: f32,
}

/// Takes the spans in the order in which they were drawn.
pub fn text(spans: Vec<Span>) -> String {
    let mut text = String::new();
    for region in columns::regions(spans) {
        markup::append(&mut text, &tables::text(&lines::group(region)));
    }
    text
}

pub fn is_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|it| matches!(bidi_class(it), BidiClass::R | BidiClass::AL))
}

/// Hebrew and Arabic are placed from the left like any text. Reordering them for display once more undoes that.
fn in_reading_order(text: String) -> String {
    if !is_right_to_left(&text) {
        return text;
    }
    let latin = text.chars().filter(char::is_ascii_alphabetic).count();
    let is_mostly_latin = latin * 2 > text.chars().filter(|it| it.is_alphabetic()).count();
    let level = if is_mostly_latin { unicode_bidi::LTR_LEVEL } else { unicode_bidi::RTL_LEVEL };
    ParagraphBidiInfo::new(&text, Some(level)).reorder_line(0..text.len()).into_owned()
}
