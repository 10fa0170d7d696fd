//! `halo lsp`, over its real pipes.

use serde_json::{Value, json};

use super::client::{Client, at, range, uri};
use crate::support::Sandbox;

pub const SHARED: &str =
    "/// A support ticket.\nschema Ticket {\n  /// From 1 to 5.\n  urgency: Integer\n  title: String\n}\n";
/// Windows line ends, and an emoji (two UTF-16 units) before the names.
pub const MAIN: &str =
    "use \"./shared.halo\" { Ticket }\r\n\r\npipeline Show(ticket: Ticket):\r\n  \"😀 {{ticket.urgency}}\"\r\n";

struct Editor {
    client: Client,
    main: String,
    shared: String,
    sandbox: Sandbox,
}

/// `main.halo` is open and has no problems. `shared.halo` is only on disk.
fn editor() -> Editor {
    let sandbox = Sandbox::new().file("a b/main.halo", MAIN).file("a b/shared.halo", SHARED);
    let root = sandbox.path("a b").canonicalize().unwrap();
    let mut client = Client::start(sandbox.command(&["lsp", "--stdio"]), &root);
    let (main, shared) = (uri(&root.join("main.halo")), uri(&root.join("shared.halo")));
    assert_eq!(json!(client.open(&main, MAIN)), json!([]));
    Editor { client, main, shared, sandbox }
}

fn with(mut params: Value, key: &str, value: Value) -> Value {
    params[key] = value;
    params
}

fn whole(uri: &str) -> Value {
    json!({ "textDocument": { "uri": uri } })
}

#[test]
fn a_typo_is_marked_and_its_quick_fix_mends_it() {
    let Editor { mut client, main, sandbox: _folder, .. } = editor();
    let diagnostics = client.edit(&main, range(3, 18, 19), "");
    assert_eq!(
        (diagnostics.len(), &diagnostics[0]["code"], &diagnostics[0]["range"]),
        (1, &json!("H0204"), &range(3, 15, 21))
    );

    let params = with(with(whole(&main), "range", range(3, 17, 17)), "context", json!({ "diagnostics": [] }));
    let actions = client.request("textDocument/codeAction", params).unwrap();
    assert_eq!(actions[0]["title"], "Replace `urgncy` with `urgency`");
    let edit = &actions[0]["edit"]["changes"][&main][0];
    assert!(client.edit(&main, edit["range"].clone(), edit["newText"].as_str().unwrap()).is_empty());
    assert_eq!(client.stop(), Some(0));
}

#[test]
fn an_unsaved_import_is_what_counts_until_it_is_closed() {
    let Editor { mut client, main, shared, sandbox: _folder } = editor();
    client.notify("textDocument/didOpen", json!({ "textDocument": { "uri": shared, "languageId": "halo", "version": 1, "text": SHARED.replace("urgency", "rank") } }));
    assert_eq!(client.diagnostics_where(&main, |_| true)[0]["code"], "H0204");
    client.notify("textDocument/didClose", whole(&shared));
    assert!(client.diagnostics_where(&main, |_| true).is_empty());
}

#[test]
fn a_mistake_in_a_closed_import_is_shown_there_and_cleared() {
    let Editor { mut client, shared, sandbox, .. } = editor();
    for (text, problems) in [(SHARED.replace("String", "Strng"), 1), (SHARED.into(), 0)] {
        std::fs::write(sandbox.path("a b/shared.halo"), text).unwrap();
        client.notify("workspace/didChangeWatchedFiles", json!({ "changes": [{ "uri": shared, "type": 2 }] }));
        assert_eq!(client.diagnostics_where(&shared, |_| true).len(), problems);
    }
}

#[test]
fn hover_and_definition_reach_into_an_import() {
    let Editor { mut client, main, shared, sandbox: _folder } = editor();
    let hover = client.request("textDocument/hover", at(&main, 3, 16)).unwrap();
    assert_eq!(hover["contents"]["value"], "```halo\nurgency: Integer\n```\n\nFrom 1 to 5.");
    assert_eq!(hover["range"], range(3, 15, 22));
    let definition = client.request("textDocument/definition", at(&main, 2, 23)).unwrap();
    assert_eq!(definition, json!({ "uri": shared, "range": range(1, 7, 13) }));
    assert_eq!(client.request("textDocument/hover", at(&main, 1, 0)), Ok(Value::Null));
}

#[test]
fn references_and_rename_find_importers_that_are_not_open() {
    let Editor { mut client, main, shared, sandbox: _folder } = editor();
    client.notify("textDocument/didClose", whole(&main));
    client.open(&shared, SHARED);
    let params = with(at(&shared, 1, 8), "context", json!({ "includeDeclaration": false }));
    let expected = json!([{ "uri": main, "range": range(0, 22, 28) }, { "uri": main, "range": range(2, 22, 28) }]);
    assert_eq!(client.request("textDocument/references", params), Ok(expected));

    let mut rename =
        |name: &str| client.request("textDocument/rename", with(at(&shared, 3, 3), "newName", json!(name)));
    let edit = |range| json!([{ "range": range, "newText": "rank" }]);
    assert_eq!(
        rename("rank"),
        Ok(json!({ "changes": { &main: edit(range(3, 15, 22)), &shared: edit(range(3, 2, 9)) } }))
    );
    assert!(rename("title").unwrap_err().contains("would break the program"));
    assert!(rename("a b").unwrap_err().contains("cannot be a name"));
    assert_eq!(client.request("textDocument/prepareRename", at(&shared, 3, 3)), Ok(range(3, 2, 9)));
    client.open(&shared, "policy Safe: Require(JSON)");
    assert!(client.request("textDocument/prepareRename", at(&shared, 0, 15)).unwrap_err().contains("built in"));
}

