//! Strict JSON.

use halo_core::json::read;

use crate::support::{report, value};

#[test]
fn numbers_keep_their_digits_and_objects_their_order() {
    let text = r#"{"z":[0.10,1E+2,-0,18446744073709551615,0.12345678901234567890123],"a":"😀\u0000"}"#;
    assert_eq!(value(text).to_string(), text);
    assert_eq!(value("\u{feff}\r\n\"\\ud83d\\ude00\"").as_str(), Some("😀"));
}

#[test]
fn errors_give_the_cause_and_the_place() {
    let cases = [
        ("", "the text is empty"),
        ("{\n  \"é\": tru }", "`t` stands where a value should be (line 2, column 8)"),
        ("[1,]", "`]` stands where a value should be (line 1, column 4)"),
        ("{'a': 1}", "`'` stands where a key in double quotes should be (line 1, column 2)"),
        ("[1 2]", "`2` stands where `,` or `]` should be (line 1, column 4)"),
        ("1 // one", "`/` stands where the end of the text should be (line 1, column 3)"),
        ("[01]", "a number is not spelled as in JSON (line 1, column 2)"),
        ("[NaN]", "JSON has no NaN or Infinity (line 1, column 2)"),
        ("-9223372036854775809", "the integer does not fit in 64 bits (line 1, column 1)"),
        ("\"a\nb\"", "a string holds a raw line end or control character (line 1, column 3)"),
        (r#""\d""#, "a string holds an escape that JSON does not have (line 1, column 2)"),
        (r#""\udc00x""#, "a `\\u` escape is half of a surrogate pair (line 1, column 2)"),
        (r#"[{"a": 1, "a": 2}]"#, "the key $[0].a is given twice with different values (line 1, column 17)"),
        (r#"{"a": [1"#, "the text is cut off inside a list (line 1, column 9)"),
    ];
    report(cases.iter().filter_map(|(text, message)| {
        let found = read(text).map_err(|error| error.to_string());
        (found != Err(message.to_string())).then(|| format!("{text}: {found:?}"))
    }));
}

#[test]
fn every_beginning_of_a_value_is_cut_off_and_not_malformed() {
    let text = r#"{"a": [-1.5e+3, true, null, "é\n\ud83d\ude00"], "b": {}}"#;
    for (end, _) in text.char_indices().skip(1) {
        assert!(read(&text[..end]).unwrap_err().is_cut_off(), "{}", &text[..end]);
    }
    assert!(!read("[1}").unwrap_err().is_cut_off());
}

#[test]
fn an_identical_key_is_one_however_many_there_are() {
    for count in [2, 50_000] {
        let fields: String = (0..count).map(|key| format!("\"{key}\":[{key}],")).collect();
        let merged = value(&format!("{{{fields}\"1\":[1.0],\"z\":0}}"));
        assert_eq!(merged.to_string(), format!("{{{fields}\"z\":0}}"));
        assert!(read(&format!("{{{fields}\"1\":[2]}}")).unwrap_err().to_string().contains("$[\"1\"] is given twice"));
    }
}

#[test]
fn nesting_ends_at_128() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(value(&nested(128)).to_string(), nested(128));
    for depth in [129, 200_000] {
        assert!(read(&nested(depth)).unwrap_err().to_string().contains("limit of 128"));
    }
}
