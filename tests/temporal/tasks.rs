//! `halo task --temporal`, and what is refused.

use super::*;

#[test]
#[ignore = "needs Temporal"]
fn a_task_is_listed_and_answered_by_any_client_of_temporal() {
    let cluster = Cluster::new(
        r#"pipeline Main(): 1 |! yield("go?") as verdict |> System.Value(verdict.text)"#,
        &Server::new(shout),
    );
    let id = cluster.create(&[]);
    assert!(cluster.trace(&id).is_empty());
    let worker = cluster.worker();
    cluster.task(&["watch", &id]).exits(4).says("go?");
    let listed = |status| {
        eventually("the list", || {
            let tasks = cluster.task(&["list", "--json", "--status", status]).exits(0).json();
            tasks.as_array().unwrap().iter().find(|task| task["run"] == id.as_str()).cloned()
        })
    };
    assert_eq!(listed("paused")["questions"][0]["yield"]["message"], "go?");

    for input in [r#"{"answer": 7}"#, r#"{"answer": {"approved": true, "text": "fine"}}"#] {
        cluster.workflow(&["signal", "--workflow-id", &id, "--name", "answer", "--input", input]);
    }
    assert_eq!(cluster.task(&["watch", &id, "--json"]).says("an answer was not used").output(), "fine");
    drop(worker);
    assert_eq!(listed("completed")["output"], "fine");
    assert!(cluster.task(&["trace", &id]).exits(0).stdout.contains("Main in main.halo"));
}

#[test]
#[ignore = "needs Temporal"]
fn cancelling_halts_the_run_and_stops_its_command() {
    let source = r#"tool Shell : Bash()
        pipeline Main(path: String): 1 |> Shell.run(command: "echo $$ > {{path}}; exec sleep 600")"#;
    let cluster = Cluster::new(source, &Server::new(shout));
    let (_worker, path) = (cluster.worker(), cluster.machine.path("pid"));
    let id = cluster.create(&["--arg", &format!("path={}", path.display())]);
    let pid: i32 = eventually("the command", || std::fs::read_to_string(&path).ok()?.trim().parse().ok());
    cluster.task(&["cancel", &id]).exits(0);
    assert_eq!(cluster.task(&["watch", &id, "--json"]).exits(3).json()["reason"], "cancelled");
    // SAFETY: signal 0 only asks whether the process exists.
    eventually("the command to stop", || (unsafe { libc::kill(pid, 0) } != 0).then_some(()));
    cluster.task(&["cancel", &id]).exits(1).says("already halted");
}

