//! Every code has a program that earns exactly it, and a twin that is clean.

use halo_check::{EXPLANATIONS, explain};

use crate::{check, codes, program, rendered};

#[test]
fn each_wrong_example_earns_its_code_and_no_other() {
    let reports: Vec<_> = EXPLANATIONS.iter().map(|explanation| rendered(&check(explanation.wrong))).collect();
    insta::assert_snapshot!(reports.join("\n"));
    for explanation in EXPLANATIONS {
        let checked = check(explanation.wrong);
        assert_eq!(codes(&checked), [explanation.code], "{}", rendered(&checked));
        assert_eq!(checked.program.is_none(), checked.diagnostics[0].is_error());
    }
}

#[test]
fn each_right_example_is_clean() {
    for explanation in EXPLANATIONS {
        program(explanation.right);
    }
}

#[test]
fn each_offered_fix_mends_its_example() {
    let mut mended = 0;
    for explanation in EXPLANATIONS {
        for fix in &check(explanation.wrong).diagnostics[0].fixes {
            let mut text = explanation.wrong.to_owned();
            text.replace_range(fix.span.range(), &fix.replacement);
            program(&text);
            mended += 1;
        }
    }
    assert!(mended >= 12, "only {mended} examples offer a fix");
}

#[test]
fn codes_are_in_order_and_found_in_any_case() {
    assert!(EXPLANATIONS.is_sorted_by(|a, b| a.code < b.code));
    assert_eq!(explain("h0204").unwrap().title, "unknown field");
    assert_eq!(explain("H9999"), None);
}
