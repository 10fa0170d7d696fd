//! Converts places in a text to the UTF-16 units that JavaScript counts in.

use std::ops::Range;

/// The count of units before each place, and then the total.
pub struct Offsets(Vec<u32>);

impl Offsets {
    pub fn of_bytes(text: &str) -> Self {
        Self::new(text, char::len_utf8)
    }

    pub fn of_code_points(text: &str) -> Self {
        Self::new(text, |_| 1)
    }

    fn new(text: &str, places: fn(char) -> usize) -> Self {
        let (mut counts, mut units) = (Vec::with_capacity(text.len() + 1), 0);
        for character in text.chars() {
            counts.extend(std::iter::repeat_n(units, places(character)));
            units += character.len_utf16() as u32;
        }
        counts.push(units);
        Self(counts)
    }

    pub fn at(&self, place: usize) -> u32 {
        self.0[place.min(self.0.len() - 1)]
    }

    pub fn range(&self, range: Range<usize>) -> (u32, u32) {
        (self.at(range.start), self.at(range.end))
    }
}
