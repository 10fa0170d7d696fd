//! What holds for all replies, tried on seeded random ones. `HALO_CASES` multiplies their number.

use fastrand::Rng;
use halo_core::json;
use halo_core::schema::json_schema;
use serde_json::Value;

use crate::generate::{PIECES, any_type, any_value, container, nearly_fitting, pick, text};
use crate::support::{FULL, STRICT, Setup, value};

pub fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    let factor = std::env::var("HALO_CASES").map_or(1, |factor| factor.parse().unwrap());
    (0..count * factor).map(Rng::with_seed)
}

fn every_setting(declarations: &str, ty: &str) -> Vec<Setup> {
    let at = |tolerance| ["minimal", "full"].map(|mode| format!("Repair({mode}, tolerance: {tolerance})"));
    (0..=2).flat_map(at).chain([STRICT.into()]).map(|rules| Setup::with(declarations, ty, &rules)).collect()
}

fn written(rng: &mut Rng, value: &Value) -> String {
    if rng.bool() { value.to_string() } else { format!("{value:#}") }
}

#[test]
fn no_text_makes_the_reader_panic_and_it_accepts_only_json() {
    let setups = [Setup::new("Any", FULL), Setup::new("Array<Level> | Note | Integer", "Repair(full)")];
    for mut rng in seeds(5000) {
        let mut reply = if rng.bool() { container(&mut rng, 2).to_string() } else { text(&mut rng, 12) };
        for _ in 0..rng.u8(..3) {
            let start = reply.floor_char_boundary(rng.usize(..=reply.len()));
            let end = reply.floor_char_boundary(start + rng.usize(..2));
            reply.replace_range(start..end, PIECES[rng.usize(..PIECES.len())]);
        }
        match (json::read(&reply), serde_json::from_str::<Value>(&reply)) {
            (Ok(ours), theirs) => {
                assert_eq!(serde_json::from_str::<Value>(&ours.to_string()).ok(), theirs.ok(), "{reply}")
            }
            (Err(ours), Ok(_)) => assert!(ours.to_string().contains("twice"), "{reply}: {ours}"),
            (Err(_), Err(_)) => {}
        }
        for setup in &setups {
            if let Ok(found) = setup.decode(&reply).value {
                assert_eq!(setup.validate(&found.to_string()), Ok(found.to_string()), "{reply}");
            }
        }
    }
}

#[test]
fn the_validator_agrees_with_the_jsonschema_crate() {
    let mut verdicts = [0; 2];
    for mut rng in seeds(150) {
        let mut declarations = Vec::new();
        let (ty, schema) = any_type(&mut rng, 3, &mut declarations);
        let setup = Setup::with(&declarations.join("\n"), &ty, STRICT);
        let exported = json_schema(&setup.program.types, setup.ty);
        let judges = [&schema, &exported].map(|schema| jsonschema::validator_for(schema).unwrap());
        for _ in 0..30 {
            let given = nearly_fitting(&mut rng, &schema);
            let ours = setup.validate(&given.to_string());
            assert_eq!(judges.each_ref().map(|judge| judge.is_valid(&given)), [ours.is_ok(); 2], "{given} as {schema}");
            assert_ne!(ours, Err(Vec::new()), "{given} is refused with no issue");
            verdicts[usize::from(ours.is_ok())] += 1;
        }
    }
    assert!(verdicts.iter().all(|count| *count > 500), "{verdicts:?}");
}

#[test]
fn a_valid_reply_is_unchanged_at_every_setting() {
    let setups = every_setting("", "Any");
    for mut rng in seeds(1500) {
        let given = any_value(&mut rng, 3);
        let reply = written(&mut rng, &given);
        for decoded in setups.iter().map(|setup| setup.decode(&reply)) {
            assert_eq!(decoded.value.map(|found| found.to_string()), Ok(given.to_string()), "{reply}");
            assert!(decoded.events.is_empty(), "{reply}: {:?}", decoded.events);
        }
    }
}

#[test]
fn a_reply_that_fits_its_type_is_never_converted() {
    for mut rng in seeds(100) {
        let mut declarations = Vec::new();
        let (ty, schema) = any_type(&mut rng, 3, &mut declarations);
        let setup = Setup::with(&declarations.join("\n"), &format!("Array<{ty}>"), FULL);
        for reply in (0..30).map(|_| format!("[{}]", nearly_fitting(&mut rng, &schema))) {
            let Ok(valid) = setup.validate(&reply) else { continue };
            let decoded = setup.decode(&reply);
            assert_eq!((decoded.value.unwrap().to_string(), decoded.events.len()), (valid, 0), "{reply}");
        }
    }
}

