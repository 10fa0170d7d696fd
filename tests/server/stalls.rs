//! Peers that stall cost other callers nothing.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::harness::{Gate, PROGRAM, Response, Running, bio, parrot};
use crate::support::{Sandbox, eventually};

const FILES: usize = 128;
const HALF_A_HEAD: &str = "GET /health HTTP/1.1\r\nHost: localhost\r\nX-Slow: ";
const HALF_A_BODY: &str = "POST /pipelines/Positive HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{";
const KEPT_ALIVE: &str = "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n";

fn with_few_files(sandbox: &Sandbox, args: &[&str]) -> Running {
    let mut command = sandbox.command(args);
    let limit = libc::rlimit { rlim_cur: FILES as _, rlim_max: FILES as _ };
    // SAFETY: the call is safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
            Ok(())
        });
    }
    Running::spawn(command)
}

fn stall(server: &Running, sent: &str) -> TcpStream {
    let mut stream = server.connect();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn crowd(server: &Running, sent: &str) -> Vec<TcpStream> {
    (0..FILES + 10).map(|_| stall(server, sent)).collect()
}

fn is_open(mut stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    stream.read_to_end(&mut Vec::new()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn more_stalled_connections_than_files_keep_no_caller_out() {
    for sent in ["", HALF_A_HEAD, HALF_A_BODY, KEPT_ALIVE] {
        let gate = Gate::closed();
        let model = parrot(&gate);
        let sandbox = Sandbox::with(PROGRAM).openai(&model);
        let server = with_few_files(&sandbox, &["serve", "main.halo"]);
        let waiting = server.begin("POST /pipelines/Extract", &[], bio(1).to_string());
        eventually("the call", || model.requests().pop());

        let stalled = crowd(&server, sent);
        assert_eq!(server.get("/health").is(200)["status"], "ok", "{sent}");
        gate.open();
        // The oldest connection of all was waiting for Halo, and so kept its place.
        assert_eq!(Response::read(waiting).is(200)["output"]["age"], 1);
        assert_eq!(server.post("/pipelines/Extract", &bio(2)).is(200)["output"], json!({ "name": "Ada", "age": 2 }));
        assert!(!stalled.iter().all(is_open), "{sent}");
    }
}

#[test]
fn nor_do_they_keep_anyone_from_the_playground() {
    let sandbox = Sandbox::new();
    let server = with_few_files(&sandbox, &["playground"]);
    let _stalled = crowd(&server, HALF_A_HEAD);
    server.get("/api/setup").refusal(401);
}

#[test]
fn nor_do_they_hold_up_a_stop() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &["--drain-seconds", "3600"]);
    let _stalled = stall(&server, HALF_A_HEAD);
    server.get("/health").is(200);
    server.signal();
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
#[ignore = "waits for half a minute"]
fn a_stalled_connection_is_closed_and_a_slow_run_is_not() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    let waiting = server.begin("POST /pipelines/Extract", &[], bio(1).to_string());
    let stalled = ["", HALF_A_HEAD, KEPT_ALIVE].map(|sent| stall(&server, sent));
    let (body, mut dripping) = (stall(&server, HALF_A_BODY), stall(&server, HALF_A_HEAD));

    eventually("the end of a head that drips", || dripping.write_all(b"x").err());
    assert!(Response::read(body).refusal(408).contains("stalled"));
    eventually("the others to be closed", || (!stalled.iter().any(is_open)).then_some(()));
    gate.open();
    Response::read(waiting).is(200);
}
