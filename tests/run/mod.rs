//! `halo run`: its flags, its two streams and its exit codes.

mod arguments;
mod settings;
mod shipped;
#[cfg(unix)]
mod terminal;

use serde_json::json;

use crate::support::{Reply, Sandbox, Server, json_lines, repo};

const ADA: &str = r#"{"tags": ["chess"], "name": "Ada", "age": 30, "isActive": true}"#;

fn reference(server: &Server) -> Sandbox {
    Sandbox::with(&std::fs::read_to_string(repo("examples/36-struct-validation.halo")).unwrap()).openai(server)
}

#[test]
fn the_result_is_json_in_the_schemas_order() {
    let server = Server::replies(&[ADA]);
    let outcome = reference(&server).halo(&["run", "main.halo", "--arg", "bio=Ada, 30"]).exits(0).says("\"Ada\"");
    assert_eq!(
        outcome.stdout.split_whitespace().collect::<String>(),
        r#"{"name":"Ada","age":30,"isActive":true,"tags":["chess"]}"#
    );
    let request = &server.requests()[0];
    assert_eq!((&request.json()["model"], &request.json()["temperature"]), (&json!("gpt-6-luna"), &json!(0.1)));
    assert!(request.prompt().contains("Ada, 30") && request.prompt().contains("\"isActive\""));
}

