//! `halo decode`.

use serde_json::json;

use crate::support::{Outcome, Sandbox};

const PROGRAM: &str = r#"
schema Person { name: String, age: Integer }
policy Mend: Repair(full, tolerance: 1)
policy Private: Redact(Email) & MaxWords(4)
"#;

fn decode(args: &[&str], reply: impl AsRef<[u8]>) -> Outcome {
    Sandbox::with(PROGRAM).halo_with_stdin(&[&["decode", "main.halo"], args].concat(), reply)
}

#[test]
fn the_value_goes_to_stdout_and_the_changes_to_stderr() {
    let outcome = decode(&["Person", "--policy", "Mend"], "Sure: {\"age\": \"36\", \"name\": 'Ada'}").exits(0);
    assert_eq!(outcome.stdout, "{\n  \"name\": \"Ada\",\n  \"age\": 36\n}\n");
    let changes =
        "changed: $: prose (extract)\nchanged: $.name: single_quotes (tolerant)\nchanged: $.age: StrToInt (semantic)\n";
    assert_eq!(outcome.stderr, changes);
}

#[test]
fn json_is_a_runs_summary_with_the_changes() {
    let outcome = decode(&["Any", "--policy", "Mend", "--json"], "[18446744073709551615, 0.10,]").exits(0);
    let changes = r#"[{"stage":"repair","transform":"trailing_comma","path":"$"}]"#;
    assert_eq!(
        outcome.stdout,
        format!("{{\"status\":\"completed\",\"output\":[18446744073709551615,0.10],\"changes\":{changes}}}\n")
    );
    let many = format!("[{}0]", "'a',".repeat(130));
    assert_eq!(decode(&["Any", "--policy", "Mend", "--json"], many).json()["unlisted_changes"], 30);
}

#[test]
fn with_no_policy_the_reply_is_read_strictly() {
    let reply = r#"{"name": "Ada", "age": "36"}"#;
    let error = decode(&["Person", "--json"], reply).error("SchemaValidationError");
    assert_eq!(error["issues"], json!([{"path": "$.age", "expected": "Integer", "found": "the string \"36\""}]));
    assert_eq!(decode(&["Person"], reply).exits(1).says("$.age").says("`Repair(full)`").stdout, "");
    assert_eq!(decode(&["Integer", "--json"], "\u{feff}36\r\n").output(), 36);
}

#[test]
fn the_policys_checks_and_screens_apply() {
    assert_eq!(decode(&["String", "--policy", "Private"], "Ask ada@example.org").stdout, "Ask [REDACTED:Email]\n");
    decode(&["String", "--policy", "Private", "--json"], "a b c d e").error("PolicyViolation");
}

#[test]
fn a_wrong_name_is_wrong_usage() {
    decode(&["Persn"], "").exits(2).says("no type `Persn`").says("did you mean `Person`?");
    decode(&["Person", "--policy", "Careful"], "").exits(2).says("no policy `Careful`").says("Mend, Private");
}

#[test]
fn input_that_is_not_text_or_too_long_is_refused() {
    decode(&["Any"], b"\xff\xfe{\0}\0").exits(1).says("not UTF-8");
    decode(&["Any"], vec![b' '; (32 << 20) + 1]).exits(1).says("limit of 32 MiB");
}
