//! The store's file: sharing it, its faults, its versions, and what it must not hold.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use halo_check::ir::SourceFile;
use serde_json::json;

use super::*;

/// Whether any file of the store has this text in it.
pub fn holds(sandbox: &Sandbox, text: &str) -> bool {
    let mut files =
        sandbox.path("data").read_dir().unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    files.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[test]
fn many_processes_make_and_share_one_store() {
    let rows: String = (0..300).map(|n| format!("{{\"n\": {n}}}\n")).collect();
    let sandbox = Sandbox::with("pipeline Main(n: Integer): n |> System.Sleep(1ms)").file("rows.jsonl", rows);
    let batches = ["a", "b"]
        .map(|output| Running::start(&sandbox, &["run", "main.halo", "--input", "rows.jsonl", "--output", output]));
    let runs: Vec<_> = (0..8).map(|_| Running::start(&sandbox, &["run", "main.halo", "--arg", "n=1"])).collect();
    runs.into_iter().chain(batches).for_each(|running| drop(running.wait().exits(0)));
    assert_eq!(tasks(&sandbox).iter().filter(|task| task["status"] == "completed").count(), 608);
    assert_eq!(sandbox.path("data/owners").read_dir().unwrap().count(), 0);
}

#[test]
fn only_its_owner_can_read_the_store() {
    let sandbox = Sandbox::with("pipeline Main(): 1");
    sandbox.run(&[]).exits(0);
    for path in ["data", "data/halo.db", "data/halo.db-wal"] {
        assert_eq!(sandbox.path(path).metadata().unwrap().permissions().mode() & 0o077, 0, "{path}");
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_a_clear_error_before_any_call() {
    let model = Server::new(shout);
    let sandbox = Sandbox::with(SHOUT).openai(&model).env("HALO_DATA_DIR", "main.halo/data");
    sandbox.run(&["--arg", "word=w"]).exits(1).says("cannot use the store in `main.halo/data` (HALO_DATA_DIR)");
    assert_eq!(model.requests().len(), 0);
    assert_eq!(sandbox.run(&["--arg", "word=w", "--no-record"]).output(), "W");
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_task_can_be_resumed() {
    let model = Server::new(|_| Reply::text(&"long ".repeat(200_000)));
    let sandbox = Sandbox::with(SHOUT).openai(&model);
    let mut command = sandbox.command(&["run", "main.halo", "--arg", "word=w"]);
    // SAFETY: both calls are safe between fork and exec. No file may then grow past the limit.
    let limited = unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 500_000, rlim_max: 500_000 });
            Ok(())
        })
    };
    let outcome = Outcome::from(limited.output().unwrap()).exits(1).says("cannot use the store").says("full");
    assert_eq!(outcome.stdout, "");
    assert_eq!(tasks(&sandbox)[0]["status"], "interrupted");
    resume(&sandbox, &newest(&sandbox), None).exits(0);
}

#[test]
fn a_newer_or_foreign_store_is_refused_untouched() {
    let sandbox = Sandbox::with("pipeline Main(): 1");
    sandbox.run(&[]).exits(0);
    database(&sandbox).pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(sandbox.path("data/halo.db")).unwrap();
    for command in [&["run", "main.halo"][..], &["task", "list"], &["task", "prune"], &["health-check"]] {
        sandbox.halo(command).exits(1).says("a newer Halo wrote it in format 99");
    }
    assert!(std::fs::read(sandbox.path("data/halo.db")).unwrap() == before);

    let text = "someone's notes\n".repeat(100);
    let sandbox = Sandbox::with("pipeline Main(): 1").file("data/halo.db", &text);
    sandbox.run(&[]).exits(1).says("not a database");
    assert_eq!(sandbox.read("data/halo.db"), text);
}

