//! A file of examples and the clock, in stored runs and in each front end.

use serde_json::json;

use super::*;

const SHOT: &str = r#"{"input": "small", "output": "SMALL"}"#;
const SOURCE: &str = r#"
    agent A [openai/m]
    pipeline Shout(word: String) -> String: word |> A.prompt(examples("./shots.jsonl"))"#;

fn shown(model: &Server) -> Value {
    model.requests().last().unwrap().json()["messages"][1]["content"].take()
}

#[test]
fn a_resumed_or_replayed_task_sees_the_same_time() {
    let source = r#"pipeline Main():
        |> System.Now() as before |! yield("go?") |> System.Now() as after |> System.Value([before, after])"#;
    let sandbox = Sandbox::with(&source.replace("go?", "{{before}}"));
    let paused = sandbox.run(&[]).exits(4).json();
    let times = resume(&sandbox, &id_of(&paused), Some("yes")).output();
    assert!(paused.to_string().contains(times[0].as_str().unwrap()) && times[0] != times[1], "{paused} {times}");
    assert_eq!(sandbox.halo(&["task", "replay", &id_of(&paused), "--json"]).output(), times);
}

#[test]
fn the_file_is_beside_its_importer_and_is_stored_with_the_task() {
    let model = Server::new(|_| Reply::text("BIG"));
    let main = r#"use "./lib/shout.halo" { Shout }
        pipeline Main(): 1 |! yield("go?") |> Shout("big")"#;
    let sandbox = Sandbox::with(main).file("lib/shout.halo", SOURCE).file("lib/shots.jsonl", SHOT).openai(&model);
    let id = id_of(&sandbox.run(&[]).exits(4).json());
    std::fs::remove_dir_all(sandbox.path("lib")).unwrap();
    assert_eq!(resume(&sandbox, &id, Some("yes")).output(), "BIG");
    assert_eq!(shown(&model), "SMALL");
}

#[test]
fn a_changed_file_is_a_changed_program_for_a_batch() {
    let model = Server::new(|_| Reply::text("BIG"));
    let sandbox = Sandbox::with(SOURCE).file("shots.jsonl", SHOT).file("rows.csv", "word\nbig\n").openai(&model);
    let batch = ["run", "main.halo", "--input", "rows.csv", "--output", "out.jsonl"];
    sandbox.halo(&batch).exits(0);
    sandbox.halo(&batch).exits(0).says("1 kept");
    sandbox.file("shots.jsonl", SHOT.replace("SMALL", "TINY")).halo(&batch).exits(2).says("have changed");
}

#[test]
fn the_file_may_be_saved_in_any_usual_way_and_a_mistake_names_its_line() {
    let model = Server::new(|_| Reply::text("BIG"));
    let sandbox = |shots: String| Sandbox::with(SOURCE).file("shots.jsonl", shots).openai(&model);
    for shots in [format!("\u{feff}{SHOT}\r\n\r\n{SHOT}\r\n"), format!("[\n{SHOT},\n{SHOT}\n]")] {
        sandbox(shots).run(&["--arg", "word=big"]).exits(0);
        assert_eq!(model.requests().last().unwrap().json()["messages"].as_array().unwrap().len(), 5);
    }
    for wrong in [r#"{"input": "a", "output": 1}"#, r#"{"input": "a"}"#, r#"{"input": "a" "output": "A"}"#] {
        sandbox(format!("{SHOT}\n\n{wrong}\n")).run(&["--arg", "word=big"]).exits(1).says("shots.jsonl:3:");
    }
}

#[test]
fn the_repl_reads_the_file() {
    let model = Server::new(|_| Reply::text("BIG"));
    let sandbox = Sandbox::new().file("shots.jsonl", SHOT).openai(&model);
    let entries = "agent A [openai/m]\n\n\"big\" |> A.prompt(examples(\"./shots.jsonl\"))\n\n1 + 1\n";
    assert_eq!(sandbox.halo_with_stdin(&["repl"], entries).exits(0).stdout, "BIG\n2\n");
    assert_eq!(shown(&model), "SMALL");
}

#[test]
fn the_store_holds_nothing_that_redact_hides_in_examples_or_history() {
    let model = Server::new(|_| Reply::text("BIG"));
    // The addresses are put together in the run, since a task stores its sources and arguments as they are.
    let source = r#"policy Private: Redact(Email)
        agent A [openai/m] requires Private
        pipeline Main(host: String) -> String: "big" |> A.prompt(
          examples([{ input: "eve@{{host}}", output: "EVE" }]),
          history([{ role: "user", content: "ada@{{host}}" }, { role: "assistant", content: "bot@{{host}}" }]),
        )"#;
    let sandbox = Sandbox::with(source).openai(&model);
    assert_eq!(sandbox.run(&["--arg", "host=example.com"]).output(), json!("BIG"));
    assert!(holds(&sandbox, "example.com") && !holds(&sandbox, "@example.com"));
}

#[test]
fn a_resumed_or_replayed_task_keeps_its_nearest_examples_and_needs_no_encoder() {
    let model = Server::new(|_| Reply::text("BIG"));
    let source = SOURCE.replace(r#"jsonl"))"#, r#"jsonl", nearest: 1)) as loud |! yield("go?") |> System.Value(loud)"#);
    let shots = [r#"{"input": "cat", "output": "CAT"}"#, SHOT].join("\n");
    let sandbox = Sandbox::with(&source).file("shots.jsonl", shots).openai(&model).tiny_encoder();
    let id = id_of(&sandbox.run(&["--arg", "word=smaller"]).exits(4).json());
    assert_eq!(shown(&model), "SMALL");
    std::fs::remove_dir_all(sandbox.path("encoder")).unwrap();
    assert_eq!(resume(&sandbox, &id, Some("yes")).output(), "BIG");
    assert_eq!(sandbox.halo(&["task", "replay", &id, "--json"]).output(), "BIG");
    assert_eq!(model.requests().len(), 1);
}
