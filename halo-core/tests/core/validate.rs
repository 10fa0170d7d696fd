//! Values against types.

use std::sync::Arc;

use halo_core::value::Value;

use crate::support::{FULL, STRICT, Setup, report, value};

fn schema(declarations: &str) -> Setup {
    Setup::with(declarations, "T", STRICT)
}

#[test]
fn fields_come_in_order_integers_as_integers_and_absent_stays_absent() {
    let setup = schema("schema T { a: Integer, b: String?, c: Map<String, Integer>, d: String? }");
    let valid = setup.validate(r#"{"d": null, "c": {"y": 1, "x": 1e2}, "a": 3.0}"#);
    assert_eq!(valid.unwrap(), r#"{"a":3,"c":{"y":1,"x":100},"d":null}"#);
}

#[test]
fn a_value_that_needs_no_change_is_shared() {
    let (setup, given) = (Setup::new("Array<Memo>", STRICT), value(r#"[{"title": "a"}]"#));
    let valid = halo_core::eval::validate::validate(&setup.program.types, setup.ty, &given).unwrap();
    assert!(matches!((given, valid), (Value::Array(given), Value::Array(valid)) if Arc::ptr_eq(&given, &valid)));
}

#[test]
fn every_mismatch_is_reported_with_its_path() {
    let setup =
        schema(r#"schema T { items: Array<Integer>, "due-date": String?, level: "low" | "high", name: String }"#);
    let issues = setup.validate(r#"{"items": [1, "2", 3.5, 1e30], "due-date": 5, "level": "hihg", "nmae": "A"}"#);
    let expected = [
        r#"$.items[1]: expected Integer, found the string "2""#,
        "$.items[2]: expected Integer, found the number 3.5",
        "$.items[3]: expected Integer, found the number 1e30, which does not fit in 64 bits",
        r#"$["due-date"]: expected String?, found the number 5"#,
        r#"$.level: expected "low" | "high", found the string "hihg" (did you mean "high"?)"#,
        "$.name: expected String, found nothing (the field is missing)",
        r#"$.nmae: expected no such field (did you mean `name`?), found the string "A""#,
    ];
    assert_eq!(issues.unwrap_err(), expected);
}

#[test]
fn issues_end_at_a_thousand() {
    let issues = Setup::new("Array<Note>", STRICT).validate(&format!("[{}0]", "{\"a\": 1},".repeat(5000)));
    assert_eq!(issues.unwrap_err().len(), 1000);
}

#[test]
fn extra_fields_are_dropped_or_kept_on_request() {
    let given = r#"{"x": 1, "a": 2, "y": 3}"#;
    assert_eq!(schema("@extra(drop) schema T { a: Integer }").validate(given).unwrap(), r#"{"a":2}"#);
    assert_eq!(schema("@extra(keep) schema T { a: Integer }").validate(given).unwrap(), r#"{"a":2,"x":1,"y":3}"#);
}

#[test]
fn constraints_and_formats() {
    let cases: [(&str, &[&str], &[&str]); 10] = [
        ("Number? @min(0.1) @max(1)", &["0.1", "1.0", "null"], &["0.09999999999999999999", "1.00000000000000000001"]),
        ("Integer @max(9007199254740992)", &["9007199254740992"], &["9007199254740993"]),
        ("String @minLength(2) @maxLength(2)", &[r#""é😀""#], &[r#""é""#, r#""abc""#]),
        ("Array @minLength(1) @maxLength(2)", &["[1]", "[1, 2]"], &["[]", "[1, 2, 3]"]),
        (r#"String @pattern("^a+$")"#, &[r#""aa""#], &[r#""ab""#, r#""a\n""#]),
        (
            "String @format(email)",
            &[r#""a.b+c@mail.example.org""#],
            &[r#""a@b""#, r#""a b@c.de""#, r#""a@b@c.de""#, r#""a..b@c.de""#],
        ),
        (
            "String @format(date)",
            &[r#""2024-02-29""#],
            &[r#""2023-02-29""#, r#""20240229""#, r#""2024-02-29T00:00:00Z""#],
        ),
        (
            "String @format(datetime)",
            &[r#""2024-02-29T23:59:60Z""#, r#""2024-01-01t09:30:00.25-05:00""#],
            &[
                r#""2024-01-01T09:30:00""#,
                r#""2024-01-01 09:30:00Z""#,
                r#""2024-01-01T24:00:00Z""#,
                r#""2024-01-01T09:30Z""#,
            ],
        ),
        (
            "String @format(url)",
            &[r#""https://example.org/a?b#c""#],
            &[r#""example.org""#, r#""https:example.org""#, r#""https://a b""#, r#""note:x""#],
        ),
        (
            "String @format(uuid)",
            &[r#""123E4567-e89b-12d3-a456-426614174000""#],
            &[r#""123e4567e89b12d3a456426614174000""#],
        ),
    ];
    report(cases.iter().flat_map(|(field, good, bad)| {
        let setup = schema(&format!("schema T {{ a: {field} }}"));
        let is_wrong =
            move |given: &&&str| setup.validate(&format!(r#"{{"a": {given}}}"#)).is_ok() != good.contains(given);
        good.iter().chain(*bad).filter(is_wrong).map(move |given| format!("{field}: {given}"))
    }));
    let issues = schema("schema T { a: Array<String> @maxLength(1) }").validate(r#"{"a": ["x", 1]}"#).unwrap_err();
    assert_eq!(issues, ["$.a[1]: expected String, found the number 1", "$.a: expected at most 1 item, found 2 items"]);
}

#[test]
fn a_rule_across_fields_is_part_of_validation() {
    let setup = schema(r#"@expect("sum(parts) == total") schema T { parts: Array<Number>, total: Number }"#);
    assert!(setup.validate(r#"{"parts": [0.1, 0.2], "total": 0.3}"#).is_ok());
    let issues = setup.validate(r#"{"parts": [0.1], "total": 0.3}"#).unwrap_err();
    assert_eq!(
        issues,
        ["$: expected `sum(parts) == total` to hold, found the number 0.1 on its left and the number 0.3 on its right"]
    );
}

#[test]
fn the_first_branch_that_fits_wins_and_else_the_closest_is_reported() {
    assert_eq!(Setup::new("Array<Integer> | Array<Number>", STRICT).validate("[3.0]").unwrap(), "[3]");
    let setup = Setup::new("Search | Finish | Note", STRICT);
    let issues = |given| setup.validate(given).unwrap_err();
    assert_eq!(issues(r#"{"tool": "finish", "result": "3"}"#), [r#"$.result: expected Integer, found the string "3""#]);
    assert_eq!(issues(r#"{"text": 1}"#), ["$.text: expected String, found the number 1"]);
    assert_eq!(issues("true"), ["$: expected Search | Finish | Note, found true"]);
}

/// Each level has two branches that differ only after their recursive field.
#[test]
fn a_recursive_union_100_deep_is_not_exponential() {
    let declarations = "type T = A | B | Integer\nschema A { next: T, a: Integer }\nschema B { next: T, b: Integer }";
    let nested = |leaf: &str| (0..100).fold(leaf.to_owned(), |next, _| format!(r#"{{"next":{next},"b":1}}"#));
    assert_eq!(schema(declarations).validate(&nested("1")).unwrap(), nested("1"));
    let path = format!("${}", ".next".repeat(100));
    let issues = schema(declarations).validate(&nested("true")).unwrap_err();
    assert_eq!(issues, [format!("{path}: expected A | B | Integer, found true")]);

    let setup = Setup::with(declarations, "T", FULL);
    assert_eq!(setup.decode(&nested("\"1\"")).value.unwrap(), value(&nested("1")));
    assert!(setup.decode(&nested("\"x\"")).value.is_err());
}
