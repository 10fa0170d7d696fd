//! Writes lines as text, and lines whose cells stand in columns as a table with its empty cells.

use super::lines::{Cell, Line};
use crate::markup;

/// Distances between baselines, in font sizes.
const WRAP_GAP: f32 = 1.45;
const PARAGRAPH_GAP: f32 = 1.7;
const TABLE_GAP: f32 = 4.0;
/// On a line that is in no table, a narrower gap is a space that was stretched.
const WIDE_GAP: f32 = 2.0;
/// More columns than this are a drawing's labels, and aligning them would cost the square of their number.
const MOST_COLUMNS: usize = 100;

/// Its left and right edges.
type Column = (f32, f32);

pub fn text(lines: &[Line]) -> String {
    let (mut text, mut start) = (String::new(), 0);
    while start < lines.len() {
        if start > 0 {
            text += if gap(&lines[start - 1], &lines[start]) > PARAGRAPH_GAP { "\n\n" } else { "\n" };
        }
        let (length, columns) = table_at(&lines[start..]);
        text += &if length > 1 { table(&lines[start..start + length], &columns) } else { lone_line(&lines[start]) };
        start += length;
    }
    text
}

fn gap(above: &Line, below: &Line) -> f32 {
    (below.baseline - above.baseline) / above.size.min(below.size)
}

fn lone_line(line: &Line) -> String {
    let is_near = |cell: &Cell, next: &Cell| next.span.left - cell.span.right < WIDE_GAP * line.size;
    let words = |cells: &[Cell]| cells.iter().map(|cell| cell.span.text.as_str()).collect::<Vec<_>>().join(" ");
    let mut cells: Vec<_> = line.cells.chunk_by(is_near).map(words).collect();
    if cells.len() == 1 { cells.remove(0) } else { markup::row(cells.iter().map(String::as_str)) }
}

/// How many lines the table that starts here has, which is 1 if there is none, and its columns.
fn table_at(lines: &[Line]) -> (usize, Vec<Column>) {
    let mut columns: Vec<_> = lines[0].cells.iter().map(|cell| (cell.span.left, cell.span.right)).collect();
    let mut table = (1, Vec::new());
    for (index, pair) in lines.windows(2).enumerate() {
        let fits = (2..=MOST_COLUMNS).contains(&columns.len())
            && gap(&pair[0], &pair[1]) < TABLE_GAP
            && add_line(&mut columns, &pair[1]);
        if !fits {
            break;
        }
        // A line with one cell is in the table if a row follows, or if it was drawn as a part of the row above.
        let is_wrapped = table.0 == index + 1
            && table.0 > 1
            && drawn(&pair[1..]).0 < drawn(&lines[index.saturating_sub(8)..=index]).1;
        if pair[1].cells.len() > 1 || is_wrapped {
            table = (index + 2, columns.clone());
        }
    }
    table
}

/// Widens the columns to hold the line. Fails if a cell would join two columns, or two cells would share one.
fn add_line(columns: &mut Vec<Column>, line: &Line) -> bool {
    let (mut previous, mut aligned) = (None, 0);
    for Cell { span, .. } in &line.cells {
        let first = columns.partition_point(|column| column.1 < span.left);
        match columns[first..].iter().take_while(|column| column.0 <= span.right).count() {
            0 if columns.len() < MOST_COLUMNS => columns.insert(first, (span.left, span.right)),
            1 if previous != Some(first) => {
                columns[first] = (columns[first].0.min(span.left), columns[first].1.max(span.right));
                aligned += 1;
            }
            _ => return false,
        }
        previous = Some(first);
    }
    aligned > 0
}

/// The first and the last place that the lines' cells have in the order of drawing.
fn drawn(lines: &[Line]) -> (usize, usize) {
    let orders = lines.iter().flat_map(|line| &line.cells).map(|cell| cell.order);
    orders.fold((usize::MAX, 0), |(first, last), order| (first.min(order), last.max(order)))
}

