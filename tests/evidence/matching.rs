//! What counts as a match, and which of several is given.

use halo_core::evidence::{is_word_boundary, numbers};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::places;
use crate::support::{Outcome, Sandbox, Server};

fn run(fields: &str, reply: &str, text: &str) -> Outcome {
    let server = Server::replies(&[reply]);
    let source = format!(
        "schema Line {{ name: String, count: Integer }}
         @quoted schema Found {{ {fields} }}
         agent Reader [openai/m]
         pipeline Main(text: String) -> Found: text |> Reader.extract()"
    );
    Sandbox::with(&source).file("text", text).openai(&server).run(&["--arg", "text=@text"])
}

fn look_for(value: &Value, text: &str) -> Outcome {
    run("value: String | Number", &json!({ "value": value }).to_string(), text)
}

#[test]
fn a_value_is_found_whatever_its_case_spacing_hyphenation_or_notation() {
    let cases = [
        (json!("12 High St, Leeds"), "at «12 HIGH ST,\nLEEDS»."),
        (json!("12 High St, Leeds"), "«12 High St ,Leeds»"),
        (json!("may terminate"), "It «May  terminate» this"),
        (json!("may terminate"), "it «may termi-\r\n  nate» this"),
        (json!("well-known terminal"), "a «well-\nknown termi-\nnal»"),
        (json!("software"), "«soft\u{ad}ware»"),
        (json!("Café"), "😀 «CAFE\u{301}»!"),
        (json!("Strasse office"), "«Straße oﬃce»"),
        (json!("it's \"on\" - now"), "«it’s “on”—now»"),
        (json!("Ada"), "«Ada»'s book"),
        (json!("-5 degrees"), "is «−5 degrees»"),
        (json!("ada@example.org"), "Write to «ada@example.org». Thanks"),
        (json!("10"), "pages 5-«10»"),
        (json!("pre-"), "«pre-»tax"),
        (json!("東京"), "私は«東京»に住む"),
        (json!("東京都"), "«東京\n都»"),
        (json!("서울"), "«서울»에서"),
        (json!(1200.5), "$«1,200.50»"),
        (json!(1200.5), "«1.200,50» €"),
        (json!(1200.5), "«1 200,5»"),
        (json!(25), "«25»kg"),
        (json!(25), "«twenty-five» chairs"),
        (json!(25.0), "bolt,3,«25»"),
        (json!(-6.42), "TOTAL: «-6.42»"),
        (json!(1_500_000), "$«1.5 million»"),
    ];
    for (value, marked) in cases {
        let (before, rest) = marked.split_once('«').unwrap();
        let (found, after) = rest.split_once('»').unwrap();
        let (start, length) = (before.chars().count(), found.chars().count());
        let result = look_for(&value, &[before, found, after].concat());
        assert_eq!(result.json()["output"]["value"], value, "the value stays as the model gave it: {result:?}");
        assert_eq!(places(result), [format!("$.value text[{start}..{}] {found}", start + length)]);
    }
}

#[test]
fn a_part_of_a_word_or_a_number_is_no_match_and_neither_is_a_near_miss() {
    let cases = [
        (json!("12 High St, Leeds"), "112 High St, Leeds"),
        (json!("may terminate"), "may not terminate"),
        (json!("notable"), "not able"),
        (json!("resign"), "re-sign"),
        (json!("re-sign"), "resign"),
        (json!("agree"), "we dis-\nagree"),
        (json!("can"), "we can't"),
        (json!("cafe"), "cafe\u{301}"),
        (json!("Acme Ltd"), "Acne Ltd"),
        (json!("200.50"), "1,200.50"),
        (json!("5 mg"), "Take .5 mg"),
        (json!("25"), "Balance -25"),
        (json!("smith@example.com"), "john.smith@example.com"),
        (json!("ada@example.co"), "ada@example.co.uk"),
        (json!("refundable"), "Non-refundable"),
        (json!(5), "Discount: -USD 5"),
        (json!("102"), "10²"),
        (json!("가"), "각"),
        (json!(""), "anything"),
        (json!(" "), "any thing"),
        (json!(1200.5), "1,200.55 11200.5"),
        (json!(25), "250 or 2.5 or 12.25"),
        (json!(20), "twenty-five"),
        (json!(1.2), "$1,200"),
        (json!(5), "it is -5"),
        (json!(-10), "5-10"),
    ];
    for (value, text) in cases {
        let outcome = look_for(&value, text);
        assert_eq!(outcome.code, Some(1), "{value} in {text:?}");
        assert_eq!(outcome.error("SchemaValidationError")["issues"][0]["path"], "$.value");
    }
}

#[test]
fn of_several_matches_the_one_by_its_label_or_its_row_is_given() {
    let text = "bolt 2\nnut 7\nwasher 2\nsubtotal 2\ntotal 2";
    let lines = json!([{"name": "washer", "count": 2}, {"name": "bolt", "count": 2}]);
    let reply = json!({"lines": lines, "total": 2}).to_string();
    let outcome = run("lines: Array<Line>, total: Integer", &reply, text);
    assert_eq!(outcome.json()["evidence"][1]["matches"], 4);
    let expected = [
        "$.lines[0].name text[13..19] washer",
        "$.lines[0].count text[20..21] 2",
        "$.lines[1].name text[0..4] bolt",
        "$.lines[1].count text[5..6] 2",
        "$.total text[39..40] 2",
    ];
    assert_eq!(places(outcome), expected);
    let repeated = run("twos: Array<Integer>", r#"{"twos": [2, 2]}"#, text);
    assert_eq!(places(repeated), ["$.twos[0] text[5..6] 2", "$.twos[1] text[20..21] 2"]);
}

/// The embedded model relies on this.
#[test]
fn whatever_is_copied_between_word_boundaries_or_read_from_a_mention_is_found() {
    let pieces: Vec<_> =
        "a|Zoe|ß|ﬁ|e\u{301}|İ|東|한|12|000|7|two|million|.|,|-|—|'|n't|$| | | |\n|-\n|\u{ad}|\u{200b}|½|²|😀|(|)"
            .split('|')
            .collect();
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let text: String = (0..3000).map(|_| pieces[rng.random_range(0..pieces.len())]).collect();
    let boundaries: Vec<_> = (0..=text.len()).filter(|at| is_word_boundary(&text, *at)).collect();
    let copies = boundaries.windows(6).map(|near| &text[near[0]..near[rng.random_range(1..6)]]);
    let mut values: Vec<_> =
        copies.filter(|copy| !copy.trim().is_empty()).map(|copy| json!(copy).to_string()).collect();
    values.extend(numbers(&text).flat_map(|mention| mention.readings).map(|reading| reading.to_string()));

    let reply = format!(r#"{{"values": [{}]}}"#, values.join(","));
    let result = run("values: Array<String | Number>", &reply, &text).exits(0).json();
    let (evidence, characters) = (result["evidence"].as_array().unwrap(), text.chars().collect::<Vec<_>>());
    assert_eq!(evidence.len(), values.len());
    for entry in evidence {
        let [start, end] = ["start", "end"].map(|key| entry[key].as_u64().unwrap() as usize);
        assert_eq!(entry["text"], characters[start..end].iter().collect::<String>());
    }
}
