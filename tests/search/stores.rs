//! What holds wherever an index is kept. Each case runs on a file, and on the PostgreSQL of `.ci/suites/search.sh`.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Library, embeddings};
use crate::support::{Outcome, Server, repo};

fn postgres_url() -> String {
    std::env::var("HALO_TEST_PGVECTOR").expect("HALO_TEST_PGVECTOR is not set; run .ci/suites/search.sh")
}

fn in_postgres() -> Library {
    static TABLES: AtomicUsize = AtomicUsize::new(0);
    let table = format!("t{}_{}", std::process::id(), TABLES.fetch_add(1, Ordering::Relaxed));
    let arguments = format!(r#""{}", table: "{table}", write: true, encoder: "openai/test""#, postgres_url());
    Library::new(&arguments, Server::new(embeddings))
}

macro_rules! on_both_stores {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[test]
            fn in_a_file() {
                super::$case(&super::Library::in_file());
            }

            #[test]
            #[ignore = "needs PostgreSQL with pgvector"]
            fn in_postgres() {
                super::$case(&super::in_postgres());
            }
        }
    )*};
}

on_both_stores!(
    meaning_and_keywords_both_count,
    a_rare_word_is_found_among_many_nearer_chunks,
    only_what_changed_is_embedded_and_stale_chunks_go,
    any_text_is_a_safe_query,
    a_hit_leads_to_its_page,
    another_encoder_is_refused,
    processes_may_add_at_once,
);

fn edit_program(library: &Library, old: &str, new: &str) {
    library.write("main.halo", library.sandbox.read("main.halo").replace(old, new));
}

fn meaning_and_keywords_both_count(library: &Library) {
    assert_eq!(library.search("money").output(), json!([]));
    for (key, text) in
        [("a", "parcel code E12"), ("b", "parcel code E31"), ("c", "a refund"), ("d", "Café Straße 東京都")]
    {
        assert_eq!(library.add(key, text).output(), json!({ "chunks": 1, "embedded": 1 }));
    }
    let hits = library.call("Search", json!({ "query": "money", "limit": 1 })).output();
    assert_eq!(hits, json!([{ "key": "c", "text": "a refund", "score": hits[0]["score"] }]));
    assert!((hits[0]["score"].as_f64().unwrap() - 0.6).abs() < 0.005, "{hits}");
    assert_eq!(library.found("delivery e31", "key")[..2], ["b", "a"]);
    for query in ["CAFE", "strasse", "京都"] {
        assert!(library.found(query, "score")[0].as_f64().unwrap() > 0.8, "{query}");
    }
    for limit in [0, -1, 1001] {
        library.call("Search", json!({ "query": "a", "limit": limit })).refuses_with("from 1 to 1000");
    }
}

fn a_rare_word_is_found_among_many_nearer_chunks(library: &Library) {
    let mut texts: Vec<_> = (0..2100).map(|number| format!("parcel number {number}")).collect();
    texts.push("parcel refund ZX81".into());
    assert_eq!(library.add("all", &texts).output()["embedded"], 2101);
    assert!(library.server.requests().iter().all(|request| super::inputs(request).len() <= 100));
    assert_eq!(library.found("parcel number zx81", "text")[0], "parcel refund ZX81");
    assert_eq!(library.call("Search", json!({ "query": "parcel", "limit": 3 })).output().as_array().unwrap().len(), 3);
}

fn only_what_changed_is_embedded_and_stale_chunks_go(library: &Library) {
    assert_eq!(library.remove("a").output(), json!({ "removed": 0 }));
    assert_eq!(library.add("a", ["refund", "parcel", " ", "parcel"]).output(), json!({ "chunks": 2, "embedded": 2 }));
    assert_eq!(library.add("a", ["login", "parcel"]).output(), json!({ "chunks": 2, "embedded": 1 }));
    assert_eq!(library.add("b", "login").output(), json!({ "chunks": 1, "embedded": 0 }));
    assert_eq!(library.embedded()[2..], ["login"]);
    assert_eq!(library.found("password refund", "text"), ["login", "login", "parcel"]);
    assert_eq!(library.remove("a").output(), json!({ "removed": 2 }));
    assert_eq!(library.found("parcel", "key"), ["b"]);
    library.add("b", "").exits(0);
    assert_eq!(library.search("login").output(), json!([]));
    library.add("", "text").refuses_with("`key` is empty");
    library.add(&"k".repeat(2001), "text").refuses_with("may have 2000");
    library.add("a", [1]).refuses_with("strings or documents");
}

