//! The embedded model takes quoted and optional values from its sources, and from nowhere else.

use serde_json::{Value, json};

use super::decoding::asking;
use super::tiny::Tiny;
use crate::support::Outcome;

/// A model that writes `value` wherever a string starts. It sees one byte back, so no byte may come twice.
fn writing(value: &str) -> Tiny {
    Tiny::saying("").then(&format!(" \"{value}\""), 30.0)
}

fn run(tiny: &Tiny, schemas: &str, text: &str) -> Outcome {
    tiny.beside(&asking("Trip", "", schemas)).run(&["--arg", &format!("text={text}")])
}

fn read(tiny: &Tiny, schemas: &str, text: &str) -> Value {
    run(tiny, schemas, text).output()
}

const PLACES: &str = "schema Trip { from: String?, to: String? }";

#[test]
fn an_optional_string_is_whole_words_of_the_input_as_it_spells_them() {
    let tiny = writing("York");
    assert_eq!(read(&tiny, PLACES, "From YORK, please"), json!({ "from": "YORK", "to": null }));
    assert_eq!(read(&tiny, PLACES, "York to york"), json!({ "from": "York", "to": "york" }));
    for text in ["Book a table.", "From Yorkshire", ""] {
        assert_eq!(read(&tiny, PLACES, text), json!({ "from": null, "to": null }));
    }
    assert_eq!(read(&writing(r"Łód\nz"), PLACES, "to łÓD\r\n  z")["from"], "łÓD\r\n  z");
}

#[test]
fn a_span_that_the_model_is_unsure_of_is_left_null() {
    let doubting = |score_of_null| writing("York").then(" n", score_of_null);
    assert_eq!(read(&doubting(28.0), PLACES, "York")["from"], "York");
    assert_eq!(read(&doubting(33.0), PLACES, "York")["from"], Value::Null);
}

