//! Evidence beside the result, wherever a result is shown.

use serde_json::{Value, json};

use super::{SCAN, good_invoice, invoice_evidence, reading, run_on_scan};
use crate::server::harness::Running;
use crate::support::{Reply, Sandbox, Server, json_lines};

fn model() -> Server {
    Server::new(|_| Reply::text(&good_invoice()))
}

fn sandbox(model: &Server) -> Sandbox {
    reading("agent Reader [openai/m]", model)
}

#[test]
fn a_stored_task_keeps_its_evidence_for_a_trace_and_a_replay() {
    let model = model();
    let sandbox = sandbox(&model);
    let result = run_on_scan(&sandbox).exits(0).json();
    let id = result["run"].as_str().unwrap();
    for command in ["watch", "replay"] {
        assert_eq!(sandbox.halo(&["task", command, id, "--json"]).exits(0).json()["evidence"], invoice_evidence());
    }
    let trace = sandbox.halo(&["task", "trace", id]).exits(0).stdout;
    assert!(trace.contains("$.total at scan 38..46: \"1,200.50\""), "{trace}");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_run_that_is_resumed_has_the_evidence_of_the_calls_before_its_pause() {
    let model = model();
    let sandbox = sandbox(&model);
    let source = sandbox.read("main.halo") + " |! yield(\"Pay it?\")";
    let sandbox = sandbox.file("main.halo", source);
    let paused = run_on_scan(&sandbox).exits(4).json();
    let resumed = sandbox.halo(&["task", "resume", paused["run"].as_str().unwrap(), "--answer", "true", "--json"]);
    assert_eq!((&resumed.exits(0).json()["evidence"], model.requests().len()), (&invoice_evidence(), 1));
}

#[test]
fn a_batchs_rows_have_it_also_when_they_come_back_from_the_store() {
    let model = model();
    let sandbox =
        sandbox(&model).file("rows.jsonl", format!("{}\n{}\n", json!({ "scan": SCAN }), json!({ "scan": "?" })));
    for _ in 0..2 {
        sandbox.halo(&["run", "main.halo", "--input", "rows.jsonl", "--output", "out.jsonl"]).exits(1);
        let rows = json_lines(&sandbox.read("out.jsonl"));
        assert_eq!((&rows[0]["evidence"], &rows[1]["status"]), (&invoice_evidence(), &json!("failed")));
        sandbox.halo(&["run", "main.halo", "--input", "rows.jsonl", "--output", "out.csv"]).exits(1);
        let sheet = sandbox.read("out.csv");
        assert!(sheet.starts_with("\u{feff}row,scan,status,vendor,total,note,kind,summary,evidence,flags,"), "{sheet}");
        assert!(sheet.contains(&invoice_evidence().to_string().replace('"', "\"\"")), "{sheet}");
    }
}

#[test]
fn the_server_gives_it_and_describes_it() {
    let model = model();
    let sandbox = sandbox(&model);
    let server = Running::serve(&sandbox, &[]);
    let result = server.post("/pipelines/Main", &json!({ "scan": SCAN })).is(200);
    assert_eq!(result["evidence"], invoice_evidence());
    assert_eq!(server.settled(result["run"].as_str().unwrap())["evidence"], invoice_evidence());

    let schemas = server.get("/openapi.json").is(200)["components"]["schemas"].take();
    let is_described = |key: &String| schemas["halo-Evidence"]["properties"].get(key).is_some();
    assert!(invoice_evidence()[1].as_object().unwrap().keys().all(is_described));
    // A caller never gets the `null` that a model may give.
    assert_eq!(schemas["Invoice"]["properties"]["total"], json!({ "type": "number" }));
}

#[test]
fn a_rust_caller_gets_it() {
    let model = model();
    let settings = format!("[providers.scripted]\nbase_url = \"{}/v1\"\n", model.url());
    let sandbox = reading("agent Reader [scripted/m]", &model).file("halo.toml", settings);
    let program = halo_runtime::Program::load(sandbox.path("main.halo")).unwrap();
    let run = program.run_with_evidence::<Value>("Main", json!({ "scan": SCAN }));
    let (output, evidence) = tokio::runtime::Runtime::new().unwrap().block_on(run).unwrap();
    assert_eq!((&output["total"], json!(evidence)), (&json!(1200.5), invoice_evidence()));
}

#[test]
fn a_row_that_completed_before_its_type_was_quoted_is_run_again() {
    let model = model();
    let sandbox = sandbox(&model).file("rows.jsonl", format!("{}\n", json!({ "scan": "Another shop" })));
    let quoted = sandbox.read("main.halo");
    let batch = ["run", "main.halo", "--input", "rows.jsonl", "--output", "out.jsonl", "--retry-failed"];
    let sandbox = sandbox.file("main.halo", quoted.replace("@quoted", ""));
    sandbox.halo(&batch).exits(0);
    let sandbox = sandbox.file("main.halo", quoted);
    sandbox.halo(&batch).exits(1);
    assert_eq!(json_lines(&sandbox.read("out.jsonl"))[0]["error"]["type"], "SchemaValidationError");
}

#[test]
fn the_store_withholds_a_quotation_that_another_step_redacts() {
    let model = Server::replies(&[r#"{"mail": "ada@example.org", "name": "Ada"}"#, "noted"]);
    let source = "@quoted schema Who { mail: String, name: String }
        policy Private: Redact(Email)
        agent Reader [openai/m]
        agent Writer [openai/m] requires Private
        pipeline Main(text: String) -> String: text |> Reader.read() as who: Who |> Writer.write()";
    let sandbox = Sandbox::with(source).openai(&model);
    let result = sandbox.run(&["--arg", "text=ada@example.org is Ada"]).exits(0).json();
    let stored = sandbox.halo(&["task", "watch", result["run"].as_str().unwrap(), "--json"]).exits(0);
    assert!(!format!("{stored:?}").contains("example.org"), "{stored:?}");
    assert_eq!(stored.json()["evidence"][1], result["evidence"][1]);
}
