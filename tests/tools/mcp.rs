use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{SECRET, from_suite, program};
use crate::support::{Reply, Sandbox, Server, eventually};

const EXACT: &str = r#"{"n":0.12345678901234567890,"id":18446744073709551615}"#;
pub const HELLO: &str =
    r#"{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"test","version":"1"}}"#;
const TOOLS: &str = r#"{"tools":[{"name":"find","inputSchema":{"type":"object","required":["q"]}}]}"#;

/// A server with one tool, `find`, which runs `on_call`.
fn stdio(on_call: &str, stages: &str) -> Sandbox {
    let server = format!(
        r#"sleep 300 >/dev/null 2>&1 & echo $$ $! >> pids
        echo "not a message"
        answer() {{ printf '{{"jsonrpc":"2.0","id":%s,"result":%s}}\n' "$id" "$1"; }}
        while read -r line; do
          [[ $line =~ \"id\":([0-9]+) ]] && id=${{BASH_REMATCH[1]}}
          case $line in
            *'"initialize"'*) answer '{HELLO}';;
            *tools/list*) answer '{TOOLS}';;
            *tools/call*) printf '%s\n' "$line" >> calls; {on_call};;
          esac
        done"#
    );
    program(r#"MCP("./server 'one word'", env: { KEY: Env.KEY })"#, stages)
        .bash_script("server", &server)
        .env("KEY", SECRET)
}

