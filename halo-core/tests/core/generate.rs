//! Random types and values, each made from a seed.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Whatever might mislead a reader that loses track of being inside a string.
pub const PIECES: [&str; 44] = [
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    ",",
    ":",
    " ",
    "\n",
    "\t",
    "\\",
    "\\n",
    "\\u00",
    "//",
    "/*",
    "*/",
    "#",
    "```",
    "<think>",
    "</think>",
    "True",
    "None",
    "null",
    "NaN",
    "...",
    "“",
    "”",
    "’",
    "，",
    "é",
    "😀",
    "\u{200b}",
    "\u{a0}",
    "a",
    "text",
    "1",
    "-2.5",
    "0x",
    "(",
    ")",
    "\"a\":",
    "[1, 2]",
    "{\"a\": 1}",
];

pub fn pick<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

pub fn text(rng: &mut Rng, most_pieces: usize) -> String {
    (0..rng.usize(..=most_pieces)).map(|_| *pick(rng, &PIECES)).collect()
}

pub fn any_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 9 }) {
        0 => pick(rng, &[json!(null), json!(true), json!(false)]).clone(),
        1 => json!(rng.i64(-3..1200)),
        2 => json!(f64::from(rng.i32(-8..8)) / 4.0),
        3 => json!(pick(rng, &["a", "b", "ab", "a b", ""])),
        4 | 5 => json!(text(rng, 5)),
        _ => container(rng, depth - 1),
    }
}

pub fn container(rng: &mut Rng, depth: usize) -> Value {
    let count = rng.usize(..4);
    if rng.bool() {
        return (0..count).map(|_| any_value(rng, depth)).collect();
    }
    let key = |rng: &mut Rng| if rng.u8(..5) == 0 { text(rng, 2) } else { format!("f{}", rng.u8(..4)) };
    Value::Object((0..count).map(|_| (key(rng), any_value(rng, depth))).collect())
}

/// A type, as Halo source and as a JSON Schema that owes nothing to Halo's own writer.
pub fn any_type(rng: &mut Rng, depth: usize, declarations: &mut Vec<String>) -> (String, Value) {
    let mut inner = |rng: &mut Rng| any_type(rng, depth - 1, declarations);
    let (declaration, body, schema) = match rng.u8(..if depth == 0 { 6 } else { 14 }) {
        0 => return ("String".into(), json!({"type": "string"})),
        1 => return ("Integer".into(), json!({"type": "integer"})),
        2 => return ("Number".into(), json!({"type": "number"})),
        3 => return ("Boolean".into(), json!({"type": "boolean"})),
        4 => return ("Array".into(), json!({"type": "array"})),
        5 => ("type", r#"= "a" | "b""#.into(), json!({"enum": ["a", "b"]})),
        6 => {
            let (item, schema) = inner(rng);
            ("type", format!("= Array<{item}>"), json!({"type": "array", "items": schema}))
        }
        7 => {
            let (member, schema) = inner(rng);
            ("type", format!("= Map<String, {member}>"), json!({"type": "object", "additionalProperties": schema}))
        }
        8 | 9 => {
            let ((first, first_schema), (second, second_schema)) = (inner(rng), inner(rng));
            ("type", format!("= {first} | {second}"), json!({"anyOf": [first_schema, second_schema]}))
        }
        _ => {
            let (mut fields, mut properties, mut required) = (String::new(), Map::new(), Vec::new());
            for name in (0..rng.u8(1..4)).map(|number| format!("f{number}")) {
                let (ty, mut schema) = inner(rng);
                let constraint = constrain(rng, &ty, &mut schema);
                let optional = rng.u8(..3) == 0;
                fields += &format!("{name}: {ty}{} {constraint}\n", if optional { "?" } else { "" });
                required.extend((!optional).then(|| name.clone()));
                properties.insert(name, if optional { json!({"anyOf": [schema, {"type": "null"}]}) } else { schema });
            }
            let declaration = *pick(rng, &["schema", "schema", "@extra(keep) schema", "@extra(drop) schema"]);
            let open = declaration != "schema";
            let schema =
                json!({"type": "object", "properties": properties, "required": required, "additionalProperties": open});
            (declaration, format!("{{\n{fields}}}"), schema)
        }
    };
    let name = format!("T{}", declarations.len());
    declarations.push(format!("{declaration} {name} {body}"));
    (name, schema)
}

fn constrain(rng: &mut Rng, ty: &str, schema: &mut Value) -> &'static str {
    let (written, keyword, limit) = match (ty, rng.u8(..5)) {
        ("Integer" | "Number", 0) => ("@min(0)", "minimum", json!(0)),
        ("Integer" | "Number", 1) => ("@max(1)", "maximum", json!(1)),
        ("String", 0) => ("@minLength(2)", "minLength", json!(2)),
        ("String", 1) => ("@maxLength(1)", "maxLength", json!(1)),
        ("String", 2) => ("@pattern(\"^a\")", "pattern", json!("^a")),
        ("Array", 0) => ("@minLength(1)", "minItems", json!(1)),
        ("Array", 1) => ("@maxLength(1)", "maxItems", json!(1)),
        _ => return "",
    };
    schema[keyword] = limit;
    written
}

/// A value that follows the schema, apart from its constraints and a slip now and then.
pub fn nearly_fitting(rng: &mut Rng, schema: &Value) -> Value {
    let listed = |keyword: &str| schema[keyword].as_array();
    match schema["type"].as_str() {
        _ if rng.u8(..14) == 0 => any_value(rng, 1),
        _ if let Some(members) = listed("enum") => pick(rng, members).clone(),
        _ if let Some(branches) = listed("anyOf") => {
            let branch = pick(rng, branches);
            nearly_fitting(rng, branch)
        }
        Some("null") => Value::Null,
        Some("boolean") => json!(rng.bool()),
        Some("integer") => pick(rng, &[json!(-1), json!(0), json!(1), json!(2.0), json!(u64::MAX)]).clone(),
        Some("number") => json!(f64::from(rng.i32(-3..6)) / 4.0),
        Some("string") => json!(pick(rng, &["", "a", "é", "ab", "1", "true", "[]"])),
        Some("array") => (0..rng.u8(..3)).map(|_| nearly_fitting(rng, &schema["items"])).collect(),
        Some("object") => {
            let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
            let (unknown, is_map) = ("x".to_owned(), fields.is_empty());
            if is_map || rng.u8(..8) == 0 {
                fields.push((&unknown, &schema["additionalProperties"]));
            }
            rng.shuffle(&mut fields);
            fields.retain(|_| rng.u8(..10) > 0);
            Value::Object(fields.into_iter().map(|(name, field)| (name.clone(), nearly_fitting(rng, field))).collect())
        }
        _ => any_value(rng, 1),
    }
}
