//! Batches: order, crashes, reruns, budgets, and whose the output file is.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::*;
use crate::support::without_runs;

const BATCH: [&str; 6] = ["run", "main.halo", "--input", "rows.csv", "--output", "out.jsonl"];

fn words(count: usize) -> Vec<String> {
    (1..=count).map(|n| format!("w{n}")).collect()
}

fn table(words: &[impl AsRef<str>]) -> String {
    words.iter().fold("word\n".into(), |text, word| format!("{text}{}\n", word.as_ref()))
}

fn shouting(model: &Server, words: &[impl AsRef<str>]) -> Sandbox {
    Sandbox::with(SHOUT).openai(model).file("rows.csv", table(words))
}

fn batch(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    sandbox.halo(&[&BATCH, flags].concat())
}

fn output(sandbox: &Sandbox) -> Vec<Value> {
    json_lines(&without_runs(&sandbox.read("out.jsonl")))
}

fn shouted(words: &[impl AsRef<str>]) -> Vec<Value> {
    let line = |(word, row): (&str, u32)| json!({ "row": row, "status": "completed", "output": word.to_uppercase() });
    words.iter().map(AsRef::as_ref).zip(1..).map(line).collect()
}

fn completed(sandbox: &Sandbox) -> Vec<String> {
    tasks(sandbox).iter().filter_map(|task| Some(task["output"].as_str()?.to_lowercase())).collect()
}

#[test]
fn rows_behind_a_slow_one_survive_a_kill_and_come_out_in_order() {
    let (gate, words) = (Gate::default(), words(40));
    let model = gate.server(|word| word == "w5");
    let sandbox = shouting(&model, &words);
    let running = Running::start(&sandbox, &BATCH);
    until_asked(&model, 40);
    eventually("all other rows", || (completed(&sandbox).len() == 39 && output(&sandbox).len() == 4).then_some(()));
    batch(&sandbox, &[]).exits(1).says("already running");
    drop(running);
    gate.open();
    assert_eq!(batch(&sandbox, &[]).exits(0).says("40 rows: 40 completed, 0 failed").says("39 kept").stdout, "");
    assert_eq!(output(&sandbox), shouted(&words));
    assert_eq!(asked(&model)[40..], ["w5"]);
}

#[test]
fn kills_at_any_moment_lose_no_row_and_repeat_no_finished_one() {
    let (model, words) = (Server::new(shout), words(600));
    let sandbox = shouting(&model, &words);
    let command = [&BATCH[..], &["--concurrency", "16"]].concat();
    let mut kills = Vec::new();
    for progress in [1, 60, 61, 200, 330, 500] {
        let running = Running::start(&sandbox, &command);
        until_asked(&model, progress);
        drop(running);
        kills.push((completed(&sandbox), model.requests().len()));
    }
    batch(&sandbox, &[]).exits(0);
    assert_eq!(output(&sandbox), shouted(&words));
    let asked = asked(&model);
    assert!(kills.iter().all(|(finished, calls)| asked[*calls..].iter().all(|word| !finished.contains(word))));
    assert!(asked.len() <= words.len() + 16 * kills.len());
    assert_eq!(tasks(&sandbox).len(), words.len());
}

#[test]
fn an_output_that_is_cut_short_or_gone_comes_back_from_the_store() {
    let (model, words) = (Server::new(shout), words(3));
    let sandbox = shouting(&model, &words);
    batch(&sandbox, &[]).exits(0);
    let whole = sandbox.read("out.jsonl");
    for length in (0..=whole.len()).step_by(13).chain([whole.len()]) {
        std::fs::write(sandbox.path("out.jsonl"), &whole[..length]).unwrap();
        batch(&sandbox, &[]).exits(0).says("nothing was left to run");
        assert_eq!(sandbox.read("out.jsonl"), whole);
    }
    std::fs::remove_file(sandbox.path("out.jsonl")).unwrap();
    batch(&sandbox, &[]).exits(0);
    assert_eq!((sandbox.read("out.jsonl"), model.requests().len()), (whole, 3));
}

