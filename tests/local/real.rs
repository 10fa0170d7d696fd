//! The real SmolLM2 models. `.ci/suites/local.sh` runs these with a release build.

use serde_json::json;

use crate::support::{Sandbox, repo};

/// The sandbox gets this machine's way to the hub, and its cache.
fn online(sandbox: Sandbox) -> Sandbox {
    let names = ["HF_HOME", "HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy"];
    names.into_iter().fold(sandbox, |sandbox, name| match std::env::var_os(name) {
        Some(value) => sandbox.env(name, value),
        None => sandbox,
    })
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_reference_program_runs_with_no_key() {
    let example = repo("examples/36-struct-validation.halo");
    // The program samples, and this bio tempts the model into a loop of tags.
    let bio = "bio=Grace Mbeki, 58, is a doctor. She sees patients every day.";
    let profile = online(Sandbox::new())
        .halo(&["run", example.to_str().unwrap(), "--arg", bio])
        .exits(0)
        .says("local/default")
        .json();
    assert_eq!((&profile["name"], &profile["age"]), (&json!("Grace Mbeki"), &json!(58)));
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn a_fact_is_recalled_from_a_thousand_tokens_back() {
    let source = r#"
        agent Reader [local/default, max_tokens: 60]
        pipeline Recall(notes: String) -> String: "{{notes}}\n\nWhat is the door code?" |> Reader.prompt()"#;
    let notes = format!(
        "notes=The door code is 4817. {}",
        "The weather was mild and nothing else happened that day. ".repeat(90)
    );
    let answer = online(Sandbox::with(source)).run(&["--arg", &notes]).output();
    assert!(answer.as_str().unwrap().contains("4817"), "{answer}");
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_default_model_converges_on_a_tool_call() {
    let source = r#"
        tool Orch : Signals(mark_done)
        agent Worker [local/default]
          equips Orch
        pipeline Converge(goal: String):
          goal
            |> Worker.work("Reach the goal, then call mark_done.", tools: [Orch])
            |<> until(Worker, ('mark_done' in tools_called), max_cycles: 3, reason: "the agent called mark_done")"#;
    let sandbox = online(Sandbox::with(source));
    sandbox.run(&["--arg", "goal=Say hello"]).exits(0);
    assert_eq!(sandbox.events("workflow_terminated")[0]["cycle"], 1);
}
