//! Partial results as server-sent events.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::sync::mpsc::TryRecvError;

use serde_json::{Value, json};

use super::harness::{PROGRAM, Running, bio};
use crate::support::{Reply, Sandbox, Server, eventually};

const ACCEPT: &str = "Accept: text/event-stream";

/// Each event's name and data, as they arrive.
fn events(connection: TcpStream) -> impl Iterator<Item = (String, Value)> {
    let mut name = String::new();
    BufReader::new(connection).lines().map(Result::unwrap).filter_map(move |line| {
        if let Some(next) = line.strip_prefix("event: ") {
            name = next.into();
        }
        Some((name.clone(), serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    })
}

#[test]
fn partial_events_come_as_the_reply_does_and_then_one_result() {
    let (send, pieces) = std::sync::mpsc::channel::<String>();
    let model = Server::script([Reply::pieces(pieces)]);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    let mut events = events(server.begin("POST /pipelines/Extract", &[ACCEPT], bio(1).to_string()));
    let steps = [
        (r#"{"name": "A"#, json!([{ "path": [], "set": {} }, { "path": ["name"], "set": "A" }])),
        (r#"da", "age": 3"#, json!([{ "path": ["name"], "append": "da" }])),
        ("6}", json!([{ "path": ["age"], "set": 36 }])),
    ];
    let document = server.get("/openapi.json").is(200);
    let schema = document["components"]["schemas"]["halo-Delta"]["properties"].as_object().unwrap();
    for (piece, changes) in steps {
        send.send(piece.into()).unwrap();
        let (name, data) = events.next().unwrap();
        let delta = json!({ "call": data["call"], "step": "Reader.prompt", "item": [], "attempt": 1, "reset": false, "changes": changes });
        assert_eq!((&*name, &data), ("partial", &delta));
        assert!(schema.keys().eq(delta.as_object().unwrap().keys()));
    }
    drop(send);
    let [(name, result)] = &events.collect::<Vec<_>>()[..] else { panic!("not one last event") };
    let completed = json!({ "run": result["run"], "status": "completed", "output": { "name": "Ada", "age": 36 } });
    assert_eq!((&**name, result), ("result", &completed));
    assert!(
        document["paths"]["/pipelines/Extract"]["post"]["responses"]["200"]["content"]["text/event-stream"].is_object()
    );
}

#[test]
fn every_ending_is_a_result_and_a_refusal_is_not_a_stream() {
    let model = Server::replies(&[r#"{"name": "Ada", "age": -1}"#]);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    let result = |pipeline: &str, args: Value| {
        let headers = [ACCEPT, "Idempotency-Key: k"];
        events(server.begin(&format!("POST /pipelines/{pipeline}"), &headers, args.to_string())).last().unwrap().1
    };
    assert_eq!(result("Extract", bio(1))["error"]["type"], "SchemaValidationError");
    assert_eq!(result("Positive", json!({ "n": 0 }))["status"], "halted");
    let paused = result("Approve", json!({ "text": "it" }));
    assert_eq!(paused["questions"][0]["text"], "Send it?");
    server.post(&format!("/tasks/{}/answer", paused["run"].as_str().unwrap()), &json!(true)).is(200);
    assert_eq!(result("Approve", json!({ "text": "it" }))["output"], "it");

    server.send("POST /pipelines/Positive", &[ACCEPT], "{}").refusal(400);
    for accept in ["Accept: application/json, text/event-stream", "Accept: */*", "Accept: text/event-stream;q=0"] {
        assert_eq!(server.send("POST /pipelines/Positive", &[accept], r#"{"n": 1}"#).is(200)["output"], 1);
    }
}

#[test]
fn a_client_that_goes_away_stops_the_run_and_its_request() {
    let (reply, request) = Reply::endless(r#"{"name": "A"#);
    let model = Server::script([reply]);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    let (line, key, body) = ("POST /pipelines/Extract", "Idempotency-Key: k", bio(1).to_string());
    events(server.begin(line, &[ACCEPT, key], &body)).next().unwrap();
    assert_eq!(server.send(line, &[key], &body).is(422)["reason"], "cancelled");
    eventually("the request to close", || (request.try_recv() == Err(TryRecvError::Disconnected)).then_some(()));
}

#[test]
fn a_client_that_leaves_a_silent_run_stops_it_but_one_whose_wait_ends_does_not() {
    let sandbox = Sandbox::with("pipeline Slow(): 1 |> System.Sleep(600s)");
    let server = Running::serve(&sandbox, &[]);
    let line = "POST /pipelines/Slow";
    let (_, pending) = events(server.begin(line, &[ACCEPT, "Prefer: wait=0"], "")).last().unwrap();

    let mut head = BufReader::new(server.begin(line, &[ACCEPT], "")).lines().map(Result::unwrap);
    let left = head.find_map(|line| line.strip_prefix("location: /tasks/").map(String::from)).unwrap();
    drop(head);
    assert_eq!(server.settled(&left)["status"], "halted");
    assert_eq!(server.get(&format!("/tasks/{}", pending["run"].as_str().unwrap())).is(200)["status"], "running");
}
