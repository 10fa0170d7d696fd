//! One run: its trace, its clocks, and the loss of its worker.

use serde_json::json;

use super::*;

#[test]
#[ignore = "needs Temporal"]
fn a_run_has_the_local_result_and_trace_and_its_history_has_no_key() {
    let source = r#"
        schema Count { n: Integer }
        @retry(1, 1ms) @correct(1) agent Counter [openai/gpt-5.6-luna]
        pipeline Main(id: Integer):
          "x" |> Counter.prompt("Count.") as count: Count |> System.Print("seen {{count.n}}") |> System.Value([id, count.n])"#;
    let script = || {
        let down = Reply::json(503, &json!({ "error": { "message": format!("no luck with {KEY}") } }));
        [down, Reply::text(r#"{"n": "many"}"#), Reply::text(r#"{"n": 9007199254740993}"#)]
    };
    let model = Server::script(script().into_iter().chain(script()));
    let cluster = Cluster::new(source, &model);
    let _worker = cluster.worker();
    let args = ["--arg", "id=9007199254740995"];
    let remote = cluster.run(&args).says("seen 9007199254740993");
    let id = id_of(&remote);
    assert_eq!(remote.output(), json!([9007199254740995_u64, 9007199254740993_u64]));
    cluster.machine.run(&args).exits(0);

    let local = timeless(json_lines(&cluster.machine.read("events.jsonl")));
    assert!(local.iter().any(|event| event["event"] == "call_corrected"));
    assert_eq!(timeless(json_lines(&cluster.client.read("events.jsonl"))), local);
    assert_eq!(timeless(cluster.trace(&id)), local);

    assert_eq!(model.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
    let history = cluster.workflow(&["show", "--workflow-id", &id, "--detailed"]);
    assert!(history.contains("Count.") && history.contains("no luck with"), "{history}");
    assert!(!history.contains(KEY));
}

#[test]
#[ignore = "needs Temporal"]
fn an_approval_outlives_every_worker_and_the_timeout_stands_still() {
    let model = Server::new(shout);
    let source = SHOUT.replace("pipeline", "@timeout(1h) pipeline")
        + r#"|! yield("Send it?", [current]) as verdict |> Shouter.prompt("<<{{verdict.text}}>>")"#;
    let cluster = Cluster::new(&source, &model);
    let workers = [cluster.worker(), cluster.worker()];
    let paused = cluster.run(&["--arg", "word=draft"]).exits(4).says("Send it?").says("DRAFT");
    let id = id_of(&paused);
    paused.says(&format!("halo task resume {id} --temporal {} --answer", cluster.address));
    drop(workers);
    assert!(cluster.workflow(&["show", "--workflow-id", &id]).contains("TimerCanceled"));

    let _worker = cluster.worker();
    cluster.answer(&id, r#"{"aproved": true}"#).exits(2).says("no `aproved`");
    let answer = r#"{"approved": true, "text": "ok"}"#;
    assert_eq!(cluster.answer(&id, answer).output(), "OK");
    assert_eq!(model.requests().len(), 2);
    cluster.answer(&id, "true").exits(1).says("waits for no answer");

    let local = id_of(&cluster.machine.run(&["--arg", "word=draft"]).exits(4));
    cluster.machine.halo(&["task", "resume", &local, "--answer", answer]).exits(0);
    let local = json_lines(&cluster.machine.halo(&["task", "trace", &local, "--json"]).stdout);
    assert_eq!(timeless(cluster.trace(&id)), timeless(local));
}

#[test]
#[ignore = "needs Temporal"]
fn a_timeout_ends_a_run_at_its_place_in_the_source() {
    let cluster = Cluster::new("@timeout(200ms) pipeline Main(): 1 |> System.Sleep(1h)", &Server::new(shout));
    let _worker = cluster.worker();
    let local = cluster.machine.run(&[]);
    assert_eq!(cluster.run(&[]).says("main.halo:1").error("TimeoutError"), local.error("TimeoutError"));
}

#[test]
#[ignore = "needs Temporal"]
fn a_lost_model_call_moves_on_and_a_lost_write_waits_for_a_person() {
    let source = format!("{SHOUT}\ntool Hook : POST(Env.HOOK)\npipeline Post(n: Integer): n |> Hook.send(n: n)");
    let (server, released) =
        held(
            |request| {
                if request.path.contains("chat") { shout(request) } else { Reply::json(200, &json!({ "sent": true })) }
            },
        );
    let posts = || server.requests().iter().filter(|request| !request.path.contains("chat")).count();
    let cluster = Cluster::new(&source, &server);
    let worker = cluster.worker();
    let call = cluster.create(&["-p", "Main", "--arg", "word=w"]);
    let [failed, retried] = ["n=1", "n=2"].map(|arg| cluster.create(&["-p", "Post", "--arg", arg]));
    until_asked(&server, 3);
    drop(worker);
    released.store(true, Ordering::SeqCst);

    let _worker = cluster.worker();
    assert_eq!(cluster.task(&["watch", &call, "--json"]).output(), "W");
    for id in [&failed, &retried] {
        cluster.task(&["watch", id]).exits(4).says("outcome unknown").says("Hook.send");
    }
    cluster.answer(&failed, "true").exits(2).says(r#"answer "retry" or "fail""#);
    cluster.answer(&failed, "fail").error("ToolError");
    assert_eq!(posts(), 2);
    cluster.answer(&retried, "retry").exits(0).says("repeating the call of `Hook.send`");
    assert_eq!(posts(), 3);
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_has_its_evidence() {
    let source = r#"
        schema Who { name: String @quoted }
        agent Reader [openai/gpt-5.6-luna]
        pipeline Main(bio: String = "I am ada") -> Who: bio |> Reader.name() as who"#;
    let model = Server::replies(&[r#"{"name": "Ada"}"#]);
    let cluster = Cluster::new(source, &model);
    let _worker = cluster.worker();
    let found = json!({ "step": "who", "path": "$.name", "source": "bio", "start": 5, "end": 8, "text": "ada" });
    assert_eq!(cluster.run(&[]).exits(0).json()["evidence"], json!([found]));
}

#[test]
#[ignore = "needs Temporal"]
fn the_worker_picks_the_nearest_examples() {
    let source = r#"
        agent A [openai/m]
        pipeline Main() -> String:
          "lost card" |> A.prompt(examples([{ input: "rain", output: "no" }, { input: "card", output: "yes" }], nearest: 1))"#;
    let model = Server::replies(&["done"]);
    let cluster = Cluster::new(source, &model);
    let cluster = Cluster { machine: cluster.machine.tiny_encoder(), ..cluster };
    let _worker = cluster.worker();
    assert_eq!(cluster.run(&[]).output(), "done");
    assert_eq!(model.requests()[0].json()["messages"][1]["content"], "yes");
}
