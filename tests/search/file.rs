//! An index's file, and the encoder that runs on this machine.

use rusqlite::Connection;

use super::{Library, embeddings};
use crate::local::real::online;
use crate::support::{Sandbox, Server, repo};

fn execute(library: &Library, sql: &str) {
    Connection::open(library.sandbox.path("help.db")).unwrap().execute_batch(sql).unwrap();
}

fn bytes(library: &Library) -> Vec<u8> {
    std::fs::read(library.sandbox.path("help.db")).unwrap()
}

#[track_caller]
fn assert_refused_and_untouched(library: &Library, reason: &str) {
    let before = bytes(library);
    for outcome in [library.add("a", "text"), library.remove("a"), library.search("a")] {
        outcome.refuses_with(reason);
    }
    assert!(bytes(library) == before);
}

#[test]
fn a_file_that_is_not_an_index_is_left_alone() {
    for content in ["x", "Some notes.\n", &"SQLite format 3\0".repeat(500)] {
        let library = Library::in_file();
        library.write("help.db", content);
        assert_refused_and_untouched(&library, "is not an index");
    }
    for sql in ["CREATE TABLE chunks (key)", "PRAGMA journal_mode = WAL; CREATE TABLE t (a)", "PRAGMA user_version = 1"]
    {
        let library = Library::in_file();
        execute(&library, sql);
        assert_refused_and_untouched(&library, "is not an index");
    }
}

#[test]
fn a_newer_or_damaged_index_is_refused() {
    let library = Library::in_file();
    library.add("a", "refund").exits(0);
    execute(&library, "UPDATE vectors SET vector = x'00'");
    library.search("money").refuses_with("damaged");
    execute(&library, "UPDATE header SET json = '{\"halo_index\": 2}'");
    assert_refused_and_untouched(&library, "a newer Halo wrote the index in format 2");
    library.write("help.db", &bytes(&library)[..20_000]);
    assert_refused_and_untouched(&library, "malformed");
}

#[test]
fn an_unchanged_text_writes_nothing_and_a_removed_one_is_overwritten() {
    let (library, text) = (Library::in_file(), "The Door Opens At Nine");
    let is_stored = || bytes(&library).windows(text.len()).any(|window| window == text.as_bytes());
    library.write("help.db", "");
    library.add("a", text).exits(0);
    let before = bytes(&library);
    library.add("a", text).exits(0);
    assert!(bytes(&library) == before && is_stored());
    library.remove("a").exits(0);
    assert!(!is_stored());
}

#[test]
fn a_place_that_holds_no_index_is_named() {
    let library = Library::in_file();
    for (arguments, reason) in [
        (r#""help.db""#, "help.db`; the first `add` makes one"),
        (r#"".""#, "cannot open"),
        (r#"":memory:""#, "needs the name of a file"),
        (r#""mysql://localhost/help""#, "starts with `postgres://`"),
        (r#""help.db", table: "t""#, "`table` is for PostgreSQL"),
    ] {
        let source =
            format!("tool Help : Index({arguments}, encoder: \"openai/test\")\npipeline Main(): Help.search(\"a\")");
        library.write("main.halo", source);
        library.sandbox.run(&[]).refuses_with(reason);
    }
    assert!(!library.sandbox.path("help.db").exists());
}

#[test]
fn the_default_encoder_is_known_by_its_files() {
    let library = Library { sandbox: Sandbox::new().tiny_encoder(), server: Server::new(embeddings) };
    library.declare(r#""new/help.db", write: true"#);
    library.add("a", "lost card").exits(0);
    library.add("b", "rain tomorrow").exits(0);
    assert_eq!(library.found("tomorrow weather", "key"), ["b", "a"]);
    assert_eq!(library.found("\0", "key").len(), 2);
    assert!(library.sandbox.events("model_replied").is_empty());

    std::fs::rename(library.sandbox.path("encoder"), library.sandbox.path("moved")).unwrap();
    library.declare(r#""new/help.db", write: true, encoder: "local/./moved""#);
    assert_eq!(library.found("stolen card", "key"), ["a", "b"]);

    let mut weights = std::fs::read(library.sandbox.path("moved/model.safetensors")).unwrap();
    *weights.last_mut().unwrap() ^= 1;
    library.write("moved/model.safetensors", weights);
    library.search("card").refuses_with("their vectors cannot be compared");
}

#[test]
#[ignore = "needs the default encoder"]
fn the_example_finds_pages_that_share_no_rare_word_with_the_question() {
    let mut sandbox = Sandbox::with(&std::fs::read_to_string(repo("examples/75-help-desk.halo")).unwrap());
    for page in std::fs::read_dir(repo("examples/75-help")).unwrap().map(Result::unwrap) {
        sandbox = sandbox.file(&format!("75-help/{}", page.file_name().display()), std::fs::read(page.path()).unwrap());
    }
    let sandbox = online(sandbox);
    for (question, page) in [
        ("How do I get my money back?", "refunds.md"),
        ("I can't log in", "account.md"),
        ("removing limescale", "descaling.md"),
        ("E31", "error-codes.md"),
    ] {
        assert_eq!(sandbox.run(&["-p", "Find", "--arg", &format!("question={question}")]).output()[0]["key"], page);
    }
}
