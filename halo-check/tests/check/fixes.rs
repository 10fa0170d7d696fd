//! Programs that would run, and not do what they say: each is reported, its fixes mend it, and
//! its harmless neighbours are left alone.

use halo_check::Checked;
use halo_check::ir::{Edition, SourceFile};

use crate::{check, codes, rendered};

const SHARED: &str = r#"
schema Line { amount: Number, note: String? }
schema Ticket { title: String, model: String, lines: Array<Line> }
tool Files : Workspace(".", write: true)
tool Server : MCP("server")
agent A [local/default]
pipeline P(t: Ticket, text: String, data: Any) -> Line: "#;

/// The body of `P` and what follows it, its code, and how many fixes it is offered.
const REPORTED: &[(&str, &str, usize)] = &[
    (r#"t |> A.a("{{t.title}}")"#, "H0409", 2),
    (r#"t |> A.a(t.title, temp: 0,)"#, "H0409", 2),
    (r#"t |> A.a("{{current.title}} {{t.model}} {{t.lines.*.amount}}")"#, "H0409", 2),
    (r#"t.lines |> A.a("{{t.lines.0}}")"#, "H0409", 2),
    (r#"text |> A.a("It has {{text.length}} letters.")"#, "H0409", 2),
    (r#"text |> A.a(letters: size(text))"#, "H0409", 2),
    (r#"data |> A.a(title: data.title)"#, "H0409", 2),
    (r#"t |* each(line in t.lines) => A.a("{{line.amount}}") |> A.b()"#, "H0409", 2),
    (r#"t |* { A.a() as a, A.b() as b } |> A.c(a)"#, "H0409", 2),
    (r#"t |> A.a(model: "openai/x")"#, "H0410", 0),
    (r#"t |> A.a(model: text)"#, "H0410", 0),
    (r#"t |> A.a(systemPrompt: "Be brief.")"#, "H0410", 1),
    (r#"t |> A.a(max_completion_tokens: 5)"#, "H0410", 1),
    (r#"t |> A.a(top_k: 5)"#, "H0410", 0),
    (r#"t |> A.a(timeout: 5s)"#, "H0410", 0),
    (r#"t |> A.a(response_format: { type: "json_object" })"#, "H0410", 0),
    (r#"t |> A.a("{%- for x in xs -%} and {% endfor %}")"#, "H0411", 0),
    (r#""{% if vip %}x{% endif %}" |> A.a()"#, "H0411", 0),
    (r#"|> Q("{% if vip %}") pipeline Q(how: String): |> A.a("{{how}}")"#, "H0411", 0),
    (r#"t |> B.a() agent B [local/default] system "{% if vip %}x{% endif %}""#, "H0411", 0),
    (r#"t |> A.a() requires G policy G: Precheck(required: ["txet"])"#, "H0504", 1),
    (r#"t |> A.a() requires G policy G: Precheck(required: ["context.input.t.titel"])"#, "H0504", 1),
    (r#"t |> A.a() requires G as later policy G: Precheck(required: [later])"#, "H0504", 0),
    (r#"t |> A.a() requires G policy G: Precheck(required: ["t.lines.length"])"#, "H0504", 0),
    (r#"t |> A.a() requires G policy G: Validate("$.amont", ">", 0)"#, "H0504", 1),
    (r#"t |> A.a() requires G policy G: Validate("amount", "==", "page.count")"#, "H0504", 0),
    (r#"t |> A.a() requires G |> A.b() policy G: Validate("n", "in", ["context.input.n"])"#, "H0504", 0),
    (r#"t |> A.a() requires G |> A.b() policy G: Validate("context.data.n", ">", 1)"#, "H0504", 0),
    (r#"t |> B.a() @expect("output.amont > 0") agent B [local/default]"#, "H0504", 1),
    (r#"t |> A.a() as r |> Server.remove(path: "x/{{r.path}}")"#, "H0902", 0),
    (r#"data @expect("a + b > 0") schema S { a: Number, b: Number? }"#, "H0904", 1),
    (r#"data @expect("b == null && b > 0") schema S { b: Number? }"#, "H0904", 1),
    (r#"data @expect("line.amount > 0") schema S { line: Line? }"#, "H0904", 1),
    (r#"data @expect("size(output.note) < 9") pipeline Q(line: Line) -> Line: line"#, "H0904", 0),
    (r#"t |> A.a("Answer in {text}.")"#, "H0905", 1),
    (r#"t |> Files.read(path: "{t.title}.txt")"#, "H0905", 1),
];

const CLEAN: &[&str] = &[
    r#"t |> A.a("{{t.title}} {{t.model}} {{t.lines}}")"#,
    r#"t |> A.a("{{t.title}} {{t.model}}", t.lines.*.amount, t.lines.*.note)"#,
    r#"t |> A.a("{{t.title}}", t)"#,
    r#"t.title |> A.a("{{t}}")"#,
    r#"t.title |> A.a("{{t.model}}")"#,
    r#"t |* { A.a() as a, A.b() as b } |> A.c(a, b)"#,
    r#"text |> A.a(model: t.model, effort: text, tone: "dry")"#,
    r#""{% if vip %}" |> Files.write(path: "page.html")"#,
    r#"t |> A.a('Reply as {"amount": 1}, {other} or 5{%}.')"#,
    r#"t |> A.a() requires G policy G: Precheck(required: [text, "t.title", "data.any.thing", current])"#,
    r#"t |> A.a() requires G policy G: Validate("amount", ">", 0) & Validate("note.length", "<", 9)"#,
    r#"t |> A.a() requires G as s: String |> A.b() policy G: Validate("other", ">", 0)"#,
    r#"t |> A.a() as r: Line |> Server.remove(path: r.note)"#,
    r#"data @expect("b == null || a + b > 0") @expect("(b != null && b > 0) || (b ?? 0) == a") schema S { a: Number, b: Number? }"#,
    r#"data test "t" { run P(t: { title: "", model: "", lines: [] }, text: "", data: 1) expect (size(output.note) > 0) }"#,
];

fn reports(text: &str) -> Checked {
    let mut checked = check(text);
    checked.diagnostics.retain(|diagnostic| diagnostic.code != "H0901");
    checked
}

#[test]
fn each_is_reported_once_and_each_fix_mends_it() {
    let mut faults = Vec::new();
    for (body, code, fixes) in REPORTED {
        let text = format!("{SHARED}{body}");
        let checked = reports(&text);
        if codes(&checked) != [*code] || checked.diagnostics[0].fixes.len() != *fixes {
            faults.push(format!("{body}\n{}", rendered(&checked)));
            continue;
        }
        for fix in &checked.diagnostics[0].fixes {
            let mut mended = text.clone();
            mended.replace_range(fix.span.range(), &fix.replacement);
            faults.push(rendered(&reports(&mended)));
        }
    }
    assert!(faults.iter().all(String::is_empty), "{}", faults.concat());
}

#[test]
fn what_does_as_it_says_is_left_alone() {
    let faults: String = CLEAN.iter().map(|body| rendered(&reports(&format!("{SHARED}{body}")))).collect();
    assert!(faults.is_empty(), "{faults}");
}

/// The store and Temporal's workers both check stored sources again.
#[test]
fn stored_sources_still_give_a_program() {
    for (body, ..) in REPORTED {
        let text = format!("{SHARED}{body}");
        let files = [SourceFile { path: "main.halo".into(), text, imports: Vec::new(), edition: Edition::First }];
        assert_eq!(halo_check::recheck(&files).program.expect(body).files, files);
    }
}
