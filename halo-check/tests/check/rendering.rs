//! Reports point at the right place in files as people really save them.

use crate::{check, rendered};

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = "schema S { a: Strng }\n// é\npipeline P(s: S):\n  \"😀 {{s.b}}\"\n";
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(rendered(&check(&saved)), rendered(&check(text)));
    assert!(rendered(&check(text)).contains("main.halo:4:10"));
}

#[test]
fn line_numbers_of_any_width_line_up() {
    insta::assert_snapshot!(rendered(&check(&format!("type A = String{}type A = Number", "\n".repeat(120)))));
}

#[test]
fn a_very_long_line_is_cut_but_keeps_its_column() {
    let report = rendered(&check(&format!("/* {} */ type A = Nope /* {0} */", "é".repeat(50_000))));
    assert!(report.contains("main.halo:1:50017") && report.contains("Nope") && report.len() < 2000, "{report}");
}

#[test]
fn source_text_cannot_steer_the_terminal() {
    let checked = check("\ntype A = Nope // \u{1b}[2J\u{2028}\r1 │ 0:1:1");
    assert!(!rendered(&checked).contains(['\u{1b}', '\u{2028}', '\r']));
    let coloured = halo_check::render_all(&checked.diagnostics, &checked.files, true);
    let plain = regex::Regex::new("\u{1b}\\[[0-9;]*m").unwrap().replace_all(&coloured, "");
    assert_ne!(plain, coloured);
    let plain: String = plain.lines().map(|row| format!("{}\n", row.trim_end())).collect();
    assert!(plain == rendered(&checked), "{plain}");
}