#[test]
#[ignore = "needs Temporal"]
fn what_cannot_hold_on_temporal_is_refused_with_the_reason() {
    let cluster = Cluster::new("pipeline Main(): 1", &Server::new(shout));
    cluster.run(&["--no-record"]).exits(2).says("its history");
    cluster.task(&["replay", "x"]).exits(2).says("journal");
    cluster.task(&["prune"]).exits(2).says("--retention");
    cluster.task(&["list", "--status", "queued"]).exits(2).says("counts as running");
    cluster.task(&["list", "--task-queue", "q"]).exits(2).says("only `create`");
    cluster.task(&["watch", "nothing"]).exits(2).says("no task `nothing`");
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_that_the_first_release_began_goes_on_in_spite_of_a_newer_check_error() {
    let source = r#"agent A [openai/m]
        pipeline Main(title: String?): |> A.prompt("{% x %}", model: "x") |! yield("go?") |> System.Value("{{title}}")"#;
    let provider = Server::replies(&["ok"]);
    let cluster = Cluster::new(source, &provider);
    let model =
        serde_json::json!({ "id": "openai/m", "provider": "openai", "name": "m", "kind": "api", "priced": false });
    let start = serde_json::json!({
        "format": 1,
        "sources": [{ "path": cluster.machine.path("main.halo"), "text": source, "imports": [] }],
        "plan": { "pipeline": 0, "args": {}, "models": [model] },
    });
    let (id, input) = (&cluster.queue, start.to_string());
    cluster.workflow(&["start", "--type", "halo", "--task-queue", id, "--workflow-id", id, "--input", &input]);
    let worker = cluster.worker();
    cluster.task(&["watch", id]).exits(4).says("go?");
    // The next worker has to replay the history.
    drop(worker);
    let _worker = cluster.worker();
    assert_eq!(cluster.answer(id, "true").output(), "null");
}

#[test]
#[ignore = "needs Temporal"]
fn a_signal_that_is_sent_twice_does_not_approve_the_next_question() {
    let cluster =
        Cluster::new(r#"pipeline Main(): 1 |! yield("Send the mail?") |! yield("Refund?")"#, &Server::new(shout));
    let (_worker, id) = (cluster.worker(), cluster.create(&[]));
    let signal =
        |input: &str| cluster.workflow(&["signal", "--workflow-id", &id, "--name", "answer", "--input", input]);
    cluster.task(&["watch", &id]).exits(4);
    signal(r#"{"answer": true}"#);
    signal(r#"{"answer": true}"#);
    let paused = cluster.task(&["watch", &id, "--json"]).exits(4).says("may have been sent twice").json();
    signal(&serde_json::json!({ "answer": true, "question": paused["questions"][0]["id"] }).to_string());
    assert_eq!(cluster.task(&["watch", &id, "--json"]).output(), 1);
}

#[test]
#[ignore = "needs Temporal"]
fn calls_side_by_side_pass_max_spend_by_one_call() {
    let source = r#"policy Cap: MaxSpend(0.30)
        agent A [openai/test] requires Cap
        pipeline Main(): [1, 2, 3, 4, 5, 6, 7, 8] |* each(n in current, concurrency: 8) => A.prompt("<<{{n}}>>")"#;
    let model = Server::new(shout);
    let cluster = Cluster::new(source, &model);
    for sandbox in [&cluster.client, &cluster.machine] {
        // A reply of five tokens costs a quarter.
        std::fs::write(sandbox.path("halo.toml"), "[prices.\"openai/test\"]\ninput = 0\noutput = 50000\n").unwrap();
    }
    let worker = cluster.worker();
    let ended = cluster.run(&[]);
    let id = id_of(&ended);
    ended.says("MaxSpend").error("PolicyViolation");
    drop(worker);
    let _worker = cluster.worker();
    assert!(cluster.workflow(&["query", "--workflow-id", &id, "--name", "view", "--input", "0"]).contains("MaxSpend"));
    assert_eq!(model.requests().len(), 2);
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_searches_an_index_and_its_embeddings_count_toward_the_cap() {
    let source = r#"policy Cap: MaxSpend(0.30)
        tool Help : Index(Env.INDEX, write: true, encoder: "openai/test")
        pipeline Main():
          Help.add(key: "a", text: "refund") requires Cap |> Help.search("money") |? (size(current) == 1) |> Help.search("more")"#;
    let encoder = Server::new(crate::search::embeddings);
    let cluster = Cluster::new(source, &encoder);
    for sandbox in [&cluster.client, &cluster.machine] {
        // A text of ten tokens costs a quarter.
        std::fs::write(sandbox.path("halo.toml"), "[prices.\"openai/test\"]\ninput = 25000\noutput = 0\n").unwrap();
        std::fs::write(sandbox.path(".env"), format!("INDEX={}", cluster.machine.path("help.db").display())).unwrap();
    }
    let _worker = cluster.worker();
    cluster.run(&[]).says("has spent $0.500000").error("PolicyViolation");
    assert_eq!(encoder.requests().len(), 2);
}

#[test]
#[ignore = "needs Temporal"]
fn another_worker_sees_the_same_time_and_the_clients_examples() {
    let source = r#"agent A [openai/m]
        pipeline Main():
          |> System.Now() as now
          |! yield("{{now}}")
          |> A.prompt(input: "big", examples("./shots.jsonl"))
          |> System.Value(now)"#;
    let model = Server::replies(&["BIG"]);
    let mut cluster = Cluster::new(source, &model);
    cluster.client = cluster.client.file("shots.jsonl", r#"{"input": "small", "output": "SMALL"}"#);
    let (id, worker) = (cluster.create(&[]), cluster.worker());
    let paused = cluster.task(&["watch", &id]).exits(4);
    drop(worker);
    let _worker = cluster.worker();
    let now = cluster.answer(&id, "yes").output();
    paused.says(now.as_str().unwrap());
    assert_eq!(model.requests()[0].json()["messages"][1]["content"], "SMALL");
}
