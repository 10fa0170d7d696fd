//! Converts between byte offsets and lines and columns, in time that does not grow with a line.

/// What a column counts.
#[derive(Clone, Copy)]
pub enum Unit {
    Character,
    Utf16,
}

/// Lines and columns count from 0. A line ends with LF, CRLF or CR, and a byte order mark is in none.
pub struct Lines {
    /// The bytes of each line, less its end.
    bounds: Vec<(usize, usize)>,
    /// For each character outside ASCII, the bytes and the units from the top of the text to its end.
    wide: Vec<(usize, usize)>,
}

impl Lines {
    pub fn new(text: &str, unit: Unit) -> Self {
        let (mut bounds, mut wide) = (Vec::new(), Vec::new());
        let mut start = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        // How many more bytes than units the text so far has.
        let mut excess = 0;
        // An editor's every keystroke comes here, so plain characters are passed without being decoded.
        let notable = text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'\n' | b'\r' | 0xC0..));
        for (offset, _) in notable {
            let Some(character) = text[offset..].chars().next() else { break };
            if !character.is_ascii() {
                let units = match unit {
                    Unit::Character => 1,
                    Unit::Utf16 => character.len_utf16(),
                };
                excess += character.len_utf8() - units;
                let end = offset + character.len_utf8();
                wide.push((end, end - excess));
            } else if offset >= start {
                bounds.push((start, offset));
                start = offset + if text[offset..].starts_with("\r\n") { 2 } else { 1 };
            }
        }
        bounds.push((start, text.len()));
        Self { bounds, wide }
    }

    pub fn line_and_column(&self, offset: usize) -> (u32, u32) {
        let line = self.bounds.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
        let (start, end) = self.bounds[line];
        (line as u32, (self.units_before(offset.clamp(start, end)) - self.units_before(start)) as u32)
    }

    /// A place past the end of its line, or of the text, is taken as that end.
    pub fn offset(&self, text: &str, line: u32, column: u32) -> usize {
        let Some(&(start, end)) = self.bounds.get(line as usize) else { return text.len() };
        let units = self.units_before(start) + column as usize;
        let passed = self.wide.partition_point(|&(_, so_far)| so_far <= units);
        let (bytes, so_far) = self.wide[..passed].last().copied().unwrap_or_default();
        text.floor_char_boundary((bytes + units - so_far).min(end))
    }

    fn units_before(&self, offset: usize) -> usize {
        let passed = self.wide.partition_point(|&(bytes, _)| bytes <= offset);
        let (bytes, units) = self.wide[..passed].last().copied().unwrap_or_default();
        units + offset - bytes
    }
}
