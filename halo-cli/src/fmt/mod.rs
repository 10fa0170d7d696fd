//! `halo fmt`: rewrites files in the one style, or shows how they differ from it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use halo_check::Diagnostic;
use halo_check::ir::{Edition, SourceFile};
use halo_runtime::files;
use halo_syntax::{FileId, MAX_SOURCE_BYTES};
use similar::TextDiff;

use crate::{CliError, Exit, check, console};

/// After this long the diff is still right, but may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  halo fmt .\n  halo fmt --check pipelines/\n  halo fmt - < main.halo")]
pub struct Args {
    /// Files, folders to search for `.halo` files, or `-` to read stdin and write stdout
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Change nothing: print a diff, and fail if there is one
    #[arg(long)]
    check: bool,
}

pub fn main(args: Args) -> Exit {
    if args.paths.iter().any(|path| path == Path::new("-")) {
        if args.paths.len() > 1 {
            return Err(CliError::usage("`-` reads stdin, and cannot be given with other paths"));
        }
        return format_stdin(args.check);
    }
    // One file that cannot be formatted does not hold up the others.
    let paths = check::find_programs(&args.paths)?;
    let codes = paths.iter().map(|path| format_file(path, args.check).unwrap_or_else(CliError::report));
    Ok(codes.max().unwrap_or(0))
}

fn format_stdin(only_check: bool) -> Exit {
    let mut text = String::new();
    let mut stdin = io::stdin().take(MAX_SOURCE_BYTES as u64 + 1);
    stdin.read_to_string(&mut text).map_err(|error| CliError::failed(format!("cannot read stdin: {error}")))?;
    let formatted = format("<stdin>", &text)?;
    if only_check { show_difference("<stdin>", &text, &formatted) } else { console::out(&formatted).map(|()| 0) }
}

fn format_file(path: &Path, only_check: bool) -> Exit {
    let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
    let text = check::read(path)?;
    let formatted = format(&name, &text)?;
    if only_check {
        return show_difference(&name, &text, &formatted);
    }
    if formatted != text {
        files::replace(path, &formatted)
            .map_err(|error| CliError::failed(format!("cannot write `{name}`: {error}")))?;
        console::labelled("formatted", &name);
    }
    Ok(0)
}

fn format(name: &str, text: &str) -> Result<String, CliError> {
    halo_syntax::format(FileId(0), text).map_err(|errors| {
        let diagnostics: Vec<Diagnostic> = errors.into_iter().map(Diagnostic::from).collect();
        let file = SourceFile { path: name.into(), text: text.into(), imports: Vec::new(), edition: Edition::CURRENT };
        console::err(&halo_check::render_all(&diagnostics, &[file], console::color()));
        CliError::failed(format!(
            "`{name}` has {}, so it is left as it is",
            console::count(diagnostics.len(), "syntax error")
        ))
    })
}

fn show_difference(name: &str, text: &str, formatted: &str) -> Exit {
    if text == formatted {
        return Ok(0);
    }
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(text, formatted);
    // Also in a pipe, which as a rule leads to a pager or a log.
    console::out(&console::printable(&diff.unified_diff().header(name, name).to_string()))?;
    Err(CliError::failed(format!("`{name}` is not formatted")))
}