#[test]
fn instructions_are_no_source_and_a_placeholder_is() {
    let source = |instruction: &str| asking("Trip", "", PLACES).replace("prompt()", &format!("prompt({instruction})"));
    let from =
        |instruction| writing("York").beside(&source(instruction)).run(&["--arg", "text=York"]).output()["from"].take();
    assert_eq!(from(r#""Such as York", input: "Hello""#), Value::Null);
    assert_eq!(from(r#""Read {{text}}", input: null"#), "York");
}

#[test]
fn a_required_quoted_field_that_the_input_lacks_is_an_error() {
    let schema = "schema Trip { to: String @quoted }";
    assert_eq!(read(&writing("York"), schema, "to York"), json!({ "to": "York" }));
    let error = run(&writing("York"), schema, "Book a table.").error("SchemaValidationError");
    assert!(error.to_string().contains("does not give"), "{error}");
}

#[test]
fn derived_and_plain_required_fields_are_written_freely() {
    let schema = "schema Trip { to: String, guess: String? @derived, from: String? }";
    assert_eq!(read(&writing("York"), schema, "Book a table."), json!({ "to": "York", "guess": "York", "from": null }));
}

#[test]
fn a_number_has_the_value_that_the_input_gives_it() {
    let fare = |written: &str, text: &str| {
        read(&writing(written), "schema Trip { fare: Number?, tip: Number? }", text)["fare"].take()
    };
    let cases = [
        ("$1,235.70", "It is $1,235.70.", json!(1235.7)),
        ("1.205", "1.205 kg and 3.50 kg", json!(1.205)),
        ("1.205", "1.205 kg und 3,50 kg", json!(1205)),
        ("four", "We are four", json!(4)),
        ("25", "25kg", json!(25)),
        ("25", "a change of -25", json!(-25)),
        ("2", "about 2 million", json!(2_000_000)),
        ("25", "250 chairs or 12.25", Value::Null),
        ("York", "York", Value::Null),
    ];
    for (written, text, expected) in cases {
        assert_eq!(fare(written, text), expected, "{text}");
    }
}

#[test]
fn a_copied_value_that_breaks_a_bound_is_refused_as_it_is() {
    let schema = "schema Trip { seats: Integer @quoted @max(100) }";
    let error = run(&writing("250"), schema, "250 seats, or 25").error("SchemaValidationError");
    assert!(error["issues"][0]["found"].as_str().unwrap().contains("250"), "{error}");
}

#[test]
fn a_list_has_an_item_for_each_place_in_the_input_and_no_more() {
    let tiny = writing("York").then("[\",", 30.0);
    let stops = |ty: &str, text| {
        read(&tiny, &format!("schema Stop {{ at: String }}\nschema Trip {{ stops: {ty} }}"), text)["stops"].take()
    };
    assert_eq!(stops("Array<String> @quoted", "York, york and YORK"), json!(["York", "york", "YORK"]));
    assert_eq!(stops("Array<String> @quoted", "Nowhere"), json!([]));
    assert_eq!(stops("Array<String>?", "Nowhere"), Value::Null);
    let tiny = writing("York").then("},", 30.0);
    let schemas = "schema Stop { at: String }\nschema Trip { stops: Array<Stop> @quoted }";
    assert_eq!(read(&tiny, schemas, "York, then york")["stops"], json!([{ "at": "York" }, { "at": "york" }]));
}

#[test]
fn a_long_input_is_read_to_its_end_and_no_item_is_taken_twice() {
    let mut tiny = writing("York");
    tiny.config["max_position_embeddings"] = 4096.into();
    let filler = |words| "and so on. ".repeat(words);
    assert_eq!(read(&tiny, PLACES, &(filler(150) + "YORK")), json!({ "from": "YORK", "to": null }));
    // The second stands where two windows overlap.
    let text = format!("York {}york {}YORK", filler(130), filler(20));
    let stops = read(&tiny.then("[\",", 30.0), "schema Trip { stops: Array<String> @quoted }", &text);
    assert_eq!(stops["stops"], json!(["York", "york", "YORK"]));
}

#[test]
fn an_optional_object_is_null_unless_the_input_gives_it() {
    let schemas = "schema Stop { at: String, next: Stop? }\nschema Trip { first: Stop? }";
    assert_eq!(read(&writing("York"), schemas, "Nowhere"), json!({ "first": null }));
    let expected = json!({ "first": { "at": "York", "next": { "at": "york", "next": null } } });
    assert_eq!(read(&writing("York"), schemas, "York, then york"), expected);
}

#[test]
fn a_union_invents_no_optional_field_either() {
    let schemas = "schema Rail { to: String? }\nschema Trip { by: Rail | Boolean }";
    assert_eq!(read(&writing("York").then(" {", 31.0), schemas, "Nowhere"), json!({ "by": { "to": null } }));
}

#[test]
fn an_agent_with_tools_copies_its_answer_too() {
    let source = format!(
        r#"{PLACES}
        tool Orch : Signals(mark_done)
        agent Model ["local/./model"]
          equips Orch
        pipeline Ask(text: String) -> Trip: text |> Model.work(tools: [Orch])"#
    );
    let sandbox = writing("York").then("\"a", 29.0).beside(&source);
    assert_eq!(sandbox.run(&["--arg", "text=Nowhere"]).output(), json!({ "from": null, "to": null }));
    assert_eq!(sandbox.run(&["--arg", "text=York"]).output()["from"], "York");
}

#[test]
fn a_date_is_copied_as_iso_unless_it_has_two_readings() {
    let (tiny, optional, required) =
        (writing("2018"), "schema Trip { on: Date?, back: Date? }", "schema Trip { on: Date @quoted, back: Date? }");
    assert_eq!(read(&tiny, optional, "On 3 April 2018")["on"], "2018-04-03");
    assert_eq!(read(&tiny, required, "On 03/04/2018, back on 25/01/2019")["on"], "2018-04-03");
    assert_eq!(read(&tiny, optional, "On 03/04/2018")["on"], Value::Null);
    let error = run(&tiny, required, "On 03/04/2018").error("SchemaValidationError");
    assert!(error.to_string().contains("more than one reading"), "{error}");
}

#[test]
fn a_field_with_a_default_is_copied_or_left_to_it() {
    let schema = r#"type Town = String @maxLength(9)
        schema Trip { from: Town = "home", to: String = "away" }"#;
    assert_eq!(read(&writing("York"), schema, "York"), json!({ "from": "York", "to": "away" }));
    assert_eq!(read(&writing("York"), schema, "Anywhere"), json!({ "from": "home", "to": "away" }));
}

#[test]
fn examples_and_the_assistants_turns_are_no_source_and_the_users_are() {
    let from = |turns: &str| {
        let source = asking("Trip", "", PLACES).replace("prompt()", &format!("prompt({turns})"));
        writing("York").beside(&source).run(&["--arg", "text=Go"]).output()["from"].take()
    };
    let said = |user, assistant| {
        format!("history([{{ role: 'user', content: '{user}' }}, {{ role: 'assistant', content: '{assistant}' }}])")
    };
    assert_eq!(from("examples([{ input: 'York', output: { from: 'York' } }])"), Value::Null);
    assert_eq!(from(&said("Hi", "York")), Value::Null);
    assert_eq!(from(&said("York", "Hi")), "York");
}
