//! What Claude is asked to cache, and what that costs.

use serde_json::{Value, json};

use super::apis::WITH_TOOL;
use super::script::{Api, Says};
use super::{asking, on_openrouter, refusal};
use crate::support::{Reply, Sandbox, Server};

/// A tool loop with a long system text, an example and a history.
pub fn long_loop() -> String {
    let turns = r#"examples([{ input: "a", output: "b" }]),
        history([{ role: "user", content: "c" }, { role: "assistant", content: "d" }]), tools: auto"#;
    let system = format!("system \"{}\" equips Note", "Be brief. ".repeat(200));
    WITH_TOOL.replace("tools: auto", turns).replace("equips Note", &system)
}

/// The places of the messages whose last block is marked.
fn marked(body: &Value) -> Vec<usize> {
    let is_marked =
        |message: &Value| Some(message["content"].as_array()?.last()?["cache_control"]["type"] == "ephemeral");
    let messages = body["messages"].as_array().unwrap().iter().enumerate();
    messages.filter(|(_, message)| is_marked(message) == Some(true)).map(|(place, _)| place).collect()
}

#[test]
fn what_will_be_sent_again_is_marked() {
    let api = Api::Anthropic;
    let (outcome, server, _) = api.run(&long_loop(), [api.streams(Says::ToolCall), api.streams(Says::Text("Done"))]);
    outcome.exits(0);
    let [first, second] = [0, 1].map(|turn| server.requests()[turn].json());
    assert_eq!((marked(&first), marked(&second)), (vec![1, 3, 4], vec![1, 3, 6]));
    assert_eq!(second["system"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(second.to_string().matches("cache_control").count(), 4);

    for (model, expected) in [("anthropic/claude-sonnet-5.5", vec![0, 2, 4, 7]), ("openai/gpt-6-luna", vec![])] {
        let server = Server::script([Api::Chat.streams(Says::ToolCall), Reply::text("Done")]);
        on_openrouter(&long_loop(), model, &server).run(&[]).exits(0);
        assert_eq!(marked(&server.requests()[1].json()), expected);
    }
}

#[test]
fn an_input_that_is_sent_once_is_not_written_to_the_cache() {
    let source = asking("", "").replace("Hello", &"word ".repeat(2000));
    let (_, server, _) = Api::Anthropic.run(&source, [Api::Anthropic.streams(Says::Text("Hi"))]);
    assert!(!server.requests()[0].json().to_string().contains("cache_control"));
}

#[test]
fn a_server_that_refuses_the_marks_does_without() {
    let replies =
        [refusal("system.0.cache_control: Extra inputs are not permitted"), Api::Anthropic.streams(Says::Text("Hi"))];
    let (outcome, server, _) = Api::Anthropic.run(&long_loop(), replies);
    assert_eq!(outcome.output(), "Hi");
    assert!(!server.requests()[1].json().to_string().contains("cache_control"));
}

#[test]
fn writes_and_reads_have_prices_of_their_own() {
    let mut claude = Api::Anthropic.whole(Says::Text("Hi"));
    claude["usage"] = json!({ "input_tokens": 0, "cache_creation_input_tokens": 4000, "cache_read_input_tokens": 1000, "output_tokens": 0 });
    let server = Server::new(move |_| Reply::json(200, &claude));
    let cost = |sandbox: Sandbox| {
        sandbox.run(&[]).exits(0);
        sandbox.events("model_replied")[0]["cost"].clone()
    };
    let sandbox = || Api::Anthropic.sandbox(&asking("", ""), &server);
    assert_eq!(cost(sandbox()), 0.011);
    assert_eq!(
        cost(sandbox().file("halo.toml", "[prices.'anthropic/m']\ninput = 2\ncache_write = 4\noutput = 1")),
        0.018
    );

    let mut routed = Api::Chat.whole(Says::Text("Hi"));
    let details = json!({ "cached_tokens": 1000, "cache_write_tokens": 4000 });
    routed["usage"] = json!({ "prompt_tokens": 5000, "completion_tokens": 0, "prompt_tokens_details": details });
    let server = Server::script([Reply::json(200, &routed)]);
    assert_eq!(cost(on_openrouter(&asking("", ""), "anthropic/claude-sonnet-4.6", &server)), 0.0153);
}
