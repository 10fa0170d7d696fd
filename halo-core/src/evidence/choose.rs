//! Picks the likeliest match for a value that occurs more than once in the sources.
//!
//! For a value in a list item, that is the match nearest the item's other values. Otherwise it is one that follows a
//! word of the field's name, as an amount follows `TOTAL`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::leaves::Leaf;
use super::search::{Match, Matches};
use crate::effect::Source;

/// How many matches are compared for one value. The limit keeps the total work linear.
const WEIGHED: usize = 64;
/// In bytes, how far before a match its label may begin.
const LABEL_REACH: usize = 40;
/// In bytes, how far apart two values on one line may stand.
const LINE_REACH: usize = 400;

/// `ids` gives each leaf's place in `found`. A leaf with no match gets `None`.
pub(super) fn choose<'m>(
    leaves: &[Leaf],
    ids: &[usize],
    found: &'m [Matches],
    sources: &[Source],
) -> Vec<Option<&'m Match>> {
    let mut chosen = vec![None; leaves.len()];
    let mut taken = HashSet::new();
    let mut first_free = vec![0; found.len()];
    let mut anchors: HashMap<usize, &Match> = HashMap::new();
    // In each list item, the value with the fewest matches goes first, and anchors the item's other values.
    let mut order: Vec<_> = (0..leaves.len()).collect();
    order.sort_by_key(|leaf| (leaves[*leaf].item, found[ids[*leaf]].count));
    for index in order {
        let (leaf, matches) = (&leaves[index], found[ids[index]].kept.as_slice());
        let is_taken = |one: &Match| taken.contains(&place(one));
        let best = match leaf.item.and_then(|item| anchors.get(&item)) {
            Some(anchor) => {
                let from = matches.partition_point(|one| place(one) < place(anchor)).saturating_sub(WEIGHED / 2);
                matches[from..].iter().take(WEIGHED).min_by_key(|one| {
                    let is_elsewhere = one.source != anchor.source;
                    let is_off_line = is_elsewhere || !share_line(&sources[one.source].text, one, anchor);
                    let is_inside = anchor.range.contains(&one.range.start);
                    let distance = (one.source.abs_diff(anchor.source), one.range.start.abs_diff(anchor.range.start));
                    (is_elsewhere, is_inside || is_taken(one), is_off_line, distance)
                })
            }
            None => {
                let free = &mut first_free[ids[index]];
                *free += matches[*free..].iter().take_while(|one| is_taken(one)).count();
                let words = name_words(leaf.field);
                matches[free.saturating_sub(WEIGHED / 2)..].iter().take(WEIGHED).min_by_key(|one| {
                    let label = label_score(&words, &sources[one.source], one);
                    // List items should have distinct matches, while two fields may well quote the same place.
                    (leaf.item.is_some() && is_taken(one), Reverse(label), is_taken(one), !one.is_plain)
                })
            }
        };
        if let Some(best) = best {
            taken.insert(place(best));
            leaf.item.map(|item| anchors.entry(item).or_insert(best));
        }
        chosen[index] = best;
    }
    chosen
}

fn place(one: &Match) -> (usize, usize) {
    (one.source, one.range.start)
}

fn share_line(text: &str, one: &Match, other: &Match) -> bool {
    let (from, to) = (one.range.start.min(other.range.start), one.range.start.max(other.range.start));
    to - from <= LINE_REACH && !text[from..to].contains('\n')
}

/// Whether some match stands just after a word of the field's name.
pub(super) fn is_labelled(leaf: &Leaf, matches: &Matches, sources: &[Source]) -> bool {
    let words = name_words(leaf.field);
    matches.kept.iter().take(WEIGHED).any(|one| label_score(&words, &sources[one.source], one) > 0)
}

/// Splits a name such as `unit_price` or `unitPrice` into words, dropping short ones such as `of`.
pub(super) fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars().take(LABEL_REACH) {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    words(&spaced).filter(|word| word.len() > 2).map(str::to_lowercase).collect()
}

/// How many of the words stand just before the match, or at the end of its source's name.
pub(super) fn label_score(name: &[String], source: &Source, one: &Match) -> usize {
    let tail = |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(LABEL_REACH))..].to_lowercase();
    let (before, source_name) = (tail(&source.text[..one.range.start]), tail(&source.name));
    name.iter().filter(|wanted| words(&before).chain(words(&source_name)).any(|word| word == *wanted)).count()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphabetic())
}
