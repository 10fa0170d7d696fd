//! Runs on workers, against the Temporal server that `.ci/suites/temporal.sh` starts.

mod batches;
mod documents;
mod limits;
mod runs;
mod tasks;
mod upgrade;

use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::shouter::{SHOUT, marked, shout, until_asked};
use crate::support::{Outcome, Reply, Request, Sandbox, Server, eventually, json_lines};

const KEY: &str = "sk-worker-key-0123456789";

/// A server that keeps every reply back until the flag is set.
fn held(reply: fn(&Request) -> Reply) -> (Server, Arc<AtomicBool>) {
    let released = Arc::new(AtomicBool::new(false));
    let flag = released.clone();
    let server = Server::new(move |request| {
        eventually("the release", || flag.load(Ordering::SeqCst).then_some(()));
        reply(request)
    });
    (server, released)
}

/// A `halo` in the background. Dropping it kills it with no warning.
struct Process(Option<Child>);

impl Process {
    fn wait(mut self) -> Outcome {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

/// A client that has no key, and a task queue of its own.
struct Cluster {
    client: Sandbox,
    /// Where the workers run, with the keys.
    machine: Sandbox,
    address: String,
    queue: String,
}

impl Cluster {
    fn new(source: &str, server: &Server) -> Self {
        let machine = Sandbox::with(source).openai(server).env("OPENAI_API_KEY", KEY).env("HOOK", server.url());
        let address = std::env::var("HALO_TEST_TEMPORAL").expect("HALO_TEST_TEMPORAL names the server");
        Self { client: Sandbox::with(source), machine, address, queue: uuid::Uuid::new_v4().to_string() }
    }

    fn flags<'a>(&'a self, args: &[&'a str]) -> Vec<&'a str> {
        [args, &["--temporal", &self.address, "--task-queue", &self.queue]].concat()
    }

    fn worker(&self) -> Process {
        Process(Some(self.machine.command(&self.flags(&["worker"])).spawn().unwrap()))
    }

    fn run(&self, args: &[&str]) -> Outcome {
        self.client.run(&self.flags(args))
    }

    fn spawn(&self, args: &[&str]) -> Process {
        Process(Some(self.client.command(&self.flags(&[&["run", "main.halo"], args].concat())).spawn().unwrap()))
    }

    fn create(&self, args: &[&str]) -> String {
        self.client.halo(&self.flags(&[&["task", "create", "main.halo"], args].concat())).exits(0).stdout.trim().into()
    }

    fn task(&self, args: &[&str]) -> Outcome {
        self.client.halo(&[&["task"], args, &["--temporal", &self.address]].concat())
    }

    fn answer(&self, id: &str, answer: &str) -> Outcome {
        self.task(&["resume", id, "--json", "--answer", answer])
    }

    fn trace(&self, id: &str) -> Vec<Value> {
        json_lines(&self.task(&["trace", id, "--json"]).exits(0).stdout)
    }

    /// `temporal workflow …`, with Temporal's own command.
    fn workflow(&self, args: &[&str]) -> String {
        let mut command = Command::new(std::env::var_os("HALO_TEST_TEMPORAL_CLI").unwrap());
        command.env_clear().env("HOME", self.client.path("")).arg("workflow").args(args);
        Outcome::from(command.args(["--address", &self.address]).output().unwrap()).exits(0).stdout
    }
}

fn id_of(outcome: &Outcome) -> String {
    outcome.json()["run"].as_str().unwrap().into()
}

/// Without what differs from one run to the next.
fn timeless(mut events: Vec<Value>) -> Vec<Value> {
    for event in &mut events {
        event.as_object_mut().unwrap().retain(|key, _| key != "run" && key != "time");
    }
    events
}

#[test]
fn a_task_queue_needs_a_server() {
    let sandbox = Sandbox::with("pipeline Main(): 1");
    sandbox.run(&["--task-queue", "q"]).exits(2).says("--task-queue needs --temporal");
    sandbox.halo(&["task", "list", "--task-queue", "q"]).exits(2).says("--task-queue needs --temporal");
}

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_the_feature_says_how_to_get_one() {
    let sandbox = Sandbox::with("pipeline Main(): 1");
    for command in [&["worker"][..], &["run", "main.halo"], &["task", "list"]] {
        sandbox.halo(&[command, &["--temporal", "127.0.0.1:0"]].concat()).exits(2).says("--features temporal");
    }
}