#[test]
fn no_key_and_no_redacted_text_is_stored() {
    let source = r#"
        tool Api : REST(Env.API, apiKey: Env.API_KEY)
        policy Private: Redact(Email)
        agent A [openai/gpt-5.6-luna] equips Api requires Private
        pipeline Main() -> String: "x" |> A.prompt("Go.", tools: [Api])"#;
    let refusal = json!({ "error": { "message": "sk-test-key-0123456789 is not valid" } });
    let replies =
        [Reply::tool_call("get", r#"{"path": "cy@example.com"}"#), Reply::text("Mail ada@example.com today.")];
    let model = Server::script(replies.into_iter().chain([Reply::json(401, &refusal)]));
    let api = Server::new(|request| Reply::json(200, &json!([request.headers["authorization"], "bob@example.com"])));
    let sandbox = Sandbox::with(source).openai(&model).env("API", api.url()).env("API_KEY", "tool-key-9876543210");
    sandbox.run(&[]).exits(0);
    sandbox.run(&[]).error("ProviderError");
    assert!(api.requests().len() == 1 && holds(&sandbox, "today.") && holds(&sandbox, "is not valid"));
    for secret in
        ["sk-test-key-0123456789", "tool-key-9876543210", "ada@example.com", "bob@example.com", "cy@example.com"]
    {
        assert!(!holds(&sandbox, secret), "{secret}");
    }
}

/// Every later version has to pass this with the fixture as it is.
#[test]
fn a_store_of_format_1_is_read_replayed_and_resumed() {
    let sandbox = Sandbox::new().file("data/halo.db", "");
    database(&sandbox)
        .execute_batch(&std::fs::read_to_string(crate::support::repo("tests/tasks/store-format-1.sql")).unwrap())
        .unwrap();
    let all = tasks(&sandbox);
    let statuses: Vec<_> = all.iter().map(|task| task["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["queued", "paused", "halted", "failed", "completed", "completed"]);
    assert_eq!(all[5]["output"], json!({ "n": 3 }));
    assert!(sandbox.halo(&["task", "trace", &id_of(&all[5])]).exits(0).stdout.contains("StrToInt at $.n"));
    let report = sandbox.halo(&["health-check", "--export", "json"]).json();
    assert_eq!([&report["totals"]["runs"], &report["totals"]["coercions"]], [5, 1]);

    sandbox.halo(&["task", "replay", &id_of(&all[2])]).exits(3);
    assert_eq!(resume(&sandbox, &id_of(&all[1]), Some("true")).output(), json!({ "order": 7 }));
    resume(&sandbox, &id_of(&all[0]), None).exits(4);
}

/// Release 0.1.0 stored these tasks, of a program that the checker refuses.
fn with_old_store(server: &Server) -> Sandbox {
    let sandbox = Sandbox::new().file("data/halo.db", "").openai(server);
    database(&sandbox).execute_batch(include_str!("store-refused-program.sql")).unwrap();
    sandbox
}

#[test]
fn tasks_of_a_refused_program_replay_and_resume_with_the_meaning_they_began_with() {
    let server = Server::new(|_| Reply::text(r#"{"text": "new"}"#));
    let sandbox = with_old_store(&server);
    let [queued, paused, completed] = <[_; 3]>::try_from(tasks(&sandbox)).unwrap().map(|task| id_of(&task));
    let result = |text: &str| json!([text, { "id": 1 }]);
    assert_eq!(sandbox.halo(&["task", "replay", &completed, "--json"]).output(), result("null old old"));
    assert_eq!(server.requests().len(), 0);
    assert_eq!(resume(&sandbox, &paused, Some("true")).output(), result("null old new"));
    assert_eq!(server.requests().len(), 1);
    resume(&sandbox, &queued, None).exits(4);
    assert_eq!(resume(&sandbox, &queued, Some("true")).output(), result("null new new"));
    assert_eq!(sandbox.halo(&["task", "replay", &queued, "--json"]).output(), result("null new new"));
}

#[test]
fn sources_of_a_refused_program_keep_their_json_and_start_no_new_run() {
    let sandbox = with_old_store(&Server::replies(&[]));
    let stored: String = database(&sandbox).query_row("SELECT files FROM sources", [], |row| row.get(0)).unwrap();
    let files: Vec<SourceFile> = serde_json::from_str(&stored).unwrap();
    // A Temporal history names its program by a digest of this text.
    assert_eq!(serde_json::to_string(&files).unwrap(), stored);
    sandbox.file("main.halo", &files[0].text).run(&[]).says("H0409").says("H0410").says("H0411").says("H0504");
}

#[test]
fn a_task_that_is_stored_today_keeps_todays_meaning() {
    let sandbox = Sandbox::with(r#"pipeline Main(title: String?): "[{{title}}]""#);
    assert_eq!(resume(&sandbox, &create(&sandbox, &[]), None).output(), "[]");
}
