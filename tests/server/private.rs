//! A pipeline whose name starts with `_` is not offered to callers.

use serde_json::json;

use super::harness::Running;
use crate::support::Sandbox;

#[test]
fn it_is_neither_served_nor_generated_but_still_runs() {
    let sandbox =
        Sandbox::with("pipeline _Secret(n: Integer) -> Integer: n + 1  pipeline Open(n: Integer): n |> _Secret()");
    let server = Running::serve(&sandbox, &[]);
    assert_eq!(server.post("/pipelines/Open", &json!({ "n": 1 })).is(200)["output"], 2);
    server.post("/pipelines/_Secret", &json!({ "n": 1 })).refusal(404);
    let generated = sandbox.halo(&["gen", "main.halo", "--lang", "json-schema"]).exits(0).stdout;
    for text in [server.get("/openapi.json").body, generated] {
        assert!(text.contains("Open") && !text.contains("Secret"), "{text}");
    }
    assert_eq!(sandbox.run(&["-p", "_Secret", "--arg", "n=1"]).output(), 2);
}
