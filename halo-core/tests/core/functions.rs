//! The table of functions: each example is run, and the manual's reference page is generated from it.

use std::sync::Arc;

use futures::executor::block_on;
use halo_check::functions::FUNCTIONS;
use halo_core::testing::run_test;

use crate::cases::describe;
use crate::page::{assert_current, code, table};

#[test]
fn each_example_calls_its_function_and_has_its_value() {
    for definition in FUNCTIONS {
        let (example, value) = definition.example;
        assert!(example.starts_with(&format!("{}(", definition.name)), "{example}");
        let source = format!("pipeline P(): {example}\ntest \"t\" {{ run P() expect (output == {value}) }}");
        let checked = halo_check::check_text(&source);
        assert_eq!(halo_check::render_all(&checked.diagnostics, &checked.files, false), "");
        let program = Arc::new(checked.program.unwrap());
        let failures = block_on(run_test(&program, &program.tests[0])).failures;
        assert!(failures.is_empty(), "{example}: {}", describe(&failures[0]));
    }
}

#[test]
fn the_reference_page_is_the_table() {
    let groups = FUNCTIONS.chunk_by(|one, other| one.group == other.group).map(|group| {
        let rows = group.iter().map(|definition| {
            let (example, value) = definition.example;
            [code(&definition.signature()), definition.doc.into(), format!("{} is {}", code(example), code(value))]
        });
        format!("\n### {}\n{}", group[0].group, table(["Function", "Gives", "Example"], rows))
    });
    assert_current("functions.md", &groups.collect::<Vec<_>>().concat());
}
