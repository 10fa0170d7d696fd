use serde_json::json;

use super::{AWKWARD, from_suite, program};
use crate::support::{Outcome, Sandbox};

fn database(write: bool, stages: &str) -> Sandbox {
    program(&format!("PostgreSQL(Env.URL, write: {write})"), stages).env("URL", from_suite("HALO_TEST_POSTGRES"))
}

fn query(write: bool, sql: &str) -> Outcome {
    database(write, &format!("|> T.query(sql: {})", json!(sql))).run(&[])
}

#[test]
#[ignore = "needs PostgreSQL"]
fn values_come_back_exact() {
    let cases = [
        ("9223372036854775807::int8", "9223372036854775807"),
        ("-12345678901234567890.000012300::numeric", "-12345678901234567890.000012300"),
        ("ARRAY[0, 10000, 0.00001, 100000000.5, NULL]::numeric[]", "[0,10000,0.00001,100000000.5,null]"),
        ("0.1::float4", "0.1"),
        ("true", "true"),
        (r#"'{"n": 0.10000000000000000001}'::jsonb"#, r#"{"n":0.10000000000000000001}"#),
        ("'1999-12-31'::date", r#""1999-12-31""#),
        ("'2026-01-02 03:04:05.678+02'::timestamptz", r#""2026-01-02T01:04:05.678Z""#),
        ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#),
    ];
    for (sql, expected) in cases {
        query(false, &format!("SELECT {sql} AS v")).prints_exactly(&format!(r#"[{{"v":{expected}}}]"#));
    }
    for sql in ["'NaN'::numeric", "'inf'::float8", "1e30::numeric", "'infinity'::date", "'a'::bytea", "ARRAY[[1]]"] {
        query(false, &format!("SELECT {sql} AS v")).tool_fails("the column `v` cannot be read");
    }
    query(false, "SELECT 1 AS a, 2 AS a").tool_fails("two columns");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_object_is_upserted_into_a_new_table() {
    let sandbox =
        database(true, r#"|> T.insert(table: "people", key: ["id"]) |> T.query(sql: "SELECT * FROM people")"#);
    for name in ["Ada", "Grace"] {
        let row = format!(
            r#"{{"id":18446744073709551615,"Name":"{name}","on":true,"tags":["a"],"n":0.10000000000000000001,"no":null}}"#
        );
        sandbox.run_on(&row).prints_exactly(&format!("[{row}]"));
    }
    sandbox.run_on(r#"{"id":1,"age":3}"#).tool_fails(r#"column "age""#);
    sandbox.run_on(json!({ "id": 1, "n".repeat(64): 3 })).tool_fails("63 bytes");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_value_that_a_column_would_round_is_refused() {
    query(true, "CREATE TABLE prices (n numeric(5, 2), r real, i integer, a text[], d date)").exits(0);
    let sandbox = database(true, r#"|> T.insert(table: "public.prices") |> T.query(sql: "SELECT * FROM prices")"#);
    sandbox.run_on(r#"{"n":19.999}"#).tool_fails("would store 19.999 as 20.00");
    sandbox.run_on(r#"{"r":16777217}"#).tool_fails("would store 16777217");
    sandbox.run_on(r#"{"i":3.7}"#).tool_fails("3.7");
    let row = json!({ "n": 19.99, "r": 0.1, "i": 3, "a": AWKWARD, "d": "2026-01-02" });
    assert_eq!(sandbox.run_on(&row).output(), json!([row]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn names_and_values_stay_text() {
    let sandbox = database(true, r#"|> T.insert(table: x.name) |> T.query(sql: "SELECT $1 AS a", params: [x.name])"#);
    for text in AWKWARD.iter().filter(|text| !text.contains('.')) {
        assert_eq!(sandbox.run_on(json!({ "name": text, *text: 1 })).output(), json!([{ "a": text }]));
        let table = text.replace('"', "\"\"");
        assert_eq!(query(false, &format!("SELECT name FROM \"{table}\"")).output(), json!([{ "name": text }]));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_read_only_tool_changes_nothing() {
    query(true, "CREATE TABLE kept AS SELECT 1 AS a").exits(0);
    let writes = [
        "DELETE FROM kept",
        "WITH gone AS (DELETE FROM kept RETURNING a) SELECT * FROM gone",
        "COMMIT; DELETE FROM kept",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "COPY kept TO PROGRAM 'true'",
        "EXPLAIN ANALYZE DELETE FROM kept",
        "DO 'BEGIN DELETE FROM kept; END'",
    ];
    for sql in writes {
        assert_eq!(query(false, sql).code, Some(1), "{sql}");
    }
    assert_eq!(query(false, "SELECT * FROM kept").output(), json!([{ "a": 1 }]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_share_a_connection_and_none_of_its_settings() {
    let stages = r#"
        |> T.query(sql: "SELECT pg_backend_pid() AS pid, set_config('application_name', 'mine', false) AS name") as a
        |> T.query(sql: "SELECT pg_backend_pid() AS pid, current_setting('application_name') AS name") as b
        |> System.Value([a.0.pid == b.0.pid, b.0.name])"#;
    assert_eq!(database(true, stages).run(&[]).output(), json!([true, ""]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_as_the_url_asks_and_the_password_is_never_shown() {
    let (url, root) = (from_suite("HALO_TEST_POSTGRES"), from_suite("HALO_TEST_POSTGRES_ROOT"));
    let stages = r#"|> T.query(sql: "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")"#;
    let connect = |url: &str, options: &str| database(false, stages).env("URL", format!("{url}{options}")).run(&[]);
    let by_address = url.replace("localhost", "127.0.0.1");
    assert_eq!(connect(&url, "?sslmode=disable").output()[0]["ssl"], false);
    assert_eq!(connect(&url, "").output()[0]["ssl"], true);
    assert_eq!(connect(&url, "?sslmode=require&connect_timeout=9").output()[0]["ssl"], true);
    connect(&url, &format!("?sslmode=verify-full&sslrootcert={root}")).exits(0);
    connect(&by_address, &format!("?sslmode=verify-ca&sslrootcert={root}")).exits(0);
    connect(&by_address, &format!("?sslmode=verify-full&sslrootcert={root}")).tool_fails("certificate");
    connect(&url, "?sslmode=verify-full").tool_fails("certificate");
    connect(&url.replace("open-sesame", "wrong-word"), "").tool_fails("authentication failed");
    assert_eq!(query(false, "SELECT 'open-' || 'sesame' AS a").output()[0]["a"], "[masked]");
}
