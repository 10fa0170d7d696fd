//! Past a limit there is one error and no stack overflow; at the limit there is none.

use halo_syntax::{ErrorKind, MAX_NESTING, MAX_SOURCE_BYTES};

use crate::parse;

fn shapes(levels: usize) -> Vec<String> {
    let wrap = |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(levels), close.repeat(levels));
    let values = [
        wrap("(", "1", ")"),
        wrap("[", "", "]"),
        wrap("{a:", "1", "}"),
        wrap("size(", "1", ")"),
        wrap("1+", "1", ""),
        wrap("!", "a", ""),
    ];
    let types = [wrap("Array<", "A", ">"), wrap("(", "A", ")?")];
    let values = values.into_iter().map(|value| format!("pipeline P(): {value}"));
    values.chain(types.map(|ty| format!("schema S {{ a: {ty} }}"))).collect()
}

fn assert_refused(text: &str) {
    let parsed = parse(&format!("{text}\nschema After {{}}"));
    let kinds: Vec<_> = parsed.errors.iter().map(|error| error.kind).collect();
    assert_eq!(kinds, [ErrorKind::Limit], "{}", &text[..40]);
    assert_eq!(parsed.module.declarations.len(), 2);
}

#[test]
fn nesting_at_the_limit_is_fine() {
    for text in shapes(MAX_NESTING) {
        assert_eq!(parse(&text).errors, []);
    }
}

#[test]
fn nesting_past_the_limit_is_refused() {
    shapes(MAX_NESTING + 1).iter().chain(&shapes(200_000)).for_each(|text| assert_refused(text));
    assert_refused(&format!("pipeline P(): {}", "[".repeat(200_000)));
}

#[test]
fn chains_inside_chains_add_up() {
    let chain = "+1".repeat(100);
    assert_refused(&format!("pipeline P(): (1{chain}){chain}"));
    assert_eq!(parse(&format!("pipeline P(): [1{chain}, 1{chain}]")).errors, []);
}

#[test]
fn a_wide_union_is_not_nesting() {
    assert_eq!(parse(&format!("type T = \"a\"{}", " | \"b\"".repeat(1000))).errors, []);
}

#[test]
fn an_oversized_file_is_refused() {
    let errors = parse(&" ".repeat(MAX_SOURCE_BYTES + 1)).errors;
    assert_eq!(errors[0].message, "this file is larger than the limit of 16 MiB");
}
