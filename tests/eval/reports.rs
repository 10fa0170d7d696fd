//! The terminal's tables, and the files for CI and the browser.

use serde_json::json;

use super::{echo, labelled, program, rows};
use crate::support::Sandbox;

const MARKUP: &str = "<script>alert(1)</script> | `x` [a](b) & \u{1b}[2J";

#[test]
fn text_stays_text_in_every_report() {
    let server = echo();
    let sandbox = Sandbox::with(&program("schema Result { name: String }"))
        .file("rows.jsonl", rows(&[(json!({ "name": MARKUP }), json!({ "name": "\u{9b}Ada" }))]))
        .openai(&server);
    let terminal = labelled(&sandbox, &["--html", "r.html", "--markdown", "r.md", "--junit", "r.xml"]).exits(0).stdout;
    assert!(terminal.contains("<script>alert(1)</script>") && terminal.contains("\\u{9b}Ada"), "{terminal}");
    let [html, markdown, junit] = ["r.html", "r.md", "r.xml"].map(|name| sandbox.read(name));
    for report in [&terminal, &html, &markdown, &junit] {
        assert!(!report.contains(['\u{1b}', '\u{9b}']), "{report}");
    }
    for markup in [&html, &junit] {
        assert!(markup.contains("&lt;script&gt;alert(1)&lt;/script&gt;") && !markup.contains("<script"), "{markup}");
    }
    assert!(html.contains("<svg") && !html.contains("src=") && !html.contains("href="));
    let row = markdown.lines().find(|line| line.contains("alert")).unwrap();
    assert!(row.starts_with("| 1 | 0.00 | `` input: ") && row.contains("</script> \\| `x`"), "{row}");
}

#[test]
fn junit_has_a_case_for_each_expectation() {
    let source = "schema Row { n: Number }\npipeline P(n: Number) -> Number: n\n\
                  eval \"a & b\" { rows \"./r.csv\" as row: Row run P(row.n) score s: output \
                  expect (mean(s) < 1) expect (mean(s) > 1) }";
    let sandbox = Sandbox::with(source).file("r.csv", "n\n2\n");
    sandbox.halo(&["eval", "main.halo", "--junit", "r.xml", "--markdown", "r.md"]).exits(1);
    let junit = sandbox.read("r.xml");
    assert!(junit.contains(r#"<testsuite name="a &amp; b on no model" tests="3" failures="1""#), "{junit}");
    assert!(junit.contains(r#"name="expect mean(s) &lt; 1"><failure message="#), "{junit}");
    assert!(sandbox.read("r.md").contains("**Failed**"));
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_anything_is_paid() {
    let server = echo();
    let sandbox = Sandbox::with(&program("type Result = Integer")).file("rows.jsonl", rows(&[(json!(1), json!(1))]));
    let sandbox = sandbox.openai(&server);
    labelled(&sandbox, &["--html", "missing/r.html"]).exits(2).says("its folder does not exist");
    labelled(&sandbox, &["--junit", "rows.jsonl"]).exits(2).says("the evaluation reads it");
    assert!(server.requests().is_empty());
}
