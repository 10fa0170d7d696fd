//! One program on every API, streamed and whole.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::script::{APIS, Api, DIGITS, Says, raw_stream};
use super::{KEY, asking, assert_mentions, on_openrouter, refusal};
use crate::support::{Reply, Sandbox, Server};

pub const TUNED: &str = r#"
    agent A [openai/m, temp: 0.5, top_p: 0.25, max_tokens: 77, seed: 9] system "Be brief."
    pipeline Main() -> String: "Hello" |> A.prompt("Answer.")"#;

pub const WITH_TOOL: &str = r#"
    pipeline Note(amount: Number) -> Array<Number>: [amount]
    agent A [openai/m] equips Note
    pipeline Main() -> String: "Hello" |> A.prompt("Note it.", tools: auto)"#;

type Form = fn(Api, Says) -> Reply;

fn every_form() -> impl Iterator<Item = (Api, Form)> {
    APIS.into_iter().flat_map(|api| [(api, Api::streams as Form), (api, Api::answers)])
}

#[test]
fn text_usage_and_cost_come_through() {
    for (api, form) in every_form() {
        let (outcome, _, sandbox) = api.run(&asking("", ""), [form(api, Says::Text("Grüß dich,  Welt 🌍\n"))]);
        assert_eq!(outcome.output(), "Grüß dich,  Welt 🌍\n", "{api:?}");
        let replied = &sandbox.events("model_replied")[0];
        let cost = if api == Api::Ollama { 0.0004 } else { 0.00036 };
        assert_eq!(json!([replied["input_tokens"], replied["output_tokens"], replied["cost"]]), json!([100, 20, cost]));
    }
}

#[test]
fn each_api_gets_its_own_path_key_header_system_prompt_and_settings() {
    let bearer = format!("Bearer {KEY}");
    let expected = [
        (
            "/v1/chat/completions",
            "authorization",
            "/messages/0/content",
            "/temperature /top_p /max_completion_tokens /seed",
        ),
        ("/v1/responses", "authorization", "/instructions", "/temperature /top_p /max_output_tokens"),
        ("/v1/messages", "x-api-key", "/system", "/temperature /top_p /max_tokens"),
        (
            "/v1beta/models/m:streamGenerateContent?alt=sse",
            "x-goog-api-key",
            "/systemInstruction/parts/0/text",
            "/generationConfig/temperature /generationConfig/topP /generationConfig/maxOutputTokens /generationConfig/seed",
        ),
        (
            "/api/chat",
            "authorization",
            "/messages/0/content",
            "/options/temperature /options/top_p /options/num_predict /options/seed",
        ),
    ];
    for (api, (path, header, system, settings)) in APIS.into_iter().zip(expected) {
        let (outcome, server, _) = api.run(TUNED, [api.streams(Says::Text("Hi"))]);
        assert_eq!(outcome.stderr.contains("`seed`"), !settings.contains("seed"), "{api:?}: {}", outcome.stderr);
        assert_eq!(outcome.output(), "Hi");
        let (request, body) = (&server.requests()[0], server.requests()[0].json());
        assert_eq!(request.path, path);
        assert_eq!(request.headers[header], if header == "authorization" { &bearer } else { KEY });
        assert_mentions(body.pointer(system).unwrap(), "Be brief.");
        for (pointer, value) in settings.split(' ').zip([json!(0.5), json!(0.25), json!(77), json!(9)]) {
            assert_eq!(body.pointer(pointer), Some(&value), "{api:?} {pointer}");
        }
    }
}

#[test]
fn a_tool_call_keeps_its_digits_and_its_reasoning_is_sent_back() {
    for (api, form) in every_form() {
        let (outcome, server, _) = api.run(WITH_TOOL, [form(api, Says::ToolCall), form(api, Says::Text("Done"))]);
        assert_eq!(outcome.output(), "Done", "{api:?}");
        let second = String::from_utf8(server.requests()[1].body.clone()).unwrap();
        // Once in the call, and once in its result.
        assert_eq!(second.matches(DIGITS).count(), 2, "{api:?}: {second}");
        assert!(second.contains("SIGNED"), "{api:?}: {second}");
        let has_ids = !matches!(api, Api::Gemini | Api::Ollama);
        assert_eq!(second.matches("id_1").count(), if has_ids { 2 } else { 0 }, "{api:?}: {second}");
        assert!(!second.contains("halo_call"), "{api:?}: {second}");
    }
}

