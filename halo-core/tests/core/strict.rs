//! Replies with no `Repair`.

use halo_core::decode::Decoder;
use halo_core::event::Site;
use halo_core::json::why_not_json;
use halo_core::value::Value;

use crate::support::{STRICT, Setup, recovers, refuses, value};

#[test]
fn a_reply_that_is_wholly_json_is_parsed() {
    let note = r#"{"text": "```"}"#;
    let replies = ["\u{feff} @\r\n", "```json\r\n@\r\n```\r\n", "```\n@\n```", "~~~JSON @~~~", "```@```"];
    let replies = replies.map(|reply| reply.replace('@', note));
    recovers(STRICT, &replies.each_ref().map(|reply| ("Note", reply.as_str(), note)));
    recovers(
        STRICT,
        &[("Integer", "```42```", "42"), ("Number", "```4.5```", "4.5"), ("Boolean", "```\ntrue\n```", "true")],
    );
}

#[test]
fn text_stays_text_where_the_type_takes_it() {
    recovers(
        STRICT,
        &[
            ("String", " {\"a\": 1}\n", r#"" {\"a\": 1}\n""#),
            ("String?", "42", r#""42""#),
            ("Level", "high\n", r#""high""#),
            ("Level", r#""high""#, r#""high""#),
            (r#""42" | "true""#, "42", r#""42""#),
            (r#""42" | "true""#, "true", r#""true""#),
            ("Note | String", "42", r#""42""#),
            ("Integer | String", "42", "42"),
            ("Any", "Sure: {}", r#""Sure: {}""#),
        ],
    );
    refuses(STRICT, &[("Level", "High", "did you mean \"high\""), ("Note | String", r#"{"text": 1}"#, "$.text")]);
}

#[test]
fn json_that_the_reader_refuses_fails_with_that_cause() {
    refuses(
        STRICT,
        &[
            ("Note", r#"{"text": "a", "text": "b"}"#, "$.text is given twice"),
            ("Reading", r#"{"value": 18446744073709551616}"#, "64 bits"),
            ("Integer", "18446744073709551616", "64 bits"),
            ("Array", &"[".repeat(200), "limit of 128"),
            ("Note", "```json\n{\"text\": \"a\n```", "cut off inside a string (line 2, column 12)"),
            ("Note", "```json\n{\"text\": \"a", "cut off inside a string"),
            ("Note", "Sure: {}", r#"found the string "Sure: {}""#),
        ],
    );
    assert_eq!([why_not_json("{}"), why_not_json("No."), why_not_json("3 apples")], [None, None, None]);
}

#[test]
fn a_mismatch_can_be_left_for_a_later_boundary() {
    let setup = Setup::new("Note", STRICT);
    let later = |reply| Decoder { validates: false, ..setup.decoder() }.decode(reply, &Site::default()).value.unwrap();
    assert_eq!(later(r#"{"text": 1}"#), value(r#"{"text": 1}"#));
    assert_eq!(later("No."), Value::from("No."));
}

#[test]
fn nulls_that_stand_for_absent_fields_are_taken_out() {
    let setup = Setup::new("Array<Memo?>", STRICT);
    let decoder = Decoder { null_means_absent: true, validates: false, ..setup.decoder() };
    let decoded = decoder.decode(r#"[{"title": "a", "text": null}, null]"#, &Site::default());
    assert_eq!(decoded.value.unwrap().to_string(), r#"[{"title":"a"},null]"#);
}

#[test]
fn json_that_the_reader_refuses_never_goes_on_as_text() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    let setup = Setup::new("Any", STRICT);
    let untyped =
        |reply| Decoder { expected: None, validates: false, ..setup.decoder() }.decode(reply, &Site::default());
    for (reply, cause) in [
        (r#"{"risk":"high","id":123456789012345678901234}"#, "64 bits"),
        ("```json\n{\"a\": 1, \"a\": 2}\n```", "$.a is given twice"),
        (&deep, "limit of 128"),
    ] {
        assert!(untyped(reply).value.unwrap_err().to_string().contains(cause), "{reply}");
        refuses(STRICT, &[("Any", reply, cause), ("Note | String", reply, cause)]);
        assert_eq!(Setup::new("String", STRICT).decode(reply).value.unwrap(), Value::from(reply));
    }
    let prose = "123456789012345678901234 is the number.";
    assert_eq!(untyped(prose).value.unwrap(), Value::from(prose));
}
