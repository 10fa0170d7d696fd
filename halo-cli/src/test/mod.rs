//! `halo test`.

use std::path::PathBuf;

use halo_check::ir::{SourceFile, Test};
use halo_runtime::event::Event;
use halo_runtime::testing::{TestFailure, run_live, run_test};
use halo_runtime::{Completion, Ending, Program, Value};

use crate::display::{self, render, render_failure};
use crate::project::{self, block_on};
use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  halo test .\n  halo test triage.halo --filter urgent\n  halo test triage.halo --live --model local/default"
)]
pub struct Args {
    /// Programs, or folders of them
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose name holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Really call the models and tools that have no mock
    #[arg(long)]
    live: bool,
    /// Run every agent that has no mock on this model
    #[arg(long, value_name = "ID", requires = "live")]
    model: Option<String>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

pub fn main(args: Args) -> Exit {
    let mut tally = Tally::default();
    for path in crate::check::find_programs(&args.paths)? {
        match project::load(&path) {
            Ok(program) => block_on(test_file(program, &path.display().to_string(), &args, &mut tally))?,
            Err(stop) => {
                stop.report();
                tally.failed += 1;
            }
        }
    }
    if tally.passed + tally.failed == 0 {
        return Err(
            CliError::failed("no test was found").with_help("a test is `test \"name\" { mock … run … expect … }`")
        );
    }
    console::out(&format!("\n{} passed, {} failed\n", tally.passed, tally.failed))?;
    Ok(u8::from(tally.failed > 0))
}

async fn test_file(program: Program, name: &str, args: &Args, tally: &mut Tally) -> Result<(), CliError> {
    let program = args.model.iter().fold(program, Program::with_model);
    let program = program.on_event(|event| display::say(&event.record().event));
    let ir = program.ir();
    for test in ir.tests.iter().filter(|test| args.filter.as_ref().is_none_or(|text| test.name.contains(text))) {
        let outcome = if args.live { run_live(&program, test).await } else { run_test(&program, test).await };
        let passed = outcome.failures.is_empty();
        *if passed { &mut tally.passed } else { &mut tally.failed } += 1;
        console::out(&format!(
            "{} {name}: {}\n",
            if passed { "ok  " } else { "FAIL" },
            console::printable(&test.name)
        ))?;
        if !passed {
            outcome.failures.iter().for_each(|failure| console::err(&describe(failure, test, &ir.files)));
            for event in &outcome.events {
                if let Event::Printed { text } | Event::Logged { text } = event {
                    console::labelled("printed", text);
                }
            }
        }
    }
    display::close(program.runtime()).await;
    Ok(())
}

fn describe(failure: &TestFailure, test: &Test, sources: &[SourceFile]) -> String {
    match failure {
        TestFailure::Unmocked(name) => {
            let help = format!("add `mock {name} => …`, or run `halo test --live`");
            render(&format!("`{name}` was called, and has no mock"), Some(&help), Some(test.span), sources)
        }
        TestFailure::Broken(failure) => render_failure(failure, sources),
        TestFailure::Ended { expected, ending, span } => {
            let (happened, cause) = match ending {
                Ending::Completed(Completion { output, .. }) => (format!("completed with {output:#}"), None),
                Ending::Failed(failure) => {
                    (format!("failed with {}", failure.kind), Some(render_failure(failure, sources)))
                }
                other => (format!("{}: {}", other.status(), other.reason().unwrap_or_default()), None),
            };
            render(&format!("expected the run {expected}, but it {happened}"), None, Some(*span), sources)
                + &cause.unwrap_or_default()
        }
        TestFailure::False { condition, sides, output, span } => {
            let detail =
                sides.as_ref().map_or_else(|| format!("output: {output:#}"), |(found, expected)| diff(expected, found));
            render(&format!("`{condition}` is false\n{detail}"), None, Some(*span), sources)
        }
    }
}

fn diff(expected: &Value, found: &Value) -> String {
    let (expected, found) = (format!("{expected:#}\n"), format!("{found:#}\n"));
    let diff = similar::TextDiff::from_lines(&expected, &found);
    let lines: String = diff.iter_all_changes().map(|change| format!("{} {change}", change.tag())).collect();
    format!("- expected, + found\n{}", lines.trim_end())
}
