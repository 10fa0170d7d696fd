//! What `Redact` and `Block` hide is in no file of the store once its task has ended.

use serde_json::json;

use super::*;

const SSN: &str = "123-45-6789";
const TEXT: &str = "text=My number is 123-45-6789.";

/// `stages` follow the call of an agent that has `rule`.
fn guarded(rule: &str, stages: &str) -> (Sandbox, Server) {
    let model = Server::new(|_| Reply::text("noted"));
    let source = format!(
        "policy Safe: {rule}\nagent A [openai/gpt-5.6-luna] requires Safe\n\
         pipeline Main(text: String) -> String: text |> A.prompt() {stages}"
    );
    (Sandbox::with(&source).openai(&model), model)
}

#[test]
fn an_argument_is_gone_and_the_task_still_replays() {
    let (sandbox, _model) = guarded("Redact(PII)", r#"|> System.Print("seen {{text}}")"#);
    assert_eq!(sandbox.run(&["--arg", TEXT]).says(SSN).output(), "noted");
    assert!(!holds(&sandbox, SSN));
    let id = newest(&sandbox);
    assert!(trace(&sandbox, &id).iter().any(|event| event["text"] == "seen My number is [REDACTED:SSN]."));
    assert_eq!(sandbox.halo(&["task", "replay", &id, "--json"]).output(), "noted");
}

#[test]
fn it_is_gone_however_the_task_ends() {
    let (sandbox, _model) = guarded("Block(SSN)", "");
    sandbox.run(&["--arg", TEXT]).error("PolicyViolation");
    assert!(!holds(&sandbox, SSN));

    let (sandbox, _model) = guarded("Redact(SSN)", r#"|> System.Fail("no match for {{text}}")"#);
    sandbox.run(&["--arg", TEXT]).says(SSN).error("EvaluationError");
    assert!(!holds(&sandbox, SSN));

    let (sandbox, _model) = guarded("Redact(SSN)", r#"|! yield("File {{text}}?")"#);
    for id in [create(&sandbox, &["--arg", TEXT]), id_of(&sandbox.run(&["--arg", TEXT]).exits(4).json())] {
        assert!(holds(&sandbox, SSN));
        sandbox.halo(&["task", "cancel", &id]).exits(0);
    }
    assert!(!holds(&sandbox, SSN));
}

#[test]
fn a_paused_task_keeps_what_its_write_needs_and_loses_answers_and_results_too() {
    let hook = Server::new(|_| Reply::json(200, &json!({ "owner": "bob@example.com" })));
    let stages = r#"|! yield("File {{text}}?") as verdict |> Hook.send(text: text, note: verdict.text) |> System.Value("filed")
        tool Hook : POST(Env.HOOK)"#;
    let (sandbox, _model) = guarded("Redact(PII)", stages);
    let sandbox = sandbox.env("HOOK", hook.url());
    let id = id_of(&sandbox.run(&["--arg", TEXT]).exits(4).json());
    assert_eq!(resume(&sandbox, &id, Some(r#"{"approved": true, "text": "ask ada@example.com"}"#)).output(), "filed");
    assert_eq!(
        hook.requests()[0].json(),
        json!({ "text": "My number is 123-45-6789.", "note": "ask ada@example.com" })
    );
    for private in [SSN, "ada@example.com", "bob@example.com"] {
        assert!(!holds(&sandbox, private), "{private}");
    }
    sandbox.halo(&["task", "replay", &id]).exits(1).says("was removed from it when it ended");
}

#[test]
fn digits_that_only_the_prompt_gives_away_are_gone_too() {
    let model = Server::new(|_| Reply::text("noted"));
    let source = r#"policy Safe: Redact(SSN)
        agent A [openai/gpt-5.6-luna] requires Safe
        pipeline Main(n: Integer, order: Integer):
          |> A.prompt("SSN: {{n}}, about order {{order}}") |> System.Print("filed {{n}}")"#;
    let sandbox = Sandbox::with(source).openai(&model);
    sandbox.run(&["--arg", "n=123456789", "--arg", "order=234567891"]).exits(0);
    assert!(!holds(&sandbox, "123456789") && holds(&sandbox, r#""order":234567891"#));
    trace(&sandbox, &newest(&sandbox));
}

#[test]
fn no_row_of_a_batch_is_left_behind_as_rows_move_between_pages() {
    let (sandbox, _model) = guarded("Redact(Email)", r#"|! yield("File {{text}}?")"#);
    let row =
        |n: usize| format!("{}\n", json!({ "text": format!("{} user{n}@hidden.example", "x".repeat(n * 37 % 900)) }));
    let sandbox = sandbox.file("rows.jsonl", (0..24).map(row).collect::<String>());
    let batch = ["run", "main.halo", "--input", "rows.jsonl", "--output", "out.jsonl"];
    sandbox.halo(&batch).exits(4);
    tasks(&sandbox).iter().for_each(|task| drop(resume(&sandbox, &id_of(task), Some("true")).exits(0)));
    assert!(!holds(&sandbox, "@hidden.example"));

    let (sandbox, _model) = guarded("Redact(Email)", "");
    let sandbox = sandbox.file("rows.jsonl", (0..300).map(row).collect::<String>());
    sandbox.halo(&batch).exits(0);
    assert!(!holds(&sandbox, "@hidden.example"));
}

#[test]
fn what_a_reader_keeps_in_the_log_is_erased_by_the_next_process() {
    for (rule, command) in
        [("Redact(SSN)", &["task", "list"][..]), ("MaxWords(9)", &["task", "prune", "--older-than", "0s"])]
    {
        let (sandbox, _model) = guarded(rule, "");
        tasks(&sandbox);
        let reader = database(&sandbox);
        reader.execute_batch("BEGIN; SELECT count(*) FROM tasks").unwrap();
        sandbox.run(&["--arg", TEXT]).exits(0);
        sandbox.halo(command).exits(0);
        reader.execute_batch("COMMIT").unwrap();
        tasks(&sandbox);
        assert!(!holds(&sandbox, SSN), "{rule}");
    }
}

#[test]
fn a_task_that_was_stored_with_no_precautions_is_cleared_as_well() {
    let (sandbox, _model) = guarded("Redact(SSN)", r#"|! yield("File {{text}}?")"#);
    let id = id_of(&sandbox.run(&["--arg", TEXT]).exits(4).json());
    // As Halo 0.1.0 would have left it, with copies on free pages.
    let unguarded = "PRAGMA secure_delete = OFF;
        UPDATE journal SET events = ltrim(events), entries = ltrim(entries);
        CREATE TABLE copy AS SELECT printf('%.*c', 50000, ' ') || questions || printf('%.*c', 50000, ' ') FROM tasks;
        DROP TABLE copy";
    database(&sandbox).execute_batch(unguarded).unwrap();
    resume(&sandbox, &id, Some("true")).exits(0);
    assert!(!holds(&sandbox, SSN));
}
