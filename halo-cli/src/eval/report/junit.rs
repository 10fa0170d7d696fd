//! The report as JUnit XML: a suite for each evaluation and model, and a case for each thing that can fail the command.

use halo_runtime::evaluation::report::Report;

use super::{escape_markup, terminal};

pub fn render(results: &[Vec<Report>]) -> String {
    let suites: String = results.iter().flatten().map(suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"halo eval\">\n{suites}</testsuites>\n")
}

fn suite(report: &Report) -> String {
    let mut cases = vec![("rows run".to_owned(), report.total_failure())];
    cases.extend(report.expectations.iter().map(|it| (format!("expect {}", it.condition), it.fault())));
    let changes = report.baseline.iter().flat_map(|baseline| &baseline.scores);
    cases.extend(changes.map(|change| (format!("{} against the baseline", change.score), change.regression())));

    let name = escape_markup(&format!("{} on {}", report.name, report.model));
    let failures = cases.iter().filter(|(_, fault)| fault.is_some()).count();
    let mut xml =
        format!("  <testsuite name=\"{name}\" tests=\"{}\" failures=\"{failures}\" errors=\"0\">\n", cases.len());
    for (case, fault) in &cases {
        let failure = fault.as_ref().map(|fault| format!("<failure message=\"{}\"/>", escape_markup(fault)));
        let (case, failure) = (escape_markup(case), failure.unwrap_or_default());
        xml += &format!("    <testcase classname=\"{name}\" name=\"{case}\">{failure}</testcase>\n");
    }
    let tables = escape_markup(&terminal::section(std::slice::from_ref(report)));
    xml + &format!("    <system-out>{tables}</system-out>\n  </testsuite>\n")
}
