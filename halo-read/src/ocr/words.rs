//! Lays out the words that Tesseract found. Its own text would list a table column by column.

use crate::layout::{self, Span};

struct Word<'a> {
    /// Tesseract's block, paragraph and line.
    line: [&'a str; 3],
    centre: (f32, f32),
    width: f32,
    height: f32,
    text: &'a str,
}

pub fn text(table: &str) -> String {
    let words: Vec<_> = table.lines().filter_map(word).collect();
    let lines: Vec<_> = words.chunk_by(|one, next| one.line == next.line).collect();
    // These are already in the order of reading, which the layout would turn round.
    if words.iter().filter(|word| layout::is_right_to_left(word.text)).count() * 2 > words.len() {
        let line = |words: &&[Word]| words.iter().map(|word| word.text).collect::<Vec<_>>().join(" ");
        return lines.iter().map(line).collect::<Vec<_>>().join("\n");
    }
    let (sin, cos) = slant(&lines).sin_cos();
    let upright = |word: &Word| {
        let (x, y) = word.centre;
        let (length, height) =
            if cos.abs() > sin.abs() { (word.width, word.height) } else { (word.height, word.width) };
        (x * cos + y * sin, y * cos - x * sin, length, height)
    };
    let mut spans: Vec<Span> = Vec::new();
    for line in lines {
        // A word's box leaves out the ascenders or descenders that the word lacks, so the line gives the measures.
        let size = 1.3 * median(line.iter().map(|word| upright(word).3));
        let baseline = median(line.iter().map(|word| upright(word).1)) + 0.3 * size;
        for (index, word) in line.iter().enumerate() {
            let (x, _, length, _) = upright(word);
            let (left, right) = (x - length / 2.0, x + length / 2.0);
            match spans.last_mut() {
                Some(span) if index > 0 && left - span.right < size => {
                    span.text.extend([" ", word.text]);
                    span.right = right;
                }
                _ => spans.push(Span { text: word.text.into(), left, right, baseline, size }),
            }
        }
    }
    layout::text(spans)
}

fn word(row: &str) -> Option<Word<'_>> {
    let fields: Vec<_> = row.split('\t').collect();
    let ["5", _, block, paragraph, line, _, left, top, width, height, _, text] = fields[..] else { return None };
    let [left, top, width, height] = [left, top, width, height].map(|number| number.parse::<f32>().ok());
    let (width, height, text) = (width?, height?, Some(text.trim()).filter(|text| !text.is_empty())?);
    Some(Word {
        line: [block, paragraph, line],
        centre: (left? + width / 2.0, top? + height / 2.0),
        width,
        height,
        text,
    })
}

/// The angle at which the lines run, since a page may be scanned askew or on its side.
fn slant(lines: &[&[Word]]) -> f32 {
    let (mut across, mut down) = (0.0_f32, 0.0_f32);
    for line in lines {
        if let [first, .., last] = line {
            let (x, y) = (last.centre.0 - first.centre.0, last.centre.1 - first.centre.1);
            // A long line gives the angle more exactly, so it counts for more.
            across += x * x.hypot(y);
            down += y * x.hypot(y);
        }
    }
    down.atan2(across)
}

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}