#[test]
fn ctrl_c_leaves_the_batch_resumable_even_after_a_prune() {
    let (gate, words) = (Gate::default(), words(3));
    let model = gate.server(|word| word == "w3");
    let sandbox = shouting(&model, &words);
    let running = Running::start(&sandbox, &[&BATCH[..], &["--concurrency", "1"]].concat());
    until_asked(&model, 3);
    running.signal(libc::SIGINT).wait().exits(130).says("1 not run").says("the same command resumes");
    gate.open();
    sandbox.halo(&["task", "prune", "--older-than", "0s"]).says("removed 0");
    batch(&sandbox, &[]).exits(0);
    assert_eq!((output(&sandbox), model.requests().len()), (shouted(&words), 4));
    sandbox.halo(&["task", "prune", "--older-than", "0s"]).says("removed 3");
}

#[test]
fn a_failed_row_stops_no_other_and_runs_again_only_on_request() {
    let is_mended = Arc::new(AtomicBool::new(false));
    let mended = is_mended.clone();
    let model = Server::new(move |request| match marked(request).as_str() {
        "w2" if !mended.load(Ordering::SeqCst) => Reply::json(400, &json!({ "error": { "message": "no" } })),
        _ => shout(request),
    });
    let sandbox = shouting(&model, &words(3));
    batch(&sandbox, &[]).exits(1).says("2 completed, 1 failed").says("1 ProviderError, first in row 2");
    assert_eq!([&output(&sandbox)[1]["status"], &output(&sandbox)[1]["error"]["type"]], ["failed", "ProviderError"]);
    is_mended.store(true, Ordering::SeqCst);
    batch(&sandbox, &[]).exits(1).says("--retry-failed");
    batch(&sandbox, &["--retry-failed"]).exits(0);
    assert_eq!(output(&sandbox), shouted(&words(3)));
    assert_eq!(asked(&model)[3..], ["w2"]);
}

#[test]
fn a_halted_row_is_no_failure_and_a_paused_one_waits() {
    let source = "pipeline Main(word: String): word |? (word != \"w1\") |? { (word == \"w2\") => Ask() }
                  pipeline Ask(): \"asked\" |! yield(\"go?\")";
    let sandbox = Sandbox::with(source).file("rows.csv", table(&words(3)));
    batch(&sandbox, &[]).exits(4).says("1 completed, 0 failed, 1 halted, 1 paused").says("halo task resume");
    resume(&sandbox, &id_of(&output(&sandbox)[1]), Some("true")).exits(0);
    batch(&sandbox, &["--retry-failed"]).exits(0).says("3 kept");
    let lines = output(&sandbox);
    assert_eq!([&lines[0]["status"], &lines[1]["output"], &lines[2]["output"]], ["halted", "asked", "w3"]);
}

#[test]
fn a_changed_input_runs_only_the_rows_that_are_new() {
    let model = Server::new(shout);
    let mut sandbox = shouting(&model, &["a", "b", "b", "c"]);
    batch(&sandbox, &[]).exits(0);
    for rows in [&["new", "c", "b", "b", "b"][..], &["c"], &["a", "b", "new"]] {
        sandbox = sandbox.file("rows.csv", table(rows));
        batch(&sandbox, &["--concurrency", "1"]).exits(0).says("the input has changed");
        assert_eq!(output(&sandbox), shouted(rows));
    }
    assert_eq!(asked(&model)[4..], ["new", "b"]);
}

#[test]
fn an_input_with_none_of_the_old_rows_does_not_replace_their_results() {
    let model = Server::new(shout);
    let sandbox = shouting(&model, &["a", "b"]);
    batch(&sandbox, &[]).exits(0);
    let sandbox = sandbox.file("rows.csv", table(&["x", "y", "z"]));
    batch(&sandbox, &[]).exits(2).says("has none of the rows whose results are in `out.jsonl`");
    assert_eq!(output(&sandbox), shouted(&["a", "b"]));
    std::fs::remove_file(sandbox.path("out.jsonl")).unwrap();
    batch(&sandbox, &[]).exits(0);
    assert_eq!(output(&sandbox), shouted(&["x", "y", "z"]));
}

