//! A folder of files, or a table of their paths, as a batch's input.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{fixture, pdf_with};
use crate::support::shouter::{marked, shout};
use crate::support::{Outcome, Reply, Sandbox, Server, json_lines};

const SHOUT: &str = r#"agent A [openai/gpt-5.6-luna]
    pipeline Main(scan: Document) -> String: scan.name |> A.prompt("<<{{scan.text}}>>")"#;

fn batch(sandbox: &Sandbox, input: &str, output: &str, more: &[&str]) -> Outcome {
    sandbox.halo(&[&["run", "main.halo", "--input", input, "--output", output], more].concat())
}

/// Each row's file, and its result or its error.
fn results(sandbox: &Sandbox, output: &str) -> Vec<String> {
    let shown = |row: &Value| {
        let result = row["output"].as_str().or(row["error"]["message"].as_str());
        format!("{}: {}", row["file"].as_str().unwrap(), result.unwrap())
    };
    json_lines(&sandbox.read(output)).iter().map(shown).collect()
}

#[test]
fn a_folder_gives_its_files_in_order_but_not_hidden_ones_or_the_output() {
    let server = Server::new(shout);
    let mut sandbox = Sandbox::with(SHOUT).openai(&server).file("in/b.txt", "b").file("in/a/z.md", "z");
    for name in [".DS_Store", ".git/x.txt", "~$b.docx", "Thumbs.db"] {
        sandbox = sandbox.file(&format!("in/{name}"), "hidden");
    }
    let sandbox = sandbox.env("HALO_DATA_DIR", "in/store");
    for _ in 0..2 {
        batch(&sandbox, "in/", "in/out.jsonl", &["--events", "in/events.jsonl"]).exits(0);
        assert_eq!(results(&sandbox, "in/out.jsonl"), ["a/z.md: Z", "b.txt: B"]);
    }
    assert_eq!(server.requests().len(), 2);
    batch(&sandbox, "in", "other.jsonl", &["--sheet", "A"]).exits(2).says("is a folder");
}

#[test]
fn only_a_new_or_changed_file_is_run() {
    for output in ["out.jsonl", "out.csv", "out.xlsx"] {
        let server = Server::new(shout);
        let run = |sandbox: &Sandbox| drop(batch(sandbox, "in", output, &["--concurrency", "1"]).exits(0));
        let sandbox = Sandbox::with(SHOUT).openai(&server).file("in/a.txt", "old");
        run(&sandbox);
        let sandbox = sandbox.file("in/a.txt", "new").file("in/c.txt", "c");
        run(&sandbox);
        let sandbox = sandbox.file("in/b.txt", "b").file("in/c.txt", "c");
        run(&sandbox);
        std::fs::remove_file(sandbox.path("in/b.txt")).unwrap();
        run(&sandbox);
        run(&sandbox);
        assert_eq!(server.requests().iter().map(marked).collect::<Vec<_>>(), ["old", "new", "c", "b"], "{output}");
        match output {
            "out.jsonl" => assert_eq!(results(&sandbox, output), ["a.txt: NEW", "c.txt: C"]),
            "out.csv" => assert!(sandbox.read(output).contains("\n2,c.txt,completed,C,")),
            _ => assert!(sandbox.halo(&["read", output]).stdout.contains("| 2 | c.txt | completed | C |")),
        }
    }
}

#[test]
fn an_unchanged_scan_is_not_read_again() {
    let sandbox = Sandbox::with("pipeline Main(scan: Document) -> String: System.Value(scan.name)");
    let sandbox = sandbox.env("PATH", "bin").file("in/a.png", fixture("scan.png"));
    batch(&sandbox, "in", "out.jsonl", &[]).exits(0);
    let sandbox = sandbox.file("bin/tesseract", "#!/bin/sh\nexit 3\n").file("in/b.png", fixture("scan.png"));
    std::fs::set_permissions(sandbox.path("bin/tesseract"), std::fs::Permissions::from_mode(0o755)).unwrap();
    batch(&sandbox, "in", "out.jsonl", &[]).exits(1);
    let [kept, new] = &results(&sandbox, "out.jsonl")[..] else { panic!() };
    assert_eq!(kept, "a.png: a.png");
    assert!(new.contains("tesseract failed"), "{new}");
}

