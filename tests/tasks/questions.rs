//! An answer reaches the question that its sender saw, and no other.

use serde_json::json;

use super::*;

const TWO: &str = r#"pipeline Main() -> String: "done" |! yield("Send the mail?") |! yield("Refund 500 euro?")"#;

/// Runs the command that a pause printed, as a shell would.
fn as_printed(sandbox: &Sandbox, paused: &Outcome) -> Outcome {
    let command = paused.stderr.lines().find_map(|line| line.strip_prefix("help: resume with: halo ")).unwrap();
    let pieces = command.split(" (or: ").next().unwrap().split('\'').enumerate();
    let words =
        pieces.flat_map(|(at, piece)| if at % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() });
    sandbox.halo(&words.collect::<Vec<_>>())
}

fn answer(sandbox: &Sandbox, task: &Value, question: &Value, answer: &str) -> Outcome {
    let question = question["id"].as_str().unwrap();
    sandbox.halo(&["task", "resume", &id_of(task), "--json", "--answer", answer, "--question", question])
}

#[test]
fn the_printed_command_answers_only_its_own_question() {
    let sandbox = Sandbox::with(TWO);
    let first = sandbox.run(&[]).exits(4);
    let second = as_printed(&sandbox, &first).exits(4).says("Refund 500 euro?");
    as_printed(&sandbox, &first).exits(1).says("is closed");
    assert_eq!(tasks(&sandbox)[0]["questions"][0]["text"], "Refund 500 euro?");
    assert_eq!(as_printed(&sandbox, &second).exits(0).stdout, "done\n");

    let answered = trace(&sandbox, &newest(&sandbox)).into_iter().find(|event| event["event"] == "answered");
    assert_eq!(answered.unwrap()["question"], first.json()["questions"][0]["id"]);
}

#[test]
fn an_answer_with_no_id_is_not_taken_twice() {
    let sandbox = Sandbox::with(TWO);
    let id = id_of(&sandbox.run(&[]).exits(4).json());
    let paused = resume(&sandbox, &id, Some("true")).exits(4).json();
    let refund = &paused["questions"][0];
    resume(&sandbox, &id, Some("true")).exits(1).says("sent twice").says(refund["id"].as_str().unwrap());
    assert_eq!(answer(&sandbox, &paused, refund, "true").output(), "done");
}

#[test]
fn one_retry_repeats_a_write_once_however_often_it_is_cut_short() {
    let gate = Gate::default();
    let held = gate.clone();
    let hook = Server::new(move |_| {
        held.wait();
        Reply::json(200, &json!({}))
    });
    let sandbox =
        Sandbox::with("tool Hook : POST(Env.HOOK)\npipeline Main(): 1 |> Hook.send(n: 1)").env("HOOK", hook.url());
    let killed_in_post = |args: &[&str], count| {
        let _running = Running::start(&sandbox, args);
        until_asked(&hook, count);
    };
    killed_in_post(&["run", "main.halo"], 1);
    let id = newest(&sandbox);
    let first = resume(&sandbox, &id, None).exits(4);
    killed_in_post(&["task", "resume", &id, "--answer", "retry"], 2);
    gate.open();

    let second = resume(&sandbox, &id, None).exits(4).says("try 2 of the call of `Hook.send`");
    as_printed(&sandbox, &first).exits(1).says("is closed");
    resume(&sandbox, &id, Some("retry")).exits(1).says("sent twice");
    assert_eq!(hook.requests().len(), 2);
    as_printed(&sandbox, &second).exits(0);
    assert_eq!(hook.requests().len(), 3);
}

#[test]
fn questions_that_read_alike_differ_in_id_and_take_answers_in_any_order() {
    let sandbox = Sandbox::with(
        r#"pipeline Ask() -> String: 1 |! yield("Go?") as verdict |> System.Value(verdict.text)
           pipeline Main(): [1, 2] |* each(n in current) => Ask()"#,
    );
    let paused = sandbox.run(&[]).exits(4).json();
    answer(&sandbox, &paused, &paused["questions"][1], "later").exits(4);
    answer(&sandbox, &paused, &paused["questions"][1], "again").exits(1).says("is closed");
    answer(&sandbox, &paused, &json!({ "id": "0" }), "stray").exits(1).says("never asked");
    assert_eq!(answer(&sandbox, &paused, &paused["questions"][0], "earlier").output(), json!(["earlier", "later"]));
}
