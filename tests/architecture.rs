//! The shape that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

use crate::support::repo;

/// Each crate, the Halo crates that it may depend on, and other crates that it may not.
const CRATES: [(&str, &[&str], &[&str]); 8] = [
    ("halo-syntax", &[], &["tokio"]),
    ("halo-check", &["halo-syntax"], &["tokio"]),
    ("halo-core", &["halo-check", "halo-syntax"], &["tokio", "reqwest", "rusqlite", "libc", "fastrand"]),
    ("halo-infer", &[], &["reqwest"]),
    ("halo-read", &[], &["reqwest", "tokio"]),
    ("halo-runtime", &["halo-check", "halo-core", "halo-infer", "halo-read", "halo-syntax"], &[]),
    // Without `halo-core`, it cannot name the machine or a host.
    ("halo-cli", &["halo-check", "halo-runtime", "halo-syntax"], &[]),
    ("halo-embed", &["halo-runtime"], &["pyo3", "napi"]),
];

#[test]
fn each_crate_depends_only_on_those_below_it() {
    for (name, allowed, forbidden) in CRATES {
        let manifest = std::fs::read_to_string(repo(name).join("Cargo.toml")).unwrap();
        let section =
            manifest.split_once("\n[dependencies]\n").unwrap().1.lines().take_while(|line| !line.starts_with('['));
        let dependencies: Vec<_> = section.filter_map(|line| Some(line.split_once(" = ")?.0)).collect();
        let ours: Vec<_> = dependencies.iter().copied().filter(|it| it.starts_with("halo-")).collect();
        assert_eq!(ours, allowed, "{name}");
        assert!(!dependencies.iter().any(|it| forbidden.contains(it)), "{name}: {dependencies:?}");
    }
}

fn source_under(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| source_under(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => {
            let text = std::fs::read_to_string(path).unwrap();
            text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
        }
        Err(_) => String::new(),
    }
}

/// For each top-level module, the others that it names, directly or by a name that the crate's root imports.
fn imports(src: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let (word, path) = (Regex::new(r"(::)?(\w+)").unwrap(), Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap());
    let first_words = |list: &str| -> Vec<String> {
        word.captures_iter(list).filter(|found| found.get(1).is_none()).map(|found| found[2].into()).collect()
    };
    let mut sources = BTreeMap::<String, String>::new();
    for path in src.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        *sources.entry(path.file_stem().unwrap().to_str().unwrap().into()).or_default() += &source_under(&path);
    }
    let root = sources.remove("lib").unwrap();
    let mut owners: BTreeMap<_, _> = sources.keys().map(|name| (name.clone(), name.clone())).collect();
    for import in Regex::new(r"use (\w+)::([^;]*);").unwrap().captures_iter(&root) {
        if sources.contains_key(&import[1]) {
            for name in first_words(&import[2]) {
                owners.entry(name).or_insert(import[1].into());
            }
        }
    }
    let named = |(module, source): (&String, &String)| {
        let names = path.captures_iter(source).flat_map(|found| first_words(&found[1]));
        (module.clone(), names.filter_map(|name| owners.get(&name).cloned()).filter(|it| it != module).collect())
    };
    sources.iter().map(named).collect()
}

#[test]
fn no_top_level_modules_import_each_other_in_a_circle() {
    for (name, ..) in CRATES {
        let mut left = imports(&repo(name).join("src"));
        assert!(left.values().any(|imported| !imported.is_empty()), "no import was found in {name}");
        while let Some(leaf) = left.iter().find(|(_, imported)| imported.iter().all(|it| !left.contains_key(it))) {
            left.remove(&leaf.0.clone());
        }
        assert!(left.is_empty(), "in {name}, these are in a circle or import one: {left:#?}");
    }
}
