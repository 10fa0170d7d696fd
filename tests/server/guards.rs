//! What `halo serve` turns away.

use std::io::Write;

use super::harness::{PROGRAM, Response, Running};
use crate::support::Sandbox;

const CALL: &str = "POST /pipelines/Positive";
const ARGS: &str = r#"{"n": 1}"#;

#[test]
fn a_foreign_origin_or_host_is_forbidden() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &["--allow-host", "halo.internal"]);
    let port = server.port;
    for header in [
        "Origin: https://other.example",
        "Origin: null",
        "Origin: http://127.0.0.1:1",
        &format!("Origin: http://127.0.0.1:{port}.other.example"),
        &format!("Host: other.example:{port}"),
        "Host: localhost.other.example",
        "Host: 127.0.0.1.other.example",
        "Host: 192.0.2.1",
        "Host: ",
    ] {
        for line in [CALL, "OPTIONS /pipelines/Positive", "GET /health", "GET /nowhere"] {
            let response = server.send(line, &[header], ARGS);
            response.refusal(403);
            assert!(!response.head.contains("access-control"));
        }
    }
    for header in
        [&format!("Origin: http://127.0.0.1:{port}"), "Host: LocalHost", "Host: [::1]:1", "Host: halo.internal"]
    {
        server.send(CALL, &[header], ARGS).is(200);
    }
}

#[test]
fn another_address_needs_a_token() {
    for sandbox in [Sandbox::with(PROGRAM), Sandbox::with(PROGRAM).env("HALO_SERVE_TOKEN", " ")] {
        for host in ["0.0.0.0", "::"] {
            sandbox.halo(&["serve", "main.halo", "--host", host]).exits(2).says("HALO_SERVE_TOKEN has to be set");
        }
    }
}

#[test]
fn with_a_token_only_health_is_open() {
    let sandbox = Sandbox::with(PROGRAM).env("HALO_SERVE_TOKEN", "open-sesame");
    let server = Running::serve(&sandbox, &[]);
    for header in ["X: 1", "Authorization: Bearer open", "Authorization: Bearer ", "Authorization: Basic open-sesame"] {
        for line in [CALL, "GET /openapi.json", "GET /tasks/0"] {
            let response = server.send(line, &[header], ARGS);
            response.refusal(401);
            assert!(response.head.contains("www-authenticate: bearer"));
        }
    }
    server.send(CALL, &["Authorization: bearer open-sesame"], ARGS).is(200);
    assert_eq!(server.get("/health").is(200)["status"], "ok");
}

#[test]
fn the_token_of_one_project_does_not_open_another() {
    let project = |sandbox: Sandbox, name: &str, token: &str| {
        sandbox
            .file(&format!("{name}/main.halo"), format!("pipeline {name}(): 1"))
            .file(&format!("{name}/halo.toml"), "")
            .file(&format!("{name}/.env"), format!("HALO_SERVE_TOKEN=\"{token}\""))
    };
    let sandbox = project(project(project(Sandbox::new(), "Blank", " "), "Shop", "shop-key"), "Pay", "pay-key");
    let server = Running::start(&sandbox, &["serve", "Blank", "Pay"]);
    server.send("POST /pipelines/Pay", &[], "").refusal(401);
    sandbox.halo(&["serve", "Shop", "Pay", "--port", "0"]).exits(2).says("differ in HALO_SERVE_TOKEN");
}

#[test]
fn an_oversized_body_is_refused_before_it_is_sent() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &[]);
    assert!(server.send(CALL, &["Content-Length: 16777217"], "{").refusal(413).contains("16 MiB"));
    let padded = format!("{ARGS}{}", " ".repeat((16 << 20) - ARGS.len()));
    server.send(CALL, &[], &padded).is(200);
}

#[test]
fn an_endless_body_is_refused_at_the_limit() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &[]);
    let mut stream = server.connect();
    write!(stream, "{CALL} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n").unwrap();
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    (0..17).for_each(|_| stream.write_all(chunk.as_bytes()).unwrap());
    Response::read(stream).refusal(413);
}
