//! `halo eval`: how often a pipeline is right, and whether a change has helped.

mod args;
mod baseline;
mod progress;
mod report;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use halo_check::ir::Eval;
use halo_runtime::evaluation::report::Report;
use halo_runtime::evaluation::{Candidate, Evaluation, Options, Subject, compare_rows};
use halo_runtime::{Access, Failure, Program};

use crate::job::JobArgs;
use crate::project::{self, block_on, choose_pipeline};
use crate::{CliError, Exit, console, display, interrupt};
pub use args::Args;
use baseline::Baseline;
pub use progress::Progress;
pub use report::render_fields;

pub fn main(args: Args) -> Exit {
    let progress = Arc::new(Progress::default());
    let listener = progress.clone();
    let program = project::load(&args.file)?.on_event(move |event| listener.hear(&event.record().event));
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;
    let options = args.options()?;
    let results = block_on(async {
        let work = evaluate(&args, &program, &options, baseline.as_ref(), &progress);
        let results = interrupt::on_signal().run_until_cancelled(work).await;
        progress.clear();
        display::close(program.runtime()).await;
        results.transpose()
    })?;
    let Some(results) = results else {
        if options.cache.is_some() {
            console::labelled(
                "help",
                "the same command goes on from here, and pays only for replies that are not cached",
            );
        }
        return Ok(interrupt::INTERRUPTED);
    };
    args.outputs.write(&results)?;
    let mut code = 0;
    for report in results.iter().flatten() {
        for fault in report.faults() {
            console::labelled("error", &format!("{} on {}: {fault}", report.name, report.model));
            code = 1;
        }
    }
    Ok(code)
}

pub fn refusal(failure: Failure) -> CliError {
    CliError { code: JobArgs::exit_code(&failure), ..failure.into() }
}

/// For each evaluation, the report of each model. Nothing is run until all of them have been checked.
async fn evaluate(
    args: &Args,
    program: &Program,
    options: &Options,
    baseline: Option<&Baseline>,
    progress: &Progress,
) -> Result<Vec<Vec<Report>>, CliError> {
    let subjects = subjects(args, program).await?;
    let inputs = subjects.iter().map(|(_, rows)| rows).chain([&args.file]).chain(&args.baseline);
    args.outputs.check(&inputs.collect::<Vec<_>>())?;
    let mut prepared = Vec::new();
    for (subject, rows) in subjects {
        let evaluation = Evaluation::prepare(program, subject, &rows, options).await.map_err(refusal)?;
        display::notes(&evaluation.notices);
        let candidates: Result<Vec<Candidate>, _> = args.models().map(|model| evaluation.candidate(model)).collect();
        prepared.push((candidates.map_err(refusal)?, evaluation));
    }
    baseline.map(|baseline| baseline.check(&prepared)).transpose()?;

    let mut results = Vec::new();
    for (candidates, evaluation) in &prepared {
        let mut reports: Vec<Report> = Vec::new();
        for candidate in candidates {
            let title = format!("{} on {}", evaluation.name, candidate.model);
            let on_row = progress.start(&title, evaluation.row_ids().len(), &options.spending);
            let mut report = evaluation.run(candidate, on_row).await?;
            report.baseline = baseline.and_then(|baseline| baseline.compare(&report));
            report.against_first_model =
                reports.first().map(|first| compare_rows(&first.model, &first.per_row, &report.per_row));
            reports.push(report);
        }
        results.push(reports);
    }
    Ok(results)
}

/// What to evaluate, each with its file of rows.
async fn subjects<'a>(args: &'a Args, program: &'a Program) -> Result<Vec<(Subject<'a>, PathBuf)>, CliError> {
    let ir = program.ir();
    if let (Some(rows), [_, ..]) = (&args.rows, &args.labels[..]) {
        let pipeline = choose_pipeline(program, args.pipeline.as_deref())?;
        let shared = args.arguments.read(ir, &ir[pipeline])?.to_value();
        let shared = program.open_documents(pipeline, &shared, Access::Files(Path::new(""))).await.map_err(refusal)?;
        return Ok(vec![(Subject::Labelled { pipeline, shared, columns: &args.labels }, rows.clone())]);
    }
    if !args.arguments.is_empty() {
        let stop = CliError::usage("--arg and --args go with --label");
        return Err(stop.with_help("an `eval` block gives its arguments in its `run` line"));
    }
    let is_chosen = |eval: &&Eval| args.name.as_ref().is_none_or(|name| *name == eval.name);
    let chosen: Vec<_> = ir.evals.iter().filter(is_chosen).collect();
    let choose = || {
        let names: Vec<_> = ir.evals.iter().map(|eval| format!("{:?}", eval.name)).collect();
        format!("choose one with --name: {}", names.join(", "))
    };
    let file = args.file.display();
    match (&chosen[..], &args.name) {
        _ if ir.evals.is_empty() => Err(CliError::usage(format!("`{file}` has no `eval` block"))
            .with_help("add one, or name the rows and their labels: `--rows dev.jsonl --label expected`")),
        ([], Some(name)) => Err(CliError::usage(format!("`{file}` has no evaluation {name:?}")).with_help(choose())),
        ([_, _, ..], _) if args.rows.is_some() => {
            Err(CliError::usage(format!("--rows is for one evaluation, and `{file}` has several")).with_help(choose()))
        }
        _ => {
            let own_rows = |eval: &Eval| args.file.with_file_name("").join(eval.rows.trim_start_matches("./"));
            let rows = |eval| args.rows.clone().unwrap_or_else(|| own_rows(eval));
            Ok(chosen.into_iter().map(|eval| (Subject::Block(eval), rows(eval))).collect())
        }
    }
}
