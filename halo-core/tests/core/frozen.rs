//! Programs whose meaning must not change: the examples and the manual's snippets from before the language had
//! functions and templates, and `traps.halo`. Never edit one. If the snapshot changes, only its wording may.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::executor::block_on;
use halo_check::Sources;
use halo_core::digest::Hasher;
use halo_core::testing::run_test;

use crate::cases::{describe, show_event, show_request};

struct Folder(PathBuf);

impl Sources for Folder {
    fn resolve(&self, _: &str, import: &str) -> Result<String, String> {
        Ok(import.trim_start_matches("./").into())
    }

    fn read(&self, path: &str) -> Result<String, String> {
        std::fs::read_to_string(self.0.join(path)).map_err(|error| error.to_string())
    }
}

#[test]
fn frozen_programs_mean_what_they_meant() {
    let folder = Folder(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen"));
    let mut names: Vec<_> = folder.0.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    let programs = names.iter().map(|name| name.to_str().unwrap()).filter(|name| name.ends_with(".halo"));
    let transcript: String = programs.map(|name| transcript(name, &folder)).collect();
    insta::with_settings!({ snapshot_path => &folder.0, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("meaning", transcript);
    });
}

fn transcript(name: &str, folder: &Folder) -> String {
    let source = folder.read(name).unwrap();
    let checked = halo_check::check(name, &source, folder);
    let codes: Vec<_> = checked.diagnostics.iter().map(|diagnostic| diagnostic.code).collect();
    let errors = || halo_check::render_all(&checked.diagnostics, &checked.files, false);
    let program = Arc::new(checked.program.unwrap_or_else(|| panic!("{}", errors())));
    // A batch resumes only while this digest stays the same.
    let digest = Hasher::digest(halo_syntax::meaning(&source).iter().map(|word| word.as_bytes()));
    let mut text = format!("# {name} {:02x?} {codes:?}\n", &digest[..4]);
    for call in &program.calls {
        let expected = call.expected.map(|ty| program.types.display(ty));
        writeln!(text, "{} expects {}", call.step, expected.as_deref().unwrap_or("nothing")).unwrap();
    }
    for test in &program.tests {
        let outcome = block_on(run_test(&program, test));
        let failures: Vec<_> = outcome.failures.iter().map(describe).collect();
        assert!(failures.is_empty(), "{name}: {}: {failures:?}", test.name);
        writeln!(text, "## {}", test.name).unwrap();
        text.extend(outcome.model_requests.iter().map(show_request));
        text.extend(outcome.events.iter().filter_map(|event| show_event(event, &program)));
    }
    text
}
