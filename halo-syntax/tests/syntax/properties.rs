//! Seeded properties over damaged programs and token soup.

use halo_syntax::{FileId, Span, highlight, parse_entry, parse_expression, reparse};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{EVERYTHING, parse};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn fragment() -> impl Strategy<Value = &'static str> {
    let words = "schema type policy agent tool pipeline use test mock run expect as in each loop requires catch else A b \
                 ( ) [ ] { } < > , : . @ = => -> |> |? |* |<> |! ~> | & ? ! - * / \" ' \"\"\" {{ }} \\ \\u \\u{ // /* */ /// # 0 1.5 2s é 😀 \u{feff}";
    select(words.split(' ').chain([" ", " ", " ", "\n", "\r\n"]).collect::<Vec<_>>())
}

/// A place, how many bytes go there, and what comes.
type Edit = (Index, usize, &'static str);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    prop::collection::vec((any::<Index>(), 0..12usize, fragment()), 1..6)
}

fn edited(text: &str, (place, length, fragment): Edit) -> String {
    let start = text.floor_char_boundary(place.index(text.len()));
    [&text[..start], fragment, &text[text.floor_char_boundary(start + length)..]].concat()
}

pub fn damaged() -> impl Strategy<Value = String> {
    edits().prop_map(|edits| edits.into_iter().fold(EVERYTHING.to_owned(), |text, edit| edited(&text, edit)))
}

/// Each text is parsed with the help of the tree of the one before.
fn reparses_alike(texts: &[String]) {
    let mut tree = parse(&texts[0]).module;
    for [old, new] in texts.array_windows() {
        let (again, afresh) = (reparse(FileId(0), new, old, tree), parse(new));
        assert!(again.module == afresh.module && again.errors == afresh.errors, "from:\n{old}\nto:\n{new}");
        tree = again.module;
    }
}

fn survives(text: &str) {
    let quoted = format!("\"\"\"{text}\"\"\"");
    let condition = parse_expression(&quoted, Span::new(FileId(0), 0, quoted.len() as u32));
    assert!(condition.errors.iter().all(|error| quoted.get(error.span.range()).is_some()));
    for error in parse(text).errors.iter().chain(&parse_entry(FileId(0), text).errors) {
        assert!(text.get(error.span.range()).is_some(), "{error:?}");
    }
    let runs = highlight(text);
    assert!(runs.iter().all(|(range, _)| text.get(range.clone()).is_some_and(|run| !run.is_empty())));
    assert!(runs.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start));
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn token_soup_never_panics(fragments in prop::collection::vec(fragment(), 0..40)) {
        survives(&fragments.concat());
        survives(&fragments.join(" "));
    }

    #[test]
    fn a_damaged_program_never_panics(text in damaged()) {
        survives(&text);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn edits_and_their_undoing_reparse_as_they_parse(edits in edits()) {
        let mut texts = vec![EVERYTHING.to_owned()];
        for edit in edits {
            texts.push(edited(&texts[texts.len() - 1], edit));
        }
        texts.extend(texts.clone().into_iter().rev());
        reparses_alike(&texts);
    }
}

#[test]
fn an_edit_that_reaches_past_its_declaration_is_followed() {
    let lines = ["type A = B", "type C = D", "/// */ type E = F /// E", "type G = H", "type I = J", "type K = L"];
    let text = lines.repeat(2).join("\n");
    for at in 0..=text.len() {
        for typed in ["/*", "\"\"\"", "///", "(", "@", "|", "\n", "type C = D\n"] {
            reparses_alike(&[text.clone(), [&text[..at], typed, &text[at..]].concat(), text.clone()]);
        }
    }
}

#[test]
fn a_declaration_far_from_an_edit_is_not_read_again() {
    let old = "type A = B\n".repeat(9);
    let mut tree = parse(&old).module;
    tree.declarations.iter_mut().for_each(|declaration| declaration.docs = Some("kept".into()));
    let new = format!("{}type Edited = C\n{}", &old[..44], &old[55..]);
    let declarations = reparse(FileId(0), &new, &old, tree).module.declarations;
    let kept: Vec<_> = (0..9).filter(|&index| declarations[index].docs.is_some()).collect();
    assert_eq!(kept, [1, 2, 6, 7]);
}

#[test]
fn a_program_being_typed_has_at_most_two_errors() {
    for (end, _) in EVERYTHING.char_indices() {
        let errors = parse(&EVERYTHING[..end]).errors;
        assert!(errors.len() <= 2, "{}\n{errors:#?}", &EVERYTHING[..end]);
    }
}
