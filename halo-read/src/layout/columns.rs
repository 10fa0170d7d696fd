//! Finds columns of prose.
//!
//! Their places alone do not tell them from a table's. But a page's writer draws all of one column of prose and then
//! goes back up for the next, and both hold long lines.

use std::ops::Range;

use super::Span;

const LEAST_LINES: usize = 4;
/// The width of a line of prose, in font sizes.
const LEAST_WIDTH: f32 = 9.0;
/// Bounds the search from each turn, which keeps a page's cost linear.
const MOST_SPANS: usize = 500;

/// Splits a page into parts that are each read line by line.
pub fn regions(spans: Vec<Span>) -> Vec<Vec<Span>> {
    let sets = column_sets(&spans);
    let tops: Vec<f32> = sets.iter().map(|set| top(&spans[set[0].start..set[set.len() - 1].end])).collect();
    // The regions are what is above the first set of columns, its columns, what is between it and the next, and so on.
    let (mut region_of, mut between) = (vec![None; spans.len()], vec![0]);
    for set in &sets {
        let first = between[between.len() - 1] + 1;
        for (offset, column) in set.iter().enumerate() {
            region_of[column.clone()].fill(Some(first + offset));
        }
        between.push(first + set.len());
    }
    let mut regions = vec![Vec::new(); between[sets.len()] + 1];
    for (span, region) in spans.into_iter().zip(region_of) {
        let after_sets = || between[tops.partition_point(|top| *top < span.baseline)];
        regions[region.unwrap_or_else(after_sets)].push(span);
    }
    regions
}

/// Each set has columns that stand side by side.
fn column_sets(spans: &[Span]) -> Vec<Vec<Range<usize>>> {
    let mut sets: Vec<Vec<Range<usize>>> = Vec::new();
    for turn in 1..spans.len() {
        let (before, after) = (&spans[turn - 1], &spans[turn]);
        if after.left < before.right || after.baseline > before.baseline - 2.0 * before.size {
            continue;
        }
        let latest = sets.last().and_then(|set| set.last()).cloned().unwrap_or_default();
        let floor = if turn <= latest.end { latest.start } else { latest.end };
        let is_left = |span: &&Span| span.right <= after.left;
        let mut start = turn - spans[floor..turn].iter().rev().take(MOST_SPANS).take_while(is_left).count();
        // A footer may be drawn just before the column.
        let goes_back_up = |pair: &[Span]| pair[1].baseline < pair[0].baseline && pair[0].baseline > before.baseline;
        start += spans[start..turn].windows(2).rposition(goes_back_up).map_or(0, |last| last + 1);
        let gutter = spans[start..turn].iter().map(|span| span.left).fold(before.right, f32::max);
        let end = turn + spans[turn..].iter().take(MOST_SPANS).take_while(|span| span.left >= gutter).count();
        if !is_prose(&spans[start..turn], LEAST_LINES) || !is_prose(&spans[turn..end], LEAST_LINES / 2) {
            continue;
        }
        match sets.last_mut() {
            Some(set) if turn <= latest.end => {
                set.pop();
                set.extend([latest.start..turn, turn..end]);
            }
            _ => sets.push(vec![start..turn, turn..end]),
        }
    }
    sets
}

fn is_prose(spans: &[Span], least_lines: usize) -> bool {
    let lines = || spans.iter().filter(|span| span.right - span.left >= LEAST_WIDTH * span.size);
    let bytes = |span: &Span| span.text.len();
    lines().count() >= least_lines
        && lines().map(bytes).sum::<usize>() * 3 >= spans.iter().map(bytes).sum::<usize>() * 2
}

fn top(spans: &[Span]) -> f32 {
    spans.iter().map(|span| span.baseline).fold(f32::INFINITY, f32::min)
}
