//! Groups spans into lines, and a line's spans into cells.

use super::{Span, in_reading_order};

/// A gap of this many font sizes is a space.
pub const WORD_GAP: f32 = 0.11;
/// And a gap of this many may be between two cells.
pub const CELL_GAP: f32 = 0.8;

pub struct Line {
    pub cells: Vec<Cell>,
    pub baseline: f32,
    pub size: f32,
}

pub struct Cell {
    pub span: Span,
    /// Its place in the order of drawing.
    pub order: usize,
}

/// From the top down.
pub fn group(spans: Vec<Span>) -> Vec<Line> {
    let mut cells: Vec<_> = spans.into_iter().enumerate().map(|(order, span)| Cell { span, order }).collect();
    cells.sort_by(|one, other| one.span.baseline.total_cmp(&other.span.baseline));
    let mut lines: Vec<Line> = Vec::new();
    for cell in cells {
        let Span { baseline, size, .. } = cell.span;
        match lines.last_mut() {
            Some(line) if baseline - line.baseline < 0.5 * size.min(line.size) => line.cells.push(cell),
            _ => lines.push(Line { cells: vec![cell], baseline, size }),
        }
    }
    for line in &mut lines {
        line.cells.sort_by(|one, other| one.span.left.total_cmp(&other.span.left));
        line.cells.dedup_by(|next, cell| absorb(&mut cell.span, &next.span));
        for cell in &mut line.cells {
            cell.span.text.truncate(cell.span.text.trim_end().len());
            cell.span.text = in_reading_order(std::mem::take(&mut cell.span.text));
        }
        if let [marker, item] = &mut line.cells[..]
            && is_list_marker(&marker.span.text)
            && item.span.left - marker.span.right < 5.0 * line.size
            && item.span.text.chars().any(char::is_alphabetic)
        {
            marker.span.text.extend([" ", &item.span.text]);
            marker.span.right = item.span.right;
            line.cells.pop();
        }
    }
    lines
}

/// Takes in the next span of the line, unless that is another cell.
fn absorb(span: &mut Span, next: &Span) -> bool {
    let (size, gap) = (span.size.min(next.size), next.left - span.right);
    // Bold type and shadows are often the same text drawn twice.
    if next.text == span.text && next.left - span.left < 0.3 * (span.right - span.left).min(size) {
        return true;
    }
    let joins_numbers = span.text.ends_with(char::is_numeric) && next.text.starts_with(char::is_numeric);
    if gap >= CELL_GAP * size || joins_numbers && gap >= CELL_GAP / 2.0 * size {
        return false;
    }
    if gap > WORD_GAP * size || gap < -0.5 * size || joins_numbers && (next.baseline - span.baseline).abs() > 0.2 * size
    {
        span.text.push(' ');
    }
    span.text += &next.text;
    span.right = span.right.max(next.right);
    true
}

/// Such as `•`, `3.`, `4.2.1` or `(b)`.
fn is_list_marker(text: &str) -> bool {
    let is_bullet = text.chars().count() == 1 && !text.starts_with(char::is_alphanumeric);
    let is_clause = text.contains('.') && text.chars().all(|it| it.is_ascii_digit() || it == '.');
    is_bullet || is_clause || text.len() <= 6 && text.ends_with(['.', ')'])
}
