//! The examples and the manual stay true.

use std::path::PathBuf;

use crate::support::{Sandbox, repo};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(repo(folder)).unwrap().map(|entry| entry.unwrap().path());
    let found: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    assert!(!found.is_empty());
    found
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    files("docs", "md")
        .into_iter()
        .chain([repo("README.md"), repo("CONTRIBUTING.md")])
        .map(|page| (page.clone(), std::fs::read_to_string(page).unwrap()))
}

#[test]
fn each_example_is_clean_and_passes_its_tests() {
    let folder = repo("examples");
    Sandbox::new().halo(&["check", "--strict", folder.to_str().unwrap()]).exits(0);
    Sandbox::new().halo(&["fmt", "--check", folder.to_str().unwrap()]).exits(0);
    // One by one, because a file with no test then fails.
    for example in files("examples", "halo") {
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

#[test]
fn each_link_in_the_manual_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([\w./-]+)(#[\w-]*)?\)").unwrap();
    for (page, text) in pages() {
        for target in link.captures_iter(&text) {
            assert!(page.with_file_name(&target[1]).exists(), "{}: {}", page.display(), &target[1]);
        }
    }
}
