//! The report as aligned text.

use halo_runtime::evaluation::report::{Labelled, Report};

use super::tables::{self, Cell, Table, lay_out};

pub fn render(results: &[Vec<Report>]) -> String {
    results.iter().map(|reports| section(reports)).collect::<Vec<_>>().join("\n")
}

/// One evaluation, with a report for each model.
pub fn section(reports: &[Report]) -> String {
    let (heading, tables) = lay_out(reports);
    format!("{heading}\n{}", tables.iter().map(table).collect::<String>())
}

/// The figures of each field, and the commonest confusions.
pub fn fields(labelled: &Labelled, how: &str) -> String {
    let tables = [tables::fields(labelled, how), tables::confusions(labelled, "")];
    tables.iter().filter(|it| !it.rows.is_empty()).map(table).collect()
}

fn table(Table { title, header, rows }: &Table) -> String {
    let mut lines: Vec<Vec<&str>> = vec![header.iter().map(String::as_str).collect()];
    for row in rows {
        let height = row.iter().map(|cell| cell.lines.len()).max().unwrap_or(0);
        let line = |index| row.iter().map(|cell: &Cell| cell.lines.get(index).map_or("", String::as_str)).collect();
        lines.extend((0..height).map(line));
    }
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    let aligned = lines.iter().map(|line| {
        let cells: String = line.iter().zip(&widths).map(|(text, width)| format!("  {text:width$}")).collect();
        format!("{}\n", cells.trim_end())
    });
    format!("\n{title}\n{}", aligned.collect::<String>())
}
