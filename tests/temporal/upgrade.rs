//! Histories that a worker of Halo 0.1.0 wrote, for the program of `tests/upgrade`. The fixture has
//! their commands, results and signals, with only the program's folder renamed. Never regenerate it.

use serde_json::json;

use super::*;
use crate::support::repo;
use crate::upgrade::{GEAR, SAMPLE, order};

fn history(pipeline: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("histories-0.1.0.json")).unwrap();
    all[pipeline].as_array().unwrap().clone()
}

fn until_paused(pipeline: &str) -> Vec<Value> {
    history(pipeline).into_iter().take_while(|step| step.get("signal").is_none()).collect()
}

/// A run with these steps behind it, and a worker of today whose model gives `replies`.
struct Inherited {
    cluster: Cluster,
    id: String,
    model: Server,
    hook: Server,
    worker: Process,
}

impl Inherited {
    fn new(steps: &[Value], replies: &[&str]) -> Self {
        let (model, hook) = (Server::replies(replies), Server::new(|_| Reply::json(200, &json!({ "ok": true }))));
        let mut cluster = Cluster::new("", &model);
        cluster.machine = cluster.machine.env("HOOK", hook.url()).file("steps.json", json!(steps).to_string());
        let id = uuid::Uuid::new_v4().to_string();
        let mut python = Command::new(std::env::var_os("HALO_TEST_PYTHON").unwrap());
        python.arg(repo("tests/temporal/reenact.py")).args([&cluster.address, &cluster.queue, &id]);
        Outcome::from(python.arg(cluster.machine.path("steps.json")).output().unwrap()).exits(0);
        Self { worker: cluster.worker(), cluster, id, model, hook }
    }

    fn approve(&self) -> Outcome {
        self.cluster.answer(&self.id, "true")
    }

    /// How often the model and the hook were called.
    fn calls(&self) -> (usize, usize) {
        (self.model.requests().len(), self.hook.requests().len())
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_paused_approval_resumes() {
    let run = Inherited::new(&until_paused("Order"), &["ordered"]);
    assert_eq!(run.approve().output(), order());
    assert_eq!(run.calls(), (1, 1));
}

#[test]
#[ignore = "needs Temporal"]
fn calls_that_were_paid_for_past_max_spend_are_kept() {
    let run = Inherited::new(&until_paused("Overspend"), &[]);
    assert_eq!(run.approve().output(), json!(["A", "B", "C", "D"]));
    assert_eq!(run.calls(), (0, 0));
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_that_has_ended_replays() {
    let run = Inherited::new(&history("Order"), &[]);
    let view = run.cluster.workflow(&["query", "--workflow-id", &run.id, "--name", "view", "--input", "0"]);
    assert!(view.contains("call_corrected") && view.contains("task_completed"), "{view}");
    assert_eq!(run.calls(), (0, 0));
}

#[test]
#[ignore = "needs Temporal"]
fn a_call_that_waited_for_a_worker_is_carried_out() {
    let run = Inherited::new(&history("Book")[..2], &[GEAR]);
    run.cluster.task(&["watch", &run.id]).exits(4).says("Close the books?");
    assert_eq!(run.hook.requests()[0].json(), json!({ "count": 5 }));
}

#[test]
#[ignore = "needs Temporal"]
fn a_write_that_differs_is_refused_and_waits_for_another_worker() {
    let mut steps = history("Book");
    steps[0]["start"] = steps[0]["start"].as_str().unwrap().replace("count: item.count", "count: 99").into();
    let run = Inherited::new(&steps, &[]);
    run.cluster.workflow(&["signal", "--workflow-id", &run.id, "--name", "answer", "--input", r#"{"answer": true}"#]);
    eventually("the refusal", || {
        let history = run.cluster.workflow(&["show", "--workflow-id", &run.id, "--detailed"]);
        history.contains("the request `Book/2` is different now").then_some(())
    });
    assert_eq!(run.calls(), (0, 0));
}

#[test]
#[ignore = "needs Temporal"]
fn a_reply_that_is_refused_today_ends_its_run_and_repeats_no_write() {
    for (pipeline, replies, error) in [("Refused", &[][..], "PolicyViolation"), ("Corrected", &[GEAR], "ToolError")] {
        let run = Inherited::new(&history(pipeline), replies);
        run.approve().error(error);
        assert_eq!(run.calls(), (replies.len(), 0));
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_reply_that_is_corrected_today_leads_on_also_with_another_worker() {
    for (pipeline, replies, question, output) in [
        ("Corrected", &[SAMPLE][..], "Close the books?", json!({ "name": "sample", "count": 1 })),
        ("Described", &[GEAR, "five gears"], "Publish five gears?", json!("five gears")),
    ] {
        let mut run = Inherited::new(&history(pipeline), replies);
        run.approve().exits(4).says(question);
        run.worker = run.cluster.worker();
        assert_eq!(run.approve().output(), output);
        assert_eq!(run.calls(), (replies.len(), 0));
    }
}
