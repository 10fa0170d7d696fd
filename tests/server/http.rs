//! The routes of `halo serve`.

use serde_json::{Value, json};

use super::harness::{Gate, PROGRAM, Response, Running, bio, parrot};
use crate::support::{Sandbox, eventually};

#[test]
fn a_result_is_the_object_that_run_prints() {
    let model = parrot(&Gate::default());
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    for (age, status) in [(json!(36), 200), (json!("36"), 422)] {
        let served = server.post("/pipelines/Extract", &bio(age.clone())).is(status);
        let mut printed = sandbox.run(&["-p", "Extract", "--args", &bio(age).to_string()]).json();
        printed["run"] = served["run"].clone();
        assert_eq!(served, printed);
    }
}

#[test]
fn wrong_arguments_a_wrong_reply_and_a_broken_provider_are_told_apart() {
    let model = parrot(&Gate::default());
    let sandbox = Sandbox::with(PROGRAM).file("halo.toml", "[args]\nbio = \"a sample\"").openai(&model);
    let server = Running::serve(&sandbox, &[]);
    let summary = |pipeline: &str, args: Value, status| {
        let body = server.post(&format!("/pipelines/{pipeline}"), &args).is(status);
        json!([body.get("run").is_some(), body["error"]["type"], body["error"]["issues"][0]["path"]])
    };
    let people = json!({ "people": [{ "name": "Ada", "age": -1 }] });
    assert_eq!(summary("Echo", people, 400), json!([false, "InputError", "$.people[0].age"]));
    assert_eq!(summary("Extract", json!({}), 400), json!([false, "InputError", "$.bio"]));
    assert_eq!(summary("Extract", json!([]), 400), json!([false, "InputError", "$"]));
    assert!(model.requests().is_empty());
    assert_eq!(summary("Extract", bio("36"), 422), json!([true, "SchemaValidationError", "$.age"]));
    assert_eq!(summary("Extract", json!({ "bio": "?" }), 502), json!([true, "ProviderError", null]));
    assert_eq!(server.post("/pipelines/Positive", &json!({ "n": 0 })).is(422)["status"], "halted");
}

#[test]
fn a_body_is_read_exactly() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &[]);
    let send = |body: &[u8]| server.send("POST /pipelines/Positive", &[], body);
    assert!(send(br#"{"n": 9007199254740993}"#).body.ends_with(r#""output":9007199254740993}"#));
    assert_eq!(send(b"\xef\xbb\xbf{\r\n\"n\": 1\r\n}\r\n").is(200)["output"], 1);
    assert!(send(br#"{"n": 1, "n": 2}"#).refusal(400).contains("twice"));
    assert!(send(b"{\"n\": \xff}").refusal(400).contains("UTF-8"));
    assert!(send(b"n=1").refusal(400).contains("not JSON"));
    assert!(send("[".repeat(100_000).as_bytes()).refusal(400).contains("128"));
    send(br#"{"n": 123456789012345678901234567890}"#).refusal(400);
}

#[test]
fn unknown_paths_methods_and_keys_are_explained() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &[]);
    assert_eq!(server.post("/pipelines/Ecko", &json!({})).is(404)["error"]["help"], "did you mean `Echo`?");
    server.get("/pipelines/Echo").refusal(405);
    server.get("/").refusal(404);
    server.get("/tasks/%ff").refusal(404);
    assert!(server.post("/pipelines/Extract", &bio(1)).refusal(500).contains("OPENAI_API_KEY"));
    assert!(server.log().contains("`Extract` will fail"));
}

#[test]
fn a_queued_task_is_read_streamed_and_cancelled() {
    let gate = Gate::closed();
    let model = parrot(&gate);
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    let (kept, dropped) = (server.queue("Extract", &bio(1)), server.queue("Extract", &bio(2)));
    eventually("both calls", || (model.requests().len() == 2).then_some(()));
    assert_eq!(server.get(&format!("/tasks/{kept}")).is(200)["status"], "running");
    let live = server.begin(&format!("GET /tasks/{kept}/events"), &[], "");

    server.post(&format!("/tasks/{dropped}/cancel"), &json!({})).is(200);
    assert_eq!(server.settled(&dropped)["reason"], "cancelled");
    gate.open();
    assert_eq!(server.settled(&kept)["output"], json!({ "name": "Ada", "age": 1 }));
    server.post(&format!("/tasks/{kept}/cancel"), &json!({})).refusal(409);

    let names = |stream: &str| -> Vec<Value> {
        let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
        data.map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take()).collect()
    };
    let all = names(&super::harness::Response::read(live).body);
    assert_eq!((&all[0], all.last().unwrap()), (&json!("task_started"), &json!("task_completed")));
    assert_eq!(names(&server.send(&format!("GET /tasks/{kept}/events"), &["Last-Event-ID: 2"], "").body), all[2..]);
}

#[test]
fn a_paused_task_takes_an_answer() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &[]);
    let paused = server.post("/pipelines/Approve", &json!({ "text": "it" }));
    assert_eq!(paused.is(202)["reason"], "Send it?");
    let (id, path) = (paused.run(), format!("/tasks/{}/answer", paused.run()));
    assert!(paused.head.contains(&format!("location: /tasks/{id}")));
    assert_eq!(server.settled(&id)["questions"][0]["yield"]["message"], "Send it?");
    server.post(&path, &json!({ "approved": "perhaps" })).refusal(400);
    server.post(&path, &json!({ "approved": true, "action": "reject" })).refusal(400);
    server.post(&path, &json!({ "approved": false, "action": "approve" })).refusal(400);
    server.post(&path, &json!({ "approved": true })).is(200);
    assert_eq!(server.settled(&id)["output"], "it");
    server.post(&path, &json!({ "approved": true })).refusal(409);
}

