//! Workflow commands, which GitHub Actions shows as annotations on a pull request.

use super::finding::{Finding, Location};
use crate::console;

pub fn annotation(finding: &Finding) -> String {
    let Location { file, line, column, end_line, end_column } = &finding.place;
    let file = escape(file).replace(':', "%3A").replace(',', "%2C");
    // GitHub takes columns only within one line.
    let columns = if line == end_line { format!(",col={column},endColumn={end_column}") } else { String::new() };
    let (severity, title, text) = (finding.severity, finding.code.unwrap_or("halo"), escape(&finding.text()));
    format!("::{severity} file={file},line={line},endLine={end_line}{columns},title={title}::{text}\n")
}

/// A line end in a message would let the source file issue commands of its own.
fn escape(text: &str) -> String {
    console::printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into()
}
