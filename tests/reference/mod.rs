//! The pages in `docs/reference` are generated from the code. `INSTA_UPDATE=always cargo test-e2e reference` rewrites them.

mod commands;
mod page;
mod source;
mod variables;

use halo_check::{EXPLANATIONS, Severity};
use similar::TextDiff;

use page::{assert_current, code, table};
use source::{Member, members};

const CONFIG: &str = "halo-runtime/src/config/file.rs";
const EFFECT: &str = "halo-core/src/effect.rs";
const EVENT: &str = "halo-core/src/event.rs";
const FAILURE: &str = "halo-core/src/failure.rs";

fn described(column: &str, members: impl IntoIterator<Item = Member>) -> String {
    table([column, "Meaning"], members.into_iter().map(|member| [code(&member.name), member.doc]))
}

#[test]
fn the_page_of_settings_is_current() {
    let agent = source::glossary("halo-check/src/checker/agent.rs", "SETTINGS");
    let agent = table(["Setting", "Meaning"], agent.into_iter().map(|[name, meaning]| [code(&name), meaning]));
    let tables = [
        ("## `halo.toml`", CONFIG, "Written"),
        ("### `[providers.NAME]`", CONFIG, "ProviderTable"),
        ("### `[prices.\"provider/model\"]`", "halo-runtime/src/config/prices/mod.rs", "WrittenPrice"),
        ("### `[cache]`", CONFIG, "CacheTable"),
    ];
    let tables = tables.map(|(heading, file, name)| format!("\n{heading}\n{}", described("Key", members(file, name))));
    assert_current("reference/settings.md", &format!("\n## Agent settings\n{agent}{}", tables.concat()));
}

#[test]
fn the_page_of_events_is_current() {
    let shared = |name: &str| members(if name == "Site" { EVENT } else { EFFECT }, name);
    let events = members(EVENT, "Event").into_iter().map(|event| {
        let mut names = Vec::new();
        for field in event.fields {
            match &field.flattened {
                Some(name) => names.extend(shared(name).iter().map(|field| code(&field.name))),
                None if event.doc.contains(&code(&field.name)) => names.push(code(&field.name)),
                None => panic!("the doc comment of `{}` does not describe `{}`", event.name, field.name),
            }
        }
        [code(&event.name), if names.is_empty() { "none".into() } else { names.join(", ") }, event.doc]
    });
    let generated = [
        "\n## Fields of every event\n",
        &described("Field", members(EVENT, "Record")),
        "\n## The events\n",
        &table(["Event", "Further fields", "Meaning"], events),
        "\n## Fields that several events share\n",
        &described("Field", ["Site", "Usage", "Origin"].into_iter().flat_map(shared)),
    ];
    assert_current("reference/events.md", &generated.concat());
}

#[test]
fn the_page_of_exit_codes_is_current() {
    let generated = [
        table(["Code", "Meaning"], source::numbers("halo-core/src/exit_code.rs")),
        "\n## Errors\n\nThe `error` of a failed run, of a batch's row or of an event is an object with these fields.\n"
            .into(),
        described("Field", members(FAILURE, "Failure")),
        described("`type`", members("halo-check/src/ir/mod.rs", "ErrorKind")),
        described("Field of an issue", members(FAILURE, "Issue")),
    ];
    assert_current("reference/exit-codes.md", &generated.concat());
}

#[test]
fn the_page_of_diagnostics_is_current() {
    let rows = EXPLANATIONS.iter().map(|it| {
        let severity = if it.severity == Severity::Error { "error" } else { "warning" };
        [format!("[{}](#{})", it.code, it.code.to_lowercase()), severity.into(), it.title.into()]
    });
    let sections = EXPLANATIONS.iter().map(|it| {
        assert!(!it.reason.is_empty(), "{} has no description", it.code);
        let diff = TextDiff::from_lines(it.wrong, it.right);
        let lines = diff.iter_all_changes().map(|line| format!("{} {line}", line.tag()).trim_end().to_owned());
        let lines = lines.collect::<Vec<_>>().join("\n");
        format!("\n## {}\n\n*{}*\n\n{}\n\n```diff\n{lines}\n```\n", it.code, it.title, it.reason)
    });
    let generated = table(["Code", "Severity", "Title"], rows) + &sections.collect::<Vec<_>>().concat();
    assert_current("reference/diagnostics.md", &generated);
}
