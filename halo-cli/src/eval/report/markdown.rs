//! The report as GitHub's Markdown, for a pull request or a job's summary.

use halo_runtime::evaluation::report::Report;

use super::tables::{Cell, Table, lay_out};
use crate::display::format::clipped;

pub fn render(results: &[Vec<Report>]) -> String {
    let sections = results.iter().map(|reports| {
        let (heading, tables) = lay_out(reports);
        let faults = reports.iter().flat_map(|report| report.faults().into_iter().map(move |fault| (report, fault)));
        let faults = faults.map(|(report, fault)| clipped(&format!("{}: {fault}", report.model), 500));
        let faults: String = faults.map(|fault| format!("\n**Failed** on {}\n", escape(&fault))).collect();
        format!("## {}\n{faults}{}", escape(&heading), tables.iter().map(table).collect::<String>())
    });
    sections.collect::<Vec<_>>().join("\n")
}

fn table(Table { title, header, rows }: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let cell = |cell: &Cell| cell.lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("<br>");
    let rows: String = rows.iter().map(|row| line(row.iter().map(cell).collect())).collect();
    let (names, rule) = (header.iter().map(|name| escape(name)).collect(), vec!["---".into(); header.len()]);
    format!("\n### {}\n\n{}{}{rows}", escape(title), line(names), line(rule))
}

/// Text that could be markup, a link or a mention goes into a code span, the one place where GitHub makes nothing of it.
fn escape(text: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || " .,:;+-%/()[]\"'?=…".contains(character);
    if text.chars().all(is_plain) && !["](", "://", "www."].iter().any(|link| text.to_lowercase().contains(link)) {
        return text.into();
    }
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // Some renderers take `\\|` for a backslash and the end of the cell, so a space keeps the two apart.
    format!("{fence} {} {fence}", text.replace("\\|", "\\ |").replace('|', "\\|"))
}
