//! Halo against what others wrote: the vendors' Python SDKs, the OTLP decoder and llama-server.
//! `.ci/suites/providers.sh` installs them and names them in the variables read here.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use super::apis::{TUNED, WITH_TOOL};
use super::batches::service::Service;
use super::batches::{self, TOOL_AND_CORRECTION, VENDORS, three_turns};
use super::caching::long_loop;
use super::pictures::{self, LOOK, LOOK_BY_TOOL};
use super::reasoning::fragments;
use super::script::{APIS, Api, Says};
use super::streams::paused;
use super::structured::{TICKET, program, wide};
use super::telemetry::{CAPTURE, attributes, collector, traceparent};
use super::tool_schemas::{offering, union};
use super::{asking, assert_mentions, on_openrouter};
use crate::support::{Outcome, Reply, Request, Sandbox, Server, repo};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/suites/providers.sh"))
}

pub fn python(script: &str, input: impl AsRef<[u8]>) -> Outcome {
    let sandbox = Sandbox::new().file("input", input);
    let mut command = Command::new(variable("HALO_TEST_PYTHON"));
    command.env_clear().env("HOME", sandbox.path("")).envs(crate::support::NO_CLOUD_IDENTITY);
    command.arg("-B").arg(repo("tests/providers").join(script)).arg(sandbox.path("input")).output().unwrap().into()
}

