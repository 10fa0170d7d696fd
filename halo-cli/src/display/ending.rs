//! Prints how a run ended.

use halo_check::ir::SourceFile;
use halo_runtime::{Completion, Ending, Failure, Value, files};
use halo_syntax::Span;
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report};

use crate::{Exit, console};

/// More than fit on a screen are left to `--json`.
const ISSUES_SHOWN: usize = 20;
/// A source line longer than this is not worth showing.
const LINE_SHOWN: usize = 2000;

/// Prints the result on stdout and the rest on stderr, and gives the exit code.
pub fn finish(ending: &Ending, run: Option<&str>, sources: &[SourceFile], json: bool) -> Exit {
    match ending {
        Ending::Completed(Completion { output: Value::String(text), .. }) if !json => {
            console::out(&format!("{text}\n"))?
        }
        Ending::Completed(Completion { output, .. }) if !json => {
            console::out(&console::printable_json(&format!("{output:#}\n")))?
        }
        Ending::Completed(_) | Ending::Paused(_) => {}
        Ending::Failed(failure) => console::err(&render_failure(failure, sources)),
        Ending::Halted(reason) => console::labelled("halted", reason),
    }
    for flag in ending.remarks().iter().flat_map(|remarks| &remarks.flags) {
        console::labelled("warning", &format!("the result is flagged: the check `{flag}` does not hold"));
    }
    if json {
        console::out_json(&ending.summary(run))?;
    }
    Ok(ending.exit_code())
}

pub fn render_failure(failure: &Failure, sources: &[SourceFile]) -> String {
    let mut message = format!("{}: {}", failure.kind, failure.message);
    message.extend(failure.issues.iter().take(ISSUES_SHOWN).map(|issue| format!("\n{issue}")));
    if let Some(more @ 1..) = failure.issues.len().checked_sub(ISSUES_SHOWN) {
        message.push_str(&format!("\n… and {more} more, which --json lists"));
    }
    render(&message, failure.help.as_deref(), failure.span, sources)
}

/// A message with the source line that it is about.
pub fn render(message: &str, help: Option<&str>, span: Option<Span>, sources: &[SourceFile]) -> String {
    let mut diagnostic = MietteDiagnostic::new(console::printable(message));
    diagnostic.help = help.map(|help| console::printable(help).into());
    let report = match span.and_then(|span| Some((span, sources.get(span.file.0 as usize)?))) {
        Some((span, file)) if has_short_lines(&file.text, span) => {
            let place = |offset: u32| console::printable(file.text.get(..offset as usize).unwrap_or(&file.text)).len();
            let label = LabeledSpan::underline(place(span.start)..place(span.end));
            let (name, text) = (files::shown(&file.path), console::printable(&file.text).into_owned());
            Report::new(diagnostic.with_label(label))
                .with_source_code(NamedSource::new(console::printable(&name), text))
        }
        _ => Report::new(diagnostic),
    };
    let theme = if console::color() { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let mut text = String::new();
    // Wrapping would split a path or a rule that someone wants to copy.
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(1);
    handler
        .render_report(&mut text, report.as_ref())
        .map_or_else(|_| format!("{}\n", console::printable(message)), |()| text)
}

fn has_short_lines(text: &str, span: Span) -> bool {
    let Some((before, after)) = text.split_at_checked(span.start as usize) else { return false };
    before.rsplit('\n').take(2).chain(after.split('\n').take(2)).all(|line| line.len() <= LINE_SHOWN)
}
