//! What source typed into the playground can and cannot reach. `browser/` tests the page itself.

use serde_json::{Value, json};

use super::harness::{PROGRAM, Response, Running};
use crate::support::{Sandbox, json_lines, repo};

pub struct Page {
    server: Running,
    token: String,
}

impl Page {
    pub fn open(sandbox: &Sandbox, args: &[&str]) -> Self {
        let server = Running::start(sandbox, &[&["playground"], args].concat());
        Self { token: server.url.split_once("token=").unwrap().1.into(), server }
    }

    pub fn send(&self, line: &str, body: &Value) -> Response {
        self.server.send(line, &[&format!("Authorization: Bearer {}", self.token)], body.to_string())
    }

    fn diagnostics(&self, document: &str, source: &str) -> Value {
        self.send("POST /api/check", &json!({ "document": document, "source": source })).is(200)["diagnostics"].take()
    }

    pub fn run(&self, source: &str) -> Response {
        self.send("POST /api/runs", &json!({ "document": "Welcome", "source": source, "pipeline": "P", "fields": {} }))
    }
}

#[test]
fn everything_but_the_static_files_needs_the_token_of_this_launch() {
    let sandbox = Sandbox::new();
    let (page, other) = (Page::open(&sandbox, &[]), Page::open(&sandbox, &[]));
    for path in ["/", &format!("/?token={}", other.token), "/api/setup", "/api/runs", "/api/health"] {
        assert_eq!(page.server.get(path).status, 401, "{path}");
    }
    page.server.send("POST /api/runs", &[&format!("Authorization: Bearer {}", other.token)], "{}").refusal(401);
    let html = page.server.get(&format!("/?token={}", page.token));
    assert!(html.status == 200 && html.head.contains("content-security-policy: default-src 'none'"));

    let token = format!("Authorization: Bearer {}", page.token);
    for foreign in ["Origin: https://other.example", "Host: other.example"] {
        page.server.send("GET /api/setup", &[&token, foreign], "").refusal(403);
    }
    page.server.send("POST /api/check", &[&token, "Content-Length: 16777217"], "{").refusal(413);
}

#[test]
fn every_example_is_embedded_and_checks_in_an_empty_folder() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox, &[]);
    let documents = page.send("GET /api/setup", &json!({})).is(200)["documents"].take();
    let on_disk = std::fs::read_dir(repo("examples")).unwrap().map(|entry| entry.unwrap().path());
    let on_disk = on_disk.filter(|path| path.extension().is_some_and(|extension| extension == "halo"));
    assert_eq!(documents.as_array().unwrap().len(), 1 + on_disk.count());
    for document in documents.as_array().unwrap() {
        let name = document["name"].as_str().unwrap();
        assert_eq!(page.diagnostics(name, document["source"].as_str().unwrap()), json!([]), "{name}");
    }
}

#[test]
fn tools_drivers_and_model_files_need_the_flag() {
    let sandbox = Sandbox::new().env("SECRET", "hunter2-hunter2");
    let shell = "tool Sh : Bash(env: { S: Env.SECRET })\npipeline P(): 1 |> Sh.run(command: \"touch ran\")";
    let page = Page::open(&sandbox, &[]);
    for source in [
        shell,
        "tool Files : Workspace(\".\")\npipeline P(): 1 |> Files.list()",
        "agent A [claude/cli]\npipeline P(): 1 |> A.prompt(\"Go.\")",
        "agent A [\"local/./model.gguf\"]\npipeline P(): 1 |> A.prompt(\"Go.\")",
    ] {
        assert!(page.run(source).is(403)["error"]["help"].as_str().unwrap().contains("--allow-tools"));
    }
    assert!(!page.run("pipeline P(): Env.SECRET").refusal(400).contains("hunter2"));
    assert!(!sandbox.path("ran").exists());

    let events = json_lines(&Page::open(&sandbox, &["--allow-tools"]).run(shell).body);
    assert_eq!(events.last().unwrap()["event"], "task_completed");
    assert!(sandbox.path("ran").exists());
}

