//! `halo init`.

use crate::support::{Sandbox, Server};

#[test]
fn a_new_project_is_checked_and_formatted() {
    let sandbox = Sandbox::new();
    sandbox.halo(&["init", "new/demo"]).exits(0);
    sandbox.halo(&["check", "--strict", "new/demo"]).exits(0);
    sandbox.halo(&["fmt", "--check", "new/demo"]).exits(0);
    assert_eq!(sandbox.read("new/demo/.gitignore"), ".env\n");
    assert!(sandbox.read("new/demo/.env.example").contains("OPENAI_API_KEY=\n"));
}

#[test]
fn a_new_project_passes_its_tests_and_runs_with_no_arguments() {
    let server = Server::replies(&[r#"{"name": "Mira Holt", "age": 41, "city": "Leeds"}"#]);
    let sandbox = Sandbox::new().openai(&server);
    sandbox.halo(&["init"]).exits(0);
    sandbox.halo(&["test", "."]).exits(0);
    assert_eq!(sandbox.run(&["--model", "openai/scripted"]).output()["city"], "Leeds");
    assert!(server.requests()[0].prompt().contains("restores violins"));
}

#[test]
fn nothing_is_overwritten() {
    let sandbox = Sandbox::new().file("halo.toml", "# mine");
    sandbox.halo(&["init"]).exits(1).says("`halo.toml` already exists");
    assert!(sandbox.read("halo.toml") == "# mine" && !sandbox.path("main.halo").exists());

    let sandbox = Sandbox::new().file(".gitignore", "target\n");
    sandbox.halo(&["init"]).exits(0).says("kept: .gitignore").says("add `.env` to your .gitignore");
    assert_eq!(sandbox.read(".gitignore"), "target\n");
}