#[test]
fn a_kill_while_an_output_is_being_replaced_loses_neither() {
    let gate = Gate::default();
    let model = gate.server(|word| word == "new");
    let sandbox = shouting(&model, &["a", "b"]);
    batch(&sandbox, &[]).exits(0);
    let sandbox = sandbox.file("rows.csv", table(&["new", "b", "a"]));
    let running = Running::start(&sandbox, &BATCH);
    until_asked(&model, 3);
    drop(running);
    gate.open();
    assert_eq!(output(&sandbox), shouted(&["a", "b"]));
    batch(&sandbox, &[]).exits(0);
    assert_eq!(output(&sandbox), shouted(&["new", "b", "a"]));
    assert!(!sandbox.path(".out.jsonl.draft").exists());
}

#[test]
fn a_changed_program_keeps_only_results_of_its_type_and_only_on_request() {
    let model = Server::new(shout);
    let sandbox = shouting(&model, &["a", "b"]);
    batch(&sandbox, &[]).exits(0);
    let before = sandbox.read("out.jsonl");
    batch(&sandbox, &["--model", "openai/other"]).exits(2).says("have changed");
    let sandbox = sandbox.file("main.halo", SHOUT.replace("-> String", r#"-> "A" | "Z""#));
    batch(&sandbox, &[]).exits(2).says("have changed").says("--retry-failed");
    assert_eq!(sandbox.read("out.jsonl"), before);

    batch(&sandbox, &["--retry-failed"]).exits(1).says("have changed");
    assert_eq!(output(&sandbox)[1]["error"]["type"], "SchemaValidationError");
    assert_eq!(asked(&model)[2..], ["b"]);

    let sandbox = sandbox.file("main.halo", SHOUT);
    std::fs::remove_file(sandbox.path("out.jsonl")).unwrap();
    batch(&sandbox, &[]).exits(0);
    assert_eq!((output(&sandbox), model.requests().len()), (shouted(&["a", "b"]), 5));
}

const DOCUMENTED: &str = r#"
schema Pair { a: String?, b: String? }
agent Shouter [openai/gpt-5.6-luna]
pipeline Main(word: String, by: Array<Integer> = [1, -1]) -> String:
  word |> Shouter.prompt("""<<{{word}}>>
    // loud""")
"#;

#[test]
fn comments_layout_and_tests_are_no_change_of_the_program() {
    let model = Server::new(shout);
    let mut sandbox = shouting(&model, &["a", "b"]).file("main.halo", DOCUMENTED);
    batch(&sandbox, &[]).exits(0);
    for source in [
        format!("// Shouts.\n{DOCUMENTED} /* done */"),
        DOCUMENTED.replace("\n", "\r\n    ").replace("?, b", "?\n b"),
        format!(r#"{DOCUMENTED} test "it shouts" {{ mock Shouter => "A"  run Main(word: "a") }}"#),
    ] {
        sandbox = sandbox.file("main.halo", source);
        assert!(!batch(&sandbox, &[]).exits(0).says("2 kept").stderr.contains("changed"));
        sandbox.halo(&["fmt", "main.halo"]).exits(0);
        batch(&sandbox, &[]).exits(0).says("2 kept");
    }
    assert_eq!((output(&sandbox), model.requests().len()), (shouted(&["a", "b"]), 2));
}

#[test]
fn docs_strings_and_commas_that_count_are_a_change() {
    let model = Server::new(shout);
    let documented = DOCUMENTED.replace("?, b", "?, /// The first.\n b");
    let mut sandbox = shouting(&model, &["a"]).file("main.halo", &documented);
    batch(&sandbox, &[]).exits(0);
    for (from, to) in [
        ("The first.", "The only one."),
        ("/// The first.", "\n/// The first."),
        ("pipeline", "/// Shouts.\npipeline"),
        ("// loud", "// louder"),
        ("{{word}}", r"\{{word}}"),
        ("[1, -1]", "[1 -1]"),
    ] {
        sandbox = sandbox.file("main.halo", documented.replace(from, to));
        batch(&sandbox, &[]).exits(2).says("have changed");
    }
}

#[test]
fn a_file_that_the_batch_did_not_write_is_left_alone() {
    let model = Server::new(shout);
    let sandbox = shouting(&model, &["a"]).file("out.jsonl", "precious").file("other.csv", table(&["z"]));
    for flags in [&[][..], &["--no-record"], &["--retry-failed"]] {
        batch(&sandbox, flags).exits(2).says("`out.jsonl` already exists");
    }
    sandbox.halo(&["run", "main.halo", "--input", "rows.csv", "--output", "rows.csv"]).exits(2);
    assert_eq!((sandbox.read("out.jsonl"), sandbox.read("rows.csv")), ("precious".into(), table(&["a"])));

    let sandbox = sandbox.file("out.jsonl", "");
    batch(&sandbox, &[]).exits(0);
    sandbox
        .halo(&["run", "main.halo", "--input", "other.csv", "--output", "./out.jsonl"])
        .exits(2)
        .says("another input");
    let edited = sandbox.read("out.jsonl").replace('A', "mended by hand");
    let sandbox = sandbox.file("out.jsonl", &edited);
    batch(&sandbox, &[]).exits(2).says("line 1 of `out.jsonl` is not what this batch wrote");
    assert_eq!((sandbox.read("out.jsonl"), model.requests().len()), (edited, 1));
}

#[test]
fn max_spend_holds_across_runs_and_at_any_concurrency() {
    let (model, words) = (Server::new(shout), words(20));
    let prices = "[prices.\"openai/gpt-5.6-luna\"]\ninput = 100000\noutput = 0";
    let sandbox = shouting(&model, &words).file("halo.toml", prices);
    for _ in 0..2 {
        batch(&sandbox, &["--max-spend", "4.5", "--concurrency", "64"]).exits(1).says("--max-spend").says("15 not run");
        assert_eq!((output(&sandbox), model.requests().len()), (shouted(&words[..5]), 5));
    }
    batch(&sandbox, &["--max-spend", "20"]).exits(0).says("$20.00 in all");
    assert_eq!((output(&sandbox), model.requests().len()), (shouted(&words), 20));
    batch(&sandbox, &["--max-spend", "1", "--model", "openai/unheard-of"]).exits(1).says("no known price");
    batch(&sandbox, &["--max-spend", "NaN"]).exits(2);
}

#[test]
fn concurrency_is_reached_and_not_passed() {
    let gate = Gate::default();
    let model = gate.server(|_| true);
    let sandbox = shouting(&model, &words(9));
    let running = Running::start(&sandbox, &[&BATCH[..], &["--concurrency", "3", "--events", "events.jsonl"]].concat());
    until_asked(&model, 3);
    assert_eq!(tasks(&sandbox).len(), 3);
    gate.open();
    running.wait().exits(0);
    assert_eq!(sandbox.events("task_completed").len(), 9);
    batch(&sandbox, &["--concurrency", "0"]).exits(2);
}

#[test]
fn pipes_work_unrecorded_and_a_full_output_is_an_error() {
    let sandbox = Sandbox::with("pipeline Main(word: String): word").file("rows.csv", table(&["A"]));
    let piped =
        sandbox.halo_with_stdin(&["run", "main.halo", "--input", "-", "--output", "-", "--no-record"], table(&["A"]));
    assert_eq!(json_lines(&piped.exits(0).stdout), shouted(&["a"]));
    assert!(!sandbox.path("data").exists());
    sandbox
        .halo(&["run", "main.halo", "--input", "rows.csv", "--output", "no/out"])
        .exits(1)
        .says("cannot write `no/out`");
    if cfg!(target_os = "linux") {
        sandbox
            .halo(&["run", "main.halo", "--input", "rows.csv", "--output", "/dev/full"])
            .exits(1)
            .says("No space left");
    }
}
