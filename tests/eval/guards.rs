//! What an evaluation refuses to do.

use serde_json::json;

use super::{assert_near, echo, labelled, program, rows};
use crate::support::{Reply, Sandbox, Server};

const ROWS: &str = "text\none\ntwo\n";

fn with_block(program: &str, mocks: &str) -> Sandbox {
    let block =
        format!("eval \"e\" {{\nrows \"./rows.csv\" as row: Row\n{mocks}\nrun Main(row.text)\nscore s: true\n}}");
    Sandbox::with(&format!("schema Row {{ text: String }}\n{program}\n{block}")).file("rows.csv", ROWS)
}

#[test]
fn a_tool_that_writes_needs_a_mock_or_the_flag() {
    let server = echo();
    let program = "tool Files : Workspace(\".\", write: true)\nagent Reader [openai/gpt-5.6-luna]\n\
                   pipeline Main(text: String):\n  Reader.prompt(\"<<{{text}}>>\") as reply: String\n    \
                   |> Files.write(path: \"{{text}}.txt\", content: reply)";
    let sandbox = with_block(program, "").openai(&server);
    sandbox.halo(&["eval", "main.halo"]).exits(2).says("`Files.write` can write").says("--allow-writes");
    assert!(server.requests().is_empty());
    sandbox.halo(&["eval", "main.halo", "--allow-writes"]).exits(0);
    assert_eq!(sandbox.read("two.txt"), "two");

    let sandbox = with_block(program, "mock Files.write => \"done\"").openai(&server);
    assert_eq!(sandbox.halo(&["eval", "main.halo", "--json"]).exits(0).json()["evals"][0]["failed"], 0);
    assert!(!sandbox.path("two.txt").exists());
}

#[test]
fn a_write_that_a_model_chooses_stops_the_evaluation() {
    let (api, model) = (Server::replies(&[]), Server::new(|_| Reply::tool_call("delete", r#"{"path": "a"}"#)));
    let program = format!(
        "tool Api : REST(\"{}\")\nagent Clerk [openai/gpt-5.6-luna] equips Api\n\
         pipeline Main(text: String) -> String:\n  text |> Clerk.work(tools: [Api])",
        api.url()
    );
    with_block(&program, "").openai(&model).halo(&["eval", "main.halo"]).exits(1).says("`Api.delete` can write");
    assert!(api.requests().is_empty());
}

#[test]
fn a_pause_needs_a_mock() {
    let program = "pipeline Main(text: String) -> String:\n  text |! yield(msg: \"Go on?\")";
    with_block(program, "").halo(&["eval", "main.halo"]).exits(2).says("mock yield");
    let report = with_block(program, "mock yield => true").halo(&["eval", "main.halo", "--json"]).exits(0).json();
    assert_near(&report["evals"][0]["scores"]["s"]["mean"], 1.0);
    with_block(program, "mock yield => false").halo(&["eval", "main.halo"]).exits(1).says("every row failed");
}

#[test]
fn a_mocked_agent_needs_no_key_and_its_reply_is_not_cached() {
    let program =
        "agent Reader [openai/gpt-5.6-luna]\npipeline Main(text: String) -> String:\n  Reader.prompt(\"<<{{text}}>>\")";
    let sandbox = with_block(program, "mock Reader => \"mocked\"");
    sandbox.halo(&["eval", "main.halo"]).exits(0);
    let (server, unmocked) = (echo(), with_block(program, "").read("main.halo"));
    let sandbox = sandbox.openai(&server);
    sandbox.halo(&["eval", "main.halo"]).exits(0);
    sandbox.file("main.halo", unmocked).halo(&["eval", "main.halo"]).exits(0);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_row_that_is_also_an_example_is_refused() {
    let server = echo();
    let program = "agent Reader [openai/gpt-5.6-luna]\n\
                   pipeline Main(text: String) -> String:\n  text |> Reader.say(examples(\"./shots.jsonl\"))";
    let sandbox = with_block(program, "").file("shots.jsonl", r#"{"input": "Two.", "output": "2"}"#).openai(&server);
    sandbox
        .halo(&["eval", "main.halo"])
        .exits(2)
        .says("1 row of")
        .says("line 3: the row is also an example of `Reader.say`");
    assert!(server.requests().is_empty());
}

#[test]
fn max_spend_stops_it_and_needs_prices() {
    let server = echo();
    let pairs: Vec<_> = (0..5).map(|number| (json!(number), json!(number))).collect();
    let sandbox = Sandbox::with(&program("type Result = Integer")).file("rows.jsonl", rows(&pairs)).openai(&server);
    labelled(&sandbox, &["--max-spend", "1", "--model", "openai/unpriced"]).exits(1).says("no known price");
    labelled(&sandbox, &["--max-spend", "0.000000001", "--concurrency", "1"]).exits(1).says("reached --max-spend");
    assert_eq!(server.requests().len(), 1);
    labelled(&sandbox, &["--max-spend", "1"]).exits(0);
    assert_eq!(server.requests().len(), 5);
}
