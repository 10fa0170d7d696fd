//! The model's file, and the batch that can teach it.

use serde_json::json;

use super::{ORDER, learn, learned, lines, order, program, project, read};
use crate::support::{Reply, Server};

const TEXT: &str = "buy buy buy buy 7 mugs in Oslo";

#[test]
fn the_same_rows_give_the_same_file_in_any_order_and_on_any_number_of_threads() {
    let first = learned(ORDER, (0..30).map(order)).read("m.model");
    let other = project(ORDER, (0..30).rev().map(order)).env("HALO_LOCAL_THREADS", "5");
    learn(&other, &[]).exits(0);
    assert!(first == other.read("m.model"));
    assert!(!first.contains("mugs") && !first.contains("Oslo"));
}

#[test]
fn a_damaged_file_is_refused_and_no_cascade_hides_that() {
    let server = Server::replies(&[]);
    let agent = "@cascade(openai/gpt-6-luna)\nagent Reader [\"learned/./m.model\"]";
    let mut sandbox = learned(ORDER, (0..30).map(order)).file("main.halo", program(ORDER, agent)).openai(&server);
    let whole = sandbox.read("m.model");
    for (content, reason) in [
        (whole[..whole.len() / 2].to_owned(), "it is damaged or incomplete"),
        (whole.replace("\"rows\":30", "\"rows\":31"), "it is damaged or incomplete"),
        (whole.replace("\"version\":1", "\"version\":2"), "it has version 2 of the format"),
        (String::new(), "is not a file that `halo learn` wrote"),
    ] {
        sandbox = sandbox.file("m.model", content);
        read(&sandbox, TEXT).exits(1).says(reason);
    }
    std::fs::remove_file(sandbox.path("m.model")).unwrap();
    read(&sandbox, TEXT).exits(1).says("cannot use `learned/./m.model`: cannot read");
    assert_eq!(server.requests().len(), 0);
    read(&sandbox.file("m.model", whole.replace('\n', "\r\n")), TEXT).exits(0);
}

#[test]
fn a_changed_type_or_encoder_is_refused_with_the_reason() {
    let mut sandbox = learned(ORDER, (0..30).map(order));
    let with = |types: &str| program(types, r#"agent Reader ["learned/./m.model"]"#);
    for (from, to, reason) in [
        (r#""return""#, r#""return" | "swap""#, r#"`wish` has the new option "swap""#),
        ("Integer?", "Number?", "`count` was `Integer?`, and is now `Number?`"),
        ("city:", "town:", "the field `city` is gone"),
    ] {
        sandbox = sandbox.file("main.halo", with(&ORDER.replace(from, to)));
        read(&sandbox, TEXT).exits(1).says(reason);
    }
    let sandbox =
        sandbox.file("main.halo", with(r#"schema Result { count: Integer?, city: String?, wish: "buy" | "return" }"#));
    assert_eq!(read(&sandbox, TEXT).output(), json!({ "count": 7, "city": "Oslo", "wish": "buy" }));

    let weights = sandbox.path("encoder/model.safetensors");
    let mut bytes = std::fs::read(&weights).unwrap();
    let last_value = bytes.len() - 4;
    bytes[last_value] ^= 1;
    std::fs::write(weights, bytes).unwrap();
    read(&sandbox, TEXT).exits(1).says("has changed since it was learned");
}

#[test]
fn a_programs_path_starts_from_its_folder_and_a_flags_from_the_working_one() {
    let beside = program(ORDER, r#"agent Reader ["learned/../m.model"]"#);
    let sandbox = learned(ORDER, (0..30).map(order)).file("inner/main.halo", beside);
    let run = ["run", "inner/main.halo", "--arg", "text=buy buy buy buy 7 mugs"];
    sandbox.halo(&run).exits(0);
    sandbox.halo(&[&run[..], &["--model", "learned/./m.model"]].concat()).exits(0);
}

#[test]
fn learning_again_is_a_change_for_a_batch_and_for_an_evaluation() {
    let sandbox = learned(ORDER, (0..30).map(order)).file("dev.jsonl", lines((30..34).map(order)));
    let batch = ["run", "main.halo", "--input", "dev.jsonl", "--output", "out.csv"];
    let eval = ["eval", "main.halo", "--rows", "dev.jsonl", "--label", "expected", "--json"];
    sandbox.halo(&batch).exits(0);
    assert!(sandbox.read("out.csv").contains("$.count"));
    assert_eq!(sandbox.halo(&eval).json()["evals"][0]["fields"]["wish"]["accuracy"], 1.0);

    let swapped =
        (0..30).map(|number| (order(number).0, json!({ "wish": order(number + 1).1["wish"], "count": number + 2 })));
    let sandbox = sandbox.file("rows.jsonl", lines(swapped));
    learn(&sandbox, &[]).exits(0);
    sandbox.halo(&batch).exits(2).says("its models or its arguments have changed");
    assert_eq!(sandbox.halo(&eval).json()["evals"][0]["fields"]["wish"]["accuracy"], 0.0);
}

#[test]
fn a_finished_batch_teaches_and_the_report_says_whose_labels_they_were() {
    let server = Server::new(|request| {
        let asked = (1..40).rev().map(order).find(|(text, _)| request.prompt().contains(text));
        Reply::text(&asked.map_or("no idea".into(), |(_, label)| label.to_string()))
    });
    let sandbox = project(ORDER, (0..40).map(order)).openai(&server);
    let teach = ["learn", "main.halo", "--batch", "answers.jsonl", "--output", "m.model"];
    sandbox.halo(&teach).exits(2).says("no stored batch wrote `answers.jsonl`");
    let run =
        ["run", "main.halo", "--model", "openai/gpt-6-luna", "--input", "rows.jsonl", "--output", "answers.jsonl"];
    sandbox.halo(&run).exits(1);

    let printed = sandbox.halo(&teach).exits(0).says("1 of the batch's rows have no result").stdout;
    assert!(
        printed.contains("from 39 rows") && printed.contains("The labels were a model's (openai/gpt-6-luna)"),
        "{printed}"
    );
    let sandbox = sandbox.file("rows.jsonl", lines((1..31).map(order)));
    sandbox.halo(&run).exits(0);
    assert!(sandbox.halo(&teach).exits(0).stdout.contains("from 30 rows"));
    assert!(sandbox.read("m.model").contains(r#""labelled_by":["openai/gpt-6-luna"]"#));
    assert_eq!(read(&sandbox, TEXT).output(), json!({ "wish": "buy", "city": "Oslo", "count": 7 }));
}

#[test]
fn inputs_in_another_order_are_refused() {
    let with =
        |inputs: &str| program(ORDER, r#"agent Reader ["learned/./m.model"]"#).replace(r#""Read this.""#, inputs);
    let sandbox = project(ORDER, (0..30).map(order)).file("main.halo", with(r#"note: "new", body: text"#));
    learn(&sandbox, &[]).exits(0);
    read(&sandbox, TEXT).exits(0);
    read(&sandbox.file("main.halo", with(r#"body: text, note: "new""#)), TEXT)
        .exits(1)
        .says("it was learned from `note` and then `body`");
}
