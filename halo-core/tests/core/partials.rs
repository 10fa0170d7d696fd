//! What is shown of a reply while it arrives.

use fastrand::Rng;
use halo_core::partial::{Change, PartialReader, PartialValue};
use halo_core::value::Value;

use crate::generate::{any_type, container, nearly_fitting, pick, text};
use crate::properties::seeds;
use crate::support::{FULL, STRICT, Setup};

/// The value after each piece.
fn partials<'p>(setup: &Setup, pieces: impl IntoIterator<Item = &'p str>) -> Vec<PartialValue> {
    let (mut reader, mut value) = (PartialReader::new(setup.ty, setup.rules().repair.is_some()), PartialValue::Missing);
    let read = |piece| {
        let growth = reader.read(&setup.program.types, piece);
        if growth.reset {
            value = PartialValue::Missing;
        }
        growth.changes.iter().for_each(|change| value.apply(change));
        value.clone()
    };
    pieces.into_iter().map(read).collect()
}

/// Each value that is shown when the reply comes a character at a time.
fn shown(ty: &str, rules: &str, reply: &str) -> Vec<String> {
    let values = partials(&Setup::new(ty, rules), reply.split_inclusive(|_| true));
    let mut texts: Vec<_> = values.iter().map(|value| serde_json::to_string(value).unwrap()).collect();
    texts.dedup();
    texts.into_iter().skip_while(|text| text == "null").collect()
}

fn grows_into(before: &PartialValue, after: &PartialValue) -> bool {
    use PartialValue::*;
    match (before, after) {
        (Missing, _) => true,
        (String(start), String(whole)) => whole.starts_with(start),
        (Array(some), Array(all)) => some.len() <= all.len() && some.iter().zip(all).all(|(a, b)| grows_into(a, b)),
        (Object(some), Object(_)) => some.iter().all(|(name, a)| after.get(name).is_some_and(|b| grows_into(a, b))),
        _ => before == after,
    }
}

fn split<'t>(rng: &mut Rng, mut text: &'t str) -> Vec<&'t str> {
    let (longest, mut pieces) = (*pick(rng, &[1, 3, 20]), Vec::new());
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(rng.usize(1..=longest)));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

#[test]
fn any_split_of_a_reply_gives_partials_that_only_grow_toward_its_value() {
    let wrappings = [
        (STRICT, "", ""),
        (STRICT, "```json\n", "\n```"),
        (FULL, "<think>\nMaybe:\n{\"f0\": [7]}\n</think>\n", ""),
        (FULL, "Here it is:\n```\n", "\n```\nDone."),
    ];
    let mut whole = 0;
    for mut rng in seeds(200) {
        let mut declarations = Vec::new();
        let (ty, schema) = any_type(&mut rng, 3, &mut declarations);
        let (rules, before, after) = *pick(&mut rng, &wrappings);
        let setup = Setup::with(&declarations.join("\n"), &ty, rules);
        for _ in 0..20 {
            let given = nearly_fitting(&mut rng, &schema);
            let json = if rng.bool() { given.to_string() } else { format!("{given:#}") };
            let reply = format!("{before}{}{after}", json.replace('😀', r"\ud83d\ude00"));
            let values = partials(&setup, split(&mut rng, &reply));
            assert!(values.is_sorted_by(grows_into), "{reply}: {values:?}");
            let last = values.last().unwrap();
            assert_eq!(partials(&setup, [&*reply]), std::slice::from_ref(last), "{reply}");
            if let (Ok(_), Ok(result)) = (setup.validate(&json), setup.decode(&reply).value) {
                assert!(grows_into(last, &(&result).into()), "{declarations:?} {reply}: {last:?}");
                whole += usize::from(*last == (&result).into());
            }
        }
    }
    assert!(whole > 500, "only {whole} replies were shown whole");
}

#[test]
fn no_text_makes_the_reader_panic_and_the_split_changes_nothing() {
    let setups = [("Any", FULL), ("Any", STRICT), ("String?", STRICT), ("Array<Level> | Note", FULL)];
    let setups = setups.map(|(ty, rules)| Setup::new(ty, rules));
    for mut rng in seeds(2000) {
        let mut reply = container(&mut rng, 2).to_string();
        reply.insert_str(reply.floor_char_boundary(rng.usize(..reply.len()) / rng.usize(1..9)), &text(&mut rng, 4));
        let setup = pick(&mut rng, &setups);
        assert_eq!(partials(setup, split(&mut rng, &reply)).last(), partials(setup, [&*reply]).last(), "{reply}");
    }
}

