//! Halo as other programs see it. `.ci/suites/tooling.sh` installs them.

use std::process::Command;

use serde_json::json;

use super::check::{TYPO, UNUSED};
use super::lsp::{MAIN, SHARED};
use crate::support::{Outcome, Sandbox, halo_bin, repo};

/// Runs a program in the sandbox, with `halo` on its path.
pub fn run(sandbox: &Sandbox, command: &mut Command) -> Outcome {
    let folders = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([halo_bin().with_file_name("")].into_iter().chain(std::env::split_paths(&folders)))
        .unwrap();
    command
        .current_dir(sandbox.path(""))
        .env_clear()
        .envs(crate::support::NO_CLOUD_IDENTITY)
        .env("PATH", path)
        .env("HOME", sandbox.path(""))
        .output()
        .unwrap()
        .into()
}

/// The first block in this language on a page of the manual.
fn manual_block(page: &str, language: &str) -> String {
    let text = std::fs::read_to_string(repo(page)).unwrap();
    text.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[test]
#[ignore = "needs Neovim"]
fn neovim_edits_a_project() {
    let sandbox = Sandbox::with(MAIN)
        .file("shared.halo", SHARED)
        .file("halo.toml", "")
        .file("setup.lua", manual_block("docs/editors.md", "lua"));
    let mut neovim = Command::new("nvim");
    neovim.args(["--headless", "--clean", "-l"]).arg(repo("tests/tooling/neovim.lua"));
    let expected = json!({
        "marked": "urgncy",
        "mended": "  \"😀 {{ticket.urgency}}\"",
        "hover": "```halo\nurgency: Integer\n```\n\nFrom 1 to 5.",
        "completions": ["title", "urgency"],
        "token": "keyword",
        "definition": "schema Ticket {",
    });
    assert_eq!(run(&sandbox, &mut neovim).exits(0).json(), expected);
    assert_eq!(sandbox.read("main.halo"), MAIN.replace("urgency", "rank"));
    assert_eq!(sandbox.read("shared.halo"), SHARED.replace("urgency", "rank"));
}

#[test]
#[ignore = "needs check-jsonschema and the SARIF schema"]
fn sarif_is_valid_against_its_schema() {
    let schema = std::env::var_os("HALO_TEST_SARIF_SCHEMA").unwrap();
    let sandbox = Sandbox::new()
        .file("a b/typo é.halo", TYPO)
        .file("unused.halo", UNUSED)
        .file("twice.halo", "schema A { a: String, a: String }\nschema B { b String }")
        .file("latin1.halo", b"\xe9");
    let log = sandbox.halo(&["check", ".", "--format", "sarif"]).exits(1).stdout;
    for (log, code) in [(log.clone(), 0), (log.replace("\"level\":\"warning\"", "\"level\":\"warn\""), 1)] {
        std::fs::write(sandbox.path("log.json"), log).unwrap();
        run(
            &sandbox,
            Command::new("check-jsonschema")
                .args(["--regex-variant", "python"])
                .arg("--schemafile")
                .arg(&schema)
                .arg("log.json"),
        )
        .exits(code);
    }
}

#[test]
#[ignore = "needs actionlint"]
fn the_documented_workflow_is_valid() {
    let sandbox = Sandbox::new().file("halo.yml", manual_block("docs/tooling.md", "yaml"));
    run(&sandbox, Command::new("actionlint").arg("halo.yml")).exits(0);
}

#[test]
#[ignore = "needs git and pre-commit"]
fn the_documented_hook_refuses_a_mistake() {
    let hooks = manual_block("docs/tooling.md", "yml");
    for (program, code) in [(super::GOOD, 0), (TYPO, 1), ("pipeline P( ):1", 1)] {
        let sandbox = Sandbox::with(program).file(".pre-commit-config.yaml", &hooks);
        run(&sandbox, Command::new("sh").args(["-c", "git init -q && git add ."])).exits(0);
        run(&sandbox, Command::new("pre-commit").arg("run")).exits(code);
    }
}
