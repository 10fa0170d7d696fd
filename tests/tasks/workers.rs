//! The queue, as `halo serve` works it off.

use std::io::{BufRead, BufReader};

use super::*;

fn serve(sandbox: &Sandbox) -> Running {
    Running::start(sandbox, &["serve", "main.halo", "--port", "0", "--workers", "3"])
}

fn watch(sandbox: &Sandbox, id: &str) -> Outcome {
    Running::start(sandbox, &["task", "watch", id, "--json"]).wait()
}

#[test]
fn watch_says_when_no_worker_is_running_and_waits_for_one() {
    let model = Server::new(shout);
    let sandbox = Sandbox::with(SHOUT).openai(&model).file("other.halo", SHOUT);
    let other = sandbox.halo(&["task", "create", "other.halo", "--arg", "word=other"]).exits(0).stdout;
    let mut watching = Running::start(&sandbox, &["task", "watch", &create(&sandbox, &["--arg", "word=w"])]);
    let mut said = BufReader::new(watching.0.as_mut().unwrap().stderr.take().unwrap()).lines();
    assert!(said.next().unwrap().unwrap().contains("no worker is running"));
    let _worker = serve(&sandbox);
    assert_eq!(watching.wait().exits(0).stdout, "W\n");

    // A worker takes only the tasks of its own files.
    assert_eq!(tasks(&sandbox)[1]["status"], "queued");
    assert_eq!(resume(&sandbox, other.trim(), None).output(), "OTHER");
}

#[test]
fn two_workers_and_a_person_never_run_one_task_twice() {
    let model = Server::new(shout);
    let sandbox = Sandbox::with(SHOUT).openai(&model);
    let ids: Vec<_> = (10..30).map(|word| create(&sandbox, &["--arg", &format!("word={word}")])).collect();
    let _workers = [serve(&sandbox), serve(&sandbox)];
    let by_hand: Vec<_> = ids.iter().step_by(3).map(|id| Running::start(&sandbox, &["task", "resume", id])).collect();
    for (id, word) in ids.iter().zip(10..) {
        assert_eq!(watch(&sandbox, id).output(), word.to_string());
    }
    assert!(
        by_hand
            .into_iter()
            .map(Running::wait)
            .all(|outcome| outcome.code == Some(0) || outcome.stderr.contains("already running"))
    );
    assert_eq!(model.requests().len(), ids.len());
}

#[test]
fn a_worker_takes_over_from_one_that_was_killed() {
    let gate = Gate::default();
    let model = gate.server(|word| word == "W again");
    let sandbox = Sandbox::with(&format!("{SHOUT} |> Shouter.prompt(\"<<{{{{current}}}} again>>\")")).openai(&model);
    let id = create(&sandbox, &["--arg", "word=w"]);
    let first = serve(&sandbox);
    until_asked(&model, 2);
    let _second = serve(&sandbox);
    drop(first);
    gate.open();
    assert_eq!(watch(&sandbox, &id).output(), "W AGAIN");
    assert_eq!(asked(&model), ["w", "W again", "W again"]);
}

#[test]
fn a_damaged_task_does_not_stop_the_worker_and_a_pause_frees_it() {
    let sandbox = Sandbox::with("pipeline Main(): 1 |! yield(\"go?\")");
    create(&sandbox, &[]);
    database(&sandbox).execute("UPDATE journal SET entries = 'damaged'", []).unwrap();
    let id = create(&sandbox, &[]);
    let _worker = serve(&sandbox);
    watch(&sandbox, &id).exits(4).says("halo task resume");
    assert_eq!(resume(&sandbox, &id, Some("true")).output(), 1);
    watch(&sandbox, &create(&sandbox, &[])).exits(4);
}
