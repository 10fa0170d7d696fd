//! Runs the `test` blocks of each file in `tests/cases`. The files are read at run time, so a new case needs no build.
//!
//! A `test` block can say that a run fails, but not in which words. So each file also has a snapshot of what
//! its runs say, and the files whose names start with `prompts` have what their models are told in it too.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use futures::executor::block_on;
use halo_check::ir::Program;
use halo_core::Failure;
use halo_core::effect::{Message, ModelRequest};
use halo_core::event::Event;
use halo_core::testing::{TestFailure, run_test};

use crate::support::report;

#[test]
fn each_case_passes_and_says_what_its_snapshot_holds() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "halo"));
    paths.sort();
    assert!(!paths.is_empty());
    for path in paths {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let transcript = run_file(name, &std::fs::read_to_string(&path).unwrap());
        insta::with_settings!({ snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, transcript);
        });
    }
}

fn run_file(name: &str, source: &str) -> String {
    let checked = halo_check::check_text(source);
    let errors = || halo_check::render_all(&checked.diagnostics, &checked.files, false);
    let program = Arc::new(checked.program.unwrap_or_else(|| panic!("{name}.halo:\n{}", errors())));
    assert!(!program.tests.is_empty(), "{name}.halo has no test");
    let (mut transcript, mut failures) = (String::new(), Vec::new());
    for test in &program.tests {
        let outcome = block_on(run_test(&program, test));
        failures.extend(
            outcome.failures.iter().map(|failure| format!("{name}.halo: {}: {}", test.name, describe(failure))),
        );
        let requests = outcome.model_requests.iter().filter(|_| name.starts_with("prompts")).map(show_request);
        let events = outcome.events.iter().filter_map(|event| show_event(event, &program));
        let remarks = (!outcome.remarks.is_empty()).then(|| format!("{}\n", serde_json::json!(outcome.remarks)));
        let said: String = requests.chain(events).chain(remarks).collect();
        if !said.is_empty() {
            writeln!(transcript, "## {}\n{said}", test.name).unwrap();
        }
    }
    report(failures.into_iter());
    transcript
}

pub fn describe(failure: &TestFailure) -> String {
    match failure {
        TestFailure::Unmocked(name) => format!("`{name}` has no mock"),
        TestFailure::Ended { expected, ending, .. } => format!("expected the run {expected}, but got {ending:?}"),
        TestFailure::False { condition, output, .. } => format!("`{condition}` is false of {output}"),
        TestFailure::Broken(failure) => failure.to_string(),
    }
}

pub fn show_event(event: &Event, program: &Program) -> Option<String> {
    Some(match event {
        Event::TaskFailed { error } => show_failure(error, program),
        Event::TaskHalted { reason } => format!("halted: {reason}\n"),
        Event::Notice { message } => format!("note: {message}\n"),
        Event::Printed { text } | Event::Logged { text } => format!("log: {text}\n"),
        _ => return None,
    })
}

fn show_failure(failure: &Failure, program: &Program) -> String {
    let help = failure.help.as_ref().map(|help| format!("  help: {help}\n"));
    let source =
        failure.span.map(|span| format!("  at: {}\n", &program.files[span.file.0 as usize].text[span.range()]));
    format!("{failure}\n{}{}", help.unwrap_or_default(), source.unwrap_or_default())
}

pub fn show_request(request: &ModelRequest) -> String {
    let mut parts = Vec::from_iter(request.system.as_ref().map(|text| format!("[system]\n{text}")));
    parts.extend(
        request.tools.iter().map(|tool| format!("[tool {}] {}\n{}", tool.name, tool.description, tool.parameters)),
    );
    for message in &request.messages {
        match message {
            Message::User(text) => parts.push(format!("[user]\n{text}")),
            Message::Assistant(turn) if turn.calls.is_empty() => parts.push(format!("[assistant]\n{}", turn.text)),
            Message::Assistant(turn) => {
                parts.extend(
                    turn.calls.iter().map(|call| format!("[assistant calls {}]\n{}", call.name, call.arguments)),
                );
            }
            Message::ToolResults(results) => {
                parts.extend(results.iter().map(|result| format!("[result of {}]\n{}", result.name, result.content)));
            }
        }
    }
    format!("--- request for {}\n{}\n", request.step, parts.join("\n"))
}
