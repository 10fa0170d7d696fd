//! The reports of `halo eval`. Those for people are all made from the same [`tables`].

mod html;
mod junit;
mod markdown;
mod tables;
mod terminal;

use std::collections::HashSet;
use std::io::{BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use halo_runtime::evaluation::report::Report;
use serde::Serialize;

use crate::{CliError, console};
pub use terminal::fields as render_fields;

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Outputs {
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write one self-contained HTML page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// Takes, for each evaluation, the report of each model.
type Render = fn(&[Vec<Report>]) -> String;

impl Outputs {
    fn files(&self) -> impl Iterator<Item = (&PathBuf, Render)> {
        let all: [(_, Render); 3] =
            [(&self.junit, junit::render), (&self.markdown, markdown::render), (&self.html, html::render)];
        all.into_iter().filter_map(|(path, render)| Some((path.as_ref()?, render)))
    }

    /// Refuses, before anything is paid, a report that has no folder or would replace one of the `inputs`.
    pub fn check(&self, inputs: &[&PathBuf]) -> Result<(), CliError> {
        let mut taken = HashSet::new();
        for (path, _) in self.files() {
            let folder = Path::new(".").join(path.parent().unwrap_or(path));
            let is_same = |input: &&PathBuf| path.canonicalize().is_ok_and(|it| input.canonicalize().ok() == Some(it));
            let cause = match () {
                () if !folder.is_dir() => "its folder does not exist",
                () if path.is_dir() => "it is a folder",
                () if inputs.iter().any(is_same) => "the evaluation reads it",
                () if !taken.insert((folder.canonicalize().ok(), path.file_name())) => "it is named for two reports",
                () if !path.exists() && tempfile::tempfile_in(&folder).is_err() => "no file can be made in its folder",
                () => continue,
            };
            return Err(CliError::usage(format!("cannot write `{}`: {cause}", path.display())));
        }
        Ok(())
    }

    pub fn write(&self, results: &[Vec<Report>]) -> Result<(), CliError> {
        if self.json { print_json(results) } else { console::out(&terminal::render(results)) }?;
        self.files().try_for_each(|(path, render)| {
            std::fs::write(path, render(results))
                .map_err(|error| CliError::failed(format!("cannot write `{}`: {error}", path.display())))
        })
    }
}

fn print_json(results: &[Vec<Report>]) -> Result<(), CliError> {
    #[derive(Serialize)]
    struct Evals<'a> {
        evals: Vec<&'a Report>,
    }
    let evals = Evals { evals: results.iter().flatten().collect() };
    if std::io::stdout().is_terminal() {
        return console::out_json(&evals);
    }
    // It has a record for each row, so it is not built in memory.
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = serde_json::to_writer(&mut out, &evals).map_err(std::io::Error::from);
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CliError::failed(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Text for HTML or XML, in an element or a quoted attribute. XML has no way to write most control characters.
fn escape_markup(text: &str) -> String {
    let text = console::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