#[test]
fn a_string_grows_and_all_else_appears_whole() {
    assert_eq!(
        shown("Person", STRICT, r#"{"name": "A\u00e9", "age": 1200, "active": true}"#),
        [
            "{}",
            r#"{"name":""}"#,
            r#"{"name":"A"}"#,
            r#"{"name":"Aé"}"#,
            r#"{"name":"Aé","age":1200}"#,
            r#"{"name":"Aé","age":1200,"active":true}"#
        ]
    );
    assert_eq!(shown("Ticket", STRICT, r#"{"level": "high"}"#), ["{}", r#"{"level":"high"}"#]);
    assert_eq!(shown("Array<Date>", STRICT, r#"["2026-01-31"]"#), ["[]", r#"["2026-01-31"]"#]);
    assert_eq!(shown("Array<Number>", STRICT, "[0.10000000000000000001]"), ["[]", "[0.10000000000000000001]"]);
    assert_eq!(shown("String", STRICT, "12"), [r#""1""#, r#""12""#]);
    assert_eq!(shown("Any", STRICT, "1. A"), [r#""1. A""#]);
    for (ty, reply) in [("Integer", "1200"), ("Any", "1200"), ("Level", "high"), ("String?", "null")] {
        assert_eq!(shown(ty, STRICT, reply), [""; 0], "{ty}");
    }
}

#[test]
fn what_does_not_fit_is_not_shown() {
    for reply in [r#"{"value": 1,200}"#, r#"{"value": 12 kg}"#, r#"{"value": "12"}"#, r#"{"other": 1, "value": [1]}"#] {
        assert_eq!(shown("Reading", FULL, reply), ["{}"], "{reply}");
    }
    assert_eq!(shown("Array<Level>", STRICT, r#"["low", "mid", "high"]"#), ["[]", r#"["low"]"#]);
    assert_eq!(shown("Reading", STRICT, r#"{"value": 1, "value": 2}"#), ["{}", r#"{"value":1}"#]);
}

#[test]
fn a_list_is_shown_without_the_wrapper_that_its_provider_needs() {
    assert_eq!(shown("Array<Integer>", STRICT, r#"{"value": [1, 2]}"#), ["[]", "[1]", "[1,2]"]);
    assert_eq!(shown("Array<Integer>", STRICT, r#"{"other": [1, 2]}"#), [""; 0]);
}

#[test]
fn nothing_of_a_stop_sequence_or_after_it_is_shown() {
    let source = "agent A [local/default, stop: ['END']] pipeline P() -> String: 'x' |> A.say()";
    let program = halo_check::check_text(source).program.unwrap();
    for mut rng in seeds(20) {
        let (mut reader, mut value) = (PartialReader::of_call(&program.calls[0]), PartialValue::Missing);
        for piece in split(&mut rng, "An ENTRY. ENEND and more") {
            reader.read(&program.types, piece).changes.iter().for_each(|change| value.apply(change));
        }
        assert_eq!(value.as_str(), Some("An ENTRY. EN"));
    }
}

#[test]
fn reasoning_and_fences_are_not_the_answer() {
    let draft = "\n{\"value\": 1}\n";
    let markers = [
        ("<think>", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("```thinking", "```"),
        ("<analysis>", "</analysis>"),
        ("Thinking...", "...done thinking."),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ];
    for (start, end) in markers {
        let reply = format!("{start}{draft}{end}\n```json\n{{\"value\": 2}}\n```");
        assert_eq!(shown("Reading", FULL, &reply), ["{}", r#"{"value":2}"#], "{start}");
        assert_eq!(shown("String", STRICT, &reply), [""; 0], "{start}");
    }
    let opened_by_the_prompt = shown("Reading", FULL, &format!("{draft}</think>{{\"value\": 2}}"));
    assert_eq!(opened_by_the_prompt, ["{}", r#"{"value":1}"#, "null", "{}", r#"{"value":2}"#]);
    assert_eq!(shown("Array<Integer>", FULL, "As [1] says:\n[2]"), ["[]", "[2]"]);
}

#[test]
fn the_changes_of_a_reply_are_linear_in_its_length() {
    let setup = Setup::new("Any", STRICT);
    let long = "x".repeat(50_000);
    let replies = [
        Value::object([("text", (*long).into())]).to_string(),
        Value::object([(&*long, (*long).into())]).to_string(),
        format!("[{}0]", "{\"a\": 1},".repeat(5000)),
    ];
    for reply in replies {
        let mut reader = PartialReader::new(setup.ty, false);
        let pieces = reply.as_bytes().chunks(20).map(|piece| str::from_utf8(piece).unwrap());
        let changes: Vec<Change> = pieces.flat_map(|piece| reader.read(&setup.program.types, piece).changes).collect();
        assert!(!changes.is_empty() && serde_json::to_string(&changes).unwrap().len() < 7 * reply.len());
    }
}
