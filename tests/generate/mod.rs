//! `halo gen`. `.ci/suites/server.sh` installs the compilers that judge its output.

use serde_json::{Value, json};

use crate::server::documents::INVOICE;
use crate::server::harness::{Gate, Running, outside, parrot};
use crate::support::{Reply, Sandbox, Server};

const AWKWARD: &str = include_str!("awkward.halo");
const SAMPLE: &str = include_str!("awkward.json");
const DATED: &str = include_str!("dated.halo");
const TSC_FLAGS: &str = "--strict --exactOptionalPropertyTypes --noUncheckedIndexedAccess --erasableSyntaxOnly \
                         --noUnusedLocals --target es2022 --module nodenext caller.mts";
const TOKEN: &str = "open-sesame";

fn generate(sandbox: &Sandbox, language: &str) -> String {
    sandbox.halo(&["gen", "main.halo", "--lang", language]).exits(0).stdout
}

/// Serves the awkward program, and holds what a caller reports against what both languages should see.
fn call(
    language: &str,
    client: &str,
    (name, text): (&str, &str),
    long: Value,
    caller: impl Fn(&Sandbox, &[&str]) -> Value,
) {
    let model = parrot(&Gate::default());
    let sandbox = Sandbox::with(AWKWARD).openai(&model).env("HALO_SERVE_TOKEN", TOKEN);
    let generated = generate(&sandbox, language);
    let sandbox = sandbox.file(client, generated).file(name, text);
    let server = Running::serve(&sandbox, &[]);
    let expected = json!({
        "age": 36,
        "paths": ["$.age", "$.bio"],
        "same": serde_json::from_str::<Value>(SAMPLE).unwrap(),
        "due": "Friday",
        "defaults": [7, null, []],
        "kept": true,
        "long": long,
        "approved": "sent",
    });
    assert_eq!(caller(&sandbox, &[&server.url, TOKEN, SAMPLE]), expected);
}

#[test]
#[ignore = "needs node and tsc"]
fn typescript_passes_tsc_and_calls_a_server() {
    let long = json!("9007199254740993 does not fit a JavaScript number");
    call("typescript", "halo.mts", ("caller.mts", include_str!("caller.ts")), long, |sandbox, args| {
        outside(sandbox, "tsc", &TSC_FLAGS.split(' ').collect::<Vec<_>>()).exits(0);
        outside(sandbox, "node", &[&["caller.mjs"], args].concat()).exits(0).json()
    });
}

#[test]
#[ignore = "needs python, pydantic and mypy"]
fn python_passes_mypy_and_calls_a_server() {
    let long = json!(9007199254740993_u64);
    call("python", "halo_client.py", ("caller.py", include_str!("caller.py")), long, |sandbox, args| {
        outside(sandbox, "mypy", &["--strict", "caller.py", "halo_client.py"]).exits(0);
        outside(sandbox, "python", &[&["-W", "error", "caller.py"], args].concat()).exits(0).json()
    });
}

#[test]
fn json_schema_has_every_type_and_the_main_result_as_its_root() {
    let sandbox = Sandbox::with(
        "use \"./other.halo\" { Box }\ntype Size = \"s\" | \"m\"\nschema Item { \"unit-size\": Size, box: Box? }\n\
         pipeline Same(item: Item) -> Item: item",
    )
    .file("other.halo", "schema Item { n: Integer }\nschema Box { item: Item }");
    let document: Value = serde_json::from_str(&generate(&sandbox, "json-schema")).unwrap();
    let follow = |schema: &Value| document.pointer(&schema["$ref"].as_str().unwrap()[1..]).unwrap();
    let definitions = &document["$defs"];
    assert_eq!(follow(&document)["required"], json!(["unit-size"]));
    assert_eq!(follow(&document), &definitions["Item"]);
    assert_eq!(follow(&definitions["Box"]["properties"]["item"])["required"], json!(["n"]));
    assert_eq!(definitions["Size"]["enum"], json!(["s", "m"]));
    assert_eq!(definitions["Same.arguments"]["required"], json!(["item"]));
}

#[test]
fn awkward_names_survive() {
    let sandbox = Sandbox::with(AWKWARD);
    let (typescript, python) = (generate(&sandbox, "typescript"), generate(&sandbox, "python"));
    for line in ["  \"due-date\"?: string | null;", "  class: Severity;", "export interface Promise_ {"] {
        assert!(typescript.lines().any(|own| own == line), "{line}");
    }
    let renamed = "due_date_: str | None = _pydantic.Field(default=None, validation_alias=\"due-date\"";
    for text in [renamed, "due_date: str | None = None", "class HaloClient_(_Model):", "def parse_person("] {
        assert!(python.contains(text), "{text}");
    }
}

#[test]
fn both_clients_have_a_class_for_each_error() {
    let sandbox = Sandbox::with("schema Alone {}");
    for module in [generate(&sandbox, "typescript"), generate(&sandbox, "python")] {
        halo_check::ir::ErrorKind::ALL.iter().for_each(|kind| assert!(module.contains(&format!("class {kind}"))));
    }
}

#[test]
fn a_program_with_errors_gives_no_output() {
    let outcome = Sandbox::with("schema A { b: Missing }").halo(&["gen", "main.halo", "--lang", "python"]);
    assert_eq!(outcome.exits(1).says("Missing").stdout, "");
}

