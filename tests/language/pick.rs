//! `System.Pick` with paths.

use serde_json::json;

use crate::support::{Outcome, Sandbox};

fn pick(ty: &str, fields: &str) -> Outcome {
    let source = format!(
        "schema _User {{ login: String, id: Integer }}
         schema _Repo {{ id: Integer, owner: _User, fans: Array<_User>, boss: _User?, \"a.b\": Integer }}
         pipeline P(repos: {ty}): repos |> System.Pick(fields: [{fields}])"
    );
    let user = |login, id| json!({ "login": login, "id": id });
    let repo = json!({ "id": 1, "owner": user("ada", 2), "fans": [user("bob", 3)], "boss": null, "a.b": 4 });
    Sandbox::with(&source).run(&["--args", &json!({ "repos": [repo] }).to_string()])
}

#[test]
fn a_path_keeps_the_objects_and_lists_around_its_field() {
    for ty in ["Any", "Array<_Repo>"] {
        for (fields, kept) in [
            (r#""id", "owner.login""#, json!({ "id": 1, "owner": { "login": "ada" } })),
            ("owner.login, owner.id", json!({ "owner": { "login": "ada", "id": 2 } })),
            (r#""owner.login", "owner""#, json!({ "owner": { "login": "ada", "id": 2 } })),
            (r#""fans.login""#, json!({ "fans": [{ "login": "bob" }] })),
            (r#""fans.*.id", "boss.id", "a.b""#, json!({ "fans": [{ "id": 3 }], "boss": null, "a.b": 4 })),
        ] {
            assert_eq!(pick(ty, fields).output(), json!([kept]), "{ty}: {fields}");
        }
    }
}

#[test]
fn a_path_that_can_keep_nothing_is_an_error() {
    pick("Array<_Repo>", r#""owner.logn""#).says("did you mean `login`?");
    pick("Any", r#""id.digits""#).error("EvaluationError");
    pick("Any", r#""fans.0.login""#).error("EvaluationError");
}
