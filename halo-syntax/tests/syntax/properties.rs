//! Seeded properties over damaged programs and token soup.

use halo_syntax::{FileId, Span, highlight, parse_entry, parse_expression};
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

pub fn damaged() -> impl Strategy<Value = String> {
    prop::collection::vec((any::<Index>(), 0..12usize, fragment()), 1..6).prop_map(|edits| {
        let mut text = EVERYTHING.to_owned();
        for (place, length, fragment) in edits {
            let start = text.floor_char_boundary(place.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), fragment);
        }
        text
    })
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

#[test]
fn a_program_being_typed_has_at_most_two_errors() {
    for (end, _) in EVERYTHING.char_indices() {
        let errors = parse(&EVERYTHING[..end]).errors;
        assert!(errors.len() <= 2, "{}\n{errors:#?}", &EVERYTHING[..end]);
    }
}
