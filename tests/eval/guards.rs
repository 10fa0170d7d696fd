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

#[test]
fn it_is_refused_too_when_the_rest_of_the_input_is_not_from_the_row() {
    let program = "agent Reader [openai/gpt-5.6-luna]\n\
                   pipeline Main(text: String, lang: String = \"en\") -> String:\n  \
                   Reader.say(text, lang, examples([{ input: { text: \"two\", lang: \"en\" }, output: \"2\" }]))";
    let sandbox = with_block(program, "").openai(&echo());
    sandbox.halo(&["eval", "main.halo"]).exits(2).says("line 3: the row is also an example");
}

#[test]
fn a_report_hides_what_the_pipeline_redacts() {
    let program =
        program("type Result = String\npolicy Private: Redact(Email)").replace("luna]", "luna] requires Private");
    let (server, rows) = (echo(), rows(&[(json!("ann@example.org"), json!("bob@example.org"))]));
    let sandbox = Sandbox::with(&program).file("rows.jsonl", rows).openai(&server);
    let report = labelled(&sandbox, &["--json"]).exits(0).stdout;
    assert!(report.contains("REDACTED") && !report.contains("example.org"), "{report}");
}

#[test]
fn what_would_waste_the_calls_is_refused_before_them() {
    let server = echo();
    let sandbox = Sandbox::with(&program("schema Result { city: String? }")).openai(&server);
    let sandbox = sandbox.file("rows.jsonl", rows(&[(json!({}), json!({}))]));
    labelled(&sandbox, &["--junit", "out", "--markdown", "./out"]).exits(2).says("named for two reports");
    labelled(&sandbox, &[]).exits(2).says("the label has no fields");
    let per_row = json!({ "scores": ["row_f1"], "rows": [["a", 1, []]] });
    let sandbox = sandbox
        .file("saved.json", json!({ "evals": [{ "name": "Read", "model": "", "per_row": per_row }] }).to_string());
    labelled(&sandbox, &["--baseline", "saved.json"]).exits(2).says("is damaged");
    assert!(server.requests().is_empty());
}
