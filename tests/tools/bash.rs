use serde_json::json;

use super::{AWKWARD, SECRET, program};
use crate::support::Sandbox;

fn shell(command: &str) -> Sandbox {
    program("Bash()", &format!("|> T.run(command: {})", json!(command)))
}

#[test]
fn a_failed_command_is_a_value() {
    let sandbox = program("Bash()", r#"|> T.run(command: "cat; echo oh >&2; exit 3", stdin: x)"#);
    assert_eq!(sandbox.run_on(r#""in""#).output(), json!({ "stdout": "in", "stderr": "oh\n", "exitCode": 3 }));
    assert_eq!(shell("kill -9 $$").run(&[]).output()["exitCode"], 137);
}

#[test]
fn a_placeholder_stays_one_word_of_text() {
    let sandbox = shell("printf '[%s]' {{x}} pre{{x}} \"$(printf %s {{x}})\"");
    for text in AWKWARD.iter().chain(&["", "-n", "a[$(touch x)]"]) {
        assert_eq!(sandbox.run_on(json!(text)).output()["stdout"], format!("[{text}][pre{text}][{text}]"));
    }
    assert!(!sandbox.path("x").exists());
    sandbox.run_on(r#""a\u0000b""#).tool_fails("NUL");
}

#[test]
fn a_placeholder_that_bash_would_evaluate_is_a_check_error() {
    for command in ["echo '{{x}}'", "echo $(({{x}}))", "n={{x}}; echo $((n))", "[[ {{x}} -eq 1 ]]", "cat <<E\n{{x}}\nE"]
    {
        shell(command).halo(&["run", "main.halo"]).exits(1).says("placeholder");
    }
}

#[test]
fn the_shell_gets_only_the_declared_environment_and_folder() {
    let stages = r#"|> T.run(command: "test -f here && : {{x}} && compgen -e")"#;
    let sandbox = program(r#"Bash(cwd: "sub", env: { MODE: "fast" })"#, stages).file("sub/here", "").env("KEY", "k");
    let output = sandbox.run(&[]).output();
    let names = output["stdout"].as_str().unwrap().lines().filter(|name| !["PWD", "SHLVL", "_"].contains(name));
    assert_eq!(names.collect::<Vec<_>>(), ["HOME", "MODE", "PATH"]);
    program(r#"Bash(cwd: "nowhere")"#, stages).run(&[]).tool_fails("is not a folder");
}

#[test]
fn a_providers_key_is_masked_and_a_stand_in_for_one_is_not() {
    let keys = "ANTHROPIC_API_KEY=sk-ant-0123456789abcdef\nHOUSE_KEY=house-0123456789abcdef\nOLLAMA_API_KEY=ollama\n";
    let settings = "[providers.house]\nbase_url = \"http://127.0.0.1:9\"\napi_key_env = \"HOUSE_KEY\"";
    let sandbox = program("Bash()", r#"|> T.run(command: "cat .env")"#).file("halo.toml", settings).file(".env", keys);
    assert_eq!(
        sandbox.run(&[]).output()["stdout"],
        "ANTHROPIC_API_KEY=[masked]\nHOUSE_KEY=[masked]\nOLLAMA_API_KEY=ollama\n"
    );
}

#[test]
fn env_values_are_masked_even_when_another_tool_prints_them() {
    let source = r#"
        tool Api : REST("127.0.0.1", apiKey: Env.KEY)
        tool T : Bash()
        pipeline Main(): 0 |> T.run(command: "cat .env; cat .env >&2") |> System.Print()"#;
    let sandbox = Sandbox::with(source).file("halo.toml", "").file(".env", format!("KEY='{SECRET}'"));
    let outcome = sandbox.run(&[]);
    sandbox.assert_keeps_secret(&outcome);
    assert_eq!(outcome.output()["stdout"], "KEY='[masked]'");
    program("Bash(env: { A: Env.UNSET })", r#"|> T.run(command: "true")"#).run(&[]).tool_fails("`UNSET` is not set");
}

#[test]
fn output_that_cannot_be_carried_is_refused() {
    shell("yes").run(&[]).tool_fails("limit of 32 MiB");
    shell(r"printf '\377'").run(&[]).tool_fails("not UTF-8");
}

#[test]
fn large_input_and_output_do_not_block_each_other() {
    let sandbox = program("Bash()", r#"|> T.run(command: "cat", stdin: x) as r |> System.Value(size(r.stdout))"#);
    let sandbox = sandbox.file("big.txt", "a".repeat(1 << 20));
    assert_eq!(sandbox.run(&["--arg", "x=@big.txt"]).output(), 1 << 20);
}

#[test]
fn what_a_command_leaves_in_the_background_ends_with_it() {
    let sandbox = shell("sleep 300 & echo $! > pids; echo done");
    assert_eq!(sandbox.run(&[]).output()["stdout"], "done\n");
    sandbox.assert_no_process_is_left();
}

#[test]
fn no_signal_to_halo_leaves_a_child_behind() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let sandbox = shell("trap '' INT TERM; sleep 300 & echo $$ $! > pids; wait");
        assert_ne!(sandbox.interrupt_run(signal).code, Some(0));
        sandbox.assert_no_process_is_left();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_timeout_ends_even_a_child_in_a_group_of_its_own() {
    let source = r#"
        tool T : Bash()
        @timeout(3s) pipeline Main(): 0 |> T.run(command: "set -m; sleep 300 & echo $$ $! > pids; wait")"#;
    let sandbox = Sandbox::with(source);
    sandbox.run(&[]).error("TimeoutError");
    sandbox.assert_no_process_is_left();
}
