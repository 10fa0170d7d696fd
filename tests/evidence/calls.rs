//! The check at an agent call: its sources, its errors, and what a model is told.

use serde_json::json;

use super::{INVOICE, good_invoice, invoice, invoice_evidence, places, reading, run_on_scan};
use crate::support::{Reply, Sandbox, Server};

const READER: &str = "agent Reader [openai/m]";

fn program(source: &str, server: &Server) -> Sandbox {
    Sandbox::with(&format!("schema Name {{ name: String @quoted }}\n{source}")).openai(server)
}

#[test]
fn a_quoted_value_comes_with_its_evidence_and_an_invented_one_is_refused() {
    let server = Server::replies(&[&good_invoice(), &invoice(json!("Globex"), json!(1200))]);
    let sandbox = reading(READER, &server);
    assert_eq!(run_on_scan(&sandbox).exits(0).json()["evidence"], invoice_evidence());
    assert_eq!(sandbox.events("evidence")[0]["evidence"], invoice_evidence());
    assert!(server.requests()[0].prompt().contains("Copy each value of vendor, total, note from the input"));

    let refused = run_on_scan(&sandbox);
    assert_eq!(refused.json().get("evidence"), None);
    let issues = &refused.error("SchemaValidationError")["issues"];
    assert_eq!((&issues[0]["path"], &issues[0]["found"]), (&json!("$.vendor"), &json!("the string \"Globex\"")));
    assert_eq!(issues[1]["path"], "$.total");
}

#[test]
fn correct_sends_a_miss_back_and_the_correction_is_no_source() {
    let invented = invoice(json!("Globex"), json!(1200.5));
    let server = Server::replies(&[&invented, &invented, &good_invoice()]);
    let sandbox = reading(&format!("@correct(2) {READER}"), &server);
    assert_eq!(run_on_scan(&sandbox).exits(0).json()["evidence"], invoice_evidence());
    assert!(server.requests()[2].prompt().contains("$.vendor: expected a value that is found in the input"));
}

#[test]
fn null_for_a_required_field_says_that_the_input_does_not_give_it_and_is_never_sent_back() {
    for rule in ["MaxWords(99)", "Repair(full, tolerance: 2)", "EnforceGrammar()", "Structured(auto)"] {
        let server = Server::replies(&[&invoice(json!("Café Zoë"), json!(null)), &good_invoice()]);
        let sandbox = reading(&format!("policy P: {rule}\n@correct(2) {READER} requires P"), &server);
        let error = run_on_scan(&sandbox).error("SchemaValidationError");
        assert_eq!(error["message"], "the input does not give `total`, which is required", "{rule}");
        assert_eq!((&error["issues"][0]["path"], server.requests().len()), (&json!("$.total"), 1));
    }
    // For a field that is not quoted, `null` is a mistake like any other.
    let server = Server::replies(&[&good_invoice().replace("\"A bill.\"", "null"), &good_invoice()]);
    run_on_scan(&reading(&format!("@correct(1) {READER}"), &server)).exits(0);

    let server = Server::replies(&[&invoice(json!(null), json!(null)), &good_invoice()]);
    run_on_scan(&reading(&format!("@cascade(openai/larger) {READER}"), &server)).exits(0);
}

