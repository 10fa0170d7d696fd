//! `halo prompt`.

mod view;

use halo_check::ir::{Program, Test};
use halo_runtime::Ending;
use halo_runtime::preview::{self, Preview, Stop};
use serde_json::json;

use crate::display::{self, render_failure};
use crate::job::JobArgs;
use crate::project::block_on;
use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  halo prompt profile.halo --arg bio=@bio.txt
  halo prompt triage.halo --test 'a wrong team is corrected' --json")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Carry the run on with this test's arguments and mocks
    #[arg(long, value_name = "NAME", conflicts_with_all = ["pipeline", "pairs", "object"])]
    test: Option<String>,
    /// Print one JSON object with the calls, and where the run stopped
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Exit {
    // Nothing is called, so no key and no `Host` tool is looked for.
    let program = args.job.load(true)?;
    let program = program.clone().with_runtime(program.runtime().clone().without_tool_check());
    let program = program.on_event(|event| display::say(&event.record().event));
    let preview = match &args.test {
        Some(name) => {
            let test = find_test(program.ir(), name)?;
            block_on(async { Ok(preview::of_test(&program, test).await) })?
        }
        None => match args.job.job(&program, false)? {
            Ok(job) => Ok(block_on(async { Ok(preview::of_job(&program, job).await) })?),
            Err(refusal) => Err(refusal),
        },
    };
    let (Preview { calls, stop }, code) = match preview {
        Ok(preview) => {
            let has_failed = matches!(preview.stop, Stop::Ended(Ending::Failed(_)));
            (preview, u8::from(has_failed))
        }
        Err(refusal) => {
            let code = JobArgs::exit_code(&refusal);
            (Preview { calls: Vec::new(), stop: Stop::Ended(Ending::Failed(refusal)) }, code)
        }
    };
    if args.json {
        let mut report = match &stop {
            Stop::Needs(needs) => json!({ "status": "stopped", "needs": needs }),
            Stop::Ended(Ending::Failed(failure)) => json!({ "status": "failed", "error": failure }),
            Stop::Ended(ending) => json!({ "status": ending.status().to_string() }),
        };
        report["calls"] = calls.iter().map(view::data).collect();
        console::out_json(&report)?;
    } else {
        console::out(&calls.iter().map(view::text).collect::<Vec<_>>().join("\n"))?;
    }
    let shown = console::count(calls.len(), "call");
    match stop {
        Stop::Needs(needs) => {
            console::labelled("note", &format!("stopped after {shown}: the run needs {}", needs.join(", and ")));
            if args.test.is_none() {
                console::labelled("help", "to see the later calls, pass `--test NAME`, whose mocks carry the run on");
            }
        }
        Stop::Ended(Ending::Failed(failure)) => console::err(&render_failure(&failure, &program.ir().files)),
        Stop::Ended(ending) => {
            let reason = ending.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
            console::labelled("note", &format!("the run {} after {shown}{reason}", ending.status()));
        }
    }
    Ok(code)
}

fn find_test<'p>(program: &'p Program, name: &str) -> Result<&'p Test, CliError> {
    program.tests.iter().find(|test| test.name == name).ok_or_else(|| {
        let names: Vec<_> = program.tests.iter().take(20).map(|test| format!("{:?}", test.name)).collect();
        let help = match names.is_empty() {
            true => "a test is `test \"name\" { mock … run … }`".into(),
            false => format!("choose one of {}", names.join(", ")),
        };
        CliError::usage(format!("the program has no test named {name:?}")).with_help(help)
    })
}
