//! `halo doctor`.

use std::path::{Path, PathBuf};

use halo_check::ir::ModelKind;
use halo_runtime::doctor::{Check, Examination, Report, Status};
use halo_runtime::{Config, Runtime};

use crate::display::{self, Display, format};
use crate::job::JobArgs;
use crate::project::{self, block_on};
use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[command(after_help = "It exits with 0 if all that the program needs works, and with 1 if not.

Examples:
  halo doctor triage.halo
  halo doctor --model bedrock/global.anthropic.claude-sonnet-5-5 --json")]
pub struct Args {
    /// The program whose models to check
    #[arg(required_unless_present = "models")]
    file: Option<PathBuf>,
    /// Check this model, in place of the program's own; may be repeated
    #[arg(long = "model", value_name = "ID")]
    models: Vec<String>,
    /// Print one JSON object with every check
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Exit {
    let program = args.file.as_deref().map(project::load).transpose()?;
    let runtime = match &program {
        Some(program) => program.runtime().clone(),
        None => Runtime::new(Config::discover(Path::new("."))?),
    };
    let progress = Display::default();
    let mut examination = Examination::new(runtime.clone().on_event(move |event| progress.show(event.record())));
    let added = match &program {
        Some(program) if args.models.is_empty() => examination.add_program(program.ir(), None),
        Some(program) => args.models.iter().try_for_each(|id| examination.add_program(program.ir(), Some(id))),
        None => args.models.iter().try_for_each(|id| examination.add_model(id)),
    };
    added.map_err(|failure| CliError { code: JobArgs::exit_code(&failure), ..failure.into() })?;

    let (local, paid): (Vec<_>, Vec<_>) = examination.called().partition(|model| model.kind == ModelKind::Local);
    if !paid.is_empty() {
        let models = console::count(paid.len(), "model");
        console::labelled(
            "note",
            &format!("checking {models} with about four small calls each, which are paid for as usual"),
        );
    }
    display::notes(
        local.iter().map(|model| format!("loading `{}`, which is downloaded if it is not here yet", model.id)),
    );
    let report = block_on(async {
        let report = examination.run().await;
        display::close(&runtime).await;
        Ok(report)
    })?;
    if args.json {
        console::out_json(&report)?;
    } else {
        console::out(&console::printable(&text(&report)))?;
    }
    Ok(u8::from(!report.ok))
}

fn text(report: &Report) -> String {
    let mut text = String::new();
    for model in &report.models {
        text += &format!("{}\n{}\n", model.model, model.checks.iter().map(line).collect::<String>());
    }
    for problem in &report.problems {
        let help = problem.help.as_ref().map(|help| format!("  help: {help}\n")).unwrap_or_default();
        text += &format!("A run would be refused: {}\n{help}\n", problem.message);
    }
    if report.models.is_empty() {
        return text + "The program calls no model.\n";
    }
    let verdict = if report.ok { "All that is needed works" } else { "Something that is needed does not work" };
    text + &format!("{verdict}. The checks used {}.\n", format::usage(report.usage))
}

fn line(Check { check, status, message, help }: &Check) -> String {
    let status = match status {
        Status::Ok => "ok",
        Status::Warning => "warning",
        Status::Failed => "FAILED",
        Status::Skipped => "skipped",
    };
    let help = help.as_ref().map(|help| format!("{:30}help: {help}\n", "")).unwrap_or_default();
    format!("  {:19}{status:9}{message}\n{help}", check.replace('_', " "))
}