/// Serves the program with dates and the one whose schemas have built-in names, and gives the caller their clients.
fn call_with_dates(language: &str, [client, own_client]: [&str; 2], caller: impl Fn(Sandbox, &[&str])) {
    let dated = Sandbox::with(DATED);
    let own = Sandbox::with(include_str!("own_names.halo")).file("dated.halo", DATED);
    let servers = [&dated, &own].map(|sandbox| Running::serve(sandbox, &[]));
    let sandbox = Sandbox::new().file(client, generate(&dated, language)).file(own_client, generate(&own, language));
    caller(sandbox, &[&servers[0].url, &servers[1].url]);
}

#[test]
#[ignore = "needs node and tsc"]
fn typescript_dates_keep_their_day_in_any_time_zone() {
    call_with_dates("typescript", ["halo.mts", "own.mts"], |sandbox, urls| {
        let sandbox = sandbox.file("caller.mts", include_str!("dated.ts"));
        outside(&sandbox, "tsc", &TSC_FLAGS.split(' ').collect::<Vec<_>>()).exits(0);
        for zone in ["TZ=Pacific/Kiritimati", "TZ=America/Los_Angeles"] {
            outside(&sandbox, "env", &[&[zone, "node", "caller.mjs"], urls].concat()).exits(0);
        }
    });
}

#[test]
#[ignore = "needs python, pydantic and mypy"]
fn python_has_dates_defaults_and_remarks() {
    call_with_dates("python", ["halo_client.py", "own.py"], |sandbox, urls| {
        let sandbox = sandbox.file("caller.py", include_str!("dated.py"));
        outside(&sandbox, "mypy", &["--strict", "caller.py", "halo_client.py", "own.py"]).exits(0);
        outside(&sandbox, "python", &[&["-W", "error", "caller.py"], urls].concat()).exits(0);
    });
}

#[test]
fn defaults_constraints_and_descriptions_are_in_both_clients() {
    let sandbox = Sandbox::with(DATED);
    let (typescript, python) = (generate(&sandbox, "typescript"), generate(&sandbox, "python"));
    for text in ["- \"high\": An outage.", "Each item: `@maxLength 3`", "@default \"2026-03-01\"", "  count?: number;"]
    {
        assert!(typescript.contains(text), "{text}");
    }
    let tag = "tag: _typing.Annotated[str, _pydantic.Field(max_length=3)]";
    for text in ["An outage.", tag, "count: int = _pydantic.Field(default=1)", "`tag` defaults to"] {
        assert!(python.contains(text), "{text}");
    }
}

/// Serves the program with documents, and gives the caller its client, a PDF and the server's address.
fn call_with_documents(language: &str, client: &str, caller: impl Fn(Sandbox, &str)) {
    let model = Server::new(|_| Reply::text(r#"{"word": "Zanzibar"}"#));
    let served = Sandbox::with(include_str!("documents.halo")).openai(&model);
    let server = Running::serve(&served, &[]);
    caller(Sandbox::new().file(client, generate(&served, language)).file("a.pdf", INVOICE), &server.url);
}

#[test]
#[ignore = "needs node and tsc"]
fn typescript_uploads_files_at_any_depth() {
    call_with_documents("typescript", "halo.mts", |sandbox, url| {
        let sandbox = sandbox.file("caller.mts", include_str!("documents.ts"));
        outside(&sandbox, "tsc", &TSC_FLAGS.split(' ').collect::<Vec<_>>()).exits(0);
        outside(&sandbox, "node", &["caller.mjs", url]).exits(0);
    });
}

#[test]
#[ignore = "needs python, pydantic and mypy"]
fn python_uploads_files_at_any_depth() {
    call_with_documents("python", "halo_client.py", |sandbox, url| {
        let sandbox = sandbox.file("caller.py", include_str!("documents.py"));
        outside(&sandbox, "mypy", &["--strict", "caller.py", "halo_client.py"]).exits(0);
        outside(&sandbox, "python", &["-W", "error", "caller.py", url]).exits(0);
    });
}

#[test]
fn a_folder_is_one_module_with_each_type_once() {
    let import = "use \"./shared.halo\" { Box, Size }\n";
    let sandbox =
        Sandbox::with(&format!("{import}schema Item {{ a: Size }}\npipeline One(box: Box) -> Item: {{ a: \"s\" }}"))
            .file("other.halo", format!("{import}schema Item {{ b: Box }}\npipeline Two(item: Item) -> Box: item.b"))
            .file("shared.halo", "type Size = \"s\" | \"m\"\nschema Box { size: Size }");
    let module = |language| sandbox.halo(&["gen", ".", "--lang", language]);
    let (python, typescript) = (module("python").exits(0).stdout, module("typescript").exits(0).stdout);
    for text in ["class Box(", "\nSize: ", "class Item(_Model):\n    a: Size", "class Item_(_Model):\n    b: Box"] {
        assert_eq!(python.matches(text).count(), 1, "{text}");
    }
    for text in ["interface Box ", "type Size ", "interface TwoArgs {\n  item: Item_;", "  one<", "  twoStream<"] {
        assert_eq!(typescript.matches(text).count(), 1, "{text}");
    }
    assert!(!python.contains("Box_") && !typescript.contains("Size_"));
    module("json-schema").exits(2).says("describes one program");
}

#[test]
fn a_folder_may_not_give_one_name_to_two_pipelines_or_host_tools() {
    let source = |name| format!("tool T : Host {{ read get() -> Integer }}\npipeline {name}() -> Integer: T.get()");
    for (name, complaint) in [("One", "both have a pipeline `One`"), ("Two", "both declare the host tool `T.get`")] {
        let sandbox = Sandbox::with(&source("One")).file("other.halo", source(name));
        sandbox.halo(&["gen", ".", "--lang", "python"]).exits(2).says(complaint);
    }
}
