//! Rows shared among workers.

use std::collections::BTreeMap;

use calamine::{Reader, Xlsx};
use serde_json::json;

use super::*;
use crate::support::without_runs;

const BATCH: [&str; 4] = ["--input", "rows.csv", "--output", "out.jsonl"];

fn write_rows(cluster: &Cluster, rows: &str) {
    for sandbox in [&cluster.client, &cluster.machine] {
        std::fs::write(sandbox.path("rows.csv"), format!("word\n{rows}")).unwrap();
    }
}

#[test]
#[ignore = "needs Temporal"]
fn three_workers_share_a_thousand_rows_and_one_is_killed() {
    // The calls of the worker that is to be killed hang from row 300 on, so that it dies with some.
    let is_doomed = |request: &Request| request.headers["authorization"].ends_with("doomed");
    let (hanging, killed) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    let (hangs, is_killed) = (hanging.clone(), killed.clone());
    let model = Server::new(move |request| {
        if is_doomed(request) && marked(request)[1..].parse::<u32>().unwrap() >= 300 {
            hangs.store(true, Ordering::SeqCst);
            eventually("the kill", || is_killed.load(Ordering::SeqCst).then_some(()));
        }
        shout(request)
    });
    let cluster = Cluster::new(SHOUT, &model);
    write_rows(&cluster, &(1..=1000).map(|row| format!("w{row}\n")).collect::<String>());
    let [_first, _second, doomed] = ["sk-first", "sk-second", "sk-doomed"].map(|key| {
        Process(Some(cluster.machine.command(&cluster.flags(&["worker"])).env("OPENAI_API_KEY", key).spawn().unwrap()))
    });
    let batch = cluster.spawn(&[&BATCH[..], &["--concurrency", "64"]].concat());
    eventually("a call to hang", || hanging.load(Ordering::SeqCst).then_some(()));
    drop(doomed);
    killed.store(true, Ordering::SeqCst);
    batch.wait().exits(0).says("1000 completed");

    let (mut by_row, mut by_worker) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, usize>::new());
    for request in model.requests() {
        *by_worker.entry(request.headers["authorization"].clone()).or_default() += 1;
        by_row.entry(marked(&request)).or_default().push(is_doomed(&request));
    }
    assert_eq!((by_row.len(), by_worker.len()), (1000, 3));
    let repeated: Vec<_> = by_row.values().filter(|calls| calls.len() > 1).collect();
    assert!(!repeated.is_empty() && repeated.iter().all(|calls| calls[..] == [true, false]), "{repeated:?}");

    cluster.machine.halo(&[&["run", "main.halo"], &BATCH[..]].concat()).exits(0);
    let [remote, local] = [&cluster.client, &cluster.machine].map(|it| without_runs(&it.read("out.jsonl")));
    assert_eq!(remote, local);
}

#[test]
#[ignore = "needs Temporal"]
fn the_same_command_resumes_a_batch_and_runs_no_row_twice() {
    let (model, released) = held(shout);
    let cluster = Cluster::new(SHOUT, &model);
    write_rows(&cluster, "a\nb\nb\nc\n");
    let _worker = cluster.worker();
    let killed = cluster.spawn(&[&BATCH[..], &["--concurrency", "2"]].concat());
    until_asked(&model, 2);
    cluster.spawn(&BATCH).wait().exits(1).says("already running the batch");
    drop(killed);
    released.store(true, Ordering::SeqCst);
    cluster.spawn(&BATCH).wait().exits(0);
    let output = cluster.client.read("out.jsonl");
    assert_eq!(json_lines(&output).iter().map(|line| &line["output"]).collect::<Vec<_>>(), ["A", "B", "B", "C"]);
    std::fs::write(cluster.client.path("main.halo"), format!("// Shouts each word.\n{SHOUT}")).unwrap();
    cluster.spawn(&BATCH).wait().exits(0).says("4 kept from before");
    assert_eq!((cluster.client.read("out.jsonl"), model.requests().len()), (output.clone(), 4));

    let edited = output.replace("\"C\"", "\"mine\"");
    std::fs::write(cluster.client.path("out.jsonl"), &edited).unwrap();
    cluster.spawn(&BATCH).wait().exits(2).says("is not the output of this batch");
    assert_eq!(cluster.client.read("out.jsonl"), edited);
}

