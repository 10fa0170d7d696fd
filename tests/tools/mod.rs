//! Tools, CLI drivers, and loops that converge on a tool call.

mod agents;
mod bash;
mod cli;
mod endpoint;
mod http;
pub mod mcp;
mod pictures;
mod postgres;
mod postgres_tls;
mod real_cli;
mod secrets;
mod sqlite;
mod workspace;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Outcome, Sandbox, eventually};

/// Text that has to stay text wherever it goes.
const AWKWARD: &[&str] = &["'; touch x; $(id)", "../../x", "'); DROP TABLE t; --", "a\"b\\ `touch x` *\n?c=d&e#f é"];

/// It changes when it is URL-encoded, and again when it is written as JSON.
const SECRET: &str = "s3cr3t/k+y \"zebra\"";

const CONVERGE: &str = r#"
tool Orch : Signals(mark_done)

agent Worker [claude/cli]
  equips Orch

pipeline Converge(goal: String = "Tidy up"):
  goal
    |> Worker.work("Reach the goal, then call mark_done.", tools: [Orch])
    |<> until(Worker, ('mark_done' in tools_called), max_cycles: 3, reason: "the agent called mark_done")
"#;

/// A program with one tool, `T`, whose pipeline starts from its argument `x`.
fn program(provider: &str, stages: &str) -> Sandbox {
    Sandbox::with(&format!("tool T : {provider}\npipeline Main(x: Any = 0):\n  x {stages}"))
}

/// What `.ci/suites/tools.sh` has set up.
fn from_suite(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run .ci/suites/tools.sh"))
}

impl Sandbox {
    /// `x` is JSON.
    fn run_on(&self, x: impl std::fmt::Display) -> Outcome {
        self.run(&["--args", &format!(r#"{{"x": {x}}}"#)])
    }

    pub fn bash_script(self, name: &str, body: &str) -> Self {
        // A file that this process has written cannot be run while another test's fork holds it open.
        let sandbox = self.file("script.txt", format!("#!/usr/bin/env bash\n{body}"));
        assert!(Command::new("cp").args([sandbox.path("script.txt"), sandbox.path(name)]).status().unwrap().success());
        std::fs::set_permissions(sandbox.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
        sandbox
    }

    /// Both drivers run this script, and never a CLI of the machine's.
    pub fn with_stand_in(self, body: &str) -> Self {
        let path = self.path("cli");
        self.bash_script("cli", body).env("HALO_CLAUDE_BIN", &path).env("HALO_CODEX_BIN", &path)
    }

    /// Waits until a script has written a whole line to the file.
    fn await_line(&self, name: &str) -> String {
        eventually(name, || std::fs::read_to_string(self.path(name)).ok().filter(|text| text.ends_with('\n')))
    }

    /// Waits for the end of each process whose id is in the file `pids`.
    fn assert_no_process_is_left(&self) {
        for pid in self.await_line("pids").split_whitespace() {
            // SAFETY: signal 0 only asks whether the process exists.
            let exists = || unsafe { libc::kill(pid.parse().unwrap(), 0) } == 0;
            let is_zombie = || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| it.contains(") Z "));
            eventually("a child process to end", || (!exists() || is_zombie()).then_some(()));
        }
    }

    /// Starts a run, and signals it once `pids` has been written.
    fn interrupt_run(&self, signal: i32) -> Outcome {
        let halo = self.command(&["run", "main.halo"]).spawn().unwrap();
        self.await_line("pids");
        // SAFETY: the process is this test's own child, and has not been waited for.
        unsafe { libc::kill(halo.id().try_into().unwrap(), signal) };
        halo.wait_with_output().unwrap().into()
    }

    #[track_caller]
    fn assert_keeps_secret(&self, outcome: &Outcome) {
        let shown = format!("{outcome:?}{}", self.read("events.jsonl"));
        assert!(!shown.contains("s3cr3t") && !shown.contains("zebra"), "{shown}");
    }

    #[track_caller]
    fn assert_converges_in(&self, cycle: u64) {
        self.run(&[]).exits(0);
        let ended = &self.events("workflow_terminated")[0];
        assert_eq!((&ended["cycle"], &ended["reason"]), (&cycle.into(), &"the agent called mark_done".into()));
    }

    #[track_caller]
    fn assert_runs_to_its_cap(&self) {
        assert_eq!(self.run(&[]).exits(3).json()["reason"], "max_cycles_reached");
        assert_eq!(self.events("cycle_started").len(), 3);
    }
}

impl Outcome {
    #[track_caller]
    fn fails_with(self, kind: &str, text: &str) {
        let error = self.error(kind);
        assert!(error["message"].as_str().unwrap().contains(text), "{error} lacks {text:?}");
    }

    #[track_caller]
    fn tool_fails(self, text: &str) {
        self.fails_with("ToolError", text);
    }

    /// For numbers that `serde_json` would round. Spaces are ignored.
    #[track_caller]
    fn prints_exactly(self, text: &str) {
        let stdout = self.exits(0).stdout;
        assert!(stdout.replace([' ', '\n'], "").contains(&text.replace(' ', "")), "{stdout} lacks {text}");
    }
}
