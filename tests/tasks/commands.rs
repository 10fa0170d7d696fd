//! `halo task`.

use serde_json::json;

use super::*;

#[test]
fn every_run_is_listed_unless_it_is_not_recorded() {
    let model = Server::new(shout);
    let sandbox = Sandbox::with(SHOUT).openai(&model);
    sandbox.halo(&["task", "list"]).exits(0).says("no tasks");
    sandbox.run(&["--arg", "word=a", "--no-record"]).exits(0);
    let id = id_of(&sandbox.run(&["--arg", "word=b"]).exits(0).json());
    let [task] = &tasks(&sandbox)[..] else { panic!() };
    assert_eq!([&task["run"], &task["status"], &task["pipeline"], &task["output"]], [&id, "completed", "Main", "B"]);
    assert_eq!([&task["usage"]["input_tokens"], &task["usage"]["output_tokens"]], [10, 5]);
    assert!(sandbox.halo(&["task", "list"]).stdout.contains(&format!("{id}  completed  Main      main.halo")));
    assert_eq!(sandbox.halo(&["task", "list", "--status", "failed", "--json"]).json(), json!([]));

    let sandbox = sandbox.file("main.halo", SHOUT.replace("pipeline", "@checkpoint pipeline"));
    sandbox.run(&["--arg", "word=c", "--no-record"]).exits(0);
    assert_eq!(tasks(&sandbox)[0]["output"], "C");
}

#[test]
fn an_id_may_be_a_unique_prefix_or_suffix() {
    let sandbox = Sandbox::with("pipeline Main(): 1");
    let (id, _) = (create(&sandbox, &[]), create(&sandbox, &[]));
    for part in [&id[..30], &id[26..]] {
        assert!(sandbox.halo(&["task", "trace", part]).exits(0).stdout.contains(&id));
    }
    sandbox.halo(&["task", "trace", &id[..2]]).exits(2).says("fits several tasks");
    for wrong in ["", "%", "nothing"] {
        sandbox.halo(&["task", "trace", wrong]).exits(2).says("there is no task");
    }
}

#[test]
fn a_trace_shows_calls_repairs_tokens_and_cost() {
    let source = r#"
        schema Count { n: Integer }
        policy Lenient: Repair(full)
        agent A [openai/gpt-5.6-luna] requires Lenient
        pipeline Main() -> Count: "x" |> A.prompt("Count.") as count |<> until(A, (count.n == 2), max_cycles: 2)"#;
    let model = Server::replies(&["\u{1b}[2J{\"n\": 1}", r#"{"n": "2"}"#]);
    let prices = "[prices.\"openai/gpt-5.6-luna\"]\ninput = 1000\noutput = 2000";
    let sandbox = Sandbox::with(source).openai(&model).file("halo.toml", prices);
    let id = id_of(&sandbox.run(&[]).exits(0).json());
    assert_eq!(sandbox.halo(&["task", "trace", &id, "--json"]).stdout, sandbox.read("events.jsonl"));
    let shown = sandbox.halo(&["task", "trace", &id]).exits(0).stdout;
    let expected = [
        "cycle      2",
        "count on openai/gpt-5.6-luna with Repair(full)",
        "prompt   Count.",
        "StrToInt at $.n",
        "20 tokens in, 10 out, $0.0400",
    ];
    assert!(expected.iter().all(|text| shown.contains(text)) && !shown.contains('\u{1b}'), "{shown}");
}

#[test]
fn a_replay_gives_the_same_result_and_calls_nothing() {
    let model = Server::new(shout);
    let sandbox = Sandbox::with(&format!("{SHOUT} |> System.Print()")).openai(&model);
    let first = sandbox.run(&["--arg", "word=echo"]).exits(0);
    let id = id_of(&first.json());
    let before = trace(&sandbox, &id);
    std::fs::remove_file(sandbox.path("main.halo")).unwrap();
    assert_eq!(sandbox.halo(&["task", "replay", &id, "--json"]).exits(0).says("ECHO").stdout, first.stdout);
    assert_eq!((model.requests().len(), tasks(&sandbox).len(), trace(&sandbox, &id)), (1, 1, before));
}

#[test]
fn another_process_watches_a_run_and_cancels_it() {
    let gate = Gate::default();
    let model = gate.server(|_| true);
    let sandbox = Sandbox::with(SHOUT).openai(&model);
    let running = Running::start(&sandbox, &["run", "main.halo", "--json", "--arg", "word=w"]);
    until_asked(&model, 1);
    let id = newest(&sandbox);
    assert_eq!(tasks(&sandbox)[0]["status"], "running");
    resume(&sandbox, &id, None).exits(1).says("already running");
    sandbox.halo(&["task", "replay", &id]).exits(1).says("is running");

    let watching = Running::start(&sandbox, &["task", "watch", &id]);
    sandbox.halo(&["task", "cancel", &id]).exits(0);
    assert_eq!(running.wait().exits(3).json()["reason"], "cancelled");
    watching.wait().exits(3).says("Shouter.prompt on openai");
    sandbox.halo(&["task", "cancel", &id]).exits(1).says("already halted");
    sandbox.halo(&["task", "replay", &id]).exits(3);
    gate.open();
}

#[test]
fn a_queued_or_paused_task_is_cancelled_at_once() {
    let sandbox = Sandbox::with("pipeline Main(): 1 |! yield(\"go?\")");
    for id in [create(&sandbox, &[]), id_of(&sandbox.run(&[]).exits(4).json())] {
        sandbox.halo(&["task", "cancel", &id]).exits(0);
        assert_eq!(names(&trace(&sandbox, &id)).last(), Some(&"task_halted"));
        resume(&sandbox, &id, None).exits(3);
        sandbox.halo(&["task", "replay", &id]).exits(3);
    }
}

#[test]
fn create_refuses_wrong_arguments() {
    let sandbox = Sandbox::with("pipeline Main(n: Integer): n");
    sandbox.halo(&["task", "create", "main.halo", "--arg", "n=x"]).exits(2).says("$.n");
    assert!(tasks(&sandbox).is_empty());
}

#[test]
fn prune_removes_what_is_old_and_has_ended() {
    let sandbox = Sandbox::with(
        "pipeline Main(secret: String, wait: Boolean): 1 |? { (wait) => Wait() }\npipeline Wait(): 1 |! yield(\"go?\")",
    );
    sandbox.run(&["--arg", "secret=hunter2", "--arg", "wait=false"]).exits(0);
    let paused = id_of(&sandbox.run(&["--arg", "secret=other", "--arg", "wait=true"]).exits(4).json());
    sandbox.halo(&["task", "prune"]).exits(0).says("removed 0 tasks");
    assert!(store::holds(&sandbox, "hunter2"));
    sandbox.halo(&["task", "prune", "--older-than", "0s"]).exits(0).says("removed 1 task");
    assert!(!store::holds(&sandbox, "hunter2"));
    sandbox.halo(&["task", "replay", &paused]).exits(4);
    sandbox.halo(&["task", "prune", "--older-than", "0s", "--unfinished"]).exits(0).says("removed 1 task");
    assert!(tasks(&sandbox).is_empty() && !store::holds(&sandbox, "pipeline Main"));
    sandbox.halo(&["task", "prune", "--older-than", "soon"]).exits(2);
}
