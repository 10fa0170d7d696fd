//! The labelled replies in `replies/`.

use serde_json::Value as Json;

use crate::support::{FULL, Setup, report, value};

/// The Halo type for a case's JSON Schema. Each object becomes a declaration.
fn halo_type(schema: &Json, declarations: &mut Vec<String>) -> String {
    let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let declare = |declarations: &mut Vec<String>, keyword: &str, body: String| {
        let name = format!("T{}", declarations.len());
        declarations.push(format!("{keyword} {name} {body}"));
        name
    };
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => {
            let members: Vec<_> = listed("enum").map(Json::to_string).collect();
            declare(declarations, "type", format!("= {}", members.join(" | ")))
        }
        None => {
            let (nulls, others): (Vec<_>, Vec<_>) = listed("anyOf").partition(|branch| branch["type"] == "null");
            let branches: Vec<_> = others.iter().map(|branch| halo_type(branch, declarations)).collect();
            declare(declarations, "type", format!("= {}", branches.join(" | "))) + &"?".repeat(nulls.len())
        }
        Some("array") => format!("Array<{}>", halo_type(&schema["items"], declarations)),
        Some("object") => {
            let fields = schema["properties"].as_object().unwrap().iter().map(|(name, field)| {
                let ty = halo_type(field, declarations);
                let is_required = listed("required").any(|required| required == name);
                format!("{name:?}: {ty}{}\n", if is_required || ty.ends_with('?') { "" } else { "?" })
            });
            let body = format!("{{\n{}}}", fields.collect::<String>());
            declare(declarations, "schema", body)
        }
        Some(scalar) => scalar[..1].to_uppercase() + &scalar[1..],
    }
}

fn check(lines: &str) {
    report(lines.lines().filter_map(|line| {
        let case: Json = serde_json::from_str(line).unwrap();
        let mut declarations = Vec::new();
        let root = halo_type(&case["schema"], &mut declarations);
        let found = Setup::with(&declarations.join("\n"), &root, FULL).decode(case["reply"].as_str().unwrap()).value;
        (found.as_ref().ok() != value(line).get("expect")).then(|| format!("{}: {found:?}", case["id"]))
    }));
}

#[test]
fn every_messy_reply_ends_as_its_label_says() {
    check(include_str!("replies/messy.jsonl"));
}

#[test]
fn so_does_every_real_reply_of_the_embedded_models() {
    check(include_str!("replies/embedded.jsonl"));
}
