//! What well-formed text means.

use halo_syntax::ast::*;
use halo_syntax::{FileId, Highlight, highlight, parse_entry, parse_expression};

use crate::{EVERYTHING, parse};

fn only(text: &str) -> Declaration {
    let mut parsed = parse(text);
    assert_eq!(parsed.errors, []);
    assert_eq!(parsed.module.declarations.len(), 1);
    parsed.module.declarations.remove(0)
}

fn body(text: &str) -> Body {
    let DeclarationKind::Pipeline(pipeline) = only(&format!("pipeline P(): {text}")).kind else { panic!() };
    pipeline.body
}

fn show_path(path: &Path) -> String {
    path.segments.iter().fold(path.root.text.to_string(), |shown, segment| match segment {
        Segment::Field(name) => format!("{shown}/{}", name.text),
        Segment::Index(index, _) => format!("{shown}[{index}]"),
        Segment::Wildcard(_) => format!("{shown}[*]"),
    })
}

fn show(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Number(digits) => digits.clone(),
        ExprKind::Duration(length) => format!("{length}ms"),
        ExprKind::Path(path) => show_path(path),
        ExprKind::Unary { op, operand } => format!("({op:?} {})", show(operand)),
        ExprKind::Binary { op, left, right, .. } => format!("({} {} {})", show(left), op.symbol(), show(right)),
        ExprKind::String(string) => {
            let parts = string.parts.iter().map(|part| match part {
                StrPart::Text(text) => text.clone(),
                StrPart::Placeholder { value, .. } => format!("<{}>", show(value)),
                block => format!("{block:?}"),
            });
            parts.collect()
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn every_construct_parses_however_it_is_saved() {
    for text in [EVERYTHING.to_owned(), format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"))] {
        let parsed = parse(&text);
        assert_eq!(parsed.errors, []);
        assert_eq!(parsed.module.declarations.len(), 11);
        let name = parsed.module.declarations[3].name().unwrap();
        assert_eq!(&text[name.span.range()], "Ticket");
    }
}

#[test]
fn expressions() {
    for (source, meaning) in [
        ("a || b && c == d ?? e + f * -g", "(a || (b && (c == (d ?? (e + (f * (Negate g)))))))"),
        ("a - b - c >= 1e-3", "(((a - b) - c) >= 1e-3)"),
        ("!a in b", "((Not a) in b)"),
        ("t.0.1.*.schema.\"due-date\"", "t[0][1][*]/schema/due-date"),
        ("größe.值", "größe/值"),
        ("1.5h", "5400000ms"),
        ("type", "type"),
    ] {
        assert_eq!(show(&body(source).start.unwrap()), meaning);
    }
}

#[test]
fn strings() {
    for (source, meaning) in [
        (r#""a {b} {{ c.0.due-date }} \{{d}} {{{e}}}""#, "a {b} <c[0]/due-date> {{d}} {<e>}"),
        (r#"'\d+\.\'\n\\\u{1F600}\ud83d\ude00\u00e9'"#, "\\d+\\.'\n\\😀😀é"),
        (r#""{{a.'x y'.*}}""#, "<a/x y[*]>"),
        ("\"\"\"\r\n    one\r\n\r\n      {{two}}\r\n  \"\"\"", "one\n\n  <two>"),
        ("\"\"\"one\n    two\"\"\"", "one\ntwo"),
        (r#""""say "hi"""""#, "say \"hi\""),
        ("\"\"", ""),
    ] {
        assert_eq!(show(&body(source).start.unwrap()), meaning);
    }
}

#[test]
fn a_model_id_joins_touching_tokens() {
    for id in ["gpt-4o", "ollama/llama3.2:3b", "local/HuggingFaceTB/SmolLM2-1.7B-Instruct", "x/claude-3-5@20240620"] {
        let DeclarationKind::Agent(agent) = only(&format!("agent A [{id},temp:0]")).kind else { panic!() };
        assert_eq!((agent.model.unwrap().text.as_str(), agent.settings.len()), (id, 1));
    }
}

#[test]
fn requires_stops_before_the_next_call_or_arm() {
    let stages =
        body("1 |* { A() requires P, Q, B.f() requires R, C() } |? { (a) => A() requires P, else => B() }").stages;
    let (StageKind::FanOut(steps), StageKind::Branch(arms)) = (&stages[0].kind, &stages[1].kind) else { panic!() };
    assert_eq!(steps.iter().map(|step| step.requires.len()).collect::<Vec<_>>(), [2, 1, 0]);
    assert_eq!(arms.len(), 2);
}

#[test]
fn constraints_attach_backward_and_directives_forward() {
    let declarations = parse("type A = String\n@maxLength(3) @extra(drop) schema B {}").module.declarations;
    let DeclarationKind::Alias(alias) = &declarations[0].kind else { panic!() };
    assert!(matches!(&alias.ty.kind, TypeKind::Constrained { constraints, .. } if constraints.len() == 1));
    assert_eq!(declarations[1].directives[0].name.text, "extra");
}

#[test]
fn documentation_goes_to_what_it_describes() {
    let declaration = only(
        "/// One.\n@extra(drop)\n/// Two.\nschema S {\n /// A.\n ///  More.\n a: T\n b: T, /// B.\n // No.\n c: T }",
    );
    assert_eq!(declaration.docs.as_deref(), Some("One.\nTwo."));
    let DeclarationKind::Schema(schema) = declaration.kind else { panic!() };
    let docs: Vec<_> = schema.fields.iter().map(|field| field.docs.as_deref()).collect();
    assert_eq!(docs, [Some("A.\n More."), Some("B."), None]);
}

#[test]
fn an_unfinished_path_keeps_its_place() {
    let text = "pipeline P(t: T):\n  t |> A.f(t.\n\npipeline Q(): 1";
    let declarations = parse(text).module.declarations;
    let DeclarationKind::Pipeline(pipeline) = &declarations[0].kind else { panic!() };
    let StageKind::Call(step) = &pipeline.body.stages[0].kind else { panic!() };
    let ExprKind::Path(path) = &step.call.arguments[0].value.kind else { panic!() };
    let [Segment::Field(field)] = path.segments.as_slice() else { panic!() };
    assert!(field.is_missing() && text[..field.span.start as usize].ends_with("(t."));
    assert!(declarations[0].broken && !declarations[1].broken);
}

#[test]
fn a_quoted_condition_has_spans_in_the_file() {
    let text = r#"@expect("\"é\t\" == kind.x") schema S {}"#;
    let ExprKind::String(literal) = only(text).directives.remove(0).arguments.remove(0).value.kind else { panic!() };
    let parsed = parse_expression(text, literal.span);
    let ExprKind::Binary { left, right, .. } = parsed.expr.kind else { panic!("{:?}", parsed.errors) };
    assert_eq!((&text[left.span.range()], &text[right.span.range()]), (r#"\"é\t\""#, "kind.x"));

    let text = r#"@expect("a b") schema S {}"#;
    let errors = parse_expression(text, only(text).directives[0].arguments[0].span).errors;
    assert_eq!(&text[errors[0].span.range()], "b");
}

#[test]
fn entries_of_the_repl() {
    for (text, expected) in [
        ("", "declarations"),
        ("schema S { a: T }", "declarations"),
        ("1 + 2", "body"),
        ("type in xs", "body"),
        ("|> A.f()", "body"),
        ("A.f(\"hi\") as x |> B()", "body"),
        ("schema S {", "unfinished"),
        ("pipeline P(a: T):", "unfinished"),
        ("@retry(3)", "unfinished"),
        ("1 +", "unfinished"),
        ("a |> A.f(", "unfinished"),
        ("\"\"\"one", "unfinished"),
        ("1 /* a", "unfinished"),
        ("\"one", "wrong"),
        ("1 ) + (", "wrong"),
    ] {
        let parsed = parse_entry(FileId(0), text);
        let found = match (parsed.unfinished, parsed.errors.is_empty(), parsed.entry) {
            (true, ..) => "unfinished",
            (_, false, _) => "wrong",
            (.., Entry::Declarations(_)) => "declarations",
            (.., Entry::Body(_)) => "body",
        };
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn highlighting_knows_keywords_by_their_place() {
    use Highlight::*;
    let text = "agent A [gpt-4o] // hi\npipeline P(tool: T): tool |> A.f(\"a {{tool}}\")";
    let runs: Vec<_> = highlight(text)
        .into_iter()
        .filter(|(_, kind)| *kind != Punctuation)
        .map(|(range, kind)| (&text[range], kind))
        .collect();
    let expected = [
        ("agent", Keyword),
        ("A", Type),
        ("gpt-4o", String),
        ("// hi", Comment),
        ("pipeline", Keyword),
        ("P", Type),
        ("tool", Property),
        ("T", Type),
        ("tool", Variable),
        ("|>", Operator),
        ("A", Type),
        ("f", Function),
        ("\"a ", String),
        ("{{tool}}", Placeholder),
        ("\"", String),
    ];
    assert_eq!(runs, expected);
}