#[test]
#[ignore = "needs the vendors' Python SDKs"]
fn requests_and_scripted_replies_fit_the_official_types() {
    let corrected = program("auto", "Ticket").replace("agent A", "@correct(1) agent A");
    let programs = [
        (TUNED.into(), vec![Says::Text("Hi")]),
        (WITH_TOOL.into(), vec![Says::ToolCall, Says::Text("Done")]),
        (corrected, vec![Says::Text("{}"), Says::Text(TICKET)]),
        (program("auto", "Array<Owner>"), vec![Says::Text("[]")]),
        (program("auto", "Tree"), vec![Says::Text(r#"{"children": []}"#)]),
        (program("auto", "Loose"), vec![Says::Text(r#"{"tags": []}"#)]),
        (program("auto", "Any"), vec![Says::Text("{}")]),
        (wide(30), vec![Says::Text("{}")]),
        (long_loop(), vec![Says::ToolCall, Says::Text("Done")]),
        (asking("", ", effort: none, stop: 'END'"), vec![Says::Text("Hi")]),
        (program("auto", "Ticket").replace("/m]", "/m, effort: high]"), vec![Says::Text(TICKET)]),
    ];
    let mut samples = Vec::new();
    for api in APIS {
        let mut add = |kind: &str, body: Value, version: Option<&String>| {
            samples.push(json!({ "api": format!("{api:?}"), "kind": kind, "body": body, "version": version }));
        };
        for (source, script) in &programs {
            let (outcome, server, _) = api.run(source, script.iter().map(|says| api.streams(*says)));
            outcome.exits(0);
            server
                .requests()
                .iter()
                .for_each(|sent| add("request", sent.json(), sent.headers.get("anthropic-version")));
        }
        let settings = if api == Api::Ollama { "vision = true" } else { "pdf = true" };
        for (source, file) in [(LOOK, "name=scan.pdf"), (LOOK, "name=all.pdf"), (LOOK_BY_TOOL, "name=x")] {
            let call = (source == LOOK_BY_TOOL).then(|| api.streams(Says::ToolCall));
            let server = Server::script(call.into_iter().chain([api.streams(Says::Text("Done"))]));
            pictures::sandbox(api, source, &server, settings).run(&["-p", "Main", "--arg", file]).exits(0);
            server
                .requests()
                .iter()
                .for_each(|sent| add("request", sent.json(), sent.headers.get("anthropic-version")));
        }
        offering(api, &union(), [])
            .iter()
            .for_each(|sent| add("request", sent.json(), sent.headers.get("anthropic-version")));
        if api == Api::Gemini {
            let first = paused("one", "AAAA");
            let (_, server, _) = api.run(TUNED, [Reply::json(200, &first), api.streams(Says::Text("two"))]);
            add("whole", first, None);
            add("request", server.requests()[1].json(), None);
        }
        for says in [Says::Text("Hi there"), Says::CutOff("Hi"), Says::Refusal, Says::ToolCall] {
            add("whole", api.whole(says), None);
            api.events(says).into_iter().for_each(|event| add("event", event, None));
        }
    }
    let server = Server::script([fragments(), Reply::text("Done"), Reply::text("Hi")]);
    for source in [long_loop(), asking("", ", effort: high, stop: 'END'")] {
        on_openrouter(&source, "anthropic/claude-sonnet-5.5", &server).run(&[]).exits(0);
    }
    samples.extend(
        server
            .requests()
            .iter()
            .map(|sent| json!({ "api": "OpenRouter", "kind": "request", "body": sent.json(), "version": null })),
    );
    assert_eq!(python("sdk_types.py", json!(samples).to_string()).exits(0).json(), json!([]));

    // The same check has to see one misspelt field in every request.
    samples.retain(|sample| sample["kind"] == "request");
    samples.iter_mut().for_each(|sample| sample["body"]["temprature"] = json!(1));
    let complaints = python("sdk_types.py", json!(samples).to_string()).exits(0).json();
    assert_eq!(complaints.as_array().unwrap().len(), samples.len());
}

#[test]
#[ignore = "needs the vendors' Python SDKs"]
fn batches_are_made_as_the_official_clients_make_them() {
    let numbers = regex::Regex::new(r"\d+").unwrap();
    let routes = |sent: &[Request]| -> BTreeSet<_> {
        sent.iter().map(|sent| format!("{} {}", sent.method, numbers.replace_all(&sent.path, "N"))).collect()
    };
    for api in VENDORS {
        let service = Service::new(three_turns);
        batches::run(&batches::rows(api, TOOL_AND_CORRECTION, &service, 1), &[]).exits(0);
        let ours = service.server.requests();
        let batch = ours.iter().find(|sent| sent.method == "POST" && sent.path.ends_with("/batches")).unwrap().json();
        let mut sample = json!({ "url": service.server.url(), "batch": batch, "bodies": service.rounds().concat() });
        python("batches/sdk.py", sample.to_string()).exits(0);
        let theirs = routes(&service.server.requests()[ours.len()..]);
        assert!(routes(&ours).is_subset(&theirs), "{:?} and {theirs:?}", routes(&ours));

        sample["bodies"][0]["temprature"] = json!(1);
        python("batches/sdk.py", sample.to_string()).exits(1).says("temprature");
    }
}

#[test]
#[ignore = "needs opentelemetry-proto"]
fn the_official_decoder_reads_the_protobuf_export() {
    let (model, collector) = (Server::script([]), collector());
    let long = "é".repeat(200);
    let sandbox = Sandbox::with(&asking("", ", temp: 0.5, max_tokens: 300").replace("Hello", &long)).openai(&model);
    let sandbox = sandbox.env("TRACEPARENT", traceparent("01")).env("TRACESTATE", "a=1");
    sandbox.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url()).env(CAPTURE, "true").run(&[]).exits(1);
    let request = &collector.requests()[0];
    assert_eq!(request.headers["content-type"], "application/x-protobuf");

    let export = python("otlp_decode.py", &request.body).exits(0).json()["resourceSpans"][0].take();
    assert_eq!(attributes(&export["resource"])["service.name"], "halo");
    let [span, step, run] = &export["scopeSpans"][0]["spans"].as_array().unwrap()[..] else { panic!("{export}") };
    assert_eq!([&span["parentSpanId"], &step["parentSpanId"]], [&step["spanId"], &run["spanId"]]);
    // The decoder writes an id in base64.
    assert_eq!([&run["parentSpanId"], &run["traceState"]], ["APBnqgupArc=", "a=1"]);
    let summary = json!([export["scopeSpans"][0]["scope"]["name"], span["name"], span["kind"], span["status"]["code"]]);
    assert_eq!(summary, json!(["halo", "chat m", "SPAN_KIND_CLIENT", "STATUS_CODE_ERROR"]));
    assert_mentions(&span["status"]["message"], "HTTP 400");
    assert!(span["startTimeUnixNano"].as_str() < span["endTimeUnixNano"].as_str());
    let found = attributes(span);
    assert_eq!(json!([found["gen_ai.request.temperature"], found["gen_ai.request.max_tokens"]]), json!([0.5, "300"]));
    assert_mentions(&found["gen_ai.input.messages"], &long);
}

const LLAMA_MODELS: [&str; 3] = ["openai/smol", "responses/smol", "anthropic/smol"];

fn on_llama_server(sandbox: Sandbox, settings: &str) -> Sandbox {
    let url = variable("HALO_TEST_LLAMA_URL");
    let responses = format!("[providers.responses]\napi = 'responses'\nbase_url = '{url}/v1'\n");
    let sandbox = sandbox.file("halo.toml", responses + settings);
    sandbox.env("OPENAI_BASE_URL", format!("{url}/v1")).env("ANTHROPIC_BASE_URL", url)
}

#[test]
#[ignore = "needs llama-server"]
fn llama_server_answers_and_reports_its_limits_on_each_api() {
    let question = |settings, text: &str| asking("", settings).replace("Hello", text);
    for model in LLAMA_MODELS {
        let sandbox = on_llama_server(Sandbox::with(&question(", temp: 0", "What is the capital of France?")), "");
        assert_mentions(&sandbox.run(&["--model", model]).output(), "Paris");
        let replied = &sandbox.events("model_replied")[0];
        assert!(
            replied["input_tokens"].as_u64() > Some(10) && replied["output_tokens"].as_u64() > Some(0),
            "{replied}"
        );

        let sandbox = sandbox
            .file("main.halo", question(", temp: 0, effort: none, stop: 'Paris'", "What is the capital of France?"));
        assert_eq!(sandbox.run(&["--model", model]).output(), "The capital of France is ");

        let cut_off = sandbox.file("main.halo", question(", temp: 0, max_tokens: 3", "Tell a long story."));
        assert_mentions(&cut_off.run(&["--model", model]).error("ProviderError")["message"], "token limit");
        let too_long = cut_off.file("main.halo", question("", &"word ".repeat(3000)));
        assert_mentions(&too_long.run(&["--model", model]).error("ProviderError")["help"], "shorten the prompt");
    }
}

#[test]
#[ignore = "needs llama-server"]
fn llama_server_is_held_to_each_dialect() {
    let types = r#"schema Odd { colour: "qzx" | "wvk", sure: Boolean }"#;
    for (mode, settings) in [("openai_json", ""), ("grammar", "[providers.openai]\ngrammar = true")] {
        for ty in ["Odd", r#""qzx" | "wvk""#] {
            let source = program(mode, ty).replace("openai/m", "openai/smol, temp: 0, max_tokens: 200") + types;
            let output = on_llama_server(Sandbox::with(&source), settings).run(&[]).output();
            let colour = output.get("colour").unwrap_or(&output);
            assert!(colour == "qzx" || colour == "wvk", "{output}");
        }
    }
}

fn example(name: &str) -> String {
    std::fs::read_to_string(repo("examples").join(name)).unwrap()
}

const BIO: &str = "bio=Ada Okafor is 34 and plays chess.";

#[test]
#[ignore = "needs llama-server"]
fn the_examples_run_on_llama_server() {
    for model in ["openai/smol", "anthropic/smol"] {
        let hello = on_llama_server(Sandbox::with(&example("01-hello.halo")), "");
        assert_ne!(hello.run(&["--model", model]).output(), "");

        // With nothing to hold it, so small a model may miss the type or ramble on. Then the run has to say so.
        for (name, args) in [("02-enums.halo", &[][..]), ("36-struct-validation.halo", &["--arg", BIO])] {
            let sandbox = on_llama_server(Sandbox::with(&example(name)), "");
            let summary = sandbox.run(&[&["--model", model], args].concat()).json();
            let error = &summary["error"];
            if error["type"] == "ProviderError" {
                assert_mentions(&error["message"], "token limit");
                continue;
            }
            let is_refused = matches!(error["type"].as_str(), Some("SchemaValidationError" | "PolicyViolation"));
            assert!(summary["status"] == "completed" || is_refused, "{model} {name}: {summary}");
            assert_ne!(sandbox.events("model_replied")[0]["text"], "");
        }
    }
    for (mode, settings) in [("auto", ""), ("grammar", "[providers.openai]\ngrammar = true")] {
        let source = example("36-struct-validation.halo")
            .replace("  Require(JSON)", &format!("Require(JSON) & Structured({mode})"));
        // So small a model may never close a list that has no bound.
        let source = source.replace("tags: Array\n", "tags: Array<String> @maxLength(3)\n");
        let profile = on_llama_server(Sandbox::with(&source), settings).run(&["--arg", BIO]).output();
        assert_eq!(profile["age"], 34, "{profile}");
    }
}
