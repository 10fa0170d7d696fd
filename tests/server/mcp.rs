//! `halo mcp`, spoken to line by line.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use halo_runtime::store::{Filter, Status, Store};
use serde_json::{Value, json};

use super::harness::{Gate, PROGRAM, bio, parrot};
use crate::support::{Sandbox, Server, eventually};

pub struct Client {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::with_flags(sandbox, &[])
    }

    pub fn with_flags(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let mut child =
            sandbox.command(&[&["mcp", "main.halo"], flags].concat()).stdin(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut client = Self { child, lines };
        let peer = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": peer });
        assert_eq!(client.ask("initialize", &hello.to_string())["result"]["serverInfo"]["name"], "halo");
        client.write(r#""method": "notifications/initialized""#);
        client
    }

    fn write(&mut self, members: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), r#"{{"jsonrpc": "2.0", {members}}}"#).unwrap();
    }

    fn ask(&mut self, method: &str, params: &str) -> Value {
        serde_json::from_str(&self.exchange(method, params)).unwrap()
    }

    fn exchange(&mut self, method: &str, params: &str) -> String {
        self.write(&format!(r#""id": "{}", "method": "{method}", "params": {params}"#, uuid::Uuid::now_v7()));
        self.lines.next().unwrap().unwrap()
    }

    pub fn call(&mut self, name: &str, arguments: &str) -> Value {
        self.ask("tools/call", &format!(r#"{{"name": "{name}", "arguments": {arguments}}}"#))["result"].take()
    }

    /// The `--json` object of a call that gave no result.
    fn failure(&mut self, name: &str, arguments: &str) -> Value {
        let result = self.call(name, arguments);
        assert_eq!((&result["isError"], result.get("structuredContent")), (&json!(true), None));
        serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
    }

    fn close(mut self) {
        drop(self.child.stdin.take());
        assert!(eventually("the server to end", || self.child.try_wait().unwrap()).success());
    }
}

#[test]
fn pipelines_are_tools_with_schemas() {
    let model = parrot(&Gate::default());
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let mut client = Client::start(&sandbox);
    let tools = client.ask("tools/list", "{}")["result"]["tools"].take();
    assert_eq!(tools[0]["description"], "Reads a person from a few words.");
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["bio"]));
    assert_eq!(tools[0]["outputSchema"]["required"], json!(["name", "age"]));
    let list = &tools[1]["outputSchema"];
    assert!(list.pointer(&list["properties"]["result"]["items"]["$ref"].as_str().unwrap()[1..]).is_some());

    assert_eq!(client.call("Extract", &bio(36).to_string())["structuredContent"], json!({ "name": "Ada", "age": 36 }));
    assert_eq!(client.failure("Extract", &bio("36").to_string())["error"]["type"], "SchemaValidationError");
    assert_eq!(client.failure("Extract", "{}")["error"]["issues"][0]["path"], "$.bio");
    assert_eq!(client.failure("Approve", r#"{"text": "it"}"#)["status"], "paused");
    assert_eq!(client.ask("tools/call", r#"{"name": "Nothing"}"#)["error"]["code"], -32602);
    client.close();
}

#[test]
fn arguments_are_neither_rounded_nor_overwritten() {
    let sandbox = Sandbox::with("pipeline Same(n: Number) -> Number: n |> System.Print()");
    let mut client = Client::start(&sandbox);
    let result = client.call("Same", r#"{"n": 9007199254740993}"#);
    assert_eq!(result["structuredContent"], json!({ "result": 9007199254740993_u64 }));
    assert_eq!(client.call("Same", r#"{"n": 0.10000000000000000001}"#)["content"][0]["text"], "0.10000000000000000001");
    for arguments in [r#"{"n": 1, "n": 2}"#, r#"{"n": 123456789012345678901234567890}"#] {
        assert_eq!(client.failure("Same", arguments)["error"]["type"], "InputError");
    }
    client.close();
}

#[test]
fn results_and_attachments_keep_every_digit() {
    let sandbox = Sandbox::with(
        r#"schema Sum { json: Array<Number> }
           pipeline Wei() -> Number: 1.123456789012345678
           pipeline Nested() -> Sum: { json: [100 / 3] }
           pipeline Asks(): 1 |! yield("Pay?", [1.123456789012345678])"#,
    );
    let mut client = Client::start(&sandbox);
    for (name, expected) in [
        ("Wei", r#""structuredContent":{"result":1.123456789012345678}"#),
        ("Nested", r#""structuredContent":{"json":[33.33333333333333333333333333333333]}"#),
        ("Asks", "[1.123456789012345678]"),
    ] {
        let line = client.exchange("tools/call", &json!({ "name": name }).to_string());
        assert!(line.contains(expected), "{line}");
    }
    client.close();
}

#[test]
fn a_cancelled_call_halts_its_task() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let mut client = Client::start(&sandbox);
    let params = json!({ "name": "Extract", "arguments": bio(1) });
    client.write(&format!(r#""id": 7, "method": "tools/call", "params": {params}"#));
    eventually("the call", || model.requests().pop());
    client.write(r#""method": "notifications/cancelled", "params": {"requestId": 7}"#);
    let store = Store::open_in(&sandbox.path("data")).unwrap();
    eventually("the halt", || {
        store.list(&Filter::default()).unwrap().pop().filter(|task| task.status == Status::Halted)
    });
    client.close();
}

#[test]
fn evidence_follows_the_result_as_a_second_text() {
    let model = Server::replies(&[r#"{"name": "Ada"}"#]);
    let source = "schema Who { name: String @quoted }
        agent Reader [openai/m]
        pipeline Name(bio: String) -> Who: bio |> Reader.name() as who";
    let sandbox = Sandbox::with(source).openai(&model);
    let mut client = Client::start(&sandbox);
    let result = client.call("Name", r#"{"bio": "I am ada"}"#);
    assert_eq!(result["structuredContent"], json!({ "name": "Ada" }));
    let found = json!({ "step": "who", "path": "$.name", "source": "bio", "start": 5, "end": 8, "text": "ada" });
    assert_eq!(result["content"][1]["text"], json!({ "evidence": [found] }).to_string());
    client.close();
}
