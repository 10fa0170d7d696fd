//! The examples and the manual stay true.

use std::collections::HashMap;
use std::path::PathBuf;

use regex::Regex;

use crate::support::{Sandbox, files_under, repo};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    // What is under `examples/NAME/` and `tests/` is data for programs.
    let is_page = |page: &PathBuf| {
        page.starts_with(repo("docs")) || ["", "examples", "bench"].iter().any(|it| page.parent() == Some(&repo(it)))
    };
    let pages = files_under(&repo(""), "md").into_iter().filter(is_page);
    pages.map(|page| (page.clone(), std::fs::read_to_string(page).unwrap()))
}

#[test]
fn each_example_is_clean_and_passes_its_tests() {
    let folder = repo("examples");
    Sandbox::new().halo(&["check", "--strict", folder.to_str().unwrap()]).exits(0);
    Sandbox::new().halo(&["fmt", "--check", folder.to_str().unwrap()]).exits(0);
    // One by one, because a file with no test then fails.
    for example in files_under(&folder, "halo").iter().filter(|file| file.parent() == Some(&folder)) {
        Sandbox::new().halo(&["test", example.to_str().unwrap()]).exits(0);
    }
}

#[test]
fn each_snippet_in_the_manual_checks_unless_it_is_marked_wrong() {
    for (page, text) in pages() {
        for block in text.split("```").skip(1).step_by(2) {
            let (code, source) = match block.split_once('\n') {
                Some(("halo", source)) => (0, source),
                Some(("halo,error", source)) => (1, source),
                _ => continue,
            };
            let sandbox = Sandbox::with(source);
            let outcome = sandbox.halo(&["check", "main.halo"]);
            assert_eq!(outcome.code, Some(code), "{}:\n{source}\n{}{}", page.display(), outcome.stdout, outcome.stderr);
            if code == 0 && source.contains("\ntest \"") {
                sandbox.halo(&["test", "main.halo"]).exits(0);
            }
        }
    }
}

/// A page without its blocks of code, where `#` starts no heading and `](` no link.
fn prose(text: &str) -> String {
    Regex::new(r"(?ms)^ *```.*?^ *```+$").unwrap().replace_all(text, "").into_owned()
}

/// The anchors that GitHub gives a page's headings. A repeated one gets a number.
fn anchors(text: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for heading in
        prose(text).lines().filter_map(|line| line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' '))
    {
        let kept = heading.to_lowercase().replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
        let slug = kept.replace(' ', "-");
        let mut choices = std::iter::once(slug.clone()).chain((1..).map(|number| format!("{slug}-{number}")));
        let free = choices.find(|choice| !anchors.contains(choice));
        anchors.extend(free);
    }
    anchors
}

#[test]
fn each_link_in_the_manual_leads_somewhere() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([^)\s]*))?\)").unwrap();
    let known: HashMap<_, _> = pages().map(|(page, text)| (page.canonicalize().unwrap(), anchors(&text))).collect();
    let mut broken = Vec::new();
    for (page, text) in pages() {
        for found in link.captures_iter(&prose(&text)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let anchor = found.get(2).map(|anchor| anchor.as_str().to_owned());
            let has_anchor =
                |file: PathBuf| anchor.is_none_or(|anchor| known.get(&file).is_some_and(|all| all.contains(&anchor)));
            if !target.canonicalize().is_ok_and(has_anchor) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}