#[test]
fn a_rename_that_would_change_what_a_name_means_is_refused() {
    let Editor { mut client, main, sandbox: _folder, .. } = editor();
    client.open(
        &main,
        "pipeline Due(net: Number):\n  net |> System.Value(net * 2) as gross |> System.Value(gross - net)",
    );
    let mut rename = |name: &str| client.request("textDocument/rename", with(at(&main, 1, 36), "newName", json!(name)));
    assert!(rename("net").unwrap_err().contains("another `net`"));
    assert_eq!(rename("total").unwrap()["changes"][&main].as_array().unwrap().len(), 2);
}

#[test]
fn completion_works_on_unfinished_text() {
    let Editor { mut client, main, sandbox: _folder, .. } = editor();
    let head = "use \"./shared.halo\" { Ticket }\nagent Writer [local/default]\n";
    for (typed, wanted) in [
        ("pipeline P(t: Ticket): t.", "urgency"),
        ("pipeline P(t: Ticket): t |? (t.ur", "urgency"),
        ("pipeline P(t: Ticket): t |> Writer.prompt(\"{{t.", "title"),
        ("pipeline P(t: Ticket): \"{{", "t"),
        ("pipeline P(t: Ticket): t |> ", "Writer"),
        ("pipeline P(t: Ticket): t |> System.", "Print"),
        ("pipeline P(t: ", "Ticket"),
        ("policy Safe: ", "Require"),
        ("@", "retry"),
        ("sch", "schema"),
    ] {
        client.open(&main, &format!("{head}{typed}"));
        let items = client.request("textDocument/completion", at(&main, 2, typed.len() as u32)).unwrap();
        let labels: Vec<_> = items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap()).collect();
        assert!(labels.contains(&wanted), "after `{typed}`: {labels:?}");
    }
}

#[test]
fn symbols_tokens_and_formatting_need_no_saved_file() {
    let Editor { mut client, sandbox: _folder, .. } = editor();
    let new = "untitled:Untitled-1";
    client.open(new, "/* 😀\r\n*/ schema A{b:String}");
    let symbols = client.request("textDocument/documentSymbol", whole(new)).unwrap();
    assert_eq!((&symbols[0]["name"], &symbols[0]["children"][0]["selectionRange"]), (&json!("A"), &range(1, 12, 13)));

    let tokens = client.request("textDocument/semanticTokens/full", whole(new)).unwrap();
    let places: Vec<_> = tokens["data"].as_array().unwrap().chunks(5).map(|token| &token[..3]).collect();
    assert_eq!(json!(places), json!([[0, 0, 5], [1, 0, 2], [0, 3, 6], [0, 7, 1], [0, 2, 1], [0, 2, 6]]));

    let params = with(whole(new), "options", json!({ "tabSize": 8, "insertSpaces": false }));
    let edits = client.request("textDocument/formatting", params.clone()).unwrap();
    assert_eq!(edits[0]["newText"], "/* 😀\r\n*/ schema A {\r\n  b: String\r\n}\r\n");
    client.edit(new, range(1, 20, 21), "");
    assert_eq!(client.request("textDocument/formatting", params), Ok(Value::Null));
}

#[test]
fn a_confused_editor_does_not_stop_the_server() {
    let Editor { mut client, main, shared, sandbox: _folder } = editor();
    client.notify("textDocument/didChange", json!({ "nonsense": true }));
    assert!(client.request("textDocument/hover", json!({})).unwrap_err().contains("missing field"));
    assert!(client.request("textDocument/moniker", json!({})).unwrap_err().contains("not supported"));
    assert!(client.request("textDocument/hover", at(&shared, 0, 0)).unwrap_err().contains("is not open"));
    // Past the end of the text, past the end of a line, and inside the emoji.
    for place in [range(99, 5, 0), range(0, 900, 901), range(3, 4, 4)] {
        assert!(client.edit(&main, place, " ").is_empty());
    }
    assert_eq!(client.stop(), Some(0));
    Sandbox::new().halo(&["lsp"]).exits(1).says("the language server stopped");
}

#[test]
fn a_model_alias_is_shown_checked_and_completed() {
    let sandbox = Sandbox::new().file("halo.toml", "[models]\nfast = 'openai/small'");
    let root = sandbox.path("").canonicalize().unwrap();
    let (mut client, main) = (Client::start(sandbox.command(&["lsp"]), &root), uri(&root.join("main.halo")));
    assert_eq!(json!(client.open(&main, "agent A [fast]\npipeline Main(): 1 |> A.go()")), json!([]));
    assert!(client.request("textDocument/hover", at(&main, 0, 10)).unwrap().to_string().contains("openai/small"));
    assert_eq!(client.edit(&main, range(0, 12, 13), "")[0]["code"], "H0405");
    let offered = client.request("textDocument/completion", at(&main, 0, 12)).unwrap().to_string();
    assert!(offered.contains(r#""label":"fast""#), "{offered}");
}