#[test]
fn no_beginning_of_a_list_or_object_is_accepted() {
    let setups = every_setting("", "Array | Object");
    for mut rng in seeds(250) {
        let given = container(&mut rng, 2);
        let (lead, whole) = (pick(&mut rng, &["", "Here: ", "```json\n"]), written(&mut rng, &given));
        for (end, _) in whole.char_indices() {
            let reply = format!("{lead}{}", &whole[..end]);
            assert_eq!(pick(&mut rng, &setups).decode(&reply).value.ok(), None, "{reply}");
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Damage {
    Prose,
    Fence,
    Reasoning,
    Encoded,
    TrailingCommas,
    Comments,
    MissingCommas,
    Python,
    BareKeys,
    RawLineEnds,
    CurlyQuotes,
    UnescapedQuotes,
}

fn damaged(value: &Value, damage: Damage) -> String {
    let join = |parts: Vec<String>| match damage {
        Damage::TrailingCommas => parts.iter().flat_map(|part| [part, ", "]).collect(),
        Damage::Comments => parts.join(" /* \"a\" ] */, // it's }\n"),
        Damage::MissingCommas => parts.join("\n"),
        _ => parts.join(", "),
    };
    let string = |text: &str| {
        let escaped = |special: &dyn Fn(char) -> Option<String>| -> String {
            let usual = |character: char| {
                let quoted = Value::from(character.to_string()).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            };
            text.chars().map(|character| special(character).unwrap_or_else(|| usual(character))).collect()
        };
        match damage {
            Damage::Python => {
                format!("'{}'", escaped(&|c| "\"'".contains(c).then(|| c.to_string().replace('\'', "\\'"))))
            }
            Damage::RawLineEnds => format!("\"{}\"", escaped(&|c| c.is_control().then(|| c.into()))),
            Damage::CurlyQuotes => {
                format!("“{}”", escaped(&|c| "“”".contains(c).then(|| format!("\\u{:x}", c as u32))))
            }
            Damage::UnescapedQuotes => format!("\"{}\"", escaped(&|c| (c == '"').then(|| c.into()))),
            _ => Value::from(text).to_string(),
        }
    };
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(|item| damaged(item, damage)).collect())),
        Value::Object(fields) => {
            let key = |key: &String| {
                if damage == Damage::BareKeys && key.starts_with('f') { key.clone() } else { string(key) }
            };
            format!(
                "{{{}}}",
                join(fields.iter().map(|(name, field)| format!("{}: {}", key(name), damaged(field, damage))).collect())
            )
        }
        Value::String(text) => string(text),
        Value::Null if damage == Damage::Python => "None".into(),
        Value::Bool(flag) if damage == Damage::Python => (if *flag { "True" } else { "False" }).into(),
        scalar => scalar.to_string(),
    }
}

#[test]
fn a_value_with_one_kind_of_damage_comes_back_equal() {
    use Damage::*;
    let setup = Setup::with("", "Array | Object", FULL);
    for mut rng in seeds(400) {
        let given = container(&mut rng, 2);
        for damage in [
            Prose,
            Fence,
            Reasoning,
            Encoded,
            TrailingCommas,
            Comments,
            MissingCommas,
            Python,
            BareKeys,
            RawLineEnds,
            CurlyQuotes,
        ] {
            let reply = match (damage, damaged(&given, damage)) {
                (Prose, json) => format!("Here's the \"value\" {{as asked}}:\n{json}\nThat's all."),
                (Fence, json) => format!("```json\n{json}\n```"),
                (Reasoning, json) => format!("<think>[1, 2] or {{\"a</think>{json}"),
                (Encoded, json) => Value::from(json).to_string(),
                (_, json) => json,
            };
            assert_eq!(setup.decode(&reply).value, Ok(value(&given.to_string())), "{damage:?}: {reply}");
        }
    }
}

/// The quotes stand in sentences: `a", "b` without its backslashes is just other, valid JSON.
#[test]
fn unescaped_quotes_come_back_equal_or_are_refused() {
    let setup = Setup::with("", "Object", FULL);
    let words = [
        "so",
        "the plan",
        "\"yes\"",
        "\"no, never\"",
        "\"a\",",
        "\"b\":",
        "(\"c\")",
        "27\"",
        "x=\"y\"",
        "\"z",
        "{",
        "]",
        "it's",
        "end.",
    ];
    let (mut recovered, mut tried) = (0, 0);
    for mut rng in seeds(3000) {
        let mut sentence = || (0..rng.u8(1..5)).map(|_| *pick(&mut rng, &words)).collect::<Vec<_>>().join(" ");
        let given = serde_json::json!({"first": sentence(), "list": [sentence(), "plain"], "last": sentence()});
        let reply = damaged(&given, Damage::UnescapedQuotes);
        // This reads just as well as a string that ends in 27 and lacks its comma.
        if reply.contains("27\" \"") {
            continue;
        }
        tried += 1;
        if let (Ok(found), Err(_)) = (setup.decode(&reply).value, json::read(&reply)) {
            assert_eq!(found, value(&given.to_string()), "{reply}");
            recovered += 1;
        }
    }
    assert!(recovered * 10 > tried, "only {recovered} of {tried}");
}
