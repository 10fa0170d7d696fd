//! Temporal's limits are refusals that name them.

use super::*;

fn message(outcome: Outcome) -> String {
    outcome.error("EvaluationError")["message"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs Temporal"]
fn a_payload_past_two_megabytes_goes_in_parts_up_to_a_limit() {
    let source = format!(
        r#"{SHOUT}
        pipeline Ask(word: String): "" |> Shouter.prompt("{{{{word}}}}{{{{word}}}}{{{{word}}}}")
        pipeline Wait(word: String): 1 |! yield("{{{{word}}}}")
        pipeline Print(word: String): 1 |> System.Print(word) |> System.Print(word) |> System.Print(word)"#
    );
    let model = Server::new(|_| Reply::text(&"y".repeat(2_100_000)));
    let cluster = Cluster::new(&source, &model);
    let _worker = cluster.worker();
    let run = |pipeline, bytes| {
        std::fs::write(cluster.client.path("word"), "x".repeat(bytes)).unwrap();
        cluster.run(&["-p", pipeline, "--arg", "word=@word"])
    };
    run("Main", (32 << 20) - 10).exits(2).says("its arguments takes").says("limit of 32 MiB");
    assert!(message(run("Wait", 2_100_000)).contains("limit of 2 MB"));
    assert_eq!(run("Ask", 700_000).output().as_str().unwrap().len(), 2_100_000);
    assert_eq!(model.requests().len(), 1);

    // Events that outgrow the result are read in pages.
    run("Print", 700_000).exits(0);
    assert_eq!(cluster.client.events("printed").len(), 3);
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_ends_in_good_order_before_its_history_is_full() {
    let source =
        "pipeline Main(items: Array<Integer>): items |* each(item in current, concurrency: 1000) => System.Sleep(1ms)";
    let cluster = Cluster::new(source, &Server::new(shout));
    let _worker = cluster.worker();
    std::fs::write(cluster.client.path("items"), serde_json::to_string(&vec![0; 30_000]).unwrap()).unwrap();
    assert!(message(cluster.run(&["--arg", "items=@items"])).contains("limit of 51,200 events"));
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_ends_in_good_order_before_its_history_is_too_large() {
    let source = r#"tool Shell : Bash()
        pipeline Main(items: Array<Integer>):
          items |* each(item in current, concurrency: 1) => Shell.run(command: "head -c 1800000 /dev/zero | tr -c x x")"#;
    let cluster = Cluster::new(source, &Server::new(shout));
    let _worker = cluster.worker();
    assert!(message(cluster.run(&["--arg", &format!("items={:?}", [0; 30])])).contains("limit of 50 MB"));
}
