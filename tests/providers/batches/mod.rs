//! `--provider-batch`.

mod kills;
pub mod service;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use self::service::{Fate, Service};
use super::assert_mentions;
use super::script::Api;
use crate::support::{Outcome, Reply, Request, Sandbox, eventually, json_lines};

pub const VENDORS: [Api; 2] = [Api::Chat, Api::Anthropic];
const PLAIN: [&str; 6] = ["run", "main.halo", "--input", "rows.csv", "--output", "out.jsonl"];
const ONCE: &str = r#"agent A [openai/m]
    pipeline Main(word: String) -> String: word |> A.prompt("Extend.")"#;
const TWICE: &str = r#"agent A [openai/m]
    pipeline Main(word: String) -> String: word |> A.prompt("Extend.") |> A.prompt("Again.")"#;

/// The last word like `w12x` in a request.
fn word(body: &Value) -> String {
    static WORD: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| r"w\d+x*".parse().unwrap());
    WORD.find_iter(&body.to_string()).last().unwrap().as_str().into()
}

fn extend(body: &Value) -> Fate {
    Fate::Says(word(body) + "x")
}

/// With the rows `w1`, `w2` and so on.
pub fn rows(api: Api, source: &str, service: &Service, count: usize) -> Sandbox {
    let table: String = (1..=count).map(|row| format!("w{row}\n")).collect();
    api.sandbox(source, &service.server).file("rows.csv", format!("word\n{table}"))
}

fn command<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&PLAIN[..], &["--provider-batch", "--poll", "5ms"], flags].concat()
}

pub fn run(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    sandbox.halo(&command(flags))
}

/// Each row's output, or its error's message.
fn results(sandbox: &Sandbox) -> Vec<Value> {
    let result = |row: Value| row.get("output").unwrap_or(&row["error"]["message"]).clone();
    json_lines(&sandbox.read("out.jsonl")).into_iter().map(result).collect()
}

fn extended(count: usize, ending: &str) -> Vec<Value> {
    (1..=count).map(|row| format!("w{row}{ending}").into()).collect()
}

fn spent(sandbox: &Sandbox) -> f64 {
    let store = rusqlite::Connection::open(sandbox.path("data/halo.db")).unwrap();
    store.query_row("SELECT total(cost) FROM tasks", [], |row| row.get(0)).unwrap()
}

/// Half of 60 tokens at $2 a million, 40 cached at $1 and 20 out at $10.
const CALL_COST: f64 = 0.000_180;

#[test]
fn each_stage_of_all_rows_is_one_batch_at_half_price_and_is_deleted() {
    for api in VENDORS {
        let service = Service::new(extend);
        let sandbox = rows(api, TWICE, &service, 30);
        run(&sandbox, &["--concurrency", "2"]).exits(0).says("batch_1 has ended, with replies to 30 of its 30");
        assert_eq!((results(&sandbox), service.sizes()), (extended(30, "xx"), vec![30, 30]));
        assert!((spent(&sandbox) - 60.0 * CALL_COST).abs() < 1e-9, "{}", spent(&sandbox));
        assert!(service.is_clean());
        run(&sandbox, &[]).exits(0).says("30 kept");
        assert_eq!(service.sizes().len(), 2);
    }
}

pub const TOOL_AND_CORRECTION: &str = r#"
    pipeline Note(amount: Number) -> Array<Number>: [amount]
    schema Count { n: Integer @min(0) }
    policy Typed: Structured(auto)
    @correct(1) agent A [openai/m] equips Note requires Typed
    pipeline Main(word: String) -> Count: word |> A.prompt("Count.", tools: auto)"#;

