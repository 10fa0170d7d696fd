//! One mistake gives one error, and costs no other declaration.

use std::fmt::Write;

use crate::parse;

/// Each holds one mistake, in a declaration named `X`.
const MISTAKES: &[&str] = &[
    "shema X { a: String }",
    "Schema X { a: String }",
    "struct X { a: String }",
    "enum X { a, b }",
    "schema X { a: Integer = 1 @min(0) }",
    "pipeline X(): A.f() @oneOf(labels) |> A.g()",
    "pipeline X(a: Boolean): a || a ? 1 : a || a",
    "pipeline X(n: Integer): 1 + n * 2 % 3",
    "pipeline X(ns: Array): map(ns, (n) => n)",
    "pipeline X(): \"{{#if a}}\"",
    "pipeline X(): \"{{/for}}\"",
    "pipeline X(): \"{{#for in xs}}{{/for}}\"",
    "pipeline X(): \"{{#if a}}{{#else}}{{#else}}{{/if}}\"",
    "pipeline X(): \"{{a +}}\"",
    "schema X { a String }",
    "schema X { a = String }",
    "schema X {\n  a:\n  b: String\n}",
    "schema X {\n  a: String;\n  b: String\n}",
    "schema X {\n  a: String\n  b: String",
    "schema X\n  a: String\n  b: String\n}",
    "schema X {\n  a: Array<String\n  b: String\n}",
    "schema X { a: Array<> }",
    "schema X { a?: String }",
    "schema X { a: String[] }",
    "schema X { a: { b: String } }",
    "schema X { due-date: String }",
    "schema X {\n  a: Number @min(0\n  b: String\n}",
    "schema X { a: String?? }",
    "type X String",
    "type X = \"a\" |",
    "type X =",
    "policy X Require(JSON)",
    "policy X: Require(JSON), MaxWords(3)",
    "policy X: Require(JSON) MaxWords(3)",
    "policy X: LogViolation",
    "policy X:",
    "tool X = MCP(\"a\")",
    "agent X",
    "agent X [temp: 0]",
    "agent X [openai/gpt-4o temp: 0]",
    "agent X [openai/gpt-4o, temp = 0]",
    "agent X [openai/gpt-4o\n  requires P",
    "agent X [openai/gpt-4o)\n  requires P",
    "agent X [m]\n  require P",
    "agent X [m]\n  system: \"a\"",
    "agent X [m]\n  system \"a\"\n  system \"b\"",
    "agent X [m]\n  equips\n  requires P",
    "agent X [m]\n  system \"one\n  two\"",
    "agent X [m]\n  system “hello”",
    "@timeout(5min)\nagent X [m]",
    "@timeout(0.5ms)\nagent X [m]",
    "@retry(3\nagent X [m]",
    "# one\n# two\nagent X [m]",
    "pipline X(a: String): a",
    "pipeline X(a: String)\n  a |> A.f()",
    "pipeline X(a: String) -> R\n  a |> A.f()",
    "pipeline X(a: String) => R: a",
    "pipeline X(a: String -> R:\n  a |> A.f()",
    "pipeline X(a): a",
    "pipeline X(a: String b: String): a",
    "pipeline X: 1",
    "pipeline X():",
    "pipeline X(a: T) -> R {\n  a |> A.f()\n}",
    "pipeline X(a: T):\n  a\n    A.f()\n    |> B.g()",
    "pipeline X(a: T):\n  a\n    | A.f()\n    |> B.g()",
    "pipeline X(a: T):\n  a\n    |>\n    |> B.g()",
    "pipeline X(a: T):\n  a\n    |> A.\n    |> B.g()",
    "pipeline X(a: T):\n  a\n    |> A.f\n    |> B.g()",
    "pipeline X(a: T):\n  a\n    |> A.f(\"x\"\n    |> B.g()",
    "pipeline X(a: T):\n  a\n    |> A.f(\"x)\n    |> B.g()",
    "pipeline X(a: T):\n  a\n    |> A.f(\"x\"))\n    |> B.g()",
    "pipeline X(a: T): a |> A.f(\"{{a\")",
    "pipeline X(a: T): a |> A.f(\"{{a.}}\")",
    "pipeline X(a: T): a |> A.f(\"\"\"{{\"a\": 1}}\"\"\")",
    "pipeline X(a: T): a |> A.f(\"\\u{d800}\")",
    "pipeline X(a: T): a |> A.f() as b requires P",
    "pipeline X(a: T): a |> A.f() cacth B()",
    "pipeline X(a: T): a |> A.f() as",
    "pipeline X(a: T): a.",
    "pipeline X(a: T): a[0]",
    "pipeline X(a: T): a |? (a = 1)",
    "pipeline X(a: T): a |? (a and b)",
    "pipeline X(a: T): a |? (a > )",
    "pipeline X(a: T): a |? (a b)",
    "pipeline X(a: T): a |? { (a) -> A(), else => B() }",
    "pipeline X(a: T): a |* { A() |> B(), C() }",
    "pipeline X(a: T): a |* each(x of a) => A(x)",
    "pipeline X(a: T): a |* each(x in a) A(x)",
    "pipeline X(a: T): a |<> untill(A, (a))",
    "pipeline X(a: T): a |<> while(A, (a))",
    "pipeline X(a: T): a |! yeild(\"?\")",
    "pipeline X(a: T): { a: 1 b: 2 }",
    "schema X {}\ntest \"t\" {\n  mock A =>\n  run P()\n}",
    "schema X {}\ntest \"t\" {\n  run P(a: 1\n  expect halted\n}",
    "schema X {}\ntest \"t\" {\n  run P()\n  expcet (a)\n}",
    "schema X {}\ntest \"t\" {\n  run P()\n  assert (a)\n}",
    "schema X {}\ntest \"t\" {\n  run P()\n  expect error\n}",
    "schema X {}\nuse \"./a.halo\"",
    "schema X {}\nimport \"./a.halo\" { A }",
    "schema X {}\n}",
    "schema X {}\nsome stray\nwords here",
];