#[test]
fn an_output_that_was_cut_anywhere_resumes_and_an_edited_name_is_refused() {
    let server = Server::new(shout);
    let mut sandbox = Sandbox::with(SHOUT).openai(&server).file("in/a\",.txt", "a");
    batch(&sandbox, "in", "out.jsonl", &[]).exits(0);
    let whole = sandbox.read("out.jsonl");
    for length in 7..30 {
        sandbox = sandbox.file("out.jsonl", &whole[..length]);
        batch(&sandbox, "in", "out.jsonl", &[]).exits(0);
        assert_eq!(sandbox.read("out.jsonl"), whole);
    }
    assert_eq!(server.requests().len(), 1);
    let sandbox = sandbox.file("out.jsonl", whole.replace(".txt", ".pdf"));
    batch(&sandbox, "in", "out.jsonl", &[]).exits(2).says("is not what this batch wrote");
}

#[test]
fn a_bad_file_fails_its_own_row_with_the_cause() {
    let server = Server::new(shout);
    let sandbox = Sandbox::with(SHOUT).openai(&server).file("in/a.pdf", fixture("locked.pdf"));
    let sandbox = sandbox.file("in/b.docx", &fixture("contract.docx")[..4000]).file("in/c.pdf", fixture("scan.png"));
    let sandbox = sandbox.file("in/d.bin", [0, 159, 146]).file("in/f.txt", "fine");
    std::os::unix::fs::symlink("nowhere", sandbox.path("in/e.pdf")).unwrap();
    batch(&sandbox, "in", "out.jsonl", &[]).exits(1);
    let causes = ["encrypted", "truncated", "but it is a PNG image", "does not read", "No such file", "FINE"];
    let results = results(&sandbox, "out.jsonl");
    assert_eq!(results.len(), causes.len());
    results.iter().zip(causes).for_each(|(result, cause)| assert!(result.contains(cause), "{result}"));

    let sandbox = sandbox.file("in/a.pdf", pdf_with(1, "", "", b"BT /F 12 Tf 50 700 Td (unlocked) Tj ET"));
    batch(&sandbox, "in", "out.jsonl", &[]).exits(1);
    assert_eq!(server.requests().iter().map(marked).collect::<Vec<_>>(), ["fine", "unlocked"]);
}

