//! `halo prompt`.

use serde_json::json;

use crate::support::{Sandbox, Server};

const PROGRAM: &str = r#"
    schema Mood { happy: Boolean }
    tool Shell : Bash()
    tool Orch : Signals(mark_done)
    policy Private: Redact(Email) & Structured(auto)
    @correct(1)
    agent Judge [openai/m] system "Be fair." equips Orch requires Private
    agent Coder [claude/cli]

    pipeline Main(mail: String) -> String:
      mail
        |> Judge.prompt("Judge it.", tools: [Orch], examples([{ input: "Yay", output: { happy: true } }])) as mood: Mood
        |> Coder.prompt("Fix it.", examples([{ input: { happy: true }, output: "Nothing to fix" }]))

    pipeline Touch(): 1 |> Shell.run(command: "touch touched") |> Judge.prompt()
    pipeline Dated() -> String: |> System.Now() |> Judge.prompt("What day is it?")
    pipeline Both(): ["a", "b"] |* each(word in current) => Judge.prompt(input: word)

    test "corrected" {
      mock Judge => { happy: "no" }
      mock Judge => { happy: false }
      mock Coder => "Fixed"
      run Main(mail: "Boo")
    }
    test "half" {
      mock Judge => { happy: false }
      run Main(mail: "Boo")
    }"#;

#[test]
fn it_shows_what_a_run_sends_and_calls_nothing() {
    let server = Server::replies(&["no"]);
    let sandbox = Sandbox::with(PROGRAM).openai(&server);
    let args = ["-p", "Main", "--arg", "mail=From ada@example.com"];
    let shown = sandbox.halo(&[&["prompt", "main.halo", "--json"], &args[..]].concat()).exits(0);
    let shown = shown.says("stopped after 1 call: the run needs a reply to `mood`").json();
    sandbox.halo(&["prompt", "main.halo", "-p", "Touch"]).exits(0).says("the result of `Shell.run`");
    assert!(server.requests().is_empty() && !sandbox.path("data").exists() && !sandbox.path("touched").exists());

    sandbox.run(&args);
    let (call, sent) = (&shown["calls"][0], server.requests()[0].json());
    assert_eq!(call["messages"].as_array().unwrap()[..], sent["messages"].as_array().unwrap()[1..]);
    assert_eq!(call["system"], sent["messages"][0]["content"]);
    assert_eq!((&call["tools"][0]["name"], &call["schema"]["required"]), (&json!("mark_done"), &json!(["happy"])));
    assert!(call.to_string().contains("From [REDACTED:Email]") && shown["status"] == "stopped", "{shown}");
}

#[test]
fn a_test_carries_the_run_on_with_no_key() {
    let sandbox = Sandbox::with(PROGRAM);
    let prompt = |test| sandbox.halo(&["prompt", "main.halo", "--test", test]);
    let shown = prompt("corrected").exits(0).says("completed after 3 calls").stdout;
    assert!(shown.starts_with("=== mood on openai/m\n--- system\nBe fair.\n--- user\nInput:\nYay\n"), "{shown}");
    assert!(shown.contains("--- user\nYour reply was refused"), "{shown}");
    let agent = |shown: &str| shown.split_once("=== Coder.prompt on claude/cli\n").unwrap().1.to_owned();
    assert!(agent(&shown).starts_with("--- user\nAn example of a request:"), "{shown}");
    assert_eq!(agent(&prompt("half").exits(0).says("needs a mock for `Coder`").stdout), agent(&shown));
    prompt("other").exits(2).says(r#"choose one of "corrected", "half""#);
    sandbox.halo(&["prompt", "main.halo", "--test", "half", "--arg", "mail=x"]).exits(2);
}

#[test]
fn the_clock_and_calls_side_by_side_do_not_stop_it() {
    let sandbox = Sandbox::with(PROGRAM);
    sandbox.halo(&["prompt", "main.halo", "-p", "Dated"]).exits(0).says("after 1 call");
    sandbox.halo(&["prompt", "main.halo", "-p", "Both"]).exits(0).says("after 2 calls");
}

#[test]
fn a_blocked_prompt_or_a_missing_argument_is_an_error() {
    let sandbox = Sandbox::with(&PROGRAM.replace("Redact", "Block"));
    let blocked = sandbox.halo(&["prompt", "main.halo", "-p", "Main", "--arg", "mail=ada@example.com"]);
    assert_eq!(blocked.exits(1).says("PolicyViolation").stdout, "");
    sandbox.halo(&["prompt", "main.halo", "-p", "Main"]).exits(2).says("--arg mail=");
}