#[test]
fn a_schema_error_shows_the_line_and_each_path_and_prints_no_result() {
    let server = Server::replies(&[r#"{"name": "Ada", "age": "30", "isActive": 1, "tags": []}"#]);
    let outcome = reference(&server).halo(&["run", "main.halo", "--arg", "bio=x"]).exits(1);
    assert_eq!(outcome.stdout, "");
    outcome
        .says("SchemaValidationError")
        .says("pipeline ParseProfile(bio: String) -> UserProfile:")
        .says("$.age: expected Number, found the string \"30\"")
        .says("$.isActive: expected Boolean");
}

#[test]
fn json_reports_a_failure_as_one_object() {
    let server = Server::replies(&[&ADA.replace("30", "\"30\"")]);
    let summary = reference(&server).run(&["--arg", "bio=x"]).exits(1).json();
    assert_eq!(summary.as_object().unwrap().keys().collect::<Vec<_>>(), ["run", "status", "error"]);
    assert_eq!(
        summary["error"]["issues"],
        json!([{ "path": "$.age", "expected": "Number", "found": "the string \"30\"" }])
    );
    assert!(summary["error"]["help"].as_str().unwrap().contains("Repair(full"));
}

#[test]
fn prose_breaks_the_policy() {
    let server = Server::replies(&[&format!("Here you are: {ADA}")]);
    reference(&server).run(&["--arg", "bio=x"]).error("PolicyViolation");
}

#[test]
fn a_cut_off_reply_fails_even_though_it_parses() {
    let server = Server::script([Reply::completion(json!({ "role": "assistant", "content": ADA }), "length")]);
    reference(&server).run(&["--arg", "bio=x"]).error("ProviderError");
}

#[test]
fn events_are_numbered_and_end_with_the_outcome() {
    let server = Server::replies(&[ADA]);
    let sandbox = reference(&server);
    let run = sandbox.run(&["--arg", "bio=x"]).exits(0).json()["run"].take();
    let events = json_lines(&sandbox.read("events.jsonl"));
    let names: Vec<_> = events.iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["task_started", "driver_started", "model_replied", "driver_finished", "printed", "task_completed"]
    );
    for (seq, event) in (1..).zip(&events) {
        assert_eq!((&event["seq"], &event["run"]), (&json!(seq), &run));
        assert!(event["time"].as_str().unwrap().ends_with('Z'));
    }
}

#[test]
fn model_overrides_every_agent() {
    let server = Server::replies(&[ADA]);
    reference(&server).run(&["--arg", "bio=x", "--model", "openai/other"]).exits(0);
    assert_eq!(server.requests()[0].json()["model"], "other");
}

#[test]
fn a_missing_key_names_the_variable_and_the_way_out() {
    let source = "agent A [openai/gpt-4o] pipeline P(): 'x' |> A.prompt('y')";
    Sandbox::with(source).halo(&["run", "main.halo"]).exits(1).says("OPENAI_API_KEY").says("--model local/default");
}

#[test]
fn a_missing_file_is_wrong_usage_and_a_broken_one_a_failure() {
    Sandbox::new().halo(&["run", "main.halo"]).exits(2).says("main.halo");
    Sandbox::with("pipeline P() -> Strng: 'x'").halo(&["run", "main.halo"]).exits(1).says("String");
}

#[test]
fn the_pipeline_that_no_other_calls_is_run() {
    let source = "pipeline Inner(x: Integer) -> Integer: x + 1 pipeline Outer() -> Integer: 1 |> Inner()";
    assert_eq!(Sandbox::with(source).run(&[]).output(), 2);
    assert_eq!(Sandbox::with(source).run(&["-p", "Inner", "--arg", "x=5"]).output(), 6);
    Sandbox::with(source).run(&["-p", "Iner"]).exits(2).says("did you mean `Inner`?");
    Sandbox::with("pipeline A(): 1 pipeline B(): 2").run(&[]).exits(2).says("-p: A, B");
}

#[test]
fn a_string_is_plain_text_and_numbers_keep_their_digits() {
    let sandbox = Sandbox::with("pipeline P(x: Any): x");
    assert_eq!(sandbox.halo(&["run", "main.halo", "--arg", "x=a \"b\""]).exits(0).stdout, "a \"b\"\n");
    for digits in ["18446744073709551615", "0.12345678901234567890123"] {
        assert_eq!(sandbox.halo(&["run", "main.halo", "--arg", &format!("x={digits}")]).exits(0).stdout.trim(), digits);
    }
}

#[test]
fn a_models_text_cannot_steer_the_terminal() {
    let server = Server::replies(&["\u{1b}[2Jgone"]);
    let sandbox =
        Sandbox::with("agent A [openai/m] pipeline P(): 'x' |> A.prompt('y') |> System.Print()").openai(&server);
    assert!(!sandbox.run(&[]).exits(0).says("gone").stderr.contains('\u{1b}'));
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let sandbox = Sandbox::with("pipeline P(): 'x' |> System.Sleep(50ms)");
    let mut child = sandbox.command(&["run", "main.halo"]).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(crate::support::Outcome::from(child.wait_with_output().unwrap()).exits(0).stderr, "");
}

#[test]
fn ctrl_c_ends_a_run_that_only_computes() {
    let source = "pipeline P(): 0 |> System.Value(1) as x |<> loop(x, (x == 1), max: 1000000000)";
    let sandbox = Sandbox::with(source);
    let child = sandbox.command(&["run", "main.halo", "--events", "events.jsonl", "--no-record"]).spawn().unwrap();
    crate::support::eventually("the run to start", || {
        sandbox.path("events.jsonl").metadata().ok().filter(|file| file.len() > 0)
    });
    // SAFETY: the process is our own child, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    crate::support::Outcome::from(child.wait_with_output().unwrap()).exits(130).says("cancelled");
}

#[test]
fn events_overwrite_nothing_but_events() {
    let sandbox = Sandbox::with("pipeline P(): 1");
    sandbox.halo(&["run", "main.halo", "--events", "main.halo"]).exits(2).says("would overwrite");
    sandbox.run(&[]).exits(0);
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.events("task_started").len(), 1);
}

#[test]
fn a_resumed_batch_keeps_its_earlier_events() {
    let sandbox = Sandbox::with("pipeline P(n: Integer): n").file("rows.csv", "n\n1\n2\n");
    let run = |events| {
        sandbox.halo(&["run", "main.halo", "--input", "rows.csv", "--output", "out.jsonl", "--events", events])
    };
    run("./out.jsonl").exits(2).says("the same file");
    run("events.jsonl").exits(0);
    run("events.jsonl").exits(0);
    assert_eq!(sandbox.events("task_completed").len(), 2);
}
