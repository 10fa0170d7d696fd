use rusqlite::Connection;
use serde_json::json;

use super::{AWKWARD, program};
use crate::support::{Sandbox, Server, repo};

fn database(write: bool, schema: &str, stages: &str) -> Sandbox {
    let sandbox = program(&format!(r#"SQLite("app.db", write: {write})"#), stages);
    Connection::open(sandbox.path("app.db")).unwrap().execute_batch(schema).unwrap();
    sandbox
}

fn query(sql: &str) -> String {
    format!("|> T.query(sql: {})", json!(sql))
}

fn count(sandbox: &Sandbox, table: &str) -> i64 {
    let connection = Connection::open(sandbox.path("app.db")).unwrap();
    connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn an_object_comes_back_as_it_was_saved() {
    let row = r#"{"id":9223372036854775807,"price":19.99,"zip":"007","on":true,"none":null,"tags":["a",{"n":0.10000000000000000001}]}"#;
    let stages =
        r#"|> T.insert(table: "t") as saved |> T.query(sql: "SELECT * FROM t") as rows |> System.Value([saved, rows])"#;
    program(r#"SQLite("new/app.db", write: true)"#, stages).run_on(row).prints_exactly(&format!("[{row},[{row}]]"));
    program(r#"SQLite(":memory:", write: true)"#, stages).run_on(row).prints_exactly(&format!("[{row},[{row}]]"));
}

#[test]
fn a_key_makes_an_upsert_and_a_list_is_saved_whole_or_not_at_all() {
    let sandbox = database(true, "", r#"|> T.insert(table: "t", key: ["id"]) |> T.query(sql: "SELECT * FROM t")"#);
    sandbox.run_on(json!([{ "id": 1, "name": "a" }, { "id": 2, "name": "b" }])).exits(0);
    let rows = sandbox.run_on(json!({ "id": 1, "name": "c" })).output();
    assert_eq!(rows, json!([{ "id": 1, "name": "c" }, { "id": 2, "name": "b" }]));
    sandbox.run_on(json!([{ "id": 3 }, { "id": 4, "age": 5 }])).tool_fails("no column named age");
    sandbox.run_on(json!([{ "id": 5, "name": "a" }, { "id": 5, "name": "b" }])).tool_fails("rows 1 and 2 differ");
    sandbox.run_on(json!({ "name": "d" })).tool_fails("no value for its key `id`");
    assert_eq!(count(&sandbox, "t"), 2);
}

#[test]
fn names_and_values_stay_text() {
    let stages = r#"|> T.insert(table: x.name) |> T.query(sql: "SELECT $2 AS b, $1 AS a", params: [x.name, 2])"#;
    let sandbox = database(true, "CREATE TABLE t (a)", stages);
    for text in AWKWARD {
        assert_eq!(sandbox.run_on(json!({ "name": text, *text: 1 })).output(), json!([{ "b": 2, "a": text }]));
        assert_eq!(count(&sandbox, &format!("\"{}\"", text.replace('"', "\"\""))), 1);
    }
    assert_eq!(count(&sandbox, "t"), 0);
}

#[test]
fn a_value_that_would_change_is_refused() {
    let sandbox = database(true, "CREATE TABLE t (n INTEGER, r REAL, s TEXT)", r#"|> T.insert(table: "t")"#);
    sandbox.run_on(r#"{"n":"007"}"#).tool_fails(r#"would store "007" as 7"#);
    sandbox.run_on(r#"{"n":"7"}"#).tool_fails(r#"would store "7" as 7"#);
    sandbox.run_on(r#"{"s":7}"#).tool_fails(r#"would store 7 as "7""#);
    sandbox.run_on(r#"{"s":true}"#).tool_fails(r#"would store true as "1""#);
    sandbox.run_on(r#"{"r":9007199254740993}"#).tool_fails("would store 9007199254740993");
    sandbox.run_on(r#"{"s":"a","S":"b"}"#).tool_fails("would store");
    sandbox.run_on(r#"{"n":18446744073709551615}"#).tool_fails("cannot hold");
    sandbox.run_on(r#"{"r":0.10000000000000000001}"#).tool_fails("cannot hold");
    assert_eq!(count(&sandbox, "t"), 0);
    sandbox.run_on(r#"{"n":true,"r":3,"s":["a"]}"#).exits(0);
}

#[test]
fn a_result_that_json_cannot_hold_is_refused() {
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT hex(zeroblob(500000)) AS a FROM n";
    let cases = [
        ("SELECT 1 AS a, 2 AS a", "two columns are named `a`"),
        ("SELECT x'00' AS b", "BLOB"),
        ("SELECT 1e999 AS c", "no number"),
        ("SELECT ?", "the statement takes 1"),
        (endless, "limit of 32 MiB"),
    ];
    for (sql, reason) in cases {
        database(false, "CREATE TABLE t (a)", &query(sql)).run(&[]).tool_fails(reason);
    }
    program(r#"SQLite("gone.db")"#, &query("SELECT 1")).run(&[]).tool_fails("cannot open");
}

#[test]
fn a_read_only_tool_changes_nothing() {
    let schema = "CREATE TABLE t (a); INSERT INTO t VALUES (1)";
    let writes = [
        "DELETE FROM t",
        "WITH x AS (SELECT 1) DELETE FROM t RETURNING a",
        "SELECT 1; DELETE FROM t",
        "ATTACH 'other.db' AS other",
        "ATTACH 'other' || '.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA user_version = 7",
        "CREATE TEMP TABLE u (a)",
    ];
    for sql in writes {
        let sandbox = database(false, schema, &query(sql));
        let before = std::fs::read(sandbox.path("app.db")).unwrap();
        assert_eq!(sandbox.run(&[]).code, Some(1), "{sql}");
        assert!(
            std::fs::read(sandbox.path("app.db")).unwrap() == before && !sandbox.path("other.db").exists(),
            "{sql}"
        );
    }
    assert_eq!(database(false, schema, &query("PRAGMA table_info(t);")).run(&[]).output()[0]["name"], "a");
    let sandbox = database(true, schema, &query("DELETE FROM t RETURNING a"));
    assert_eq!((sandbox.run(&[]).output(), count(&sandbox, "t")), (json!([{ "a": 1 }]), 0));
}

#[test]
fn the_example_saves_one_row_however_often_it_runs() {
    let source = std::fs::read_to_string(repo("examples/53-save-to-database.halo")).unwrap();
    let server = Server::replies(&[r#"{"name": "Ada", "age": 34, "isActive": true, "tags": ["climbing"]}"#; 2]);
    let sandbox = Sandbox::with(&source.replace("out/profiles.db", "app.db")).openai(&server);
    for _ in 0..2 {
        assert_eq!(sandbox.run(&[]).output()["tags"], json!(["climbing"]));
    }
    assert_eq!(count(&sandbox, "profiles WHERE age = 34 AND isActive"), 1);
}

#[test]
fn parallel_inserts_all_arrive() {
    let source = r#"
        tool T : SQLite("app.db", write: true)
        pipeline Save(n: Integer): { n: n } |> T.insert(table: "t")
        pipeline Main(x: Array<Integer>): x |* each(n in x, concurrency: 16) => Save(n)"#;
    let sandbox = Sandbox::with(source);
    sandbox.run_on(json!((0..32).collect::<Vec<_>>())).exits(0);
    assert_eq!(count(&sandbox, "t"), 32);
}

#[test]
fn a_timeout_stops_a_query_that_never_ends() {
    let endless = query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n");
    let source = format!("tool T : SQLite(\":memory:\")\n@timeout(300ms) pipeline Main(): 0 {endless}");
    Sandbox::with(&source).run(&[]).error("TimeoutError");
}

#[test]
fn a_misspelt_column_in_double_quotes_is_not_a_string() {
    let schema = "CREATE TABLE p (email TEXT); INSERT INTO p VALUES ('ada@example.org')";
    let statements = [
        r#"SELECT "emial" AS e FROM p"#,
        r#"SELECT email FROM p WHERE "emial" = 'ada@example.org'"#,
        r#"DELETE FROM p WHERE "emial" IS NOT NULL"#,
        r#"UPDATE p SET email = lower("emial")"#,
        r#"CREATE UNIQUE INDEX one_each ON p ("emial")"#,
    ];
    for sql in statements {
        database(true, schema, &query(sql)).run(&[]).tool_fails("no such column");
    }
    let rows = database(false, schema, &query(r#"SELECT "email" AS e FROM p"#)).run(&[]).output();
    assert_eq!(rows, json!([{ "e": "ada@example.org" }]));
}
