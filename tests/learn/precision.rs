//! Declining, and the cascade behind it.

use serde_json::{Value, json};

use super::{learn, lines, program, project, read};
use crate::support::{Reply, Sandbox, Server};

const MOOD: &str = r#"schema Result { mood: "glad" | "sad" }"#;

/// Two in three rows show their class. The others all look alike, and have either.
fn row(number: usize) -> (String, Value) {
    let mood = if number.is_multiple_of(2) { "glad" } else { "sad" };
    let words =
        [["wow wow wow wow", "alas alas alas"][number % 2], "hmm hmm hmm hmm"][usize::from(number.is_multiple_of(3))];
    (format!("{words} {}", number / 2), json!({ "mood": mood }))
}

fn with_agent(sandbox: Sandbox, agent: &str) -> Sandbox {
    sandbox.file("main.halo", program(MOOD, agent))
}

#[test]
fn only_declined_inputs_are_paid_for_and_eval_shows_each_models_share() {
    let server = Server::new(|_| Reply::text(r#"{"mood": "sad"}"#));
    let agent = "@cascade(openai/gpt-6-luna)\n@correct(2)\nagent Reader [\"learned/./m.model\", precision: 0.95]";
    let sandbox = with_agent(project(MOOD, (0..150).map(row)), agent).openai(&server);
    let report = learn(&sandbox, &["--json"]).exits(0).json();
    let asked = report["precisions"].as_array().unwrap().iter().find(|it| it["is_asked"] == true).unwrap();
    assert!((95..=110).contains(&asked["answered"].as_u64().unwrap()), "{asked}");

    assert_eq!(read(&sandbox, "wow wow wow wow 20").output(), json!({ "mood": "glad" }));
    assert_eq!(server.requests().len(), 0);

    let held_out = [2, 4, 5, 7, 8, 11].map(row).into_iter().chain([
        ("hmm hmm hmm hmm 101".into(), json!({ "mood": "sad" })),
        ("hmm hmm hmm hmm 202".into(), json!({ "mood": "glad" })),
    ]);
    let sandbox = sandbox.file("dev.jsonl", lines(held_out));
    let eval = |flags: &[&str]| {
        sandbox.halo(&[&["eval", "main.halo", "--rows", "dev.jsonl", "--label", "expected"], flags].concat())
    };
    let shares = eval(&["--json"]).exits(0).json()["evals"][0]["answered_by"].take();
    let shown =
        |it: &Value| json!([it["model"], it["share"], it["accuracy"]["mean"], it["cost"].as_f64().unwrap() > 0.0]);
    let shares: Vec<_> = shares.as_array().unwrap().iter().map(shown).collect();
    assert_eq!(shares, [json!(["learned/./m.model", 0.75, 1.0, false]), json!(["openai/gpt-6-luna", 0.25, 0.5, true])]);
    assert_eq!(server.requests().len(), 2);
    assert!(eval(&[]).exits(0).stdout.contains("Answered by"));
}

#[test]
fn a_declined_input_fails_without_a_cascade_and_is_answered_without_precision() {
    let sandbox = project(MOOD, (0..150).map(row));
    learn(&sandbox, &[]).exits(0);
    read(&sandbox, "hmm hmm hmm hmm 101").exits(0);
    let sandbox = with_agent(sandbox, r#"agent Reader ["learned/./m.model", precision: 0.95]"#);
    let error = read(&sandbox, "hmm hmm hmm hmm 101").error("ProviderError");
    assert_eq!(error["message"], "`learned/./m.model` declined the input: it is not sure enough for `precision: 0.95`");
}

#[test]
fn too_few_rows_for_a_precision_are_refused_before_anything_is_paid() {
    let server = Server::replies(&[]);
    let agent = "@cascade(openai/gpt-6-luna)\nagent Reader [\"learned/./m.model\", precision: 0.99]";
    let sandbox = with_agent(project(MOOD, (0..40).map(row)), agent).openai(&server);
    learn(&sandbox, &[]).exits(0).says("`precision: 0.99` is not supported");
    read(&sandbox, "wow").exits(1).says("40 rows are too few: it takes at least 163");
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_setting_that_no_model_of_the_agent_can_use_is_a_mistake() {
    for (agent, message) in [
        ("agent Reader [local/default, precision: 0.9]", "`precision` needs a `learned/` model"),
        (r#"agent Reader ["learned/./m.model", temp: 1]"#, "`temperature` cannot be set on a learned model"),
    ] {
        let checked = with_agent(Sandbox::new(), agent).halo(&["check", "main.halo"]).exits(1);
        assert!(format!("{}{}", checked.stdout, checked.stderr).contains(message), "{agent}");
    }
}
