//! `@quoted` and `@derived`.

use halo_check::ir::{Quoting, Type};

use crate::{check, codes, program};

#[test]
fn a_field_has_its_own_annotation_or_its_alias_or_its_schemas() {
    let program = program(
        "type Guess = Number @derived
         type Name = String
         @quoted
         schema A { name: Name, guess: Guess?, note: String @derived }
         schema B { free: String, a: A @quoted }",
    );
    let quoting = |name: &str| {
        let (_, ty) = program.named_types.iter().find(|(known, _)| known == name).unwrap();
        let Type::Schema(id) = program.types[*ty] else { panic!("{name} is a schema") };
        program.types[id].fields.iter().map(|field| field.quoting).collect::<Vec<_>>()
    };
    assert_eq!(quoting("A"), [Some(Quoting::Quoted), Some(Quoting::Derived), Some(Quoting::Derived)]);
    assert_eq!(quoting("B"), [None, Some(Quoting::Quoted)]);
}

#[test]
fn misuse_is_an_error() {
    let cases = [
        ("schema S { a: Boolean @quoted }", "H0304"),
        ("schema S { a: Array<\"x\" | \"y\">? @quoted }", "H0304"),
        ("schema S { t: T @quoted } schema T { a: String @derived }", "H0304"),
        ("schema S { a: String @quoted @derived }", "H0304"),
        ("type Q = String @quoted\nschema S { a: Q @derived }", "H0304"),
        ("schema S { a: Array<String @quoted> }", "H0304"),
        ("pipeline P(a: String @quoted): a", "H0304"),
        ("@quoted schema S { a: Boolean }", "H0404"),
        ("@derived schema S { a: String }", "H0404"),
        ("@quoted pipeline P(a: String): a", "H0404"),
    ];
    for (text, code) in cases {
        assert_eq!(codes(&check(text)), [code], "{text}");
    }
    for text in ["schema S { a: String @quoted(true) }", "@quoted @quoted schema S { a: String }"] {
        assert!(check(text).program.is_none(), "{text}");
    }
}

#[test]
fn a_reply_that_would_reach_a_quoted_type_unchecked_is_reported() {
    let checked = |stages: &str| {
        check(&format!(
            "schema Q {{ name: String @quoted, note: String? }}
             schema _Plain {{ name: String }}
             agent A [local/default]
             pipeline P(t: String) -> Q: t |> A.a() {stages}"
        ))
    };
    let inner = "|> Inner()\npipeline Inner(t: Any) -> _Plain: t |> A.b()";
    let field = "as p: _Plain |> System.Value({ name: p.name })";
    for stages in ["|> System.Pick(fields: [\"name\"])", "|> System.Value(current.q)", "as p: _Plain", field, inner] {
        assert_eq!(codes(&checked(stages)), ["H0906"], "{stages}");
    }
    let cases = [
        ("", true),
        ("as q: Q |> System.Pick(fields: [\"name\"])", true),
        ("as q: Q |> System.Print()", true),
        ("as n |> System.Value({ name: n })", true),
        ("as n: String |> System.Value({ name: n })", true),
        ("as n |> System.Value({ name: t, note: n })", false),
    ];
    for (stages, quotes) in cases {
        let checked = checked(stages);
        assert!(checked.diagnostics.is_empty(), "{stages}: {:?}", codes(&checked));
        assert_eq!(checked.program.unwrap().calls[0].quotes, quotes, "{stages}");
    }
}

#[test]
fn the_formatter_knows_both() {
    let text = "type N = String\n\n@quoted\nschema S {\n  a: N @derived\n  b: Number? @quoted @min(0)\n}\n";
    let messy = "type N=String\n@quoted schema S{a:N@derived,b:Number?@quoted@min(0)}";
    assert_eq!(halo_syntax::format(halo_syntax::FileId(0), messy).unwrap(), text);
}
