//! `yield`, `listen` and `ApproveTools`.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;

use serde_json::json;

use super::*;

#[test]
fn a_pause_prints_the_command_that_resumes_it_from_any_folder() {
    let model = Server::new(shout);
    let source = r#"
        use "./agents.halo" { Shouter }
        pipeline Main() -> String:
          "draft" |! yield("Send it?", [current]) as verdict |> Shouter.prompt("<<{{verdict.text}}>>")"#;
    let sandbox = Sandbox::new()
        .file("app/main.halo", source)
        .file("app/agents.halo", "agent Shouter [lab/model]")
        .file("app/halo.toml", format!("[providers.lab]\nbase_url = \"{}/v1\"", model.url()))
        .file("elsewhere/empty", "");
    let paused = sandbox.halo(&["run", "app/main.halo"]).exits(4).says("Send it?").says("draft");
    let id = newest(&sandbox);
    assert_eq!(paused.says(&format!("halo task resume {id} --answer")).stdout, "");

    // The run keeps its sources.
    std::fs::remove_file(sandbox.path("app/agents.halo")).unwrap();
    let mut command =
        sandbox.command(&["task", "resume", &id[28..], "--answer", r#"{"approved": true, "text": "ok"}"#]);
    let resumed = Outcome::from(command.current_dir(sandbox.path("elsewhere")).output().unwrap());
    assert_eq!(resumed.exits(0).stdout, "OK\n");
}

#[test]
fn a_wrong_answer_is_refused_before_it_is_stored() {
    let sandbox = Sandbox::with("pipeline Main(): 1 |! yield(\"go?\")");
    let id = id_of(&sandbox.run(&[]).exits(4).json());
    resume(&sandbox, &id, Some(r#"{"aproved": true}"#)).exits(2).says("no `aproved`");
    resume(&sandbox, &id, Some(r#"{"approved": tru"#)).exits(2).says("not JSON");
    resume(&sandbox, &id, None).exits(4);
    assert_eq!(names(&trace(&sandbox, &id)), ["task_started", "task_paused"]);
    assert_eq!(resume(&sandbox, &id, Some("no")).exits(3).json()["reason"], "not approved: no");
    resume(&sandbox, &id, Some("yes")).exits(1).says("waits for no answer");
}

const NESTED: &str = r#"
pipeline Ask(name: String) -> String:
  name |! yield("about {{name}}?") as verdict |> System.Value(verdict.text)
pipeline Both(name: String) -> Array<String>:
  name |* { Ask("{{name}}1"), Ask("{{name}}2") }
pipeline Main():
  ["a", "b"] |* each(name in current) => Both(name)
"#;

#[test]
fn questions_inside_fan_out_and_each_are_answered_one_at_a_time_in_order() {
    let sandbox = Sandbox::with(NESTED);
    let mut outcome = sandbox.run(&[]).says("3 more questions");
    let id = newest(&sandbox);
    for name in ["a1", "a2", "b1", "b2"] {
        outcome.exits(4).says(&format!("paused: about {name}?"));
        assert_eq!(tasks(&sandbox)[0]["questions"][0]["yield"]["message"], format!("about {name}?"));
        outcome = resume(&sandbox, &id, Some(&format!(r#"{{"text": "for {name}"}}"#)));
    }
    assert_eq!(outcome.output(), json!([["for a1", "for a2"], ["for b1", "for b2"]]));
    assert_eq!(names(&trace(&sandbox, &id)).iter().filter(|name| **name == "answered").count(), 4);
}

#[test]
fn an_awaited_event_keeps_every_digit() {
    let sandbox =
        Sandbox::with("pipeline Main(): 1 ~> listen(Bank.Paid) as paid |! yield(\"go?\") |> System.Value(paid)");
    let id = id_of(&sandbox.run(&[]).exits(4).says("Bank.Paid").json());
    resume(&sandbox, &id, Some(r#"{"sum": 0.10000000000000000000001}"#)).exits(4);
    assert!(resume(&sandbox, &id, Some("true")).exits(0).stdout.contains(r#"{"sum":0.10000000000000000000001}"#));
}

#[test]
fn an_approved_tool_call_runs_once_and_the_conversation_goes_on() {
    let source = r#"
        tool Hook : POST(Env.HOOK)
        policy Careful: ApproveTools("Hook.*")
        agent A [openai/gpt-5.6-luna] equips Hook requires Careful
        pipeline Main() -> String: "x" |> A.prompt("Go.", tools: [Hook])"#;
    let model = Server::script([Reply::tool_call("post", "{}"), Reply::text("sent")]);
    let hook = Server::new(|_| Reply::json(200, &json!({ "ok": true })));
    let sandbox = Sandbox::with(source).openai(&model).env("HOOK", hook.url());
    let id = id_of(&sandbox.run(&[]).exits(4).says("may `A` call `Hook.post`").json());
    assert_eq!(hook.requests().len(), 0);
    assert_eq!(resume(&sandbox, &id, Some("true")).output(), "sent");
    assert_eq!((hook.requests().len(), model.requests().len()), (1, 2));
}

#[test]
fn another_process_can_answer_while_a_branch_is_still_working() {
    let source = r#"
        agent A [openai/gpt-5.6-luna]
        pipeline Ask() -> String: "x" |! yield("go?") as verdict |> A.prompt("<<{{verdict.text}}>>")
        pipeline Main(): "x" |* { Ask(), A.prompt("<<slow>>") }"#;
    let gate = Gate::default();
    let model = gate.server(|word| word == "slow");
    let sandbox = Sandbox::with(source).openai(&model);
    let running = Running::start(&sandbox, &["run", "main.halo", "--json"]);
    until_asked(&model, 1);
    let answering = Running::start(&sandbox, &["task", "resume", &newest(&sandbox), "--json", "--answer", "yes"]);
    until_asked(&model, 2);
    gate.open();
    assert_eq!(running.wait().output(), json!(["YES", "SLOW"]));
    assert_eq!(answering.wait().output(), json!(["YES", "SLOW"]));
}

#[test]
fn on_a_terminal_halo_asks_and_an_empty_line_leaves_the_question_open() {
    let (mut master, mut slave) = (0, 0);
    // SAFETY: both descriptors are new, and each is given to one `File`.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(
            libc::openpty(&mut master, &mut slave, std::ptr::null_mut(), std::ptr::null_mut(), std::ptr::null_mut()),
            0
        );
        (File::from_raw_fd(master), File::from_raw_fd(slave))
    };
    let sandbox = Sandbox::with(NESTED);
    let mut command = sandbox.command(&["run", "main.halo", "--json"]);
    let running = Running(Some(command.stdin(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap()));
    drop(command);
    for (shown, typed) in [("a1?", "{oops"), ("not JSON", "one"), ("a2?", "two"), ("b1?", ""), ("b2?", "four")] {
        let mut screen = Vec::new();
        while !screen.ends_with(b"later): ") {
            let mut byte = [0];
            keyboard.read_exact(&mut byte).unwrap();
            screen.extend(byte);
        }
        assert!(String::from_utf8_lossy(&screen).contains(shown), "{}", String::from_utf8_lossy(&screen));
        writeln!(keyboard, "{typed}").unwrap();
    }
    let id = id_of(&running.wait().exits(4).json());
    assert_eq!(resume(&sandbox, &id, Some("three")).output(), json!([["one", "two"], ["three", "four"]]));
}
