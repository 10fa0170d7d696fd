//! Rows and programs that nothing can be learned from.

use serde_json::json;

use super::{ORDER, learn, order, project};

#[test]
fn too_few_rows_and_one_class_say_what_is_needed() {
    let sandbox = project(ORDER, (0..9).map(order));
    learn(&sandbox, &[]).exits(2).says("learning takes at least 10 rows, and there are 9");
    let sandbox = project(ORDER, (0..40).step_by(2).map(order));
    learn(&sandbox, &[])
        .exits(2)
        .says(r#"every row has the one class "buy", and a classifier needs rows of at least two"#);
    assert!(!sandbox.path("m.model").exists());
}

#[test]
fn a_required_field_that_cannot_be_learned_gives_no_model() {
    let rows = (0..30).map(order).map(|(text, label)| (text, json!({ "wish": label["wish"], "team": "sales" })));
    learn(&project(r#"schema Result { wish: "buy" | "return", team: String }"#, rows), &[])
        .exits(2)
        .says("`team` cannot be learned: 30 of its 30 labels are not in their text; as an enum it would be classified");
}

#[test]
fn a_label_that_does_not_fit_is_named_by_its_line() {
    let rows = (0..30).map(order).chain([("swap it".into(), json!({ "wish": "swap" }))]);
    learn(&project(ORDER, rows), &[]).exits(2).says("line 31");
}

#[test]
fn a_call_behind_another_models_reply_cannot_be_learned() {
    let source = format!(
        "{ORDER}\nagent A [local/default]\npipeline Read(text: String) -> Result:\n  text |> A.tidy() as clean: String |> A.read()\n"
    );
    let sandbox = project(ORDER, (0..30).map(order)).file("main.halo", source);
    learn(&sandbox, &[]).exits(2).says("cannot be reached without a reply to `clean`");
}

#[test]
fn only_a_model_is_replaced() {
    let sandbox = project(ORDER, (0..30).map(order)).file("m.model", "my notes");
    learn(&sandbox, &[]).exits(2).says("it exists, and is not a model");
    assert_eq!(sandbox.read("m.model"), "my notes");
}