#[test]
fn typed_source_imports_only_what_the_opened_file_does() {
    let sandbox = Sandbox::with("use \"./shared.halo\" { Shared }")
        .file("shared.halo", "schema Shared { n: Integer }")
        .file("private.halo", "schema Private { n: Integer }");
    let private = "use \"./private.halo\" { Private }";
    let page = Page::open(&sandbox, &["main.halo"]);
    assert_eq!(
        page.diagnostics("./main.halo", "use \"./shared.halo\" { Shared }\npipeline P(s: Shared): s"),
        json!([])
    );
    let absolute = format!("use {} {{ Private }}", json!(sandbox.path("private.halo")));
    for document in ["./main.halo", "Welcome", "./private.halo"] {
        for source in [private, &absolute, "use \"./missing.halo\" { Private }"] {
            assert!(page.diagnostics(document, source)[0]["message"].as_str().unwrap().contains("--allow-tools"));
        }
    }
    let open = Page::open(&sandbox, &["main.halo", "--allow-tools"]);
    assert_eq!(open.diagnostics("./main.halo", &format!("{private}\npipeline P(s: Private): s")), json!([]));
    sandbox.halo(&["playground", "missing.halo"]).exits(2).says("cannot read `missing.halo`");
}

#[test]
fn saving_replaces_only_the_text_that_was_edited_and_opens_no_other_file() {
    let sandbox = Sandbox::with("// one\n").file("private.halo", "schema Private { n: Integer }");
    let page = Page::open(&sandbox, &["main.halo"]);
    let save = |document: &str, base: &str, source: &str| {
        page.send("POST /api/file", &json!({ "document": document, "base": base, "source": source }))
    };
    save("./main.halo", "// one\n", "schema Unfinished {").is(200);
    assert!(save("./main.halo", "// one\n", "// two\n").refusal(409).contains("changed elsewhere"));
    save("./main.halo", "schema Unfinished {", "use \"./private.halo\" { Private }").refusal(403);
    save("./private.halo", "schema Private { n: Integer }", "").refusal(400);
    assert_eq!(sandbox.read("main.halo"), "schema Unfinished {");

    std::fs::remove_file(sandbox.path("main.halo")).unwrap();
    save("./main.halo", "schema Unfinished {", "// three\n").refusal(409);
    assert!(!sandbox.path("main.halo").exists());
}

#[test]
fn a_misspelt_key_of_an_object_is_underlined_and_has_a_fix() {
    let sandbox = Sandbox::new();
    let source = "schema T { title: String } pipeline P(t: T) -> T: t |> System.Value({ titel: t.title })";
    let start = source.find("titel").unwrap();
    let found = Page::open(&sandbox, &[]).diagnostics("Welcome", source)[0].take();
    assert_eq!([&found["range"], &found["fix"]], [&json!([start, start + 5]), &json!([start, start + 5, "title"])]);
}

#[test]
fn a_run_from_elsewhere_is_shown_but_not_resumed() {
    let sandbox = Sandbox::with(PROGRAM);
    let paused = sandbox.run(&["-p", "Approve", "--arg", "text=it"]).exits(4).json();
    let path = format!("/api/runs/{}", paused["run"].as_str().unwrap());
    let page = Page::open(&sandbox, &[]);
    page.send(&format!("POST {path}/answer"), &json!({ "answer": "true" })).refusal(403);
    assert_eq!(page.send(&format!("GET {path}"), &json!({})).is(200)["question"]["text"], "Send it?");
}

