//! `effort` and `stop`, and the settings that a model is known not to take.

use serde_json::{Value, json};

use super::apis::WITH_TOOL;
use super::script::{APIS, Api, Says};
use super::structured::program;
use super::{asking, assert_mentions, on_openrouter, refusal};
use crate::support::{Reply, Sandbox, Server, repo};

fn sent(api: Api, settings: &str) -> Value {
    let (outcome, server, _) = api.run(&asking("", settings), [api.streams(Says::Text("Hi"))]);
    outcome.exits(0);
    server.requests()[0].json()
}

#[test]
fn each_api_gets_effort_in_its_own_terms() {
    let cases = [
        (Api::Chat, "/reasoning_effort", json!("low"), json!("none")),
        (Api::Responses, "/reasoning/effort", json!("low"), json!("none")),
        (Api::Anthropic, "/output_config", json!({ "effort": "low" }), Value::Null),
        (Api::Anthropic, "/thinking/type", json!("adaptive"), json!("disabled")),
        (
            Api::Gemini,
            "/generationConfig/thinkingConfig",
            json!({ "thinkingLevel": "LOW" }),
            json!({ "thinkingBudget": 0 }),
        ),
        (Api::Ollama, "/think", json!("low"), json!(false)),
    ];
    for (api, pointer, low, none) in cases {
        let found =
            [", effort: low", ", effort: 'none'", ""].map(|settings| sent(api, settings).pointer(pointer).cloned());
        assert_eq!(json!(found), json!([low, none, null]), "{api:?}");
    }
}

#[test]
fn openrouter_is_told_not_to_drop_effort() {
    let server = Server::replies(&["Hi"]);
    on_openrouter(&asking("", ", effort: high"), "vendor/m", &server).run(&[]).exits(0);
    let body = server.requests()[0].json();
    assert_eq!(json!([body["reasoning_effort"], body["provider"]]), json!(["high", { "require_parameters": true }]));
}

