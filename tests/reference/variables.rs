//! Each part of Halo reads its own environment variables, so their table is written by hand and held to the source.

use std::collections::BTreeSet;

use regex::Regex;

use crate::support::{files_under, repo};

/// Names in the source that Halo does not read: it sets them for a child process, or they are no variables.
const NOT_READ: &str = "^(CARGO_|OUT_DIR|[IT]Q\\d|FINISH_REASON_|RETRIEVAL_|OTLP_TRACES|BASH_ENV|OMP_THREAD_LIMIT\
    |HALO_MCP_TOKEN|CLAUDE_CODE_(MAX_OUTPUT_TOKENS|EFFORT_LEVEL))";
/// Variables that a library reads for Halo, or whose names Halo puts together.
const NOT_IN_SOURCE: &str = "^(TEMPORAL_|OTEL_EXPORTER_OTLP_|.*_PROXY|AZURE_AUTHORITY_HOST\
    |AWS_(WEB_IDENTITY_TOKEN_FILE|ROLE_ARN|EC2_METADATA_DISABLED|ENDPOINT_URL_STS))";

fn names(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.extract::<1>().1[0].to_owned()).collect()
}

#[test]
fn the_table_of_variables_lists_those_that_the_source_reads() {
    let crates = std::fs::read_dir(repo("")).unwrap().map(|entry| entry.unwrap().path().join("src"));
    let files = crates.filter(|folder| folder.is_dir()).flat_map(|folder| files_under(&folder, "rs"));
    let source: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let read = names(r#""([A-Z][A-Z\d]*(?:_[A-Z\d]+)+)"|env::var(?:_os)?\("(\w+)""#, &source);

    let page = std::fs::read_to_string(repo("docs/reference/settings.md")).unwrap();
    let rows = names(r"(?m)^\| (`[A-Z][^|]*) \|.* \w.* \|$", page.split_once("## Environment variables").unwrap().1);
    let listed = names(r"`(\w+)`", &rows.into_iter().collect::<String>());

    let left_over = |these: &BTreeSet<String>, those, excused: &str| -> Vec<String> {
        let excused = Regex::new(excused).unwrap();
        these.difference(those).filter(|name| !excused.is_match(name)).cloned().collect()
    };
    assert_eq!(left_over(&read, &listed, NOT_READ), [""; 0], "describe these in docs/reference/settings.md");
    assert_eq!(left_over(&listed, &read, NOT_IN_SOURCE), [""; 0], "Halo does not read these");
}
