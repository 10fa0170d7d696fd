//! Tasks that Halo 0.1.0 stored. Every later version has to pass these with the fixture as it is.

mod readings;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Outcome, Reply, Sandbox, Server, json_lines};

pub const SAMPLE: &str = r#"{"name": "sample", "count": 1}"#;
pub const GEAR: &str = r#"{"name": "gear", "count": 5}"#;

/// The fixture's store, with a model that gives `replies` and a hook that takes the writes.
struct Shop {
    sandbox: Sandbox,
    model: Server,
    hook: Server,
}

impl Shop {
    fn new(replies: &[&str]) -> Self {
        let (model, hook) = (Server::replies(replies), Server::new(|_| Reply::json(200, &json!({ "ok": true }))));
        let sandbox = Sandbox::new().file("data/halo.db", "").openai(&model).env("HOOK", hook.url());
        let shop = Self { sandbox, model, hook };
        shop.change(include_str!("store-0.1.0.sql"));
        shop
    }

    fn change(&self, sql: &str) {
        Connection::open(self.sandbox.path("data/halo.db")).unwrap().execute_batch(sql).unwrap();
    }

    fn task(&self, pipeline: &str, status: &str) -> Value {
        let tasks = self.sandbox.halo(&["task", "list", "--json", "--status", status]).exits(0).json();
        tasks.as_array().unwrap().iter().find(|task| task["pipeline"] == pipeline).unwrap().clone()
    }

    fn id(&self, pipeline: &str, status: &str) -> String {
        self.task(pipeline, status)["run"].as_str().unwrap().into()
    }

    fn approve(&self, id: &str) -> Outcome {
        self.sandbox.halo(&["task", "resume", id, "--json", "--answer", "true"])
    }

    fn replay(&self, id: &str) -> Outcome {
        self.sandbox.halo(&["task", "replay", id, "--json"])
    }

    fn trace(&self, id: &str) -> Vec<Value> {
        json_lines(&self.sandbox.halo(&["task", "trace", id, "--json"]).exits(0).stdout)
    }

    /// How often the model and the hook were called.
    fn calls(&self) -> (usize, usize) {
        (self.model.requests().len(), self.hook.requests().len())
    }
}

/// What `Order` gives: it has a correction, a repair, a typed `each`, a null placeholder, a write,
/// and a tool loop with an approval.
pub fn order() -> Value {
    let item = |name: &str, count: u32| json!({ "name": name, "count": count });
    json!({
        "corrected": item("gear", 2),
        "repaired": item("gear", 3),
        "parts": [item("bolt", 4), item("nut", 3), item("washer", 6)],
        "greeting": "Hello, Ada",
        "receipt": { "ok": true },
        "bought": "ordered",
    })
}

#[test]
fn its_tasks_replay() {
    let shop = Shop::new(&[]);
    assert_eq!(shop.replay(&shop.id("Order", "completed")).output(), order());
    assert_eq!(shop.replay(&shop.id("Overspend", "completed")).output(), json!(["A", "B", "C", "D"]));
    for pipeline in ["Order", "Overspend", "Book"] {
        shop.replay(&shop.id(pipeline, "paused")).exits(4);
    }
    assert_eq!(shop.calls(), (0, 0));
}

#[test]
fn a_paused_approval_resumes_however_the_prompts_were_worded() {
    let shop = Shop::new(&["ordered"]);
    shop.change(
        r#"UPDATE journal SET entries = replace(replace(entries, 'Reply with JSON', 'Answer in JSON'), 'Input:', 'Given:');
           UPDATE journal SET entries = replace(entries, 'turn1","hash":"', 'turn1","hash":"00')"#,
    );
    let id = shop.id("Order", "paused");
    assert_eq!(shop.approve(&id).output(), order());
    assert_eq!(shop.calls(), (1, 1));
    assert_eq!(shop.hook.requests()[0].json(), json!({ "body": { "to": "supplier" } }));
    assert_eq!(shop.replay(&id).output(), order());
}

#[test]
fn calls_that_were_paid_for_past_max_spend_are_kept() {
    let shop = Shop::new(&[]);
    assert_eq!(shop.approve(&shop.id("Overspend", "paused")).output(), json!(["A", "B", "C", "D"]));
    assert_eq!(shop.calls(), (0, 0));
}

#[test]
fn a_real_divergence_is_refused_and_changes_nothing() {
    for (from, to, cause) in [
        (r#"Book/2","hash":""#, r#"Book/2","hash":"00"#, "the request `Book/2` is different now"),
        ("Book/2", "Book/9", "`Book/"),
        ("Book/1/turn1", "Book/0/turn1", "`Book/"),
    ] {
        let shop = Shop::new(&[]);
        shop.change(&format!("UPDATE journal SET entries = replace(entries, '{from}', '{to}')"));
        let id = shop.id("Book", "paused");
        let before = shop.trace(&id);
        shop.replay(&id).exits(1).says(cause);
        shop.approve(&id).exits(1).says(cause).says("The task is unchanged");
        assert_eq!((shop.trace(&id), shop.calls()), (before, (0, 0)));

        shop.change(&format!("UPDATE journal SET entries = replace(entries, '{to}', '{from}')"));
        assert_eq!(shop.sandbox.halo(&["task", "resume", &id, "--json"]).output(), json!({ "ok": true }));
    }
}