#[test]
fn an_answer_that_is_sent_many_times_is_taken_once() {
    let sandbox = Sandbox::with(r#"pipeline Two(): "done" |! yield("Send the mail?") |! yield("Refund 500 euro?")"#);
    let server = Running::serve(&sandbox, &[]);
    let yes = json!({ "approved": true });
    for is_named in [true, false] {
        let paused = server.post("/pipelines/Two", &json!({}));
        let id = paused.run();
        let named =
            |task: &Value| format!("/tasks/{id}/answer?question={}", task["questions"][0]["id"].as_str().unwrap());
        let path = if is_named { named(&paused.is(202)) } else { format!("/tasks/{id}/answer") };
        server.post(&format!("/tasks/{id}/answer?questoin=1"), &yes).refusal(400);

        let burst: Vec<_> = (0..8).map(|_| server.begin(&format!("POST {path}"), &[], yes.to_string())).collect();
        let mut statuses: Vec<_> = burst.into_iter().map(|stream| Response::read(stream).status).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409, 409, 409, 409, 409, 409, 409]);

        let refund = server.settled(&id);
        assert_eq!(refund["questions"][0]["text"], "Refund 500 euro?");
        server.post(&path, &yes).refusal(409);
        server.post(&named(&refund), &yes).is(200);
        assert_eq!(server.settled(&id)["output"], "done");
    }
}

#[test]
fn only_tasks_of_served_files_are_shown_and_only_by_their_whole_id() {
    let sandbox = Sandbox::with(PROGRAM).file("private.halo", "pipeline Secret(): \"hidden\"");
    let private = sandbox.halo(&["run", "private.halo", "--json"]).exits(0).json();
    let server = Running::serve(&sandbox, &[]);
    server.get(&format!("/tasks/{}", private["run"].as_str().unwrap())).refusal(404);
    let id = server.queue("Positive", &json!({ "n": 1 }));
    server.get(&format!("/tasks/{}", &id[..30])).refusal(404);
    assert!(!server.settled(&id).to_string().contains("main.halo"));
}

#[test]
fn a_folder_is_served_unless_two_pipelines_share_a_name() {
    let sandbox = Sandbox::new()
        .file("a.halo", "schema Item { a: String }\npipeline First(item: Item) -> Item: item")
        .file("b.halo", "use \"./a.halo\" { First }\nschema Item { b: String }\npipeline Second(item: Item): item");
    let document = Running::start(&sandbox, &["serve", "."]).get("/openapi.json").is(200);
    for (pipeline, field) in [("First", "a"), ("Second", "b")] {
        let body = &document["paths"][format!("/pipelines/{pipeline}")]["post"]["requestBody"];
        let reference = body["content"]["application/json"]["schema"]["properties"]["item"]["$ref"].as_str().unwrap();
        assert_eq!(document.pointer(&reference[1..]).unwrap()["required"], json!([field]));
    }
    let sandbox = sandbox.file("c.halo", "pipeline First(): 1");
    sandbox.halo(&["serve", "."]).exits(2).says("`a.halo` and `c.halo` both have a pipeline `First`");
}

#[test]
fn a_port_in_use_is_explained() {
    let sandbox = Sandbox::with(PROGRAM);
    let server = Running::serve(&sandbox, &[]);
    sandbox.halo(&["serve", "main.halo", "--port", &server.port.to_string()]).exits(1).says("--port 0");
}

#[test]
fn a_served_pipeline_sends_its_file_of_examples() {
    let model = crate::support::Server::replies(&["BIG"]);
    let source = r#"agent A [openai/m]
        pipeline Shout(word: String) -> String: word |> A.prompt(examples("./shots.jsonl"))"#;
    let sandbox = Sandbox::with(source).file("shots.jsonl", r#"{"input": "a", "output": "A"}"#).openai(&model);
    let server = Running::serve(&sandbox, &[]);
    assert_eq!(server.post("/pipelines/Shout", &json!({ "word": "big" })).is(200)["output"], "BIG");
    assert_eq!(model.requests()[0].json()["messages"][1]["content"], "A");
}
