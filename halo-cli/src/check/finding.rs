//! Diagnostics with their places spelled out. As JSON, this is the output of `--format json`.

use std::cell::OnceCell;

use halo_check::Diagnostic;
use halo_check::ir::SourceFile;
use halo_syntax::Span;
use serde::Serialize;

use super::lines::{Lines, Unit};

#[derive(Default, Serialize)]
pub struct Report {
    pub files: usize,
    pub errors: usize,
    pub warnings: usize,
    pub diagnostics: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    /// `error` or `warning`, which SARIF and GitHub spell the same way.
    pub severity: &'static str,
    /// `None` for a file that could not be checked at all.
    pub code: Option<&'static str>,
    pub message: String,
    #[serde(flatten)]
    pub place: Location,
    pub help: Option<String>,
    pub related: Vec<Related>,
    pub fixes: Vec<Edit>,
}

/// Lines and columns count from 1, in characters. The end is the first place after it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

#[derive(Serialize)]
pub struct Related {
    pub message: String,
    #[serde(flatten)]
    pub place: Location,
}

#[derive(Serialize)]
pub struct Edit {
    pub replacement: String,
    #[serde(flatten)]
    pub place: Location,
}

impl Report {
    pub fn add(&mut self, finding: Finding) {
        *(if finding.severity == "error" { &mut self.errors } else { &mut self.warnings }) += 1;
        self.diagnostics.push(finding);
    }
}

impl Finding {
    pub fn unchecked(file: String, message: String, help: Option<String>) -> Self {
        let place = Location { file, line: 1, column: 1, end_line: 1, end_column: 1 };
        Self { severity: "error", code: None, message, place, help, related: Vec::new(), fixes: Vec::new() }
    }

    /// The message and the help, for formats that have one text.
    pub fn text(&self) -> String {
        self.help.iter().fold(self.message.clone(), |text, help| format!("{text}\nhelp: {help}"))
    }
}

/// Places the diagnostics of one program.
pub struct Locator<'a> {
    files: &'a [SourceFile],
    lines: Vec<OnceCell<Lines>>,
}

impl<'a> Locator<'a> {
    pub fn new(files: &'a [SourceFile]) -> Self {
        Self { files, lines: files.iter().map(|_| OnceCell::new()).collect() }
    }

    pub fn finding(&self, diagnostic: &Diagnostic) -> Finding {
        let related = diagnostic
            .labels
            .iter()
            .map(|label| Related { message: label.message.clone(), place: self.place(label.span) });
        let fixes = diagnostic
            .fixes
            .iter()
            .map(|fix| Edit { replacement: fix.replacement.clone(), place: self.place(fix.span) });
        Finding {
            severity: if diagnostic.is_error() { "error" } else { "warning" },
            code: Some(diagnostic.code),
            message: diagnostic.message.clone(),
            place: self.place(diagnostic.span),
            help: diagnostic.help.clone(),
            related: related.collect(),
            fixes: fixes.collect(),
        }
    }

    fn place(&self, span: Span) -> Location {
        let index = span.file.0 as usize;
        let file = &self.files[index];
        let lines = self.lines[index].get_or_init(|| Lines::new(&file.text, Unit::Character));
        let (line, column) = lines.line_and_column(span.start as usize);
        let (end_line, end_column) = lines.line_and_column(span.end as usize);
        Location {
            file: file.path.clone(),
            line: line + 1,
            column: column + 1,
            end_line: end_line + 1,
            end_column: end_column + 1,
        }
    }
}
