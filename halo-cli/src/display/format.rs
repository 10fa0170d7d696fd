//! Figures and tables for people.

use std::time::Duration;

use halo_runtime::effect::Usage;

use crate::console;

/// With enough places that a small cost is not zero.
pub fn dollars(amount: f64) -> String {
    let places = match amount {
        0.0 | 1.0.. => 2,
        0.001.. => 4,
        _ => 6,
    };
    format!("${amount:.places$}")
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn usage(usage: Usage) -> String {
    let cost = usage.cost.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default();
    format!("{} tokens in, {} out{cost}", usage.input_tokens, usage.output_tokens)
}

/// On one line, with at most this many characters, and harmless on a terminal.
pub fn clipped(text: &str, most: usize) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(most).collect();
    line.extend(characters.next().map(|_| '…'));
    console::printable(&line).into()
}

/// Aligns the cells of each column to the left.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| console::printable(&cell).into_owned()));
    let rows: Vec<_> = std::iter::once(header.map(String::from)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        // A format's width cannot be larger than a `u16`.
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.chars().count())));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
