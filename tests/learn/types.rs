//! What each kind of field becomes.

use serde_json::json;

use super::{CITIES, ORDER, learn, learned, order, project, read};

#[test]
fn enums_are_classified_and_values_are_copied_with_their_evidence() {
    let sandbox = project(ORDER, (0..60).map(order));
    let report = learn(&sandbox, &["--json"]).exits(0).json();
    assert_eq!((&report["classified"], &report["tagged"]), (&json!(["wish"]), &json!(["city", "count"])));
    for field in ["wish", "city", "count"] {
        assert!(report["cross_validated"]["fields"][field]["f1"].as_f64().unwrap() > 0.9, "{report}");
    }

    let result = read(&sandbox, "buy buy buy buy 731 mugs in Oslo").exits(0).json();
    assert_eq!(result["output"], json!({ "wish": "buy", "city": "Oslo", "count": 731 }));
    let evidence = result["evidence"].as_array().unwrap().iter();
    let places: Vec<_> =
        evidence.map(|it| json!([it["path"], it["source"], it["start"], it["end"], it["text"]])).collect();
    assert_eq!(places, [json!(["$.city", "text", 28, 32, "Oslo"]), json!(["$.count", "text", 16, 19, "731"])]);
    assert_eq!(
        read(&sandbox, "take it all off me 5 mugs").output(),
        json!({ "wish": "return", "city": null, "count": 5 })
    );
}

#[test]
fn lists_inner_objects_defaults_and_dates_are_learned() {
    let types = r#"schema Stay { day: Date, nights: Integer = 1 }
        @quoted
        schema Result { cities: Array<String>, extras: Array<"bed" | "wifi">, stay: Stay? }"#;
    let row = |number: usize| {
        let cities = &CITIES[number % 5..][..1 + number % 2];
        let extras = if number % 4 < 2 { vec!["wifi"] } else { vec![] };
        let (day, nights) = (1 + number % 12, if number.is_multiple_of(5) { 1 } else { 100 + number });
        let length = if nights > 1 { format!(" for {nights}") } else { String::new() };
        let stay = (!number.is_multiple_of(3)).then(|| json!({ "day": format!("2024-03-{day:02}"), "nights": nights }));
        let when = stay.iter().map(|_| format!(" on {day:02}/03/2024{length}")).collect::<String>();
        let text = format!("{}see {}{when}", "wifi wifi wifi wifi ".repeat(extras.len()), cities.join(" and "));
        (text, json!({ "cities": cities, "extras": extras, "stay": stay }))
    };
    let sandbox = project(types, (0..120).map(row));
    let report = learn(&sandbox, &["--json"]).exits(0).json();
    assert!(report["cross_validated"]["fields"]["stay.day"]["f1"].as_f64().unwrap() > 0.95, "{report}");
    assert_eq!(
        read(&sandbox, "wifi wifi wifi wifi see Bern and Oslo on 04/03/2024").output(),
        json!({ "cities": ["Bern", "Oslo"], "extras": ["wifi"], "stay": { "day": "2024-03-04", "nights": 1 } })
    );
    assert_eq!(read(&sandbox, "see Turin").output(), json!({ "cities": ["Turin"], "extras": [], "stay": null }));
}

#[test]
fn the_whole_result_may_be_one_choice_or_one_string() {
    let field = |name: &'static str| {
        (1..60).filter(|number| number % 3 > 0).map(order).map(move |(text, label)| (text, label[name].clone()))
    };
    let text = "take it all off me 9 mugs in Bern";
    assert_eq!(read(&learned(r#"type Result = "buy" | "return""#, field("wish")), text).output(), "return");
    let sandbox = learned("type Result = String", field("city"));
    assert_eq!(read(&sandbox, text).output(), "Bern");
    read(&sandbox, "buy buy").exits(1).says("declined the input: it found no `output` in the input");
}

#[test]
fn a_label_that_leaves_out_an_optional_field_means_null() {
    let rows = (0..60).map(order).map(|(text, mut label)| {
        label.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        (text, label)
    });
    let report = learn(&project(ORDER, rows), &["--json"]).exits(0).json();
    assert_eq!(report["cross_validated"]["fields"]["city"]["accuracy"], 1.0);
    assert!(report["cross_validated"]["fields"]["city"]["intervals"]["nulls_filled"][1].as_f64().unwrap() < 0.5);
}

#[test]
fn what_cannot_be_learned_is_named() {
    let types = ORDER.replace(" }", ", summary: String?, lines: Array<Line>? }\nschema Line { sku: String }");
    let rows = (0..40).map(|number| {
        let (text, mut label) = order(number);
        label["summary"] = format!("an order, number {number}").into();
        if number == 4 {
            label["city"] = "Atlantis".into();
        }
        (text, label)
    });
    let sandbox = project(&types, rows);
    let printed = learn(&sandbox, &[]).exits(0).stdout;
    for expected in [
        "Cannot learn `lines`, so it gets no value: a tagger cannot group values",
        "Cannot learn `summary`, so it gets no value: 40 of its 40 labels are not in their text",
        "line 5  city   \"Atlantis\"",
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
    read(&sandbox, "buy buy buy buy 3 mugs").exits(0).says("has not learned `summary`, and never gives it a value");
}

#[test]
fn a_figure_that_does_not_fit_its_field_is_declined_and_not_dropped() {
    let sandbox = learned(ORDER, (0..60).map(order));
    read(&sandbox, "buy buy buy buy 2.5 mugs").exits(1).says("what it found for `count` is not a value of that type");
    read(&sandbox, "\u{200b}").exits(1).says("it has no text");
    let shown = sandbox.halo(&["prompt", "main.halo", "--arg", "text=buy 2 mugs"]).exits(0).stdout;
    assert!(shown.contains("buy 2 mugs") && !shown.contains("Read this"), "{shown}");
}