#[test]
fn anthropic_gets_its_thinking_blocks_back_unchanged_and_in_order() {
    let api = Api::Anthropic;
    let (outcome, server, _) = api.run(WITH_TOOL, [api.streams(Says::ToolCall), api.streams(Says::Refusal)]);
    outcome.error("ProviderError");
    let (sent, whole) = (server.requests()[1].json(), api.whole(Says::ToolCall));
    let blocks = sent["messages"][1]["content"].as_array().unwrap();
    assert_eq!(blocks[..2], whole["content"].as_array().unwrap()[..2]);
    assert_eq!(blocks[2]["type"], "tool_use");
}

#[test]
fn a_cut_off_or_refused_reply_fails_at_once_and_is_still_paid_for() {
    let source = asking("", "").replace("-> String", "-> Object");
    for (api, form) in every_form() {
        let refusal = (api != Api::Ollama).then_some((Says::Refusal, "Not that."));
        for (says, cause) in [(Says::CutOff("{}"), "token limit")].into_iter().chain(refusal) {
            let (outcome, server, sandbox) = api.run(&source, [form(api, says)]);
            assert_mentions(&outcome.error("ProviderError")["message"], cause);
            assert_eq!(server.requests().len(), 1);
            assert_eq!(sandbox.events("model_failed")[0]["output_tokens"], 20, "{api:?}");
        }
    }
}

#[test]
fn characters_and_lines_may_be_split_across_chunks() {
    for api in APIS {
        let text = api.stream_text(Says::Text("é 日本 🌍"));
        let trickle = raw_stream(move |stream| {
            text.as_bytes().split_inclusive(|byte| !byte.is_ascii() || *byte == b'\r').try_for_each(|piece| {
                std::thread::sleep(Duration::from_millis(3));
                stream.write_all(piece)
            })
        });
        assert_eq!(api.run(&asking("", ""), [trickle]).0.output(), "é 日本 🌍", "{api:?}");
    }
}

#[test]
fn interleaved_calls_and_calls_that_share_an_index_stay_apart() {
    let fragment = |index: u32, id: Option<&str>, arguments: &str| {
        let function = json!({ "name": id.map(|_| "Note"), "arguments": arguments });
        json!({ "choices": [{ "delta": { "tool_calls": [{ "index": index, "id": id, "function": function }] } }] })
    };
    let events = [
        fragment(0, Some("a"), "{\"amount\":"),
        fragment(1, Some("b"), "{\"amount\":"),
        fragment(0, None, "1}"),
        fragment(1, None, "2}"),
        fragment(1, Some("c"), "{\"amount\":3}"),
    ];
    let stream = Reply::new(200, "text/event-stream", Api::Chat.frame(&events) + "data: [DONE]");
    let (outcome, server, _) = Api::Chat.run(WITH_TOOL, [stream, Reply::text("Done")]);
    assert_eq!(outcome.output(), "Done");
    let body = server.requests()[1].json();
    let results = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    let results: Vec<_> = results.map(|result| json!([result["tool_call_id"], result["content"]])).collect();
    assert_eq!(results, [json!(["a", "[1]"]), json!(["b", "[2]"]), json!(["c", "[3]"])]);
}

#[test]
fn partial_text_reaches_a_rust_listener_before_the_result() {
    let server = Server::script([Api::Chat.streams(Says::Text("one two three"))]);
    let sandbox = Sandbox::with(&asking("", "").replace("openai/", "own/"))
        .file("halo.toml", format!("[providers.own]\nbase_url = '{}'", server.url()));
    let pieces = Arc::new(Mutex::new(Vec::new()));
    let heard = pieces.clone();
    let program = halo_runtime::Program::load(sandbox.path("main.halo")).unwrap();
    let program = program.on_event(move |event| heard.lock().unwrap().extend(event.partial_text().map(str::to_owned)));
    let result: String = tokio::runtime::Runtime::new().unwrap().block_on(program.run("Main", json!({}))).unwrap();
    assert_eq!(result, "one two three");
    assert_eq!(*pieces.lock().unwrap(), ["one ", "two ", "three"]);
}

