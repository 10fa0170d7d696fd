//! The formatter's style, and that it changes nothing else.

use halo_syntax::{FileId, Highlight, highlight};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::properties::{damaged, seeded};
use crate::{EVERYTHING, parse};

fn format(text: &str) -> String {
    halo_syntax::format(FileId(0), text).unwrap_or_else(|errors| panic!("{text}\n{errors:#?}"))
}

/// The tree, less its spans.
fn meaning(text: &str) -> String {
    let tree = format!("{:?}", parse(text).module);
    let mut pieces = tree.split("Span { file");
    let first = pieces.next();
    first.into_iter().chain(pieces.map(|piece| piece.split_once('}').unwrap().1)).collect()
}

fn comments(text: &str) -> Vec<&str> {
    let runs =
        highlight(text).into_iter().filter(|(_, kind)| matches!(kind, Highlight::Comment | Highlight::DocComment));
    runs.map(|(range, _)| text[range].trim_end()).collect()
}

fn assert_faithful(text: &str) {
    let once = format(text);
    assert!(format(&once) == once, "formatting again changes it:\n{once}\n---\n{}", format(&once));
    assert!(meaning(&once) == meaning(text), "the meaning changed:\n{text}\n---\n{once}");
    assert_eq!(comments(&once), comments(text));
}

#[test]
fn formatted_text_is_left_alone_however_it_is_saved() {
    for text in [EVERYTHING.to_owned(), format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n")), String::new()] {
        assert_eq!(format(&text), text);
    }
}

#[test]
fn style() {
    let messy = include_str!("messy.halo");
    assert_faithful(messy);
    insta::assert_snapshot!(format(messy));
}

#[test]
fn a_syntax_error_is_returned_instead() {
    let errors = halo_syntax::format(FileId(0), "schema A {").unwrap_err();
    assert_eq!(errors[0].message, "expected `}` to close the schema's fields");
}

/// The program with whitespace and comments put between its tokens.
fn shuffled() -> impl Strategy<Value = String> {
    let fillers = [
        " ",
        "\n",
        "\n\n\n",
        "\t",
        " // c\n",
        "\n// c\n",
        "\n\n  // c\n\n",
        " /* c */ ",
        "\n/* c */ ",
        " /* c */\n",
        " /* a\n b */ ",
        " /* a */ // b\n",
    ];
    let sources = [EVERYTHING, include_str!("messy.halo")];
    (select(sources.to_vec()), prop::collection::vec((any::<Index>(), select(fillers.to_vec())), 1..40)).prop_map(
        |(source, insertions)| {
            use Highlight::*;
            let runs = highlight(source);
            let mut open_tags = 0;
            let between_tokens = runs.windows(2).filter(|pair| {
                match (pair[0].1, &source[pair[0].0.clone()]) {
                    (Placeholder, "{{") => open_tags += 1,
                    (Placeholder, "}}") => open_tags -= 1,
                    _ => {}
                }
                let inside_token = |kind| open_tags > 0 || matches!(kind, Placeholder | Comment | DocComment);
                !inside_token(pair[0].1) && !inside_token(pair[1].1) && &source[pair[0].0.clone()] != ">"
            });
            let places: Vec<_> = between_tokens.map(|pair| pair[0].0.end).collect();
            let mut insertions: Vec<_> =
                insertions.into_iter().map(|(place, filler)| (*place.get(&places), filler)).collect();
            insertions.sort();
            let mut text = source.to_owned();
            insertions.into_iter().rev().for_each(|(place, filler)| text.insert_str(place, filler));
            text
        },
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn comments_and_whitespace_anywhere_survive(text in shuffled()) {
        assert_faithful(&text);
    }

    #[test]
    fn whatever_parses_can_be_formatted(text in damaged()) {
        if parse(&text).errors.is_empty() {
            assert_faithful(&text);
        }
    }
}
