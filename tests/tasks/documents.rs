//! The bytes of documents in the store.

use super::*;

/// The comment is in the file's bytes, and not in its text.
const PAGE: &str = "<p>Pay ada@example.com</p><!-- only in the bytes -->";
const ASK: &str = r#"pipeline Main(scan: Document) -> String: scan.name |! yield("Pay?") |> System.Value(scan.text)"#;
const YES: Option<&str> = Some(r#"{"approved": true}"#);

fn stored(sandbox: &Sandbox) -> Vec<String> {
    let db = database(sandbox);
    let mut query = db.prepare("SELECT CAST(bytes AS TEXT) FROM documents").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn pause(sandbox: &Sandbox) -> String {
    id_of(&sandbox.run(&["--arg", "scan=@a.html"]).exits(4).json())
}

#[test]
fn bytes_are_stored_once_and_pruned_with_their_last_task() {
    let sandbox = Sandbox::with(ASK).file("a.html", PAGE);
    let (queued, paused) = (create(&sandbox, &["--arg", "scan=a.html"]), pause(&sandbox));
    std::fs::remove_file(sandbox.path("a.html")).unwrap();
    assert_eq!(stored(&sandbox), [PAGE]);
    assert_eq!(resume(&sandbox, &paused, YES).output(), "Pay ada@example.com");
    sandbox.halo(&["task", "prune", "--older-than", "0s"]).exits(0).says("removed 1 task");
    assert_eq!(stored(&sandbox), [PAGE]);
    sandbox.halo(&["task", "cancel", &queued]).exits(0);
    sandbox.halo(&["task", "prune", "--older-than", "0s"]).exits(0);
    assert!(!holds(&sandbox, "only in the bytes"));
}

#[test]
fn what_a_tool_opens_is_stored_too() {
    let source = r#"tool Files : Workspace(".")
        pipeline Main() -> String: Files.open("a.html") |> System.Value(current.text)"#;
    let sandbox = Sandbox::with(source).file("a.html", PAGE);
    assert_eq!(sandbox.run(&[]).output(), "Pay ada@example.com");
    assert_eq!(stored(&sandbox), [PAGE]);
}

#[test]
fn another_process_shows_a_model_a_picture_whose_file_is_gone() {
    let source = "agent A [openai/gpt-5.6-luna]\npipeline Main(scan: Document) -> String: scan |> A.describe()";
    let server = Server::new(|_| Reply::text("a table"));
    let picture = std::fs::read(crate::support::repo("tests/documents/fixtures/scan.png")).unwrap();
    let sandbox = Sandbox::with(source).openai(&server).env("PATH", "").file("a.png", picture);
    let id = create(&sandbox, &["--arg", "scan=a.png"]);
    std::fs::remove_file(sandbox.path("a.png")).unwrap();
    assert_eq!(resume(&sandbox, &id, None).output(), "a table");
    assert!(server.requests()[0].json().to_string().contains("data:image/png;base64,"));
}

#[test]
fn a_private_task_leaves_no_bytes_that_no_other_task_needs() {
    let source = r#"policy Safe: Redact(Email)
        agent A [openai/gpt-5.6-luna] requires Safe
        pipeline Main(scan: Document) -> String: scan.name |! yield("Pay?") |> A.prompt(input: scan)"#;
    let server = Server::new(|_| Reply::text("noted"));
    let sandbox = Sandbox::with(source).openai(&server).file("a.html", PAGE);
    let (first, second) = (pause(&sandbox), pause(&sandbox));
    assert_eq!(resume(&sandbox, &first, YES).output(), "noted");
    assert_eq!(stored(&sandbox), [PAGE]);
    sandbox.halo(&["task", "cancel", &second]).exits(0);
    assert!(!holds(&sandbox, "only in the bytes") && !holds(&sandbox, "ada@example.com"));
}

#[test]
fn a_store_of_format_1_keeps_every_row_and_takes_documents() {
    let sandbox = Sandbox::with(ASK).file("a.html", PAGE).file("data/halo.db", "");
    let fixture = std::fs::read_to_string(crate::support::repo("tests/tasks/store-format-1.sql")).unwrap();
    database(&sandbox).execute_batch(&fixture).unwrap();
    let rows = |table: &str| -> Vec<Vec<rusqlite::types::Value>> {
        let db = database(&sandbox);
        let mut query = db.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let width = query.column_count();
        query
            .query_map([], |row| (0..width).map(|column| row.get(column)).collect())
            .unwrap()
            .map(Result::unwrap)
            .collect()
    };
    let tables = ["sources", "setups", "tasks", "journal", "requests", "batches", "batch_rows", "series", "counts"];
    let before = tables.map(rows);
    assert_eq!(tasks(&sandbox).len(), before[2].len());
    assert_eq!(tables.map(rows), before);
    pause(&sandbox);
    assert_eq!(stored(&sandbox), [PAGE]);
}