fn table(lines: &[Line], columns: &[Column]) -> String {
    let place = |cell: &Cell| columns.partition_point(|column| column.1 < cell.span.left).min(columns.len() - 1);
    let places: Vec<Vec<usize>> = lines.iter().map(|line| line.cells.iter().map(place).collect()).collect();
    let merged = merge_columns(&places, columns.len());
    let grid = lines.iter().zip(&places).map(|(line, places)| {
        let mut cells = vec![""; merged[columns.len() - 1] + 1];
        for (cell, place) in line.cells.iter().zip(places) {
            cells[merged[*place]] = &cell.span.text;
        }
        cells
    });
    let grid: Vec<_> = grid.collect();
    let (mut rows, mut start) = (Vec::new(), 0);
    for end in row_ends(lines) {
        let band = &grid[start..end];
        let column = |index: usize| band.iter().map(move |cells| cells[index]).filter(|text| !text.is_empty());
        let has_two_numbers = |index| column(index).filter(|text| markup::is_amount(text)).count() > 1;
        if band.len() == grid.len() || (0..band[0].len()).any(has_two_numbers) {
            rows.extend(band.iter().map(|cells| markup::row(cells.iter().copied())));
        } else {
            let cells: Vec<_> = (0..band[0].len()).map(|index| column(index).collect::<Vec<_>>().join(" ")).collect();
            rows.push(markup::row(cells.iter().map(String::as_str)));
        }
        start = end;
    }
    rows.join("\n")
}

/// Gives each column's index once a heading on the left has been joined with its numbers on the right, which look like
/// two columns: one that only the first line uses, and one that the first line does not use.
fn merge_columns(places: &[Vec<usize>], count: usize) -> Vec<usize> {
    let (mut in_heading, mut in_body) = (vec![false; count], vec![false; count]);
    places[0].iter().for_each(|place| in_heading[*place] = true);
    places[1..].iter().flatten().for_each(|place| in_body[*place] = true);
    let mut merged = vec![0];
    for column in 1..count {
        let joins =
            !in_body[column - 1] && !in_heading[column] && (column < 2 || merged[column - 2] != merged[column - 1]);
        merged.push(merged[column - 1] + usize::from(!joins));
    }
    merged
}

/// A cell's text may wrap over several lines. A row ends where everything above was drawn before anything below.
fn row_ends(lines: &[Line]) -> Vec<usize> {
    let mut first_below = vec![usize::MAX; lines.len() + 1];
    for index in (0..lines.len()).rev() {
        first_below[index] = first_below[index + 1].min(drawn(&lines[index..=index]).0);
    }
    let (mut ends, mut last_above) = (Vec::new(), 0);
    for index in 0..lines.len() {
        last_above = last_above.max(drawn(&lines[index..=index]).1);
        if last_above < first_below[index + 1] {
            ends.push(index + 1);
        }
    }
    // Wrapped text in the first or the last column is drawn just as a row of its own would be, but stands closer.
    let gap_at = |end: usize| gap(&lines[end - 1], &lines[end]);
    let is_between_rows = |end: usize| lines[end - 1].cells.len() > 1 && lines[end].cells.len() > 1;
    let inner_ends = || ends.iter().copied().filter(|end| *end < lines.len());
    let row_gap = inner_ends().filter(|end| is_between_rows(*end)).map(gap_at).reduce(f32::min);
    let row_gap = row_gap.unwrap_or_else(|| inner_ends().map(gap_at).fold(0.0, f32::max));
    ends.retain(|end| *end == lines.len() || gap_at(*end) > WRAP_GAP.min(0.9 * row_gap));
    // The same lines in a table that was drawn column by column are rows, and they have as many cells as each other.
    let mut rows = Vec::new();
    for (start, end) in std::iter::once(0).chain(ends.clone()).zip(ends) {
        let widest = lines[start..end].iter().map(|line| line.cells.len()).max();
        let full_lines = lines[start..end].iter().filter(|line| Some(line.cells.len()) == widest).count();
        rows.extend(if full_lines > 1 { start + 1..=end } else { end..=end });
    }
    rows
}
