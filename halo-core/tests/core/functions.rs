//! The table of functions: each example is run, and the manual's reference page is generated from it.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use futures::executor::block_on;
use halo_check::functions::FUNCTIONS;
use halo_core::testing::run_test;

use crate::cases::describe;

/// The page is written by hand above this line.
const MARK: &str =
    "<!-- Generated from halo-check/src/functions/table.rs by `INSTA_UPDATE=always cargo test-core`. -->\n";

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
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/functions.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let mut generated = format!("{}{MARK}", page.split_once(MARK).unwrap().0);
    let code = |text: &str| format!("`{}`", text.replace('|', "\\|"));
    for group in FUNCTIONS.chunk_by(|one, other| one.group == other.group) {
        writeln!(generated, "\n### {}\n\n| Function | Gives | Example |\n|---|---|---|", group[0].group).unwrap();
        for definition in group {
            let (signature, (example, value)) = (definition.signature(), definition.example);
            writeln!(generated, "| {} | {} | {} is {} |", code(&signature), definition.doc, code(example), code(value))
                .unwrap();
        }
    }
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return std::fs::write(path, generated).unwrap();
    }
    assert_eq!(page, generated);
}
