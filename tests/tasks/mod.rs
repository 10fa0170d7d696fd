//! The store: tasks, crashes, questions, batches and the health check.

mod batch;
mod commands;
mod crash;
mod documents;
mod examples;
mod health;
mod people;
mod privacy;
mod questions;
mod rows;
mod store;
mod workers;

use std::process::Child;
use std::sync::{Arc, Condvar, Mutex};

use rusqlite::Connection;
use serde_json::Value;
pub use store::holds;

use crate::support::shouter::{SHOUT, marked, shout, until_asked};
use crate::support::{Outcome, Reply, Sandbox, Server, eventually, json_lines};

fn asked(server: &Server) -> Vec<String> {
    server.requests().iter().map(marked).collect()
}

/// Holds a server's replies back until it is opened.
#[derive(Clone, Default)]
struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |is_open| !*is_open).unwrap());
    }

    fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    /// Shouts, but holds back the words that `is_held` picks.
    fn server(&self, is_held: impl Fn(&str) -> bool + Send + Sync + 'static) -> Server {
        let gate = self.clone();
        Server::new(move |request| {
            if is_held(&marked(request)) {
                gate.wait();
            }
            shout(request)
        })
    }
}

/// A `halo` in the background, which does not outlive its test.
struct Running(Option<Child>);

impl Running {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self(Some(sandbox.command(args).spawn().unwrap()))
    }

    fn signal(self, signal: i32) -> Self {
        // SAFETY: the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.0.as_ref().unwrap().id() as i32, signal) }, 0);
        self
    }

    fn wait(mut self) -> Outcome {
        eventually("halo to end", || self.0.as_mut().unwrap().try_wait().unwrap());
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

fn tasks(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.halo(&["task", "list", "--json"]).exits(0).json().as_array().unwrap().clone()
}

fn id_of(task: &Value) -> String {
    task["run"].as_str().unwrap().into()
}

fn newest(sandbox: &Sandbox) -> String {
    id_of(&tasks(sandbox)[0])
}

fn create(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.halo(&[&["task", "create", "main.halo"], args].concat()).exits(0).stdout.trim_end().into()
}

fn resume(sandbox: &Sandbox, id: &str, answer: Option<&str>) -> Outcome {
    let answer = answer.map(|answer| vec!["--answer", answer]).unwrap_or_default();
    sandbox.halo(&[&["task", "resume", id, "--json"], &answer[..]].concat())
}

/// Checks that no number is skipped or given twice.
fn trace(sandbox: &Sandbox, id: &str) -> Vec<Value> {
    let events = json_lines(&sandbox.halo(&["task", "trace", id, "--json"]).exits(0).stdout);
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq && event["run"] == id), "{events:?}");
    events
}

fn names(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["event"].as_str().unwrap()).collect()
}

fn database(sandbox: &Sandbox) -> Connection {
    let connection = Connection::open(sandbox.path("data/halo.db")).unwrap();
    connection.busy_timeout(std::time::Duration::from_secs(60)).unwrap();
    connection
}
