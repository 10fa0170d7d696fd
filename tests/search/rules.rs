//! An index under policies, in an agent's hands, and in a stored task.

use serde_json::json;

use super::{Library, embeddings};
use crate::support::{Reply, Server};

const TOOL: &str = r#"tool Help : Index("help.db", write: true, encoder: "openai/test")"#;
/// A text of ten tokens costs a quarter.
const PRICES: &str = "[prices.\"openai/test\"]\ninput = 25000\noutput = 0\n";

fn with(source: &str) -> Library {
    let library = Library::in_file();
    library.write("main.halo", format!("{TOOL}\n{source}"));
    library
}

#[test]
fn embeddings_count_toward_both_kinds_of_cap() {
    let adds = r#"["a", "b", "c", "d", "e"] |* each(t in current, concurrency: 5) => Help.add(key: t, text: t)"#;
    for (rule, flags) in [("requires Cap", &[][..]), ("", &["--max-spend", "0.3"])] {
        let library = with(&format!("policy Cap: MaxSpend(0.3)\npipeline Main(): {adds} {rule}"));
        let unpriced = library.sandbox.run(flags);
        assert!(format!("{unpriced:?}").contains("`openai/test` has no known price"), "{unpriced:?}");
        library.write("halo.toml", PRICES);
        let error = library.sandbox.run(flags).error("PolicyViolation");
        assert!(error["message"].as_str().unwrap().contains("has spent $0.500000"), "{error}");
        assert_eq!(library.embedded().len(), 2);
    }
}

#[test]
fn an_agent_searches_under_its_rules_and_on_the_indexs_own_encoder() {
    let server = Server::new(|request| match request.json()["messages"].as_array().map(Vec::len) {
        None => embeddings(request),
        Some(1) => Reply::tool_call("search", r#"{"query": "money", "limit": 1}"#),
        Some(_) => Reply::text("done"),
    });
    let library = Library::new(r#""help.db", write: true, encoder: "openai/test""#, server);
    library.add("a", ["refund desk: ada@example.org", "parcel"]).exits(0);
    let agent = "policy P: AllowTools(\"Help.search\") & Redact(PII)\nagent A [openai/chat] equips Help requires P";
    library.write("main.halo", format!("{TOOL}\n{agent}\npipeline Main(): A.prompt(\"Look\", tools: [Help])"));
    assert_eq!(library.sandbox.run(&["--model", "openai/other"]).output(), "done");
    let [_, first, query, last] = &library.server.requests()[..] else { panic!("expected four requests") };
    assert_eq!(first.json()["tools"].as_array().unwrap().len(), 1);
    assert_eq!(query.json()["model"], "test");
    assert!(
        last.prompt().contains("refund desk: [REDACTED:") && !last.prompt().contains("parcel"),
        "{}",
        last.prompt()
    );
}

#[test]
fn block_and_redact_come_before_the_provider_and_the_file() {
    let library = with(
        r#"policy Hide: Redact(PII)
        policy Stop: Block(PII)
        pipeline Add(key: String, text: String): Help.add(key: key, text: text) requires Hide
        pipeline Search(query: String): Help.search(query) requires Stop
        pipeline Plain(key: String, text: String): Help.add(key: key, text: text)"#,
    );
    library.add("a", "refund for ada@example.org").exits(0);
    library.add("ada@example.org", "parcel").refuses_with("`Redact` hides a part of `key`");
    library.search("ada@example.org").error("PolicyViolation");
    assert!(library.found("money", "text")[0].as_str().unwrap().starts_with("refund for [REDACTED:"));
    assert!(!library.embedded().concat().contains("ada"));

    // A search whose hits are blocked has still been paid for.
    library.call("Plain", json!({ "key": "b", "text": "bo@example.org" })).exits(0);
    library.search("money").error("PolicyViolation");
    assert_eq!(library.sandbox.events("model_failed")[0]["input_tokens"], 10);
}

#[test]
fn a_resumed_task_keeps_its_hits_and_what_they_cost() {
    let library = with(
        r#"pipeline Main():
          Help.add(key: "a", text: "refund") |> Help.search("money") as hits |! yield("go?") |> System.Value(hits.*.key)"#,
    );
    library.write("halo.toml", PRICES);
    let id = library.sandbox.run(&[]).exits(4).json()["run"].as_str().unwrap().to_owned();
    std::fs::remove_file(library.sandbox.path("help.db")).unwrap();
    assert_eq!(library.sandbox.halo(&["task", "resume", &id, "--answer", "yes", "--json"]).output(), json!(["a"]));
    assert_eq!(library.embedded(), ["refund", "money"]);
    let trace = library.sandbox.halo(&["task", "trace", &id]).exits(0).stdout;
    assert_eq!(trace.matches("$0.25").count(), 2, "{trace}");
}