#[test]
fn a_string_gets_a_text_file_and_other_parameters_need_a_value() {
    let sandbox = Sandbox::with(r#"pipeline Main(text: String, tag: String): System.Value("{{tag}}{{text}}")"#);
    let sandbox = sandbox.file("in/a.txt", "hello").file("in/b.png", fixture("scan.png"));
    batch(&sandbox, "in", "out.jsonl", &[]).exits(2).says("`text`, `tag` could each take the file");
    batch(&sandbox, "in", "out.jsonl", &["--arg", "tag=#"]).exits(1).says("`Document`");
    assert_eq!(results(&sandbox, "out.jsonl"), ["a.txt: #hello", "b.png: cannot read `b.png`: it is not UTF-8 text"]);
}

#[test]
fn a_table_names_files_from_its_own_folder() {
    let jsonl = "{\"scan\": \"docs/a.txt\"}\n{\"scan\": \"docs/b.txt\"}\n";
    for (table, rows) in [("in/rows.csv", "id,scan\n7,docs/a.txt\n8,docs/b.txt\n"), ("in/rows.jsonl", jsonl)] {
        let server = Server::new(shout);
        let sandbox = Sandbox::with(SHOUT).openai(&server).file(table, rows).file("in/docs/a.txt", "a");
        batch(&sandbox, table, "out.jsonl", &[]).exits(1).says("cannot read `docs/b.txt`: No such file");
        let sandbox = sandbox.file("in/docs/b.txt", "b");
        batch(&sandbox, table, "out.jsonl", &[]).exits(0);
        let sandbox = sandbox.file("in/docs/a.txt", "changed");
        batch(&sandbox, table, "out.jsonl", &[]).exits(0);
        assert_eq!(results(&sandbox, "out.jsonl"), ["docs/a.txt: CHANGED", "docs/b.txt: B"]);
        assert_eq!(server.requests().len(), 3);
    }
}

const QUOTE: &str = "@quoted\nschema Found { quote: String }\nagent A [openai/gpt-5.6-luna]
    pipeline Main(scan: Document) -> Found: scan |> A.extract()";

/// The CSV that a model's quotation from this file gives.
fn quoted(name: &str, quote: &'static str) -> String {
    let server = Server::new(move |_| Reply::text(&json!({ "quote": quote }).to_string()));
    let sandbox = Sandbox::with(QUOTE).openai(&server).file(&format!("in/{name}"), fixture(name));
    batch(&sandbox, "in", "out.csv", &[]).exits(0);
    sandbox.read("out.csv")
}

#[test]
fn evidence_has_the_page() {
    let csv = quoted("invoice.pdf", "Blue widget");
    assert!(csv.contains("1,invoice.pdf,completed,Blue widget,") && csv.contains(r#"""page"":1"#), "{csv}");
}

#[test]
#[ignore = "needs tesseract"]
fn evidence_from_a_scan_has_the_page() {
    let csv = quoted("scan.pdf", "Blue widget");
    assert!(csv.contains(r#"""page"":2"#), "{csv}");
}

#[test]
fn the_temporary_folder_is_private_holds_only_running_rows_and_goes() {
    let source = r#"tool Files : Workspace(".")
        agent A [openai/gpt-5.6-luna]
        pipeline Main(scan: Document) -> String: Files.open("more/{{scan.name}}") |> A.prompt("<<{{scan.text}}>>")"#;
    let mut sandbox = Sandbox::with(source).file("tmp/.keep", "");
    for number in 0..4 {
        sandbox = sandbox.file(&format!("in/{number}.txt"), format!("in {number}"));
        sandbox = sandbox.file(&format!("more/{number}.txt"), format!("more {number}"));
    }
    let temporary = sandbox.path("tmp");
    let staged = move || -> Vec<(u32, usize)> {
        let folders = temporary.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
        folders
            .map(|path| (path.metadata().unwrap().permissions().mode() & 0o777, path.read_dir().unwrap().count()))
            .collect()
    };
    let seen = staged.clone();
    let server = Server::new(move |_| Reply::text(&format!("{:?}", seen())));
    let sandbox = sandbox.openai(&server).env("TMPDIR", "tmp");
    batch(&sandbox, "in", "out.jsonl", &["--no-record", "--concurrency", "1"]).exits(0);
    assert_eq!(results(&sandbox, "out.jsonl")[3], format!("3.txt: {:?}", [(0o700, 2)]));
    assert_eq!(staged(), []);
}

#[test]
fn evidence_in_a_page_by_itself_counts_from_that_page() {
    let server = Server::new(|_| Reply::text(r#"{"quote": "four"}"#));
    let source = r#"@quoted
        schema Found { quote: String }
        agent Reader [openai/test]
        pipeline Main(scan: Document = {
          text: "one two\n\nthree four",
          pages: [{ number: 1, text: "one two" }, { number: 2, text: "three four", start: 9 }],
        }) -> Found:
          scan.pages.1 |> Reader.read()"#;
    let evidence = Sandbox::with(source).openai(&server).run(&[]).exits(0).json()["evidence"][0].take();
    assert_eq!([&evidence["start"], &evidence["end"], &evidence["page"]], [6, 10, 2]);
}

#[test]
fn one_document_is_not_taken_for_rows() {
    let sandbox = Sandbox::with(QUOTE).openai(&Server::new(|_| Reply::text(""))).file("a.pdf", fixture("invoice.pdf"));
    batch(&sandbox, "a.pdf", "out.csv", &[]).exits(2).says("is a document, and not a file of rows");
}
