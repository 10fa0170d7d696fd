//! `halo check`: every mistake in files and folders, for a person or for CI.

mod finding;
mod github;
pub mod lines;
mod sarif;
mod walk;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use halo_check::Checked;
use halo_runtime::files;

use self::finding::{Finding, Locator, Report};
pub use self::walk::find_programs;
use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  halo check --strict --format github pipelines/")]
pub struct Args {
    /// Files, and folders to search for `.halo` files that git does not ignore
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// With source lines, on stderr
    Human,
    /// One JSON object
    Json,
    /// A SARIF 2.1.0 log
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

pub fn main(args: Args) -> Exit {
    let paths = find_programs(&args.paths)?;
    let mut report = Report { files: paths.len(), ..Report::default() };
    // A file that several others import is checked with each, but its mistakes are told once.
    let mut told = HashSet::new();
    for path in &paths {
        match check_file(path) {
            Ok(Checked { files, mut diagnostics, .. }) => {
                let locator = Locator::new(&files);
                diagnostics.retain(|diagnostic| {
                    let finding = locator.finding(diagnostic);
                    let is_new = told.insert((Some(finding.place.clone()), finding.message.clone()));
                    is_new.then(|| report.add(finding)).is_some()
                });
                if args.format == Format::Human && !diagnostics.is_empty() {
                    console::err(&(halo_check::render_all(&diagnostics, &files, console::color()) + "\n"));
                }
            }
            Err(stop) if told.insert((None, stop.message.clone())) => {
                let file = path.strip_prefix(".").unwrap_or(path).display().to_string();
                report.add(Finding::unchecked(file, stop.message.clone(), stop.help.clone()));
                if args.format == Format::Human {
                    stop.report();
                }
            }
            Err(_) => {}
        }
    }
    match args.format {
        Format::Human => {}
        Format::Json => console::out_json(&report)?,
        Format::Sarif => console::out_json(&sarif::log(&report.diagnostics))?,
        Format::Github => console::out(&report.diagnostics.iter().map(github::annotation).collect::<String>())?,
    }
    console::err(&summary(&report, args.strict));
    Ok(u8::from(report.errors > 0 || args.strict && report.warnings > 0))
}

/// A source file's text. It was there when it was listed, so failing to read it is exit 1.
pub fn read(path: &Path) -> Result<String, CliError> {
    files::read_source(path).map_err(|error| CliError::failed(format!("cannot read `{}`: {error}", path.display())))
}

fn check_file(path: &Path) -> Result<Checked, CliError> {
    let mut checked = files::check(path, &read(path)?, &files::config_for(path)?);
    files::shorten(&mut checked.files);
    Ok(checked)
}

fn summary(report: &Report, strict: bool) -> String {
    let (errors, warnings) = (console::count(report.errors, "error"), console::count(report.warnings, "warning"));
    let found = match (report.errors, report.warnings) {
        (0, 0) => "no problems".to_owned(),
        (0, _) if strict => format!("{warnings}, which --strict does not allow"),
        (0, _) => warnings,
        (_, 0) => errors,
        _ => format!("{errors} and {warnings}"),
    };
    format!("checked {}: {found}\n", console::count(report.files, "file"))
}
