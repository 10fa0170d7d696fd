//! How long the language server takes to answer in a file of 10,000 lines, measured from the
//! editor's side of the pipe. It fails if an edit takes longer than its target.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../../tests/tooling/client.rs"]
mod client;

use std::process::Command;
use std::time::{Duration, Instant};

use client::{Client, at, range, uri};

const LINES: usize = 10_000;
const ROUNDS: usize = 50;
const TARGET: Duration = Duration::from_millis(50);

/// Twenty lines, with `#` where each copy has its number.
const UNIT: &str = r#"pipeline Route#(ticket: Ticket#, limit: Integer = 3) -> Ticket#:
  ticket.title
    |> Sorter#.sort("Sort {{ticket.title}} for {{ticket.owner}}.") as sorted: Ticket#
    |? (sorted.urgency >= limit && sorted.kind == "bug")
    |> System.Print(sorted.title)

/// A support ticket.
schema Ticket# {
  title: String @maxLength(80)
  owner: String?
  kind: "bug" | "question"
  urgency: Integer @min(1) @max(5)
}

policy Strict#: Require(JSON) & MaxWords(200)

agent Sorter# [local/default, temp: 0]
  system "You sort support tickets."
  requires Strict#

"#;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let file = uri(&folder.path().join("main.halo"));
    let text: String = (0..LINES / UNIT.lines().count()).map(|copy| UNIT.replace('#', &copy.to_string())).collect();
    let mut command = Command::new(env!("CARGO_BIN_EXE_halo"));
    command.arg("lsp");
    let mut client = Client::start(command, folder.path());
    assert_eq!(client.open(&file, &text), [] as [serde_json::Value; 0]);

    let line = LINES as u32 / 2 + 1;
    let (mut edits, mut completions, mut hovers) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        timed(&mut edits, || assert_eq!(client.edit(&file, range(line, 14, 14), "x").len(), 1));
        timed(&mut completions, || {
            assert!(client.request("textDocument/completion", at(&file, line, 9)).unwrap()[0].is_object())
        });
        timed(&mut edits, || assert_eq!(client.edit(&file, range(line, 14, 15), "").len(), 0));
        timed(&mut hovers, || assert!(client.request("textDocument/hover", at(&file, line, 10)).unwrap().is_object()));
    }
    assert_eq!(client.stop(), Some(0));

    let edit = report("edit to diagnostics", edits);
    report("completion", completions);
    report("first hover after an edit", hovers);
    assert!(edit <= TARGET, "an edit should be answered within {TARGET:?}");
}

fn timed(times: &mut Vec<Duration>, work: impl FnOnce()) {
    let started = Instant::now();
    work();
    times.push(started.elapsed());
}

/// Prints the spread, and gives the median.
fn report(what: &str, mut times: Vec<Duration>) -> Duration {
    times.sort();
    let (median, slow) = (times[times.len() / 2], times[times.len() * 95 / 100]);
    println!("{what:<26} median {median:>8.1?}   95th percentile {slow:>8.1?}");
    median
}