#[test]
fn the_schema_that_is_sent_lets_a_model_decline_just_the_quoted_fields() {
    let source = "schema Party { name: String }
        schema Deal { buyer: Party @quoted, guess: Party, tags: Array<String> @quoted }
        policy P: Structured(auto)
        agent Reader [openai/m] requires P
        pipeline Main() -> Deal: Reader.extract(text: \"A deal.\")";
    let server = Server::replies(&[r#"{"buyer": {"name": null}, "guess": {"name": "Ada"}, "tags": []}"#]);
    let error = program(source, &server).run(&[]).error("SchemaValidationError");
    assert_eq!(error["message"], "the input does not give `buyer.name`, which is required");
    let schema = server.requests()[0].json()["response_format"]["json_schema"]["schema"].take();
    let name_of = |field: &str| {
        let pointer = schema["properties"][field]["$ref"].as_str().unwrap().trim_start_matches('#');
        schema.pointer(pointer).unwrap()["properties"]["name"].to_string()
    };
    assert!(name_of("buyer").contains("null") && !name_of("guess").contains("null"), "{schema}");
    assert_eq!(schema["properties"]["tags"]["type"], "array");
}

#[test]
fn inputs_and_placeholders_are_sources_but_instructions_and_comments_are_not() {
    let source = r#"
        schema Ticket { sender: String, lines: Array<String> }
        agent Reader [openai/m] system "Never say Sam."
        pipeline Main(ticket: Ticket, hint: String, scores: Map<String, Integer>) -> Name:
          ticket |> Reader.extract("Such as Bob, or {{hint}}.", known: scores)"#;
    let args = [r#"ticket={"sender": "Eve", "lines": ["Hi", "I am\nAda"]}"#, "hint=or Joe", r#"scores={"Kim": 3}"#];
    let run = |name: &str| {
        let server = Server::replies(&[&json!({ "name": name }).to_string()]);
        program(source, &server).run(&args.map(|arg| ["--arg", arg]).concat())
    };
    assert_eq!(places(run("am Ada")), ["$.name ticket.lines[1][2..8] am\nAda"]);
    assert_eq!(places(run("Joe")), ["$.name hint[3..6] Joe"]);
    assert_eq!(places(run("Kim")), ["$.name keys(known)[0][0..3] Kim"]);
    for name in ["Bob", "Sam", "sender", "extract", "Eve Hi"] {
        run(name).error("SchemaValidationError");
    }
}

#[test]
fn a_tools_result_is_a_source_and_its_error_is_not() {
    let source = r#"
        tool Files : Workspace(".")
        agent Reader [openai/m] equips Files
        pipeline Main() -> Name: Reader.find(tools: [Files])"#;
    let run = |path: &str| {
        let read = Reply::tool_call("read", &json!({ "path": path }).to_string());
        let server = Server::script([read, Reply::text(r#"{"name": "Ada"}"#)]);
        program(source, &server).file("staff.txt", "Ask Ada.").run(&[])
    };
    assert_eq!(places(run("staff.txt")), ["$.name read#1[4..7] Ada"]);
    run("Ada").error("SchemaValidationError");
}

#[test]
fn offsets_count_in_the_source_before_redact_and_hidden_text_is_withheld() {
    let source = r#"
        schema Person { id: String, lines: Array<String> }
        @quoted schema Found { values: Array<String | Number> }
        policy Private: Redact(PII)
        agent Reader [openai/m] requires Private
        pipeline Main(mail: String, person: Person, ssn: String) -> Found:
          Reader.extract("Her SSN is {{ssn}}.", mail, person)"#;
    let args = ["mail=É ada@example.org is Ada", r#"person={"id": "7", "lines": ["\"a\"\nbo@example.org Bo"]}"#];
    let run = |values| {
        let server = Server::replies(&[&json!({ "values": values }).to_string()]);
        program(source, &server).run(&["--arg", args[0], "--arg", args[1], "--arg", "ssn=123456789"])
    };
    let found = run(json!(["Ada", "É [REDACTED:Email]", "Bo", "[REDACTED:SSN]"]));
    assert!(!found.stdout.contains("example.org") && !found.stdout.contains("123456789"));
    let expected = [
        "$.values[0] mail[21..24] Ada",
        "$.values[1] mail[0..17] (withheld)",
        "$.values[2] person.lines[0][19..21] Bo",
        "$.values[3] ssn[0..9] (withheld)",
    ];
    assert_eq!(places(found), expected);
    run(json!([123_456_789])).error("SchemaValidationError");
}

#[test]
fn quoting_reaches_all_that_is_inside_and_derived_wins() {
    let source = r#"
        type Quote = String @quoted
        @extra(keep) @quoted schema Open { sure: Boolean }
        schema Tree { label: Quote, level: "top" | String @quoted, below: Array<Tree>, open: Open? }
        schema Report { tree: Tree, guess: Name @derived, sizes: Map<String, Any> @quoted, free: String }
        agent Reader [openai/m]
        pipeline Main(text: String = "oak twig low 3 red") -> Report: text |> Reader.extract()"#;
    let twig = json!({"label": "twig", "level": "low", "below": [], "open": {"sure": true, "hue": "red"}});
    let tree = json!({"label": "oak", "level": "top", "below": [twig]});
    let reply = json!({"tree": tree, "guess": {"name": "x"}, "sizes": {"a b": [3, null]}, "free": "x"});
    let expected = [
        "$.tree.label text[0..3] oak",
        "$.tree.below[0].label text[4..8] twig",
        "$.tree.below[0].level text[9..12] low",
        "$.tree.below[0].open.hue text[15..18] red",
        "$.sizes[\"a b\"][0] text[13..14] 3",
    ];
    assert_eq!(places(program(source, &Server::replies(&[&reply.to_string()])).run(&[])), expected);
}

#[test]
fn a_reply_that_is_put_into_a_quoted_field_is_checked_at_its_call() {
    let source = r#"
        agent Reader [openai/m]
        pipeline Main(text: String = "I am Ada") -> Name:
          text |> Reader.name() as who |> System.Value({ name: who })"#;
    let server = Server::replies(&["Ada", "Bob", "null"]);
    let sandbox = program(source, &server);
    assert_eq!(places(sandbox.run(&[])), ["$ text[5..8] Ada"]);
    sandbox.run(&[]).error("SchemaValidationError");
    assert_eq!(
        sandbox.run(&[]).error("SchemaValidationError")["message"],
        "the input does not give `who`, which is required"
    );
}

#[test]
fn evidence_is_in_the_order_of_the_program_and_only_for_values_that_were_kept() {
    let server = Server::new(|request| {
        let name = request.prompt().rsplit(' ').next().unwrap().to_owned();
        Reply::text(&json!({ "name": name }).to_string())
    });
    let source = r#"
        agent Reader [openai/m]
        pipeline One(line: String) -> Name: line |> Reader.extract() as one
        pipeline Doomed(line: String) -> Name: One(line) |> System.Fail("no")
        pipeline Main(lines: Array<String> = ["I am Ada", "Me, Bo"]):
          lines
            |* each(line in lines) => Reader.extract() as all: Array<Name>
            |* each(line in lines) => One(line)
            |> Doomed("Hi Cy") catch One("Hi Di")
            |> Reader.extract(input: "Cycle {{cycle}}") as last: Name
            |<> loop(last, (last.name != "3"), max: 5)"#;
    let result = program(source, &server).halo(&["run", "main.halo", "-p", "Main", "--json"]).exits(0).json();
    let entries = result["evidence"].as_array().unwrap().iter();
    let found: Vec<_> = entries.map(|it| json!([it["step"], it["item"], it["path"], it["text"]])).collect();
    let expected = json!([
        ["all", [0], "$[0].name", "Ada"],
        ["all", [1], "$[1].name", "Bo"],
        ["one", [0], "$.name", "Ada"],
        ["one", [1], "$.name", "Bo"],
        ["one", null, "$.name", "Di"],
        ["last", null, "$.name", "3"],
    ]);
    assert_eq!(json!(found), expected);
}

#[test]
fn a_mocked_reply_is_checked_too() {
    let test = |vendor: &str| {
        let source = format!(
            r#"{INVOICE} {READER}
            pipeline Main(scan: String) -> Invoice: scan |> Reader.extract()
            test "reads" {{
              mock Reader => {{ vendor: "{vendor}", total: 5, kind: "goods", summary: "A bill." }}
              run Main(scan: "Acme, $5")
              expect (output.total == 5)
            }}"#
        );
        Sandbox::with(&source).halo(&["test", "main.halo"])
    };
    test("Acme").exits(0);
    test("Globex").exits(1);
}
