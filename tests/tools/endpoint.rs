//! The MCP endpoint, called by the test while a stand-in for the CLI waits.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::Value;

use super::cli::DONE;
use crate::support::{Outcome, Sandbox, repo};

const PROGRAM: &str = r#"
tool Files : Workspace(".", write: true)
policy Careful: DenyTools("Files.list") & Redact(Email)
pipeline Same(n: Number) -> Number: n |> System.Value(n)
agent A [claude/cli] equips Files, Same requires Careful
pipeline Main(): "Go." |> A.work(tools: auto)
"#;

struct Session {
    sandbox: Sandbox,
    halo: Child,
    address: String,
    authorization: String,
}

impl Session {
    fn start() -> Self {
        Self::of(PROGRAM)
    }

    fn of(program: &str) -> Self {
        let script = format!(
            r#"echo "$@" > args
            while [ "$1" != --mcp-config ]; do shift; done
            echo "$2" > config-path; {{ cat "$2"; echo; }} > config
            until [ -e finish ]; do sleep 0.05; done; echo '{DONE}'"#
        );
        let sandbox = Sandbox::with(program).with_stand_in(&script).file("contact.txt", "ada@example.com");
        let halo = sandbox.command(&["run", "main.halo", "-p", "Main"]).spawn().unwrap();
        let config: Value = serde_json::from_str(&sandbox.await_line("config")).unwrap();
        let server = &config["mcpServers"]["files"];
        let address = server["url"].as_str().unwrap().split('/').nth(2).unwrap().to_owned();
        Self { authorization: server["headers"]["Authorization"].as_str().unwrap().into(), address, sandbox, halo }
    }

    /// The whole response.
    fn post(&self, server: &str, headers: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let fixed =
            "content-type: application/json\r\naccept: application/json, text/event-stream\r\nconnection: close";
        let request =
            format!("POST /{server} HTTP/1.1\r\n{headers}\r\n{fixed}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn headers(&self) -> String {
        format!("host: {}\r\nauthorization: {}", self.address, self.authorization)
    }

    fn finish(self) -> Sandbox {
        let sandbox = self.sandbox.file("finish", "");
        Outcome::from(self.halo.wait_with_output().unwrap()).exits(0);
        sandbox
    }
}

fn call(name: &str, arguments: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}}}}}"#)
}

#[test]
fn only_a_caller_with_the_token_is_answered() {
    let session = Session::start();
    let write = call("write", r#"{"path":"made","content":""}"#);
    let host = format!("host: {}", session.address);
    let refused = [
        (host.clone(), "401"),
        (format!("{host}\r\nauthorization: Bearer guess"), "401"),
        (format!("{}\r\norigin: http://example.com", session.headers()), "403"),
        (session.headers().replace(&host, "host: example.com"), "403"),
    ];
    for (headers, status) in refused {
        assert_eq!(&session.post("files", &headers, &write)[9..12], status, "{headers}");
    }
    assert!(!session.sandbox.path("made").exists());
    assert_eq!(&session.post("files", &session.headers(), &write)[9..12], "200");
    assert!(session.address.starts_with("127.0.0.1:"));
    assert!(!session.sandbox.read("args").contains(session.authorization.trim_start_matches("Bearer ")));

    let sandbox = session.finish();
    assert!(sandbox.path("made").exists());
    assert!(!std::path::Path::new(sandbox.read("config-path").trim()).exists());
}

#[test]
fn calls_pass_the_run_s_policies_and_types() {
    let session = Session::start();
    let ask = |server, body: &str| session.post(server, &session.headers(), body);
    let listed = ask("files", r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#);
    assert!(listed.contains(r#""name":"read""#) && !listed.contains(r#""name":"list""#), "{listed}");
    let read = ask("files", &call("read", r#"{"path":"contact.txt"}"#));
    assert!(read.contains(r#""isError":false"#) && !read.contains("ada@"), "{read}");
    assert!(ask("same", &call("Same", r#"{"n":0.10000000000000000001}"#)).contains("0.10000000000000000001"));
    for (server, name, arguments) in
        [("files", "list", "{}"), ("files", "read", r#"{"path":7}"#), ("same", "Same", r#"{"n":"1"}"#)]
    {
        assert!(ask(server, &call(name, arguments)).contains(r#""isError":true"#), "{name} {arguments}");
    }
    session.finish();
}

#[test]
fn a_long_result_is_given_whole_or_is_an_error() {
    let session = Session::start();
    let ask = |body: &str| session.post("files", &session.headers(), body);
    let listed = ask(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#);
    assert!(listed.contains(r#""_meta":{"anthropic/maxResultSizeChars":500000}"#), "{listed}");
    let read = |text: &str| {
        std::fs::write(session.sandbox.path("long.txt"), text).unwrap();
        ask(&call("read", r#"{"path":"long.txt"}"#))
    };
    let longest = "word ".repeat(100_000);
    assert!(read(&longest).contains(&longest));
    let refused = read(&(longest + "!"));
    assert!(refused.contains(r#""isError":true"#) && refused.contains("has 500001 bytes"), "{refused:.500}");
    session.finish();
}

#[test]
fn a_picture_is_passed_on_as_an_image_unless_it_has_to_be_screened() {
    let program = PROGRAM.replace("-> Number: n |> System.Value(n)", r#"-> Document: n |> Files.open(path: "a.png")"#);
    for (program, is_shown) in [(program.replace(" & Redact(Email)", ""), true), (program, false)] {
        let session = Session::of(&program);
        std::fs::copy(repo("tests/documents/fixtures/photo.png"), session.sandbox.path("a.png")).unwrap();
        let result = session.post("same", &session.headers(), &call("Same", r#"{"n":1}"#));
        assert_eq!(result.contains(r#""type":"image""#) && result.contains("Page 1 of `a.png`"), is_shown, "{result}");
        assert_eq!(result.contains("cannot screen a picture"), !is_shown, "{result}");
        let opened = session.post("files", &session.headers(), &call("open", r#"{"path":"a.png"}"#));
        assert!(opened.contains("there is no tool `open`"), "{opened}");
        session.finish();
    }
}
