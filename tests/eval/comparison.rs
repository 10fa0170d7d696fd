//! Models side by side, baselines, repeats and the cache.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};

use serde_json::json;

use super::{assert_near, labelled, program};
use crate::support::shouter::{marked, until_asked};
use crate::support::{Reply, Sandbox, Server};

/// The model `openai/N` is right on the numbers below N.
fn counter() -> Server {
    Server::new(|request| {
        let (number, limit) = (marked(request), request.json()["model"].as_str().unwrap().parse().unwrap_or(u32::MAX));
        Reply::text(if number.parse::<u32>().unwrap() < limit { &number } else { "-1" })
    })
}

fn numbers(numbers: impl Iterator<Item = u32>) -> String {
    numbers.map(|number| format!("{}\n", json!({ "text": number.to_string(), "expected": number }))).collect()
}

fn twenty_rows(server: &Server) -> Sandbox {
    Sandbox::with(&program("type Result = Integer")).file("rows.jsonl", numbers(0..20)).openai(server)
}

#[test]
fn models_stand_side_by_side() {
    let server = counter();
    let (sandbox, models) = (twenty_rows(&server), ["--model", "openai/10", "--model", "openai/18"]);
    let evals = labelled(&sandbox, &[&models[..], &["--json"]].concat()).exits(0).json()["evals"].take();
    assert_near(&evals[0]["overall"]["f1"], 0.5);
    assert_near(&evals[1]["overall"]["f1"], 0.9);
    assert_eq!(evals[1]["against_first_model"]["scores"][0]["verdict"], "better");
    let table = labelled(&sandbox, &models).exits(0).stdout;
    assert!(table.lines().any(|line| line.contains("0.50 [0.30, 0.70]  0.90 [0.70, 0.97]")), "{table}");
}

#[test]
fn a_baseline_is_matched_by_content_and_only_a_real_regression_exits_1() {
    let server = counter();
    let sandbox = twenty_rows(&server);
    let saved = labelled(&sandbox, &["--model", "openai/15", "--json"]).exits(0).stdout;
    let sandbox = sandbox.file("main.json", saved).file("rows.jsonl", numbers((1..21).rev()));
    let against = |model| labelled(&sandbox, &["--model", model, "--baseline", "main.json", "--json"]);

    let noise = against("openai/13").exits(0).json()["evals"][0]["baseline"].take();
    assert_eq!([&noise["matched"], &noise["added"], &noise["removed"]], [19, 1, 1]);
    assert_eq!((&noise["scores"][0]["broken"], &noise["scores"][0]["verdict"]), (&json!([7, 8]), &json!("noise")));
    assert_near(&noise["scores"][0]["p_value"], 0.5);
    let worse = against("openai/9").exits(1).says("more than noise").json();
    assert_near(&worse["evals"][0]["baseline"]["scores"][0]["p_value"], 2.0 / 64.0);
    assert_eq!(against("openai/16").exits(0).json()["evals"][0]["baseline"]["scores"][0]["fixed"], json!([6]));

    let (sandbox, paid) = (sandbox.file("rows.jsonl", numbers(50..55)), server.requests().len());
    labelled(&sandbox, &["--baseline", "main.json"]).exits(2).says("has none of the rows");
    labelled(&sandbox, &["--baseline", "rows.jsonl"]).exits(2).says("is not a result of `halo eval --json`");
    assert_eq!(server.requests().len(), paid);
}

#[test]
fn scores_that_are_numbers_get_a_permutation_test() {
    let source = |result: &str| {
        format!(
            "schema Row {{ n: Integer }}\npipeline P(n: Integer) -> Number: {result}\n\
             eval \"e\" {{ rows \"./rows.csv\" as row: Row run P(row.n) score s: output }}"
        )
    };
    let sandbox = Sandbox::with(&source("0")).file("rows.csv", "n\n1\n2\n3\n4\n5\n6\n7\n8\n");
    let saved = sandbox.halo(&["eval", "main.halo", "--json"]).exits(0).stdout;
    let mut sandbox = sandbox.file("main.json", saved);
    // Of the 256 ways to give signs to 1 to 8, this many have a total that is as far from zero.
    for (result, code, as_far) in [("0 - n", 1, 2.0), ("if(n == 8, n, 0 - n)", 0, 50.0)] {
        sandbox = sandbox.file("main.halo", source(result));
        let report = sandbox.halo(&["eval", "main.halo", "--json", "--baseline", "main.json"]).exits(code).json();
        let p_value = report["evals"][0]["baseline"]["scores"][0]["p_value"].as_f64().unwrap();
        assert!((p_value - as_far / 256.0).abs() < 0.015, "{result}: {p_value}");
    }
}

#[test]
fn repeats_are_fresh_samples_and_show_steadiness() {
    let calls = AtomicUsize::new(100);
    let server = Server::new(move |request| match marked(request).parse::<usize>().unwrap() {
        0..5 => Reply::text(&calls.fetch_add(1, Ordering::SeqCst).to_string()),
        number => Reply::text(&number.to_string()),
    });
    let sandbox = twenty_rows(&server);
    for hits in [0, 60] {
        let report = labelled(&sandbox, &["--repeat", "3", "--json"]).exits(0).json()["evals"][0].take();
        assert_near(&report["steadiness"]["mean"], 0.75);
        // The interval is that of 20 rows, and not of 60.
        assert_near(&report["overall"]["intervals"]["f1"][0], 0.531);
        assert_eq!((&report["cache_hits"], server.requests().len()), (&json!(hits), 60));
    }
}

#[test]
fn a_second_run_is_free_and_offline_a_miss_stops_it() {
    let server = counter();
    let sandbox = twenty_rows(&server);
    labelled(&sandbox, &["--limit", "10"]).exits(0);
    let keyless = |args: &[&str]| {
        let args = [&["eval", "main.halo", "--rows", "rows.jsonl", "--label", "expected", "--offline"], args].concat();
        crate::support::Outcome::from(sandbox.command(&args).env_remove("OPENAI_API_KEY").output().unwrap())
    };
    let report = keyless(&["--limit", "10", "--json"]).exits(0).json()["evals"][0].take();
    assert_eq!(
        (&report["cost"], &report["cache_hits"], &report["latency_ms"]),
        (&json!(0.0), &json!(10), &json!(null))
    );
    assert_eq!(keyless(&[]).exits(1).says("cannot run offline").stdout, "");
    assert_eq!(server.requests().len(), 10);
    labelled(&sandbox, &["--no-cache"]).exits(0);
    assert_eq!(server.requests().len(), 30);
}

#[test]
fn it_resumes_after_a_kill() {
    let (release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let server = Server::new(move |request| {
        if marked(request) == "12" {
            held.lock().unwrap().recv().ok();
        }
        Reply::text(&marked(request))
    });
    let sandbox = twenty_rows(&server);
    let args = ["eval", "main.halo", "--rows", "rows.jsonl", "--label", "expected", "--concurrency", "1", "--json"];
    let mut child = sandbox.command(&args).spawn().unwrap();
    until_asked(&server, 13);
    child.kill().unwrap();
    child.wait().unwrap();
    drop(release);
    assert_eq!(sandbox.halo(&args).exits(0).json()["evals"][0]["cache_hits"], 12);
    assert_eq!(server.requests().len(), 21);
}
