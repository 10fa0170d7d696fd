//! What each setting of `Repair` covers, and what it reports.

use halo_core::decode::{Decoder, agreement};
use halo_core::event::{Event, RepairStage, Site};
use halo_core::value::Value;

use crate::support::{FULL, STRICT, Setup, changes, decode, recovers, refuses, report, value};

#[test]
fn the_smallest_setting_is_named() {
    let cases = [
        (r#"{"name": "A", "age": 1}"#, None),
        (r#"Sure: {"name": "A", "age": 1}"#, Some("Repair(minimal)")),
        ("{\"name\": \"A\nB\", \"age\": 1, /* */ \"active\": True,}", Some("Repair(minimal)")),
        ("{name: 'A', age: +1}", Some("Repair(minimal, tolerance: 1)")),
        (r#"{"name": "\d", "age": 1}"#, Some("Repair(minimal, tolerance: 1)")),
        (r#"{"name": "A" "age": 1}"#, Some("Repair(minimal, tolerance: 2)")),
        (r#"{"name": "A "B" C", "age": 1}"#, Some("Repair(minimal, tolerance: 2)")),
        ("{“name”: “A”, “age”: 1}", Some("Repair(minimal, tolerance: 2)")),
        ("{name: A, age: 1}", Some("Repair(minimal, tolerance: 2)")),
        (r#"{"name": "A", "age": "1"}"#, Some("Repair(full)")),
        ("{name: 'A', age: '1'}", Some("Repair(full, tolerance: 1)")),
        (r#"{"name": "A", "age": "1.5"}"#, None),
        (r#"{"name": "A", "age": 1"#, None),
    ];
    let setup = Setup::new("Person", "Require(JSON)");
    report(cases.iter().filter_map(|(reply, setting)| {
        let named = setup.decoder().smallest_repair(reply).map(|repair| repair.to_string());
        (named.as_deref() != *setting).then(|| format!("{reply}: {named:?}"))
    }));
}

#[test]
fn no_setting_is_named_while_another_rule_would_still_fail() {
    for rules in ["MaxChars(5)", "EnforceGrammar()"] {
        assert_eq!(Setup::new("Note", rules).decoder().smallest_repair(r#"Sure: {"text": "hi"}"#), None);
    }
}

#[test]
fn a_low_tolerance_takes_nothing_out_of_what_it_cannot_read() {
    let replies = ["['see [1, 2] here']", "{note: {\"a\": 1}}", "{'note': [1, 2]}", "[“a”, [1, 2]]", "[.5, [1, 2]]"];
    refuses("Repair(full)", &replies.map(|reply| ("Any", reply, "cannot recover")));
}

#[test]
fn each_conversion_needs_its_own_allowance() {
    let cases = [
        ("StrToInt", "Array<Integer>", r#"["1"]"#),
        ("StrToFloat", "Array<Number>", r#"["1.5"]"#),
        ("StrToBool", "Array<Boolean>", r#"["true"]"#),
        ("StrToEnum", "Array<Level>", r#"["LOW"]"#),
        ("StrToJson", "Array<Array>", r#"["[]"]"#),
    ];
    for (allowed, ..) in cases {
        for (needed, ty, reply) in cases {
            let found = decode(ty, &format!("Repair(full, allow: [{allowed}])"), reply);
            assert_eq!(found.is_ok(), allowed == needed, "{reply} under {allowed}");
        }
    }
    refuses("Repair(minimal)", &[("Integer", "\"1\"", "does not fit"), ("Level", "LOW", "does not fit")]);
}

#[test]
fn every_change_has_its_stage_transform_and_path() {
    let reply = "<think>so</think>Here:\n```json\n{lead: {\"name\": 'A' \"age\": \"1\", \"tags\": [\"x\",]}}\n```";
    let events = Setup::new("Team", FULL).decode(reply).events;
    let expected = [
        "Extract reasoning $",
        "Extract prose $",
        "Extract code_fence $",
        "Tolerant unquoted_key $.lead",
        "Tolerant single_quotes $.lead.name",
        "Tolerant missing_comma $.lead",
        "Repair trailing_comma $.lead.tags",
        "Semantic StrToInt $.lead.age",
    ];
    assert_eq!(changes(&events), expected);
    assert!(matches!(&events[..], [Event::CoercionSuccess { stage: RepairStage::Semantic, .. }]));
}

#[test]
fn only_the_branch_that_wins_reports_changes() {
    let declarations = "schema A { n: Integer, flag: Boolean }\nschema B { n: String, flag: Integer }";
    let events = Setup::with(declarations, "Array<A | B>", FULL).decode(r#"[{"n": "1", "flag": "2"}]"#).events;
    assert_eq!(changes(&events), ["Semantic StrToInt $[0].flag"]);
}

#[test]
fn past_a_hundred_changes_the_rest_are_counted() {
    let events = Setup::new("Array", FULL).decode(&format!("[{}]", "'a',".repeat(250))).events;
    let [Event::CoercionSuccess { changes, unlisted_changes, transforms, .. }] = &events[..] else { panic!() };
    assert_eq!((changes.len(), *unlisted_changes), (101, 150));
    assert_eq!(transforms, &["single_quotes", "trailing_comma"]);
}

#[test]
fn a_refusal_is_an_event_too() {
    let events = Setup::new("Note", FULL).decode(r#"{"text": 1}"#).events;
    assert!(matches!(&events[..], [Event::CoercionFail { reason, .. }] if reason.starts_with("$.text")), "{events:?}");
}

#[test]
fn with_no_type_an_object_wins_over_a_citation_and_encoding_is_undone() {
    let setup = Setup::new("Any", FULL);
    let untyped = |reply| Decoder { expected: None, ..setup.decoder() }.decode(reply, &Site::default()).value.unwrap();
    assert_eq!(untyped(r#"By [1, 2]: {"a": 1, "b": 2}"#), value(r#"{"a": 1, "b": 2}"#));
    assert_eq!(untyped(r#""{\"a\": 1}""#), value(r#"{"a": 1}"#));
    assert_eq!(untyped(r#""pick [1, 2] of them""#), Value::from("pick [1, 2] of them"));
}

#[test]
fn require_json_judges_what_repair_read() {
    let rules = "Require(JSON) & Repair(full)";
    recovers(rules, &[("Note", r#"Sure: {"text": "hi",}"#, r#"{"text": "hi"}"#)]);
    refuses(rules, &[("Level", "high", "Require(JSON)"), ("String", "high", "Require(JSON)")]);
}

#[test]
fn a_long_run_of_one_mark_is_refused() {
    let setup = Setup::new("Note", FULL);
    let pieces = [
        "{",
        "[",
        "\"",
        "'",
        "{\"",
        "[\"",
        "\\",
        "{\\\"",
        "<think>",
        "</think>\n",
        "```",
        "[1]",
        "{}}",
        "[// ...",
        "[/*",
        "{\"a\":\"x\"y</think>\n",
        "<plan>",
        "<|channel>",
        "{`",
        "$\\ne",
        "a: []\n",
        "\"a\":{}",
        "[\"a\"#",
        "“",
    ];
    for piece in pieces {
        for start in ["", "{\"text\": \"a "] {
            let reply = format!("{start}{}", piece.repeat(100_000 / piece.len()));
            assert!(setup.decode(&reply).value.is_err(), "{start}{piece}");
        }
    }
    let too_long = " ".repeat(halo_core::limits::VALUE_BYTES + 1);
    refuses(STRICT, &[("String", &too_long, "limit of 32 MiB")]);
}

#[test]
fn agreement_goes_by_fields_and_by_words() {
    let score = |samples: &[&str]| agreement(&samples.iter().map(|sample| value(sample)).collect::<Vec<_>>());
    assert_eq!(score(&[r#"{"a": 1, "b": [true]}"#, r#"{"b": [true], "a": 1.0, "c": null}"#]), 1.0);
    assert_eq!(score(&[r#"{"a": 1, "b": 2}"#, r#"{"a": 1, "b": 3}"#]), 0.5);
    assert_eq!(score(&["[1, 2, 3, 4]", "[1]"]), 0.25);
    assert_eq!(score(&[r#""The cat sat.""#, r#""the cat ran""#]), 0.5);
    assert_eq!(score(&["1", "1", "2"]), 1.0 / 3.0);
    assert_eq!(score(&["1", r#""1""#]), 0.0);
}