#[test]
fn an_answer_to_a_closed_question_is_refused() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox, &[]);
    let events = json_lines(&page.run(r#"pipeline P(): 1 |! yield("Mail?") |! yield("Refund?")"#).body);
    let path = format!("/api/runs/{}", events[0]["run"].as_str().unwrap());
    let question = || page.send(&format!("GET {path}"), &json!({})).is(200)["question"].take();
    let answer = json!({ "answer": "true", "question": question()["id"] });
    assert_eq!(page.send(&format!("POST {path}/answer"), &answer).status, 200);
    assert!(page.send(&format!("POST {path}/answer"), &answer).refusal(409).contains("is closed"));
    assert_eq!(question()["text"], "Refund?");
}

#[cfg(feature = "local")]
#[test]
fn with_no_key_a_run_downloads_the_embedded_model_and_streams_its_reply() {
    use crate::support::{Reply, Server};
    let files = crate::local::tiny::Tiny::saying("Hi").files();
    let hub = Server::new(move |request| match request.path.rsplit('/').next().and_then(|name| files.get(name)) {
        Some(file) => Reply::new(200, "application/octet-stream", &file[..]),
        None => {
            let siblings: Vec<_> = files.keys().map(|name| json!({ "rfilename": name })).collect();
            Reply::json(200, &json!({ "sha": "c0ffee", "siblings": siblings }))
        }
    });
    let sandbox = Sandbox::new().env("HF_ENDPOINT", hub.url());
    let page = Page::open(&sandbox, &[]);
    let source = "agent A [openai/gpt-6-luna]\npipeline P() -> String: \"Hello\" |> A.prompt()";
    let launch =
        json!({ "document": "Welcome", "source": source, "pipeline": "P", "model": "local/default", "fields": {} });
    let events = json_lines(&page.send("POST /api/runs", &launch).body);
    assert!(events.iter().any(|event| event["event"] == "partial_text"), "{events:?}");
    let path = format!("GET /api/runs/{}", events[0]["run"].as_str().unwrap());
    assert_eq!(page.send(&path, &json!({})).is(200)["result"]["json"], r#""Hi""#);
}

#[test]
fn a_mistake_in_a_file_of_examples_names_its_line() {
    let source = "agent A [local/default]\npipeline P() -> Integer: 'x' |> A.count(examples('./shots.jsonl'))";
    let shots = "{\"input\": \"a\", \"output\": 1}\n{\"input\": \"b\", \"output\": true}\n";
    let sandbox = Sandbox::with(source).file("shots.jsonl", shots);
    let diagnostics = Page::open(&sandbox, &["main.halo"]).diagnostics("./main.halo", source);
    assert_eq!(diagnostics[0]["elsewhere"], "shots.jsonl, line 2", "{diagnostics}");
}

#[test]
fn the_inside_of_a_tag_is_coloured_as_code() {
    let sandbox = Sandbox::new();
    let source = r#""a{{#else if size(é) > 1}}{{join(xs, \", \")}}{{/if}}""#;
    let body = json!({ "document": "Welcome", "source": source });
    let runs = Page::open(&sandbox, &[]).send("POST /api/check", &body).is(200)["highlights"].take();
    let runs: Vec<(usize, usize, String)> = serde_json::from_value(runs).unwrap();
    let of = |wanted: &str| -> Vec<String> {
        let runs = runs.iter().filter(|(.., kind)| kind == wanted);
        runs.map(|(start, end, _)| source.chars().take(*end).skip(*start).collect()).collect()
    };
    assert_eq!([of("Keyword"), of("Function"), of("Variable")], [["#else if", "/if"], ["size", "join"], ["é", "xs"]]);
}

#[test]
fn typed_source_reads_only_the_examples_that_the_opened_file_does() {
    let source =
        |file: &str| format!("agent A [openai/m]\npipeline P() -> String: 'a' |> A.prompt(examples(\"{file}\"))");
    let shot = r#"{"input": "a", "output": "A"}"#;
    let sandbox = Sandbox::with(&source("./shots.jsonl")).file("shots.jsonl", shot).file("private.jsonl", shot);
    let page = Page::open(&sandbox, &["main.halo"]);
    assert_eq!(page.diagnostics("./main.halo", &source("./shots.jsonl")), json!([]));
    let refused = page.diagnostics("./main.halo", &source("./private.jsonl"));
    assert!(refused[0]["message"].as_str().unwrap().contains("--allow-tools"), "{refused}");
}
