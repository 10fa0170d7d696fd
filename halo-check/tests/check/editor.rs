//! The index and the completions. `§` marks the cursor.

use halo_check::ide::{Analyzer, Symbol};

use crate::Folder;

const SHARED: &str = "/// A request for help.\nschema Ticket {\n  /// One line.\n  title: String\n  level: Integer\n}";

const MAIN: &str = "use \"shared.halo\" { Ticket }
policy Brief: MaxWords(9)
tool Db : SQLite(\"a.db\")
agent Writer [local/default] requires Brief
pipeline Title(ticket: Ticket): ticket.title
";

fn folder() -> Folder<'static> {
    Folder([("shared.halo", SHARED)].into())
}

fn with_cursor(text: &str) -> (String, u32) {
    let text = format!("{MAIN}{text}");
    (text.replace('§', ""), text.find('§').unwrap() as u32)
}

/// The symbol under the cursor, and how often its name occurs.
fn symbol(text: &str) -> (Symbol, usize) {
    let (text, offset) = with_cursor(text);
    let (checked, index) = Analyzer::default().analyze("main.halo", &text, &folder());
    let symbol = index.at(offset).unwrap().1.clone();
    let references: Vec<_> = symbol.definition.into_iter().flat_map(|span| index.references(span)).collect();
    assert!(references.iter().all(|span| checked.files[span.file.0 as usize].text[span.range()] == symbol.name));
    (symbol, references.len())
}

#[test]
fn a_field_in_a_placeholder_leads_to_another_file() {
    let (field, count) = symbol("pipeline P(t: Ticket): t |> Writer.a(\"{{t.ti§tle}}\")");
    assert_eq!((&*field.detail, field.doc.as_deref()), ("title: String", Some("One line.")));
    assert_eq!((field.definition.unwrap().file.0, count), (1, 3));
}

#[test]
fn declarations_parameters_and_bindings_are_found_everywhere() {
    let (schema, count) = symbol("pipeline P(t: §Ticket): t");
    assert_eq!((schema.doc.as_deref(), count), (Some("A request for help."), 4));
    assert_eq!(symbol("pipeline P(t: Ticket): t |> Title§()").0.detail, "pipeline Title(ticket: Ticket)");
    assert_eq!(symbol("pipeline P(t: Ticket): t |> Title(§ticket: t)").1, 3);
    let stages = "t |> Writer.a(\"{{d}}\") as §d: String |<> loop(d, \"size(d) > 9\", max: 1) |> Title(context.data.d)";
    let (binding, count) = symbol(&format!("pipeline P(t: Ticket): {stages}"));
    assert_eq!((&*binding.detail, count), ("d: String", 5));
    assert!(symbol("policy P: §Repair(full)").0.doc.is_some());
    assert!(symbol("schema S { a: String @§derived }").0.doc.is_some());
    assert_eq!(symbol("@quoted schema S { §a: String }").0.detail, "a: String @quoted");
}

#[test]
fn an_unfinished_file_is_indexed() {
    assert_eq!(symbol("pipeline P(t: Ticket): t |? (t.§level > ").0.detail, "level: Integer");
}

#[test]
fn completions() {
    let cases: &[(&str, &[&str], &str)] = &[
        ("pipeline P(t: Ticket): t.§", &["level", "title"], "t"),
        ("pipeline P(t: Ticket): t |> Writer.a(\"{{t.§}}\")", &["level", "title"], "t"),
        ("pipeline P(t: Ticket): t |> Title() as name |> Writer.a(\"{{§}}\")", &["t", "name", "current"], "Title"),
        ("pipeline P(t: Ticket): t |? (t.le§", &["level"], "t"),
        ("pipeline P(t: Ticket): t |> §", &["Writer", "Db", "Title", "System"], "Brief"),
        ("pipeline P(t: Ticket): t |> System.§", &["Print", "Pick"], "query"),
        ("pipeline P(t: Ticket): t |> Db.§", &["query", "insert"], "Print"),
        ("pipeline P(t: Ticket): t |> Db.query(§)", &["sql", "params"], "table"),
        ("pipeline P(t: §", &["Ticket", "String"], "Writer"),
        ("policy P: MaxWords(1) & §", &["Repair", "Block"], "Ticket"),
        ("policy P: Block(§)", &["PII", "Profanity"], "Repair"),
        ("agent A [local/default] requires §", &["Brief"], "Db"),
        ("agent A [local/default, §]", &["temp", "max_tokens"], "Db"),
        ("@§\nagent A [local/default]", &["retry", "cascade"], "extra"),
        ("@§\nschema S { a: String }", &["quoted", "extra"], "derived"),
        ("schema S { a: String @§ }", &["quoted", "derived"], "extra"),
        ("@expect(\"§\") schema S { total: Number }", &["total"], "title"),
        ("use \"shared.halo\" { § }", &["Ticket"], "Writer"),
    ];
    let mut faults = Vec::new();
    for (text, wanted, unwanted) in cases {
        let (source, offset) = with_cursor(text);
        let names: Vec<_> = Analyzer::default()
            .complete("main.halo", &source, offset, &folder())
            .into_iter()
            .map(|symbol| symbol.name)
            .collect();
        let has = |name: &&str| names.iter().any(|offered| offered == name);
        if !wanted.iter().all(has) || has(unwanted) {
            faults.push(format!("{text}: {names:?}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_host_method_and_its_parameters_lead_to_their_declaration() {
    let tool = "tool H : Host {\n  /// Finds one.\n  read find(id: Integer) -> Ticket\n}\n";
    let (method, count) = symbol(&format!("{tool}pipeline P(): H.fi§nd(id: 1)"));
    assert_eq!((&*method.detail, method.doc.as_deref()), ("read find(id: Integer) -> Ticket", Some("Finds one.")));
    assert_eq!(count, 2);
    assert_eq!(symbol(&format!("{tool}pipeline P(): H.find(i§d: 1)")).1, 2);
}
