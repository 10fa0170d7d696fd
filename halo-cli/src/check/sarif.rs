//! A SARIF 2.1.0 log, for code scanning services.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::finding::{Finding, Location};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn log(findings: &[Finding]) -> Value {
    let codes: BTreeSet<_> = findings.iter().filter_map(|finding| finding.code).collect();
    let rules = codes.into_iter().filter_map(halo_check::explain).map(|explanation| {
        json!({
            "id": explanation.code,
            "shortDescription": message(explanation.title),
            "fullDescription": message(explanation.reason),
            "help": message(&crate::explain::page(explanation)),
        })
    });
    let driver = json!({ "name": "halo", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>() });
    let results: Value = findings.iter().map(result).collect();
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": results }],
    })
}

fn result(finding: &Finding) -> Value {
    let related = finding.related.iter().enumerate().map(|(id, related)| {
        json!({ "id": id, "message": message(&related.message), "physicalLocation": location(&related.place) })
    });
    let fixes = finding.fixes.iter().map(|fix| {
        let replacement =
            json!({ "deletedRegion": region(&fix.place), "insertedContent": { "text": fix.replacement } });
        json!({ "artifactChanges": [{ "artifactLocation": artifact(&fix.place), "replacements": [replacement] }] })
    });
    let mut result = json!({
        "level": finding.severity,
        "message": message(&finding.text()),
        "locations": [{ "physicalLocation": location(&finding.place) }],
        "relatedLocations": related.collect::<Value>(),
        "fixes": fixes.collect::<Value>(),
    });
    if let Some(code) = finding.code {
        result["ruleId"] = code.into();
    }
    result
}

/// In SARIF a single brace belongs to a placeholder, so a literal one is doubled.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn location(place: &Location) -> Value {
    json!({ "artifactLocation": artifact(place), "region": region(place) })
}

fn region(place: &Location) -> Value {
    json!({ "startLine": place.line, "startColumn": place.column, "endLine": place.end_line, "endColumn": place.end_column })
}

/// A relative path stays relative, so that a service can match it with the repository.
fn artifact(place: &Location) -> Value {
    let path = Path::new(&place.file);
    let uri = Url::from_file_path(path).map(String::from).unwrap_or_else(|()| {
        let encode =
            |part: &std::ffi::OsStr| url::form_urlencoded::byte_serialize(part.as_encoded_bytes()).collect::<String>();
        path.iter().map(encode).collect::<Vec<_>>().join("/").replace('+', "%20")
    });
    json!({ "uri": uri })
}
