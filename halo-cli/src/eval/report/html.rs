//! The report as one HTML page, with no script and nothing to fetch.

use halo_runtime::evaluation::report::{Estimate, Report};

use super::escape_markup as escape;
use super::tables::{Cell, Table, lay_out};

const HEAD: &str = concat!(
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
    "<title>Halo evaluation</title>\n<style>\n",
    include_str!("page.css"),
    "</style>\n"
);
const BINS: usize = 10;

pub fn render(results: &[Vec<Report>]) -> String {
    let mut page = String::from(HEAD);
    for reports in results {
        let (heading, tables) = lay_out(reports);
        page += &format!("<h1>{}</h1>\n", escape(&heading));
        for report in reports {
            let fault =
                |fault: &String| format!("<p class=\"fault\">{}: {}</p>\n", escape(&report.model), escape(fault));
            page.extend(report.faults().iter().map(fault));
        }
        let mut tables = tables.iter().map(table);
        page.extend(tables.next());
        page += "<h2>How the rows score</h2>\n<div class=\"charts\">\n";
        for report in reports {
            page.extend((0..report.per_row.scores.len()).map(|score| histogram(report, score)));
        }
        page += "</div>\n";
        page.extend(tables);
    }
    page + "</html>\n"
}

fn table(Table { title, header, rows }: &Table) -> String {
    let header: String = header.iter().map(|name| format!("<th>{}</th>", escape(name))).collect();
    let rows: String = rows.iter().map(|cells| row(cells)).collect();
    format!("<h2>{}</h2>\n<div class=\"table\"><table>\n<tr>{header}</tr>\n{rows}</table></div>\n", escape(title))
}

/// The bars of a row share a scale, which is 0 to 1 unless a figure lies outside that.
fn row(cells: &[Cell]) -> String {
    let estimates = cells.iter().filter_map(|cell| cell.estimate);
    let scale = range(estimates.flat_map(|it| [it.low, it.mean, it.high]));
    let cells = cells.iter().map(|cell| {
        let text = cell.lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("<br>");
        match cell.estimate {
            Some(estimate) => format!("<td class=\"figure\">{text}{}</td>", bar(estimate, scale)),
            None => format!("<td>{text}</td>"),
        }
    });
    format!("<tr>{}</tr>\n", cells.collect::<String>())
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.filter(|value| value.is_finite()).fold((0.0, 1.0), |(low, high), value| (value.min(low), value.max(high)))
}

/// A bar up to the figure, and a whisker across its interval.
fn bar(Estimate { mean, low, high }: Estimate, (start, end): (f64, f64)) -> String {
    let [mean, low, high] =
        [mean, low, high].map(|value| 1.0 + 138.0 * ((value - start) / (end - start)).clamp(0.0, 1.0));
    format!(
        "<svg width=\"140\" height=\"10\" aria-hidden=\"true\"><rect class=\"track\" width=\"140\" height=\"10\"/>\
         <rect class=\"bar\" width=\"{mean:.1}\" height=\"10\"/>\
         <path d=\"M{low:.1} 2v6m0-3H{high:.1}m0-3v6\"/></svg>"
    )
}

fn histogram(report: &Report, score: usize) -> String {
    let values = || report.per_row.rows.iter().map(|row| row.2[score]);
    let ((start, end), mut counts) = (range(values()), [0usize; BINS]);
    values().for_each(|value| counts[(((value - start) / (end - start) * BINS as f64) as usize).min(BINS - 1)] += 1);
    let tallest = counts.into_iter().fold(1, usize::max) as f64;
    let columns = counts.into_iter().enumerate().filter(|(_, count)| *count > 0).map(|(bin, count)| {
        let (x, height) = (bin * 30, 90.0 * count as f64 / tallest);
        let top = 106.0 - height;
        format!(
            "<rect class=\"bar\" x=\"{}\" y=\"{top:.1}\" width=\"28\" height=\"{height:.1}\"/>\
             <text x=\"{}\" y=\"{:.1}\" text-anchor=\"middle\">{count}</text>",
            x + 1,
            x + 15,
            top - 4.0
        )
    });
    let caption = escape(&format!("Rows by {} on {}", report.per_row.scores[score], report.model));
    format!(
        "<figure><svg width=\"300\" height=\"124\" role=\"img\" aria-label=\"{caption}\">{}<path d=\"M0 106.5h300\"/>\
         <text y=\"121\">{start:.1}</text><text x=\"300\" y=\"121\" text-anchor=\"end\">{end:.1}</text></svg>\
         <figcaption>{caption}</figcaption></figure>\n",
        columns.collect::<String>()
    )
}