#[test]
fn ollama_is_told_to_keep_the_whole_prompt() {
    let too_long = Reply::json(400, &json!({ "error": "the input length exceeds the context length" }));
    let server = Server::script([too_long]);
    let sandbox = Api::Ollama.sandbox(&asking("", ""), &server);
    let error = sandbox.file("halo.toml", "[providers.ollama]\ncontext_tokens = 8192").run(&[]).error("ProviderError");
    assert_mentions(&error["help"], "context_tokens");
    let body = server.requests()[0].json();
    assert_eq!(json!([body["truncate"], body["shift"], body["options"]["num_ctx"]]), json!([false, false, 8192]));
}

#[test]
fn openrouter_reports_its_own_cost_and_gets_its_reasoning_back() {
    let mut first = Api::Chat.whole(Says::ToolCall);
    first["usage"]["cost"] = json!(0.25);
    first["choices"][0]["message"]["reasoning_details"] = json!([{ "type": "reasoning.encrypted", "data": "x" }]);
    let server = Server::script([Reply::json(200, &first), Reply::text("Done")]);
    let sandbox = on_openrouter(WITH_TOOL, "vendor/m, max_tokens: 7", &server);
    assert_eq!(sandbox.run(&[]).output(), "Done");
    assert_eq!(sandbox.events("model_replied")[0]["cost"], 0.25);
    let body = server.requests()[1].json();
    assert_eq!(json!([body["model"], body["max_tokens"]]), json!(["vendor/m", 7]));
    let assistant = body["messages"].as_array().unwrap().iter().find(|message| message["role"] == "assistant").unwrap();
    assert_eq!(assistant["reasoning_details"], first["choices"][0]["message"]["reasoning_details"]);
}

const TWICE: &str = r#"
    agent A [openai/m, temp: 0.5, max_tokens: 77]
    pipeline Main() -> String: "Hello" |> A.prompt("One.") |> A.prompt("Two.")"#;

#[test]
fn a_refused_temperature_is_dropped_with_one_notice() {
    for api in APIS {
        let replies =
            [refusal("`temperature` is not supported"), api.streams(Says::Text("a")), api.streams(Says::Text("b"))];
        let (outcome, server, _) = api.run(TWICE, replies);
        assert_eq!(outcome.stderr.matches("refuses `temperature`").count(), 1, "{}", outcome.stderr);
        assert_eq!(outcome.output(), "b");
        let requests = server.requests();
        let sent: Vec<_> = requests.iter().map(|request| request.json().to_string().contains("temperature")).collect();
        assert_eq!(sent, [true, false, false], "{api:?}");
        if api == Api::Anthropic {
            let versions: Vec<_> = requests.iter().map(|request| &request.headers["anthropic-version"]).collect();
            assert_eq!(versions, ["2023-06-01", "2026-10-21", "2026-10-21"]);
        }
    }
}

#[test]
fn optional_parameters_give_way_one_by_one() {
    let server = Server::new(|request| {
        let unknown = ["stream_options", "max_completion_tokens", "stream"];
        match unknown.iter().find(|name| request.json().get(name).is_some()) {
            Some(name) => refusal(&format!("Unrecognized request argument supplied: {name}")),
            None => Reply::text("Hi"),
        }
    });
    assert_eq!(Sandbox::with(TWICE).openai(&server).run(&[]).output(), "Hi");
    let requests = server.requests();
    assert_eq!(requests.len(), 5);
    assert_eq!(json!([requests[4].json()["max_tokens"], requests[4].json()["temperature"]]), json!([77, 0.5]));
}

#[test]
fn a_setting_is_not_blamed_when_leaving_it_out_does_not_help() {
    let server = Server::new(|request| refusal(&format!("bad request: {}", request.json())));
    let outcome = Sandbox::with(TWICE).openai(&server).run(&[]);
    assert!(!outcome.stderr.contains("refuses"), "{}", outcome.stderr);
    assert_mentions(&outcome.error("ProviderError")["message"], "bad request");
}

#[test]
fn a_model_that_needs_the_responses_api_is_moved_there() {
    let moved = refusal("To use function tools, use /v1/responses or set reasoning_effort to 'none'.");
    let replies = [moved, Api::Responses.streams(Says::ToolCall), Api::Responses.streams(Says::Text("Done"))];
    let (outcome, server, _) = Api::Chat.run(WITH_TOOL, replies);
    assert_eq!(outcome.output(), "Done");
    let paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/v1/chat/completions", "/v1/responses", "/v1/responses"]);
}