#[test]
fn a_level_that_an_api_or_a_model_lacks_is_refused_and_never_dropped() {
    for (api, level, nearest) in [(Api::Anthropic, "minimal", "`low`"), (Api::Gemini, "max", "`xhigh`")] {
        let (outcome, server, _) = api.run(&asking("", &format!(", effort: {level}")), []);
        assert_mentions(&outcome.error("ProviderError")["help"], nearest);
        assert!(server.requests().is_empty());
    }
    let source = program("auto", "Ticket").replace("openai/m", "openai/m, effort: max");
    let (outcome, server, _) =
        Api::Chat.run(&source, [refusal("Unsupported value: 'reasoning_effort' with this model.")]);
    assert_mentions(&outcome.error("ProviderError")["help"], "`effort`");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn the_checker_refuses_what_cannot_be_honoured() {
    let cases = [
        ("openai/m, effort: hihg", "", "not a level of effort"),
        ("openai/m", "effort: 3", "`minimal`"),
        ("openai/m, stop: ['END', '']", "", "not empty"),
        ("openai/m", "stop: text", "string literal"),
        ("local/default, effort: high", "", "does not reason"),
        ("claude/cli", "effort: none", "lowest is `low`"),
    ];
    for (agent, call, reason) in cases {
        let source = format!("agent A [{agent}]\npipeline Main(text: String): text |> A.prompt({call})");
        let outcome = Sandbox::with(&source).halo(&["check", "main.halo"]).exits(1);
        assert!((outcome.stdout.clone() + &outcome.stderr).contains(reason), "{source}: {outcome:?}");
    }
}

#[test]
fn data_under_the_name_of_a_setting_stays_an_input() {
    let source = r#"
        schema Trip { stop: String }
        agent A [openai/m]
        pipeline Main(high: String = "3 days", trip: Trip = { stop: "Leeds" }): "Plan" |> A.prompt(effort: high, stop: trip.stop)"#;
    let (outcome, server, _) = Api::Chat.run(source, [Reply::text("Leeds first")]);
    assert_eq!(outcome.output(), "Leeds first");
    let request = &server.requests()[0];
    assert!(request.prompt().contains("3 days") && request.prompt().contains("Leeds"));
    assert_eq!(json!([request.json()["reasoning_effort"], request.json()["stop"]]), json!([null, null]));
}

#[test]
fn stop_is_sent_where_it_can_be_and_holds_everywhere() {
    let pointers = ["/stop", "/stop", "/stop_sequences", "/generationConfig/stopSequences", "/options/stop"];
    for (api, pointer) in APIS.into_iter().zip(pointers) {
        for says in [Says::Text("one é five END two"), Says::CutOff("one é five END two")] {
            let source = asking("", ", stop: ['END', 'b', 'c', 'd', ' five']");
            let (outcome, server, _) = api.run(&source, [api.streams(says)]);
            assert_eq!(outcome.output(), "one é", "{api:?}");
            let expected = (api != Api::Responses).then(|| json!(["END", "b", "c", "d"]));
            assert_eq!(server.requests()[0].json().pointer(pointer), expected.as_ref(), "{api:?}");
        }
    }
    assert_eq!(sent(Api::Anthropic, r#", stop: ["\n", "END"]"#)["stop_sequences"], json!(["END"]));
}

#[test]
fn stop_holds_on_a_model_that_refuses_it_and_spares_tool_calls() {
    let replies = [refusal("Unsupported parameter: 'stop' is not supported with this model."), Reply::text("a END b")];
    assert_eq!(Api::Chat.run(&asking("", ", stop: ' END'"), replies).0.output(), "a");

    let replies = [Reply::tool_call("Note", r#"{"amount": 7}"#), Reply::text("Done: 7")];
    let (outcome, server, _) = Api::Chat.run(&WITH_TOOL.replace("openai/m", "openai/m, stop: ':'"), replies);
    assert_eq!(outcome.output(), "Done");
    assert!(server.requests().iter().all(|request| request.json().get("stop").is_none()));
    assert!(server.requests()[1].prompt().contains("[7]"));
}

#[test]
fn a_value_that_stop_cuts_short_is_not_repaired_into_a_shorter_one() {
    let source = asking("policy P: Repair(full)", ", stop: ', 3'").replace("String:", "Array<Number>:") + " requires P";
    Api::Chat.run(&source, [Reply::text("[1, 2, 3]")]).0.exits(1);
}

#[test]
fn sampling_that_a_model_would_refuse_or_ignore_is_left_out_with_a_note() {
    let cases = [
        (Api::Chat, "gpt-6-luna", "", false),
        (Api::Chat, "gpt-6-luna", ", effort: none", true),
        (Api::Anthropic, "claude-sonnet-5-5", "", false),
        (Api::Gemini, "gemini-3.8-flash", "", false),
        (Api::Gemini, "gemini-3.1-flash-lite", "", true),
    ];
    for (api, model, effort, is_sent) in cases {
        let source = asking("", &format!(", temp: 0{effort}")).replace("openai/m", model);
        let (outcome, server, _) = api.run(&source, [api.streams(Says::Text("Hi"))]);
        assert_eq!(outcome.exits(0).stderr.contains("`temperature`"), !is_sent, "{model}");
        assert_eq!(server.requests()[0].json().to_string().contains("temperature"), is_sent, "{model}");
    }
}

#[test]
fn a_temperature_refused_at_one_effort_is_still_sent_at_another() {
    let source = asking("", ", temp: 0") + " |> A.prompt(effort: none)";
    let (outcome, server, _) =
        Api::Chat.run(&source, [refusal("no `temperature`"), Reply::text("a"), Reply::text("b")]);
    outcome.exits(0);
    assert_eq!(server.requests()[2].json()["temperature"], 0.0);
}

#[test]
fn the_first_example_in_the_readme_makes_one_request_with_a_key() {
    let server = Server::replies(&[r#"{"name": "Ada", "age": 34, "isActive": true, "tags": []}"#]);
    let example = repo("examples/36-struct-validation.halo");
    let outcome = Sandbox::new().openai(&server).halo(&["run", example.to_str().unwrap()]).exits(0);
    assert!(!outcome.stderr.contains("left out"), "{}", outcome.stderr);
    let body = server.requests()[0].json();
    assert_eq!(
        json!([body["model"], body["reasoning_effort"], body["temperature"]]),
        json!(["gpt-6-luna", "none", 0.1])
    );
}
