//! Checks Halo source and lowers it to the typed IR. It takes text and returns data: no I/O.
//!
//! It serves `halo-runtime` and the `halo` binary, and may change in any release.

#![forbid(unsafe_code)]

mod checker;
mod diagnostic;
mod examples;
pub mod functions;
mod graph;
pub mod header;
pub mod ide;
pub mod ir;
mod load;
pub mod model;
mod number;
pub mod session;
mod shell;
mod sources;
mod suggest;
mod symbol;
mod variable;

pub use diagnostic::{Diagnostic, EXPLANATIONS, Explanation, Fix, Label, Severity, explain, render_all};
pub use number::{Number, NumberError};
pub use sources::Sources;
pub use suggest::nearest;

/// A program and what is wrong with it.
#[derive(Debug)]
pub struct Checked {
    /// `None` exactly when some diagnostic is an error.
    pub program: Option<ir::Program>,
    /// Indexed by `FileId`. The first is the file that was checked.
    pub files: Vec<ir::SourceFile>,
    /// In source order, file by file.
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks the file at `path`, whose text is given, and all that it imports.
pub fn check(path: &str, text: &str, sources: &dyn Sources) -> Checked {
    ide::Analyzer::default().check(path, text, sources)
}

/// Checks a program again from its [`files`](ir::Program::files) alone. A stored task has to reach
/// its end, so the mistakes that leave a program able to run are not reported.
pub fn recheck(files: &[ir::SourceFile]) -> Checked {
    match files.first() {
        Some(first) => check(&first.path, &first.text, &sources::Stored::new(files)),
        None => check_text(""),
    }
}

/// Checks a program that imports nothing.
pub fn check_text(text: &str) -> Checked {
    check("main.halo", text, &sources::Stored::new(&[]))
}