#[test]
#[ignore = "needs Temporal"]
fn a_spreadsheet_resumes_too() {
    let (model, released) = held(shout);
    let cluster = Cluster::new(SHOUT, &model);
    write_rows(&cluster, "a\nb\n");
    let _worker = cluster.worker();
    let [xlsx, csv] = ["out.xlsx", "out.csv"].map(|output| ["--input", "rows.csv", "--output", output]);
    let killed = cluster.spawn(&xlsx);
    until_asked(&model, 2);
    cluster.spawn(&xlsx).wait().exits(1).says("already running the batch");
    drop(killed);
    released.store(true, Ordering::SeqCst);
    for command in [xlsx, csv] {
        cluster.spawn(&command).wait().exits(0);
        cluster.spawn(&command).wait().exits(0).says("2 kept from before");
    }
    let mut workbook: Xlsx<_> = calamine::open_workbook(cluster.client.path("out.xlsx")).unwrap();
    assert_eq!(workbook.worksheet_range("results").unwrap()[2][1..4], ["b", "completed", "B"]);
    assert_eq!(model.requests().len(), 4);

    let edited = cluster.client.read("out.csv").replace("2,b,completed,B", "2,mine,completed,B");
    std::fs::write(cluster.client.path("out.csv"), edited).unwrap();
    cluster.spawn(&csv).wait().exits(2).says("is not the output of this batch");
    write_rows(&cluster, "z\n");
    cluster.spawn(&xlsx).wait().exits(2).says("is not the output of this batch");
}

#[test]
#[ignore = "needs Temporal"]
fn failed_rows_are_retried_and_paused_rows_are_answered() {
    let model = Server::script([Reply::json(400, &json!({})), Reply::text("B"), Reply::text("A")]);
    let cluster = Cluster::new(&format!("{SHOUT} |! yield(\"keep?\")"), &model);
    write_rows(&cluster, "a\nb\n");
    let _worker = cluster.worker();
    let run = |more: &[&str], code| {
        cluster.spawn(&[&BATCH[..], &["--concurrency", "1"], more].concat()).wait().exits(code);
        json_lines(&cluster.client.read("out.jsonl"))
    };
    assert_eq!(run(&[], 1)[0]["status"], "failed");
    for line in run(&["--retry-failed"], 4) {
        cluster.answer(line["run"].as_str().unwrap(), "yes").exits(0);
    }
    assert_eq!(run(&[], 0).iter().map(|line| &line["output"]).collect::<Vec<_>>(), ["A", "B"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
#[ignore = "needs Temporal"]
fn max_spend_counts_earlier_runs_and_needs_the_price_on_the_workers() {
    let model = Server::new(shout);
    let cluster = Cluster::new(&SHOUT.replace("gpt-5.6-luna", "house"), &model);
    write_rows(&cluster, "a\nb\nc\nd\n");
    // A dollar for each call.
    let prices = "[prices.\"openai/house\"]\ninput = 100000\noutput = 0";
    std::fs::write(cluster.client.path("halo.toml"), prices).unwrap();
    let unpriced = cluster.worker();
    cluster.run(&["--arg", "word=w"]).exits(1).says("none on this worker");
    drop(unpriced);

    std::fs::write(cluster.machine.path("halo.toml"), prices).unwrap();
    // The killed worker's polls may outlive it.
    let cluster = Cluster { queue: format!("{}-priced", cluster.queue), ..cluster };
    let _worker = cluster.worker();
    for (cap, code, calls) in [("1.5", 1, 2), ("1.5", 1, 2), ("9", 0, 4)] {
        cluster.spawn(&[&BATCH[..], &["--max-spend", cap]].concat()).wait().exits(code);
        assert_eq!(model.requests().len(), calls);
    }
}
