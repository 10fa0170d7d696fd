//! A run that is cut short goes on from its journal.

use serde_json::{Value, json};

use super::*;

const BUSY: &str = r#"
tool Hook : POST(Env.HOOK)
agent A [openai/gpt-5.6-luna]
agent B [openai/gpt-5.6-luna]
pipeline Main(word: String):
  word
    |* { A.prompt("<<left {{word}}>>") as left, A.prompt("<<right {{word}}>>") as right }
    |> System.Print()
    |> System.Value("go")
    |> B.prompt("<<{{current}}o>>") as long
    |<> loop(B, (long != "GOOO"), max: 5)
    |> Hook.send(note: long) as receipt
    |* each(x in ["one", "two"]) => A.prompt("<<{{x}}>>")
    |> System.Value({ left: left, right: right, receipt: receipt, each: current })
"#;

fn hook() -> Server {
    Server::new(|_| Reply::json(200, &json!({ "ok": true })))
}

/// Leaves the store as a crash just after this many writes would have.
fn cut(sandbox: &Sandbox, parts: usize) {
    let sql = format!(
        "DELETE FROM journal WHERE part > {parts};
         UPDATE tasks SET status = 'running', owner = 'killed', ending = NULL, questions = NULL;"
    );
    database(sandbox).execute_batch(&sql).unwrap();
}

fn entries(sandbox: &Sandbox) -> Vec<Value> {
    let sql = "SELECT group_concat(entries, '' ORDER BY part) FROM journal";
    json_lines(&database(sandbox).query_row(sql, [], |row| row.get::<_, String>(0)).unwrap())
}

fn sorted(mut names: Vec<&str>) -> Vec<&str> {
    names.sort_unstable();
    names
}

#[test]
fn a_crash_at_any_write_gives_the_same_result_and_repeats_nothing_finished() {
    let (model, hook) = (Server::new(shout), hook());
    let sandbox = Sandbox::with(BUSY).openai(&model).env("HOOK", hook.url());
    let expected = sandbox.run(&["--arg", "word=w"]).output();
    assert_eq!(
        expected,
        json!({ "left": "LEFT W", "right": "RIGHT W", "receipt": { "ok": true }, "each": ["ONE", "TWO"] })
    );
    let (id, calls) = (newest(&sandbox), model.requests().len());
    let whole = trace(&sandbox, &id);
    let parts = database(&sandbox).query_row("SELECT max(part) FROM journal", [], |row| row.get::<_, u32>(0)).unwrap();
    assert_eq!((calls, parts), (6, 8));

    let mut unknown_outcomes = 0;
    // From the end, since each resumption leaves the earlier parts as they were.
    for parts in (1..parts as usize).rev() {
        cut(&sandbox, parts);
        assert_eq!(tasks(&sandbox)[0]["status"], "interrupted");
        let (stored, shown) = (entries(&sandbox), trace(&sandbox, &id));
        let is_answered = |request: &&Value| stored.iter().any(|entry| entry["answer"][0] == request["key"]);
        let finished: Vec<_> = stored.iter().filter_map(|entry| entry.get("request")).filter(is_answered).collect();
        let prompts: Vec<_> = finished.iter().filter_map(|request| request["prompt"].as_str()).collect();
        let (calls_before, posts_before) = (model.requests().len(), hook.requests().len());

        let mut outcome = resume(&sandbox, &id, None);
        assert_eq!(outcome.stderr.contains("LEFT W"), !names(&shown).contains(&"printed"));
        if outcome.code == Some(4) {
            outcome.says("outcome unknown").says("Hook.send");
            assert_eq!(hook.requests().len(), posts_before);
            unknown_outcomes += 1;
            outcome = resume(&sandbox, &id, Some("retry"));
        }
        assert_eq!(outcome.output(), expected, "after {parts} parts");

        let repeated = &asked(&model)[calls_before..];
        assert_eq!(repeated.len(), calls - prompts.len());
        assert!(repeated.iter().all(|word| prompts.iter().all(|prompt| !prompt.contains(&format!("<<{word}>>")))));
        assert_eq!(hook.requests().len() - posts_before, usize::from(finished.len() == prompts.len()));
        let events = trace(&sandbox, &id);
        assert_eq!(events[..shown.len()], shown);
        let own =
            names(&events).into_iter().filter(|name| !["task_paused", "answered", "notice"].contains(name)).collect();
        assert_eq!(sorted(own), sorted(names(&whole)));
    }
    assert_eq!(unknown_outcomes, 1);
}

