//! Every front end says that a result was flagged, corrected or repaired.

use calamine::{Reader, Xlsx};
use serde_json::{Value, json};

use super::harness::Running;
use super::mcp::Client;
use crate::support::{Reply, Sandbox, Server, json_lines};

const PROGRAM: &str = r#"
@check("small", "total < 10")
schema Bill { total: Integer }
policy Tidy: Repair(full)
@correct(1)
agent Reader [openai/m]
pipeline P(text: String = "untidy") -> Bill: text |> Reader.read() requires Tidy
"#;
const WARNING: &str = "the result is flagged: the check `small` does not hold";

/// An untidy text gets a reply that is sent back, and then one that needs repair and breaks the check.
fn model() -> Server {
    Server::new(|request| match request.json().to_string() {
        sent if sent.contains("plenty") => Reply::text(r#"{"total": "12"}"#),
        sent if sent.contains("untidy") => Reply::text(r#"{"total": "plenty"}"#),
        _ => Reply::text(r#"{"total": 1}"#),
    })
}

#[track_caller]
fn has_remarks(result: &Value) {
    assert_eq!(
        json!([result["flags"], result["corrections"], result["repairs"]]),
        json!([["small"], 1, 1]),
        "{result}"
    );
}

#[test]
fn a_result_has_its_remarks_everywhere() {
    let model = model();
    let sandbox = Sandbox::with(PROGRAM).openai(&model);
    let result = sandbox.halo(&["run", "main.halo", "--json"]).exits(0).says(WARNING).json();
    has_remarks(&result);
    sandbox.halo(&["task", "watch", result["run"].as_str().unwrap()]).exits(0).says(WARNING);
    has_remarks(&sandbox.halo(&["task", "list", "--json"]).json()[0]);
    assert!(sandbox.halo(&["task", "list"]).stdout.contains("flagged: small"));
    sandbox.halo_with_stdin(&["repl", "main.halo"], "P('untidy')\n").exits(0).says(WARNING);

    let serving = Running::serve(&sandbox, &[]);
    has_remarks(&serving.post("/pipelines/P", &json!({})).is(200));
    let api = serving.get("/openapi.json").is(200);
    assert_eq!(api["components"]["schemas"]["halo-Task"]["properties"]["flags"]["type"], "array");

    let mut client = Client::start(&sandbox);
    has_remarks(&serde_json::from_str(client.call("P", "{}")["content"][1]["text"].as_str().unwrap()).unwrap());
    assert_eq!(client.call("P", r#"{"text": "clean"}"#)["content"].as_array().unwrap().len(), 1);
}

#[test]
fn a_batch_row_has_its_remarks_and_its_task_in_every_format() {
    let model = model();
    let sandbox = Sandbox::with(PROGRAM).openai(&model).file("rows.csv", "text\nuntidy\nclean\n");
    let batch = |output| sandbox.halo(&["run", "main.halo", "--input", "rows.csv", "--output", output]).exits(0);
    for output in ["out.jsonl", "out.csv", "out.xlsx"].repeat(2) {
        batch(output).says("of the completed: 1 flagged, 1 corrected, 1 repaired");
    }
    assert_eq!(model.requests().len(), 9);
    let traced = |run: &str| assert!(sandbox.halo(&["task", "trace", run]).exits(0).stdout.contains("untidy"));

    let whole = sandbox.read("out.jsonl");
    let rows = json_lines(&whole);
    has_remarks(&rows[0]);
    assert_eq!(rows[1], json!({ "row": 2, "status": "completed", "output": { "total": 1 }, "run": rows[1]["run"] }));
    traced(rows[0]["run"].as_str().unwrap());

    let csv = sandbox.read("out.csv");
    traced(csv.lines().nth(1).unwrap().strip_prefix("1,untidy,completed,12,small,,,1,1,").unwrap());

    let mut workbook: Xlsx<_> = calamine::open_workbook(sandbox.path("out.xlsx")).unwrap();
    let cells: Vec<_> = workbook.worksheet_range("results").unwrap()[1].iter().map(ToString::to_string).collect();
    assert_eq!(cells[4..9], ["small", "", "", "1", "1"]);
    traced(&cells[9]);

    // Halo 0.1.0 wrote no `run`.
    let earlier = regex::Regex::new(r#","run":"[^"]+""#).unwrap().replace_all(&whole, "");
    std::fs::write(sandbox.path("out.jsonl"), &*earlier).unwrap();
    batch("out.jsonl").says("2 kept");
    assert_eq!(sandbox.read("out.jsonl"), whole);
}