#[test]
fn one_mistake_is_one_error() {
    let mut report = String::new();
    for mistake in MISTAKES {
        let text = format!("{mistake}\n\n@extra(drop)\nschema After {{ a: String }}\n");
        let parsed = parse(&text);
        writeln!(report, "{}", mistake.replace('\n', "⏎")).unwrap();
        for error in &parsed.errors {
            let (before, marked) = (&text[..error.span.start as usize], &text[error.span.range()]);
            let lead = &before[before.floor_char_boundary(before.len().saturating_sub(6))..];
            write!(report, "    {}«{marked}» {}", lead.replace('\n', "⏎"), error.message).unwrap();
            error.help.iter().for_each(|help| write!(report, " | {help}").unwrap());
            error.replacement.iter().for_each(|fix| write!(report, " → «{fix}»").unwrap());
            report.push('\n');
        }
        assert_eq!(parsed.errors.len(), 1, "{mistake}\n{:#?}", parsed.errors);
        let declarations = &parsed.module.declarations;
        let names: Vec<_> = declarations.iter().filter_map(|it| Some(it.name()?.text.as_str())).collect();
        assert_eq!(names, ["X", "After"], "{mistake}");
        let after = declarations.last().unwrap();
        assert!(!after.broken && after.directives.len() == 1, "{mistake}");
    }
    insta::assert_snapshot!(report);
}

#[test]
fn every_offered_replacement_mends_its_mistake() {
    for mistake in MISTAKES.iter().filter(|mistake| !mistake.starts_with('#')) {
        let error = parse(mistake).errors.remove(0);
        let Some(replacement) = error.replacement else { continue };
        let mut mended = mistake.to_string();
        mended.replace_range(error.span.range(), &replacement);
        assert_eq!(parse(&mended).errors, [], "{mended}");
    }
}

#[test]
fn independent_mistakes_are_all_found() {
    let text = "schema A {\n  a String\n  b: Array<\n}\nagent B [m\n  requires\npipeline C(a: A):\n  a\n    |> B.f(\n    |? (a = 1)\n    |> B.g(\"{{ }} {{a.}}\")\n";
    let lines: Vec<_> =
        parse(text).errors.iter().map(|error| text[..error.span.start as usize].lines().count()).collect();
    assert_eq!(lines, [2, 3, 5, 6, 9, 10, 11, 11]);
}

#[test]
fn an_open_comment_is_the_only_error() {
    let errors = parse("schema A { /* a: String }\nschema B {}").errors;
    assert_eq!(errors.iter().map(|error| error.message.as_str()).collect::<Vec<_>>(), ["this comment never ends"]);
}
