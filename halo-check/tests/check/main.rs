//! Source text in; rendered reports, or the lowered program, out.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod catalogue;
mod editor;
mod fixes;
mod imports;
mod lowering;
mod mistakes;
mod quoting;
mod rendering;
mod robustness;

use std::collections::BTreeMap;

use halo_check::ir::Program;
use halo_check::{Checked, Sources, render_all};

/// Files by name, all in one folder, with no provider declared.
struct Folder<'a>(BTreeMap<&'a str, &'a str>);

impl Sources for Folder<'_> {
    fn resolve(&self, _from: &str, import: &str) -> Result<String, String> {
        Ok(import.trim_start_matches("./").into())
    }

    fn read(&self, path: &str) -> Result<String, String> {
        self.0.get(path).map(|text| text.to_string()).ok_or("no such file".into())
    }

    fn declared(&self) -> Option<halo_check::model::Declared> {
        Some(Default::default())
    }
}

fn check_files(files: &[(&str, &str)]) -> Checked {
    halo_check::check(files[0].0, files[0].1, &Folder(files.iter().copied().collect()))
}

fn check(text: &str) -> Checked {
    check_files(&[("main.halo", text)])
}

fn rendered(checked: &Checked) -> String {
    render_all(&checked.diagnostics, &checked.files, false)
}

fn codes(checked: &Checked) -> Vec<&'static str> {
    checked.diagnostics.iter().map(|diagnostic| diagnostic.code).collect()
}

/// The program, which has to pass with no warning.
#[track_caller]
fn program(text: &str) -> Program {
    let checked = check(text);
    assert!(checked.diagnostics.is_empty(), "{text}\n{}", rendered(&checked));
    checked.program.unwrap()
}