fn any_text_is_a_safe_query(library: &Library) {
    let (key, text) = ("'); DROP TABLE chunks; --", "\"NEAR\" AND * 日本語 \r\n\u{feff}");
    library.add(key, [text]).exits(0);
    let long_word = "é".repeat(7000);
    let queries = [
        "\"",
        "a AND",
        "NEAR(a b",
        "words:x*",
        "-^+",
        "a & !b | (",
        "'\\",
        "a\0b",
        "\0",
        "語",
        "🙂",
        "\u{301}",
        &long_word,
    ];
    for query in queries {
        let hits = library.search(query).output();
        assert_eq!((&hits[0]["key"], &hits[0]["text"]), (&json!(key), &json!(text)), "{query:?}");
    }
    let asked = library.server.requests().len();
    assert_eq!(library.search(" \n").output(), json!([]));
    assert_eq!(library.server.requests().len(), asked);

    let huge: String = (0..200_000).map(|number| format!("w{number} ")).collect();
    assert_eq!(library.found(&huge, "key"), [key]);
    assert!(library.sandbox.events("notice")[0]["message"].as_str().unwrap().contains("first 8000 characters"));
}

fn a_hit_leads_to_its_page(library: &Library) {
    library.write("deck.pptx", std::fs::read(repo("tests/documents/fixtures/deck.pptx")).unwrap());
    library.write("long.md", (0..300).map(|number| format!("Säge number {number}.\n\n")).collect::<String>());
    for (pipeline, file) in [("AddFile", "deck.pptx"), ("AddChunks", "deck.pptx"), ("AddFile", "long.md")] {
        let added = library.sandbox.run(&["-p", pipeline, "--arg", &format!("file=@{file}")]).output();
        let document = library.sandbox.halo(&["read", "--json", file]).json();
        let whole: Vec<char> = document["text"].as_str().unwrap().chars().collect();
        let hits = library.search("anything").output();
        assert!(hits[1].is_object() && added["chunks"] == hits.as_array().unwrap().len(), "{added} {hits}");
        for hit in hits.as_array().unwrap() {
            let (start, text) = (hit["start"].as_u64().unwrap(), hit["text"].as_str().unwrap());
            assert_eq!(String::from_iter(&whole[start as usize..][..text.chars().count()]), text);
            let pages = document["pages"].as_array().unwrap();
            let page = pages.iter().rfind(|page| page["start"].as_u64().unwrap() <= start).unwrap();
            assert_eq!(hit["page"], page["number"]);
        }
        assert_eq!(library.call("Typed", json!({})).output()[0]["text"], hits[0]["text"]);
        library.remove(file).exits(0);
    }
}

fn another_encoder_is_refused(library: &Library) {
    library.add("a", "refund").exits(0);
    edit_program(library, "openai/test", "openai/other");
    let reason = "made with the encoder `openai/test`, and this is `openai/other`";
    library.search("money").refuses_with(reason);
    library.add("b", "parcel").refuses_with(reason);
    assert_eq!(library.embedded(), ["refund"]);
    edit_program(library, "openai/other", "openai/test");
    assert_eq!(library.found("money", "key"), ["a"]);
}

fn processes_may_add_at_once(library: &Library) {
    let start = |number: usize| {
        let key = if number < 4 { "shared".into() } else { format!("own{number}") };
        let arguments = json!({ "key": key, "text": [format!("{number} first"), format!("{number} second")] });
        library.sandbox.command(&["run", "main.halo", "-p", "Add", "--args", &arguments.to_string()]).spawn().unwrap()
    };
    for process in (0..8).map(start).collect::<Vec<_>>() {
        Outcome::from(process.wait_with_output().unwrap()).exits(0);
    }
    let hits = library.search("anything").output();
    let hits = hits.as_array().unwrap();
    let writer = |hit: &Value| hit["text"].as_str().unwrap().chars().next();
    let writers: Vec<_> = hits.iter().filter(|hit| hit["key"] == "shared").map(writer).collect();
    assert_eq!((hits.len(), writers.len(), writers[0]), (10, 2, writers[1]));
}

#[test]
#[ignore = "needs PostgreSQL with pgvector"]
fn postgres_refuses_a_table_that_is_not_an_index_and_text_that_it_cannot_hold() {
    let library = in_postgres();
    library.add("a", "a\0b").refuses_with("U+0000");
    let save = "{ key: \"a\" } |> Db.insert(table: \"halo_help\", key: [\"key\"])";
    library.write(
        "save.halo",
        format!("tool Db : PostgreSQL(\"{}\", write: true)\npipeline Main(): {save}", postgres_url()),
    );
    library.sandbox.halo(&["run", "save.halo"]).exits(0);
    library.declare(&format!(r#""{}", write: true, encoder: "openai/test""#, postgres_url()));
    for outcome in [library.add("a", "text"), library.remove("a"), library.search("a")] {
        outcome.refuses_with("`halo_help` is not an index");
    }
}