#[test]
fn a_write_that_a_kill_cut_short_waits_for_a_person_who_may_fail_it() {
    let gate = Gate::default();
    let held = gate.clone();
    let hook = Server::new(move |_| {
        held.wait();
        Reply::json(200, &json!({}))
    });
    let sandbox =
        Sandbox::with("tool Hook : POST(Env.HOOK)\npipeline Main(): 1 |> Hook.send(n: 1)").env("HOOK", hook.url());
    let running = Running::start(&sandbox, &["run", "main.halo"]);
    until_asked(&hook, 1);
    drop(running);
    gate.open();

    let id = newest(&sandbox);
    resume(&sandbox, &id, None).exits(4).says("--answer retry");
    resume(&sandbox, &id, Some("true")).exits(2).says(r#"answer "retry" or "fail""#);
    resume(&sandbox, &id, Some(r#""fail""#)).error("ToolError");
    sandbox.halo(&["task", "replay", &id, "--json"]).error("ToolError");
    assert_eq!(hook.requests().len(), 1);
}

#[test]
fn a_read_that_was_cut_short_is_repeated_unasked() {
    let api = hook();
    let sandbox = Sandbox::with("tool Api : REST(Env.API)\npipeline Main(): 1 |> Api.get(n: 1)").env("API", api.url());
    let expected = sandbox.run(&[]).output();
    cut(&sandbox, 1);
    assert_eq!(resume(&sandbox, &newest(&sandbox), None).output(), expected);
    assert_eq!(api.requests().len(), 2);
}

#[test]
fn a_run_that_failed_on_transport_stays_failed() {
    let model = Server::new(|_| Reply::json(503, &json!({ "error": { "message": "down" } })));
    let sandbox = Sandbox::with(&SHOUT.replace("agent", "@retry(1, 1ms) agent")).openai(&model);
    sandbox.run(&["--arg", "word=w"]).error("ProviderError");
    assert_eq!(tasks(&sandbox)[0]["status"], "failed");
    resume(&sandbox, &newest(&sandbox), None).says("already failed").error("ProviderError");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_resumed_sleep_has_only_its_remaining_time() {
    let sandbox = Sandbox::with("pipeline Main(): 7 |> System.Sleep(1h)");
    let running = Running::start(&sandbox, &["run", "main.halo"]);
    let id = eventually("the task", || tasks(&sandbox).first().map(id_of));
    drop(running);
    database(&sandbox).execute("UPDATE journal SET time = time - 3599900", []).unwrap();
    assert_eq!(resume(&sandbox, &id, None).output(), 7);
}

#[test]
fn a_resumed_timeout_has_only_its_remaining_time_and_ignores_pauses() {
    let source = "@timeout(1h) pipeline Main(): 7 |> System.Sleep(50ms) |! yield(\"go?\") |> System.Sleep(200ms)";
    let paused = |change: &str| {
        let sandbox = Sandbox::with(source);
        let id = id_of(&sandbox.run(&[]).exits(4).json());
        let worked = database(&sandbox).query_row("SELECT max(worked) FROM journal", [], |row| row.get::<_, i64>(0));
        assert!(worked.unwrap() >= 50);
        database(&sandbox).execute(change, []).unwrap();
        resume(&sandbox, &id, Some("true"))
    };
    assert_eq!(paused("UPDATE journal SET time = time - 7200000").output(), 7);
    paused("UPDATE journal SET worked = 3600000 WHERE part > 1").error("TimeoutError");
}

#[test]
fn an_answer_to_another_step_is_an_error_and_never_a_call() {
    let model = Server::new(shout);
    let sandbox = Sandbox::with(&format!("{SHOUT} |! yield(\"go?\")")).openai(&model);
    let id = id_of(&sandbox.run(&["--arg", "word=w"]).exits(4).json());
    let before = trace(&sandbox, &id);
    let change = |from: &str, to: &str| {
        database(&sandbox).execute("UPDATE journal SET entries = replace(entries, ?, ?)", [from, to]).unwrap()
    };
    change("Shouter.prompt", "Whisperer.prompt");
    sandbox.halo(&["task", "replay", &id]).exits(1).says("the request `Main/1/turn1` is different now");
    resume(&sandbox, &id, Some("true")).exits(1).says("The task is unchanged");
    assert_eq!(trace(&sandbox, &id), before);

    change("Whisperer.prompt", "Shouter.prompt");
    change("Input:", "Worded as by another version:");
    assert_eq!(resume(&sandbox, &id, None).output(), "W");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn resuming_without_the_key_leaves_the_task_resumable() {
    let model = Server::new(shout);
    let sandbox = Sandbox::with(&SHOUT.replace("word |>", "word |! yield(\"go?\") |>")).openai(&model);
    let id = id_of(&sandbox.run(&["--arg", "word=w"]).exits(4).json());
    let mut keyless = sandbox.command(&["task", "resume", &id, "--answer", "true"]);
    keyless.env("OPENAI_API_KEY", "");
    std::fs::write(
        sandbox.path("halo.toml"),
        format!("[providers.openai]\nbase_url = \"{}/v1\"\napi_key_env = \"OPENAI_API_KEY\"", model.url()),
    )
    .unwrap();
    Outcome::from(keyless.output().unwrap()).exits(2).says("OPENAI_API_KEY");
    assert_eq!(resume(&sandbox, &id, None).output(), "W");
}