#[test]
fn one_server_answers_every_call_exactly_and_ends_with_the_run() {
    let on_call = format!(r#"answer '{{"content":[],"structuredContent":{EXACT}}}'"#);
    let sandbox = stdio(&on_call, r#"|* { T.find(q: 1), T.find(q: 2) } |> T(q: "only")"#);
    sandbox.run(&[]).prints_exactly(EXACT);
    assert_eq!((sandbox.read("pids").lines().count(), sandbox.read("calls").lines().count()), (1, 3));
    sandbox.assert_no_process_is_left();
}

#[test]
fn blocks_become_values() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let image = json!({ "type": "image", "data": "AA==", "mimeType": "image/png" });
    let cases = [(json!([text("42")]), json!("42")), (json!([text("[1]"), image]), json!([[1], image]))];
    for (content, expected) in cases {
        let sandbox = stdio(&format!("answer '{}'", json!({ "content": content })), "|> T.find()");
        assert_eq!(sandbox.run(&[]).output(), expected);
    }
}

#[test]
fn each_way_of_failing_is_named() {
    let cases = [
        (r#"answer '{"content":[{"type":"text","text":"no such row"}],"isError":true}'"#, "no such row"),
        (r#"answer '{"structuredContent":{"a":1,"a":2}}'"#, "cannot be read"),
        (r#"echo "$1 and $KEY" >&2; kill $!; exit 1"#, "its stderr: one word and [masked]"),
        (r#"echo "gone" >&2; exit 1"#, "its stderr: gone"),
        ("head -c 34000000 /dev/zero", "limit of 32 MiB"),
    ];
    for (on_call, reason) in cases {
        let sandbox = stdio(on_call, "|> T.find()");
        sandbox.run(&[]).tool_fails(reason);
        sandbox.assert_no_process_is_left();
    }
    stdio(":", "|> T.find(q: 0.10000000000000000001)").run(&[]).tool_fails("more digits");
    program(r#"MCP("./missing")"#, "|> T.find()").run(&[]).tool_fails("cannot start `./missing`");
    program(r#"MCP("bash -c 'echo bad flag >&2'")"#, "|> T.find()").run(&[]).tool_fails("bad flag");
}

#[test]
fn a_server_that_never_answers_ends_with_the_run() {
    let sandbox = stdio("sleep 300", "|> T.find()");
    sandbox.interrupt_run(libc::SIGINT).exits(130);
    sandbox.assert_no_process_is_left();
}

#[test]
fn over_http_a_result_is_exact_as_json_and_as_a_stream() {
    let server = Server::new(|request| {
        if request.method != "POST" {
            return Reply::new(405, "text/plain", "");
        }
        let message = request.json();
        let answer = |result: &str| format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, message["id"]);
        let exact = answer(&format!(r#"{{"structuredContent":{EXACT}}}"#));
        match (message["method"].as_str().unwrap(), message["params"]["name"].as_str()) {
            ("initialize", _) => Reply::new(200, "application/json", answer(HELLO)).header("mcp-session-id", "s1"),
            (_, Some("plain")) => Reply::new(200, "application/json", exact),
            (_, Some("streamed")) => Reply::new(200, "text/event-stream", format!("data: {exact}\n\n")),
            (_, Some("cut")) => Reply::new(200, "text/event-stream", ": nothing more\n\n"),
            (_, Some(_)) => Reply::new(403, "text/plain", request.headers["authorization"].clone()),
            _ => Reply::new(202, "text/plain", ""),
        }
    });
    let provider = format!(r#"MCP(url: "{}/mcp", apiKey: Env.KEY, headers: {{ "x-gate": Env.KEY }})"#, server.url());
    let call = |method| program(&provider, &format!("|> T.{method}()")).env("KEY", SECRET).run(&[]);
    call("plain").prints_exactly(EXACT);
    call("streamed").prints_exactly(EXACT);
    call("forbidden").tool_fails("403 Forbidden: Bearer [masked]");
    call("cut").error("ToolError");
    assert!(server.requests().iter().all(|request| request.headers["x-gate"] == SECRET));
    let calls = server.requests().into_iter().filter(|it| String::from_utf8_lossy(&it.body).contains("tools/call"));
    assert_eq!(calls.map(|request| request.headers["mcp-session-id"].clone()).collect::<Vec<_>>(), ["s1"; 4]);
}

#[test]
fn a_server_of_2026_gets_the_headers_that_its_schema_asks_for_even_after_a_change() {
    let lists = AtomicUsize::new(0);
    let server = Server::new(move |request| {
        let message = request.json();
        let answer = |status, field: &str, value| {
            Reply::json(status, &json!({ "jsonrpc": "2.0", "id": message["id"], field: value }))
        };
        let result = |mut fields: serde_json::Value| {
            (fields["resultType"], fields["ttlMs"], fields["cacheScope"]) =
                ("complete".into(), 60_000.into(), "private".into());
            answer(200, "result", fields)
        };
        match (message["method"].as_str().unwrap(), request.headers.get("mcp-param-zone")) {
            ("server/discover", _) => {
                result(json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } }))
            }
            ("tools/list", _) => {
                let name = if lists.fetch_add(1, Ordering::SeqCst) == 0 { "Region" } else { "Zone" };
                let schema =
                    json!({ "type": "object", "properties": { "q": { "type": "string", "x-mcp-header": name } } });
                result(json!({ "tools": [{ "name": "find", "inputSchema": schema }] }))
            }
            ("tools/call", Some(zone)) if zone == "eu" => {
                result(json!({ "content": [{ "type": "text", "text": "found" }] }))
            }
            ("tools/call", _) => answer(400, "error", json!({ "code": -32020, "message": "header mismatch" })),
            _ => answer(400, "error", json!({ "code": -32022, "message": "unsupported version" })),
        }
    });
    let call = |zone| program(&format!("MCP(url: '{}')", server.url()), &format!("|> T.find(q: '{zone}')")).run(&[]);
    let calls = || server.requests().into_iter().filter(|request| request.json()["method"] == "tools/call");
    assert_eq!(call("eu").output(), "found");
    assert_eq!(calls().next().unwrap().headers["mcp-param-region"], "eu");
    call("us").tool_fails("header mismatch");
    assert_eq!(calls().count(), 4);
}

/// A pipeline's own calls, and an agent's: first with a string for a number, and then as it should be.
fn exercise_everything(provider: &str) {
    let source = format!(
        r#"tool T : {provider}
        agent A [openai/test] equips T
        pipeline Main(): 0 |> T.echo(message: "hi") as echoed |> A.prompt("Add.", tools: [T]) |> System.Value(echoed)"#
    );
    let sum = |arguments| Reply::tool_call("get-sum", arguments);
    let model = Server::script([sum(r#"{"a":"2","b":3}"#), sum(r#"{"a":2,"b":3}"#), Reply::text("5")]);
    assert_eq!(Sandbox::with(&source).openai(&model).run(&[]).output(), "Echo: hi");
    let prompt = model.requests()[2].prompt();
    assert!(prompt.contains("do not fit its schema: $.a") && prompt.contains("is 5"), "{prompt}");
    program(provider, "|> T.missing()").run(&[]).tool_fails("missing");
    program(provider, "|> T()").run(&[]).tool_fails("so name one");
}

#[test]
#[ignore = "needs @modelcontextprotocol/server-everything"]
fn the_reference_server_works_over_stdio() {
    exercise_everything(&format!(r#"MCP("node '{}' stdio")"#, from_suite("HALO_TEST_MCP_SERVER")));
}

#[test]
#[ignore = "needs @modelcontextprotocol/server-everything"]
fn the_reference_server_works_over_http() {
    struct Killed(Child);
    impl Drop for Killed {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).ok();
        }
    }
    // The suite's network namespace is new, so the port is free.
    let mut node = Command::new("node");
    node.args([&from_suite("HALO_TEST_MCP_SERVER"), "streamableHttp"]).env("PORT", "3001");
    let _server = Killed(node.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    eventually("the server", || std::net::TcpStream::connect("127.0.0.1:3001").ok());
    exercise_everything(r#"MCP(url: "http://127.0.0.1:3001/mcp")"#);
}