/// Calls a tool, gives a wrong answer, and then corrects it.
pub fn three_turns(body: &Value) -> Fate {
    match body.to_string() {
        text if text.contains("-7") => Fate::Says(r#"{"n": 7}"#.into()),
        text if text.contains("424242") => Fate::Says(r#"{"n": -7}"#.into()),
        _ => Fate::CallsTool,
    }
}

#[test]
fn a_tool_turn_and_a_correction_are_further_batches() {
    for api in VENDORS {
        let service = Service::new(three_turns);
        let sandbox = rows(api, TOOL_AND_CORRECTION, &service, 3);
        run(&sandbox, &[]).exits(0);
        assert_eq!((results(&sandbox), service.sizes()), (vec![json!({ "n": 7 }); 3], vec![3, 3, 3]));
    }
}

#[test]
fn each_request_has_its_own_fate_and_only_transient_ones_are_sent_again() {
    for api in VENDORS {
        let seen = Mutex::new(HashSet::new());
        let service = Service::new(move |body| match (word(body).as_str(), seen.lock().unwrap().insert(word(body))) {
            ("w2", true) => Fate::Expired,
            ("w3", true) => Fate::Overloaded,
            ("w4", true) => Fate::Invalid("Not like that."),
            ("w5", true) => Fate::Cancelled,
            ("w6", true) => Fate::Missing,
            _ => extend(body),
        });
        let sandbox = rows(api, &format!("@retry(1, 1ms) {ONCE}"), &service, 6);
        run(&sandbox, &[]).exits(1).says("3 completed, 3 failed");
        let found = results(&sandbox);
        assert_eq!(found[..3], extended(3, "x"));
        assert_mentions(&found[3], "Not like that.");
        assert_mentions(&found[4], "its batch was cancelled");
        assert_mentions(&found[5], "no result");
        run(&sandbox, &["--retry-failed"]).exits(0);
        assert_eq!((results(&sandbox), service.sizes()), (extended(6, "x"), vec![6, 2, 3]));
        assert!(service.is_clean());
    }
}

#[test]
fn a_request_is_adapted_to_a_model_that_refuses_it() {
    let service = Service::new(|body| match body.get("messages") {
        Some(_) => Fate::Invalid("This model is only supported in v1/responses."),
        None => extend(body),
    });
    let sandbox = rows(Api::Chat, TWICE, &service, 2);
    run(&sandbox, &[]).exits(0);
    assert_eq!((results(&sandbox), service.sizes()), (extended(2, "xx"), vec![2, 2, 2]));
}

#[test]
fn a_batch_that_is_too_large_is_split() {
    let service = Service::new(extend);
    service.account().most_requests = Some((3, "token_limit_exceeded"));
    let sandbox = rows(Api::Chat, ONCE, &service, 8);
    run(&sandbox, &[]).exits(0).says("going on with 2 at a time");
    assert_eq!((results(&sandbox), service.sizes()), (extended(8, "x"), vec![2; 4]));
    assert!(service.is_clean());

    for api in VENDORS {
        let too_large = || Reply::new(413, "text/plain", "Too large.");
        let service =
            Service::behind(move |sent, serve| if sent.body.len() > 5000 { too_large() } else { serve() }, extend);
        let sandbox = rows(api, ONCE, &service, 0).file("rows.csv", format!("word\nw1\n{} w2\nw3\n", "a".repeat(5000)));
        run(&sandbox, &[]).exits(1);
        let found = results(&sandbox);
        assert_eq!([&found[0], &found[2]], ["w1x", "w3x"]);
        assert_mentions(&found[1], "HTTP 413");
    }
}

#[test]
fn a_batch_that_is_refused_whole_stops_the_command_and_fails_no_row() {
    let service = Service::new(extend);
    service.account().most_requests = Some((0, "model_not_found"));
    let sandbox = rows(Api::Chat, ONCE, &service, 2);
    run(&sandbox, &[]).exits(1).says("It is model_not_found.").says("the same command resumes");
    assert!(service.is_clean());
    service.account().most_requests = None;
    run(&sandbox, &[]).exits(0);
    assert_eq!(results(&sandbox), extended(2, "x"));
}

#[test]
fn an_error_from_any_request_loses_nothing_and_submits_nothing_twice() {
    for (api, status, is_served) in
        VENDORS.into_iter().flat_map(|api| [(api, 502, true), (api, 502, false), (api, 429, false)])
    {
        // After the first request, each kind of request fails once.
        let (count, failed) = (AtomicUsize::new(0), Mutex::new(HashSet::new()));
        let front = move |sent: &Request, serve: &dyn Fn() -> Reply| {
            let is_spared = count.fetch_add(1, Ordering::SeqCst) == 0 || sent.method == "DELETE";
            if is_spared || !failed.lock().unwrap().insert((sent.method.clone(), sent.path.clone())) {
                return serve();
            }
            drop(is_served.then(serve));
            Reply::new(status, "text/plain", "Not now.")
        };
        let service = Service::behind(front, extend);
        let sandbox = rows(api, ONCE, &service, 2);
        run(&sandbox, &[]).exits(0).says("Not now.");
        assert_eq!((results(&sandbox), service.sizes()), (extended(2, "x"), vec![2]));
        assert!(service.is_clean(), "{api:?} {status} {is_served}");
    }
}

#[test]
fn nothing_is_submitted_that_could_pass_the_cap() {
    let service = Service::new(extend);
    let sandbox = rows(Api::Chat, &ONCE.replace("m]", "m, max_tokens: 100]"), &service, 20);
    run(&sandbox, &["--max-spend", "0.0004"]).exits(1).says("may cost $0.0005").says("has reached --max-spend");
    assert!(service.sizes().is_empty());
    run(&sandbox, &["--max-spend", "0.002"]).exits(1).says("has reached --max-spend");
    assert_eq!(service.sizes()[0], 3);
    assert!((0.001..=0.002).contains(&spent(&sandbox)) && service.is_clean());
    run(&sandbox, &["--max-spend", "1"]).exits(0);
    assert_eq!((results(&sandbox), service.sizes().iter().sum()), (extended(20, "x"), 20));
}

#[test]
fn policies_screen_what_is_uploaded_and_what_comes_back() {
    let service = Service::new(|body| match word(body).as_str() {
        "w1" => Fate::Says("Ask bob@example.com".into()),
        _ => Fate::Says("It is 078-05-1120".into()),
    });
    let source = format!("policy P: Redact(Email) & Block(SSN)\n{}", ONCE.replace("m]", "m] requires P"));
    let sandbox = rows(Api::Chat, &source, &service, 0).file("rows.csv", "word\nada@example.com w1\nw2\n");
    run(&sandbox, &["--cache"]).exits(1).says("PolicyViolation");
    assert_eq!(results(&sandbox)[0], "Ask [REDACTED:Email]");
    assert!(!json!(service.rounds()).to_string().contains("ada@"));
    for file in ["data/halo.db", "data/halo.db-wal", "out.jsonl"] {
        let stored = String::from_utf8_lossy(&std::fs::read(sandbox.path(file)).unwrap_or_default()).into_owned();
        assert!(!stored.contains("bob@") && !stored.contains("078-05"), "{file}");
    }
}

#[test]
fn the_reply_cache_is_read_and_filled() {
    let service = Service::new(extend);
    let sandbox = rows(Api::Chat, ONCE, &service, 0).file("rows.csv", "word\nw1\nw1\nw1\nw2\n");
    run(&sandbox, &["--cache", "--concurrency", "1"]).exits(0);
    assert_eq!(results(&sandbox), ["w1x", "w1x", "w1x", "w2x"]);
    let sandbox = sandbox.file("rows.csv", "word\nw2\nw3\n").file("out.jsonl", "");
    sandbox.halo(&["task", "prune", "--older-than", "0s"]).exits(0);
    run(&sandbox, &["--cache"]).exits(0);
    assert_eq!((results(&sandbox), service.sizes()), (vec![json!("w2x"), json!("w3x")], vec![2, 1]));
}

#[test]
fn a_timeout_does_not_count_the_wait_for_a_batch() {
    let slow = |_: &Request, serve: &dyn Fn() -> Reply| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        serve()
    };
    let service = Service::behind(slow, extend);
    let source = format!("@timeout(100ms) {}", ONCE.replace("pipeline", "@timeout(1s) pipeline"));
    let sandbox = rows(Api::Anthropic, &source, &service, 1);
    run(&sandbox, &[]).exits(0);
    assert_eq!(results(&sandbox), ["w1x"]);
}

#[test]
fn each_model_has_its_own_batch_and_one_that_no_row_needs_is_cancelled() {
    let service = Service::new(|_| Fate::Invalid("No."));
    service.account().is_stuck = true;
    let source = r#"agent A [openai/m] agent B [openai/other]
        pipeline Main(word: String): word |* { A.prompt("One."), B.prompt("Two.") }"#;
    let sandbox = rows(Api::Chat, source, &service, 2);
    let child = sandbox.command(&command(&[])).spawn().unwrap();
    eventually("both batches", || (service.sizes() == [2, 2]).then_some(()));
    service.account().batches[0].looks_left = 0;
    Outcome::from(child.wait_with_output().unwrap()).exits(1).says("cancelling batch_1");
    assert!(service.is_clean());
}

#[cfg(feature = "local")]
#[test]
fn the_embedded_model_answers_outside_the_batch() {
    let service = Service::new(extend);
    let source = r#"agent A [openai/m] agent Own ["local/./model"]
        pipeline Main(word: String): word |> A.prompt("Extend.") as first |> Own.prompt() as own |> System.Value([first, own])"#;
    let sandbox = crate::local::tiny::Tiny::saying("No").beside(source).openai(&service.server);
    let sandbox = sandbox.file("rows.csv", "word\nw1\nw2\n");
    run(&sandbox, &[]).exits(0);
    assert_eq!((results(&sandbox), service.sizes()), (vec![json!(["w1x", "No"]), json!(["w2x", "No"])], vec![2]));
}

#[test]
fn what_cannot_be_batched_is_refused_before_anything_is_sent() {
    let service = Service::new(extend);
    let mixed = TWICE.replace("|> A.prompt(\"Again", "|> B.prompt(\"Again") + "\nagent B [gemini/m]";
    let sandbox = rows(Api::Chat, &mixed, &service, 1);
    run(&sandbox, &[]).exits(2).says("cannot send the calls of `gemini/m` to a batch API");
    run(&sandbox, &["--model", "local/default"]).exits(2).says("nothing to send");
    run(&sandbox, &["--no-record"]).exits(2).says("needs a stored batch");
    run(&sandbox, &["--offline"]).exits(2).says("cannot be used with");
    sandbox.halo(&[&PLAIN[..], &["--poll", "1s"]].concat()).exits(2).says("--provider-batch");
    assert!(service.server.requests().is_empty() && !sandbox.path("out.jsonl").exists());

    let plain = Service::behind(|_, _| Reply::new(404, "text/plain", "What?"), extend);
    run(&rows(Api::Chat, ONCE, &plain, 1), &[]).exits(1).says("may have no batch API");
    assert_eq!(plain.server.requests().len(), 1);
}
