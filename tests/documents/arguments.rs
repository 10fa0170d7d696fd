//! A file as an argument: on the command line, in the REPL and from Rust.

use serde_json::json;

use super::fixture;
use crate::support::{Sandbox, repo};

const NAME: &str = r#"pipeline Main(scan: Document) -> String: System.Value("{{scan.name}} {{scan.media_type}}")"#;

#[test]
fn a_document_is_a_path_with_or_without_an_at_sign_or_stdin() {
    let sandbox = Sandbox::with(NAME).file("a.pdf", fixture("invoice.pdf")).file("2024", "notes");
    for args in [["--arg", "scan=@a.pdf"], ["--arg", "scan=a.pdf"], ["--args", r#"{"scan": "a.pdf"}"#]] {
        assert_eq!(sandbox.run(&args).output(), "a.pdf application/pdf");
    }
    assert_eq!(sandbox.run(&["--arg", "scan=2024"]).output(), "2024 text/plain");
    let piped = sandbox.halo_with_stdin(&["run", "main.halo", "--json", "--arg", "scan=@-"], fixture("invoice.pdf"));
    assert_eq!(piped.output(), "stdin application/pdf");
    let missing = sandbox.run(&["--arg", "scan=@b.pdf"]).exits(2).json();
    assert!(missing["error"]["message"].as_str().unwrap().starts_with("cannot read `b.pdf`"));
}

#[test]
fn a_list_of_documents_is_json_or_a_repeated_flag() {
    let source = "pipeline Main(all: Array<Document>) -> Array<String>: System.Value(all.*.text)";
    let sandbox = Sandbox::with(source).file("a.txt", "one").file("b.txt", "two");
    for args in [&["--arg", "all=@a.txt", "--arg", "all=b.txt"][..], &["--arg", r#"all=["a.txt", "b.txt"]"#]] {
        assert_eq!(sandbox.run(args).output(), json!(["one", "two"]));
    }
}

#[test]
fn documents_that_are_too_large_together_are_refused_before_a_task_is_stored() {
    let source = "pipeline Main(all: Array<Document>): System.Value(size(all))";
    let sandbox = Sandbox::with(source).file("a.txt", "word ".repeat(2 << 20));
    let error = sandbox.run(&["--arg", "all=a.txt", "--arg", "all=a.txt"]).exits(2).json()["error"].take();
    assert!(error["message"].as_str().unwrap().contains("larger than the limit of 32 MiB"), "{error}");
}

#[test]
fn a_sample_starts_from_its_settings_and_a_default_is_a_literal() {
    let source = r#"pipeline Main(scan: Document, terms: Document = { text: "net 30" }) -> String:
        System.Value("{{scan.text}}, {{terms.text}}")"#;
    let sandbox = Sandbox::new().file("app/main.halo", source).file("app/a.txt", "sample");
    let sandbox = sandbox.file("app/halo.toml", "[args.Main]\nscan = \"a.txt\"\n");
    assert_eq!(sandbox.halo(&["run", "app/main.halo", "--json"]).output(), "sample, net 30");
}

#[test]
fn a_binary_file_for_a_string_says_to_declare_a_document() {
    let sandbox = Sandbox::with("pipeline Main(text: String): System.Value(text)");
    let sandbox = sandbox.file("a.pdf", fixture("invoice.pdf")).file("a.png", fixture("scan.png"));
    for argument in ["text=@a.pdf", "text=@a.png"] {
        sandbox.run(&["--arg", argument]).exits(2).says("declare the parameter as a `Document`");
    }
}

#[test]
fn the_repl_opens_a_file_and_keeps_its_type() {
    let sandbox = Sandbox::with(NAME).file("a b.pdf", fixture("invoice.pdf"));
    let entries = ":open a b.pdf as bill\n:type bill\nMain(bill)\n\nbill.pages\n\n:type _\n";
    let outcome = sandbox.halo_with_stdin(&["repl", "main.halo"], entries).exits(0);
    assert!(outcome.stdout.starts_with("Document\na b.pdf application/pdf\n"), "{outcome:?}");
    assert!(outcome.stdout.ends_with("Array<Page>\n"), "{outcome:?}");
    let refused = sandbox.halo_with_stdin(&["repl"], ":open none.pdf\n:open a b.pdf as true\n").exits(1);
    refused.says("cannot read `none.pdf`").says("`true` cannot be a name");
}

#[tokio::test]
async fn a_rust_caller_gives_a_path_or_bytes() {
    let program = halo_runtime::Program::compile(NAME).unwrap();
    let path = repo("tests/documents/fixtures/invoice.pdf");
    assert_eq!(program.run::<String>("Main", json!({ "scan": path })).await.unwrap(), "invoice.pdf application/pdf");
    let scan = program.runtime().document("b.pdf", fixture("invoice.pdf")).await.unwrap();
    assert_eq!(program.run::<String>("Main", json!({ "scan": scan })).await.unwrap(), "b.pdf application/pdf");
}
