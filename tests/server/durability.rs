//! Under load, retries, signals and crashes, no accepted request is lost and none runs twice.

use serde_json::json;

use super::harness::{Gate, PROGRAM, Response, Running, bio, parrot};
use crate::support::{Sandbox, Server, eventually};

const CALL: &str = "POST /pipelines/Extract";

fn await_calls(model: &Server, calls: usize) {
    eventually("the model to be called", || (model.requests().len() >= calls).then_some(()));
}

fn await_queue(server: &Running, length: usize) {
    eventually("the queue to fill", || (server.get("/health").is(200)["queued"] == length).then_some(()));
}

#[test]
fn five_hundred_concurrent_requests_each_get_their_own_result() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &["--workers", "8"]);
    let open: Vec<_> = (0..500).map(|age| server.begin(CALL, &[], bio(age).to_string())).collect();
    await_calls(&model, 8);
    await_queue(&server, 492);
    gate.open();
    for (age, stream) in open.into_iter().enumerate() {
        assert_eq!(Response::read(stream).is(200)["output"]["age"], age);
    }
    assert_eq!(model.requests().len(), 500);
}

#[test]
fn a_full_queue_is_refused_until_there_is_room() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &["--workers", "1", "--max-queue", "3"]);
    let keyed = || server.send(CALL, &["Prefer: respond-async", "Idempotency-Key: first"], bio(0).to_string()).run();
    let first = keyed();
    await_calls(&model, 1);

    let burst: Vec<_> = (0..40).map(|_| server.begin(CALL, &["Prefer: respond-async"], bio(1).to_string())).collect();
    let accepted = burst.into_iter().map(Response::read).filter(|response| response.status != 429).count();
    assert!((1..=3).contains(&accepted), "{accepted} were accepted");
    (accepted..3).for_each(|_| drop(server.queue("Extract", &bio(1))));
    let refused = server.post("/pipelines/Extract", &bio(2));
    assert!(refused.refusal(429).contains("queue is full") && refused.head.contains("retry-after: 1"));
    assert_eq!(keyed(), first);

    gate.open();
    await_queue(&server, 0);
    server.post("/pipelines/Extract", &bio(2)).is(200);
}

#[test]
fn an_idempotency_key_runs_once_at_the_same_time_and_after_a_restart() {
    let model = parrot(&Gate::default());
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let send = |server: &Running, age: u8| server.begin(CALL, &["Idempotency-Key: order-7"], bio(age).to_string());
    let server = Running::serve(&sandbox, &[]);
    let open: Vec<_> = (0..20).map(|_| send(&server, 1)).collect();
    let answers: Vec<_> = open.into_iter().map(|stream| Response::read(stream).is(200)).collect();
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    Response::read(send(&server, 2)).refusal(409);
    server.send(CALL, &["Idempotency-Key: "], bio(1).to_string()).refusal(400);
    drop(server);
    assert_eq!(Response::read(send(&Running::serve(&sandbox, &[]), 1)).is(200), answers[0]);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn an_idempotency_key_tells_apart_arguments_that_are_redacted_alike() {
    let model = Server::new(|_| crate::support::Reply::text("noted"));
    let source = "policy Safe: Redact(SSN)\nagent A [openai/gpt-5.6-luna] requires Safe\n\
                  pipeline Extract(bio: String) -> String: bio |> A.prompt()";
    let sandbox = Sandbox::with(source).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    let send = |number: &str| server.send(CALL, &["Idempotency-Key: order-7"], format!(r#"{{"bio": "{number}"}}"#));
    let first = send("123-45-6789").is(200);
    assert!(!crate::tasks::holds(&sandbox, "123-45-6789"));
    assert_eq!(send("123-45-6789").is(200), first);
    send("123-45-6780").refusal(409);
}

#[cfg(unix)]
#[test]
fn sigterm_answers_every_caller_that_is_waiting() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &["--workers", "1", "--drain-seconds", "120"]);
    let open: Vec<_> = (0..3).map(|age| server.begin(CALL, &[], bio(age).to_string())).collect();
    await_calls(&model, 1);
    await_queue(&server, 2);
    server.terminate();
    gate.open();
    for (age, stream) in open.into_iter().enumerate() {
        assert_eq!(Response::read(stream).is(200)["output"]["age"], age);
    }
    assert_eq!(server.exit_code(), Some(0));
}

#[cfg(unix)]
#[test]
fn what_outlasts_the_drain_resumes_at_the_next_start() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &["--drain-seconds", "0"]);
    let waiting = server.begin(CALL, &[], bio(5).to_string());
    await_calls(&model, 1);
    server.terminate();
    let response = Response::read(waiting);
    assert_eq!((response.status, server.exit_code()), (202, Some(0)));
    gate.open();
    assert_eq!(Running::serve(&sandbox, &[]).settled(&response.run())["output"]["age"], 5);
}

#[test]
fn after_a_crash_tasks_resume_without_repeating_a_finished_call() {
    let gate = Gate::closed();
    let (quick, slow) = (Server::replies(&["noted"]), parrot(&gate));
    let source = format!(
        "{PROGRAM}agent Quick [quick/model]\n\
         pipeline Twice(bio: String) -> Person: bio |> Quick.prompt(\"Note it.\") |> Extract(bio: bio)"
    );
    let settings = format!("[providers.quick]\nbase_url = \"{}\"", quick.url());
    let sandbox = Sandbox::with(&source).file("halo.toml", settings).openai(&slow);
    let server = Running::serve(&sandbox, &["--workers", "1"]);
    let (running, queued) = (server.queue("Twice", &bio(1)), server.queue("Extract", &bio(2)));
    await_calls(&slow, 1);
    drop(server);

    gate.open();
    let server = Running::serve(&sandbox, &[]);
    assert_eq!(server.settled(&running)["output"], json!({ "name": "Ada", "age": 1 }));
    assert_eq!(server.settled(&queued)["output"], json!({ "name": "Ada", "age": 2 }));
    assert_eq!(quick.requests().len(), 1);
}

#[test]
fn one_process_takes_requests_and_another_runs_them() {
    let sandbox = Sandbox::with(PROGRAM);
    let front = Running::serve(&sandbox, &["--workers", "0"]);
    let waiting = front.begin("POST /pipelines/Positive", &[], r#"{"n": 7}"#);
    await_queue(&front, 1);
    let _worker = Running::serve(&sandbox, &[]);
    assert_eq!(Response::read(waiting).is(200)["output"], 7);
}
